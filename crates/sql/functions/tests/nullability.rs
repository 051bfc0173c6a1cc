//! A schema must never promise that a value is not null when it can be: clients refuse such a
//! result, and the resolver drops null checks on the strength of it.
//!
//! Every function is called with awkward constants. `DRAWS=2000` tries more calls of each.

use std::collections::BTreeMap;

use firesteel_functions::registry::{self, Role};
use firesteel_functions::{Builder, Env, Expr, ExprKind, Settings};
use firesteel_types::{Type, Value};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const MOST_ARGUMENTS: usize = 7;
const CONSTANTS: [&str; 32] = [
    "null",
    "0",
    "1",
    "-3",
    "40",
    "9223372036854775807L",
    "99999999999999999999999999999999999999",
    "9.9",
    "-1D",
    "double('NaN')",
    "true",
    "''",
    "'x'",
    "'12'",
    "'$.a'",
    "'{\"a\": null}'",
    "'a int'",
    "'yyyy'",
    "X'FF'",
    "date'2020-02-29'",
    "timestamp'2020-02-29 01:02:03'",
    "interval 1 day",
    "interval 1 month",
    "array(1, 2)",
    "array(1, null)",
    "array('x')",
    "array()",
    "array(array(1), null)",
    "array(named_struct('a', 1, 'b', int(null)), null)",
    "map('a', 1)",
    "map('a', null)",
    "parse_json('null')",
];

fn builder(ansi: bool) -> Builder {
    Builder::new(Env::new(Settings {
        ansi,
        zone: "UTC".into(),
        is_case_sensitive: false,
        last_key_wins: false,
        null_has_a_size: !ansi,
        corrupt_record_column: "_corrupt_record".into(),
        ignores_null_fields: true,
    }))
}

/// Whether it has a null, at any depth, where its type allows none.
fn has_forbidden_null(value: &Value, ty: &Type, nullable: bool) -> bool {
    let mut items = value.items().iter();
    match ty {
        _ if value.is_null() => !nullable,
        Type::Array(..) => items.any(|it| has_forbidden_null(it, &ty.element(), ty.has_nulls())),
        Type::Map(..) => items.any(|entry| has_forbidden_null(entry, &ty.element(), false)),
        _ => items
            .zip(ty.fields())
            .any(|(it, field)| has_forbidden_null(it, &field.ty, field.nullable)),
    }
}

/// An aggregate is tried on no rows, for which its primitives give null.
fn breaks_its_promise(mut call: Expr) -> bool {
    let (ty, nullable) = (call.ty.clone(), call.nullable);
    call.replace(&mut |part| {
        matches!(part.kind, ExprKind::Aggregate { .. }).then(|| Expr::null(part.ty.clone()))
    });
    call.evaluate_once().is_ok_and(|value| has_forbidden_null(&value, &ty, nullable))
}

#[test]
fn no_function_gives_a_null_that_its_schema_forbids() {
    let draws = std::env::var("DRAWS").map_or(100, |count| count.parse().unwrap());
    let mut random = StdRng::seed_from_u64(1);
    let mut broken = BTreeMap::new();
    for ansi in [true, false] {
        let builder = builder(ansi);
        let constants = CONSTANTS.map(|sql| (sql, builder.expand(sql, &[]).unwrap()));
        for (name, _) in registry::functions() {
            if registry::role(name) == Some(Role::Window) {
                continue;
            }
            let takes = |count: &usize| {
                let call = builder.call(name, vec![Expr::null(Type::Null); *count]);
                !call.is_err_and(|error| error.class().starts_with("WRONG_NUM_ARGS"))
            };
            let counts = Vec::from_iter((1..=MOST_ARGUMENTS).filter(takes));
            for _ in 0..draws {
                let Some(count) = counts.choose(&mut random) else { break };
                // Arguments often have one type, so a few constants are drawn and then reused.
                let kinds = random.random_range(1..=3);
                let few = Vec::from_iter(constants.sample(&mut random, kinds));
                let args = Vec::from_iter((0..*count).map(|_| *few.choose(&mut random).unwrap()));
                let call = builder.call(name, Vec::from_iter(args.iter().map(|it| it.1.clone())));
                if call.is_ok_and(breaks_its_promise) {
                    let texts = Vec::from_iter(args.iter().map(|it| it.0)).join(", ");
                    broken.entry((name, ansi)).or_insert(texts);
                }
            }
        }
    }
    assert!(broken.is_empty(), "by function and ANSI mode: {broken:#?}");
}

#[test]
fn no_cast_gives_a_null_that_its_schema_forbids() {
    let types = "boolean tinyint int bigint float decimal(2,1) decimal(38,0) string binary date \
        timestamp timestamp_ntz variant array<int> array<date> map<int,int>";
    let mut broken = Vec::new();
    for ansi in [true, false] {
        let builder = builder(ansi);
        for sql in CONSTANTS {
            let value = builder.expand(sql, &[]).unwrap();
            for name in types.split_whitespace() {
                let ty = firesteel_parser::parse_type(name).unwrap();
                if builder.cast(value.clone(), &ty).is_ok_and(breaks_its_promise) {
                    broken.push((sql, name, ansi));
                }
            }
        }
    }
    assert!(broken.is_empty(), "by value, type and ANSI mode: {broken:#?}");
}
