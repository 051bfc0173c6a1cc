//! What the optimizer may assume about a function, and so about an expression.
//!
//! Each function's entry in the registry declares its [`Properties`]. The defaults are always safe:
//! a function that declares nothing may fail, and may give a value for null arguments.

use firesteel_types::{MAX_PRECISION, Type, Value, with_stack};

use crate::{Expr, ExprKind, cast, physical, sizes};

/// What a function's registry entry declares about it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Properties {
    is_strict: bool,
    failure: Failure,
    cost: Cost,
    meaning: Option<Meaning>,
}

/// When some row can make a function raise an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Failure {
    #[default]
    Possible,
    Never,
    /// It overflows, unless its type has room for every result.
    OnOverflow,
    /// The same, and it also fails if its second argument is zero.
    OnOverflowOrZero,
    /// Only a malformed second argument fails. A constant one does so for every row, so no guard
    /// could have helped.
    UnlessPatternIsConstant,
}

/// Roughly what a function takes for each row, in additions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cost {
    /// A tight loop over fixed-width values.
    Low = 1,
    #[default]
    Medium = 4,
    /// It parses a document, or runs a regular expression or a digest.
    High = 32,
}

/// The functions that rules and estimates reason about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// It compares its two arguments.
    Comparison(Comparison),
    /// `NOT`.
    Not,
    /// `IS NULL`.
    IsNull,
    /// `IS NOT NULL`.
    IsNotNull,
    /// It tests text against a pattern or a part, as `LIKE` does.
    TextMatch,
    /// It takes from a struct, or from an array's structs, the field that its second argument numbers.
    Field,
    /// The time at which the query runs.
    CurrentTime,
}

/// An operator that compares two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `=`.
    Equal,
    /// `<=>`, for which null equals null.
    NullSafeEqual,
    /// `<`.
    Less,
    /// `<=`.
    LessOrEqual,
    /// `>`.
    Greater,
    /// `>=`.
    GreaterOrEqual,
}

impl Comparison {
    /// Whether it is `=` or `<=>`, and so can be the key of a hash join.
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NullSafeEqual)
    }

    /// The operator that means the same once its operands have been swapped.
    pub fn swapped(self) -> Self {
        match self {
            Self::Equal | Self::NullSafeEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }
}

impl Properties {
    /// Declares that the result is null whenever an argument is.
    pub(crate) fn strict(&mut self) -> &mut Self {
        self.is_strict = true;
        self
    }

    /// Declares that no row can make the function fail.
    pub(crate) fn infallible(&mut self) -> &mut Self {
        self.fails(Failure::Never)
    }

    pub(crate) fn fails(&mut self, failure: Failure) -> &mut Self {
        self.failure = failure;
        self
    }

    pub(crate) fn costs(&mut self, cost: Cost) -> &mut Self {
        self.cost = cost;
        self
    }

    pub(crate) fn means(&mut self, meaning: Meaning) -> &mut Self {
        self.meaning = Some(meaning);
        self
    }

    /// Declares all that follows from being this comparison.
    pub(crate) fn compares(&mut self, comparison: Comparison) -> &mut Self {
        self.is_strict = comparison != Comparison::NullSafeEqual;
        self.infallible().costs(Cost::Low).means(Meaning::Comparison(comparison))
    }
}

/// An expression that costs less than this is computed again, since naming its value saves nothing.
const LEAST_COST_TO_REUSE: usize = Cost::Medium as usize;

