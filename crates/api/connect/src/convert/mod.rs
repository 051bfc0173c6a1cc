//! Apache's messages as our own trees.

mod catalog;
mod commands;
mod expressions;
mod literals;
mod relations;
mod statistics;
pub(crate) mod types;

use std::borrow::{Borrow, Cow};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;

use firesteel_parser::ast::{Options, PlanId, Query, Rel};
use firesteel_parser::command::{Command, StorageLevel};
use firesteel_session::{Request, Session};
use firesteel_types::{Error, Result, analysis, unsupported};

pub(crate) use self::expressions::{function, table_function};
pub(crate) use self::literals::to_literal;
use crate::proto;

pub(crate) struct Converter<'a> {
    session: &'a Session,
    run: &'a Request<'a>,
    /// The columns that are named through their DataFrames.
    named: BTreeSet<(PlanId, Option<String>)>,
    /// The DataFrames that are used as subqueries.
    references: HashMap<PlanId, Query>,
    /// Whether an expression numbers its input's rows without gaps.
    numbers_rows: bool,
}

pub(crate) fn query(run: &Request<'_>, relation: &proto::Relation) -> Result<Query> {
    whole(run, |converter| converter.relation(relation))
}

pub(crate) fn whole(
    run: &Request<'_>,
    convert: impl FnOnce(&mut Converter<'_>) -> Result<Query>,
) -> Result<Query> {
    let (named, references) = Default::default();
    let mut converter =
        Converter { session: run.session, run, named, references, numbers_rows: false };
    let query = convert(&mut converter)?;
    Ok(if converter.named.is_empty() {
        query
    } else {
        Rel::Naming(converter.named.into_iter().collect(), query).into()
    })
}

/// The statement of a command. Clients before Spark 4 send its text and arguments bare.
#[expect(deprecated, reason = "those clients use the deprecated fields")]
pub(crate) fn statement(command: &proto::SqlCommand) -> Cow<'_, proto::Relation> {
    if let Some(input) = &command.input {
        return Cow::Borrowed(input);
    }
    let sql = proto::Sql {
        query: command.sql.clone(),
        args: command.args.clone(),
        pos_args: command.pos_args.clone(),
        named_arguments: command.named_arguments.clone(),
        pos_arguments: command.pos_arguments.clone(),
    };
    Cow::Owned(proto::Relation { common: None, rel_type: Some(proto::relation::RelType::Sql(sql)) })
}

pub(crate) fn required<T, B: Borrow<T>>(part: &Option<B>) -> Result<&T> {
    part.as_ref().map(Borrow::borrow).ok_or_else(incomplete)
}

pub(crate) fn incomplete() -> Error {
    analysis!(
        "CONNECT_INVALID_PLAN.CANNOT_PARSE",
        "The request lacks a part, or has one that is newer than Spark 4.3. Use a client of that version."
    )
}

/// Names a kind of message by its variant.
pub(crate) fn refusal(message: &impl Debug) -> Error {
    unsupported!(
        "Spark Connect's {}",
        String::from_iter(format!("{message:?}").chars().take_while(char::is_ascii_alphabetic))
    )
}

pub(crate) fn storage_level(level: &proto::StorageLevel) -> StorageLevel {
    let (disk, memory) = (level.use_disk, level.use_memory || level.use_off_heap);
    StorageLevel {
        disk,
        memory,
        deserialized: level.deserialized,
        replicas: level.replication.max(1) as usize,
    }
}

fn options(given: &HashMap<String, String>) -> Options {
    given.iter().map(|(key, value)| (key.to_lowercase(), value.clone())).collect()
}

fn count(number: i32) -> Result<usize> {
    number
        .try_into()
        .map_err(|_| analysis!("INVALID_PARAMETER_VALUE", "A count cannot be {number}."))
}

fn command(command: Command) -> Query {
    Rel::Command(Box::new(command)).into()
}
