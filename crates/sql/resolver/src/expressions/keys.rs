//! Makes the columns that rows are grouped, partitioned or sorted by.

use firesteel_functions::Attribute;
use firesteel_parser::ast::{self, Direction};
use firesteel_plan::SortKey;
use firesteel_types::{Result, Type, analysis};

use super::{ExprContext, Resolved};
use crate::{Column, Resolver};

impl Resolver<'_> {
    /// A column in which equal values of `key` have equal bytes.
    pub(crate) fn key(&self, context: &mut ExprContext<'_>, key: Resolved) -> Result<Attribute> {
        if !key.expr.ty.is_orderable() {
            return Err(analysis!(
                "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE",
                "{} is {}, which cannot be sorted or grouped.",
                key.text,
                key.expr.ty.sql()
            ));
        }
        let name = key.name().to_owned();
        Ok(context.hoisted_here().column(&name, self.builder.key(key.expr)?))
    }

    pub(crate) fn keys(
        &mut self,
        context: &mut ExprContext<'_>,
        keys: &[ast::Expr],
    ) -> Result<Vec<Attribute>> {
        self.items(context, keys)?.into_iter().map(|key| self.key(context, key)).collect()
    }

    pub(crate) fn sort_key(
        &mut self,
        context: &mut ExprContext<'_>,
        order: &ast::Order,
    ) -> Result<SortKey> {
        let key = self.expr(context, &order.expr)?;
        self.directed_key(context, key, order.direction)
    }

    pub(crate) fn directed_key(
        &self,
        context: &mut ExprContext<'_>,
        mut key: Resolved,
        direction: Direction,
    ) -> Result<SortKey> {
        // Where nulls go says nothing of those inside a value, which are always its least.
        let has_nulls_as_greatest = direction.nulls_first == direction.descending;
        if has_nulls_as_greatest && key.expr.ty.is_nested() && key.expr.ty.is_orderable() {
            key.expr = self.builder.call("__ordered_bytes", [self.builder.key(key.expr)?])?;
        }
        Ok(SortKey { attr: self.key(context, key)?, direction })
    }

    /// The keys of `ORDER BY`. One may be the number of one of `columns`, or `ALL` for all of them.
    pub(crate) fn order_by(
        &mut self,
        context: &mut ExprContext<'_>,
        order: &[ast::Order],
        columns: &[Column],
    ) -> Result<Vec<SortKey>> {
        let mut keys = Vec::new();
        for written in order {
            let chosen = match &written.expr {
                ast::Expr::Literal(number, Type::Int) => {
                    let position = number.int().and_then(|number| usize::try_from(number - 1).ok());
                    position.and_then(|position| columns.get(position..=position)).ok_or_else(
                        || {
                            analysis!(
                                "ORDER_BY_POS_OUT_OF_RANGE",
                                "ORDER BY names a position outside the {} columns.",
                                columns.len()
                            )
                        },
                    )?
                }
                ast::Expr::Column(name, None)
                    if name[0].eq_ignore_ascii_case("all")
                        && self.expr(context, &written.expr).is_err() =>
                {
                    columns
                }
                _ => {
                    keys.push(self.sort_key(context, written)?);
                    continue;
                }
            };
            for column in chosen {
                keys.push(self.directed_key(context, Resolved::of(column), written.direction)?);
            }
        }
        Ok(keys)
    }
}
