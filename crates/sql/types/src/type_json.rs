//! Types in the JSON form that PySpark sends and that Spark stores in Parquet files.

use serde_json::{Map, Value as Json, json};

use crate::{Field, Type};

impl Type {
    /// The type in the form that PySpark's `DataType.fromJson` reads.
    pub fn to_json(&self) -> String {
        write(self).to_string()
    }
}

impl Field {
    /// The note in which Spark keeps a type such as `char(3)` or `array<varchar(5)>`.
    pub const BOUNDED_TEXT: &str = "__CHAR_VARCHAR_TYPE_STRING";
    /// The note in which Spark keeps the SQL text of a column's default value.
    pub const DEFAULT: &str = "CURRENT_DEFAULT";

    /// The text that its metadata has under `key`.
    pub fn note(&self, key: &str) -> Option<String> {
        notes(self).get(key)?.as_str().map(str::to_owned)
    }

    /// Adds `text` to its metadata under `key`.
    pub fn set_note(&mut self, key: &str, text: &str) {
        let mut notes = notes(self);
        notes.insert(key.to_owned(), text.into());
        self.metadata = Some(Json::Object(notes).to_string().into());
    }

    /// Takes `key` out of its metadata.
    pub fn remove_note(&mut self, key: &str) {
        let mut notes = notes(self);
        if notes.remove(key).is_some() {
            self.metadata = (!notes.is_empty()).then(|| Json::Object(notes).to_string().into());
        }
    }
}

fn notes(field: &Field) -> Map<String, Json> {
    field.metadata.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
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
