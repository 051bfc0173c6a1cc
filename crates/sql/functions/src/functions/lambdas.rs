//! Functions that take a lambda. It runs once over the elements of all of a batch's rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{filter, interleave, take};
use firesteel_types::{Result, Type, Value, analysis, runtime};
use foldhash::HashMap;

use super::arrays::{all_rows, positions};
use crate::arrays::{child, list, record};
use crate::kernel::Call;
use crate::registry::Registry;
use crate::{Builder, Expr, Flat, build, value_at};

pub(super) fn register(r: &mut Registry) {
    r.typed(
        "transform",
        "array<any>, lambda",
        |_, args| Ok(Type::array(args[1].ty.clone(), args[1].nullable)),
        |c| {
            let (flat, results) = over_elements(c)?;
            Ok(flat.with(results))
        },
    );
    r.typed(
        "filter",
        "array<any>, lambda",
        |_, args| predicate(args).map(|()| args[0].ty.clone()),
        keep,
    );
    r.typed(
        "map_filter",
        "map<any, any>, lambda",
        |_, args| predicate(args).map(|()| args[0].ty.clone()),
        keep,
    );
    r.typed(
        "exists",
        "array<any>, lambda -> ?",
        |_, args| predicate(args).map(|()| Type::Boolean),
        |c| quantify(c, true),
    );
    r.typed(
        "forall",
        "array<any>, lambda -> ?",
        |_, args| predicate(args).map(|()| Type::Boolean),
        |c| quantify(c, false),
    );
    r.typed("aggregate reduce", "array<any>, any, lambda -> ?", fold_type, fold);
    r.typed("aggregate reduce", "array<any>, any, lambda, lambda -> ?", fold_type, fold);
    r.add("array_sort", "array<any>, lambda -> $0", sort);
    r.typed(
        "zip_with",
        "array<any>, array<any>, lambda",
        |_, args| Ok(Type::array(args[2].ty.clone(), args[2].nullable)),
        |c| {
            let (flat, results) = over_tuples(c, |x, y| {
                (0..x.len().max(y.len()))
                    .map(|at| Value::pair(x.get(at).cloned(), y.get(at).cloned()))
                    .collect()
            })?;
            Ok(flat.with(results))
        },
    );
    r.typed(
        "transform_keys",
        "map<any, any>, lambda",
        |_, args| {
            Ok(Type::map(args[1].ty.clone(), entry(&args[0])[1].clone(), args[0].ty.has_nulls()))
        },
        |c| {
            let (flat, keys) = over_elements(c)?;
            let unchecked = Call {
                args: vec![entries(&flat, keys, child(&flat.values, 1)?)?],
                types: Vec::new(),
                ..*c
            };
            unchecked.map(|entries: Vec<Value>| super::maps::map(c, entries))
        },
    );
    r.typed(
        "transform_values",
        "map<any, any>, lambda",
        |_, args| Ok(revalued(args)),
        |c| {
            let (flat, values) = over_elements(c)?;
            entries(&flat, child(&flat.values, 0)?, values)
        },
    );
    r.typed(
        "map_zip_with",
        "map<K, any>, map<K, any>, lambda",
        |_, args| Ok(revalued(args)),
        |c| {
            let (flat, values) = over_tuples(c, |x, y| {
                let (mut rows, mut places) = (Vec::<Vec<Value>>::new(), HashMap::default());
                for (side, entry) in
                    x.iter().map(|it| (1, it.items())).chain(y.iter().map(|it| (2, it.items())))
                {
                    let at = *places.entry(&entry[0]).or_insert(rows.len());
                    rows.resize(
                        rows.len().max(at + 1),
                        vec![entry[0].clone(), Value::Null, Value::Null],
                    );
                    rows[at][side] = entry[1].clone();
                }
                rows.into_iter().collect()
            })?;
            entries(&flat, child(&flat.values, 0)?, values)
        },
    );
}

/// The parameters that a lambda of this function may have, after the arguments in `before`.
pub fn lambda_parameters(
    b: &Builder,
    function: &str,
    before: &[Expr],
) -> Result<Vec<(Type, bool)>> {
    let element = |at: usize| {
        before.get(at).map_or((Type::Null, true), |it| (it.ty.element(), it.ty.has_nulls()))
    };
    Ok(match (function, before) {
        ("transform" | "filter", [_]) => vec![element(0), (Type::Int, false)],
        ("exists" | "forall", [_]) => vec![element(0)],
        ("array_sort", [_]) => vec![element(0), element(0)],
        ("zip_with", [_, _]) => vec![(element(0).0, true), (element(1).0, true)],
        ("aggregate" | "reduce", [_, start]) => vec![(start.ty.relaxed(), true), element(0)],
        ("aggregate" | "reduce", [_, start, _]) => vec![(start.ty.relaxed(), true)],
        ("map_filter" | "transform_keys" | "transform_values", [map]) => {
            entry(map).into_iter().zip([false, map.ty.has_nulls()]).collect()
        }
        ("map_zip_with", [x, y]) => {
            let ([j, v], [k, w]) = (entry(x), entry(y));
            vec![
                (
                    b.common_type([&j, &k].into_iter(), crate::coercion::Text::Refused)
                        .unwrap_or(j),
                    false,
                ),
                (v, true),
                (w, true),
            ]
        }
        _ => {
            return Err(analysis!(
                "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION",
                "`{function}` takes no lambda here."
            ));
        }
    })
}

