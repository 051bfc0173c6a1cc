//! A typed expression, and the ways to look into one and to rewrite it.
//!
//! Every node is an [`Expr`], with its children in one list whatever its [kind](ExprKind). So code
//! that walks a tree needs no case for each kind.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use firesteel_types::{Type, Value, with_stack};
use serde::{Deserialize, Serialize};

use crate::registry::FunctionId;
use crate::{Env, KeySet, Primitive, Ranking};

/// Identifies a column among all those that the driver has made.
pub type ColumnId = u64;

/// A column of a plan. Its id says which; its name is only for people.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attribute {
    /// What expressions refer to it by.
    pub id: ColumnId,
    /// What plans and errors call it.
    pub name: Arc<str>,
    /// The type of its values.
    pub ty: Type,
}

/// A computation that gives a value for each row.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What its outermost step does.
    pub kind: ExprKind,
    /// The expressions that this step is applied to.
    pub args: Vec<Expr>,
    /// The type of its result.
    pub ty: Type,
    /// What a schema reports. It is not kept true as the expression moves about a plan.
    pub nullable: bool,
}

/// What one step of an expression does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExprKind {
    /// Reads a column, a variable or a lambda's parameter.
    Column(Attribute),
    /// Gives the same value for every row.
    Literal(Value),
    /// Runs a function on its arguments.
    Call(FunctionId, Env),
    /// Converts its argument to the expression's type.
    Cast(Env),
    /// Is true if all its arguments are.
    And,
    /// Is true if any of its arguments is.
    Or,
    /// Has conditions and values in turn, and a last value for the other rows.
    Case,
    /// Gives the first of its arguments that is not null.
    Coalesce,
    /// Tests whether its argument is in a set.
    In(Arc<KeySet>),
    /// A copy of a condition that runs ahead of its guards, to drop rows early. Where it fails it
    /// is true, and the original, which stayed behind the guards, decides.
    Advisory,
    /// A function of these parameters, which is passed to one such as `transform`. Its argument is
    /// its body.
    Lambda(Vec<Attribute>),
    /// Computes its first argument once, and then its second, which reads that as this variable.
    Let(Attribute),
    /// Stands for an advisory test of its argument against the keys that a join will have. Like
    /// the next, it is never evaluated: the stage runner replaces it before its stage starts.
    RuntimeFilter(u64),
    /// Stands for a value of a one-row subquery that has not run yet.
    RuntimeValue(u64),
    /// Aggregates its arguments. It is never evaluated: the resolver makes an operator of it.
    Aggregate {
        /// What it computes.
        primitive: Primitive,
        /// Whether it takes equal values only once.
        is_distinct: bool,
    },
    /// Depends on the rows around each row. The resolver makes an operator of this too.
    Window(Ranking),
}

impl Attribute {
    /// A column that is distinct from every other.
    pub fn new(name: &str, ty: Type) -> Self {
        Self { id: Self::new_id(), name: name.into(), ty }
    }

    /// An id that no column has yet.
    pub fn new_id() -> ColumnId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        NEXT.fetch_add(1, Ordering::Relaxed)
    }

    /// Another column of the same name and type.
    pub fn twin(&self) -> Self {
        Self { id: Self::new_id(), ..self.clone() }
    }

    /// The expression that reads it.
    pub fn expr(&self) -> Expr {
        Expr::new(ExprKind::Column(self.clone()), Vec::new(), self.ty.clone())
    }
}

impl PartialEq for Attribute {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Attribute {}

impl Hash for Attribute {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.ty == other.ty
            && self.negative_zeros() == other.negative_zeros()
            && with_stack(|| self.args == other.args)
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        with_stack(|| (&self.kind, &self.ty, self.negative_zeros(), &self.args).hash(state));
    }
}

impl Expr {
    /// A step that may be null if one of its arguments may, or if it has none. It checks no types.
    pub fn new(kind: ExprKind, args: Vec<Self>, ty: Type) -> Self {
        Self { nullable: args.is_empty() || args.iter().any(|arg| arg.nullable), kind, args, ty }
    }

    /// A constant of any type.
    pub fn literal(value: impl Into<Value>, ty: Type) -> Self {
        let value = value.into();
        Self { nullable: value.is_null(), kind: ExprKind::Literal(value), args: Vec::new(), ty }
    }

    /// The null of a type.
    pub fn null(ty: Type) -> Self {
        Self::literal(Value::Null, ty)
    }

    /// A constant `BOOLEAN`.
    pub fn boolean(flag: bool) -> Self {
        Self::literal(flag, Type::Boolean)
    }

    /// A constant `INT`.
    pub fn int(number: i64) -> Self {
        Self::literal(number, Type::Int)
    }

    /// A constant `STRING`.
    pub fn text(text: &str) -> Self {
        Self::literal(text, Type::String)
    }

    /// The same step, with other arguments.
    pub fn with_args(&self, args: Vec<Self>) -> Self {
        Self { kind: self.kind.clone(), args, ty: self.ty.clone(), nullable: self.nullable }
    }

