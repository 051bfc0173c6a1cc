//! What a request offers to tables, catalogs and the stage runner.

use std::path::Path;
use std::sync::Arc;

use firesteel_engine::{Driver, Node};
use firesteel_execution::{Observer, QueryContext};
use firesteel_files::Storage;
use firesteel_functions::{Attribute, Builder};
use firesteel_plan::{Cache, Plan, PythonCall};
use firesteel_tables::{DataSource, FileChange, NotesId, SessionSettings, Table, TableContext};
use firesteel_types::{OrFail, Result, Type, Value, unsupported};

use crate::{Relation, Request, Session};

impl SessionSettings for Session {
    fn chosen(&self, key: &str) -> Option<String> {
        self.chosen(key)
    }

    fn text(&self, key: &str) -> String {
        self.text(key)
    }

    fn flag(&self, key: &str) -> Result<bool> {
        self.flag(key)
    }

    fn number(&self, key: &str) -> Result<usize> {
        self.number(key)
    }

    fn bytes(&self, key: &str) -> Result<Option<u64>> {
        self.bytes(key)
    }
}

impl TableContext for Request<'_> {
    fn settings(&self) -> &dyn SessionSettings {
        self.session
    }

    fn builder(&self) -> &Builder {
        &self.builder
    }

    fn storage(&self) -> &Storage {
        self.driver().storage()
    }

    fn slots(&self) -> usize {
        self.driver().default_parallelism()
    }

    fn notes(&self) -> NotesId {
        self.notes.id()
    }

    fn warn(&self, message: &str) {
        self.warn(message)
    }

    fn check_cancelled(&self) -> Result<()> {
        self.check_cancelled()
    }

    fn data_source(&self, name: &str) -> Result<Arc<dyn DataSource>> {
        Err(unsupported!("the data source {name}"))
    }

    fn collect(&self, table: Arc<dyn Table>) -> Result<Vec<Vec<Value>>> {
        self.rows(Relation::scan(table))
    }

    fn files_changed(&self, path: &Path, change: FileChange) {
        self.session.application.files_changed(path, change == FileChange::Rewritten);
    }
}

impl QueryContext for Request<'_> {
    fn driver(&self) -> &Driver {
        self.driver()
    }

    fn optimize(&self, plan: Plan, output: &[Attribute], filling: Option<&Cache>) -> Result<Plan> {
        self.optimise(plan, output, filling)
    }

    fn uses_runtime_filters(&self) -> bool {
        !self.excluded_rewrites().contains("RuntimeFilters")
    }

    fn call_python(
        &self,
        input: &Arc<Node>,
        call: &PythonCall,
        types: &[Type],
        kept: usize,
    ) -> Result<Arc<Node>> {
        let Some(interpreter) = &self.session.application.interpreter else {
            return Err(unsupported!("Python functions in a Rust program"));
        };
        interpreter.call(input, call, types, kept, self.session.settings_for_python()).or_fail()
    }

    fn check_results(&self) -> Result<()> {
        self.notes.check_repairs()
    }

    fn statement_text(&self) -> Option<&str> {
        self.text.get().map(String::as_str)
    }

    fn add_observer(&self, observer: Observer) {
        self.observers.lock().push(observer);
    }
}
