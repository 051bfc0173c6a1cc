//! Expressions.

use std::borrow::Borrow;
use std::sync::Arc;

use firesteel_parser::ast::{
    Bound, Call, Direction, Expr, Frame, Mode, Order, PythonFunction, Subquery, Window,
};
use firesteel_parser::{parse_expression, parse_name, parse_type_or_schema};
use firesteel_types::{Result, Type, unsupported, with_stack};

use super::literals::literal;
use super::{Converter, incomplete, refusal, required, types};
use crate::proto::expression::cast::{CastToType, EvalMode};
use crate::proto::expression::sort_order::{NullOrdering, SortDirection};
use crate::proto::expression::window::window_frame::frame_boundary::Boundary;
use crate::proto::expression::window::window_frame::{FrameBoundary, FrameType};
use crate::proto::expression::{self as message, ExprType};
use crate::proto::subquery_expression::SubqueryType;
use crate::proto::{self, Expression};

pub(crate) fn function(
    function: &proto::CommonInlineUserDefinedFunction,
) -> Result<Arc<PythonFunction>> {
    let Some(proto::common_inline_user_defined_function::Function::PythonUdf(python)) =
        &function.function
    else {
        return Err(unsupported!("Java and Scala functions"));
    };
    let (name, returns) = (function.function_name.clone(), types::read(&python.output_type)?);
    Ok(Arc::new(PythonFunction {
        name,
        pickle: python.command.clone(),
        python_version: python.python_ver.clone(),
        convention: python.eval_type,
        returns,
        is_deterministic: function.deterministic,
    }))
}

pub(crate) fn table_function(
    function: &proto::CommonInlineUserDefinedTableFunction,
) -> Result<Arc<PythonFunction>> {
    let proto::common_inline_user_defined_table_function::Function::PythonUdtf(python) =
        function.function.as_ref().ok_or_else(incomplete)?;
    let returns =
        if python.return_type.is_some() { types::read(&python.return_type)? } else { Type::Null };
    let name = function.function_name.clone();
    Ok(Arc::new(PythonFunction {
        name,
        pickle: python.command.clone(),
        python_version: python.python_ver.clone(),
        convention: python.eval_type,
        returns,
        is_deterministic: function.deterministic,
    }))
}

