//! What anyone may ask of the ResourceManager.

use std::io;
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use firesteel_cluster::{Application, Cluster, Manager, Size, because, resolve};
use firesteel_files::Storage;
use firesteel_hadoop::{Rpc, Site, conf_dir};

use crate::Settings;
use crate::master::Master;
use crate::messages::{
    self, AboutApplication, AboutNodes, ApplicationId, ApplicationReport, Kill, Launch,
    NewApplication, NodeReport, Nodes, ReportAnswer, Resource, SubmissionContext, Submit, Token,
};
use crate::staging::Staging;

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
/// An unmanaged ApplicationMaster needs no container, so only a full queue makes it wait.
const TIME_TO_BE_ACCEPTED: Duration = Duration::from_secs(120);

/// A ResourceManager that has answered.
pub struct Yarn {
    pub(crate) settings: Settings,
    pub(crate) site: Site,
    pub(crate) storage: Storage,
    pub(crate) nodes: Vec<NodeReport>,
    client: Rpc,
}

impl Yarn {
    /// Finds it through `HADOOP_CONF_DIR` and the `spark.hadoop.*` settings.
    pub fn reach(settings: &Settings) -> io::Result<Self> {
        let overrides = settings.iter().filter_map(|(key, value)| {
            Some((key.strip_prefix("spark.hadoop.")?.to_owned(), value.clone()))
        });
        let site = Site::load(overrides.clone())?;
        if site.is_kerberised() {
            return Err(io::Error::other(
                "YARN with Kerberos is not supported\n\
                 hint: run `firesteel worker` on the cluster's machines, or use Kubernetes",
            ));
        }
        if conf_dir().is_none() && !site.0.keys().any(|key| key.starts_with("yarn.resourcemanager"))
        {
            return Err(io::Error::other(
                "the master is yarn, and HADOOP_CONF_DIR is not set\n\
                 hint: set it to the folder that has the cluster's yarn-site.xml",
            ));
        }
        let client = Rpc::new(&site, PROTOCOL, addresses(&site, "address", 8032))?;
        let request = AboutNodes { states: vec![messages::NODE_IS_RUNNING] };
        let Nodes { nodes } = client.call("getClusterNodes", &request).map_err(|error| {
            io::Error::other(format!(
                "YARN's ResourceManager does not answer: {error}\n\
                 hint: check that it runs, and yarn.resourcemanager.address in yarn-site.xml"
            ))
        })?;
        Ok(Self {
            settings: settings.clone(),
            site,
            storage: Storage::new(overrides),
            nodes,
            client,
        })
    }

    /// Refuses a `size` that no container can have. `who` is `executor` or `driver`.
    pub(crate) fn new_application(&self, who: &str, size: Size) -> io::Result<ApplicationId> {
        let NewApplication { id, largest } = self.client.call("getNewApplication", &())?;
        check_size(who, size, &largest).map(|()| id)
    }

    /// With no `master` to launch, the caller will be the ApplicationMaster.
    pub(crate) fn submit(
        &self,
        id: ApplicationId,
        name: &str,
        master: Option<(Launch, Size)>,
    ) -> io::Result<()> {
        let (is_unmanaged, (master, size)) = (master.is_none(), master.unwrap_or_default());
        let attempts = self.settings.get("spark.yarn.maxAppAttempts").map(|it| it.trim().parse());
        let attempts = attempts.transpose().map_err(io::Error::other);
        let tags = self.settings.get("spark.yarn.tags").into_iter().flat_map(|it| it.split(','));
        let context = SubmissionContext {
            id,
            name: name.to_owned(),
            queue: self.settings["spark.yarn.queue"].clone(),
            master,
            is_unmanaged,
            max_attempts: attempts.map_err(because("invalid setting spark.yarn.maxAppAttempts"))?,
            size: size.into(),
            kind: "FIRESTEEL".into(),
            tags: tags.map(|tag| tag.trim().to_owned()).collect(),
        };
        let submitted = self.client.call("submitApplication", &Submit { context });
        submitted.map_err(|error| failure(id, "was refused", &error.to_string()))
    }

