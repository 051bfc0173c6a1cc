//! L-BFGS for convex functions, where each value costs a pass over the data.

use std::collections::VecDeque;

use firesteel::Result;
use nalgebra::DVector;

use crate::Fit;
use crate::fit::Stopping;

type Vector = DVector<f64>;

const REMEMBERED_STEPS: usize = 10;
const MOST_TRIES_ON_A_LINE: usize = 30;
/// Wolfe's conditions: the shares of the first slope by which the value and the slope must improve.
const ENOUGH_DECREASE: f64 = 1e-4;
const ENOUGH_FLATTENING: f64 = 0.9;
/// Values closer than this share may differ only by rounding.
const ROUNDING: f64 = 1e-11;

struct Sample {
    point: Vector,
    value: f64,
    gradient: Vector,
}

/// A step, the change in the gradient over it, and their product.
struct Curvature(Vector, Vector, f64);

/// `measure` gives the value and the gradient at a point.
pub(super) fn minimise(
    start: Vector,
    stopping: Stopping,
    measure: impl Fn(&Vector) -> Result<(f64, Vector)>,
) -> Result<Fit<Vector>> {
    let sample = |point| measure(&point).map(|(value, gradient)| Sample { point, value, gradient });
    let is_flat = |at: &Sample| at.gradient.amax() <= stopping.tolerance;
    let (mut best, mut history, mut iterations) = (sample(start)?, VecDeque::new(), 0);
    while !is_flat(&best) && iterations < stopping.max_iterations {
        let Some(next) = search_line(&best, &direction(&best.gradient, &history), sample)? else {
            if history.is_empty() {
                break;
            }
            history.clear();
            continue;
        };
        let (step, change) = (&next.point - &best.point, &next.gradient - &best.gradient);
        let product = step.dot(&change);
        if product > 0.0 {
            history.truncate(REMEMBERED_STEPS - 1);
            history.push_front(Curvature(step, change, product));
        }
        (best, iterations) = (next, iterations + 1);
    }
    Ok(Fit { converged: is_flat(&best), model: best.point, loss: best.value, iterations })
}

/// The step to the minimum, if the curvature is as in `history`, which has the newest first.
fn direction(gradient: &Vector, history: &VecDeque<Curvature>) -> Vector {
    let mut direction = -gradient;
    let mut shares = Vec::with_capacity(history.len());
    for Curvature(step, change, product) in history {
        let share = step.dot(&direction) / product;
        direction.axpy(-share, change, 1.0);
        shares.push(share);
    }
    if let Some(Curvature(_, change, product)) = history.front() {
        direction *= product / change.norm_squared();
    }
    for (Curvature(step, change, product), share) in history.iter().zip(shares).rev() {
        direction.axpy(share - change.dot(&direction) / product, step, 1.0);
    }
    direction
}

/// A point along `direction` that meets Wolfe's conditions, unless rounding hides them all.
fn search_line(
    from: &Sample,
    direction: &Vector,
    sample: impl Fn(Vector) -> Result<Sample>,
) -> Result<Option<Sample>> {
    let first_slope = from.gradient.dot(direction);
    if first_slope.is_nan() || first_slope >= 0.0 {
        return Ok(None);
    }
    let (mut short, mut long, mut length) = ((0.0, first_slope), None, 1.0);
    for _ in 0..MOST_TRIES_ON_A_LINE {
        let next = sample(&from.point + direction * length)?;
        let (rise, slope) = (next.value - from.value, next.gradient.dot(direction));
        // Near the minimum values agree in every digit, but slopes still show a decrease.
        let is_lower = rise <= ENOUGH_DECREASE * length * first_slope
            || (rise <= ROUNDING * from.value.abs() && slope <= -ENOUGH_FLATTENING * first_slope);
        if !is_lower {
            long = Some((length, slope));
        } else if slope < ENOUGH_FLATTENING * first_slope {
            short = (length, slope);
        } else {
            return Ok(Some(next));
        }
        length = long.map_or(4.0 * length, |(far, far_slope): (f64, f64)| {
            let where_level = short.1 / (short.1 - far_slope);
            let share = if where_level.is_finite() { where_level.clamp(0.05, 0.9) } else { 0.1 };
            short.0 + share * (far - short.0)
        });
    }
    Ok(None)
}
