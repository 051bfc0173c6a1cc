//! Choices between values, errors on request, and casts by name.

use firesteel_types::{Error, ErrorKind, Result, SPARK_VERSION, Type, Value, analysis, runtime};

use crate::coercion::Text;
use crate::registry::Registry;
use crate::{Builder, Expr, ExprKind};

pub(super) fn register(r: &mut Registry) {
    r.rule("when", "any, any, any...", case);
    r.rule("if", "any, any, any", case);
    r.rule("coalesce", "any, any...", coalesce);
    r.rule("nvl ifnull", "any, any", coalesce);
    r.define("nvl2", "any, any, any", "if(a is not null, b, c)");
    r.define("nullif", "any, any", "if(a = b, null, a)");
    r.define("nullifzero", "any", "if(a = 0, null, a)");
    r.define("zeroifnull", "any", "coalesce(a, 0)");
    r.define("nanvl", "floating, floating", "if(isnan(a), b, a)");
    r.rule("decode", "any, any, any, any...", |b, args| b.simple_case("<=>", args));

    r.add("raise_error", "string -> void?", |c| {
        c.map(|text: Option<&str>| {
            let text = text.unwrap_or("null");
            Err::<bool, _>(runtime!("USER_RAISED_EXCEPTION", "{text}").with("errorMessage", text))
        })
    });
    r.define(
        "assert_true",
        "boolean, string~'The condition is not true.' -> ?",
        "if(a, null, raise_error(b))",
    );
    r.add("__fail", "string, string -> void?", |c| {
        c.map(|class: &str, text: &str| Err::<bool, _>(Error::new(ErrorKind::Runtime, class, text)))
    });
    r.rule("typeof", "any", |_, args| Ok(Expr::text(&args[0].ty.to_string())));
    r.rule("version", "", |_, _| {
        Ok(Expr::text(&format!("{SPARK_VERSION} firesteel-{}", env!("CARGO_PKG_VERSION"))))
    });

    r.define("boolean", "any", "cast(a as boolean)");
    r.define("tinyint", "any", "cast(a as tinyint)");
    r.define("smallint", "any", "cast(a as smallint)");
    r.define("int", "any", "cast(a as int)");
    r.define("bigint", "any", "cast(a as bigint)");
    r.define("float", "any", "cast(a as float)");
    r.define("double", "any", "cast(a as double)");
    r.define("decimal", "any", "cast(a as decimal)");
    r.define("string", "any", "cast(a as string)");
    r.define("binary", "any", "cast(a as binary)");
    r.define("date", "any", "cast(a as date)");
    r.define("timestamp", "any", "cast(a as timestamp)");
}

impl Builder {
    /// `CASE subject WHEN key THEN value … ELSE other END`, whose parts `args` has in that order.
    /// The function called `equality` compares the subject with each key.
    pub fn simple_case(&self, equality: &str, args: Vec<Expr>) -> Result<Expr> {
        let build = |args: Vec<Expr>| {
            let mut branches = Vec::new();
            for branch in args[1..].chunks(2) {
                if let [key, _] = branch {
                    branches.push(self.call(equality, [args[0].clone(), key.clone()])?);
                }
                branches.extend(branch.last().cloned());
            }
            case(self, branches)
        };
        let has_several_keys = args.len() > 4;
        self.sharing(args, |position| position == 0 && has_several_keys, build)
    }
}

fn case(b: &Builder, mut args: Vec<Expr>) -> Result<Expr> {
    if args.len().is_multiple_of(2) {
        args.push(Expr::null(Type::Null));
    }
    let mut values = Vec::new();
    for branch in args.chunks_mut(2) {
        let (value, condition) = branch.split_last_mut().expect("a chunk is not empty");
        for condition in condition {
            if !matches!(condition.ty, Type::Boolean | Type::Null) {
                return Err(analysis!(
                    "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                    "The condition {condition} is {}, not BOOLEAN.",
                    condition.ty.sql()
                ));
            }
            b.recast(condition, &Type::Boolean)?;
        }
        values.push(value);
    }
    let ty = b.unify("CASE", values, Text::Promoted)?;
    let nullable = args.chunks(2).any(|branch| branch[branch.len() - 1].nullable);
    Ok(Expr { kind: ExprKind::Case, args, ty, nullable })
}

fn coalesce(b: &Builder, mut args: Vec<Expr>) -> Result<Expr> {
    let ty = b.unify("coalesce", &mut args, Text::Promoted)?;
    args.retain(|arg| !arg.value().is_some_and(Value::is_null));
    if args.len() <= 1 {
        return Ok(args.pop().unwrap_or(Expr::null(ty)));
    }
    Ok(Expr { kind: ExprKind::Coalesce, nullable: args.iter().all(|arg| arg.nullable), args, ty })
}
