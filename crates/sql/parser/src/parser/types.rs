//! Types and column definitions.

use firesteel_types::interval::span_type;
use firesteel_types::{Field, MAX_PRECISION, Result, Type, unsupported};

use super::Parser;
use crate::lexer::Token;

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Result<Type> {
        self.nested(Self::one_type)
    }

    fn one_type(&mut self) -> Result<Type> {
        let name = self.identifier()?.to_lowercase();
        let ty = match &*name {
            "void" => Type::Null,
            "boolean" => Type::Boolean,
            "tinyint" | "byte" => Type::Byte,
            "smallint" | "short" => Type::Short,
            "int" | "integer" => Type::Int,
            "bigint" | "long" => Type::Long,
            "float" | "real" => Type::Float,
            "double" => Type::Double,
            "decimal" | "dec" | "numeric" => self.decimal_type()?,
            "string" => Type::String,
            "char" | "character" | "varchar" => {
                self.bracketed(Self::integer::<u32>).map(|_| Type::String)?
            }
            "binary" => Type::Binary,
            "date" => Type::Date,
            "timestamp" if self.eat("without time zone") => Type::TimestampNtz,
            "timestamp" | "timestamp_ltz" => Type::Timestamp,
            "timestamp_ntz" => Type::TimestampNtz,
            "variant" => Type::Variant,
            "interval" if self.sees_one_of(0, "year month day hour minute second") => {
                self.span_units()?
            }
            "interval" => Type::Interval,
            "array" => Type::array(self.angled(Self::data_type)?, true),
            "map" => self.angled(|parser| {
                let key = parser.data_type()?;
                parser.expect(",")?;
                Ok(Type::map(key, parser.data_type()?, true))
            })?,
            "struct" if self.eat("<>") => Type::record([]),
            "struct" => Type::record(self.angled(|parser| parser.list(Self::inner_field))?),
            "time" | "geometry" | "geography" => {
                return Err(unsupported!("the type {}", name.to_uppercase()));
            }
            _ => {
                self.at -= 1;
                return Err(
                    self.error("UNSUPPORTED_DATATYPE", &format!("There is no type called {name}."))
                );
            }
        };
        if self.eat("collate") && !self.eat("utf8_binary") {
            return Err(unsupported!("collations other than UTF8_BINARY"));
        }
        Ok(ty)
    }

    fn decimal_type(&mut self) -> Result<Type> {
        let numbers = if self.sees("(") { self.bracketed(Self::integer::<u8>)? } else { vec![10] };
        match numbers[..] {
            [precision @ 1..=MAX_PRECISION] => Ok(Type::Decimal(precision, 0)),
            [precision @ 1..=MAX_PRECISION, scale] if scale <= precision => {
                Ok(Type::Decimal(precision, scale))
            }
            _ => Err(self.error(
                "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
                "A decimal has from 1 to 38 digits, and no more than those after its point.",
            )),
        }
    }

    pub(super) fn span_units(&mut self) -> Result<Type> {
        let first = self.identifier()?;
        let last = self.after("to", Self::identifier)?.unwrap_or_else(|| first.clone());
        span_type(&first, &last)
            .ok_or_else(|| self.expected("units such as YEAR TO MONTH or DAY TO SECOND"))
    }

    fn angled<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("<")?;
        let inside = rule(self)?;
        // Closing brackets that touch were read as a shift.
        if let Token::Symbol(shift @ (">>" | ">>>")) = *self.peek(0) {
            self.lexemes[self.at].token = Token::Symbol(&shift[1..]);
            return Ok(inside);
        }
        self.expect(">").map(|()| inside)
    }

    pub(super) fn field(&mut self) -> Result<Field> {
        let name = self.identifier()?;
        self.eat(":");
        self.typed_field(name)
    }

    /// A struct's field. Its bounds are noted on the column that the struct is in.
    fn inner_field(&mut self) -> Result<Field> {
        let name = self.identifier()?;
        self.eat(":");
        let field = Field::new(name, self.data_type()?, true);
        self.constraints(field)
    }

    pub(super) fn typed_field(&mut self, name: String) -> Result<Field> {
        let start = self.at;
        let mut field = Field::new(name, self.data_type()?, true);
        super::bounded_text::note_bounds(&mut field, &self.lexemes[start..self.at]);
        self.constraints(field)
    }

    fn constraints(&mut self, mut field: Field) -> Result<Field> {
        loop {
            if self.eat("not null") {
                field.nullable = false;
            } else if let Some(comment) = self.after("comment", Self::text)? {
                field.set_note("comment", &comment);
            } else if self.sees_one_of(0, "default generated") {
                return Err(unsupported!("default values and generated columns"));
            } else {
                return Ok(field);
            }
        }
    }
}
