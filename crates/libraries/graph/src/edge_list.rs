//! Reads edge lists: an edge on each line, as SNAP publishes them and as people save them.
//!
//! The driver reads the first lines, which show the title, the header and the columns. Tasks then
//! hold every line to that, so the result does not depend on where a file is split.

use std::path::Path;

use firesteel::{Context, Rdd, Record, Result};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Edge, Graph, VertexId, invalid};

/// The first edge must be among this many lines, not counting comments and empty ones.
const LINES_LOOKED_AT: usize = 10;
const BAD_LINE_HINT: &str = "hint: correct the line, or put # before it";
const MATRIX_MARKET: &str = "%%MatrixMarket";
const SOURCE_NAMES: [&str; 5] = ["source", "src", "from", "fromnodeid", "sourceid"];
const TARGET_NAMES: [&str; 6] = ["target", "dst", "to", "tonodeid", "targetid", "destination"];

/// The edges in text files whose lines start with a source and a target, which are whole numbers.
///
/// `paths` is as for [`Context::text_file`]. Cells are separated by spaces, tabs, commas or
/// semicolons. Empty lines, comments after `#` or `%`, and a title or header are passed over. If a
/// header names a source and a target column, those are used. Further columns are ignored, but
/// every line must have as many.
#[track_caller]
pub fn read_edge_list(cx: &Context, paths: impl AsRef<Path>) -> Result<Rdd<Edge>> {
    let (lines, layout) = open(cx, paths.as_ref(), false)?;
    Ok(lines.with(layout).try_flat_map_ref(|layout, line, edges| {
        match plain_pair(line.as_bytes()).filter(|_| layout.is_plain) {
            Some(ends) => edges.push(ends.into()),
            None => edges.extend(layout.parse(line, |_| Ok(()))?),
        }
        Ok::<_, String>(())
    }))
}

/// [`read_edge_list`], with the third column, or the one named `weight`, as each edge's value.
#[track_caller]
pub fn read_weighted_edge_list(cx: &Context, paths: impl AsRef<Path>) -> Result<Rdd<Edge<f64>>> {
    let (lines, layout) = open(cx, paths.as_ref(), true)?;
    Ok(lines.with(layout).try_flat_map_ref(|layout, line, edges| {
        edges.extend(layout.parse(line, |cells| weight(cells[layout.weight]))?);
        Ok::<_, String>(())
    }))
}

impl Graph {
    /// The graph of [`read_edge_list`], with about as few partitions as keep every core busy.
    #[track_caller]
    pub fn from_edge_list(cx: &Context, paths: impl AsRef<Path>) -> Result<Self> {
        partitioned(&read_edge_list(cx, paths)?)
    }
}

impl Graph<(), f64> {
    /// The same, for [`read_weighted_edge_list`].
    #[track_caller]
    pub fn from_weighted_edge_list(cx: &Context, paths: impl AsRef<Path>) -> Result<Self> {
        partitioned(&read_weighted_edge_list(cx, paths)?)
    }
}

/// A partition takes up to two splits of text, which is some five million edges.
fn partitioned<E: Record>(edges: &Rdd<Edge<E>>) -> Result<Graph<(), E>> {
    let cores = edges.context().default_parallelism();
    Graph::from_edges(edges, edges.num_partitions().div_ceil(2).next_multiple_of(cores))
}

#[derive(Serialize, Deserialize)]
struct Layout {
    paths: String,
    /// The title and header, which each file may repeat.
    preamble: Vec<String>,
    columns: usize,
    source: usize,
    target: usize,
    weight: usize,
    /// Whether a line is just a source and then a target.
    is_plain: bool,
}

fn open(cx: &Context, paths: &Path, weighted: bool) -> Result<(Rdd<String>, Layout)> {
    let lines = cx.text_file(paths)?;
    let telling = lines.filter(|line| line.starts_with(MATRIX_MARKET) || !cells(line).is_empty());
    let layout = Layout::of(paths.display().to_string(), telling.take(LINES_LOOKED_AT)?, weighted);
    Ok((lines, layout.map_err(|why| invalid(format_args!("{}: {why}", paths.display())))?))
}

impl Layout {
    fn of(paths: String, mut lines: Vec<String>, weighted: bool) -> Result<Self, String> {
        let Some(top) = lines.first() else { return Err("it is empty: it has no edges".into()) };
        if top.starts_with(MATRIX_MARKET) {
            return Err("it is a Matrix Market file, whose line of sizes would pass for an edge\n\
                        hint: remove that line and the first"
                .into());
        }
        let Some(first) = lines.iter().position(|line| !is_heading(line)) else {
            return Err(format!(
                "it has no edges in its first lines, which start with {:?}\n\
                 hint: vertex ids must be whole numbers; number any names with `zip_with_index`",
                excerpt(top),
            ));
        };
        let columns = cells(&lines[first]).len();
        lines.truncate(first);
        let header = lines.last().map_or("", |line| line);
        let (source, target, weight) = named_columns(header, columns)?;
        if source.max(target) >= columns {
            return Err("its first line of numbers lacks a source or a target\n\
                        hint: if that line is a count, put # before it"
                .into());
        }
        if weighted && weight >= columns {
            return Err("it has no column of weights, and attributes in braces are not read\n\
                        hint: use `read_edge_list`, or put a bare weight after each target"
                .into());
        }
        let is_plain = (columns, source, target) == (2, 0, 1);
        Ok(Self { paths, preamble: lines, columns, source, target, weight, is_plain })
    }

