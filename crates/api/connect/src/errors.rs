//! Errors in Spark Connect's form. A client picks its exception by the name of the Java class that
//! Spark would have thrown, so each error is given one.

use std::collections::HashMap;

use firesteel_types::{Error, ErrorKind};
use serde_json::json;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::proto::fetch_error_details_response as details_response;

/// A status travels in HTTP headers, twice and escaped, and clients take only 8 KiB of those.
const MAX_MESSAGE_BYTES: usize = 1500;
const PARAMETERS_KEY: &str = "messageParameters";
/// A line of `CLASS=state` for each of Spark's error classes.
const SQL_STATES: &str = include_str!("sql_states.txt");

const DATE_TIME_EXCEPTION: &str = "java.time.DateTimeException";
const SPARK_EXCEPTION: &str = "org.apache.spark.SparkException";

/// Java exceptions, each with the prefixes of the error classes that Spark throws it for.
const EXCEPTIONS_BY_CLASS: [(&str, &[&str]); 6] = [
    (
        "java.lang.ArithmeticException",
        &[
            "DIVIDE_BY_ZERO",
            "REMAINDER_BY_ZERO",
            "ARITHMETIC_OVERFLOW",
            "BINARY_ARITHMETIC",
            "CAST_OVERFLOW",
            "NUMERIC_",
            "INTERVAL_",
            "DATETIME_OVERFLOW",
        ],
    ),
    ("java.lang.ArrayIndexOutOfBoundsException", &["INVALID_ARRAY_INDEX"]),
    (
        DATE_TIME_EXCEPTION,
        &[
            "CANNOT_PARSE_TIMESTAMP",
            "DATETIME_FIELD",
            "INVALID_FRACTION_OF_SECOND",
            "INVALID_TIMEZONE",
        ],
    ),
    ("java.lang.IllegalArgumentException", &["INVALID_CONF_VALUE", "CODEC_", "INVALID_FORMAT"]),
    ("org.apache.spark.SparkNoSuchElementException", &["SQL_CONF_NOT_FOUND"]),
    (SPARK_EXCEPTION, &["FAILED_READ_FILE", "MALFORMED_RECORD", "OPERATION_CANCELED"]),
];

/// The exceptions of `delta.exceptions`, each after the error class that it is for.
const DELTA_EXCEPTIONS: [(&str, &str); 6] = [
    ("DELTA_CONCURRENT_APPEND", "io.delta.exceptions.ConcurrentAppendException"),
    ("DELTA_CONCURRENT_DELETE_DELETE", "io.delta.exceptions.ConcurrentDeleteDeleteException"),
    ("DELTA_CONCURRENT_DELETE_READ", "io.delta.exceptions.ConcurrentDeleteReadException"),
    ("DELTA_CONCURRENT_TRANSACTION", "io.delta.exceptions.ConcurrentTransactionException"),
    ("DELTA_METADATA_CHANGED", "io.delta.exceptions.MetadataChangedException"),
    ("DELTA_PROTOCOL_CHANGED", "io.delta.exceptions.ProtocolChangedException"),
];

fn java_exception(error: &Error) -> &'static str {
    if let Some((_, exception)) = DELTA_EXCEPTIONS.iter().find(|(class, _)| *class == error.class())
    {
        return exception;
    }
    for (exception, prefixes) in EXCEPTIONS_BY_CLASS {
        if prefixes.iter().any(|prefix| error.class().starts_with(prefix)) {
            return exception;
        }
    }
    let is_about_a_time = || ["DATE", "TIMESTAMP"].iter().any(|ty| error.message().contains(ty));
    match (error.kind(), error.class()) {
        (ErrorKind::Parse, _) => "org.apache.spark.sql.catalyst.parser.ParseException",
        (ErrorKind::Analysis, _) => "org.apache.spark.sql.AnalysisException",
        (ErrorKind::Unsupported, _) | (_, "UNSUPPORTED_FEATURE") => {
            "java.lang.UnsupportedOperationException"
        }
        (ErrorKind::Python, _) => "org.apache.spark.api.python.PythonException",
        (_, "CAST_INVALID_INPUT") if is_about_a_time() => DATE_TIME_EXCEPTION,
        (_, "CAST_INVALID_INPUT") => "java.lang.NumberFormatException",
        (_, "") => SPARK_EXCEPTION,
        _ => "org.apache.spark.SparkRuntimeException",
    }
}

fn error_class(error: &Error) -> Option<String> {
    let class = error.class();
    (!class.is_empty()).then(|| class.to_owned())
}

/// The SQLSTATE of an error's class, which its subclasses share.
fn sql_state(error: &Error) -> Option<String> {
    let main_class = error.class().split('.').next()?;
    let mut states = SQL_STATES.lines().filter_map(|line| line.split_once('='));
    let (_, state) = states.find(|(class, _)| *class == main_class)?;
    Some(state.to_owned())
}

fn message_parameters(error: &Error) -> HashMap<String, String> {
    HashMap::from_iter(error.parameters().clone())
}

/// The metadata of the gRPC `ErrorInfo` for `error`, from which a client builds its exception: the
/// Java class, the error class, the SQLSTATE and the message's parameters.
pub fn error_metadata(error: &Error) -> HashMap<String, String> {
    let mut metadata = HashMap::new();
    metadata.insert("classes".into(), json!([java_exception(error)]).to_string());
    metadata.insert(PARAMETERS_KEY.into(), json!(message_parameters(error)).to_string());
    if let Some(class) = error_class(error) {
        metadata.insert("errorClass".into(), class);
    }
    if let Some(state) = sql_state(error) {
        metadata.insert("sqlState".into(), state);
    }
    metadata
}

/// The whole error, for `FetchErrorDetails` and for an observed metric that failed.
pub(crate) fn details(error: &Error) -> details_response::Error {
    let throwable = details_response::SparkThrowable {
        error_class: error_class(error),
        message_parameters: message_parameters(error),
        sql_state: sql_state(error),
        ..Default::default()
    };
    details_response::Error {
        error_type_hierarchy: vec![java_exception(error).to_owned()],
        message: error.to_string(),
        spark_throwable: Some(throwable),
        ..Default::default()
    }
}

/// The gRPC status for `error`. A long message is cut, and `keep` is called for the id under which
/// the client can fetch all of it.
pub(crate) fn status(error: &Error, keep: impl FnOnce(&Error) -> String) -> Status {
    let mut metadata = error_metadata(error);
    let mut message = error.to_string();
    if message.len() + metadata[PARAMETERS_KEY].len() > MAX_MESSAGE_BYTES {
        metadata.remove(PARAMETERS_KEY);
        metadata.insert("errorId".into(), keep(error));
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    }
    let details =
        ErrorDetails::with_error_info(java_exception(error), "org.apache.spark", metadata);
    Status::with_error_details(Code::Internal, message, details)
}
