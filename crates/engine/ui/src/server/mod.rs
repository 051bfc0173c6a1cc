//! The HTTP server. One thread holds every connection, so an idle or hostile one costs little.

mod access;
mod assets;
mod peer;
mod routes;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle as Task, spawn_blocking};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use self::access::Access;
pub(crate) use self::assets::standalone_dag;
use crate::model::Model;
use crate::monitor::Controls;

/// Stands for the id of a live UI's one application.
pub(crate) const LIVE: &str = "live";
/// Beyond this the oldest makes way, so strangers cannot use up the driver's descriptors.
const MOST_CONNECTIONS: usize = 64;
const TIME_FOR_A_REQUEST: Duration = Duration::from_secs(10);
const LARGEST_REQUEST: usize = 64 << 10;
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;
const USE_HTTPS: &str = "HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\n\
    This port speaks only TLS. Open the same address with https://.\n";

/// Where a [`Server`] listens.
pub struct ServerOptions {
    /// Any but loopback makes it ask for a token, and needs `tls`.
    pub host: IpAddr,
    /// What to call this machine in its URL, if `host` is every address.
    pub name: String,
    /// The first port to try. 0 is any.
    pub port: u16,
    /// How many of the following to try, before it takes any.
    pub retries: u16,
    /// One to ask everyone for. With none, one is made where it is needed.
    pub token: Option<String>,
    /// With this, it speaks only TLS.
    pub tls: Option<Arc<ServerConfig>>,
}

/// Serves until it is dropped.
pub struct Server {
    url: String,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// A live application, or a history.
pub(crate) trait Applications: Send + Sync {
    /// Each one's row in our list, and in Spark's.
    fn list(&self) -> Result<Vec<[Value; 2]>, Refusal>;

    fn look(&self, id: &str, see: &mut dyn FnMut(&Model)) -> Result<(), Refusal>;

    /// False if there is no driver to act on.
    fn control(&self, _act: &mut dyn FnMut(&dyn Controls)) -> bool {
        false
    }
}

pub(crate) struct Refusal(StatusCode, String);

impl Refusal {
    pub(crate) fn missing(message: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }

    pub(crate) fn failed(error: io::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl Server {
    pub(crate) fn start(
        options: ServerOptions,
        applications: Arc<dyn Applications>,
    ) -> io::Result<Self> {
        let ServerOptions { host, name, port, retries, token, tls } = options;
        if tls.is_none() && !host.is_loopback() {
            return Err(io::Error::other("beyond loopback it needs a certificate"));
        }
        let ports = (port..=port.saturating_add(if port == 0 { 0 } else { retries })).chain([0]);
        let listener =
            TcpListener::bind(&Vec::from_iter(ports.map(|port| SocketAddr::new(host, port)))[..])?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let access = Access::new(address, token, tls.is_some())?;
        let shown = match host {
            _ if host == std::net::Ipv4Addr::LOCALHOST => format!("localhost:{}", address.port()),
            _ if host.is_unspecified() => format!("{name}:{}", address.port()),
            _ => address.to_string(),
        };
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{shown}{}", access.query());
        let site = Arc::new(Site { access, applications, tls: tls.map(TlsAcceptor::from) });
        let (stop, stopped) = oneshot::channel();
        let serve = move || {
            let Ok(runtime) = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .max_blocking_threads(4)
                .build()
            else {
                return;
            };
            runtime.spawn(accept(listener, site));
            let _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        };
        Ok(Self {
            url,
            running: Some((stop, thread::Builder::new().name("firesteel-ui".into()).spawn(serve)?)),
        })
    }

    /// Its address, with its token if it has one.
    pub fn url(&self) -> &str {
        &self.url
    }
}

/// The port is free once this returns, so the next context gets the same one.
impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, site: Arc<Site>) -> io::Result<()> {
    let (listener, mut connections) =
        (tokio::net::TcpListener::from_std(listener)?, Vec::<Task<_>>::new());
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Probably out of descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MOST_CONNECTIONS {
            connections.remove(0).abort();
        }
        connections.push(tokio::spawn(site.clone().serve(stream)));
    }
}

/// What all connections share.
struct Site {
    access: Access,
    applications: Arc<dyn Applications>,
    tls: Option<TlsAcceptor>,
}

impl Site {
    async fn serve(self: Arc<Self>, mut stream: TcpStream) -> io::Result<()> {
        let (client, server) = (stream.peer_addr()?, stream.local_addr()?);
        let is_from_the_owner = self.access.goes_by_user()
            && spawn_blocking(move || peer::is_trusted(client, server)).await?;
        let Some(tls) = self.tls.clone() else {
            return self.answer(stream, is_from_the_owner).await;
        };
        let mut first_byte = [0];
        timeout(TIME_FOR_A_REQUEST, stream.peek(&mut first_byte)).await??;
        if first_byte != [TLS_HANDSHAKE] {
            // Closing with the request unread would reset the connection, and lose the answer.
            let _ = stream.read(&mut vec![0; LARGEST_REQUEST]).await?;
            return stream.write_all(USE_HTTPS.as_bytes()).await;
        }
        let stream = timeout(TIME_FOR_A_REQUEST, tls.accept(stream)).await??;
        self.answer(stream, is_from_the_owner).await
    }

    /// Answers the requests of one connection.
    async fn answer(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        is_from_the_owner: bool,
    ) -> io::Result<()> {
        let service = service_fn(move |request: hyper::Request<_>| {
            let (request, site) = (request.into_parts().0, self.clone());
            async move {
                if let Some(response) = site.access.intercept(&request, is_from_the_owner) {
                    return Ok::<_, Infallible>(response);
                }
                let response =
                    spawn_blocking(move || routes::respond(&*site.applications, &request));
                Ok(response.await.unwrap_or_else(|error| {
                    routes::refusal(Refusal::failed(io::Error::other(error)))
                }))
            }
        });
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIME_FOR_A_REQUEST)
            .max_buf_size(LARGEST_REQUEST)
            .serve_connection(TokioIo::new(stream), service)
            .await
            .map_err(io::Error::other)
    }
}
