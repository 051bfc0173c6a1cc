//! `SHOW`, and the questions of `spark.catalog`.

use firesteel_functions::{compile_regex, registry};
use firesteel_parser::ast::Options;
use firesteel_parser::command::{Listing, Question};
use firesteel_tables::{CatalogEntry, Identifier, PartitionSpec};
use firesteel_types::{Result, Value, analysis, quote_all};

use super::descriptions::kind_of;
use super::{answer_flag, answer_rows};
use crate::names::GLOBAL_VIEWS;
use crate::{Relation, Request};
use firesteel_resolver::{Found, ResolveContext};

/// The names that match `pattern`, in which `*` is anything and `|` parts alternatives.
fn matching(pattern: Option<&str>, mut names: Vec<String>) -> Vec<String> {
    let Some(pattern) = pattern else { return names };
    let to_regex =
        |choice: &str| compile_regex(&format!("(?i)^(?:{})$", choice.replace('*', ".*"))).ok();
    let choices: Vec<_> = pattern.trim().split('|').filter_map(to_regex).collect();
    names.retain(|name| choices.iter().any(|regex| regex.is_match(name.as_str()).unwrap_or(false)));
    names
}

fn answer_names(column: &str, names: Vec<String>) -> Result<Relation> {
    answer_rows(column, names.into_iter().map(|name| vec![name.into()]))
}

/// The columns of what `spark.catalog` says about each thing of a kind.
fn detail_columns(listing: Listing) -> &'static str {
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

/// A table or a view, as a listing has found it.
struct ListedTable {
    /// What a name must have before it, in order to find it again.
    qualifier: Vec<String>,
    /// It is empty for a session's temporary view.
    namespace: String,
    name: String,
    is_temporary: bool,
}

