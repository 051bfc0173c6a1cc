//! Functions that need a window.

use firesteel_types::{Result, Type, analysis};

use crate::registry::Registry;
use crate::{Builder, Expr, ExprKind, Ranking};

pub(super) fn register(r: &mut Registry) {
    r.rule("row_number", "", |_, _| ranking(Ranking::RowNumber, Type::Int));
    r.rule("rank", "any...", |_, _| ranking(Ranking::Rank, Type::Int));
    r.rule("dense_rank", "any...", |_, _| ranking(Ranking::DenseRank, Type::Int));
    r.rule("percent_rank", "any...", |_, _| ranking(Ranking::PercentRank, Type::Double));
    r.rule("cume_dist", "", |_, _| ranking(Ranking::CumeDist, Type::Double));
    r.rule("ntile", "int=1", |b, args| ranking(Ranking::Ntile(positive(b, &args[0])?), Type::Int));
    r.rule("lag", "any, int=1, any=null, boolean~false", |b, args| shift(b, args, -1));
    r.rule("lead", "any, int=1, any=null, boolean~false", |b, args| shift(b, args, 1));
    r.rule("nth_value", "any, int, boolean~false", |b, args| {
        let nth = Ranking::Nth {
            at: positive(b, &args[1])?,
            skips_nulls: b.constant("Whether to ignore nulls", &args[2])?.is_true(),
        };
        Ok(Expr::new(ExprKind::Window(nth), args[..1].to_vec(), args[0].ty.clone()).nullable(true))
    });
}

fn ranking(ranking: Ranking, ty: Type) -> Result<Expr> {
    Ok(Expr::new(ExprKind::Window(ranking), Vec::new(), ty).nullable(false))
}

fn positive(b: &Builder, count: &Expr) -> Result<i64> {
    b.constant("The count", count)?.int().filter(|it| *it > 0).ok_or_else(|| {
        analysis!("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "{count} must be positive.")
    })
}

fn shift(b: &Builder, args: Vec<Expr>, direction: i64) -> Result<Expr> {
    let by = direction * b.constant("The offset", &args[1])?.int().unwrap_or(0);
    let (kind, ty) = (
        ExprKind::Window(Ranking::Shift {
            by,
            skips_nulls: b.constant("Whether to ignore nulls", &args[3])?.is_true(),
        }),
        // A default that is an array or a struct may hold nulls where the value cannot.
        if args[2].ty.is_nested() { args[0].ty.relaxed() } else { args[0].ty.clone() },
    );
    Ok(Expr::new(kind, vec![args[0].clone(), b.cast(args[2].clone(), &ty)?], ty))
}
