//! Gives `delta_kernel` Firesteel's file systems, so that it needs no credentials or threads of its own.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::engine::{arrow_utils, reader_options, writer_options};
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSlice,
    FilteredEngineData, JsonHandler, KernelError, KernelResult, KernelResultIterator,
    KernelResultIteratorStatic, ParquetFooter, ParquetHandler, PredicateRef, StorageHandler,
};
use firesteel_files::{FileStatus, Storage, escaped_uri, is_remote};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use percent_encoding::percent_decode_str;
use url::Url;

const CHECKPOINT_BATCH_ROWS: usize = 8192;

#[derive(Clone)]
pub(crate) struct Kernel {
    pub(super) storage: Storage,
}

pub(super) fn url_of(path: &Path) -> KernelResult<Url> {
    if is_remote(path) {
        return Ok(Url::parse(&escaped_uri(path))?);
    }
    Url::from_file_path(path).map_err(|()| KernelError::invalid_table_location(path.display()))
}

pub(super) fn batch_of(data: Box<dyn EngineData>) -> KernelResult<RecordBatch> {
    Ok(ArrowEngineData::try_from_engine_data(data)?.record_batch().clone())
}

impl Kernel {
    pub(super) fn path_of(&self, url: &Url) -> KernelResult<PathBuf> {
        if url.scheme() == "file" {
            return url.to_file_path().map_err(|()| KernelError::invalid_table_location(url));
        }
        let text = percent_decode_str(url.as_str()).decode_utf8_lossy();
        self.storage.resolve(Path::new(&*text)).map_err(KernelError::generic)
    }

    fn read(&self, url: &Url) -> KernelResult<Bytes> {
        let path = self.path_of(url)?;
        let bytes = self.storage.read_whole(&path).map_err(KernelError::generic)?;
        bytes.map(Bytes::from).ok_or_else(|| KernelError::file_not_found(path.display()))
    }

    /// Decodes one file after another, and names the file in any error.
    fn read_each<Batches>(
        &self,
        files: &[FileMeta],
        decode: impl Fn(Bytes, String) -> KernelResult<Batches> + Send + 'static,
    ) -> FileDataReadResultIterator
    where
        Batches: Iterator<Item = KernelResult<ArrowEngineData>> + Send + 'static,
    {
        let kernel = self.clone();
        let urls: Vec<Url> = files.iter().map(|file| file.location.clone()).collect();
        Box::new(urls.into_iter().flat_map(move |url| {
            let (batches, failure) =
                match kernel.read(&url).and_then(|it| decode(it, url.to_string())) {
                    Ok(batches) => (Some(batches), None),
                    Err(error) => (None, Some(Err(error))),
                };
            batches.into_iter().flatten().chain(failure).map(move |batch| match batch {
                Ok(batch) => Ok(Box::new(batch) as Box<dyn EngineData>),
                Err(error) => Err(KernelError::generic(format!("{url}: {error}"))),
            })
        }))
    }
}

impl Engine for Kernel {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for Kernel {
    fn list_from(&self, start: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let folder = start.join("./")?;
        let files = self.storage.files_in(&self.path_of(&folder)?).map_err(KernelError::generic)?;
        let first_name = start.as_str().rsplit('/').next().unwrap_or_default().to_owned();
        let is_later = move |file: &FileStatus| {
            file.path.file_name().is_some_and(|name| name > first_name.as_str())
        };
        Ok(Box::new(
            files
                .into_iter()
                .filter(is_later)
                .map(|file| Ok(FileMeta::new(url_of(&file.path)?, file.modified_millis, file.len))),
        ))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        let kernel = self.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| {
            let whole = kernel.read(&url)?;
            let Some(range) = range else { return Ok(whole) };
            let part = whole.get(range.start as usize..range.end as usize);
            part.map(|part| whole.slice_ref(part))
                .ok_or_else(|| KernelError::generic(format!("{url} is cut short")))
        })))
    }

    fn put(&self, url: &Url, data: Bytes, overwrite: bool) -> KernelResult<()> {
        let path = self.path_of(url)?;
        if !overwrite {
            let is_created =
                self.storage.create_once(&path, &data).map_err(KernelError::generic)?;
            return if is_created {
                Ok(())
            } else {
                Err(KernelError::FileAlreadyExists(url.to_string()))
            };
        }
        // Hadoop keeps a checksum beside a local file, and would take the new content for damage.
        if !is_remote(&path) {
            let checksum = format!(".{}.crc", path.file_name().unwrap_or_default().display());
            self.storage
                .remove_files(&[path.with_file_name(checksum)])
                .map_err(KernelError::generic)?;
        }
        self.storage.write(&path, &*data).map_err(KernelError::generic)
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        match self.storage.inspect(&self.path_of(url)?) {
            Ok(Some(file)) => {
                Ok(FileMeta::new(url.clone(), file.modified_micros() / 1000, file.len))
            }
            Err(error) if !error.is_missing_input() => Err(KernelError::generic(error)),
            _ => Err(KernelError::file_not_found(url)),
        }
    }

    fn copy_atomic(&self, from: &Url, to: &Url) -> KernelResult<()> {
        self.put(to, self.read(from)?, false)
    }

    fn delete(&self, url: &Url) -> KernelResult<()> {
        self.storage.remove_files(&[self.path_of(url)?]).map_err(KernelError::generic)
    }
}

