//! Losses and their slopes, for a block's scores at a time, in loops that are vectorised.

use serde::{Deserialize, Serialize};

use crate::block::{MOST_ROWS, fold_in_lanes, sum_of};

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Loss {
    /// Half the squared error.
    Squared,
    /// The log loss of two classes, with one score: the log odds of this label.
    Binary { positive: f64 },
    /// The log loss, with a score for each of these labels.
    Softmax { classes: Vec<f64> },
}

impl Loss {
    /// Gives the summed loss, and replaces each score by the loss's slope in it.
    pub(super) fn differentiate(&self, labels: &[f64], scores: &mut [f64]) -> f64 {
        match self {
            Self::Squared => {
                scores.iter_mut().zip(labels).for_each(|(score, label)| *score -= label);
                sum_of(scores, |error| error * error) / 2.0
            }
            Self::Binary { positive } => binary(*positive, labels, scores),
            Self::Softmax { classes } => softmax(classes, labels, scores),
        }
    }
}

/// For a margin m, the loss is max(-m, 0) + ln(1 + exp(-|m|)).
fn binary(positive: f64, labels: &[f64], scores: &mut [f64]) -> f64 {
    // One logarithm serves all rows: a product of fewer than 1,024 numbers up to 2 cannot overflow.
    const { assert!(MOST_ROWS < 1024) };
    let (mut shortfalls, mut factors) = ([0.0; MOST_ROWS], [1.0; MOST_ROWS]);
    let parts = shortfalls.iter_mut().zip(&mut factors);
    for ((score, label), (shortfall, factor)) in scores.iter_mut().zip(labels).zip(parts) {
        let sign = if *label == positive { 1.0 } else { -1.0 };
        let margin = sign * *score;
        let odds = exp_of_negative(-margin.abs());
        *shortfall = if margin > 0.0 { 0.0 } else { -margin };
        *factor = 1.0 + odds;
        *score = -sign * if margin > 0.0 { odds } else { 1.0 } / *factor;
    }
    let product = fold_in_lanes(&factors[..labels.len()], 1.0, |factor| factor, |a, b| a * b);
    sum_of(&shortfalls[..labels.len()], |shortfall| shortfall) + product.ln()
}

fn softmax(classes: &[f64], labels: &[f64], scores: &mut [f64]) -> f64 {
    let rows = labels.len();
    let (mut highest, mut totals) = (vec![f64::NEG_INFINITY; rows], vec![0.0; rows]);
    let mut own = vec![0.0; rows];
    for (scores, class) in scores.chunks(rows).zip(classes) {
        for row in 0..rows {
            highest[row] = if scores[row] > highest[row] { scores[row] } else { highest[row] };
            own[row] = if labels[row] == *class { scores[row] } else { own[row] };
        }
    }
    for scores in scores.chunks_mut(rows) {
        for row in 0..rows {
            scores[row] = exp_of_negative(scores[row] - highest[row]);
            totals[row] += scores[row];
        }
    }
    for (scores, class) in scores.chunks_mut(rows).zip(classes) {
        for row in 0..rows {
            scores[row] = scores[row] / totals[row] - f64::from(labels[row] == *class);
        }
    }
    (0..rows).map(|row| highest[row] - own[row] + totals[row].ln()).sum()
}

/// e to a power of 0 or less, to within rounding. Unlike `f64::exp` it is inlined and vectorised.
#[inline(always)]
fn exp_of_negative(power: f64) -> f64 {
    /// Adding this leaves a small number, rounded, in the lowest bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    /// ln 2 in two parts, the first so short that its multiples are exact.
    const LN_2: (f64, f64) = (0.693_145_751_953_125, 1.428_606_820_309_417_3e-6);
    /// One over each factorial.
    const SERIES: [f64; 13] = {
        let (mut terms, mut n) = ([1.0; 13], 1);
        while n < terms.len() {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let power = if power < -700.0 { -700.0 } else { power };
    let rounded = power * std::f64::consts::LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = power - twos * LN_2.0 - twos * LN_2.1;
    // Two short chains of multiplications take less time than one long one.
    let (square, mut even, mut odd) = (rest * rest, SERIES[12], 0.0);
    for n in [10, 8, 6, 4, 2, 0] {
        (even, odd) = (even * square + SERIES[n], odd * square + SERIES[n + 1]);
    }
    (even + odd * rest) * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

#[cfg(test)]
mod tests {
    use super::exp_of_negative;

    #[test]
    fn the_exponential_is_the_standard_librarys_to_within_rounding() {
        for power in (0..70_000).map(|step| f64::from(step) * -0.009_973) {
            assert!((exp_of_negative(power) / power.exp() - 1.0).abs() < 1e-15, "{power}");
        }
        assert!(exp_of_negative(f64::NEG_INFINITY) < 1e-300);
    }
}
