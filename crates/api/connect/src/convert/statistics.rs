//! `df.stat`, `describe` and `summary`.

use firesteel_parser::ast::{Expr, Query, Rel, Select, Statistic, Step};
use firesteel_parser::parse_name;
use firesteel_types::{Result, Type};

use super::literals::literal;
use super::{Converter, required};
use crate::proto::relation::RelType;

const DESCRIPTION: &str = "count mean stddev min max";
const SUMMARY: &str = "count mean stddev min 25% 50% 75% max";

fn number(column: &str) -> Result<Expr> {
    Ok(Expr::Column(parse_name(column)?, None).cast(Type::Double))
}

fn or(value: Expr, otherwise: f64) -> Expr {
    Expr::call("coalesce", [value, Expr::double(otherwise)])
}

/// Here Spark reads a null as 0.
fn of_pairs(function: &str, columns: [&str; 2], otherwise: f64) -> Result<Expr> {
    Ok(or(
        Expr::call(function, [or(number(columns[0])?, 0.0), or(number(columns[1])?, 0.0)]),
        otherwise,
    ))
}

impl Converter<'_> {
    pub(super) fn statistic(&mut self, kind: &RelType) -> Result<Option<Query>> {
        let words = |all: &str| all.split(' ').map(str::to_owned).collect();
        let (input, statistic) = match kind {
            RelType::Describe(it) => (
                &it.input,
                Statistic::Summary { columns: it.cols.clone(), statistics: words(DESCRIPTION) },
            ),
            RelType::Summary(it) => (
                &it.input,
                Statistic::Summary {
                    columns: Vec::new(),
                    statistics: if it.statistics.is_empty() {
                        words(SUMMARY)
                    } else {
                        it.statistics.clone()
                    },
                },
            ),
            RelType::Crosstab(it) => {
                (&it.input, Statistic::Crosstab(it.col1.clone(), it.col2.clone()))
            }
            RelType::FreqItems(it) => {
                (&it.input, Statistic::FrequentItems(it.cols.clone(), it.support.unwrap_or(0.01)))
            }
            RelType::SampleBy(it) => {
                let (column, mut branches) = (self.part(&it.col)?, Vec::new());
                for stratum in &it.fractions {
                    branches.extend([
                        Expr::call("<=>", [column.clone(), literal(required(&stratum.stratum)?)?]),
                        Expr::double(stratum.fraction),
                    ]);
                }
                let fraction = if branches.is_empty() {
                    Expr::double(0.0)
                } else {
                    Expr::call("when", branches)
                };
                let is_drawn = Expr::call(
                    "<",
                    [Expr::call("rand", it.seed.map(Expr::long)), or(fraction, 0.0)],
                );
                return Ok(Some(Rel::then(self.input(&it.input)?, Step::Filter(is_drawn))));
            }
            other => return self.single_value(other),
        };
        Ok(Some(Rel::then(self.input(input)?, Step::Statistic(statistic))))
    }

    fn single_value(&mut self, kind: &RelType) -> Result<Option<Query>> {
        let (input, value) = match kind {
            RelType::Cov(it) => (&it.input, of_pairs("covar_samp", [&it.col1, &it.col2], 0.0)?),
            RelType::Corr(it) => (&it.input, of_pairs("corr", [&it.col1, &it.col2], f64::NAN)?),
            RelType::ApproxQuantile(it) => {
                let quantiles = |column: &String| {
                    let arguments = [
                        Expr::call("nanvl", [number(column)?, Expr::null()]),
                        Expr::call("array", it.probabilities.iter().copied().map(Expr::double)),
                    ];
                    Ok(Expr::call(
                        "coalesce",
                        [Expr::call("percentile_approx", arguments), Expr::call("array", [])],
                    ))
                };
                (
                    &it.input,
                    Expr::call("array", it.cols.iter().map(quantiles).collect::<Result<Vec<_>>>()?),
                )
            }
            _ => return Ok(None),
        };
        Ok(Some(Select::new(self.input(input)?, vec![value]).query()))
    }
}
