//! A session's `spark.sql.*` settings.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use firesteel_scalar::Settings;
use firesteel_scalar::calendar::Zone;
use firesteel_syntax::{Error, Result, analysis, unsupported};

use super::Session;

const ZONE: &str = "spark.sql.session.timeZone";

/// After `spark.sql.`, each key and its default.
const DEFAULTS: &str = "
    adaptive.enabled=true adaptive.coalescePartitions.enabled=true adaptive.advisoryPartitionSizeInBytes=67108864b
    ansi.enabled=true autoBroadcastJoinThreshold=10485760b caseSensitive=false columnNameOfCorruptRecord=_corrupt_record
    cteRecursionLevelLimit=100 files.maxPartitionBytes=134217728b files.openCostInBytes=4194304b files.maxRecordsPerFile=0
    mapKeyDedupPolicy=EXCEPTION parquet.compression.codec=snappy parquet.mergeSchema=false pivotMaxValues=10000
    shuffle.partitions=200 sources.default=parquet sources.partitionColumnTypeInference.enabled=true
    sources.partitionOverwriteMode=STATIC variable.substitute=true warehouse.dir=spark-warehouse";

/// Those that only the client reads. Local rows always come with their plan.
const FOR_THE_CLIENT: &str = "
    session.localRelationCacheThreshold=2147483647 session.localRelationSizeLimit=3221225472
    session.localRelationChunkSizeRows=10000 session.localRelationChunkSizeBytes=16777216
    session.localRelationBatchOfChunksSizeBytes=1073741824 pyspark.inferNestedDictAsStruct.enabled=false
    pyspark.legacy.inferArrayTypeFromFirstElement.enabled=false pyspark.legacy.inferMapTypeFromFirstPair.enabled=false
    execution.pandas.convertToArrowArraySafely=true execution.pandas.inferPandasDictAsMap=false
    execution.pandas.structHandlingMode=legacy execution.arrow.useLargeVarTypes=false execution.arrow.pyspark.enabled=true
    execution.arrow.pyspark.selfDestruct.enabled=false execution.pythonUDF.arrow.enabled=true
    execution.pythonUDTF.arrow.enabled=false execution.pyspark.binaryAsBytes=true execution.arrow.maxRecordsPerBatch=10000
    repl.eagerEval.enabled=false repl.eagerEval.maxNumRows=20 repl.eagerEval.truncate=20
    connect.serverStacktrace.enabled=false pyspark.jvmStacktrace.enabled=false pyspark.plotting.max_rows=1000";

/// Another value would change answers, and is not implemented.
const FIXED: &str = "
    timestampType=TIMESTAMP_LTZ storeAssignmentPolicy=ANSI decimalOperations.allowPrecisionLoss=true
    parser.escapedStringLiterals=false parser.quotedRegexColumnNames=false ansi.doubleQuotedIdentifiers=false
    groupByOrdinal=true orderByOrdinal=true groupByAliases=true retainGroupColumns=true files.ignoreCorruptFiles=false
    files.ignoreMissingFiles=false parquet.binaryAsString=false parquet.writeLegacyFormat=false timeType.enabled=false
    parquet.inferTimestampNTZ.enabled=true jsonGenerator.ignoreNullFields=true";

/// Tables have no metastore, but programs ask for Hive's out of habit.
const HARMLESS: &str = "catalogImplementation=in-memory";

fn entries(table: &'static str) -> impl Iterator<Item = (String, &'static str)> {
    table
        .split_whitespace()
        .filter_map(|entry| entry.split_once('='))
        .map(|(key, value)| (format!("spark.sql.{key}"), value))
}

static ALL_DEFAULTS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let compression = [("threshold", "-1"), ("defaultAlgorithm", "NONE")]
        .map(|(key, value)| (format!("spark.connect.session.planCompression.{key}"), value));
    let listed = [DEFAULTS, FOR_THE_CLIENT, FIXED, HARMLESS]
        .into_iter()
        .flat_map(entries)
        .chain(compression);
    listed
        .map(|(key, value)| (key, value.to_owned()))
        .chain([(ZONE.to_owned(), Zone::system_name())])
        .collect()
});

/// None for a negative size.
fn parse_bytes(text: &str) -> Option<Option<u64>> {
    let text = text.trim().to_lowercase();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = ["", "k", "m", "g", "t"]
        .iter()
        .position(|it| *it == text[digits.len()..].trim_end_matches('b'))?;
    Some(
        u64::try_from(digits.parse::<i64>().ok()?)
            .ok()
            .map(|count| count.saturating_mul(1 << (10 * unit))),
    )
}

