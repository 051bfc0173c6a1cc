//! The features that a table's readers and writers must know.
//!
//! The kernel refuses a table that cannot be read. This refuses one that cannot be written.

use std::collections::BTreeSet;

use firesteel_types::{Field, Result, Type, unsupported};
use serde::{Deserialize, Serialize};

use super::columns::has_note;
use super::properties::mapping_of;
use super::{Definition, Mapping};

/// From these versions on, a protocol lists its features by name.
const READER_WITH_FEATURES: i32 = 3;
const WRITER_WITH_FEATURES: i32 = 7;
const COLUMN_MAPPING: &str = "columnMapping";
const CLUSTERING: &str = "clustering";

/// The features that an older protocol implies, each with the first writer version that has it.
const LEGACY_FEATURES: [(&str, i32); 7] = [
    ("appendOnly", 2),
    ("invariants", 2),
    ("checkConstraints", 3),
    ("changeDataFeed", 4),
    ("generatedColumns", 4),
    (COLUMN_MAPPING, 5),
    ("identityColumns", 6),
];
/// The other features that a write respects, and that readers must know too.
const READER_FEATURES: [&str; 8] = [
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
];
/// Those that only writers must know.
const WRITER_FEATURES: [&str; 4] =
    ["allowColumnDefaults", CLUSTERING, "domainMetadata", "inCommitTimestamp"];
/// The notes on columns whose values a writer would have to make.
const UNWRITABLE_COLUMNS: [(&str, &str); 3] = [
    ("delta.generationExpression", "generated columns"),
    ("delta.identity.", "identity columns"),
    (Field::DEFAULT, "default values"),
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protocol {
    pub(crate) min_reader_version: i32,
    pub(crate) min_writer_version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<BTreeSet<String>>,
}

/// What a user's properties ask of the protocol.
#[derive(Default)]
pub(super) struct Request {
    pub(super) reader_version: i32,
    pub(super) writer_version: i32,
    features: Vec<&'static str>,
}

impl Request {
    pub(super) fn add_feature(&mut self, name: &str) -> Result<()> {
        let feature = writable_features()
            .find(|known| known.eq_ignore_ascii_case(name) && *known != CLUSTERING);
        self.features.push(feature.ok_or_else(|| unsupported!("the Delta feature {name}"))?);
        Ok(())
    }
}

fn writable_features() -> impl Iterator<Item = &'static str> {
    LEGACY_FEATURES.map(|(name, _)| name).into_iter().chain(READER_FEATURES).chain(WRITER_FEATURES)
}

fn legacy_features(writer_version: i32) -> impl Iterator<Item = &'static str> {
    LEGACY_FEATURES
        .into_iter()
        .filter(move |(_, first)| *first <= writer_version)
        .map(|(name, _)| name)
}

impl Protocol {
    /// That of a new table that needs nothing more.
    pub(super) const FIRST: Self = Self {
        min_reader_version: 1,
        min_writer_version: 2,
        reader_features: None,
        writer_features: None,
    };

    pub(crate) fn features(&self) -> BTreeSet<&str> {
        match &self.writer_features {
            Some(listed) => listed.iter().map(String::as_str).collect(),
            None => legacy_features(self.min_writer_version).map(|name| -> &str { name }).collect(),
        }
    }

    pub(crate) fn is_clustered(&self) -> bool {
        self.features().contains(CLUSTERING)
    }

    /// The least protocol that has all that this has, and all that is asked for or in use.
    pub(super) fn upgraded(&self, request: &Request, in_use: &[&'static str]) -> Self {
        let mut features = self.features();
        features.extend(in_use.iter().chain(&request.features));
        let mut reader = self.min_reader_version.max(request.reader_version);
        let mut writer = self.min_writer_version.max(request.writer_version);
        for feature in &features {
            let legacy = LEGACY_FEATURES.iter().find(|(name, _)| name == feature);
            writer = writer.max(legacy.map_or(WRITER_WITH_FEATURES, |(_, first)| *first));
            if READER_FEATURES.contains(feature) {
                reader = READER_WITH_FEATURES;
            }
        }
        // An old version for writers only implies column mapping, but a list must agree with readers'.
        let is_mapped =
            in_use.contains(&COLUMN_MAPPING) || request.features.contains(&COLUMN_MAPPING);
        if is_mapped || (writer == WRITER_WITH_FEATURES && features.contains(COLUMN_MAPPING)) {
            reader = reader.max(2);
        }
        if reader == READER_WITH_FEATURES {
            writer = WRITER_WITH_FEATURES;
        }
        if reader == 2 {
            features.insert(COLUMN_MAPPING);
            writer = writer.max(5);
        }
        let for_readers =
            features.iter().filter(|it| **it == COLUMN_MAPPING || READER_FEATURES.contains(it));
        Self {
            min_reader_version: reader,
            min_writer_version: writer,
            reader_features: (reader == READER_WITH_FEATURES)
                .then(|| for_readers.map(|it| (*it).to_owned()).collect()),
            writer_features: (writer == WRITER_WITH_FEATURES)
                .then(|| features.iter().map(|it| (*it).to_owned()).collect()),
        }
    }
}

impl Definition {
    /// The features that its properties and columns need.
    pub(super) fn features_in_use(&self) -> Vec<&'static str> {
        let holds = |test| self.fields.iter().any(|field| field.ty.holds(test));
        let has_variants = self.protocol.features().contains("variantType-preview");
        let uses = [
            ("appendOnly", self.is_on("appendOnly")),
            ("invariants", self.fields.iter().any(|field| !field.nullable)),
            ("checkConstraints", self.constraints().next().is_some()),
            ("changeDataFeed", self.has_change_feed()),
            (COLUMN_MAPPING, mapping_of(&self.metadata.configuration) != Mapping::None),
            ("deletionVectors", self.is_on("enableDeletionVectors")),
            ("timestampNtz", holds(|ty| *ty == Type::TimestampNtz)),
            ("v2Checkpoint", self.property("checkpointPolicy") == Some("v2")),
            ("variantType", holds(|ty| *ty == Type::Variant) && !has_variants),
        ];
        uses.into_iter().filter(|(_, is_used)| *is_used).map(|(feature, _)| feature).collect()
    }

    /// Fails if a commit would have to do something that is not implemented.
    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.protocol.min_writer_version > WRITER_WITH_FEATURES {
            return Err(unsupported!(
                "version {} of Delta's protocol for writers",
                self.protocol.min_writer_version
            ));
        }
        let features = self.protocol.features();
        if let Some(feature) =
            features.iter().find(|it| writable_features().all(|known| known != **it))
        {
            return Err(unsupported!("writing to a Delta table that has the feature {feature}"));
        }
        if let Some((_, what)) =
            UNWRITABLE_COLUMNS.iter().find(|(note, _)| has_note(&self.fields, note))
        {
            return Err(unsupported!("writing to a Delta table that has {what}"));
        }
        if self.is_on("compatibility.symlinkFormatManifest.enabled") {
            return Err(unsupported!("writing to a Delta table that keeps symlink manifests"));
        }
        Ok(())
    }
}
