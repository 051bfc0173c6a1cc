//! The ApplicationMaster: one request for each executor, and an executor in each container.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use firesteel_cluster::{
    Application, HOST_VARIABLE, Invitation, MEMORY_HINT, Manager, Payload, ROLE_ARGUMENT,
    ROLE_VARIABLE, Report, short_host_name,
};
use firesteel_hadoop::Rpc;

use crate::client::{Yarn, check_size};
use crate::messages::{
    Allocated, ApplicationId, Container, ContainerId, ContainerStatus, Launch, Priority,
    ResourceRequest, StartContainer, StartContainers, StartedContainers, Token,
};
use crate::registration::Registration;
use crate::staging::{Staging, quoted};
use crate::submit::APPLICATION_VARIABLE;

const NODE_PROTOCOL: &str = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB";
const SECRET_FILE: &str = "firesteel-secret";
const HEARTBEAT: Duration = Duration::from_secs(1);
const EAGER_HEARTBEAT: Duration = Duration::from_millis(100);
/// A request that has been open this long is worth a word to the user.
const LONG_WAIT: Duration = Duration::from_secs(10);
/// YARN would give a lone request the first free place anywhere, so it holds out this long.
const INSISTENCE: Duration = Duration::from_secs(3);
/// Long enough for a standby to take over.
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);

pub(crate) struct Master {
    yarn: Arc<Yarn>,
    application: Application,
    id: ApplicationId,
    is_in_container: bool,
    registration: Registration,
    launch: Launch,
    /// The executors that have no container yet.
    wanted: BTreeMap<u64, Wanted>,
    running: BTreeMap<u64, (ContainerId, String)>,
    /// What the next heartbeat carries.
    ask: Vec<ResourceRequest>,
    release: Vec<ContainerId>,
    node_tokens: BTreeMap<String, Token>,
    last_answer: Instant,
}

#[derive(Clone)]
struct Wanted {
    near: Option<String>,
    since: Instant,
    /// Whether only that host will do, for now.
    insists: bool,
}

impl Master {
    pub(crate) fn start(yarn: Yarn, application: Application) -> io::Result<Self> {
        let submitted = env::var(APPLICATION_VARIABLE).ok();
        let id = match &submitted {
            Some(id) => serde_json::from_str(id)?,
            None => yarn.new_application("executor", application.size)?,
        };
        let is_in_container = submitted.is_some();
        let enter = || -> io::Result<_> {
            let launch = stage(&yarn, id, &application)?;
            let mut registration = if is_in_container {
                Registration::of_this_container(&yarn.site)?
            } else {
                yarn.submit(id, &application.name, None)?;
                Registration::new(&yarn.site, yarn.await_master_token(id)?.into())?
            };
            check_size("executor", application.size, &registration.register()?)?;
            Ok((launch, registration))
        };
        let (launch, registration) = enter().inspect_err(|error| {
            if !is_in_container {
                let _ = yarn.abandon(id, &error.to_string());
            }
        })?;
        for node in &yarn.nodes {
            let (host, rack) = (node.node.host.clone(), node.rack.clone());
            (application.report)(Report::Rack { host, rack });
        }
        Ok(Self {
            yarn: Arc::new(yarn),
            application,
            id,
            is_in_container,
            registration,
            launch,
            wanted: BTreeMap::new(),
            running: BTreeMap::new(),
            ask: Vec::new(),
            release: Vec::new(),
            node_tokens: BTreeMap::new(),
            last_answer: Instant::now(),
        })
    }

    /// YARN wants a request for a host repeated for its rack and for anywhere.
    fn request(&mut self, executor: u64, wanted: &Wanted, containers: i32) {
        let mut nodes = self.yarn.nodes.iter();
        let node =
            nodes.find(|it| Some(&*short_host_name(&it.node.host)) == wanted.near.as_deref());
        let places = node.into_iter().flat_map(|it| [&*it.node.host, &*it.rack]).chain(["*"]);
        let label = self.yarn.settings.get("spark.yarn.executor.nodeLabelExpression");
        let request_id = executor as i64 + 1;
        self.ask.retain(|earlier| earlier.request_id != request_id);
        self.ask.extend(places.map(|place| ResourceRequest {
            priority: Priority { priority: 1 },
            place: place.to_owned(),
            size: self.application.size.into(),
            containers,
            relax_locality: !wanted.insists || node.is_none_or(|it| it.node.host == place),
            node_label: label.filter(|_| place == "*").cloned(),
            request_id,
        }));
    }

