//! The tables that `show` prints. They match Spark's to the character.

use firesteel_functions::cast::Printer;
use firesteel_parser::ast::Layout;
use firesteel_plan::Operator;
use firesteel_types::{Field, Result, Type, Value};
use unicode_width::UnicodeWidthChar;

use crate::{Relation, Resolver};

const NARROWEST_COLUMN: usize = 3;
const ELLIPSIS: &str = "...";

#[derive(Clone, Copy)]
enum Alignment {
    Left,
    Right,
}

impl Resolver<'_> {
    /// Fetches the first rows of `input`, and gives one row with the text that shows them. Cells are
    /// cut to `most_width`, unless that is 0.
    pub(super) fn show(
        &self,
        input: Relation,
        most_rows: usize,
        most_width: usize,
        layout: Layout,
    ) -> Result<Relation> {
        let fields = input.fields();
        // One row more tells whether any are left out.
        let first = input.then(Operator::Limit { skip: 0, count: Some(most_rows + 1) });
        let rows = self.session.rows_for(None, first)?;

        let printer = Printer::new(self.builder.env.zone()?);
        let cell = |(value, field): (&Value, &Field)| {
            cut(escaped(&printer.shown(value, &field.ty)), most_width)
        };
        let cells: Vec<Vec<String>> = rows
            .iter()
            .take(most_rows)
            .map(|row| row.iter().zip(&fields).map(cell).collect())
            .collect();
        let names: Vec<String> = fields.iter().map(|field| escaped(&field.name)).collect();

        let mut text = match layout {
            Layout::Table if most_width > 0 => table(&names, &cells, Alignment::Right),
            Layout::Table => table(&names, &cells, Alignment::Left),
            Layout::Vertical if rows.is_empty() => "(0 rows)".to_owned(),
            Layout::Vertical => vertical(&names, &cells),
            Layout::Html => html(&names, &cells),
        };
        let is_html = matches!(layout, Layout::Html);
        if rows.len() > most_rows {
            text += &format!(
                "only showing top {most_rows} {}",
                if most_rows == 1 { "row" } else { "rows" }
            );
            if is_html {
                text.push('\n');
            }
        }
        let name = if is_html { "html_string" } else { "show_string" };
        Relation::rows(&[Field::new(name, Type::String, false)], vec![vec![text.into()]])
    }
}

/// Spells out the control characters that would break a table's lines.
fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => escaped += "\\n",
            '\r' => escaped += "\\r",
            '\t' => escaped += "\\t",
            '\x0c' => escaped += "\\f",
            '\x08' => escaped += "\\b",
            '\x0b' => escaped += "\\v",
            '\x07' => escaped += "\\a",
            other => escaped.push(other),
        }
    }
    escaped
}

/// Lengths are Java's, in UTF-16 units.
fn cut(text: String, most_width: usize) -> String {
    if most_width == 0 || text.encode_utf16().count() <= most_width {
        return text;
    }
    let ending = if most_width > ELLIPSIS.len() { ELLIPSIS } else { "" };
    let kept: Vec<u16> = text.encode_utf16().take(most_width - ending.len()).collect();
    String::from_utf16_lossy(&kept) + ending
}

/// East Asian characters take two places, and so does any that Java stores as two units.
fn width(text: &str) -> usize {
    text.chars().map(|character| character.len_utf16().max(character.width().unwrap_or(1))).sum()
}

fn padded(text: &str, total_width: usize, alignment: Alignment) -> String {
    let padding = " ".repeat(total_width - width(text));
    match alignment {
        Alignment::Left => format!("{text}{padding}"),
        Alignment::Right => format!("{padding}{text}"),
    }
}

fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| width(text)).fold(NARROWEST_COLUMN, usize::max)
}

fn table(names: &[String], rows: &[Vec<String>], alignment: Alignment) -> String {
    let column_width =
        |position: usize| widest(rows.iter().map(|row| &row[position]).chain([&names[position]]));
    let widths: Vec<usize> = (0..names.len()).map(column_width).collect();
    let dashes: Vec<String> = widths.iter().map(|width| "-".repeat(*width)).collect();
    let rule = format!("+{}+\n", dashes.join("+"));
    let line = |row: &[String]| {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, width)| padded(cell, *width, alignment)).collect();
        format!("|{}|\n", cells.join("|"))
    };
    let body: String = rows.iter().map(|row| line(row)).collect();
    format!("{rule}{}{rule}{body}{rule}", line(names))
}

fn vertical(names: &[String], rows: &[Vec<String>]) -> String {
    let name_width = widest(names);
    let cell_width = widest(rows.iter().flatten());
    let line_width = name_width + cell_width + "  |  ".len();
    let mut text = String::new();
    for (number, row) in rows.iter().enumerate() {
        let heading = format!("-RECORD {number}");
        text += &format!("{heading}{}\n", "-".repeat(line_width.saturating_sub(heading.len())));
        for (name, cell) in names.iter().zip(row) {
            let name = padded(name, name_width, Alignment::Left);
            let cell = padded(cell, cell_width, Alignment::Left);
            text += &format!(" {name} | {cell} \n");
        }
    }
    text
}

fn html(names: &[String], rows: &[Vec<String>]) -> String {
    let line = |tag: &str, row: &[String]| {
        let cells: String =
            row.iter().map(|text| format!("<{tag}>{}</{tag}>", html_escaped(text))).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let body: String = rows.iter().map(|row| line("td", row)).collect();
    format!("<table border='1'>\n{}{body}</table>\n", line("th", names))
}

fn html_escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
