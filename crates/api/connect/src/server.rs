//! Listens, lets clients in, and forgets those that have gone.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use firesteel_session::Application;
use firesteel_types::runtime;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, UnixListener};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Status};

use crate::client::JobProperties;
use crate::operation::Operation;
use crate::proto::spark_connect_service_server::SparkConnectServiceServer;
use crate::service::Service;
use crate::{Client, connections};

const MAX_REMOTE_REQUEST_BYTES: usize = 128 << 20;
/// The driver's own program sends its job properties in a header, and those may be long.
const MAX_PRIVATE_HEADER_BYTES: u32 = 16 << 20;
/// A remote session ends when it has had no request for this long.
const SESSION_TIMEOUT: Duration = Duration::from_secs(3600);
/// How often the server looks for clients that have gone.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// A machine that dies closes no connection. Pings make that show within five minutes.
const PING_INTERVAL: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(240);
/// Decoding a plan recurses along it. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 512 << 20;

/// Where a server listens, and so who may use it.
pub enum Address {
    /// A Unix socket in a folder that only this user can enter, for the driver's own program.
    Private(PathBuf),
    /// A TCP port, for remote clients.
    Public {
        /// The address to bind. Port 0 picks a free one.
        address: SocketAddr,
        /// The name that `address` was given as, which a certificate must match.
        host: String,
        /// The secret that every request must carry.
        token: String,
    },
}

/// How a remote client reaches the server.
#[derive(Clone)]
pub struct Endpoint {
    /// The name to connect to.
    pub host: String,
    /// The port that was bound.
    pub port: u16,
    /// Whether the client must use TLS.
    pub has_tls: bool,
    /// The certificate, if it is one that clients must be told to trust.
    pub file_to_trust: Option<PathBuf>,
}

/// A running Spark Connect server. Dropping it stops it.
pub struct Server {
    /// It is taken when the server stops.
    runtime: Mutex<Option<Runtime>>,
    clients: Arc<Clients>,
    /// How remote clients reach it. A private server has none.
    pub endpoint: Option<Endpoint>,
}

/// The sessions of one server.
pub(crate) struct Clients {
    application: Arc<Application>,
    /// Whether only the driver's own program can connect.
    pub(crate) is_private: bool,
    /// The job properties that every request starts with.
    pub(crate) default_properties: JobProperties,
    by_user_and_id: Mutex<HashMap<(String, String), Arc<Client>>>,
}

impl Clients {
    /// The client with this session id, which is created by its first request.
    pub(crate) fn get(&self, user: &str, id: &str) -> Arc<Client> {
        let mut clients = self.by_user_and_id.lock();
        let client = clients
            .entry((user.into(), id.into()))
            .or_insert_with(|| Client::new(id, self.application.session(user)));
        *client.last_heard.lock() = Instant::now();
        client.clone()
    }

    /// Adds a client whose session is a clone. It fails if the id is taken.
    pub(crate) fn add_clone(&self, user: &str, clone: &Arc<Client>) -> firesteel_types::Result<()> {
        match self.by_user_and_id.lock().entry((user.into(), clone.id.clone())) {
            Entry::Vacant(entry) => {
                entry.insert(clone.clone());
                Ok(())
            }
            Entry::Occupied(_) => Err(runtime!(
                "INVALID_CLONE_SESSION_REQUEST.TARGET_SESSION_ID_ALREADY_EXISTS",
                "A session has the id {} already.",
                clone.id
            )),
        }
    }

    /// Forgets the clients that `is_chosen` picks, and cancels their queries.
    pub(crate) fn end_sessions(&self, is_chosen: impl Fn(&Client) -> bool) {
        let ended: Vec<_> =
            self.by_user_and_id.lock().extract_if(|_, client| is_chosen(client)).collect();
        for (_, client) in ended {
            client.interrupt(|_| true);
        }
    }
}