impl Converter<'_> {
    pub(super) fn part<B: Borrow<Expression>>(&mut self, part: &Option<B>) -> Result<Expr> {
        self.expr(required(part)?)
    }

    pub(super) fn optional<B: Borrow<Expression>>(
        &mut self,
        part: &Option<B>,
    ) -> Result<Option<Expr>> {
        part.as_ref().map(|it| self.expr(it.borrow())).transpose()
    }

    pub(super) fn exprs(&mut self, all: &[Expression]) -> Result<Vec<Expr>> {
        all.iter().map(|it| self.expr(it)).collect()
    }

    pub(super) fn expr(&mut self, expr: &Expression) -> Result<Expr> {
        with_stack(|| self.of_kind(expr.expr_type.as_ref().ok_or_else(incomplete)?))
    }

    fn of_kind(&mut self, kind: &ExprType) -> Result<Expr> {
        Ok(match kind {
            ExprType::Literal(it) => literal(it)?,
            ExprType::UnresolvedAttribute(it) => {
                let (name, frame) = (
                    parse_name(&it.unparsed_identifier)?,
                    it.plan_id.filter(|_| !it.is_metadata_column()),
                );
                self.named.extend(frame.map(|id| (id, Some(name[0].clone()))));
                Expr::Column(name, frame)
            }
            ExprType::UnresolvedFunction(it) if it.function_name == "distributed_sequence_id" => {
                self.numbers_rows = true;
                Expr::call("monotonically_increasing_id", [])
            }
            ExprType::UnresolvedFunction(it) => Expr::Call(Box::new(Call {
                distinct: it.is_distinct,
                ..Call::new(&it.function_name, self.exprs(&it.arguments)?)
            })),
            ExprType::CallFunction(it) => Expr::call(&it.function_name, self.exprs(&it.arguments)?),
            ExprType::CommonInlineUserDefinedFunction(it) => Expr::Call(Box::new(Call {
                python: Some(function(it)?),
                ..Call::new(&it.function_name, self.exprs(&it.arguments)?)
            })),
            ExprType::ExpressionString(it) => {
                parse_expression(&self.session.substituted(&it.expression))?
            }
            ExprType::UnresolvedStar(it) => {
                let target = it
                    .unparsed_target
                    .as_ref()
                    .map(|it| parse_name(it.trim_end_matches(".*")))
                    .transpose()?;
                self.named.extend(it.plan_id.map(|id| (id, None)));
                Expr::Star {
                    target: target.unwrap_or_default(),
                    plan: it.plan_id,
                    except: Vec::new(),
                }
            }
            ExprType::UnresolvedRegex(it) => {
                match it.col_name.strip_prefix('`').and_then(|it| it.strip_suffix('`')) {
                    Some(pattern) => Expr::Regex(pattern.into()),
                    None => Expr::Column(parse_name(&it.col_name)?, None),
                }
            }
            ExprType::Alias(it) => self.alias(it)?,
            ExprType::Cast(it) => self.cast(it)?,
            ExprType::SortOrder(it) => Expr::Ordered(Box::new(self.order(it)?)),
            ExprType::LambdaFunction(it) => Expr::Lambda(
                it.arguments.iter().map(|it| it.name_parts.concat()).collect(),
                self.part(&it.function)?.into(),
            ),
            ExprType::UnresolvedNamedLambdaVariable(it) if !it.name_parts.is_empty() => {
                Expr::Column(it.name_parts.clone(), None)
            }
            ExprType::Window(it) => self.window(it)?,
            ExprType::UnresolvedExtractValue(it) => {
                Expr::Extract(self.part(&it.child)?.into(), self.part(&it.extraction)?.into())
            }
            ExprType::UpdateFields(it) => Expr::UpdateField(
                self.part(&it.struct_expression)?.into(),
                parse_name(&it.field_name)?,
                self.optional(&it.value_expression)?.map(Box::new),
            ),
            ExprType::NamedArgumentExpression(it) => {
                Expr::Named(it.key.clone(), self.part(&it.value)?.into())
            }
            ExprType::DirectShufflePartitionId(it) => {
                Expr::Named("partition".into(), self.part(&it.child)?.into())
            }
            ExprType::SubqueryExpression(it) => {
                let kind = match it.subquery_type() {
                    SubqueryType::Scalar => Subquery::Scalar,
                    SubqueryType::Exists => Subquery::Exists,
                    SubqueryType::In => Subquery::In(self.exprs(&it.in_subquery_values)?),
                    _ if it
                        .table_arg_options
                        .as_ref()
                        .is_none_or(|it| *it == Default::default()) =>
                    {
                        Subquery::Table
                    }
                    _ => return Err(unsupported!("a table argument with partitions or an order")),
                };
                Expr::Subquery(
                    kind,
                    self.references.get(&it.plan_id).ok_or_else(incomplete)?.clone(),
                )
            }
            other => return Err(refusal(other)),
        })
    }

    pub(super) fn alias(&mut self, alias: &message::Alias) -> Result<Expr> {
        Ok(Expr::Alias(self.part(&alias.expr)?.into(), alias.name.clone(), alias.metadata.clone()))
    }

    fn cast(&mut self, cast: &message::Cast) -> Result<Expr> {
        let ty = match cast.cast_to_type.as_ref().ok_or_else(incomplete)? {
            CastToType::Type(ty) => types::read(&Some(ty))?,
            CastToType::TypeStr(text) => parse_type_or_schema(text)?,
        };
        let mode = match cast.eval_mode() {
            EvalMode::Unspecified => None,
            EvalMode::Legacy => Some(Mode::Legacy),
            EvalMode::Ansi => Some(Mode::Ansi),
            EvalMode::Try => Some(Mode::Try),
        };
        Ok(Expr::Cast(self.part(&cast.expr)?.into(), ty, mode))
    }

    pub(super) fn orders(&mut self, all: &[message::SortOrder]) -> Result<Vec<Order>> {
        all.iter().map(|it| self.order(it)).collect()
    }

    fn order(&mut self, order: &message::SortOrder) -> Result<Order> {
        let direction = Direction {
            descending: order.direction() == SortDirection::Descending,
            nulls_first: order.null_ordering() == NullOrdering::SortNullsFirst,
        };
        Ok(Order { expr: self.part(&order.child)?, direction })
    }

    fn window(&mut self, window: &message::Window) -> Result<Expr> {
        let Expr::Call(mut call) = self.part(&window.window_function)? else {
            return Err(firesteel_types::analysis!(
                "UNSUPPORTED_EXPR_FOR_WINDOW",
                "Only an aggregate or a window function can be over a window."
            ));
        };
        let frame = match &window.frame_spec {
            Some(it) => Some(Frame {
                by_rows: it.frame_type() == FrameType::Row,
                start: self.bound(required(&it.lower)?)?,
                end: self.bound(required(&it.upper)?)?,
            }),
            None => None,
        };
        call.over = Some(Window {
            name: None,
            partition: self.exprs(&window.partition_spec)?,
            order: self.orders(&window.order_spec)?,
            frame,
        });
        Ok(Expr::Call(call))
    }

    fn bound(&mut self, bound: &FrameBoundary) -> Result<Bound> {
        Ok(match bound.boundary.as_ref().ok_or_else(incomplete)? {
            Boundary::CurrentRow(_) => Bound::Current,
            Boundary::Unbounded(_) => Bound::Unbounded,
            Boundary::Value(offset) => Bound::Offset(self.expr(offset)?),
        })
    }
}
