//! The bytes of a variant, as Parquet specifies them and PySpark reads them.
//!
//! A variant has a *value* and *metadata*. The metadata lists the names of all its fields. Each value
//! starts with a byte whose low two bits say what it is. An object or an array then has a table of
//! where its parts are, so a path can be followed without reading the rest.

use std::borrow::Cow;

use firesteel_parser::ast;
use firesteel_types::{Error, Result, Type, Value, runtime, with_stack};
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::decimal;
use crate::formats::tree::{PathStep, Tree};

const PRIMITIVE: u8 = 0;
const SHORT_TEXT: u8 = 1;
const OBJECT: u8 = 2;
const ARRAY: u8 = 3;
/// The number of each primitive that is stored as an integer, with its width.
static INTEGERS: [(u8, usize, Type); 7] = [
    (3, 1, Type::Long),
    (4, 2, Type::Long),
    (5, 4, Type::Long),
    (6, 8, Type::Long),
    (11, 4, Type::Date),
    (12, 8, Type::Timestamp),
    (13, 8, Type::TimestampNtz),
];
/// Up to this many names are searched in order, which is quicker than hashing them.
const FEW_NAMES: usize = 16;

/// A pair of the value's bytes and the metadata's.
pub(crate) fn encode(tree: &Tree<'_>) -> Result<Value> {
    let mut encoder = Encoder { out: Vec::with_capacity(128), ..Encoder::default() };
    encoder.value(tree)?;
    let metadata = encoder.metadata();
    Ok(Value::pair(encoder.out, metadata))
}

#[derive(Default)]
struct Encoder<'a> {
    out: Vec<u8>,
    /// By their ids.
    names: SmallVec<[&'a str; FEW_NAMES]>,
    /// The ids of all but the first few names.
    later_ids: HashMap<&'a str, usize>,
}

/// A field or an element that has been written.
struct Part<'a> {
    name: &'a str,
    id: usize,
    offset: usize,
}

type Parts<'a> = SmallVec<[Part<'a>; 8]>;

fn width_for(largest: usize) -> usize {
    (largest.max(1).ilog2() / 8 + 1) as usize
}

fn put(out: &mut Vec<u8>, width: usize, number: usize) {
    (0..width).for_each(|byte| out.push((number >> (8 * byte)) as u8));
}

impl<'a> Encoder<'a> {
    fn value(&mut self, tree: &'a Tree<'_>) -> Result<()> {
        let start = self.out.len();
        match tree {
            Tree::Null => self.primitive(0, &[]),
            Tree::Bool(flag) => self.primitive(2 - u8::from(*flag), &[]),
            Tree::Text(text) if text.len() < 64 => {
                self.out.push((text.len() as u8) << 2 | SHORT_TEXT);
                self.out.extend_from_slice(text.as_bytes());
            }
            Tree::Text(text) => self.sized(16, text.as_bytes()),
            Tree::Number(digits) => self.number(digits),
            Tree::Typed(value, ty) => self.typed(value, ty),
            Tree::Array(items) => {
                let mut parts = Parts::new();
                for item in items {
                    parts.push(Part { name: "", id: 0, offset: self.out.len() - start });
                    with_stack(|| self.value(item))?;
                }
                self.insert_table(ARRAY, start, &parts);
            }
            Tree::Object(fields) => {
                let mut parts = Parts::new();
                for (name, value) in fields {
                    parts.push(Part { name, id: self.id(name), offset: self.out.len() - start });
                    with_stack(|| self.value(value))?;
                }
                parts.sort_unstable_by_key(|part| part.name);
                if let Some(pair) = parts.windows(2).find(|pair| pair[0].id == pair[1].id) {
                    let name = pair[0].name;
                    return Err(runtime!(
                        "VARIANT_DUPLICATE_KEY",
                        "An object has the key `{name}` twice."
                    ));
                }
                self.insert_table(OBJECT, start, &parts);
            }
        }
        Ok(())
    }

    fn primitive(&mut self, code: u8, bytes: &[u8]) {
        self.out.push(code << 2 | PRIMITIVE);
        self.out.extend_from_slice(bytes);
    }

    fn sized(&mut self, code: u8, bytes: &[u8]) {
        self.primitive(code, &(bytes.len() as u32).to_le_bytes());
        self.out.extend_from_slice(bytes);
    }

    /// A number of JSON text is an integer, a decimal or a double, whichever first holds it exactly.
    fn number(&mut self, digits: &str) {
        if let Ok(number) = digits.parse::<i64>() {
            return self.typed(&number.into(), &Type::Long);
        }
        match (!digits.contains(['e', 'E'])).then(|| ast::Expr::decimal(digits)).flatten() {
            Some(ast::Expr::Literal(value, ty)) => self.typed(&value, &ty),
            _ => self.typed(&digits.parse().unwrap_or(f64::NAN).into(), &Type::Double),
        }
    }

