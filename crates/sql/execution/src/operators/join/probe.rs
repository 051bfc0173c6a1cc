//! Streams the probe side past a join's table, and makes the join's rows.
//!
//! The output follows the order of the probe side. Rows that the build side keeps on its own, such
//! as the unmatched ones of an outer join, come last.

use std::cell::RefCell;
use std::iter::Fuse;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use firesteel_engine::Task;
use firesteel_functions::layouts::{dictionary, to_standard};
use firesteel_functions::{Attribute, Frame, Place, nulls};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::Side;
use firesteel_tables::batches::{Batches, check_cancelled, new_batch};
use firesteel_types::Result;

use super::index::{Lookup, Pairs, Wanted};
use super::ranges::RangeLookup;
use super::table::JoinTable;
use super::{Join, JoinSpec};
use crate::operators::memory::{OnRefusal, OperatorMemory};
use crate::operators::widths::{rows_of_width, widest_row};
use crate::operators::{columns_at, positions_of};

/// Which rows of one side a join gives on their own, apart from any pairs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Singles {
    None,
    /// As an outer or an anti join does.
    Unmatched,
    /// As a semi join does.
    Matched,
    /// As a semi join with a mark does.
    All,
}

impl Singles {
    fn of(spec: &JoinSpec, side: Side) -> Self {
        match (spec.kind, side) {
            (JoinKind::Full, _) | (JoinKind::Left | JoinKind::Anti, Side::Left) => Self::Unmatched,
            (JoinKind::Semi, Side::Left) if spec.mark.is_some() => Self::All,
            (JoinKind::Semi, Side::Left) => Self::Matched,
            _ => Self::None,
        }
    }

    /// Those of `rows` that it keeps.
    fn select(self, rows: Range<usize>, is_matched: &[bool]) -> UInt32Array {
        let keeps = |row: &usize| match self {
            Self::None => false,
            Self::Unmatched => !is_matched[*row],
            Self::Matched => is_matched[*row],
            Self::All => true,
        };
        UInt32Array::from(rows.filter(keeps).map(|row| row as u32).collect::<Vec<_>>())
    }
}

/// Where a column comes from.
#[derive(Clone, Copy)]
enum Source {
    Probe(usize),
    Build(usize),
    Mark,
}

/// Which rows of each probe batch have had a match in the earlier blocks of a build side.
#[derive(Clone)]
pub(super) struct MatchHistory(Rc<RefCell<(Vec<BooleanBuffer>, OperatorMemory)>>);

impl MatchHistory {
    pub(super) fn new(task: &Task) -> Self {
        Self(Rc::new(RefCell::new((Vec::new(), OperatorMemory::new(task, OnRefusal::Continue)))))
    }

    fn get(&self, batch_number: usize) -> Option<Vec<bool>> {
        Some(self.0.borrow().0.get(batch_number)?.iter().collect())
    }

    fn set(&self, batch_number: usize, is_matched: &[bool]) {
        let (batches, memory) = &mut *self.0.borrow_mut();
        match batches.get_mut(batch_number) {
            Some(known) => *known = is_matched.into(),
            None => {
                batches.push(is_matched.into());
                memory.resize(memory.bytes() + is_matched.len().div_ceil(8));
            }
        }
    }
}

pub(super) struct Probe {
    join: Arc<Join>,
    probe_side: Side,
    table: Arc<JoinTable>,
    input: Fuse<Batches>,
    key_positions: Vec<usize>,
    output_sources: Vec<Source>,
    residual_columns: Vec<Attribute>,
    residual_sources: Vec<Source>,
    gives_pairs: bool,
    probe_singles: Singles,
    build_singles: Singles,
    /// Whether each build row has had a match. It is empty if that makes no difference.
    is_build_row_matched: Vec<bool>,
    /// How many build rows have been considered as singles, once the probe side has ended.
    build_rows_done: usize,
    current: Option<ProbeBatch>,
    batches_done: usize,
    /// It is set if the table is only one block of the build side.
    history: Option<MatchHistory>,
    /// Until the last block, a probe row's matches are only noted.
    is_last_block: bool,
}

