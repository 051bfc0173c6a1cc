//! A function's parameters and result, as the registry writes them.
//!
//! `string, int=1 -> string?` takes text and an optional int, and gives text that may be null.
//!
//! | Notation | Means |
//! |---|---|
//! | `int`, `decimal(8,6)` | That type. An argument is cast to it if Spark does so unasked. |
//! | `numeric`, `stamp`, … | Any type of that [`Class`] |
//! | `T`, `K`, `V` | The common type of all the arguments that have that letter |
//! | `array<T>`, `map<K, V>` | An array or a map of those. `array<T!>` has no null elements. |
//! | `int=1` | It may be left out, and is then 1. |
//! | `int~1` | The same, but the default does not appear in the column's name. |
//! | `any...` | The last parameter repeats, or may be left out. |
//! | `-> $0` | The result has the first argument's type. |
//! | `-> int?` | The result may be null, though no argument is. |
//! | `-> int!` | The result is never null. |
//!
//! With no result, the function's typing rule or its expansion decides the type.

use firesteel_parser::{ast, parse_expression, parse_type};
use firesteel_types::Type;

use crate::coercion::{Text, common, is_implicit};
use crate::{Expr, ExprKind, Settings};

/// What one overload takes and gives.
pub(crate) struct Signature {
    /// As it was written, for error messages.
    pub(crate) text: &'static str,
    parameters: Vec<Pattern>,
    /// Those of the last parameters.
    defaults: Vec<DefaultArgument>,
    /// Whether the last parameter repeats.
    pub(crate) repeats: bool,
    result: Option<Pattern>,
    /// Whether the result may be null. With `None`, it may if an argument may.
    pub(crate) nullable: Option<bool>,
}

/// What stands for an argument that is left out.
pub(crate) struct DefaultArgument {
    pub(crate) value: ast::Expr,
    /// Whether it appears in the column's name.
    pub(crate) is_shown: bool,
}

/// How a call fits a signature.
pub(crate) struct Fit {
    /// The type that each argument must be cast to.
    pub(crate) parameters: Vec<Type>,
    /// The result's type, if the signature says.
    pub(crate) result: Option<Type>,
}

/// The types that a parameter takes, or the type of a result.
enum Pattern {
    Exact(Type),
    Class(Class),
    /// `T`, `K` or `V`, by its position in [`Bindings`].
    Variable(usize),
    /// The type of the argument at this position.
    Argument(usize),
    Array {
        element: Box<Pattern>,
        is_without_nulls: bool,
    },
    Map(Box<Pattern>, Box<Pattern>),
}

/// A family of types. A signature writes its name in lower case.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Any,
    Orderable,
    /// Any number. Text becomes a double.
    Numeric,
    /// Any integer. Text becomes an int.
    Integral,
    Decimal,
    /// A float or a double. Other numbers and text become doubles.
    Floating,
    /// A binary value or a string. Anything else becomes a string.
    Bytes,
    /// A timestamp with or without a zone. A date or text becomes one with a zone.
    Stamp,
    /// An interval of years and months.
    Months,
    /// An interval of days to seconds.
    Duration,
    Struct,
    Lambda,
}

/// What `T`, `K` and `V` stand for, and whether each may be null.
type Bindings = [(Type, bool); 3];

