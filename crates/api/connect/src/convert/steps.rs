//! Converts the DataFrame methods that have one input and become a [`Step`].

use firesteel_parser::ast::{Expr, Layout, Read, Sample, Step, Unpivot};
use firesteel_types::{Result, analysis, unsupported};

use super::literals::{literal, literals};
use super::{
    Converter, lowercase_options, python_function, required, statistics, types, unsupported_message,
};
use crate::proto::relation::RelType;
use crate::proto::{self, Relation};

/// The field of a message that holds its input.
pub(super) type Input = Option<Box<Relation>>;

impl Converter<'_> {
    /// The step that a message stands for, and its input, which has yet to be converted.
    pub(super) fn step<'m>(&mut self, kind: &'m RelType) -> Result<(&'m Input, Step)> {
        Ok(match kind {
            RelType::Filter(filter) => {
                (&filter.input, Step::Filter(self.required_expression(&filter.condition)?))
            }
            RelType::Sort(sort) => {
                let order = self.sort_keys(&sort.order)?;
                (&sort.input, Step::Sort { order, is_global: sort.is_global() })
            }
            RelType::Limit(limit) => (&limit.input, Step::Limit(Expr::int(limit.limit))),
            RelType::Offset(offset) => (&offset.input, Step::Offset(Expr::int(offset.offset))),
            RelType::Tail(tail) => (&tail.input, Step::Tail(count(tail.limit)?)),
            RelType::Sample(sample) => (&sample.input, sample_step(sample)),
            RelType::Deduplicate(distinct) => (&distinct.input, distinct_step(distinct)?),

            RelType::Repartition(repartition) => {
                (&repartition.input, repartition_step(repartition)?)
            }
            RelType::RepartitionByExpression(repartition) => {
                let count = repartition.num_partitions.map(count).transpose()?;
                let by = self.expressions(&repartition.partition_exprs)?;
                (&repartition.input, Step::Repartition { count, by })
            }
            RelType::Hint(hint) => {
                (&hint.input, Step::Hint(hint.name.clone(), self.expressions(&hint.parameters)?))
            }

            RelType::SubqueryAlias(alias) => (&alias.input, Step::Alias(alias.alias.clone())),
            RelType::ToDf(to_df) => (&to_df.input, Step::Names(to_df.column_names.clone())),
            RelType::ToSchema(to) => {
                (&to.input, Step::ToSchema(types::from_message(required(&to.schema)?)?))
            }
            RelType::WithColumnsRenamed(rename) => (&rename.input, rename_step(rename)),
            RelType::WithColumns(with) => {
                let columns = with.aliases.iter().map(|alias| self.alias(alias));
                (&with.input, Step::WithColumns(columns.collect::<Result<_>>()?))
            }
            RelType::Drop(drop) => {
                let mut columns = self.expressions(&drop.columns)?;
                columns.extend(drop.column_names.iter().map(Expr::text));
                (&drop.input, Step::Drop(columns))
            }
            RelType::Unpivot(unpivot) => (&unpivot.input, self.unpivot_step(unpivot)?),
            RelType::Transpose(transpose) => {
                let index_column = self.expressions(&transpose.index_columns)?.pop();
                (&transpose.input, Step::Transpose(index_column))
            }
            RelType::Parse(parse) => (&parse.input, parse_step(parse)?),

            RelType::ShowString(show) => {
                let layout = if show.vertical { Layout::Vertical } else { Layout::Table };
                (&show.input, show_step(show.num_rows, show.truncate, layout))
            }
            RelType::HtmlString(show) => {
                (&show.input, show_step(show.num_rows, show.truncate, Layout::Html))
            }
            RelType::CollectMetrics(observe) => {
                let metrics = self.expressions(&observe.metrics)?;
                (&observe.input, Step::Observe(observe.name.clone(), metrics))
            }

            RelType::MapPartitions(map) => {
                let function = python_function(required(&map.func)?)?;
                (&map.input, Step::Python { keys: None, function, is_barrier: map.is_barrier() })
            }
            RelType::GroupMap(map) if map.transform_with_state_info.is_some() => {
                return Err(unsupported!("Structured Streaming"));
            }
            RelType::GroupMap(map) => {
                let keys = Some(self.expressions(&map.grouping_expressions)?);
                let function = python_function(required(&map.func)?)?;
                (&map.input, Step::Python { keys, function, is_barrier: false })
            }

            RelType::FillNa(fill) => {
                (&fill.input, Step::FillNulls(fill.cols.clone(), literals(&fill.values)?))
            }
            RelType::DropNa(drop) => {
                let min_non_nulls = drop.min_non_nulls.map(at_least_zero);
                (&drop.input, Step::DropNulls(drop.cols.clone(), min_non_nulls))
            }
            RelType::Replace(replace) => (&replace.input, replace_step(replace)?),

            RelType::Describe(describe) => (&describe.input, statistics::describe(describe)),
            RelType::Summary(summary) => (&summary.input, statistics::summary(summary)),
            RelType::Crosstab(crosstab) => (&crosstab.input, statistics::crosstab(crosstab)),
            RelType::FreqItems(items) => (&items.input, statistics::frequent_items(items)),
            RelType::SampleBy(sample) => (&sample.input, self.stratified_sample(sample)?),
            other => return Err(unsupported_message(other)),
        })
    }

    /// A DataFrame's `unpivot` makes a row of each single column, labelled with its name.
    fn unpivot_step(&mut self, unpivot: &proto::Unpivot) -> Result<Step> {
        let mut values = None;
        if let Some(given) = &unpivot.values {
            let columns = self.expressions(&given.values)?;
            values = Some(columns.into_iter().map(|column| (vec![column], None)).collect());
        }
        Ok(Step::Unpivot(Box::new(Unpivot {
            ids: Some(self.expressions(&unpivot.ids)?),
            values,
            label_name: unpivot.variable_column_name.clone(),
            value_names: vec![unpivot.value_column_name.clone()],
            keeps_nulls: true,
        })))
    }
}

