//! Finds the build rows that may meet a join's inequalities, without trying them all.
//!
//! The conditions `low <= x` and `high >= y`, where `low` and `high` come from the build side and
//! `x` and `y` from the probe side, describe a point in an interval, two intervals that overlap, a
//! band, or with one of them missing a plain inequality. The rows that have one key are sorted by
//! `low`, so a binary search settles the first condition. A tree of the greatest `high` in each run
//! of those rows then skips whatever fails the second.
//!
//! Values are reduced to 64-bit codes in their order, which may tie where the values differ. So this
//! gives candidates only, and the join still tests its whole condition on each.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use firesteel_functions::{Attribute, Comparison, Expr, ExprKind, Frame, Place, sortable_double};
use firesteel_plan::Side;
use firesteel_tables::batches::check_cancelled;
use firesteel_types::normal;

use super::Join;
use super::index::{KeyIndex, Lookup, Pairs};
use crate::operators::columns::{as_bytes, fixed_values};

/// With fewer rows than this to a chain on average, trying them all is as quick.
const LEAST_CHAIN_ROWS: usize = 16;
/// An entry, up to four nodes of the tree, and a chain's start.
pub(super) const RANGE_BYTES_PER_ROW: usize = 16 + 4 * 8 + 4;

/// `build <= probe` or `build >= probe`. A strict inequality is taken for one of these too.
struct Inequality {
    build: Expr,
    probe: Expr,
}

/// The first inequality of each direction in a join's condition.
#[derive(Default)]
struct Bounds {
    low: Option<Inequality>,
    high: Option<Inequality>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// The first row of its chain in the key index.
    chain: u32,
    low: i64,
    row: u32,
}

pub(super) struct RangeIndex {
    bounds: Bounds,
    entries: Vec<Entry>,
    /// Where the entries of the chain that starts at each row begin. The last item is their end.
    chain_starts: Vec<u32>,
    /// A complete binary tree, whose root is node 1 and whose second half is the entries' `high`.
    greatest_high: Vec<i64>,
}

/// The entries that each row of a probe batch has still to look at, and the least `high` it needs.
pub(super) struct RangeLookup(Vec<(Range<usize>, i64)>);

impl RangeIndex {
    /// `None` if it would not help.
    pub(super) fn new(
        join: &Join,
        side: Side,
        columns: &[ArrayRef],
        keys: &KeyIndex,
    ) -> Option<Self> {
        let attributes = &join.inputs[side];
        let mut bounds = Bounds::default();
        bounds.add_conditions(join.spec.residual.as_ref()?, attributes);
        bounds.low.as_ref().or(bounds.high.as_ref())?;
        let rows = columns.first()?.len();
        if rows < LEAST_CHAIN_ROWS * keys.chains().count() {
            return None;
        }

        let build_codes = |bound: &Option<Inequality>, absent: i64| {
            codes(bound.as_ref().map(|bound| &bound.build), absent, attributes, columns, rows)
        };
        let (lows, highs) =
            (build_codes(&bounds.low, i64::MIN)?, build_codes(&bounds.high, i64::MAX)?);
        let mut entries = Vec::with_capacity(rows);
        for chain in keys.chains() {
            for row in keys.rows_of_chain(chain).filter(|row| highs[*row].is_some()) {
                let entry = |low| Entry { chain: chain as u32, low, row: row as u32 };
                entries.extend(lows[row].map(entry));
            }
        }
        entries.sort_unstable();

        let mut chain_starts = vec![0; rows + 1];
        entries.iter().for_each(|entry| chain_starts[entry.chain as usize + 1] += 1);
        (0..rows).for_each(|row| chain_starts[row + 1] += chain_starts[row]);

        let leaves = entries.len().next_power_of_two();
        let mut greatest_high = vec![i64::MIN; 2 * leaves];
        for (leaf, entry) in greatest_high[leaves..].iter_mut().zip(&entries) {
            *leaf = highs[entry.row as usize].expect("rows without one were left out");
        }
        for node in (1..leaves).rev() {
            greatest_high[node] = greatest_high[2 * node].max(greatest_high[2 * node + 1]);
        }
        Some(Self { bounds, entries, chain_starts, greatest_high })
    }

    /// Narrows the chains that `lookup` has found for a probe batch. It gives `None` if a bound
    /// cannot be computed, since the join's own condition may guard against that failure.
    pub(super) fn lookup(
        &self,
        lookup: &Lookup,
        attributes: &[Attribute],
        columns: &[ArrayRef],
        rows: usize,
    ) -> Option<RangeLookup> {
        let probe_codes = |bound: &Option<Inequality>, absent: i64| {
            codes(bound.as_ref().map(|bound| &bound.probe), absent, attributes, columns, rows)
        };
        let greatest_lows = probe_codes(&self.bounds.low, i64::MAX)?;
        let least_highs = probe_codes(&self.bounds.high, i64::MIN)?;
        let search = |row: usize| {
            let (chain, greatest_low) = (lookup.chain(row)?, greatest_lows[row]?);
            let start = self.chain_starts[chain] as usize;
            let entries = &self.entries[start..self.chain_starts[chain + 1] as usize];
            let end = start + entries.partition_point(|entry| entry.low <= greatest_low);
            Some((start..end, least_highs[row]?))
        };
        Some(RangeLookup((0..rows).map(|row| search(row).unwrap_or_default()).collect()))
    }

