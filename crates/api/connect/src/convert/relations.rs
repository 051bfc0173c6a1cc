//! DataFrames.

use std::borrow::Borrow;

use firesteel_parser::ast::{
    Call, Expr, Grouping, Join, JoinKind, JoinOn, Layout, Pivot, Query, Read, Rel, Sample, Select,
    SetOperator, Step, Unpivot,
};
use firesteel_parser::{parse_name, parse_statement, parse_type_or_schema};
use firesteel_types::{Result, unsupported, with_stack};

use super::literals::literal;
use super::{
    Converter, catalog, count, function, incomplete, options, refusal, required, table_function,
    types,
};
use crate::proto::aggregate::GroupType;
use crate::proto::join::JoinType;
use crate::proto::read::ReadType;
use crate::proto::relation::RelType;
use crate::proto::set_operation::SetOpType;
use crate::proto::{self, Relation};

fn plan_id(relation: &Relation) -> Option<i64> {
    relation.common.as_ref()?.plan_id
}

impl Converter<'_> {
    pub(super) fn input<B: Borrow<Relation>>(&mut self, input: &Option<B>) -> Result<Query> {
        self.relation(required(input)?)
    }

    pub(super) fn relation(&mut self, relation: &Relation) -> Result<Query> {
        let query = with_stack(|| self.query(relation.rel_type.as_ref().ok_or_else(incomplete)?))?;
        Ok(plan_id(relation).into_iter().fold(query, |query, id| Rel::Frame(id, query).into()))
    }

    fn query(&mut self, kind: &RelType) -> Result<Query> {
        let query = match kind {
            RelType::Read(it) => read(it)?,
            RelType::Sql(it) => return self.sql(it),
            RelType::Catalog(it) => return catalog::query(it),
            RelType::LocalRelation(it) => Rel::Local(
                it.data.clone(),
                it.schema.as_deref().map(parse_type_or_schema).transpose()?,
            ),
            RelType::CachedRemoteRelation(it) => Rel::Stored(it.relation_id.clone()),
            RelType::Range(it) => Rel::Function(Call::new(
                "range",
                [it.start(), it.end, it.step]
                    .into_iter()
                    .chain(it.num_partitions.map(Into::into))
                    .map(Expr::long),
            )),
            RelType::UnresolvedTableValuedFunction(it) => {
                Rel::Function(Call::new(&it.function_name, self.exprs(&it.arguments)?))
            }
            RelType::CommonInlineUserDefinedTableFunction(it) => Rel::Function(Call {
                python: Some(table_function(it)?),
                ..Call::new(&it.function_name, self.exprs(&it.arguments)?)
            }),
            RelType::WithRelations(it) => return self.with_relations(it),
            RelType::Project(it) => {
                let input =
                    if it.input.is_some() { self.input(&it.input)? } else { Rel::OneRow.into() };
                let items = self.exprs(&it.expressions)?;
                return Ok(Select::new(self.numbered(input), items).query());
            }
            RelType::Aggregate(it) => return self.aggregate(it),
            RelType::Join(it) if it.join_data_type.is_some() => {
                return Err(unsupported!("joinWith"));
            }
            RelType::Join(it) => {
                let on = if it.using_columns.is_empty() {
                    JoinOn::Condition(self.optional(&it.join_condition)?)
                } else {
                    JoinOn::Using(it.using_columns.clone())
                };
                Rel::Join(Box::new(Join {
                    left: self.input(&it.left)?,
                    right: self.input(&it.right)?,
                    kind: join_kind(it.join_type()),
                    on,
                    is_lateral: false,
                }))
            }
            RelType::LateralJoin(it) => {
                let on = JoinOn::Condition(self.optional(&it.join_condition)?);
                Rel::Join(Box::new(Join {
                    left: self.input(&it.left)?,
                    right: self.input(&it.right)?,
                    kind: join_kind(it.join_type()),
                    on,
                    is_lateral: true,
                }))
            }
            RelType::SetOp(it) => {
                let operator = match it.set_op_type() {
                    SetOpType::Union if it.by_name() => {
                        SetOperator::UnionByName(it.allow_missing_columns())
                    }
                    SetOpType::Union => SetOperator::Union,
                    SetOpType::Intersect => SetOperator::Intersect,
                    SetOpType::Except => SetOperator::Except,
                    SetOpType::Unspecified => return Err(incomplete()),
                };
                Rel::Set {
                    operator,
                    all: it.is_all(),
                    left: self.input(&it.left_input)?,
                    right: self.input(&it.right_input)?,
                }
            }
            RelType::CoGroupMap(it) => {
                let left = (self.input(&it.input)?, self.exprs(&it.input_grouping_expressions)?);
                let right = (self.input(&it.other)?, self.exprs(&it.other_grouping_expressions)?);
                Rel::CoGroup([left, right], function(required(&it.func)?)?)
            }
            // It means nothing to a DataFrame that is not a stream.
            RelType::WithWatermark(it) => return self.input(&it.input),
            other => return self.step(other),
        };
        Ok(query.into())
    }

    fn step(&mut self, kind: &RelType) -> Result<Query> {
        let (input, step) = match kind {
            RelType::Filter(it) => (&it.input, Step::Filter(self.part(&it.condition)?)),
            RelType::Sort(it) => (
                &it.input,
                Step::Sort { order: self.orders(&it.order)?, is_global: it.is_global() },
            ),
            RelType::Limit(it) => (&it.input, Step::Limit(Expr::int(it.limit))),
            RelType::Offset(it) => (&it.input, Step::Offset(Expr::int(it.offset))),
            RelType::Tail(it) => (&it.input, Step::Tail(count(it.limit)?)),
            RelType::Sample(it) => {
                let (low, high, sorts_first) =
                    (it.lower_bound, it.upper_bound, it.deterministic_order);
                (
                    &it.input,
                    Step::Sample(Sample {
                        low,
                        high,
                        with_replacement: it.with_replacement(),
                        seed: it.seed,
                        sorts_first,
                    }),
                )
            }
            RelType::Deduplicate(it) if it.within_watermark() => {
                return Err(unsupported!("Structured Streaming"));
            }
            RelType::Deduplicate(it) => (
                &it.input,
                Step::Distinct((!it.all_columns_as_keys()).then(|| it.column_names.clone())),
            ),
            RelType::SubqueryAlias(it) => (&it.input, Step::Alias(it.alias.clone())),
            RelType::Repartition(it) if it.shuffle() => (
                &it.input,
                Step::Repartition { count: Some(count(it.num_partitions)?), by: Vec::new() },
            ),
            RelType::Repartition(it) => (&it.input, Step::Coalesce(count(it.num_partitions)?)),
            RelType::RepartitionByExpression(it) => (
                &it.input,
                Step::Repartition {
                    count: it.num_partitions.map(count).transpose()?,
                    by: self.exprs(&it.partition_exprs)?,
                },
            ),
            RelType::ToDf(it) => (&it.input, Step::Names(it.column_names.clone())),
            RelType::ToSchema(it) => (&it.input, Step::ToSchema(types::read(&it.schema)?)),
            RelType::WithColumnsRenamed(it) => (&it.input, Step::Rename(renames(it))),
            RelType::WithColumns(it) => (
                &it.input,
                Step::WithColumns(
                    it.aliases.iter().map(|it| self.alias(it)).collect::<Result<_>>()?,
                ),
            ),
            RelType::Drop(it) => (
                &it.input,
                Step::Drop(
                    self.exprs(&it.columns)?
                        .into_iter()
                        .chain(it.column_names.iter().map(Expr::text))
                        .collect(),
                ),
            ),
            RelType::ShowString(it) => (
                &it.input,
                show(
                    it.num_rows,
                    it.truncate,
                    if it.vertical { Layout::Vertical } else { Layout::Table },
                ),
            ),
            RelType::HtmlString(it) => (&it.input, show(it.num_rows, it.truncate, Layout::Html)),
            RelType::Hint(it) => {
                (&it.input, Step::Hint(it.name.clone(), self.exprs(&it.parameters)?))
            }
            RelType::Unpivot(it) => {
                let values = it
                    .values
                    .as_ref()
                    .map(|it| self.exprs(&it.values))
                    .transpose()?
                    .map(|all| all.into_iter().map(|it| (vec![it], None)).collect());
                let (label_name, value_names) =
                    (it.variable_column_name.clone(), vec![it.value_column_name.clone()]);
                (
                    &it.input,
                    Step::Unpivot(Box::new(Unpivot {
                        ids: Some(self.exprs(&it.ids)?),
                        values,
                        label_name,
                        value_names,
                        keeps_nulls: true,
                    })),
                )
            }
            RelType::Transpose(it) => {
                (&it.input, Step::Transpose(self.exprs(&it.index_columns)?.pop()))
            }
            RelType::MapPartitions(it) => (
                &it.input,
                Step::Python {
                    keys: None,
                    function: function(required(&it.func)?)?,
                    is_barrier: it.is_barrier(),
                },
            ),
            RelType::GroupMap(it) if it.transform_with_state_info.is_some() => {
                return Err(unsupported!("Structured Streaming"));
            }
            RelType::GroupMap(it) => (
                &it.input,
                Step::Python {
                    keys: Some(self.exprs(&it.grouping_expressions)?),
                    function: function(required(&it.func)?)?,
                    is_barrier: false,
                },
            ),
            RelType::CollectMetrics(it) => {
                (&it.input, Step::Observe(it.name.clone(), self.exprs(&it.metrics)?))
            }
            RelType::Parse(it) => {
                let format = Some(
                    it.format().as_str_name().trim_start_matches("PARSE_FORMAT_").to_lowercase(),
                );
                let schema = it.schema.is_some().then(|| types::read(&it.schema)).transpose()?;
                (
                    &it.input,
                    Step::Parse(Read {
                        format,
                        paths: Vec::new(),
                        schema,
                        options: options(&it.options),
                    }),
                )
            }
            RelType::FillNa(it) => (
                &it.input,
                Step::FillNulls(
                    it.cols.clone(),
                    it.values.iter().map(literal).collect::<Result<_>>()?,
                ),
            ),
            RelType::DropNa(it) => (
                &it.input,
                Step::DropNulls(
                    it.cols.clone(),
                    it.min_non_nulls.map(|least| least.max(0) as usize),
                ),
            ),
            RelType::Replace(it) => {
                let change = |it: &proto::na_replace::Replacement| {
                    Ok((literal(required(&it.old_value)?)?, literal(required(&it.new_value)?)?))
                };
                (
                    &it.input,
                    Step::Replace(
                        it.cols.clone(),
                        it.replacements.iter().map(change).collect::<Result<_>>()?,
                    ),
                )
            }
            other => return self.statistic(other)?.ok_or_else(|| refusal(other)),
        };
        let numbers_rows = std::mem::take(&mut self.numbers_rows);
        let input = self.input(input)?;
        self.numbers_rows = numbers_rows;
        Ok(Rel::then(self.numbered(input), step))
    }

    /// An offset puts all the rows in one partition, in order.
    fn numbered(&mut self, input: Query) -> Query {
        if std::mem::take(&mut self.numbers_rows) {
            Rel::then(input, Step::Offset(Expr::int(0)))
        } else {
            input
        }
    }

    #[expect(deprecated, reason = "clients before Spark 4 send their arguments as literals")]
    fn sql(&mut self, sql: &proto::Sql) -> Result<Query> {
        let numbered =
            sql.pos_arguments.iter().enumerate().map(|(at, value)| (at.to_string(), value));
        let given =
            numbered.chain(sql.named_arguments.iter().map(|(name, value)| (name.clone(), value)));
        let mut parameters =
            given.map(|(name, value)| Ok((name, self.expr(value)?))).collect::<Result<Vec<_>>>()?;
        for (at, value) in sql.pos_args.iter().enumerate() {
            parameters.push((at.to_string(), literal(value)?));
        }
        for (name, value) in &sql.args {
            parameters.push((name.clone(), literal(value)?));
        }
        let statement = parse_statement(&self.session.substituted(&sql.query))?;
        self.run.note_statement(&sql.query, &statement);
        Ok(if parameters.is_empty() {
            statement
        } else {
            Rel::Parameters(parameters, statement).into()
        })
    }

    /// SQL names its references as tables, and a DataFrame names them by their ids.
    fn with_relations(&mut self, with: &proto::WithRelations) -> Result<Query> {
        let (root, mut tables): (&Relation, _) = (required(&with.root)?, Vec::new());
        for reference in &with.references {
            match (&root.rel_type, &reference.rel_type) {
                (Some(RelType::Sql(_)), Some(RelType::SubqueryAlias(table))) => {
                    tables.push((table.alias.clone(), self.input(&table.input)?))
                }
                _ => {
                    let query = self.relation(reference)?;
                    self.references.extend(plan_id(reference).map(|id| (id, query)));
                }
            }
        }
        let body = self.relation(root)?;
        Ok(if tables.is_empty() {
            body
        } else {
            Rel::With { tables, is_recursive: false, body }.into()
        })
    }

    fn aggregate(&mut self, it: &proto::Aggregate) -> Result<Query> {
        let (input, keys, aggregates) = (
            self.input(&it.input)?,
            self.exprs(&it.grouping_expressions)?,
            self.exprs(&it.aggregate_expressions)?,
        );
        // In SQL a number would be a position.
        let plain = || {
            keys.iter().cloned().map(|key| {
                if let Expr::Literal(_, ty) = &key { key.clone().cast(ty.clone()) } else { key }
            })
        };
        let singles = || Vec::from_iter(plain().map(|key| vec![key]));
        let grouping = match it.group_type() {
            GroupType::Groupby | GroupType::Unspecified => Grouping::Keys(plain().collect()),
            GroupType::Rollup => Grouping::Sets(Grouping::rollup(&singles())),
            GroupType::Cube => Grouping::Sets(Grouping::cube(&singles())?),
            GroupType::GroupingSets => Grouping::KeysAndSets(
                plain().collect(),
                it.grouping_sets
                    .iter()
                    .map(|set| self.exprs(&set.grouping_set))
                    .collect::<Result<_>>()?,
            ),
            GroupType::Pivot => {
                let pivot: &proto::aggregate::Pivot = required(&it.pivot)?;
                let values = pivot.values.iter().map(literal).collect::<Result<_>>()?;
                return Ok(Rel::then(
                    input,
                    Step::Pivot(Box::new(Pivot {
                        keys: Some(keys),
                        column: self.part(&pivot.col)?,
                        values,
                        aggregates,
                    })),
                ));
            }
        };
        Ok(Select { grouping: Some(grouping), ..Select::new(input, [keys, aggregates].concat()) }
            .query())
    }
}

