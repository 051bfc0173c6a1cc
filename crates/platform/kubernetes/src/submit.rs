//! Cluster mode: the driver in a pod, with its settings and small files in a Secret that it owns.

use std::io::{self, ErrorKind};
use std::time::Instant;
use std::{fs, mem};

use firesteel_cluster::{Submission, Submitted, because};
use kube::core::params::ListParams;
use serde_json::{Value, json};

use crate::Settings;
use crate::api::Kubernetes;
use crate::executors::{POD_NAME_KEY, VERBS};
use crate::pod::{self, Pod, Role, SECRET_FOLDER};
use crate::status::{self, State};

const SUBMISSION_LABEL: &str = "firesteel-driver";

struct Followed {
    api: Kubernetes,
    name: String,
    last_said: String,
    must_run_by: Option<Instant>,
}

/// Creates a driver's pod. `id` makes its name unique.
pub fn submit(
    server: Option<&str>,
    settings: &Settings,
    id: &str,
    submission: &Submission,
) -> io::Result<Box<dyn Submitted>> {
    let api = Kubernetes::reach(server, settings)?;
    let secret = format!("{}-driver", pod::object_name(&submission.name, id));
    let name = settings.get(POD_NAME_KEY).unwrap_or(&secret).clone();
    let mut environment = submission.environment.clone();
    *environment.entry("FIRESTEEL_CONF".into()).or_default() += &format!(
        "\nspark.master=k8s://\n{POD_NAME_KEY}={name}\nspark.kubernetes.namespace={}\n\
         spark.kubernetes.executor.label.{SUBMISSION_LABEL}={id}",
        api.namespace,
    );
    let role = Role { name: "driver", settings };
    let mut pod = Pod::new(role, id, submission.size, &secret, &environment)?;
    pod.0["metadata"]["name"] = json!(name);
    // A Secret's keys allow few characters, so the files get their names as copies.
    let mut command = Vec::from(["/bin/sh", "-c", COPY_THEN_RUN, "sh"].map(String::from));
    let mut files = Vec::new();
    for (index, (name, path)) in submission.files.iter().enumerate() {
        let content =
            fs::read(path).map_err(because(format_args!("cannot send {}", path.display())))?;
        files.push((format!("file-{index}"), content));
        command.extend([format!("{SECRET_FOLDER}/file-{index}"), name.clone()]);
    }
    command.push("--".into());
    let copying = if files.is_empty() { &[][..] } else { &command };
    pod.set_command(&[copying, &submission.command].concat());
    api.check_permissions(&VERBS)?;

    let owner = pod::owner("Pod", &api.create("pods", &pod.0)?);
    let created = api.create("secrets", &pod::secret(&secret, Some(owner), &environment, files));
    created.inspect_err(|_| drop(api.delete("pods", &name)))?;
    let must_run_by = Instant::now().checked_add(submission.patience);
    Ok(Box::new(Followed { api, name, last_said: String::new(), must_run_by }))
}

const COPY_THEN_RUN: &str = r#"while [ "$1" != -- ]; do cp "$1" "./$2" && chmod u+x "./$2"; shift 2; done; shift; exec "$@""#;

impl Submitted for Followed {
    fn poll(&mut self, say: &mut dyn FnMut(&str)) -> io::Result<bool> {
        let name = self.name.clone();
        let pod = match self.api.pod(&name) {
            // The driver goes on whether or not the API server can be reached.
            Err(error)
                if matches!(error.kind(), ErrorKind::NotConnected | ErrorKind::ResourceBusy) =>
            {
                return Ok(false);
            }
            pod => pod?,
        };
        let is_late = self.must_run_by.is_some_and(|deadline| Instant::now() > deadline);
        let news = match pod.as_ref().map_or(status::deleted(&name), status::state) {
            State::Pending(why) if is_late => {
                let why = why.unwrap_or(format!("pod {name} is still pending"));
                return self.give_up(&format!(
                    "did not start within spark.firesteel.resourceTimeout: {why}"
                ));
            }
            State::Pending(why) => why.unwrap_or(format!("pod {name} is pending")),
            State::Running => format!("pod {name} is running"),
            // The Secret is made just after the pod.
            State::Stuck(why) if why.contains("-driver\" not found") && !is_late => {
                return Ok(false);
            }
            State::Stuck(why) => return self.give_up(&why),
            State::Succeeded => return self.conclude(pod, say).map(|()| true),
            State::Ended { reason, .. } => {
                self.conclude(pod, say)?;
                let reason = reason.replace("spark.executor.memoryOverhead", "spark.driver.memory");
                return Err(io::Error::other(format!("the driver {reason}")));
            }
        };
        if mem::replace(&mut self.last_said, news.clone()) != news {
            say(&news);
        }
        Ok(false)
    }
}

impl Followed {
    fn give_up(&self, why: &str) -> io::Result<bool> {
        self.api.delete("pods", &self.name)?;
        Err(io::Error::other(format!("the driver {why}")))
    }

    /// The driver's pod stays, for its log. The executors of one that was killed have only exited.
    fn conclude(&self, pod: Option<Value>, say: &mut dyn FnMut(&str)) -> io::Result<()> {
        let Some(pod) = pod else { return Ok(()) };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // The Role need not let us read it.
        if let Ok(log) = self.api.log(&self.name, &text(&pod["spec"]["containers"][0]["name"])) {
            say(&format!("pod {} has ended, and its log ends:\n{}", self.name, log.trim_end()));
        }
        let id = text(&pod["metadata"]["labels"]["spark-app-selector"]);
        let left =
            self.api.pods(&ListParams::default().labels(&format!("{SUBMISSION_LABEL}={id}")))?;
        let owners = left.iter().map(|pod| text(&pod["metadata"]["ownerReferences"][0]["name"]));
        std::collections::BTreeSet::from_iter(owners)
            .iter()
            .try_for_each(|it| self.api.delete("secrets", it))
    }
}
