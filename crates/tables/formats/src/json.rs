//! The format `json`: one value on each line, or with `multiLine` one in each file.

use std::collections::BTreeMap;

use firesteel_files::{Compression, InputFile};
use firesteel_functions::formats::json::{Input, Json};
use firesteel_functions::formats::{Conventions, Parsed};
use firesteel_tables::{FileSchema, FormatOptions};
use firesteel_types::{Field, OrFail, Result, Type, Value};
use serde::{Deserialize, Serialize};

use crate::text::advice::{ANY_MISFIT, DATE_ADVICE};
use crate::text::documents::DocumentFindings;
use crate::text::evidence::Evidence;
use crate::text::inference::{Header, Inferable, Sample};
use crate::text::records::{ByteOrderMark, Document, Record, Records};
use crate::text::rows::Reporter;
use crate::text::{Charset, DecodeRequest, RecordDecoder, Syntax, spellings};

pub(crate) struct JsonSyntax {
    json: Json,
    is_multiline: bool,
    has_chosen_encoding: bool,
}

impl JsonSyntax {
    /// Spark parses bytes, unless it is given an encoding or a stream that it cannot go back in.
    /// The two differ in how they treat bad bytes, and in the text that they keep of a value.
    fn input_of(&self, file: &InputFile) -> Result<Input> {
        let is_seekable = Compression::of(&file.path).or_fail()? == Compression::None;
        let has_bytes = !self.has_chosen_encoding && (is_seekable || !self.is_multiline);
        Ok(if has_bytes { Input::Bytes } else { Input::Characters })
    }

    fn advice_for_other_text(&self) -> &'static str {
        if self.is_multiline {
            "check the syntax, or set an option such as allowComments"
        } else {
            "if a value spans lines, set the option multiLine=true"
        }
    }

    fn remark_on_unread_rest(&self) -> &'static str {
        if self.is_multiline {
            "went on after the first JSON value, and the rest was not read; for one value on each \
             line, set the option multiLine=false"
        } else {
            "went on after the first JSON value, and the rest was not read; put each value on its \
             own line, or set the option lineSep"
        }
    }
}

impl Syntax for JsonSyntax {
    const NAME: &'static str = "json";
    type Decoder = JsonDecoder;

    fn new(options: &FormatOptions) -> Result<Self> {
        Ok(Self {
            json: Json::new(&options.values, &options.env)?,
            is_multiline: options.chosen().flag("multiLine", false)?,
            has_chosen_encoding: options.chosen().text("encoding charset").is_some(),
        })
    }

    fn conventions(&self) -> Option<&Conventions> {
        Some(&self.json.conventions)
    }

    fn is_by_lines(&self) -> bool {
        !self.is_multiline
    }

    fn open_document(&self, file: &InputFile, charset: Charset) -> Result<Box<dyn Records>> {
        // Spark leaves the mark in the text of a corrupt document that it has read as bytes.
        let mark = match self.input_of(file)? {
            Input::Bytes => ByteOrderMark::Kept,
            _ => ByteOrderMark::Removed,
        };
        Ok(Box::new(Document::open(file, charset, mark)?))
    }

    fn decoder(self, request: &DecodeRequest<'_>) -> Result<JsonDecoder> {
        let input = match request.range {
            Some(range) => self.input_of(&range.file)?,
            None => Input::Characters,
        };
        let has_dates = request.schema.fields.iter().any(|field| field.ty.holds(Type::is_datetime));
        Ok(JsonDecoder { syntax: self, input, wanted: request.wanted.clone(), has_dates })
    }

    fn infer(&self, sample: &Sample<'_>) -> Result<FileSchema> {
        let place = sample.place::<Self>()?;
        let findings = sample.findings(self, Header::None)?;
        let fields = findings.document.fields(self.json.drops_null_columns);
        let doubts: Vec<String> = if sample.options.chosen().flag("primitivesAsString", false)? {
            Vec::new()
        } else {
            fields.iter().filter_map(|field| findings.doubt(field)).collect()
        };
        Ok(sample.conclude(fields, &place, findings.document.fault.message(), &doubts))
    }

