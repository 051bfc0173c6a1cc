//! Whether a table's columns can take a query's, and how they grow if they may.

use firesteel_functions::cast::is_widening;
use firesteel_types::{Field, Result, Type, analysis};

use super::{position_among, shown};

/// What happens where a query's column has another type than the table's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TypeRule {
    /// It is an error, unless the query's is a narrower number of the same kind. A save does this.
    Strict,
    /// The values are converted, as an `INSERT` does.
    Convert,
}

/// The table's columns, followed by any that only `given` has, which is an error unless it `may_grow`.
pub(crate) fn merged_fields(
    own: &[Field],
    given: &[Field],
    rule: TypeRule,
    may_grow: bool,
) -> Result<Vec<Field>> {
    let mut fields = own.to_vec();
    for field in given {
        match position_among(own, &field.name) {
            Some(position) => {
                fields[position].ty =
                    merged_type(&own[position].ty, &field.ty, &field.name, rule, may_grow)?
            }
            None if may_grow => fields.push(shown(&Field {
                ty: field.ty.relaxed(),
                nullable: true,
                ..field.clone()
            })),
            None => {
                return Err(analysis!(
                    "DELTA_METADATA_MISMATCH",
                    "A schema mismatch: the table has no column or field `{}`. Set the option \
                     mergeSchema to add it, or overwriteSchema to replace the table's columns.",
                    field.name
                ));
            }
        }
    }
    Ok(fields)
}

fn merged_type(
    own: &Type,
    given: &Type,
    name: &str,
    rule: TypeRule,
    may_grow: bool,
) -> Result<Type> {
    let inner = |own, given| merged_type(own, given, name, rule, may_grow);
    let is_same_kind =
        (own.is_integral() && given.is_integral()) || (own.is_decimal() && given.is_decimal());
    Ok(match (own, given) {
        (Type::Struct(own), Type::Struct(given)) => {
            Type::record(merged_fields(own, given, rule, may_grow)?)
        }
        (Type::Array(own, has_nulls), Type::Array(given, _)) => {
            Type::array(inner(own, given)?, *has_nulls)
        }
        (Type::Map(key, value, has_nulls), Type::Map(given_key, given_value, _)) => {
            Type::map(inner(key, given_key)?, inner(value, given_value)?, *has_nulls)
        }
        (Type::Null, _) if may_grow => given.relaxed(),
        _ if own == given || *given == Type::Null || rule == TypeRule::Convert => own.clone(),
        _ if is_same_kind && is_widening(given, own) => own.clone(),
        _ => {
            return Err(analysis!(
                "DELTA_FAILED_TO_MERGE_FIELDS",
                "`{name}` is {} in the table, and {} in the rows. Cast it, or overwrite the table \
                 with the option overwriteSchema.",
                own.sql(),
                given.sql()
            ));
        }
    })
}
