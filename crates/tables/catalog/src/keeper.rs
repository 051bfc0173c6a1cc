//! Keeps a catalog's state: in memory alone, or in step with a journal that processes share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use firesteel_formats::{PartitionRegistry, PartitionStore};
use firesteel_tables::{DEFAULT_NAMESPACE, TableContext};
use firesteel_types::{Error, Result, analysis, unsupported};
use parking_lot::Mutex;

use crate::journal::Journal;
use crate::records::{Location, Record, TableRecord, ViewRecord};
use crate::state::{Databases, Edit};
use crate::stored::Stored;

const IMPLEMENTATION: &str = "spark.sql.catalogImplementation";
const METASTORE_SETTINGS: [&str; 4] = [
    "hive.metastore.uris",
    "spark.hadoop.hive.metastore.uris",
    "spark.hive.metastore.uris",
    "spark.sql.hive.metastore.uris",
];

/// It has no state until a session first needs it, since that session's settings say where it is.
#[derive(Default)]
pub(crate) struct Keeper(Arc<Shared>);

type Shared = Mutex<Option<State>>;

struct State {
    warehouse: PathBuf,
    databases: Databases,
    /// A catalog that does not last has none.
    journal: Option<Journal>,
    /// The partitions of the journal's tables, by the ids that its records use.
    registries: HashMap<String, PartitionRegistry>,
    has_changed: bool,
    /// Why some records have not been applied. The state is then of no use.
    failure: Option<Error>,
    own: Weak<Shared>,
}

impl Keeper {
    /// Looks at the databases as they are now.
    pub(crate) fn read<T>(
        &self,
        context: &dyn TableContext,
        look: impl FnOnce(&Databases) -> Result<T>,
    ) -> Result<T> {
        self.with_state(context, |state| {
            state.catch_up()?;
            look(&state.databases)
        })
    }

    /// Makes all the edits that `plan` gives, or none. If another process changes the catalog
    /// first, `plan` is asked again.
    pub(crate) fn update(
        &self,
        context: &dyn TableContext,
        mut plan: impl FnMut(&Databases) -> Result<Vec<Edit>>,
    ) -> Result<()> {
        self.with_state(context, |state| {
            loop {
                context.check_cancelled()?;
                state.catch_up()?;
                let edits = plan(&state.databases)?;
                if edits.is_empty() || state.try_edits(edits)? {
                    return Ok(());
                }
            }
        })
    }

    /// Whether its tables outlive the application.
    pub(crate) fn lasts(&self, context: &dyn TableContext) -> Result<bool> {
        self.with_state(context, |state| Ok(state.journal.is_some()))
    }

    fn with_state<T>(
        &self,
        context: &dyn TableContext,
        work: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let settings = context.settings();
        let must_last = settings.text(IMPLEMENTATION).eq_ignore_ascii_case("hive");
        let names_metastore =
            |key: &&str| settings.chosen(key).is_some_and(|uris| !uris.is_empty());
        if must_last && let Some(key) = METASTORE_SETTINGS.into_iter().find(names_metastore) {
            return Err(unsupported!(
                "a Hive metastore. Unset {key} to keep the catalog in the warehouse's folder"
            ));
        }
        let mut shared = self.0.lock();
        if must_last && let Some(State { journal: None, has_changed, .. }) = &*shared {
            if *has_changed {
                return Err(analysis!(
                    "CANNOT_MODIFY_STATIC_CONFIG",
                    "This application already has tables that do not last. Call \
                     enableHiveSupport() on its first session."
                ));
            }
            *shared = None;
        }
        match &mut *shared {
            Some(state) => work(state),
            None => work(shared.insert(State::open(context, must_last, Arc::downgrade(&self.0))?)),
        }
    }
}

impl State {
    fn open(context: &dyn TableContext, must_last: bool, own: Weak<Shared>) -> Result<Self> {
        let warehouse =
            context.absolute_path(&context.settings().text("spark.sql.warehouse.dir"))?;
        let mut state = Self {
            databases: Databases::new(warehouse.clone()),
            warehouse,
            journal: None,
            registries: HashMap::new(),
            has_changed: false,
            failure: None,
            own,
        };
        if must_last {
            let (journal, records) = Journal::open(context.storage(), &state.warehouse)?;
            state.journal = Some(journal);
            state.apply(records)?;
        }
        Ok(state)
    }

    fn catch_up(&mut self) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let Some(journal) = &mut self.journal else { return Ok(()) };
        let records = journal.read_new()?;
        self.apply(records).inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Gives false, and changes nothing, if another process has made a change first.
    fn try_edits(&mut self, edits: Vec<Edit>) -> Result<bool> {
        self.has_changed = true;
        if self.journal.is_none() {
            edits.into_iter().for_each(|edit| self.databases.apply(edit));
            return Ok(true);
        }
        let mut records = Vec::new();
        for edit in edits {
            self.add_records(edit, &mut records)?;
        }
        self.try_records(records)
    }

