//! `DESCRIBE` and `SHOW CREATE TABLE`.

use firesteel_parser::ast::Options;
use firesteel_tables::{CatalogEntry, TableDefinition, is_plain_name};
use firesteel_types::{Field, Result, Type, Value, analysis, quote, quote_all};

use super::answer_rows;
use crate::{Relation, Request};
use firesteel_resolver::{Found, QualifiedName, ResolveContext};

/// A row for each column, and then `more` rows.
pub(super) fn describe_columns(fields: &[Field], more: Vec<Vec<Value>>) -> Result<Relation> {
    answer_rows("col_name data_type comment", fields.iter().map(column_row).chain(more))
}

/// What Spark calls an entry's type.
pub(super) fn kind_of(entry: &CatalogEntry) -> &'static str {
    match entry {
        CatalogEntry::Table(table) if table.is_managed => "MANAGED",
        CatalogEntry::Table(_) => "EXTERNAL",
        CatalogEntry::View(..) => "VIEW",
    }
}

fn column_row(field: &Field) -> Vec<Value> {
    let ty = field.note(Field::BOUNDED_TEXT).unwrap_or_else(|| field.ty.to_string());
    vec![field.name.clone().into(), ty.into(), field.note("comment").into()]
}

/// The last part of `DESCRIBE EXTENDED`, for a table that has default values.
fn default_rows(fields: &[Field]) -> Vec<Vec<Value>> {
    let row = |it: &Field| Some(text_row(&it.name, &it.ty.to_string(), &it.note(Field::DEFAULT)?));
    let rows: Vec<_> = fields.iter().filter_map(row).collect();
    if rows.is_empty() {
        return rows;
    }
    [vec![text_row("", "", ""), text_row("# Column Default Values", "", "")], rows].concat()
}

fn text_row(name: &str, value: &str, comment: &str) -> Vec<Value> {
    vec![name.into(), value.into(), comment.into()]
}

impl Request<'_> {
    pub(super) fn describe_table(&self, name: &[String], is_extended: bool) -> Result<Relation> {
        let Found::Entry(qualified, entry) = self.get(name)? else {
            return describe_columns(&self.read_table(name)?.fields(), Vec::new());
        };
        let (fields, partition_fields) = match &entry {
            CatalogEntry::Table(table) => (&table.fields, table.partition_fields()),
            CatalogEntry::View(view, _) => (&view.fields, Vec::new()),
        };
        let mut more = Vec::new();
        if !partition_fields.is_empty() {
            more.push(text_row("# Partition Information", "", ""));
            more.push(text_row("# col_name", "data_type", "comment"));
            more.extend(partition_fields.iter().map(column_row));
        }
        if is_extended {
            more.push(text_row("", "", ""));
            more.push(text_row("# Detailed Table Information", "", ""));
            more.extend(
                details(&qualified, &entry).iter().map(|(name, value)| text_row(name, value, "")),
            );
            more.extend(default_rows(fields));
        }
        describe_columns(fields, more)
    }

    /// What `SHOW TABLE EXTENDED` says of a table or a view: a line for each detail, and its schema.
    pub(super) fn table_information(&self, name: &[String]) -> Result<String> {
        let (details, fields) = match self.get(name)? {
            Found::TemporaryView(view) => (
                vec![("Table", view), ("Type", "VIEW".to_owned())],
                self.read_table(name)?.fields(),
            ),
            Found::Entry(qualified, entry) => (
                details(&qualified, &entry),
                match entry {
                    CatalogEntry::Table(table) => table.fields,
                    CatalogEntry::View(view, _) => view.fields.clone(),
                },
            ),
        };
        let lines: Vec<String> =
            details.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        Ok(format!("{}\nSchema: {}\n", lines.join("\n"), Type::record(fields).tree(usize::MAX)))
    }

    pub(super) fn describe_database(&self, name: &[String]) -> Result<Relation> {
        let database = self.qualify_namespace(name);
        let namespace = database.catalog.namespace(self, &database.parts)?;
        let location = namespace.location.map(|location| firesteel_files::uri(&location));
        let details = [
            ("Catalog Name", database.catalog.name().to_owned()),
            ("Namespace Name", database.name()),
            ("Comment", namespace.comment),
            ("Location", location.unwrap_or_default()),
            ("Owner", self.session.user.clone()),
        ];
        answer_rows(
            "info_name info_value",
            details.map(|(name, value)| vec![name.into(), value.into()]),
        )
    }

    /// The statement that would create a table or a view again.
    pub(super) fn create_statement(&self, name: &[String]) -> Result<String> {
        match self.get(name)? {
            Found::TemporaryView(_) => Err(analysis!(
                "EXPECT_PERMANENT_VIEW_NOT_TEMP",
                "{} is temporary, and has no definition to show.",
                quote_all(name)
            )),
            Found::Entry(qualified, CatalogEntry::View(view, _)) => {
                let name = qualified.identifier.parts().join(".");
                let columns = indented_list(view.fields.iter().map(column_name));
                Ok(format!("CREATE VIEW {name} {columns}\nAS {}\n", view.text))
            }
            Found::Entry(qualified, CatalogEntry::Table(table)) => {
                Ok(create_table_statement(&qualified, &table))
            }
        }
    }
}

