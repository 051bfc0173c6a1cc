//! Data types and column definitions.

use firesteel_types::interval::span_type;
use firesteel_types::{Field, MAX_PRECISION, Result, Type, unsupported};

use super::Parser;
use crate::bounded_text::note_bounds;
use crate::lexer::Token;

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Result<Type> {
        let ty = self.nested(Self::type_name)?;
        if self.eat("collate") && !self.eat("utf8_binary") {
            return Err(unsupported!("collations other than UTF8_BINARY"));
        }
        Ok(ty)
    }

    /// The name of a type, with its parameters.
    fn type_name(&mut self) -> Result<Type> {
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
                // The length is kept in the column's metadata, by `column_of_name`.
                self.parenthesized_list(Self::unsigned_number::<u32>)?;
                Type::String
            }
            "binary" => Type::Binary,
            "date" => Type::Date,
            "timestamp" if self.eat("without time zone") => Type::TimestampNtz,
            "timestamp" | "timestamp_ltz" => Type::Timestamp,
            "timestamp_ntz" => Type::TimestampNtz,
            "variant" => Type::Variant,
            "interval"
                if self.sees_any_at(0, &["year", "month", "day", "hour", "minute", "second"]) =>
            {
                self.interval_fields()?
            }
            "interval" => Type::Interval,
            "array" => Type::array(self.in_angle_brackets(Self::data_type)?, true),
            "map" => self.in_angle_brackets(|parser| {
                let key = parser.data_type()?;
                parser.expect(",")?;
                Ok(Type::map(key, parser.data_type()?, true))
            })?,
            // The lexer reads the brackets of an empty struct as "not equal".
            "struct" if self.eat("<>") => Type::record([]),
            "struct" => {
                let fields = |parser: &mut Self| parser.comma_separated(Self::struct_field);
                Type::record(self.in_angle_brackets(fields)?)
            }
            "time" | "geometry" | "geography" => {
                return Err(unsupported!("the type {}", name.to_uppercase()));
            }
            _ => {
                // The error points at the name.
                self.cursor -= 1;
                return Err(
                    self.error("UNSUPPORTED_DATATYPE", &format!("There is no type called {name}."))
                );
            }
        };
        Ok(ty)
    }

    /// The optional `(precision[, scale])` of a decimal.
    fn decimal_type(&mut self) -> Result<Type> {
        if !self.sees("(") {
            return Ok(Type::Decimal(10, 0));
        }
        match self.parenthesized_list(Self::unsigned_number::<u8>)?[..] {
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

    /// The fields of an ANSI interval, such as `MONTH` or `DAY TO SECOND`.
    pub(super) fn interval_fields(&mut self) -> Result<Type> {
        let first = self.identifier()?;
        let last = self.parse_after("to", Self::identifier)?.unwrap_or_else(|| first.clone());
        span_type(&first, &last)
            .ok_or_else(|| self.expected("units such as YEAR TO MONTH or DAY TO SECOND"))
    }

    fn in_angle_brackets<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("<")?;
        let inside = rule(self)?;
        // The lexer reads closing brackets that touch as a shift. One is taken, and the rest are left.
        if let Token::Symbol(shift @ (">>" | ">>>")) = *self.peek(0) {
            self.tokens[self.cursor].token = Token::Symbol(&shift[1..]);
        } else {
            self.expect(">")?;
        }
        Ok(inside)
    }

    /// `name [:] type [NOT NULL] [COMMENT '…']`.
    pub(super) fn column_definition(&mut self) -> Result<Field> {
        let name = self.identifier()?;
        self.eat(":");
        self.column_of_name(name)
    }

    /// A column of `CREATE TABLE`, which may also have a default value.
    pub(super) fn table_column(&mut self) -> Result<Field> {
        let mut field = self.column_definition()?;
        if let Some(default) = self.parse_after("default", Self::expression_text)? {
            field.set_note(Field::DEFAULT, &default);
        }
        self.constraints(field)
    }

    /// A field of a `STRUCT<…>`. The lengths of its strings are kept by the column that it is in.
    fn struct_field(&mut self) -> Result<Field> {
        let name = self.identifier()?;
        self.eat(":");
        let field = Field::new(name, self.data_type()?, true);
        self.constraints(field)
    }

    /// The rest of a column's definition, after its name.
    pub(super) fn column_of_name(&mut self, name: String) -> Result<Field> {
        let start = self.cursor;
        let mut field = Field::new(name, self.data_type()?, true);
        note_bounds(&mut field, &self.tokens[start..self.cursor]);
        self.constraints(field)
    }

    /// Applies to `field` each `NOT NULL` or `COMMENT` that follows its type.
    fn constraints(&mut self, mut field: Field) -> Result<Field> {
        loop {
            if self.eat("not null") {
                field.nullable = false;
            } else if let Some(comment) = self.parse_after("comment", Self::string_literal)? {
                field.set_note("comment", &comment);
            } else if self.sees("generated") {
                return Err(unsupported!("generated columns"));
            } else {
                return Ok(field);
            }
        }
    }
}
