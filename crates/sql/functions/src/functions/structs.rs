//! Structs.

use arrow::array::{Array, AsArray};
use firesteel_types::{Field, Result, Type, analysis};

use crate::arrays::{child, parts, record};
use crate::properties::{Cost, Meaning};
use crate::registry::Registry;
use crate::{Builder, Expr, Flat};

pub(super) fn register(r: &mut Registry) {
    r.typed("named_struct", "any... -> !", struct_type, |c| {
        record((0..c.args.len()).map(|at| c.full(at)).collect::<Result<_>>()?, None, c.rows)
    })
    .infallible()
    .costs(Cost::Low);
    r.rule("struct", "any...", |b, args| {
        b.record(args.into_iter().zip(1..).map(|(arg, number)| (format!("col{number}"), arg)))
    });
    r.typed("__field", "any, int", field_type, |c| {
        let at = c.constant(1).int().unwrap_or(0) as usize;
        if c.args[0].as_list_opt::<i32>().is_none() {
            return child(&c.args[0], at);
        }
        let flat = Flat::new(&c.args[0])?;
        Ok(flat.with(child(&flat.values, at)?))
    })
    .strict()
    .infallible()
    .costs(Cost::Low)
    .means(Meaning::Field);
    r.add("__null_like", "any, struct -> $1", |c| {
        let children = c.full(1)?.as_struct().columns().to_vec();
        record(children, c.full(0)?.nulls().cloned(), c.rows)
    });
}

/// Leaves only the values as arguments.
fn struct_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    if !args.len().is_multiple_of(2) {
        return Err(analysis!(
            "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
            "`named_struct` takes names and values in turn."
        ));
    }
    let field = |pair: &[Expr]| {
        Ok(Field::new(
            b.constant_text("A field's name", &pair[0])?,
            pair[1].ty.clone(),
            pair[1].nullable,
        ))
    };
    let fields = args.chunks(2).map(field).collect::<Result<_>>()?;
    *args = args.drain(..).skip(1).step_by(2).collect();
    Ok(Type::Struct(fields))
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn field_type(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let at = args[1].value().and_then(|it| it.int()).unwrap_or(0) as usize;
    Ok(match &args[0].ty {
        Type::Array(element, has_nulls) => Type::array(
            element.fields()[at].ty.clone(),
            *has_nulls || element.fields()[at].nullable,
        ),
        whole => parts(whole).swap_remove(at),
    })
}

impl Builder {
    /// Sets the field at the end of `path`, or without a value drops it.
    pub fn with_field(&self, whole: Expr, path: &[String], value: Option<Expr>) -> Result<Expr> {
        let Type::Struct(fields) = &whole.ty else {
            return Err(analysis!(
                "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                "Only a struct has fields, and this is {}.",
                whole.ty.sql()
            ));
        };
        let value = match path {
            [_] => value,
            _ => Some(self.with_field(
                self.extract(whole.clone(), Expr::text(&path[0]))?,
                &path[1..],
                value,
            )?),
        };
        let (mut kept, mut is_found) = (Vec::new(), false);
        for (at, field) in fields.iter().enumerate() {
            if self.settings().same_name(&field.name, &path[0]) {
                kept.extend(value.clone().map(|value| (path[0].clone(), value)));
                is_found = true;
            } else {
                kept.push((
                    field.name.clone(),
                    self.field(whole.clone(), at)?.nullable(field.nullable),
                ));
            }
        }
        kept.extend(value.filter(|_| !is_found).map(|value| (path[0].clone(), value)));
        if kept.is_empty() {
            return Err(analysis!(
                "DATATYPE_MISMATCH.CANNOT_DROP_ALL_FIELDS",
                "A struct must keep at least one field."
            ));
        }
        self.call("__null_like", [whole, self.record(kept)?])
    }
}
