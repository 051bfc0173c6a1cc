//! How plans and errors show an expression.

use std::fmt;

use firesteel_types::with_stack;

use crate::calendar::Zone;
use crate::sharing::FIRST_VARIABLE_ID;
use crate::{Attribute, Expr, ExprKind};

impl fmt::Display for Attribute {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id.checked_sub(FIRST_VARIABLE_ID) {
            Some(number) => write!(out, "{}{number}", self.name),
            None => write!(out, "{:.60}#{}", self.name, self.id),
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args: Vec<_> = with_stack(|| self.args.iter().map(Self::to_string).collect());
        let name = self.function().trim_start_matches('_');
        match &self.kind {
            ExprKind::Column(attr) => attr.fmt(out),
            ExprKind::Literal(value) => {
                write!(out, "{:.80}", crate::cast::Printer::new(Zone::UTC).shown(value, &self.ty))
            }
            ExprKind::Call(..) if args.len() == 2 && !name.starts_with(char::is_alphabetic) => {
                write!(out, "({} {name} {})", args[0], args[1])
            }
            ExprKind::Call(..) => write!(out, "{name}({})", args.join(", ")),
            ExprKind::Cast(_) => write!(out, "cast({} as {})", args[0], self.ty),
            ExprKind::And => write!(out, "({})", args.join(" AND ")),
            ExprKind::Or => write!(out, "({})", args.join(" OR ")),
            ExprKind::In(keys) => write!(out, "{} IN {}", args[0], keys.describe(&self.args[0].ty)),
            ExprKind::Advisory => write!(out, "advisory({})", args[0]),
            ExprKind::Lambda(_) => write!(out, "lambda({})", args[0]),
            ExprKind::Let(variable) => write!(out, "let({variable} = {}, {})", args[0], args[1]),
            ExprKind::RuntimeFilter(id) => write!(out, "{} IN dynamic(#{id})", args[0]),
            ExprKind::RuntimeValue(id) => write!(out, "subquery(#{id})"),
            ExprKind::Case => write!(out, "case({})", args.join(", ")),
            ExprKind::Coalesce => write!(out, "coalesce({})", args.join(", ")),
            other => write!(out, "{other:?}({})", args.join(", ")),
        }
    }
}
