//! Datasets from files.

use std::path::{Path, PathBuf};

use firesteel_engine::{Scope, Site, Task};
use firesteel_files::{CsvReader, InputFile, JsonLinesReader, LineReader, Split};

use crate::stream::{Batch, Producer, Stream};
use crate::{Context, CsvOptions, Rdd, Record, Result};

/// A reused line gives back a buffer larger than this.
const LONGEST_KEPT_LINE: usize = 16 << 10;

impl Context {
    /// The lines of text files, without their ends.
    ///
    /// `paths` is a file, a folder, a glob, or several of those with commas between. Large files
    /// are split at line ends; `.gz`, `.bz2` and `.zst` files are decompressed, one task each.
    /// Lines are lent from reused buffers, so [`filter`](Rdd::filter) and [`map_ref`](Rdd::map_ref)
    /// allocate nothing for them.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// std::fs::write(folder.join("app.log"), "INFO up\r\nERROR down")?;
    /// assert_eq!(cx.text_file(folder.join("*.log"))?.collect()?, ["INFO up", "ERROR down"]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn text_file(&self, paths: impl AsRef<Path>) -> Result<Rdd<String>> {
        let splits = firesteel_files::split(
            self.driver().storage().list(paths)?,
            self.default_parallelism(),
        );
        self.define_splits(Site::here("text_file"), (), &splits, |_, split: Split, scope| {
            let (reader, task) = (LineReader::open(&split)?, scope.task().clone());
            Ok(Stream::new(scope, Lines { reader, lines: Vec::new(), task }))
        })
    }

    /// Each file's path and its whole text.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// std::fs::write(folder.join("a.txt"), "one\ntwo\n")?;
    /// assert_eq!(cx.whole_text_files(folder)?.collect()?, [(folder.join("a.txt"), "one\ntwo\n".into())]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn whole_text_files(&self, paths: impl AsRef<Path>) -> Result<Rdd<(PathBuf, String)>> {
        let groups = firesteel_files::group(
            self.driver().storage().list(paths)?,
            self.default_parallelism(),
        );
        self.define_groups(Site::here("whole_text_files"), &groups, |_, files, scope| {
            Ok(each_file(scope, files, firesteel_files::read_text))
        })
    }

    /// Each file's path and its bytes.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// std::fs::write(folder.join("a.bin"), [0, 255])?;
    /// assert_eq!(cx.binary_files(folder)?.values().collect()?, [[0, 255]]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn binary_files(&self, paths: impl AsRef<Path>) -> Result<Rdd<(PathBuf, Vec<u8>)>> {
        let groups = firesteel_files::group(
            self.driver().storage().list(paths)?,
            self.default_parallelism(),
        );
        self.define_groups(Site::here("binary_files"), &groups, |_, files, scope| {
            Ok(each_file(scope, files, firesteel_files::read_bytes))
        })
    }

    /// The rows of CSV files, as records. A row that does not fit fails the job with its place.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("sales.csv");
    /// #[derive(Clone, serde::Serialize, serde::Deserialize)]
    /// struct Sale {
    ///     item: String,
    ///     price: f64,
    /// }
    ///
    /// std::fs::write(&path, "Item;Price\ntea;2.5\nrice;4\n")?;
    /// let sales = cx.csv_file::<Sale>(&path, firesteel::CsvOptions::new())?;
    /// assert_eq!(sales.map(|sale| sale.price).sum()?, 6.5);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn csv_file<T: Record>(
        &self,
        paths: impl AsRef<Path>,
        options: CsvOptions,
    ) -> Result<Rdd<T>> {
        let splits =
            options.splits(self.driver().storage().list(paths)?, self.default_parallelism());
        self.define_splits(Site::here("csv_file"), options, &splits, |options, split, scope| {
            let mut reader = CsvReader::open(&split, options)?;
            Ok(typed(scope, move |limit, rows| reader.read(limit, rows)))
        })
    }

    /// The lines of JSON Lines files, as records. A line that does not fit fails the job with its
    /// place.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("points.jsonl");
    /// std::fs::write(&path, "[1, 2]\n[3, 4]\n")?;
    /// assert_eq!(cx.json_lines_file::<(u8, u8)>(&path)?.collect()?, [(1, 2), (3, 4)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn json_lines_file<T: Record>(&self, paths: impl AsRef<Path>) -> Result<Rdd<T>> {
        let splits = firesteel_files::split(
            self.driver().storage().list(paths)?,
            self.default_parallelism(),
        );
        self.define_splits(Site::here("json_lines_file"), (), &splits, |_, split, scope| {
            let mut reader = JsonLinesReader::open(&split)?;
            Ok(typed(scope, move |limit, rows| reader.read(limit, rows)))
        })
    }
}

struct Lines {
    reader: LineReader,
    lines: Vec<String>,
    task: Task,
}

impl Producer<String> for Lines {
    fn next(&mut self, limit: usize) -> Result<Option<Batch<'_, String>>> {
        if self.lines.len() < limit {
            self.lines.resize_with(limit, String::new);
        }
        let (lines, mut filled) = (&mut self.lines, 0);
        let more = self.reader.read_lines(limit, |text| {
            let line = &mut lines[filled];
            if line.capacity() > LONGEST_KEPT_LINE {
                *line = String::new();
            }
            line.clear();
            line.push_str(text);
            filled += 1;
        })?;
        self.task.count_records(filled);
        Ok(more.then(|| Batch::Lent(&lines[..filled])))
    }

    fn skip(&mut self, limit: usize) -> Result<usize> {
        let skipped = self.reader.skip_lines(limit)?;
        self.task.count_records(skipped);
        Ok(skipped)
    }
}

fn each_file<C: Record>(
    scope: &Scope,
    files: Vec<InputFile>,
    read: fn(&InputFile) -> Result<C, firesteel_files::Error>,
) -> Stream<(PathBuf, C)> {
    let mut files = files.into_iter();
    Stream::counted(scope, move |_| {
        let Some(file) = files.next() else { return Ok(None) };
        let content = read(&file)?;
        Ok(Some(vec![(file.path, content)]))
    })
}

fn typed<T: Record>(
    scope: &Scope,
    mut read: impl FnMut(usize, &mut Vec<T>) -> Result<bool, firesteel_files::Error> + 'static,
) -> Stream<T> {
    Stream::counted(scope, move |limit| {
        let mut rows = Vec::new();
        let more = read(limit, &mut rows)?;
        Ok((more || !rows.is_empty()).then_some(rows))
    })
}
