//! The rules, one to a file. Each file says what its rule does, why that is safe, and when it is not.

mod deduplicate_set_inputs;
mod eliminate_common_subexpressions;
mod fix_current_time;
mod flatten_unions;
pub(crate) mod fold_constants;
mod merge_projections;
mod prune_columns;
pub(crate) mod push_down_filters;
mod push_limit_into_scan;
mod remove_redundant_sorts;
mod reorder_joins;

use crate::Rule;

/// The group of the rules that only tidy a plan up.
const SIMPLIFY: &str = "Simplify";

/// Every rule, in the order in which they run.
pub const RULES: &[Rule] = &[
    prune_columns::RULE,
    fix_current_time::RULE,
    fold_constants::RULE,
    merge_projections::RULE,
    flatten_unions::RULE,
    remove_redundant_sorts::RULE,
    push_down_filters::RULE,
    // A condition that has passed a projection may have had constants put in it.
    fold_constants::RULE,
    push_limit_into_scan::RULE,
    deduplicate_set_inputs::RULE,
    reorder_joins::RULE,
    eliminate_common_subexpressions::RULE,
];
