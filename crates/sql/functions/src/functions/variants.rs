//! Variants: reading, taking apart and editing.

use arrow::array::ArrayRef;
use firesteel_parser::ast::Mode;
use firesteel_parser::parse_type_or_schema;
use firesteel_types::{Result, Type, Value, runtime};

use crate::formats::tree::{Leniency, PathStep, Tree, parse_path};
use crate::formats::variant::{decode, decode_at, encode, from_typed, to_typed, type_of};
use crate::kernel::{Call, Memo};
use crate::properties::Cost;
use crate::registry::Registry;
use crate::{Builder, Expr, child};

/// How far past an array's end an edit may reach.
const MOST_PADDING: usize = 1 << 24;

pub(super) fn register(r: &mut Registry) {
    r.add("parse_json", "string -> variant", |c| {
        c.map(|text: &str| {
            encode(&Tree::parse(text, Leniency::default()).ok_or_else(|| {
                runtime!(
                    "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
                    "'{text:.200}' is not JSON."
                )
            })?)
        })
    })
    .costs(Cost::High);
    r.add("to_variant_object", "any -> variant", |c| {
        c.map(|value: Value| encode(&from_typed(value, c.types[0])?))
    });
    r.add("is_variant_null", "variant -> boolean!", |c| {
        c.map(|it: Option<Value>| it.map_or(Ok(false), |it| Ok(decode(&it)? == Tree::Null)))
    });
    r.add("is_valid_variant", "variant -> boolean", |c| c.map(|it: Value| decode(&it).is_ok()));
    r.add("schema_of_variant", "variant -> string", |c| {
        c.map(|it: Value| Ok(described(&type_of(&decode(&it)?))))
    });
    r.add("__schema_of_variants", "array<variant> -> string", |c| {
        c.map(|all: Vec<Value>| {
            Ok(described(
                &type_of(&Tree::Array(all.iter().map(decode).collect::<Result<_>>()?)).element(),
            ))
        })
    });
    let typing = |b: &Builder, args: &mut Vec<Expr>| {
        parse_type_or_schema(&b.constant_text("The type", &args[2])?).map(|ty| ty.relaxed())
    };
    r.typed("variant_get", "variant, string, string~'variant' -> ?", typing, |c| {
        let (zone, mut steps) = (c.env.zone()?, Memo::new(parse_path));
        let env = c.env.with_mode(if c.env.mode == Mode::Try { Mode::Try } else { Mode::Ansi });
        let values = child(&c.args[0], 0)?;
        let metadata = child(&c.args[0], 1)?;
        let in_parts = c.with_args(vec![values, metadata, c.args[1].clone()]);
        in_parts.map(|value: &[u8], metadata: &[u8], path: &str| {
            let found = decode_at(value, metadata, steps.get(path)?)?;
            found.map(|found| to_typed(&found, c.ty, &env, &zone)).transpose()
        })
    });

    r.add("variant_delete", "variant, string... -> variant", |c| {
        c.map_all(|all| {
            let mut tree = if all[0].is_null() { return Ok(Value::Null) } else { decode(&all[0])? };
            for path in all[1..].iter().filter_map(Value::text) {
                let steps = parse_path(path)?;
                let (last, leading) = steps.split_last().ok_or_else(|| wrong_shape(path))?;
                match (find(&mut tree, leading), last) {
                    (Some(Tree::Object(fields)), PathStep::Field(name)) => {
                        fields.retain(|(found, _)| found != name)
                    }
                    (Some(Tree::Array(items)), PathStep::Index(at)) if *at < items.len() => {
                        drop(items.remove(*at))
                    }
                    _ => {}
                }
            }
            encode(&tree)
        })
    });
    r.add("variant_insert", "variant, string, any -> variant", |c| {
        edit(c, |tree, steps, value, _| place(tree, steps, value, true))
    });
    r.add("variant_set", "variant, string, any, boolean=true -> variant", |c| {
        edit(c, |tree, steps, value, creates| {
            (!creates && find(tree, steps).is_none()) || place(tree, steps, value, false)
        })
    });
    r.add("variant_array_append", "variant, string, any -> variant", |c| {
        edit(c, |tree, steps, value, _| match find(tree, steps) {
            Some(Tree::Array(items)) => {
                items.push(value);
                true
            }
            other => other.is_none(),
        })
    });
    r.add("variant_strip_nulls", "variant, boolean=true -> variant", |c| {
        c.map(|it: Value, in_arrays: bool| encode(&without_nulls(decode(&it)?, in_arrays)))
    });
    r.tries("try_parse_json try_variant_get try_variant_insert try_variant_set try_variant_array_append");
}

