//! `approx_count_distinct`: HyperLogLog++ over `xxhash64`, which gives Spark's own estimates.

use std::sync::LazyLock;

use firesteel_types::{Result, Type, analysis};

use super::aggregates::primitive;
use crate::registry::{Registry, Role};
use crate::sketches::{Registers, Sketch};
use crate::{Builder, Expr, Primitive};

const LEAST_PRECISION: i64 = 4;
const MOST_PRECISION: i64 = 24;
const NEIGHBOURS: usize = 6;

/// For each precision: the threshold for linear counting, raw estimates, and their biases.
static FIGURES: LazyLock<Vec<Vec<Vec<f64>>>> = LazyLock::new(|| {
    let numbers = |list: &str| {
        list.split_whitespace().map(|it| it.parse().expect("the table has numbers")).collect()
    };
    include_str!("distinct_count.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split(';').map(numbers).collect())
        .collect()
});

pub(super) fn register(r: &mut Registry) {
    r.rule("approx_count_distinct", "any, double~0.05D", count);
    r.role = Role::Scalar;
    r.add("__estimate", "binary, int -> long", |c| {
        c.map(|encoded: &[u8], precision: i64| {
            let mut registers = Registers::new(precision as u8);
            registers.merge(encoded);
            estimate(&registers.into_ranks(), precision)
        })
    });
}

fn count(b: &Builder, args: Vec<Expr>) -> Result<Expr> {
    let error = b.constant("The relative error", &args[1])?.float().unwrap_or(f64::NAN);
    let precision = (2.0 * (1.106 / error).log2()).ceil() as i64;
    if !(LEAST_PRECISION..=MOST_PRECISION).contains(&precision) {
        return Err(analysis!(
            "HLL_PLUS_PLUS_RELATIVE_SD_OUT_OF_RANGE",
            "The relative error must be from 0.0003 to 0.39. For an exact answer, use count(DISTINCT …)."
        ));
    }
    let hash = b.expand("if(a is null, null, xxhash64(a))", &args[..1])?;
    let sketch = Primitive::Registers { precision: precision as u8 };
    let parts = [primitive(sketch, vec![hash], Type::Binary)?, Expr::int(precision)];
    b.expand("coalesce(__estimate(a, b), 0L)", &parts)
}

/// `ranks` are those of the registers that are not empty.
fn estimate(ranks: &[u8], precision: i64) -> i64 {
    let registers = f64::from(1 << precision);
    let empty = registers - ranks.len() as f64;
    let alpha = [0.673, 0.697, 0.709]
        .get((precision - LEAST_PRECISION) as usize)
        .copied()
        .unwrap_or(0.7213 / (1.0 + 1.079 / registers));
    let raw = alpha * registers * registers
        / (empty + ranks.iter().map(|rank| 1.0 / (1_u64 << rank) as f64).sum::<f64>());
    let (linear, figures) =
        (registers * (registers / empty).ln(), FIGURES.get((precision - LEAST_PRECISION) as usize));
    let count = match figures {
        _ if empty > 0.0
            && (raw <= 2.5 * registers || figures.is_some_and(|it| linear <= it[0][0])) =>
        {
            linear
        }
        Some(figures) if raw < 5.0 * registers => raw - bias(raw, &figures[1], &figures[2]),
        _ => raw,
    };
    count.round() as i64
}

/// The mean of those of the nearest raw estimates.
fn bias(raw: f64, estimates: &[f64], biases: &[f64]) -> f64 {
    let mut first = (estimates.partition_point(|it| *it < raw) + 1).saturating_sub(NEIGHBOURS);
    while estimates
        .get(first + NEIGHBOURS)
        .is_some_and(|next| (next - raw).abs() < (estimates[first] - raw).abs())
    {
        first += 1;
    }
    let nearest = &biases[first..biases.len().min(first + NEIGHBOURS)];
    nearest.iter().sum::<f64>() / nearest.len() as f64
}
