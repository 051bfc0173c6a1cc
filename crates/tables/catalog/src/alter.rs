//! `ALTER TABLE`, `TRUNCATE TABLE` and `REPAIR TABLE`.

use firesteel_parser::ast::Options;
use firesteel_parser::command::Revision;
use firesteel_tables::{
    FileChange, Identifier, TableChange, TableContext, TableDefinition, file_error,
};
use firesteel_types::{Field, Result, Type, analysis, unsupported};

use crate::partitions::Partitions;
use crate::state::{Databases, Edit};
use crate::stored::{Stored, StoredTable};
use crate::{SessionCatalog, check_folder_name, stored_as};

pub(crate) fn alter(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    change: TableChange,
) -> Result<()> {
    if !matches!(change, TableChange::Rename(_))
        && let Stored::Table(table) = catalog.get(context, name)?
        && let Some(table) = table.versioned(context)?
    {
        return table.alter(context, change);
    }
    let partitions = || Partitions::of(catalog, context, name);
    match change {
        TableChange::Rename(new_name) => rename(catalog, context, name, new_name),
        TableChange::Revise(Revision::AddColumns(columns))
            if columns.iter().all(|it| it.within.is_empty() && it.placement.is_none()) =>
        {
            let fields: Vec<Field> = columns.into_iter().map(|column| column.field).collect();
            add_columns(catalog, context, name, &fields)
        }
        TableChange::Revise(Revision::SetTableComment(comment)) => {
            edit_definition(catalog, context, name, |table| {
                table.comment.clone_from(&comment);
                Ok(())
            })
        }
        TableChange::Revise(Revision::SetComment(column, text)) => {
            edit_note(catalog, context, name, &column, ("comment", Some(&text)))
        }
        TableChange::Revise(Revision::SetDefault(column, text)) => {
            edit_note(catalog, context, name, &column, (Field::DEFAULT, text.as_deref()))
        }
        TableChange::Revise(_) => Err(unsupported!(
            "changing the columns or constraints of {name}, which is not a Delta table"
        )),
        TableChange::SetProperties(added) => {
            edit_properties(catalog, context, name, |properties| properties.extend(added.clone()))
        }
        TableChange::UnsetProperties(keys) => {
            edit_properties(catalog, context, name, |properties| {
                properties.retain(|key, _| !keys.contains(key));
            })
        }
        TableChange::AddPartitions { specs, if_absent } => partitions()?.add(&specs, if_absent),
        TableChange::DropPartitions { specs, if_exists } => partitions()?.remove(&specs, if_exists),
        TableChange::RepairPartitions(repair) => partitions()?.repair(repair),
        TableChange::Truncate(spec) => partitions()?.truncate(&spec),
    }
}

/// A managed table's folder moves with it. The catalog says so first, and then whoever meets the
/// table finishes the move, so a kill in between loses nothing.
fn rename(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    new_name: String,
) -> Result<()> {
    check_folder_name(&new_name)?;
    let renamed = Identifier { namespace: name.namespace.clone(), name: new_name };
    let storage = context.storage();
    let mut original = catalog.get(context, name)?;
    let mut folders = None;
    catalog.keeper.update(context, |databases| {
        check_is_free(databases, &renamed)?;
        original = stored_as(databases, name)?;
        let mut stored = original.clone();
        if let Stored::Table(table) = &mut stored
            && table.definition.is_managed
            && let Some(location) = &mut table.definition.location
        {
            let new_location = location.with_file_name(&renamed.name);
            if storage.has_entries(&new_location).map_err(file_error)? {
                return Err(analysis!(
                    "LOCATION_ALREADY_EXISTS",
                    "{} has files. Choose another name.",
                    new_location.display()
                ));
            }
            folders = Some((location.clone(), new_location.clone()));
            table.moving_from = Some(std::mem::replace(location, new_location));
        }
        Ok(vec![Edit::put(&renamed, stored), Edit::remove(name)])
    })?;

    let Some((old_folder, new_folder)) = folders else { return Ok(()) };
    context.files_changed(&old_folder, FileChange::Removed);
    if let Err(error) = storage.rename(&old_folder, &new_folder)
        && storage.exists(&old_folder).map_err(file_error)?
    {
        catalog.keeper.update(context, |databases| {
            check_is_free(databases, name)?;
            Ok(vec![Edit::put(name, original.clone()), Edit::remove(&renamed)])
        })?;
        return Err(file_error(error));
    }
    catalog.find(context, &renamed).map(drop)
}

