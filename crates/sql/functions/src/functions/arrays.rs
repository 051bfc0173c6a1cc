//! Arrays.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{interleave, take};
use arrow::datatypes::DataType;
use firesteel_parser::ast::Mode;
use firesteel_types::{Error, ErrorKind, Field, Result, Type, Value, invalid, runtime};
use foldhash::HashSet;

use super::bad_argument;
use super::strings::joined;
use crate::arrays::list;
use crate::coercion::Text;
use crate::kernel::{Call, Reader};
use crate::properties::Cost;
use crate::registry::Registry;
use crate::sizes::checked_elements;
use crate::{Builder, Expr, nulls, sizes};

type Items = Vec<Value>;

pub(super) fn register(r: &mut Registry) {
    let typing = |b: &Builder, args: &mut Vec<Expr>| {
        Ok(Type::array(
            b.unify("array", &mut *args, Text::Promoted)?,
            args.iter().any(|it| it.nullable),
        ))
    };
    r.typed("array", "any... -> !", typing, |c| {
        let sources = Vec::from_iter((0..c.rows).flat_map(|row| {
            c.args.iter().enumerate().map(move |(at, it)| (at, row.min(it.len() - 1)))
        }));
        let values = if sources.is_empty() {
            nulls(&c.ty.element(), 0)
        } else {
            interleave(&Vec::from_iter(c.args.iter().map(|it| &**it)), &sources)?
        };
        Ok(list(OffsetBuffer::from_repeated_length(c.args.len(), c.rows), values, None))
    });
    for signature in ["array<any> -> int", "map<any, any> -> int"] {
        r.add("__size", signature, |c| {
            Ok(Arc::new(arrow::compute::kernels::length::length(&c.args[0])?))
        })
        .infallible()
        .costs(Cost::Low);
    }
    r.define("array_size", "array<any>", "__size(a)");
    r.rule("size cardinality", "any", |b, args| {
        let has_a_size = b.settings().null_has_a_size;
        b.expand(if has_a_size { "coalesce(__size(a), -1)" } else { "__size(a)" }, &args)
    });
    r.add("__element", "array<T>, int -> T?", |c| {
        pick(c, |at, length| {
            (0..length)
                .contains(&at)
                .then_some(at)
                .ok_or_else(|| outside("INVALID_ARRAY_INDEX", at, length))
        })
    });
    r.define("get", "array<any>, int", "__try_element(a, b)");
    r.rule("__try_element", "any, any", |b, args| b.with_mode(Mode::Try).call("__element", args));
    r.add("element_at", "array<T>, int -> T?", |c| {
        pick(c, |at, length| match at {
            0 => Err(index_of_zero()),
            _ if at.abs() > length => Err(outside("INVALID_ARRAY_INDEX_IN_ELEMENT_AT", at, length)),
            _ => Ok(if at > 0 { at - 1 } else { length + at }),
        })
    });
    r.rule("try_element_at", "any, any", |b, args| {
        b.with_mode(Mode::Legacy).call("element_at", args)
    });

    r.add("array_contains", "array<T>, T -> boolean?", |c| {
        c.map(|items: Items, wanted: Value| found(items.contains(&wanted), &items))
    });
    r.add("array_position", "array<T>, T -> long", |c| {
        c.map(|items: Items, wanted: Value| {
            items.iter().position(|it| *it == wanted).map_or(0, |at| at as i64 + 1)
        })
    });
    r.add("arrays_overlap", "array<T>, array<T> -> boolean?", |c| {
        c.map(|x: Items, y: Items| {
            let known: HashSet<_> = x.iter().filter(|it| !it.is_null()).collect();
            if x.is_empty() || y.is_empty() {
                Some(false)
            } else {
                found(y.iter().any(|it| known.contains(it)), x.iter().chain(&y))
            }
        })
    });
    r.add("array_max", "array<T> -> T?", |c| c.map(|items: Items| items.into_iter().max()));
    r.add("array_min", "array<T> -> T?", |c| {
        c.map(|items: Items| items.into_iter().filter(|it| !it.is_null()).min())
    });
    r.add("array_join", "array<string>, string -> string", |c| {
        c.map(|items: Items, mark: &str| {
            joined("array_join", &Vec::from_iter(items.iter().filter_map(Value::text)), mark)
        })
    });
    r.add("array_join", "array<string>, string, string -> string", |c| {
        c.map(|items: Items, mark: &str, null: &str| {
            let parts = Vec::from_iter(items.iter().map(|it| it.text().unwrap_or(null)));
            joined("array_join", &parts, mark)
        })
    });
    register_reshaping(r);
    register_sets(r);
}

