//! A typed expression.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use firesteel_parser::ast::Mode;
use firesteel_types::{Origin, Result, Type, Value, analysis, with_stack};
use serde::{Deserialize, Serialize};

use crate::calendar::Zone;
use crate::registry::FunctionId;
use crate::sharing::FIRST_VARIABLE_ID;
use crate::{KeySet, Primitive, Ranking};

pub type ColumnId = u64;

/// A column of a plan. Its id says which; its name is only for people.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attribute {
    pub id: ColumnId,
    pub name: Arc<str>,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub args: Vec<Expr>,
    pub ty: Type,
    /// What a schema reports. It is not kept true as the expression moves about a plan.
    pub nullable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExprKind {
    Column(Attribute),
    Literal(Value),
    Call(FunctionId, Env),
    Cast(Env),
    And,
    Or,
    /// Conditions and values in turn, and a last value for the other rows.
    Case,
    Coalesce,
    In(Arc<KeySet>),
    /// A copy of a condition that runs ahead of its guards, to drop rows early. Where it fails it
    /// is true, and the original, which stayed behind the guards, decides.
    Advisory,
    Lambda(Vec<Attribute>),
    /// Computes its first argument once, and then its second, which reads that as this variable.
    Let(Attribute),
    /// Stands for an advisory test of its argument against the keys that a join will have. Like
    /// the next, it is never evaluated: the stage runner replaces it before its stage starts.
    RuntimeFilter(u64),
    /// Stands for a value of a one-row subquery that has not run yet.
    RuntimeValue(u64),
    /// This and the next are never evaluated: the resolver makes operators of them.
    Aggregate {
        primitive: Primitive,
        is_distinct: bool,
    },
    Window(Ranking),
}

/// The session's settings that expressions depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    pub ansi: bool,
    pub zone: String,
    pub is_case_sensitive: bool,
    pub last_key_wins: bool,
    /// Whether `size` gives -1 for null, as it does in Hive.
    pub null_has_a_size: bool,
    /// The column that takes a malformed record's text, unless an option names another.
    pub corrupt_record_column: String,
    /// Whether JSON is written without its null fields, unless an option says otherwise.
    pub ignores_null_fields: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Env {
    pub mode: Mode,
    pub settings: Arc<Settings>,
    /// The call in the user's program that an error should name.
    pub origin: Origin,
}

impl Settings {
    pub fn same_name(&self, a: &str, b: &str) -> bool {
        a == b
            || (!self.is_case_sensitive
                && (a.eq_ignore_ascii_case(b)
                    || (!a.is_ascii() && a.to_lowercase() == b.to_lowercase())))
    }

    /// The one spelling of all the names that are the same.
    pub fn folded(&self, name: &str) -> String {
        if self.is_case_sensitive { name.to_owned() } else { name.to_lowercase() }
    }

    pub fn check_distinct<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let mut seen = foldhash::HashSet::default();
        match names.into_iter().find(|name| !seen.insert(self.folded(name))) {
            Some(name) => Err(analysis!(
                "COLUMN_ALREADY_EXISTS",
                "Two columns are called `{name}`. Rename one."
            )
            .with("columnName", firesteel_types::quote(name))),
            None => Ok(()),
        }
    }
}

impl Env {
    pub fn new(settings: Settings) -> Self {
        Self {
            mode: if settings.ansi { Mode::Ansi } else { Mode::Legacy },
            settings: Arc::new(settings),
            origin: Origin::UNKNOWN,
        }
    }

    pub fn with_mode(&self, mode: Mode) -> Self {
        Self { mode, ..self.clone() }
    }

    pub fn zone(&self) -> Result<Zone> {
        Zone::new(&self.settings.zone)
    }
}

impl Attribute {
    pub fn new(name: &str, ty: Type) -> Self {
        Self { id: Self::new_id(), name: name.into(), ty }
    }

    pub fn new_id() -> ColumnId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        NEXT.fetch_add(1, Ordering::Relaxed)
    }

    /// Another column of the same name and type.
    pub fn twin(&self) -> Self {
        Self { id: Self::new_id(), ..self.clone() }
    }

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
    pub fn new(kind: ExprKind, args: Vec<Self>, ty: Type) -> Self {
        Self { nullable: args.is_empty() || args.iter().any(|arg| arg.nullable), kind, args, ty }
    }

    pub fn literal(value: impl Into<Value>, ty: Type) -> Self {
        let value = value.into();
        Self { nullable: value.is_null(), kind: ExprKind::Literal(value), args: Vec::new(), ty }
    }

    pub fn null(ty: Type) -> Self {
        Self::literal(Value::Null, ty)
    }

    pub fn boolean(flag: bool) -> Self {
        Self::literal(flag, Type::Boolean)
    }

    pub fn int(number: i64) -> Self {
        Self::literal(number, Type::Int)
    }

    pub fn text(text: &str) -> Self {
        Self::literal(text, Type::String)
    }

    /// The same step, with other arguments.
    pub fn with_args(&self, args: Vec<Self>) -> Self {
        Self { kind: self.kind.clone(), args, ty: self.ty.clone(), nullable: self.nullable }
    }

    pub fn nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// True if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(ExprKind::And, conditions)
    }

    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(ExprKind::Or, conditions)
    }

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

    pub fn attr(&self) -> Option<&Attribute> {
        if let ExprKind::Column(attr) = &self.kind { Some(attr) } else { None }
    }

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

    /// Empty unless it is a call.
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

    pub fn attrs(&self) -> Vec<Attribute> {
        let (mut attrs, mut seen) = (Vec::new(), foldhash::HashSet::default());
        self.each_attr(&mut |attr| attrs.extend(seen.insert(attr.id).then(|| attr.clone())));
        attrs
    }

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

    pub fn size(&self) -> usize {
        1 + with_stack(|| self.args.iter().map(Self::size).sum::<usize>())
    }

    /// See [`ExprKind::Advisory`].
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
