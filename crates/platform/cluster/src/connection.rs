//! An authenticated socket, and the caller's side of making one.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};

use crate::credentials::Credentials;
use crate::frames::{Receiver, Sender};
use crate::handshake::{self, Challenge, Verdict};
use crate::patience::{Patience, TICK, persist};
use crate::tls::Session;

/// Often enough to keep a firewall from forgetting an idle connection.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// A socket whose other end has proved the secret and runs the same build.
#[derive(Debug)]
pub struct Connection {
    stream: Arc<TcpStream>,
    tls: Option<Arc<Session>>,
}

impl Connection {
    /// Connects to a [`Listener`](crate::Listener). `patience` bounds every wait on the way.
    ///
    /// A wrong secret is [`ErrorKind::PermissionDenied`] and a different build is
    /// [`ErrorKind::Unsupported`]. Every error names the address.
    pub fn open(
        address: SocketAddr,
        credentials: &Credentials,
        patience: Patience,
    ) -> io::Result<Self> {
        let open = || {
            let stream = Arc::new(dial(address, credentials, patience)?);
            Self::authenticated(stream, |stream| {
                credentials.tls.as_ref().map(|keys| keys.call(stream, patience))
            })
        };
        open().map_err(crate::because(format_args!("cannot connect to {address}")))
    }

    pub(crate) fn authenticated(
        stream: Arc<TcpStream>,
        encrypt: impl FnOnce(&TcpStream) -> Option<io::Result<Session>>,
    ) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        let tls = encrypt(&stream).transpose()?.map(Arc::new);
        if tls.is_some() {
            SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE))?;
        }
        Ok(Self { stream, tls })
    }

    /// The address of this end.
    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.stream.local_addr()
    }

    /// Gives the two directions, for use on separate threads. The socket closes when both are gone.
    pub fn split(self) -> (Sender, Receiver) {
        (Sender::new(self.stream.clone(), self.tls.clone()), Receiver::new(self.stream, self.tls))
    }

    /// A handle with which another thread can end this connection.
    pub fn closer(&self) -> Closer {
        Closer::new(&self.stream)
    }
}

/// Ends a connection from any thread. It does not keep the connection open.
#[derive(Clone, Debug)]
pub struct Closer {
    stream: Weak<TcpStream>,
}

impl Closer {
    pub(crate) fn new(stream: &Arc<TcpStream>) -> Self {
        Self { stream: Arc::downgrade(stream) }
    }

    /// Shuts the socket down both ways, which wakes the calls that are blocked on it.
    pub fn close(&self) {
        if let Some(stream) = self.stream.upgrade() {
            // This fails only if the connection has ended already.
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub(crate) fn is_dropped(&self) -> bool {
        self.stream.strong_count() == 0
    }
}

/// The address of `host:port`. As in Java, IPv4 comes first.
pub fn resolve(address: &str) -> io::Result<SocketAddr> {
    let found =
        address.to_socket_addrs().map_err(crate::because(format_args!("cannot find {address}")))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or(ErrorKind::NotFound.into())
}

/// The address from which this machine would reach `landmark`. Nothing is sent.
pub fn route_to(landmark: SocketAddr) -> io::Result<IpAddr> {
    let socket = Socket::new(Domain::for_address(landmark), Type::DGRAM, None)?;
    socket
        .connect(&landmark.into())
        .map_err(crate::because(format_args!("cannot reach {landmark}")))?;
    Ok(socket.local_addr()?.as_socket().expect("it is an IP socket").ip())
}

fn dial(
    address: SocketAddr,
    credentials: &Credentials,
    patience: Patience,
) -> io::Result<TcpStream> {
    let start = Instant::now();
    loop {
        let stream = connect(address, patience)?;
        let mut challenge = Challenge::default();
        read_exact(&stream, challenge.as_flattened_mut(), patience)?;
        let response = handshake::respond(credentials, &challenge)?;
        let mut verdict: Verdict = [0; _];
        // The response always fits the empty send buffer, so the write cannot block.
        let exchange = (&stream)
            .write_all(response.as_flattened())
            .and_then(|()| read_exact(&stream, &mut verdict, patience));
        match exchange {
            // A crowded listener drops its oldest handshake, and that may have been this one.
            Err(error) if was_hung_up(&error) => {
                patience.check(start)?;
                thread::sleep(TICK);
            }
            Err(error) => return Err(error),
            Ok(()) => {
                handshake::confirm(credentials, &challenge, &response, &verdict)?;
                return Ok(stream);
            }
        }
    }
}

fn was_hung_up(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

/// Gives a non-blocking stream. `TcpStream::connect_timeout` could not be aborted.
fn connect(address: SocketAddr, patience: Patience) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    match socket.connect(&address.into()) {
        Err(error) if Errno::from_io_error(&error) != Some(Errno::INPROGRESS) => return Err(error),
        _ => {}
    }
    let stream = TcpStream::from(socket);
    persist(Some(patience), || await_tick(&stream, PollFlags::OUT))?;
    stream.take_error()?.map_or(Ok(stream), Err)
}

fn read_exact(mut stream: &TcpStream, mut rest: &mut [u8], patience: Patience) -> io::Result<()> {
    while !rest.is_empty() {
        let count = persist(Some(patience), || {
            await_tick(stream, PollFlags::IN)?;
            stream.read(rest)
        })?;
        if count == 0 {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the peer hung up"));
        }
        rest = &mut rest[count..];
    }
    Ok(())
}

fn await_tick(stream: &TcpStream, readiness: PollFlags) -> io::Result<()> {
    match poll(&mut [PollFd::new(stream, readiness)], Timespec::try_from(TICK).ok().as_ref())? {
        0 => Err(ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}
