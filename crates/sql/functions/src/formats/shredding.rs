//! Variants that a Parquet writer has split into typed columns, as Spark does by default.

use firesteel_types::{Result, Type, Value, with_stack};

use super::tree::Tree;
use super::variant::{decode, encode, from_typed};

/// The name of the field that holds the part of a variant that has been given a type.
pub const TYPED: &str = "typed_value";

fn part<'a>(group: &'a Value, layout: &'a Type, name: &str) -> Option<(&'a Value, &'a Type)> {
    let (value, field) =
        group.items().iter().zip(layout.fields()).find(|(_, it)| it.name == name)?;
    (!value.is_null()).then_some((value, &field.ty))
}

/// `group` is a struct of `layout`, as it is in the file.
pub fn reassembled(group: &Value, layout: &Type) -> Result<Value> {
    let Some((metadata, _)) = part(group, layout, "metadata") else { return Ok(Value::Null) };
    encode(&tree(group, layout, metadata)?.unwrap_or_default())
}

/// None for a field that its object lacks.
fn tree(group: &Value, layout: &Type, metadata: &Value) -> Result<Option<Tree<'static>>> {
    let untyped = |(bytes, _): (&Value, _)| decode(&Value::pair(bytes.clone(), metadata.clone()));
    let rest = part(group, layout, "value").map(untyped).transpose()?;
    let Some((typed, ty)) = part(group, layout, TYPED) else { return Ok(rest) };
    with_stack(|| match ty {
        Type::Array(element, _) => {
            let item = |item| tree(item, element, metadata).map(Option::unwrap_or_default);
            typed.items().iter().map(item).collect::<Result<_>>().map(Tree::Array)
        }
        Type::Struct(fields) => {
            let mut all = if let Some(Tree::Object(others)) = rest { others } else { Vec::new() };
            for (inner, field) in typed.items().iter().zip(fields.iter()) {
                all.extend(
                    tree(inner, &field.ty, metadata)?.map(|it| (field.name.clone().into(), it)),
                );
            }
            Ok(Tree::Object(all))
        }
        _ => from_typed(typed.clone(), ty),
    })
    .map(Some)
}
