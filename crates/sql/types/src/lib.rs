//! Spark SQL's types, values and errors, which every other SQL crate shares.
//!
//! This crate is internal: programs use `firesteel`.

mod error;
pub mod interval;
mod origin;
mod type_json;
mod types;
mod value;

pub use error::{Error, ErrorKind, OrFail, Result, nearest};
pub use origin::{CallSite, Origin};
pub use types::{Field, MAX_PRECISION, Type, quote, quote_all};
pub use value::{Value, compare_floats, normal};

/// The version of Spark whose behaviour this has.
pub const SPARK_VERSION: &str = "4.3.0";

/// Runs `work`, which may recurse along a plan or an expression, on a stack with room for it.
#[inline]
pub fn with_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(512 << 10, 16 << 20, work)
}

/// For work whose recursion cannot call [`with_stack`], such as cloning, encoding and dropping.
pub fn on_large_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 << 20, 512 << 20, work)
}
