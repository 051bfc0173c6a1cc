//! How a Parquet file stores its columns, and which type Spark infers for each.
//!
//! Spark decides what a column may be read as from its physical type, and only sometimes from its
//! annotation. So the annotations are taken out of the schema that the reader sees, and kept here.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Fields};
use firesteel_types::{Field, MAX_PRECISION, Result, Type, analysis};
use foldhash::{HashMap, HashSet};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type as Node, TypePtr};

use super::Settings;

/// The shape of one stored column.
pub(super) enum Layout {
    Leaf(Leaf),
    List(Box<Layout>),
    Map(Box<Layout>, Box<Layout>),
    Group(Group),
}

/// The fields of a struct, or the columns of a file.
pub(super) struct Group {
    pub(super) members: Vec<Member>,
    /// The positions of the members, by their names in lower case.
    pub(super) by_name: HashMap<String, Vec<usize>>,
    is_variant: bool,
}

pub(super) struct Member {
    pub(super) name: String,
    pub(super) id: Option<i64>,
    pub(super) layout: Layout,
}

/// A column of primitive values.
pub(super) struct Leaf {
    /// Its position among all of the file's leaves.
    pub(super) index: usize,
    pub(super) path: String,
    pub(super) physical: Physical,
    pub(super) annotation: Annotation,
    /// How many different values its first row group has, once an estimate has asked.
    pub(super) distinct_count: OnceLock<Option<i64>>,
}

/// What a leaf's values mean, beyond their physical type.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Annotation {
    None,
    /// The writer had no type for it, since all its values are null.
    AllNull,
    Text,
    Bson,
    Signed {
        bits: u8,
    },
    Unsigned {
        bits: u8,
    },
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Timestamp {
        unit: TimeUnit,
        is_instant: bool,
    },
    /// One that Spark has no type for, by its name.
    Other(String),
}

impl Annotation {
    fn of(column: &ColumnDescriptor) -> Self {
        let instant = |unit| Self::Timestamp { unit, is_instant: true };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(timestamp)), _) => {
                Self::Timestamp { unit: timestamp.unit, is_instant: timestamp.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Unknown), _) => Self::AllNull,
            (None | Some(LogicalType::_Unknown { .. }), ConvertedType::NONE) => Self::None,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Self::Text,
            (_, ConvertedType::BSON) => Self::Bson,
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::TIMESTAMP_MILLIS) => instant(TimeUnit::MILLIS),
            (_, ConvertedType::TIMESTAMP_MICROS) => instant(TimeUnit::MICROS),
            (_, ConvertedType::INT_8) => Self::Signed { bits: 8 },
            (_, ConvertedType::INT_16) => Self::Signed { bits: 16 },
            (_, ConvertedType::INT_32) => Self::Signed { bits: 32 },
            (_, ConvertedType::INT_64) => Self::Signed { bits: 64 },
            (_, ConvertedType::UINT_8) => Self::Unsigned { bits: 8 },
            (_, ConvertedType::UINT_16) => Self::Unsigned { bits: 16 },
            (_, ConvertedType::UINT_32) => Self::Unsigned { bits: 32 },
            (_, ConvertedType::UINT_64) => Self::Unsigned { bits: 64 },
            (_, ConvertedType::DECIMAL) if column.type_precision() <= MAX_PRECISION.into() => {
                Self::Decimal {
                    precision: column.type_precision() as u8,
                    scale: column.type_scale() as u8,
                }
            }
            (Some(logical), _) => Self::Other(format!("{logical:?}")),
            (None, converted) => Self::Other(converted.to_string()),
        }
    }
}

/// Only decimals in byte arrays keep their annotation, so that the reader decodes them.
pub(super) fn without_annotations(node: &Node) -> parquet::errors::Result<TypePtr> {
    let info = node.get_basic_info();
    let bare = match node {
        Node::GroupType { fields, .. } => Node::GroupType {
            basic_info: info.clone(),
            fields: fields
                .iter()
                .map(|field| without_annotations(field))
                .collect::<Result<_, _>>()?,
        },
        Node::PrimitiveType {
            physical_type: Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY,
            ..
        } if info.converted_type() == ConvertedType::DECIMAL => node.clone(),
        Node::PrimitiveType { physical_type, type_length, .. } => {
            Node::primitive_type_builder(info.name(), *physical_type)
                .with_repetition(info.repetition())
                .with_length(*type_length)
                .with_id(info.has_id().then(|| info.id()))
                .build()?
        }
    };
    Ok(Arc::new(bare))
}

/// Walks the reader's Arrow schema, whose leaves are in the same order as the file's.
struct Builder<'a> {
    annotated: &'a SchemaDescriptor,
    next_leaf: usize,
    /// The leaves that are directly in a group that is annotated as a variant.
    variant_leaves: HashSet<usize>,
}

