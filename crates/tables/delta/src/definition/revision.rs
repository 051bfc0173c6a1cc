//! What `ALTER TABLE` does to a table's columns and constraints.

use firesteel_parser::command::{NewColumn, Placement, Revision};
use firesteel_types::{Field, Result, Type, analysis, unsupported};

use super::properties::CONSTRAINT_PREFIX;
use super::{Draft, Mapping, position_among, shown};

/// Changes the draft, and gives the history's name for the change.
pub(crate) fn revise(
    draft: &mut Draft,
    revision: Revision,
    mapping: Mapping,
) -> Result<&'static str> {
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
        Revision::SetTableComment(comment) => {
            draft.comment = comment;
            "SET TBLPROPERTIES"
        }
        Revision::AddColumns(columns) => {
            for column in columns {
                change_struct(&mut draft.fields, &column.within, &|fields| add(fields, &column))?;
            }
            "ADD COLUMNS"
        }
        Revision::MoveColumn(path, placement) => {
            change_field(&mut draft.fields, &path, &|fields, position| {
                let moved = fields.remove(position);
                insert(fields, moved, Some(&placement))
            })?;
            "CHANGE COLUMN"
        }
        Revision::RestateColumn(path, new, placement) => {
            change_field(&mut draft.fields, &path, &|fields, position| {
                restate(&mut fields[position], &new)
            })?;
            if let Some(placement) = placement {
                revise(draft, Revision::MoveColumn(path, placement), mapping)?;
            }
            "CHANGE COLUMN"
        }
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
                fields[position].name.clone_from(&new_name);
                Ok(())
            })?;
            "RENAME COLUMN"
        }
        Revision::DropColumns(paths) => {
            for path in paths {
                change_field(&mut draft.fields, &path, &|fields, position| {
                    fields.remove(position);
                    Ok(())
                })?;
            }
            "DROP COLUMNS"
        }
        Revision::SetComment(path, comment) => {
            change_field(&mut draft.fields, &path, &|fields, position| {
                fields[position].set_note("comment", &comment);
                Ok(())
            })?;
            "CHANGE COLUMN"
        }
        Revision::SetDefault(..) => return Err(unsupported!("default values in a Delta table")),
        Revision::AllowNulls(path) => {
            change_field(&mut draft.fields, &path, &|fields, position| {
                fields[position].nullable = true;
                Ok(())
            })?;
            "CHANGE COLUMN"
        }
    })
}

fn add(fields: &mut Vec<Field>, column: &NewColumn) -> Result<()> {
    let name = &column.field.name;
    if !column.field.nullable {
        return Err(unsupported!(
            "adding the column `{name}` as NOT NULL, which the old rows would violate"
        ));
    }
    if position_among(fields, name).is_some() {
        return Err(analysis!(
            "FIELD_ALREADY_EXISTS",
            "There is a column or field `{name}` already."
        ));
    }
    insert(fields, shown(&column.field), column.placement.as_ref())
}

fn insert(fields: &mut Vec<Field>, field: Field, placement: Option<&Placement>) -> Result<()> {
    let position = match placement {
        None => fields.len(),
        Some(Placement::First) => 0,
        Some(Placement::After(other)) => position_of(fields, other)? + 1,
    };
    fields.insert(position, field);
    Ok(())
}

/// Hive's statement repeats the name and the type, and only the comment may differ.
fn restate(field: &mut Field, new: &Field) -> Result<()> {
    let is_same_type = field.ty.sql() == new.ty.sql();
    if !field.name.eq_ignore_ascii_case(&new.name) || !is_same_type || !new.nullable {
        return Err(unsupported!(
            "CHANGE COLUMN with another name or type than `{}` has, or with NOT NULL",
            field.name
        ));
    }
    if let Some(comment) = new.note("comment") {
        field.set_note("comment", &comment);
    }
    Ok(())
}

fn position_of(fields: &[Field], name: &str) -> Result<usize> {
    position_among(fields, name)
        .ok_or_else(|| analysis!("FIELD_NOT_FOUND", "There is no column or field called `{name}`."))
}

/// Calls `change` with the fields around the one at `path`, and its position among them.
fn change_field(
    fields: &mut Vec<Field>,
    path: &[String],
    change: &dyn Fn(&mut Vec<Field>, usize) -> Result<()>,
) -> Result<()> {
    let (name, within) = path.split_last().expect("a name has a part");
    change_struct(fields, within, &|fields| {
        let position = position_of(fields, name)?;
        change(fields, position)
    })
}

/// Calls `change` with the fields of the struct at `path`, or with the columns if that is empty.
fn change_struct(
    fields: &mut Vec<Field>,
    path: &[String],
    change: &dyn Fn(&mut Vec<Field>) -> Result<()>,
) -> Result<()> {
    let Some((name, rest)) = path.split_first() else { return change(fields) };
    let position = position_of(fields, name)?;
    let Type::Struct(inner) = &fields[position].ty else {
        return Err(analysis!("INVALID_FIELD_NAME", "`{name}` is not a struct."));
    };
    let mut inner = inner.to_vec();
    change_struct(&mut inner, rest, change)?;
    if inner.is_empty() {
        return Err(unsupported!(
            "dropping the last field of the struct `{name}`; drop the struct"
        ));
    }
    fields[position].ty = Type::record(inner);
    Ok(())
}
