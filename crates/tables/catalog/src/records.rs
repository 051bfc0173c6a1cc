//! Version 1 of what a journal's files hold. A change to these types needs a new version.
//!
//! A path within the warehouse is relative to it, so a warehouse that has been copied or moved
//! names its own files and not the original's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_formats::PartitionRegistry;
use firesteel_parser::ast::{Options, Rel};
use firesteel_parser::{parse_statement, parse_type_json};
use firesteel_tables::{TableDefinition, ViewDefinition};
use firesteel_types::{Field, OrFail, Result, Type, unsupported};
use serde::{Deserialize, Serialize};

use crate::stored::{Stored, StoredTable};

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Record {
    AddDatabase { name: String, comment: String, location: Location },
    DropDatabase { name: String },
    PutTable { database: String, name: String, table: TableRecord },
    PutView { database: String, name: String, view: ViewRecord },
    Remove { database: String, name: String },
    ChangePartitions { registry: String, added: Vec<PathBuf>, removed: Vec<PathBuf> },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Location {
    InWarehouse(PathBuf),
    Elsewhere(PathBuf),
}

impl Location {
    pub(crate) fn new(path: &Path, warehouse: &Path) -> Self {
        match path.strip_prefix(warehouse) {
            Ok(inner) => Self::InWarehouse(inner.to_owned()),
            Err(_) => Self::Elsewhere(path.to_owned()),
        }
    }

    pub(crate) fn resolved(self, warehouse: &Path) -> PathBuf {
        match self {
            Self::InWarehouse(inner) if inner.as_os_str().is_empty() => warehouse.to_owned(),
            Self::InWarehouse(inner) => warehouse.join(inner),
            Self::Elsewhere(path) => path,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TableRecord {
    /// Its columns, in Spark's JSON form.
    schema: serde_json::Value,
    partition_by: Vec<usize>,
    source: String,
    options: Options,
    location: Option<Location>,
    moving_from: Option<Location>,
    is_managed: bool,
    comment: Option<String>,
    properties: Options,
    /// What the records of its partitions call it. A rename does not change this.
    pub(crate) registry: String,
}

impl TableRecord {
    pub(crate) fn new(table: &StoredTable, warehouse: &Path) -> Result<Self> {
        let definition = table.definition.clone();
        let location = |path: &PathBuf| Location::new(path, warehouse);
        Ok(Self {
            schema: schema_of(definition.fields)?,
            partition_by: definition.partition_by,
            source: definition.source,
            options: definition.options,
            location: definition.location.as_ref().map(location),
            moving_from: table.moving_from.as_ref().map(location),
            is_managed: definition.is_managed,
            comment: definition.comment,
            properties: definition.properties,
            registry: table.registry_id.clone(),
        })
    }

    pub(crate) fn restore(self, warehouse: &Path, partitions: PartitionRegistry) -> Result<Stored> {
        let definition = TableDefinition {
            fields: fields_of(&self.schema)?,
            partition_by: self.partition_by,
            source: self.source,
            options: self.options,
            location: self.location.map(|location| location.resolved(warehouse)),
            is_managed: self.is_managed,
            comment: self.comment,
            properties: self.properties,
        };
        let moving_from = self.moving_from.map(|location| location.resolved(warehouse));
        Ok(Stored::Table(StoredTable {
            definition,
            partitions,
            registry_id: self.registry,
            moving_from,
        }))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ViewRecord {
    text: String,
    catalog: String,
    namespace: Vec<String>,
    settings: BTreeMap<String, String>,
    query_columns: Vec<String>,
    schema: serde_json::Value,
    properties: Options,
}

impl ViewRecord {
    pub(crate) fn new(view: &ViewDefinition, properties: &Options) -> Result<Self> {
        if matches!(*view.query, Rel::Parameters(..)) {
            return Err(unsupported!("parameter markers in a view that lasts; write their values"));
        }
        // A record that could not be read back would stop every process from opening the catalog.
        parse_statement(&view.text)?;
        let mut settings = view.settings.clone();
        settings.retain(|key, _| decides_meaning(key));
        Ok(Self {
            text: view.text.clone(),
            catalog: view.catalog.clone(),
            namespace: view.namespace.clone(),
            settings,
            query_columns: view.query_columns.clone(),
            schema: schema_of(view.fields.clone())?,
            properties: properties.clone(),
        })
    }

    pub(crate) fn restore(self) -> Result<Stored> {
        let view = ViewDefinition {
            query: parse_statement(&self.text)?,
            text: self.text,
            catalog: self.catalog,
            namespace: self.namespace,
            settings: self.settings,
            temporary_views: BTreeSet::new(),
            query_columns: self.query_columns,
            fields: fields_of(&self.schema)?,
            is_temporary: false,
        };
        Ok(Stored::View(Arc::new(view), self.properties))
    }
}

/// Whether a setting can change what a view's query means. Any other may hold a credential, and
/// must not be written down.
fn decides_meaning(key: &str) -> bool {
    const KEPT: [&str; 10] = [
        "ansi.",
        "caseSensitive",
        "columnNameOfCorruptRecord",
        "csv.",
        "json",
        "legacy.",
        "mapKeyDedupPolicy",
        "parquet.",
        "session.timeZone",
        "sources.",
    ];
    key.strip_prefix("spark.sql.")
        .is_some_and(|key| KEPT.iter().any(|start| key.starts_with(start)))
}

/// It fails for columns that could not be read back.
fn schema_of(fields: Vec<Field>) -> Result<serde_json::Value> {
    let text = Type::record(fields).to_json();
    parse_type_json(&text)?;
    serde_json::from_str(&text).or_fail()
}

fn fields_of(schema: &serde_json::Value) -> Result<Vec<Field>> {
    Ok(parse_type_json(&schema.to_string())?.fields().to_vec())
}
