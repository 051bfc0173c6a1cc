//! Reads the pools of FAIR scheduling from Spark's `fairscheduler.xml`.

use std::fs;
use std::path::Path;

use firesteel_scheduler::{Mode, Pool};
use roxmltree::{Document, Node};

use super::invalid;
use super::values::{Parse, count, positive};
use crate::Result;

pub(super) fn mode(text: &str) -> Result<Mode, &'static str> {
    match text.to_ascii_uppercase().as_str() {
        "FIFO" => Ok(Mode::Fifo),
        "FAIR" => Ok(Mode::Fair),
        _ => Err("FIFO or FAIR"),
    }
}

pub(super) fn read(file: &Path) -> Result<Vec<Pool>> {
    let pools = fs::read_to_string(file).map_err(|error| error.to_string()).and_then(|xml| {
        let document = Document::parse(&xml).map_err(|error| error.to_string())?;
        document.descendants().filter(|node| node.has_tag_name("pool")).map(pool).collect()
    });
    pools.map_err(|why| {
        invalid("spark.scheduler.allocation.file", format_args!("{}: {why}", file.display()))
    })
}

fn pool(element: Node) -> Result<Pool, String> {
    let name = element.attribute("name").ok_or("a pool has no name")?.to_owned();
    let in_pool = |why| format!("pool {name:?}: {why}");
    Ok(Pool {
        mode: field(element, "schedulingMode", mode).map_err(in_pool)?.unwrap_or(Mode::Fifo),
        weight: field(element, "weight", positive).map_err(in_pool)?.unwrap_or(1),
        min_share: field(element, "minShare", count).map_err(in_pool)?.unwrap_or(0),
        name,
    })
}

fn field<T>(pool: Node, tag: &str, parse: Parse<T>) -> Result<Option<T>, String> {
    let text = pool.children().find(|node| node.has_tag_name(tag)).and_then(|node| node.text());
    let parse = |text: &str| {
        parse(text.trim()).map_err(|expected| format!("{tag} {text:?} is not {expected}"))
    };
    text.map(parse).transpose()
}
