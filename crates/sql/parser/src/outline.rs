//! A query's tree in brief, as `explain` shows it before any name is looked up.

use crate::ast::{Expr, Rel, Step};
use crate::command::Command;

impl Rel {
    /// A line about it, and its inputs.
    pub fn outline(&self) -> (String, Vec<&Self>) {
        let kind = |debugged: String| {
            debugged.chars().take_while(char::is_ascii_alphabetic).collect::<String>()
        };
        match self {
            Self::Frame(_, inner) | Self::Naming(_, inner) | Self::Parameters(_, inner) => {
                firesteel_types::with_stack(|| inner.outline())
            }
            Self::Table(name) => (format!("'UnresolvedRelation [{}]", name.join(", ")), Vec::new()),
            Self::Read(read) => (format!("'Read [{}]", read.paths.join(", ")), Vec::new()),
            Self::Function(call) => {
                (format!("'TableFunction {}{}", call.name, all(&call.args)), Vec::new())
            }
            Self::OneRow => ("OneRowRelation".into(), Vec::new()),
            Self::Command(command) => match &**command {
                Command::Insert(insert) => {
                    (format!("'InsertInto [{}]", insert.table.join(", ")), vec![&*insert.query])
                }
                Command::CreateTable(create) => (
                    format!("'CreateTable [{}]", create.name.join(", ")),
                    create.query.as_deref().into_iter().collect(),
                ),
                _ => ("'Command".into(), Vec::new()),
            },
            Self::Local(..) | Self::Values(_) | Self::Stored(_) => {
                ("LocalRelation".into(), Vec::new())
            }
            Self::With { tables, body, .. } => (
                "'With".into(),
                tables.iter().map(|(_, table)| &**table).chain([&**body]).collect(),
            ),
            Self::Select(select) => (
                format!(
                    "'{} {}",
                    if select.grouping.is_some() { "Aggregate" } else { "Project" },
                    all(&select.items)
                ),
                vec![&select.input],
            ),
            Self::Join(join) => (format!("'Join {:?}", join.kind), vec![&join.left, &join.right]),
            Self::Set { operator, left, right, .. } => {
                (format!("'{operator:?}"), vec![left, right])
            }
            Self::CoGroup([left, right], _) => ("'CoGroup".into(), vec![&left.0, &right.0]),
            Self::Then(input, Step::Filter(condition)) => {
                (format!("'Filter {}", brief(condition)), vec![input])
            }
            Self::Then(input, step) => (format!("'{}", kind(format!("{step:?}"))), vec![input]),
        }
    }
}

fn all(exprs: &[Expr]) -> String {
    format!("[{}]", Vec::from_iter(exprs.iter().map(brief)).join(", "))
}

fn brief(expr: &Expr) -> String {
    firesteel_types::with_stack(|| match expr {
        Expr::Literal(value, _) => value
            .text()
            .map(str::to_owned)
            .or(value.int().map(|it| it.to_string()))
            .unwrap_or_else(|| format!("{value:?}")),
        Expr::Column(name, _) => format!("'{}", name.join(".")),
        Expr::Star { .. } => "*".into(),
        Expr::Call(call) => format!("'{}{}", call.name, all(&call.args)),
        Expr::Alias(inner, names, _) => format!("{} AS {}", brief(inner), names.join(", ")),
        Expr::Cast(inner, ty, _) => format!("cast({} as {ty})", brief(inner)),
        _ => "…".into(),
    })
}
