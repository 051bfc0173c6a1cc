//! Carries out the statements that the resolver gives.

mod analyze;
mod catalog_changes;
mod descriptions;
mod listings;

use std::ops::ControlFlow;

use firesteel_parser::ast::Query;
use firesteel_parser::command::Maintenance;
use firesteel_tables::{
    DEFAULT_NAMESPACE, EditCounts, FileChange, SESSION_CATALOG, Table, TableContext,
};
use firesteel_types::{Field, Result, Type, Value};

use crate::{Relation, Request};
use firesteel_resolver::{Inspection, Resolver, SessionChange, Statement, as_versioned};

/// A command's answer. `columns` lists names, each with `:` and a type unless it is text.
fn answer_rows(columns: &str, rows: impl IntoIterator<Item = Vec<Value>>) -> Result<Relation> {
    let mut fields = Vec::new();
    for column in columns.split(' ') {
        fields.push(match column.split_once(':') {
            Some((name, ty)) => Field::new(name, firesteel_parser::parse_type(ty)?, true),
            None => Field::new(column, Type::String, true),
        });
    }
    Relation::rows(&fields, rows.into_iter().collect())
}

fn answer_flag(flag: bool) -> Result<Relation> {
    answer_rows("value:boolean", [vec![flag.into()]])
}

fn answer_counts(counts: EditCounts, is_merge: bool) -> Result<Relation> {
    let EditCounts { inserted, updated, deleted } = counts;
    let number = |count: u64| Value::Int(count as i64);
    let affected = number(inserted + updated + deleted);
    if !is_merge {
        return answer_rows("num_affected_rows:bigint", [vec![affected]]);
    }
    answer_rows(
        "num_affected_rows:bigint num_updated_rows:bigint num_deleted_rows:bigint num_inserted_rows:bigint",
        [vec![affected, number(updated), number(deleted), number(inserted)]],
    )
}

impl Request<'_> {
    /// Resolves a query, without running it. A command is carried out, and gives its answer.
    pub fn resolve(&self, query: &Query) -> Result<Relation> {
        self.carry_out(Resolver::new(self).statement(query)?)
    }

    pub(crate) fn carry_out(&self, statement: Statement) -> Result<Relation> {
        match statement {
            Statement::Query(relation) => return Ok(relation),
            Statement::Inspect(inspection) => return self.answer(inspection),
            Statement::ChangeSession(change) => return self.change_session(change),
            Statement::ChangeCatalog(change) => self.change_catalog(change)?,
            Statement::Write(write) => self.run_to_end(write)?,
            Statement::Edit { write, counts, is_merge } => {
                self.run_to_end(write)?;
                return answer_counts(*counts.get().expect("the commit has counted"), is_merge);
            }
            Statement::Maintain(table, request) => return self.maintain(&*table, &request),
            Statement::Nothing => {}
        }
        Ok(Relation::nothing())
    }

    pub(crate) fn answer(&self, inspection: Inspection) -> Result<Relation> {
        match inspection {
            Inspection::Explain(mode, query, relation) => {
                answer_rows("plan", [vec![self.explain_resolved(&query, *relation, mode)?.into()]])
            }
            Inspection::Settings(Some(key)) => self.show_setting(key),
            Inspection::Settings(None) => {
                let settings = self.session.all_chosen().into_iter();
                answer_rows(
                    "key value",
                    settings.map(|(key, value)| vec![key.into(), value.into()]),
                )
            }
            Inspection::Show(listing, name, pattern) => {
                self.show(listing, &name, pattern.as_deref())
            }
            Inspection::Ask(question, name, pattern) => {
                self.ask(question, &name, pattern.as_deref())
            }
            Inspection::DescribeTable { name, is_extended } => {
                self.describe_table(&name, is_extended)
            }
            Inspection::DescribeVersions(table, request) => self.maintain(&*table, &request),
            Inspection::DescribeColumns(fields) => {
                descriptions::describe_columns(&fields, Vec::new())
            }
            Inspection::DescribeDatabase(name) => self.describe_database(&name),
            Inspection::Analyze(analysis) => {
                self.check_analysis(&analysis)?;
                Ok(Relation::nothing())
            }
            Inspection::AnalyzeDatabase(name) => {
                let database = self.qualify_namespace(&name);
                database.catalog.namespace(self, &database.parts)?;
                Ok(Relation::nothing())
            }
        }
    }

    fn change_session(&self, change: SessionChange) -> Result<Relation> {
        let application = &self.session.application;
        match change {
            SessionChange::Set(key, value) => {
                self.session.set(&key, &value)?;
                return self.show_setting(key);
            }
            SessionChange::Reset(Some(key)) => self.session.unset(&key),
            SessionChange::Reset(None) => {
                self.session.state.lock().settings = application.initial_settings()
            }
            SessionChange::Use(name) => self.use_namespace(&name)?,
            SessionChange::CreateView(view, fixed) => {
                self.create_temporary_view(&view, fixed.map(|relation| *relation))?;
            }
            SessionChange::RenameView(old_name, new_name) => {
                self.rename_temporary_view(&old_name, new_name)
            }
            SessionChange::DropView(lifetime, name) => {
                return answer_flag(self.drop_temporary_view(lifetime, &name));
            }
            SessionChange::Cache { name, view, is_lazy, level } => {
                if let Some(view) = view {
                    self.create_temporary_view(&view, None)?;
                }
                let mut table = self.read_table(&name)?;
                application.cache_as(format!("In-memory table {}", name.join(".")), &table, level);
                if !is_lazy {
                    // Reading no column of it is enough to fill the cache.
                    table.scope.columns.clear();
                    self.run_to_end(table)?;
                }
            }
            SessionChange::Uncache(name) => application.uncache(&self.read_table(&name)?),
            SessionChange::ClearCache => application.clear_caches(),
            SessionChange::Refresh(name) => application.refresh(&self.read_table(&name)?),
            SessionChange::RefreshPath(path) => {
                application.files_changed(&self.absolute_path(&path)?, FileChange::Rewritten);
            }
        }
        Ok(Relation::nothing())
    }

    fn maintain(&self, table: &dyn Table, request: &Maintenance) -> Result<Relation> {
        let report =
            as_versioned(table, "DESCRIBE HISTORY, DESCRIBE DETAIL, OPTIMIZE, RESTORE or VACUUM")?
                .maintain(self, request)?;
        Relation::rows(&report.fields, report.rows)
    }

    pub(crate) fn run_to_end(&self, relation: Relation) -> Result<()> {
        self.stream(relation, |_| Ok(ControlFlow::Continue(())))
    }

    fn show_setting(&self, key: String) -> Result<Relation> {
        let value = self.session.setting(&key).unwrap_or_else(|| "<undefined>".to_owned());
        answer_rows("key value", [vec![key.into(), value.into()]])
    }

    fn use_namespace(&self, name: &[String]) -> Result<()> {
        if name == [SESSION_CATALOG] {
            let mut state = self.session.state.lock();
            if state.catalog != SESSION_CATALOG {
                state.catalog = SESSION_CATALOG.to_owned();
                state.namespace = vec![DEFAULT_NAMESPACE.to_owned()];
            }
            return Ok(());
        }
        let namespace = self.qualify_namespace(name);
        if !namespace.parts.is_empty() {
            namespace.catalog.namespace(self, &namespace.parts)?;
        }
        let mut state = self.session.state.lock();
        state.catalog = namespace.catalog.name().to_owned();
        state.namespace = namespace.parts;
        Ok(())
    }
}
