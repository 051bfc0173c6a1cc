//! The lines of a log's entries, as Delta's protocol spells them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::definition::{Metadata, Protocol};

/// One line. It has exactly one of these, or one of a kind that needs no handling here.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Action {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) commit_info: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) protocol: Option<Protocol>,
    #[serde(rename = "metaData", skip_serializing_if = "Option::is_none")]
    pub(crate) metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) txn: Option<AppVersion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) add: Option<File>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) remove: Option<File>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cdc: Option<File>,
}

/// The partition columns' values as text, by the columns' physical names.
pub(crate) type PartitionValues = BTreeMap<String, Option<String>>;

/// A data file, or a file of the change feed. Snapshots share these.
pub(crate) type File = Arc<FileAction>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct FileAction {
    /// A URI, which is usually relative to the table's folder.
    pub(crate) path: String,
    /// An old writer's removal has neither this nor a size.
    pub(crate) partition_values: Option<PartitionValues>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) size: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) modification_time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deletion_timestamp: Option<i64>,
    /// False if the commit only moves rows between files.
    pub(crate) data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) extended_file_metadata: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tags: Option<BTreeMap<String, Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deletion_vector: Option<DeletionVector>,
}

/// Where to find the positions of a file's deleted rows.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DeletionVector {
    pub(crate) storage_type: String,
    pub(crate) path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offset: Option<i32>,
    pub(crate) size_in_bytes: i32,
    pub(crate) cardinality: i64,
}

/// The last batch that an application has written, so that a repeat of it can be skipped.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AppVersion {
    pub(crate) app_id: String,
    pub(crate) version: i64,
    pub(crate) last_updated: Option<i64>,
}

impl FileAction {
    /// The same path with other deleted rows counts as another file.
    pub(crate) fn identity(&self) -> (&str, Option<&DeletionVector>) {
        (&self.path, self.deletion_vector.as_ref())
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.size.unwrap_or(0) as u64
    }

    /// Empty text stands for null too.
    pub(crate) fn partition_value(&self, physical_name: &str) -> Option<&str> {
        self.partition_values
            .as_ref()?
            .get(physical_name)?
            .as_deref()
            .filter(|text| !text.is_empty())
    }

    /// The action that takes it out of its table.
    pub(crate) fn removal(&self, data_change: bool) -> File {
        Arc::new(Self {
            modification_time: None,
            deletion_timestamp: Some(now_millis()),
            data_change,
            extended_file_metadata: Some(true),
            ..self.clone()
        })
    }
}

pub(crate) fn now_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
