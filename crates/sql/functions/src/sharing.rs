//! Computes an argument once, however often the function that takes it reads it.
//!
//! `nullif(a, b)` stands for `if(a = b, null, a)`. Copying `a` would double the expression at each
//! level of nesting, and would draw `rand()` twice. So a costly or volatile `a` is bound to a
//! variable by an [`ExprKind::Let`].

use firesteel_types::Result;

use crate::{Attribute, Builder, ColumnId, Expr, ExprKind};

/// Variables take their ids from here upwards, far from those of columns.
///
/// An id depends only on the variables within the arguments. So two copies of one expression are
/// equal, which `GROUP BY` needs in order to find its keys among the selected items.
pub(crate) const FIRST_VARIABLE_ID: ColumnId = 1 << 63;

/// Kernels are quicker with a constant argument than with a variable, so a small one is copied.
const LARGEST_COPIED_CONSTANT: usize = 64;

impl Builder {
    /// Calls `build` with `args`, of which it may read several times those that `is_repeated`
    /// picks by position. Each of those is computed once for a row.
    pub fn sharing(
        &self,
        args: Vec<Expr>,
        is_repeated: impl Fn(usize) -> bool,
        build: impl Fn(Vec<Expr>) -> Result<Expr>,
    ) -> Result<Expr> {
        let repeated = (0..args.len()).filter(|position| is_repeated(*position));
        let bound: Vec<usize> = repeated.filter(|at| needs_variable(&args[*at])).collect();
        if bound.is_empty() {
            return build(args);
        }

        let mut stand_ins = args;
        let mut bindings = Vec::new();
        for (position, id) in bound.iter().zip(unused_variable_id(&stand_ins)..) {
            let arg = &mut stand_ins[*position];
            let variable = Attribute { id, name: "value".into(), ty: arg.ty.clone() };
            let stand_in = variable.expr().nullable(arg.nullable);
            bindings.push((variable, std::mem::replace(arg, stand_in)));
        }
        match build(stand_ins.clone()) {
            Ok(body) if !has_aggregate(&body) => Ok(bindings.into_iter().rfold(body, bind)),
            // An aggregate's arguments are computed by another operator, which has no variables.
            // An error may be a demand for a constant, and should show what the user wrote anyway.
            _ => {
                for (position, (_, value)) in bound.into_iter().zip(bindings) {
                    stand_ins[position] = value;
                }
                build(stand_ins)
            }
        }
    }
}

fn needs_variable(arg: &Expr) -> bool {
    if matches!(arg.kind, ExprKind::Lambda(_)) || has_aggregate(arg) {
        return false;
    }
    if arg.is_constant() {
        return arg.size() > LARGEST_COPIED_CONSTANT;
    }
    arg.is_volatile() || arg.is_worth_reusing()
}

fn has_aggregate(expr: &Expr) -> bool {
    expr.has(&mut |part| matches!(part.kind, ExprKind::Aggregate { .. } | ExprKind::Window(_)))
}

fn unused_variable_id(args: &[Expr]) -> ColumnId {
    let mut unused = FIRST_VARIABLE_ID;
    for arg in args {
        arg.each_part(&mut |part| {
            if let ExprKind::Let(variable) | ExprKind::Column(variable) = &part.kind {
                unused = unused.max(variable.id + 1);
            }
        });
    }
    unused
}

fn bind(body: Expr, (variable, value): (Attribute, Expr)) -> Expr {
    let ty = body.ty.clone();
    let nullable = body.nullable;
    Expr::new(ExprKind::Let(variable), vec![value, body], ty).nullable(nullable)
}
