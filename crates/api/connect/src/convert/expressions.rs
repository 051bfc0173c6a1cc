//! Converts expressions, and the Python functions that they call.

use std::borrow::Borrow;
use std::sync::Arc;

use firesteel_parser::ast::{
    Bound, Call, Direction, Expr, Frame, Mode, Order, PythonFunction, Subquery, Window,
};
use firesteel_parser::{parse_expression, parse_name, parse_type_or_schema};
use firesteel_types::{Result, Type, analysis, unsupported, with_stack};

use super::literals::literal;
use super::{Converter, missing_field, required, types, unsupported_message};
use crate::proto::common_inline_user_defined_function::Function;
use crate::proto::common_inline_user_defined_table_function::Function as TableFunction;
use crate::proto::expression::cast::{CastToType, EvalMode};
use crate::proto::expression::sort_order::{NullOrdering, SortDirection};
use crate::proto::expression::window::WindowFrame;
use crate::proto::expression::window::window_frame::frame_boundary::Boundary;
use crate::proto::expression::window::window_frame::{FrameBoundary, FrameType};
use crate::proto::expression::{self as message, ExprType};
use crate::proto::subquery_expression::SubqueryType;
use crate::proto::{self, Expression};

pub(crate) fn python_function(
    function: &proto::CommonInlineUserDefinedFunction,
) -> Result<Arc<PythonFunction>> {
    let Some(Function::PythonUdf(python)) = &function.function else {
        return Err(unsupported!("Java and Scala functions"));
    };
    Ok(Arc::new(PythonFunction {
        name: function.function_name.clone(),
        pickle: python.command.clone(),
        python_version: python.python_ver.clone(),
        convention: python.eval_type,
        returns: types::from_message(required(&python.output_type)?)?,
        is_deterministic: function.deterministic,
    }))
}

/// One that has no fixed schema is given the type `VOID`, and is refused where it is called.
pub(crate) fn python_table_function(
    function: &proto::CommonInlineUserDefinedTableFunction,
) -> Result<Arc<PythonFunction>> {
    let TableFunction::PythonUdtf(python) = required(&function.function)?;
    Ok(Arc::new(PythonFunction {
        name: function.function_name.clone(),
        pickle: python.command.clone(),
        python_version: python.python_ver.clone(),
        convention: python.eval_type,
        returns: python.return_type.as_ref().map_or(Ok(Type::Null), types::from_message)?,
        is_deterministic: function.deterministic,
    }))
}

