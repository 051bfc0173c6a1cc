//! Parses a JSON text once, if a projection picks several paths out of it.
//!
//! Each `get_json_object(text, path)` becomes a field of one call that finds all the paths, and
//! `EliminateCommonSubexpressions` then computes that call once. No answer changes, since a path
//! that is not found gives null and never an error.
//!
//! It does not apply to a path that varies, to a volatile text, or within a lambda.

use firesteel_functions::{Builder, Expr, ExprKind};
use firesteel_plan::Operator;
use firesteel_types::with_stack;
use foldhash::HashMap;

use crate::{Phase, Rule};

pub(super) const RULE: Rule = Rule::new("ShareJsonParses", Phase::Cost, |plan, context| {
    plan.walk_mut(&mut |op| {
        let Operator::Project(columns) = op else { return };
        let mut paths = PathsByText::default();
        columns.iter().for_each(|(_, expr)| collect(expr, &mut paths));
        paths.retain(|_, paths| paths.len() > 1);
        if !paths.is_empty() {
            columns.iter_mut().for_each(|(_, expr)| {
                expr.replace(&mut |part| shared(part, &paths, context.builder))
            });
        }
    });
});

/// For each JSON text, the distinct paths that are picked out of it.
type PathsByText = HashMap<Expr, Vec<Expr>>;

/// The text and the path of a call that this rule applies to.
fn text_and_path(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let [text, path] = &expr.args[..] else { return None };
    let applies = expr.function() == "get_json_object" && path.value().is_some();
    (applies && !text.is_volatile()).then_some((text, path))
}

fn collect(expr: &Expr, paths: &mut PathsByText) {
    if let Some((text, path)) = text_and_path(expr) {
        let known = paths.entry(text.clone()).or_default();
        if !known.contains(path) {
            known.push(path.clone());
        }
    } else if !matches!(expr.kind, ExprKind::Lambda(_)) {
        expr.args.iter().for_each(|arg| with_stack(|| collect(arg, paths)));
    }
}

/// The same value as `expr`, taken from the call that its text's paths share.
fn shared(expr: &Expr, paths: &PathsByText, builder: &Builder) -> Option<Expr> {
    let (text, path) = text_and_path(expr)?;
    let all = paths.get(text)?;
    let position = all.iter().position(|known| known == path)?;
    let mut args = vec![text.clone()];
    args.extend_from_slice(all);
    builder.field(builder.call("__json_paths", args).ok()?, position).ok()
}