    /// The same expression, which a schema will report as nullable or not.
    pub fn nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// The `AND` of some conditions, which is true if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(ExprKind::And, conditions)
    }

    /// The `OR` of some conditions, which is false if there are none.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(ExprKind::Or, conditions)
    }

    /// An `AND` or an `OR`. Conditions of the same kind are merged into it, to keep the tree
    /// shallow.
    fn joined(kind: ExprKind, conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut parts = Vec::new();
        for mut condition in conditions {
            match (condition.kind == kind, parts.is_empty()) {
                (true, true) => parts = condition.args,
                (true, false) => parts.append(&mut condition.args),
                (false, _) => parts.push(condition),
            }
        }
        match parts.len() {
            0 => Self::boolean(kind == ExprKind::And),
            1 => parts.remove(0),
            _ => Self::new(kind, parts, Type::Boolean),
        }
    }

    /// The conditions that must all be true for it to be.
    pub fn conjuncts(self) -> Vec<Self> {
        match self.kind {
            ExprKind::And => self.args.into_iter().flat_map(Self::conjuncts).collect(),
            ExprKind::Literal(Value::Bool(true)) => Vec::new(),
            _ => vec![self],
        }
    }

    /// The column, if all it does is read one.
    pub fn attr(&self) -> Option<&Attribute> {
        if let ExprKind::Column(attr) = &self.kind { Some(attr) } else { None }
    }

    /// The value, if it is a literal.
    pub fn value(&self) -> Option<&Value> {
        if let ExprKind::Literal(value) = &self.kind { Some(value) } else { None }
    }

    /// For each zero in a literal, whether it is negative. The values 0.0 and -0.0 are equal, but
    /// one cannot stand in for the other.
    fn negative_zeros(&self) -> Vec<bool> {
        fn collect(value: &Value, signs: &mut Vec<bool>) {
            match value {
                Value::Float(number) if *number == 0.0 => signs.push(number.is_sign_negative()),
                _ => value.items().iter().for_each(|item| collect(item, signs)),
            }
        }
        let mut signs = Vec::new();
        if let Some(value) = self.value() {
            collect(value, &mut signs);
        }
        signs
    }

    /// The name of the function that it calls, or an empty string if it is not a call.
    pub fn function(&self) -> &'static str {
        if let ExprKind::Call(function, _) = &self.kind { function.name() } else { "" }
    }

    /// Whether it or a part of it passes `test`.
    pub fn has(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || with_stack(|| self.args.iter().any(|arg| arg.has(test)))
    }

    /// Visits it, and then each of its parts.
    pub fn each_part(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        with_stack(|| self.args.iter().for_each(|arg| arg.each_part(visit)));
    }

    /// Visits the columns that it reads, which its variables and its lambdas' parameters are not.
    pub fn each_attr(&self, visit: &mut dyn FnMut(&Attribute)) {
        match &self.kind {
            ExprKind::Column(attr) => visit(attr),
            ExprKind::Lambda(own) => self.args[0].each_attr(&mut |attr| {
                if !own.contains(attr) {
                    visit(attr);
                }
            }),
            ExprKind::Let(variable) => with_stack(|| {
                self.args[0].each_attr(visit);
                self.args[1].each_attr(&mut |attr| {
                    if attr != variable {
                        visit(attr);
                    }
                });
            }),
            _ => with_stack(|| self.args.iter().for_each(|arg| arg.each_attr(visit))),
        }
    }

    /// The columns that it reads, each once, in the order in which it names them.
    pub fn attrs(&self) -> Vec<Attribute> {
        let (mut attrs, mut seen) = (Vec::new(), foldhash::HashSet::default());
        self.each_attr(&mut |attr| attrs.extend(seen.insert(attr.id).then(|| attr.clone())));
        attrs
    }

    /// Whether it reads a column that passes `test`.
    pub fn reads(&self, test: impl Fn(&Attribute) -> bool) -> bool {
        let mut is_found = false;
        self.each_attr(&mut |attr| is_found |= test(attr));
        is_found
    }

    /// Replaces the outermost parts for which `replacement` has something.
    pub fn replace(&mut self, replacement: &mut impl FnMut(&Self) -> Option<Self>) {
        match replacement(self) {
            Some(new) => *self = new,
            None => with_stack(|| self.args.iter_mut().for_each(|arg| arg.replace(replacement))),
        }
    }

    /// Changes every column that it names, a lambda's parameters included.
    pub fn rename(&mut self, change: &mut impl FnMut(&mut Attribute)) {
        match &mut self.kind {
            ExprKind::Column(attr) | ExprKind::Let(attr) => change(attr),
            ExprKind::Lambda(own) => own.iter_mut().for_each(&mut *change),
            _ => {}
        }
        with_stack(|| self.args.iter_mut().for_each(|arg| arg.rename(change)));
    }

    /// How many steps it has.
    pub fn size(&self) -> usize {
        1 + with_stack(|| self.args.iter().map(Self::size).sum::<usize>())
    }

    /// A copy of a condition that may run early, and is true where it fails. See
    /// [`ExprKind::Advisory`].
    pub fn advisory(self) -> Self {
        Self::new(ExprKind::Advisory, vec![self], Type::Boolean)
    }

    /// Makes its random functions draw other numbers, at each level of a recursion.
    pub fn shift_seeds(&mut self, level: i64) {
        // A partition adds its number to the seed. Spark adds the level too, so that two levels
        // can draw the same. That is kept for numbers, which then match, but not for unique ids.
        let shift = if self.function() == "uuid" { level << 32 } else { level };
        if self.calls_volatile_function()
            && let Some(Self { kind: ExprKind::Literal(Value::Int(seed)), .. }) =
                self.args.last_mut()
        {
            *seed = seed.wrapping_add(shift);
        }
        with_stack(|| self.args.iter_mut().for_each(|arg| arg.shift_seeds(level)));
    }
}
