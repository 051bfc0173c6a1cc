//! Makes typed expressions: picks a function's overload, and casts its arguments.
//!
//! Every mistake in a type is found here, while a query is resolved. What comes out has every cast
//! explicit, so a kernel gets exactly the types that its signature names.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_parser::ast::{self, Mode};
use firesteel_parser::parse_expression;
use firesteel_types::{Error, Result, Type, Value, analysis, nearest, quote};

use crate::coercion::{Text, common};
use crate::registry::{self, Body, FunctionId};
use crate::{Env, Expr, ExprKind, Settings, cast};

/// These give null for bad arguments when ANSI mode is off, and otherwise only for null ones.
const NULL_WITHOUT_ANSI: [&str; 5] =
    ["make_date", "make_timestamp_ntz", "make_interval", "__add_intervals", "next_day"];

/// Makes expressions by Spark's rules for types and nullability.
#[derive(Clone)]
pub struct Builder {
    /// The mode and the settings that its expressions will run with.
    pub env: Env,
    /// Its copies share this, so that no two random functions of a query get the same seed.
    seeds: Arc<AtomicI64>,
}

impl Builder {
    /// A builder whose seeds start at random.
    pub fn new(env: Env) -> Self {
        Self { env, seeds: Arc::new(rand::random::<i64>().into()) }
    }

    /// A new seed, for a random function that was given none.
    pub fn seed(&self) -> i64 {
        self.seeds.fetch_add(0x2545_f491_4f6c_dd1d, Relaxed)
    }

    /// Starts the seeds from `seed`, and gives where they had got to.
    pub fn reseed(&self, seed: i64) -> i64 {
        self.seeds.swap(seed, Relaxed)
    }

    /// The session's settings.
    pub fn settings(&self) -> &Settings {
        &self.env.settings
    }

    /// A builder whose expressions treat errors as `mode` says.
    pub fn with_mode(&self, mode: Mode) -> Self {
        Self { env: self.env.with_mode(mode), seeds: self.seeds.clone() }
    }

    /// A call of the function or operator with this lower-case name.
    pub fn call(&self, name: &str, args: impl Into<Vec<Expr>>) -> Result<Expr> {
        self.call_with(name, args.into())
    }

    /// Takes the first overload that needs no cast, or else the first that fits at all.
    fn call_with(&self, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        let given = args.len();
        let mut best = None;
        let mut takes_this_many = false;
        for &id in registry::overloads(name) {
            let signature = &id.overload().signature;
            let Some(missing) = signature.missing(given) else { continue };
            takes_this_many = true;
            for default in missing {
                args.push(self.substitute(&default.value, &[])?);
            }
            let fit = signature.fit(&args, self.settings());
            let defaults = args.split_off(given);
            let Some(fit) = fit else { continue };
            let needs_no_cast = args.iter().zip(&fit.parameters).all(|(arg, ty)| arg.ty == *ty);
            if needs_no_cast || best.is_none() {
                best = Some((id, defaults, fit));
            }
            if needs_no_cast {
                break;
            }
        }
        let Some((id, defaults, fit)) = best else {
            return Err(refusal(name, &args, takes_this_many));
        };
        args.extend(defaults);
        let args = args.into_iter().zip(&fit.parameters).map(|(arg, ty)| self.cast(arg, ty));
        self.instantiate(id, args.collect::<Result<_>>()?, fit.result)
    }

