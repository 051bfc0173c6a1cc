//! The statements that look after a table, rather than reading or writing its rows.

mod alter;
mod describe;
mod optimize;
mod restore;
mod vacuum;

use firesteel_parser::command::Maintenance;
use firesteel_tables::{Report, TableContext};
use firesteel_types::Result;

pub(crate) use self::alter::{alter, create};
use crate::log::Log;

pub(crate) fn maintain(
    context: &dyn TableContext,
    log: &Log,
    request: &Maintenance,
) -> Result<Report> {
    match request {
        Maintenance::History(limit) => describe::history(context, log, limit.unwrap_or(usize::MAX)),
        Maintenance::Detail(name) => describe::detail(context, log, name.as_ref()),
        Maintenance::Vacuum { retain_hours, is_dry_run } => {
            vacuum::vacuum(context, log, *retain_hours, *is_dry_run)
        }
        Maintenance::Optimize { conditions, order_by } => {
            optimize::optimize(context, log, conditions, order_by)
        }
        Maintenance::Restore(option, value) => restore::restore(context, log, option, value),
    }
}
