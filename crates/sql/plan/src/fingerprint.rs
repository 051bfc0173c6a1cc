//! Recognises plans that compute the same, whatever ids and names their columns have.
//!
//! A node's [`Fingerprint`] is a hash of its operator and of its inputs' fingerprints. For that
//! hash, each column is named by *where it is made* instead of by its id.
//!
//! Picture the nodes laid along a line, inputs before their operator. Each node takes up a stretch
//! of the line, and its columns lie at the start of that stretch. A column's [`ColumnKey`], seen
//! from a node, is its distance from the start of that node's subplan. So it does not depend on
//! what surrounds the subplan, and the two sides of a self-join get different keys.
//!
//! A shared plan takes up as much of the line as a copy of it would, so sharing changes no
//! fingerprint. Written out, a DAG can have more nodes than any integer can count. A stretch is
//! therefore as long as its node's hash, and distances wrap around.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use firesteel_functions::{Attribute, ColumnId};
use firesteel_types::with_stack;
use foldhash::HashMap;
use twox_hash::XxHash3_128;

use crate::{NewIds, Operator, Plan};

/// Identifies what a plan computes. It is long enough that a match needs no further check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(u128);

/// Identifies a column among those of all the plans that have one fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColumnKey(u64);

/// Identifies a query's result: its plan, and the columns that it shows.
///
/// Some sources are known by their addresses, so this is valid only while the plan is alive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Semantics {
    /// The plan's fingerprint.
    pub fingerprint: Fingerprint,
    /// The columns, in order.
    pub columns: Vec<ColumnKey>,
}

/// Facts about a plan, as it would be with a copy in the place of each shared plan.
#[derive(Clone, Copy)]
pub struct Summary {
    /// What it computes.
    pub fingerprint: Fingerprint,
    /// How many operators it has, up to the largest number that fits.
    pub size: usize,
    /// How many operators are on its longest path down.
    pub height: usize,
    /// Whether it calls a Python function.
    pub calls_python: bool,
    /// Whether it calls a function that may give other values each time.
    pub is_nondeterministic: bool,
    /// Whether it reads the working table of a recursion that it is only a part of.
    pub is_within_recursion: bool,
    /// Whether it does more than scan, filter, compute columns and concatenate.
    pub has_costly_operator: bool,
    /// Whether one of its operators has several inputs.
    pub has_branches: bool,
    /// How much of the line it takes up.
    length: u64,
}

/// What the readers of a shared plan need to know of it.
pub(crate) struct Signature {
    summary: Summary,
    keys: HashMap<ColumnId, ColumnKey>,
}

/// A node of a [`PlanIndex`]. Inputs come before their operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(usize);

/// The fingerprint and the columns of every node of a plan, found in one pass.
pub struct PlanIndex<'a> {
    nodes: Vec<IndexedNode<'a>>,
    definitions: Vec<Definition<'a>>,
    /// The latest definition of each column.
    definition_of: HashMap<ColumnId, usize>,
    /// The first columns of the recursions around the node being indexed, the innermost last.
    recursions: Vec<ColumnId>,
    /// Where on the line the next node starts.
    cursor: u64,
}

struct IndexedNode<'a> {
    plan: &'a Plan,
    inputs: Vec<NodeId>,
    summary: Summary,
    /// Where on the line its subplan starts.
    start: u64,
    /// The columns that are made within its subplan.
    definitions: Range<usize>,
}

struct Definition<'a> {
    attr: &'a Attribute,
    /// Where on the line it lies.
    position: u64,
    last_reader: Option<NodeId>,
}

/// Stands for whoever reads the plan's result, after all of its nodes.
const CALLER: NodeId = NodeId(usize::MAX);

impl Plan {
    /// Identifies what it computes.
    pub fn fingerprint(&self) -> Fingerprint {
        Signature::of(self, &[]).summary.fingerprint
    }

    /// Identifies the result that has these columns of it.
    pub fn semantics(&self, columns: &[Attribute]) -> Semantics {
        let Signature { summary, keys } = Signature::of(self, columns);
        // A correlated subquery may select a column of the query around it, which has no key.
        let key = |attr: &Attribute| keys.get(&attr.id).copied().unwrap_or(ColumnKey(attr.id));
        Semantics { fingerprint: summary.fingerprint, columns: columns.iter().map(key).collect() }
    }
}

