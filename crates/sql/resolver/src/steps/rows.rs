//! Steps that keep some of the rows: limits, samples and `dropDuplicates`.

use firesteel_functions::Attribute;
use firesteel_parser::ast::{self, Direction, Sample};
use firesteel_plan::{ColumnSet, Operator, SortKey};
use firesteel_types::{Result, Type, analysis, nearest};

use crate::expressions::{ExprContext, Resolved};
use crate::{Relation, Resolver};

/// A fraction may exceed 1 by a rounding error, as the sum of `randomSplit`'s weights can.
const LARGEST_FRACTION: f64 = 1.000_001;
const LARGEST_FRACTION_WITH_REPLACEMENT: f64 = 1e6;

impl Resolver<'_> {
    /// A limit that follows an offset joins it in one operator.
    pub(super) fn limit(&mut self, mut input: Relation, count: &ast::Expr) -> Result<Relation> {
        let limit = self.count("A limit", count)?;
        if let Operator::Limit { count: count @ None, .. } = &mut input.plan.op {
            *count = Some(limit);
            return Ok(input);
        }
        Ok(input.then(Operator::limit(limit)))
    }

    /// The last rows are the first in the reverse of the order that they come in.
    pub(super) fn tail(&self, input: Relation, count: usize) -> Result<Relation> {
        let place = Attribute::new("place", Type::Long);
        let sort = |descending| Operator::Sort {
            keys: vec![SortKey {
                attr: place.clone(),
                direction: Direction { descending, nulls_first: true },
            }],
            is_global: true,
        };
        let numbering = self.builder.call("monotonically_increasing_id", [])?;
        let numbered = input.then(Operator::Project(vec![(place.clone(), numbering)]));
        Ok(numbered.then(sort(true)).then(Operator::limit(count)).then(sort(false)))
    }

    /// Keeps the first row for each combination of the named columns. A name stands for every
    /// column that has it.
    pub(super) fn drop_duplicates(&self, input: Relation, names: &[String]) -> Result<Relation> {
        let Relation { plan, scope } = input;
        let mut context = ExprContext::new(&scope);
        let mut keys = Vec::new();
        for name in names {
            let count_before = keys.len();
            for column in
                scope.columns.iter().filter(|column| self.settings().same_name(&column.name, name))
            {
                keys.push(self.key(&mut context, Resolved::spelled(column, name))?);
            }
            if keys.len() == count_before {
                return Err(analysis!(
                    "UNRESOLVED_COLUMN_AMONG_FIELD_NAMES",
                    "There is no column called `{name}`.{}",
                    nearest(name, scope.columns.iter().map(|column| &column.name))
                ));
            }
        }
        let mut seen = ColumnSet::default();
        keys.retain(|key| seen.insert(key.id));
        let (numbered, number) = self.place(plan, context.hoisted)?.numbered(keys, Vec::new());
        let is_first = self.builder.expand("a = 1", &[number.expr()])?;
        Ok(Relation { plan: numbered.then(Operator::Filter(vec![is_first])), scope })
    }

    pub(super) fn sample(&self, mut input: Relation, mut sample: Sample) -> Result<Relation> {
        let fraction = sample.high - sample.low;
        let largest = if sample.with_replacement {
            LARGEST_FRACTION_WITH_REPLACEMENT
        } else {
            LARGEST_FRACTION
        };
        if !(0.0..=largest).contains(&fraction) {
            return Err(analysis!(
                "INVALID_FRACTION_OF_SAMPLE",
                "A sample cannot have the fraction {fraction}."
            ));
        }
        sample.seed.get_or_insert_with(|| self.builder.seed());
        if sample.sorts_first {
            let orderable = input.attrs().into_iter().filter(|attr| attr.ty.is_orderable());
            let keys = orderable.map(SortKey::ascending).collect();
            input = input.then(Operator::Sort { keys, is_global: false });
        }
        Ok(input.then(Operator::Sample(sample)))
    }
}
