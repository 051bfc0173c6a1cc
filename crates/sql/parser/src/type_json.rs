//! Types in the JSON form that PySpark sends and that Spark stores in Parquet files.

use serde_json::{Map, Value as Json, json};

use crate::{Field, Result, Type, analysis, parse_type, unsupported};

impl Type {
    pub fn from_json(text: &str) -> Result<Self> {
        let json = serde_json::from_str(text);
        read(&json.map_err(|error| {
            analysis!("INVALID_JSON_DATA_TYPE", "The schema is not JSON: {error}.")
        })?)
    }

    pub fn to_json(&self) -> String {
        write(self).to_string()
    }
}

impl Field {
    /// The text that its metadata has under `key`.
    pub fn note(&self, key: &str) -> Option<String> {
        notes(self).get(key)?.as_str().map(str::to_owned)
    }

    pub(crate) fn set_note(&mut self, key: &str, text: &str) {
        let mut notes = notes(self);
        notes.insert(key.to_owned(), text.into());
        self.metadata = Some(Json::Object(notes).to_string().into());
    }
}

fn notes(field: &Field) -> Map<String, Json> {
    field.metadata.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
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

fn write(ty: &Type) -> Json {
    let field = |it: &Field| json!({"name": it.name, "type": write(&it.ty), "nullable": it.nullable, "metadata": notes(it)});
    match ty {
        Type::Array(element, nulls) => {
            json!({"type": "array", "elementType": write(element), "containsNull": nulls})
        }
        Type::Map(key, value, nulls) => {
            json!({"type": "map", "keyType": write(key), "valueType": write(value), "valueContainsNull": nulls})
        }
        Type::Struct(fields) => {
            json!({"type": "struct", "fields": Vec::from_iter(fields.iter().map(field))})
        }
        other => other.type_name().into(),
    }
}