fn register_reshaping(r: &mut Registry) {
    r.add("reverse", "array<T> -> $0", |c| {
        c.map(|items: Items| Value::from_iter(items.into_iter().rev()))
    });
    r.add("sort_array", "array<orderable>, boolean=true -> $0", |c| {
        c.map(|mut items: Items, ascends: bool| {
            items.sort_by(|x, y| if ascends { x.cmp(y) } else { y.cmp(x) });
            Value::List(items)
        })
    });
    r.add("array_sort", "array<orderable> -> $0", |c| {
        c.map(|mut items: Items| {
            items.sort_by(|x, y| (x.is_null(), x).cmp(&(y.is_null(), y)));
            Value::List(items)
        })
    });
    r.add("slice", "array<T>, int, int -> $0", |c| {
        c.map(|items: Items, start: i64, length: i64| {
            if start == 0 || length < 0 {
                return Err(bad_argument(
                    "slice",
                    "the start counts from 1, and the length must not be negative",
                ));
            }
            let skipped = if start > 0 { start - 1 } else { items.len() as i64 + start };
            Ok(Value::from_iter(items.into_iter().skip(skipped as usize).take(length as usize)))
        })
    });
    r.add("flatten", "array<array<T>> -> array<T>?", |c| {
        c.map(|arrays: Items| {
            (!arrays.contains(&Value::Null))
                .then(|| Value::from_iter(arrays.into_iter().flat_map(Value::into_items)))
        })
    });
    r.add("array_compact", "array<T> -> array<T!>", |c| {
        c.map(|items: Items| Value::from_iter(items.into_iter().filter(|it| !it.is_null())))
    });
    r.add("array_remove", "array<T>, T -> $0", |c| {
        c.map(|items: Items, gone: Value| {
            Value::from_iter(items.into_iter().filter(|it| *it != gone))
        })
    });
    r.define("array_append", "array<any>, any", "array_insert(a, -1, b)");
    r.define("array_prepend", "array<any>, any", "array_insert(a, 1, b)");
    r.typed(
        "array_insert",
        "array<T>, int, T",
        |_, args| Ok(args[0].ty.relaxed()),
        |c| {
            c.map(|mut items: Items, at: i64, item: Option<Value>| {
                let index = checked_elements("array_insert", at.abs())?
                    .checked_sub(1)
                    .ok_or_else(index_of_zero)?;
                let padding = vec![Value::Null; index.saturating_sub(items.len())];
                items = if at > 0 { [items, padding] } else { [padding, items] }.concat();
                items.insert(if at > 0 { index } else { items.len() - index }, item.into());
                Ok(Value::List(items))
            })
        },
    );
    let zipped = |_: &Builder, args: &mut Vec<Expr>| {
        let field = |(at, arg): (usize, &Expr)| {
            Field::new(
                arg.attr().map_or(at.to_string(), |it| it.name.to_string()),
                arg.ty.element(),
                true,
            )
        };
        Ok(Type::array(Type::record(args.iter().enumerate().map(field)), false))
    };
    r.typed("arrays_zip", "array<any>...", zipped, |c| {
        c.map_present(|arrays| {
            let longest = arrays.iter().map(|it| it.items().len()).max().unwrap_or(0);
            Ok((0..longest)
                .map(|at| Value::from_iter(arrays.iter().map(|it| it.items().get(at).cloned())))
                .collect())
        })
    });
}

