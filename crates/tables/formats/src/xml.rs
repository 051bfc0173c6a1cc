//! The format `xml`, in which each element that has the row tag is a row.

use arrow::array::{Array, StructArray};
use firesteel_files::InputFile;
use firesteel_functions::formats::xml::Xml;
use firesteel_functions::formats::{ColumnBuilder, Conventions, Fit};
use firesteel_functions::value_at;
use firesteel_tables::{FileSchema, FormatOptions};
use firesteel_types::{Field, Result, Type, analysis};

use crate::text::advice::ANY_MISFIT;
use crate::text::documents::DocumentFindings;
use crate::text::inference::{Header, Inferable, Sample};
use crate::text::records::{ByteOrderMark, Document, Record, Records, Visit};
use crate::text::rows::Reporter;
use crate::text::{Charset, DecodeRequest, LineWriter, RecordDecoder, Syntax};

const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;

pub(crate) struct XmlSyntax {
    xml: Xml,
    has_row_tag: bool,
    root_tag: String,
}

impl Syntax for XmlSyntax {
    const NAME: &'static str = "xml";
    type Decoder = XmlDecoder;

    fn new(options: &FormatOptions) -> Result<Self> {
        Ok(Self {
            xml: Xml::new(&options.values, &options.env)?,
            has_row_tag: options.chosen().text("rowTag").is_some(),
            root_tag: options.chosen().text("rootTag").unwrap_or("ROWS").to_owned(),
        })
    }

    fn conventions(&self) -> Option<&Conventions> {
        Some(&self.xml.conventions)
    }

    fn is_by_lines(&self) -> bool {
        false
    }

    fn open_document(
        &self,
        file: &InputFile,
        charset: Charset,
        _: &[Field],
    ) -> Result<Box<dyn Records>> {
        let document = Document::open(file, charset, ByteOrderMark::Removed)?;
        if !self.has_row_tag {
            return Err(analysis!("XML_ROW_TAG_MISSING", "XML files need the option rowTag."));
        }
        Ok(Box::new(RowElements { document, xml: self.xml.clone() }))
    }

    fn decoder(self, request: &DecodeRequest<'_>) -> Result<XmlDecoder> {
        Ok(XmlDecoder { xml: self.xml, wanted: request.wanted.clone() })
    }

    fn infer(&self, sample: &Sample<'_>) -> Result<FileSchema> {
        let place = sample.place::<Self>()?;
        let findings = sample.findings(self, Header::None)?;
        Ok(sample.conclude(findings.fields(false), &place, findings.fault.message(), &[]))
    }

    fn first_line(&self, _: &[Field]) -> Option<String> {
        Some(format!("{DECLARATION}\n<{}>", self.root_tag))
    }

    fn encode(&self, rows: &StructArray, schema: &Type, lines: &mut LineWriter) -> Result<()> {
        for row in 0..rows.len() {
            let mut element = String::new();
            self.xml.write(&mut element, &self.xml.row_tag, &value_at(rows, row), schema, 1);
            // The element ends in a line break, and the file has its own.
            element.pop();
            lines.write_text(&element)?;
        }
        Ok(())
    }

    fn last_line(&self) -> Option<String> {
        Some(format!("</{}>", self.root_tag))
    }
}

impl Inferable for XmlSyntax {
    type Findings = DocumentFindings;
    type Progress = DocumentFindings;

    fn examine(
        &self,
        findings: &mut DocumentFindings,
        record: Record<'_>,
        place: &str,
    ) -> Result<()> {
        let merge = |known: &Type, found: &Type| self.xml.merge(known, found);
        match self.xml.record_type(record.text)? {
            Some(ty) => findings.add(ty, &merge),
            None => {
                let cause = format!("the XML is not well formed; {ANY_MISFIT}");
                findings.add_corrupt(&self.xml.conventions, &record, place, &cause, &merge)
            }
        }
    }

    fn findings(&self, findings: DocumentFindings) -> Result<DocumentFindings> {
        Ok(findings)
    }

    fn merge(&self, findings: &mut DocumentFindings, later: DocumentFindings) {
        findings.merge(later, &|known, found| self.xml.merge(known, found));
    }
}

/// The elements of a document that have the row tag.
struct RowElements {
    document: Document,
    xml: Xml,
}

impl Records for RowElements {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        self.document.read(&mut |whole| {
            for element in self.xml.records(whole.text)? {
                let is_valid = whole.is_valid || !element.contains(char::REPLACEMENT_CHARACTER);
                visit(Record::new(element, is_valid))?;
            }
            Ok(())
        })
    }
}

pub(crate) struct XmlDecoder {
    xml: Xml,
    wanted: Type,
}

impl RecordDecoder for XmlDecoder {
    fn decode(
        &mut self,
        record: &mut Record<'_>,
        rows: &mut ColumnBuilder,
        reporter: &mut Reporter,
    ) -> Result<Fit> {
        let fit = self.xml.read(record.text, &self.wanted, rows)?;
        if fit == Fit::Malformed {
            reporter.note_malformed(|| ANY_MISFIT.to_owned(), record.text);
        }
        Ok(fit)
    }
}
