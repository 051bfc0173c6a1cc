//! What a request offers to the crates below it: to tables, to the resolver and to the stage runner.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use firesteel_engine::{Driver, Node};
use firesteel_execution::{Observer, QueryContext};
use firesteel_files::Storage;
use firesteel_functions::{Attribute, Builder, Expr};
use firesteel_optimizer::Excluded;
use firesteel_parser::ast::{self, PlanId, PythonFunction, Query};
use firesteel_plan::{Cache, Plan, PythonCall};
use firesteel_tables::{
    DataSource, FileChange, NotesId, PartitionWriter, Pinned, Portable, SessionSettings, Table,
    TableContext, WriteLayout,
};
use firesteel_types::{Error, OrFail, Result, Type, Value, analysis, runtime, unsupported};
use parking_lot::Mutex;

use crate::staging::StagingWrite;
use crate::{Relation, Request};
use firesteel_resolver::{Found, Frame, Inspection, QualifiedName, ResolveContext, Resolver};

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
        firesteel_engine::log::warn(message.replace(char::is_control, " "));
    }

    fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(runtime!("OPERATION_CANCELED", "The query was cancelled."));
        }
        Ok(())
    }

    fn data_source(&self, name: &str) -> Result<Arc<dyn DataSource>> {
        self.session.application.source(name)
    }

    fn collect(&self, table: Arc<dyn Table>) -> Result<Vec<Vec<Value>>> {
        self.rows(Relation::scan(table))
    }

    fn stage(
        &self,
        table: Arc<dyn Table>,
        shape: &dyn Fn(Query) -> Query,
        writer: Portable<dyn PartitionWriter>,
        layout: WriteLayout,
    ) -> Result<Vec<Bytes>> {
        let description = table.name();
        let write =
            Arc::new(StagingWrite { description, writer, layout, staged: Mutex::default() });
        self.run_to_end(Resolver::new(self).write_from(table, shape, write.clone())?)?;
        Ok(std::mem::take(&mut *write.staged.lock()))
    }

    fn condition(&self, written: &ast::Expr, columns: &[Attribute]) -> Result<Expr> {
        Resolver::new(self).row_condition(written, columns)
    }

    fn pinned(&self, location: &Path, load: &dyn Fn() -> Result<Pinned>) -> Result<Pinned> {
        if let Some(state) = self.pinned.lock().get(location) {
            return Ok(state.clone());
        }
        let state = load()?;
        Ok(self.pinned.lock().entry(location.to_owned()).or_insert(state).clone())
    }

    fn files_changed(&self, path: &Path, change: FileChange) {
        self.pinned.lock().remove(path);
        self.session.application.files_changed(path, change);
    }
}

impl ResolveContext for Request<'_> {
    fn user(&self) -> &str {
        &self.session.user
    }

    fn current_namespace(&self) -> (String, Vec<String>) {
        let state = self.session.state.lock();
        (state.catalog.clone(), state.namespace.clone())
    }

    fn qualify(&self, name: &[String]) -> QualifiedName {
        self.qualify_table(name)
    }

    fn find(&self, name: &[String]) -> Result<Option<Found>> {
        self.find_name(name)
    }

    fn not_found(&self, name: &[String]) -> Error {
        self.no_such_table(name)
    }

    fn table(&self, name: &[String]) -> Result<Relation> {
        self.read_table(name)
    }

    fn python_function(&self, name: &str) -> Option<Arc<PythonFunction>> {
        self.session.state.lock().functions.get(&name.to_lowercase()).cloned()
    }

    fn python_function_names(&self) -> Vec<String> {
        self.session.state.lock().functions.keys().cloned().collect()
    }

    fn held(&self, id: &str) -> Result<Arc<Relation>> {
        self.session.held.lock().get(id).cloned().ok_or_else(|| {
            analysis!(
                "INVALID_HANDLE.DATAFRAME_NOT_FOUND",
                "A DataFrame belongs to another session, or has been released."
            )
        })
    }

    fn frame(&self, id: PlanId) -> Option<Arc<Frame>> {
        self.session.frame(id)
    }

    fn frame_seed(&self, id: PlanId) -> i64 {
        self.session.salt.hash_one(id) as i64
    }

    fn shown_statement(&self) -> &OnceLock<String> {
        &self.text
    }

    fn table_of_frame(
        &self,
        frame: PlanId,
        open: &dyn Fn() -> Result<Arc<dyn Table>>,
    ) -> Result<Arc<dyn Table>> {
        self.session.table_of_frame(frame, open)
    }

    fn rows_for(&self, frame: Option<PlanId>, query: Relation) -> Result<Vec<Vec<Value>>> {
        match frame {
            Some(id) => self.remembered_rows(id, query),
            None => self.rows(query),
        }
    }

    fn inspect(&self, inspection: Inspection) -> Result<Relation> {
        self.answer(inspection)
    }
}

impl QueryContext for Request<'_> {
    fn driver(&self) -> &Driver {
        &self.session.application.driver
    }

    fn optimize(&self, plan: Plan, output: &[Attribute], filling: Option<&Cache>) -> Result<Plan> {
        let context = firesteel_optimizer::Context {
            caches: &self.session.application.readable_caches(self, filling),
            builder: &self.builder,
            now: self.builder.call("now", [])?.evaluate_once()?,
            excluded: self.excluded_rewrites(),
        };
        context.excluded.check()?;
        Ok(firesteel_optimizer::optimize(plan, output, &context))
    }

    fn uses_runtime_filters(&self) -> bool {
        !self.excluded_rewrites().contains(Excluded::RUNTIME_FILTERS)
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

impl Request<'_> {
    fn excluded_rewrites(&self) -> Excluded {
        Excluded::parse(self.session.chosen(Excluded::SETTING).as_deref())
    }
}