fn entry(map: &Expr) -> [Type; 2] {
    if let Type::Map(key, value, _) = &map.ty {
        [(**key).clone(), (**value).clone()]
    } else {
        [Type::Null, Type::Null]
    }
}

fn revalued(args: &[Expr]) -> Type {
    let lambda = &args[args.len() - 1];
    Type::map(entry(&args[0])[0].clone(), lambda.ty.clone(), lambda.nullable)
}

fn entries(flat: &Flat, keys: ArrayRef, values: ArrayRef) -> Result<ArrayRef> {
    Ok(flat.with(record(vec![keys, values], None, flat.values.len())?))
}

fn predicate(args: &[Expr]) -> Result<()> {
    let ty = &args[1].ty;
    matches!(ty, Type::Boolean | Type::Null).then_some(()).ok_or_else(|| {
        analysis!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "The lambda must give BOOLEAN, not {}.",
            ty.sql()
        )
    })
}

/// The lambda gets an array's element and its position, or a map's key and value.
fn over_elements(c: &Call<'_>) -> Result<(Flat, ArrayRef)> {
    let flat = Flat::new(&c.full(0)?)?;
    let parameters = match c.types[0] {
        Type::Map(..) => [child(&flat.values, 0)?, child(&flat.values, 1)?],
        _ => [flat.values.clone(), positions(&flat.offsets)],
    };
    c.apply(1, &parameters, &flat.owners()).map(|results| (flat, results))
}

/// The lambda gets the parts of each tuple that `tuples` makes from the first two arguments.
fn over_tuples(c: &Call<'_>, tuples: fn(&[Value], &[Value]) -> Value) -> Result<(Flat, ArrayRef)> {
    let types = match (c.types[0], c.types[1]) {
        (Type::Map(key, x, _), Type::Map(_, y, _)) => {
            vec![(**key).clone(), (**x).clone(), (**y).clone()]
        }
        (x, y) => vec![x.element(), y.element()],
    };
    let ty = Type::array(
        Type::record(types.into_iter().map(|ty| firesteel_types::Field::new("", ty, true))),
        false,
    );
    let zipped = Call { args: c.args.clone(), types: Vec::new(), ty: &ty, ..*c }
        .map(|x: Vec<Value>, y: Vec<Value>| tuples(&x, &y))?;
    let flat = Flat::new(&zipped)?;
    c.apply(2, flat.values.as_struct().columns(), &flat.owners()).map(|results| (flat, results))
}

fn keep(c: &Call<'_>) -> Result<ArrayRef> {
    let (flat, verdicts) = over_elements(c)?;
    let verdicts = verdicts.as_boolean();
    let lengths = flat
        .offsets
        .windows(2)
        .map(|ends| verdicts.slice(ends[0] as usize, (ends[1] - ends[0]) as usize).true_count());
    Ok(list(OffsetBuffer::from_lengths(lengths), filter(&flat.values, verdicts)?, flat.nulls))
}

/// `exists` and `forall`, which are decided by the first element whose verdict is `decisive`.
///
/// Testing all elements at once is quickest. If that fails, the cause may be an element that Spark
/// never reaches, so they are then tested in order.
fn quantify(c: &Call<'_>, decisive: bool) -> Result<ArrayRef> {
    let Ok((flat, verdicts)) = over_elements(c) else {
        return quantify_in_order(c, decisive);
    };
    Call { args: vec![flat.with(verdicts)], types: Vec::new(), ..*c }.map(|verdicts: Vec<Value>| {
        match verdicts.contains(&decisive.into()) {
            true => Some(decisive),
            false => (!verdicts.contains(&Value::Null)).then_some(!decisive),
        }
    })
}

