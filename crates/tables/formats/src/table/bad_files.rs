//! What happens when a file cannot be read: an error that names it, or a warning.

use firesteel_files::InputFile;
use firesteel_tables::batches::{Batches, check_cancelled, listed};
use firesteel_tables::{FormatOptions, NotesId, SessionSettings};
use firesteel_types::{Error, Result, runtime};
use serde::{Deserialize, Serialize};

const IGNORE_CORRUPT: &str = "ignoreCorruptFiles";
const IGNORE_MISSING: &str = "ignoreMissingFiles";

/// Which files the user has asked to have skipped.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct BadFilePolicy {
    pub(crate) skips_corrupt: bool,
    pub(crate) skips_missing: bool,
}

impl BadFilePolicy {
    /// An option overrides the setting of the same name.
    pub(crate) fn new(settings: &dyn SessionSettings, options: &FormatOptions) -> Result<Self> {
        let flag = |name: &str| {
            let default = settings.flag(&format!("spark.sql.files.{name}"))?;
            options.chosen().flag(name, default)
        };
        Ok(Self { skips_corrupt: flag(IGNORE_CORRUPT)?, skips_missing: flag(IGNORE_MISSING)? })
    }

    /// Names `file` in any error of `opened`, or ends its batches there if the rest is to be skipped.
    pub(crate) fn guard(
        self,
        file: &InputFile,
        notes: NotesId,
        opened: Result<Batches>,
    ) -> Result<Batches> {
        let batches = match opened {
            Ok(batches) => batches,
            Err(error) => {
                self.skip_or_fail(file, Some(notes), error)?;
                return Ok(listed(Vec::new()));
            }
        };
        let file = file.clone();
        Ok(Box::new(batches.map_while(move |batch| match batch {
            Ok(batch) => Some(Ok(batch)),
            Err(error) => self.skip_or_fail(&file, Some(notes), error).err().map(Err),
        })))
    }

    /// Succeeds if the rest of `file` is to be skipped after `error`. In a task, `notes` hears of it.
    pub(crate) fn skip_or_fail(
        self,
        file: &InputFile,
        notes: Option<NotesId>,
        error: Error,
    ) -> Result<()> {
        // A reader that stops because its task was killed has found nothing wrong with the file.
        check_cancelled()?;
        let path = file.path.display();
        let unreadable = || runtime!("FAILED_READ_FILE.NO_HINT", "Cannot read {path}: {error}");
        let option = match file.open() {
            Err(cause) if cause.is_missing_input() => {
                if !self.skips_missing {
                    let class = "FAILED_READ_FILE.FILE_NOT_EXIST";
                    return Err(runtime!(class, "Cannot read {path}: {}", error.message()));
                }
                IGNORE_MISSING
            }
            Ok(_) if self.skips_corrupt && error.class().is_empty() => IGNORE_CORRUPT,
            // A file that cannot be opened is not corrupt, and an error with a class is about values.
            _ => return Err(unreadable()),
        };
        if let Some(notes) = notes {
            let remark = format!(
                "could not be read, so {option} skipped every record from there to the end of the file"
            );
            notes.add(&remark, || format!("{path}: {}", error.message()));
        }
        Ok(())
    }
}
