//! Digests, and the two hashes of whole rows, bit for bit as in Spark.

use arrow::array::ArrayRef;
use data_encoding::HEXLOWER;
use firesteel_types::{Result, Type, Value, analysis, normal};
use hmac::{Hmac, Mac};
use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::bad_argument;
use crate::kernel::Call;
use crate::properties::Cost;
use crate::registry::Registry;
use crate::{Builder, Expr, value_at};

const SEED: i64 = 42;

pub(super) fn register(r: &mut Registry) {
    r.typed(
        "hash",
        "any, any... -> !",
        |b, args| check(b, args, Type::Int),
        |c| hash_rows(c, |bytes, seed| (murmur3(bytes, seed as u32) as i32).into()),
    );
    r.typed(
        "xxhash64",
        "any, any... -> !",
        |b, args| check(b, args, Type::Long),
        |c| hash_rows(c, |bytes, seed| twox_hash::XxHash64::oneshot(seed as u64, bytes) as i64),
    );
    r.add("crc32", "bytes -> long", |c| c.map(|bytes: &[u8]| i64::from(crc32fast::hash(bytes))));
    r.add("md5", "bytes -> string", |c| c.map(|bytes: &[u8]| HEXLOWER.encode(&Md5::digest(bytes))))
        .costs(Cost::High);
    r.add("sha1 sha", "bytes -> string", |c| {
        c.map(|bytes: &[u8]| HEXLOWER.encode(&Sha1::digest(bytes)))
    })
    .costs(Cost::High);
    r.add("sha2", "bytes, int -> string?", |c| {
        c.map(|bytes: &[u8], bits: i64| match bits {
            224 => Some(HEXLOWER.encode(&Sha224::digest(bytes))),
            0 | 256 => Some(HEXLOWER.encode(&Sha256::digest(bytes))),
            384 => Some(HEXLOWER.encode(&Sha384::digest(bytes))),
            512 => Some(HEXLOWER.encode(&Sha512::digest(bytes))),
            _ => None,
        })
    })
    .costs(Cost::High);
    r.add("hmac", "bytes, bytes, string='SHA-256' -> binary?", |c| {
        c.map(|key: &[u8], message: &[u8], algorithm: &str| {
            match &*algorithm.to_uppercase().replace('-', "") {
                "MD5" => Ok(sign::<Hmac<Md5>>(key, message)),
                "SHA1" => Ok(sign::<Hmac<Sha1>>(key, message)),
                "SHA224" => Ok(sign::<Hmac<Sha224>>(key, message)),
                "SHA256" => Ok(sign::<Hmac<Sha256>>(key, message)),
                "SHA384" => Ok(sign::<Hmac<Sha384>>(key, message)),
                "SHA512" => Ok(sign::<Hmac<Sha512>>(key, message)),
                _ => Err(bad_argument("hmac", format_args!("there is no algorithm {algorithm}"))),
            }
        })
    });
}

fn sign<M: Mac + hmac::digest::KeyInit>(key: &[u8], message: &[u8]) -> Vec<u8> {
    M::new_from_slice(key)
        .expect("a key may have any length")
        .chain_update(message)
        .finalize()
        .into_bytes()
        .to_vec()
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

type Hash = fn(&[u8], i64) -> i64;

fn hash_rows(c: &Call<'_>, hash: Hash) -> Result<ArrayRef> {
    let columns = || c.args.iter().zip(&c.types);
    c.fill(|row| {
        Some(columns().fold(SEED, |seed, (column, ty)| {
            hash_value(&value_at(column, row.min(column.len() - 1)), ty, seed, hash)
        }))
    })
}

fn hash_value(value: &Value, ty: &Type, seed: i64, hash: Hash) -> i64 {
    match (value, ty) {
        (Value::Null, _) => seed,
        (Value::Bool(flag), _) => hash(&i32::from(*flag).to_le_bytes(), seed),
        (
            Value::Int(number),
            Type::Long | Type::Timestamp | Type::TimestampNtz | Type::DayTime(..),
        ) => hash(&number.to_le_bytes(), seed),
        (Value::Int(number), _) => hash(&number.to_le_bytes()[..4], seed),
        (Value::Float(number), Type::Float) => hash(&(normal(*number) as f32).to_le_bytes(), seed),
        (Value::Float(number), _) => hash(&normal(*number).to_le_bytes(), seed),
        (Value::Decimal(number), Type::Decimal(..=18, _)) => hash(&number.to_le_bytes()[..8], seed),
        (Value::Decimal(number), _) => {
            let spare_bits =
                if *number < 0 { number.leading_ones() } else { number.leading_zeros() } - 1;
            hash(&number.to_be_bytes()[spare_bits as usize / 8..], seed)
        }
        (Value::Text(text), _) => hash(text.as_bytes(), seed),
        (Value::Bytes(bytes), _) => hash(bytes, seed),
        (Value::List(items), Type::Array(element, _)) => {
            items.iter().fold(seed, |seed, it| hash_value(it, element, seed, hash))
        }
        (Value::List(items), Type::Interval) => {
            hash_value(&items[0], &Type::Int, hash_value(&items[2], &Type::Long, seed, hash), hash)
        }
        (Value::List(items), _) => items
            .iter()
            .zip(ty.fields())
            .fold(seed, |seed, (it, field)| hash_value(it, &field.ty, seed, hash)),
    }
}
