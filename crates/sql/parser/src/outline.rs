//! An unresolved tree in brief, for the "Parsed Logical Plan" of `EXPLAIN EXTENDED`.
//!
//! As in Spark, a leading apostrophe marks what has not been resolved.

use firesteel_types::{Value, with_stack};

use crate::ast::{Expr, Rel, Step};
use crate::command::Command;

impl Rel {
    /// One line that describes this relation, and the inputs to show beneath it.
    pub fn outline(&self) -> (String, Vec<&Self>) {
        let leaf = |line: String| (line, Vec::new());
        match self {
            Self::Frame(_, inner) | Self::Naming(_, inner) | Self::Parameters(_, inner) => {
                with_stack(|| inner.outline())
            }
            Self::Table(name) | Self::Versioned(name, _) => {
                leaf(format!("'UnresolvedRelation [{}]", name.join(", ")))
            }
            Self::Read(read) => leaf(format!("'Read [{}]", read.paths.join(", "))),
            Self::Function(call) => {
                leaf(format!("'TableFunction {}{}", call.name, outline_list(&call.args)))
            }
            Self::OneRow => leaf("OneRowRelation".into()),
            Self::Local(..) | Self::Values(_) | Self::Stored(_) => leaf("LocalRelation".into()),
            Self::Command(command) => outline_command(command),
            Self::With { tables, body, .. } => {
                let definitions = tables.iter().map(|(_, query)| query.as_ref());
                ("'With".into(), definitions.chain([body.as_ref()]).collect())
            }
            Self::Select(select) => {
                let operator = if select.grouping.is_some() { "Aggregate" } else { "Project" };
                (format!("'{operator} {}", outline_list(&select.items)), vec![&select.input])
            }
            Self::Join(join) => (format!("'Join {:?}", join.kind), vec![&join.left, &join.right]),
            Self::Set { operator, left, right, .. } => {
                (format!("'{operator:?}"), vec![left, right])
            }
            Self::CoGroup([(left, _), (right, _)], _) => ("'CoGroup".into(), vec![left, right]),
            Self::Then(input, Step::Filter(condition)) => {
                (format!("'Filter {}", outline_expression(condition)), vec![input])
            }
            Self::Then(input, step) => (format!("'{}", variant_name(step)), vec![input]),
        }
    }
}

fn outline_command(command: &Command) -> (String, Vec<&Rel>) {
    match command {
        Command::Insert(insert) => {
            (format!("'InsertInto [{}]", insert.table.join(", ")), vec![&insert.query])
        }
        Command::CreateTable(create) => {
            let inputs = create.query.as_deref().into_iter().collect();
            (format!("'CreateTable [{}]", create.name.join(", ")), inputs)
        }
        _ => ("'Command".into(), Vec::new()),
    }
}

fn variant_name(step: &Step) -> String {
    format!("{step:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

fn outline_list(exprs: &[Expr]) -> String {
    let outlines: Vec<String> = exprs.iter().map(outline_expression).collect();
    format!("[{}]", outlines.join(", "))
}

fn outline_expression(expr: &Expr) -> String {
    with_stack(|| match expr {
        Expr::Literal(Value::Text(text), _) => text.clone(),
        Expr::Literal(Value::Int(number), _) => number.to_string(),
        Expr::Literal(value, _) => format!("{value:?}"),
        Expr::Column(name, _) => format!("'{}", name.join(".")),
        Expr::Star { .. } => "*".into(),
        Expr::Call(call) => format!("'{}{}", call.name, outline_list(&call.args)),
        Expr::Alias(inner, names, _) => {
            format!("{} AS {}", outline_expression(inner), names.join(", "))
        }
        Expr::Cast(inner, ty, _) => format!("cast({} as {ty})", outline_expression(inner)),
        _ => "…".into(),
    })
}
