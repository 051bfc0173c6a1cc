//! The schema of a Parquet file, and of several together.

use firesteel_files::InputFile;
use firesteel_functions::Settings as Names;
use firesteel_types::{Error, ErrorKind, Result, Type, analysis};
use foldhash::HashMap;

use super::footer::Footer;
use super::{SCHEMA_KEY, Settings};

pub(crate) fn schema(file: &InputFile, settings: &Settings) -> Result<Type> {
    let footer = Footer::of(file)?;
    let found = match footer.note(SCHEMA_KEY).map(firesteel_parser::parse_type_json) {
        Some(Ok(sparks_own)) => Ok(sparks_own.relaxed()),
        // Without its collation, a column would compare, sort and group differently.
        Some(Err(error)) if error.message().contains("collation") => Err(error),
        _ => footer.columns.struct_type(settings),
    };
    found.map_err(|error| {
        let path = file.path.display();
        let hint = match error.kind() {
            ErrorKind::Unsupported => " Give a schema to read the column as a plain string.",
            _ => "",
        };
        Error::new(
            error.kind(),
            error.class(),
            format!("{}{hint} The file is {path}.", error.message()),
        )
    })
}

pub(crate) fn merge_schemas(a: &Type, b: &Type, names: &Names) -> Result<Type> {
    Ok(match (a, b) {
        _ if a == b => a.clone(),
        (Type::Null, other) | (other, Type::Null) => other.clone(),
        (Type::Array(a, _), Type::Array(b, _)) => Type::array(merge_schemas(a, b, names)?, true),
        (Type::Map(a, b, _), Type::Map(c, d, _)) => {
            Type::map(merge_schemas(a, c, names)?, merge_schemas(b, d, names)?, true)
        }
        (Type::Decimal(p, s), Type::Decimal(q, t)) if s == t => Type::Decimal(*p.max(q), *s),
        (Type::Struct(known), Type::Struct(more)) => {
            let key = |name: &str| match names.is_case_sensitive {
                true => name.to_owned(),
                false => name.to_lowercase(),
            };
            let positions = HashMap::from_iter(known.iter().map(|it| key(&it.name)).zip(0..));
            let mut fields = known.to_vec();
            for field in more.iter() {
                match positions.get(&key(&field.name)) {
                    Some(&at) => fields[at].ty = merge_schemas(&known[at].ty, &field.ty, names)?,
                    None => fields.push(field.clone()),
                }
            }
            Type::record(fields)
        }
        _ => {
            return Err(analysis!(
                "CANNOT_MERGE_SCHEMAS",
                "A column is {} in one file, and {} in another.",
                a.sql(),
                b.sql()
            ));
        }
    })
}
