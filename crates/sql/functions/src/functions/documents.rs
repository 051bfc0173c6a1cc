//! JSON, CSV and XML in columns of text.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::OffsetBuffer;
use firesteel_parser::ast::Options;
use firesteel_parser::parse_type_or_schema;
use firesteel_types::{Field, Result, Type, Value, analysis, on_large_stack, runtime};

use crate::arrays::list;
use crate::formats::csv::{CellBuffer, Csv, CsvWriter};
use crate::formats::json::paths::{PathSet, Repeats, each_item};
use crate::formats::json::tokens::{Token, Tokens};
use crate::formats::json::{Json, JsonReader, JsonWriter};
use crate::formats::tree::{PathStep, parse_path};
use crate::formats::xml::{Xml, within_depth};
use crate::formats::{ColumnBuilder, Conventions, Fit, OnMalformed, Sink, settled};
use crate::kernel::{Call, Memo, Reader};
use crate::properties::Cost;
use crate::registry::Registry;
use crate::{Builder, Expr};

/// A document can be long, so a loop over documents is cancelled this finely.
const ROWS_BETWEEN_CHECKS: usize = 256;

const READER: &str = "string, string, map<string, string>~null -> ?";
const WRITER: &str = "any, map<string, string>~null -> string?";
const INFERRER: &str = "string, map<string, string>~null -> string";

