//! The physical plan: how a query runs.
//!
//! A [`PhysicalPlan`] is a tree of operators that run together in one task. Its leaves read tables
//! or the output of earlier [`Stage`]s. A stage may have several readers, so the whole is a DAG.

mod outline;
mod stage;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::events::MeterId;
use firesteel_engine::{Mapping, Node};
use firesteel_functions::Attribute;
use firesteel_plan::{Observation, Partitioning, PythonCall, SortKey, ids};
use firesteel_tables::Split;
use firesteel_tables::batches::encode;
use firesteel_types::{Origin, Result};

pub(crate) use self::outline::Outline;
pub(crate) use self::stage::{Stage, StageKind, StageOutput};
use crate::operators::sources::LocalScan;
use crate::operators::union::Concatenate;
use crate::operators::{PhysicalOperator, positions_of};

/// One operator, its inputs, and what is known of its output.
pub(crate) struct PhysicalPlan {
    pub(crate) work: Work,
    /// Each input, and which of its partitions each of this node's partitions reads.
    pub(crate) inputs: Vec<(Rc<Self>, Mapping)>,
    /// For a source, what each partition reads.
    pub(crate) splits: Vec<Split>,
    /// Which of the work's columns go on, and in what order, if not all as they are.
    pub(crate) projection: Option<Vec<usize>>,
    pub(crate) columns: Vec<Attribute>,
    pub(crate) partitioning: Partitioning,
    /// The order of the rows within each partition.
    pub(crate) ordering: Vec<SortKey>,
    pub(crate) origin: Origin,
    pub(crate) description: Description,
    /// Its node of the lineage graph, once the runner has defined that.
    pub(crate) node: OnceCell<Arc<Node>>,
    /// Where its rows and time are counted, once it is about to run.
    pub(crate) meter: OnceCell<MeterId>,
}

/// What a node of the plan does.
pub(crate) enum Work {
    Operator(Box<dyn PhysicalOperator>),
    /// Gives the buckets of a shuffle stage, one to a partition, as frames.
    Buckets(Rc<Stage>),
    /// Gives the records of a node that was defined before this query, such as a cache's.
    Existing(Arc<Node>),
    /// Sends its input's frames through a Python function. The first `kept` columns come back as
    /// they were, and the rest are the arguments.
    Python {
        call: PythonCall,
        kept: usize,
    },
    /// Passes its input on, and measures it.
    Observe(Observation),
    /// Writes its input with the query's transaction. It is only ever the root.
    Write,
    /// It is only drawn, in a preview of what has yet to be planned.
    Unplanned,
}

/// How a node is shown in `EXPLAIN` and in the UI.
#[derive(Default)]
pub(crate) struct Description {
    pub(crate) label: Label,
    /// What planning found, such as how many files are read.
    pub(crate) counts: Vec<(&'static str, u64)>,
    /// The choices that were made for it from measured sizes, as sentences.
    pub(crate) adaptations: Vec<String>,
    /// Stages that it does not read in its tasks, though it was made from their results.
    pub(crate) sources: Vec<Rc<Stage>>,
}

/// A node's line.
#[derive(Default)]
pub(crate) enum Label {
    /// What its work says of itself.
    #[default]
    Own,
    Text(String),
    /// It has no line, and its inputs are shown in its place.
    Hidden,
}

impl PhysicalPlan {
    /// A node without inputs.
    pub(crate) fn leaf(work: Work, columns: Vec<Attribute>, partitions: usize) -> Self {
        Self {
            work,
            inputs: Vec::new(),
            splits: Vec::new(),
            projection: None,
            columns,
            partitioning: Partitioning::unknown(partitions),
            ordering: Vec::new(),
            origin: Origin::UNKNOWN,
            description: Description::default(),
            node: OnceCell::new(),
            meter: OnceCell::new(),
        }
    }

    /// A source whose partitions hold these batches.
    pub(crate) fn local(partitions: &[Vec<RecordBatch>], columns: Vec<Attribute>) -> Result<Self> {
        let split = |batches: &Vec<RecordBatch>| {
            Ok(Split { description: encode(batches)?, ..Split::default() })
        };
        let splits = partitions.iter().map(split).collect::<Result<_>>()?;
        Ok(Self { splits, ..Self::leaf(LocalScan.into(), columns, partitions.len()) })
    }

    /// A node that reads each partition of `input`. Nothing is known of the rows that it gives.
    pub(crate) fn over(input: &Rc<Self>, work: impl Into<Work>, columns: Vec<Attribute>) -> Self {
        Self {
            inputs: vec![(input.clone(), Mapping::OneToOne)],
            origin: input.origin.clone(),
            ..Self::leaf(work.into(), columns, input.partitions())
        }
    }

    /// A node that leaves the rows of `input` in their partitions and in their order, and gives its
    /// columns followed by `added`.
    pub(crate) fn extending(input: &Rc<Self>, work: impl Into<Work>, added: &[Attribute]) -> Self {
        Self {
            partitioning: input.partitioning.clone(),
            ordering: input.ordering.clone(),
            ..Self::over(input, work, [&input.columns, added].concat())
        }
    }

    /// A node that gives `input` as it is, for an operator that has turned out to have no work.
    pub(crate) fn passing(input: &Rc<Self>) -> Self {
        Self::extending(input, Concatenate { inputs: 1 }, &[]).labelled(Label::Hidden)
    }

    pub(crate) fn partitions(&self) -> usize {
        self.partitioning.count
    }

    pub(crate) fn positions(&self, columns: &[Attribute]) -> Vec<usize> {
        positions_of(columns, &self.columns)
    }

    /// The same node, giving only `columns`, in that order.
    pub(crate) fn selecting(mut self, columns: &[Attribute]) -> Self {
        if self.columns != columns {
            let positions = self.positions(columns);
            self.projection = Some(match &self.projection {
                Some(earlier) => positions.iter().map(|position| earlier[*position]).collect(),
                None => positions,
            });
            self.columns = columns.to_vec();
            self.forget_properties_beyond(&ids(columns));
        }
        self
    }

    /// `input` with only `columns`, in that order.
    pub(crate) fn select(input: &Rc<Self>, columns: &[Attribute]) -> Rc<Self> {
        if input.columns == columns {
            input.clone()
        } else {
            Rc::new(Self::passing(input).selecting(columns))
        }
    }

    /// Keeps only what is known about the `columns` that still have their values.
    pub(crate) fn forget_properties_beyond(&mut self, columns: &firesteel_plan::ColumnSet) {
        let is_kept = |column: &Attribute| columns.contains(&column.id);
        self.partitioning.key_lists.retain(|keys| keys.iter().all(is_kept));
        let sorted_columns = self.ordering.iter().take_while(|key| is_kept(&key.attr)).count();
        self.ordering.truncate(sorted_columns);
    }

    pub(crate) fn labelled(mut self, label: Label) -> Self {
        self.description.label = label;
        self
    }

    /// Notes a choice that was made from measured sizes.
    pub(crate) fn adapted(mut self, how: impl Into<Option<String>>) -> Self {
        self.description.adaptations.extend(how.into());
        self
    }
}

impl<T: PhysicalOperator + 'static> From<T> for Work {
    fn from(operator: T) -> Self {
        Self::Operator(Box::new(operator))
    }
}
