//! The two halves of a connection, which carry frames: a 64-bit length, then that many bytes.
//!
//! The socket blocks. A patient wait sets the kernel's timeout for its own direction, and only when
//! that changes, so a small frame costs one system call on each side.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::mem;
use std::net::TcpStream;
use std::sync::Arc;

use bytes::Bytes;

use crate::connection::Closer;
use crate::patience::{Patience, TICK, persist};

const HEADER_BYTES: usize = size_of::<u64>();
const BUFFER_BYTES: usize = 64 * 1024;
/// From this size on, a system call of its own costs less than copying a part.
const LARGE_PART_BYTES: usize = 32 * 1024;
/// The most that is allocated for a frame on the strength of its header alone.
const FIRST_RESERVATION_BYTES: usize = 1024 * 1024;

/// The sending half of a connection. Frames that are not flushed when it is dropped are lost.
///
/// An error closes the connection, since the peer may have been sent part of a frame.
#[derive(Debug)]
pub struct Sender {
    stream: Arc<TcpStream>,
    unsent: Vec<u8>,
    has_timeout: bool,
}

impl Sender {
    pub(crate) fn new(stream: Arc<TcpStream>) -> Self {
        Self { stream, unsent: Vec::new(), has_timeout: false }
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

    fn write(&mut self, mut rest: &[u8], patience: Option<Patience>) -> io::Result<()> {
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
    has_timeout: bool,
    /// What has arrived of the next frame's header.
    header: Vec<u8>,
    /// What has arrived of the next frame.
    body: Vec<u8>,
}

impl Receiver {
    pub(crate) fn new(stream: Arc<TcpStream>) -> Self {
        let input = BufReader::with_capacity(BUFFER_BYTES, SharedStream(stream));
        Self { input, has_timeout: false, header: Vec::new(), body: Vec::new() }
    }

    /// Waits for the next frame. The end of the stream is [`ErrorKind::UnexpectedEof`].
    ///
    /// Without a `patience` it can wait for ever, and makes no wake-ups. A call that runs out of
    /// patience loses nothing: the next one carries on with the same frame.
    pub fn receive(&mut self, patience: Option<Patience>) -> io::Result<Bytes> {
        if self.has_timeout != patience.is_some() {
            self.input.get_ref().0.set_read_timeout(patience.map(|_| TICK))?;
            self.has_timeout = patience.is_some();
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
    if input.buffer().is_empty() && wanted >= BUFFER_BYTES && has_exact_room {
        return Ok(rustix::io::read(&input.get_ref().0, rustix::buffer::spare_capacity(bytes))?);
    }
    let buffered = input.fill_buf()?;
    let count = buffered.len().min(wanted);
    bytes.extend_from_slice(&buffered[..count]);
    input.consume(count);
    Ok(count)
}

#[derive(Debug)]
struct SharedStream(Arc<TcpStream>);

impl Read for SharedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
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
        (peer, Receiver::new(Arc::new(listener.accept().unwrap().0)))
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
    fn a_frame_survives_timeouts_at_every_byte() {
        let (mut peer, mut receiver) = raw_peer_and_receiver();
        for byte in b"\x02\0\0\0\0\0\0\0ok" {
            assert_eq!(receiver.receive(BRIEF).unwrap_err().kind(), ErrorKind::TimedOut);
            peer.write_all(&[*byte]).unwrap();
        }
        assert_eq!(receiver.receive(None).unwrap(), "ok");
    }
}
