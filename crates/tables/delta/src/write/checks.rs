//! The conditions that every new row must meet.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::NullBuffer;
use firesteel_functions::calendar::Zone;
use firesteel_functions::cast::Printer;
use firesteel_functions::{Attribute, Expr, Frame, Place, value_at};
use firesteel_parser::{ast, parse_expression};
use firesteel_tables::TableContext;
use firesteel_types::{Field, Result, Type, runtime};
use serde::{Deserialize, Serialize};

use crate::definition::{Definition, invariants};

/// The class of the error for a row that does not meet a constraint.
pub(crate) const VIOLATION: &str = "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES";
const NULL_VIOLATION: &str = "DELTA_NOT_NULL_CONSTRAINT_VIOLATED";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Checks {
    /// The table's columns, which say where nulls are allowed.
    fields: Vec<Field>,
    /// What the conditions call them.
    pub(crate) attrs: Vec<Attribute>,
    conditions: Vec<Check>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Check {
    condition: Expr,
    class: String,
    /// What an error calls it.
    name: String,
}

impl Checks {
    /// Those of a table's definition.
    pub(crate) fn of(context: &dyn TableContext, definition: &Definition) -> Result<Self> {
        let fields = definition.shown_fields();
        let attrs =
            fields.iter().map(|field| Attribute::new(&field.name, field.ty.clone())).collect();
        let mut checks = Self { fields, attrs, conditions: Vec::new() };
        // A partition's empty text is stored as null.
        for position in &definition.partition_by {
            let Field { name, ty, nullable, .. } = &definition.fields[*position];
            if !nullable && *ty == Type::String {
                let has_text =
                    ast::Expr::call("!=", [ast::Expr::column(name), ast::Expr::text("")]);
                let name = format!(
                    "NOT NULL constraint of the partition column `{name}`, for which empty text is null,"
                );
                checks.add(context.condition(&has_text, &checks.attrs)?, NULL_VIOLATION, name);
            }
        }
        let invariants = invariants(&definition.fields);
        let invariants = invariants.iter().map(|text| ("of a column", text.as_str()));
        for (name, text) in definition.constraints().chain(invariants) {
            let name = format!("CHECK constraint {name} ({text})");
            checks.add(
                context.condition(&parse_expression(text)?, &checks.attrs)?,
                VIOLATION,
                name,
            );
        }
        Ok(checks)
    }

    /// Adds a condition on `attrs`.
    pub(crate) fn add(&mut self, condition: Expr, class: &str, name: String) {
        self.conditions.push(Check { condition, class: class.to_owned(), name });
    }

    /// As in Delta Lake, a condition that is null is not met.
    pub(super) fn apply(&self, batch: &RecordBatch) -> Result<()> {
        for (field, column) in self.fields.iter().zip(batch.columns()) {
            check_nulls(field, column, None)?;
        }
        let place = Place::default();
        for Check { condition, class, name } in &self.conditions {
            let frame = Frame::new(&self.attrs, batch.columns(), batch.num_rows(), &place);
            let Some(row) = (!&frame.matches(condition)?).set_indices().next() else { continue };
            let printer = Printer::new(Zone::UTC);
            let shown = |attr: &Attribute| {
                format!(
                    "{} is {}",
                    attr.name,
                    printer.shown(&value_at(frame.get(attr), row), &attr.ty)
                )
            };
            let values: Vec<String> = condition.attrs().iter().map(shown).collect();
            return Err(runtime!(
                class,
                "The {name} is violated by a row in which {}. Nothing was written.",
                values.join(", ")
            ));
        }
        Ok(())
    }
}

/// A field is null wherever a struct around it is.
fn check_nulls(field: &Field, column: &ArrayRef, outer_nulls: Option<&NullBuffer>) -> Result<()> {
    let nulls = NullBuffer::union(outer_nulls, column.nulls());
    if !field.nullable && nulls.as_ref().is_some_and(|nulls| nulls.null_count() > 0) {
        return Err(runtime!(
            NULL_VIOLATION,
            "NOT NULL constraint violated for the column `{}`. Nothing was written.",
            field.name
        ));
    }
    let inner_columns = column.as_struct_opt().into_iter().flat_map(|structs| structs.columns());
    field
        .ty
        .fields()
        .iter()
        .zip(inner_columns)
        .try_for_each(|(inner, column)| check_nulls(inner, column, nulls.as_ref()))
}
