//! Errors, in the form from which a client picks its exception class.

use std::collections::HashMap;

use firesteel_types::{Error, ErrorKind};
use serde_json::json;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::proto::fetch_error_details_response;

/// A status travels in headers, twice and escaped, and clients take 8 KiB of those.
const LONGEST_MESSAGE: usize = 1500;
const PARAMETERS: &str = "messageParameters";
const SQL_STATES: &str = include_str!("sql_states.txt");

/// Java's exceptions, and the starts of the error classes that Spark raises them for.
const EXCEPTIONS: [(&str, &str); 6] = [
    (
        "java.lang.ArithmeticException",
        "DIVIDE_BY_ZERO REMAINDER_BY_ZERO ARITHMETIC_OVERFLOW BINARY_ARITHMETIC CAST_OVERFLOW NUMERIC_ INTERVAL_ DATETIME_OVERFLOW",
    ),
    ("java.lang.ArrayIndexOutOfBoundsException", "INVALID_ARRAY_INDEX"),
    (
        "java.time.DateTimeException",
        "CANNOT_PARSE_TIMESTAMP DATETIME_FIELD INVALID_FRACTION_OF_SECOND INVALID_TIMEZONE",
    ),
    ("java.lang.IllegalArgumentException", "INVALID_CONF_VALUE CODEC_ INVALID_FORMAT"),
    ("org.apache.spark.SparkNoSuchElementException", "SQL_CONF_NOT_FOUND"),
    ("org.apache.spark.SparkException", "FAILED_READ_FILE MALFORMED_RECORD OPERATION_CANCELED"),
];

fn exception(error: &Error) -> &'static str {
    let listed = EXCEPTIONS
        .iter()
        .find(|(_, starts)| starts.split(' ').any(|start| error.class().starts_with(start)));
    match (error.kind(), error.class()) {
        _ if let Some((exception, _)) = listed => exception,
        (ErrorKind::Parse, _) => "org.apache.spark.sql.catalyst.parser.ParseException",
        (ErrorKind::Analysis, _) => "org.apache.spark.sql.AnalysisException",
        (ErrorKind::Unsupported, _) | (_, "UNSUPPORTED_FEATURE") => {
            "java.lang.UnsupportedOperationException"
        }
        (ErrorKind::Python, _) => "org.apache.spark.api.python.PythonException",
        (_, "CAST_INVALID_INPUT")
            if ["DATE", "TIMESTAMP"].iter().any(|ty| error.message().contains(ty)) =>
        {
            "java.time.DateTimeException"
        }
        (_, "CAST_INVALID_INPUT") => "java.lang.NumberFormatException",
        (_, "") => "org.apache.spark.SparkException",
        _ => "org.apache.spark.SparkRuntimeException",
    }
}

/// The SQLSTATE of an error's class, which its subclasses share.
fn sql_state(error: &Error) -> Option<&'static str> {
    let class = error.class().split('.').next()?;
    let mut states = SQL_STATES.lines().filter_map(|line| line.split_once('='));
    states.find(|(known, _)| *known == class).map(|(_, state)| state)
}

fn parameters(error: &Error) -> HashMap<String, String> {
    HashMap::from_iter(error.parameters().clone())
}

/// The metadata of gRPC's `ErrorInfo`.
pub fn error_metadata(error: &Error) -> HashMap<String, String> {
    let entries = [
        ("classes", Some(json!([exception(error)]).to_string())),
        ("errorClass", Some(error.class().to_owned()).filter(|class| !class.is_empty())),
        ("sqlState", sql_state(error).map(str::to_owned)),
        (PARAMETERS, Some(json!(parameters(error)).to_string())),
    ];
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// The whole error, for a client that asks for it or that has observed it.
pub(crate) fn details(error: &Error) -> fetch_error_details_response::Error {
    let throwable = fetch_error_details_response::SparkThrowable {
        error_class: Some(error.class().to_owned()).filter(|class| !class.is_empty()),
        message_parameters: parameters(error),
        sql_state: sql_state(error).map(str::to_owned),
        ..Default::default()
    };
    fetch_error_details_response::Error {
        error_type_hierarchy: vec![exception(error).to_owned()],
        message: error.to_string(),
        spark_throwable: Some(throwable),
        ..Default::default()
    }
}

/// A long message is cut, and `keep` gives the id under which the client can ask for all of it.
pub(crate) fn status(error: &Error, keep: impl FnOnce(&Error) -> String) -> Status {
    let (mut metadata, mut message) = (error_metadata(error), error.to_string());
    if message.len() + metadata[PARAMETERS].len() > LONGEST_MESSAGE {
        metadata.remove(PARAMETERS);
        metadata.insert("errorId".into(), keep(error));
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    }
    Status::with_error_details(
        Code::Internal,
        message,
        ErrorDetails::with_error_info(exception(error), "org.apache.spark", metadata),
    )
}
