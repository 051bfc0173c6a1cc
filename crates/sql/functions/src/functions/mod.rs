//! The functions, one family to a file. See [`signature`](crate::signature) for their notation.

mod aggregates;
mod arithmetic;
mod arrays;
mod ciphers;
mod comparison;
mod conditions;
mod dates;
mod distinct_count;
mod documents;
mod encodings;
mod generators;
mod hashes;
mod intervals;
mod lambdas;
mod like;
mod lockstep;
mod maps;
mod maths;
mod number_formats;
mod operators;
mod patterns;
mod percentiles;
mod printf;
mod rounding;
mod sequences;
mod statistics;
mod strings;
mod structs;
mod timestamps;
mod urls;
mod variants;
mod volatile;
mod windows;

pub(crate) use self::hashes::murmur3;
pub use self::lambdas::lambda_parameters;
use crate::registry::{Registry, Role};

type Family = (&'static str, Role, fn(&mut Registry));

pub(crate) fn all() -> Registry {
    let families: &[Family] = &[
        ("Operators", Role::Scalar, arithmetic::register),
        ("Operators", Role::Scalar, comparison::register),
        ("Conditions", Role::Scalar, conditions::register),
        ("Maths", Role::Scalar, maths::register),
        ("Maths", Role::Scalar, rounding::register),
        ("Strings", Role::Scalar, strings::register),
        ("Strings", Role::Scalar, like::register),
        ("Strings", Role::Scalar, patterns::register),
        ("Strings", Role::Scalar, urls::register),
        ("Strings", Role::Scalar, printf::register),
        ("Strings", Role::Scalar, number_formats::register),
        ("Encodings and hashes", Role::Scalar, encodings::register),
        ("Encodings and hashes", Role::Scalar, hashes::register),
        ("Encodings and hashes", Role::Scalar, ciphers::register),
        ("Dates and times", Role::Scalar, dates::register),
        ("Dates and times", Role::Scalar, timestamps::register),
        ("Dates and times", Role::Scalar, intervals::register),
        ("Arrays, maps and structs", Role::Scalar, arrays::register),
        ("Arrays, maps and structs", Role::Scalar, sequences::register),
        ("Arrays, maps and structs", Role::Scalar, maps::register),
        ("Arrays, maps and structs", Role::Scalar, structs::register),
        ("Lambdas", Role::Scalar, lambdas::register),
        ("JSON, CSV and XML", Role::Scalar, documents::register),
        ("Variants", Role::Scalar, variants::register),
        ("Random and positional", Role::Volatile, volatile::register),
        ("Generators", Role::Generator, generators::register),
        ("Aggregates", Role::Aggregate, aggregates::register),
        ("Aggregates", Role::Aggregate, statistics::register),
        ("Aggregates", Role::Aggregate, percentiles::register),
        ("Aggregates", Role::Aggregate, distinct_count::register),
        ("Windows", Role::Window, windows::register),
    ];
    let mut registry = Registry::default();
    for &(family, role, register) in families {
        (registry.family, registry.role) = (family, role);
        register(&mut registry);
    }
    registry
}

fn bad_argument(function: &str, what: impl std::fmt::Display) -> firesteel_types::Error {
    firesteel_types::runtime!("INVALID_PARAMETER_VALUE", "In `{function}`, {what}.")
}
