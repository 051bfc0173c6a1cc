//! Digests, and the two hashes of whole rows, bit for bit as in Spark.

use arrow::array::{Array, ArrayRef, AsArray};
use firesteel_types::{Result, Type, analysis, normal};
use hmac::{Hmac, Mac};
use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::bad_argument;
use super::encodings::push_hex;
use crate::kernel::{Call, Elements, Input, Memo, Native, Reader};
use crate::properties::Cost;
use crate::registry::Registry;
use crate::{Builder, Expr};

const SEED: i64 = 42;

pub(super) fn register(r: &mut Registry) {
    r.typed("hash", "any, any... -> !", |b, args| check(b, args, Type::Int), hash_rows::<Murmur3>)
        .infallible();
    r.typed(
        "xxhash64",
        "any, any... -> !",
        |b, args| check(b, args, Type::Long),
        hash_rows::<XxHash>,
    )
    .infallible();
    r.add("crc32", "bytes -> long", |c| c.map(|bytes: &[u8]| i64::from(crc32fast::hash(bytes))));
    r.add("md5", "bytes -> string", |c| c.write(write_digest::<Md5>)).costs(Cost::High);
    r.add("sha1 sha", "bytes -> string", |c| c.write(write_digest::<Sha1>)).costs(Cost::High);
    r.add("sha2", "bytes, int -> string?", |c| {
        c.write(|out: &mut Vec<u8>, bytes: &[u8], bits: i64| {
            match bits {
                224 => write_digest::<Sha224>(out, bytes),
                0 | 256 => write_digest::<Sha256>(out, bytes),
                384 => write_digest::<Sha384>(out, bytes),
                512 => write_digest::<Sha512>(out, bytes),
                _ => return None,
            }
            Some(())
        })
    })
    .costs(Cost::High);
    r.add("hmac", "bytes, bytes, string='SHA-256' -> binary?", |c| {
        let mut signers = Memo::new(signer);
        c.write(|out: &mut Vec<u8>, key: &[u8], message: &[u8], algorithm: &str| {
            signers.get(algorithm).map(|sign| sign(out, key, message))
        })
    });
}

fn write_digest<D: Digest>(out: &mut Vec<u8>, bytes: &[u8]) {
    push_hex(out, &D::digest(bytes), b'a');
}

/// Appends the code that authenticates a message under a key.
type Signer = fn(&mut Vec<u8>, &[u8], &[u8]);

fn signer(algorithm: &str) -> Result<Signer> {
    match &*algorithm.to_uppercase().replace('-', "") {
        "MD5" => Ok(sign::<Hmac<Md5>>),
        "SHA1" => Ok(sign::<Hmac<Sha1>>),
        "SHA224" => Ok(sign::<Hmac<Sha224>>),
        "SHA256" => Ok(sign::<Hmac<Sha256>>),
        "SHA384" => Ok(sign::<Hmac<Sha384>>),
        "SHA512" => Ok(sign::<Hmac<Sha512>>),
        _ => Err(bad_argument("hmac", format_args!("there is no algorithm {algorithm}"))),
    }
}

fn sign<M: Mac + hmac::digest::KeyInit>(out: &mut Vec<u8>, key: &[u8], message: &[u8]) {
    let signer = M::new_from_slice(key).expect("a key may have any length");
    out.extend_from_slice(&signer.chain_update(message).finalize().into_bytes());
}

fn check(_: &Builder, args: &[Expr], result: Type) -> Result<Type> {
    match args.iter().find(|arg| arg.ty.holds(|ty| matches!(ty, Type::Map(..) | Type::Variant))) {
        Some(arg) => Err(analysis!(
            "DATATYPE_MISMATCH.HASH_MAP_TYPE",
            "{} cannot be hashed, since equal values may be stored differently.",
            arg.ty.sql()
        )),
        None => Ok(result),
    }
}

/// Spark's differs from the standard one: it mixes each of the last bytes in by itself, with its sign.
#[inline]
pub(crate) fn murmur3(bytes: &[u8], seed: u32) -> u32 {
    let scramble =
        |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let mix = |hash: u32, word| {
        (hash ^ scramble(word)).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    };
    let (words, tail) = bytes.as_chunks();
    let words = words
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .chain(tail.iter().map(|byte| *byte as i8 as u32));
    let mut hash = words.fold(seed, mix) ^ bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}

/// A hash of bytes. Each value of a row is hashed with the hash of those before it as its seed.
trait Algorithm {
    fn hash(bytes: &[u8], seed: i64) -> i64;
}