    /// The next candidates, in the order of the probe rows. There are at most `limit`.
    pub(super) fn next_matches(
        &self,
        keys: &KeyIndex,
        lookup: &mut Lookup,
        ranges: &mut RangeLookup,
        limit: usize,
    ) -> Pairs {
        let mut pairs = Pairs::default();
        while let Some((entries, least_high)) = ranges.0.get_mut(lookup.next_row) {
            let is_skipped = lookup.chain(lookup.next_row).is_none();
            while !is_skipped && let Some(found) = self.last_reaching(entries.clone(), *least_high)
            {
                if pairs.probe_rows.len() == limit {
                    return pairs;
                }
                entries.end = found;
                let build_row = self.entries[found].row;
                if keys.has_same_key(lookup, build_row as usize, lookup.next_row) {
                    pairs.probe_rows.push(lookup.next_row as u32);
                    pairs.build_rows.push(build_row);
                }
            }
            lookup.next_row += 1;
        }
        pairs
    }

    /// The last of `entries` whose `high` is at least `least_high`.
    fn last_reaching(&self, entries: Range<usize>, least_high: i64) -> Option<usize> {
        let tree = &self.greatest_high;
        let leaves = tree.len() / 2;
        let mut node = leaves + entries.clone().next_back()?;
        // It moves left over ever larger subtrees until one has a match, and then goes down that.
        while tree[node] < least_high {
            let first_leaf = node << (leaves.ilog2() - node.ilog2());
            if first_leaf <= leaves + entries.start {
                return None;
            }
            node = (node >> node.trailing_zeros()) - 1;
        }
        while node < leaves {
            node = 2 * node + usize::from(tree[2 * node + 1] >= least_high);
        }
        Some(node - leaves).filter(|found| *found >= entries.start)
    }
}

impl Bounds {
    fn add_conditions(&mut self, condition: &Expr, build_columns: &[Attribute]) {
        match &condition.kind {
            ExprKind::And => {
                condition.args.iter().for_each(|part| self.add_conditions(part, build_columns));
            }
            // `BETWEEN` names the value that it compares twice.
            ExprKind::Let(variable) => {
                let mut body = condition.args[1].clone();
                body.replace(&mut |part| {
                    (part.attr() == Some(variable)).then(|| condition.args[0].clone())
                });
                self.add_conditions(&body, build_columns);
            }
            _ => self.add_comparison(condition, build_columns),
        }
    }

    fn add_comparison(&mut self, condition: &Expr, build_columns: &[Attribute]) {
        let (Some(comparison), [left, right]) = (condition.comparison(), &condition.args[..])
        else {
            return;
        };
        let have_one_scale = left.ty == right.ty
            || left.ty.is_decimal() && right.ty.is_decimal() && left.ty.scale() == right.ty.scale();
        if !have_one_scale || left.ty.is_nested() || condition.is_volatile() {
            return;
        }
        let reads_build = |expr: &Expr| expr.reads(|column| build_columns.contains(column));
        let reads_probe = |expr: &Expr| expr.reads(|column| !build_columns.contains(column));
        for (build, probe, comparison) in
            [(left, right, comparison), (right, left, comparison.swapped())]
        {
            let bound = match comparison {
                Comparison::Less | Comparison::LessOrEqual => &mut self.low,
                Comparison::Greater | Comparison::GreaterOrEqual => &mut self.high,
                Comparison::Equal | Comparison::NullSafeEqual => return,
            };
            if reads_build(build)
                && !reads_probe(build)
                && reads_probe(probe)
                && !reads_build(probe)
            {
                bound.get_or_insert_with(|| Inequality {
                    build: build.clone(),
                    probe: probe.clone(),
                });
            }
        }
    }
}

/// The code of `bound` in each row, where it is not null. Without a bound, each row has `absent`.
fn codes(
    bound: Option<&Expr>,
    absent: i64,
    attributes: &[Attribute],
    columns: &[ArrayRef],
    rows: usize,
) -> Option<Vec<Option<i64>>> {
    let Some(bound) = bound else { return Some(vec![Some(absent); rows]) };
    let place = Place::new(0, check_cancelled);
    let values = Frame::new(attributes, columns, rows, &place).column(bound).ok()?;
    let codes: Vec<i64> = match values.data_type() {
        DataType::Int32 => fixed_values::<i32>(&values).iter().copied().map(i64::from).collect(),
        DataType::Int64 | DataType::Decimal64(..) => fixed_values::<i64>(&values).to_vec(),
        DataType::Float64 => {
            let code = |number: &f64| sortable_double(normal(*number).to_bits() as i64);
            fixed_values::<f64>(&values).iter().map(code).collect()
        }
        DataType::Decimal128(..) => {
            let code = |unscaled: &i128| (*unscaled).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            fixed_values::<i128>(&values).iter().map(code).collect()
        }
        DataType::Utf8 | DataType::Binary => {
            as_bytes(&values).iter().map(|bytes| prefix_code(bytes.unwrap_or_default())).collect()
        }
        _ => return None,
    };
    Some(
        codes
            .into_iter()
            .enumerate()
            .map(|(row, code)| values.is_valid(row).then_some(code))
            .collect(),
    )
}

fn prefix_code(bytes: &[u8]) -> i64 {
    let mut prefix = [0; 8];
    prefix.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = *byte);
    i64::from_be_bytes(prefix) ^ i64::MIN
}
