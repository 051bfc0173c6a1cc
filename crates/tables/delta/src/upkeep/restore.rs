//! `RESTORE` makes a new version that has an old one's rows and definition.

use std::sync::Arc;

use firesteel_files::map_in_parallel;
use firesteel_functions::formats::Chosen;
use firesteel_parser::ast::{self, Options};
use firesteel_parser::command::{TIMESTAMP_AS_OF, VERSION_AS_OF};
use firesteel_tables::{Report, TableContext, file_error};
use firesteel_types::{Result, Value, analysis};
use foldhash::HashSet;

use crate::log::{Commit, File, FileAction, Log, PARALLEL_REQUESTS};
use crate::table::{Moment, moment};

const COLUMNS: &str = "table_size_after_restore bigint, num_of_files_after_restore bigint, \
    num_removed_files bigint, num_restored_files bigint, removed_files_size bigint, restored_files_size bigint";

pub(super) fn restore(
    context: &dyn TableContext,
    log: &Log,
    option: &str,
    value: &ast::Expr,
) -> Result<Report> {
    let ast::Expr::Literal(Value::Text(text), _) = value else {
        unreachable!("the resolver gives text")
    };
    let options = Options::from([(option.to_owned(), text.clone())]);
    let basis = log.basis(context)?;
    let latest = basis.existing(log)?;
    let version = match moment(context, Chosen(&options), VERSION_AS_OF, TIMESTAMP_AS_OF)?
        .expect("one is given")
    {
        Moment::Version(version) => version,
        Moment::Millis(millis) => log.version_at(millis, &latest)?,
    };
    let wanted = log.at_version(version, &latest)?;
    let definition = wanted.definition.draft().settle(Some(&latest.definition))?;

    let (old_files, current_files) = (wanted.files(log)?, latest.files(log)?);
    let restored = only_in(&old_files, &current_files);
    map_in_parallel(&restored, PARALLEL_REQUESTS, |file| check_is_there(log, file, version))?;
    let removed = only_in(&current_files, &old_files);
    let bytes = |files: &[File]| files.iter().map(|file| file.bytes()).sum::<u64>();
    let count = |files: &[File]| files.len() as u64;
    let row = [
        bytes(&old_files),
        count(&old_files),
        count(&removed),
        count(&restored),
        bytes(&removed),
        bytes(&restored),
    ];

    basis.depend_on_all();
    let mut commit = Commit::new(basis, Arc::new(definition), "RESTORE");
    commit.parameters.insert("version".to_owned(), version.to_string());
    commit.added.extend(
        restored
            .iter()
            .map(|file| Arc::new(FileAction { data_change: true, ..FileAction::clone(file) })),
    );
    commit.removed.extend(removed.iter().map(|file| file.removal(true)));
    commit.run(context, log)?;
    Report::new(COLUMNS, vec![row.map(|number| Value::Int(number as i64)).into()])
}

fn only_in(files: &[File], others: &[File]) -> Vec<File> {
    let others: HashSet<_> = others.iter().map(|file| file.identity()).collect();
    files.iter().filter(|file| !others.contains(&file.identity())).cloned().collect()
}

fn check_is_there(log: &Log, file: &File, version: i64) -> Result<()> {
    for path in log.vector_path(file)?.into_iter().chain([log.path_of(&file.path)?]) {
        if !log.storage().exists(&path).map_err(file_error)? {
            return Err(analysis!(
                "DELTA_RESTORE_MISSING_FILES",
                "Version {version} needs {}, which has been deleted, perhaps by VACUUM. Restore a later version.",
                path.display()
            ));
        }
    }
    Ok(())
}
