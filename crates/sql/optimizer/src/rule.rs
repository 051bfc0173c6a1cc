//! What a rule is, and how a user turns one off.

use std::collections::BTreeSet;

use firesteel_functions::{Attribute, Builder};
use firesteel_plan::Plan;
use firesteel_types::{Result, Value, analysis};

use crate::{Estimator, RULES};

/// A rewrite of a plan that changes no answer.
///
/// It is given one tree at a time, in which a shared plan is a leaf. A node that it makes should
/// take the origin of the node that it came from.
#[derive(Clone, Copy)]
pub struct Rule {
    /// Names it for its effect. [`Excluded`] goes by this name.
    pub name: &'static str,
    /// Another name that excludes it, together with the rest of its group.
    pub group: Option<&'static str>,
    /// Whether it stays on whatever is excluded, because answers depend on it.
    pub is_required: bool,
    /// When it runs.
    pub phase: Phase,
    /// Rewrites a tree.
    pub apply: fn(&mut Plan, &mut RuleContext<'_>),
}

/// When a rule runs. Within a phase, rules run once each, in the order of their list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It is always worth doing, and needs no estimates.
    Rewrite,
    /// It comes after filters have found their places, and may choose by estimates.
    Cost,
}

/// What a rule may use beside the plan.
pub struct RuleContext<'a> {
    /// The columns that the plan must still give.
    pub output: &'a [Attribute],
    /// What `current_timestamp()` gives in this query.
    pub now: &'a Value,
    /// Makes expressions, under the session's settings.
    pub builder: &'a Builder,
    /// Estimates sizes. All of a query's rules use one, so each shared plan is estimated once.
    pub estimator: &'a mut Estimator,
}

impl Rule {
    /// A rule that is in no group, and that may be excluded.
    pub const fn new(
        name: &'static str,
        phase: Phase,
        apply: fn(&mut Plan, &mut RuleContext<'_>),
    ) -> Self {
        Self { name, group: None, is_required: false, phase, apply }
    }

    /// The same rule, in a group.
    pub const fn in_group(self, group: &'static str) -> Self {
        Self { group: Some(group), ..self }
    }

    /// The same rule, which cannot be excluded.
    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }
}

/// The rewrites that are turned off, in order to find one that changes an answer.
#[derive(Clone, Debug, Default)]
pub struct Excluded(Vec<String>);

impl Excluded {
    /// The setting that lists them, with commas between their names. It may also be `all`.
    pub const SETTING: &str = "spark.firesteel.sql.excludedRewrites";

    /// The rewrite that runs a subplan once for all its readers. It is not a rule.
    pub const SHARE_SUBPLANS: &str = "ShareSubplans";
    /// The physical planner's filters from the keys of a join.
    pub const RUNTIME_FILTERS: &str = "RuntimeFilters";

    /// Reads the value of that setting.
    pub fn parse(setting: Option<&str>) -> Self {
        let names = setting.into_iter().flat_map(|names| names.split(',')).map(str::trim);
        Self(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }

    /// Refuses a name that turns nothing off, since a user would take its rewrite to be innocent.
    pub fn check(&self) -> Result<()> {
        let optional = RULES.iter().filter(|rule| !rule.is_required);
        let of_rules = optional.flat_map(|rule| [rule.name].into_iter().chain(rule.group));
        let known: BTreeSet<&str> =
            of_rules.chain(["all", Self::SHARE_SUBPLANS, Self::RUNTIME_FILTERS]).collect();
        match self.0.iter().find(|name| !known.iter().any(|known| known.eq_ignore_ascii_case(name)))
        {
            None => Ok(()),
            Some(unknown) => Err(analysis!(
                "INVALID_CONF_VALUE.OUT_OF_RANGE_OF_OPTIONS",
                "{} has `{unknown}`. Choose from {}.",
                Self::SETTING,
                Vec::from_iter(known).join(", ")
            )),
        }
    }

    /// Whether the rewrite of this name is turned off.
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|excluded| {
            excluded.eq_ignore_ascii_case("all") || excluded.eq_ignore_ascii_case(name)
        })
    }

    pub(crate) fn has_rule(&self, rule: &Rule) -> bool {
        let has_group = rule.group.is_some_and(|group| self.contains(group));
        !rule.is_required && (self.contains(rule.name) || has_group)
    }
}