impl JsonHandler for Kernel {
    fn parse_json(
        &self,
        texts: Box<dyn EngineData>,
        schema: SchemaRef,
    ) -> KernelResult<Box<dyn EngineData>> {
        arrow_utils::parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        let stored_schema = Arc::new(arrow_utils::json_arrow_schema(&schema)?);
        Ok(self.read_each(files, move |bytes, url| {
            if bytes.is_empty() {
                return Err(KernelError::generic("the file is empty"));
            }
            let order = arrow_utils::build_json_reorder_indices(&schema)?;
            let decoder =
                arrow::json::ReaderBuilder::new(stored_schema.clone()).with_coerce_primitive(true);
            let batches = decoder.build(Cursor::new(bytes))?;
            Ok(batches.map(move |batch| arrow_utils::fixup_json_read(batch?, &order, &url)))
        }))
    }

    fn write_json_file(
        &self,
        url: &Url,
        rows: KernelResultIterator<'_, FilteredEngineData>,
        overwrite: bool,
    ) -> KernelResult<u64> {
        let bytes = Bytes::from(arrow_utils::to_json_bytes(rows)?);
        self.put(url, bytes.clone(), overwrite).map(|()| bytes.len() as u64)
    }
}

/// These are only ever checkpoints. A table's rows do not pass through the kernel.
impl ParquetHandler for Kernel {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        Ok(self.read_each(files, move |bytes, url| {
            let footer = ArrowReaderMetadata::load(&bytes, reader_options())?;
            let (order, projection) = arrow_utils::parquet_read_plan(&schema, &footer)?;
            let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer);
            if let Some(projection) = projection {
                builder = builder.with_projection(projection);
            }
            let schema = schema.clone();
            Ok(builder.with_batch_size(CHECKPOINT_BATCH_ROWS).build()?.map(move |batch| {
                arrow_utils::fixup_parquet_read(batch?, &order, None, Some(&url), Some(&schema))
            }))
        }))
    }

    /// Readers take any checkpoint that they find, so it must appear whole.
    fn write_parquet_file(
        &self,
        url: Url,
        batches: KernelResultIteratorStatic<Box<dyn EngineData>>,
    ) -> KernelResult<u64> {
        let mut writer = None;
        for batch in batches {
            let batch = batch_of(batch?)?;
            let writer = match &mut writer {
                Some(writer) => writer,
                None => {
                    let properties =
                        WriterProperties::builder().set_compression(Compression::SNAPPY);
                    let options = writer_options().with_properties(properties.build());
                    writer.insert(ArrowWriter::try_new_with_options(
                        Vec::new(),
                        batch.schema(),
                        options,
                    )?)
                }
            };
            writer.write(&batch)?;
        }
        let writer = writer.ok_or_else(|| KernelError::generic("a checkpoint has no rows"))?;
        let bytes = Bytes::from(writer.into_inner()?);
        self.put(&url, bytes.clone(), false).map(|()| bytes.len() as u64)
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let footer = ArrowReaderMetadata::load(&self.read(&file.location)?, reader_options())?;
        Ok(ParquetFooter {
            schema: Arc::new(StructType::try_from_arrow(footer.schema().as_ref())?),
        })
    }
}
