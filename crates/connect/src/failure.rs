//! Errors, in the form from which a client picks its exception class.

use std::collections::HashMap;

use firesteel_syntax::{Error, ErrorKind};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// A status travels in headers, twice, and clients take 8 KiB of those.
const LONGEST_MESSAGE: usize = 1500;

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

/// The metadata of gRPC's `ErrorInfo`.
pub fn error_metadata(error: &Error) -> HashMap<String, String> {
    let class = (!error.class().is_empty()).then(|| ("errorClass".into(), error.class().into()));
    [("classes".into(), format!("[\"{}\"]", exception(error)))].into_iter().chain(class).collect()
}

/// A long message is cut, and `keep` gives the id under which the client can ask for all of it.
pub(crate) fn status(error: &Error, keep: impl FnOnce(&Error) -> String) -> Status {
    let (mut metadata, mut message) = (error_metadata(error), error.to_string());
    if message.len() > LONGEST_MESSAGE {
        metadata.insert("errorId".into(), keep(error));
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    }
    Status::with_error_details(
        Code::Internal,
        message,
        ErrorDetails::with_error_info(exception(error), "org.apache.spark", metadata),
    )
}
