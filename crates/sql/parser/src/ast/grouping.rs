//! `GROUP BY`, and the expansion of `ROLLUP` and `CUBE` into grouping sets.

use firesteel_types::{Result, unsupported};

use super::Expr;

/// The most grouping sets that a query may have. A cube doubles them with each key.
const MAX_GROUPING_SETS: usize = 4096;

/// What a `SELECT` groups its rows by.
#[derive(Clone, Debug)]
pub enum Grouping {
    /// `GROUP BY ALL`: every item of the select list that has no aggregate.
    All,
    /// A plain list of keys.
    Keys(Vec<Expr>),
    /// Grouping sets, each of which is a list of keys.
    Sets(Vec<Vec<Expr>>),
    /// A list of keys, and grouping sets drawn from it. The list gives the order of the bits of
    /// `grouping_id`, and may have keys that are in no set.
    KeysAndSets(Vec<Expr>, Vec<Vec<Expr>>),
}

impl Grouping {
    /// Whether it has grouping sets, so that a key may be null because it was left out.
    pub fn has_sets(&self) -> bool {
        matches!(self, Self::Sets(_) | Self::KeysAndSets(..))
    }

    /// The sets of `ROLLUP`: every prefix of `groups`, from the longest to the empty one.
    pub fn rollup(groups: &[Vec<Expr>]) -> Vec<Vec<Expr>> {
        (0..=groups.len()).rev().map(|length| groups[..length].concat()).collect()
    }

    /// The sets of `CUBE`: every subset of `groups`. It fails if there would be too many.
    pub fn cube(groups: &[Vec<Expr>]) -> Result<Vec<Vec<Expr>>> {
        let with_and_without = groups.iter().map(|group| vec![group.clone(), Vec::new()]);
        Self::cross_product(with_and_without)
    }

    /// Every set that is made by taking one set from each factor and putting their keys together.
    pub(crate) fn cross_product(
        factors: impl IntoIterator<Item = Vec<Vec<Expr>>>,
    ) -> Result<Vec<Vec<Expr>>> {
        let mut sets: Vec<Vec<Expr>> = vec![Vec::new()];
        for factor in factors {
            if sets.len() * factor.len() > MAX_GROUPING_SETS {
                return Err(unsupported!("more than {MAX_GROUPING_SETS} grouping sets"));
            }
            let mut extended = Vec::new();
            for set in &sets {
                extended.extend(factor.iter().map(|keys| [set.as_slice(), keys].concat()));
            }
            sets = extended;
        }
        Ok(sets)
    }
}