fn register_sets(r: &mut Registry) {
    r.rule("array_distinct", "array<T>", |b, args| of_sets(b, "__distinct", args));
    r.rule("array_union", "array<T>, array<T>", |b, args| of_sets(b, "__union", args));
    r.rule("array_intersect", "array<T>, array<T>", |b, args| of_sets(b, "__intersect", args));
    r.rule("array_except", "array<T>, array<T>", |b, args| of_sets(b, "__except", args));
    r.add("__distinct", "array<T> -> $0", |c| c.map(distinct));
    r.add("__union", "array<T>, array<T> -> array<T>", |c| {
        c.map(|x: Items, y: Items| distinct([x, y].concat()))
    });
    r.add("__intersect", "array<T>, array<T> -> array<T>", |c| {
        c.map(|x: Items, y: Items| kept(x, y, true))
    });
    r.add("__except", "array<T>, array<T> -> $0", |c| {
        c.map(|x: Items, y: Items| kept(x, y, false))
    });
}

/// A set holds each element in its normal form, so -0.0 comes out as 0.0.
fn of_sets(b: &Builder, operation: &str, args: Vec<Expr>) -> Result<Expr> {
    b.call(operation, args.into_iter().map(|arg| b.key(arg)).collect::<Result<Vec<_>>>()?)
}

pub(super) fn distinct(items: Items) -> Value {
    kept(items, Vec::new(), false)
}

/// The distinct items that are among `others`, or those that are not.
fn kept(items: Items, others: Items, are_among: bool) -> Value {
    let (others, mut seen) = (HashSet::from_iter(others), HashSet::default());
    items
        .into_iter()
        .filter(|it| others.contains(it) == are_among && seen.insert(it.clone()))
        .collect()
}

/// Where nothing was found, a null might have been it.
fn found<'a>(is_found: bool, items: impl IntoIterator<Item = &'a Value>) -> Option<bool> {
    (is_found || !items.into_iter().any(Value::is_null)).then_some(is_found)
}

pub(super) fn index_of_zero() -> Error {
    runtime!(
        "INVALID_INDEX_OF_ZERO",
        "This index counts from 1, or back from -1, so it cannot be 0."
    )
}

fn outside(class: &str, at: i64, length: i64) -> Error {
    invalid!(
        class,
        "The index {at} is outside an array of {length} elements. Use get or try_element_at to get null instead."
    )
}

fn pick(c: &Call<'_>, position: fn(i64, i64) -> Result<i64>) -> Result<ArrayRef> {
    let (lists, wanted) = (c.args[0].as_list::<i32>(), Reader::<i64>::new(&c.args[1]));
    let indices =
        Call { args: Vec::new(), types: Vec::new(), ty: &Type::Int, ..*c }.fill(|row| {
            let (at, row) = (
                wanted.get(row)?,
                Some(row.min(lists.len() - 1)).filter(|row| lists.is_valid(*row))?,
            );
            let length = lists.value_length(row);
            Some(match position(at, length.into()) {
                Ok(at) => Ok(i64::from(lists.value_offsets()[row]) + at),
                Err(error) if c.env.mode == Mode::Ansi && error.kind() == ErrorKind::Invalid => {
                    Err(error.with("indexValue", at).with("arraySize", length))
                }
                Err(error) => Err(error),
            })
        })?;
    if lists.values().is_empty() {
        Ok(nulls(c.ty, c.rows))
    } else if lists.len() == c.rows {
        Ok(take(lists.values(), &indices, None)?)
    } else {
        // The rows share one constant array, so they may all copy the same wide element.
        let indices = arrow::compute::cast(&indices, &DataType::UInt32)?;
        sizes::take(lists.values(), indices.as_primitive(), c.rows)
    }
}

/// Each value's place in its list.
pub(super) fn positions(offsets: &OffsetBuffer<i32>) -> ArrayRef {
    Arc::new(arrow::array::Int32Array::from_iter_values(
        offsets.lengths().flat_map(|length| 0..length as i32),
    ))
}

pub(super) fn all_rows(count: usize) -> UInt32Array {
    UInt32Array::from_iter_values(0..count as u32)
}
