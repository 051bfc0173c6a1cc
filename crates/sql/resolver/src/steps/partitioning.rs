//! `repartition`, `coalesce` and hints.

use firesteel_functions::Expr;
use firesteel_parser::{ast, parse_name};
use firesteel_plan::{Distribution, Operator};
use firesteel_types::{Result, Type, analysis};

use crate::expressions::ExprContext;
use crate::{Relation, Resolver};

const MOST_PARTITIONS: usize = 1 << 20;

pub(super) fn is_broadcast_hint(name: &str) -> bool {
    ["broadcast", "broadcastjoin", "mapjoin"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

pub(super) fn coalesce(input: Relation, count: usize) -> Result<Relation> {
    Ok(input.then(Operator::Coalesce(checked_count(count)?)))
}

fn checked_count(partitions: usize) -> Result<usize> {
    if !(1..=MOST_PARTITIONS).contains(&partitions) {
        return Err(analysis!(
            "INVALID_PARAMETER_VALUE",
            "The number of partitions must be from 1 to {MOST_PARTITIONS}."
        ));
    }
    Ok(partitions)
}

impl Resolver<'_> {
    /// Keys that have a direction ask for ranges.
    pub(super) fn repartition(
        &mut self,
        input: Relation,
        count: Option<usize>,
        keys: &[ast::Expr],
    ) -> Result<Relation> {
        let count = count.map(checked_count).transpose()?;
        let Relation { plan, scope } = input;
        let mut context = ExprContext::seeing_dropped(&scope);
        let distribution = match (keys, count) {
            ([], _) => Distribution::RoundRobin,
            ([ast::Expr::Ordered(_), ..], _) => {
                let keys =
                    keys.iter().map(|key| self.sort_key(&mut context, &key.clone().ascending()));
                Distribution::Range(keys.collect::<Result<_>>()?)
            }
            (_, None) => Distribution::Hash(self.keys(&mut context, keys)?),
            // With a count, a program can see which partition a key is in, so that must be Spark's.
            (_, Some(count)) => {
                let hash = match keys {
                    [ast::Expr::Named(_, partition_id)] => {
                        self.value(&mut context, partition_id)?
                    }
                    _ => self.value(&mut context, &ast::Expr::call("hash", keys.to_vec()))?,
                };
                let number = self
                    .builder
                    .expand("int(pmod(coalesce(a, 0), b))", &[hash, Expr::int(count as i64)])?;
                Distribution::Numbered(context.hoisted.column("partition", number))
            }
        };
        let plan =
            self.place(plan, context.hoisted)?.then(Operator::Repartition { count, distribution });
        Ok(Relation { plan, scope })
    }

    /// The hints that are left alone choose among join algorithms, which measured sizes do here.
    pub(super) fn hint(
        &mut self,
        input: Relation,
        name: &str,
        arguments: &[ast::Expr],
    ) -> Result<Relation> {
        let (count, keys) = match arguments {
            [number @ ast::Expr::Literal(_, ty), keys @ ..] if ty.is_integral() => {
                (Some(self.count("A number of partitions", number)?), keys)
            }
            keys => (None, keys),
        };
        let keys = keys.iter().map(as_column).collect::<Result<Vec<_>>>()?;
        match (name.to_lowercase().as_str(), count) {
            _ if is_broadcast_hint(name) && arguments.is_empty() => {
                Ok(input.then(Operator::BroadcastHint))
            }
            ("coalesce", Some(count)) => coalesce(input, count),
            ("repartition" | "rebalance", _) => self.repartition(input, count, &keys),
            ("repartition_by_range", _) => {
                let ordered =
                    keys.into_iter().map(|key| ast::Expr::Ordered(Box::new(key.ascending())));
                self.repartition(input, count, &ordered.collect::<Vec<_>>())
            }
            _ => Ok(input),
        }
    }
}

/// A DataFrame's hint names a column with a string.
fn as_column(argument: &ast::Expr) -> Result<ast::Expr> {
    match argument {
        ast::Expr::Literal(name, Type::String) => {
            Ok(ast::Expr::Column(parse_name(name.text().unwrap_or_default())?, None))
        }
        other => Ok(other.clone()),
    }
}
