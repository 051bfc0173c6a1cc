//! A pod for each executor.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use firesteel_cluster::{
    Application, HOST_VARIABLE, Invitation, Manager, Payload, ROLE_ARGUMENT, ROLE_VARIABLE, Report,
};
use kube::core::params::ListParams;
use serde_json::json;

use crate::Settings;
use crate::api::Kubernetes;
use crate::pod::{self, Pod, Role, SECRET_FOLDER};
use crate::status::{self, State};

/// All that `deploy/kubernetes/role.yaml` grants.
pub(crate) const VERBS: [(&str, &str); 5] = [
    ("create", "pods"),
    ("list", "pods"),
    ("delete", "pods"),
    ("create", "secrets"),
    ("delete", "secrets"),
];
pub(crate) const POD_NAME_KEY: &str = "spark.kubernetes.driver.pod.name";
/// A pod that has been pending this long is worth a word to the user.
const LONG_WAIT: Duration = Duration::from_secs(60);
/// So that news of the first pods is not held up by making a thousand.
const CREATED_AT_ONCE: usize = 20;

pub(crate) struct Executors {
    api: Kubernetes,
    application: Application,
    /// The Secret's, and the start of each pod's.
    name: String,
    template: Pod,
    wanted: BTreeSet<u64>,
    created: BTreeMap<u64, Instant>,
    unwanted: BTreeSet<u64>,
}

impl Executors {
    pub(crate) fn start(api: Kubernetes, application: Application) -> io::Result<Self> {
        let Application { id, size, environment, credentials, .. } = &application;
        let name = pod::object_name(&application.name, id);
        let role = Role { name: "executor", settings: &api.settings };
        let mut template = Pod::new(role, id, *size, &name, environment)?;
        template.set_command(&command(&api.settings, &application.payload));
        template
            .set_variable_from(HOST_VARIABLE, json!({"fieldRef": {"fieldPath": "spec.nodeName"}}));
        api.check_permissions(&VERBS)?;

        let driver = api.settings.get(POD_NAME_KEY).map(|name| {
            api.pod(name)?.ok_or_else(|| {
                let why = format!("there is no pod {name} in the namespace {}", api.namespace);
                io::Error::other(format!("invalid setting {POD_NAME_KEY}: {why}"))
            })
        });
        let driver = driver.transpose()?.map(|driver| pod::owner("Pod", &driver));
        let files = [("secret".to_owned(), credentials.secret_text().into())];
        let secret = api.create("secrets", &pod::secret(&name, driver, environment, files))?;
        template.0["metadata"]["ownerReferences"] = json!([pod::owner("Secret", &secret)]);
        let (wanted, created, unwanted) = Default::default();
        Ok(Self { api, application, name, template, wanted, created, unwanted })
    }

    fn pod_name(&self, executor: u64) -> String {
        format!("{}-exec-{executor}", self.name)
    }

    fn create_pods(&mut self) -> io::Result<()> {
        for executor in Vec::from_iter(self.wanted.iter().copied().take(CREATED_AT_ONCE)) {
            let (mut pod, secret) = (self.template.clone(), format!("{SECRET_FOLDER}/secret"));
            pod.0["metadata"]["name"] = json!(self.pod_name(executor));
            pod.0["metadata"]["labels"]["spark-exec-id"] = json!(executor.to_string());
            pod.set_variable(
                ROLE_VARIABLE,
                &Invitation::role(executor, &self.application.driver, &secret),
            );
            match self.api.create("pods", &pod.0) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => self.created.insert(executor, Instant::now()),
            };
            self.wanted.remove(&executor);
        }
        Ok(())
    }

    fn delete_pods(&mut self) -> io::Result<()> {
        while let Some(&executor) = self.unwanted.first() {
            self.api.delete("pods", &self.pod_name(executor))?;
            self.unwanted.remove(&executor);
        }
        Ok(())
    }

    /// Reports the executors that have ended. Gives why each pending one is, if that is known.
    fn review(&mut self) -> io::Result<Vec<Option<String>>> {
        let ours = format!("spark-app-selector={},spark-role=executor", self.application.id);
        let pods = self.api.pods(&ListParams::default().labels(&ours))?;
        let by_name =
            BTreeMap::from_iter(pods.iter().map(|it| (it["metadata"]["name"].as_str(), it)));
        let mut pending = Vec::new();
        for (executor, since) in self.created.clone() {
            let name = self.pod_name(executor);
            let state =
                by_name.get(&Some(&*name)).map_or(status::deleted(&name), |it| status::state(it));
            let (reason, crashed) = match state {
                State::Running => continue,
                State::Pending(why) => {
                    let slow = format!(
                        "pod {name} has not started\nhint: see `kubectl describe pod {name}`"
                    );
                    pending.push(why.or((since.elapsed() > LONG_WAIT).then_some(slow)));
                    continue;
                }
                State::Succeeded => (format!("exited in pod {name}"), true),
                State::Stuck(reason) => (reason, true),
                State::Ended { reason, crashed } => (reason, crashed),
            };
            self.end(executor);
            (self.application.report)(Report::Ended { executor, reason, crashed });
        }
        Ok(pending)
    }
}

