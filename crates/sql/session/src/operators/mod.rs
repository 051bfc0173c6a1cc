//! What the nodes of a query do in a task.

mod aggregate;
pub(crate) mod batches;
mod datafusion;
mod exact_sum;
mod frames;
mod join;
mod observe;
mod ranks;
mod rows;
mod runs;
mod shuffle;
mod sort;
mod window;

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use firesteel_engine::{
    BroadcastData, BroadcastReader, Computed, ErrorKind, Operator, Scope, Shipped,
};
use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::Sample;
use firesteel_plan::{AggregateCall, SortKey, Window};
pub(crate) use firesteel_tables::Counters;
use firesteel_tables::{PartitionWriter, Portable, RecordParser, ScanTask, counts};
use firesteel_types::{Error, OrFail, Result, Type, on_large_stack};
use serde::{Deserialize, Serialize};

pub(crate) use self::aggregate::AggregateMode;
use self::batches::{Batches, Frames, decode, encode, listed};
pub(crate) use self::join::{Algorithm, Joining};
pub(crate) use self::observe::{Observing, PartialMetrics};
pub(crate) use self::shuffle::{Route, Share, range_bounds};

#[derive(Serialize, Deserialize)]
pub(crate) struct Operation {
    pub(crate) work: Work,
    /// Each input's columns.
    pub(crate) inputs: Vec<Vec<Attribute>>,
    /// Which of the work's columns go on, if not all.
    pub(crate) kept: Option<Vec<usize>>,
    pub(crate) meter: Option<u64>,
}

/// It reads and gives [`Batches`], unless it says otherwise.
#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    Slice,
    Range {
        start: i64,
        end: i64,
        step: i64,
        partitions: usize,
    },
    Scan(Box<ScanTask>),
    Broadcast(Retained),
    Pick(Vec<usize>),
    /// With the columns that it gives.
    Compute(Vec<(Attribute, Expr)>, Vec<Attribute>),
    Filter(Vec<Expr>, Vec<Attribute>),
    Expand(Vec<Vec<Expr>>),
    Unnest {
        list: usize,
        kept: Vec<usize>,
        keeps_empty: bool,
    },
    Sample(Sample),
    Observe(Box<Observing>),
    /// Keeps one row in so many.
    Thin(usize),
    Limit {
        skip: usize,
        count: Option<usize>,
    },
    Parse {
        parser: Portable<dyn RecordParser>,
        text: usize,
    },
    Concatenate,
    /// `raw` is the partial aggregate's input.
    Aggregate {
        mode: AggregateMode,
        raw: Vec<Attribute>,
        keys: Vec<Attribute>,
        calls: Vec<AggregateCall>,
    },
    Sort {
        keys: Vec<SortKey>,
        limit: Option<usize>,
        is_stable: bool,
    },
    Window(Window),
    Join(Box<Joining>),
    /// The map side of a shuffle.
    Write {
        route: Route,
        tally: u64,
    },
    /// An action that only waits for a shuffle.
    Await,
    /// Gives a bucket's [`Frames`].
    Fetch,
    /// Reads those, with a share for each partition.
    Read(Vec<Share>),
    /// Gives frames of Arrow's own types.
    Export(Vec<Type>),
    Import(Vec<Type>),
    Collect,
    Save(Portable<dyn PartitionWriter>),
}

/// A broadcast, which stays alive as long as the node that reads it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Retained {
    id: u64,
    #[serde(skip)]
    data: Option<Arc<BroadcastData>>,
}

impl From<Arc<BroadcastData>> for Retained {
    fn from(data: Arc<BroadcastData>) -> Self {
        Self { id: data.id(), data: Some(data) }
    }
}

struct Unpacked(firesteel_engine::Result<Arc<Operation>>);

impl Work {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Slice | Self::Range { .. } | Self::Scan(_) | Self::Broadcast(_) => "Scan",
            Self::Filter(..) | Self::Sample(_) | Self::Thin(_) | Self::Limit { .. } => "Filter",
            Self::Aggregate { .. } => "Aggregate",
            Self::Sort { .. } => "Sort",
            Self::Window(_) => "Window",
            Self::Join(_) => "Join",
            Self::Write { .. } | Self::Await | Self::Fetch | Self::Read(_) => "Exchange",
            Self::Collect => "Collect",
            Self::Save(_) => "Write",
            _ => "Project",
        }
    }
}

impl Operation {
    pub(crate) fn plain(work: Work) -> Self {
        Self { work, inputs: Vec::new(), kept: None, meter: None }
    }

    pub(crate) fn ship(self) -> firesteel_engine::Result<Shipped<dyn Operator>> {
        // It is encoded by itself, so that a large one can be decoded where there is stack for it.
        let shipped =
            Shipped::<dyn Operator>::new(Bytes::from(firesteel_codec::encode(&self)?), |packed| {
                let decode = || Ok(Arc::new(firesteel_codec::decode(&packed)?));
                Arc::new(Unpacked(if packed.len() < 4096 {
                    decode()
                } else {
                    on_large_stack(decode)
                }))
            })?;
        Ok(match self.work {
            Work::Broadcast(Retained { data: Some(data), .. }) => shipped.retaining(data),
            _ => shipped,
        })
    }

