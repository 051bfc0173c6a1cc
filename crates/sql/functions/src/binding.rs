//! Expressions that change the parts of a nested value, through lambdas of their own.

use firesteel_types::{Field, Result, Type, analysis};

use crate::{Attribute, Builder, Expr, ExprKind};

fn lambda(parameters: Vec<Attribute>, body: Expr) -> Expr {
    let (ty, nullable) = (body.ty.clone(), body.nullable);
    Expr::new(ExprKind::Lambda(parameters), vec![body], ty).nullable(nullable)
}

impl Builder {
    /// Gives each struct in `value` the fields that `ty` has there, by name. One that it lacks is
    /// null. The types of their values stay as they are.
    pub fn rearranged(&self, value: Expr, ty: &Type, drops_others: bool) -> Result<Expr> {
        let within = |function, parameters: &[&Type], ty| {
            let own =
                Vec::from_iter(parameters.iter().map(|it| Attribute::new("item", (*it).clone())));
            let body = self.rearranged(own[own.len() - 1].expr(), ty, drops_others)?;
            self.call(function, [value.clone(), lambda(own, body)])
        };
        match (&value.ty, ty) {
            _ if value.ty == *ty || !ty.holds(|it| matches!(it, Type::Struct(_))) => Ok(value),
            (Type::Array(element, _), Type::Array(wanted, _)) => {
                within("transform", &[element], wanted)
            }
            (Type::Map(key, own, _), Type::Map(_, wanted, _)) => {
                within("transform_values", &[key, own], wanted)
            }
            (Type::Struct(own), Type::Struct(wanted)) => {
                let position = |fields: &[Field], name: &str| {
                    fields.iter().position(|it| self.settings().same_name(&it.name, name))
                };
                if let Some(other) =
                    own.iter().find(|it| !drops_others && position(wanted, &it.name).is_none())
                {
                    return Err(analysis!(
                        "INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_STRUCT_FIELDS",
                        "{} has no field `{}`. Drop or rename it.",
                        ty.sql(),
                        other.name
                    ));
                }
                let field = |field: &Field| {
                    let found = position(own, &field.name).map(|at| self.field(value.clone(), at));
                    let found = found.unwrap_or(Ok(Expr::null(field.ty.clone())))?;
                    Ok((field.name.clone(), self.rearranged(found, &field.ty, drops_others)?))
                };
                let record = self.record(wanted.iter().map(field).collect::<Result<Vec<_>>>()?)?;
                self.call("__null_like", [value, record])
            }
            _ => Ok(value),
        }
    }

    /// Applies `change` to each string within `value`, in the order in which its type names them.
    /// A part in which nothing changes is not rebuilt.
    pub fn map_texts(
        &self,
        value: Expr,
        change: &mut dyn FnMut(Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        // The lambda has `parameters`, and changes the one at the position `changed`.
        let mut within = |function, whole: Expr, parameters: &[&Type], changed: usize| {
            let own =
                Vec::from_iter(parameters.iter().map(|it| Attribute::new("item", (*it).clone())));
            let body = self.map_texts(own[changed].expr(), change)?;
            if body == own[changed].expr() {
                return Ok(whole);
            }
            self.call(function, [whole, lambda(own, body)])
        };
        match &value.ty.clone() {
            Type::String => change(value),
            Type::Array(element, _) => within("transform", value, &[element], 0),
            Type::Map(key, item, _) => {
                let with_keys = within("transform_keys", value, &[key, item], 0)?;
                within("transform_values", with_keys, &[key, item], 1)
            }
            Type::Struct(fields) => {
                let (mut changed, mut is_same) = (Vec::new(), true);
                for (at, field) in fields.iter().enumerate() {
                    let before = self.field(value.clone(), at)?;
                    let after = self.map_texts(before.clone(), change)?;
                    is_same &= after == before;
                    changed.push((field.name.clone(), after));
                }
                if is_same {
                    Ok(value)
                } else {
                    self.call("__null_like", [value, self.record(changed)?])
                }
            }
            _ => Ok(value),
        }
    }
}