impl Expr {
    fn properties(&self) -> Option<&'static Properties> {
        match &self.kind {
            ExprKind::Call(function, _) => Some(&function.overload().properties),
            _ => None,
        }
    }

    /// What it does, if it calls one of the functions that the optimizer reasons about.
    pub fn meaning(&self) -> Option<Meaning> {
        self.properties()?.meaning
    }

    /// Its operator, if it compares its two arguments.
    pub fn comparison(&self) -> Option<Comparison> {
        match self.meaning()? {
            Meaning::Comparison(comparison) => Some(comparison),
            _ => None,
        }
    }

    /// Whether it is `a = b` or `a <=> b`.
    pub fn is_equality(&self) -> bool {
        self.comparison().is_some_and(Comparison::is_equality)
    }

    /// Whether it is null whenever one of its arguments is.
    pub fn is_strict(&self) -> bool {
        match &self.kind {
            ExprKind::Cast(_) | ExprKind::In(_) => true,
            _ => self.properties().is_some_and(|properties| properties.is_strict),
        }
    }

    /// Whether it depends on where a row is, and not only on the row's values.
    pub fn is_volatile(&self) -> bool {
        self.has(&mut Self::calls_volatile_function)
    }

    /// Whether its outermost step is volatile, whatever its arguments are.
    pub fn calls_volatile_function(&self) -> bool {
        matches!(&self.kind, ExprKind::Call(function, _) if function.is_volatile())
    }

    /// Whether it can be computed now, without a row.
    pub fn is_constant(&self) -> bool {
        let mut is_known_later = |part: &Self| {
            part.calls_volatile_function()
                || matches!(
                    part.kind,
                    ExprKind::Aggregate { .. }
                        | ExprKind::Window(_)
                        | ExprKind::RuntimeFilter(_)
                        | ExprKind::RuntimeValue(_)
                )
        };
        !self.reads(|_| true) && !self.has(&mut is_known_later)
    }

    /// Whether it only saves work, so that the result is the same without it.
    pub fn is_advisory(&self) -> bool {
        match &self.kind {
            ExprKind::In(keys) => keys.is_optional,
            ExprKind::Advisory | ExprKind::RuntimeFilter(_) => true,
            _ => false,
        }
    }

    /// False only if no row can make it fail, so that it may run before the conditions that guard it.
    pub fn may_fail(&self) -> bool {
        if self.is_advisory() {
            return false;
        }
        self.outermost_step_may_fail() || with_stack(|| self.args.iter().any(Self::may_fail))
    }

    fn outermost_step_may_fail(&self) -> bool {
        if let ExprKind::Cast(env) = &self.kind {
            return cast::may_fail(&self.args[0].ty, &self.ty, env.mode);
        }
        match self.properties().map_or(Failure::Never, |properties| properties.failure) {
            Failure::Possible => true,
            Failure::Never => false,
            Failure::OnOverflow => may_overflow(&self.ty),
            Failure::OnOverflowOrZero => may_overflow(&self.ty) || may_be_zero(&self.args[1]),
            Failure::UnlessPatternIsConstant => self.args[1].value().is_none(),
        }
    }

    /// Roughly what its outermost step takes for each row, in additions.
    pub fn own_cost(&self) -> usize {
        match &self.kind {
            ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::RuntimeValue(_) => 0,
            ExprKind::Cast(_) => 2 * Cost::Low as usize,
            ExprKind::Case | ExprKind::Coalesce => Cost::Medium as usize,
            _ => self.properties().map_or(Cost::Low, |properties| properties.cost) as usize,
        }
    }

    /// Roughly what all of it takes for each row, in additions.
    pub fn cost(&self) -> usize {
        self.own_cost() + with_stack(|| self.args.iter().map(Self::cost).sum::<usize>())
    }

    /// Whether it takes a few cycles for a row, whatever the row holds, and changes nothing. Then
    /// computing it for rows that do not need it is quicker than leaving them out.
    pub(crate) fn is_cheap_for_any_row(&self) -> bool {
        let varies_in_size = |part: &Self| sizes::is_variable(&physical(&part.ty));
        !self.has(&mut |part| match &part.kind {
            ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::In(_) => false,
            ExprKind::Lambda(_) => true,
            _ if part.calls_volatile_function() || varies_in_size(part) => true,
            _ => part.own_cost() > Cost::Low as usize && part.args.iter().any(varies_in_size),
        })
    }

    /// Whether keeping its value for a second use is cheaper than computing it again.
    pub fn is_worth_reusing(&self) -> bool {
        self.cost() >= LEAST_COST_TO_REUSE
    }
}

/// Whether arithmetic that gives this type can overflow. A floating-point number becomes infinite
/// instead, and a decimal result is given all the digits that it could need, up to the limit.
fn may_overflow(result: &Type) -> bool {
    match result {
        Type::Decimal(precision, _) => *precision >= MAX_PRECISION,
        other => !other.is_floating(),
    }
}

fn may_be_zero(divisor: &Expr) -> bool {
    match divisor.value() {
        Some(Value::Decimal(unscaled)) => *unscaled == 0,
        Some(Value::Float(number)) => *number == 0.0,
        _ => true,
    }
}
