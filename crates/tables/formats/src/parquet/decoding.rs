//! Turns a Parquet file's stored values into columns of the types that a query wants.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, ListArray, StringArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Field as ArrowField, Int32Type, Int64Type,
};
use firesteel_functions::calendar::Zone;
use firesteel_functions::formats::{julian, parquet_field_id, shredding};
use firesteel_functions::layouts::{Dictionary, as_dictionary};
use firesteel_functions::sizes::{too_large, widest_value};
use firesteel_functions::{
    build, checked_text, child, narrow_decimals, nulls, physical, relaid_decimals, value_at,
};
use firesteel_types::interval::DAY;
use firesteel_types::{Error, Field, Result, Type, runtime, unsupported, with_stack};
use foldhash::HashMap;
use parquet::basic::{TimeUnit, Type as Physical};

use super::Settings;
use super::calendars::{Direction, LEGACY_DATETIME_KEY, LEGACY_INT96_KEY, Rebase, ZONE_KEY};
use super::footer::Footer;
use super::layout::{Annotation, Group, Layout, Leaf};
use super::reader::ParquetReader;

/// The digits that an INT32 and an INT64 need as decimals, by Spark's count.
const INT32_DIGITS: u8 = 10;
const INT64_DIGITS: u8 = 20;
/// How much invalid text is remembered, in order to notice different values that become equal.
const REMEMBERED_TEXT_BYTES: usize = 4 << 20;

/// A larger dictionary is decoded at once.
const MAX_DICTIONARY_VALUES: usize = 1 << 14;
/// The most that a batch's dictionary or views may come to once their strings are copied.
pub(super) const MAX_UNCOPIED_BYTES: usize = 256 << 20;

/// Converts the columns of one file.
pub(super) struct Decoder {
    settings: Settings,
    is_case_sensitive: bool,
    pub(super) datetime: Rebase,
    int96: Rebase,
    /// Set if INT96 values are times on this zone's clock, as Impala writes them.
    int96_zone: Option<Zone>,
    invalid_text: RefCell<InvalidText>,
    /// The last dictionary of each leaf.
    dictionaries: RefCell<HashMap<usize, CheckedDictionary>>,
}

struct CheckedDictionary {
    bytes: ArrayRef,
    /// The same values, if all are UTF-8.
    texts: Option<ArrayRef>,
    widest_value: usize,
}

/// The values of string columns that were not UTF-8.
#[derive(Default)]
struct InvalidText {
    /// The bytes behind each repaired text, by leaf.
    originals: HashMap<(usize, String), Vec<u8>>,
    bytes: usize,
    /// Those that the user has not been told of.
    unreported: Vec<String>,
    /// The texts and their bytes that have not been compared with those of other splits.
    unshared: Vec<(String, Vec<u8>)>,
}

impl Decoder {
    pub(super) fn new(footer: &Footer, reader: &ParquetReader) -> Result<Self> {
        let settings = reader.settings.clone();
        let rebase =
            |mode, kind| Rebase::new(mode, Direction::Reading, kind, footer.note(ZONE_KEY));
        let datetime = settings.datetime_in_read.for_file(footer, "3.0.0", LEGACY_DATETIME_KEY);
        let int96 = settings.int96_in_read.for_file(footer, "3.1.0", LEGACY_INT96_KEY);
        let is_from_spark = footer.writer().starts_with("parquet-mr") || footer.is_from_firesteel();
        let has_local_int96 = settings.converts_int96_zone && !is_from_spark;
        Ok(Self {
            is_case_sensitive: reader.env.settings.is_case_sensitive,
            datetime: rebase(datetime, "datetime"),
            int96: rebase(int96, "int96"),
            int96_zone: has_local_int96.then(|| reader.env.zone()).transpose()?,
            invalid_text: RefCell::default(),
            dictionaries: RefCell::default(),
            settings,
        })
    }

    /// The strings that were repaired since the last call.
    pub(super) fn take_invalid_text(&self) -> Vec<String> {
        std::mem::take(&mut self.invalid_text.borrow_mut().unreported)
    }

    /// Each new text with U+FFFD since the last call, and the bytes behind it.
    pub(super) fn take_repairs(&self) -> Vec<(String, Vec<u8>)> {
        std::mem::take(&mut self.invalid_text.borrow_mut().unshared)
    }

