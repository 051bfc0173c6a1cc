//! Runs the programs of `docs/programming-models.md` as doctests, from this crate's folder.
//!
//! `examples/answer` is the other half: `tests/python/test_models.py` compares what it prints with
//! NetworkX and scikit-learn.
//!
//! This crate is internal: it has only tests.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/programming-models.md")]
struct Manual;
