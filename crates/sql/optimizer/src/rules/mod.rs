//! The rules, one to a file. Each file says what its rule does, why that is safe, and when it is not.

mod aggregate_before_joins;
mod aggregate_first_rows;
mod cascade_grouping_sets;
mod deduplicate_set_inputs;
mod defer_derived_keys;
mod eliminate_common_subexpressions;
mod find_top_threshold_first;
mod fix_current_time;
mod flatten_unions;
pub(crate) mod fold_constants;
mod fuse_python_calls;
mod join_group_totals;
mod limit_ranks;
mod merge_projections;
mod preaggregate_grouping_sets;
mod prune_columns;
mod prune_nested_columns;
pub(crate) mod push_down_filters;
mod push_limit_into_scan;
mod remove_redundant_sorts;
mod reorder_joins;
mod scan_only_bounds;
mod share_json_parses;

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
    push_down_filters::RULE,
    // A condition that has passed a projection may have had constants put in it.
    fold_constants::RULE,
    aggregate_first_rows::RULE,
    limit_ranks::RULE,
    remove_redundant_sorts::RULE,
    preaggregate_grouping_sets::RULE,
    defer_derived_keys::RULE,
    push_limit_into_scan::RULE,
    deduplicate_set_inputs::RULE,
    reorder_joins::RULE,
    aggregate_before_joins::RULE,
    find_top_threshold_first::RULE,
    join_group_totals::RULE,
    share_json_parses::RULE,
    eliminate_common_subexpressions::RULE,
    prune_nested_columns::RULE,
    fuse_python_calls::RULE,
    scan_only_bounds::RULE,
    // It makes shared plans, which no later rule would enter.
    cascade_grouping_sets::RULE,
];
