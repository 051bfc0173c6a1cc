//! The logical plan: what a query computes, with every name resolved and every cast explicit.
//!
//! A [`Plan`] is an [`Operator`] and its inputs. Three ideas keep large plans cheap.
//!
//! - **Columns go by id.** No operator only picks or orders columns. Each passes on whatever its
//!   inputs have, and [`Plan::narrow`] finds what is needed. So a step costs what it mentions,
//!   however wide its table is.
//! - **A plan is a DAG.** Another use of a CTE, a view or a DataFrame is a leaf that refers to a
//!   [`SharedPlan`], and costs its columns instead of a copy.
//! - **Equal plans have equal [`Fingerprint`]s**, whatever their ids. That is how a query finds a
//!   cache, and how a subplan that was written twice comes to run once.
//!
//! This crate is internal: programs use `firesteel`.

mod columns;
mod display;
mod fingerprint;
mod inputs;
mod join;
mod narrow;
mod observe;
mod operator;
mod partitioning;
mod plan;
mod python;
mod shared;
mod stored;
mod table;
mod window;

pub use columns::{ColumnSet, NewIds, ids, renumber};
pub use display::{direction_text, draw_tree};
pub use fingerprint::{ColumnKey, Fingerprint, NodeId, PlanIndex, Semantics, Summary};
pub use inputs::Inputs;
pub use join::{JoinKey, JoinSides, Side};
pub use observe::{Metrics, Observation};
pub use operator::{AggregateCall, Distribution, Operator, SortKey};
pub use partitioning::{BucketFunction, BucketLayout, Partitioning};
pub use plan::Plan;
pub use python::{CallInput, CallShape, FusedCall, PythonCall};
pub use shared::{Reuse, SharedColumn, SharedPlan};
pub use stored::{Cache, CachedRows, Stored, StoredColumn};
pub use table::{Scan, Write};
pub use window::{Bound, LastStep, RankLimit, Window, WindowCall, WindowFunction};
