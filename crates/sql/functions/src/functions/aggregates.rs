//! Aggregates, as expressions over the few [`Primitive`]s that operators compute.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use arrow::row::{RowConverter, SortField};
use firesteel_parser::ast::{Direction, Mode};
use firesteel_types::{MAX_PRECISION, Result, Type, Value, analysis, invalid, normal};

use super::arithmetic::{fitter, overflow};
use super::intervals::whole_span;
use crate::decimal::{self, bounded};
use crate::kernel::Call;
use crate::properties::Cost;
use crate::registry::{Registry, Role};
use crate::{Builder, Expr, ExprKind, Preference, Primitive, sortable_double};

const BITMAP_BYTES: usize = 4096;

pub(super) fn primitive(primitive: Primitive, args: Vec<Expr>, ty: Type) -> Result<Expr> {
    Ok(Expr::new(ExprKind::Aggregate { primitive, is_distinct: false }, args, ty).nullable(true))
}

fn like_its_argument(kind: Primitive, args: Vec<Expr>) -> Result<Expr> {
    let ty = args[0].ty.clone();
    primitive(kind, args, ty)
}

pub(super) fn register(r: &mut Registry) {
    r.rule("__count", "any", |_, args| primitive(Primitive::Count, args, Type::Long));
    r.rule("count", "any, any...", |b, args| {
        let all = Expr::all(
            args.iter()
                .map(|arg| b.call("isnotnull", [arg.clone()]))
                .collect::<Result<Vec<_>>>()?,
        );
        let value = if args.len() == 1 {
            args[0].clone()
        } else {
            b.expand("if(a, b, null)", &[all, b.call("struct", args)?])?
        };
        b.expand("coalesce(__count(a), 0L)", &[value])
    });
    r.define("count_if", "boolean", "count(if(a, true, null))");

    for signature in ["numeric", "months", "duration"] {
        r.rule("sum", signature, sum);
        r.rule("avg mean", signature, average);
    }
    r.tries("try_sum try_avg");
    r.rule("min", "orderable", |b, args| extreme(b, args, Primitive::Min));
    r.rule("max", "orderable", |b, args| extreme(b, args, Primitive::Max));
    r.define("bool_and every", "boolean", "min(a)");
    r.define("bool_or any some", "boolean", "max(a)");
    r.rule("bit_and", "integral", |_, args| like_its_argument(Primitive::BitAnd, args));
    r.rule("bit_or", "integral", |_, args| like_its_argument(Primitive::BitOr, args));
    r.rule("bit_xor", "integral", |_, args| like_its_argument(Primitive::BitXor, args));
    r.rule("first first_value any_value", "any, boolean~false", |b, args| {
        end(b, args, |skips_nulls| Primitive::First { skips_nulls })
    });
    r.rule("last last_value", "any, boolean~false", |b, args| {
        end(b, args, |skips_nulls| Primitive::Last { skips_nulls })
    });
    r.rule("max_by", "any, orderable", |b, args| by_key(b, args, Preference::LastGreatest));
    r.rule("min_by", "any, orderable", |b, args| by_key(b, args, Preference::LastLeast));
    r.define(
        "max_by",
        "any, orderable, int",
        "slice(sort_array(__collect(if(b is null, null, struct(b, a))), false), 1, c).col2",
    );
    r.define(
        "min_by",
        "any, orderable, int",
        "slice(sort_array(__collect(if(b is null, null, struct(b, a))), true), 1, c).col2",
    );

    r.rule("__collect", "any", |_, args| {
        let ty = Type::array(args[0].ty.clone(), false);
        primitive(Primitive::Collect, args, ty)
    });
    r.define("collect_list array_agg", "any", "coalesce(__collect(a), array())");
    r.define(
        "collect_set",
        "orderable",
        "array_distinct(coalesce(__collect(distinct a), array()))",
    );
    r.define(
        "collect_union",
        "array<orderable> -> !",
        "array_distinct(array_compact(flatten(collect_list(a))))",
    );
    r.define(
        "listagg string_agg",
        "string, string=null",
        "array_join(__collect(a), coalesce(b, ''))",
    );
    r.define(
        "listagg string_agg",
        "binary, binary=null",
        "__join_bytes(__collect(a), coalesce(b, X''))",
    );
    r.define("schema_of_variant_agg", "variant", "__schema_of_variants(collect_list(a))");
    r.define("bitmap_construct_agg", "long", "__bitmap(collect_set(a))");
    r.define("bitmap_or_agg", "binary", "__merge_bitmaps(collect_set(a), false)");
    r.define("bitmap_and_agg", "binary", "__merge_bitmaps(collect_set(a), true)");
    r.role = Role::Scalar;
    register_finishes(r);
}