fn described(ty: &Type) -> String {
    ty.sql().replace("STRUCT<", "OBJECT<")
}

fn wrong_shape(path: &str) -> firesteel_types::Error {
    runtime!(
        "VARIANT_PATH_TYPE_MISMATCH",
        "A variant cannot be changed at {path}: something else is there."
    )
}

fn find<'a, 'b>(tree: &'a mut Tree<'b>, steps: &[PathStep]) -> Option<&'a mut Tree<'b>> {
    steps.iter().try_fold(tree, |tree, step| match (tree, step) {
        (Tree::Object(fields), PathStep::Field(name)) => {
            fields.iter_mut().find(|(found, _)| found == name).map(|(_, value)| value)
        }
        (Tree::Array(items), PathStep::Index(at)) => items.get_mut(*at),
        _ => None,
    })
}

/// `change` also gets the fourth argument, and says whether it could be done.
fn edit(
    c: &Call<'_>,
    change: fn(&mut Tree<'static>, &[PathStep], Tree<'static>, bool) -> bool,
) -> Result<ArrayRef> {
    c.map_present(|all| {
        let (mut tree, path, value) = (
            decode(&all[0])?,
            all[1].text().unwrap_or(""),
            from_typed(all[2].clone(), c.types[2])?,
        );
        if change(&mut tree, &parse_path(path)?, value, all.get(3).is_some_and(Value::is_true)) {
            encode(&tree)
        } else {
            Err(wrong_shape(path))
        }
    })
}

/// Makes whatever is missing on the way.
fn place<'a>(tree: &mut Tree<'a>, steps: &[PathStep], value: Tree<'a>, inserts: bool) -> bool {
    let Some((step, rest)) = steps.split_first() else {
        *tree = value;
        return !inserts;
    };
    let empty = || {
        if matches!(rest.first(), Some(PathStep::Field(_))) {
            Tree::Object(Vec::new())
        } else {
            Tree::Array(Vec::new())
        }
    };
    let (inner, is_new) = match (tree, step) {
        (Tree::Object(fields), PathStep::Field(name)) => {
            let known = fields.iter().position(|(found, _)| found == name);
            fields.extend(known.is_none().then(|| (name.clone().into(), empty())));
            let at = known.unwrap_or(fields.len() - 1);
            (&mut fields[at].1, known.is_none())
        }
        (Tree::Array(items), PathStep::Index(at @ ..MOST_PADDING)) => {
            let is_new = *at >= items.len() || (inserts && rest.is_empty());
            if is_new {
                items.resize(items.len().max(*at), Tree::Null);
                items.insert(*at, empty());
            }
            (&mut items[*at], is_new)
        }
        _ => return false,
    };
    place(inner, rest, value, inserts && !is_new)
}

fn without_nulls(tree: Tree<'_>, in_arrays: bool) -> Tree<'_> {
    firesteel_types::with_stack(|| match tree {
        Tree::Array(items) => Tree::Array(
            items
                .into_iter()
                .filter(|it| !in_arrays || *it != Tree::Null)
                .map(|it| without_nulls(it, in_arrays))
                .collect(),
        ),
        Tree::Object(fields) => Tree::Object(
            fields
                .into_iter()
                .filter(|(_, it)| *it != Tree::Null)
                .map(|(name, it)| (name, without_nulls(it, in_arrays)))
                .collect(),
        ),
        other => other,
    })
}
