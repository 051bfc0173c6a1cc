//! JSON, CSV and XML in columns of text.

use arrow::array::ArrayRef;
use firesteel_parser::ast::Options;
use firesteel_parser::parse_type_or_schema;
use firesteel_types::{Field, Result, Type, Value, analysis, on_large_stack, runtime};

use crate::formats::csv::Csv;
use crate::formats::json::Json;
use crate::formats::tree::{Leniency, PathStep, Tree, parse_path};
use crate::formats::xml::{Xml, within_depth};
use crate::formats::{Conventions, OnMalformed, Parsed, settled};
use crate::kernel::{Call, Memo};
use crate::properties::Cost;
use crate::registry::Registry;
use crate::{Builder, Expr};

const READER: &str = "string, string, map<string, string>~null -> ?";
const WRITER: &str = "any, map<string, string>~null -> string?";
const INFERRER: &str = "string, map<string, string>~null -> string";

pub(super) fn register(r: &mut Registry) {
    r.typed("from_json", READER, schema, |c| {
        let json = Json::new(&options(c, 2), c.env)?;
        c.map(|text: &str| {
            let Some((value, is_malformed)) = json.read_value(text, c.ty) else {
                return Ok(Value::Null);
            };
            if !matches!(c.ty, Type::Struct(_)) {
                return settle(
                    &json.conventions,
                    text,
                    c.ty,
                    Parsed::new(Vec::new(), is_malformed),
                )
                .map(|_| value);
            }
            let row = if value.is_null() {
                vec![Value::Null; c.ty.fields().len()]
            } else {
                value.into_items()
            };
            settle(&json.conventions, text, c.ty, Parsed::new(vec![row], is_malformed))
        })
    })
    .costs(Cost::High);
    r.typed("from_csv", READER, schema, |c| {
        let mut csv = Csv::new(&options(c, 2), c.env)?;
        // The whole text is one record, so Spark gives it a line end that no text has.
        csv.line_end = Some("\u{ffff}".into());
        let fields = c.ty.fields();
        let positions = csv.positions(fields, fields);
        c.map(|text: &str| {
            let parsed = csv.read(&csv.split(text)?.cells, fields, &positions);
            settle(&csv.conventions, text, c.ty, parsed)
        })
    })
    .costs(Cost::High);
    r.typed("from_xml", READER, schema, |c| {
        let xml = Xml::new(&options(c, 2), c.env)?;
        c.map(|text: &str| settle(&xml.conventions, text, c.ty, xml.read(text, c.ty)?))
    })
    .costs(Cost::High);

    r.add("to_json", WRITER, |c| {
        Json::new(&options(c, 1), c.env)
            .and_then(|json| c.map(|value: Value| json.write(&value, c.types[0])))
    })
    .costs(Cost::High);
    r.add("to_csv", WRITER, |c| {
        Csv::new(&options(c, 1), c.env)
            .and_then(|csv| c.map(|row: Vec<Value>| csv.write(&row, c.types[0].fields())))
    })
    .costs(Cost::High);
    r.add("to_xml", WRITER, |c| {
        let xml = Xml::new(&options(c, 1), c.env)?;
        c.map(|row: Value| {
            let mut text = String::new();
            xml.write(&mut text, &xml.row_tag, &row, c.types[0], 0);
            text.trim_end().to_owned()
        })
    })
    .costs(Cost::High);

    r.add("schema_of_json", INFERRER, |c| {
        let json = Json::new(&options(c, 1), c.env)?;
        c.map(|text: &str| {
            let tree = json.parse(text).ok_or_else(|| {
                runtime!("MALFORMED_RECORD_IN_PARSING", "'{text:.200}' is not JSON.")
            })?;
            json.type_of(&tree).map(|ty| described(&ty))
        })
    });
    r.add("schema_of_csv", INFERRER, |c| {
        let csv = Csv::new(&options(c, 1), c.env)?;
        c.map(|text: &str| {
            let record = csv.split(text)?;
            let field =
                |(at, cell)| Field::new(format!("_c{at}"), csv.widen(&Type::Null, cell), true);
            Ok(described(&Type::record(record.cells.iter().enumerate().map(field))))
        })
    });
    r.add("schema_of_xml", INFERRER, |c| {
        let xml = Xml::new(&options(c, 1), c.env)?;
        let corrupt =
            Type::record([Field::new(&xml.conventions.corrupt_column, Type::String, true)]);
        c.map(|text: &str| Ok(described(xml.record_type(text)?.as_ref().unwrap_or(&corrupt))))
    });
    register_paths(r);
}

