//! Accepts remote clients' connections, with TLS if there is a certificate, and tells when one has
//! closed.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::Connected;

const TIME_FOR_A_HANDSHAKE: Duration = Duration::from_secs(10);
const PAUSE_AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// A socket, with or without TLS.
trait Transport: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Transport for T {}

/// An open connection to a remote client.
pub(crate) struct Connection {
    transport: Pin<Box<dyn Transport>>,
    /// Each [`Origin`] watches this, and so sees when the connection is dropped.
    lifetime: Arc<()>,
}

/// The connection that a request came on. It is among the request's extensions.
#[derive(Clone)]
pub(crate) struct Origin(Weak<()>);

impl Origin {
    pub(crate) fn is_closed(&self) -> bool {
        self.0.strong_count() == 0
    }
}

/// Gives each connection once its handshake is over, so that a slow one holds up no other.
pub(crate) fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
) -> ReceiverStream<io::Result<Connection>> {
    let (sender, receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // The usual cause is a lack of descriptors, which takes a moment to pass.
                sleep(PAUSE_AFTER_A_FAILED_ACCEPT).await;
                continue;
            };
            let sender = sender.clone();
            let tls = tls.clone();
            tokio::spawn(async move {
                if let Ok(connection) = Connection::open(socket, tls).await {
                    let _ = sender.send(Ok(connection)).await;
                }
            });
        }
    });
    ReceiverStream::new(receiver)
}

impl Connection {
    async fn open(socket: TcpStream, tls: Option<TlsAcceptor>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let transport: Pin<Box<dyn Transport>> = match tls {
            Some(tls) => Box::pin(timeout(TIME_FOR_A_HANDSHAKE, tls.accept(socket)).await??),
            None => Box::pin(socket),
        };
        Ok(Self { transport, lifetime: Arc::new(()) })
    }
}

impl Connected for Connection {
    type ConnectInfo = Origin;

    fn connect_info(&self) -> Origin {
        Origin(Arc::downgrade(&self.lifetime))
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.transport.as_mut().poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.transport.as_mut().poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.transport.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.transport.as_mut().poll_shutdown(context)
    }
}
