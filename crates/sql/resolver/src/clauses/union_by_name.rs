//! `unionByName`, which matches columns and the fields of structs by their names.

use firesteel_functions::{Attribute, Expr};
use firesteel_types::{Field, Result, Type, analysis, nearest};

use crate::{Column, Relation, Resolver};

/// A column, or a field of a struct.
struct NamedValue {
    name: String,
    value: Expr,
}

/// The values of two sides in one order: the left side's, and then what only the right has.
#[derive(Default)]
struct Aligned {
    names: Vec<String>,
    left: Vec<Expr>,
    right: Vec<Expr>,
}

impl Aligned {
    fn push(&mut self, name: String, left: Expr, right: Expr) {
        self.names.push(name);
        self.left.push(left);
        self.right.push(right);
    }
}

impl Resolver<'_> {
    /// Gives both sides the same columns in the same order. What one lacks is null there.
    pub(super) fn aligned_by_name(
        &self,
        mut left: Relation,
        mut right: Relation,
        allows_missing: bool,
    ) -> Result<(Relation, Relation)> {
        let aligned = self.align(named_columns(&left), named_columns(&right), allows_missing)?;
        let blank = |name: &String| Column::new(name, Attribute::new(name, Type::Null), true);
        let only_in_right = &aligned.names[left.scope.columns.len()..];
        left.scope.columns.extend(only_in_right.iter().map(blank));
        right.scope.columns = aligned.names.iter().map(blank).collect();
        Ok((left.with_values(aligned.left), right.with_values(aligned.right)))
    }

    fn align(
        &self,
        left: Vec<NamedValue>,
        mut right: Vec<NamedValue>,
        allows_missing: bool,
    ) -> Result<Aligned> {
        let check_missing = |name: &str, candidates: &[NamedValue]| {
            if allows_missing {
                return Ok(());
            }
            let suggestion = nearest(name, candidates.iter().map(|candidate| &candidate.name));
            Err(analysis!(
                "UNRESOLVED_COLUMN_AMONG_FIELD_NAMES",
                "Only one side has `{name}`. Pass allowMissingColumns.{suggestion}"
            ))
        };
        let mut aligned = Aligned::default();
        for NamedValue { name, value } in left {
            let namesake =
                right.iter().position(|other| self.settings().same_name(&other.name, &name));
            let other = match namesake {
                Some(position) => right.remove(position).value,
                None => {
                    check_missing(&name, &right)?;
                    Expr::null(value.ty.clone())
                }
            };
            let (value, other) = self.align_fields(value, other, allows_missing)?;
            aligned.push(name, value, other);
        }
        for NamedValue { name, value } in right {
            check_missing(&name, &[])?;
            aligned.push(name, Expr::null(value.ty.clone()), value);
        }
        Ok(aligned)
    }

    /// Gives the structs within two values the same fields in the same order.
    fn align_fields(&self, left: Expr, right: Expr, allows_missing: bool) -> Result<(Expr, Expr)> {
        if left.ty != right.ty && !left.ty.fields().is_empty() && !right.ty.fields().is_empty() {
            let aligned =
                self.align(self.named_fields(&left)?, self.named_fields(&right)?, allows_missing)?;
            let rebuilt = |original: Expr, values: Vec<Expr>| {
                let record = self.builder.record(aligned.names.iter().cloned().zip(values))?;
                self.builder.call("__null_like", [original, record])
            };
            return Ok((rebuilt(left, aligned.left)?, rebuilt(right, aligned.right)?));
        }
        if let Type::Array(..) = left.ty {
            let ty = if allows_missing {
                self.with_all_fields(&left.ty, &right.ty)
            } else {
                left.ty.clone()
            };
            return Ok((
                self.builder.rearranged(left, &ty, false)?,
                self.builder.rearranged(right, &ty, false)?,
            ));
        }
        Ok((left, right))
    }

    fn named_fields(&self, record: &Expr) -> Result<Vec<NamedValue>> {
        let named = |(position, field): (usize, &Field)| {
            Ok(NamedValue {
                name: field.name.clone(),
                value: self.builder.field(record.clone(), position)?,
            })
        };
        record.ty.fields().iter().enumerate().map(named).collect()
    }

    /// The left type, with the fields that only the right has added to the end of each struct.
    fn with_all_fields(&self, left: &Type, right: &Type) -> Type {
        match (left, right) {
            (Type::Array(left, has_nulls), Type::Array(right, _)) => {
                Type::array(self.with_all_fields(left, right), *has_nulls)
            }
            (Type::Struct(left), Type::Struct(right)) => {
                let mut fields = left.to_vec();
                for field in right.iter() {
                    match fields
                        .iter_mut()
                        .find(|known| self.settings().same_name(&known.name, &field.name))
                    {
                        Some(known) => known.ty = self.with_all_fields(&known.ty, &field.ty),
                        None => fields.push(field.clone()),
                    }
                }
                Type::record(fields)
            }
            _ => left.clone(),
        }
    }
}

fn named_columns(relation: &Relation) -> Vec<NamedValue> {
    let columns = relation.scope.columns.iter();
    columns
        .map(|column| NamedValue { name: column.name.to_string(), value: column.expr() })
        .collect()
}