    fn recover(&mut self, error: io::Error) -> io::Result<()> {
        // A ResourceManager that has restarted or taken over remembers no requests.
        if error.to_string().starts_with("ApplicationMasterNotRegistered") {
            self.registration.register()?;
            for (executor, wanted) in self.wanted.clone() {
                self.request(executor, &wanted, 1);
            }
            return Ok(());
        }
        // Even a refusal gets some time: the application's report trails the end of its attempt.
        let patience = if error.kind() == ErrorKind::Other { LONG_WAIT } else { LONGEST_OUTAGE };
        match self.yarn.report(self.id) {
            Err(ended) if ended.kind() == ErrorKind::Other => Err(ended),
            _ if self.last_answer.elapsed() < patience => Ok(()),
            _ => Err(io::Error::other(format!("YARN no longer serves {}: {error}", self.id))),
        }
    }

    fn start_container(&mut self, container: Container) -> io::Result<()> {
        let executor = (container.request_id - 1) as u64;
        let address = container.node.address();
        let (Some(_), Some(token)) =
            (self.wanted.remove(&executor), self.node_tokens.get(&address))
        else {
            self.release.push(container.id);
            return Ok(());
        };
        self.running.insert(executor, (container.id, container.node.host));
        let mut node = Rpc::new(&self.yarn.site, NODE_PROTOCOL, vec![address.clone()])?;
        node.set_token(token.clone().into());
        let mut launch = self.launch.clone();
        launch.command.push(executor.to_string());
        let request =
            StartContainers { requests: vec![StartContainer { launch, token: container.token }] };
        let report = self.application.report.clone();
        // A node that does not answer must not hold up the heartbeat.
        let start = move || {
            let problem = match node.call("startContainers", &request) {
                Ok(StartedContainers { mut failed }) => failed.pop().map(|it| it.exception.message),
                Err(error) => Some(error.to_string()),
            };
            if let Some(problem) = problem {
                let reason = format!("could not be started on {address}: {problem}");
                report(Report::Ended { executor, reason, crashed: true });
            }
        };
        thread::Builder::new().name("firesteel-yarn".into()).spawn(start).map(drop)
    }

    fn note_ending(&mut self, status: ContainerStatus) {
        let mut ended = self.running.extract_if(.., |_, (id, _)| id.id == status.id.id);
        let Some((executor, (_, host))) = ended.next() else { return };
        let (said, code) = (status.diagnostics.trim(), status.exit_status);
        let (reason, crashed) = match code {
            -104 | -103 => {
                let amounts = said.lines().next().unwrap_or_default();
                let reason = format!("was killed on {host} for using too much memory: {amounts}");
                (format!("{reason}\n{MEMORY_HINT}"), true)
            }
            -106 | -102 | -101 | -100 => (format!("was taken from {host} by YARN: {said}"), false),
            _ => {
                // What comes before is about YARN's own launch script.
                let last_words = said.rsplit_once("bytes of stderr :").map_or(said, |(_, it)| it);
                let hint = "\nhint: where cgroups enforce YARN's limits, that status often means too much memory";
                let hint = if code == 137 { hint } else { "" };
                (format!("exited on {host} with status {code}: {}{hint}", last_words.trim()), true)
            }
        };
        (self.application.report)(Report::Ended { executor, reason, crashed });
    }
}

impl Manager for Master {
    fn start(&mut self, executor: u64, near: Option<String>) {
        let wanted = Wanted { insists: near.is_some(), near, since: Instant::now() };
        self.request(executor, &wanted, 1);
        self.wanted.insert(executor, wanted);
    }