    /// An error if the application has ended badly.
    pub(crate) fn report(&self, id: ApplicationId) -> io::Result<ApplicationReport> {
        let ReportAnswer { report } =
            self.client.call("getApplicationReport", &AboutApplication { id })?;
        match (report.state, report.final_status) {
            (..messages::FINISHED, _) | (messages::FINISHED, messages::SUCCEEDED) => Ok(report),
            (messages::KILLED, _) => Err(failure(id, "was killed", &report.diagnostics)),
            _ => Err(failure(id, "failed", &report.diagnostics)),
        }
    }

    pub(crate) fn await_master_token(&self, id: ApplicationId) -> io::Result<Token> {
        let start = Instant::now();
        loop {
            match self.report(id)? {
                ApplicationReport { master_token: Some(token), .. } => return Ok(token),
                report if start.elapsed() > TIME_TO_BE_ACCEPTED => {
                    return Err(failure(id, "was not admitted in time", &report.diagnostics));
                }
                _ => thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    /// Kills an application, if it has not ended, and removes its files.
    pub(crate) fn abandon(&self, id: ApplicationId, why: &str) -> io::Result<()> {
        let killed =
            self.client.call("forceKillApplication", &Kill { id, diagnostics: why.into() });
        Staging::of(self, id)?.remove().and(killed)
    }
}

impl Cluster for Yarn {
    /// A machine often knows its own name as a loopback address.
    fn landmark(&self) -> io::Result<SocketAddr> {
        let nodes = self.nodes.iter().take(3).map(|it| it.node.address());
        let remote = nodes.flat_map(|node| resolve(&node)).find(|it| !it.ip().is_loopback());
        remote.map_or_else(|| resolve(self.client.address()), Ok)
    }

    fn manage(self: Box<Self>, application: Application) -> io::Result<Box<dyn Manager>> {
        Ok(Box::new(Master::start(*self, application)?))
    }
}

/// Releases what [`Manager::leftovers`] described.
pub fn clear_up(settings: &Settings, leftovers: &str) -> io::Result<()> {
    Yarn::reach(settings)?.abandon(serde_json::from_str(leftovers)?, "Its driver was killed.")
}

/// Where a service of the ResourceManager listens: in one place, or in several for failover.
pub(crate) fn addresses(site: &Site, service: &str, port: u16) -> Vec<String> {
    let has_standbys = site.get("yarn.resourcemanager.ha.enabled") == Some("true");
    let ids = site.list("yarn.resourcemanager.ha.rm-ids").into_iter().filter(|_| has_standbys);
    let mut suffixes = Vec::from_iter(ids.map(|id| format!(".{id}")));
    suffixes.extend(suffixes.is_empty().then(String::new));
    let address = |suffix: &String| {
        let host = site.get(&format!("yarn.resourcemanager.hostname{suffix}"));
        let given = site.get(&format!("yarn.resourcemanager.{service}{suffix}"));
        given.map_or(format!("{}:{port}", host.unwrap_or("localhost")), str::to_owned)
    };
    suffixes.iter().map(address).collect()
}

pub(crate) fn check_size(who: &str, size: Size, largest: &Resource) -> io::Result<()> {
    let largest = Size { cores: largest.cores as usize, memory_mib: largest.memory_mib as u64 };
    if largest.holds(size) > 0 {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "the {who} needs {size}, with its overhead, and YARN's largest container has {largest}\n\
         hint: lower spark.{who}.cores or spark.{who}.memory"
    )))
}

fn failure(id: ApplicationId, what: &str, diagnostics: &str) -> io::Error {
    let hint = match diagnostics.contains("unknown queue") {
        true => "\nhint: choose another with --queue; `yarn queue -list all` shows them",
        false => "",
    };
    io::Error::other(format!("{id} {what} in YARN: {}{hint}", diagnostics.trim()))
}
