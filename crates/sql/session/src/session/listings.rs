//! `SHOW`, and the questions of `spark.catalog`.

use firesteel_functions::{compile_regex, registry};
use firesteel_parser::command::{Listing, Question};
use firesteel_types::{Result, Value, analysis, quote_all};

use super::catalog::{CATALOG, Content, Found, GLOBAL};
use super::commands::answer;
use crate::{Relation, Request};

/// `*` is anything, and `|` parts alternatives.
fn matching(pattern: Option<&str>, names: impl IntoIterator<Item = String>) -> Vec<String> {
    let regexes =
        pattern.map(|all| {
            Vec::from_iter(all.trim().split('|').filter_map(|one| {
                compile_regex(&format!("(?i)^(?:{})$", one.replace('*', ".*"))).ok()
            }))
        });
    names
        .into_iter()
        .filter(|name| {
            regexes
                .as_ref()
                .is_none_or(|all| all.iter().any(|it| it.is_match(name.as_str()).unwrap_or(false)))
        })
        .collect()
}

impl Request<'_> {
    /// The full name of each thing of a kind, in a database if it has one.
    fn names(
        &self,
        listing: Listing,
        within: &[String],
        pattern: Option<&str>,
    ) -> Result<Vec<Vec<String>>> {
        let named = |names: Vec<String>, database: &[String]| {
            Vec::from_iter(
                matching(pattern, names).into_iter().map(|name| [database, &[name]].concat()),
            )
        };
        Ok(match listing {
            Listing::Catalogs => named(vec![CATALOG.into()], &[]),
            Listing::Databases => {
                named(self.with_catalog(|it| Ok(it.databases.keys().cloned().collect()))?, &[])
            }
            Listing::Functions => named(
                registry::functions()
                    .map(|(name, _)| name.to_owned())
                    .chain(self.session.function_names())
                    .collect(),
                &[],
            ),
            _ => {
                let database = self.database_name(within)?;
                let is_listed = |content: &Content| {
                    listing == Listing::Tables || matches!(content, Content::View { .. })
                };
                let lasting = match &*database {
                    GLOBAL => {
                        self.with_catalog(|it| Ok(it.global_views.keys().cloned().collect()))?
                    }
                    _ => self.with_database(&database, |it| {
                        Ok(it
                            .tables
                            .iter()
                            .filter(|(_, it)| is_listed(&it.content))
                            .map(|(name, _)| name.clone())
                            .collect())
                    })?,
                };
                [
                    named(lasting, &[database]),
                    named(
                        self.session
                            .state
                            .lock()
                            .views
                            .values()
                            .map(|it| it.name.clone())
                            .collect(),
                        &[],
                    ),
                ]
                .concat()
            }
        })
    }

    pub(super) fn show(
        &self,
        listing: Listing,
        name: &[String],
        pattern: Option<&str>,
    ) -> Result<Relation> {
        let single = |column, names: Vec<String>| {
            answer(column, names.into_iter().map(|name| vec![name.into()]))
        };
        let table = |name: Vec<String>| {
            let database = if let [database, _] = &name[..] { &**database } else { "" };
            vec![
                database.into(),
                name[name.len() - 1].clone().into(),
                ["", GLOBAL].contains(&database).into(),
            ]
        };
        match listing {
            Listing::Catalogs => single("catalog", self.names(listing, name, pattern)?.concat()),
            Listing::Databases => single("namespace", self.names(listing, name, pattern)?.concat()),
            Listing::Functions => single("function", self.names(listing, name, pattern)?.concat()),
            Listing::Tables => answer(
                "namespace tableName isTemporary:boolean",
                self.names(listing, name, pattern)?.into_iter().map(table),
            ),
            Listing::Views => answer(
                "namespace viewName isTemporary:boolean",
                self.names(listing, name, pattern)?.into_iter().map(table),
            ),
            _ if name.is_empty() => {
                Err(analysis!("PARSE_SYNTAX_ERROR", "Name the table after FROM."))
            }
            Listing::Columns => single(
                "col_name",
                self.table(name)?.fields().into_iter().map(|it| it.name).collect(),
            ),
            Listing::CreateTable => single("createtab_stmt", vec![self.definition(name)?]),
            Listing::Properties => {
                let properties = if let Found::Lasting(table, _) = self.get(name)? {
                    table.properties
                } else {
                    Default::default()
                };
                answer(
                    "key value",
                    properties.into_iter().map(|(key, value)| vec![key.into(), value.into()]),
                )
            }
            Listing::Partitions => {
                let (_, files, _) = self.stored_table(name)?;
                if files.partition_count == 0 {
                    return Err(analysis!(
                        "INVALID_PARTITION_OPERATION.PARTITION_SCHEMA_IS_EMPTY",
                        "{} has no partitions.",
                        quote_all(name)
                    ));
                }
                let folders = files.partitions.folders();
                let mut names = Vec::from_iter(folders.iter().map(|it| it.display().to_string()));
                names.sort();
                single("partition", names)
            }
        }
    }

    pub(super) fn ask(
        &self,
        question: Question,
        name: &[String],
        pattern: Option<&str>,
    ) -> Result<Relation> {
        let flag = |flag: bool| answer("value:boolean", [vec![flag.into()]]);
        match question {
            Question::CurrentDatabase => answer("value", [vec![self.session.database().into()]]),
            Question::IsCached => {
                flag(self.session.application.storage_level(&self.table(name)?).is_some())
            }
            Question::DropView(lifetime) => flag(self.drop_view(lifetime, &name.join("."))?),
            Question::Exists(listing) => flag(self.details(listing, name).is_ok()),
            Question::Get(listing) => answer(columns(listing), [self.details(listing, name)?]),
            Question::List(Listing::Columns) => {
                let (fields, partitions) = (
                    self.table(name)?.fields(),
                    self.stored_table(name).map_or(0, |(_, files, _)| files.partition_count),
                );
                let row = |(at, it): (usize, &firesteel_types::Field)| {
                    vec![
                        it.name.clone().into(),
                        it.note("comment").into(),
                        it.ty.to_string().into(),
                        it.nullable.into(),
                        (at + partitions >= fields.len()).into(),
                        false.into(),
                        false.into(),
                    ]
                };
                answer(columns(Listing::Columns), fields.iter().enumerate().map(row))
            }
            Question::List(listing) => answer(
                columns(listing),
                self.names(listing, name, pattern)?
                    .iter()
                    .map(|it| self.details(listing, it))
                    .collect::<Result<Vec<_>>>()?,
            ),
        }
    }

    fn details(&self, listing: Listing, name: &[String]) -> Result<Vec<Value>> {
        let own = name.last().map_or(String::new(), |it| it.to_lowercase());
        Ok(match listing {
            Listing::Catalogs => vec![CATALOG.into(), Value::Null],
            Listing::Databases => self.with_database(&self.database_name(name)?, |it| {
                Ok(vec![
                    own.into(),
                    CATALOG.into(),
                    it.comment.clone().into(),
                    firesteel_files::uri(&it.location).into(),
                ])
            })?,
            Listing::Functions
                if name.len() == 1
                    && (registry::role(&own).is_some()
                        || self.session.function(&own).is_some()) =>
            {
                vec![own.into(), Value::Null, Value::Null, Value::Null, "".into(), true.into()]
            }
            Listing::Functions => {
                return Err(analysis!(
                    "UNRESOLVED_ROUTINE",
                    "There is no function called {}.",
                    quote_all(name)
                ));
            }
            _ => match self.get(name)? {
                Found::Temporary(view) => vec![
                    view.name.into(),
                    Value::Null,
                    name[..name.len() - 1].iter().cloned().collect(),
                    Value::Null,
                    "TEMPORARY".into(),
                    true.into(),
                ],
                Found::Lasting(table, [database, own]) => {
                    vec![
                        own.into(),
                        CATALOG.into(),
                        Value::from_iter([database]),
                        table.comment.clone().into(),
                        table.kind().into(),
                        false.into(),
                    ]
                }
            },
        })
    }
}

fn columns(listing: Listing) -> &'static str {
    match listing {
        Listing::Catalogs => "name description",
        Listing::Databases => "name catalog description locationUri",
        Listing::Functions => {
            "name catalog namespace:array<string> description className isTemporary:boolean"
        }
        Listing::Columns => {
            "name description dataType nullable:boolean isPartition:boolean isBucket:boolean isCluster:boolean"
        }
        _ => "name catalog namespace:array<string> description tableType isTemporary:boolean",
    }
}
