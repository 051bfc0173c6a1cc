//! Cluster mode. The ApplicationMaster's container runs the program, and then a second process that
//! reports its exit status, since a program cannot know its own.

use std::env;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Instant;

use firesteel_cluster::{ROLE_ARGUMENT, ROLE_VARIABLE, Submission, Submitted, last_words};
use firesteel_hadoop::conf_dir;

use crate::Settings;
use crate::client::Yarn;
use crate::messages::{self, ApplicationId};
use crate::registration::Registration;
use crate::staging::{Staging, quoted};

/// Tells a driver that YARN launched it, and for which application.
pub(crate) const APPLICATION_VARIABLE: &str = "FIRESTEEL_YARN_APPLICATION";
/// The role of the second process. Its detail is the status.
const FINISH_ROLE: &str = "yarn-finish";
const SITE_FILES: [&str; 3] = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml"];
const STATES: [&str; 6] = ["new", "new", "submitted", "accepted", "running", "finished"];

struct Followed {
    yarn: Yarn,
    id: ApplicationId,
    state: &'static str,
    must_run_by: Option<Instant>,
}

/// Hands a driver to YARN.
pub fn submit(settings: &Settings, submission: &Submission) -> io::Result<Box<dyn Submitted>> {
    let yarn = Yarn::reach(settings)?;
    let id = yarn.new_application("driver", submission.size)?;
    let hand_over = || {
        let mut staging = Staging::begin(&yarn, id)?;
        submission.files.iter().try_for_each(|(name, path)| staging.add_file(name, path))?;
        for name in SITE_FILES {
            let path = conf_dir().map(|folder| folder.join(name)).filter(|path| path.exists());
            path.map_or(Ok(()), |path| staging.add_file(name, &path))?;
        }
        let mut environment = submission.environment.clone();
        environment.insert(APPLICATION_VARIABLE.into(), serde_json::to_string(&id)?);
        environment.extend(yarn.site.user().map(|user| ("HADOOP_USER_NAME".into(), user.into())));
        let lines = format!(
            "export HADOOP_CONF_DIR=\"$PWD\"\n{}\nstatus=$?\n\
             {ROLE_VARIABLE}=\"{FINISH_ROLE} $status\" {} {ROLE_ARGUMENT}\nexit $status\n",
            quoted(&submission.command)?,
            quoted(&submission.role_command)?,
        );
        let launch = staging.launch("firesteel-driver.sh", &environment, &lines)?;
        yarn.submit(id, &submission.name, Some((launch, submission.size)))
    };
    hand_over().inspect_err(|error| drop(yarn.abandon(id, &error.to_string())))?;
    let must_run_by = Instant::now().checked_add(submission.patience);
    Ok(Box::new(Followed { yarn, id, state: "", must_run_by }))
}

impl Submitted for Followed {
    fn poll(&mut self, say: &mut dyn FnMut(&str)) -> io::Result<bool> {
        let id = self.id;
        let report = match self.yarn.report(id) {
            // The driver goes on whether or not the ResourceManager can be reached.
            Err(error) if error.kind() != ErrorKind::Other && self.state == "running" => {
                return Ok(false);
            }
            Err(error) => {
                let _ = Staging::of(&self.yarn, id).and_then(|staging| staging.remove());
                return Err(error);
            }
            Ok(report) => report,
        };
        let state = STATES[(report.state.clamp(1, messages::FINISHED) - 1) as usize];
        if std::mem::replace(&mut self.state, state) != state {
            let place =
                if state == "running" { format!(" on {}", report.host) } else { String::new() };
            say(&format!("{id} is {state}{place}"));
        }
        self.must_run_by.take_if(|_| matches!(state, "running" | "finished"));
        if self.must_run_by.is_some_and(|deadline| Instant::now() > deadline) {
            self.yarn.abandon(id, "Its driver did not start in time.")?;
            return Err(io::Error::other(format!(
                "{id} did not start in time: {}\n\
                 hint: choose another --queue, or raise spark.firesteel.resourceTimeout",
                report.diagnostics,
            )));
        }
        Ok(state == "finished")
    }
}

/// Tells YARN how the driver in this container ended, and removes the application's files.
pub fn finish_after_driver(settings: &Settings, status: &str) -> io::Result<()> {
    let yarn = Yarn::reach(settings)?;
    let id = serde_json::from_str(&env::var(APPLICATION_VARIABLE).map_err(io::Error::other)?)?;
    let mut registration = Registration::of_this_container(&yarn.site)?;
    // This fails unless the program ended before it had a context.
    let _ = registration.register();
    let failure = (status != "0").then(|| {
        // This process has the driver's standard error.
        let words = last_words(Path::new("/proc/self/fd/2")).unwrap_or_default();
        format!("The driver exited with status {status}.\n{words}")
    });
    // Afterwards this container may be stopped at any moment.
    let removed = Staging::of(&yarn, id)?.remove();
    registration.finish(failure).and(removed)
}