/// The probe batch that is being joined.
struct ProbeBatch {
    batch: RecordBatch,
    lookup: Lookup,
    ranges: Option<RangeLookup>,
    /// Whether each row has had a match. It is empty if that makes no difference.
    is_matched: Vec<bool>,
    /// How many pairs make an output batch of a safe size.
    max_pairs: usize,
}

impl Probe {
    pub(super) fn new(
        join: Arc<Join>,
        table: Arc<JoinTable>,
        build_side: Side,
        input: Batches,
    ) -> Self {
        let probe_side = build_side.opposite();
        let spec = &join.spec;
        let probe_columns = join.inputs[probe_side].iter().zip((0..).map(Source::Probe));
        let build_columns = join.inputs[build_side].iter().zip((0..).map(Source::Build));
        let mark = spec.mark.iter().map(|mark| (mark, Source::Mark));
        let sources: foldhash::HashMap<&Attribute, Source> =
            probe_columns.chain(build_columns).chain(mark).collect();
        let sources_of =
            |columns: &[Attribute]| columns.iter().map(|column| sources[column]).collect();

        let residual_columns =
            spec.residual.as_ref().map(|residual| residual.attrs()).unwrap_or_default();
        let build_singles = Singles::of(spec, build_side);
        let tracked_build_rows = if build_singles == Singles::None { 0 } else { table.rows };
        Self {
            input: input.fuse(),
            key_positions: positions_of(&spec.keys[probe_side], &join.inputs[probe_side]),
            output_sources: sources_of(&join.output),
            residual_sources: sources_of(&residual_columns),
            residual_columns,
            gives_pairs: !matches!(spec.kind, JoinKind::Semi | JoinKind::Anti),
            probe_singles: Singles::of(spec, probe_side),
            build_singles,
            is_build_row_matched: vec![false; tracked_build_rows],
            build_rows_done: 0,
            current: None,
            batches_done: 0,
            history: None,
            is_last_block: true,
            probe_side,
            table,
            join: join.clone(),
        }
    }

    /// Says that the table is one of several blocks, each of which meets the same probe batches.
    pub(super) fn for_one_block(self, history: MatchHistory, is_last_block: bool) -> Self {
        Self { history: Some(history), is_last_block, ..self }
    }

