//! A frame is a message and a payload, after their lengths. The payload is bytes, or one byte that
//! carries the descriptor of a [`Sealed`] file.

use std::collections::VecDeque;
use std::io::{self, BufWriter, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use firesteel_codec::Value;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use crate::sealed::Sealed;

/// In place of a payload's length.
const SEALED: usize = usize::MAX;
#[cfg(target_os = "linux")]
const RECEIVING: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVING: RecvFlags = RecvFlags::empty();

pub enum Payload {
    /// The caller has yet to read this many.
    Bytes(usize),
    /// [`Incoming::sealed`] has the file.
    Sealed,
}

/// The caller flushes.
pub fn write<M: Value>(output: &mut impl Write, message: &M, payload: &[&[u8]]) -> io::Result<()> {
    write_message(output, message, payload.iter().map(|part| part.len()).sum())?;
    payload.iter().try_for_each(|part| output.write_all(part))
}

pub fn write_sealed<M: Value>(
    output: &mut BufWriter<impl Write + AsFd>,
    message: &M,
    payload: &Sealed,
) -> io::Result<()> {
    write_message(output, message, SEALED)?;
    output.flush()?;
    send_descriptors(output.get_ref(), &[0], &[payload.as_fd()])
}

fn write_message<M: Value>(output: &mut impl Write, message: &M, payload: usize) -> io::Result<()> {
    let message = firesteel_codec::encode(message).map_err(io::Error::other)?;
    let lengths = [message.len(), payload];
    output.write_all(lengths.map(|len| (len as u64).to_le_bytes()).as_flattened())?;
    output.write_all(&message)
}

/// Sends a few bytes, with one descriptor or none.
pub fn send_descriptors(
    socket: &impl AsFd,
    bytes: &[u8],
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    let send = || sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SendFlags::empty());
    Ok(rustix::io::retry_on_intr(send).map(drop)?)
}

pub fn read<M: Value>(input: &mut impl Read) -> io::Result<(M, Payload)> {
    let mut lengths = [[0; 8]; 2];
    input.read_exact(lengths.as_flattened_mut())?;
    let [message, payload] = lengths.map(|len| u64::from_le_bytes(len) as usize);
    let mut bytes = vec![0; message + usize::from(payload == SEALED)];
    input.read_exact(&mut bytes)?;
    let message = firesteel_codec::decode(&bytes[..message]).map_err(io::Error::other)?;
    Ok((message, if payload == SEALED { Payload::Sealed } else { Payload::Bytes(payload) }))
}

/// Reads a socket, and keeps the descriptors that come with its bytes.
pub struct Incoming<S> {
    pub socket: S,
    descriptors: VecDeque<OwnedFd>,
}

impl<S> Incoming<S> {
    pub fn new(socket: S) -> Self {
        Self { socket, descriptors: VecDeque::new() }
    }

    pub fn sealed(&mut self) -> io::Result<Sealed> {
        let lost = || io::Error::other("too many files are open");
        self.descriptors.pop_front().map(Sealed::received).ok_or_else(lost)
    }
}

impl<S: AsFd> Read for Incoming<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let read = recvmsg(&self.socket, &mut [IoSliceMut::new(buffer)], &mut control, RECEIVING)?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptors.extend(descriptors);
            }
        }
        Ok(read.bytes)
    }
}
