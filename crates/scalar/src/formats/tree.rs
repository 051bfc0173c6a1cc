//! A document whose shape is not known, from JSON, XML or a variant.
//!
//! The parser is our own because Spark accepts single quotes, `NaN` and more, and keeps the order of
//! fields and the digits of numbers.

use std::borrow::Cow;

use firesteel_syntax::{Result, Type, Value, runtime, with_stack};

const DEEPEST: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Tree<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    /// What a variant can hold, and JSON cannot.
    Typed(Value, Type),
    Array(Vec<Tree<'a>>),
    Object(Vec<(Cow<'a, str>, Tree<'a>)>),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Leniency {
    pub(crate) single_quotes: bool,
    pub(crate) comments: bool,
    pub(crate) bare_names: bool,
    pub(crate) leading_zeros: bool,
    pub(crate) non_numbers: bool,
    pub(crate) any_escape: bool,
    pub(crate) control_characters: bool,
}

impl Leniency {
    /// What Spark's functions of JSON text accept.
    pub(crate) fn of_functions() -> Self {
        Self { single_quotes: true, control_characters: true, ..Self::default() }
    }
}

pub(crate) struct Reader<'a> {
    pub(crate) rest: &'a str,
    pub(crate) allows: Leniency,
}

impl<'a> Tree<'a> {
    /// What follows the first value is ignored, as it is in Spark.
    pub(crate) fn parse(text: &'a str, allows: Leniency) -> Option<Self> {
        Reader { rest: text, allows }.value(0, &Type::Null)
    }

    /// The last field of that name.
    pub(crate) fn get(&self, name: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter().rev().find(|(found, _)| found == name).map(|(_, value)| value)
    }

    /// Compact JSON. `other` writes what JSON has no form for.
    pub(crate) fn write(&self, out: &mut String, other: &dyn Fn(&Value, &Type) -> String) {
        match self {
            Self::Null => *out += "null",
            Self::Bool(flag) => *out += &flag.to_string(),
            Self::Number(digits) if digits.contains(['.', 'e', 'E']) => {
                *out += &digits
                    .parse()
                    .map_or(digits.to_string(), |number| crate::cast::double_text(number, false));
            }
            Self::Number(digits) => *out += digits,
            Self::Text(text) => *out += &quoted(text),
            Self::Typed(value, ty) => *out += &other(value, ty),
            Self::Array(items) => {
                enclose(out, '[', ']', items, |out, item| with_stack(|| item.write(out, other)))
            }
            Self::Object(fields) => enclose(out, '{', '}', fields, |out, (name, value)| {
                *out += &(quoted(name) + ":");
                with_stack(|| value.write(out, other));
            }),
        }
    }

    /// Text as it is, and anything else as JSON.
    pub(crate) fn to_text(&self) -> String {
        let mut out = String::new();
        match self {
            Self::Text(text) => out += text,
            other => other.write(&mut out, &|_, _| String::new()),
        }
        out
    }
}

pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn enclose<T>(
    out: &mut String,
    open: char,
    close: char,
    items: &[T],
    mut write: impl FnMut(&mut String, &T),
) {
    out.push(open);
    for (at, item) in items.iter().enumerate() {
        out.extend((at > 0).then_some(','));
        write(out, item);
    }
    out.push(close);
}

impl<'a> Reader<'a> {
    pub(crate) fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let end = match self.rest.as_bytes() {
                [b'/', b'/', ..] if self.allows.comments => "\n",
                [b'/', b'*', ..] if self.allows.comments => "*/",
                _ => return,
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    /// Where `wanted` has a string, any other value becomes text, spelled as it is here.
    pub(crate) fn value(&mut self, depth: usize, wanted: &Type) -> Option<Tree<'a>> {
        (depth < DEEPEST).then_some(())?;
        if *wanted == Type::String {
            self.skip_blanks();
            let start = self.rest;
            return Some(match self.value(depth, &Type::Null)? {
                plain @ (Tree::Null | Tree::Text(_)) => plain,
                _ => Tree::Text(start[..start.len() - self.rest.len()].into()),
            });
        }
        if self.eat('[') {
            let element = if let Type::Array(element, _) = wanted { element } else { wanted };
            return self.items(']', |reader| reader.value(depth + 1, element)).map(Tree::Array);
        }
        if self.eat('{') {
            let field = |reader: &mut Self| {
                reader.skip_blanks();
                let is_bare = reader.allows.bare_names && !reader.rest.starts_with(['"', '\'']);
                let name = if is_bare { Cow::Borrowed(reader.word()) } else { reader.text()? };
                let wanted = match wanted {
                    Type::Map(_, value, _) => value,
                    _ => wanted
                        .fields()
                        .iter()
                        .find(|it| it.name == name)
                        .map_or(&Type::Null, |it| &it.ty),
                };
                reader.eat(':').then(|| reader.value(depth + 1, wanted))?.map(|value| (name, value))
            };
            return self.items('}', field).map(Tree::Object);
        }
        if self.rest.starts_with(['"', '\'']) {
            return self.text().map(Tree::Text);
        }
        match self.word() {
            "null" => Some(Tree::Null),
            word @ ("true" | "false") => Some(Tree::Bool(word == "true")),
            word @ ("NaN" | "Infinity" | "+Infinity" | "-Infinity" | "+INF" | "-INF") => {
                self.allows.non_numbers.then(|| Tree::Number(word.into()))
            }
            word => {
                let digits = word.strip_prefix('-').unwrap_or(word).as_bytes();
                let has_leading_zero =
                    matches!(digits, [b'0', b'0'..=b'9', ..]) && !self.allows.leading_zeros;
                let is_number = digits.first()?.is_ascii_digit()
                    && digits.last()?.is_ascii_digit()
                    && word.parse::<f64>().is_ok();
                (is_number && !has_leading_zero).then(|| Tree::Number(word.into()))
            }
        }
    }

