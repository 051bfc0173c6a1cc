//! Variance, skewness, kurtosis, covariance and correlation, from running central moments.
//!
//! A moment here is the sum of a power of each value's distance from the mean. Updating those, as
//! Welford and Pébay describe, loses far fewer digits than summing the values' own powers would.

use arrow::array::ArrayRef;
use arrow::datatypes::Float64Type;

use super::folds::{Fold, number_reader};

/// The divisor of a second moment, or `None` if there are too few rows to have one.
fn degrees_of_freedom(count: f64, of_sample: bool) -> Option<f64> {
    let degrees = if of_sample { count - 1.0 } else { count };
    (degrees > 0.0).then_some(degrees)
}

pub(super) struct Variance {
    pub(super) of_sample: bool,
}

impl Fold for Variance {
    type Input = f64;
    /// The count, the mean and the second moment.
    type State = [f64; 3];
    type Output = Float64Type;

    const EMPTY: [f64; 3] = [0.0; 3];

    fn reader(arguments: &[ArrayRef]) -> impl Fn(usize) -> f64 {
        number_reader::<Float64Type>(&arguments[0])
    }

    fn add([count, mean, second]: &mut [f64; 3], number: f64) {
        *count += 1.0;
        let gap = number - *mean;
        let step = gap / *count;
        *mean += step;
        *second += gap * (gap - step);
    }

    fn merge(state: &mut [f64; 3], later: [f64; 3]) {
        let [count, mean, second] = *state;
        let [later_count, later_mean, later_second] = later;
        // Going through the formula would round the mean, and give equal values a variance.
        if count == 0.0 {
            *state = later;
            return;
        }
        let gap = later_mean - mean;
        let step = gap / (count + later_count);
        *state = [
            count + later_count,
            mean + step * later_count,
            second + later_second + gap * step * count * later_count,
        ];
    }

    fn finish(&self, [count, _, second]: [f64; 3]) -> Option<f64> {
        Some(second / degrees_of_freedom(count, self.of_sample)?)
    }
}

/// A measure of a distribution's shape.
pub(super) enum Shape {
    Skewness,
    /// The excess over a normal distribution's.
    Kurtosis,
}

impl Fold for Shape {
    type Input = f64;
    /// The count, the mean, and the second to the fourth moment.
    type State = [f64; 5];
    type Output = Float64Type;

    const EMPTY: [f64; 5] = [0.0; 5];

    fn reader(arguments: &[ArrayRef]) -> impl Fn(usize) -> f64 {
        number_reader::<Float64Type>(&arguments[0])
    }

    fn add(state: &mut [f64; 5], number: f64) {
        let [count, mean, second, third, fourth] = *state;
        let gap = number - mean;
        let step = gap / (count + 1.0);
        let (gap_squared, step_squared) = (gap * gap, step * step);
        let second = second + gap * (gap - step);
        let third = third - 3.0 * step * second + gap * (gap_squared - step_squared);
        let fourth = fourth - 4.0 * step * third - 6.0 * step_squared * second
            + gap * (gap * gap_squared - step * step_squared);
        *state = [count + 1.0, mean + step, second, third, fourth];
    }

    fn merge(state: &mut [f64; 5], later: [f64; 5]) {
        let [n, mean, second, third, fourth] = *state;
        let [m, later_mean, later_second, later_third, later_fourth] = later;
        if n == 0.0 {
            *state = later;
            return;
        }
        let gap = later_mean - mean;
        let step = gap / (n + m);
        let weight = gap * step * n * m;
        *state = [
            n + m,
            mean + step * m,
            second + later_second + weight,
            third
                + later_third
                + weight * step * (n - m)
                + 3.0 * step * (n * later_second - m * second),
            fourth
                + later_fourth
                + weight * step * step * (n * n - n * m + m * m)
                + 6.0 * step * step * (n * n * later_second + m * m * second)
                + 4.0 * step * (n * later_third - m * third),
        ];
    }

    fn finish(&self, [count, _, second, third, fourth]: [f64; 5]) -> Option<f64> {
        (second != 0.0).then(|| match self {
            Self::Skewness => count.sqrt() * third / (second * second * second).sqrt(),
            Self::Kurtosis => count * fourth / (second * second) - 3.0,
        })
    }
}

/// A measure of how two columns, `x` and `y`, vary together.
pub(super) enum Comoments {
    Covariance { of_sample: bool },
    Correlation,
}

impl Fold for Comoments {
    type Input = (f64, f64);
    /// The count, the two means, and the sums of the distances' products: xy, xx and yy.
    type State = [f64; 6];
    type Output = Float64Type;

    const EMPTY: [f64; 6] = [0.0; 6];

    fn reader(arguments: &[ArrayRef]) -> impl Fn(usize) -> (f64, f64) {
        let x = number_reader::<Float64Type>(&arguments[0]);
        let y = number_reader::<Float64Type>(&arguments[1]);
        move |row| (x(row), y(row))
    }

    fn add([count, x_mean, y_mean, xy, xx, yy]: &mut [f64; 6], (x, y): (f64, f64)) {
        *count += 1.0;
        let (x_gap, y_gap) = (x - *x_mean, y - *y_mean);
        *x_mean += x_gap / *count;
        *y_mean += y_gap / *count;
        *xy += x_gap * (y - *y_mean);
        *xx += x_gap * (x - *x_mean);
        *yy += y_gap * (y - *y_mean);
    }

    fn merge(state: &mut [f64; 6], later: [f64; 6]) {
        let [n, x_mean, y_mean, xy, xx, yy] = *state;
        let [m, later_x_mean, later_y_mean, later_xy, later_xx, later_yy] = later;
        if n == 0.0 {
            *state = later;
            return;
        }
        let (x_gap, y_gap) = (later_x_mean - x_mean, later_y_mean - y_mean);
        let (x_step, y_step) = (x_gap / (n + m), y_gap / (n + m));
        *state = [
            n + m,
            x_mean + x_step * m,
            y_mean + y_step * m,
            xy + later_xy + x_gap * y_step * n * m,
            xx + later_xx + x_gap * x_step * n * m,
            yy + later_yy + y_gap * y_step * n * m,
        ];
    }

    fn finish(&self, [count, _, _, xy, xx, yy]: [f64; 6]) -> Option<f64> {
        match *self {
            Self::Covariance { of_sample } => Some(xy / degrees_of_freedom(count, of_sample)?),
            Self::Correlation => {
                let spread = (xx * yy).sqrt();
                (spread != 0.0).then(|| xy / spread)
            }
        }
    }
}
