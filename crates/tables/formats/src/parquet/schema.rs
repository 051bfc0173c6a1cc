//! The schema of a Parquet file, and of several together.

use firesteel_files::InputFile;
use firesteel_functions::Settings as Names;
use firesteel_tables::{FormatOptions, FoundFiles, TableContext};
use firesteel_types::{Error, ErrorKind, Result, Type, analysis};
use foldhash::HashMap;

use super::footer::Footer;
use super::{SCHEMA_KEY, Settings};
use crate::table::BadFilePolicy;

/// The schema of the file with the least path, as in Spark, or with `mergeSchema` of all the files.
pub(super) fn infer(
    context: &dyn TableContext,
    options: &FormatOptions,
    files: &FoundFiles,
) -> Result<Option<Type>> {
    let settings = Settings::new(context.settings(), options.chosen())?;
    let bad_files = BadFilePolicy::new(context.settings(), options)?;
    let merges_by_default = context.settings().flag("spark.sql.parquet.mergeSchema")?;
    let merges = options.chosen().flag("mergeSchema", merges_by_default)?;

    let mut candidates: Vec<&InputFile> = files.all().filter(|file| file.len > 0).collect();
    if !merges && !bad_files.skips_corrupt {
        let least = candidates.into_iter().min_by_key(|file| file.path.as_os_str());
        candidates = least.into_iter().collect();
    }
    let mut merged = None;
    for file in candidates {
        context.check_cancelled()?;
        match (schema_of(file, &settings), &merged) {
            (Ok(schema), _) if !merges => return Ok(Some(schema)),
            (Ok(schema), None) => merged = Some(schema),
            (Ok(schema), Some(known)) => {
                merged = Some(merge_schemas(known, &schema, &options.env.settings)?)
            }
            (Err(error), _) if error.class().is_empty() => {
                bad_files.skip_or_fail(file, None, error)?
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok(merged)
}

fn schema_of(file: &InputFile, settings: &Settings) -> Result<Type> {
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

/// A type with the fields of both. Types that differ in any other way do not merge.
fn merge_schemas(left: &Type, right: &Type, names: &Names) -> Result<Type> {
    Ok(match (left, right) {
        _ if left == right => left.clone(),
        (Type::Null, other) | (other, Type::Null) => other.clone(),
        (Type::Array(left, _), Type::Array(right, _)) => {
            Type::array(merge_schemas(left, right, names)?, true)
        }
        (Type::Map(left_key, left_value, _), Type::Map(right_key, right_value, _)) => {
            let key = merge_schemas(left_key, right_key, names)?;
            Type::map(key, merge_schemas(left_value, right_value, names)?, true)
        }
        (Type::Decimal(left_digits, scale), Type::Decimal(right_digits, right_scale))
            if scale == right_scale =>
        {
            Type::Decimal(*left_digits.max(right_digits), *scale)
        }
        (Type::Struct(known), Type::Struct(more)) => {
            let key = |name: &str| {
                if names.is_case_sensitive { name.to_owned() } else { name.to_lowercase() }
            };
            let positions: HashMap<String, usize> =
                known.iter().map(|field| key(&field.name)).zip(0..).collect();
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
                left.sql(),
                right.sql()
            ));
        }
    })
}
