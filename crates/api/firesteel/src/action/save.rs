//! Actions that write files.
//!
//! Each attempt writes a file of its own, and the job publishes the winners' all at once.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use firesteel_engine::{Code, Site};
use firesteel_files::{CsvWriter, JsonLinesWriter, Output, PartWriter, StagedPart};

use crate::stream::Stream;
use crate::{Compression, CsvOptions, Rdd, Record, Result, Shared};

type WritePart<S, T> = fn(&S, PartWriter, Stream<T>) -> Result<StagedPart>;

impl<T: Record> Rdd<T> {
    /// Writes a record on each line, in a file `part-*` for each partition, with `_SUCCESS`.
    ///
    /// `folder` must not exist. It appears whole when the job succeeds, and otherwise not at all.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let scratch = tempfile::tempdir()?;
    /// # let folder = scratch.path().join("numbers");
    /// cx.range(0..4, 2).save_as_text_file(&folder)?;
    /// assert_eq!(std::fs::read_to_string(folder.join("part-00001"))?, "2\n3\n");
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn save_as_text_file(&self, folder: impl AsRef<Path>) -> Result<()>
    where
        T: Display,
    {
        self.save_text(Site::here("save_as_text_file"), folder.as_ref(), Compression::None)
    }

    /// [`save_as_text_file`](Self::save_as_text_file), with each file compressed.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let scratch = tempfile::tempdir()?;
    /// # let folder = scratch.path().join("numbers");
    /// cx.range(0..2, 1).save_as_compressed_text_file(&folder, firesteel::Compression::Gzip)?;
    /// assert_eq!(cx.text_file(folder.join("part-00000.gz"))?.collect()?, ["0", "1"]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn save_as_compressed_text_file(
        &self,
        folder: impl AsRef<Path>,
        compression: Compression,
    ) -> Result<()>
    where
        T: Display,
    {
        self.save_text(Site::here("save_as_compressed_text_file"), folder.as_ref(), compression)
    }

    /// [`save_as_text_file`](Self::save_as_text_file), as CSV that [`csv_file`](crate::Context::csv_file)
    /// reads back with the same options.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let scratch = tempfile::tempdir()?;
    /// # let folder = scratch.path().join("pairs");
    /// let options = firesteel::CsvOptions::new().header(false);
    /// cx.parallelize([(1, "a,b".to_owned())], 1).save_as_csv(&folder, options)?;
    /// assert_eq!(std::fs::read_to_string(folder.join("part-00000.csv"))?, "1,\"a,b\"\n");
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn save_as_csv(&self, folder: impl AsRef<Path>, options: CsvOptions) -> Result<()> {
        let files = (".csv", Compression::None);
        self.save(
            Site::here("save_as_csv"),
            folder.as_ref(),
            files,
            options,
            |options, part, input| {
                let mut writer = CsvWriter::new(part, options);
                input.for_each_batch(|batch| {
                    Ok(batch.iter().try_for_each(|row| writer.write(row))?)
                })?;
                Ok(writer.finish()?)
            },
        )
    }

    /// [`save_as_text_file`](Self::save_as_text_file), with each record as JSON.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let scratch = tempfile::tempdir()?;
    /// # let folder = scratch.path().join("pairs");
    /// cx.parallelize([(1, Some('a')), (2, None)], 1).save_as_json_lines(&folder)?;
    /// assert_eq!(std::fs::read_to_string(folder.join("part-00000.jsonl"))?, "[1,\"a\"]\n[2,null]\n");
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn save_as_json_lines(&self, folder: impl AsRef<Path>) -> Result<()> {
        let files = (".jsonl", Compression::None);
        self.save(
            Site::here("save_as_json_lines"),
            folder.as_ref(),
            files,
            (),
            |(), part, input| {
                let mut writer = JsonLinesWriter::new(part);
                input.for_each_batch(|batch| {
                    Ok(batch.iter().try_for_each(|row| writer.write(row))?)
                })?;
                Ok(writer.finish()?)
            },
        )
    }

    fn save_text(&self, site: Site, folder: &Path, compression: Compression) -> Result<()>
    where
        T: Display,
    {
        self.save(site, folder, ("", compression), (), |(), mut part, input| {
            input.for_each_batch(|batch| {
                Ok(batch.iter().try_for_each(|line| writeln!(part, "{line}"))?)
            })?;
            Ok(part.finish()?)
        })
    }

    fn save<S: Shared>(
        &self,
        site: Site,
        folder: &Path,
        (extension, compression): (&str, Compression),
        options: S,
        write: WritePart<S, T>,
    ) -> Result<()> {
        let output = Output::begin(self.cx.driver().storage(), folder)?;
        let state = (output.staging(), extension.to_owned(), compression, options, Code(write));
        let parts = self.job(site).run(state, |shipped, scope, input| {
            let (staging, extension, compression, options, Code(write)) = &**shipped;
            let attempt = scope.task().id();
            write(
                options,
                staging.create(scope.partition(), attempt, extension, *compression)?,
                input,
            )
        })?;
        output.commit(parts)?;
        Ok(())
    }
}
