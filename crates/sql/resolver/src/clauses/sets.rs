//! `UNION`, `INTERSECT` and `EXCEPT`.

use firesteel_functions::Attribute;
use firesteel_functions::coercion::Text;
use firesteel_parser::ast::{JoinKind, SetOperator};
use firesteel_plan::{Operator, Plan};
use firesteel_types::{Result, analysis};

use super::distinct::RowKeys;
use crate::scope::attrs;
use crate::{Relation, Resolver};

impl Resolver<'_> {
    /// With `keeps_copies`, which is SQL's `ALL`, equal rows each count.
    pub(crate) fn set_operation(
        &mut self,
        operator: SetOperator,
        keeps_copies: bool,
        mut left: Relation,
        mut right: Relation,
    ) -> Result<Relation> {
        if let SetOperator::UnionByName(allows_missing) = operator {
            (left, right) = self.aligned_by_name(left, right, allows_missing)?;
        }
        let (left, right) = self.with_common_types(left, right)?;
        let result = match operator {
            SetOperator::Union | SetOperator::UnionByName(_) => union_all(left, right),
            SetOperator::Intersect => self.match_rows(JoinKind::Semi, keeps_copies, left, right)?,
            SetOperator::Except => self.match_rows(JoinKind::Anti, keeps_copies, left, right)?,
        };
        if keeps_copies { Ok(result) } else { self.distinct(result) }
    }

    /// Joins two relations on all their columns.
    fn match_rows(
        &self,
        kind: JoinKind,
        counts_copies: bool,
        mut left: Relation,
        mut right: Relation,
    ) -> Result<Relation> {
        let mut left_keys = left.attrs();
        let mut right_keys = right.attrs();
        if counts_copies {
            // A row's nth copy matches only the other side's nth.
            left_keys.push(self.number_copies(&mut left)?);
            right_keys.push(self.number_copies(&mut right)?);
        }
        let pairs = left_keys.iter().zip(&right_keys);
        let conditions =
            pairs.map(|(left, right)| self.builder.call("<=>", [left.expr(), right.expr()]));
        left.plan = left.plan.join(right.plan, kind, conditions.collect::<Result<_>>()?);
        left.scope.seal();
        Ok(left)
    }

    /// Numbers the copies of each row from 1, and gives the column of numbers.
    fn number_copies(&self, relation: &mut Relation) -> Result<Attribute> {
        let RowKeys { keys, restored } = self.row_keys(relation)?;
        let (plan, number) = relation.plan.take().numbered(keys, Vec::new());
        relation.plan = plan.then(restored);
        Ok(number)
    }

    /// Casts each pair of columns to its common type.
    pub(super) fn with_common_types(
        &self,
        left: Relation,
        right: Relation,
    ) -> Result<(Relation, Relation)> {
        let mut left_values = left.exprs();
        let mut right_values = right.exprs();
        if left_values.len() != right_values.len() {
            return Err(analysis!(
                "NUM_COLUMNS_MISMATCH",
                "One side has {} columns, and the other {}.",
                left_values.len(),
                right_values.len()
            ));
        }
        for ((left, right), number) in left_values.iter_mut().zip(&mut right_values).zip(1..) {
            let Some(ty) =
                self.builder.common_type([&left.ty, &right.ty].into_iter(), Text::Promoted)
            else {
                return Err(analysis!(
                    "INCOMPATIBLE_COLUMN_TYPE",
                    "Column {number} is {} on one side and {} on the other.",
                    left.ty.sql(),
                    right.ty.sql()
                ));
            };
            self.builder.recast(left, &ty)?;
            self.builder.recast(right, &ty)?;
        }
        Ok((left.with_values(left_values), right.with_values(right_values)))
    }
}

/// The rows of both, with the names of `left`. Their columns must have the same types.
pub(crate) fn union_all(left: Relation, right: Relation) -> Relation {
    let sources = vec![left.attrs(), right.attrs()];
    let mut scope = left.scope;
    scope.seal();
    for (column, other) in scope.columns.iter_mut().zip(&right.scope.columns) {
        column.attr = column.attr.twin();
        column.nullable |= other.nullable;
    }
    let union = Operator::Union { output: attrs(&scope.columns), sources };
    Relation { plan: Plan::new(union, vec![left.plan, right.plan]), scope }
}
