//! Encodes an expression as a flat list of its steps, each after its arguments.
//!
//! The codec limits how deeply a record may nest, and an expression can be much deeper than that.

use std::borrow::Cow;

use firesteel_types::{Type, with_stack};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Expr, ExprKind};

#[derive(Serialize, Deserialize)]
struct Step<'a> {
    kind: Cow<'a, ExprKind>,
    arg_count: usize,
    ty: Cow<'a, Type>,
    nullable: bool,
}

fn list_steps<'a>(expr: &'a Expr, steps: &mut Vec<Step<'a>>) {
    let Expr { kind, args, ty, nullable } = expr;
    args.iter().for_each(|arg| with_stack(|| list_steps(arg, steps)));
    let arg_count = args.len();
    steps.push(Step {
        kind: Cow::Borrowed(kind),
        arg_count,
        ty: Cow::Borrowed(ty),
        nullable: *nullable,
    });
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut steps = Vec::new();
        list_steps(self, &mut steps);
        steps.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let incomplete = || D::Error::custom("an encoded expression is incomplete");
        let mut built = Vec::new();
        for Step { kind, arg_count, ty, nullable } in Vec::<Step<'_>>::deserialize(deserializer)? {
            let first_arg = built.len().checked_sub(arg_count).ok_or_else(incomplete)?;
            let args = built.split_off(first_arg);
            built.push(Self { kind: kind.into_owned(), args, ty: ty.into_owned(), nullable });
        }
        built.pop().ok_or_else(incomplete)
    }
}
