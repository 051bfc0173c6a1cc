//! Opens and saves files by their paths, as `spark.read` and `DataFrame.write` do.

use std::sync::Arc;

use firesteel_files::Publication;
use firesteel_parser::ast::Read;
use firesteel_parser::command::SaveMode;
use firesteel_tables::{
    DataSource, FileFormat, FileSchema, FormatOptions, SaveRequest, Table, TableContext,
    TableWrite, file_error,
};
use firesteel_types::{Field, Result, analysis};

use super::index::FileIndex;
use super::{FileTable, PartitionRegistry, TableFolder};

/// The source whose tables are folders of one format's files.
pub struct FileSource {
    format: &'static dyn FileFormat,
}

impl FileSource {
    /// Gives `format` listing, partitions, splitting and commits.
    pub fn new(format: &'static dyn FileFormat) -> Self {
        Self { format }
    }
}

impl DataSource for FileSource {
    fn name(&self) -> &str {
        self.format.name()
    }

    fn open(&self, context: &dyn TableContext, read: &Read) -> Result<Arc<dyn Table>> {
        let options = FormatOptions::new(context, self.format, &read.options)?;
        // A bad option is reported before a long listing, and before a missing path.
        self.format.reader(context, &options, &FileSchema::given(Vec::new()))?;

        let given_fields: Option<Vec<Field>> =
            read.schema.as_ref().map(|schema| schema.relaxed().fields().to_vec());
        let declared = given_fields.as_deref().unwrap_or_default();
        let index = FileIndex::of_paths(context, &read.paths, &options, declared)?;

        let names = &options.env.settings;
        names.check_distinct(declared.iter().map(|field| &field.name))?;
        let schema = match given_fields {
            Some(mut fields) => {
                fields.retain(|field| index.partition_named(&field.name).is_none());
                FileSchema::given(fields)
            }
            None => self.format.infer(context, &options, &index.all_files()?)?,
        };
        names.check_distinct(schema.fields.iter().map(|field| &field.name))?;
        Ok(Arc::new(FileTable::new(context, self.format, options, schema, index)?))
    }

    fn save(
        &self,
        context: &dyn TableContext,
        mut request: SaveRequest,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        let path = request.path.as_ref().or(request.options.get("path"));
        let Some(path) = path.filter(|path| !path.is_empty()) else {
            return Err(analysis!("INVALID_OPTIONS", "A save needs a path."));
        };
        let location = context.absolute_path(path)?;
        let ignores_existing = request.mode == SaveMode::Ignore;
        if ignores_existing && context.storage().exists(&location).map_err(file_error)? {
            return Ok(None);
        }

        let data_count = request.fields.len() - request.partition_by.len();
        let partition_fields = request.fields.split_off(data_count);
        let folder = TableFolder {
            format: self.format,
            options: request.options,
            location,
            data_fields: request.fields,
            partition_fields,
            partitions: PartitionRegistry::default(),
        };
        let publication = match request.mode {
            SaveMode::Error | SaveMode::Ignore => Publication::New,
            SaveMode::Append => Publication::Append,
            SaveMode::Overwrite if folder.overwrites_dynamically(context) => {
                Publication::ReplaceWritten
            }
            SaveMode::Overwrite => Publication::replace_whole(),
        };
        let mut write = folder.write(context, publication)?;
        write.yields_to_rival = ignores_existing;
        Ok(Some(Arc::new(write)))
    }

    fn file_format(&self) -> Option<&'static dyn FileFormat> {
        Some(self.format)
    }
}
