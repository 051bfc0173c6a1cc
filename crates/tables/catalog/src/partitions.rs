//! The statements that name a table's partitions. Each checks all that it is given before it
//! changes anything.

use std::collections::BTreeSet;

use firesteel_files::Publication;
use firesteel_formats::{TableFolder, partition_folder};
use firesteel_parser::command::Repair;
use firesteel_tables::{FileChange, Identifier, PartitionSpec, TableContext, file_error};
use firesteel_types::{Error, Result, analysis, unsupported};

use crate::SessionCatalog;

/// The partitions of one table.
pub(crate) struct Partitions<'a> {
    context: &'a dyn TableContext,
    name: &'a Identifier,
    folder: TableFolder,
    is_managed: bool,
}

impl<'a> Partitions<'a> {
    pub(crate) fn of(
        catalog: &SessionCatalog,
        context: &'a dyn TableContext,
        name: &'a Identifier,
    ) -> Result<Self> {
        let table = catalog.table(context, name)?;
        let Some(folder) = table.folder(context)? else {
            return Err(unsupported!(
                "this statement on a table of the source {}",
                table.definition.source
            ));
        };
        Ok(Self { context, name, folder, is_managed: table.definition.is_managed })
    }

    pub(crate) fn list(&self, spec: &PartitionSpec) -> Result<Vec<String>> {
        let folders = self.folder.matching_partitions(spec);
        if folders.is_empty() && !spec.is_empty() {
            return Err(self.not_found(spec));
        }
        let mut names: Vec<String> =
            folders.iter().map(|folder| folder.display().to_string()).collect();
        names.sort();
        Ok(names)
    }

    pub(crate) fn add(&self, specs: &[PartitionSpec], if_absent: bool) -> Result<()> {
        let _changing = self.folder.partitions.lock_for_change();
        let mut added = BTreeSet::new();
        for spec in specs {
            if !spec.is_complete() {
                return Err(analysis!(
                    "INVALID_PARTITION_OPERATION",
                    "A new partition needs a value for each partition column."
                ));
            }
            let partition = partition_folder(spec);
            if self.folder.matching_partitions(spec).is_empty() {
                added.insert(partition);
            } else if !if_absent {
                return Err(analysis!(
                    "PARTITIONS_ALREADY_EXIST",
                    "The partition {} exists. Add IF NOT EXISTS.",
                    partition.display()
                ));
            }
        }
        for partition in &added {
            let path = self.folder.location.join(partition);
            self.context.storage().make_folder(&path).map_err(file_error)?;
        }
        self.folder.partitions.add(added)?;
        self.announce_change();
        Ok(())
    }

    /// An external table's files stay.
    pub(crate) fn remove(&self, specs: &[PartitionSpec], if_exists: bool) -> Result<()> {
        let _changing = self.folder.partitions.lock_for_change();
        let mut dropped = BTreeSet::new();
        for spec in specs {
            let matches =
                if spec.is_complete() { self.folder.matching_partitions(spec) } else { Vec::new() };
            if matches.is_empty() && !if_exists {
                return Err(self.not_found(spec));
            }
            dropped.extend(matches);
        }
        if self.is_managed && !dropped.is_empty() {
            let publication = Publication::Replace(dropped.iter().cloned().collect());
            self.folder.remove_files(self.context, publication)?;
            let (storage, location) = (self.context.storage(), &self.folder.location);
            self.folder.partitions.forget_emptied(storage, location, |it| dropped.contains(it))?;
        } else {
            self.folder.partitions.retain(|partition| !dropped.contains(partition))?;
        }
        self.announce_change();
        Ok(())
    }

    pub(crate) fn repair(&self, repair: Repair) -> Result<()> {
        let _changing = self.folder.partitions.lock_for_change();
        let found = self.folder.find_partitions(self.context)?;
        if matches!(repair, Repair::Drop | Repair::Sync) {
            self.folder.partitions.retain(|partition| found.contains(partition))?;
        }
        if matches!(repair, Repair::Add | Repair::Sync) {
            self.folder.partitions.add(found)?;
        }
        self.announce_change();
        Ok(())
    }

    /// Empties partitions, or the whole table. They stay partitions.
    pub(crate) fn truncate(&self, spec: &PartitionSpec) -> Result<()> {
        if !self.is_managed {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "{} is external, so its files are not ours to remove.",
                self.name
            ));
        }
        if self.folder.partition_fields.is_empty() {
            return self.folder.remove_files(self.context, Publication::replace_whole());
        }
        let _changing = self.folder.partitions.lock_for_change();
        let matches = self.folder.matching_partitions(spec);
        if !matches.is_empty() {
            self.folder.remove_files(self.context, Publication::Replace(matches))
        } else if spec.is_complete() {
            Err(self.not_found(spec))
        } else {
            Ok(())
        }
    }

    fn announce_change(&self) {
        self.context.files_changed(&self.folder.location, FileChange::Rewritten);
    }

    fn not_found(&self, spec: &PartitionSpec) -> Error {
        analysis!(
            "PARTITIONS_NOT_FOUND",
            "{} has no partition ({}). A partition has a value for each partition column; \
             SHOW PARTITIONS lists them.",
            self.name,
            partition_folder(spec).display().to_string().replace('/', ", ")
        )
    }
}
