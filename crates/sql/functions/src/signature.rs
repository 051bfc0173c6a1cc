//! A function's parameters and result, as the registry writes them.
//!
//! `string, int=1 -> string?` takes text and an optional int, and may give null for arguments that
//! are not; with `!` it never does. A default after `~` is left out of the column's name, and a last
//! parameter with `...` repeats. `T`, `K` and `V` are each the common type of their arguments, and
//! `$0` is the first argument's type.

use firesteel_parser::{ast, parse_expression, parse_type};
use firesteel_types::Type;

use crate::coercion::{Text, common, is_implicit};
use crate::{Expr, Settings};

pub(crate) struct Signature {
    pub(crate) text: &'static str,
    parameters: Vec<Pattern>,
    /// For the last parameters, each with whether a column's name shows it.
    defaults: Vec<(ast::Expr, bool)>,
    pub(crate) repeats: bool,
    result: Option<Pattern>,
    pub(crate) nullable: Option<bool>,
}

#[derive(Clone)]
enum Pattern {
    Exact(Type),
    /// A family of types, by its name.
    Class(&'static str),
    Variable(usize),
    Argument(usize),
    /// With whether its elements are never null.
    Array(Box<Pattern>, bool),
    Map(Box<Pattern>, Box<Pattern>),
}

/// What `T`, `K` and `V` stand for, and whether each may be null.
type Bindings = [(Type, bool); 3];

fn split(text: &'static str) -> Vec<&'static str> {
    let (mut depth, mut is_quoted) = (0, false);
    let parts = text.split(|character| {
        is_quoted ^= character == '\'';
        depth += i32::from(!is_quoted && "<(".contains(character))
            - i32::from(!is_quoted && ">)".contains(character));
        character == ',' && depth == 0 && !is_quoted
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

impl Pattern {
    fn new(text: &'static str) -> Self {
        let inside = |name: &str| text.strip_prefix(name).and_then(|rest| rest.strip_suffix('>'));
        if let Some(element) = inside("array<") {
            return Self::Array(
                Box::new(Self::new(element.trim_end_matches('!'))),
                element.ends_with('!'),
            );
        }
        if let Some([key, value]) = inside("map<").map(split).as_deref() {
            return Self::Map(Box::new(Self::new(key)), Box::new(Self::new(value)));
        }
        match text {
            "T" | "K" | "V" => Self::Variable("TKV".find(text).expect("it is one of them")),
            "any" | "orderable" | "numeric" | "integral" | "decimal" | "floating" | "bytes"
            | "stamp" | "months" | "duration" | "struct" | "lambda" => Self::Class(text),
            _ if text.starts_with('$') => {
                Self::Argument(text[1..].parse().expect("a number follows $"))
            }
            _ => Self::Exact(parse_type(text).expect("a signature names real types")),
        }
    }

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
            (Self::Array(pattern, _), Type::Array(element, nulls)) => {
                pattern.bind(element, *nulls, bindings, settings)?
            }
            (Self::Map(keys, values), Type::Map(key, value, nulls)) => {
                keys.bind(key, false, bindings, settings)?;
                values.bind(value, *nulls, bindings, settings)?;
            }
            (Self::Array(..) | Self::Map(..), other) if *other != Type::Null => return None,
            _ => {}
        }
        Some(())
    }

    /// The type that an argument of `ty` is cast to.
    fn target(&self, ty: &Type, bindings: &Bindings) -> Option<Type> {
        let or = |fits: bool, otherwise: Type| {
            if fits { Some(ty.clone()) } else { is_implicit(ty, &otherwise).then_some(otherwise) }
        };
        match self {
            Self::Exact(exact) => or(false, exact.clone()),
            Self::Variable(at) => Some(bindings[*at].0.clone()),
            Self::Array(element, _) => {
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
            Self::Class("orderable") => ty.is_orderable().then(|| ty.clone()),
            Self::Class("numeric") => or(ty.is_numeric(), Type::Double),
            Self::Class("floating") => or(ty.is_floating(), Type::Double),
            Self::Class("integral") => {
                or(ty.is_integral(), Type::Int).filter(|_| !ty.is_floating() && !ty.is_decimal())
            }
            Self::Class("decimal") => ty.is_decimal().then(|| ty.clone()),
            Self::Class("bytes") => or(*ty == Type::Binary, Type::String),
            Self::Class("stamp") => or(ty.is_timestamp(), Type::Timestamp),
            Self::Class("months") => matches!(ty, Type::YearMonth(..)).then(|| ty.clone()),
            Self::Class("duration") => matches!(ty, Type::DayTime(..)).then(|| ty.clone()),
            Self::Class("struct") => matches!(ty, Type::Struct(_)).then(|| ty.clone()),
            Self::Class(_) | Self::Argument(_) => Some(ty.clone()),
        }
    }

    fn result(&self, args: &[Type], bindings: &Bindings) -> (Type, bool) {
        match self {
            Self::Exact(ty) => (ty.clone(), true),
            Self::Variable(at) => bindings[*at].clone(),
            Self::Argument(at) => (args[*at].clone(), true),
            Self::Array(element, is_dense) => {
                let (ty, nulls) = element.result(args, bindings);
                (Type::array(ty, nulls && !is_dense), true)
            }
            Self::Map(key, value) => {
                let (value, nulls) = value.result(args, bindings);
                (Type::map(key.result(args, bindings).0, value, nulls), true)
            }
            Self::Class(name) => unreachable!("{name} is not one type"),
        }
    }
}

impl Signature {
    pub(crate) fn new(text: &'static str) -> Self {
        let (parameters, result) = text.split_once("->").unwrap_or((text, ""));
        let (mut patterns, mut defaults) = (Vec::new(), Vec::new());
        for parameter in split(parameters) {
            let (ty, default) = parameter.split_once(['=', '~']).unwrap_or((parameter, ""));
            patterns.push(Pattern::new(ty.trim_end_matches("...")));
            if !default.is_empty() {
                defaults.push((
                    parse_expression(default).expect("a default is a literal"),
                    parameter[ty.len()..].starts_with('='),
                ));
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
    pub(crate) fn missing(&self, given: usize) -> Option<&[(ast::Expr, bool)]> {
        if self.repeats {
            return (given + 1 >= self.parameters.len()).then_some(&[]);
        }
        let missing = self.parameters.len().checked_sub(given)?;
        Some(&self.defaults[self.defaults.len().checked_sub(missing)?..])
    }

    /// Whether the parameter at this position takes text and binary values alike.
    pub(crate) fn takes_bytes(&self, at: usize) -> bool {
        matches!(self.parameters.get(at), Some(Pattern::Class("bytes")))
    }

    /// The types that `args` must be cast to, and that of the result if the signature has one.
    pub(crate) fn fit(
        &self,
        args: &[Expr],
        settings: &Settings,
    ) -> Option<(Vec<Type>, Option<Type>)> {
        let mut bindings: Bindings = std::array::from_fn(|_| (Type::Null, false));
        let pattern = |at: usize| &self.parameters[at.min(self.parameters.len() - 1)];
        for (at, arg) in args.iter().enumerate() {
            let is_lambda = matches!(arg.kind, crate::ExprKind::Lambda(_));
            (is_lambda == matches!(pattern(at), Pattern::Class("lambda"))).then_some(())?;
            pattern(at).bind(&arg.ty, arg.nullable, &mut bindings, settings)?;
        }
        let types: Vec<_> = args
            .iter()
            .enumerate()
            .map(|(at, arg)| pattern(at).target(&arg.ty, &bindings))
            .collect::<Option<_>>()?;
        let result = self.result.as_ref().map(|result| result.result(&types, &bindings).0);
        Some((types, result))
    }
}
