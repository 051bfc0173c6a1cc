//! Maps, which keep their entries in order.
//!
//! A map is laid out as an array of structs of a key and a value. A function that makes one first
//! makes such arrays, and then [checks their keys](into_maps).

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::OffsetBuffer;
use firesteel_types::{Error, OrFail, Result, Type, analysis, runtime};

use super::arrays::{concat_lists, first_matches, row_by_row, zipped};
use super::patterns::push_split;
use crate::arrays::{child, list, record};
use crate::cast::Printer;
use crate::coercion::Text;
use crate::java_regex::compile;
use crate::kernel::{Call, Elements, Items, Memo, Picks, Reader, Texts, take_picks};
use crate::keys::{Distinct, Keys};
use crate::registry::Registry;
use crate::{Builder, Expr, Flat, value_at};

pub(super) fn register(r: &mut Registry) {
    r.typed("map", "any... -> !", map_type, from_arguments);
    r.add("map_from_arrays", "array<K>, array<V> -> map<K, V>", from_arrays);
    let from_entries = |_: &Builder, args: &mut Vec<Expr>| match args[0].ty.element().fields() {
        [key, value] => Ok(Type::map(key.ty.clone(), value.ty.clone(), value.nullable)),
        _ => Err(analysis!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "`map_from_entries` takes an array of structs with two fields."
        )),
    };
    r.typed("map_from_entries", "array<struct> -> ?", from_entries, |c| into_maps(c, &c.args[0]));
    r.add("map_concat", "map<K, V>... -> map<K, V>", |c| {
        if c.args.is_empty() { from_arguments(c) } else { into_maps(c, &concat_lists(c)?) }
    });
    r.add("str_to_map", "string, string=',', string=':' -> map<string, string>", from_text);
    r.add("map_keys", "map<K, V> -> array<K>", |c| half(c, 0));
    r.add("map_values", "map<K, V> -> array<V>", |c| half(c, 1));
    r.typed(
        "map_entries",
        "map<any, any>",
        |_, args| Ok(Type::array(args[0].ty.element(), false)),
        |c| Ok(c.args[0].clone()),
    );
    r.define("map_contains_key", "map<K, V>, K -> ?", "array_contains(map_keys(a), b)");
    r.rule("element_at", "map<any, any>, any -> ?", |b, mut args| {
        let key = args[0].ty.element().fields()[0].ty.clone();
        if key == Type::String || args[1].ty == Type::String {
            b.recast(&mut args[1], &key)?;
        }
        b.call("__lookup", args)
    });
    r.add("__lookup", "map<K, V>, K -> V?", |c| {
        let maps = Flat::new(&c.args[0])?;
        let entries = first_matches(c, &maps, &child(&maps.values, 0)?)?;
        take_picks(&child(&maps.values, 1)?, entries, c.rows)
    });
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn map_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    if !args.len().is_multiple_of(2) {
        return Err(analysis!(
            "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
            "`map` takes keys and values in turn, but was given {} arguments.",
            args.len()
        ));
    }
    let key = b.unify("map", args.iter_mut().step_by(2), Text::Promoted)?;
    let value = b.unify("map", args.iter_mut().skip(1).step_by(2), Text::Promoted)?;
    if !key.is_orderable() {
        return Err(analysis!(
            "DATATYPE_MISMATCH.INVALID_MAP_KEY_TYPE",
            "A map's key cannot be {}.",
            key.sql()
        ));
    }
    Ok(Type::map(key, value, args.iter().skip(1).step_by(2).any(|it| it.nullable)))
}

/// The keys if `at` is 0, and the values if it is 1.
fn half(c: &Call<'_>, at: usize) -> Result<ArrayRef> {
    let flat = Flat::new(&c.args[0])?;
    Ok(flat.with(child(&flat.values, at)?))
}