    fn end(&mut self, executor: u64) {
        if let Some(wanted) = self.wanted.remove(&executor) {
            self.request(executor, &wanted, 0);
        }
        self.release.extend(self.running.remove(&executor).map(|(id, _)| id));
    }

    fn poll(&mut self, is_awaited: bool) -> io::Result<Duration> {
        let has_held_out = |_: &u64, it: &mut Wanted| it.insists && it.since.elapsed() > INSISTENCE;
        for (executor, wanted) in Vec::from_iter(self.wanted.extract_if(.., has_held_out)) {
            let wanted = Wanted { insists: false, ..wanted };
            self.request(executor, &wanted, 1);
            self.wanted.insert(executor, wanted);
        }
        let answer = self.registration.allocate(self.ask.clone(), self.release.clone());
        let Allocated { containers, completed, node_tokens, .. } = match answer {
            Ok(answer) => answer,
            Err(error) => return self.recover(error).map(|()| 3 * EAGER_HEARTBEAT),
        };
        (self.ask, self.release, self.last_answer) = (Vec::new(), Vec::new(), Instant::now());
        self.node_tokens.extend(node_tokens.into_iter().map(|it| (it.node.address(), it.token)));
        containers.into_iter().try_for_each(|container| self.start_container(container))?;
        completed.into_iter().for_each(|status| self.note_ending(status));

        let executors = self.wanted.values().filter(|it| it.since.elapsed() > LONG_WAIT).count();
        let reason = format!(
            "the queue {} has no room for a container of {}\n\
             hint: wait for other applications, choose another --queue, or ask for less",
            self.yarn.settings["spark.yarn.queue"], self.application.size,
        );
        (self.application.report)(Report::Waiting { executors, reason });
        Ok(if is_awaited || self.wanted.len() > executors { EAGER_HEARTBEAT } else { HEARTBEAT })
    }

    fn leftovers(&self) -> Option<String> {
        serde_json::to_string(&self.id).ok().filter(|_| !self.is_in_container)
    }

    fn finish(mut self: Box<Self>, failure: Option<String>) -> io::Result<()> {
        if !self.is_in_container {
            let finished = self.registration.finish(failure);
            let has_ended =
                || self.yarn.report(self.id).is_err_and(|it| it.kind() == ErrorKind::Other);
            let finished = finished.or_else(|error| if has_ended() { Ok(()) } else { Err(error) });
            return Staging::of(&self.yarn, self.id)?.remove().and(finished);
        }
        // The outcome is the program's exit status, and YARN must hear from it until then.
        let executors = Vec::from_iter(self.wanted.keys().chain(self.running.keys()).copied());
        executors.into_iter().for_each(|executor| self.end(executor));
        let beat = move || {
            while self.poll(false).is_ok() {
                thread::sleep(HEARTBEAT);
            }
        };
        thread::Builder::new().name("firesteel-yarn".into()).spawn(beat).map(drop)
    }
}

/// The launch of an executor, but for its number.
fn stage(yarn: &Yarn, id: ApplicationId, application: &Application) -> io::Result<Launch> {
    let mut staging = Staging::begin(yarn, id)?;
    staging.add_text(SECRET_FILE, &application.credentials.secret_text())?;
    let command = match &application.payload {
        Payload::Binary { path, name, .. } => {
            staging.add_file(name, path)?;
            quoted([format!("./{name}")])?
        }
        Payload::Python { interpreter, arguments } => {
            let python = interpreter.as_deref().unwrap_or("python3");
            quoted([python].into_iter().chain(arguments.iter().map(String::as_str)))?
        }
    };
    let role = Invitation::role("\"$1\"", &quoted([&application.driver])?, SECRET_FILE);
    let lines = format!(
        "export {HOST_VARIABLE}=\"$NM_HOST\" {ROLE_VARIABLE}=\"$(echo {role})\"\n\
         exec {command} {ROLE_ARGUMENT}\n"
    );
    staging.launch("firesteel-executor.sh", &application.environment, &lines)
}