    fn try_records(&mut self, records: Vec<Record>) -> Result<bool> {
        let journal = self.journal.as_mut().expect("only a journal has records");
        if !journal.append(&records)? {
            return Ok(false);
        }
        let needs_summary = journal.needs_summary();
        self.apply(records)?;
        if needs_summary {
            // The change has been made, and without a summary a new process only starts slower.
            let _ = self.summarize();
        }
        Ok(true)
    }

    fn summarize(&mut self) -> Result<()> {
        let mut records = Vec::new();
        let mut used_registries = HashMap::new();
        for (name, database) in &self.databases.0 {
            if name != DEFAULT_NAMESPACE {
                records.push(Record::AddDatabase {
                    name: name.clone(),
                    comment: database.comment.clone(),
                    location: Location::new(&database.location, &self.warehouse),
                });
            }
            for (entry_name, stored) in &database.entries {
                records.push(self.record_of(name.clone(), entry_name.clone(), stored)?);
                records.extend(all_partitions_of(stored));
                if let Stored::Table(table) = stored {
                    used_registries.insert(table.registry_id.clone(), table.partitions.clone());
                }
            }
        }
        self.registries = used_registries;
        self.journal.as_ref().map_or(Ok(()), |journal| journal.summarize(&records))
    }

    fn add_records(&self, edit: Edit, records: &mut Vec<Record>) -> Result<()> {
        match edit {
            Edit::AddDatabase { name, comment, location } => {
                let location = Location::new(&location, &self.warehouse);
                records.push(Record::AddDatabase { name, comment, location });
            }
            Edit::DropDatabase { name } => records.push(Record::DropDatabase { name }),
            Edit::Remove { database, name } => records.push(Record::Remove { database, name }),
            Edit::Put { database, name, stored } => {
                records.push(self.record_of(database, name, &stored)?);
                // A new table has gathered its partitions before the journal knew of it.
                if matches!(&*stored, Stored::Table(it) if !self.registries.contains_key(&it.registry_id))
                {
                    records.extend(all_partitions_of(&stored));
                }
            }
        }
        Ok(())
    }

    fn record_of(&self, database: String, name: String, stored: &Stored) -> Result<Record> {
        Ok(match stored {
            Stored::Table(table) => Record::PutTable {
                database,
                name,
                table: TableRecord::new(table, &self.warehouse)?,
            },
            Stored::View(view, properties) => {
                Record::PutView { database, name, view: ViewRecord::new(view, properties)? }
            }
        })
    }

    fn apply(&mut self, records: Vec<Record>) -> Result<()> {
        for record in records {
            let edit = match record {
                Record::AddDatabase { name, comment, location } => Edit::AddDatabase {
                    name,
                    comment,
                    location: location.resolved(&self.warehouse),
                },
                Record::DropDatabase { name } => Edit::DropDatabase { name },
                Record::Remove { database, name } => Edit::Remove { database, name },
                Record::PutView { database, name, view } => {
                    Edit::Put { database, name, stored: view.restore()?.into() }
                }
                Record::PutTable { database, name, table } => {
                    let partitions = self.registry(&table.registry);
                    Edit::Put {
                        database,
                        name,
                        stored: table.restore(&self.warehouse, partitions)?.into(),
                    }
                }
                Record::ChangePartitions { registry, added, removed } => {
                    self.registry(&registry).apply(added, &removed);
                    continue;
                }
            };
            self.databases.apply(edit);
        }
        Ok(())
    }

    fn registry(&mut self, id: &str) -> PartitionRegistry {
        let new = || {
            let store = JournalledPartitions { state: self.own.clone(), id: id.to_owned() };
            PartitionRegistry::kept_in(Box::new(store))
        };
        self.registries.entry(id.to_owned()).or_insert_with(new).clone()
    }
}

fn all_partitions_of(stored: &Stored) -> Option<Record> {
    let Stored::Table(table) = stored else { return None };
    let added: Vec<PathBuf> = table.partitions.folders().into_iter().collect();
    let registry = table.registry_id.clone();
    (!added.is_empty()).then(|| Record::ChangePartitions { registry, added, removed: Vec::new() })
}

/// Passes one table's changes of partitions through the journal.
struct JournalledPartitions {
    state: Weak<Shared>,
    id: String,
}

impl JournalledPartitions {
    fn with_state(&self, work: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        let shared = self.state.upgrade();
        let shared = shared.ok_or_else(|| analysis!("", "The table's application has stopped."))?;
        work(shared.lock().as_mut().expect("a journal's state is never dropped"))
    }
}

impl PartitionStore for JournalledPartitions {
    fn catch_up(&self) -> Result<()> {
        self.with_state(State::catch_up)
    }

    fn record(&self, added: Vec<PathBuf>, removed: Vec<PathBuf>) -> Result<()> {
        self.with_state(|state| {
            loop {
                state.catch_up()?;
                let record = Record::ChangePartitions {
                    registry: self.id.clone(),
                    added: added.clone(),
                    removed: removed.clone(),
                };
                if state.try_records(vec![record])? {
                    return Ok(());
                }
            }
        })
    }
}
