//! What a request offers to tables and catalogs.

use std::path::Path;
use std::sync::Arc;

use firesteel_files::Storage;
use firesteel_functions::Builder;
use firesteel_tables::{DataSource, FileChange, NotesId, SessionSettings, Table, TableContext};
use firesteel_types::{Result, Value, unsupported};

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
