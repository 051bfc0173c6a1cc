//! `CREATE TABLE` with no query, `ALTER TABLE` and `TRUNCATE TABLE`.

use std::sync::Arc;

use firesteel_parser::ast::Options;
use firesteel_parser::command::SaveMode;
use firesteel_tables::{NewTable, TableChange, TableContext};
use firesteel_types::{Field, Result, Type, analysis, unsupported};

use crate::definition::{Definition, Draft, initial_properties, revise, shown};
use crate::log::{Basis, Commit, Log};
use crate::read::{Choice, ChosenFiles, Extras, ScannedFile, Scanner};
use crate::write::{Checks, NewFiles, VIOLATION};

pub(crate) fn create(context: &dyn TableContext, log: &Log, table: &NewTable) -> Result<()> {
    let basis = log.basis(context)?;
    let old = basis.snapshot.as_ref().map(|snapshot| &*snapshot.definition);
    let fields: Vec<Field> = table.fields.iter().flatten().map(shown).collect();
    let mut draft = Draft {
        partition_columns: table
            .partition_by
            .iter()
            .map(|position| fields[*position].name.clone())
            .collect(),
        fields,
        comment: table.comment.clone(),
        properties: initial_properties(context.settings(), &table.options, &table.properties),
    };
    let operation = match old {
        Some(old) if table.mode != SaveMode::Overwrite => {
            return check_describes(table, &draft, old);
        }
        _ if draft.fields.is_empty() => return Err(log.missing()),
        Some(old) => {
            draft.properties.extend(old.lasting_properties());
            "CREATE OR REPLACE TABLE"
        }
        None => {
            log.check_has_no_data()?;
            "CREATE TABLE"
        }
    };
    let definition = Arc::new(draft.settle(old)?);
    Checks::of(context, &definition)?;
    let mut commit = Commit::new(basis.clone(), definition, operation);
    if old.is_some() {
        remove_all(log, &basis, &mut commit)?;
    }
    commit.run(context, log)
}

/// A statement that only gives an existing table a name must not contradict it.
fn check_describes(table: &NewTable, draft: &Draft, existing: &Definition) -> Result<()> {
    let shape = |fields: &[Field]| Type::record(fields.to_vec()).to_string().to_lowercase();
    let own = existing.draft();
    let (class, what) =
        if !draft.fields.is_empty() && shape(&draft.fields) != shape(&own.fields) {
            ("DELTA_CREATE_TABLE_SCHEME_MISMATCH", "columns")
        } else if !draft.fields.is_empty() && draft.partition_columns != own.partition_columns {
            ("DELTA_CREATE_TABLE_WITH_DIFFERENT_PARTITIONING", "partitions")
        } else if table.properties.iter().any(|(key, value)| {
            own.properties.get(key) != Some(value) && !key.starts_with("delta.min")
        }) {
            ("DELTA_CREATE_TABLE_WITH_DIFFERENT_PROPERTY", "properties")
        } else {
            return Ok(());
        };
    Err(analysis!(
        class,
        "The Delta table that is there has other {what}. Leave them out, and it keeps its own."
    ))
}

fn remove_all(log: &Log, basis: &Basis, commit: &mut Commit) -> Result<()> {
    basis.depend_on_all();
    commit.removed.extend(basis.files(log)?.iter().map(|file| file.removal(true)));
    Ok(())
}

pub(crate) fn alter(context: &dyn TableContext, log: &Log, change: TableChange) -> Result<()> {
    let basis = log.basis(context)?;
    let old = basis.existing(log)?.definition.clone();
    let mut draft = old.draft();
    let empties = matches!(change, TableChange::Truncate(_));
    let operation = match change {
        TableChange::SetProperties(properties) => {
            draft.properties.extend(properties);
            "SET TBLPROPERTIES"
        }
        TableChange::UnsetProperties(keys) => {
            draft.properties.retain(|key, _| !keys.contains(key));
            "UNSET TBLPROPERTIES"
        }
        TableChange::Revise(revision) => revise(&mut draft, revision, old.mapping())?,
        TableChange::Truncate(spec) if spec.is_empty() => "TRUNCATE",
        TableChange::Rename(_) => {
            return Err(unsupported!("renaming a table that is named by its path"));
        }
        _ => {
            return Err(analysis!(
                "DELTA_OPERATION_NOT_ALLOWED",
                "A Delta table's partitions follow from its rows. Use DELETE to remove any."
            ));
        }
    };
    let definition = Arc::new(draft.settle(Some(&old))?);
    // This fails if a constraint needs a column that has been renamed or dropped.
    let checks = Checks::of(context, &definition)?;
    if definition.constraints().any(|new| old.constraints().all(|known| known != new)) {
        basis.depend_on_all();
        let files = basis.files(log)?.iter().map(ScannedFile::live_rows).collect();
        let rows = ChosenFiles::table(
            Scanner::new(context, log, &definition, Extras::None)?,
            Choice::Listed(files),
        );
        NewFiles::begin(context, log, &definition, &Options::new())?
            .check(context, rows, checks)
            .map_err(|error| match error.class() {
            VIOLATION => analysis!("DELTA_NEW_CHECK_CONSTRAINT_VIOLATION", "{}", error.message()),
            _ => error,
        })?;
    }
    let mut commit = Commit::new(basis.clone(), definition, operation);
    if empties {
        remove_all(log, &basis, &mut commit)?;
    }
    commit.run(context, log)
}
