//! Makes typed expressions: picks a function's overload, and casts its arguments.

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

#[derive(Clone)]
pub struct Builder {
    pub env: Env,
    seeds: Arc<AtomicI64>,
}

impl Builder {
    pub fn new(env: Env) -> Self {
        Self { env, seeds: Arc::new(rand::random::<i64>().into()) }
    }

    /// For a call that was given none.
    pub fn seed(&self) -> i64 {
        self.seeds.fetch_add(0x2545_f491_4f6c_dd1d, Relaxed)
    }

    /// Starts the seeds from `seed`, and gives where they had got to.
    pub fn reseed(&self, seed: i64) -> i64 {
        self.seeds.swap(seed, Relaxed)
    }

    pub fn settings(&self) -> &Settings {
        &self.env.settings
    }

    pub fn with_mode(&self, mode: Mode) -> Self {
        Self { env: self.env.with_mode(mode), seeds: self.seeds.clone() }
    }

    /// `name` is in lower case.
    pub fn call(&self, name: &str, args: impl Into<Vec<Expr>>) -> Result<Expr> {
        self.call_with(name, args.into())
    }

    fn call_with(&self, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        let (given, mut best) = (args.len(), None);
        let mut takes_this_many = false;
        for &id in registry::overloads(name) {
            let signature = &id.overload().signature;
            let Some(missing) = signature.missing(given) else { continue };
            takes_this_many = true;
            let defaults = missing
                .iter()
                .map(|(default, _)| self.substitute(default, &[]))
                .collect::<Result<Vec<_>>>()?;
            args.extend(defaults);
            let fit = signature.fit(&args, self.settings());
            let defaults = args.split_off(given);
            let Some((types, result)) = fit else { continue };
            let is_exact = args.iter().zip(&types).all(|(arg, ty)| arg.ty == *ty);
            if is_exact || best.is_none() {
                best = Some((id, defaults, types, result));
            }
            if is_exact {
                break;
            }
        }
        let Some((id, defaults, types, result)) = best else {
            return Err(refusal(name, &args, takes_this_many));
        };
        let args = args.into_iter().chain(defaults).zip(&types).map(|(arg, ty)| self.cast(arg, ty));
        self.instantiate(id, args.collect::<Result<_>>()?, result)
    }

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

    /// Text comes last, so that it meets the common type of the others.
    pub fn common_type<'a>(
        &self,
        types: impl Iterator<Item = &'a Type> + Clone,
        text: Text,
    ) -> Option<Type> {
        let (texts, others) = (
            types.clone().filter(|ty| **ty == Type::String),
            types.filter(|ty| **ty != Type::String),
        );
        let mut ordered: Vec<_> = others.chain(texts).collect();
        if !self.settings().ansi && text == Text::Promoted {
            ordered.reverse();
        }
        ordered
            .into_iter()
            .try_fold(Type::Null, |known, ty| common(&known, ty, text, self.settings()))
    }

    /// Casts all to their common type, and gives that.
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
        exprs.into_iter().try_for_each(|expr| self.recast(expr, &ty)).map(|()| ty)
    }

    pub fn recast(&self, expr: &mut Expr, to: &Type) -> Result<()> {
        *expr = self.cast(std::mem::replace(expr, Expr::boolean(false)), to)?;
        Ok(())
    }

    /// The value of an argument that must not depend on the row.
    pub fn constant(&self, what: &str, expr: &Expr) -> Result<Value> {
        if !expr.is_constant() {
            return Err(analysis!(
                "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT",
                "{what} must be a constant, but is {expr}."
            ));
        }
        expr.evaluate_once()
    }

    pub(crate) fn constant_text(&self, what: &str, expr: &Expr) -> Result<String> {
        match self.constant(what, expr)? {
            Value::Text(text) => Ok(text),
            _ => Err(analysis!(
                "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                "{what} must be text, but is {expr}."
            )),
        }
    }

    /// A struct's field, an array's element or a map's value.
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

    pub fn field(&self, whole: Expr, at: usize) -> Result<Expr> {
        let is_optional = whole.ty.fields().get(at).is_some_and(|field| field.nullable);
        self.call("__field", [whole, Expr::int(at as i64)])
            .map(|it| Expr { nullable: it.nullable || is_optional, ..it })
    }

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
