//! Moves conditions into a join, and from there into its inputs.
//!
//! | Join | Conditions above it may go to | Its own may go to |
//! |---|---|---|
//! | Inner | Either side, or the join | Either side |
//! | Left, semi, anti | The left side | The right side |
//! | Full | Nowhere | Nowhere |
//!
//! A left join becomes an inner join if a condition above it drops the rows that it pads with nulls.
//! That may be the condition of an inner join that reads it.

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{JoinKey, JoinSides, Operator, Plan, Side};
use firesteel_types::{Origin, Type};
use foldhash::HashMap;

use super::conditions::{factored, implied, rejects_nulls, substituted, take_movable};
use super::defer::take_fallible_columns;
use super::push_into_inputs;

/// Applies the conditions that are `above` the join, and its own, as early as they can be.
pub(super) fn push_into_join(mut plan: Plan, mut above: Vec<Expr>, origin: &Origin) -> Plan {
    let sides = JoinSides::of(&plan);
    let Operator::Join { kind, conditions, mark } = &mut plan.op else {
        unreachable!("the caller has seen a join")
    };
    let is_padded = |attr: &Attribute| sides.side_of(attr) == Side::Right;
    if *kind == JoinKind::Left && above.iter().any(|condition| rejects_nulls(condition, &is_padded))
    {
        *kind = JoinKind::Inner;
    }
    let kind = *kind;
    let mut own: Vec<Expr> = std::mem::take(conditions).into_iter().flat_map(factored).collect();
    let inputs = Inputs { sides, mark: mark.clone() };

    let mut left = Vec::new();
    let mut right = Vec::new();
    if kind == JoinKind::Inner {
        own.append(&mut above);
        for side in [Side::Left, Side::Right] {
            inputs.drop_padded_rows(side, plan.input_mut(side), &own);
        }
        left = inputs.take_for(Side::Left, &mut own, true);
    } else if kind != JoinKind::Full {
        let drops_left_rows = kind != JoinKind::Left && inputs.mark.is_none();
        left = inputs.take_for(Side::Left, &mut above, drops_left_rows);
    }
    if kind != JoinKind::Full {
        right = inputs.take_for(Side::Right, &mut own, true);
        for key in own.iter().filter_map(|condition| inputs.sides.key(condition)) {
            copy_across(&key, Side::Left, &left, &mut right);
            if kind == JoinKind::Inner {
                copy_across(&key, Side::Right, &right, &mut left);
            }
        }
    }

    let origin_below = origin.or(&plan.origin);
    let mut plan = push_into_inputs(plan, vec![left, right], &origin_below);
    let projection_origin = plan.input(Side::Left).origin.clone();
    let mut deferred = Vec::new();
    if matches!(kind, JoinKind::Semi | JoinKind::Anti) && inputs.mark.is_none() {
        deferred = take_fallible_columns(plan.input_mut(Side::Left), own.iter().chain(&above));
    }
    plan.op = Operator::Join { kind, conditions: own, mark: inputs.mark };
    plan.then_from(Operator::Filter(above), origin)
        .then_from(Operator::Project(deferred), &projection_origin)
}

struct Inputs {
    sides: JoinSides,
    /// A column of the join itself, which neither input has.
    mark: Option<Attribute>,
}

impl Inputs {
    /// Makes `input` an inner join, if it is a left one whose padded rows all fail `conditions`.
    fn drop_padded_rows(&self, side: Side, input: &mut Plan, conditions: &[Expr]) {
        if !matches!(input.op, Operator::Join { kind: JoinKind::Left, .. }) {
            return;
        }
        let own_sides = JoinSides::of(input);
        let is_padded = |attr: &Attribute| {
            self.sides.side_of(attr) == side && own_sides.side_of(attr) == Side::Right
        };
        if conditions.iter().any(|condition| rejects_nulls(condition, &is_padded))
            && let Operator::Join { kind, .. } = &mut input.op
        {
            *kind = JoinKind::Inner;
        }
    }

    /// Takes the conditions that can go into one input. The join guards them if it `drops_rows` of
    /// that input.
    fn take_for(&self, side: Side, conditions: &mut Vec<Expr>, drops_rows: bool) -> Vec<Expr> {
        let is_elsewhere =
            |attr: &Attribute| self.sides.side_of(attr) != side || self.mark.as_ref() == Some(attr);
        let can_move =
            |condition: &Expr| !condition.reads(is_elsewhere) && !condition.is_volatile();

        // In `FROM a, b, c WHERE a.x = b.y + 1`, the condition has to become a key of the join of
        // `a` and `b`, although it may fail. An advisory copy could not be a key.
        let is_fallible_key = |condition: &mut Expr| {
            let equates_columns = condition.is_equality()
                && condition.args.iter().all(|operand| operand.reads(|_| true));
            equates_columns && condition.may_fail() && can_move(condition)
        };
        let mut keys: Vec<Expr> = conditions.extract_if(.., is_fallible_key).collect();
        let mut moved = take_movable(conditions, drops_rows, |condition| {
            can_move(condition).then(|| condition.clone())
        });
        moved.append(&mut keys);
        moved.extend(conditions.iter().filter_map(|condition| implied(condition, &can_move)));
        moved
    }
}

/// What is `known` of one side's key holds for the other's too, so it is added to `others`.
fn copy_across(key: &JoinKey, from: Side, known: &[Expr], others: &mut Vec<Expr>) {
    let partner = key.of(from.opposite());
    let (Some(column), Some(_)) = (key.of(from).attr(), partner.attr()) else { return };
    // The zeros of either sign are equal as keys, but a condition can tell them apart.
    if column.ty.holds(Type::is_floating) {
        return;
    }
    let replacement = HashMap::from_iter([(column, partner)]);
    for condition in known {
        let is_about_the_key = condition.reads(|_| true) && !condition.reads(|attr| attr != column);
        if is_about_the_key
            && !condition.may_fail()
            && let Some(copy) = substituted(condition, &replacement)
            && !others.contains(&copy)
        {
            others.push(copy);
        }
    }
}
