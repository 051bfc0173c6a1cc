//! One line that says how far the oldest running job has got.

use std::io::{self, Write};

use crate::model::{Micros, Model, Status};
use crate::units::{short_site, time};

/// A shorter job shows nothing.
const SHOWN_AFTER: Micros = 500_000;

impl Model {
    /// The share that is done of the stage that is running, and words for it.
    pub fn progress(&self) -> Option<(f64, String)> {
        let is_long = |job: &&crate::Job| {
            job.status == Status::Running && self.elapsed(job.started, None) >= SHOWN_AFTER
        };
        let running =
            self.active_stages.iter().filter_map(|key| Some((key, self.stages.get(key)?)));
        let ((id, _), stage, job) = running
            .filter_map(|(key, it)| Some((key, it, self.jobs.get(&it.job).filter(is_long)?)))
            .next()?;
        let (done, all) =
            ((stage.counts.succeeded as usize).min(stage.to_run), stage.to_run.max(1));
        // By the tasks' own times, since the first wave may have only just ended.
        let left = (done > 0).then(|| {
            let ours = self.running.values().filter(|(key, _)| key.0 == *id);
            let under_way: Micros = ours.map(|(_, task)| self.elapsed(task.started, None)).sum();
            let work =
                (stage.task_time / done as u64 * (all - done) as u64).saturating_sub(under_way);
            format!(
                ", about {} left",
                time((work / u64::from(stage.counts.running.max(1))).max(SHOWN_AFTER / 5))
            )
        });
        let name = job.about.description.clone().unwrap_or_else(|| short_site(&job.site));
        let words = format!("stage {id}: {done}/{all} tasks{}; {name}", left.unwrap_or_default());
        Some((done as f64 / all as f64, words.replace(char::is_control, " ")))
    }
}

/// Draws over the line that the cursor is on, and leaves the cursor at its start.
pub(crate) fn draw(progress: Option<&(f64, String)>) {
    const BAR: usize = 20;
    let line = progress.map_or(String::new(), |(share, words)| {
        let filled = (share * BAR as f64) as usize;
        format!("[{}{}] {words}", "=".repeat(filled), " ".repeat(BAR - filled))
    });
    let columns = rustix::termios::tcgetwinsize(io::stderr()).map_or(0, |size| size.ws_col);
    let width = usize::from(if columns > 0 { columns - 1 } else { 79 });
    // Wide characters must not wrap the line either, so wrapping is off while it is written.
    let _ = io::stderr().write_all(format!("\r\x1b[?7l{line:.width$}\x1b[K\x1b[?7h\r").as_bytes());
}