fn register_finishes(r: &mut Registry) {
    r.typed(
        "__total",
        "decimal, any -> ?",
        |_, args| Ok(args[1].ty.clone()),
        |c| match c.ty {
            Type::Decimal(precision, _) => c.map(|sum: i128| {
                decimal::within(sum, *precision).ok_or_else(|| {
                    invalid!("ARITHMETIC_OVERFLOW", "A sum does not fit {}.", c.ty.sql())
                })
            }),
            _ => {
                let fit = fitter(c);
                c.map(|sum: i128| fit(sum).map_err(|_| overflow(c.ty)))
            }
        },
    )
    .strict();
    r.typed(
        "__mean",
        "decimal, long, any -> ?",
        |_, args| Ok(args[2].ty.clone()),
        |c| {
            let (more, wide) =
                (c.ty.scale() - c.types[0].scale(), arrow::datatypes::i256::from_i128);
            c.map(|sum: i128, count: i64| {
                let mean = decimal::divide(
                    wide(sum) * wide(decimal::power(more)),
                    wide(count.max(1).into()),
                    decimal::Rounding::HalfUp,
                )
                .to_i128();
                let mean = mean
                    .and_then(|it| decimal::within(it, 38))
                    .filter(|_| sum != i128::MAX)
                    .ok_or_else(|| decimal::out_of_range(c.ty))?;
                Ok(if c.ty.is_decimal() { Value::Decimal(mean) } else { Value::Int(mean as i64) })
            })
        },
    )
    .strict();
    r.add("__sortable", "floating -> long", |c| {
        c.map(|x: f64| sortable_double(if x.is_nan() { normal(x) } else { x }.to_bits() as i64))
    })
    .strict()
    .infallible()
    .costs(Cost::Low);
    r.add("__sort_key", "any... -> binary!", sort_key).infallible();
    r.add("__join_bytes", "array<binary>, binary -> binary", |c| {
        c.map(|all: Vec<Value>, mark: &[u8]| {
            crate::sizes::check_bytes("listagg", all.len() * mark.len())?;
            Ok(Vec::from_iter(all.iter().map(bytes)).join(mark))
        })
    });
    r.add("__sorted_by", "array<T>, array<array<boolean>> -> $0", |c| {
        c.map(|mut rows: Vec<Value>, directions: Vec<Value>| {
            let order = |x: &Value, y: &Value, direction: &[Value]| match (
                x.is_null() == y.is_null(),
                direction,
            ) {
                (true, [descends, _]) if descends.is_true() => y.cmp(x),
                (false, [_, nulls_first]) if !nulls_first.is_true() => y.cmp(x),
                _ => x.cmp(y),
            };
            rows.sort_by(|x, y| {
                directions
                    .iter()
                    .zip(1..)
                    .map(|(it, at)| order(&x.items()[at], &y.items()[at], it.items()))
                    .fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
            });
            Value::List(rows)
        })
    });
    r.add("__bitmap", "array<long> -> binary!", |c| {
        c.map(|positions: Vec<Value>| {
            let mut bitmap = vec![0_u8; BITMAP_BYTES];
            for at in positions.iter().filter_map(Value::int) {
                *bitmap.get_mut(at as usize / 8).ok_or_else(|| {
                    firesteel_types::runtime!(
                        "INVALID_BITMAP_POSITION",
                        "A bitmap has no position {at}."
                    )
                })? |= 1 << (at % 8);
            }
            Ok(bitmap)
        })
    });
    r.add("__merge_bitmaps", "array<binary>, boolean -> binary!", |c| {
        c.map(|all: Vec<Value>, intersects: bool| {
            let column =
                |at: usize| all.iter().map(move |it| bytes(it).get(at).copied().unwrap_or(0));
            Vec::from_iter((0..BITMAP_BYTES).map(|at| {
                if intersects {
                    column(at).fold(!0, |x, y| x & y)
                } else {
                    column(at).fold(0, |x, y| x | y)
                }
            }))
        })
    });
}

