//! Accepts connections, and gives a thread to each that proves itself.
//!
//! One thread polls the port and all unfinished handshakes, so a stranger costs a descriptor and
//! no thread. When too many are waiting the oldest makes way, so they cannot keep a real peer out.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::SockRef;

use crate::connection::{Closer, Connection};
use crate::credentials::Credentials;
use crate::depot::Depot;
use crate::handshake::{self, Challenge, Response};
use crate::patience::{Patience, TICK};

const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
const MAX_HANDSHAKES: usize = 64;
/// Far fewer than [`MAX_HANDSHAKES`], so each is polled several times before it can be pushed out.
const ACCEPTS_PER_ROUND: usize = 8;
const BACKLOG: i32 = 4096;

/// A port that is ours, and is not being served yet.
#[derive(Debug)]
pub struct Port(TcpListener);

/// A port that serves the peers of one application.
///
/// Dropping it closes the port, shuts its connections down, and waits for `serve` to return on
/// each.
#[derive(Debug)]
pub struct Listener {
    address: SocketAddr,
    stop: UnixStream,
    acceptor: Option<JoinHandle<Vec<Peer>>>,
}

impl Port {
    /// Takes `number`, or one of the `retries` that follow it. 0 is any free port.
    pub fn bind(host: IpAddr, number: u16, retries: u16) -> io::Result<Self> {
        let numbers = number..=number.saturating_add(retries);
        let addresses = Vec::from_iter(numbers.map(|number| SocketAddr::new(host, number)));
        let context = format!("cannot listen on {}", addresses[0]);
        TcpListener::bind(&addresses[..]).map(Self).map_err(crate::because(context))
    }

    /// Runs `serve` on a new thread for each connection that proves the secret and the same build.
    /// `serve` may hand the connection on and return. Couriers get what is in `depot`.
    pub fn serve(
        self,
        credentials: &Credentials,
        depot: Option<Arc<Depot>>,
        serve: impl Fn(Connection) + Send + Sync + 'static,
    ) -> io::Result<Listener> {
        let port = self.0;
        SockRef::from(&port).listen(BACKLOG)?;
        port.set_nonblocking(true)?;
        let address = port.local_addr()?;
        let (stop, stopped) = UnixStream::pair()?;
        let acceptor = Acceptor {
            port,
            stopped,
            credentials: credentials.clone(),
            depot,
            serve: Arc::new(serve),
            handshakes: VecDeque::new(),
            peers: Vec::new(),
        };
        let thread = thread::Builder::new().name("firesteel-accept".to_owned());
        Ok(Listener { address, stop, acceptor: Some(thread.spawn(move || acceptor.run())?) })
    }
}

impl Listener {
    /// Serves a free loopback port.
    pub fn start(
        credentials: &Credentials,
        serve: impl Fn(Connection) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Port::bind(Ipv4Addr::LOCALHOST.into(), 0, 0)?.serve(credentials, None, serve)
    }

    /// The address that peers pass to [`Connection::open`].
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.stop.shutdown(Shutdown::Both);
        let peers = self.acceptor.take().and_then(|thread| thread.join().ok()).unwrap_or_default();
        peers.iter().for_each(|peer| peer.closer.close());
        for peer in peers {
            // `serve` itself may have dropped the last handle to the listener's owner.
            if peer.thread.thread().id() != thread::current().id() {
                let _ = peer.thread.join();
            }
        }
    }
}

#[derive(Debug)]
struct Peer {
    closer: Closer,
    thread: JoinHandle<()>,
}

struct Acceptor {
    port: TcpListener,
    stopped: UnixStream,
    credentials: Credentials,
    depot: Option<Arc<Depot>>,
    serve: Arc<dyn Fn(Connection) + Send + Sync>,
    /// Oldest first.
    handshakes: VecDeque<Handshake>,
    peers: Vec<Peer>,
}