    fn typed(&mut self, value: &Value, ty: &Type) {
        match value {
            Value::Int(number) => {
                let fits = |(_, width, known): &&(u8, usize, Type)| {
                    matches!(number >> (8 * width - 1), 0 | -1) && known == ty
                };
                let (code, width, _) =
                    INTEGERS.iter().find(fits).expect("the widest form holds it");
                self.primitive(*code, &number.to_le_bytes()[..*width]);
            }
            Value::Float(number) if *ty == Type::Float => {
                self.primitive(14, &(*number as f32).to_le_bytes());
            }
            Value::Float(number) => self.primitive(7, &number.to_le_bytes()),
            Value::Decimal(number) => {
                let passes = |digits: &&u8| {
                    ty.scale() > **digits || decimal::within(*number, **digits).is_none()
                };
                let size = [9, 18].iter().filter(passes).count();
                self.primitive(8 + size as u8, &[ty.scale()]);
                self.out.extend_from_slice(&number.to_le_bytes()[..4 << size]);
            }
            Value::Bytes(bytes) => self.sized(15, bytes),
            other => unreachable!("{other:?} has a form of its own"),
        }
    }

    fn id(&mut self, name: &'a str) -> usize {
        let next = self.names.len();
        let id = match self.names.iter().take(FEW_NAMES).position(|known| *known == name) {
            Some(id) => id,
            None if next < FEW_NAMES => next,
            None => *self.later_ids.entry(name).or_insert(next),
        };
        if id == next {
            self.names.push(name);
        }
        id
    }

    /// Puts a header and a table before the parts that have been written from `start` on.
    fn insert_table(&mut self, kind: u8, start: usize, parts: &[Part<'_>]) {
        let out = &mut self.out;
        let length = out.len() - start;
        let is_large = usize::from(parts.len() > 255);
        let width = width_for(length);
        let id_width = if kind == OBJECT { width_for(self.names.len()) } else { 0 };
        let sizes =
            if kind == OBJECT { (id_width - 1) << 2 | is_large << 4 } else { is_large << 2 };
        out.push((((width - 1) | sizes) as u8) << 2 | kind);
        put(out, 1 + 3 * is_large, parts.len());
        parts.iter().for_each(|part| put(out, id_width, part.id));
        parts.iter().for_each(|part| put(out, width, part.offset));
        put(out, width, length);
        out[start..].rotate_left(length);
    }

    fn metadata(&self) -> Vec<u8> {
        let count = self.names.len();
        let length: usize = self.names.iter().map(|name| name.len()).sum();
        let width = width_for(count.max(length));
        let mut metadata = Vec::with_capacity(1 + (count + 2) * width + length);
        metadata.push(1 | (width as u8 - 1) << 6);
        put(&mut metadata, width, count);
        let mut offset = 0;
        for name in &self.names {
            put(&mut metadata, width, offset);
            offset += name.len();
        }
        put(&mut metadata, width, length);
        self.names.iter().for_each(|name| metadata.extend_from_slice(name.as_bytes()));
        metadata
    }
}

/// The tree of a variant that is a pair of the value's bytes and the metadata's.
pub(crate) fn decode(variant: &Value) -> Result<Tree<'static>> {
    let [Value::Bytes(value), Value::Bytes(metadata)] = variant.items() else {
        return Err(damaged());
    };
    decode_value(value, metadata, &mut value.len()).ok_or_else(damaged)
}

/// Decodes only what is at the end of a path, if anything is.
pub(crate) fn decode_at(
    mut value: &[u8],
    metadata: &[u8],
    steps: &[PathStep],
) -> Result<Option<Tree<'static>>> {
    for step in steps {
        let kind = value.first().ok_or_else(damaged)? & 3;
        let table = || Table::of(value).ok_or_else(damaged);
        let found = match (step, kind) {
            (PathStep::Index(position), ARRAY) => {
                Some((table()?, *position)).filter(|(table, position)| *position < table.count)
            }
            (PathStep::Field(name), OBJECT) => {
                let table = table()?;
                table.position_of(name, metadata)?.map(|position| (table, position))
            }
            _ => None,
        };
        let Some((table, position)) = found else { return Ok(None) };
        value = table.part(position).ok_or_else(damaged)?;
    }
    decode_value(value, metadata, &mut value.len()).ok_or_else(damaged).map(Some)
}

fn damaged() -> Error {
    runtime!(
        "MALFORMED_VARIANT",
        "A variant's bytes are damaged, or of a type that Spark does not have."
    )
}

fn unsigned(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    Some(bytes.get(at..at + width)?.iter().rev().fold(0, |high, low| high << 8 | usize::from(*low)))
}

