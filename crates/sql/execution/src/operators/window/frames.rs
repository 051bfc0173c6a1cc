//! Finds each row's group, peers and frame, a block at a time.
//!
//! Invariant: neither end of a frame ever moves back from one row to the next. The functions rely
//! on that to read each row a bounded number of times, however large the frames are.

use std::ops::Range;

use arrow::array::make_comparator;
use arrow::compute::SortOptions;
use firesteel_plan::Bound;
use firesteel_types::Result;

use super::Window;
use super::buffer::{Block, RowBuffer, RunKind};
use crate::operators::sort::sort_options;

/// As a lookahead, it means all the way to the end of the run.
pub(super) const WHOLE_RUN: usize = usize::MAX;

/// The runs of one kind. It must be shown every block, in order.
pub(super) struct Runs {
    kind: RunKind,
    /// The first row of the run that the last block ended in.
    open_start: usize,
    /// That run is known to go on at least to the row before this.
    searched_to: usize,
}

impl Runs {
    pub(super) fn new(kind: RunKind) -> Self {
        Self { kind, open_start: 0, searched_to: 0 }
    }

    /// The first row of each row's run.
    pub(super) fn starts(&mut self, buffer: &RowBuffer, block: &Block) -> Vec<usize> {
        let mut starts = Vec::with_capacity(block.rows.len());
        for offset in buffer.run_starts(block.rows.start, self.kind).1.set_indices() {
            starts.resize(offset, self.open_start);
            self.open_start = block.rows.start + offset;
        }
        starts.resize(block.rows.len(), self.open_start);
        starts
    }

    /// The row after each row's run. A run that goes on for more than `lookahead` rows after the
    /// block is said to end there, so that no more of the input need be read.
    pub(super) fn ends(
        &mut self,
        buffer: &mut RowBuffer,
        block: &Block,
        lookahead: usize,
    ) -> Result<Vec<usize>> {
        let mut ends = Vec::with_capacity(block.rows.len());
        for offset in buffer.run_starts(block.rows.start, self.kind).1.set_indices() {
            ends.resize(offset, block.rows.start + offset);
        }
        let limit = block.rows.end.saturating_add(lookahead);
        self.searched_to = self.searched_to.max(block.rows.end);
        while self.searched_to < limit && buffer.has_row(self.searched_to)? {
            let (rows, starts) = buffer.run_starts(self.searched_to, self.kind);
            let unsearched =
                starts.slice(self.searched_to - rows.start, rows.end - self.searched_to);
            if let Some(offset) = unsearched.set_indices().next() {
                self.searched_to += offset;
                break;
            }
            self.searched_to = rows.end;
        }
        ends.resize(block.rows.len(), self.searched_to.min(limit));
        Ok(ends)
    }
}

/// An end of a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    /// Its first row.
    Start,
    /// The row after its last.
    End,
}

/// Finds one end of each row's frame.
struct Edge {
    side: Side,
    rule: EdgeRule,
    runs: Runs,
}

enum EdgeRule {
    /// That end of the row's run.
    Run,
    /// This many rows from the current one, within its group.
    Offset(isize),
    Search(Search),
}

/// Looks for where each row's limit would sort among its group's values.
struct Search {
    values: usize,
    limits: usize,
    options: SortOptions,
    /// The edge of the last row. The next row's is no earlier.
    cursor: usize,
}

impl Edge {
    fn new(window: &Window, bound: &Bound, side: Side) -> Self {
        let (rule, kind) = match bound {
            Bound::Unbounded => (EdgeRule::Run, RunKind::Group),
            Bound::Peers => (EdgeRule::Run, RunKind::Peers),
            Bound::Rows(offset) => (EdgeRule::Offset(*offset as isize), RunKind::Group),
            Bound::Value(values, limits) => {
                let search = Search {
                    values: window.position(values),
                    limits: window.position(limits),
                    options: sort_options(window.spec.order[0].direction),
                    cursor: 0,
                };
                (EdgeRule::Search(search), RunKind::Group)
            }
        };
        Self { side, rule, runs: Runs::new(kind) }
    }