    /// Which member of `group` holds `field`, if any does.
    pub(super) fn position(&self, group: &Group, field: &Field) -> Result<Option<usize>> {
        let members = &group.members;
        let id = self.settings.reads_field_ids.then(|| parquet_field_id(field)).flatten();
        let found: Vec<usize> = match id {
            Some(id) => {
                (0..members.len()).filter(|position| members[*position].id == Some(id)).collect()
            }
            None => {
                let alike = group.by_name.get(&field.name.to_lowercase()).into_iter().flatten();
                let is_same = |position: &usize| {
                    !self.is_case_sensitive || members[*position].name == field.name
                };
                alike.copied().filter(is_same).collect()
            }
        };
        match found[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            [first, second, ..] => Err(runtime!(
                "AMBIGUOUS_COLUMN_OR_FIELD",
                "`{}` matches both `{}` and `{}`. If only their case differs, set spark.sql.caseSensitive.",
                field.name,
                members[first].name,
                members[second].name
            )),
        }
    }

    pub(super) fn column(&self, array: &ArrayRef, layout: &Layout, ty: &Type) -> Result<ArrayRef> {
        with_stack(|| match (layout, ty) {
            (_, Type::Null) => Ok(nulls(ty, array.len())),
            (Layout::Leaf(leaf), _) => self.leaf(array, leaf, ty),
            (Layout::List(stored), Type::Array(element, _)) => {
                let list = array.as_list::<i32>();
                let elements = self.column(list.values(), stored, element)?;
                lists(list.offsets(), elements, array, ty)
            }
            (Layout::Map(stored_key, stored_value), Type::Map(key, value, _)) => {
                let map = array.as_map();
                let keys = self.column(map.keys(), stored_key, key)?;
                let values = self.column(map.values(), stored_value, value)?;
                let entries = structs(vec![keys, values], map.entries())?;
                lists(map.offsets(), entries, array, ty)
            }
            (Layout::Group(group), Type::Struct(fields)) => self.fields(array, group, fields),
            (Layout::Group(group), Type::Variant) => self.variants(array, group),
            _ => Err(runtime!(
                "PARQUET_COLUMN_DATA_TYPE_MISMATCH",
                "A nested column cannot be read as {}. Check the schema against the file's.",
                ty.sql()
            )),
        })
    }

    fn fields(&self, array: &ArrayRef, group: &Group, fields: &[Field]) -> Result<ArrayRef> {
        let column = |field: &Field| match self.position(group, field)? {
            Some(position) => {
                let member = &group.members[position];
                // The reader leaves out the members that were not asked for.
                let read = array.as_struct().fields();
                let position = match read.len() == group.members.len() {
                    true => position,
                    false => read.find(&member.name).expect("its leaves were read").0,
                };
                self.column(&child(array, position)?, &member.layout, &field.ty)
            }
            None => Ok(nulls(&field.ty, array.len())),
        };
        let children = fields.iter().map(column).collect::<Result<_>>()?;
        structs(children, array)
    }

    fn variants(&self, array: &ArrayRef, group: &Group) -> Result<ArrayRef> {
        if !group.by_name.contains_key(shredding::TYPED) {
            let parts = ["value", "metadata"].map(|name| Field::new(name, Type::Binary, false));
            return self.fields(array, group, &parts);
        }
        // The typed columns are named after the keys of JSON objects, in which case matters.
        let exact = Self {
            settings: Settings::default(),
            is_case_sensitive: true,
            datetime: self.datetime.clone(),
            int96: self.int96.clone(),
            int96_zone: None,
            invalid_text: RefCell::default(),
            dictionaries: RefCell::default(),
        };
        let shredded = group.struct_type(&exact.settings)?;
        let groups = exact.fields(array, group, shredded.fields())?;
        let variant = |row| shredding::reassembled(&value_at(&groups, row), &shredded);
        build(&Type::Variant, (0..array.len()).map(variant).collect::<Result<_>>()?)
    }

    pub(super) fn leaf(&self, array: &ArrayRef, leaf: &Leaf, ty: &Type) -> Result<ArrayRef> {
        let same = || Ok(array.clone());
        let widened = || Ok(cast(array, &physical(ty))?);
        let is_decimal =
            matches!(array.data_type(), DataType::Decimal128(..) | DataType::Decimal256(..));
        match (leaf.physical, ty) {
            _ if leaf.annotation == Annotation::AllNull => Ok(nulls(ty, array.len())),
            (_, Type::Decimal(..)) => decimals(array, leaf, ty),
            _ if is_decimal => Err(mismatch(leaf, ty)),
            (Physical::BOOLEAN, Type::Boolean) | (Physical::DOUBLE, Type::Double) => same(),
            (Physical::FLOAT, Type::Float | Type::Double) => widened(),
            (Physical::INT32, _) => self.int32(array, leaf, ty),
            (Physical::INT64, Type::Long | Type::DayTime(..)) => same(),
            (Physical::INT64, Type::Timestamp) => self.datetime.micros(&micros(array, leaf, ty)?),
            (Physical::INT64, Type::TimestampNtz) => micros(array, leaf, ty),
            (Physical::INT96, Type::TimestampNtz) => widened(),
            (Physical::INT96, Type::Timestamp) => {
                let stored = self.int96.micros(&widened()?)?;
                Ok(match &self.int96_zone {
                    Some(zone) => mapped::<Int64Type, Int64Type>(&stored, |value| {
                        julian::instant_of_local_time(zone, value)
                    }),
                    None => stored,
                })
            }
            (Physical::BYTE_ARRAY, Type::String) => match as_dictionary(array) {
                Some(stored) => self.dictionary(stored, leaf),
                None if array.data_type().is_string() => same(),
                None => self.strings(array.as_binary(), leaf),
            },
            (Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY, Type::Binary) => widened(),
            _ => Err(mismatch(leaf, ty)),
        }
    }