    /// The next rows, of which there may be none even if the join has not ended.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        // A join may test pairs for hours without giving a row.
        check_cancelled()?;
        let mut current = match self.current.take() {
            Some(current) => current,
            None => match self.input.next().transpose()? {
                Some(batch) => self.start(batch)?,
                None => return self.next_build_singles(),
            },
        };
        let output = self.advance(&mut current)?;
        if current.lookup.is_finished() {
            if let Some(history) = &self.history {
                history.set(self.batches_done, &current.is_matched);
            }
            self.batches_done += 1;
        } else {
            self.current = Some(current);
        }
        Ok(Some(output))
    }

    fn start(&self, batch: RecordBatch) -> Result<ProbeBatch> {
        let keys = columns_at(&batch, &self.key_positions);
        let keys = keys.iter().map(to_standard).collect::<Result<Vec<_>>>()?;
        let tracked_rows = if self.probe_singles == Singles::None { 0 } else { batch.num_rows() };
        let earlier_matches =
            self.history.as_ref().and_then(|history| history.get(self.batches_done));
        let lookup = self.table.index.lookup(&keys, batch.num_rows())?;
        let ranges = self.table.ranges.as_ref().and_then(|ranges| {
            let attributes = &self.join.inputs[self.probe_side];
            ranges.lookup(&lookup, attributes, batch.columns(), batch.num_rows())
        });
        Ok(ProbeBatch {
            lookup,
            ranges,
            is_matched: earlier_matches.unwrap_or_else(|| vec![false; tracked_rows]),
            max_pairs: rows_of_width(self.table.widest_row + widest_row(&batch)),
            batch,
        })
    }

    /// Finds the batch's next matches, and makes the rows that they settle.
    fn advance(&mut self, current: &mut ProbeBatch) -> Result<RecordBatch> {
        let only_tests_probe_rows = !self.gives_pairs && self.probe_singles != Singles::None;
        let has_residual = self.join.spec.residual.is_some();
        let wanted =
            if only_tests_probe_rows && !has_residual { Wanted::First } else { Wanted::All };

        let first_row = current.lookup.next_row;
        let ProbeBatch { lookup, ranges, max_pairs, .. } = current;
        let candidates = match self.table.ranges.as_ref().zip(ranges.as_mut()) {
            Some((index, ranges)) => {
                index.next_matches(&self.table.index, lookup, ranges, *max_pairs)
            }
            None => self.table.index.next_matches(lookup, wanted, *max_pairs),
        };
        let pairs = self.apply_residual(&current.batch, candidates)?;
        mark(&mut current.is_matched, &pairs.probe_rows);
        mark(&mut self.is_build_row_matched, &pairs.build_rows);
        let finished_rows = first_row..current.lookup.next_row;
        let singles = if self.is_last_block { self.probe_singles } else { Singles::None };

        if self.gives_pairs {
            let (probe_rows, build_rows) = match singles {
                Singles::None => (pairs.probe_rows.into(), pairs.build_rows.into()),
                _ => with_unmatched_rows(&pairs, finished_rows, &current.is_matched),
            };
            let probe = Selection::of_batch(&current.batch, &probe_rows);
            return self.output(Some(probe), Some(self.build_selection(&build_rows)), &[]);
        }

        // One match settles a probe row, so a row with many need not wait for the others.
        if only_tests_probe_rows && current.is_matched.get(finished_rows.end) == Some(&true) {
            current.lookup.skip_row(finished_rows.end);
        }
        let rows = singles.select(finished_rows, &current.is_matched);
        let probe = Selection::of_batch(&current.batch, &rows);
        self.output(Some(probe), None, &current.is_matched)
    }

    fn apply_residual(&self, batch: &RecordBatch, pairs: Pairs) -> Result<Pairs> {
        let Some(residual) = &self.join.spec.residual else { return Ok(pairs) };
        let probe_rows = UInt32Array::from(pairs.probe_rows);
        let build_rows = UInt32Array::from(pairs.build_rows);
        let probe = Selection::of_batch(batch, &probe_rows);
        let column = |source: &Source| match *source {
            Source::Probe(position) => probe.column(position),
            Source::Build(position) => self.build_selection(&build_rows).column(position),
            Source::Mark => unreachable!("a join's condition does not read its mark"),
        };
        let columns = self.residual_sources.iter().map(column).collect::<Result<Vec<_>>>()?;
        let place = Place::new(0, check_cancelled);
        let frame = Frame::new(&self.residual_columns, &columns, probe_rows.len(), &place);
        let passes = frame.matches(residual)?;
        Ok(Pairs {
            probe_rows: passes.set_indices().map(|pair| probe_rows.value(pair)).collect(),
            build_rows: passes.set_indices().map(|pair| build_rows.value(pair)).collect(),
        })
    }

    fn next_build_singles(&mut self) -> Result<Option<RecordBatch>> {
        let start = self.build_rows_done;
        let end = self.is_build_row_matched.len().min(start + rows_of_width(self.table.widest_row));
        if start == end {
            return Ok(None);
        }
        self.build_rows_done = end;
        let rows = self.build_singles.select(start..end, &self.is_build_row_matched);
        self.output(None, Some(self.build_selection(&rows)), &self.is_build_row_matched).map(Some)
    }

    fn build_selection<'a>(&'a self, rows: &'a UInt32Array) -> Selection<'a> {
        Selection { columns: &self.table.columns, rows, is_of_table: true }
    }

    /// A side that has no selection gives nulls. `is_matched` is about the side that has one.
    fn output(
        &self,
        probe: Option<Selection<'_>>,
        build: Option<Selection<'_>>,
        is_matched: &[bool],
    ) -> Result<RecordBatch> {
        let rows = probe.or(build).expect("the rows come from a side").rows;
        let column = |(source, attribute): (&Source, &Attribute)| match (*source, probe, build) {
            (Source::Probe(position), Some(side), _) | (Source::Build(position), _, Some(side)) => {
                side.column(position)
            }
            (Source::Mark, ..) => {
                let marks: Vec<bool> =
                    rows.values().iter().map(|row| is_matched[*row as usize]).collect();
                Ok(Arc::new(BooleanArray::from(marks)) as ArrayRef)
            }
            _ => Ok(nulls(&attribute.ty, rows.len())),
        };
        let columns = self.output_sources.iter().zip(&self.join.output).map(column);
        Ok(new_batch(columns.collect::<Result<_>>()?, rows.len()))
    }
}

