//! Has a scan read only those fields of a struct that the query uses.
//!
//! It applies to a column that is only ever read through `column.field`, at any depth and within
//! arrays of structs too. Nothing can then tell that the other fields are missing. If anything reads
//! the struct whole, be it only to pass it on under another name, it keeps all its fields.

use std::collections::BTreeMap;

use firesteel_functions::{ColumnId, Expr, Meaning};
use firesteel_plan::{Operator, Plan};
use firesteel_types::{Field, Type, with_stack};
use foldhash::HashMap;

use crate::{Phase, Rule, RuleContext};

pub(super) const RULE: Rule = Rule::new("PruneNestedColumns", Phase::Cost, prune);

/// What a query uses of a value.
#[derive(Default)]
struct Usage {
    is_whole: bool,
    /// Otherwise, what it uses of each field, by the field's position.
    fields: BTreeMap<usize, Usage>,
}

type Usages = HashMap<ColumnId, Usage>;

fn prune(plan: &mut Plan, context: &mut RuleContext<'_>) {
    let mut usages = Usages::default();
    for node in plan.nodes() {
        if let Operator::Scan(scan) = &node.op
            && scan.table.is_columnar()
        {
            let nested = scan.columns.iter().filter(|column| fields_of(&column.attr.ty).is_some());
            usages.extend(nested.map(|column| (column.attr.id, Usage::default())));
        }
    }
    for column in context.output {
        usages.remove(&column.id);
    }
    if usages.is_empty() {
        return;
    }

    for node in plan.nodes() {
        for column in node.op.read_outside_exprs() {
            usages.remove(&column.id);
        }
        node.op.exprs().into_iter().for_each(|expr| note_usage(expr, &mut usages));
    }
    usages.retain(|_, usage| !usage.is_whole && !usage.fields.is_empty());
    plan.walk_mut(&mut |op| {
        for expr in op.exprs_mut() {
            rewrite(expr, &usages);
        }
        if let Operator::Scan(scan) = op {
            for column in &mut scan.columns {
                if let Some(usage) = usages.get(&column.attr.id) {
                    column.attr.ty = pruned(&column.attr.ty, usage);
                }
            }
        }
    });
}

/// The fields of a struct, or of an array's structs.
fn fields_of(ty: &Type) -> Option<&[Field]> {
    match ty {
        Type::Struct(fields) => Some(fields),
        Type::Array(element, _) if matches!(**element, Type::Struct(_)) => fields_of(element),
        _ => None,
    }
}

/// The position of the field that `expr` takes from its first argument, if that is what it does.
fn field_position(expr: &Expr) -> Option<usize> {
    let is_field = expr.meaning() == Some(Meaning::Field) && fields_of(&expr.args[0].ty).is_some();
    expr.args.get(1).filter(|_| is_field)?.value()?.int().map(|position| position as usize)
}

fn note_usage(expr: &Expr, usages: &mut Usages) {
    let mut path = Vec::new();
    let mut root = expr;
    while let Some(position) = field_position(root) {
        path.push(position);
        root = &root.args[0];
    }
    let Some(column) = root.attr() else {
        return root.args.iter().for_each(|arg| with_stack(|| note_usage(arg, usages)));
    };
    if let Some(usage) = usages.get_mut(&column.id) {
        let innermost = path
            .into_iter()
            .rfold(usage, |usage, position| usage.fields.entry(position).or_default());
        innermost.is_whole = true;
    }
}

fn pruned(ty: &Type, usage: &Usage) -> Type {
    match ty {
        _ if usage.is_whole => ty.clone(),
        Type::Array(element, has_nulls) => Type::array(pruned(element, usage), *has_nulls),
        Type::Struct(fields) => Type::record(usage.fields.iter().map(|(position, usage)| {
            let field = &fields[*position];
            Field { ty: pruned(&field.ty, usage), ..field.clone() }
        })),
        _ => ty.clone(),
    }
}

/// Gives each value in a chain of fields its pruned type, and each field its new position. If `expr`
/// is such a value, this gives what is used of it.
fn rewrite<'a>(expr: &mut Expr, usages: &'a Usages) -> Option<&'a Usage> {
    let usage = if let Some(column) = expr.attr() {
        let usage = usages.get(&column.id)?;
        let mut column = column.clone();
        column.ty = pruned(&column.ty, usage);
        *expr = column.expr().nullable(expr.nullable);
        return Some(usage);
    } else if let Some(position) = field_position(expr) {
        let whole = with_stack(|| rewrite(&mut expr.args[0], usages)).filter(|it| !it.is_whole)?;
        expr.args[1] = Expr::int(whole.fields.range(..position).count() as i64);
        &whole.fields[&position]
    } else {
        for arg in &mut expr.args {
            with_stack(|| rewrite(arg, usages));
        }
        return None;
    };
    expr.ty = pruned(&expr.ty, usage);
    Some(usage)
}
