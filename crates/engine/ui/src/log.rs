//! The event log. Its first line is `{"format":"firesteel-event-log","version":2}`. Each other line
//! is a JSON array of the microseconds since the start and an [`EventKind`].
//!
//! Version 2 added the plans of running queries, and a query's status. Version 1 still opens.

use std::env;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use firesteel_files::{Storage, is_remote};
use serde_json::{Value, json};

use crate::events::{Event, EventKind};

/// The version of the event logs that this release writes.
const EVENT_LOG_VERSION: u64 = 2;
pub(crate) const EXTENSION: &str = "jsonl";
const FORMAT: &str = "firesteel-event-log";
const UPLOAD_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct Writer {
    file: BufWriter<File>,
    path: PathBuf,
    /// A remote file cannot be read while it is written, so it is replaced now and then.
    remote: Option<(Storage, PathBuf, Instant)>,
    has_news: bool,
}

impl Writer {
    pub(crate) fn create(storage: &Storage, folder: &Path, application: &str) -> io::Result<Self> {
        let (folder, name) = (storage.resolve(folder)?, format!("{application}.{EXTENSION}"));
        let remote =
            is_remote(&folder).then(|| (storage.clone(), folder.join(&name), Instant::now()));
        let local = if remote.is_some() { env::temp_dir() } else { folder };
        fs::create_dir_all(&local)?;
        let path = local.join(name);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        // A file system without locks loses only the knowledge that the application is running.
        let _ = file.lock();
        let mut writer =
            Self { file: BufWriter::with_capacity(1 << 16, file), path, remote, has_news: true };
        writeln!(writer.file, "{}", json!({"format": FORMAT, "version": EVENT_LOG_VERSION}))?;
        writer.flush(true).map(|()| writer)
    }

    pub(crate) fn append(&mut self, event: &Event) -> io::Result<()> {
        if !is_logged(&event.kind) {
            return Ok(());
        }
        self.has_news = true;
        serde_json::to_writer(&mut self.file, &(event.at.as_micros() as u64, &event.kind))?;
        self.file.write_all(b"\n")
    }

    /// Whether the remote copy lacks something.
    pub(crate) fn is_behind(&self) -> bool {
        self.remote.is_some() && self.has_news
    }

    pub(crate) fn flush(&mut self, is_urgent: bool) -> io::Result<()> {
        self.file.flush()?;
        let is_due = |(_, _, due): &&mut (_, _, Instant)| is_urgent || *due <= Instant::now();
        if let Some((storage, target, due)) =
            self.remote.as_mut().filter(is_due).filter(|_| self.has_news)
        {
            let started = Instant::now();
            storage.write(target, File::open(&self.path)?)?;
            (*due, self.has_news) =
                (Instant::now() + UPLOAD_EVERY.max(started.elapsed() * 20), false);
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.remote.is_some() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// A log must not grow with the time that a query takes, nor with the square of its size. So it
/// leaves out the running readings and most replanning: the query's end has the last of both.
fn is_logged(event: &EventKind) -> bool {
    match event {
        EventKind::QueryMeasured { .. } => false,
        EventKind::QueryPlanned { revision, .. } => revision.is_power_of_two(),
        _ => true,
    }
}

/// Whether a driver is writing this local log. It holds a lock on the file until it stops or dies.
pub(crate) fn is_being_written(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Passes on each event, and returns how many lines were damaged. A last line that was cut off is
/// not among them, since it may be on its way.
pub(crate) fn read(mut input: impl BufRead, mut visit: impl FnMut(Event)) -> io::Result<u64> {
    let mut line = Vec::new();
    io::Read::take(&mut input, 1000).read_until(b'\n', &mut line)?;
    let header: Value = serde_json::from_slice(&line).unwrap_or_default();
    if header["format"] != FORMAT {
        let whose =
            if line.windows(13).any(|it| it == b"SparkListener") { ", but Spark's" } else { "" };
        return Err(io::Error::other(format!("it is not a Firesteel event log{whose}")));
    }
    if !matches!(header["version"].as_u64(), Some(1..=EVENT_LOG_VERSION)) {
        let version = &header["version"];
        return Err(io::Error::other(format!(
            "it has format version {version}; open it with a newer Firesteel"
        )));
    }
    let mut damaged_lines = 0;
    loop {
        line.clear();
        input.read_until(b'\n', &mut line)?;
        match serde_json::from_slice::<(u64, EventKind)>(&line) {
            Ok((at, kind)) => visit(Event { at: Duration::from_micros(at), kind }),
            Err(_) if !line.ends_with(b"\n") => return Ok(damaged_lines),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) => damaged_lines += 1,
        }
    }
}