pub(crate) fn check(key: &str, value: &str) -> Result<()> {
    let is = |wanted: &str| value.trim().eq_ignore_ascii_case(wanted);
    let is_legacy = key.starts_with("spark.sql.legacy.") && !is("false") && !is("CORRECTED")
        || key.contains("RebaseMode") && is("LEGACY");
    if is_legacy || entries(FIXED).any(|(fixed, only)| fixed == key && !is(only)) {
        return Err(unsupported!("the setting {key}={value}"));
    }
    let is_valid = match ALL_DEFAULTS.get(key).map(String::as_str) {
        _ if key == ZONE => Zone::new(value).is_ok(),
        Some("true" | "false") => is("true") || is("false"),
        Some("STATIC") => is("static") || is("dynamic"),
        Some("EXCEPTION") => is("exception") || is("last_win"),
        Some(default) if parse_bytes(default).is_some() => parse_bytes(value).is_some(),
        _ => true,
    };
    is_valid.then_some(()).ok_or_else(|| bad_value(key, value))
}

fn bad_value(key: &str, value: &str) -> Error {
    let default = &ALL_DEFAULTS[key];
    analysis!(
        "INVALID_CONF_VALUE",
        "'{value}' is not a value of {key}, whose default is {default}."
    )
}

impl Session {
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        check(key, value)?;
        if Self::is_the_engines(key) && self.setting(key).as_deref() != Some(value) {
            return Err(analysis!(
                "CANNOT_MODIFY_CONFIG",
                "{key} cannot change while the engine runs. Set it before the first session starts."
            ));
        }
        let hadoops = key.strip_prefix("spark.hadoop.").unwrap_or(key);
        if hadoops.starts_with("fs.") || hadoops.starts_with("dfs.") {
            self.application.driver.storage().set(hadoops, value);
        }
        self.state.lock().settings.insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    /// Whether it was read once and for all when the engine started.
    pub fn is_the_engines(key: &str) -> bool {
        !["spark.app.name", "spark.checkpoint.dir"].contains(&key)
            && !key.starts_with("spark.hadoop.fs.")
            && firesteel_engine::config::Key::all().any(|it| it.name == key)
    }

    pub fn unset(&self, key: &str) {
        self.state.lock().settings.remove(key);
    }

    /// None if it has been left to its default.
    pub fn chosen(&self, key: &str) -> Option<String> {
        self.state.lock().settings.get(key).cloned()
    }

    pub fn all_chosen(&self) -> BTreeMap<String, String> {
        self.state.lock().settings.clone()
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        self.chosen(key).or_else(|| ALL_DEFAULTS.get(key).cloned())
    }

    /// Puts a setting's value in place of each `${key}` in SQL text, or nothing if it has none.
    pub fn substituted(&self, mut text: &str) -> String {
        let mut whole = String::new();
        let is_on =
            text.contains("${") && self.flag("spark.sql.variable.substitute").unwrap_or(true);
        while is_on && let Some((before, rest)) = text.split_once("${") {
            let (name, end) = rest.split_at(
                rest.find(|it: char| "}$".contains(it) || it.is_whitespace()).unwrap_or(0),
            );
            let Some(after) = end.strip_prefix('}').filter(|_| !name.is_empty()) else {
                whole.extend([before, "${"]);
                text = rest;
                continue;
            };
            let value = match name.split_once(':') {
                None => self.setting(name),
                Some(("spark" | "sparkconf" | "hivevar" | "hiveconf", key)) => self.setting(key),
                Some(("env", variable)) => std::env::var(variable).ok(),
                Some(_) => None,
            };
            whole.extend([before, &value.unwrap_or_default()]);
            text = after;
        }
        whole + text
    }

    pub fn is_modifiable(key: &str) -> bool {
        ALL_DEFAULTS.contains_key(key)
    }

    pub(crate) fn text(&self, key: &str) -> String {
        self.setting(key).unwrap_or_else(|| panic!("{key} has no default"))
    }

    fn parsed<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let text = self.text(key);
        parse(text.to_lowercase().trim()).ok_or_else(|| bad_value(key, &text))
    }

    pub(crate) fn flag(&self, key: &str) -> Result<bool> {
        self.parsed(key, |text| text.parse().ok())
    }

    pub(crate) fn number(&self, key: &str) -> Result<usize> {
        self.parsed(key, |text| text.parse().ok())
    }

    pub(crate) fn bytes(&self, key: &str) -> Result<Option<u64>> {
        self.parsed(key, parse_bytes)
    }

    /// It also checks the settings that the application started with.
    pub(super) fn for_expressions(&self) -> Result<Settings> {
        self.all_chosen()
            .iter()
            .filter(|(key, _)| key.starts_with("spark.sql."))
            .try_for_each(|(key, value)| check(key, value))?;
        Ok(Settings {
            ansi: self.flag("spark.sql.ansi.enabled")?,
            zone: self.text(ZONE),
            is_case_sensitive: self.flag("spark.sql.caseSensitive")?,
            last_key_wins: self
                .text("spark.sql.mapKeyDedupPolicy")
                .eq_ignore_ascii_case("last_win"),
        })
    }
}
