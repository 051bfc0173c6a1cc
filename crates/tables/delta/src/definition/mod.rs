//! What a table is, apart from its rows: its columns, its properties and its protocol.

mod columns;
mod evolution;
mod properties;
mod protocol;
mod revision;

use firesteel_parser::ast::Options;
use firesteel_parser::parse_type_json;
use firesteel_types::{Field, Result, Type, analysis, unsupported};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) use self::columns::{invariants, physical_field, physical_name, shown};
pub(crate) use self::evolution::{TypeRule, merged_fields};
pub(crate) use self::properties::{DEFAULT_RETENTION, initial_properties};
pub(crate) use self::protocol::Protocol;
pub(crate) use self::revision::revise;
use crate::log::now_millis;

/// The columns that a change feed adds to a table's own.
pub(crate) const FEED_COLUMNS: [&str; 3] = ["_change_type", "_commit_version", "_commit_timestamp"];

/// The action `metaData`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    format: serde_json::Value,
    schema_string: String,
    pub(crate) partition_columns: Vec<String>,
    #[serde(default)]
    pub(crate) configuration: Options,
    pub(crate) created_time: Option<i64>,
}

impl Metadata {
    /// Whether they differ in nothing but when they were made.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (&self.schema_string, &self.partition_columns, &self.configuration, &self.description)
            == (
                &other.schema_string,
                &other.partition_columns,
                &other.configuration,
                &other.description,
            )
    }
}

#[derive(PartialEq)]
pub(crate) struct Definition {
    pub(crate) protocol: Protocol,
    pub(crate) metadata: Metadata,
    /// The columns, with Delta's own notes on them.
    pub(crate) fields: Vec<Field>,
    /// The positions of those that partition the table.
    pub(crate) partition_by: Vec<usize>,
}

/// How columns are found in the data files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mapping {
    /// By their own names.
    None,
    /// By physical names that never change, so that a column can be renamed or dropped.
    Name,
    /// By ids that never change.
    Id,
}

/// The parts of a definition that a statement can change.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub(crate) fields: Vec<Field>,
    pub(crate) partition_columns: Vec<String>,
    pub(crate) comment: Option<String>,
    pub(crate) properties: Options,
}

impl Definition {
    pub(crate) fn new(protocol: Protocol, metadata: Metadata) -> Result<Self> {
        let fields = parse_type_json(&metadata.schema_string)?.fields().to_vec();
        let position_of = |name: &String| {
            position_among(&fields, name).ok_or_else(|| {
                analysis!(
                    "DELTA_PARTITION_COLUMN_NOT_FOUND",
                    "The table is partitioned by `{name}`, and has no such column."
                )
            })
        };
        let partition_by =
            metadata.partition_columns.iter().map(position_of).collect::<Result<_>>()?;
        Ok(Self { protocol, metadata, fields, partition_by })
    }

    pub(crate) fn draft(&self) -> Draft {
        Draft {
            fields: self.fields.clone(),
            partition_columns: self.metadata.partition_columns.clone(),
            comment: self.metadata.description.clone(),
            properties: self.metadata.configuration.clone(),
        }
    }

    /// The columns, as users see them.
    pub(crate) fn shown_fields(&self) -> Vec<Field> {
        self.fields.iter().map(shown).collect()
    }

    /// The positions of the columns that are stored in the data files. A void one has no values.
    pub(crate) fn data_positions(&self) -> Vec<usize> {
        let is_stored =
            |at: &usize| !self.partition_by.contains(at) && self.fields[*at].ty != Type::Null;
        (0..self.fields.len()).filter(is_stored).collect()
    }

    /// What a column is called in files, statistics and partition values.
    pub(crate) fn physical_name(&self, position: usize) -> String {
        physical_name(&self.fields[position], self.mapping())
    }

