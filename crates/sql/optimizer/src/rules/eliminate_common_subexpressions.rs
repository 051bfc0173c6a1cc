//! Computes a costly expression once, if a projection has it several times.
//!
//! The expression becomes a column of its own, earlier in the same projection. If that column
//! fails, it is computed again wherever it is read, so a `CASE` around a use still guards it.
//!
//! An expression that occurs only in branches stays there, since few rows may reach those. So does
//! all of a volatile column, and whatever is within a lambda or reads a variable.

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_plan::Operator;
use firesteel_types::{Type, with_stack};
use foldhash::HashMap;

use crate::{Phase, Rule};

pub(super) const RULE: Rule = Rule::new("EliminateCommonSubexpressions", Phase::Cost, |plan, _| {
    plan.walk_mut(&mut |op| {
        if let Operator::Project(columns) = op {
            eliminate(columns);
        }
    });
});

/// Equal expressions get equal numbers, which saves comparing or hashing a tree more than once.
type ValueNumber = usize;

/// The parts of a projection's expressions, each with its number.
#[derive(Default)]
struct Numbering<'a> {
    numbers: HashMap<Shape<'a>, ValueNumber>,
    values: Vec<Occurrences>,
    /// The number of each part, by its address.
    number_of: HashMap<*const Expr, ValueNumber>,
}

#[derive(PartialEq, Eq, Hash)]
enum Shape<'a> {
    /// A part whose arguments are not looked at.
    Whole(&'a Expr),
    Step(&'a ExprKind, &'a Type, Vec<ValueNumber>),
}

#[derive(Default)]
struct Occurrences {
    count: usize,
    /// Whether every row computes one of them.
    is_unconditional: bool,
}

fn eliminate(columns: &mut Vec<(Attribute, Expr)>) {
    let mut numbering = Numbering::default();
    let candidates = || columns.iter().map(|(_, expr)| expr).filter(|expr| !expr.is_volatile());
    for expr in candidates() {
        numbering.number(expr);
    }
    candidates().for_each(|expr| numbering.count(expr, true));
    if !candidates().any(|expr| expr.has(&mut |part| numbering.repeated(part).is_some())) {
        return;
    }

    let mut rewritten = Vec::new();
    let mut computed = HashMap::default();
    for (attr, expr) in columns.iter() {
        let expr = numbering.rewrite(expr, &mut computed, &mut rewritten);
        rewritten.push((attr.clone(), expr));
    }
    *columns = rewritten;
}

/// The arguments that are computed in the same scope as `expr` itself.
fn visible_args(expr: &Expr) -> &[Expr] {
    match expr.kind {
        ExprKind::Lambda(_) => &[],
        ExprKind::Let(_) => &expr.args[..1],
        _ => &expr.args,
    }
}

impl<'a> Numbering<'a> {
    fn number(&mut self, expr: &'a Expr) -> ValueNumber {
        let visible = visible_args(expr);
        let shape = if visible.is_empty() {
            Shape::Whole(expr)
        } else {
            let mut args: Vec<_> =
                visible.iter().map(|arg| with_stack(|| self.number(arg))).collect();
            let hidden = &expr.args[visible.len()..];
            args.extend(hidden.iter().map(|arg| self.number_for(Shape::Whole(arg))));
            Shape::Step(&expr.kind, &expr.ty, args)
        };
        let number = self.number_for(shape);
        self.number_of.insert(expr, number);
        number
    }

    fn number_for(&mut self, shape: Shape<'a>) -> ValueNumber {
        *self.numbers.entry(shape).or_insert_with(|| {
            self.values.push(Occurrences::default());
            self.values.len() - 1
        })
    }

    fn count(&mut self, expr: &Expr, is_unconditional: bool) {
        let occurrences = &mut self.values[self.number_of[&std::ptr::from_ref(expr)]];
        let will_be_reused = occurrences.is_unconditional;
        occurrences.count += 1;
        occurrences.is_unconditional |= is_unconditional;
        if will_be_reused {
            return;
        }
        let has_branches =
            matches!(expr.kind, ExprKind::Case | ExprKind::Coalesce | ExprKind::And | ExprKind::Or);
        for (position, arg) in visible_args(expr).iter().enumerate() {
            with_stack(|| self.count(arg, is_unconditional && (position == 0 || !has_branches)));
        }
    }

    /// The number of `expr`, if it should become a column.
    fn repeated(&self, expr: &Expr) -> Option<ValueNumber> {
        let number = *self.number_of.get(&std::ptr::from_ref(expr))?;
        let Occurrences { count, is_unconditional } = self.values[number];
        let is_repeated = count > 1 && is_unconditional && !visible_args(expr).is_empty();
        (is_repeated && expr.is_worth_reusing() && !expr.is_constant()).then_some(number)
    }

    /// A copy of `expr` that reads its repeated parts from columns, which it adds to `columns`.
    fn rewrite(
        &self,
        expr: &Expr,
        computed: &mut HashMap<ValueNumber, Attribute>,
        columns: &mut Vec<(Attribute, Expr)>,
    ) -> Expr {
        let number = self.repeated(expr);
        if let Some(column) = number.and_then(|number| computed.get(&number)) {
            return column.expr();
        }
        let args = expr.args.iter().map(|arg| with_stack(|| self.rewrite(arg, computed, columns)));
        let copy = expr.with_args(args.collect());
        let Some(number) = number else { return copy };
        let column = Attribute::new("common", expr.ty.clone());
        computed.insert(number, column.clone());
        columns.push((column.clone(), copy));
        column.expr()
    }
}
