//! Folds CSV, JSON or XML records into their types, and into what looked wrong with them.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use firesteel_functions::build;
use firesteel_functions::formats::Parsed;
use firesteel_functions::formats::csv::{Cell, Cells, Csv};
use firesteel_functions::formats::json::Input;
use firesteel_types::{Field, OrFail, Result, Type, on_large_stack, unsupported};
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::sources::Record;
use super::{Parser, advice};
use crate::files::{Format, Reading};
use firesteel_tables::batches::new_batch;

/// Plans, Arrow and the client all recurse along a type.
const DEEPEST_SCHEMA: usize = 100;

/// What some records showed.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    /// The type and the evidence of each CSV column.
    pub(super) columns: Vec<(Type, Evidence)>,
    /// The struct that JSON or XML records are.
    pub(super) schema: Option<Type>,
    /// Of the top-level fields of JSON.
    pub(super) fields: BTreeMap<String, Evidence>,
    /// The first record that was not as the options say, and how many were like it.
    pub(super) fault: Option<Fault>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Fault {
    pub(super) what: String,
    pub(super) count: u64,
    pub(super) example: String,
}

/// One task's part in inference.
pub(super) struct Inference {
    pub(super) reading: Reading,
    pub(super) parser: Parser,
    place: String,
    pub(super) findings: Findings,
}

impl Findings {
    fn add_fault(&mut self, what: String, count: u64, example: impl FnOnce() -> String) {
        match &mut self.fault {
            Some(first) if first.what == what => first.count += count,
            Some(_) => {}
            None => self.fault = Some(Fault { what, count, example: example() }),
        }
    }

    fn add_schema(&mut self, parser: &Parser, ty: Type) {
        self.schema = Some(match (self.schema.take(), parser) {
            (None, _) => ty,
            (Some(known), Parser::Xml(xml)) => xml.merge(&known, &ty),
            (Some(known), Parser::Json(json)) => json.merge(&known, &ty),
            (Some(_), Parser::Csv(_) | Parser::Plain) => unreachable!("their types are by column"),
        });
    }

    /// `text` is None for a JSON value that is not a string.
    fn add_scalar(&mut self, name: &str, text: Option<&str>) {
        let evidence = match self.fields.get_mut(name) {
            Some(known) => known,
            None => self.fields.entry(name.to_owned()).or_default(),
        };
        match text {
            Some(_) if evidence.has_stopped() => {}
            Some(text) => evidence.add_string(text),
            None => evidence.add_typed(""),
        }
    }

    fn widen_to(&mut self, width: usize) {
        self.columns.resize(self.columns.len().max(width), (Type::Null, Evidence::default()));
    }

    pub(super) fn merge(&mut self, parser: &Parser, later: Self) {
        self.widen_to(later.columns.len());
        if let Parser::Csv(csv) = parser {
            for ((ty, evidence), (later_type, more)) in self.columns.iter_mut().zip(later.columns) {
                *ty = csv.merge(ty, &later_type);
                evidence.merge(more);
            }
        }
        if let Some(ty) = later.schema {
            self.add_schema(parser, ty);
        }
        for (name, more) in later.fields {
            self.fields.entry(name).or_default().merge(more);
        }
        if let Some(Fault { what, count, example }) = later.fault {
            self.add_fault(what, count, || example);
        }
    }

    /// One row with one binary column.
    pub(super) fn to_batch(&self) -> Result<RecordBatch> {
        let encoded = firesteel_codec::encode(self).or_fail()?;
        Ok(new_batch(vec![build(&Type::Binary, vec![encoded.into()])?], 1))
    }
}

impl Inference {
    pub(super) fn new(reading: &Reading, place: String) -> Result<Self> {
        Ok(Self {
            reading: reading.clone(),
            parser: Parser::new(reading)?,
            place,
            findings: Findings::default(),
        })
    }

    pub(super) fn add(&mut self, mut record: Record<'_>) -> Result<()> {
        let text = record.text;
        let example = || format!("{}: {text:.200}", self.place);
        let (ty, conventions) = match &self.parser {
            Parser::Csv(_) if self.reading.header.as_deref() == Some(text) => return Ok(()),
            Parser::Csv(csv) => {
                let Some(Cells { cells, flaw, .. }) = record.take_cells(csv)? else {
                    return Ok(());
                };
                if let Some(what) =
                    flaw.and_then(|it| advice::quoting(csv, &self.reading, it, text))
                {
                    self.findings.add_fault(what, 1, example);
                }
                self.findings.widen_to(cells.len());
                for (column, cell) in self.findings.columns.iter_mut().zip(&cells) {
                    add_cell(csv, column, cell);
                }
                return Ok(());
            }
            Parser::Json(json) if record.is_valid => (
                json.record_type(text, Input::Bytes, &mut |name, text| {
                    self.findings.add_scalar(name, text)
                })?,
                &json.conventions,
            ),
            Parser::Json(json) => (None, &json.conventions),
            Parser::Xml(xml) => (xml.record_type(text)?, &xml.conventions),
            Parser::Plain => return Ok(()),
        };
        let ty = match ty {
            Some(ty) if is_deeper_than(&ty, DEEPEST_SCHEMA) => {
                on_large_stack(|| drop(ty));
                return Err(unsupported!(
                    "inferring a schema that is nested over {DEEPEST_SCHEMA} deep. Give a schema that reads the inner levels as a string"
                ));
            }
            Some(ty) => ty,
            None => {
                let kept =
                    conventions.settle(text, &Type::Null, Parsed::unreadable(&Type::Null))?;
                if kept.is_empty() {
                    return Ok(());
                }
                let name = &conventions.corrupt_column;
                let cause = match self.reading.format {
                    _ if !record.is_valid => {
                        "some bytes are not valid; set the option encoding".into()
                    }
                    Format::Json => {
                        format!(
                            "the text is not a JSON object; {}",
                            advice::not_json(&self.reading)
                        )
                    }
                    _ => format!("the XML is not well formed; {}", advice::ANY_MISFIT),
                };
                self.findings.add_fault(format!("became `{name}`, as {cause}"), 1, example);
                Type::record([Field::new(name, Type::String, true)])
            }
        };
        self.findings.add_schema(&self.parser, ty);
        Ok(())
    }
}

fn add_cell(csv: &Csv, (ty, evidence): &mut (Type, Evidence), cell: &Cell<'_>) {
    let Some(text) = csv.present(cell).filter(|it| !it.is_empty()) else { return };
    *ty = csv.widen(ty, cell);
    if *ty != Type::String {
        evidence.add_typed(text);
    } else if !evidence.has_stopped() {
        match csv.widen(&Type::Null, cell) {
            Type::String => evidence.add_string(text),
            _ => evidence.add_typed(text),
        }
    }
}

fn is_deeper_than(ty: &Type, depth: usize) -> bool {
    let Some(inner) = depth.checked_sub(1) else { return ty.is_nested() };
    match ty {
        Type::Array(element, _) => is_deeper_than(element, inner),
        other => other.fields().iter().any(|it| is_deeper_than(&it.ty, inner)),
    }
}
