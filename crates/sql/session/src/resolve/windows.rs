//! `OVER`.

use firesteel_functions::{Attribute, Expr, ExprKind, Primitive, Ranking};
use firesteel_parser::ast::{self, Call};
use firesteel_plan::{Bound, Operator, SortKey, Window, WindowCall, WindowFunction};
use firesteel_types::{Result, Type, Value, analysis};

use super::expressions::{Context, Resolved};
use super::{Resolver, names};

/// A window without its functions.
pub(super) struct Specification {
    pub(super) partition: Vec<Attribute>,
    pub(super) order: Vec<SortKey>,
    pub(super) frame: [Bound; 2],
    pub(super) text: String,
}

impl Resolver<'_> {
    pub(super) fn over_window(
        &mut self,
        cx: &mut Context<'_>,
        built: Resolved,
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
        let mut expr = built.expr;
        let own_frame = match expr.kind {
            ExprKind::Window(Ranking::Shift { by, .. }) => {
                Some(format!("ROWS BETWEEN {by} FOLLOWING AND {by} FOLLOWING"))
            }
            ExprKind::Window(Ranking::CumeDist | Ranking::Nth { .. }) => None,
            ExprKind::Window(_) => {
                Some("ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW".to_owned())
            }
            _ => None,
        };
        let specification = self.specification(cx, window, own_frame)?;
        if specification.order.is_empty() && matches!(expr.kind, ExprKind::Window(_)) {
            return Err(analysis!(
                "WINDOW_FUNCTION_FRAME_NOT_ORDERED",
                "`{}` needs its window to have ORDER BY.",
                call.name
            ));
        }
        self.hoist_windows(cx, &mut expr, &specification, filter.as_ref())?;
        Ok(Resolved::new(expr, format!("{} OVER ({})", built.text, specification.text)))
    }

    pub(super) fn hoist_windows(
        &self,
        cx: &mut Context<'_>,
        expr: &mut Expr,
        specification: &Specification,
        filter: Option<&Expr>,
    ) -> Result<()> {
        // FILTER makes the other rows' values null. A function that counts nulls could not tell
        // those from real ones, so it gets each value inside a struct, and skips null structs.
        if filter.is_some()
            && let ExprKind::Aggregate {
                primitive: Primitive::First { skips_nulls } | Primitive::Last { skips_nulls },
                ..
            } = &mut expr.kind
            && !*skips_nulls
        {
            *skips_nulls = true;
            expr.args[0] = self.b.call("struct", [expr.args[0].clone()])?;
            expr.ty = expr.args[0].ty.clone();
            *expr = self.b.field(expr.clone(), 0)?;
        }
        let function = match expr.kind {
            ExprKind::Window(ranking) => WindowFunction::Ranking(ranking),
            ExprKind::Aggregate { primitive, .. } => WindowFunction::Aggregate(primitive),
            _ => {
                return expr
                    .args
                    .iter_mut()
                    .try_for_each(|arg| self.hoist_windows(cx, arg, specification, filter));
            }
        };
        let mut args = Vec::new();
        for arg in std::mem::take(&mut expr.args) {
            args.push(cx.steps().argument(filter.map_or(Ok(arg.clone()), |filter| {
                self.b.expand("if(a, b, null)", &[filter.clone(), arg])
            })?));
        }
        let call = WindowCall {
            output: Attribute::new("window", expr.ty.clone()),
            function,
            args,
            frame: specification.frame.clone(),
        };
        let window = Window {
            partition: specification.partition.clone(),
            order: specification.order.clone(),
            calls: vec![call],
        };
        *expr = cx.steps().add(Operator::Window(window))[0].expr().nullable(expr.nullable);
        Ok(())
    }

    pub(super) fn specification(
        &mut self,
        cx: &mut Context<'_>,
        window: &ast::Window,
        own_frame: Option<String>,
    ) -> Result<Specification> {
        cx.check_outside_lambda("a window")?;
        let window = match &window.name {
            Some(name) => {
                match cx.windows.iter().find(|(known, _)| self.settings().same_name(known, name)) {
                    Some((_, window)) if window.name.is_none() => window,
                    _ => {
                        return Err(analysis!(
                            "MISSING_WINDOW_SPECIFICATION",
                            "The WINDOW clause does not spell out a window `{name}`."
                        ));
                    }
                }
            }
            None => window,
        };
        let (mut words, mut specification) = (
            Vec::new(),
            Specification {
                partition: Vec::new(),
                order: Vec::new(),
                frame: [Bound::Unbounded, Bound::Unbounded],
                text: String::new(),
            },
        );
        let keys = self.items(cx, &window.partition)?;
        words.extend((!keys.is_empty()).then(|| {
            format!("PARTITION BY {}", Vec::from_iter(keys.iter().map(|it| &*it.text)).join(", "))
        }));
        specification.partition =
            keys.into_iter().map(|key| self.key(cx, key)).collect::<Result<_>>()?;
        let mut sorted_by = Vec::new();
        for order in &window.order {
            let key = self.expr(cx, &order.expr)?;
            sorted_by.push(format!("{} {}", key.text, names::direction_text(order.direction)));
            specification.order.push(self.directed(cx, key, order.direction)?);
        }
        words.extend((!sorted_by.is_empty()).then(|| format!("ORDER BY {}", sorted_by.join(", "))));
        let is_ordered = !window.order.is_empty();
        let default = ast::Frame {
            by_rows: !is_ordered,
            start: ast::Bound::Unbounded,
            end: if is_ordered { ast::Bound::Current } else { ast::Bound::Unbounded },
        };
        let frame = window.frame.as_ref().unwrap_or(&default);
        let (start, from) =
            self.bound(cx, &frame.start, frame.by_rows, &specification.order, "PRECEDING")?;
        let (end, to) =
            self.bound(cx, &frame.end, frame.by_rows, &specification.order, "FOLLOWING")?;
        words.push(own_frame.unwrap_or_else(|| {
            format!("{} BETWEEN {from} AND {to}", if frame.by_rows { "ROWS" } else { "RANGE" })
        }));
        Ok(Specification { frame: [start, end], text: words.join(" "), ..specification })
    }

    /// The key, and the value that lies `offset` after it in the sort order, in one type.
    fn range_edge(&self, key: &SortKey, offset: Expr) -> Result<[Expr; 2]> {
        let (mut value, ty) = (key.attr.expr(), &key.attr.ty);
        let mut offset = match ty {
            Type::Date if offset.ty.is_integral() => self.b.cast(offset, &Type::Int)?,
            _ if ty.is_integral() && offset.ty.is_integral() => offset,
            _ if ty.is_numeric() && offset.ty.is_numeric() => self.b.cast(offset, ty)?,
            _ => offset,
        };
        if ty.is_integral() && offset.ty.is_integral() {
            // As decimals, an edge past the key's own range does not overflow.
            let wide = Type::Decimal(20, 0);
            value = self.b.cast(value, &wide)?;
            offset = self.b.cast(offset, &wide)?;
        }
        let is_decimal = value.ty.is_decimal() && offset.ty == value.ty;
        let template = match (is_decimal, key.direction.descending) {
            (true, true) => "__frame_edge(a, -b)",
            (true, false) => "__frame_edge(a, b)",
            (false, true) => "a - b",
            (false, false) => "a + b",
        };
        let edge = self.b.expand(template, &[value.clone(), offset])?;
        let mut both = [value, edge];
        self.b.unify("a RANGE frame", &mut both, firesteel_functions::coercion::Text::Refused)?;
        Ok(both)
    }

    fn bound(
        &mut self,
        cx: &mut Context<'_>,
        bound: &ast::Bound,
        by_rows: bool,
        order: &[SortKey],
        open_side: &str,
    ) -> Result<(Bound, String)> {
        let offset = match bound {
            ast::Bound::Unbounded => {
                return Ok((Bound::Unbounded, format!("UNBOUNDED {open_side}")));
            }
            ast::Bound::Current => {
                return Ok((
                    if by_rows { Bound::Rows(0) } else { Bound::Peers },
                    "CURRENT ROW".into(),
                ));
            }
            ast::Bound::Offset(offset) => offset,
        };
        let text = match offset {
            ast::Expr::Call(negated) if negated.name == "-" && negated.args.len() == 1 => {
                format!("{} PRECEDING", self.expr(cx, &negated.args[0])?.text)
            }
            _ => format!("{} FOLLOWING", self.expr(cx, offset)?.text),
        };
        let offset = self.constant(offset)?;
        let bound = match (by_rows, offset.value().and_then(Value::int), order) {
            (true, Some(rows), _) if offset.ty.is_integral() => Bound::Rows(rows),
            (false, _, [key]) => {
                let both = self.range_edge(key, offset)?;
                let [value, limit] = both.map(|it| cx.steps().argument(it));
                Bound::Value(value, limit)
            }
            _ => {
                return Err(analysis!(
                    "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE",
                    "ROWS takes whole numbers, and RANGE needs exactly one ORDER BY key."
                ));
            }
        };
        Ok((bound, text))
    }
}
