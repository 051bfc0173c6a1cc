//! `ALTER TABLE`, `TRUNCATE TABLE` and `REPAIR TABLE`.

use firesteel_parser::ast::Options;
use firesteel_tables::{FileChange, Identifier, TableChange, TableContext, file_error};
use firesteel_types::{Field, Result, Type, analysis};

use crate::partitions::Partitions;
use crate::stored::Stored;
use crate::{MemoryCatalog, check_folder_name};

pub(crate) fn alter(
    catalog: &MemoryCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    change: TableChange,
) -> Result<()> {
    let partitions = || Partitions::of(catalog, context, name);
    match change {
        TableChange::Rename(new_name) => rename(catalog, context, name, new_name),
        TableChange::AddColumns(fields) => add_columns(catalog, context, name, fields),
        TableChange::SetProperties(added) => {
            edit_properties(catalog, context, name, |properties| properties.extend(added))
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

/// A managed table's folder moves with it.
fn rename(
    catalog: &MemoryCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    new_name: String,
) -> Result<()> {
    check_folder_name(&new_name)?;
    let renamed = Identifier { namespace: name.namespace.clone(), name: new_name };
    if catalog.find(context, &renamed)?.is_some() {
        return Err(analysis!(
            "TABLE_OR_VIEW_ALREADY_EXISTS",
            "{renamed} exists. Choose another name."
        ));
    }
    let mut stored = catalog.get(context, name)?;
    if let Stored::Table(table) = &mut stored
        && table.definition.is_managed
        && let Some(location) = &mut table.definition.location
    {
        context.files_changed(location, FileChange::Removed);
        let new_location = location.with_file_name(&renamed.name);
        context.storage().rename(location, &new_location).map_err(file_error)?;
        *location = new_location;
    }
    catalog.with_database(context, &name.namespace, |database| {
        database.entries.remove(&name.name);
        database.entries.insert(renamed.name, stored);
        Ok(())
    })
}

fn add_columns(
    catalog: &MemoryCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    added: Vec<Field>,
) -> Result<()> {
    let mut table = catalog.table(context, name)?;
    let definition = &mut table.definition;
    let names = context.builder().settings();
    for field in &added {
        if definition.fields.iter().any(|known| names.same_name(&known.name, &field.name)) {
            return Err(analysis!(
                "COLUMN_ALREADY_EXISTS",
                "The table has a column `{}`.",
                field.name
            ));
        }
    }
    let added = Type::record(added).relaxed();
    definition.fields =
        [definition.data_fields(), added.fields(), definition.partition_fields()].concat();
    replace(catalog, context, name, Stored::Table(table))
}

fn edit_properties(
    catalog: &MemoryCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    edit: impl FnOnce(&mut Options),
) -> Result<()> {
    let mut stored = catalog.get(context, name)?;
    match &mut stored {
        Stored::Table(table) => edit(&mut table.definition.properties),
        Stored::View(_, properties) => edit(properties),
    }
    replace(catalog, context, name, stored)
}

fn replace(
    catalog: &MemoryCatalog,
    context: &dyn TableContext,
    name: &Identifier,
    stored: Stored,
) -> Result<()> {
    catalog.with_database(context, &name.namespace, |database| {
        database.entries.insert(name.name.clone(), stored);
        Ok(())
    })
}
