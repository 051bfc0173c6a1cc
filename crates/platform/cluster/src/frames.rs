//! The two halves of a connection, which carry frames: a 64-bit length, then that many bytes.
//!
//! The socket blocks. A patient wait sets the kernel's timeout for its own direction, and only when
//! that changes, so a small frame costs one system call on each side.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::mem;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::connection::Closer;
use crate::patience::{Patience, TICK, persist};
use crate::tls::{Sealed, Session};

const HEADER_BYTES: usize = size_of::<u64>();
const BUFFER_BYTES: usize = 64 * 1024;
/// From this size on, a system call of its own costs less than copying a part.
const LARGE_PART_BYTES: usize = 32 * 1024;
/// How much is encrypted before it is sent, so that it stays in the processor's cache.
const SEALED_BYTES: usize = 128 * 1024;
/// The most that is allocated for a frame on the strength of its header alone.
const FIRST_RESERVATION_BYTES: usize = 1024 * 1024;

/// The sending half of a connection. Frames that are not flushed when it is dropped are lost.
///
/// An error closes the connection, since the peer may have been sent part of a frame.
#[derive(Debug)]
pub struct Sender {
    stream: Arc<TcpStream>,
    tls: Option<Arc<Session>>,
    unsent: Vec<u8>,
    has_timeout: bool,
}

impl Sender {
    pub(crate) fn new(stream: Arc<TcpStream>, tls: Option<Arc<Session>>) -> Self {
        Self { stream, tls, unsent: Vec::new(), has_timeout: false }
    }

    /// Sends one frame, made of `parts` end to end. Without a `patience` it can wait for ever.
    ///
    /// Small parts are held back until [`flush`](Self::flush). Large ones are not copied.
    pub fn send(&mut self, parts: &[&[u8]], patience: Option<Patience>) -> io::Result<()> {
        let length: u64 = parts.iter().map(|part| part.len() as u64).sum();
        self.append(&length.to_le_bytes(), patience)?;
        parts.iter().try_for_each(|part| self.append(part, patience))
    }

    /// Sends whatever is held back.
    pub fn flush(&mut self, patience: Option<Patience>) -> io::Result<()> {
        let unsent = mem::take(&mut self.unsent);
        let outcome = self.write(&unsent, patience);
        self.unsent = unsent;
        self.unsent.clear();
        outcome
    }

    /// A handle with which another thread can end this connection.
    pub fn closer(&self) -> Closer {
        Closer::new(&self.stream)
    }

    /// Has the connection fail once something that was sent has gone unacknowledged for `silence`.
    /// That takes Linux; elsewhere the system's own limit stays.
    pub fn hang_up_after(&self, silence: Duration) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&self.stream)
            .set_tcp_user_timeout(Some(silence.min(Duration::from_millis(i32::MAX as u64))))?;
        let _ = silence;
        Ok(())
    }

    fn append(&mut self, part: &[u8], patience: Option<Patience>) -> io::Result<()> {
        if part.len() >= LARGE_PART_BYTES {
            self.flush(patience)?;
            return self.write(part, patience);
        }
        if self.unsent.len() + part.len() > BUFFER_BYTES {
            self.flush(patience)?;
        }
        self.unsent.extend_from_slice(part);
        Ok(())
    }

    fn write(&mut self, bytes: &[u8], patience: Option<Patience>) -> io::Result<()> {
        let Some(tls) = self.tls.clone() else { return self.write_raw(bytes, patience) };
        let mut sealed = Vec::new();
        bytes.chunks(SEALED_BYTES).try_for_each(|plain| {
            sealed.clear();
            tls.seal(plain, &mut sealed)?;
            self.write_raw(&sealed, patience)
        })
    }

    fn write_raw(&mut self, mut rest: &[u8], patience: Option<Patience>) -> io::Result<()> {
        while !rest.is_empty() {
            if self.has_timeout != patience.is_some() {
                self.stream.set_write_timeout(patience.map(|_| TICK))?;
                self.has_timeout = patience.is_some();
            }
            // Not `write_vectored`, which raises SIGPIPE: an executor may not be ignoring that.
            let count = persist(patience, || (&*self.stream).write(rest))
                .inspect_err(|_| self.closer().close())?;
            rest = &rest[count..];
        }
        Ok(())
    }
}

/// The receiving half of a connection.
#[derive(Debug)]
pub struct Receiver {
    input: BufReader<SharedStream>,
    timeout: Option<Duration>,
    /// What has arrived of the next frame's header.
    header: Vec<u8>,
    /// What has arrived of the next frame.
    body: Vec<u8>,
}

impl Receiver {
    pub(crate) fn new(stream: Arc<TcpStream>, tls: Option<Arc<Session>>) -> Self {
        let stream = SharedStream(stream, tls.map(|tls| (tls, Sealed::default())));
        let input = BufReader::with_capacity(BUFFER_BYTES, stream);
        Self { input, timeout: None, header: Vec::new(), body: Vec::new() }
    }

    /// Waits for the next frame. The end of the stream is [`ErrorKind::UnexpectedEof`].
    ///
    /// Without a `patience` it can wait for ever, and makes no wake-ups. A call that runs out of
    /// patience loses nothing: the next one carries on with the same frame.
    pub fn receive(&mut self, patience: Option<Patience>) -> io::Result<Bytes> {
        self.receive_waking(patience.map(|_| TICK), patience)
    }

