//! The operators of Python datasets. They move chunks, and leave records to a worker.

mod pool;
mod session;

use std::iter;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::{
    BroadcastData, Computed, Format, Operator, Part, Parts, Pieces, Records, Result, Scope,
    Shipped, retain,
};
use firesteel_store::Piece;
use pyo3::prelude::*;
use serde::{Deserialize, Serialize, Serializer};

pub use self::pool::Interpreter;
use self::session::{Held, Session};

/// If a driver started this process as an executor, serves it and never returns. On another
/// machine than the driver's, `worker` is how it starts the parent of its workers.
#[pyfunction]
pub fn serve_as_executor(py: Python<'_>, worker: Vec<std::ffi::OsString>) {
    crate::freed::keep();
    pool::OWN_COMMAND.get_or_init(|| worker);
    py.detach(firesteel_engine::serve_if_invited);
}

type Chunks = Box<dyn Iterator<Item = Result<Bytes>>>;

/// One partition's records.
pub enum Feed {
    /// Input, whose records count as the task's when a program reads them.
    Chunks(Chunks),
    /// What this task has computed from input that has been counted already.
    Computed(Chunks),
    /// In the task's worker, where another program can read them as they are.
    Held(Held),
}

impl Feed {
    fn from_engine(records: Records) -> Self {
        *records.downcast().expect("a Python dataset reads Python datasets")
    }

    pub fn open(scope: &Scope, input: usize, partition: usize) -> Result<Self> {
        scope.open(input, partition).map(Self::from_engine)
    }

    pub fn into_chunks(self) -> Chunks {
        match self {
            Self::Chunks(chunks) | Self::Computed(chunks) => chunks,
            Self::Held(held) => Box::new(held.map(|pulled| Ok(pulled?.1))),
        }
    }
}

/// What a node of a Python dataset does.
#[derive(Serialize, Deserialize)]
pub enum Work {
    /// Gives the chunk that is the partition's slice.
    Slice,
    ReadShuffle,
    /// Gives the partitions that it depends on, of this many inputs, one after another.
    Concatenate(usize),
    Transform(Program),
    /// The program ends by dealing its records to reducers.
    WriteShuffle(Program),
    /// Sends the records of the program, or else of the input, to the driver.
    Collect(Option<Program>),
}

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub interpreter: Arc<Interpreter>,
    pub pickle: Bytes,
    pub inputs: usize,
    #[serde(serialize_with = "retain_all", deserialize_with = "nothing_retained")]
    pub broadcasts: Vec<Arc<BroadcastData>>,
}

/// The pickle names broadcasts by id, so the node must keep them alive.
fn retain_all<S: Serializer>(all: &[Arc<BroadcastData>], serializer: S) -> Result<S::Ok, S::Error> {
    all.iter().for_each(|data| retain(data.clone()));
    ().serialize(serializer)
}

fn nothing_retained<'de, D: serde::Deserializer<'de>, T>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    <()>::deserialize(deserializer).map(|()| Vec::new())
}

impl Work {
    pub fn ship(self) -> Result<Shipped<dyn Operator>> {
        Shipped::<dyn Operator>::new(self, |work| Arc::new(work))
    }
}

impl Operator for Work {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        let feed = match self {
            Self::Slice => Feed::Chunks(Box::new(iter::once(scope.slice()))),
            Self::ReadShuffle => Feed::Chunks(Box::new(scope.read_shuffle(0))),
            Self::Concatenate(inputs) => concatenate(scope, *inputs)?,
            Self::Transform(program) => Feed::Held(program.start(scope)?),
            Self::WriteShuffle(program) => return write_shuffle(scope, program.start(scope)?),
            Self::Collect(Some(program)) => {
                return collect(scope, Feed::Held(program.start(scope)?));
            }
            Self::Collect(None) => return collect(scope, Feed::open(scope, 0, scope.partition())?),
        };
        Ok(Computed::Records(Box::new(feed)))
    }
}