    fn check_layout(&self, old: Option<&Self>) -> Result<()> {
        if self.data_positions().is_empty() {
            return Err(analysis!(
                "DELTA_CANNOT_USE_ALL_COLUMNS_FOR_PARTITION",
                "A table needs a column that it is not partitioned by, and that is not void."
            ));
        }
        if self.partition_by.iter().any(|at| self.fields[*at].ty == Type::Null) {
            return Err(analysis!(
                "DELTA_INVALID_PARTITION_COLUMN_TYPE",
                "A table cannot be partitioned by a void column. Cast it."
            ));
        }
        // The log names the clustering columns in a place that is not read here.
        if old.is_some_and(|old| old.protocol.is_clustered() && !old.is_within(self)) {
            return Err(unsupported!("dropping or replacing the columns of a clustered table"));
        }
        Ok(())
    }

    /// Whether `later` has all these columns, in the same places of its files, with the same types.
    pub(crate) fn is_within(&self, later: &Self) -> bool {
        let partition_names =
            |it: &Self| Vec::from_iter(it.partition_by.iter().map(|at| it.physical_name(*at)));
        let physical = |it: &Self| {
            Type::record(
                it.fields.iter().map(|field| physical_field(field, &field.ty, it.mapping())),
            )
        };
        partition_names(self) == partition_names(later)
            && columns::is_within(&physical(self), &physical(later))
    }
}

impl Draft {
    /// Checks it, and makes it the definition that follows `old`.
    pub(crate) fn settle(mut self, old: Option<&Definition>) -> Result<Definition> {
        if let Some(old) = old {
            old.check_writable()?;
        }
        let asked = properties::check(&mut self.properties, old)?;
        let mapping = properties::mapping_of(&self.properties);
        if mapping != Mapping::None {
            // The files that are there already have their columns under their own names.
            let keeps_names = old.is_some_and(|old| old.mapping() == Mapping::None);
            let mut last_id = old.map_or(0, Definition::last_column_id);
            self.fields = columns::with_mapping(&self.fields, keeps_names, &mut last_id);
            self.properties.insert(properties::LAST_COLUMN_ID.to_owned(), last_id.to_string());
        }
        let has_new_fields = old.is_none_or(|old| old.fields != self.fields);
        if has_new_fields {
            columns::check(&self.fields, mapping)?;
        }

        let metadata = Metadata {
            id: old.map_or_else(|| Uuid::new_v4().to_string(), |old| old.metadata.id.clone()),
            name: old.and_then(|old| old.metadata.name.clone()),
            description: self.comment,
            format: old.map_or_else(
                || serde_json::json!({"provider": "parquet", "options": {}}),
                |old| old.metadata.format.clone(),
            ),
            schema_string: match old {
                Some(old) if !has_new_fields => old.metadata.schema_string.clone(),
                _ => Type::record(self.fields).to_json(),
            },
            partition_columns: self.partition_columns,
            configuration: self.properties,
            created_time: old.map_or(Some(now_millis()), |old| old.metadata.created_time),
        };
        let mut definition =
            Definition::new(old.map_or(Protocol::FIRST, |old| old.protocol.clone()), metadata)?;
        definition.check_layout(old)?;
        definition.protocol = definition.protocol.upgraded(&asked, &definition.features_in_use());
        definition.check_writable()?;
        let is_reserved = |name: &&str| position_among(&definition.fields, name).is_some();
        if let Some(name) =
            FEED_COLUMNS.into_iter().find(is_reserved).filter(|_| definition.has_change_feed())
        {
            return Err(analysis!(
                "RESERVED_CDC_COLUMNS_ON_WRITE",
                "A table with a change feed cannot have a column `{name}`. Rename or drop it."
            ));
        }
        Ok(definition)
    }
}

/// Delta's names never depend on their case.
pub(crate) fn position_among(fields: &[Field], name: &str) -> Option<usize> {
    let exact = fields.iter().position(|field| field.name == name);
    exact.or_else(|| {
        fields.iter().position(|field| field.name.to_lowercase() == name.to_lowercase())
    })
}