    fn compute(self: &Arc<Self>, scope: &Scope) -> Result<Computed> {
        let started = Instant::now();
        let input = |at: usize| self.open(scope, at);
        let columns = || self.inputs[0].clone();
        let batches = match &self.work {
            Work::Slice => listed(decode(scope.slice().or_fail()?)?.1),
            Work::Broadcast(data) => {
                let encoded = BroadcastReader::current()
                    .expect("this is a task")
                    .get::<Bytes>(data.id)
                    .or_fail()?;
                listed(decode(Bytes::clone(&encoded))?.1)
            }
            &Work::Range { start, end, step, partitions } => {
                rows::range(start, end, step, scope.partition(), partitions)
            }
            Work::Scan(task) => task.run(scope, count_sink(self.meter))?,
            Work::Pick(positions) => batches::picked(input(0)?, positions.clone()),
            Work::Compute(..) | Work::Filter(..) | Work::Expand(_) => {
                rows::evaluate(self.clone(), input(0)?, scope.partition())
            }
            Work::Unnest { list, kept, keeps_empty } => {
                rows::unnest(input(0)?, *list, kept.clone(), *keeps_empty)
            }
            Work::Sample(sample) => rows::sample(input(0)?, *sample, scope.partition()),
            Work::Observe(observing) => observing.run(scope, input(0)?),
            Work::Thin(stride) => rows::thin(input(0)?, *stride),
            Work::Limit { skip, count } => rows::limit(input(0)?, *skip, *count),
            Work::Parse { parser, text } => parser.get()?.parse(input(0)?, *text)?,
            Work::Concatenate => {
                let parents = Vec::from_iter((0..self.inputs.len()).flat_map(|input| {
                    scope.parents(input).map(move |partition| (input, partition))
                }));
                let scope = scope.clone();
                batches::flattened(
                    parents
                        .into_iter()
                        .map(move |(input, partition)| batches::open(&scope, input, partition)),
                )
            }
            Work::Aggregate { mode, raw, keys, calls } => {
                aggregate::run(scope, input(0)?, *mode, raw, keys, calls)?
            }
            Work::Sort { keys, limit, is_stable } => {
                sort::run(scope, input(0)?, &columns(), keys, *limit, *is_stable)?
            }
            Work::Window(window) => match ranks::counts_of(window) {
                Some(counts) => ranks::run(input(0)?, &self.inputs[0], window, counts),
                None => window::run(input(0)?, columns(), window.clone()),
            },
            Work::Join(joining) => joining.run(scope, [input(0)?, input(1)?], &self.inputs)?,
            Work::Read(shares) => shuffle::read(scope, shares[scope.partition()]),
            Work::Import(types) => {
                frames::import(batches::open(scope, 0, scope.partition())?, types.clone())
            }
            Work::Export(types) => {
                return Ok(Computed::Records(Box::new(frames::export(input(0)?, types))));
            }
            Work::Fetch => {
                return Ok(Computed::Records(Box::new(Box::new(
                    scope.read_shuffle(0).map(OrFail::or_fail),
                ) as Frames)));
            }
            Work::Write { route, tally } => {
                return shuffle::write(scope, input(0)?, route, *tally).map(Computed::Shuffle);
            }
            Work::Await => return Ok(Computed::Result(Bytes::new())),
            Work::Collect => return collect(scope, input(0)?).map(Computed::Result),
            Work::Save(writer) => {
                return writer.get()?.write(scope, input(0)?).map(Computed::Result);
            }
        };
        let batches = if let Some(kept) = &self.kept {
            batches::picked(batches, kept.clone())
        } else {
            batches
        };
        self.meter.inspect(|meter| Counters::add(*meter, [0, started.elapsed().as_nanos() as u64]));
        Ok(Computed::Records(Box::new(watched(scope.clone(), batches, self.meter))))
    }

    fn open(&self, scope: &Scope, input: usize) -> Result<Batches> {
        batches::open(scope, input, scope.parents(input).next().expect("it reads one partition"))
    }
}

/// Puts a scan's counts in its meter, after the rows and the time.
fn count_sink(meter: Option<u64>) -> firesteel_tables::CountSink {
    std::rc::Rc::new(move |name, count| {
        let shown = [counts::ROW_GROUPS, counts::ROW_GROUPS_PRUNED, counts::ROWS_IN_PRUNED_PAGES];
        let counts = shown.map(|known| if known == name { count } else { 0 });
        meter.inspect(|meter| Counters::add(*meter, [0, 0].into_iter().chain(counts)));
    })
}

/// Lets a killed task stop between batches, and leaves out empty ones.
fn watched(scope: Scope, mut batches: Batches, meter: Option<u64>) -> Batches {
    let all = std::iter::from_fn(move || {
        let started = Instant::now();
        let next = scope
            .task()
            .check()
            .or_fail()
            .and_then(|()| Scope::with_stack(|| batches.next()).transpose())
            .transpose();
        if let Some(meter) = meter {
            let rows =
                next.as_ref().and_then(|it| it.as_ref().ok()).map_or(0, |batch| batch.num_rows());
            Counters::add(meter, [rows as u64, started.elapsed().as_nanos() as u64]);
        }
        next
    });
    Box::new(all.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)))
}

fn collect(scope: &Scope, input: Batches) -> Result<Bytes> {
    let (mut all, mut bytes) = (Vec::new(), 0);
    for batch in batches::coalesced(input) {
        all.push(batch?);
        bytes += batches::size(&all[all.len() - 1]);
        scope.task().check_result_size(bytes).or_fail()?;
    }
    encode(&all)
}

impl Operator for Unpacked {
    fn compute(&self, scope: &Scope) -> firesteel_engine::Result<Computed> {
        self.0
            .as_ref()
            .map_err(Clone::clone)?
            .compute(scope)
            .map_err(|error| for_the_engine(&error))
    }
}

/// An error with a class comes from the data, so another attempt would repeat it.
pub fn for_the_engine(error: &Error) -> firesteel_engine::Error {
    let converted = firesteel_engine::Error::new(ErrorKind::Traceback, error.to_text());
    if error.class().is_empty() || error.class().starts_with("FAILED_READ_FILE") {
        converted
    } else {
        converted.permanent()
    }
}