impl Server {
    /// Starts serving `application` at `address`, on threads of its own.
    ///
    /// The jobs of its queries get the local properties of the thread that calls this.
    pub fn start(application: Arc<Application>, address: Address) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("firesteel-sql")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        let clients = Arc::new(Clients {
            is_private: matches!(address, Address::Private(_)),
            default_properties: JobProperties::clone(&application.driver.local_properties()),
            application,
            by_user_and_id: Mutex::default(),
        });
        let endpoint = {
            let _in_the_runtime = runtime.enter();
            match address {
                Address::Private(path) => {
                    serve_privately(&clients, &path)?;
                    None
                }
                Address::Public { address, host, token } => {
                    Some(serve_publicly(&clients, address, host, &token)?)
                }
            }
        };
        Ok(Self { runtime: Mutex::new(Some(runtime)), clients, endpoint })
    }

    /// The client with this user and session id, which is created if it has made no request yet.
    pub fn client(&self, user: &str, id: &str) -> Arc<Client> {
        self.clients.get(user, id)
    }

    /// Cancels every query, ends every session and stops listening. A second call does nothing.
    pub fn stop(&self) {
        self.clients.end_sessions(|_| true);
        if let Some(runtime) = self.runtime.lock().take() {
            runtime.shutdown_background();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn serve_privately(clients: &Arc<Clients>, socket: &Path) -> io::Result<()> {
    let connections = UnixListenerStream::new(UnixListener::bind(socket)?);
    let service = SparkConnectServiceServer::new(Service { clients: clients.clone() })
        .max_decoding_message_size(usize::MAX);
    let router = tonic::transport::Server::builder()
        .http2_max_header_list_size(MAX_PRIVATE_HEADER_BYTES)
        .add_service(service);
    tokio::spawn(router.serve_with_incoming(connections));
    Ok(())
}

fn serve_publicly(
    clients: &Arc<Clients>,
    address: SocketAddr,
    host: String,
    token: &str,
) -> io::Result<Endpoint> {
    let config = clients.application.driver.config();
    let host = if address.ip().is_unspecified() { config.public_name() } else { host };
    let certificate = config.certificate(address.ip(), &host).map_err(io::Error::other)?;
    let tls = certificate.as_ref().map(|certificate| certificate.server_config("h2"));
    let tls = tls.map(TlsAcceptor::from);
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let endpoint = Endpoint {
        // Spark's clients send a token without TLS only to this name.
        host: if tls.is_some() { host } else { "localhost".into() },
        port: listener.local_addr()?.port(),
        has_tls: tls.is_some(),
        file_to_trust: certificate.and_then(|certificate| certificate.file_to_trust),
    };

    let service = SparkConnectServiceServer::new(Service { clients: clients.clone() })
        .max_decoding_message_size(MAX_REMOTE_REQUEST_BYTES);
    let authorization = format!("Bearer {token}");
    let guarded =
        InterceptedService::new(service, move |request| authorize(request, &authorization));
    let router = tonic::transport::Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .add_service(guarded);
    let connections = connections::accept(TcpListener::from_std(listener)?, tls);
    tokio::spawn(router.serve_with_incoming(connections));
    tokio::spawn(sweep(clients.clone()));
    Ok(endpoint)
}

/// Lets a request in if it has the `expected` header. The comparison takes constant time.
fn authorize(request: Request<()>, expected: &str) -> Result<Request<()>, Status> {
    match request.metadata().get("authorization") {
        Some(given) if given.as_bytes().ct_eq(expected.as_bytes()).into() => Ok(request),
        _ => Err(Status::unauthenticated(
            "This server needs its token: add /;token=… to the sc:// address.",
        )),
    }
}

/// Stops the queries of clients that have gone, and in the end forgets their sessions.
async fn sweep(clients: Arc<Clients>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let all: Vec<Arc<Client>> = clients.by_user_and_id.lock().values().cloned().collect();
        for client in all {
            client.interrupt(Operation::give_up_if_abandoned);
        }
        clients.end_sessions(|client| {
            let is_silent = client.last_heard.lock().elapsed() > SESSION_TIMEOUT;
            is_silent
                && !client.operations.lock().values().any(|operation| operation.has_a_reader())
        });
    }
}