impl Signature {
    pub(crate) fn of(plan: &Plan, columns: &[Attribute]) -> Self {
        let index = PlanIndex::new(plan, []);
        let key = |attr: &Attribute| Some((attr.id, ColumnKey(index.position_of(attr)?)));
        Self {
            summary: index.summary(index.root()),
            keys: columns.iter().filter_map(key).collect(),
        }
    }
}

impl<'a> PlanIndex<'a> {
    /// Indexes `plan`, of whose result the columns in `output` will be read.
    pub fn new(plan: &'a Plan, output: impl IntoIterator<Item = ColumnId>) -> Self {
        let mut index = Self {
            nodes: Vec::new(),
            definitions: Vec::new(),
            definition_of: HashMap::default(),
            recursions: Vec::new(),
            cursor: 0,
        };
        index.add(plan);
        output.into_iter().for_each(|id| index.note_read(id, CALLER));
        index
    }

    /// The top node.
    pub fn root(&self) -> NodeId {
        NodeId(self.nodes.len() - 1)
    }

    /// The subplan at `node`.
    pub fn plan(&self, node: NodeId) -> &'a Plan {
        self.nodes[node.0].plan
    }

    /// The inputs of `node`.
    pub fn inputs(&self, node: NodeId) -> &[NodeId] {
        &self.nodes[node.0].inputs
    }

    /// The fingerprint of the subplan at `node`, and other facts about it.
    pub fn summary(&self, node: NodeId) -> Summary {
        self.nodes[node.0].summary
    }

    /// Whether some node makes this column.
    pub fn defines(&self, attr: &Attribute) -> bool {
        self.definition_of.contains_key(&attr.id)
    }

    /// Every column that is made at or below `node`.
    pub fn columns(&self, node: NodeId) -> impl Iterator<Item = (ColumnKey, &'a Attribute)> {
        self.definitions_within(node).map(|(key, definition)| (key, definition.attr))
    }

    /// Those of them that are read above `node`.
    pub fn needed_columns(&self, node: NodeId) -> impl Iterator<Item = (ColumnKey, &'a Attribute)> {
        self.definitions_within(node)
            .filter(move |(_, definition)| definition.last_reader > Some(node))
            .map(|(key, definition)| (key, definition.attr))
    }

    fn definitions_within(
        &self,
        node: NodeId,
    ) -> impl Iterator<Item = (ColumnKey, &Definition<'a>)> {
        let IndexedNode { start, definitions, .. } = &self.nodes[node.0];
        self.definitions[definitions.clone()]
            .iter()
            .map(|definition| (ColumnKey(definition.position.wrapping_sub(*start)), definition))
    }

    fn position_of(&self, attr: &Attribute) -> Option<u64> {
        Some(self.definitions[*self.definition_of.get(&attr.id)?].position)
    }

    fn define(&mut self, attr: &'a Attribute, offset: u64) {
        self.definition_of.insert(attr.id, self.definitions.len());
        let position = self.cursor.wrapping_add(offset);
        self.definitions.push(Definition { attr, position, last_reader: None });
    }

    fn note_read(&mut self, column: ColumnId, reader: NodeId) {
        if let Some(definition) = self.definition_of.get(&column) {
            self.definitions[*definition].last_reader = Some(reader);
        }
    }

    fn add(&mut self, plan: &'a Plan) -> NodeId {
        let start = self.cursor;
        let first_definition = self.definitions.len();
        let outer_recursions = self.recursions.len();
        if let Operator::Recursive { output, .. } = &plan.op {
            self.recursions.push(output[0].id);
        }
        let inputs: Vec<NodeId> =
            plan.inputs.iter().map(|input| with_stack(|| self.add(input))).collect();
        self.recursions.truncate(outer_recursions);

        let node = NodeId(self.nodes.len());
        let summary = if let Operator::Shared { plan: shared, columns } = &plan.op {
            let signature = with_stack(|| shared.signature());
            for column in columns {
                self.define(&column.attr, signature.keys[&column.source.id].0);
            }
            signature.summary
        } else {
            for (attr, offset) in plan.op.defined().into_iter().zip(0..) {
                self.define(attr, offset);
            }
            plan.op.each_read(&mut |attr| self.note_read(attr.id, node));
            self.summarize(&plan.op, &inputs, start)
        };
        self.cursor = start.wrapping_add(summary.length);
        let definitions = first_definition..self.definitions.len();
        self.nodes.push(IndexedNode { plan, inputs, summary, start, definitions });
        node
    }

    fn summarize(&self, op: &Operator, inputs: &[NodeId], start: u64) -> Summary {
        let inputs: Vec<Summary> = inputs.iter().map(|input| self.summary(*input)).collect();
        let any_input = |test: fn(&Summary) -> bool| inputs.iter().any(test);
        let fingerprint = self.hash(op, &inputs, start);
        let is_within_recursion = match op {
            Operator::WorkingTable { .. } => true,
            Operator::Recursive { .. } if self.recursions.is_empty() => false,
            _ => any_input(|input| input.is_within_recursion),
        };
        Summary {
            fingerprint,
            size: inputs.iter().fold(1, |size, input| input.size.saturating_add(size)),
            height: 1 + inputs.iter().map(|input| input.height).max().unwrap_or(0),
            calls_python: matches!(op, Operator::Python { .. })
                || any_input(|input| input.calls_python),
            is_nondeterministic: op.is_nondeterministic()
                || any_input(|input| input.is_nondeterministic),
            is_within_recursion,
            has_costly_operator: is_costly(op) || any_input(|input| input.has_costly_operator),
            has_branches: inputs.len() > 1 || any_input(|input| input.has_branches),
            length: self.cursor.wrapping_sub(start).wrapping_add(fingerprint.0 as u64),
        }
    }

    fn hash(&self, op: &Operator, inputs: &[Summary], start: u64) -> Fingerprint {
        // Lambdas' parameters and variables are made by no node, so they are counted down from the
        // end of the line in the order in which they appear.
        let mut local_ids = NewIds::default();
        let mut anonymous = op.clone();
        anonymous.rename(&mut |attr| {
            let next_local = u64::MAX - local_ids.len() as u64;
            attr.id = match self.position_of(attr) {
                Some(position) => position.wrapping_sub(start),
                None => *local_ids.entry(attr.id).or_insert(next_local),
            };
        });

        let mut bytes = HashedBytes::default();
        anonymous.hash(&mut bytes);
        op.defined().iter().for_each(|attr| attr.ty.hash(&mut bytes));
        inputs.iter().for_each(|input| input.fingerprint.hash(&mut bytes));
        if let Operator::WorkingTable { recursion, .. } = op {
            self.recursions.iter().rev().position(|id| *id == recursion.id).hash(&mut bytes);
        }
        Fingerprint(XxHash3_128::oneshot(&bytes.0))
    }
}

fn is_costly(op: &Operator) -> bool {
    !matches!(
        op,
        Operator::Range { .. }
            | Operator::Scan(_)
            | Operator::Stored { .. }
            | Operator::Project(_)
            | Operator::Filter(_)
            | Operator::Union { .. }
            | Operator::Coalesce(_)
            | Operator::Sample(_)
            | Operator::BroadcastHint
    )
}

/// Collects what [`Hash`] feeds it, since a [`Hasher`] itself can give only 64 bits.
#[derive(Default)]
struct HashedBytes(Vec<u8>);

impl Hasher for HashedBytes {
    fn write(&mut self, bytes: &[u8]) {
        // Local rows and pickled functions can be large, and need not be copied.
        const LONGEST_COPIED: usize = 1024;
        if bytes.len() > LONGEST_COPIED {
            self.0.extend_from_slice(&XxHash3_128::oneshot(bytes).to_le_bytes());
        } else {
            self.0.extend_from_slice(bytes);
        }
    }

    fn finish(&self) -> u64 {
        XxHash3_128::oneshot(&self.0) as u64
    }
}
