//! Matches the names in a header to the fields of a record type.

use std::collections::HashSet;

use super::row::{Row, needs_quotes};
use super::shape::Shape;
use crate::error::{Problem, excerpt};

#[derive(Debug)]
pub(super) struct Header {
    /// The columns' names as the file has them, without empty ones at the end.
    pub names: Vec<String>,
    /// What to call each column when handing it to serde, if the record goes by names.
    pub keys: Option<Vec<Option<String>>>,
    /// The file quotes cells for no reason, so its quotes say nothing about them.
    pub quotes_all: bool,
}

/// What a row is, if it holds the header's names.
pub(super) enum Repeat {
    Same,
    Reordered,
}

impl Header {
    pub fn new(row: &Row, shape: Shape) -> Result<Self, Problem> {
        let cells = || row.cells().take(row.width());
        let names: Vec<_> = cells().map(|cell| cell.text.to_owned()).collect();
        let keys = match shape {
            Shape::Struct(fields) => Some(match_fields(&names, fields)?),
            Shape::Map | Shape::Any => Some(distinct(&names)?),
            Shape::Tuple(_) | Shape::Sequence | Shape::Scalar => None,
        };
        let quotes_all =
            cells().all(|cell| cell.is_quoted) && cells().any(|cell| !needs_quotes(cell.text));
        Ok(Self { names, keys, quotes_all })
    }

    /// Recognises a header further down, as in files that were joined end to end.
    #[inline]
    pub fn repeat(&self, row: &Row) -> Option<Repeat> {
        let first = row.cell(0);
        let is_candidate = self.names.iter().any(|name| name.eq_ignore_ascii_case(first.text))
            && (self.quotes_all || !first.is_quoted)
            && row.width() == self.names.len();
        if !is_candidate {
            return None;
        }
        let mut ours: Vec<_> = self.names.iter().map(|name| name.to_ascii_lowercase()).collect();
        let theirs = row.cells().take(ours.len());
        let mut theirs: Vec<_> = theirs.map(|cell| cell.text.to_ascii_lowercase()).collect();
        if ours == theirs {
            return Some(Repeat::Same);
        }
        ours.sort();
        theirs.sort();
        (ours == theirs).then_some(Repeat::Reordered)
    }

    /// Recognises a row that a spreadsheet added up.
    #[inline]
    pub fn is_total(&self, row: &Row) -> bool {
        let first = row.cell(0);
        self.names.len() > 1 && (self.quotes_all || !first.is_quoted) && is_total_label(first.text)
    }

    /// The names of the columns that go to no field.
    pub fn unused_columns(&self) -> Vec<&str> {
        let columns = self.names.iter().zip(self.keys.iter().flatten());
        let unused = columns.filter(|(name, key)| key.is_none() && !name.is_empty());
        unused.map(|(name, _)| name.as_str()).collect()
    }

    pub fn has_column_for(&self, field: &str) -> bool {
        self.keys.iter().flatten().flatten().any(|key| key == field)
    }
}

#[inline]
pub(super) fn is_total_label(text: &str) -> bool {
    let labels = ["total", "totals", "subtotal", "grand total"];
    text.starts_with(|first: char| first.is_ascii_uppercase())
        && labels.iter().any(|label| label.eq_ignore_ascii_case(text.trim_end_matches(':')))
}

/// The name without its letter case, spaces and punctuation: `First Name` is `first_name`.
pub(super) fn simplify(name: &str) -> String {
    let simple: String =
        name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    if simple.is_empty() { name.trim().to_owned() } else { simple }
}

fn match_fields(names: &[String], fields: &[&str]) -> Result<Vec<Option<String>>, Problem> {
    // A field that is spelled exactly is never given to a column that only resembles it.
    let inexact = fields.iter().filter(|field| !names.iter().any(|name| name == *field));
    let inexact: Vec<_> = inexact.map(|field| (simplify(field), *field)).collect();
    let mut keys: Vec<Option<String>> = Vec::new();
    for name in names {
        let simple = simplify(name);
        let similar = || inexact.iter().find(|(field, _)| *field == simple).map(|(_, field)| field);
        let key =
            fields.iter().find(|field| *field == name).or_else(similar).map(|it| it.to_string());
        if let Some(field) = &key
            && let Some(earlier) = keys.iter().position(|other| *other == key)
        {
            let earlier = &names[earlier];
            let cause =
                format!("the columns {earlier:?} and {name:?} both match the field `{field}`");
            return Err(Problem::new(cause, "rename one of them"));
        }
        keys.push(key);
    }
    Ok(keys)
}

fn distinct(names: &[String]) -> Result<Vec<Option<String>>, Problem> {
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        let cause = format!("the header has two columns called {:?}", excerpt(name));
        return Err(Problem::new(cause, "rename one; if this is not the header, set `skip_lines`"));
    }
    Ok(names.iter().cloned().map(Some).collect())
}