impl Iterator for Probe {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

/// Some rows of one side, which may repeat. A null index gives a row of nulls.
#[derive(Clone, Copy)]
struct Selection<'a> {
    columns: &'a [ArrayRef],
    rows: &'a UInt32Array,
    /// Whether the columns are a join table's, which outlive the batch.
    is_of_table: bool,
}

impl<'a> Selection<'a> {
    fn of_batch(batch: &'a RecordBatch, rows: &'a UInt32Array) -> Self {
        Self { columns: batch.columns(), rows, is_of_table: false }
    }

    fn column(self, position: usize) -> Result<ArrayRef> {
        let column = &self.columns[position];
        if self.rows.null_count() == self.rows.len() {
            return Ok(arrow::array::new_null_array(column.data_type(), self.rows.len()));
        }
        // When each probe row has one match, as with a foreign key, its columns need no copy.
        let is_whole_column = self.rows.len() == column.len()
            && self.rows.null_count() == 0
            && self.rows.values().iter().zip(0..).all(|(row, expected)| *row == expected);
        if is_whole_column {
            return Ok(column.clone());
        }
        // A table's values are copied only if they are still wanted when the stage needs them. An
        // aggregate can then group by the table's row, and not by each of these columns.
        if self.is_of_table && !column.data_type().is_nested() {
            return dictionary(self.rows.clone(), column.clone());
        }
        Ok(take(column, self.rows, None)?)
    }
}

/// Records matches, unless the side's are not tracked.
fn mark(is_matched: &mut [bool], rows: &[u32]) {
    if !is_matched.is_empty() {
        for row in rows {
            is_matched[*row as usize] = true;
        }
    }
}

/// The pairs' probe and build rows, with each unmatched one of `finished_rows` in its place among
/// them, beside a null.
fn with_unmatched_rows(
    pairs: &Pairs,
    finished_rows: Range<usize>,
    is_matched: &[bool],
) -> (UInt32Array, UInt32Array) {
    let mut unmatched =
        finished_rows.filter(|row| !is_matched[*row]).map(|row| row as u32).peekable();
    if unmatched.peek().is_none() {
        return (pairs.probe_rows.clone().into(), pairs.build_rows.clone().into());
    }
    let mut probe_rows = Vec::new();
    let mut build_rows = UInt32Array::builder(pairs.build_rows.len());
    for (probe_row, build_row) in pairs.probe_rows.iter().zip(&pairs.build_rows) {
        while let Some(earlier_row) = unmatched.next_if(|row| row < probe_row) {
            probe_rows.push(earlier_row);
            build_rows.append_null();
        }
        probe_rows.push(*probe_row);
        build_rows.append_value(*build_row);
    }
    for later_row in unmatched {
        probe_rows.push(later_row);
        build_rows.append_null();
    }
    (probe_rows.into(), build_rows.finish())
}
