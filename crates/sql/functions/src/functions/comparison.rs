//! Comparisons and logic.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Datum, Scalar, UInt32Array};
use arrow::compute::interleave;
use arrow::compute::kernels::cmp;
use firesteel_types::{Result, Type, Value, analysis};

use super::arithmetic::{mismatch, own_decimal};
use crate::arrays::{child, record};
use crate::coercion::Text;
use crate::kernel::Call;
use crate::keys::{Keys, ordered_bytes, row_format, with_normal_floats};
use crate::properties::{Comparison, Cost, Meaning};
use crate::registry::Registry;
use crate::{Builder, Expr, ExprKind, Flat, KeySet, nulls, physical};

type ArrowComparison =
    fn(&dyn Datum, &dyn Datum) -> Result<arrow::array::BooleanArray, arrow::error::ArrowError>;

pub(super) fn register(r: &mut Registry) {
    r.typed("= ==", "any, any", comparable, |c| compare(c, cmp::eq, Ordering::is_eq))
        .compares(Comparison::Equal);
    r.typed("<", "any, any", comparable, |c| compare(c, cmp::lt, Ordering::is_lt))
        .compares(Comparison::Less);
    r.typed("<=", "any, any", comparable, |c| compare(c, cmp::lt_eq, Ordering::is_le))
        .compares(Comparison::LessOrEqual);
    r.typed(">", "any, any", comparable, |c| compare(c, cmp::gt, Ordering::is_gt))
        .compares(Comparison::Greater);
    r.typed(">=", "any, any", comparable, |c| compare(c, cmp::gt_eq, Ordering::is_ge))
        .compares(Comparison::GreaterOrEqual);
    r.typed("<=> equal_null", "any, any -> !", comparable, |c| match c.types[0] {
        ty if ty.is_nested() || ty.is_floating() || *ty == Type::Interval => {
            let (left, right) = (Keys::new(&c.args[0])?, Keys::new(&c.args[1])?);
            c.fill(|row| Some(left.of_row(row) == right.of_row(row)))
        }
        _ => with_arrow(c, cmp::not_distinct),
    })
    .compares(Comparison::NullSafeEqual);
    r.define("!= <>", "any, any", "not(a = b)");
    r.define("between", "any, any, any", "a >= b and a <= c");
    r.rule("in", "any, any...", |b, args| {
        // A list of literals becomes one look-up. Any other item is compared with the value.
        let is_repeated = args[1..].iter().any(|item| !item.is_constant() || item.nullable);
        b.sharing(args, |position| position == 0 && is_repeated, |args| is_in(b, args))
    });

    r.rule("and", "boolean, boolean", |_, args| Ok(Expr::all(args)));
    r.rule("or", "boolean, boolean", |_, args| Ok(Expr::any(args)));
    r.add("not !", "boolean -> boolean", |c| {
        Ok(Arc::new(arrow::compute::not(c.args[0].as_boolean())?))
    })
    .strict()
    .infallible()
    .costs(Cost::Low)
    .means(Meaning::Not);
    r.add("isnull", "any -> boolean!", |c| Ok(Arc::new(arrow::compute::is_null(&c.args[0])?)))
        .infallible()
        .costs(Cost::Low)
        .means(Meaning::IsNull);
    r.add("isnotnull", "any -> boolean!", |c| {
        Ok(Arc::new(arrow::compute::is_not_null(&c.args[0])?))
    })
    .infallible()
    .costs(Cost::Low)
    .means(Meaning::IsNotNull);
    r.add("isnan", "floating -> boolean!", |c| c.map(|x: Option<f64>| x.is_some_and(f64::is_nan)))
        .infallible()
        .costs(Cost::Low);

    r.typed("greatest", "any, any, any...", same_type, |c| extreme(c, Ordering::Greater))
        .infallible();
    r.typed("least", "any, any, any...", same_type, |c| extreme(c, Ordering::Less)).infallible();
    // The one form of all the values that are equal.
    r.add("__normal", "any -> $0", |c| with_sorted_maps(&with_normal_floats(&c.args[0])?, c.ty))
        .strict()
        .infallible()
        .costs(Cost::Low);
    // Bytes that sort as the value does, with any null inside it first.
    r.add("__ordered_bytes", "any -> binary", |c| Ok(Arc::new(ordered_bytes(&c.args[0])?)));
    r.add("__from_ordered_bytes", "binary, any -> $1", |c| {
        let format = row_format(&physical(c.ty))?;
        let (null, parser) = (format.convert_columns(&[nulls(c.ty, 1)])?, format.parser());
        let all = c.args[0].as_binary::<i32>().iter();
        Ok(format
            .convert_rows(all.map(|it| it.map_or(null.row(0), |it| parser.parse(it))))?
            .remove(0))
    });
}

/// `greatest` or `least`. They skip nulls, and take the first of equal values.
fn extreme(c: &Call<'_>, wanted: Ordering) -> Result<ArrayRef> {
    let keys = c.args.iter().map(Keys::new).collect::<Result<Vec<_>>>()?;
    let source_of = |row: usize| {
        let mut best = (0, keys[0].of_row(row));
        for (at, own) in keys.iter().enumerate().skip(1) {
            let key = own.of_row(row);
            if key.is_some() && (best.1.is_none() || key.cmp(&best.1) == wanted) {
                best = (at, key);
            }
        }
        (best.0, row.min(c.args[best.0].len() - 1))
    };
    let sources = Vec::from_iter((0..c.rows).map(source_of));
    Ok(interleave(&Vec::from_iter(c.args.iter().map(|arg| &**arg)), &sources)?)
}

