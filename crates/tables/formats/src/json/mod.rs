//! The format `json`: one value on each line, or with `multiLine` one in each file.

mod multiline;

use std::collections::BTreeMap;

use arrow::array::{Array, StructArray};
use firesteel_files::{Compression, InputFile};
use firesteel_functions::formats::json::{
    Input, Json, JsonInference, JsonReader, JsonWriter, ScalarsSeen,
};
use firesteel_functions::formats::{ColumnBuilder, Conventions, Fit};
use firesteel_tables::{FileSchema, FormatOptions};
use firesteel_types::{Field, OrFail, Result, Type, on_large_stack};
use serde::{Deserialize, Serialize};

use self::multiline::ArrayRuns;
use crate::text::advice::{ANY_MISFIT, DATE_ADVICE};
use crate::text::documents::DocumentFindings;
use crate::text::inference::{Header, Inferable, Sample};
use crate::text::records::{ByteOrderMark, Document, Record, Records};
use crate::text::rows::Reporter;
use crate::text::{Charset, DecodeRequest, LineWriter, RecordDecoder, Syntax, spellings};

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

    fn open_document(
        &self,
        file: &InputFile,
        charset: Charset,
        wanted: &[Field],
    ) -> Result<Box<dyn Records>> {
        let input = self.input_of(file)?;
        if let Some(runs) = ArrayRuns::open(file, charset, &self.json, input, wanted)? {
            return Ok(Box::new(runs));
        }
        // Spark leaves the mark in the text of a corrupt document that it has read as bytes.
        let mark = match input {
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
        let reader = JsonReader::new(self.json.clone(), request.wanted);
        Ok(JsonDecoder { syntax: self, input, reader, has_dates })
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

    fn encode(&self, rows: &StructArray, schema: &Type, lines: &mut LineWriter) -> Result<()> {
        let writer = JsonWriter::new(&self.json, rows, schema);
        (0..rows.len()).try_for_each(|row| lines.write_with(|out| writer.write(out, row)))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct JsonFindings {
    document: DocumentFindings,
    /// By the name of each column.
    scalars: BTreeMap<String, ScalarsSeen>,
}

/// The records that a task has examined so far.
#[derive(Default)]
pub(crate) struct JsonProgress {
    well_formed: JsonInference,
    corrupt: DocumentFindings,
}

impl JsonFindings {
    /// JSON marks its strings, so any mixture is worth a mention.
    fn doubt(&self, field: &Field) -> Option<String> {
        let scalars = self.scalars.get(&field.name).filter(|scalars| scalars.has_others)?;
        let example = scalars.first_string.as_ref()?;
        Some(format!(
            "`{}` became text because it has the string '{example}' among other values; to get \
             null for strings, give a schema, or set mode=DROPMALFORMED with one.",
            field.name
        ))
    }
}

impl Inferable for JsonSyntax {
    type Findings = JsonFindings;
    type Progress = JsonProgress;

    #[inline]
    fn examine(&self, progress: &mut JsonProgress, record: Record<'_>, place: &str) -> Result<()> {
        if record.is_valid && self.json.examine(&mut progress.well_formed, record.text)? {
            return Ok(());
        }
        let cause = format!("the text is not a JSON object; {}", self.advice_for_other_text());
        let merge = |known: &Type, found: &Type| self.json.merge(known, found);
        progress.corrupt.add_corrupt(&self.json.conventions, &record, place, &cause, &merge)
    }

    fn findings(&self, progress: JsonProgress) -> Result<JsonFindings> {
        let JsonProgress { well_formed, corrupt: mut document } = progress;
        let scalars = well_formed.scalars().map(|(name, seen)| (name.to_owned(), seen.clone()));
        let scalars = scalars.collect();
        let record_type = well_formed.record_type();
        on_large_stack(|| drop(well_formed));
        document.add(record_type, &|known, found| self.json.merge(known, found))?;
        Ok(JsonFindings { document, scalars })
    }

    fn merge(&self, findings: &mut JsonFindings, later: JsonFindings) {
        findings.document.merge(later.document, &|known, found| self.json.merge(known, found));
        for (name, later) in later.scalars {
            let scalars = findings.scalars.entry(name).or_default();
            scalars.first_string = scalars.first_string.take().or(later.first_string);
            scalars.has_others |= later.has_others;
        }
    }
}

pub(crate) struct JsonDecoder {
    syntax: JsonSyntax,
    input: Input,
    reader: JsonReader,
    has_dates: bool,
}

impl JsonDecoder {
    /// Why a record does not fit its schema.
    fn misfit_cause(&self, text: &str) -> String {
        if !self.syntax.json.is_record(text) {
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
    #[inline]
    fn decode(
        &mut self,
        record: &mut Record<'_>,
        rows: &mut ColumnBuilder,
        reporter: &mut Reporter,
    ) -> Result<Fit> {
        let text = record.text;
        // Spark's JSON parser refuses bytes that are not UTF-8, where its CSV parser replaces them.
        let fit = match self.input {
            input if record.is_valid => self.reader.read_record(text, input, rows),
            Input::Characters => {
                rows.end_row();
                Fit::Malformed
            }
            _ => self.reader.read_record(text, Input::InvalidBytes, rows),
        };
        match fit {
            Fit::WithUnreadRest => reporter.note(self.syntax.remark_on_unread_rest(), text),
            Fit::Malformed if record.is_valid => {
                reporter.note_malformed(|| self.misfit_cause(text), text);
            }
            _ => {}
        }
        Ok(fit)
    }
}
