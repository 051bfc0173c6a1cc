//! Computes each set of a `ROLLUP`, `CUBE` or `GROUPING SETS` from the smallest set that includes it.
//!
//! After [`preaggregate_grouping_sets`](super::preaggregate_grouping_sets), every set starts from the
//! groups of the finest. Where those are many, it is cheaper to make years of months than of days. Each
//! set then takes stages of its own, so a few groups are left as they are.

use std::cmp::Reverse;
use std::sync::Arc;

use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{
    AggregateCall, ColumnSet, Operator, Plan, Reuse, SharedColumn, SharedPlan, ids,
};
use firesteel_types::{Origin, Type};
use foldhash::{HashMap, HashSet};

use crate::{Phase, Rule};

pub(super) const RULE: Rule = Rule::new("CascadeGroupingSets", Phase::Cost, |plan, context| {
    plan.rewrite_up(&mut |node| {
        let Some(sets) = GroupingSets::at(node) else { return };
        if sets.finest.is_self_contained()
            && context.estimator.estimate(sets.finest).rows >= LEAST_FINEST_GROUPS
        {
            *node = sets.cascade(&node.origin);
        }
    });
});

const LEAST_FINEST_GROUPS: f64 = 500_000.0;
const MOST_SETS: usize = 32;

/// An aggregate of copies of another aggregate's groups.
struct GroupingSets<'a> {
    keys: &'a [Attribute],
    /// Each combines one result of the finest set.
    calls: &'a [AggregateCall],
    /// For each set, the value of each key: a key of the finest set, or a constant.
    sets: Vec<Vec<Expr>>,
    finest: &'a Plan,
    finest_keys: &'a [Attribute],
}

/// The groups of one set.
struct Level {
    /// Its keys, by their ids in the finest set.
    keys: ColumnSet,
    plan: Arc<SharedPlan>,
    /// What `plan` calls each column of the finest set that it has.
    names: HashMap<Attribute, Attribute>,
}

impl<'a> GroupingSets<'a> {
    fn at(plan: &'a Plan) -> Option<Self> {
        let Operator::Aggregate { keys, calls } = &plan.op else { return None };
        let Operator::Expand { output, rows } = &plan.inputs[0].op else { return None };
        let finest = &plan.inputs[0].inputs[0];
        let Operator::Aggregate { keys: finest_keys, calls: finest_calls } = &finest.op else {
            return None;
        };
        let combines = |call: &AggregateCall| {
            let is_argument = |first: &AggregateCall| {
                call.args == [first.output.clone()]
                    && first.primitive.combiner() == Some(call.primitive)
                    && first.output.ty == call.output.ty
            };
            call.filter.is_none() && finest_calls.iter().any(is_argument)
        };
        if rows.len() > MOST_SETS || !calls.iter().all(combines) {
            return None;
        }

        let values_in = |copy: &Vec<Expr>| {
            let value_of = |key: &Attribute| match output.iter().position(|added| added == key) {
                Some(position) => copy[position].clone(),
                None => key.expr(),
            };
            keys.iter().map(value_of).collect()
        };
        let sets: Vec<Vec<Expr>> = rows.iter().map(values_in).collect();
        let is_plain = |value: &Expr| {
            value.value().is_some() || value.attr().is_some_and(|key| finest_keys.contains(key))
        };
        // Sets can be computed apart only if some key tells them apart.
        let numbers_the_sets = |key: usize| {
            let numbers: HashSet<_> = sets.iter().filter_map(|set| set[key].value()).collect();
            numbers.len() == sets.len()
        };
        (sets.iter().flatten().all(is_plain) && (0..keys.len()).any(numbers_the_sets))
            .then_some(Self { keys, calls, sets, finest, finest_keys })
    }

