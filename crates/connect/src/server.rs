//! Listens, lets clients in, and forgets those that have gone.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firesteel_sql::Application;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::net::UnixListener;
use tokio::runtime::{self, Runtime};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Status};

use crate::Client;
use crate::client::Properties;
use crate::proto::spark_connect_service_server::SparkConnectServiceServer;

const LARGEST_REMOTE_REQUEST: usize = 128 << 20;
const LONGEST_SILENCE: Duration = Duration::from_secs(3600);
/// Decoding a plan recurses along it. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 512 << 20;

pub enum Address {
    /// A socket in a folder that only this user can enter. Its client is the driver's own program.
    Private(PathBuf),
    Public {
        address: SocketAddr,
        token: String,
    },
}

pub struct Server {
    runtime: Mutex<Option<Runtime>>,
    clients: Arc<Clients>,
    pub port: Option<u16>,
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
        let (mut server, entered) = (tonic::transport::Server::builder(), runtime.enter());
        let port = match address {
            Address::Private(path) => {
                let router = server
                    .http2_max_header_list_size(16 << 20)
                    .add_service(service.max_decoding_message_size(usize::MAX));
                runtime.spawn(
                    router.serve_with_incoming(UnixListenerStream::new(UnixListener::bind(path)?)),
                );
                None
            }
            Address::Public { address, token } => {
                let incoming = TcpIncoming::bind(address)?.with_nodelay(Some(true));
                let (port, wanted) = (incoming.local_addr()?.port(), format!("Bearer {token}"));
                let guard = move |request: Request<()>| match request
                    .metadata()
                    .get("authorization")
                {
                    Some(given) if given.as_bytes().ct_eq(wanted.as_bytes()).into() => Ok(request),
                    _ => Err(Status::unauthenticated(
                        "This server needs its token: add /;token=… to the sc:// address.",
                    )),
                };
                let router = server.add_service(InterceptedService::new(
                    service.max_decoding_message_size(LARGEST_REMOTE_REQUEST),
                    guard,
                ));
                runtime.spawn(router.serve_with_incoming(incoming));
                runtime.spawn(forget_the_silent(clients.clone()));
                Some(port)
            }
        };
        drop(entered);
        Ok(Self { runtime: Some(runtime).into(), clients, port })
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

async fn forget_the_silent(clients: Arc<Clients>) {
    loop {
        tokio::time::sleep(LONGEST_SILENCE / 60).await;
        clients.end(|_, client| {
            client.last_heard.lock().elapsed() > LONGEST_SILENCE
                && !client.operations.lock().values().any(|it| it.is_awaited())
        });
    }
}