fn details(name: &QualifiedName, entry: &CatalogEntry) -> Vec<(&'static str, String)> {
    let mut details = vec![
        ("Catalog", name.catalog.name().to_owned()),
        ("Database", name.identifier.namespace.join(".")),
        ("Table", name.identifier.name.clone()),
        ("Type", kind_of(entry).to_owned()),
    ];
    match entry {
        CatalogEntry::Table(table) => {
            details.extend(table.comment.clone().map(|comment| ("Comment", comment)));
            details.push(("Provider", table.source.clone()));
            details.extend(
                table
                    .location
                    .as_ref()
                    .map(|location| ("Location", firesteel_files::uri(location))),
            );
        }
        CatalogEntry::View(view, _) => details.push(("View Text", view.text.clone())),
    }
    details
}

fn create_table_statement(name: &QualifiedName, table: &TableDefinition) -> String {
    let columns = indented_list(table.fields.iter().map(column_definition));
    let mut text =
        format!("CREATE TABLE {} {columns}\nUSING {}\n", name.parts().join("."), table.source);
    if !table.options.is_empty() {
        text += &format!("OPTIONS {}\n", option_list(&table.options));
    }
    if table.is_partitioned() {
        let names: Vec<String> = table.partition_fields().iter().map(column_name).collect();
        text += &format!("PARTITIONED BY ({})\n", names.join(", "));
    }
    if let Some(comment) = &table.comment {
        text += &format!("COMMENT {}\n", literal(comment));
    }
    if !table.is_managed
        && let Some(location) = &table.location
    {
        text += &format!("LOCATION {}\n", literal(&firesteel_files::uri(location)));
    }
    if !table.properties.is_empty() {
        text += &format!("TBLPROPERTIES {}\n", option_list(&table.properties));
    }
    text
}

fn column_name(field: &Field) -> String {
    if is_plain_name(&field.name) { field.name.clone() } else { quote(&field.name) }
}

fn column_definition(field: &Field) -> String {
    let ty = field.note(Field::BOUNDED_TEXT).map_or_else(|| field.ty.sql(), |ty| ty.to_uppercase());
    let mut words = vec![column_name(field), ty];
    words.extend(field.note(Field::DEFAULT).map(|value| format!("DEFAULT {value}")));
    words.extend(field.note("comment").map(|comment| format!("COMMENT {}", literal(&comment))));
    words.join(" ")
}

fn option_list(options: &Options) -> String {
    indented_list(
        options.iter().map(|(key, value)| format!("{} = {}", literal(key), literal(value))),
    )
}

/// The items in parentheses, one to a line.
fn indented_list(items: impl Iterator<Item = String>) -> String {
    format!("(\n  {})", items.collect::<Vec<_>>().join(",\n  "))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}
