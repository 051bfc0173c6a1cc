//! `ANALYZE TABLE`. Statistics always come from the tables, so it only checks what it is given.

use firesteel_parser::command::{Analysis, Measured};
use firesteel_tables::CatalogEntry;
use firesteel_types::{Field, Result, Type, analysis, quote_all};

use crate::Request;
use firesteel_resolver::{Found, ResolveContext, Resolver};

impl Request<'_> {
    pub(super) fn check_analysis(&self, analysis: &Analysis) -> Result<()> {
        let Analysis { name, partition, measured } = analysis;
        let found = self.get(name)?;
        let relation = self.read_table(name)?;
        let is_cached = self.session.application.storage_level(&relation).is_some();
        let shown_name = quote_all(name);
        match (found, measured) {
            (Found::TemporaryView(_), Measured::Size) => {
                return Err(analysis!(
                    "EXPECT_PERMANENT_VIEW_NOT_TEMP",
                    "{shown_name} is a temporary view, and ANALYZE TABLE needs a table."
                ));
            }
            (Found::TemporaryView(_), _) if !is_cached => {
                return Err(analysis!(
                    "UNSUPPORTED_FEATURE.ANALYZE_UNCACHED_TEMP_VIEW",
                    "The temporary view {shown_name} must be cached before its columns are analysed."
                ));
            }
            (Found::Entry(_, CatalogEntry::View(..)), _) if !is_cached => {
                return Err(analysis!(
                    "UNSUPPORTED_FEATURE.ANALYZE_VIEW",
                    "{shown_name} is a view, and ANALYZE TABLE needs a table."
                ));
            }
            _ => {}
        }

        let fields = relation.fields();
        match measured {
            Measured::Size if partition.is_empty() => Ok(()),
            Measured::Size => {
                let (qualified, table) = self.get_table(name)?;
                let clause = Resolver::new(self).partition_clause(&table, partition)?;
                clause.check_values_come_first()?;
                qualified.catalog.partitions(self, &qualified.identifier, &clause.spec)?;
                Ok(())
            }
            Measured::AllColumns => fields.iter().try_for_each(check_measurable),
            Measured::Columns(names) => {
                for name in names {
                    let positions = Resolver::new(self)
                        .positions_of(std::slice::from_ref(name), &fields)
                        .map_err(|error| analysis!("COLUMN_NOT_FOUND", "{}", error.message()))?;
                    check_measurable(&fields[positions[0]])?;
                }
                Ok(())
            }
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