/// Its arguments come in threes: a value, whether it descends, and whether its nulls come first.
fn sort_key(c: &Call<'_>) -> Result<ArrayRef> {
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for position in (0..c.args.len()).step_by(3) {
        let options = SortOptions {
            descending: c.constant(position + 1).is_true(),
            nulls_first: c.constant(position + 2).is_true(),
        };
        fields.push(SortField::new_with_options(c.args[position].data_type().clone(), options));
        columns.push(c.full(position)?);
    }
    Ok(Arc::new(RowConverter::new(fields)?.convert_columns(&columns)?.try_into_binary()?))
}

fn bytes(value: &Value) -> &[u8] {
    if let Value::Bytes(bytes) = value { bytes } else { &[] }
}

/// The sum of what is stored, which cannot overflow unnoticed.
fn exact_sum(value: Expr) -> Result<Expr> {
    let ty = Type::Decimal(MAX_PRECISION, value.ty.scale());
    primitive(Primitive::ExactSum, vec![value], ty)
}

/// The operands of an addition that cannot overflow, whose sum needs no pass of its own.
fn small_integer_plus_constant(value: &Expr) -> Option<&[Expr]> {
    let [widened, constant] = &value.args[..] else { return None };
    let is_small = matches!(widened.kind, ExprKind::Cast(_))
        && matches!(widened.args[0].ty, Type::Byte | Type::Short)
        && i16::try_from(constant.value()?.int()?).is_ok();
    (value.function() == "__+" && value.ty == Type::Int && is_small).then_some(&value.args)
}

fn sum(b: &Builder, mut args: Vec<Expr>) -> Result<Expr> {
    let value = args.remove(0);
    if let Some(operands) = small_integer_plus_constant(&value) {
        return b.expand("sum(a) + b * __count(a)", operands);
    }
    let ty = match value.ty {
        Type::Float | Type::Double => Type::Double,
        Type::Decimal(precision, scale) => bounded(precision + 10, scale),
        _ if value.ty.is_span() => value.ty.clone(),
        _ => Type::Long,
    };
    if ty == Type::Double || (ty == Type::Long && b.env.mode == Mode::Legacy) {
        return primitive(Primitive::Sum, vec![b.cast(value, &ty)?], ty);
    }
    b.call("__total", [exact_sum(value)?, Expr::null(ty)])
}

fn average(b: &Builder, args: Vec<Expr>) -> Result<Expr> {
    let ty = match &args[0].ty {
        Type::Decimal(precision, scale) => bounded(precision + 4, scale + 4),
        span if span.is_span() => whole_span(span),
        _ => return b.expand("try_divide(sum(double(a)), __count(a))", &args),
    };
    b.call("__mean", [exact_sum(args[0].clone())?, b.call("__count", args)?, Expr::null(ty)])
}

fn extreme(b: &Builder, mut args: Vec<Expr>, kind: Primitive) -> Result<Expr> {
    let (ty, value) = (args[0].ty.clone(), args.remove(0));
    let of = |value| like_its_argument(kind, vec![value]);
    match ty {
        Type::Boolean => b.cast(of(b.cast(value, &Type::Int)?)?, &ty),
        Type::Null => like_its_argument(Primitive::First { skips_nulls: false }, vec![value]),
        _ if ty.is_nested() => nested_extreme(b, value, kind),
        _ => of(value),
    }
}

