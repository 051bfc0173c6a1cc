//! Reads types from the JSON form that PySpark sends and that Spark stores in Parquet files.

use serde_json::Value as Json;

use firesteel_types::{Field, Result, Type, analysis, unsupported};

use crate::parse_type;

/// Parses a type from Spark's JSON form, which [`Type::to_json`] writes.
pub fn parse_type_json(text: &str) -> Result<Type> {
    let json = serde_json::from_str(text)
        .map_err(|error| analysis!("INVALID_JSON_DATA_TYPE", "The schema is not JSON: {error}."))?;
    read_type(&json)
}

fn read_type(json: &Json) -> Result<Type> {
    if let Some(name) = json.as_str() {
        return parse_type(name);
    }
    match (json["type"].as_str(), json["fields"].as_array()) {
        (Some("array"), _) => {
            let element = read_type(&json["elementType"])?;
            Ok(Type::array(element, allows_null(&json["containsNull"])))
        }
        (Some("map"), _) => {
            let key = read_type(&json["keyType"])?;
            let value = read_type(&json["valueType"])?;
            Ok(Type::map(key, value, allows_null(&json["valueContainsNull"])))
        }
        (Some("struct"), Some(fields)) => {
            Ok(Type::Struct(fields.iter().map(read_field).collect::<Result<_>>()?))
        }
        (Some("udt"), _) => Err(unsupported!("user-defined types")),
        _ => Err(analysis!("INVALID_JSON_DATA_TYPE", "{json} does not describe a type.")),
    }
}

fn read_field(json: &Json) -> Result<Field> {
    let metadata = &json["metadata"];
    if metadata.get("__COLLATIONS").is_some() {
        return Err(unsupported!("collations"));
    }
    let name = json["name"].as_str().unwrap_or("");
    let mut field = Field::new(name, read_type(&json["type"])?, allows_null(&json["nullable"]));
    if metadata.as_object().is_some_and(|entries| !entries.is_empty()) {
        field.metadata = Some(metadata.to_string().into());
    }
    Ok(field)
}

/// Reads a flag such as `nullable`, which is true when it is missing.
fn allows_null(flag: &Json) -> bool {
    flag.as_bool().unwrap_or(true)
}