    fn items<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            (items.is_empty() || self.eat(',')).then_some(())?;
            items.push(with_stack(|| item(self))?);
        }
        Some(items)
    }

    fn word(&mut self) -> &'a str {
        let length = self
            .rest
            .find(|it: char| !it.is_alphanumeric() && !matches!(it, '+' | '-' | '.' | '_' | '$'));
        let (word, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        self.rest = rest;
        word
    }

    fn text(&mut self) -> Option<Cow<'a, str>> {
        let quote = self
            .rest
            .bytes()
            .next()
            .filter(|it| *it == b'"' || (*it == b'\'' && self.allows.single_quotes))?;
        let (mut rest, mut unescaped) = (&self.rest[1..], String::new());
        loop {
            let (plain, after) = rest.split_at(memchr::memchr2(quote, b'\\', rest.as_bytes())?);
            (self.allows.control_characters || plain.bytes().all(|it| it >= b' ')).then_some(())?;
            if after.as_bytes()[0] == quote {
                self.rest = &after[1..];
                return Some(if unescaped.is_empty() {
                    plain.into()
                } else {
                    (unescaped + plain).into()
                });
            }
            unescaped += plain;
            let escape = after[1..].chars().next()?;
            rest = &after[1 + escape.len_utf8()..];
            match escape {
                'u' => {
                    let (mut units, mut next) = (Vec::new(), Some(rest));
                    while let Some(digits) = next {
                        units.push(u16::from_str_radix(digits.get(..4)?, 16).ok()?);
                        rest = &digits[4..];
                        next = rest.strip_prefix("\\u");
                    }
                    unescaped.extend(char::decode_utf16(units).map(|it| it.unwrap_or('?')));
                }
                'b' | 'f' | 'n' | 'r' | 't' => {
                    unescaped.push(b"\x08\x0c\n\r\t"["bfnrt".find(escape)?].into())
                }
                _ if self.allows.any_escape || "\"\\/'".contains(escape) => unescaped.push(escape),
                _ => return None,
            }
        }
    }
}

pub(crate) enum PathStep {
    Field(String),
    Index(usize),
    Each,
}

/// Reads the likes of `$.a['b'][0][*]`.
pub(crate) fn parse_path(path: &str) -> Result<Vec<PathStep>> {
    let steps = || {
        let (mut steps, mut rest) = (Vec::new(), path.trim_start().strip_prefix('$')?);
        while !rest.is_empty() {
            let (step, after) = if let Some(named) = rest.strip_prefix('.') {
                let (name, after) = named.split_at(named.find(['.', '[']).unwrap_or(named.len()));
                ((!name.is_empty()).then(|| PathStep::Field(name.into()))?, after)
            } else if let Some(quote @ ("['" | "[\"")) = rest.get(..2) {
                rest[2..]
                    .split_once(&format!("{}]", &quote[1..]))
                    .map(|(name, after)| (PathStep::Field(name.into()), after))?
            } else {
                let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
                (
                    if index == "*" {
                        PathStep::Each
                    } else {
                        PathStep::Index(index.parse().ok()?)
                    },
                    after,
                )
            };
            steps.push(step);
            rest = after;
        }
        (steps.len() < DEEPEST).then_some(steps)
    };
    steps().ok_or_else(|| {
        runtime!("INVALID_VARIANT_GET_PATH", "'{path}' is not a path. Write one like $.name[0].")
    })
}
