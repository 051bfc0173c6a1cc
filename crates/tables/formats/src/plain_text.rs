//! The format `text`, in which each line, or each whole file, is a row's one value.

use arrow::array::{AsArray, StructArray};
use firesteel_files::InputFile;
use firesteel_functions::formats::{ColumnBuilder, Conventions, Fit};
use firesteel_tables::{FileSchema, FormatOptions};
use firesteel_types::{Field, Result, Type, analysis};

use crate::text::inference::Sample;
use crate::text::records::{ByteOrderMark, Document, Record, Records};
use crate::text::rows::Reporter;
use crate::text::{Charset, DecodeRequest, LineWriter, RecordDecoder, Syntax, unfit_column};

pub(crate) struct PlainText {
    is_whole_text: bool,
}

impl Syntax for PlainText {
    const NAME: &'static str = "text";
    type Decoder = Self;

    fn new(options: &FormatOptions) -> Result<Self> {
        Ok(Self { is_whole_text: options.chosen().flag("wholetext", false)? })
    }

    fn conventions(&self) -> Option<&Conventions> {
        None
    }

    fn check_fields(&self, fields: &[Field]) -> Result<()> {
        match fields {
            [only] if only.ty != Type::String => Err(unfit_column::<Self>(only)),
            [] | [_] => Ok(()),
            _ => Err(analysis!(
                "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                "A text file has one column, not {}.",
                fields.len()
            )),
        }
    }

    fn is_by_lines(&self) -> bool {
        !self.is_whole_text
    }

    fn open_document(
        &self,
        file: &InputFile,
        charset: Charset,
        _: &[Field],
    ) -> Result<Box<dyn Records>> {
        Ok(Box::new(Document::open(file, charset, ByteOrderMark::Kept)?))
    }

    fn decoder(self, _: &DecodeRequest<'_>) -> Result<Self> {
        Ok(self)
    }

    fn infer(&self, _: &Sample<'_>) -> Result<FileSchema> {
        Ok(FileSchema::given(vec![Field::new("value", Type::String, true)]))
    }

    fn extension(&self) -> Result<String> {
        Ok("txt".to_owned())
    }

    fn encode(&self, rows: &StructArray, _: &Type, lines: &mut LineWriter) -> Result<()> {
        let texts = rows.column(0).as_string::<i32>();
        texts.iter().try_for_each(|text| lines.write_text(text.unwrap_or_default()))
    }
}

impl RecordDecoder for PlainText {
    #[inline]
    fn decode(
        &mut self,
        record: &mut Record<'_>,
        rows: &mut ColumnBuilder,
        _: &mut Reporter,
    ) -> Result<Fit> {
        // A query that only counts the lines wants no column.
        if let [column] = rows.fields() {
            column.push_bytes(record.text.as_bytes());
        }
        rows.end_row();
        Ok(Fit::Whole)
    }
}