impl Builder<'_> {
    fn find_variants(&mut self, group: &Node, next_leaf: &mut usize) {
        let annotation = group.get_basic_info().logical_type_ref();
        for field in group.get_fields() {
            if field.is_group() {
                self.find_variants(field, next_leaf);
                continue;
            }
            if matches!(annotation, Some(LogicalType::Variant(_))) {
                self.variant_leaves.insert(*next_leaf);
            }
            *next_leaf += 1;
        }
    }

    fn group(&mut self, fields: &Fields) -> Group {
        let mut group =
            Group { members: Vec::new(), by_name: HashMap::default(), is_variant: false };
        for (position, field) in fields.iter().enumerate() {
            let layout = self.layout(field.data_type());
            if let Layout::Leaf(leaf) = &layout {
                group.is_variant |= self.variant_leaves.contains(&leaf.index);
            }
            let id = field.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse().ok());
            group.by_name.entry(field.name().to_lowercase()).or_default().push(position);
            group.members.push(Member { name: field.name().clone(), id, layout });
        }
        group
    }

    fn layout(&mut self, ty: &DataType) -> Layout {
        match ty {
            DataType::Struct(fields) => Layout::Group(self.group(fields)),
            DataType::List(element) => Layout::List(self.layout(element.data_type()).into()),
            DataType::Map(entry, _) => {
                let DataType::Struct(parts) = entry.data_type() else {
                    unreachable!("a map's entry is a struct")
                };
                let key = self.layout(parts[0].data_type());
                let value = self.layout(parts[1].data_type());
                Layout::Map(key.into(), value.into())
            }
            _ => {
                let index = self.next_leaf;
                self.next_leaf += 1;
                let column = self.annotated.column(index);
                Layout::Leaf(Leaf {
                    index,
                    path: column.path().string(),
                    physical: column.physical_type(),
                    annotation: Annotation::of(&column),
                    distinct_count: OnceLock::new(),
                })
            }
        }
    }
}

impl Group {
    pub(super) fn of_file(fields: &Fields, annotated: &SchemaDescriptor) -> Self {
        let mut builder = Builder { annotated, next_leaf: 0, variant_leaves: HashSet::default() };
        builder.find_variants(annotated.root_schema(), &mut 0);
        builder.group(fields)
    }

    /// Its members as a struct, even if together they are a variant.
    pub(super) fn struct_type(&self, settings: &Settings) -> Result<Type> {
        let field = |member: &Member| {
            Ok(Field::new(&member.name, member.layout.inferred_type(settings)?, true))
        };
        self.members.iter().map(field).collect::<Result<_>>().map(Type::Struct)
    }
}

impl Layout {
    fn inferred_type(&self, settings: &Settings) -> Result<Type> {
        Ok(match self {
            Self::Leaf(leaf) => leaf.inferred_type(settings)?,
            Self::List(element) => Type::array(element.inferred_type(settings)?, true),
            Self::Map(key, value) => {
                Type::map(key.inferred_type(settings)?, value.inferred_type(settings)?, true)
            }
            Self::Group(group) if group.is_variant => Type::Variant,
            Self::Group(group) => group.struct_type(settings)?,
        })
    }
}

impl Leaf {
    pub(super) fn inferred_type(&self, settings: &Settings) -> Result<Type> {
        Ok(match (&self.annotation, self.physical) {
            (Annotation::Text, _) => Type::String,
            (Annotation::Signed { bits: 8 }, _) => Type::Byte,
            (Annotation::Signed { bits: 16 } | Annotation::Unsigned { bits: 8 }, _) => Type::Short,
            (Annotation::Unsigned { bits: 32 }, _) => Type::Long,
            (Annotation::Unsigned { bits: 64 }, _) => Type::Decimal(20, 0),
            (Annotation::Decimal { precision, scale }, _) => Type::Decimal(*precision, *scale),
            (Annotation::Date, _) => Type::Date,
            (Annotation::Timestamp { unit: TimeUnit::NANOS, .. }, _) if settings.nanos_as_long => {
                Type::Long
            }
            (Annotation::Timestamp { unit: TimeUnit::NANOS, .. }, _) => {
                return Err(analysis!(
                    "PARQUET_TYPE_ILLEGAL",
                    "`{}` has nanoseconds, and a timestamp has microseconds. Give a schema to have them cut off.",
                    self.path
                ));
            }
            (Annotation::Timestamp { is_instant: false, .. }, _) if settings.infers_local_times => {
                Type::TimestampNtz
            }
            (Annotation::Timestamp { .. }, _) | (_, Physical::INT96) => Type::Timestamp,
            (Annotation::Other(name), physical) => {
                return Err(analysis!(
                    "PARQUET_TYPE_ILLEGAL",
                    "`{}` has the Parquet type {physical} ({name}), which no SQL type matches. Give a schema that omits it, or that reads it as an integer or as binary.",
                    self.path
                ));
            }
            (Annotation::None, Physical::BYTE_ARRAY) if settings.binary_as_string => Type::String,
            (_, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Type::Binary,
            (_, Physical::BOOLEAN) => Type::Boolean,
            (_, Physical::INT32) => Type::Int,
            (_, Physical::INT64) => Type::Long,
            (_, Physical::FLOAT) => Type::Float,
            (_, Physical::DOUBLE) => Type::Double,
        })
    }
}
