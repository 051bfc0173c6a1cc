//! `ANALYZE TABLE`. Statistics always come from the files, so it only checks what it is given.

use firesteel_parser::command::{Analysis, Measured};
use firesteel_types::{Field, Result, Type, analysis, quote_all};

use crate::Request;
use crate::session::catalog::{Content, Found};

impl Request<'_> {
    pub(in crate::session) fn analyse(
        &self,
        Analysis { name, partition, measured }: &Analysis,
    ) -> Result<()> {
        let found = self.get(name)?;
        let is_cached = || {
            Ok::<_, firesteel_types::Error>(
                self.session.application.storage_level(&self.table(name)?).is_some(),
            )
        };
        let table = match (found, measured) {
            (Found::Temporary(_), Measured::Size) => {
                return Err(analysis!(
                    "EXPECT_PERMANENT_VIEW_NOT_TEMP",
                    "{} is a temporary view, and ANALYZE TABLE needs a table.",
                    quote_all(name)
                ));
            }
            (Found::Temporary(_), _) if !is_cached()? => {
                return Err(analysis!(
                    "UNSUPPORTED_FEATURE.ANALYZE_UNCACHED_TEMP_VIEW",
                    "The temporary view {} must be cached before its columns are analysed.",
                    quote_all(name)
                ));
            }
            (Found::Temporary(_), _) => None,
            (Found::Lasting(table, _), _) => Some(table),
        };
        if table.as_ref().is_some_and(|it| !matches!(it.content, Content::Files(_)))
            && !is_cached()?
        {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.ANALYZE_VIEW",
                "{} is a view, and ANALYZE TABLE needs a table.",
                quote_all(name)
            ));
        }

        let fields = self.table(name)?.fields();
        match measured {
            Measured::Size if partition.is_empty() => Ok(()),
            Measured::Size => {
                let (table, files, _) = self.stored_table(name)?;
                let spec = self.check_spec(&table, partition)?;
                spec.folder()?;
                if spec.given_count() > 0 && spec.matches(&files).is_empty() {
                    return Err(spec.not_found(name));
                }
                Ok(())
            }
            Measured::AllColumns => fields.iter().try_for_each(check_measurable),
            Measured::Columns(names) => names.iter().try_for_each(|name| {
                let at = self
                    .position(&fields, name)
                    .map_err(|error| analysis!("COLUMN_NOT_FOUND", "{}", error.message()))?;
                check_measurable(&fields[at])
            }),
        }
    }
}

fn check_measurable(field: &Field) -> Result<()> {
    if field.ty.is_nested() || field.ty.is_span() || field.ty == Type::Variant {
        return Err(analysis!(
            "UNSUPPORTED_FEATURE.ANALYZE_UNSUPPORTED_COLUMN_TYPE",
            "`{}` is {}, which has no statistics. List the other columns.",
            field.name,
            field.ty.sql()
        ));
    }
    Ok(())
}