    fn find(&mut self, buffer: &mut RowBuffer, block: &Block) -> Result<Vec<usize>> {
        match (&mut self.rule, self.side) {
            (EdgeRule::Run, Side::Start) => Ok(self.runs.starts(buffer, block)),
            (EdgeRule::Run, Side::End) => self.runs.ends(buffer, block, WHOLE_RUN),
            (EdgeRule::Offset(offset), side) => {
                let starts = self.runs.starts(buffer, block);
                let ends = self.runs.ends(buffer, block, (*offset).max(0) as usize)?;
                let offset = offset.saturating_add(isize::from(side == Side::End));
                let within_group = |(row, (start, end)): (usize, (usize, usize))| {
                    row.saturating_add_signed(offset).clamp(start, end)
                };
                Ok(block.rows.clone().zip(starts.into_iter().zip(ends)).map(within_group).collect())
            }
            (EdgeRule::Search(search), side) => {
                let starts = self.runs.starts(buffer, block);
                search.edges(buffer, block, &starts, side)
            }
        }
    }
}

impl Search {
    fn edges(
        &mut self,
        buffer: &mut RowBuffer,
        block: &Block,
        group_starts: &[usize],
        side: Side,
    ) -> Result<Vec<usize>> {
        let mut edges = Vec::with_capacity(block.rows.len());
        while edges.len() < block.rows.len() {
            self.cursor = self.cursor.max(group_starts[edges.len()]);
            if !buffer.has_row(self.cursor)? {
                edges.resize(block.rows.len(), self.cursor);
                break;
            }
            let searched = buffer.block(self.cursor)?;
            let starts_group = buffer.run_starts(self.cursor, RunKind::Group).1;
            let values = searched.batch.column(self.values);
            let compare = make_comparator(values, block.batch.column(self.limits), self.options)?;
            while let Some(group_start) = group_starts.get(edges.len()) {
                self.cursor = self.cursor.max(*group_start);
                if self.cursor >= searched.rows.end {
                    break;
                }
                let offset = self.cursor - searched.rows.start;
                let is_in_later_group = self.cursor > *group_start && starts_group.value(offset);
                let is_before_edge = match side {
                    Side::Start => compare(offset, edges.len()).is_lt(),
                    Side::End => compare(offset, edges.len()).is_le(),
                };
                if is_before_edge && !is_in_later_group {
                    self.cursor += 1;
                } else {
                    edges.push(self.cursor);
                }
            }
        }
        Ok(edges)
    }
}

/// The frames of one window call. It must be shown every block, in order.
pub(super) struct Frames {
    start: Edge,
    end: Edge,
    /// The last frame so far.
    last: Range<usize>,
}

impl Frames {
    pub(super) fn new(window: &Window, [start, end]: &[Bound; 2]) -> Self {
        let (start, end) =
            (Edge::new(window, start, Side::Start), Edge::new(window, end, Side::End));
        Self { start, end, last: 0..0 }
    }

    pub(super) fn of(
        &mut self,
        buffer: &mut RowBuffer,
        block: &Block,
    ) -> Result<Vec<Range<usize>>> {
        let starts = self.start.find(buffer, block)?;
        let ends = self.end.find(buffer, block)?;
        let frames: Vec<Range<usize>> =
            starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect();
        self.last = frames[frames.len() - 1].clone();
        Ok(frames)
    }

    /// The first row that a later frame may have.
    pub(super) fn first_row(&self) -> usize {
        self.last.start
    }

    /// The first row that finding later frames may read.
    pub(super) fn first_row_searched(&self) -> usize {
        let cursor = |edge: &Edge| match &edge.rule {
            EdgeRule::Search(search) => search.cursor,
            _ => usize::MAX,
        };
        cursor(&self.start).min(cursor(&self.end))
    }

    /// Whether a frame starts where its group does, and so only ever grows.
    pub(super) fn only_grow(&self) -> bool {
        matches!((&self.start.rule, self.start.runs.kind), (EdgeRule::Run, RunKind::Group))
    }
}