    /// Makes the call of one overload, whose arguments already have its parameters' types.
    fn instantiate(
        &self,
        id: FunctionId,
        mut args: Vec<Expr>,
        result: Option<Type>,
    ) -> Result<Expr> {
        let overload = id.overload();
        let expr = match overload.body {
            Body::Kernel(_, typing) => {
                for (at, arg) in args.iter_mut().enumerate() {
                    if let Some(bytes) = arg.original_bytes()
                        && overload.signature.takes_bytes(at)
                    {
                        *arg = bytes.clone();
                    }
                }
                let typed = typing.map(|typing| typing(self, &mut args)).transpose()?;
                let ty = typed.or(result).expect("a signature or a rule gives the type");
                let makes_nulls = match self.env.mode {
                    Mode::Ansi => false,
                    Mode::Legacy => NULL_WITHOUT_ANSI.contains(&overload.name),
                    Mode::Try => true,
                };
                let nullable = makes_nulls || args.iter().any(|arg| arg.nullable);
                Expr { kind: ExprKind::Call(id, self.env.clone()), args, ty, nullable }
            }
            Body::Template(template) => self.expand_with(template, args)?,
            Body::Rule(rule) => rule(self, args)?,
            Body::Try(name) => self.with_mode(Mode::Try).call(name, args)?.nullable(true),
        };
        Ok(Expr { nullable: overload.signature.nullable.unwrap_or(expr.nullable), ..expr })
    }

    /// Builds `template`, which is our own SQL, with `a`, `b`, … standing for `args`.
    pub fn expand(&self, template: &'static str, args: &[Expr]) -> Result<Expr> {
        self.expand_with(template, args.to_vec())
    }

    /// The same. An argument that the template names twice is still computed once.
    fn expand_with(&self, template: &'static str, args: Vec<Expr>) -> Result<Expr> {
        let template = parse_expression(template)?;
        let mut uses = vec![0; args.len()];
        template.any(&mut |part| {
            if let ast::Expr::Column(name, _) = part {
                uses[parameter_position(name)] += 1;
            }
            false
        });
        self.sharing(args, |position| uses[position] > 1, |args| self.substitute(&template, &args))
    }

    /// Builds one node of a template, and all below it.
    fn substitute(&self, template: &ast::Expr, args: &[Expr]) -> Result<Expr> {
        match template {
            ast::Expr::Literal(value, ty) => Ok(Expr::literal(value.clone(), ty.clone())),
            ast::Expr::Typed(ty, text) => self.typed_literal(ty, text),
            ast::Expr::Column(name, _) => {
                let whole = args[parameter_position(name)].clone();
                name[1..]
                    .iter()
                    .try_fold(whole, |whole, field| self.extract(whole, Expr::text(field)))
            }
            ast::Expr::Cast(inner, ty, mode) => self
                .with_mode(mode.unwrap_or(self.env.mode))
                .cast(self.substitute(inner, args)?, ty),
            ast::Expr::Extract(whole, key) => {
                self.extract(self.substitute(whole, args)?, self.substitute(key, args)?)
            }
            ast::Expr::Call(call) => {
                let parts = call
                    .args
                    .iter()
                    .map(|part| self.substitute(part, args))
                    .collect::<Result<Vec<_>>>()?;
                let mut expr = self.call(&call.name, parts)?;
                expr.make_distinct(call.distinct);
                Ok(expr)
            }
            other => unreachable!("a template has no {other:?}"),
        }
    }

    /// A literal such as `DATE '2025-01-31'`.
    pub fn typed_literal(&self, ty: &Type, text: &str) -> Result<Expr> {
        let value = self.with_mode(Mode::Try).cast(Expr::text(text), ty)?.evaluate_once()?;
        if value.is_null() {
            let message = format!("'{text}' is not a valid {}.", ty.sql());
            return Err(Error::new(
                firesteel_types::ErrorKind::Parse,
                "INVALID_TYPED_LITERAL",
                message,
            ));
        }
        Ok(Expr::literal(value, ty.clone()))
    }

