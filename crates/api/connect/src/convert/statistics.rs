//! Converts the methods of `df.stat`, and `describe` and `summary`.
//!
//! Those that an ordinary query can compute become that query, and the rest a [`Statistic`].

use firesteel_parser::ast::{Expr, Statistic, Step};
use firesteel_parser::parse_name;
use firesteel_types::{Result, Type};

use super::literals::literal;
use super::{Converter, required};
use crate::proto;

const DESCRIBE_ROWS: &[&str] = &["count", "mean", "stddev", "min", "max"];
const SUMMARY_ROWS: &[&str] = &["count", "mean", "stddev", "min", "25%", "50%", "75%", "max"];
/// The share of the rows that makes a value frequent, unless `freqItems` is given another.
const DEFAULT_SUPPORT: f64 = 0.01;

pub(super) fn describe(describe: &proto::StatDescribe) -> Step {
    let statistics = DESCRIBE_ROWS.iter().map(ToString::to_string).collect();
    Step::Statistic(Statistic::Summary { columns: describe.cols.clone(), statistics })
}

pub(super) fn summary(summary: &proto::StatSummary) -> Step {
    let mut statistics = summary.statistics.clone();
    if statistics.is_empty() {
        statistics.extend(SUMMARY_ROWS.iter().map(ToString::to_string));
    }
    Step::Statistic(Statistic::Summary { columns: Vec::new(), statistics })
}

pub(super) fn crosstab(crosstab: &proto::StatCrosstab) -> Step {
    Step::Statistic(Statistic::Crosstab(crosstab.col1.clone(), crosstab.col2.clone()))
}

pub(super) fn frequent_items(items: &proto::StatFreqItems) -> Step {
    let support = items.support.unwrap_or(DEFAULT_SUPPORT);
    Step::Statistic(Statistic::FrequentItems(items.cols.clone(), support))
}

/// The aggregate for `df.stat.cov`, which is 0 where `covar_samp` is null.
pub(super) fn covariance(cov: &proto::StatCov) -> Result<Expr> {
    Ok(or_else(of_two_columns("covar_samp", &cov.col1, &cov.col2)?, 0.0))
}

/// The aggregate for `df.stat.corr`, which is NaN where `corr` is null.
pub(super) fn correlation(corr: &proto::StatCorr) -> Result<Expr> {
    Ok(or_else(of_two_columns("corr", &corr.col1, &corr.col2)?, f64::NAN))
}

/// The aggregate for `approxQuantile`: an array with each column's array of quantiles. NaNs are
/// skipped, and a column with no values has an empty array.
pub(super) fn approximate_quantiles(asked: &proto::StatApproxQuantile) -> Result<Expr> {
    let probabilities = Expr::call("array", asked.probabilities.iter().copied().map(Expr::double));
    // A relative error of 0 gives the greatest accuracy, with which the sketch drops no value.
    let accuracy =
        Expr::int((1.0 / asked.relative_error).ceil().clamp(1.0, i32::MAX.into()) as i32);
    let mut columns = Vec::new();
    for column in &asked.cols {
        let values = Expr::call("nanvl", [as_double(column)?, Expr::null()]);
        let quantiles =
            Expr::call("percentile_approx", [values, probabilities.clone(), accuracy.clone()]);
        columns.push(Expr::call("coalesce", [quantiles, Expr::call("array", [])]));
    }
    Ok(Expr::call("array", columns))
}

impl Converter<'_> {
    /// `sampleBy` keeps each row with its stratum's probability, which is 0 if none was given.
    pub(super) fn stratified_sample(&mut self, sample: &proto::StatSampleBy) -> Result<Step> {
        let column = self.required_expression(&sample.col)?;
        let mut branches = Vec::new();
        for stratum in &sample.fractions {
            let value = literal(required(&stratum.stratum)?)?;
            branches.push(Expr::call("<=>", [column.clone(), value]));
            branches.push(Expr::double(stratum.fraction));
        }
        let fraction =
            if branches.is_empty() { Expr::double(0.0) } else { Expr::call("when", branches) };
        let draw = Expr::call("rand", sample.seed.map(Expr::long));
        Ok(Step::Filter(Expr::call("<", [draw, or_else(fraction, 0.0)])))
    }
}

/// An aggregate of two columns, in which a null counts as 0, as it does in Spark's `df.stat`.
fn of_two_columns(function: &str, first: &str, second: &str) -> Result<Expr> {
    Ok(Expr::call(function, [or_else(as_double(first)?, 0.0), or_else(as_double(second)?, 0.0)]))
}

fn as_double(column: &str) -> Result<Expr> {
    Ok(Expr::Column(parse_name(column)?, None).cast(Type::Double))
}

fn or_else(value: Expr, default: f64) -> Expr {
    Expr::call("coalesce", [value, Expr::double(default)])
}