/// Tests the first element of every row, then the second of the rows that are undecided, and so on.
fn quantify_in_order(c: &Call<'_>, decisive: bool) -> Result<ArrayRef> {
    let lists = c.full(0)?;
    let flat = Flat::new(&lists)?;
    let mut outcomes =
        Vec::from_iter((0..c.rows).map(|row| lists.is_valid(row).then_some(!decisive)));
    let mut undecided = Vec::from_iter(0..c.rows);
    for step in 0.. {
        let element_of = |row: usize| flat.offsets[row] + step;
        undecided.retain(|row| {
            outcomes[*row] != Some(decisive) && element_of(*row) < flat.offsets[row + 1]
        });
        if undecided.is_empty() {
            break;
        }
        let rows = UInt32Array::from_iter_values(undecided.iter().map(|row| *row as u32));
        let indices =
            UInt32Array::from_iter_values(undecided.iter().map(|row| element_of(*row) as u32));
        let verdicts = c.apply(1, &[take(&flat.values, &indices, None)?], &rows)?;
        for (row, verdict) in undecided.iter().zip(verdicts.as_boolean()) {
            if verdict != Some(!decisive) {
                outcomes[*row] = verdict;
            }
        }
    }
    Ok(Arc::new(BooleanArray::from(outcomes)))
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn fold_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let (start, merged) = (args[1].ty.relaxed(), args[2].ty.relaxed());
    if crate::physical(&start) != crate::physical(&merged)
        || b.common_type([&start, &merged].into_iter(), crate::coercion::Text::Refused).as_ref()
            != Some(&start)
    {
        return Err(analysis!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "The lambda gives {}, but the start is {}. Cast the start.",
            merged.sql(),
            start.sql()
        ));
    }
    Ok(args.get(3).map_or(start, |finish| finish.ty.clone()))
}

/// Takes the first element of every row, then the second of those that have one, and so on.
fn fold(c: &Call<'_>) -> Result<ArrayRef> {
    let (flat, mut totals) = (Flat::new(&c.full(0)?)?, c.full(1)?);
    let (mut rows, mut finished, mut sources) =
        (all_rows(c.rows), Vec::new(), vec![(0, 0); c.rows]);
    for step in 0.. {
        let next = |row: u32| {
            Some(flat.offsets[row as usize] + step)
                .filter(|at| *at < flat.offsets[row as usize + 1])
                .map(|at| at as u32)
        };
        let (going, ended): (Vec<u32>, Vec<u32>) =
            (0..rows.len() as u32).partition(|at| next(rows.value(*at as usize)).is_some());
        if !ended.is_empty() {
            ended.iter().enumerate().for_each(|(index, at)| {
                sources[rows.value(*at as usize) as usize] = (finished.len(), index)
            });
            finished.push(take(&totals, &UInt32Array::from(ended), None)?);
        }
        if going.is_empty() {
            break;
        }
        rows = going.iter().map(|at| rows.value(*at as usize)).collect();
        let elements = take(
            &flat.values,
            &UInt32Array::from_iter(rows.values().iter().map(|row| next(*row))),
            None,
        )?;
        totals = c.apply(2, &[take(&totals, &UInt32Array::from(going), None)?, elements], &rows)?;
    }
    let totals = interleave(&Vec::from_iter(finished.iter().map(|it| &**it)), &sources)?;
    let present = UInt32Array::from_iter_values(
        (0..c.rows as u32)
            .filter(|row| flat.nulls.as_ref().is_none_or(|it| it.is_valid(*row as usize))),
    );
    let totals = take(&totals, &present, None)?;
    let (results, mut taken) =
        (if c.args.len() > 3 { c.apply(3, &[totals], &present)? } else { totals }, 0..);
    let places = UInt32Array::from_iter((0..c.rows).map(|row| {
        flat.nulls.as_ref().is_none_or(|it| it.is_valid(row)).then(|| taken.next()).flatten()
    }));
    if results.is_empty() {
        Ok(crate::nulls(c.ty, c.rows))
    } else {
        Ok(take(&results, &places, None)?)
    }
}

fn sort(c: &Call<'_>) -> Result<ArrayRef> {
    let (lists, element) = (c.full(0)?, c.ty.element());
    c.fill(|row| {
        let Value::List(items) = value_at(&lists, row) else { return None };
        let mut comes_after = |x: &Value, y: &Value| {
            let pair = [build(&element, vec![x.clone()])?, build(&element, vec![y.clone()])?];
            let order = value_at(&c.apply(1, &pair, &vec![row as u32].into())?, 0).int();
            order.map(|order| order > 0).ok_or_else(|| {
                runtime!(
                    "COMPARATOR_RETURNS_NULL",
                    "The comparator must give a negative, zero or positive integer."
                )
            })
        };
        Some(merge_sort(items, &mut comes_after).map(Value::List))
    })
}

/// The standard sort may panic on a comparator that is not an order, and cannot pass an error on.
fn merge_sort(
    mut items: Vec<Value>,
    comes_after: &mut dyn FnMut(&Value, &Value) -> Result<bool>,
) -> Result<Vec<Value>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut right =
        merge_sort(items.split_off(items.len() / 2), comes_after)?.into_iter().peekable();
    let (mut left, mut merged) =
        (merge_sort(items, comes_after)?.into_iter().peekable(), Vec::new());
    while let (Some(x), Some(y)) = (left.peek(), right.peek()) {
        merged.extend(if comes_after(x, y)? { right.next() } else { left.next() });
    }
    Ok(merged.into_iter().chain(left).chain(right).collect())
}
