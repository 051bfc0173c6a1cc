//! Listens, lets clients in, and forgets those that have gone.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firesteel_session::Application;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, UnixListener};
use tokio::runtime::{self, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Status};

use crate::client::Properties;
use crate::operation::Operation;
use crate::proto::spark_connect_service_server::SparkConnectServiceServer;
use crate::{Client, connections};

const LARGEST_REMOTE_REQUEST: usize = 128 << 20;
const LONGEST_SILENCE: Duration = Duration::from_secs(3600);
/// How often it looks for clients that have gone.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// A machine that dies closes no connection. These make that show within five minutes.
const PING_INTERVAL: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(240);
/// Decoding a plan recurses along it. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 512 << 20;

pub enum Address {
    /// A socket in a folder that only this user can enter. Its client is the driver's own program.
    Private(PathBuf),
    Public {
        address: SocketAddr,
        /// The name that `address` was given as.
        host: String,
        token: String,
    },
}

/// How a remote client reaches the server.
#[derive(Clone)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub has_tls: bool,
    /// The certificate, if it is one that clients must be told to trust.
    pub file_to_trust: Option<PathBuf>,
}

pub struct Server {
    runtime: Mutex<Option<Runtime>>,
    clients: Arc<Clients>,
    pub endpoint: Option<Endpoint>,
}

pub(crate) struct Clients {
    application: Arc<Application>,
    pub(crate) is_private: bool,
    pub(crate) properties: Properties,
    /// By user and session id.
    pub(crate) known: Mutex<HashMap<(String, String), Arc<Client>>>,
}

impl Clients {
    pub(crate) fn get(&self, user: &str, id: &str) -> Arc<Client> {
        let client = self
            .known
            .lock()
            .entry((user.into(), id.into()))
            .or_insert_with(|| Client::new(id, self.application.session(user)))
            .clone();
        *client.last_heard.lock() = Instant::now();
        client
    }

    pub(crate) fn end(&self, select: impl Fn(&(String, String), &Client) -> bool) {
        let ended = Vec::from_iter(self.known.lock().extract_if(|key, client| select(key, client)));
        ended.iter().for_each(|(_, client)| drop(client.interrupt(|_| true)));
    }
}

impl Server {
    /// Its jobs get the local properties of the thread that starts it.
    pub fn start(application: Arc<Application>, address: Address) -> io::Result<Self> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("firesteel-sql")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        let (properties, is_private) = (
            Properties::clone(&application.driver.local_properties()),
            matches!(address, Address::Private(_)),
        );
        let clients =
            Arc::new(Clients { application, is_private, properties, known: Mutex::default() });
        let service = SparkConnectServiceServer::new(crate::service::Service(clients.clone()));
        let (server, entered) = (tonic::transport::Server::builder(), runtime.enter());
        let endpoint = match address {
            Address::Private(path) => {
                let router = server
                    .http2_max_header_list_size(16 << 20)
                    .add_service(service.max_decoding_message_size(usize::MAX));
                runtime.spawn(
                    router.serve_with_incoming(UnixListenerStream::new(UnixListener::bind(path)?)),
                );
                None
            }
            Address::Public { address, host, token } => {
                let (listener, tls, endpoint) = listen(&clients.application, address, host)?;
                let wanted = format!("Bearer {token}");
                let guard = move |request: Request<()>| match request
                    .metadata()
                    .get("authorization")
                {
                    Some(given) if given.as_bytes().ct_eq(wanted.as_bytes()).into() => Ok(request),
                    _ => Err(Status::unauthenticated(
                        "This server needs its token: add /;token=… to the sc:// address.",
                    )),
                };
                let router = server
                    .http2_keepalive_interval(Some(PING_INTERVAL))
                    .http2_keepalive_timeout(Some(PING_TIMEOUT))
                    .add_service(InterceptedService::new(
                        service.max_decoding_message_size(LARGEST_REMOTE_REQUEST),
                        guard,
                    ));
                runtime.spawn(router.serve_with_incoming(connections::accept(listener, tls)));
                runtime.spawn(sweep(clients.clone()));
                Some(endpoint)
            }
        };
        drop(entered);
        Ok(Self { runtime: Some(runtime).into(), clients, endpoint })
    }

    pub fn client(&self, user: &str, id: &str) -> Arc<Client> {
        self.clients.get(user, id)
    }

    pub fn stop(&self) {
        self.clients.end(|_, _| true);
        self.runtime.lock().take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn listen(
    application: &Application,
    address: SocketAddr,
    host: String,
) -> io::Result<(TcpListener, Option<TlsAcceptor>, Endpoint)> {
    let config = application.driver.config();
    let host = if address.ip().is_unspecified() { config.public_name() } else { host };
    let certificate = config.certificate(address.ip(), &host).map_err(io::Error::other)?;
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let tls = certificate.as_ref().map(|it| TlsAcceptor::from(it.server_config("h2")));
    let endpoint = Endpoint {
        // Spark's clients send a token without TLS only to this name.
        host: if tls.is_some() { host } else { "localhost".into() },
        port: listener.local_addr()?.port(),
        has_tls: tls.is_some(),
        file_to_trust: certificate.and_then(|it| it.file_to_trust),
    };
    Ok((TcpListener::from_std(listener)?, tls, endpoint))
}

/// Stops the queries of clients that have gone, and in the end forgets their sessions.
async fn sweep(clients: Arc<Clients>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let known = Vec::from_iter(clients.known.lock().values().cloned());
        for client in known {
            client.interrupt(Operation::give_up_if_abandoned);
        }
        clients.end(|_, client| {
            client.last_heard.lock().elapsed() > LONGEST_SILENCE
                && !client.operations.lock().values().any(|it| it.has_a_reader())
        });
    }
}
