//! Stores the changes of a `MERGE`, an `UPDATE` or a `DELETE`.
//!
//! The statement's own tasks write the new rows, and report the positions of the old ones that go.
//! The commit then marks those in deletion vectors if the table uses them. Otherwise a second job
//! copies the other rows of their files.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use firesteel_parser::ast::Options;
use firesteel_tables::{
    Edit, EditCounts, EditRequest, PartitionWriter, Portable, RowChange, TableContext, TableWrite,
    Transaction, WriteLayout,
};
use firesteel_types::{Result, runtime};

use super::statistics::widened;
use super::writer::{Input, TouchedRows};
use super::{Checks, NewFiles, by_partition};
use crate::definition::{Definition, TypeRule, merged_fields};
use crate::log::{Basis, Commit, File, FileAction, Log};
use crate::read::{Choice, ChosenFiles, Extras, RowChoice, ScannedFile, Scanner, stored_rows};

pub(crate) fn edit(context: &dyn TableContext, log: &Log, request: EditRequest) -> Result<Edit> {
    let basis = log.basis(context)?;
    let old = basis.existing(log)?.definition.clone();
    let mut draft = old.draft();
    draft.fields = merged_fields(&old.fields, &request.new_fields, TypeRule::Convert, true)?;
    let definition = Arc::new(draft.settle(Some(&old))?);
    let removes_rows = request.changes.iter().any(|change| *change != RowChange::Insert);
    if removes_rows {
        definition.check_allows_removal()?;
    }

    let scanner = Scanner::new(context, log, &definition, Extras::Identifiers)?;
    let counts = Arc::<OnceLock<EditCounts>>::default();
    Ok(Edit {
        rows: ChosenFiles::table(scanner, Choice::Numbered(basis.clone())),
        counts: counts.clone(),
        write: Arc::new(EditWrite {
            log: log.clone(),
            checks: Checks::of(context, &definition)?,
            records_changes: definition.has_change_feed() && removes_rows,
            basis,
            definition,
            request,
            counts,
        }),
    })
}

struct EditWrite {
    log: Log,
    basis: Arc<Basis>,
    definition: Arc<Definition>,
    request: EditRequest,
    checks: Checks,
    records_changes: bool,
    counts: Arc<OnceLock<EditCounts>>,
}

impl TableWrite for EditWrite {
    fn describe(&self) -> String {
        format!(
            "delta {}, mode={}",
            self.log.location.display(),
            self.request.operation.to_lowercase()
        )
    }

    fn layout(&self) -> WriteLayout {
        let has_values = self.request.changes.iter().any(|change| change.has_values());
        if has_values { by_partition(&self.definition) } else { WriteLayout::default() }
    }

    fn begin(self: Arc<Self>, context: &dyn TableContext) -> Result<Box<dyn Transaction>> {
        let files = NewFiles::begin(context, &self.log, &self.definition, &Options::new())?;
        Ok(Box::new(EditTransaction { write: self, files }))
    }
}

struct EditTransaction {
    write: Arc<EditWrite>,
    files: NewFiles,
}

impl Transaction for EditTransaction {
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>> {
        self.files.writer(Input::Changes, self.write.checks.clone(), self.write.records_changes)
    }

    fn commit(self: Box<Self>, context: &dyn TableContext, staged: Vec<Bytes>) -> Result<()> {
        let Self { write, mut files } = *self;
        let outcome = files.take(&staged)?;
        if outcome.has_repeats && !write.request.allows_repeats {
            return Err(runtime!(
                "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE",
                "Several rows of the source match one row of the target, so its new values are not \
                 clear. Nothing was changed. Keep one row of the source for each key."
            ));
        }
        let updated = outcome.touched.values().map(|rows| rows.updated.len()).sum();
        let deleted = outcome.touched.values().map(|rows| rows.deleted.len()).sum();
        let inserted = files.rows() - updated;

        let operation = write.request.operation;
        let mut commit = Commit::new(write.basis.clone(), write.definition.clone(), operation);
        commit.metrics.extend(match operation {
            "UPDATE" => vec![("numUpdatedRows", updated)],
            "DELETE" => vec![("numDeletedRows", deleted)],
            _ => vec![
                ("numTargetRowsInserted", inserted),
                ("numTargetRowsUpdated", updated),
                ("numTargetRowsDeleted", deleted),
            ],
        });
        files.remove_rows(
            context,
            &write.basis.files(&write.log)?,
            outcome.touched,
            &mut commit,
        )?;
        files.place(&mut commit, true)?;
        commit.run(context, &write.log)?;
        write.counts.get_or_init(|| EditCounts { inserted, updated, deleted });
        Ok(())
    }
}

impl NewFiles {
    /// Has `commit` take the updated and deleted rows out of `old_files`.
    pub(super) fn remove_rows(
        &mut self,
        context: &dyn TableContext,
        old_files: &[File],
        touched: BTreeMap<i64, TouchedRows>,
        commit: &mut Commit,
    ) -> Result<()> {
        let mut for_feed = Vec::new();
        let mut rewritten = Vec::new();
        let mut marked = Vec::new();
        for (number, TouchedRows { updated, deleted, .. }) in touched {
            context.check_cancelled()?;
            let file = &old_files[number as usize];
            if updated.is_empty() && deleted.is_empty() {
                continue;
            }
            commit.removed.push(file.removal(true));
            let gone = self.log.deleted_rows(file)? | &updated | &deleted;
            match (stored_rows(file), &file.stats) {
                (Some(rows), _) if rows == gone.len() => {}
                (Some(_), Some(statistics)) if self.definition.writes_deletion_vectors() => {
                    marked.push((
                        FileAction {
                            stats: Some(widened(statistics)?),
                            data_change: true,
                            ..FileAction::clone(file)
                        },
                        gone,
                    ));
                }
                _ => rewritten.push(ScannedFile {
                    rows: Some(RowChoice::AllBut(gone)),
                    ..ScannedFile::live_rows(file)
                }),
            }
            for (rows, kind) in [(updated, "update_preimage"), (deleted, "delete")] {
                if !rows.is_empty() && self.definition.has_change_feed() {
                    for_feed.push(ScannedFile {
                        file: file.clone(),
                        rows: Some(RowChoice::Only(rows)),
                        attached: vec![kind.into()],
                    });
                }
            }
        }

        // Files of one partition that are read together become one file.
        for files in [&mut for_feed, &mut rewritten] {
            files.sort_by(|first, second| {
                first.file.partition_values.cmp(&second.file.partition_values)
            });
        }
        if !for_feed.is_empty() {
            let scanner = Scanner::new(context, &self.log, &self.definition, Extras::ChangeType)?;
            self.stage(
                context,
                ChosenFiles::table(scanner, Choice::Listed(for_feed)),
                &|all| all,
                Input::Feed,
            )?;
        }
        if !rewritten.is_empty() {
            self.copy(context, Choice::Listed(rewritten), Vec::new())?;
        }
        if !marked.is_empty() {
            commit.new_paths.push(self.log.write_vectors(&mut marked)?);
            commit.added.extend(marked.into_iter().map(|(file, _)| Arc::new(file)));
        }
        Ok(())
    }
}
