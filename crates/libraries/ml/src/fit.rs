//! What fitting gives, and when it stops.

use firesteel::Result;

use crate::invalid;

/// A model, and how its fitting ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit<M> {
    /// The model.
    pub model: M,
    /// The value for that model of what was minimised, which each estimator defines.
    pub loss: f64,
    /// How many iterations ran.
    pub iterations: usize,
    /// False if it stopped short of its tolerance. Unless that is 0, it says so on standard error.
    pub converged: bool,
}

impl<M> Fit<M> {
    pub(crate) fn map<N>(self, change: impl FnOnce(M) -> N) -> Fit<N> {
        let Self { model, loss, iterations, converged } = self;
        Fit { model: change(model), loss, iterations, converged }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stopping {
    pub(crate) max_iterations: usize,
    pub(crate) tolerance: f64,
}

impl Stopping {
    pub(crate) fn check(&self, what: &str) -> Result<()> {
        if self.max_iterations == 0 {
            return Err(invalid(what, "it needs 1 iteration or more"));
        }
        check_not_negative(what, "the tolerance", self.tolerance)
    }

    pub(crate) fn report<M>(&self, what: &str, fit: Fit<M>) -> Fit<M> {
        if !fit.converged && self.tolerance > 0.0 {
            let advice = match fit.iterations < self.max_iterations {
                true => "rounding errors allow no more progress, so raise `tolerance`",
                false => "raise `max_iterations` or `tolerance`",
            };
            let iterations = fit.iterations;
            firesteel::warn(format_args!(
                "{what} has not converged by iteration {iterations}; {advice}"
            ));
        }
        fit
    }
}

pub(crate) fn check_not_negative(what: &str, setting: &str, value: f64) -> Result<()> {
    match (0.0..f64::INFINITY).contains(&value) {
        true => Ok(()),
        false => {
            Err(invalid(what, format!("{setting} must be finite, and 0 or more, not {value}")))
        }
    }
}
