//! Serves this executor's map outputs, cached blocks and broadcasts to its peers.

use std::io;

use firesteel_cluster::{Connection, Receiver, Sender};
use firesteel_store::{BlockKey, Level, OutputKey, Written, checksum};

use super::Executor;
use super::peers::{
    Reply, Request, receive, send_block, send_data, send_end, send_failure, send_frame,
};
use crate::protocol::{self, ToDriver};

impl Executor {
    /// Waits have no deadline: a reducer reads at its own pace, and its end closes the socket.
    pub(super) fn serve_peer(&self, connection: Connection) -> io::Result<()> {
        let (mut sender, mut receiver) = connection.split();
        loop {
            match protocol::read(&mut receiver, None)? {
                Request::MapOutputs { shuffle, reducer, tasks, skip } => {
                    let keys = tasks.into_iter().map(|task| OutputKey { shuffle, task });
                    self.send_map_outputs(&mut sender, keys, reducer, skip)?;
                }
                Request::Block(key) => match self.store.get(key) {
                    Some(block) if send_block(&mut sender, &block, None)? => {}
                    Some(_) => self.store.discard(key),
                    None => send_failure(&mut sender, "its holder has dropped it", None)?,
                },
                Request::Broadcast { id, first_piece } => {
                    self.send_broadcast(&mut sender, id, first_piece)?;
                }
                Request::Replicate(key, level) => {
                    self.store_replica(&mut receiver, key, level)?;
                    send_end(&mut sender, None)?;
                }
            }
            sender.flush(None)?;
        }
    }

    fn send_map_outputs(
        &self,
        sender: &mut Sender,
        keys: impl Iterator<Item = OutputKey>,
        reducer: usize,
        mut skip: usize,
    ) -> io::Result<()> {
        for key in keys {
            let frames = match self.store.output(key, reducer) {
                Ok(frames) => frames,
                Err(error) => return send_failure(sender, error, None),
            };
            for frame in frames.iter().skip(std::mem::take(&mut skip)) {
                if !send_frame(sender, frame, None)? {
                    return Ok(());
                }
            }
            send_end(sender, None)?;
        }
        Ok(())
    }

    fn send_broadcast(&self, sender: &mut Sender, id: u64, first_piece: usize) -> io::Result<()> {
        let Some(relay) = self.broadcasts.relay(id) else {
            return send_failure(sender, "its holder has dropped it", None);
        };
        let mut index = first_piece;
        loop {
            match relay.read(index) {
                Ok(Some(piece)) => send_data(sender, &piece, checksum(&piece), None)?,
                Ok(None) => return send_end(sender, None),
                Err(cause) => return send_failure(sender, cause, None),
            }
            // The next piece may not have arrived yet.
            sender.flush(None)?;
            index += 1;
        }
    }

    fn store_replica(
        &self,
        receiver: &mut Receiver,
        key: BlockKey,
        level: Level,
    ) -> io::Result<()> {
        let mut writer = self.store.writer(key, level);
        let mut fits = true;
        loop {
            match receive(receiver, None)? {
                Reply::Data(bytes) => {
                    fits = fits && writer.push_encoded(bytes).map_err(io::Error::other)?;
                }
                Reply::Failed(cause) => return Err(io::Error::other(cause)),
                Reply::End => break,
            }
        }
        if let Written::Stored(block) = writer.finish().map_err(io::Error::other)? {
            (self.uplink)(ToDriver::BlockStored(key, block.size()));
        }
        Ok(())
    }
}
