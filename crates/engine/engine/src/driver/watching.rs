//! What the driver tells the UI and the event log, and what the UI may ask of it.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, SystemTime};
use std::{env, process};

use firesteel_cluster::{Master, host_name};
use firesteel_files::Storage;
use firesteel_scheduler::{Event, ExecutorId, JobId};
use firesteel_ui::{Controls, History, Monitor, MonitorOptions, Server};

use super::{Core, Driver};
use crate::config::{Settings, redacted};
use crate::events::{self, Application, EventKind};
use crate::protocol::{Chore, ToExecutor};
use crate::{Config, Error, ErrorKind, Result, log};

const TIME_FOR_A_LOG: Duration = Duration::from_secs(5);
/// A shorter value, such as `true`, would be found in texts that have nothing to do with it.
const LEAST_SECRET_BYTES: usize = 6;

/// The values of the settings and variables that look secret, longest first.
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn of(config: &Config) -> Self {
        let variables = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_STORAGE_ACCOUNT_KEY"];
        let settings = config.entries().filter(|(key, value)| redacted(key, value) != *value);
        let mut values = Vec::from_iter(settings.map(|(_, value)| value.to_owned()));
        values.extend(variables.iter().filter_map(|name| env::var(name).ok()));
        values.retain(|value| value.len() >= LEAST_SECRET_BYTES);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values)
    }

    pub(super) fn removed_from(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "(redacted)"))
    }
}

impl Driver {
    /// Everything that happens from now on. Events wait in the channel until they are read.
    pub fn events(&self) -> mpsc::Receiver<events::Event> {
        let (sender, receiver) = mpsc::channel();
        self.core.state.lock().watchers.push(sender);
        receiver
    }

    /// What the UI shows.
    pub fn monitor(&self) -> &Monitor {
        &self.core.monitor
    }

    /// Reports something that only a front end knows of.
    pub fn announce(&self, event: EventKind) {
        self.core.state.lock().announce(&self.core, event);
    }

    /// A number that no other query has.
    pub fn new_query_id(&self) -> u64 {
        self.core.next_query.fetch_add(1, Ordering::Relaxed)
    }

    /// `text`, fit to be shown and stored.
    pub fn without_secrets(&self, text: &str) -> String {
        self.core.secrets.removed_from(text)
    }
}

/// Serves the event logs in `folder`, on the address that the `spark.ui.*` keys give.
pub fn serve_history(config: &Config, folder: &Path) -> Result<Server> {
    let storage = Storage::new(config.under("spark.hadoop."));
    History::serve(storage, folder, config.ui_server()?)
        .map_err(|error| Error::new(ErrorKind::Io, error))
}

pub(super) fn application(config: &Config, settings: &Settings) -> Application {
    let kind = if matches!(settings.master, Master::Local { .. }) { "local" } else { "app" };
    let program = || Some(env::current_exe().ok()?.file_name()?.to_string_lossy().into_owned());
    let master = ("spark.master", config.get("spark.master").unwrap_or_default());
    let entries = [master].into_iter().chain(config.entries().filter(|(key, _)| *key != master.0));
    let runtime = [
        ("Firesteel", env!("CARGO_PKG_VERSION").to_owned()),
        ("Platform", format!("{} {}", env::consts::OS, env::consts::ARCH)),
        ("Driver", format!("process {} on {}", process::id(), host_name())),
        ("Working folder", env::current_dir().unwrap_or_default().display().to_string()),
    ];
    Application {
        id: format!("{kind}-{}", settings.executor.application_id),
        name: config.get("spark.app.name").map(str::to_owned).or_else(program).unwrap_or_default(),
        user: ["SPARK_USER", "USER", "LOGNAME"]
            .iter()
            .find_map(|it| env::var(it).ok())
            .unwrap_or_default(),
        started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
        settings: entries.map(|(key, value)| (key.into(), redacted(key, value).into())).collect(),
        runtime: runtime.map(|(name, value)| (name.to_owned(), value)).into(),
    }
}

pub(super) fn start(core: &Arc<Core>, id: &str) -> Result<()> {
    let config = &core.config;
    config.get("spark.log.level").map(log::set_level).transpose()?;
    config.check_ui_limits()?;
    let folder = config.get("spark.eventLog.dir").unwrap_or_default();
    let options = MonitorOptions {
        server: config.flag("spark.ui.enabled")?.then(|| config.ui_server()).transpose()?,
        log: config.flag("spark.eventLog.enabled")?.then(|| (core.storage.clone(), folder.into())),
        shows_progress: config.flag("spark.ui.showConsoleProgress")?,
    };
    let started = core.monitor.start(id, options, Box::new(Remote(Arc::downgrade(core))));
    started.map_err(|error| Error::new(ErrorKind::Io, error))?;
    if let Some(url) = core.monitor.url() {
        log::info(format_args!("the UI is at {}", url.split('?').next().unwrap_or_default()));
    }
    Ok(())
}

struct Remote(Weak<Core>);

impl Controls for Remote {
    fn cancel(&self, job: u64) {
        if let Some(core) = self.0.upgrade() {
            core.handle(Event::Cancel {
                job: JobId(job),
                reason: "a user asked for that in the UI".into(),
            });
        }
    }

    fn log_of(&self, executor: u64) -> String {
        let Some(core) = self.0.upgrade() else { return "The application has ended.".into() };
        if !core.settings.master.is_remote() {
            return "This executor writes to the driver's own standard output and error.".into();
        }
        match core.ask_for_log(ExecutorId(executor)) {
            Some(Some(text)) => core.secrets.removed_from(&text),
            Some(None) => "Its cluster keeps this executor's output: use `kubectl logs`.".into(),
            None => "This executor has gone, or does not answer.".into(),
        }
    }

    fn warn(&self, message: &str) {
        log::warn(message);
    }
}

impl Core {
    fn ask_for_log(&self, executor: ExecutorId) -> Option<Option<String>> {
        let (sender, answer) = mpsc::channel();
        let mut state = self.state.lock();
        state.links.get(&executor)?;
        let request = state.next_request;
        state.next_request += 1;
        state.log_requests.insert(request, sender);
        state.tell(executor, ToExecutor::Chore(Chore::SendLog { request }));
        drop(state);
        let answer = answer.recv_timeout(TIME_FOR_A_LOG).ok();
        self.state.lock().log_requests.remove(&request);
        answer
    }
}
