//! Listed hosts: a driver calls each machine's worker itself, and there is no master daemon.

pub(crate) mod list;
mod placement;
pub(crate) mod protocol;
pub(crate) mod secret;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::Path;
use std::thread;
use std::time::Duration;

use self::placement::Placement;
use self::protocol::{BRIEFLY, FromWorker, Offer, ToWorker};
use self::secret::{HOW_TO_MAKE_ONE, Secret};
use crate::connection::{Connection, resolve};
use crate::credentials::Credentials;
use crate::frames::{Receiver, Sender};
use crate::manager::{Application, Cluster, Manager, Report, Size};

/// The listed workers, of which at least one has answered.
pub struct Workers {
    caller: Caller,
    answers: Vec<(String, io::Result<Line>)>,
}

#[derive(Clone)]
struct Caller {
    credentials: Credentials,
    timeout: Duration,
}

struct Line {
    sender: Sender,
    receiver: Receiver,
    offer: Offer,
}

impl Workers {
    /// Calls them all at once. One that stays silent for `timeout` later on counts as gone.
    pub fn call(
        addresses: &[String],
        secret: Option<&Path>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let Secret { credentials, is_set_up } = Secret::find(secret)?;
        let is_remote = |address: &&String| resolve(address).is_ok_and(|it| !it.ip().is_loopback());
        if !is_set_up && let Some(address) = addresses.iter().find(is_remote) {
            return Err(io::Error::other(format!(
                "the worker {address} is on the network, and no secret is set up\n\
                 hint: name the workers' secret file in spark.authenticate.secret.file; \
                 {HOW_TO_MAKE_ONE}"
            )));
        }
        let caller = Caller { credentials, timeout };
        let answers: Vec<_> = thread::scope(|scope| {
            let calls = Vec::from_iter(addresses.iter().map(|it| scope.spawn(|| caller.call(it))));
            let answers = calls.into_iter().map(|call| call.join().expect("a call does not panic"));
            addresses.iter().cloned().zip(answers).collect()
        });
        if answers.iter().all(|(_, answer)| answer.is_err()) {
            let errors = answers.iter().filter_map(|(_, answer)| answer.as_ref().err());
            let errors = Vec::from_iter(errors.take(5).map(ToString::to_string)).join("\n");
            return Err(io::Error::other(format!("no listed worker can be used:\n{errors}")));
        }
        Ok(Self { caller, answers })
    }

    /// What each has in all, or nothing for one that has not answered.
    pub fn sizes(&self) -> Vec<Option<Size>> {
        self.answers.iter().map(|(_, line)| Some(line.as_ref().ok()?.offer.total)).collect()
    }
}

impl Cluster for Workers {
    fn landmark(&self) -> io::Result<SocketAddr> {
        let known = self.answers.iter().filter_map(|(address, line)| {
            resolve(address).ok().map(|it| (it.ip().is_loopback(), line.is_err(), it))
        });
        known.min().map(|(.., address)| address).ok_or(ErrorKind::HostUnreachable.into())
    }

    fn manage(self: Box<Self>, application: Application) -> io::Result<Box<dyn Manager>> {
        let sizes = Vec::from_iter(self.sizes().into_iter().flatten());
        if sizes.iter().all(|size| size.holds(application.size) == 0) {
            let largest = sizes.iter().max_by_key(|size| (size.cores, size.memory_mib));
            return Err(io::Error::other(format!(
                "an executor needs {}, with its overhead, and the largest worker has {}\n\
                 hint: lower spark.executor.cores or spark.executor.memory",
                application.size,
                largest.expect("one has answered"),
            )));
        }
        for error in self.answers.iter().filter_map(|(_, answer)| answer.as_ref().err()) {
            (application.report)(Report::Warning(format!("going on without a worker: {error}")));
        }
        Ok(Box::new(Placement::start(application, &self.caller, self.answers)?))
    }
}

impl Caller {
    fn call(&self, address: &str) -> io::Result<Line> {
        self.greet(address).map_err(|error| {
            let hint = match error.kind() {
                ErrorKind::PermissionDenied => {
                    "spark.authenticate.secret.file must hold the same as the worker's --secret-file"
                }
                ErrorKind::Unsupported => "install the driver's version of Firesteel there",
                _ => "start `firesteel worker --secret-file FILE` there, and open its port",
            };
            io::Error::new(error.kind(), format!("worker {address}: {error}\nhint: {hint}"))
        })
    }

    fn greet(&self, address: &str) -> io::Result<Line> {
        let connection = Connection::open(resolve(address)?, &self.credentials, BRIEFLY)?;
        let (mut sender, mut receiver) = connection.split();
        protocol::send(&mut sender, &ToWorker::Timeout(self.timeout))?;
        match protocol::receive(&mut receiver, Some(BRIEFLY))? {
            FromWorker::Offer(offer) => Ok(Line { sender, receiver, offer }),
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }
}
