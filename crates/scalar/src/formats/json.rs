//! JSON records.

use data_encoding::BASE64;
use firesteel_syntax::ast::Options;
use firesteel_syntax::interval::SECOND;
use firesteel_syntax::{Field, Result, Type, Value, ast, with_stack};

use super::inference::sorted_struct;
use super::tree::{Leniency, Reader, Tree, quoted};
use super::{Chosen, Conventions, Parsed, merge_types, variant};
use crate::Env;

#[derive(Clone)]
pub struct Json {
    pub conventions: Conventions,
    allows: Leniency,
    infers_only_text: bool,
    prefers_decimals: bool,
    infers_timestamps: bool,
    pub drops_null_columns: bool,
    writes_nulls: bool,
}

impl Json {
    pub fn new(options: &Options, env: &Env) -> Result<Self> {
        let options = Chosen(options);
        options.refuse("pretty=false writeNonAsciiCharacterAsCodePoint=false sortKeys=false")?;
        Ok(Self {
            conventions: Conventions::new(options, env)?,
            allows: Leniency {
                single_quotes: options.flag("allowSingleQuotes", true)?,
                comments: options.flag("allowComments", false)?,
                bare_names: options.flag("allowUnquotedFieldNames", false)?,
                leading_zeros: options.flag("allowNumericLeadingZeros", false)?,
                non_numbers: options.flag("allowNonNumericNumbers", true)?,
                any_escape: options.flag("allowBackslashEscapingAnyCharacter", false)?,
                control_characters: options.flag("allowUnquotedControlChars", false)?,
            },
            infers_only_text: options.flag("primitivesAsString", false)?,
            prefers_decimals: options.flag("prefersDecimal", false)?,
            infers_timestamps: options.flag("inferTimestamp", false)?,
            drops_null_columns: options.flag("dropFieldIfAllNull", false)?,
            writes_nulls: !options.flag("ignoreNullFields", true)?,
        })
    }