impl Manager for Executors {
    fn start(&mut self, executor: u64, _: Option<String>) {
        self.wanted.insert(executor);
    }

    fn end(&mut self, executor: u64) {
        // A creation that seemed to fail may have worked.
        if self.created.remove(&executor).is_some() || self.wanted.remove(&executor) {
            self.unwanted.insert(executor);
        }
    }

    fn poll(&mut self, is_awaited: bool) -> io::Result<Duration> {
        use ErrorKind::{InvalidInput, NotFound, PermissionDenied};
        let created = self.delete_pods().and_then(|()| self.create_pods());
        let started = Instant::now();
        let (mut waits, trouble) = match self.review() {
            Ok(waits) => (waits, created.err()),
            Err(error) => (Vec::new(), Some(error)),
        };
        match trouble {
            Some(error) if matches!(error.kind(), InvalidInput | NotFound | PermissionDenied) => {
                return Err(error);
            }
            Some(error) => waits.extend(self.wanted.iter().map(|_| Some(error.to_string()))),
            None => waits.extend(self.wanted.iter().map(|_| None)),
        }
        let reason = waits.iter().flatten().next().cloned().unwrap_or_default();
        (self.application.report)(Report::Waiting {
            executors: waits.iter().flatten().count(),
            reason,
        });
        let is_eager = is_awaited || waits.contains(&None) || !self.unwanted.is_empty();
        // A long list is asked for less often.
        Ok(Duration::from_millis(if is_eager { 200 } else { 2000 }).max(started.elapsed() * 4))
    }

    fn leftovers(&self) -> Option<String> {
        Some(self.name.clone())
    }

    fn finish(self: Box<Self>, _: Option<String>) -> io::Result<()> {
        self.api.delete("secrets", &self.name)
    }
}

/// Releases what [`Manager::leftovers`] described.
pub fn clear_up(server: Option<&str>, settings: &Settings, leftovers: &str) -> io::Result<()> {
    Kubernetes::reach(server, settings)?.delete("secrets", leftovers)
}

fn command(settings: &Settings, payload: &Payload) -> Vec<String> {
    let python = |chosen: Option<&String>| chosen.map_or("python3".to_owned(), String::clone);
    let mut words = match (payload, settings.get("spark.firesteel.kubernetes.program")) {
        (Payload::Python { interpreter, arguments }, _) => {
            [&[python(interpreter.as_ref())], &arguments[..]].concat()
        }
        (Payload::Binary { .. }, Some(program)) => vec![program.clone()],
        // The image's Firesteel fetches the binary from the driver, and becomes it.
        (Payload::Binary { digest, .. }, None) => {
            let fetch =
                ["-P", "-m", "firesteel._remote", "binary", digest.as_str()].map(String::from);
            [&[python(settings.get("spark.pyspark.python"))], &fetch[..]].concat()
        }
    };
    words.push(ROLE_ARGUMENT.to_owned());
    words
}
