//! The files crate's promises, checked against real files and processes.

mod csv_reading;
mod csv_writing;
mod json;
mod listing;
mod recovery;
mod saving;
mod sequence;
mod text;
mod transient;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use firesteel_files::{
    CsvOptions, CsvReader, Error, InputFile, LineReader, Output, Split, StagedPart, Staging,
    Storage,
};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> InputFile {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        list(path).unwrap().remove(0)
    }

    /// Saves one part in `out`.
    fn save(
        &self,
        write: impl FnOnce(Staging) -> Result<StagedPart, Error>,
    ) -> Result<InputFile, Error> {
        let output = begin(self.path("out"))?;
        let part = write(output.staging())?;
        Ok(list(output.commit(vec![part])?)?.remove(0))
    }

    fn names_in(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }
}

fn lines(split: &Split) -> Result<Vec<String>, Error> {
    let (mut reader, mut lines) = (LineReader::open(split)?, Vec::new());
    while reader.read_lines(1000, |line| lines.push(line.to_owned()))? {}
    Ok(lines)
}

fn csv_records<T: DeserializeOwned>(
    file: InputFile,
    options: &CsvOptions,
) -> Result<Vec<T>, Error> {
    let mut records = Vec::new();
    for split in options.splits(vec![file], 7) {
        let mut reader = CsvReader::open(&split, options)?;
        while reader.read(2, &mut records)? {}
    }
    Ok(records)
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Checks for an error that is not worth retrying and says all of `phrases`.
#[track_caller]
fn refused<T: Debug>(outcome: Result<T, Error>, phrases: &[&str]) -> Error {
    let error = outcome.unwrap_err();
    let message = error.to_string();
    assert!(phrases.iter().all(|it| message.contains(it)), "{message}\nlacks one of {phrases:?}");
    assert!(!error.can_retry(), "{message}");
    error
}

fn list(spec: impl AsRef<std::path::Path>) -> Result<Vec<InputFile>, Error> {
    Storage::default().list(spec)
}

fn begin(target: impl AsRef<std::path::Path>) -> Result<Output, Error> {
    Output::begin(&Storage::default(), target)
}