/// Moves the folder of a renamed table, if that is still to be done. Where folders cannot be moved,
/// the table keeps its old one.
pub(crate) fn finish_move(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    mut table: StoredTable,
) -> Result<Stored> {
    let storage = context.storage();
    if let Some((old, new)) = table.moving_from.take().zip(table.definition.location.as_mut())
        && !storage.has_entries(new).map_err(file_error)?
        && storage.rename(&old, new).is_err()
        && storage.exists(&old).map_err(file_error)?
    {
        *new = old;
    }
    let settled = Stored::Table(table);
    catalog.keeper.update(context, |databases| {
        let is_unsettled =
            matches!(stored_as(databases, name)?, Stored::Table(it) if it.moving_from.is_some());
        Ok(Vec::from_iter(is_unsettled.then(|| Edit::put(name, settled.clone()))))
    })?;
    Ok(settled)
}

fn check_is_free(databases: &Databases, name: &Identifier) -> Result<()> {
    if databases.named(&name.namespace)?.entries.contains_key(&name.name) {
        return Err(analysis!(
            "TABLE_OR_VIEW_ALREADY_EXISTS",
            "{name} exists. Choose another name."
        ));
    }
    Ok(())
}

/// They go before the columns that partition the table.
fn add_columns(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    added: &[Field],
) -> Result<()> {
    let names = context.builder().settings();
    let added = Type::record(added.to_vec()).relaxed().fields().to_vec();
    catalog.keeper.update(context, |databases| {
        let mut table = stored_as(databases, name)?.into_table(name)?;
        let definition = &mut table.definition;
        for field in &added {
            if definition.fields.iter().any(|known| names.same_name(&known.name, &field.name)) {
                return Err(analysis!(
                    "COLUMN_ALREADY_EXISTS",
                    "The table has a column `{}`.",
                    field.name
                ));
            }
        }
        definition.fields =
            [definition.data_fields(), added.clone(), definition.partition_fields()].concat();
        definition.partition_by.iter_mut().for_each(|position| *position += added.len());
        Ok(vec![Edit::put(name, Stored::Table(table))])
    })
}

fn edit_definition(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    edit: impl Fn(&mut TableDefinition) -> Result<()>,
) -> Result<()> {
    catalog.keeper.update(context, |databases| {
        let mut table = stored_as(databases, name)?.into_table(name)?;
        edit(&mut table.definition)?;
        Ok(vec![Edit::put(name, Stored::Table(table))])
    })
}

/// Sets one of a column's notes, or removes it if it is given no text.
fn edit_note(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    column: &[String],
    (key, text): (&str, Option<&str>),
) -> Result<()> {
    let [column] = column else {
        return Err(unsupported!("changing a field within a column of {name}"));
    };
    let names = context.builder().settings();
    edit_definition(catalog, context, name, |table| {
        let Some(field) = table.fields.iter_mut().find(|it| names.same_name(&it.name, column))
        else {
            return Err(analysis!(
                "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
                "{name} has no column `{column}`."
            ));
        };
        match text {
            Some(text) => field.set_note(key, text),
            None => field.remove_note(key),
        }
        Ok(())
    })
}

fn edit_properties(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    edit: impl Fn(&mut Options),
) -> Result<()> {
    catalog.keeper.update(context, |databases| {
        let mut stored = stored_as(databases, name)?;
        match &mut stored {
            Stored::Table(table) => edit(&mut table.definition.properties),
            Stored::View(_, properties) => edit(properties),
        }
        Ok(vec![Edit::put(name, stored)])
    })
}