impl Program {
    fn start(&self, scope: &Scope) -> Result<Held> {
        let open = |input| {
            let partition = scope.parents(input).next().expect("a program reads one of each input");
            Feed::open(scope, input, partition)
        };
        self.start_reading(scope, (0..self.inputs).map(open).collect::<Result<_>>()?)
    }

    /// Starts the program in the task's worker, with these records as its inputs.
    pub fn start_reading(&self, scope: &Scope, inputs: Vec<Feed>) -> Result<Held> {
        Session::of(scope.task(), &self.interpreter)?.open(&self.pickle, scope.partition(), inputs)
    }
}

fn concatenate(scope: &Scope, inputs: usize) -> Result<Feed> {
    let parents = (0..inputs).flat_map(|input| iter::repeat(input).zip(scope.parents(input)));
    let parents: Vec<_> = parents.collect();
    let Some((&(input, partition), rest)) = parents.split_first() else {
        return Ok(Feed::Chunks(Box::new(iter::empty())));
    };
    let first = Feed::open(scope, input, partition)?;
    if rest.is_empty() {
        return Ok(first);
    }
    // The parents are nearly always of one kind, so the first speaks for all.
    let feed = if matches!(first, Feed::Chunks(_)) { Feed::Chunks } else { Feed::Computed };
    let scope = scope.clone();
    let open = move |(input, partition)| match Feed::open(&scope, input, partition) {
        Ok(feed) => feed.into_chunks(),
        Err(error) => Box::new(iter::once(Err(error))),
    };
    let mut chunks = first.into_chunks().chain(parents.into_iter().skip(1).flat_map(open));
    Ok(feed(Box::new(iter::from_fn(move || Scope::with_stack(|| chunks.next())))))
}

fn write_shuffle(scope: &Scope, dealt: Held) -> Result<Computed> {
    let (mut output, _) = scope.write_shuffle();
    for pulled in dealt {
        let (shares, mut chunks) = pulled?;
        for (reducer, len) in shares {
            output.push(reducer, chunks.split_to(len).to_vec())?;
        }
    }
    Ok(Computed::Shuffle(output))
}

fn collect(scope: &Scope, feed: Feed) -> Result<Computed> {
    let mut result = Vec::new();
    for chunk in feed.into_chunks() {
        result.extend_from_slice(&chunk?);
        scope.task().check_result_size(result.len())?;
    }
    Ok(Computed::Result(result.into()))
}

/// Chunks are cached as they are, so no task can change what another reads.
pub fn format() -> Shipped<dyn Format> {
    Shipped::<dyn Format>::new((), |()| Arc::new(ChunkFormat)).expect("there is nothing to encode")
}

struct ChunkFormat;
struct Chunk(Bytes);

impl Piece for Chunk {
    fn memory_size(&self) -> usize {
        self.0.len()
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        Ok(self.0.to_vec())
    }
}

impl Format for ChunkFormat {
    fn pieces(&self, records: Records) -> Pieces {
        let chunks = Feed::from_engine(records).into_chunks();
        Box::new(chunks.map(|chunk| Ok(Arc::new(Chunk(chunk?)) as Arc<dyn Piece>)))
    }

    fn encode_durably(&self, piece: &dyn Piece) -> Result<Vec<u8>> {
        piece.encode().map_err(firesteel_engine::Error::other)
    }

    fn records(&self, scope: &Scope, parts: Parts) -> Records {
        let chunk = |part| match part {
            Part::Encoded(bytes) => bytes,
            Part::Objects(piece) => {
                let piece: &dyn std::any::Any = &*piece;
                piece.downcast_ref::<Chunk>().expect("the piece is this format's").0.clone()
            }
        };
        let feed = if scope.is_rereading() { Feed::Computed } else { Feed::Chunks };
        Box::new(feed(Box::new(parts.map(move |part| part.map(chunk)))))
    }
}