/// The same values, with the entries of every map in them in order.
fn with_sorted_maps(column: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    if !ty.holds(|ty| matches!(ty, Type::Map(..))) {
        return Ok(column.clone());
    }
    if let Type::Struct(fields) = ty {
        let sorted = |at: usize| with_sorted_maps(&child(column, at)?, &fields[at].ty);
        let children = (0..fields.len()).map(sorted).collect::<Result<_>>()?;
        return record(children, column.nulls().cloned(), column.len());
    }
    let flat = Flat::new(column)?;
    let values = with_sorted_maps(&flat.values, &ty.element())?;
    if matches!(ty, Type::Array(..)) {
        return Ok(flat.with(values));
    }
    let keys = Keys::new(&child(&values, 0)?)?;
    let mut order = Vec::from_iter(0..values.len() as u32);
    for ends in flat.offsets.windows(2) {
        order[ends[0] as usize..ends[1] as usize].sort_by_key(|entry| keys.get(*entry));
    }
    Ok(flat.with(arrow::compute::take(&values, &UInt32Array::from(order), None)?))
}

fn check_order(ty: &Type) -> Result<()> {
    let is_comparable = ty.is_orderable() || *ty == Type::Interval;
    is_comparable.then_some(()).ok_or_else(|| {
        analysis!(
            "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE",
            "Values of {} cannot be compared.",
            ty.sql()
        )
    })
}

fn same_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let ty = b.unify("greatest or least", args, Text::Refused)?;
    check_order(&ty).map(|()| ty)
}

fn comparable(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    for (at, other) in [(0, 1), (1, 0)] {
        if let Some(own) = own_decimal(&args[at]).filter(|_| args[other].ty.is_decimal()) {
            b.recast(&mut args[at], &own)?;
        }
        // A literal takes the type of the column, which then needs no cast and can skip row groups.
        if let Some(number) = args[at]
            .value()
            .and_then(Value::int)
            .filter(|it| args[at].ty.is_integral() && args[other].ty.fits(*it))
        {
            args[at] = Expr::literal(number, args[other].ty.clone());
        }
        if !b.settings().ansi && args[at].ty == Type::Boolean && args[other].ty.is_numeric() {
            b.recast(&mut args[at], &Type::Byte)?;
        }
    }
    if args.iter().any(|arg| arg.original_bytes().is_some())
        && args.iter().all(|arg| arg.ty == Type::String)
    {
        // Text sorts as its bytes do.
        args.iter_mut().try_for_each(|arg| b.recast(arg, &Type::Binary))?;
    }
    let types = [args[0].ty.clone(), args[1].ty.clone()];
    check_order(&b.unify("", args, Text::Compared).map_err(|_| mismatch("a comparison", &types))?)
        .map(|()| Type::Boolean)
}

pub(super) fn with_arrow(c: &Call<'_>, kernel: ArrowComparison) -> Result<ArrayRef> {
    let datum = |array: &ArrayRef| -> Box<dyn Datum> {
        if array.len() < c.rows {
            Box::new(Scalar::new(array.clone()))
        } else {
            Box::new(array.clone())
        }
    };
    Ok(Arc::new(kernel(&*datum(&c.args[0]), &*datum(&c.args[1]))?))
}

fn compare(
    c: &Call<'_>,
    kernel: ArrowComparison,
    test: impl Fn(Ordering) -> bool,
) -> Result<ArrayRef> {
    match c.types[0] {
        Type::Float | Type::Double => c.map_doubles(|x, y| {
            // NaN equals itself and is above every number. Written so, it needs no branch.
            let is_less = (x < y) | (!x.is_nan() & y.is_nan());
            let is_equal = (x == y) | (x.is_nan() & y.is_nan());
            (is_less & test(Ordering::Less))
                | (is_equal & test(Ordering::Equal))
                | (!is_less & !is_equal & test(Ordering::Greater))
        }),
        ty if ty.is_nested() || *ty == Type::Interval => {
            let (left, right) = (Keys::new(&c.args[0])?, Keys::new(&c.args[1])?);
            c.fill(|row| Some(test(left.of_row(row)?.cmp(&right.of_row(row)?))))
        }
        _ => with_arrow(c, kernel),
    }
}

fn is_in(b: &Builder, mut args: Vec<Expr>) -> Result<Expr> {
    check_order(&b.unify("in", &mut args, Text::Promoted)?)?;
    let value = args.remove(0);
    let (mut constants, mut tests) = (Vec::new(), Vec::new());
    for item in args {
        match item.is_constant().then(|| item.evaluate_once()) {
            Some(Ok(constant)) if !constant.is_null() => constants.push(constant),
            _ => tests.push(b.call("=", [value.clone(), item])?),
        }
    }
    let listed = (!constants.is_empty()).then(|| {
        Expr::new(ExprKind::In(Arc::new(KeySet::exact(constants))), vec![value], Type::Boolean)
    });
    Ok(Expr::any(listed.into_iter().chain(tests)))
}
