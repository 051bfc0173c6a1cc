//! The one table of keys. Defaults are read from it, and the manual is checked against it.

mod clusters;
mod engine;
mod storage;
mod ui;

/// A setting that Firesteel understands.
pub struct Key {
    /// Spark's name for it. A last `*` stands for anything, and `ROLE` for `driver` or `executor`.
    pub name: &'static str,
    /// Its value when it is not set, if that is fixed.
    pub default: Option<&'static str>,
    /// What it does, in Markdown.
    pub meaning: &'static str,
}

impl Key {
    /// Those of every heading.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        KEYS.iter().flat_map(|(_, keys)| *keys)
    }

    pub(super) fn find(name: &str) -> Option<&'static Self> {
        Self::all().find(|key| key.name == name).or_else(|| {
            let general =
                name.replacen(".driver.", ".ROLE.", 1).replacen(".executor.", ".ROLE.", 1);
            Self::all().find(|key| match key.name.strip_suffix('*') {
                Some(start) => general.starts_with(start) || name.starts_with(start),
                None => key.name == general,
            })
        })
    }

    pub(super) fn is_in_sparks_namespace(name: &str) -> bool {
        fn family(name: &str) -> Option<&str> {
            name.strip_prefix("spark.")?.split('.').next()
        }
        let mut families =
            Self::all().filter_map(|key| family(key.name)).chain(FAMILIES.split(' '));
        family(name).is_some_and(|wanted| families.any(|family| family == wanted))
    }
}

/// Hadoop's keys that change what Spark reads or writes, and are not implemented.
const REFUSED_HADOOP_KEYS: [&str; 6] = [
    "mapreduce.input.linerecordreader.line.maxlength",
    "mapreduce.input.pathFilter.class",
    "parquet.crypto.factory.class",
    "parquet.encryption.column.keys",
    "parquet.encryption.uniform.key",
    "textinputformat.record.delimiter",
];

/// Whether ignoring this setting would give other records than Spark does, or leave a file
/// unencrypted. The key may have `spark.hadoop.` in front.
pub fn is_refused(key: &str, value: &str) -> bool {
    let key = key.strip_prefix("spark.hadoop.").unwrap_or(key);
    !value.is_empty() && REFUSED_HADOOP_KEYS.contains(&key)
}

/// The families of Spark's keys in which Firesteel has none.
const FAMILIES: &str = "barrier broadcast cleaner decommission extraListeners history io \
    jars kryo kryoserializer logConf metrics plugins rdd rpc serializer ssl streaming";

const fn key(name: &'static str, default: &'static str, meaning: &'static str) -> Key {
    Key { name, default: if default.is_empty() { None } else { Some(default) }, meaning }
}

/// Every setting, under the headings of the manual.
pub const KEYS: &[(&str, &[Key])] = &[
    ("Engine", engine::KEYS),
    ("UI and logs", ui::KEYS),
    ("Clusters", clusters::KEYS),
    ("Kubernetes", clusters::KUBERNETES),
    ("YARN", clusters::YARN),
    ("Storage", storage::KEYS),
];
