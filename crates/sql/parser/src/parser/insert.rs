//! `INSERT INTO` and `INSERT OVERWRITE`.

use firesteel_types::{Result, unsupported};

use super::Parser;
use crate::command::Insert;

impl Parser<'_> {
    /// What follows `INSERT`: `INTO` or `OVERWRITE`, and then
    /// `[TABLE] name [PARTITION (…) [IF NOT EXISTS]] [BY NAME | (columns)] [REPLACE WHERE …] query`.
    pub(super) fn insert(&mut self) -> Result<Insert> {
        let overwrite = self.eat("overwrite");
        if !overwrite {
            self.expect("into")?;
        } else if self.sees_any_at(0, &["directory", "local"]) {
            return Err(unsupported!("INSERT OVERWRITE DIRECTORY; use DataFrame.write"));
        }
        self.eat("table");
        let table = self.qualified_name()?;
        let partition = self.partition_spec()?;
        let is_static = !partition.is_empty() && partition.iter().all(|(_, value)| value.is_some());
        let if_absent = overwrite && is_static && self.eat("if not exists");
        let by_name = self.eat("by name");
        // A parenthesis may open the list of columns, or the query.
        let has_columns = self.sees_identifier_at(1) && !self.sees_query_at(1);
        let columns = if has_columns { self.optional_column_list()? } else { Vec::new() };
        let replace_where = self.parse_after("replace where", Self::expression)?;
        let overwrite = overwrite || replace_where.is_some();
        let query = self.query()?;
        Ok(Insert {
            partition,
            columns,
            by_name,
            if_absent,
            replace_where,
            ..Insert::new(table, query, overwrite)
        })
    }
}
