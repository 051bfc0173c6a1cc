//! Functions of a row's place. A seed is fixed when the query is resolved, so a rerun draws the same.

use arrow::array::ArrayRef;
use firesteel_types::{Result, Type, Value};

use crate::kernel::{Call, Output, Reader};
use crate::random::XorShift;
use crate::registry::Registry;
use crate::sizes::check_bytes;
use crate::{Builder, Expr};

const ALPHABET: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub(super) fn register(r: &mut Registry) {
    r.add("spark_partition_id", "-> int!", |c| c.fill(|_| Some(c.site().1.place.partition as i64)));
    r.add("monotonically_increasing_id", "-> long!", |c| {
        draw(c, |_, _, row| Some(((c.site().1.place.partition as i64) << 33) + row))
    });
    r.add("rand random", "long -> double!", |c| draw(c, |_, random, _| Some(random.double())));
    r.add("randn", "long -> double!", |c| draw(c, |_, random, _| Some(random.gaussian())));
    r.add("uuid", "long -> string!", |c| {
        draw(c, |_, random, _| {
            let mut bits = |count| random.bits(count);
            Some(format!(
                "{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}",
                bits(32),
                bits(16),
                bits(12),
                bits(14) | 0x8000,
                bits(48)
            ))
        })
    });
    r.add("randstr", "int, long -> string", |c| {
        let lengths = Reader::<i64>::new(&c.args[0]);
        draw(c, |row, random, _| {
            let length = lengths.get(row)?.max(0) as usize;
            let letters = (0..length).map(|_| {
                char::from(ALPHABET[(random.bits(32) as i32 % 62).unsigned_abs() as usize])
            });
            Some(check_bytes("randstr", length).map(|()| String::from_iter(letters)))
        })
    });
    r.add("shuffle", "array<any>, long -> $0", |c| {
        let lists = Reader::<Vec<Value>>::new(&c.args[0]);
        draw(c, |row, random, _| {
            let mut items = lists.get(row)?;
            (1..items.len())
                .rev()
                .for_each(|at| items.swap(at, (random.double() * (at + 1) as f64) as usize));
            Some(Value::List(items))
        })
    });
    r.rule("uniform", "numeric, numeric, long", |b, mut args| {
        let ty = b.unify("uniform", &mut args[..2], crate::coercion::Text::Refused)?;
        b.cast(b.expand("double(a) + (double(b) - double(a)) * rand(c)", &args)?, &ty)
            .map(|it| it.nullable(args.iter().any(|arg| arg.nullable)))
    });
    r.rule("rand random", "", |b, args| seeded(b, "rand", args));
    r.rule("randn", "", |b, args| seeded(b, "randn", args));
    r.rule("uuid", "", |b, args| seeded(b, "uuid", args));
    r.rule("randstr", "int", |b, args| seeded(b, "randstr", args));
    r.rule("shuffle", "array<any>", |b, args| seeded(b, "shuffle", args));
    r.rule("uniform", "numeric, numeric", |b, args| seeded(b, "uniform", args));
}

fn seeded(b: &Builder, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
    args.push(Expr::literal(b.seed(), Type::Long));
    b.call(name, args)
}

/// `next` gets a row of the batch, the call's generator, and how many rows the call has seen.
fn draw<R: Output>(
    c: &Call<'_>,
    mut next: impl FnMut(usize, &mut XorShift, i64) -> Option<R>,
) -> Result<ArrayRef> {
    let (expr, frame) = c.site();
    let seed = c.args.len().checked_sub(1).and_then(|last| c.constant(last).int()).unwrap_or(0);
    let mut progress = frame.place.progress.borrow_mut();
    let start = || (XorShift::new(seed.wrapping_add(frame.place.partition as i64)), 0);
    let (random, seen) = progress.entry(std::ptr::from_ref(expr).addr()).or_insert_with(start);
    let first = std::mem::replace(seen, *seen + c.rows as i64);
    c.fill(|row| next(row, random, first + row as i64))
}
