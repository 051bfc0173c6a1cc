//! Converts a DataFrame's sources, projections, aggregates, joins and set operations. The other
//! methods are in `steps.rs`.

use firesteel_parser::ast::{
    Call, Expr, Grouping, Join, JoinKind, JoinOn, Pivot, PlanId, Query, Read, Rel, Select,
    SetOperator, Step,
};
use firesteel_parser::{parse_name, parse_statement, parse_type_or_schema};
use firesteel_types::{Result, unsupported, with_stack};

use super::literals::{literal, literals};
use super::steps::Input;
use super::{
    Converter, catalog, lowercase_options, missing_field, python_function, python_table_function,
    required, statistics,
};
use crate::proto::aggregate::GroupType;
use crate::proto::join::JoinType;
use crate::proto::read::ReadType;
use crate::proto::relation::RelType;
use crate::proto::set_operation::SetOpType;
use crate::proto::{self, Relation};

impl Converter<'_> {
    /// Converts a DataFrame, and marks it with its id so that columns can refer to it.
    pub(super) fn relation(&mut self, relation: &Relation) -> Result<Query> {
        let query = with_stack(|| self.relation_of_kind(required(&relation.rel_type)?))?;
        Ok(match plan_id(relation) {
            Some(id) => Rel::Frame(id, query).into(),
            None => query,
        })
    }

    fn input(&mut self, input: &Input) -> Result<Query> {
        self.relation(required(input)?)
    }

    fn relation_of_kind(&mut self, kind: &RelType) -> Result<Query> {
        Ok(match kind {
            RelType::Read(source) => read(source)?.into(),
            RelType::Sql(sql) => self.sql(sql)?,
            RelType::Extension(packed) => self.delta_relation(packed)?,
            RelType::Catalog(call) => catalog::command(call)?.query(),
            RelType::LocalRelation(rows) => {
                let schema = rows.schema.as_deref().map(parse_type_or_schema).transpose()?;
                Rel::Local(rows.data.clone(), schema).into()
            }
            RelType::CachedRemoteRelation(held) => Rel::Stored(held.relation_id.clone()).into(),
            RelType::Range(range) => {
                let mut arguments = vec![range.start(), range.end, range.step];
                arguments.extend(range.num_partitions.map(i64::from));
                Rel::Function(Call::new("range", arguments.into_iter().map(Expr::long))).into()
            }
            RelType::UnresolvedTableValuedFunction(call) => {
                let arguments = self.expressions(&call.arguments)?;
                Rel::Function(Call::new(&call.function_name, arguments)).into()
            }
            RelType::CommonInlineUserDefinedTableFunction(udtf) => {
                let python = Some(python_table_function(udtf)?);
                let call = Call::new(&udtf.function_name, self.expressions(&udtf.arguments)?);
                Rel::Function(Call { python, ..call }).into()
            }

            RelType::WithRelations(with) => self.with_relations(with)?,
            RelType::Project(project) => self.project(project)?,
            RelType::Aggregate(aggregate) => self.aggregate(aggregate)?,
            RelType::Join(join) => self.join(join)?,
            RelType::LateralJoin(join) => self.lateral_join(join)?,
            RelType::SetOp(operation) => self.set_operation(operation)?,
            RelType::CoGroupMap(cogroup) => self.cogroup(cogroup)?,

            RelType::Cov(cov) => self.single_value(&cov.input, statistics::covariance(cov)?)?,
            RelType::Corr(corr) => {
                self.single_value(&corr.input, statistics::correlation(corr)?)?
            }
            RelType::ApproxQuantile(asked) => {
                self.single_value(&asked.input, statistics::approximate_quantiles(asked)?)?
            }
            // A watermark means nothing to a DataFrame that is not a stream.
            RelType::WithWatermark(watermark) => self.input(&watermark.input)?,
            other => {
                let (input, step) = self.step(other)?;
                Rel::then(self.input_of_expressions(input)?, step)
            }
        })
    }

    /// Converts the input of the expressions that were just converted, in the form that they need.
    fn input_of_expressions(&mut self, input: &Input) -> Result<Query> {
        let needs_consecutive_ids = std::mem::take(&mut self.needs_consecutive_ids);
        let input = self.input(input)?;
        if needs_consecutive_ids {
            // An offset puts all the rows in one partition, and keeps their order.
            return Ok(Rel::then(input, Step::Offset(Expr::int(0))));
        }
        Ok(input)
    }

    fn project(&mut self, project: &proto::Project) -> Result<Query> {
        let items = self.expressions(&project.expressions)?;
        let input = match project.input {
            Some(_) => self.input_of_expressions(&project.input)?,
            None => Rel::OneRow.into(),
        };
        Ok(Select::new(input, items).query())
    }

    /// The query for one aggregate of the whole input.
    fn single_value(&mut self, input: &Input, aggregate: Expr) -> Result<Query> {
        Ok(Select::new(self.input(input)?, vec![aggregate]).query())
    }

    fn sql(&mut self, sql: &proto::Sql) -> Result<Query> {
        let parameters = self.sql_parameters(sql)?;
        let statement = parse_statement(&self.request.session.substituted(&sql.query))?;
        self.request.note_statement(&sql.query, &statement);
        if parameters.is_empty() {
            return Ok(statement);
        }
        Ok(Rel::Parameters(parameters, statement).into())
    }

    /// The values of a statement's parameter markers. A positional one is named by its number.
    #[expect(deprecated, reason = "clients before Spark 4 send their arguments as literals")]
    fn sql_parameters(&mut self, sql: &proto::Sql) -> Result<Vec<(String, Expr)>> {
        let mut parameters = Vec::new();
        for (position, value) in sql.pos_arguments.iter().enumerate() {
            parameters.push((position.to_string(), self.expression(value)?));
        }
        for (name, value) in &sql.named_arguments {
            parameters.push((name.clone(), self.expression(value)?));
        }
        for (position, value) in sql.pos_args.iter().enumerate() {
            parameters.push((position.to_string(), literal(value)?));
        }
        for (name, value) in &sql.args {
            parameters.push((name.clone(), literal(value)?));
        }
        Ok(parameters)
    }

    /// A root with the DataFrames that it refers to. SQL text names them as tables, so they become
    /// its CTEs. A DataFrame's subquery expressions name them by id.
    fn with_relations(&mut self, with: &proto::WithRelations) -> Result<Query> {
        let root = required(&with.root)?;
        let mut tables = Vec::new();
        for reference in &with.references {
            match (&root.rel_type, &reference.rel_type) {
                (Some(RelType::Sql(_)), Some(RelType::SubqueryAlias(table))) => {
                    tables.push((table.alias.clone(), self.input(&table.input)?));
                }
                _ => {
                    let query = self.relation(reference)?;
                    if let Some(id) = plan_id(reference) {
                        self.subqueries.insert(id, query);
                    }
                }
            }
        }
        let body = self.relation(root)?;
        if tables.is_empty() {
            return Ok(body);
        }
        Ok(Rel::With { tables, is_recursive: false, body }.into())
    }

    /// The result has the keys, and then the aggregates.
    fn aggregate(&mut self, aggregate: &proto::Aggregate) -> Result<Query> {
        let input = self.input(&aggregate.input)?;
        let keys = self.expressions(&aggregate.grouping_expressions)?;
        let aggregates = self.expressions(&aggregate.aggregate_expressions)?;
        let grouping_keys: Vec<Expr> = keys.iter().map(never_an_ordinal).collect();
        let single_keys: Vec<Vec<Expr>> =
            grouping_keys.iter().map(|key| vec![key.clone()]).collect();
        let grouping = match aggregate.group_type() {
            GroupType::Groupby | GroupType::Unspecified => Grouping::Keys(grouping_keys),
            GroupType::Rollup => Grouping::Sets(Grouping::rollup(&single_keys)),
            GroupType::Cube => Grouping::Sets(Grouping::cube(&single_keys)?),
            GroupType::GroupingSets => {
                let sets = aggregate.grouping_sets.iter();
                let sets = sets.map(|set| self.expressions(&set.grouping_set));
                Grouping::KeysAndSets(grouping_keys, sets.collect::<Result<_>>()?)
            }
            GroupType::Pivot => {
                let pivot = required(&aggregate.pivot)?;
                let column = self.required_expression(&pivot.col)?;
                let values = literals(&pivot.values)?;
                let pivot = Pivot { keys: Some(keys), column, values, aggregates };
                return Ok(Rel::then(input, Step::Pivot(Box::new(pivot))));
            }
        };
        let mut select = Select::new(input, [keys, aggregates].concat());
        select.grouping = Some(grouping);
        Ok(select.query())
    }

    fn join(&mut self, join: &proto::Join) -> Result<Query> {
        if join.join_data_type.is_some() {
            return Err(unsupported!("joinWith"));
        }
        let left = self.input(&join.left)?;
        let right = self.input(&join.right)?;
        let on = if join.using_columns.is_empty() {
            JoinOn::Condition(self.optional_expression(&join.join_condition)?)
        } else {
            JoinOn::Using(join.using_columns.clone())
        };
        Ok(Join { left, right, kind: join_kind(join.join_type()), on, is_lateral: false }.query())
    }

    fn lateral_join(&mut self, join: &proto::LateralJoin) -> Result<Query> {
        let left = self.input(&join.left)?;
        let right = self.input(&join.right)?;
        let on = JoinOn::Condition(self.optional_expression(&join.join_condition)?);
        Ok(Join { left, right, kind: join_kind(join.join_type()), on, is_lateral: true }.query())
    }

    fn set_operation(&mut self, operation: &proto::SetOperation) -> Result<Query> {
        let operator = match operation.set_op_type() {
            SetOpType::Union if operation.by_name() => {
                SetOperator::UnionByName(operation.allow_missing_columns())
            }
            SetOpType::Union => SetOperator::Union,
            SetOpType::Intersect => SetOperator::Intersect,
            SetOpType::Except => SetOperator::Except,
            SetOpType::Unspecified => return Err(missing_field()),
        };
        let left = self.input(&operation.left_input)?;
        let right = self.input(&operation.right_input)?;
        Ok(Rel::Set { operator, all: operation.is_all(), left, right }.into())
    }

    fn cogroup(&mut self, cogroup: &proto::CoGroupMap) -> Result<Query> {
        let left = self.input(&cogroup.input)?;
        let left_keys = self.expressions(&cogroup.input_grouping_expressions)?;
        let right = self.input(&cogroup.other)?;
        let right_keys = self.expressions(&cogroup.other_grouping_expressions)?;
        let function = python_function(required(&cogroup.func)?)?;
        Ok(Rel::CoGroup([(left, left_keys), (right, right_keys)], function).into())
    }
}

