//! Converts Spark Connect's messages to the unresolved tree of `firesteel_parser`.
//!
//! No name is looked up here. Protobuf makes every field optional, so one that must be there is read
//! through [`required`], and a kind of message that is not implemented is refused by name.

mod catalog;
mod commands;
mod delta;
mod expressions;
mod literals;
mod relations;
mod statistics;
mod steps;
pub(crate) mod types;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;

use firesteel_parser::ast::{Options, PlanId, Query, Rel};
use firesteel_parser::command::StorageLevel;
use firesteel_session::{Relation, Request};
use firesteel_types::{Error, Result, analysis, unsupported};

pub(crate) use self::expressions::{python_function, python_table_function};
pub(crate) use self::literals::literal_message;
use crate::proto;
use crate::proto::relation::RelType;

/// What is gathered while one plan is converted.
pub(crate) struct Converter<'a> {
    request: &'a Request<'a>,
    /// The columns that were taken from a particular DataFrame, for [`Rel::Naming`].
    frame_columns: BTreeSet<(PlanId, Option<String>)>,
    /// The DataFrames that expressions use as subqueries, by id.
    subqueries: HashMap<PlanId, Query>,
    /// Whether an expression that was just converted numbers its input's rows without gaps.
    needs_consecutive_ids: bool,
}

impl Converter<'_> {
    /// Converts a whole plan, whose root `convert_root` knows how to convert.
    pub(crate) fn convert(
        request: &Request<'_>,
        convert_root: impl FnOnce(&mut Converter<'_>) -> Result<Query>,
    ) -> Result<Query> {
        let mut converter = Converter {
            request,
            frame_columns: BTreeSet::new(),
            subqueries: HashMap::new(),
            needs_consecutive_ids: false,
        };
        let query = convert_root(&mut converter)?;
        if converter.frame_columns.is_empty() {
            return Ok(query);
        }
        Ok(Rel::Naming(converter.frame_columns.into_iter().collect(), query).into())
    }
}

/// The unresolved query of a DataFrame.
pub(crate) fn query(request: &Request<'_>, relation: &proto::Relation) -> Result<Query> {
    Converter::convert(request, |converter| converter.relation(relation))
}

/// Converts a DataFrame and resolves it.
pub(crate) fn resolve(request: &Request<'_>, relation: &proto::Relation) -> Result<Relation> {
    request.resolve(&query(request, relation)?)
}

/// The statement of a `spark.sql` command. Clients before Spark 4 send its text and arguments bare.
#[expect(deprecated, reason = "those clients use the deprecated fields")]
pub(crate) fn sql_statement(command: &proto::SqlCommand) -> Cow<'_, proto::Relation> {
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
    Cow::Owned(proto::Relation { common: None, rel_type: Some(RelType::Sql(sql)) })
}

/// The value of a field that every valid message has.
pub(crate) fn required<T>(field: &Option<T>) -> Result<&T> {
    field.as_ref().ok_or_else(missing_field)
}

/// Protobuf drops a variant that it does not know, so that looks like a missing field too.
pub(crate) fn missing_field() -> Error {
    analysis!(
        "CONNECT_INVALID_PLAN.CANNOT_PARSE",
        "The request lacks a part, or has one that is newer than Spark 4.3. Use a client of that version."
    )
}

/// The error for a kind of message that is not implemented, which it names by its variant.
pub(crate) fn unsupported_message(message: &impl Debug) -> Error {
    let variant: String =
        format!("{message:?}").chars().take_while(char::is_ascii_alphabetic).collect();
    unsupported!("Spark Connect's {variant}")
}

/// There is no heap here, so memory off the heap is memory like any other.
pub(crate) fn storage_level(level: &proto::StorageLevel) -> StorageLevel {
    StorageLevel {
        disk: level.use_disk,
        memory: level.use_memory || level.use_off_heap,
        deserialized: level.deserialized,
        replicas: level.replication.max(1) as usize,
    }
}

fn lowercase_options(options: &HashMap<String, String>) -> Options {
    options.iter().map(|(key, value)| (key.to_lowercase(), value.clone())).collect()
}