    /// The objects of a record, which is one object or an array of them.
    fn objects<'a>(&self, text: &'a str, wanted: &Type) -> Option<Vec<Tree<'a>>> {
        let mut reader = Reader { rest: text, allows: self.allows };
        reader.skip_blanks();
        let objects = match if reader.rest.is_empty() {
            Tree::Array(Vec::new())
        } else {
            reader.value(0, wanted)?
        } {
            Tree::Array(items) => items,
            single => vec![single],
        };
        objects.iter().all(|it| matches!(it, Tree::Object(_))).then_some(objects)
    }

    /// A struct, whose fields that were null have the type `Null`.
    pub fn record_type(&self, text: &str) -> Result<Type> {
        let Some(objects) = self.objects(text, &Type::Null) else {
            let kept =
                self.conventions.settle(text, &Type::Null, Parsed::unreadable(&Type::Null))?;
            return Ok(Type::record(
                kept.first()
                    .map(|_| Field::new(&self.conventions.corrupt_column, Type::String, true)),
            ));
        };
        Ok(objects.iter().fold(Type::record([]), |known, it| {
            merge_types(&known, &self.type_of(it), &Type::String)
        }))
    }

    pub(crate) fn parse<'a>(&self, text: &'a str) -> Option<Tree<'a>> {
        Tree::parse(text, self.allows)
    }

    pub(crate) fn type_of(&self, tree: &Tree<'_>) -> Type {
        let decimal = |digits: &str| {
            if let Some(ast::Expr::Literal(_, ty)) = ast::Expr::decimal(digits) {
                ty
            } else {
                Type::Double
            }
        };
        with_stack(|| match tree {
            Tree::Null => Type::Null,
            Tree::Array(items) => Type::array(
                items.iter().fold(Type::Null, |known, it| {
                    merge_types(&known, &self.type_of(it), &Type::String)
                }),
                true,
            ),
            Tree::Object(fields) => sorted_struct(
                fields.iter().map(|(name, it)| (&**name, self.type_of(it))),
                &Type::String,
            ),
            Tree::Text(text) if text.is_empty() => Type::Null,
            Tree::Text(text)
                if self.infers_timestamps
                    && self.conventions.read(text, &Type::Timestamp).is_some() =>
            {
                Type::Timestamp
            }
            _ if self.infers_only_text => Type::String,
            Tree::Bool(_) => Type::Boolean,
            Tree::Number(digits) if digits.parse::<i64>().is_ok() => Type::Long,
            Tree::Number(digits) if self.prefers_decimals || !digits.contains(['.', 'e', 'E']) => {
                decimal(digits)
            }
            Tree::Number(_) => Type::Double,
            Tree::Text(_) | Tree::Typed(..) => Type::String,
        })
    }

    pub fn read(&self, text: &str, schema: &Type) -> Parsed {
        let Some(objects) = self.objects(text, schema) else {
            return Parsed::unreadable(schema);
        };
        let mut is_malformed = false;
        Parsed {
            rows: objects
                .iter()
                .map(|it| self.convert(it, schema, &mut is_malformed).into_items())
                .collect(),
            is_malformed,
        }
    }

    /// What does not fit becomes null.
    pub(crate) fn convert(&self, tree: &Tree<'_>, ty: &Type, is_malformed: &mut bool) -> Value {
        let value = match (tree, ty) {
            (_, Type::Variant) => variant::encode(tree).ok(),
            (Tree::Null, _) => Some(Value::Null),
            (_, Type::String) => Some(tree.to_text().into()),
            (Tree::Object(_), Type::Struct(fields)) => Some(
                fields
                    .iter()
                    .map(|it| {
                        tree.get(&it.name).map(|found| self.convert(found, &it.ty, is_malformed))
                    })
                    .collect(),
            ),
            (Tree::Object(fields), Type::Map(key, value, _)) if **key == Type::String => {
                self.all(fields.iter().map(|(_, it)| it), value, is_malformed).map(|values| {
                    fields
                        .iter()
                        .zip(values)
                        .map(|((name, _), it)| Value::pair(&**name, it))
                        .collect()
                })
            }
            (Tree::Array(items), Type::Array(element, _)) => {
                self.all(items.iter(), element, is_malformed).map(Value::List)
            }
            (Tree::Bool(flag), Type::Boolean) => Some((*flag).into()),
            (Tree::Number(digits), Type::Timestamp) => {
                digits.parse::<i64>().ok().and_then(|it| it.checked_mul(SECOND)).map(Value::Int)
            }
            (Tree::Number(digits), _) if ty.is_numeric() => self.conventions.read(digits, ty),
            (Tree::Text(text), Type::Binary) => {
                BASE64.decode(text.as_bytes()).ok().map(Value::Bytes)
            }
            (Tree::Text(text), Type::Float | Type::Double) => self
                .conventions
                .read(text, ty)
                .filter(|_| !text.contains(|it: char| it.is_ascii_digit())),
            (Tree::Text(text), _) if !ty.is_integral() && *ty != Type::Boolean => {
                self.conventions.read(text, ty)
            }
            _ => None,
        };
        *is_malformed |= value.is_none();
        value.unwrap_or_default()
    }

    /// An element that cannot be read at all spoils its array or map.
    fn all<'a>(
        &self,
        items: impl Iterator<Item = &'a Tree<'a>>,
        ty: &Type,
        is_malformed: &mut bool,
    ) -> Option<Vec<Value>> {
        items
            .map(|item| {
                Some(self.convert(item, ty, is_malformed))
                    .filter(|it| !it.is_null() || *item == Tree::Null)
            })
            .collect()
    }

    pub fn write(&self, value: &Value, ty: &Type) -> String {
        let mut out = String::new();
        self.tree(value, ty).write(&mut out, &|value, ty| match value {
            Value::Bytes(bytes) => quoted(&BASE64.encode(bytes)),
            Value::List(_) if *ty == Type::Variant => self.conventions.write(value, ty),
            _ if ty.is_numeric() && value.float().is_none_or(f64::is_finite) => {
                self.conventions.write(value, ty)
            }
            _ => quoted(&self.conventions.write(value, ty)),
        });
        out
    }

    fn tree<'a>(&self, value: &'a Value, ty: &'a Type) -> Tree<'a> {
        match (value, ty) {
            (Value::Null, _) => Tree::Null,
            (Value::Bool(flag), _) => Tree::Bool(*flag),
            (Value::Text(text), _) => Tree::Text(text.into()),
            (Value::List(items), Type::Array(element, _)) => {
                Tree::Array(items.iter().map(|it| self.tree(it, element)).collect())
            }
            (Value::List(entries), Type::Map(key, value, _)) => {
                let entry = |it: &'a Value| {
                    (
                        self.conventions.write(&it.items()[0], key).into(),
                        self.tree(&it.items()[1], value),
                    )
                };
                Tree::Object(entries.iter().map(entry).collect())
            }
            (Value::List(items), Type::Struct(fields)) => {
                let present = items
                    .iter()
                    .zip(fields.iter())
                    .filter(|(it, _)| self.writes_nulls || !it.is_null());
                Tree::Object(
                    present
                        .map(|(it, field)| ((&field.name).into(), self.tree(it, &field.ty)))
                        .collect(),
                )
            }
            _ => Tree::Typed(value.clone(), ty.clone()),
        }
    }
}
