//! `firesteel history`: the same pages, from a folder of event logs.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use firesteel_files::{Entry, InputFile, Storage, decompress, is_remote};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::model::{Model, Status};
use crate::server::{Applications, Refusal, Server, ServerOptions};
use crate::{api, log, views};

/// How many replayed applications stay in memory.
const KEPT: usize = 4;

/// A folder of event logs. It is listed anew for each look, so running applications show too.
pub struct History {
    storage: Storage,
    folder: PathBuf,
    models: Mutex<VecDeque<(InputFile, Arc<Model>)>>,
    /// Each log's row in the list, and its answer in Spark's API.
    summaries: Mutex<BTreeMap<PathBuf, (InputFile, [Value; 2])>>,
}

impl History {
    /// Serves the logs in `folder`, which may be a URI.
    pub fn serve(storage: Storage, folder: &Path, options: ServerOptions) -> io::Result<Server> {
        let folder = storage.resolve(folder)?;
        if storage.inspect(&folder)?.is_some() {
            return Err(io::Error::other(format!(
                "{} is a file; name the folder that it is in",
                folder.display()
            )));
        }
        Server::start(
            options,
            Arc::new(Self {
                storage,
                folder,
                models: Mutex::default(),
                summaries: Mutex::default(),
            }),
        )
    }

    /// By application id, which is a log's name before `.jsonl`. A log may be compressed.
    fn logs(&self) -> io::Result<BTreeMap<String, InputFile>> {
        let files: Vec<_> = if is_remote(&self.folder) {
            self.storage.remote_entries(&self.folder)?.into_iter().filter_map(Entry::file).collect()
        } else {
            let paths = std::fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
            paths.filter_map(|path| self.storage.inspect(&path).ok()?).collect()
        };
        let named = |file: InputFile| {
            let name = file.path.file_name()?.to_str()?;
            let (id, _compression) = name.rsplit_once(&format!(".{}", log::EXTENSION))?;
            (!name.starts_with('.')).then(|| (id.to_owned(), file.clone()))
        };
        Ok(files.into_iter().filter_map(named).collect())
    }

    fn replayed(&self, file: &InputFile) -> io::Result<Arc<Model>> {
        let mut models = self.models.lock();
        if let Some((_, model)) = models.iter().find(|(known, _)| known == file) {
            return Ok(model.clone());
        }
        let model = Arc::new(replay(file)?);
        // Its driver may die without changing the file.
        if model.is_log_growing {
            return Ok(model);
        }
        models.retain(|(known, _)| known.path != file.path);
        models.truncate(KEPT - 1);
        models.push_front((file.clone(), model.clone()));
        Ok(model)
    }

    fn summary(&self, id: &str, file: &InputFile) -> [Value; 2] {
        if let Some((_, summary)) =
            self.summaries.lock().get(&file.path).filter(|(known, _)| known == file)
        {
            return summary.clone();
        }
        let mut summary = match replay(file) {
            Ok(model) => [views::application(&model), api::application(&model)],
            Err(error) => [json!({"error": error.to_string()}), Value::Null],
        };
        summary.iter_mut().filter(|it| it.is_object()).for_each(|it| it["id"] = id.into());
        if summary[0]["running"] != true {
            self.summaries.lock().insert(file.path.clone(), (file.clone(), summary.clone()));
        }
        summary
    }
}

impl Applications for History {
    fn list(&self) -> Result<Vec<[Value; 2]>, Refusal> {
        let logs = self.logs().map_err(Refusal::failed)?;
        self.summaries.lock().retain(|path, _| logs.values().any(|file| file.path == *path));
        let mut all = Vec::from_iter(logs.iter().map(|(id, file)| self.summary(id, file)));
        all.sort_by_key(|[row, _]| std::cmp::Reverse(row["started"].as_u64()));
        Ok(all)
    }

    fn look(&self, id: &str, see: &mut dyn FnMut(&Model)) -> Result<(), Refusal> {
        let logs = self.logs().map_err(Refusal::failed)?;
        let file =
            logs.get(id).ok_or_else(|| Refusal::missing(format!("there is no log of {id}")))?;
        see(&*self.replayed(file).map_err(Refusal::failed)?);
        Ok(())
    }
}

fn replay(file: &InputFile) -> io::Result<Model> {
    let mut model = Model::default();
    // A local log may still be growing, which a listed file must not.
    let is_plain =
        !is_remote(&file.path) && file.path.extension().is_some_and(|it| it == log::EXTENSION);
    model.is_log_growing = is_plain && log::is_being_written(&file.path);
    let mut fold = || {
        let input =
            if is_plain { Box::new(std::fs::File::open(&file.path)?) } else { decompress(file)? };
        log::read(BufReader::with_capacity(1 << 16, input), |event| model.fold(event))
    };
    let named = |error| io::Error::other(format!("{}: {error}", file.path.display()));
    model.damaged_lines = fold().map_err(named)?;
    if model.is_log_growing {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let running_for = now.saturating_sub(Duration::from_millis(model.application.started));
        model.now = model.now.max(running_for.as_micros() as u64);
    } else {
        model.abandon(
            Status::Unknown,
            "The log ends here: the driver was killed, or is still running.",
        );
    }
    Ok(model)
}