impl Request<'_> {
    pub(super) fn show(
        &self,
        listing: Listing,
        name: &[String],
        pattern: Option<&str>,
    ) -> Result<Relation> {
        let tables = |columns: &str| {
            let row = |table: ListedTable| {
                vec![table.namespace.into(), table.name.into(), table.is_temporary.into()]
            };
            answer_rows(columns, self.list_tables(listing, name, pattern)?.into_iter().map(row))
        };
        match listing {
            Listing::Catalogs => answer_names("catalog", matching(pattern, self.catalog_names())),
            Listing::Databases => {
                answer_names("namespace", matching(pattern, self.database_names()?))
            }
            Listing::Functions => {
                answer_names("function", matching(pattern, self.function_names()))
            }
            Listing::Tables => tables("namespace tableName isTemporary:boolean"),
            Listing::TablesInDetail => {
                let mut rows = Vec::new();
                for table in self.list_tables(listing, name, pattern)? {
                    let information = self
                        .table_information(&[table.qualifier, vec![table.name.clone()]].concat())?;
                    rows.push(vec![
                        table.namespace.into(),
                        table.name.into(),
                        table.is_temporary.into(),
                        information.into(),
                    ]);
                }
                answer_rows("namespace tableName isTemporary:boolean information", rows)
            }
            Listing::Views => tables("namespace viewName isTemporary:boolean"),
            _ if name.is_empty() => {
                Err(analysis!("PARSE_SYNTAX_ERROR", "Name the table after FROM."))
            }
            Listing::Columns => {
                let fields = self.read_table(name)?.fields();
                answer_names("col_name", fields.into_iter().map(|field| field.name).collect())
            }
            Listing::CreateTable => {
                answer_names("createtab_stmt", vec![self.create_statement(name)?])
            }
            Listing::Properties => {
                let properties = match self.get(name)? {
                    Found::Entry(_, CatalogEntry::Table(table)) => table.properties,
                    Found::Entry(_, CatalogEntry::View(_, properties)) => properties,
                    Found::TemporaryView(_) => Options::new(),
                };
                answer_rows(
                    "key value",
                    properties.into_iter().map(|(key, value)| vec![key.into(), value.into()]),
                )
            }
            Listing::Partitions => answer_names("partition", self.partition_names(name)?),
        }
    }

    pub(super) fn ask(
        &self,
        question: Question,
        name: &[String],
        pattern: Option<&str>,
    ) -> Result<Relation> {
        match question {
            Question::CurrentDatabase => {
                answer_names("value", vec![self.qualify_namespace(&[]).name()])
            }
            Question::IsCached => answer_flag(
                self.session.application.storage_level(&self.read_table(name)?).is_some(),
            ),
            Question::Exists(listing) => answer_flag(self.details(listing, name).is_ok()),
            Question::Get(listing) => {
                answer_rows(detail_columns(listing), [self.details(listing, name)?])
            }
            Question::List(Listing::Columns) => {
                answer_rows(detail_columns(Listing::Columns), self.column_details(name)?)
            }
            Question::List(listing) => {
                let mut rows = Vec::new();
                for full_name in self.full_names(listing, name, pattern)? {
                    rows.push(self.details(listing, &full_name)?);
                }
                answer_rows(detail_columns(listing), rows)
            }
            Question::DropView(_) => unreachable!("it is resolved as a change to the session"),
        }
    }

    /// The current one is first, since clients take the first row for it.
    fn catalog_names(&self) -> Vec<String> {
        let (current, _) = self.current_namespace();
        let mut names = self.session.application.catalog_names();
        names.sort_by_key(|name| *name != current);
        names
    }

    fn database_names(&self) -> Result<Vec<String>> {
        let namespaces = self.qualify_namespace(&[]).catalog.namespaces(self)?;
        Ok(namespaces.iter().map(|parts| parts.join(".")).collect())
    }

    fn function_names(&self) -> Vec<String> {
        let built_in = registry::functions().map(|(name, _)| name.to_owned());
        built_in.chain(self.python_function_names()).collect()
    }

    fn partition_names(&self, name: &[String]) -> Result<Vec<String>> {
        let (qualified, table) = self.get_table(name)?;
        if !table.is_partitioned() {
            return Err(analysis!(
                "INVALID_PARTITION_OPERATION.PARTITION_SCHEMA_IS_EMPTY",
                "{} has no partitions.",
                quote_all(name)
            ));
        }
        qualified.catalog.partitions(self, &qualified.identifier, &PartitionSpec::default())
    }

    /// A database's tables and views, or only its views, and then the session's temporary views.
    fn list_tables(
        &self,
        listing: Listing,
        within: &[String],
        pattern: Option<&str>,
    ) -> Result<Vec<ListedTable>> {
        let database = self.qualify_namespace(within);
        let is_global = database.is(GLOBAL_VIEWS);
        let names = if is_global {
            self.session.application.global_views.lock().keys().cloned().collect()
        } else {
            database.catalog.list(self, &database.parts)?
        };
        let mut listed = Vec::new();
        for name in matching(pattern, names) {
            if listing == Listing::Views && !is_global {
                let identifier =
                    Identifier { namespace: database.parts.clone(), name: name.clone() };
                if !matches!(
                    database.catalog.entry(self, &identifier)?,
                    Some(CatalogEntry::View(..))
                ) {
                    continue;
                }
            }
            let mut qualifier = database.parts.clone();
            if !is_global {
                qualifier.insert(0, database.catalog.name().to_owned());
            }
            listed.push(ListedTable {
                qualifier,
                namespace: database.name(),
                name,
                is_temporary: is_global,
            });
        }
        let temporary =
            self.session.state.lock().views.values().map(|view| view.name.clone()).collect();
        listed.extend(matching(pattern, temporary).into_iter().map(|name| ListedTable {
            qualifier: Vec::new(),
            namespace: String::new(),
            name,
            is_temporary: true,
        }));
        Ok(listed)
    }

    /// The name of each thing of a kind, in the form that [`Self::details`] takes.
    fn full_names(
        &self,
        listing: Listing,
        within: &[String],
        pattern: Option<&str>,
    ) -> Result<Vec<Vec<String>>> {
        let names = match listing {
            Listing::Catalogs => self.catalog_names(),
            Listing::Functions => self.function_names(),
            Listing::Databases => {
                let names = matching(pattern, self.database_names()?);
                return Ok(names
                    .iter()
                    .map(|name| name.split('.').map(str::to_owned).collect())
                    .collect());
            }
            _ => {
                let tables = self.list_tables(listing, within, pattern)?;
                return Ok(tables
                    .into_iter()
                    .map(|table| [table.qualifier, vec![table.name]].concat())
                    .collect());
            }
        };
        Ok(matching(pattern, names).into_iter().map(|name| vec![name]).collect())
    }

    /// One row of [`detail_columns`].
    fn details(&self, listing: Listing, name: &[String]) -> Result<Vec<Value>> {
        match listing {
            Listing::Catalogs => Ok(vec![name.join(".").into(), Value::Null]),
            Listing::Databases => {
                let database = self.qualify_namespace(name);
                let namespace = database.catalog.namespace(self, &database.parts)?;
                Ok(vec![
                    database.name().into(),
                    database.catalog.name().into(),
                    namespace.comment.into(),
                    namespace.location.map(|location| firesteel_files::uri(&location)).into(),
                ])
            }
            Listing::Functions => self.function_details(name),
            _ => self.table_details(name),
        }
    }

    fn function_details(&self, name: &[String]) -> Result<Vec<Value>> {
        if let [only] = name {
            let name = only.to_lowercase();
            if registry::role(&name).is_some() || self.python_function(&name).is_some() {
                return Ok(vec![
                    name.into(),
                    Value::Null,
                    Value::Null,
                    Value::Null,
                    "".into(),
                    true.into(),
                ]);
            }
        }
        Err(analysis!("UNRESOLVED_ROUTINE", "There is no function called {}.", quote_all(name)))
    }

    fn table_details(&self, name: &[String]) -> Result<Vec<Value>> {
        Ok(match self.get(name)? {
            Found::TemporaryView(view) => {
                let namespace: Value = name[..name.len() - 1].iter().cloned().collect();
                vec![
                    view.into(),
                    Value::Null,
                    namespace,
                    Value::Null,
                    "TEMPORARY".into(),
                    true.into(),
                ]
            }
            Found::Entry(qualified, entry) => {
                let comment = match &entry {
                    CatalogEntry::Table(table) => table.comment.clone(),
                    CatalogEntry::View(..) => None,
                };
                vec![
                    qualified.identifier.name.into(),
                    qualified.catalog.name().into(),
                    qualified.identifier.namespace.into_iter().collect(),
                    comment.into(),
                    kind_of(&entry).into(),
                    false.into(),
                ]
            }
        })
    }

    fn column_details(&self, name: &[String]) -> Result<Vec<Vec<Value>>> {
        let fields = self.read_table(name)?.fields();
        let partition_by = self.get_table(name).map_or(Vec::new(), |(_, table)| table.partition_by);
        let mut rows = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            let is_partition = partition_by.contains(&position);
            rows.push(vec![
                field.name.clone().into(),
                field.note("comment").into(),
                field.ty.to_string().into(),
                field.nullable.into(),
                is_partition.into(),
                false.into(),
                false.into(),
            ]);
        }
        Ok(rows)
    }
}
