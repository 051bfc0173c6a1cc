//! `CREATE TABLE` with no query, `ALTER TABLE` and `TRUNCATE TABLE`.

use std::sync::Arc;

use firesteel_parser::ast::Options;
use firesteel_parser::command::{Revision, SaveMode};
use firesteel_tables::{NewTable, TableChange, TableContext};
use firesteel_types::{Field, Result, Type, analysis, quote_all, unsupported};

use crate::definition::{
    CONSTRAINT_PREFIX, Definition, Draft, Mapping, initial_properties, position_among, shown,
};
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
        None => "CREATE TABLE",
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
        TableChange::AddColumns(fields) => {
            if let Some(field) = fields.iter().find(|field| !field.nullable) {
                return Err(unsupported!(
                    "adding the column `{}` as NOT NULL, which the old rows would violate",
                    field.name
                ));
            }
            draft.fields.extend(fields.iter().map(shown));
            "ADD COLUMNS"
        }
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

/// Changes the draft, and gives the history's name for the change.
fn revise(draft: &mut Draft, revision: Revision, mapping: Mapping) -> Result<&'static str> {
    if matches!(revision, Revision::RenameColumn(..) | Revision::DropColumns(_))
        && mapping == Mapping::None
    {
        return Err(analysis!(
            "DELTA_UNSUPPORTED_RENAME_COLUMN",
            "A column can be renamed or dropped only once the table's property delta.columnMapping.mode is name."
        ));
    }
    let constraint_key = |name: &str| format!("{CONSTRAINT_PREFIX}{}", name.to_lowercase());
    Ok(match revision {
        Revision::AddConstraint(name, condition) => {
            if draft.properties.insert(constraint_key(&name), condition).is_some() {
                return Err(analysis!(
                    "DELTA_CONSTRAINT_ALREADY_EXISTS",
                    "The table has a constraint `{name}`. Drop it first."
                ));
            }
            "ADD CONSTRAINT"
        }
        Revision::DropConstraint { name, if_exists } => {
            if draft.properties.remove(&constraint_key(&name)).is_none() && !if_exists {
                return Err(analysis!(
                    "DELTA_CONSTRAINT_DOES_NOT_EXIST",
                    "The table has no constraint `{name}`."
                ));
            }
            "DROP CONSTRAINT"
        }
        Revision::RenameColumn(path, new_name) => {
            for column in &mut draft.partition_columns {
                if matches!(&path[..], [only] if only.eq_ignore_ascii_case(column)) {
                    column.clone_from(&new_name);
                }
            }
            change_field(&mut draft.fields, &path, &|fields, position| {
                fields[position].name.clone_from(&new_name)
            })?;
            "RENAME COLUMN"
        }
        Revision::DropColumns(paths) => {
            for path in paths {
                change_field(&mut draft.fields, &path, &|fields, position| {
                    drop(fields.remove(position))
                })?;
            }
            "DROP COLUMNS"
        }
        Revision::SetComment(path, comment) => {
            change_field(&mut draft.fields, &path, &|fields, position| {
                fields[position].set_note("comment", &comment)
            })?;
            "CHANGE COLUMN"
        }
        Revision::AllowNulls(path) => {
            change_field(&mut draft.fields, &path, &|fields, position| {
                fields[position].nullable = true
            })?;
            "CHANGE COLUMN"
        }
    })
}

/// Calls `change` with the fields around the one at `path`, and its position among them.
fn change_field(
    fields: &mut Vec<Field>,
    path: &[String],
    change: &dyn Fn(&mut Vec<Field>, usize),
) -> Result<()> {
    let Some(position) = position_among(fields, &path[0]) else {
        return Err(analysis!(
            "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
            "There is no column or field called {}.",
            quote_all(path)
        ));
    };
    if path.len() == 1 {
        change(fields, position);
        return Ok(());
    }
    let mut inner = fields[position].ty.fields().to_vec();
    change_field(&mut inner, &path[1..], change)?;
    if inner.is_empty() {
        return Err(unsupported!(
            "dropping the last field of the struct `{}`; drop the struct",
            path[0]
        ));
    }
    fields[position].ty = Type::record(inner);
    Ok(())
}