/// `map`, whose arguments are keys and values in turn.
fn from_arguments(c: &Call<'_>) -> Result<ArrayRef> {
    let entry = c.ty.element();
    let field = |at: usize| {
        let columns = Vec::from_iter(c.args.iter().skip(at).step_by(2).cloned());
        row_by_row(&columns, c.rows, &entry.fields()[at].ty)
    };
    let size = c.args.len() / 2;
    let entries = record(vec![field(0)?, field(1)?], None, size * c.rows)?;
    into_maps(c, &list(OffsetBuffer::from_repeated_length(size, c.rows), entries, None))
}

fn from_arrays(c: &Call<'_>) -> Result<ArrayRef> {
    let [keys, values] = [0, 1].map(|at| Reader::<Elements>::new(&c.args[at]));
    let mut lengths =
        (0..c.rows).filter_map(|row| Some((keys.get(row)?.len(), values.get(row)?.len())));
    if let Some((keys, values)) = lengths.find(|(keys, values)| keys != values) {
        return Err(runtime!(
            "INVALID_PARAMETER_VALUE",
            "A map cannot have {keys} keys and {values} values."
        ));
    }
    into_maps(c, &zipped(&c.args, c.rows)?)
}

/// `str_to_map`, which splits text into pairs, and each pair into a key and perhaps a value.
fn from_text(c: &Call<'_>) -> Result<ArrayRef> {
    let (mut between_pairs, mut within_pairs) = (Memo::new(compile), Memo::new(compile));
    let [mut pairs, mut halves, mut values] = [0, 0, c.rows].map(Texts::for_rows);
    let keys = c.append(|keys: &mut Texts, text: &str, between: &str, within: &str| {
        let within = within_pairs.get(within)?;
        pairs.truncate(0);
        push_split(&mut pairs, between_pairs.get(between)?, text, -1)?;
        for at in 0..pairs.count() {
            halves.truncate(0);
            push_split(&mut halves, within, str::from_utf8(pairs.get(at)).or_fail()?, 2)?;
            keys.push(halves.get(0));
            values.push_optional((halves.count() > 1).then(|| halves.get(1)));
        }
        Ok(())
    })?;
    let entries = keys.into_lists(|keys| {
        let count = keys.count();
        record(vec![keys.into_strings()?, values.into_strings()?], None, count)
    })?;
    into_maps(c, &entries)
}

/// Makes maps of arrays of entries, by refusing null keys and settling repeated ones.
///
/// A null entry makes its whole map null.
pub(super) fn into_maps(c: &Call<'_>, entries: &ArrayRef) -> Result<ArrayRef> {
    let flat = Flat::new(entries)?;
    let key_column = flat.values.as_struct().column(0);
    let (keys, mut seen) = (Keys::new(key_column)?, Distinct::default());
    let has_null_entries = flat.values.null_count() > 0;
    let c = c.with_args(vec![flat.to_column()]);
    let kept = c.append(|out: &mut Picks, entries: Elements| {
        if has_null_entries && entries.clone().any(|at| flat.values.is_null(at as usize)) {
            return Ok(None);
        }
        let first = out.len();
        seen.clear();
        for entry in entries {
            let key = keys.get(entry).ok_or_else(null_key)?;
            match seen.add(Some(key)) {
                None => out.push(entry),
                Some(earlier) if c.env.settings.last_key_wins => out[first + earlier] = entry,
                Some(_) => return Err(repeated_key(&c, key_column, entry)?),
            }
        }
        Ok(Some(()))
    })?;
    kept.into_lists(|picks| match picks.len() == flat.values.len() {
        true => Ok(flat.values.clone()),
        false => take_picks(&flat.values, picks, c.rows),
    })
}

#[cold]
fn null_key() -> Error {
    runtime!("NULL_MAP_KEY", "A map's key cannot be null.")
}

#[cold]
fn repeated_key(c: &Call<'_>, keys: &ArrayRef, entry: u32) -> Result<Error> {
    let key = value_at(keys, entry as usize);
    let key = Printer::new(c.env.zone()?).shown(&key, &c.ty.element().fields()[0].ty);
    Ok(runtime!(
        "DUPLICATED_MAP_KEY",
        "A map has the key {key} twice. Set spark.sql.mapKeyDedupPolicy to LAST_WIN to keep the last."
    ))
}