    /// Casts `expr`, unless it has that type already. It fails if Spark has no such cast.
    pub fn cast(&self, expr: Expr, to: &Type) -> Result<Expr> {
        if expr.ty == *to {
            return Ok(expr);
        }
        if !cast::is_allowed(&expr.ty, to, self.env.mode) {
            let (from, to) = (expr.ty.sql(), to.sql());
            return Err(analysis!(
                "DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION",
                "{from} cannot be cast to {to}."
            ));
        }
        if expr.value().is_some_and(Value::is_null) {
            return Ok(Expr::null(to.clone()));
        }
        if let Some(bytes) = expr.original_bytes().filter(|_| *to == Type::Binary) {
            return Ok(bytes.clone());
        }
        // A decimal column that only gains room for digits can be read as it is.
        if expr.attr().is_some()
            && expr.ty.is_decimal()
            && to.is_decimal()
            && expr.ty.scale() == to.scale()
            && cast::is_widening(&expr.ty, to)
            && crate::physical(&expr.ty) == crate::physical(to)
        {
            return Ok(Expr { ty: to.clone(), ..expr });
        }
        let can_fail = self.env.mode == Mode::Try && !cast::is_widening(&expr.ty, to);
        let nullable = expr.nullable || can_fail || cast::gives_nulls(&expr.ty, to, self.env.mode);
        Ok(Expr {
            kind: ExprKind::Cast(self.env.clone()),
            args: vec![expr],
            ty: to.clone(),
            nullable,
        })
    }

    /// A type that holds the values of all of `types`, if there is one.
    pub fn common_type<'a>(
        &self,
        types: impl Iterator<Item = &'a Type> + Clone,
        text: Text,
    ) -> Option<Type> {
        let texts = types.clone().filter(|ty| **ty == Type::String);
        let others = types.filter(|ty| **ty != Type::String);
        // Text comes last, so that it meets the common type of the others. Without ANSI mode
        // everything becomes text, so then the others need have no common type.
        let mut ordered: Vec<_> = others.chain(texts).collect();
        if !self.settings().ansi && text == Text::Promoted {
            ordered.reverse();
        }
        ordered
            .into_iter()
            .try_fold(Type::Null, |known, ty| common(&known, ty, text, self.settings()))
    }

    /// Casts all of `exprs` to their common type, and gives that. An error blames `what`.
    pub fn unify<'a>(
        &self,
        what: &str,
        exprs: impl IntoIterator<Item = &'a mut Expr>,
        text: Text,
    ) -> Result<Type> {
        let exprs: Vec<_> = exprs.into_iter().collect();
        let ty = self.common_type(exprs.iter().map(|it| &it.ty), text).ok_or_else(|| {
            let types = Vec::from_iter(exprs.iter().take(10).map(|it| it.ty.sql())).join(", ");
            analysis!(
                "DATATYPE_MISMATCH.DATA_DIFF_TYPES",
                "`{what}` needs values of one type, but has {types}. Cast one of them."
            )
        })?;
        for expr in exprs {
            self.recast(expr, &ty)?;
        }
        Ok(ty)
    }

    /// Casts an expression in place.
    pub fn recast(&self, expr: &mut Expr, to: &Type) -> Result<()> {
        *expr = self.cast(std::mem::replace(expr, Expr::boolean(false)), to)?;
        Ok(())
    }

    /// The value of an argument that must not depend on the row. An error calls it `what`.
    pub fn constant(&self, what: &str, expr: &Expr) -> Result<Value> {
        if !expr.is_constant() {
            return Err(analysis!(
                "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT",
                "{what} must be a constant, but is {expr}."
            ));
        }
        expr.evaluate_once()
    }

    /// The same, for an argument that must be text.
    pub(crate) fn constant_text(&self, what: &str, expr: &Expr) -> Result<String> {
        match self.constant(what, expr)? {
            Value::Text(text) => Ok(text),
            _ => Err(analysis!(
                "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                "{what} must be text, but is {expr}."
            )),
        }
    }

    /// `whole[key]`: a struct's field, an array's element or a map's value.
    pub fn extract(&self, whole: Expr, key: Expr) -> Result<Expr> {
        let element = whole.ty.element();
        let fields = match (&whole.ty, &key.ty) {
            (Type::Struct(fields), _) => fields,
            (Type::Array(..), Type::String) if matches!(element, Type::Struct(_)) => {
                element.fields()
            }
            (Type::Array(..), _) => return self.call("__element", [whole, key]),
            (Type::Map(..), _) => return self.call("element_at", [whole, key]),
            (other, _) => {
                return Err(analysis!(
                    "INVALID_EXTRACT_BASE_FIELD_TYPE",
                    "{whole} is {}, which has no fields or elements.",
                    other.sql()
                ));
            }
        };
        let name = self.constant_text("A field's name", &key)?;
        let mut found =
            (0..fields.len()).filter(|at| self.settings().same_name(&fields[*at].name, &name));
        match (found.next(), found.next()) {
            (Some(at), None) => self.field(whole, at),
            (Some(_), Some(_)) => Err(analysis!(
                "AMBIGUOUS_REFERENCE_TO_FIELDS",
                "The struct has several fields called `{name}`."
            )),
            _ => Err(analysis!(
                "FIELD_NOT_FOUND",
                "The struct has no field `{name}`.{}",
                nearest(&name, fields.iter().map(|it| &it.name))
            )
            .with("fieldName", quote(&name))
            .with("fields", Vec::from_iter(fields.iter().map(|it| quote(&it.name))).join(", "))),
        }
    }

    /// The field at a position of a struct, or of each struct in an array.
    pub fn field(&self, whole: Expr, at: usize) -> Result<Expr> {
        let is_optional = whole.ty.fields().get(at).is_some_and(|field| field.nullable);
        self.call("__field", [whole, Expr::int(at as i64)])
            .map(|it| Expr { nullable: it.nullable || is_optional, ..it })
    }

    /// A struct with these names and values.
    pub fn record(&self, fields: impl IntoIterator<Item = (String, Expr)>) -> Result<Expr> {
        self.call(
            "named_struct",
            Vec::from_iter(fields.into_iter().flat_map(|(name, value)| [Expr::text(&name), value])),
        )
    }

    /// What to group, join or sort by, so that equal values have equal bytes: zeros of either
    /// sign, all NaNs, and maps whose entries differ only in their order.
    pub fn key(&self, expr: Expr) -> Result<Expr> {
        let has_several_forms = |ty: &Type| ty.is_floating() || matches!(ty, Type::Map(..));
        if expr.ty.holds(has_several_forms) && expr.function() != "__normal" {
            self.call("__normal", [expr])
        } else {
            Ok(expr)
        }
    }
}