struct Murmur3;

impl Algorithm for Murmur3 {
    #[inline]
    fn hash(bytes: &[u8], seed: i64) -> i64 {
        (murmur3(bytes, seed as u32) as i32).into()
    }
}

struct XxHash;

impl Algorithm for XxHash {
    #[inline]
    fn hash(bytes: &[u8], seed: i64) -> i64 {
        twox_hash::XxHash64::oneshot(seed as u64, bytes) as i64
    }
}

/// Hashes the rows of one column.
trait RowHasher {
    fn hash(&self, row: usize, seed: i64) -> i64;

    /// Replaces each row's seed with its hash. One loop for a column lets rows' work overlap.
    fn hash_all(&self, seeds: &mut [i64]) {
        for (row, seed) in seeds.iter_mut().enumerate() {
            *seed = self.hash(row, *seed);
        }
    }
}

impl<F: Fn(usize, i64) -> i64> RowHasher for F {
    #[inline]
    fn hash(&self, row: usize, seed: i64) -> i64 {
        self(row, seed)
    }
}

fn hash_rows<A: Algorithm>(c: &Call<'_>) -> Result<ArrayRef> {
    let mut hashes = vec![SEED; c.rows];
    for (column, ty) in c.args.iter().zip(&c.types) {
        row_hasher::<A>(column, ty).hash_all(&mut hashes);
    }
    i64::into_array(hashes, None, c.ty)
}

/// Looks at a column's type once, so that hashing a row does not have to.
fn row_hasher<'a, A: Algorithm>(column: &'a ArrayRef, ty: &Type) -> Box<dyn RowHasher + 'a> {
    /// A null leaves the seed as it is.
    fn of_values<'a, T: Input<'a> + 'a>(
        column: &'a ArrayRef,
        hash: impl Fn(T, i64) -> i64 + 'a,
    ) -> Box<dyn RowHasher + 'a> {
        let values = Reader::<T>::new(column);
        Box::new(move |row: usize, seed| values.get(row).map_or(seed, |value| hash(value, seed)))
    }
    let of_children = |children: Vec<(usize, &Type)>| -> Box<dyn RowHasher + 'a> {
        let hasher = |(at, ty)| row_hasher::<A>(column.as_struct().column(at), ty);
        let hashers = Vec::from_iter(children.into_iter().map(hasher));
        Box::new(move |row: usize, seed| {
            if column.is_null(row.min(column.len() - 1)) {
                return seed;
            }
            hashers.iter().fold(seed, |seed, hasher| hasher.hash(row, seed))
        })
    };
    match ty {
        Type::Null | Type::Boolean => {
            of_values(column, |flag: bool, seed| A::hash(&i32::from(flag).to_le_bytes(), seed))
        }
        Type::Long | Type::Timestamp | Type::TimestampNtz | Type::DayTime(..) => {
            of_values(column, |number: i64, seed| A::hash(&number.to_le_bytes(), seed))
        }
        Type::Float => {
            of_values(column, |x: f64, seed| A::hash(&(normal(x) as f32).to_le_bytes(), seed))
        }
        Type::Double => of_values(column, |x: f64, seed| A::hash(&normal(x).to_le_bytes(), seed)),
        Type::Decimal(..=18, _) => {
            of_values(column, |number: i128, seed| A::hash(&(number as i64).to_le_bytes(), seed))
        }
        Type::Decimal(..) => of_values(column, |number: i128, seed| {
            let sign_bits = if number < 0 { number.leading_ones() } else { number.leading_zeros() };
            A::hash(&number.to_be_bytes()[(sign_bits as usize - 1) / 8..], seed)
        }),
        Type::String | Type::Binary => of_values(column, |bytes: &[u8], seed| A::hash(bytes, seed)),
        Type::Array(element, _) => {
            let hasher = row_hasher::<A>(column.as_list::<i32>().values(), element);
            of_values(column, move |elements: Elements, seed| {
                elements.fold(seed, |seed, at| hasher.hash(at as usize, seed))
            })
        }
        // Spark hashes the microseconds and then the months, and leaves the days out.
        Type::Interval => of_children(vec![(2, &Type::Long), (0, &Type::Int)]),
        Type::Struct(fields) => of_children(fields.iter().map(|it| &it.ty).enumerate().collect()),
        _ => of_values(column, |number: i64, seed| A::hash(&(number as i32).to_le_bytes(), seed)),
    }
}
