//! Names the likely cause when a CSV file is not what its options say.
//!
//! Nothing here changes a result. Each message follows a count of records, so it starts with a verb.

use firesteel_functions::formats::csv::{Cell, Cells, Csv, Flaw, Positions};
use firesteel_tables::SchemaOrigin;
use firesteel_types::{Field, Type};

use super::CsvSyntax;
use crate::text::advice::{ANY_MISFIT, DATE_ADVICE, NUMBER_ADVICE};
use crate::text::spellings;

pub(super) const EMPTY_SHEET_ROWS: &str = "had only separators, as a spreadsheet's empty rows do, and gave nothing but nulls; no option skips those, so use dropna(how='all')";
const SPACE_ADVICE: &str = "set the option ignoreLeadingWhiteSpace=true";
/// Separators that files often have, with how each is written in Python.
const COMMON_SEPARATORS: [(&str, &str); 4] =
    [(";", "';'"), ("\t", "'\\t'"), ("|", "'|'"), (",", "','")];

/// The separator that a record which became one cell seems to have.
fn other_separator(csv: &Csv, cells: &[Cell<'_>]) -> Option<&'static str> {
    let [Some(only)] = cells else { return None };
    let others = COMMON_SEPARATORS.iter().filter(|(mark, _)| *mark != csv.dialect.separator);
    let counted = others.map(|(mark, spelled)| (only.matches(mark).count(), *spelled));
    counted.filter(|(count, _)| *count > 0).max().map(|(_, spelled)| spelled)
}

fn has_space_after_separators(csv: &Csv, cells: &[Cell<'_>]) -> bool {
    let is_padded = |cell: &Cell<'_>| cell.as_ref().is_some_and(|text| text.starts_with(' '));
    !csv.dialect.trims_start && cells.len() > 1 && cells[1..].iter().all(is_padded)
}

/// In a narrow table, or one without a header, a row of nulls is too likely to be meant.
pub(super) fn is_empty_sheet_row(csv: &Csv, cells: &Cells<'_>) -> bool {
    csv.has_header && cells.width() > 2 && cells.iter().all(|cell| cell.is_none())
}

/// What the first records of a file show about its layout, when its schema is being inferred.
pub(super) fn layout(csv: &Csv, head: &[Vec<Cell<'_>>], is_misquoted: bool) -> Option<String> {
    let first = head.first()?;
    let filled =
        |cells: &Vec<Cell<'_>>| cells.iter().flatten().filter(|text| !text.is_empty()).count();
    let own = filled(first);
    let most = head.iter().map(filled).max().unwrap_or(0);
    let is_sparse = csv.has_header && own <= 2 && most >= own + 2;
    let is_separator_line = matches!(first.first(), Some(Some(cell)) if cell.starts_with("sep="));
    let ends_empty =
        |cells: &Vec<Cell<'_>>| cells.len() == first.len() && cells.last() == Some(&None);

    Some(if is_separator_line {
        "starts with Excel's sep= line. Remove that line, and set the option sep instead.".into()
    } else if let Some(mark) =
        other_separator(csv, first).filter(|mark| *mark != "','" || csv.has_header)
    {
        format!("was read as one column, but its first line has {mark}. Set the option sep={mark}.")
    } else if is_misquoted {
        // A row that a line break has split can look like any of the faults below.
        return None;
    } else if is_sparse || (first.len() == 1 && most > 1) || (csv.has_header && own == 0) {
        let separator = head.get(1..)?.iter().rev().find_map(|record| other_separator(csv, record));
        let more =
            separator.map(|mark| format!(" Its separator may also be {mark}.")).unwrap_or_default();
        format!(
            "starts with {own} filled cells and goes on with {most}. If its first line is a title, \
             remove that or set the option comment.{more}"
        )
    } else if let Some(mark) = other_separator(csv, head.last()?)
        .filter(|_| first.len() == 1 && csv.has_header && is_regular(csv, &head[1..]))
    {
        format!(
            "was read as one column, but its later lines have {mark}. If its first line is a title, \
             remove that or set the option comment, and set the option sep={mark}."
        )
    } else if has_space_after_separators(csv, first) {
        format!(
            "has a space after each separator, which is now in its names and values; {SPACE_ADVICE}."
        )
    } else if let Some(name) =
        first.iter().flatten().find(|name| csv.has_header && name.trim() != **name)
    {
        format!(
            "has spaces around names such as '{name}'; {SPACE_ADVICE} and ignoreTrailingWhiteSpace=true."
        )
    } else if csv.has_header && first.len() > 1 && head.iter().all(ends_empty) {
        format!(
            "has a separator at the end of each line, which makes the empty column `_c{}`. No option \
             removes it, so drop that column.",
            first.len() - 1
        )
    } else {
        return None;
    })
}

/// Whether several records would all have the same width with another separator.
fn is_regular(csv: &Csv, records: &[Vec<Cell<'_>>]) -> bool {
    let width = |cells: &Vec<Cell<'_>>| {
        let spelled = other_separator(csv, cells)?;
        let (mark, _) = COMMON_SEPARATORS
            .iter()
            .find(|(mark, spelling)| *spelling == spelled && *mark != ",")?;
        Some(cells[0].as_ref()?.matches(mark).count())
    };
    records.len() > 1
        && records
            .iter()
            .all(|record| width(record).is_some() && width(record) == width(&records[0]))
}

/// What a file's first record shows, when its schema was given.
pub(super) fn first_line(csv: &Csv, first: &[Cell<'_>], width: usize) -> Option<String> {
    if let Some(mark) = other_separator(csv, first).filter(|_| width > 1) {
        return Some(format!(
            "started a file and had one cell, but had {mark}; set the option sep={mark}"
        ));
    }
    has_space_after_separators(csv, first)
        .then(|| format!("started a file and had a space after each separator; {SPACE_ADVICE}"))
}

/// Cells are taken by position, so a file whose header differs may have its values in other columns.
/// A schema that was given may rename columns on purpose, so then only a name that has moved counts.
pub(super) fn other_header(
    csv: &Csv,
    header: &[Cell<'_>],
    stored: &[String],
    origin: SchemaOrigin,
) -> Option<String> {
    if !csv.has_header {
        return None;
    }
    let is_inferred = origin != SchemaOrigin::Given;
    let names = csv.names(header);
    let known: foldhash::HashSet<String> =
        stored.iter().map(|name| name.to_ascii_lowercase()).collect();
    let is_misplaced = |(position, name): (usize, &String)| {
        let is_in_place = stored.get(position).is_some_and(|own| own.eq_ignore_ascii_case(name));
        !is_in_place && (is_inferred || known.contains(&name.to_ascii_lowercase()))
    };
    let differs = names.iter().enumerate().any(is_misplaced);
    differs.then(|| {
        "had a header that differs from the schema, and columns are matched by position; read such \
         files apart, or set the option enforceSchema=false to stop at one"
            .into()
    })
}

/// Advice on a flaw in a record's quoting. There is none if the user has said how stray quotes are to be read.
pub(super) fn quoting(syntax: &CsvSyntax, flaw: Flaw, text: &str) -> Option<String> {
    let csv = &syntax.csv;
    let quote = csv.dialect.quote?;
    let other_escape = csv.dialect.escape.filter(|escape| *escape != quote);
    let escape_advice = format!("set the option escape='{quote}'");
    let escapes_quote =
        other_escape.is_some_and(|escape| text.contains(&format!("{escape}{quote}")));
    let doubles_quote = other_escape.is_some() && text.contains(&format!("{quote}{quote}"));
    let is_handled = syntax.options.chosen().text("unescapedQuoteHandling").is_some();
    Some(match flaw {
        _ if escapes_quote && !doubles_quote => {
            format!(
                "had a quote after a backslash, which escaped it; if it should not, {escape_advice}"
            )
        }
        Flaw::OpenQuote if syntax.is_multiline => {
            "had a quote that is never closed; check the options quote and escape".into()
        }
        Flaw::OpenQuote => "ended inside quotes, so a line break in a cell has split its row; set \
                            the option multiLine=true"
            .into(),
        _ if is_handled => return None,
        _ if doubles_quote => {
            format!(
                "had doubled quotes, as spreadsheets write them, which came out wrong; {escape_advice}"
            )
        }
        _ => {
            "had a stray quote in a quoted cell; set the option quote='' to take quotes literally, \
              or unescapedQuoteHandling"
                .into()
        }
    })
}

/// Why a CSV record does not fit its schema.
pub(super) fn misfit(
    csv: &Csv,
    cells: &[Cell<'_>],
    wanted: &[Field],
    positions: &Positions,
) -> String {
    if cells.len() > positions.width && cells[positions.width..].iter().all(Option::is_none) {
        return "there is a spare separator at the end, so add a column for it, or leave the option mode PERMISSIVE".into();
    }
    if cells.len() != positions.width {
        return format!(
            "the number of cells is not {}, so check the options sep and quote, or {ANY_MISFIT}",
            positions.width
        );
    }
    let misfit = wanted.iter().zip(&positions.cells).find_map(|(field, position)| {
        let text = csv.present(cells[(*position)?].as_deref())?;
        (!csv.fits(text, &field.ty)).then_some((text, &field.ty))
    });
    match misfit {
        Some((text, ty)) if csv.fits(text.trim(), ty) => {
            format!("there are spaces around values, so {SPACE_ADVICE} and ignoreTrailingWhiteSpace=true")
        }
        Some((text, ty)) => misspelled(text, ty).unwrap_or_else(|| {
            format!("values became null, so set the option nullValue if they stand for that, or {ANY_MISFIT}")
        }),
        None => ANY_MISFIT.into(),
    }
}

fn misspelled(text: &str, ty: &Type) -> Option<String> {
    if ty.is_datetime() && spellings::is_date(text) {
        Some(format!("dates are spelled another way, so {DATE_ADVICE}"))
    } else if ty.is_numeric() && spellings::is_formatted_number(text) {
        Some(format!("numbers have separators or units, and {NUMBER_ADVICE}"))
    } else {
        None
    }
}