    fn parse<E>(
        &self,
        line: &str,
        value: impl FnOnce(&[&str]) -> Result<E, String>,
    ) -> Result<Option<Edge<E>>, String> {
        let cells = cells(line);
        let edge = || {
            if cells.len() != self.columns {
                let (found, columns) = (cells.len(), self.columns);
                return Err(format!("the first edge has {columns} cells, but it has {found}"));
            }
            let (source, target) = (id(cells[self.source])?, id(cells[self.target])?);
            Ok(Edge { source, target, value: value(&cells)? })
        };
        if cells.is_empty() {
            return Ok(None);
        }
        edge().map(Some).or_else(|why| {
            if self.preamble.iter().any(|heading| heading == unmarked(line)) {
                return Ok(None);
            }
            let (paths, line) = (&self.paths, excerpt(line));
            Err(format!("{paths}: the line {line:?} is not an edge: {why}\n{BAD_LINE_HINT}"))
        })
    }
}

/// The columns of the source, the target and the weight. `header` may be a title, or empty.
fn named_columns(header: &str, columns: usize) -> Result<(usize, usize, usize), String> {
    let plain = |name: &&str| name.replace(['_', ' '], "").to_lowercase();
    let mut names: Vec<_> = cells(header).iter().map(plain).collect();
    // A data frame's first column is its index, which has no name.
    if header.starts_with('\t') {
        names.insert(0, String::new());
    }
    let named = |known: &[&str]| names.iter().position(|name| known.contains(&name.as_str()));
    let ends = named(&SOURCE_NAMES).zip(named(&TARGET_NAMES));
    if names.len() == columns {
        let first = usize::from(names[0].is_empty());
        let (source, target) = ends.unwrap_or((first, first + 1));
        return Ok((source, target, named(&["weight"]).unwrap_or(source.max(target) + 1)));
    }
    if ends.is_some() && names.len() + 1 == columns {
        return Err(format!(
            "its header names {} columns, but its edges have {columns}\n\
             hint: name the other column, which may be the rows' numbers",
            names.len(),
        ));
    }
    Ok((0, 1, 2))
}

/// Files that were joined end to end have byte-order marks in the middle.
fn unmarked(line: &str) -> &str {
    line.trim_start_matches('\u{feff}')
}

/// None, for a comment or an empty row. The attributes that NetworkX puts in braces are dropped.
fn cells(line: &str) -> SmallVec<[&str; 4]> {
    let line = unmarked(line).split(['#', '%', '{']).next().unwrap_or_default().trim();
    // A comma that comes after another separator is part of a number.
    let is_comma_first = line.split_once(',').is_some_and(|(first, _)| {
        !first.trim().contains('\t')
            && first.split_whitespace().skip(1).all(|word| !is_number(word))
    });
    let mut cells: SmallVec<[&str; 4]> = if line.contains(';') {
        line.split(';').collect()
    } else if is_comma_first {
        line.split(',').collect()
    } else {
        line.split_whitespace().collect()
    };
    cells.iter_mut().for_each(|cell| *cell = cell.trim().trim_matches('"'));
    while cells.last() == Some(&"") {
        cells.pop();
    }
    cells
}

fn is_number(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+', '.']).starts_with(|first: char| first.is_ascii_digit())
}

/// A line that could be a damaged edge is not taken for one.
fn is_heading(line: &str) -> bool {
    let cells = cells(line);
    let numbers = |most| cells.iter().take(most).filter(|cell| is_number(cell)).count();
    match cells.len() {
        ..=3 => numbers(2) == 0,
        _ => numbers(1) == 0 && numbers(usize::MAX) * 2 < cells.len(),
    }
}

/// A table of floats writes the id 7 as `7.0`.
fn id(cell: &str) -> Result<VertexId, String> {
    let parsed = cell.strip_suffix(".0").unwrap_or(cell).parse();
    parsed.map_err(|_| format!("{:?} is not a whole number from 0 to 2^64 - 1", excerpt(cell)))
}

fn weight(cell: &str) -> Result<f64, String> {
    match cell.parse::<f64>() {
        Ok(weight) if weight.is_nan() => Err("its weight is NaN".into()),
        Ok(weight) => Ok(weight),
        Err(_) if cell.contains(',') => Err("its weight has a comma; write 0,5 as 0.5".into()),
        Err(_) => Err(format!("its weight {:?} is not a number", excerpt(cell))),
    }
}

fn excerpt(text: &str) -> String {
    text.chars().take(80).collect()
}

/// The usual line: two numbers, with one separator between them and nothing else.
#[inline]
fn plain_pair(line: &[u8]) -> Option<(VertexId, VertexId)> {
    let (source, [b' ' | b'\t' | b',', rest @ ..]) = leading_number(line)? else { return None };
    let (target, []) = leading_number(rest)? else { return None };
    Some((source, target))
}

#[inline]
fn leading_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut number, mut length) = (0_u64, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(length) {
        number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        length += 1;
    }
    // Nineteen digits cannot overflow.
    (1..20).contains(&length).then(|| (number, &text[length..]))
}
