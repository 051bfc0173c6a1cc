//! Sorts and limits.

use firesteel_functions::Attribute;
use firesteel_plan::{ColumnSet, Operator, Plan, SortKey, Window, ids};
use firesteel_tables::abbreviated_list as listed;
use firesteel_types::Result;

use super::exchange::Shuffled;
use super::{Dataset, Planner, Purpose, Step};
use crate::operators::{Route, Work, range_bounds};

/// Up to this, each partition keeps its best rows instead of sorting them all.
const LONGEST_TOP_LIST: usize = 100_000;
const SAMPLES_IN_A_RANGE: u64 = 100;

impl Planner<'_> {
    fn sorted(
        &self,
        input: Dataset,
        keys: Vec<SortKey>,
        limit: Option<usize>,
        is_stable: bool,
        wanted: Option<&ColumnSet>,
    ) -> Dataset {
        if keys.is_empty() {
            return input;
        }
        let label = || {
            limit.map_or_else(
                || format!("Sort {}", listed(&keys)),
                |limit| format!("TakeOrdered {}, limit={limit}", listed(&keys)),
            )
        };
        self.add(
            Step::after(input, Work::Sort { keys: keys.clone(), limit, is_stable }, []),
            wanted,
            &label,
        )
    }

    /// Within each partition.
    pub(super) fn sorted_by(&self, input: Dataset, keys: &[Attribute]) -> Dataset {
        self.sorted(
            input,
            keys.iter().cloned().map(SortKey::ascending).collect(),
            None,
            false,
            None,
        )
    }

    pub(super) fn sorted_for(&self, window: &Window, input: Dataset) -> Dataset {
        self.sorted(
            input,
            window
                .partition
                .iter()
                .cloned()
                .map(SortKey::ascending)
                .chain(window.order.clone())
                .collect(),
            None,
            true,
            None,
        )
    }

    pub(super) fn sort(
        &self,
        mut input: Dataset,
        keys: Vec<SortKey>,
        is_global: bool,
        wanted: &ColumnSet,
    ) -> Result<Dataset> {
        if is_global && input.node.partitions() > 1 {
            let held = self.held(input, 0.0)?;
            let ranges = held.total().div_ceil(self.sizes.target(held.total())) as usize;
            input = if ranges > 1 {
                self.read_each(&self.by_ranges(held, &keys, ranges)?)
            } else {
                self.read_whole(&held)
            };
        }
        Ok(self.sorted(input, keys, None, true, Some(wanted)))
    }

    pub(super) fn by_ranges(
        &self,
        held: Shuffled,
        keys: &[SortKey],
        ranges: usize,
    ) -> Result<Shuffled> {
        let (input, attrs) =
            (self.read_merged(&held), Vec::from_iter(keys.iter().map(|key| key.attr.clone())));
        let stride = (held.rows / (SAMPLES_IN_A_RANGE * ranges as u64)).max(1) as usize;
        let sample = self.add_unseen(Step::after(
            self.arranged(input.clone(), &attrs),
            Work::Thin(stride),
            [],
        ));
        let route = Route::Ranges {
            positions: input.positions(&attrs),
            keys: keys.to_vec(),
            bounds: range_bounds(&self.gather(sample)?, keys, ranges)?,
        };
        self.shuffle(input, route, ranges, held.rows as f64)
    }

    pub(super) fn limit(&self, plan: Plan, wanted: &ColumnSet) -> Result<Dataset> {
        let Operator::Limit { skip, count } = plan.op else { unreachable!("it is a limit") };
        let (mut input, end) = (plan.into_input(), count.map(|count| count.saturating_add(skip)));
        let mut above = Vec::new();
        while matches!(input.op, Operator::Project(_)) && !input.op.is_volatile() {
            let op;
            (op, input) = input.pop();
            above.push(op);
        }
        if !above.is_empty() {
            return self.build(
                above
                    .into_iter()
                    .rev()
                    .fold(input.then(Operator::Limit { skip, count }), Plan::then),
                wanted.clone(),
            );
        }
        let limited = |input, skip, count| {
            self.add(Step::after(input, Work::Limit { skip, count }, []), Some(wanted), &|| {
                Operator::Limit { skip, count }.to_string()
            })
        };
        let whole = match (&input.op, end) {
            (Operator::Sort { keys, is_global: true }, Some(end @ 1..=LONGEST_TOP_LIST)) => {
                let keys = keys.clone();
                let needed = wanted | &ids(keys.iter().map(|key| &key.attr));
                let best = self.sorted(
                    self.build(input.into_input(), needed)?,
                    keys.clone(),
                    Some(end),
                    true,
                    None,
                );
                if best.node.partitions() == 1 {
                    best
                } else {
                    self.sorted(self.clustered(best, &[], end as f64)?, keys, Some(end), true, None)
                }
            }
            (_, Some(end)) => {
                let all = match input.op {
                    Operator::Recursive { .. } => self.recursive_up_to(input, end)?,
                    _ => self.build(input, wanted.clone())?,
                };
                let first = limited(all, 0, Some(end));
                if self.purpose == Purpose::Running && end <= LONGEST_TOP_LIST {
                    self.first_rows(first, end)?
                } else {
                    self.clustered(first, &[], end as f64)?
                }
            }
            (_, None) => self.clustered(self.build(input, wanted.clone())?, &[], 0.0)?,
        };
        Ok(limited(whole, skip, count))
    }
}
