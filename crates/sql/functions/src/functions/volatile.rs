//! Functions of a row's place. A seed is fixed when the query is resolved, so a rerun draws the same.

use arrow::array::ArrayRef;
use firesteel_types::{Result, Type};

use super::arrays::values_of;
use super::encodings::push_hex;
use crate::kernel::{Call, Elements, Picks};
use crate::random::XorShift;
use crate::registry::Registry;
use crate::sizes::check_bytes;
use crate::{Builder, Expr};

const ALPHABET: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub(super) fn register(r: &mut Registry) {
    r.add("spark_partition_id", "-> int!", |c| c.fill(|_| Some(c.site().1.place.partition as i64)));
    r.add("monotonically_increasing_id", "-> long!", |c| {
        let partition_start = (c.site().1.place.partition as i64) << 33;
        draw(c, |_, rows_before| c.fill(|row| Some(partition_start + rows_before + row as i64)))
    });
    r.add("rand random", "long -> double!", |c| {
        draw(c, |random, _| c.fill(|_| Some(random.double())))
    });
    r.add("randn", "long -> double!", |c| draw(c, |random, _| c.fill(|_| Some(random.gaussian()))));
    r.add("uuid", "long -> string!", |c| {
        draw(c, |random, _| c.write_rows(|_, out| write_uuid(out, random)))
    });
    r.add("randstr", "int, long -> string", |c| {
        draw(c, |random, _| {
            c.write(|out: &mut Vec<u8>, length: i64| {
                let letter = |_| ALPHABET[(random.bits(32) as i32 % 62).unsigned_abs() as usize];
                check_bytes("randstr", length.max(0) as usize)
                    .map(|()| out.extend((0..length).map(letter)))
            })
        })
    });
    r.add("shuffle", "array<any>, long -> $0", |c| {
        draw(c, |random, _| {
            c.pick(values_of(&c.args[0]), |out: &mut Picks, elements: Elements| {
                let start = out.len();
                out.extend(elements);
                let shuffled = &mut out[start..];
                for at in (1..shuffled.len()).rev() {
                    shuffled.swap(at, (random.double() * (at + 1) as f64) as usize);
                }
            })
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

/// Appends a random UUID, of version 4.
fn write_uuid(out: &mut Vec<u8>, random: &mut XorShift) {
    // Each group has its number of bytes, how many of its bits are random, and its other bits.
    const GROUPS: [(usize, u32, u64); 5] =
        [(4, 32, 0), (2, 16, 0), (2, 12, 0x4000), (2, 14, 0x8000), (6, 48, 0)];
    for (bytes, random_bits, fixed_bits) in GROUPS {
        push_hex(out, &(random.bits(random_bits) | fixed_bits).to_be_bytes()[8 - bytes..], b'a');
        out.push(b'-');
    }
    out.pop();
}

/// Runs `compute` with the call's generator, and the number of rows in its earlier batches.
fn draw(
    c: &Call<'_>,
    compute: impl FnOnce(&mut XorShift, i64) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let (expr, frame) = c.site();
    let seed = c.args.len().checked_sub(1).and_then(|last| c.constant(last).int()).unwrap_or(0);
    let mut progress = frame.place.progress.borrow_mut();
    let start = || (XorShift::new(seed.wrapping_add(frame.place.partition as i64)), 0);
    let (random, seen) = progress.entry(std::ptr::from_ref(expr).addr()).or_insert_with(start);
    let first = std::mem::replace(seen, *seen + c.rows as i64);
    compute(random, first)
}