/// Cuts a list at the commas that are outside brackets and quotes.
fn split(text: &'static str) -> Vec<&'static str> {
    let mut depth = 0;
    let mut is_quoted = false;
    let parts = text.split(|character| {
        match character {
            '\'' => is_quoted = !is_quoted,
            '<' | '(' if !is_quoted => depth += 1,
            '>' | ')' if !is_quoted => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && !is_quoted
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// `to`, if an argument of type `from` is cast to that unasked.
fn implicitly(from: &Type, to: Type) -> Option<Type> {
    is_implicit(from, &to).then_some(to)
}

impl Class {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "any" => Self::Any,
            "orderable" => Self::Orderable,
            "numeric" => Self::Numeric,
            "integral" => Self::Integral,
            "decimal" => Self::Decimal,
            "floating" => Self::Floating,
            "bytes" => Self::Bytes,
            "stamp" => Self::Stamp,
            "months" => Self::Months,
            "duration" => Self::Duration,
            "struct" => Self::Struct,
            "lambda" => Self::Lambda,
            _ => return None,
        })
    }

    fn includes(self, ty: &Type) -> bool {
        match self {
            Self::Any | Self::Lambda => true,
            Self::Orderable => ty.is_orderable(),
            Self::Numeric => ty.is_numeric(),
            Self::Integral => ty.is_integral(),
            Self::Decimal => ty.is_decimal(),
            Self::Floating => ty.is_floating(),
            Self::Bytes => *ty == Type::Binary,
            Self::Stamp => ty.is_timestamp(),
            Self::Months => matches!(ty, Type::YearMonth(..)),
            Self::Duration => matches!(ty, Type::DayTime(..)),
            Self::Struct => matches!(ty, Type::Struct(_)),
        }
    }

    /// The member that an argument of `ty` is cast to, if any.
    fn target(self, ty: &Type) -> Option<Type> {
        match self {
            _ if self.includes(ty) => Some(ty.clone()),
            Self::Numeric | Self::Floating => implicitly(ty, Type::Double),
            Self::Integral if !ty.is_numeric() => implicitly(ty, Type::Int),
            Self::Bytes => implicitly(ty, Type::String),
            Self::Stamp => implicitly(ty, Type::Timestamp),
            _ => None,
        }
    }
}

impl Pattern {
    fn new(text: &'static str) -> Self {
        let inside = |name: &str| text.strip_prefix(name).and_then(|rest| rest.strip_suffix('>'));
        if let Some(element) = inside("array<") {
            return Self::Array {
                element: Box::new(Self::new(element.trim_end_matches('!'))),
                is_without_nulls: element.ends_with('!'),
            };
        }
        if let Some([key, value]) = inside("map<").map(split).as_deref() {
            return Self::Map(Box::new(Self::new(key)), Box::new(Self::new(value)));
        }
        if let Some(position) = ["T", "K", "V"].iter().position(|name| *name == text) {
            return Self::Variable(position);
        }
        if let Some(number) = text.strip_prefix('$') {
            return Self::Argument(number.parse().expect("a number follows $"));
        }
        match Class::named(text) {
            Some(class) => Self::Class(class),
            None => Self::Exact(parse_type(text).expect("a signature names real types")),
        }
    }

    /// Widens the variables in it so that they hold an argument of `ty`. None if they cannot.
    fn bind(
        &self,
        ty: &Type,
        nullable: bool,
        bindings: &mut Bindings,
        settings: &Settings,
    ) -> Option<()> {
        match (self, ty) {
            (Self::Variable(at), _) => {
                let (known, was_nullable) = &bindings[*at];
                bindings[*at] =
                    (common(known, ty, Text::Refused, settings)?, nullable || *was_nullable);
            }
            (Self::Array { element: pattern, .. }, Type::Array(element, nulls)) => {
                pattern.bind(element, *nulls, bindings, settings)?
            }
            (Self::Map(keys, values), Type::Map(key, value, nulls)) => {
                keys.bind(key, false, bindings, settings)?;
                values.bind(value, *nulls, bindings, settings)?;
            }
            (Self::Array { .. } | Self::Map(..), other) if *other != Type::Null => return None,
            _ => {}
        }
        Some(())
    }

    /// The type that an argument of `ty` is cast to.
    fn target(&self, ty: &Type, bindings: &Bindings) -> Option<Type> {
        match self {
            Self::Exact(exact) => implicitly(ty, exact.clone()),
            Self::Variable(at) => Some(bindings[*at].0.clone()),
            Self::Array { element, .. } => {
                Some(Type::array(element.target(&ty.element(), bindings)?, ty.has_nulls()))
            }
            Self::Map(keys, values) => {
                let (key, value) =
                    if let Type::Map(key, value, _) = ty { (&**key, &**value) } else { (ty, ty) };
                Some(Type::map(
                    keys.target(key, bindings)?,
                    values.target(value, bindings)?,
                    ty.has_nulls(),
                ))
            }
            Self::Class(class) => class.target(ty),
            Self::Argument(_) => Some(ty.clone()),
        }
    }

    /// The type that it stands for in a result, and whether that may be null within an array or a
    /// map.
    fn result(&self, args: &[Type], bindings: &Bindings) -> (Type, bool) {
        match self {
            Self::Exact(ty) => (ty.clone(), true),
            Self::Variable(at) => bindings[*at].clone(),
            Self::Argument(at) => (args[*at].clone(), true),
            Self::Array { element, is_without_nulls } => {
                let (ty, nulls) = element.result(args, bindings);
                (Type::array(ty, nulls && !is_without_nulls), true)
            }
            Self::Map(key, value) => {
                let (value, nulls) = value.result(args, bindings);
                (Type::map(key.result(args, bindings).0, value, nulls), true)
            }
            Self::Class(_) => unreachable!("a result has one type"),
        }
    }
}

impl Signature {
    /// Reads the notation. It panics on a mistake, since only the registry's own text comes here.
    pub(crate) fn new(text: &'static str) -> Self {
        let (parameters, result) = text.split_once("->").unwrap_or((text, ""));
        let (mut patterns, mut defaults) = (Vec::new(), Vec::new());
        for parameter in split(parameters) {
            let (ty, default) = parameter.split_once(['=', '~']).unwrap_or((parameter, ""));
            patterns.push(Pattern::new(ty.trim_end_matches("...")));
            if !default.is_empty() {
                defaults.push(DefaultArgument {
                    value: parse_expression(default).expect("a default is a literal"),
                    is_shown: parameter[ty.len()..].starts_with('='),
                });
            }
        }
        let nullable = result.ends_with(['?', '!']).then(|| result.ends_with('?'));
        let result = Some(result.trim().trim_end_matches(['?', '!']))
            .filter(|it| !it.is_empty())
            .map(Pattern::new);
        Self {
            text,
            parameters: patterns,
            defaults,
            repeats: parameters.trim_end().ends_with("..."),
            result,
            nullable,
        }
    }

    /// The defaults that complete a call with `given` arguments. None if it cannot take that many.
    pub(crate) fn missing(&self, given: usize) -> Option<&[DefaultArgument]> {
        if self.repeats {
            return (given + 1 >= self.parameters.len()).then_some(&[]);
        }
        let missing = self.parameters.len().checked_sub(given)?;
        Some(&self.defaults[self.defaults.len().checked_sub(missing)?..])
    }

    /// Whether the parameter at this position takes text and binary values alike.
    pub(crate) fn takes_bytes(&self, at: usize) -> bool {
        matches!(self.parameters.get(at), Some(Pattern::Class(Class::Bytes)))
    }

    /// How `args` fit it, if they do. They include any defaults.
    pub(crate) fn fit(&self, args: &[Expr], settings: &Settings) -> Option<Fit> {
        let patterns = self.parameters.iter().chain(self.parameters.last().into_iter().cycle());
        let mut bindings: Bindings = std::array::from_fn(|_| (Type::Null, false));
        for (arg, pattern) in args.iter().zip(patterns.clone()) {
            let is_lambda = matches!(arg.kind, ExprKind::Lambda(_));
            if is_lambda != matches!(pattern, Pattern::Class(Class::Lambda)) {
                return None;
            }
            pattern.bind(&arg.ty, arg.nullable, &mut bindings, settings)?;
        }
        let targets =
            args.iter().zip(patterns).map(|(arg, pattern)| pattern.target(&arg.ty, &bindings));
        let parameters: Vec<Type> = targets.collect::<Option<_>>()?;
        let result = self.result.as_ref().map(|result| result.result(&parameters, &bindings).0);
        Some(Fit { parameters, result })
    }
}