fn read(read: &proto::Read) -> Result<Rel> {
    match read.read_type.as_ref().ok_or_else(incomplete)? {
        _ if read.is_streaming => Err(unsupported!("Structured Streaming")),
        ReadType::NamedTable(table) if !table.options.is_empty() => {
            Err(unsupported!("options for reading a table"))
        }
        ReadType::NamedTable(table) => Ok(Rel::Table(parse_name(&table.unparsed_identifier)?)),
        ReadType::DataSource(it) => {
            let schema = it
                .schema
                .as_deref()
                .filter(|it| !it.is_empty())
                .map(parse_type_or_schema)
                .transpose()?;
            Ok(Rel::Read(Read {
                format: it.format.clone(),
                paths: it.paths.clone(),
                schema,
                options: options(&it.options),
            }))
        }
    }
}

fn renames(step: &proto::WithColumnsRenamed) -> Vec<(String, String)> {
    let listed = step.renames.iter().map(|it| (it.col_name.clone(), it.new_col_name.clone()));
    listed.chain(step.rename_columns_map.clone()).collect()
}

fn show(rows: i32, width: i32, layout: Layout) -> Step {
    Step::Show { rows: rows.max(0) as usize, width: width.max(0) as usize, layout }
}

fn join_kind(kind: JoinType) -> JoinKind {
    match kind {
        JoinType::Unspecified | JoinType::Inner | JoinType::Cross => JoinKind::Inner,
        JoinType::FullOuter => JoinKind::Full,
        JoinType::LeftOuter => JoinKind::Left,
        JoinType::RightOuter => JoinKind::Right,
        JoinType::LeftAnti => JoinKind::Anti,
        JoinType::LeftSemi => JoinKind::Semi,
    }
}