    /// A union of the sets, in their order.
    fn cascade(&self, origin: &Origin) -> Plan {
        let keys_of = |set: &[Expr]| ids(set.iter().filter_map(Expr::attr));
        let mut finest_first: Vec<ColumnSet> = self.sets.iter().map(|set| keys_of(set)).collect();
        finest_first.sort_by_key(|keys| Reverse(keys.len()));
        let mut levels = vec![self.finest_level()];
        for keys in finest_first {
            let parent = levels.iter().rfind(|level| keys.is_subset(&level.keys));
            let parent = parent.expect("the finest set has every key");
            if parent.keys != keys {
                levels.push(self.level_from(parent, keys, origin));
            }
        }

        let results = self.calls.iter().map(|call| &call.output);
        let output: Vec<Attribute> = self.keys.iter().chain(results).cloned().collect();
        let mut inputs = Vec::new();
        let mut sources = Vec::new();
        for set in &self.sets {
            let level = levels.iter().find(|level| level.keys == keys_of(set));
            let (rows, names) = level.expect("each set has its level").read(origin);
            let values = set.iter().cloned().chain(self.arguments().map(Attribute::expr));
            let mut columns = Vec::new();
            for (column, mut value) in output.iter().zip(values) {
                value.rename(&mut |attr| *attr = names[attr].clone());
                columns.push((column.twin(), value));
            }
            sources.push(columns.iter().map(|(column, _)| column.clone()).collect());
            inputs.push(rows.then_from(Operator::Project(columns), origin));
        }
        Plan::new(Operator::Union { output, sources }, inputs).with_origin(origin)
    }

    /// The result of the finest set that each call combines.
    fn arguments(&self) -> impl Iterator<Item = &Attribute> {
        self.calls.iter().map(|call| &call.args[0])
    }

    fn finest_level(&self) -> Level {
        let columns = self.finest_keys.iter().chain(self.arguments());
        let names = columns.map(|column| (column.clone(), column.clone()));
        Level::new(ids(self.finest_keys), self.finest.clone(), names.collect())
    }

    fn level_from(&self, parent: &Level, keys: ColumnSet, origin: &Origin) -> Level {
        let (mut rows, parent_names) = parent.read(origin);
        let kept = self.finest_keys.iter().filter(|key| keys.contains(&key.id));
        let mut names: Vec<_> = kept.map(|key| (key.clone(), parent_names[key].clone())).collect();
        let mut grouped_by: Vec<Attribute> = names.iter().map(|(_, key)| key.clone()).collect();
        if grouped_by.is_empty() {
            // Without a key, the grand total would have a row even if the input had none.
            let constant = Attribute::new("total", Type::Int);
            grouped_by.push(constant.clone());
            rows = rows.then_from(Operator::Project(vec![(constant, Expr::int(0))]), origin);
        }
        let mut calls = Vec::new();
        for (call, argument) in self.calls.iter().zip(self.arguments()) {
            let (output, args) = (argument.twin(), vec![parent_names[argument].clone()]);
            names.push((argument.clone(), output.clone()));
            calls.push(AggregateCall { output, args, ..call.clone() });
        }
        let groups = rows.then_from(Operator::Aggregate { keys: grouped_by, calls }, origin);
        Level::new(keys, groups, names)
    }
}

impl Level {
    fn new(keys: ColumnSet, plan: Plan, names: Vec<(Attribute, Attribute)>) -> Self {
        let columns = names.iter().map(|(_, own)| own.clone()).collect();
        let plan = SharedPlan::new(plan, columns, Reuse::SameRows);
        Self { keys, plan, names: names.into_iter().collect() }
    }

    /// A new reader of its groups, and what that calls each column of the finest set.
    fn read(&self, origin: &Origin) -> (Plan, HashMap<Attribute, Attribute>) {
        let column =
            |source: &Attribute| SharedColumn { attr: source.twin(), source: source.clone() };
        let columns: Vec<SharedColumn> = self.plan.columns().iter().map(column).collect();
        let read_as: HashMap<_, _> = columns.iter().map(|it| (&it.source, &it.attr)).collect();
        let names = self.names.iter().map(|(finest, own)| (finest.clone(), read_as[own].clone()));
        let names = names.collect();
        let reader = Operator::Shared { plan: self.plan.clone(), columns };
        (Plan::leaf(reader).with_origin(origin), names)
    }
}
