//! Evaluates `CASE` and `coalesce`, whose rows each take their value from one of several branches.
//!
//! A branch must not fail for a row that does not reach it, and should not cost anything there.
//! So in general the rows that reach it are copied out, and it is computed for just those. Copying
//! costs more than arithmetic does, so a cheap branch is first tried on all rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::interleave;
use arrow::datatypes::{
    DataType, Decimal64Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use firesteel_types::Result;

use crate::eval::rows_with;
use crate::{Expr, ExprKind, Frame, sizes};

/// A cheap branch is computed for all rows if at least one in this many reaches it.
const MOST_ROWS_PER_WANTED_ROW: usize = 8;

/// The value of an expression for some of a frame's rows.
struct Partial {
    /// Which rows those are.
    rows: BooleanBuffer,
    values: ArrayRef,
    is_compact: bool,
}

impl Frame<'_> {
    /// Evaluates a `CASE` or a `coalesce`.
    pub(crate) fn choose(&self, expr: &Expr) -> Result<ArrayRef> {
        let branches = expr.args.chunks(if expr.kind == ExprKind::Case { 2 } else { 1 });
        let last = branches.len() - 1;
        let mut undecided = BooleanBuffer::new_set(self.rows);
        let mut results = Vec::new();
        for (number, branch) in branches.enumerate() {
            let result = match branch {
                [condition, value] => {
                    let verdicts = self.evaluate_for(&undecided, condition)?;
                    let chosen =
                        verdicts.rows_where(&rows_with(verdicts.values.as_boolean(), true));
                    if chosen.count_set_bits() == 0 {
                        continue;
                    }
                    self.evaluate_for(&chosen, value)?
                }
                _ if number == last => self.evaluate_for(&undecided, &branch[0])?,
                _ => self.evaluate_for(&undecided, &branch[0])?.without_nulls()?,
            };
            if result.rows.count_set_bits() == self.rows {
                return Ok(result.values);
            }
            undecided = &undecided ^ &result.rows;
            results.push(result);
            if undecided.count_set_bits() == 0 {
                break;
            }
        }
        merge(&results, self.rows)
    }

    /// Evaluates `expr` for the `wanted` rows, of which there is at least one.
    fn evaluate_for(&self, wanted: &BooleanBuffer, expr: &Expr) -> Result<Partial> {
        let partial = |values, is_compact| Partial { rows: wanted.clone(), values, is_compact };
        let count = wanted.count_set_bits();
        if count == self.rows {
            return Ok(partial(self.evaluate(expr)?, false));
        }
        let is_mostly_wanted = count * MOST_ROWS_PER_WANTED_ROW >= self.rows;
        if (expr.value().is_some() || (is_mostly_wanted && expr.is_cheap_for_any_row()))
            && let Ok(values) = self.evaluate(expr)
        {
            return Ok(partial(values, false));
        }
        let rows = Vec::from_iter(wanted.set_indices_u32());
        Ok(partial(self.select(&rows.into(), expr)?.evaluate(expr)?, true))
    }
}

impl Partial {
    /// Its rows for which a flag is set. There is a flag for each of its values.
    fn rows_where(&self, flags: &BooleanBuffer) -> BooleanBuffer {
        match flags.len() {
            1 if flags.value(0) => self.rows.clone(),
            1 => BooleanBuffer::new_unset(self.rows.len()),
            _ if !self.is_compact => &self.rows & flags,
            _ => {
                let mut bits = vec![0_u8; self.rows.len().div_ceil(8)];
                for (row, flag) in self.rows.set_indices().zip(flags) {
                    bits[row / 8] |= u8::from(flag) << (row % 8);
                }
                BooleanBuffer::new(bits.into(), 0, self.rows.len())
            }
        }
    }

    /// Its rows whose value is not null.
    fn present_rows(&self) -> BooleanBuffer {
        self.values
            .nulls()
            .map_or_else(|| self.rows.clone(), |nulls| self.rows_where(nulls.inner()))
    }

    fn without_nulls(self) -> Result<Self> {
        let values = match self.values.nulls() {
            Some(nulls) if self.is_compact => {
                arrow::compute::filter(&self.values, &nulls.inner().clone().into())?
            }
            _ => self.values.clone(),
        };
        Ok(Self { rows: self.present_rows(), values, ..self })
    }

    /// Visits each of its rows, with the position of that row's value.
    #[inline]
    fn each_row(&self, mut visit: impl FnMut(usize, usize)) {
        let rows = self.rows.set_indices();
        if self.values.len() == 1 {
            rows.for_each(|row| visit(row, 0));
        } else if self.is_compact {
            rows.enumerate().for_each(|(position, row)| visit(row, position));
        } else {
            rows.for_each(|row| visit(row, row));
        }
    }
}

/// One column from parts that have each of its rows once.
fn merge(parts: &[Partial], rows: usize) -> Result<ArrayRef> {
    Ok(match parts[0].values.data_type() {
        DataType::Int32 => merge_numbers::<Int32Type>(parts, rows),
        DataType::Int64 => merge_numbers::<Int64Type>(parts, rows),
        DataType::Float64 => merge_numbers::<Float64Type>(parts, rows),
        DataType::Decimal64(..) => merge_numbers::<Decimal64Type>(parts, rows),
        DataType::Decimal128(..) => merge_numbers::<Decimal128Type>(parts, rows),
        DataType::Boolean => {
            let true_rows = |part: &Partial| part.rows_where(part.values.as_boolean().values());
            Arc::new(BooleanArray::new(union(parts.iter().map(true_rows)), merge_nulls(parts)))
        }
        _ => {
            let mut sources = vec![(0, 0); rows];
            for (number, part) in parts.iter().enumerate() {
                part.each_row(|row, position| sources[row] = (number, position));
            }
            let values = Vec::from_iter(parts.iter().map(|part| part.values.clone()));
            sizes::check_merged(&values, rows)?;
            interleave(&Vec::from_iter(values.iter().map(|it| &**it)), &sources)?
        }
    })
}

fn merge_numbers<T: ArrowPrimitiveType>(parts: &[Partial], rows: usize) -> ArrayRef {
    let mut merged = vec![T::Native::default(); rows];
    for part in parts {
        let values = &part.values.as_primitive::<T>().values()[..];
        part.each_row(|row, position| merged[row] = values[position]);
    }
    let layout = parts[0].values.data_type().clone();
    Arc::new(PrimitiveArray::<T>::new(merged.into(), merge_nulls(parts)).with_data_type(layout))
}

fn merge_nulls(parts: &[Partial]) -> Option<NullBuffer> {
    let has_nulls = parts.iter().any(|part| part.values.null_count() > 0);
    has_nulls.then(|| union(parts.iter().map(Partial::present_rows)).into())
}

fn union(sets: impl Iterator<Item = BooleanBuffer>) -> BooleanBuffer {
    sets.reduce(|all, next| &all | &next).expect("there is at least one branch")
}