fn sample_step(sample: &proto::Sample) -> Step {
    Step::Sample(Sample {
        low: sample.lower_bound,
        high: sample.upper_bound,
        with_replacement: sample.with_replacement(),
        seed: sample.seed,
        sorts_first: sample.deterministic_order,
    })
}

fn distinct_step(distinct: &proto::Deduplicate) -> Result<Step> {
    if distinct.within_watermark() {
        return Err(unsupported!("Structured Streaming"));
    }
    let keys = if distinct.all_columns_as_keys() { None } else { Some(&distinct.column_names) };
    Ok(Step::Distinct(keys.cloned()))
}

/// `repartition(n)` and `coalesce(n)` share a message.
fn repartition_step(repartition: &proto::Repartition) -> Result<Step> {
    let partitions = count(repartition.num_partitions)?;
    Ok(if repartition.shuffle() {
        Step::Repartition { count: Some(partitions), by: Vec::new() }
    } else {
        Step::Coalesce(partitions)
    })
}

/// Clients since Spark 4 send a list of renames, and older ones a map.
fn rename_step(rename: &proto::WithColumnsRenamed) -> Step {
    let listed =
        rename.renames.iter().map(|pair| (pair.col_name.clone(), pair.new_col_name.clone()));
    Step::Rename(listed.chain(rename.rename_columns_map.clone()).collect())
}

fn parse_step(parse: &proto::Parse) -> Result<Step> {
    let format = parse.format().as_str_name().trim_start_matches("PARSE_FORMAT_").to_lowercase();
    Ok(Step::Parse(Read {
        format: Some(format),
        paths: Vec::new(),
        schema: parse.schema.as_ref().map(types::from_message).transpose()?,
        options: lowercase_options(&parse.options),
    }))
}

fn show_step(rows: i32, width: i32, layout: Layout) -> Step {
    Step::Show { rows: at_least_zero(rows), width: at_least_zero(width), layout }
}

fn replace_step(replace: &proto::NaReplace) -> Result<Step> {
    let mut replacements = Vec::new();
    for replacement in &replace.replacements {
        let old = literal(required(&replacement.old_value)?)?;
        let new = literal(required(&replacement.new_value)?)?;
        replacements.push((old, new));
    }
    Ok(Step::Replace(replace.cols.clone(), replacements))
}

/// A number of rows or partitions, which must not be negative.
fn count(number: i32) -> Result<usize> {
    usize::try_from(number)
        .map_err(|_| analysis!("INVALID_PARAMETER_VALUE", "A count cannot be {number}."))
}

fn at_least_zero(number: i32) -> usize {
    usize::try_from(number).unwrap_or(0)
}
