//! What the resolver may ask of the session. Nothing here changes a table, a view or a setting.

use std::sync::{Arc, OnceLock};

use firesteel_parser::ast::{PlanId, PythonFunction};
use firesteel_tables::{Catalog, CatalogEntry, Identifier, Table, TableContext, TableDefinition};
use firesteel_types::{Error, Result, Value, analysis, quote_all};

use crate::{Frame, Inspection, Relation};

/// The session that a statement is resolved in.
pub trait ResolveContext: TableContext {
    /// The name of the session's user.
    fn user(&self) -> &str;

    /// The catalog and the namespace that a name of one part is looked for in.
    fn current_namespace(&self) -> (String, Vec<String>);

    /// Completes a table's name. The table need not exist.
    fn qualify(&self, name: &[String]) -> QualifiedName;

    /// What a name stands for, if anything.
    fn find(&self, name: &[String]) -> Result<Option<Found>>;

    /// The error for a name that stands for nothing.
    fn not_found(&self, name: &[String]) -> Error;

    /// The rows of a table or a view.
    fn table(&self, name: &[String]) -> Result<Relation>;

    /// A function that the program has registered.
    fn python_function(&self, name: &str) -> Option<Arc<PythonFunction>>;

    /// The names of all such functions.
    fn python_function_names(&self) -> Vec<String>;

    /// Rows that the session holds for a client, such as a checkpoint.
    fn held(&self, id: &str) -> Result<Arc<Relation>>;

    /// A DataFrame that was resolved when it was made.
    fn frame(&self, id: PlanId) -> Option<Arc<Frame>>;

    /// The seed of a DataFrame's random numbers, which is the same for each of its actions.
    fn frame_seed(&self, id: PlanId) -> i64;

    /// The SQL that the UI shows for this request. The first that is set stays.
    fn shown_statement(&self) -> &OnceLock<String>;

    /// The table that `frame` reads. It calls `open` only the first time, so that a DataFrame keeps
    /// the files and the schema that it was made with.
    fn table_of_frame(
        &self,
        frame: PlanId,
        open: &dyn Fn() -> Result<Arc<dyn Table>>,
    ) -> Result<Arc<dyn Table>>;

    /// Runs a query that resolving depends on, such as that for a pivot's values. If it is asked
    /// for a `frame`, the answer is kept for that frame's later actions.
    fn rows_for(&self, frame: Option<PlanId>, query: Relation) -> Result<Vec<Vec<Value>>>;

    /// Answers a statement that only describes, such as `SHOW TABLES`.
    fn inspect(&self, inspection: Inspection) -> Result<Relation>;

    /// What a name stands for. It fails if there is nothing.
    fn get(&self, name: &[String]) -> Result<Found> {
        self.find(name)?.ok_or_else(|| self.not_found(name))
    }

    /// The table that a statement needs. It fails for a view.
    fn get_table(&self, name: &[String]) -> Result<(QualifiedName, TableDefinition)> {
        match self.get(name)? {
            Found::Entry(qualified, CatalogEntry::Table(definition)) => Ok((qualified, definition)),
            _ => Err(analysis!(
                "EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE",
                "{} is a view, and this needs a table.",
                quote_all(name)
            )),
        }
    }
}

/// The full name of a table or a view.
#[derive(Clone)]
pub struct QualifiedName {
    /// The catalog that it is in.
    pub catalog: Arc<dyn Catalog>,
    /// Its name there.
    pub identifier: Identifier,
}

impl QualifiedName {
    /// All of its parts, starting with the catalog's name.
    pub fn parts(&self) -> Vec<String> {
        let mut parts = self.identifier.parts();
        parts.insert(0, self.catalog.name().to_owned());
        parts
    }
}

/// What a name stands for.
#[expect(clippy::large_enum_variant, reason = "one is made for a look-up, and is not kept")]
pub enum Found {
    /// A view of the session or of the application, with its name as that was written.
    TemporaryView(String),
    /// A table or a view of a catalog.
    Entry(QualifiedName, CatalogEntry),
}