    /// The same, for a long wait that nothing aborts.
    pub(crate) fn receive_within(&mut self, silence: Duration) -> io::Result<Bytes> {
        self.receive_waking(Some(silence / 2), Some(Patience { silence, abort: &|| false }))
    }

    fn receive_waking(
        &mut self,
        every: Option<Duration>,
        patience: Option<Patience>,
    ) -> io::Result<Bytes> {
        if self.timeout != every {
            self.input.get_ref().0.set_read_timeout(every)?;
            self.timeout = every;
        }
        fill(&mut self.input, &mut self.header, HEADER_BYTES, patience)?;
        let header = self.header.as_slice().try_into().expect("the header was just filled");
        let length = usize::try_from(u64::from_le_bytes(header)).map_err(io::Error::other)?;
        fill(&mut self.input, &mut self.body, length, patience)?;
        self.header.clear();
        Ok(mem::take(&mut self.body).into())
    }

    /// A handle with which another thread can end this connection.
    pub fn closer(&self) -> Closer {
        Closer::new(&self.input.get_ref().0)
    }
}

/// Reads until `bytes` has `length` of them, allocating in proportion to what has arrived.
fn fill(
    input: &mut BufReader<SharedStream>,
    bytes: &mut Vec<u8>,
    length: usize,
    patience: Option<Patience>,
) -> io::Result<()> {
    while bytes.len() < length {
        let missing = length - bytes.len();
        if bytes.len() == bytes.capacity() {
            let step = bytes.len().saturating_mul(3).max(FIRST_RESERVATION_BYTES);
            bytes.try_reserve_exact(missing.min(step))?;
        }
        let wanted = missing.min(bytes.capacity() - bytes.len());
        if persist(patience, || read_some(input, bytes, wanted))? == 0 {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed"));
        }
    }
    Ok(())
}

/// Appends up to `wanted` bytes, for which `bytes` has room. Large reads bypass the buffer.
fn read_some(
    input: &mut BufReader<SharedStream>,
    bytes: &mut Vec<u8>,
    wanted: usize,
) -> io::Result<usize> {
    let has_exact_room = bytes.capacity() - bytes.len() == wanted;
    let is_plain = input.get_ref().1.is_none();
    if is_plain && input.buffer().is_empty() && wanted >= BUFFER_BYTES && has_exact_room {
        return Ok(rustix::io::read(&input.get_ref().0, rustix::buffer::spare_capacity(bytes))?);
    }
    let buffered = input.fill_buf()?;
    let count = buffered.len().min(wanted);
    bytes.extend_from_slice(&buffered[..count]);
    input.consume(count);
    Ok(count)
}

#[derive(Debug)]
struct SharedStream(Arc<TcpStream>, Option<(Arc<Session>, Sealed)>);

impl Read for SharedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = match &mut self.1 {
            Some((tls, sealed)) => tls.read(&self.0, sealed, buffer),
            None => (&*self.0).read(buffer),
        };
        // The kernel has given the connection up. That must not pass for a wait that can go on.
        outcome.map_err(|error| match error.kind() {
            ErrorKind::TimedOut => io::Error::new(ErrorKind::NetworkDown, error),
            _ => error,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::time::Duration;

    use super::*;

    const BRIEF: Option<Patience> = Some(Patience { silence: Duration::ZERO, abort: &|| false });

    fn raw_peer_and_receiver() -> (TcpStream, Receiver) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        (peer, Receiver::new(Arc::new(listener.accept().unwrap().0), None))
    }

    #[test]
    fn a_huge_length_allocates_little_until_the_bytes_arrive() {
        let (mut peer, mut receiver) = raw_peer_and_receiver();
        peer.write_all(&(1_u64 << 40).to_le_bytes()).unwrap();
        drop(peer);
        assert_eq!(receiver.receive(None).unwrap_err().kind(), ErrorKind::UnexpectedEof);
        assert!(receiver.body.capacity() <= FIRST_RESERVATION_BYTES);
    }

    #[test]
    fn any_bytes_give_the_frames_that_they_spell_and_then_an_error() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let frames =
                Vec::from_iter((0..random.usize(..5)).map(|_| vec![7; random.usize(..300)]));
            let framed =
                |frame: &Vec<u8>| [&(frame.len() as u64).to_le_bytes(), &frame[..]].concat();
            let mut bytes = Vec::from_iter(frames.iter().flat_map(framed));
            bytes.extend((0..random.usize(..40)).map(|_| random.u8(1..)));
            let (mut peer, mut receiver) = raw_peer_and_receiver();
            peer.write_all(&bytes).unwrap();
            drop(peer);
            let received = Vec::from_iter(std::iter::from_fn(|| receiver.receive(None).ok()));
            assert_eq!(received, frames, "seed {seed}");
            assert!(receiver.body.capacity() <= FIRST_RESERVATION_BYTES);
        }
    }

    #[test]
    fn a_frame_survives_timeouts_at_every_byte() {
        let (mut peer, mut receiver) = raw_peer_and_receiver();
        for byte in b"\x02\0\0\0\0\0\0\0ok" {
            assert_eq!(receiver.receive(BRIEF).unwrap_err().kind(), ErrorKind::TimedOut);
            peer.write_all(&[*byte]).unwrap();
        }
        assert_eq!(receiver.receive(None).unwrap(), "ok");
    }
}