/// Nested values are compared by bytes that sort as they do.
fn nested_extreme(b: &Builder, value: Expr, kind: Primitive) -> Result<Expr> {
    let bytes = b.call("__ordered_bytes", [b.key(value.clone())?])?;
    if value.ty.holds(Type::is_floating) {
        // The bytes have lost the sign of each zero, so the value is kept beside them.
        let preference = kind.preference().expect("it is a minimum or a maximum");
        return like_its_argument(Primitive::Best(preference), vec![value, bytes]);
    }
    b.call("__from_ordered_bytes", [like_its_argument(kind, vec![bytes])?, Expr::null(value.ty)])
}

fn end(b: &Builder, mut args: Vec<Expr>, kind: fn(bool) -> Primitive) -> Result<Expr> {
    let skips_nulls = b.constant("Whether to ignore nulls", &args.remove(1))?.is_true();
    like_its_argument(kind(skips_nulls), args)
}

/// As in Spark, the last of the rows with the best key wins.
fn by_key(b: &Builder, mut args: Vec<Expr>, preference: Preference) -> Result<Expr> {
    args[1] = b.call("__ordered_bytes", [b.key(args[1].clone())?])?;
    like_its_argument(Primitive::Best(preference), args)
}

impl Builder {
    /// A binary value that sorts as rows do by these keys, each of which has been made a
    /// [`key`](Self::key).
    pub fn sort_key(&self, keys: impl Iterator<Item = (Expr, Direction)>) -> Result<Expr> {
        let with_flags = |(key, direction): (Expr, Direction)| {
            [key, Expr::boolean(direction.descending), Expr::boolean(direction.nulls_first)]
        };
        self.call("__sort_key", Vec::from_iter(keys.flat_map(with_flags)))
    }

    /// An aggregate with `WITHIN GROUP (ORDER BY …)`.
    pub fn call_in_order(
        &self,
        name: &str,
        mut args: Vec<Expr>,
        order: Vec<(Expr, Direction)>,
    ) -> Result<Expr> {
        let (first, descends) = (order[0].0.clone(), Expr::boolean(order[0].1.descending));
        match (name, args.len(), order.len()) {
            ("percentile_cont" | "percentile_disc", 1, 1) => {
                self.call(&format!("__{name}"), [first, args.remove(0), descends])
            }
            ("mode", 0, 1) => self.expand("__mode(__collect(a), b)", &[first, descends]),
            ("listagg" | "string_agg", 1 | 2, _) => {
                let direction = |it: &Direction| Value::pair(it.descending, it.nulls_first);
                let directions = Expr::literal(
                    Value::from_iter(order.iter().map(|(_, it)| direction(it))),
                    Type::array(Type::array(Type::Boolean, false), false),
                );
                let row = self.call(
                    "struct",
                    Vec::from_iter(
                        [args[0].clone()].into_iter().chain(order.into_iter().map(|(key, _)| key)),
                    ),
                )?;
                let parts = [
                    args[0].clone(),
                    row,
                    directions,
                    args.get(1).cloned().unwrap_or(Expr::null(Type::Null)),
                ];
                match args[0].ty {
                    Type::Binary => self.expand("__join_bytes(__sorted_by(__collect(if(a is null, null, b)), c).col1, coalesce(binary(d), X''))", &parts),
                    _ => self.expand("array_join(__sorted_by(__collect(if(a is null, null, b)), c).col1, coalesce(d, ''))", &parts),
                }
            }
            _ => Err(analysis!(
                "INVALID_WITHIN_GROUP_EXPRESSION.WRONG_NUM_ORDERINGS",
                "`{name}` does not take this WITHIN GROUP clause."
            )),
        }
    }
}
