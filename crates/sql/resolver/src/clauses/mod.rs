//! The clauses of a query: `WITH`, `FROM`, `WHERE`, `GROUP BY`, `SELECT` and the set operators.

mod aggregate;
mod ctes;
mod decorrelate;
mod distinct;
mod filter;
mod group_by;
mod joins;
mod select;
mod sets;
mod union_by_name;

pub(crate) use self::aggregate::Aggregation;
pub(crate) use self::sets::union_all;