    /// As in Spark, a narrower integer keeps the low bits.
    fn int32(&self, array: &ArrayRef, leaf: &Leaf, ty: &Type) -> Result<ArrayRef> {
        Ok(match (ty, &leaf.annotation) {
            (Type::Int, Annotation::Unsigned { bits: 32 }) => return Err(mismatch(leaf, ty)),
            (Type::Int | Type::YearMonth(..), _) => array.clone(),
            (Type::Byte, _) => mapped::<Int32Type, Int32Type>(array, |value| (value as i8).into()),
            (Type::Short, _) => {
                mapped::<Int32Type, Int32Type>(array, |value| (value as i16).into())
            }
            (Type::Long, Annotation::Unsigned { bits: 32 }) => {
                mapped::<Int32Type, Int64Type>(array, |value| (value as u32).into())
            }
            (Type::Long | Type::Double, _) => cast(array, &physical(ty))?,
            (Type::Date, _) => self.datetime.days(array)?,
            (Type::TimestampNtz, Annotation::Date) => {
                let days = self.datetime.days(array)?;
                mapped::<Int32Type, Int64Type>(&days, |day| i64::from(day).saturating_mul(DAY))
            }
            _ => return Err(mismatch(leaf, ty)),
        })
    }

    /// The batches of a row group share their dictionary, so it is checked only once.
    fn dictionary(&self, stored: &Dictionary, leaf: &Leaf) -> Result<ArrayRef> {
        let mut checked = self.dictionaries.borrow_mut();
        let bytes = stored.values();
        if !checked.get(&leaf.index).is_some_and(|known| Arc::ptr_eq(&known.bytes, bytes)) {
            let texts = checked_text(bytes.as_binary().clone()).ok();
            let known = CheckedDictionary {
                bytes: bytes.clone(),
                texts,
                widest_value: widest_value(bytes),
            };
            checked.insert(leaf.index, known);
        }
        let known = &checked[&leaf.index];
        if stored.len() > 1 && known.widest_value * stored.len() > MAX_UNCOPIED_BYTES {
            return Err(too_large());
        }
        match &known.texts {
            // Later operators pay for each of a dictionary's values with every batch.
            Some(texts) if texts.len() > MAX_DICTIONARY_VALUES => {
                Ok(take(texts, stored.keys(), None)?)
            }
            Some(texts) => Ok(Arc::new(stored.with_values(texts.clone()))),
            // Only the values that rows have may be remarked on.
            None => self.strings(take(bytes, stored.keys(), None)?.as_binary(), leaf),
        }
    }

    fn strings(&self, bytes: &BinaryArray, leaf: &Leaf) -> Result<ArrayRef> {
        if let Ok(valid) = checked_text(bytes.clone()) {
            return Ok(valid);
        }
        let mut invalid = self.invalid_text.borrow_mut();
        let repaired =
            bytes.iter().map(|value| value.map(|bytes| invalid.repair(bytes, leaf)).transpose());
        Ok(Arc::new(repaired.collect::<Result<StringArray>>()?))
    }
}

impl InvalidText {
    /// Spark keeps the bytes, and shows U+FFFD for them. Our strings hold what it shows, which is
    /// right only while that tells the values apart.
    fn repair(&mut self, bytes: &[u8], leaf: &Leaf) -> Result<String> {
        let text = firesteel_files::decode_utf8(bytes).into_owned();
        if !text.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(text);
        }
        let original = self.originals.entry((leaf.index, text.clone())).or_insert_with(|| {
            self.bytes += bytes.len() + text.len();
            self.unshared.push((text.clone(), bytes.to_vec()));
            bytes.to_vec()
        });
        if original != bytes || self.bytes > REMEMBERED_TEXT_BYTES {
            return Err(unsupported!(
                "strings that are told apart only by bytes that are not UTF-8, such as '{text:.100}' in `{}`. Give a schema that reads the column as binary, and decode() it",
                leaf.path
            ));
        }
        if text.as_bytes() != bytes {
            self.unreported.push(format!("`{}` has '{text:.100}'", leaf.path));
        }
        Ok(text)
    }
}

