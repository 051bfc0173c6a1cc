//! Maps, which keep their entries in order.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, UInt32Array};
use firesteel_types::{Result, Type, Value, analysis, runtime};
use foldhash::HashMap;

use super::patterns::split;
use crate::arrays::child;
use crate::coercion::Text;
use crate::java_regex::compile;
use crate::kernel::Call;
use crate::registry::Registry;
use crate::{Builder, Expr, Flat, sizes, value_at};

type Items = Vec<Value>;

pub(super) fn register(r: &mut Registry) {
    r.typed("map", "any... -> !", map_type, |c| {
        c.map_all(|all| map(c, all.chunks(2).map(|pair| Value::List(pair.to_vec()))))
    });
    r.add("map_from_arrays", "array<K>, array<V> -> map<K, V>", |c| {
        c.map(|keys: Items, values: Items| match keys.len() == values.len() {
            true => {
                map(c, keys.into_iter().zip(values).map(|(key, value)| Value::pair(key, value)))
            }
            false => Err(runtime!(
                "INVALID_PARAMETER_VALUE",
                "A map cannot have {} keys and {} values.",
                keys.len(),
                values.len()
            )),
        })
    });
    let from_entries = |_: &Builder, args: &mut Vec<Expr>| match args[0].ty.element().fields() {
        [key, value] => Ok(Type::map(key.ty.clone(), value.ty.clone(), value.nullable)),
        _ => Err(analysis!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "`map_from_entries` takes an array of structs with two fields."
        )),
    };
    r.typed("map_from_entries", "array<struct> -> ?", from_entries, |c| {
        c.map(|entries: Items| (!entries.contains(&Value::Null)).then(|| map(c, entries)))
    });
    r.add("map_concat", "map<K, V>... -> map<K, V>", |c| {
        c.map_present(|maps| map(c, maps.into_iter().flat_map(Value::into_items)))
    });
    r.add("str_to_map", "string, string=',', string=':' -> map<string, string>", |c| {
        c.map(|text: &str, between: &str, within: &str| {
            let (between, within) = (compile(between)?, compile(within)?);
            let entry = |pair: Cow<'_, str>| {
                split(&within, &pair, 2)
                    .map(|parts| Value::pair(&*parts[0], parts.get(1).map(|it| &**it)))
            };
            map(c, split(&between, text, -1)?.into_iter().map(entry).collect::<Result<Vec<_>>>()?)
        })
    });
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
    r.add("__lookup", "map<K, V>, K -> V?", look_up);
}

/// Finds each row's key in its map. A constant map is indexed first, so its size does not matter.
fn look_up(c: &Call<'_>) -> Result<ArrayRef> {
    let maps = Flat::new(&c.args[0])?;
    let keys = child(&maps.values, 0)?;
    let entries_of = |row: usize| {
        let is_null = c.args[0].is_null(row);
        if is_null { 0..0 } else { maps.offsets[row] as u32..maps.offsets[row + 1] as u32 }
    };
    let key_of = |entry: u32| value_at(&keys, entry as usize);
    let wanted = |row: usize| value_at(&c.args[1], row.min(c.args[1].len() - 1));
    let found: UInt32Array = if c.args[0].len() == 1 {
        // It is built from the end, so that the first of two equal keys stays.
        let index: HashMap<Value, u32> =
            entries_of(0).rev().map(|entry| (key_of(entry), entry)).collect();
        (0..c.rows).map(|row| index.get(&wanted(row)).copied()).collect()
    } else {
        let search = |row: usize| {
            let key = wanted(row);
            entries_of(row).find(|entry| key_of(*entry) == key)
        };
        (0..c.rows).map(search).collect()
    };
    sizes::take(&child(&maps.values, 1)?, &found, c.rows)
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

fn half(c: &Call<'_>, at: usize) -> Result<ArrayRef> {
    let flat = Flat::new(&c.args[0])?;
    Ok(flat.with(child(&flat.values, at)?))
}

/// Checks the keys.
pub(super) fn map(c: &Call<'_>, entries: impl IntoIterator<Item = Value>) -> Result<Value> {
    let (mut kept, mut places) = (Vec::new(), HashMap::default());
    for entry in entries {
        let key = &entry.items()[0];
        match *places.entry(key.clone()).or_insert(kept.len()) {
            _ if key.is_null() => {
                return Err(runtime!("NULL_MAP_KEY", "A map's key cannot be null."));
            }
            at if at == kept.len() => kept.push(entry),
            at if c.env.settings.last_key_wins => kept[at] = entry,
            _ => {
                let key = crate::cast::Printer::new(c.env.zone()?)
                    .shown(key, &c.ty.element().fields()[0].ty);
                return Err(runtime!(
                    "DUPLICATED_MAP_KEY",
                    "A map has the key {key} twice. Set spark.sql.mapKeyDedupPolicy to LAST_WIN to keep the last."
                ));
            }
        }
    }
    Ok(Value::List(kept))
}