pub(super) fn register(r: &mut Registry) {
    r.typed("from_json", READER, schema, |c| {
        let json = Json::new(&options(c, 2), c.env)?;
        let mut reader = JsonReader::new(json.clone(), c.ty);
        read_records(c, &json.conventions, |text, column| Ok(reader.read_value(text, column)))
    })
    .costs(Cost::High);
    r.typed("from_csv", READER, struct_schema, |c| {
        let mut csv = Csv::new(&options(c, 2), c.env)?;
        // The whole text is one record, so Spark gives it a line end that no text has.
        csv.line_end = Some("\u{ffff}".into());
        let fields = c.ty.fields();
        let positions = csv.positions(fields, fields);
        let mut buffer = CellBuffer::default();
        read_records(c, &csv.conventions, |text, rows| {
            Ok(csv.read(&csv.split(text, &mut buffer)?, fields, &positions, rows))
        })
    })
    .costs(Cost::High);
    r.typed("from_xml", READER, schema, |c| {
        let xml = Xml::new(&options(c, 2), c.env)?;
        read_records(c, &xml.conventions, |text, rows| xml.read(text, c.ty, rows))
    })
    .costs(Cost::High);

    r.add("to_json", WRITER, |c| {
        let json = Json::new(&options(c, 1), c.env)?;
        let values = c.full(0)?;
        let writer = JsonWriter::new(&json, &values, c.types[0]);
        c.write_rows(|row, out| (!writer.is_null(row)).then(|| writer.write(out, row)))
    })
    .costs(Cost::High);
    r.add("to_csv", WRITER, |c| {
        let csv = Csv::new(&options(c, 1), c.env)?;
        let values = c.full(0)?;
        let Type::Struct(fields) = c.types[0] else { return Err(not_a_struct(c.types[0])) };
        let writer = CsvWriter::new(&csv, values.as_struct(), fields);
        c.write_rows(|row, out| {
            let start = out.len();
            if values.is_valid(row) {
                writer.write(out, row);
            }
            // Spark gives null for a record that would be an empty line.
            (out.len() > start).then_some(())
        })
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
            let ty = json.type_of(text)?.ok_or_else(|| {
                runtime!("MALFORMED_RECORD_IN_PARSING", "'{text:.200}' is not JSON.")
            })?;
            Ok(described(&ty))
        })
    });
    r.add("schema_of_csv", INFERRER, |c| {
        let csv = Csv::new(&options(c, 1), c.env)?;
        c.map(|text: &str| {
            let mut buffer = CellBuffer::default();
            let cells = csv.split(text, &mut buffer)?;
            let field =
                |(at, cell)| Field::new(format!("_c{at}"), csv.widen(&Type::Null, cell), true);
            Ok(described(&Type::record(cells.iter().enumerate().map(field))))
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
        let found = extract(c, |path| parse_path(path).ok(), Repeats::FirstWins)?;
        Ok(found.as_struct().column(0).clone())
    })
    .costs(Cost::High);
    // A struct of what `get_json_object` gives for each path, from one parse.
    let one_for_each_path = |_: &Builder, args: &mut Vec<Expr>| Ok(text_fields(args.len() - 1));
    r.typed("__json_paths", "string, string, string... -> ?", one_for_each_path, |c| {
        extract(c, |path| parse_path(path).ok(), Repeats::FirstWins)
    })
    .costs(Cost::High);
    r.add("json_array_length", "string -> int?", |c| {
        c.map(|text: &str| each_item(text, Token::StartArray, |_| {}).map(|count| count as i64))
    });
    r.add("json_object_keys", "string -> array<string>?", |c| {
        each_document(c, c.ty, |_, text, column| {
            let keys = column.items();
            let add_key = |tokens: &Tokens<'_>| keys.push_text(&tokens.name().unwrap_or_default());
            match text.and_then(|text| each_item(text, Token::StartObject, add_key)) {
                Some(_) => column.end_row(),
                None => {
                    column.truncate(column.rows());
                    column.push_null();
                }
            }
            Ok(())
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

fn struct_schema(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    match schema(b, args)? {
        ty @ Type::Struct(_) => Ok(ty),
        other => Err(not_a_struct(&other)),
    }
}

fn not_a_struct(ty: &Type) -> firesteel_types::Error {
    analysis!(
        "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
        "A CSV record must be a struct, not {}.",
        ty.sql()
    )
}

/// Builds a column of the type `ty`, to which `add` appends one value for each row and its first
/// argument.
#[inline]
fn each_document(
    c: &Call<'_>,
    ty: &Type,
    mut add: impl FnMut(usize, Option<&str>, &mut ColumnBuilder) -> Result<()>,
) -> Result<ArrayRef> {
    let documents = Reader::<&str>::new(&c.args[0]);
    let mut column = ColumnBuilder::new(ty);
    for row in 0..c.rows {
        if row % ROWS_BETWEEN_CHECKS == 0 {
            c.check_cancelled()?;
        }
        add(row, documents.get(row), &mut column)?;
    }
    column.finish(ty)
}

/// The kernel of `from_json` and its like, given how to `read` one record.
fn read_records(
    c: &Call<'_>,
    conventions: &Conventions,
    mut read: impl FnMut(&str, &mut ColumnBuilder) -> Result<Fit>,
) -> Result<ArrayRef> {
    if conventions.on_malformed == OnMalformed::Drop {
        return Err(analysis!(
            "PARSE_MODE_UNSUPPORTED",
            "A function cannot drop rows. Use the mode PERMISSIVE or FAILFAST."
        ));
    }
    each_document(c, c.ty, |row, text, column| {
        match text {
            None => column.push_null(),
            Some(text) if read(text, column)? == Fit::Malformed => {
                conventions.settle_malformed(text, c.ty, column, row)?;
            }
            Some(_) => {}
        }
        Ok(())
    })
}

/// A struct of that many strings, with the names that `json_tuple` gives them.
pub(super) fn text_fields(count: usize) -> Type {
    Type::record((0..count).map(|position| Field::new(format!("c{position}"), Type::String, true)))
}

/// The kernel of `json_tuple`, which as a generator gives an array of one row.
pub(super) fn json_tuple(c: &Call<'_>) -> Result<ArrayRef> {
    let rows = extract(c, |name| Some(vec![PathStep::Field(name.into())]), Repeats::LastWins)?;
    Ok(list(OffsetBuffer::from_repeated_length(1, c.rows), rows, None))
}

/// A struct of what each later argument finds in the JSON text of the first. `to_steps` says what
/// path an argument stands for.
fn extract(
    c: &Call<'_>,
    to_steps: fn(&str) -> Option<Vec<PathStep>>,
    repeats: Repeats,
) -> Result<ArrayRef> {
    let arguments: Vec<Reader<'_, &str>> = c.args[1..].iter().map(Reader::new).collect();
    let paths_at = |row: usize| arguments.iter().map(move |argument| argument.get(row));
    let prepare = |row| PathSet::new(paths_at(row).map(|path| path.and_then(to_steps)), repeats);
    let are_constant = c.args[1..].iter().all(|argument| argument.len() == 1);
    let mut paths = prepare(0);
    each_document(c, &text_fields(arguments.len()), |row, text, rows| {
        if !are_constant && row > 0 && !paths_at(row).eq(paths_at(row - 1)) {
            paths = prepare(row);
        }
        paths.extract(text.unwrap_or_default(), rows.fields());
        rows.end_row();
        Ok(())
    })
}

fn described(ty: &Type) -> String {
    on_large_stack(|| settled(ty, false).unwrap_or(Type::record([])).sql())
}

fn xpath(c: &Call<'_>, convert: fn(sxd_xpath::Value<'_>) -> Value) -> Result<ArrayRef> {
    let context = sxd_xpath::Context::new();
    let mut compiled = Memo::new(|path| match sxd_xpath::Factory::new().build(path) {
        Ok(Some(expression)) => Ok(expression),
        Ok(None) => Err(invalid_xpath(path, sxd_xpath::Error::NoXPath)),
        Err(error) => Err(invalid_xpath(path, error.into())),
    });
    c.map(|text: &str, path: &str| {
        if text.is_empty() || path.is_empty() {
            return Ok(Value::Null);
        }
        within_depth(text, || {
            let package = sxd_document::parser::parse(text)
                .map_err(|error| runtime!("", "'{text:.200}' is not XML: {error}."))?;
            let found = compiled.get(path)?.evaluate(&context, package.as_document().root());
            found.map(convert).map_err(|error| invalid_xpath(path, error.into()))
        })?
    })
}

fn invalid_xpath(path: &str, error: sxd_xpath::Error) -> firesteel_types::Error {
    runtime!("", "'{path}' is not a valid XPath: {error}.")
}
