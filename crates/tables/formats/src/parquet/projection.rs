//! Chooses which of a file's leaves are read, and in which layouts.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema};
use firesteel_types::{OrFail, Result, Type};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;

use super::decoding::Decoder;
use super::footer::Footer;
use super::layout::{Layout, Leaf};

/// A column that the query wants.
#[derive(Clone)]
pub(super) struct WantedColumn {
    pub(super) ty: Type,
    /// Its place among the file's columns, if the file has it.
    pub(super) position: Option<usize>,
    /// Whether some of its values will be dropped unseen, by a filter on other columns.
    pub(super) may_be_dropped: bool,
}

/// The leaves that hold the wanted columns. Of a struct, that is only the fields in its type.
pub(super) fn leaves_of(
    footer: &Footer,
    decoder: &Decoder,
    columns: &[WantedColumn],
) -> Result<ProjectionMask> {
    let mut leaves = Vec::new();
    for column in columns {
        if let Some(position) = column.position {
            let layout = &footer.columns.members[position].layout;
            add_leaves(decoder, layout, Some(&column.ty), &mut leaves)?;
        }
    }
    Ok(ProjectionMask::leaves(footer.reader.parquet_schema(), leaves))
}

/// Without a type, or with one of another shape, every leaf is wanted.
fn add_leaves(
    decoder: &Decoder,
    layout: &Layout,
    ty: Option<&Type>,
    leaves: &mut Vec<usize>,
) -> Result<()> {
    let mut add = |layout: &Layout, ty: Option<&Type>| {
        firesteel_types::with_stack(|| add_leaves(decoder, layout, ty, leaves))
    };
    match (layout, ty) {
        (Layout::Leaf(leaf), _) => leaves.push(leaf.index),
        (Layout::List(stored), Some(Type::Array(element, _))) => add(stored, Some(element))?,
        (Layout::List(stored), _) => add(stored, None)?,
        (Layout::Map(stored_key, stored_value), ty) => {
            add(stored_key, None)?;
            add(
                stored_value,
                if let Some(Type::Map(_, value, _)) = ty { Some(value) } else { None },
            )?;
        }
        (Layout::Group(group), Some(Type::Struct(fields))) => {
            let mut has_leaf = false;
            for field in fields.iter() {
                if let Some(position) = decoder.position(group, field)? {
                    add(&group.members[position].layout, Some(&field.ty))?;
                    has_leaf = true;
                }
            }
            // Only a leaf says in which rows the struct itself is null.
            if let Some(member) = group.members.first().filter(|_| !has_leaf) {
                add(&member.layout, None)?;
            }
        }
        (Layout::Group(group), _) => {
            group.members.iter().try_for_each(|member| add(&member.layout, None))?;
        }
    }
    Ok(())
}

/// The file's metadata, set to read strings in these row groups as cheaply as it can: as a
/// dictionary if they are stored in one, or as views if they may never need to be copied. The rest
/// are read as text, which Parquet's reader checks with vector instructions.
pub(super) fn with_cheap_strings(
    footer: &Footer,
    columns: &[WantedColumn],
    row_groups: &[usize],
) -> Result<ArrowReaderMetadata> {
    let schema = footer.reader.schema();
    let has_only_keys = |leaf: &Leaf| {
        let chunk = |group: &usize| footer.metadata().row_group(*group).column(leaf.index);
        row_groups.iter().map(chunk).all(is_all_in_dictionary)
    };
    let mut layouts = foldhash::HashMap::default();
    for column in columns {
        let Some(position) = column.position else { continue };
        let Layout::Leaf(leaf) = &footer.columns.members[position].layout else { continue };
        let is_text =
            column.ty == Type::String && *schema.field(position).data_type() == DataType::Binary;
        let layout = if is_text && has_only_keys(leaf) {
            Some(DataType::Dictionary(DataType::UInt32.into(), DataType::Binary.into()))
        } else if column.may_be_dropped {
            is_text.then_some(DataType::Utf8View)
        } else {
            is_text.then_some(DataType::Utf8)
        };
        // A column that is wanted twice, perhaps as two types, keeps its plain layout.
        layouts.entry(position).and_modify(|layout| *layout = None).or_insert(layout);
    }
    if layouts.values().all(Option::is_none) {
        return Ok(footer.reader.clone());
    }

    let relaid = |(position, field): (usize, &FieldRef)| match layouts.get(&position) {
        Some(Some(layout)) => Arc::new(field.as_ref().clone().with_data_type(layout.clone())),
        _ => field.clone(),
    };
    let fields: Vec<FieldRef> = schema.fields().iter().enumerate().map(relaid).collect();
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let options = options.with_schema(Schema::new(fields).into());
    ArrowReaderMetadata::try_new(footer.reader.metadata().clone(), options).or_fail()
}

/// A writer whose dictionary grows too large stores the rest of the chunk plainly. Being wrong here
/// costs only time.
fn is_all_in_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    let encodings = chunk.page_encoding_stats_mask().unwrap_or(chunk.encodings_mask());
    let has_keys =
        encodings.is_set(Encoding::RLE_DICTIONARY) || encodings.is_set(Encoding::PLAIN_DICTIONARY);
    has_keys && !encodings.is_set(Encoding::PLAIN)
}
