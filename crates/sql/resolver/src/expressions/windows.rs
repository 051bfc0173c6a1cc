//! `OVER`: a window's partitions, its order and its frame.

use firesteel_functions::coercion::Text;
use firesteel_functions::{Attribute, Expr, ExprKind, Primitive, Ranking};
use firesteel_parser::ast::{self, Call};
use firesteel_plan::{
    Bound, LastStep, Operator, SortKey, Window, WindowCall, WindowFunction, direction_text,
};
use firesteel_types::{Result, Type, Value, analysis};

use super::{ExprContext, Resolved, texts};
use crate::Resolver;

/// A window without its functions.
pub(crate) struct WindowSpec {
    partition: Vec<Attribute>,
    pub(crate) order: Vec<SortKey>,
    pub(crate) frame: [Bound; 2],
    /// How it appears within a column's name.
    pub(crate) text: String,
}

impl Resolver<'_> {
    /// Computes `function`, which `call` has been resolved to, over a window.
    pub(super) fn over_window(
        &mut self,
        context: &mut ExprContext<'_>,
        function: Resolved,
        call: &Call,
        window: &ast::Window,
        filter: Option<Expr>,
    ) -> Result<Resolved> {
        if call.distinct {
            return Err(analysis!(
                "DISTINCT_WINDOW_FUNCTION_UNSUPPORTED",
                "A window takes no DISTINCT. Use size(collect_set(…)) instead."
            ));
        }
        let mut expr = function.expr;
        let spec = self.window_spec(context, window, fixed_frame_text(&expr))?;
        if spec.order.is_empty() && matches!(expr.kind, ExprKind::Window(_)) {
            return Err(analysis!(
                "WINDOW_FUNCTION_FRAME_NOT_ORDERED",
                "`{}` needs its window to have ORDER BY.",
                call.name
            ));
        }
        self.hoist_window_calls(context, &mut expr, &spec, filter.as_ref())?;
        Ok(Resolved::new(expr, format!("{} OVER ({})", function.text, spec.text)))
    }

    /// Makes a column of each ranking and each primitive aggregate in `expr`.
    pub(crate) fn hoist_window_calls(
        &self,
        context: &mut ExprContext<'_>,
        expr: &mut Expr,
        spec: &WindowSpec,
        filter: Option<&Expr>,
    ) -> Result<()> {
        if filter.is_some() {
            self.protect_real_nulls(expr)?;
        }
        let (result_type, is_nullable) = (expr.ty.clone(), expr.nullable);
        let mut last_step = None;
        if let Some((aggregate, rest)) = LastStep::split(expr) {
            (*expr, last_step) = (aggregate, Some(rest));
        }
        let function = match expr.kind {
            ExprKind::Window(ranking) => WindowFunction::Ranking(ranking),
            ExprKind::Aggregate { primitive, .. } => WindowFunction::Aggregate(primitive),
            _ => {
                let mut args = expr.args.iter_mut();
                return args
                    .try_for_each(|arg| self.hoist_window_calls(context, arg, spec, filter));
            }
        };
        let mut args = Vec::new();
        for mut arg in std::mem::take(&mut expr.args) {
            if let Some(filter) = filter {
                arg = self.builder.expand("if(a, b, null)", &[filter.clone(), arg])?;
            }
            args.push(context.hoisted_here().argument(arg));
        }
        let output = Attribute::new("window", result_type);
        let window = Window {
            rank_limit: None,
            partition: spec.partition.clone(),
            order: spec.order.clone(),
            calls: vec![WindowCall {
                output,
                function,
                args,
                frame: spec.frame.clone(),
                last_step,
            }],
        };
        *expr =
            context.hoisted_here().add(Operator::Window(window))[0].expr().nullable(is_nullable);
        Ok(())
    }

    /// `FILTER` makes the other rows' values null, which a function that counts nulls could not
    /// tell from real ones. So it gets each value inside a struct, and skips the null structs.
    fn protect_real_nulls(&self, expr: &mut Expr) -> Result<()> {
        if let ExprKind::Aggregate { primitive, .. } = &mut expr.kind
            && let Primitive::First { skips_nulls } | Primitive::Last { skips_nulls } = primitive
            && !*skips_nulls
        {
            *skips_nulls = true;
            expr.args[0] = self.builder.call("struct", [expr.args[0].clone()])?;
            expr.ty = expr.args[0].ty.clone();
            *expr = self.builder.field(expr.clone(), 0)?;
        }
        Ok(())
    }

    /// `fixed_frame_text` is what the name shows in place of the frame that was written.
    pub(crate) fn window_spec(
        &mut self,
        context: &mut ExprContext<'_>,
        window: &ast::Window,
        fixed_frame_text: Option<String>,
    ) -> Result<WindowSpec> {
        context.check_outside_lambda("a window")?;
        let window = match &window.name {
            Some(name) => self.named_window(context.windows, name)?,
            None => window,
        };
        let mut clauses = Vec::new();

        let keys = self.items(context, &window.partition)?;
        if !keys.is_empty() {
            clauses.push(format!("PARTITION BY {}", texts(&keys).join(", ")));
        }
        let partition =
            keys.into_iter().map(|key| self.key(context, key)).collect::<Result<_>>()?;

        let mut order = Vec::new();
        let mut order_texts = Vec::new();
        for written in &window.order {
            let key = self.expr(context, &written.expr)?;
            order_texts.push(format!("{} {}", key.text, direction_text(written.direction)));
            order.push(self.directed_key(context, key, written.direction)?);
        }
        if !order.is_empty() {
            clauses.push(format!("ORDER BY {}", order_texts.join(", ")));
        }

        let default_frame = ast::Frame {
            by_rows: order.is_empty(),
            start: ast::Bound::Unbounded,
            end: if order.is_empty() { ast::Bound::Unbounded } else { ast::Bound::Current },
        };
        let frame = window.frame.as_ref().unwrap_or(&default_frame);
        let start_text = self.bound_text(context, &frame.start, "UNBOUNDED PRECEDING")?;
        let start = self.bound(context, &frame.start, frame, &order)?;
        let end_text = self.bound_text(context, &frame.end, "UNBOUNDED FOLLOWING")?;
        let end = self.bound(context, &frame.end, frame, &order)?;
        let unit = if frame.by_rows { "ROWS" } else { "RANGE" };
        clauses.push(
            fixed_frame_text
                .unwrap_or_else(|| format!("{unit} BETWEEN {start_text} AND {end_text}")),
        );

        Ok(WindowSpec { partition, order, frame: [start, end], text: clauses.join(" ") })
    }

    fn named_window<'w>(
        &self,
        windows: &'w [(String, ast::Window)],
        name: &str,
    ) -> Result<&'w ast::Window> {
        match windows.iter().find(|(known, _)| self.settings().same_name(known, name)) {
            Some((_, window)) if window.name.is_none() => Ok(window),
            _ => Err(analysis!(
                "MISSING_WINDOW_SPECIFICATION",
                "The WINDOW clause does not spell out a window `{name}`."
            )),
        }
    }

    fn bound_text(
        &mut self,
        context: &mut ExprContext<'_>,
        bound: &ast::Bound,
        unbounded: &str,
    ) -> Result<String> {
        Ok(match bound {
            ast::Bound::Unbounded => unbounded.to_owned(),
            ast::Bound::Current => "CURRENT ROW".to_owned(),
            ast::Bound::Offset(ast::Expr::Call(negated))
                if negated.name == "-" && negated.args.len() == 1 =>
            {
                format!("{} PRECEDING", self.expr(context, &negated.args[0])?.text)
            }
            ast::Bound::Offset(offset) => format!("{} FOLLOWING", self.expr(context, offset)?.text),
        })
    }

    fn bound(
        &mut self,
        context: &mut ExprContext<'_>,
        bound: &ast::Bound,
        frame: &ast::Frame,
        order: &[SortKey],
    ) -> Result<Bound> {
        let offset = match bound {
            ast::Bound::Unbounded => return Ok(Bound::Unbounded),
            ast::Bound::Current if frame.by_rows => return Ok(Bound::Rows(0)),
            ast::Bound::Current => return Ok(Bound::Peers),
            ast::Bound::Offset(offset) => self.constant(offset)?,
        };
        match (offset.value().and_then(Value::int), order) {
            (Some(rows), _) if frame.by_rows && offset.ty.is_integral() => Ok(Bound::Rows(rows)),
            (_, [key]) if !frame.by_rows => {
                let [value, edge] = self.range_edge(key, offset)?;
                let hoisted = context.hoisted_here();
                Ok(Bound::Value(hoisted.argument(value), hoisted.argument(edge)))
            }
            _ => Err(analysis!(
                "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE",
                "ROWS takes whole numbers, and RANGE needs exactly one ORDER BY key."
            )),
        }
    }

    /// The key, and the value that lies `offset` after it in the sort order, in one type.
    fn range_edge(&self, key: &SortKey, mut offset: Expr) -> Result<[Expr; 2]> {
        let mut value = key.attr.expr();
        let key_type = &key.attr.ty;
        if *key_type == Type::Date && offset.ty.is_integral() {
            self.builder.recast(&mut offset, &Type::Int)?;
        } else if key_type.is_integral() && offset.ty.is_integral() {
            // As decimals, an edge past the key's own range does not overflow.
            let wide = Type::Decimal(20, 0);
            self.builder.recast(&mut value, &wide)?;
            self.builder.recast(&mut offset, &wide)?;
        } else if key_type.is_numeric() && offset.ty.is_numeric() {
            self.builder.recast(&mut offset, key_type)?;
        }
        let are_decimals = value.ty.is_decimal() && offset.ty == value.ty;
        let template = match (are_decimals, key.direction.descending) {
            (true, true) => "__frame_edge(a, -b)",
            (true, false) => "__frame_edge(a, b)",
            (false, true) => "a - b",
            (false, false) => "a + b",
        };
        let edge = self.builder.expand(template, &[value.clone(), offset])?;
        let mut both = [value, edge];
        self.builder.unify("a RANGE frame", &mut both, Text::Refused)?;
        Ok(both)
    }
}

/// The frame that Spark writes in the name of a function which has one of its own.
fn fixed_frame_text(function: &Expr) -> Option<String> {
    let ExprKind::Window(ranking) = function.kind else { return None };
    match ranking {
        Ranking::Shift { by, .. } => {
            Some(format!("ROWS BETWEEN {by} FOLLOWING AND {by} FOLLOWING"))
        }
        Ranking::CumeDist | Ranking::Nth { .. } => None,
        _ => Some("ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW".to_owned()),
    }
}
