//! The tables that `show` prints, to the character.

use firesteel_functions::cast::Printer;
use firesteel_parser::ast::Layout;
use firesteel_plan::Operator;
use firesteel_types::{Field, Result, Type, Value};
use unicode_width::UnicodeWidthChar;

use super::{Relation, Resolver};

const NARROWEST_COLUMN: usize = 3;

impl Resolver<'_> {
    /// It runs a query. A `width` of 0 cuts nothing.
    pub(super) fn show(
        &self,
        input: Relation,
        most: usize,
        width: usize,
        layout: Layout,
    ) -> Result<Relation> {
        let (fields, printer) = (input.fields(), Printer::new(self.b.env.zone()?));
        let rows = self.run.rows(input.then(Operator::Limit { skip: 0, count: Some(most + 1) }))?;
        let cell = |(value, field): (&Value, &Field)| {
            cut(escaped(&printer.shown(value, &field.ty)), width)
        };
        let cells = Vec::from_iter(
            rows.iter().take(most).map(|row| Vec::from_iter(row.iter().zip(&fields).map(cell))),
        );
        let names = Vec::from_iter(fields.iter().map(|field| escaped(&field.name)));
        let footer = if rows.len() > most {
            format!("only showing top {most} {}", if most == 1 { "row" } else { "rows" })
        } else {
            String::new()
        };
        let (name, text) = match layout {
            Layout::Table => ("show_string", table(&names, &cells, width > 0) + &footer),
            Layout::Vertical if rows.is_empty() => ("show_string", "(0 rows)".to_owned()),
            Layout::Vertical => ("show_string", vertical(&names, &cells) + &footer),
            Layout::Html => (
                "html_string",
                html(&names, &cells) + &footer + if footer.is_empty() { "" } else { "\n" },
            ),
        };
        Relation::rows(&[Field::new(name, Type::String, false)], vec![vec![text.into()]])
    }
}

fn escaped(text: &str) -> String {
    "\n\r\t\x0c\x08\x0b\x07"
        .chars()
        .zip("nrtfbva".chars())
        .fold(text.to_owned(), |text, (control, letter)| {
            text.replace(control, &format!("\\{letter}"))
        })
}

/// Lengths are Java's, in UTF-16 units.
fn cut(text: String, most: usize) -> String {
    if most == 0 || text.encode_utf16().count() <= most {
        return text;
    }
    let (kept, dots) = if most < 4 { (most, "") } else { (most - 3, "...") };
    String::from_utf16_lossy(&Vec::from_iter(text.encode_utf16().take(kept))) + dots
}

fn width(text: &str) -> usize {
    text.chars().map(|it| it.len_utf16().max(it.width().unwrap_or(1))).sum()
}

fn padded(text: &str, total: usize, is_right_aligned: bool) -> String {
    let padding = " ".repeat(total - width(text));
    if is_right_aligned { padding + text } else { text.to_owned() + &padding }
}

fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| width(text)).fold(NARROWEST_COLUMN, usize::max)
}

fn table(names: &[String], rows: &[Vec<String>], is_right_aligned: bool) -> String {
    let widths = Vec::from_iter(
        (0..names.len()).map(|at| widest(rows.iter().map(|row| &row[at]).chain([&names[at]]))),
    );
    let rule =
        format!("+{}+\n", Vec::from_iter(widths.iter().map(|width| "-".repeat(*width))).join("+"));
    let line = |row: &[String]| {
        format!(
            "|{}|\n",
            Vec::from_iter(row.iter().zip(&widths).map(|(cell, width)| padded(
                cell,
                *width,
                is_right_aligned
            )))
            .join("|")
        )
    };
    format!(
        "{rule}{}{rule}{}{rule}",
        line(names),
        String::from_iter(rows.iter().map(|row| line(row)))
    )
}

fn vertical(names: &[String], rows: &[Vec<String>]) -> String {
    let (left, right) = (widest(names), widest(rows.iter().flatten()));
    let record = |(number, row): (usize, &Vec<String>)| {
        let lines = names.iter().zip(row).map(|(name, cell)| {
            format!(" {} | {} \n", padded(name, left, false), padded(cell, right, false))
        });
        let heading = format!("-RECORD {number}");
        format!(
            "{heading}{}\n{}",
            "-".repeat((left + right + 5).saturating_sub(heading.len())),
            String::from_iter(lines)
        )
    };
    rows.iter().enumerate().map(record).collect()
}

fn html(names: &[String], rows: &[Vec<String>]) -> String {
    let line = |tag: &str, row: &[String]| {
        let cell = |text: &String| {
            format!(
                "<{tag}>{}</{tag}>",
                text.replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;")
                    .replace('"', "&quot;")
            )
        };
        format!("<tr>{}</tr>\n", String::from_iter(row.iter().map(cell)))
    };
    format!(
        "<table border='1'>\n{}{}</table>\n",
        line("th", names),
        String::from_iter(rows.iter().map(|row| line("td", row)))
    )
}