/// An array or a map in our own layout, which is null where `stored` is.
fn lists(
    offsets: &OffsetBuffer<i32>,
    values: ArrayRef,
    stored: &dyn Array,
    ty: &Type,
) -> Result<ArrayRef> {
    let DataType::List(field) = physical(ty) else { unreachable!("arrays and maps are lists") };
    Ok(Arc::new(ListArray::try_new(field, offsets.clone(), values, stored.nulls().cloned())?))
}

/// A struct in our own layout, whose fields are numbered.
fn structs(children: Vec<ArrayRef>, stored: &dyn Array) -> Result<ArrayRef> {
    let field = |(position, child): (usize, &ArrayRef)| {
        ArrowField::new(position.to_string(), child.data_type().clone(), true)
    };
    let fields = children.iter().enumerate().map(field).collect();
    let nulls = stored.nulls().cloned();
    Ok(Arc::new(StructArray::try_new_with_length(fields, children, nulls, stored.len())?))
}

fn mapped<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    array: &ArrayRef,
    convert: impl Fn(From::Native) -> To::Native,
) -> ArrayRef {
    Arc::new(array.as_primitive::<From>().unary::<_, To>(convert))
}

fn micros(array: &ArrayRef, leaf: &Leaf, ty: &Type) -> Result<ArrayRef> {
    let Annotation::Timestamp { unit, .. } = leaf.annotation else {
        return Err(mismatch(leaf, ty));
    };
    Ok(match unit {
        TimeUnit::MILLIS => {
            mapped::<Int64Type, Int64Type>(array, |value| value.saturating_mul(1000))
        }
        TimeUnit::MICROS => array.clone(),
        TimeUnit::NANOS => mapped::<Int64Type, Int64Type>(array, |value| value.div_euclid(1000)),
    })
}

/// The wanted type must have room for every digit on both sides of the point.
fn decimals(array: &ArrayRef, leaf: &Leaf, ty: &Type) -> Result<ArrayRef> {
    let (precision, scale) = match (&leaf.annotation, leaf.physical) {
        (Annotation::Decimal { precision, scale }, _) => (*precision, *scale),
        (Annotation::None | Annotation::Signed { .. }, Physical::INT32) => (INT32_DIGITS, 0),
        (
            Annotation::None | Annotation::Signed { .. } | Annotation::Unsigned { .. },
            Physical::INT64,
        ) => (INT64_DIGITS, 0),
        _ => return Err(mismatch(leaf, ty)),
    };
    if !firesteel_functions::cast::is_widening(&Type::Decimal(precision, scale), ty) {
        return Err(mismatch(leaf, ty));
    }
    let is_unsigned = matches!(leaf.annotation, Annotation::Unsigned { .. });
    let factor = 10_i128.pow((ty.scale() - scale).into());
    let unscaled = match array.data_type() {
        DataType::Int64 if is_unsigned => {
            mapped::<Int64Type, Decimal128Type>(array, |value| (value as u64).into())
        }
        DataType::Int32 | DataType::Int64 => {
            let integers = cast(array, &DataType::Int64)?;
            if factor == 1 {
                let values = integers.as_primitive::<Int64Type>().values().clone();
                return Ok(narrow_decimals(values, array.nulls().cloned(), ty));
            }
            mapped::<Int64Type, Decimal128Type>(&integers, i128::from)
        }
        DataType::Decimal128(..) => array.clone(),
        _ => cast(array, &DataType::Decimal128(precision, scale as i8))?,
    };
    let rescaled = match factor {
        1 => unscaled,
        _ => {
            mapped::<Decimal128Type, Decimal128Type>(&unscaled, |value| value.wrapping_mul(factor))
        }
    };
    relaid_decimals(&rescaled, ty)
}

fn mismatch(leaf: &Leaf, ty: &Type) -> Error {
    let stored = leaf.inferred_type(&Settings::default());
    runtime!(
        "PARQUET_COLUMN_DATA_TYPE_MISMATCH",
        "`{}` is stored as {}, which cannot be read as {}. Read it as it is stored, and cast it.",
        leaf.path,
        stored.map_or(leaf.physical.to_string(), |stored| stored.sql()),
        ty.sql()
    )
}