impl Acceptor {
    fn run(mut self) -> Vec<Peer> {
        loop {
            let ready = self.wait();
            let [is_stopped, has_callers, has_input @ ..] = ready.as_slice() else { continue };
            if *is_stopped {
                return self.peers;
            }
            let now = Instant::now();
            for &has_input in has_input {
                let Some(mut handshake) = self.handshakes.pop_front() else { break };
                match if has_input { handshake.read_response() } else { Ok(false) } {
                    // If this fails the socket closes, and the caller tries again.
                    Ok(true) => drop(self.conclude(handshake)),
                    Ok(false) if now < handshake.deadline => self.handshakes.push_back(handshake),
                    _ => {}
                }
            }
            if *has_callers {
                self.accept();
            }
        }
    }

    /// Says which are readable: the stop signal, the port, then each handshake.
    fn wait(&self) -> Vec<bool> {
        let mut sockets =
            vec![PollFd::new(&self.stopped, PollFlags::IN), PollFd::new(&self.port, PollFlags::IN)];
        sockets.extend(self.handshakes.iter().map(|next| PollFd::new(&next.stream, PollFlags::IN)));
        let timeout = self.handshakes.front().and_then(|oldest| {
            Timespec::try_from(oldest.deadline.saturating_duration_since(Instant::now())).ok()
        });
        if poll(&mut sockets, timeout.as_ref()).is_err() {
            thread::sleep(TICK);
        }
        sockets.iter().map(|socket| !socket.revents().is_empty()).collect()
    }

    fn accept(&mut self) {
        for _ in 0..ACCEPTS_PER_ROUND {
            match self.port.accept() {
                Ok((stream, _)) => self.handshakes.extend(Handshake::begin(stream)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // Probably out of descriptors. The port stays readable, so do not spin on it.
                Err(_) => return thread::sleep(TICK),
            }
            if self.handshakes.len() > MAX_HANDSHAKES {
                self.handshakes.pop_front();
            }
        }
    }

    fn conclude(&mut self, mut handshake: Handshake) -> io::Result<()> {
        let verdict =
            handshake::judge(&self.credentials, &handshake.challenge, &handshake.response);
        handshake.stream.write_all(&verdict)?;
        if handshake::is_welcome(&verdict) {
            let is_courier = handshake::is_courier(&self.credentials, &handshake.response);
            let stream = Arc::new(handshake.stream);
            let (closer, keys) = (Closer::new(&stream), self.credentials.tls.clone());
            let (serve, depot) = (self.serve.clone(), self.depot.clone());
            let thread =
                thread::Builder::new().name("firesteel-peer".to_owned()).spawn(move || {
                    let patience = Patience { silence: 6 * HANDSHAKE_TIME, abort: &|| false };
                    let encrypt = |stream: &_| keys.map(|keys| keys.answer(stream, patience));
                    match (Connection::authenticated(stream, encrypt), depot) {
                        (Ok(connection), _) if !is_courier => serve(connection),
                        (Ok(connection), Some(depot)) => drop(depot.serve(connection)),
                        _ => {}
                    }
                })?;
            self.peers.retain(|peer| !(peer.thread.is_finished() && peer.closer.is_dropped()));
            self.peers.push(Peer { closer, thread });
        }
        Ok(())
    }
}

/// A caller that has been challenged. Our messages fit its empty send buffer, so writes never wait.
struct Handshake {
    stream: TcpStream,
    deadline: Instant,
    challenge: Challenge,
    response: Response,
    received: usize,
}

impl Handshake {
    fn begin(mut stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let challenge = handshake::challenge()?;
        stream.write_all(challenge.as_flattened())?;
        let deadline = Instant::now() + HANDSHAKE_TIME;
        Ok(Self { stream, deadline, challenge, response: Response::default(), received: 0 })
    }

    /// Takes what has arrived of the response, and says whether it is complete.
    fn read_response(&mut self) -> io::Result<bool> {
        match self.stream.read(&mut self.response.as_flattened_mut()[self.received..]) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.received += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(self.received == size_of::<Response>())
    }
}