    fn encode(&self, row: &Value, schema: &Type) -> Option<String> {
        Some(self.json.write(row, schema))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct JsonFindings {
    document: DocumentFindings,
    /// What the values of each top-level field looked like.
    evidence: BTreeMap<String, Evidence>,
}

impl JsonFindings {
    /// `text` is `None` for a value that is not a string.
    fn add_scalar(&mut self, name: &str, text: Option<&str>) {
        // Looking first saves copying the name for each value.
        let evidence = match self.evidence.get_mut(name) {
            Some(known) => known,
            None => self.evidence.entry(name.to_owned()).or_default(),
        };
        match text {
            Some(_) if evidence.has_stopped() => {}
            Some(text) => evidence.add_string(text),
            None => evidence.add_typed(""),
        }
    }

    fn doubt(&self, field: &Field) -> Option<String> {
        let example = self.evidence.get(&field.name)?.string_among_others()?;
        Some(format!(
            "`{}` became text because it has the string '{example}' among other values; to get \
             null for strings, give a schema, or set mode=DROPMALFORMED with one.",
            field.name
        ))
    }
}

impl Inferable for JsonSyntax {
    type Findings = JsonFindings;

    fn examine(&self, findings: &mut JsonFindings, record: Record<'_>, place: &str) -> Result<()> {
        let record_type = if record.is_valid {
            let mut on_scalar = |name: &str, text: Option<&str>| findings.add_scalar(name, text);
            self.json.record_type(record.text, Input::Bytes, &mut on_scalar)?
        } else {
            None
        };
        let merge = |known: &Type, found: &Type| self.json.merge(known, found);
        match record_type {
            Some(ty) => findings.document.add(ty, &merge),
            None => {
                let cause =
                    format!("the text is not a JSON object; {}", self.advice_for_other_text());
                findings.document.add_corrupt(
                    &self.json.conventions,
                    &record,
                    place,
                    &cause,
                    &merge,
                )
            }
        }
    }

    fn merge(&self, findings: &mut JsonFindings, later: JsonFindings) {
        findings.document.merge(later.document, &|known, found| self.json.merge(known, found));
        for (name, evidence) in later.evidence {
            findings.evidence.entry(name).or_default().merge(evidence);
        }
    }
}

pub(crate) struct JsonDecoder {
    syntax: JsonSyntax,
    input: Input,
    wanted: Type,
    has_dates: bool,
}

impl JsonDecoder {
    /// Why a record does not fit its schema.
    fn misfit_cause(&self, text: &str) -> String {
        let record_type = self.syntax.json.record_type(text, Input::Bytes, &mut |_, _| {});
        if matches!(record_type, Ok(None)) {
            let advice = self.syntax.advice_for_other_text();
            format!("the text is not a JSON object, so {advice}, or {ANY_MISFIT}")
        } else if self.has_dates && text.split('"').any(spellings::is_date) {
            format!("if dates are spelled another way, {DATE_ADVICE}")
        } else {
            format!("values became null, so {ANY_MISFIT}")
        }
    }
}

impl RecordDecoder for JsonDecoder {
    fn decode(
        &mut self,
        record: &mut Record<'_>,
        reporter: &mut Reporter,
    ) -> Result<Option<Parsed>> {
        let json = &self.syntax.json;
        let text = record.text;
        // Spark's JSON parser refuses bytes that are not UTF-8, where its CSV parser replaces them.
        let parsed = match self.input {
            input if record.is_valid => json.read(text, input, &self.wanted),
            Input::Characters => Parsed::unreadable(&self.wanted),
            _ => json.read(text, Input::InvalidBytes, &self.wanted),
        };
        if parsed.has_unread_rest {
            reporter.note(self.syntax.remark_on_unread_rest(), text);
        } else if parsed.is_malformed && record.is_valid {
            reporter.note_malformed(|| self.misfit_cause(text), text);
        }
        Ok(Some(parsed))
    }
}
