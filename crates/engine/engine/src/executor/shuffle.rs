//! Reads one reducer's share of a shuffle, in map order, so that a rerun sees the same bytes.
//!
//! Each source streams its maps over one connection and waits when its socket buffers are full.
//! The number of sources open at once bounds the bytes in flight.

use std::time::Instant;
use std::{io, thread, vec};

use bytes::Bytes;
use firesteel_scheduler::{ExecutorId, MapOutput, Outcome};
use firesteel_store::{Frame, OutputKey};
use foldhash::HashMap;

use super::peers::{Exchange, Reply, Request};
use super::{POLL, Task};
use crate::plan::PlanShuffle;
use crate::protocol::Peer;
use crate::{Error, ErrorKind, Result};

/// The chunks that every map task wrote for one reducer. A failure is recorded beside the task.
pub struct ShuffleReader {
    task: Task,
    shuffle: usize,
    reducer: usize,
    /// The map being read, and how many of its frames have been.
    map: usize,
    frames_read: usize,
    local_frames: Option<vec::IntoIter<Frame>>,
    /// Sources are asked for their maps below this one.
    window_end: usize,
    sources: HashMap<ExecutorId, Exchange>,
}

enum Trouble {
    Unreachable(io::Error),
    BadOutput(String),
}

impl Iterator for ShuffleReader {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if self.map == self.window_end {
                self.open_window();
            }
            let frame = match *self.plan().outputs.get(self.map)? {
                Some(output) if output.executor == self.task.0.executor.id => {
                    self.next_local(output)
                }
                Some(output) => self.next_remote(output.executor),
                None => Err(Trouble::BadOutput("it is missing".into())),
            };
            match frame {
                Ok(Some(bytes)) => {
                    self.frames_read += 1;
                    self.task.0.bytes.lock().shuffle_read += bytes.len() as u64;
                    return Some(Ok(bytes));
                }
                Ok(None) => (self.map, self.frames_read) = (self.map + 1, 0),
                Err(trouble) => return Some(Err(self.fail(trouble))),
            }
        }
    }
}

impl ShuffleReader {
    pub(super) fn new(task: Task, shuffle: usize, reducer: usize) -> Self {
        let sources = HashMap::default();
        Self {
            task,
            shuffle,
            reducer,
            map: 0,
            frames_read: 0,
            local_frames: None,
            window_end: 0,
            sources,
        }
    }

    fn plan(&self) -> &PlanShuffle {
        &self.task.0.stage.plan.shuffles[self.shuffle]
    }

    fn open_window(&mut self) {
        self.sources.drain().for_each(|(_, exchange)| exchange.finish());
        let executor = self.task.0.executor.clone();
        let mut sources = Vec::new();
        while let Some(&output) = self.plan().outputs.get(self.window_end) {
            let source = output.map(|output| output.executor);
            if let Some(new) = source.filter(|id| *id != executor.id && !sources.contains(id)) {
                if sources.len() == executor.settings.fetch_sources {
                    break;
                }
                sources.push(new);
            }
            self.window_end += 1;
        }
        // A source that is not connected yet, or fails here, is asked when its turn comes.
        for source in sources.into_iter().filter(|source| executor.peers.is_connected(*source)) {
            if let Ok(exchange) = self.request(source) {
                self.sources.insert(source, exchange);
            }
        }
    }

    fn request(&self, executor: ExecutorId) -> io::Result<Exchange> {
        let address = self.task.0.stage.plan.addresses.get(&executor);
        let address = *address.ok_or_else(|| io::Error::other("it has been lost"))?;
        let plan = self.plan();
        let window = plan.outputs[self.map..self.window_end].iter().flatten();
        let tasks = window.filter(|output| output.executor == executor).map(|o| o.task.0).collect();
        let (shuffle, reducer, skip) = (plan.writer.0, self.reducer, self.frames_read);
        let request = Request::MapOutputs { shuffle, reducer, tasks, skip };
        Exchange::start(self.task.requester(), Peer { executor, address }, &request)
    }

    fn next_local(&mut self, output: MapOutput) -> Result<Option<Bytes>, Trouble> {
        let bad = |error: firesteel_store::Error| Trouble::BadOutput(error.to_string());
        let key = OutputKey { shuffle: self.plan().writer.0, task: output.task.0 };
        let mut frames = match self.local_frames.take() {
            Some(frames) => frames,
            None => self.task.0.executor.store.output(key, self.reducer).map_err(bad)?.into_iter(),
        };
        let Some(frame) = frames.next() else { return Ok(None) };
        self.local_frames = Some(frames);
        frame.read().map(Some).map_err(bad)
    }

    fn next_remote(&mut self, source: ExecutorId) -> Result<Option<Bytes>, Trouble> {
        let mut retries = self.task.0.executor.settings.fetch_retries;
        loop {
            let error = match self.next_reply(source) {
                Ok(Reply::Data(bytes)) => {
                    self.task.0.bytes.lock().shuffle_remote += bytes.len() as u64;
                    return Ok(Some(bytes));
                }
                Ok(Reply::End) => return Ok(None),
                Ok(Reply::Failed(cause)) => return Err(Trouble::BadOutput(cause)),
                Err(error) => error,
            };
            if retries == 0 || !self.pause_before_retry(source) {
                return Err(Trouble::Unreachable(error));
            }
            retries -= 1;
        }
    }

    fn next_reply(&mut self, source: ExecutorId) -> io::Result<Reply> {
        let mut exchange = self.sources.remove(&source).map_or_else(|| self.request(source), Ok)?;
        let reply = exchange.next()?;
        self.sources.insert(source, exchange);
        Ok(reply)
    }

    /// False if there is no point in trying again.
    fn pause_before_retry(&self, source: ExecutorId) -> bool {
        let until = Instant::now() + self.task.0.executor.settings.fetch_retry_wait;
        while !self.task.requester().gives_up_on(source) {
            if Instant::now() >= until {
                return true;
            }
            thread::sleep(POLL / 10);
        }
        false
    }

    fn fail(&mut self, trouble: Trouble) -> Error {
        let (writer, map) = (self.plan().writer, self.map);
        let (output, maps) = (self.plan().outputs[map], self.plan().outputs.len());
        let (unreachable, cause) = match trouble {
            Trouble::Unreachable(error) => (true, error.to_string()),
            Trouble::BadOutput(cause) => (false, cause),
        };
        let holder = output.map(|output| format!(" from executor {}", output.executor));
        let holder = holder.unwrap_or_default();
        let message = format!("cannot read output {map} of shuffle {writer}{holder}: {cause}");
        let error = Error::new(ErrorKind::Io, &message);
        self.task.lose(Outcome::FetchFailed { writer, map, output, unreachable, message });
        self.sources.clear();
        (self.map, self.window_end) = (maps, maps);
        error
    }
}
