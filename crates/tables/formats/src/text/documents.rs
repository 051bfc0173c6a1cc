//! What inference finds in JSON and XML, whose records are trees with named fields.

use firesteel_functions::formats::{Conventions, settled};
use firesteel_types::{Field, Result, Type, on_large_stack, unsupported};
use serde::{Deserialize, Serialize};

use super::inference::FirstFault;
use super::records::Record;

/// Plans, Arrow and the client all recurse along a type.
const DEEPEST_SCHEMA: usize = 100;

/// Gives a type that holds the values of both.
type MergeTypes<'a> = &'a dyn Fn(&Type, &Type) -> Type;

/// The struct that some records are.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct DocumentFindings {
    schema: Option<Type>,
    pub(crate) fault: FirstFault,
}

impl DocumentFindings {
    /// Adds records of the type `ty`.
    pub(crate) fn add(&mut self, ty: Type, merge: MergeTypes<'_>) -> Result<()> {
        if is_deeper_than(&ty, DEEPEST_SCHEMA) {
            on_large_stack(|| drop(ty));
            return Err(unsupported!(
                "inferring a schema that is nested over {DEEPEST_SCHEMA} deep. Give a schema that \
                 reads the inner levels as a string"
            ));
        }
        self.widen(ty, merge);
        Ok(())
    }

    /// Adds a record that could not be parsed, as `cause` explains. Depending on the mode, that is
    /// an error, or it gives the schema a column for corrupt records.
    pub(crate) fn add_corrupt(
        &mut self,
        conventions: &Conventions,
        record: &Record<'_>,
        place: &str,
        cause: &str,
        merge: MergeTypes<'_>,
    ) -> Result<()> {
        if !conventions.keeps_malformed(record.text)? {
            return Ok(());
        }
        let cause = if record.is_valid {
            cause
        } else {
            "some bytes are not valid; set the option encoding"
        };
        let name = &conventions.corrupt_column;
        self.fault.add(format!("became `{name}`, as {cause}"), place, record.text);
        self.widen(Type::record([Field::new(name, Type::String, true)]), merge);
        Ok(())
    }

    pub(crate) fn merge(&mut self, later: Self, merge: MergeTypes<'_>) {
        if let Some(ty) = later.schema {
            self.widen(ty, merge);
        }
        self.fault.merge(later.fault);
    }

    /// The columns. One that was always null becomes text, unless such columns are dropped.
    pub(crate) fn fields(&self, drops_null_columns: bool) -> Vec<Field> {
        let schema = self.schema.as_ref().and_then(|schema| settled(schema, drops_null_columns));
        schema.map(|schema| schema.fields().to_vec()).unwrap_or_default()
    }

    fn widen(&mut self, ty: Type, merge: MergeTypes<'_>) {
        self.schema = Some(match &self.schema {
            Some(known) => merge(known, &ty),
            None => ty,
        });
    }
}

fn is_deeper_than(ty: &Type, depth: usize) -> bool {
    let Some(inner_depth) = depth.checked_sub(1) else { return ty.is_nested() };
    match ty {
        Type::Array(element, _) => is_deeper_than(element, inner_depth),
        other => other.fields().iter().any(|field| is_deeper_than(&field.ty, inner_depth)),
    }
}
