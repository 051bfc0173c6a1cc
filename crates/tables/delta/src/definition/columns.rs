//! Delta's notes on columns, and the names that columns have in the data files.

use firesteel_types::{Field, Result, Type, analysis};
use serde_json::{Map, Value as Json};
use uuid::Uuid;

use super::{Mapping, position_among};

const NOTE_PREFIX: &str = "delta.";
const COLUMN_ID: &str = "delta.columnMapping.id";
const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
const INVARIANT: &str = "delta.invariants";
const PARQUET_FIELD_ID: &str = "parquet.field.id";
/// Without column mapping, a name may have none of these.
const FORBIDDEN_IN_NAMES: &str = " ,;{}()\n\t=";

fn notes(field: &Field) -> Map<String, Json> {
    field.metadata.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

fn with_notes(field: &Field, ty: Type, notes: Map<String, Json>) -> Field {
    let metadata = (!notes.is_empty()).then(|| Json::Object(notes).to_string().into());
    Field { name: field.name.clone(), ty, nullable: field.nullable, metadata }
}

/// The same type, with `change` applied to the fields of the outermost structs within it.
fn map_fields(ty: &Type, change: &mut dyn FnMut(&Field) -> Field) -> Type {
    match ty {
        Type::Array(element, has_nulls) => Type::array(map_fields(element, change), *has_nulls),
        Type::Map(key, value, has_nulls) => {
            Type::map(map_fields(key, change), map_fields(value, change), *has_nulls)
        }
        Type::Struct(fields) => Type::record(fields.iter().map(change)),
        other => other.clone(),
    }
}

/// The columns, and every field within them.
fn all_fields(fields: &[Field]) -> Vec<Field> {
    let mut all = fields.to_vec();
    let mut next = 0;
    while let Some(ty) = all.get(next).map(|field| field.ty.clone()) {
        map_fields(&ty, &mut |field| {
            all.push(field.clone());
            field.clone()
        });
        next += 1;
    }
    all
}

/// Whether a column, or a field within one, has a note whose key starts with `start`.
pub(super) fn has_note(fields: &[Field], start: &str) -> bool {
    all_fields(fields).iter().any(|field| notes(field).keys().any(|key| key.starts_with(start)))
}

/// The conditions that old writers have kept in the columns' notes.
pub(crate) fn invariants(fields: &[Field]) -> Vec<String> {
    let condition_of = |field: Field| {
        let note: Json = serde_json::from_str(&field.note(INVARIANT)?).ok()?;
        note["expression"]["expression"].as_str().map(str::to_owned)
    };
    all_fields(fields).into_iter().filter_map(condition_of).collect()
}

/// A column without Delta's notes, which mean nothing outside their table.
pub(crate) fn shown(field: &Field) -> Field {
    let mut notes = notes(field);
    notes.retain(|key, _| !key.starts_with(NOTE_PREFIX));
    with_notes(field, map_fields(&field.ty, &mut shown), notes)
}

pub(crate) fn physical_name(field: &Field, mapping: Mapping) -> String {
    let mapped = (mapping != Mapping::None).then(|| field.note(PHYSICAL_NAME)).flatten();
    mapped.unwrap_or_else(|| field.name.clone())
}

/// A column as the files have it. `wanted` is its type, whose structs may lack some fields.
pub(crate) fn physical_field(field: &Field, wanted: &Type, mapping: Mapping) -> Field {
    let id = (mapping != Mapping::None).then(|| notes(field).remove(COLUMN_ID)).flatten();
    let notes = id.into_iter().map(|id| (PARQUET_FIELD_ID.to_owned(), id)).collect();
    let physical = with_notes(field, physical_type(&field.ty, wanted, mapping), notes);
    Field { name: physical_name(field, mapping), nullable: true, ..physical }
}

fn physical_type(stored: &Type, wanted: &Type, mapping: Mapping) -> Type {
    match (stored, wanted) {
        (Type::Array(stored, _), Type::Array(wanted, _)) => {
            Type::array(physical_type(stored, wanted, mapping), true)
        }
        (Type::Map(stored_key, stored, _), Type::Map(key, wanted, _)) => Type::map(
            physical_type(stored_key, key, mapping),
            physical_type(stored, wanted, mapping),
            true,
        ),
        (Type::Struct(stored), Type::Struct(wanted)) => Type::record(wanted.iter().map(|wanted| {
            let field =
                position_among(stored, &wanted.name).map_or(wanted, |position| &stored[position]);
            physical_field(field, &wanted.ty, mapping)
        })),
        _ => wanted.clone(),
    }
}

/// Gives an id and a physical name to each column and field that has none.
pub(super) fn with_mapping(fields: &[Field], keeps_names: bool, last_id: &mut i64) -> Vec<Field> {
    fn mapped(field: &Field, keeps_names: bool, last_id: &mut i64) -> Field {
        let mut notes = notes(field);
        if !notes.contains_key(COLUMN_ID) {
            *last_id += 1;
            let name =
                if keeps_names { field.name.clone() } else { format!("col-{}", Uuid::new_v4()) };
            notes.insert(COLUMN_ID.to_owned(), (*last_id).into());
            notes.insert(PHYSICAL_NAME.to_owned(), name.into());
        }
        with_notes(
            field,
            map_fields(&field.ty, &mut |inner| mapped(inner, keeps_names, last_id)),
            notes,
        )
    }
    fields.iter().map(|field| mapped(field, keeps_names, last_id)).collect()
}

/// Whether `later` is the same type, apart from new fields, and void ones that have gained a type.
pub(super) fn is_within(earlier: &Type, later: &Type) -> bool {
    match (earlier, later) {
        (Type::Array(earlier, _), Type::Array(later, _)) => is_within(earlier, later),
        (Type::Map(key, value, _), Type::Map(later_key, later_value, _)) => {
            is_within(key, later_key) && is_within(value, later_value)
        }
        (Type::Struct(earlier), Type::Struct(later)) => earlier.iter().all(|field| {
            position_among(later, &field.name).is_some_and(|at| is_within(&field.ty, &later[at].ty))
        }),
        _ => earlier == later || *earlier == Type::Null,
    }
}

/// Fails for columns that other readers of the table could not read.
pub(super) fn check(fields: &[Field], mapping: Mapping) -> Result<()> {
    let is_unstorable = |ty: &Type| matches!(ty, Type::Null | Type::Interval) || ty.is_span();
    if let Some(field) = fields.iter().find(|it| it.ty != Type::Null && it.ty.holds(is_unstorable))
    {
        return Err(analysis!(
            "DELTA_UNSUPPORTED_DATA_TYPES",
            "`{}` is {}, which a Delta table cannot hold. Cast it.",
            field.name,
            field.ty.sql()
        ));
    }
    if let Some(field) = fields.iter().find(|field| field.ty.holds(forbids_nulls_in_elements)) {
        return Err(analysis!(
            "DELTA_NESTED_NOT_NULL_CONSTRAINT",
            "`{}` has NOT NULL within an array or a map, where it cannot be enforced. Leave it out.",
            field.name
        ));
    }
    let whole = Field::new("", Type::record(fields.to_vec()), true);
    for field in all_fields(&[whole]) {
        if mapping == Mapping::None
            && field.name.contains(|letter| FORBIDDEN_IN_NAMES.contains(letter))
        {
            return Err(analysis!(
                "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES",
                "`{}` has a space or one of ,;{{}}()=. Rename it, or set the table's property \
                 delta.columnMapping.mode to name.",
                field.name
            ));
        }
        let mut seen = foldhash::HashSet::default();
        if let Some(twin) =
            field.ty.fields().iter().find(|inner| !seen.insert(inner.name.to_lowercase()))
        {
            return Err(analysis!(
                "DELTA_DUPLICATE_COLUMNS_FOUND",
                "There are two columns called `{}`. Rename one.",
                twin.name
            ));
        }
    }
    Ok(())
}

fn forbids_nulls_in_elements(ty: &Type) -> bool {
    let forbids_nulls = |ty: &Type| ty.fields().iter().any(|field| !field.nullable);
    matches!(ty, Type::Array(..) | Type::Map(..)) && ty.holds(forbids_nulls)
}