fn signed(bytes: &[u8], width: usize) -> Option<i128> {
    let (last, lower) = bytes.get(..width)?.split_last()?;
    Some(lower.iter().rev().fold((*last as i8).into(), |high, low| high << 8 | i128::from(*low)))
}

/// Where the parts of an object or an array are.
struct Table<'a> {
    count: usize,
    ids: &'a [u8],
    id_width: usize,
    offsets: &'a [u8],
    offset_width: usize,
    parts: &'a [u8],
}

impl<'a> Table<'a> {
    fn of(value: &'a [u8]) -> Option<Self> {
        let (first, body) = value.split_first()?;
        let header = usize::from(first >> 2);
        let (id_width, is_large) = match first & 3 {
            OBJECT => ((header >> 2 & 3) + 1, header >> 4 & 1),
            _ => (0, header >> 2 & 1),
        };
        let offset_width = (header & 3) + 1;
        let count_width = 1 + 3 * is_large;
        let count = unsigned(body, 0, count_width)?;
        let (ids, rest) = body[count_width..].split_at_checked(count * id_width)?;
        let (offsets, parts) = rest.split_at_checked((count + 1) * offset_width)?;
        Some(Self { count, ids, id_width, offsets, offset_width, parts })
    }

    /// The bytes from the start of a part on.
    fn part(&self, position: usize) -> Option<&'a [u8]> {
        self.parts.get(unsigned(self.offsets, position * self.offset_width, self.offset_width)?..)
    }

    fn name<'m>(&self, position: usize, metadata: &'m [u8]) -> Option<&'m [u8]> {
        let id = unsigned(self.ids, position * self.id_width, self.id_width)?;
        let width = usize::from(metadata.first()? >> 6) + 1;
        let number = |index: usize| unsigned(metadata, 1 + index * width, width);
        let names = metadata.get(1 + (number(0)? + 2) * width..)?;
        names.get(number(id + 1)?..number(id + 2)?)
    }

    /// Writers disagree on the order of names beyond ASCII, so the search does not rely on it.
    fn position_of(&self, name: &str, metadata: &[u8]) -> Result<Option<usize>> {
        for position in 0..self.count {
            if self.name(position, metadata).ok_or_else(damaged)? == name.as_bytes() {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }
}

/// Every value takes a byte, so `budget` ends one whose parts overlap.
fn decode_value(bytes: &[u8], metadata: &[u8], budget: &mut usize) -> Option<Tree<'static>> {
    *budget = budget.checked_sub(1)?;
    let (header, body) = (usize::from(bytes.first()? >> 2), &bytes[1..]);
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).ok().map(Cow::Owned);
    let sized = || body.get(4..4 + unsigned(body, 0, 4)?);
    Some(match (bytes[0] & 3, header as u8) {
        (SHORT_TEXT, _) => Tree::Text(text(body.get(..header)?)?),
        (PRIMITIVE, 0) => Tree::Null,
        (PRIMITIVE, 1 | 2) => Tree::Bool(header == 1),
        (PRIMITIVE, 7) => {
            Tree::Typed(f64::from_le_bytes(*body.first_chunk()?).into(), Type::Double)
        }
        (PRIMITIVE, 14) => {
            Tree::Typed(f64::from(f32::from_le_bytes(*body.first_chunk()?)).into(), Type::Float)
        }
        (PRIMITIVE, 8..=10) => {
            let (mut scale, mut number) = (
                *body.first().filter(|scale| **scale <= 38)?,
                decimal::within(signed(&body[1..], 4 << (header - 8))?, 38)?,
            );
            while scale > 0 && number % 10 == 0 {
                (number, scale) = (number / 10, scale - 1);
            }
            Tree::Typed(
                number.into(),
                Type::Decimal(scale.max(number.unsigned_abs().to_string().len() as u8), scale),
            )
        }
        (PRIMITIVE, 15) => Tree::Typed(sized()?.to_vec().into(), Type::Binary),
        (PRIMITIVE, 16) => Tree::Text(text(sized()?)?),
        (PRIMITIVE, code) => {
            let (_, width, ty) = INTEGERS.iter().find(|(known, ..)| *known == code)?;
            Tree::Typed((signed(body, *width)? as i64).into(), ty.clone())
        }
        (kind, _) => {
            let table = Table::of(bytes)?;
            let mut part = |at| with_stack(|| decode_value(table.part(at)?, metadata, budget));
            if kind == ARRAY {
                return (0..table.count).map(part).collect::<Option<_>>().map(Tree::Array);
            }
            let field = |at| Some((text(table.name(at, metadata)?)?, part(at)?));
            Tree::Object((0..table.count).map(field).collect::<Option<_>>()?)
        }
    })
}
