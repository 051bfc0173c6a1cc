//! Reads types from the JSON form that PySpark sends and that Spark stores in Parquet files.

use serde_json::Value as Json;

use firesteel_types::{Field, Result, Type, analysis, unsupported};

use crate::parse_type;

/// Reads what [`Type::to_json`] writes.
pub fn parse_type_json(text: &str) -> Result<Type> {
    let json = serde_json::from_str(text)
        .map_err(|error| analysis!("INVALID_JSON_DATA_TYPE", "The schema is not JSON: {error}."))?;
    read(&json)
}

fn read(json: &Json) -> Result<Type> {
    let allows = |json: &Json, key: &str| json[key].as_bool().unwrap_or(true);
    let field = |json: &Json| {
        let notes = json["metadata"].as_object().filter(|notes| !notes.is_empty());
        if notes.is_some_and(|notes| notes.contains_key("__COLLATIONS")) {
            return Err(unsupported!("collations"));
        }
        Ok(Field {
            metadata: notes.map(|_| json["metadata"].to_string().into()),
            ..Field::new(
                json["name"].as_str().unwrap_or(""),
                read(&json["type"])?,
                allows(json, "nullable"),
            )
        })
    };
    if let Some(name) = json.as_str() {
        return parse_type(name);
    }
    match (json["type"].as_str(), json["fields"].as_array()) {
        (Some("array"), _) => {
            Ok(Type::array(read(&json["elementType"])?, allows(json, "containsNull")))
        }
        (Some("map"), _) => {
            let (key, value) = (read(&json["keyType"])?, read(&json["valueType"])?);
            Ok(Type::map(key, value, allows(json, "valueContainsNull")))
        }
        (Some("struct"), Some(fields)) => {
            fields.iter().map(field).collect::<Result<_>>().map(Type::Struct)
        }
        (Some("udt"), _) => Err(unsupported!("user-defined types")),
        _ => Err(analysis!("INVALID_JSON_DATA_TYPE", "{json} does not describe a type.")),
    }
}