impl Converter<'_> {
    pub(super) fn expression(&mut self, expression: &Expression) -> Result<Expr> {
        with_stack(|| self.expression_of_kind(required(&expression.expr_type)?))
    }

    pub(super) fn expressions(&mut self, expressions: &[Expression]) -> Result<Vec<Expr>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    /// Converts a field that may be unset. Prost boxes some such fields, and not others.
    pub(super) fn optional_expression(
        &mut self,
        field: &Option<impl Borrow<Expression>>,
    ) -> Result<Option<Expr>> {
        field.as_ref().map(|expression| self.expression(expression.borrow())).transpose()
    }

    pub(super) fn required_expression(
        &mut self,
        field: &Option<impl Borrow<Expression>>,
    ) -> Result<Expr> {
        self.expression(required(field)?.borrow())
    }

    fn expression_of_kind(&mut self, kind: &ExprType) -> Result<Expr> {
        Ok(match kind {
            ExprType::Literal(value) => literal(value)?,
            ExprType::UnresolvedAttribute(column) => self.column(column)?,
            ExprType::UnresolvedStar(star) => self.star(star)?,
            ExprType::UnresolvedRegex(regex) => column_regex(&regex.col_name)?,
            ExprType::UnresolvedFunction(call) => self.function_call(call)?,
            ExprType::CallFunction(call) => {
                Expr::call(&call.function_name, self.expressions(&call.arguments)?)
            }
            ExprType::CommonInlineUserDefinedFunction(udf) => {
                let python = Some(python_function(udf)?);
                let call = Call::new(&udf.function_name, self.expressions(&udf.arguments)?);
                Expr::Call(Box::new(Call { python, ..call }))
            }
            ExprType::ExpressionString(sql) => {
                parse_expression(&self.request.session.substituted(&sql.expression))?
            }
            ExprType::Alias(alias) => self.alias(alias)?,
            ExprType::Cast(cast) => self.cast(cast)?,
            ExprType::SortOrder(key) => Expr::Ordered(Box::new(self.sort_key(key)?)),
            ExprType::LambdaFunction(lambda) => {
                let parameters = lambda.arguments.iter().map(|name| name.name_parts.concat());
                let body = self.required_expression(&lambda.function)?;
                Expr::Lambda(parameters.collect(), Box::new(body))
            }
            ExprType::UnresolvedNamedLambdaVariable(variable)
                if !variable.name_parts.is_empty() =>
            {
                Expr::Column(variable.name_parts.clone(), None)
            }
            ExprType::Window(window) => self.window_call(window)?,
            ExprType::UnresolvedExtractValue(extract) => {
                let container = self.required_expression(&extract.child)?;
                let key = self.required_expression(&extract.extraction)?;
                Expr::Extract(Box::new(container), Box::new(key))
            }
            ExprType::UpdateFields(update) => {
                let record = self.required_expression(&update.struct_expression)?;
                let field = parse_name(&update.field_name)?;
                let value = self.optional_expression(&update.value_expression)?;
                Expr::UpdateField(Box::new(record), field, value.map(Box::new))
            }
            ExprType::NamedArgumentExpression(argument) => {
                let value = self.required_expression(&argument.value)?;
                Expr::Named(argument.key.clone(), Box::new(value))
            }
            // `repartitionById` has a key that is the partition's number itself, and is not hashed.
            ExprType::DirectShufflePartitionId(id) => {
                Expr::Named("partition".into(), Box::new(self.required_expression(&id.child)?))
            }
            ExprType::SubqueryExpression(subquery) => self.subquery(subquery)?,
            other => return Err(unsupported_message(other)),
        })
    }

    fn column(&mut self, column: &message::UnresolvedAttribute) -> Result<Expr> {
        let name = parse_name(&column.unparsed_identifier)?;
        // A metadata column is in no DataFrame's schema, so it is looked up by name alone.
        let frame = if column.is_metadata_column() { None } else { column.plan_id };
        if let Some(frame) = frame {
            self.frame_columns.insert((frame, Some(name[0].clone())));
        }
        Ok(Expr::Column(name, frame))
    }

    fn star(&mut self, star: &message::UnresolvedStar) -> Result<Expr> {
        let target = match &star.unparsed_target {
            Some(target) => parse_name(target.trim_end_matches(".*"))?,
            None => Vec::new(),
        };
        if let Some(frame) = star.plan_id {
            self.frame_columns.insert((frame, None));
        }
        Ok(Expr::Star { target, plan: star.plan_id, except: Vec::new() })
    }

    fn function_call(&mut self, call: &message::UnresolvedFunction) -> Result<Expr> {
        // The default index of pandas on Spark. Within one partition these ids have no gaps.
        if call.function_name == "distributed_sequence_id" {
            self.needs_consecutive_ids = true;
            return Ok(Expr::call("monotonically_increasing_id", []));
        }
        let plain_call = Call::new(&call.function_name, self.expressions(&call.arguments)?);
        Ok(Expr::Call(Box::new(Call { distinct: call.is_distinct, ..plain_call })))
    }

    pub(super) fn alias(&mut self, alias: &message::Alias) -> Result<Expr> {
        let value = self.required_expression(&alias.expr)?;
        Ok(Expr::Alias(Box::new(value), alias.name.clone(), alias.metadata.clone()))
    }

    fn cast(&mut self, cast: &message::Cast) -> Result<Expr> {
        let ty = match required(&cast.cast_to_type)? {
            CastToType::Type(ty) => types::from_message(ty)?,
            CastToType::TypeStr(text) => parse_type_or_schema(text)?,
        };
        let mode = match cast.eval_mode() {
            EvalMode::Unspecified => None,
            EvalMode::Legacy => Some(Mode::Legacy),
            EvalMode::Ansi => Some(Mode::Ansi),
            EvalMode::Try => Some(Mode::Try),
        };
        Ok(Expr::Cast(Box::new(self.required_expression(&cast.expr)?), ty, mode))
    }

    /// The message holds only the id of its DataFrame, which an enclosing `WithRelations` has sent.
    fn subquery(&mut self, subquery: &proto::SubqueryExpression) -> Result<Expr> {
        let has_table_options = subquery
            .table_arg_options
            .as_ref()
            .is_some_and(|options| *options != Default::default());
        let kind = match subquery.subquery_type() {
            SubqueryType::Scalar => Subquery::Scalar,
            SubqueryType::Exists => Subquery::Exists,
            SubqueryType::In => Subquery::In(self.expressions(&subquery.in_subquery_values)?),
            _ if has_table_options => {
                return Err(unsupported!("a table argument with partitions or an order"));
            }
            _ => Subquery::Table,
        };
        let query = self.subqueries.get(&subquery.plan_id).ok_or_else(missing_field)?;
        Ok(Expr::Subquery(kind, query.clone()))
    }

    pub(super) fn sort_keys(&mut self, keys: &[message::SortOrder]) -> Result<Vec<Order>> {
        keys.iter().map(|key| self.sort_key(key)).collect()
    }

    fn sort_key(&mut self, key: &message::SortOrder) -> Result<Order> {
        let direction = Direction {
            descending: key.direction() == SortDirection::Descending,
            nulls_first: key.null_ordering() == NullOrdering::SortNullsFirst,
        };
        Ok(Order { expr: self.required_expression(&key.child)?, direction })
    }

    /// `call.over(window)`.
    fn window_call(&mut self, window: &message::Window) -> Result<Expr> {
        let Expr::Call(mut call) = self.required_expression(&window.window_function)? else {
            return Err(analysis!(
                "UNSUPPORTED_EXPR_FOR_WINDOW",
                "Only an aggregate or a window function can be over a window."
            ));
        };
        call.over = Some(Window {
            name: None,
            partition: self.expressions(&window.partition_spec)?,
            order: self.sort_keys(&window.order_spec)?,
            frame: window.frame_spec.as_ref().map(|frame| self.window_frame(frame)).transpose()?,
        });
        Ok(Expr::Call(call))
    }

    fn window_frame(&mut self, frame: &WindowFrame) -> Result<Frame> {
        Ok(Frame {
            by_rows: frame.frame_type() == FrameType::Row,
            start: self.frame_bound(required(&frame.lower)?)?,
            end: self.frame_bound(required(&frame.upper)?)?,
        })
    }

    fn frame_bound(&mut self, bound: &FrameBoundary) -> Result<Bound> {
        Ok(match required(&bound.boundary)? {
            Boundary::CurrentRow(_) => Bound::Current,
            Boundary::Unbounded(_) => Bound::Unbounded,
            Boundary::Value(offset) => Bound::Offset(self.expression(offset)?),
        })
    }
}

/// The argument of `colRegex` is a pattern if it is in backticks, and otherwise a column's name.
fn column_regex(text: &str) -> Result<Expr> {
    Ok(match text.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) {
        Some(pattern) => Expr::Regex(pattern.into()),
        None => Expr::Column(parse_name(text)?, None),
    })
}