fn plan_id(relation: &Relation) -> Option<PlanId> {
    relation.common.as_ref()?.plan_id
}

/// `GROUP BY 1` means the first column, but `groupBy(lit(1))` means the constant. A cast to its own
/// type keeps a literal from being read as a position.
fn never_an_ordinal(key: &Expr) -> Expr {
    match key {
        Expr::Literal(_, ty) => key.clone().cast(ty.clone()),
        _ => key.clone(),
    }
}

/// `spark.read` or `spark.table`.
fn read(read: &proto::Read) -> Result<Rel> {
    if read.is_streaming {
        return Err(unsupported!("Structured Streaming"));
    }
    match required(&read.read_type)? {
        ReadType::NamedTable(table) if !table.options.is_empty() => {
            let options = lowercase_options(&table.options).into_iter();
            let options = options.map(|(option, value)| (option, Expr::text(value))).collect();
            Ok(Rel::Versioned(parse_name(&table.unparsed_identifier)?, options))
        }
        ReadType::NamedTable(table) => Ok(Rel::Table(parse_name(&table.unparsed_identifier)?)),
        ReadType::DataSource(source) => {
            let schema = source.schema.as_deref().filter(|text| !text.is_empty());
            Ok(Rel::Read(Read {
                format: source.format.clone(),
                paths: source.paths.clone(),
                schema: schema.map(parse_type_or_schema).transpose()?,
                options: lowercase_options(&source.options),
            }))
        }
    }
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
