//! Functions that take a lambda. It runs once over the elements of all of a batch's rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::compute::take;
use firesteel_types::{Result, Type, analysis};

use super::arrays::zipped;
use super::lockstep::{fold, sort};
use super::maps::into_maps;
use crate::arrays::{child, record};
use crate::eval::rows_with;
use crate::kernel::{Call, Elements, NULL_PICK, Picks, take_picks};
use crate::keys::{Distinct, Keys};
use crate::registry::Registry;
use crate::{Builder, Expr, ExprKind, Flat, sizes};

pub(super) fn register(r: &mut Registry) {
    r.typed("transform", "array<any>, lambda", array_of_results, |c| {
        let (flat, results) = over_elements(c)?;
        Ok(flat.with(results))
    });
    r.typed("filter", "array<any>, lambda", filtered_type, keep);
    r.typed("map_filter", "map<any, any>, lambda", filtered_type, keep);
    r.typed("exists", "array<any>, lambda -> ?", quantified_type, |c| quantify(c, true));
    r.typed("forall", "array<any>, lambda -> ?", quantified_type, |c| quantify(c, false));
    r.typed("aggregate reduce", "array<any>, any, lambda -> ?", fold_type, fold);
    r.typed("aggregate reduce", "array<any>, any, lambda, lambda -> ?", fold_type, fold);
    r.add("array_sort", "array<any>, lambda -> $0", sort);
    r.typed("zip_with", "array<any>, array<any>, lambda", array_of_results, |c| {
        let pairs = Flat::new(&zipped(&c.args[..2], c.rows)?)?;
        Ok(pairs.with(c.apply(2, pairs.values.as_struct().columns(), &pairs.owners())?))
    });
    r.typed("transform_keys", "map<any, any>, lambda", with_new_keys, |c| {
        let (flat, keys) = over_elements(c)?;
        into_maps(c, &entries(&flat, keys, child(&flat.values, 1)?)?)
    });
    r.typed("transform_values", "map<any, any>, lambda", with_new_values, |c| {
        let (flat, values) = over_elements(c)?;
        entries(&flat, child(&flat.values, 0)?, values)
    });
    r.typed("map_zip_with", "map<K, any>, map<K, any>, lambda", with_new_values, |c| {
        let joined = Flat::new(&joined_by_key(c)?)?;
        let values = c.apply(2, joined.values.as_struct().columns(), &joined.owners())?;
        entries(&joined, child(&joined.values, 0)?, values)
    });
}

/// The type of each parameter that a lambda of `function` may have, and whether it may be null.
///
/// `before` has the arguments that come before the lambda.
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

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn array_of_results(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let lambda = &args[args.len() - 1];
    Ok(Type::array(lambda.ty.clone(), lambda.nullable))
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn with_new_keys(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let [_, value] = entry(&args[0]);
    Ok(Type::map(args[1].ty.clone(), value, args[0].ty.has_nulls()))
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn with_new_values(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let ([key, _], lambda) = (entry(&args[0]), &args[args.len() - 1]);
    Ok(Type::map(key, lambda.ty.clone(), lambda.nullable))
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn filtered_type(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    check_predicate(&args[1]).map(|()| args[0].ty.clone())
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn quantified_type(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    check_predicate(&args[1]).map(|()| Type::Boolean)
}

/// Maps with the same offsets as `flat`.
fn entries(flat: &Flat, keys: ArrayRef, values: ArrayRef) -> Result<ArrayRef> {
    Ok(flat.with(record(vec![keys, values], None, flat.values.len())?))
}

fn check_predicate(lambda: &Expr) -> Result<()> {
    if matches!(lambda.ty, Type::Boolean | Type::Null) {
        return Ok(());
    }
    Err(analysis!(
        "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
        "The lambda must give BOOLEAN, not {}.",
        lambda.ty.sql()
    ))
}

/// The first argument, and the lambda's result for each of its elements.
///
/// The lambda gets an array's element and its position, or a map's key and value.
fn over_elements(c: &Call<'_>) -> Result<(Flat, ArrayRef)> {
    let flat = Flat::new(&c.full(0)?)?;
    let parameters = match (c.types[0], &c.site().0.args[1].kind) {
        (Type::Map(..), _) => vec![child(&flat.values, 0)?, child(&flat.values, 1)?],
        (_, ExprKind::Lambda(variables)) if variables.len() == 1 => vec![flat.values.clone()],
        _ => vec![flat.values.clone(), flat.positions()],
    };
    let results = c.apply(1, &parameters, &flat.owners())?;
    Ok((flat, results))
}

/// For each key of either of two maps, a struct of that key and its value in each map.
fn joined_by_key(c: &Call<'_>) -> Result<ArrayRef> {
    let (left, right) = (Flat::new(&c.args[0])?, Flat::new(&c.args[1])?);
    let all_keys = sizes::concat(&[child(&left.values, 0)?, child(&right.values, 0)?], c.rows)?;
    let first_right_key = left.values.len() as u32;
    let (keys, mut seen) = (Keys::new(&all_keys)?, Distinct::default());
    let (mut left_picks, mut right_picks) = (Picks::new(), Picks::new());
    let maps = c.with_args(vec![left.to_column(), right.to_column()]);
    let joined = maps.append(|key_picks: &mut Picks, left: Elements, right: Elements| {
        let first = key_picks.len();
        seen.clear();
        for entry in left.filter(|entry| seen.add(keys.get(*entry)).is_none()) {
            key_picks.push(entry);
            left_picks.push(entry);
            right_picks.push(NULL_PICK);
        }
        for entry in right {
            match seen.add(keys.get(first_right_key + entry)) {
                Some(earlier) => right_picks[first + earlier] = entry,
                None => {
                    key_picks.push(first_right_key + entry);
                    left_picks.push(NULL_PICK);
                    right_picks.push(entry);
                }
            }
        }
    })?;
    joined.into_lists(|key_picks| {
        let count = key_picks.len();
        let fields = vec![
            take_picks(&all_keys, key_picks, c.rows)?,
            take_picks(&child(&left.values, 1)?, left_picks, c.rows)?,
            take_picks(&child(&right.values, 1)?, right_picks, c.rows)?,
        ];
        record(fields, None, count)
    })
}

fn keep(c: &Call<'_>) -> Result<ArrayRef> {
    let (flat, verdicts) = over_elements(c)?;
    flat.retain(&rows_with(verdicts.as_boolean(), true))
}

/// `exists` and `forall`, which are decided by the first element whose verdict is `decisive`.
///
/// Testing all elements at once is quickest. If that fails, the cause may be an element that Spark
/// never reaches, so they are then tested in order.
fn quantify(c: &Call<'_>, decisive: bool) -> Result<ArrayRef> {
    let Ok((flat, verdicts)) = over_elements(c) else {
        return quantify_in_order(c, decisive);
    };
    let decides = rows_with(verdicts.as_boolean(), decisive);
    let unknown = verdicts.nulls().filter(|nulls| nulls.null_count() > 0);
    c.with_args(vec![flat.to_column()]).map(|mut elements: Elements| {
        if elements.clone().any(|at| decides.value(at as usize)) {
            return Some(decisive);
        }
        let are_known = unknown.is_none_or(|nulls| elements.all(|at| nulls.is_valid(at as usize)));
        are_known.then_some(!decisive)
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
