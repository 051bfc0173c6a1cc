//! The two sides of a join, and the keys that pair them.

use firesteel_functions::{Attribute, Comparison, Expr};
use serde::{Deserialize, Serialize};

use crate::{ColumnSet, Plan};

/// One input of a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    /// The first input, whose rows a left, semi or anti join keeps.
    Left,
    /// The second input.
    Right,
}

impl Side {
    /// The other input.
    pub fn opposite(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }

    /// Its place among a join's inputs.
    pub fn index(self) -> usize {
        self as usize
    }
}

impl Plan {
    /// One input of a join.
    pub fn input(&self, side: Side) -> &Self {
        &self.inputs[side.index()]
    }

    /// One input of a join, to be changed.
    pub fn input_mut(&mut self, side: Side) -> &mut Self {
        &mut self.inputs[side.index()]
    }
}

/// Tells which input of a join a column comes from.
///
/// It lists only the columns of the smaller input, and takes any other for the larger one's. A
/// chain of joins therefore costs time in proportion to its length.
pub struct JoinSides {
    smaller: Side,
    smaller_columns: ColumnSet,
}

/// An equality between an expression of each side of a join.
pub struct JoinKey {
    /// The operand that reads the left input.
    pub left: Expr,
    /// The operand that reads the right input.
    pub right: Expr,
    /// Whether null equals null.
    pub matches_nulls: bool,
}

impl JoinKey {
    /// The operand that reads one side.
    pub fn of(&self, side: Side) -> &Expr {
        match side {
            Side::Left => &self.left,
            Side::Right => &self.right,
        }
    }
}

impl JoinSides {
    /// The sides of `join`.
    pub fn of(join: &Plan) -> Self {
        let is_left_smaller = join.input(Side::Left).size < join.input(Side::Right).size;
        let smaller = if is_left_smaller { Side::Left } else { Side::Right };
        Self { smaller, smaller_columns: join.input(smaller).output() }
    }

    /// The input that gives `attr`, which must be a column of one of them.
    pub fn side_of(&self, attr: &Attribute) -> Side {
        if self.smaller_columns.contains(&attr.id) { self.smaller } else { self.smaller.opposite() }
    }

    /// Whether `expr` reads no column of the other side.
    pub fn is_within(&self, expr: &Expr, side: Side) -> bool {
        !expr.reads(|attr| self.side_of(attr) != side)
    }

    /// Divides columns into those of the left input and those of the right.
    pub fn split(&self, mut columns: ColumnSet) -> (ColumnSet, ColumnSet) {
        let of_smaller = self.smaller_columns.iter().filter_map(|id| columns.take(id)).collect();
        match self.smaller {
            Side::Left => (of_smaller, columns),
            Side::Right => (columns, of_smaller),
        }
    }

    /// The key that `condition` is, if a hash join can use it.
    pub fn key(&self, condition: &Expr) -> Option<JoinKey> {
        if !condition.is_equality() || condition.is_volatile() {
            return None;
        }
        let [first, second] = &condition.args[..] else { return None };
        let is_key_of =
            |operand: &Expr, side| operand.reads(|_| true) && self.is_within(operand, side);
        let (left, right) = [(first, second), (second, first)]
            .into_iter()
            .find(|(left, right)| is_key_of(left, Side::Left) && is_key_of(right, Side::Right))?;
        let matches_nulls = condition.comparison() == Some(Comparison::NullSafeEqual);
        Some(JoinKey { left: left.clone(), right: right.clone(), matches_nulls })
    }
}