impl Expr {
    /// The binary value that it casts to text. What needs only the bytes can skip that cast, which
    /// fails unless they are valid UTF-8.
    pub(crate) fn original_bytes(&self) -> Option<&Self> {
        let is_cast_to_text = matches!(self.kind, ExprKind::Cast(_)) && self.ty == Type::String;
        self.args.first().filter(|arg| is_cast_to_text && arg.ty == Type::Binary)
    }

    fn make_distinct(&mut self, distinct: bool) {
        if let ExprKind::Aggregate { is_distinct, .. } = &mut self.kind {
            *is_distinct |= distinct;
        }
    }
}

/// Which argument a template's `a`, `b`, … stands for.
fn parameter_position(name: &[String]) -> usize {
    usize::from(name[0].as_bytes()[0] - b'a')
}

/// The error for a call that fits no overload. It lists the forms that the function has.
fn refusal(name: &str, args: &[Expr], takes_this_many: bool) -> Error {
    let signatures = registry::overloads(name).iter().map(|id| id.overload().signature.text);
    let forms = signatures.map(|text| {
        format!("({})", text.split("->").next().unwrap_or(text).trim().replace('~', "="))
    });
    let (name, forms) = (name.trim_start_matches('_'), Vec::from_iter(forms).join(" or "));
    if takes_this_many {
        let types = Vec::from_iter(args.iter().map(|arg| arg.ty.to_string())).join(", ");
        analysis!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "`{name}` takes {forms}, but was given ({types})."
        )
    } else {
        analysis!(
            "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
            "`{name}` takes {forms}, but was given {} arguments.",
            args.len()
        )
    }
}