fn register_paths(r: &mut Registry) {
    r.add("get_json_object", "string, string -> string?", |c| {
        let mut steps = Memo::new(|path| Ok(parse_path(path).ok()));
        c.map(|text: &str, path: &str| {
            let (steps, tree) =
                (steps.get(path).ok()?.as_ref()?, Tree::parse(text, Leniency::of_functions())?);
            let mut found = Vec::new();
            follow(&tree, steps, &mut found);
            match &found[..] {
                [] => None,
                [one] if !steps.iter().any(|step| matches!(step, PathStep::Each)) => {
                    Some(one.to_text())
                }
                [Tree::Text(one)] => Some(crate::formats::tree::quoted(one)),
                [one] => Some(one.to_text()),
                _ => Some(Tree::Array(found).to_text()),
            }
        })
    })
    .costs(Cost::High);
    r.add("json_array_length", "string -> int?", |c| {
        c.map(|text: &str| {
            if let Tree::Array(items) = Tree::parse(text, Leniency::of_functions())? {
                Some(items.len() as i64)
            } else {
                None
            }
        })
    });
    r.add("json_object_keys", "string -> array<string>?", |c| {
        c.map(|text: &str| {
            if let Tree::Object(fields) = Tree::parse(text, Leniency::of_functions())? {
                Some(Value::from_iter(fields.iter().map(|(name, _)| &**name)))
            } else {
                None
            }
        })
    });
    r.add("xpath", "string, string -> array<string>?", |c| {
        xpath(c, |found| match found {
            sxd_xpath::Value::Nodeset(nodes) => nodes
                .document_order()
                .iter()
                .map(|node| node.element().is_none().then(|| node.string_value()))
                .collect(),
            _ => Value::Null,
        })
    })
    .costs(Cost::High);
    r.add("xpath_string", "string, string -> string?", |c| xpath(c, |found| found.string().into()));
    r.add("xpath_boolean", "string, string -> boolean?", |c| {
        xpath(c, |found| found.boolean().into())
    });
    r.add("xpath_double xpath_number", "string, string -> double?", |c| {
        xpath(c, |found| found.number().into())
    });
    r.define("xpath_float", "string, string", "cast(xpath_double(a, b) as float)");
    r.define("xpath_long", "string, string", "cast(nanvl(xpath_double(a, b), 0) as long)");
    r.define("xpath_int", "string, string", "cast(xpath_long(a, b) as int)");
    r.define("xpath_short", "string, string", "cast(xpath_long(a, b) as short)");
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn schema(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    b.constant("The options", &args[2])?;
    match parse_type_or_schema(&b.constant_text("The schema", &args[1])?)? {
        ty if ty.is_nested() || ty == Type::Variant => Ok(ty.relaxed()),
        other => Err(analysis!(
            "DATATYPE_MISMATCH.INVALID_JSON_SCHEMA",
            "The schema must be a struct, an array or a map, not {}.",
            other.sql()
        )),
    }
}

fn options(c: &Call<'_>, at: usize) -> Options {
    let entry = |entry: &Value| {
        Some((entry.items()[0].text()?.to_lowercase(), entry.items()[1].text()?.to_owned()))
    };
    c.constant(at).items().iter().filter_map(entry).collect()
}

fn settle(conventions: &Conventions, text: &str, schema: &Type, parsed: Parsed) -> Result<Value> {
    if conventions.on_malformed == OnMalformed::Drop {
        return Err(analysis!(
            "PARSE_MODE_UNSUPPORTED",
            "A function cannot drop rows. Use the mode PERMISSIVE or FAILFAST."
        ));
    }
    Ok(conventions.settle(text, schema, parsed)?.pop().into())
}

fn described(ty: &Type) -> String {
    on_large_stack(|| settled(ty, false).unwrap_or(Type::record([])).sql())
}

fn follow<'a>(tree: &Tree<'a>, steps: &[PathStep], found: &mut Vec<Tree<'a>>) {
    match (steps.first(), tree) {
        (None, _) => found.push(tree.clone()),
        (Some(PathStep::Field(name)), Tree::Object(fields)) => {
            let first = fields.iter().find(|(found, value)| found == name && *value != Tree::Null);
            first.into_iter().for_each(|(_, value)| follow(value, &steps[1..], found));
        }
        (Some(PathStep::Index(at)), Tree::Array(items)) => {
            items.get(*at).into_iter().for_each(|it| follow(it, &steps[1..], found))
        }
        (Some(PathStep::Each), Tree::Array(items)) => {
            items.iter().for_each(|it| follow(it, &steps[1..], found))
        }
        _ => {}
    }
}

fn xpath(c: &Call<'_>, convert: fn(sxd_xpath::Value<'_>) -> Value) -> Result<ArrayRef> {
    c.map(|text: &str, path: &str| {
        if text.is_empty() || path.is_empty() {
            return Ok(Value::Null);
        }
        within_depth(text, || {
            let package = sxd_document::parser::parse(text)
                .map_err(|error| runtime!("", "'{text:.200}' is not XML: {error}."))?;
            sxd_xpath::evaluate_xpath(&package.as_document(), path)
                .map(convert)
                .map_err(|error| runtime!("", "'{path}' is not a valid XPath: {error}."))
        })?
    })
}
