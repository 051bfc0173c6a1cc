//! `DESCRIBE` and `SHOW CREATE TABLE`.

use firesteel_types::{Field, Result, Value, analysis, quote, quote_all};

use super::catalog::{CATALOG, Content, Files, Found, Table};
use super::commands::answer;
use crate::{Relation, Request};

fn line(field: &Field) -> Vec<Value> {
    vec![
        field.name.clone().into(),
        field.note(Field::BOUNDED_TEXT).unwrap_or(field.ty.to_string()).into(),
        field.note("comment").into(),
    ]
}

fn texts(name: &str, value: &str, comment: &str) -> Vec<Value> {
    vec![name.into(), value.into(), comment.into()]
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

pub(super) fn columns(fields: &[Field], more: Vec<Vec<Value>>) -> Result<Relation> {
    answer("col_name data_type comment", fields.iter().map(line).chain(more))
}

impl Table {
    pub(super) fn kind(&self) -> &'static str {
        match self.content {
            Content::Files(Files { is_managed: true, .. }) => "MANAGED",
            Content::Files(_) => "EXTERNAL",
            Content::View { .. } => "VIEW",
        }
    }
}

impl Request<'_> {
    pub(super) fn describe(&self, name: &[String], is_extended: bool) -> Result<Relation> {
        let Found::Lasting(table, [database, own]) = self.get(name)? else {
            return columns(&self.table(name)?.fields(), Vec::new());
        };
        let mut more = Vec::from_iter(table.split().1.iter().map(line));
        if !more.is_empty() {
            more.splice(
                ..0,
                [
                    texts("# Partition Information", "", ""),
                    texts("# col_name", "data_type", "comment"),
                ],
            );
        }
        if is_extended {
            let mut details = vec![
                ("", String::new()),
                ("# Detailed Table Information", String::new()),
                ("Catalog", CATALOG.into()),
                ("Database", database),
                ("Table", own),
            ];
            details.push(("Type", table.kind().into()));
            details.extend(table.comment.clone().map(|comment| ("Comment", comment)));
            match &table.content {
                Content::Files(files) => details.extend([
                    ("Provider", files.format.name().into()),
                    ("Location", firesteel_files::uri(&files.location)),
                ]),
                Content::View(view) => details.push(("View Text", view.text.clone())),
            }
            more.extend(details.iter().map(|(name, value)| texts(name, value, "")));
        }
        columns(&table.fields, more)
    }

    pub(super) fn describe_database(&self, name: &[String]) -> Result<Relation> {
        let name = self.database_name(name)?;
        let (comment, location) = self.with_database(&name, |it| {
            Ok((it.comment.clone(), firesteel_files::uri(&it.location)))
        })?;
        let details = [
            ("Catalog Name", CATALOG),
            ("Namespace Name", &name),
            ("Comment", &comment),
            ("Location", &location),
            ("Owner", &self.session.user),
        ];
        answer("info_name info_value", details.map(|(name, value)| vec![name.into(), value.into()]))
    }

    pub(super) fn definition(&self, name: &[String]) -> Result<String> {
        let Found::Lasting(table, [database, own]) = self.get(name)? else {
            return Err(analysis!(
                "EXPECT_PERMANENT_VIEW_NOT_TEMP",
                "{} is temporary, and has no definition to show.",
                quote_all(name)
            ));
        };
        let plain = |field: &Field| {
            if super::catalog::check_name(&field.name).is_ok() {
                field.name.clone()
            } else {
                quote(&field.name)
            }
        };
        let files = match &table.content {
            Content::View(view) => {
                let text = &view.text;
                return Ok(format!(
                    "CREATE VIEW {database}.{own} (\n  {})\nAS {text}\n",
                    Vec::from_iter(table.fields.iter().map(plain)).join(",\n  ")
                ));
            }
            Content::Files(files) => files,
        };
        let column = |it: &Field| {
            let (ty, comment) = (
                it.note(Field::BOUNDED_TEXT).map_or(it.ty.sql(), |it| it.to_uppercase()),
                it.note("comment"),
            );
            format!(
                "{} {ty}{}",
                plain(it),
                comment.map(|it| format!(" COMMENT {}", literal(&it))).unwrap_or_default()
            )
        };
        let pairs = |clause: &str, all: &firesteel_parser::ast::Options| {
            (!all.is_empty()).then(|| {
                format!(
                    "{clause} (\n  {})",
                    Vec::from_iter(all.iter().map(|(key, value)| format!(
                        "{} = {}",
                        literal(key),
                        literal(value)
                    )))
                    .join(",\n  ")
                )
            })
        };
        let clauses = [
            Some(format!(
                "CREATE TABLE {CATALOG}.{database}.{own} (\n  {})",
                Vec::from_iter(table.fields.iter().map(column)).join(",\n  ")
            )),
            Some(format!("USING {}", files.format.name())),
            pairs("OPTIONS", &files.options),
            (files.partition_count > 0).then(|| {
                format!(
                    "PARTITIONED BY ({})",
                    Vec::from_iter(table.split().1.iter().map(plain)).join(", ")
                )
            }),
            table.comment.as_ref().map(|it| format!("COMMENT {}", literal(it))),
            (!files.is_managed)
                .then(|| format!("LOCATION {}", literal(&firesteel_files::uri(&files.location)))),
            pairs("TBLPROPERTIES", &table.properties),
        ];
        Ok(clauses.into_iter().flatten().map(|clause| clause + "\n").collect())
    }
}
