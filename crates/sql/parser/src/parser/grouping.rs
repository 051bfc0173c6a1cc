//! What follows `GROUP BY`: keys, `ROLLUP`, `CUBE` and `GROUPING SETS`.

use firesteel_types::Result;

use super::Parser;
use crate::ast::{Expr, Grouping};

/// The keys of one grouping set.
type GroupingSet = Vec<Expr>;

impl Parser<'_> {
    pub(super) fn grouping(&mut self) -> Result<Grouping> {
        // `all` may also be the name of a column, a table or a function.
        if !self.sees_any_at(1, &["(", ",", "."]) && self.eat("all") {
            return Ok(Grouping::All);
        }
        // Each element of the list stands for some grouping sets. A plain key stands for one.
        let mut has_sets = false;
        let elements = self.comma_separated(|parser| match parser.grouping_sets()? {
            Some(sets) => {
                has_sets = true;
                Ok(sets)
            }
            None => Ok(vec![vec![parser.expression()?]]),
        })?;
        if has_sets {
            return Ok(Grouping::Sets(Grouping::cross_product(elements)?));
        }

        // Hive's forms come after a list of plain keys.
        let single_keys: Vec<GroupingSet> = elements.concat();
        if self.eat("with rollup") {
            return Ok(Grouping::Sets(Grouping::rollup(&single_keys)));
        }
        if self.eat("with cube") {
            return Ok(Grouping::Sets(Grouping::cube(&single_keys)?));
        }
        let keys = single_keys.concat();
        Ok(match self.grouping_sets()? {
            Some(sets) => Grouping::KeysAndSets(keys, sets),
            None => Grouping::Keys(keys),
        })
    }

    /// The sets of a `GROUPING SETS (…)`, `ROLLUP (…)` or `CUBE (…)`, if one comes next.
    fn grouping_sets(&mut self) -> Result<Option<Vec<GroupingSet>>> {
        if self.eat("grouping sets") {
            let elements =
                self.parenthesized_list(|parser| match parser.nested(Self::grouping_sets)? {
                    Some(sets) => Ok(sets),
                    None => Ok(vec![parser.grouping_set()?]),
                })?;
            return Ok(Some(elements.concat()));
        }
        if self.sees_at(1, "(") && self.eat("rollup") {
            return Ok(Some(Grouping::rollup(&self.parenthesized_list(Self::grouping_set)?)));
        }
        if self.sees_at(1, "(") && self.eat("cube") {
            return Ok(Some(Grouping::cube(&self.parenthesized_list(Self::grouping_set)?)?));
        }
        Ok(None)
    }

    fn grouping_set(&mut self) -> Result<GroupingSet> {
        if self.eat("( )") { Ok(Vec::new()) } else { self.row_of_values() }
    }
}
