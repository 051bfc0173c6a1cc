//! Tables, files, literal rows and table functions.

use std::sync::Arc;

use arrow::compute::concat;
use bytes::Bytes;
use firesteel_functions::coercion::Text;
use firesteel_functions::interchange::{import, spark_type};
use firesteel_functions::{Attribute, Expr, nulls};
use firesteel_parser::ast::{self, Call, Read};
use firesteel_plan::{Operator, Plan, Scan, Stored};
use firesteel_tables::batches::{decode, new_batch};
use firesteel_tables::{ColumnRole, ScanColumn, Table};
use firesteel_types::{Field, Result, Type, Value, analysis, unsupported};

use super::expressions::Context;
use super::scope::attrs;
use super::{Column, Relation, Resolver, Scope};
use crate::files::{Format, Reading, Source};

impl Relation {
    /// All the rows of `table`. Its metadata columns are hidden.
    pub(crate) fn scan(table: Arc<dyn Table>) -> Self {
        let mut scope = Scope::default();
        let mut columns = Vec::new();
        for (position, table_column) in table.columns().iter().enumerate() {
            let column = Column::of(&table_column.field);
            columns.push(ScanColumn { attr: column.attr.clone(), position });
            match table_column.role {
                ColumnRole::Metadata => scope.hidden.push(column),
                ColumnRole::Data | ColumnRole::Partition => scope.columns.push(column),
            }
        }
        let scan = Scan { table, columns, filters: Vec::new(), limit: None };
        Self { plan: Plan::leaf(Operator::Scan(scan)), scope }
    }
}

impl Resolver<'_> {
    pub(super) fn table(&mut self, name: &[String]) -> Result<Relation> {
        let common = self
            .tables
            .iter()
            .rev()
            .find(|(known, _)| name.len() == 1 && self.settings().same_name(known, &name[0]));
        let relation = match (common, name) {
            (Some((_, relation)), _) => relation.twin().qualified(name),
            (None, [format, path])
                if Format::named(format).is_ok() && self.run.table(name).is_err() =>
            {
                self.read(
                    &Read {
                        format: Some(format.clone()),
                        paths: vec![path.clone()],
                        ..Read::default()
                    },
                    None,
                )?
            }
            (None, _) => self.run.table(name)?,
        };
        Ok(self.hinted(relation, &name[name.len() - 1]))
    }

    pub(super) fn hinted(&self, relation: Relation, name: &str) -> Relation {
        if self.broadcasts.iter().any(|it| self.settings().same_name(it, name)) {
            relation.then(Operator::BroadcastHint)
        } else {
            relation
        }
    }

    pub(super) fn read(&self, read: &Read, frame: Option<ast::PlanId>) -> Result<Relation> {
        self.run
            .session
            .source_for(frame, || Source::open(self.run, read).map(Source::into_table))
            .map(Relation::scan)
    }

    pub(super) fn parse(&mut self, input: Relation, read: &Read) -> Result<Relation> {
        let [text] = <[Attribute; 1]>::try_from(input.attrs())
            .ok()
            .filter(|[it]| it.ty == Type::String)
            .ok_or_else(|| {
                analysis!(
                    "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                    "Records are parsed from one column of text, not from {}.",
                    input.schema()
                )
            })?;
        let reading = Reading::of_text(self.run, read, &input)?;
        let columns = Vec::from_iter(reading.schema.fields().iter().map(Column::of));
        let output = attrs(&columns);
        Ok(Relation::new(input.plan.then(reading.parse_operator(text, output, false)?), columns))
    }

    pub(super) fn local(&self, data: Option<&Bytes>, schema: Option<&Type>) -> Result<Relation> {
        let (found, batches) = data.map(|data| decode(data.clone())).transpose()?.unzip();
        let schema = match (schema, found) {
            (Some(schema @ Type::Struct(_)), _) => schema.clone(),
            (Some(single), _) => Type::record([Field::new("value", single.clone(), true)]),
            (None, found) => spark_type(&arrow::datatypes::DataType::Struct(
                found.map(|it| it.fields().clone()).unwrap_or_default(),
            ))?,
        };
        let batches = batches.unwrap_or_default();
        let column = |(at, field): (usize, &Field)| {
            let parts = batches
                .iter()
                .map(|it| import(it.column(at), &field.ty))
                .collect::<Result<Vec<_>>>()?;
            if parts.is_empty() {
                Ok(nulls(&field.ty, 0))
            } else {
                Ok(concat(&Vec::from_iter(parts.iter().map(|it| &**it)))?)
            }
        };
        if batches.iter().any(|it| it.num_columns() != schema.fields().len()) {
            return Err(analysis!(
                "NUM_COLUMNS_MISMATCH",
                "The rows do not have the {} columns of their schema.",
                schema.fields().len()
            ));
        }
        let columns = schema.fields().iter().enumerate().map(column).collect::<Result<_>>()?;
        Ok(Relation::stored(
            Stored::Local(new_batch(columns, batches.iter().map(|it| it.num_rows()).sum())),
            schema.fields(),
        ))
    }

    pub(super) fn values(&mut self, rows: &[Vec<ast::Expr>]) -> Result<Relation> {
        let scope = Scope::default();
        let mut rows = rows
            .iter()
            .map(|row| self.items(&mut Context::new(&scope), row))
            .collect::<Result<Vec<_>>>()?;
        let width = rows[0].len();
        if rows.iter().any(|row| row.len() != width) {
            return Err(analysis!(
                "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH",
                "Every row of VALUES must have {width} columns, as the first does."
            ));
        }
        let mut fields = Vec::new();
        for at in 0..width {
            let ty =
                self.b.unify("VALUES", rows.iter_mut().map(|row| &mut row[at].expr), Text::Refused);
            let ty = ty.map_err(|error| {
                analysis!(
                    "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE",
                    "{}",
                    error.message()
                )
            })?;
            fields.push(Field::new(
                format!("col{}", at + 1),
                ty,
                rows.iter().any(|row| row[at].expr.nullable),
            ));
        }
        let value = |expr: &Expr| {
            expr.value().cloned().map_or_else(|| self.b.constant("A cell of VALUES", expr), Ok)
        };
        Relation::rows(
            &fields,
            rows.iter()
                .map(|row| row.iter().map(|it| value(&it.expr)).collect())
                .collect::<Result<_>>()?,
        )
    }

    pub(super) fn table_function(&mut self, call: &Call) -> Result<Relation> {
        if !call.name.eq_ignore_ascii_case("range") {
            return self.rows_of_call(Plan::one_row(), &Scope::default(), call, false);
        }
        let number = |arg: &ast::Expr| {
            Ok(self.constant(&arg.clone().cast(Type::Long))?.value().and_then(Value::int))
        };
        let (start, end, step, partitions) = match call
            .args
            .iter()
            .map(number)
            .collect::<Result<Option<Vec<_>>>>()?
            .as_deref()
        {
            Some(&[end]) => (0, end, 1, None),
            Some(&[start, end]) => (start, end, 1, None),
            Some(&[start, end, step]) if step != 0 => (start, end, step, None),
            Some(&[start, end, step, partitions @ 1..=0xff_ffff]) if step != 0 => {
                (start, end, step, Some(partitions as usize))
            }
            _ => {
                return Err(analysis!(
                    "INVALID_PARAMETER_VALUE",
                    "`range` takes an end, or a start, an end, a step other than 0 and a number of partitions."
                ));
            }
        };
        let column = Column::of(&Field::new("id", Type::Long, false));
        let partitions =
            partitions.unwrap_or(self.run.session.application.driver.default_parallelism());
        Ok(Relation::new(
            Plan::leaf(Operator::Range { id: column.attr.clone(), start, end, step, partitions }),
            vec![column],
        ))
    }

    /// The rows that a generator or a Python table function makes of each row of `plan`.
    pub(super) fn rows_of_call(
        &mut self,
        plan: Plan,
        scope: &Scope,
        call: &Call,
        keeps_empty: bool,
    ) -> Result<Relation> {
        if let Some(function) = self.python_function(call) {
            return self.python_rows(plan, scope, call, &function, keeps_empty);
        }
        if !self.is_generator(call) {
            return Err(match &*call.name.to_lowercase() {
                "sql_keywords" | "collations" | "python_worker_logs" => {
                    unsupported!("the table function {}", call.name)
                }
                _ => analysis!(
                    "UNRESOLVABLE_TABLE_VALUED_FUNCTION",
                    "There is no table function called `{}`.",
                    call.name
                ),
            });
        }
        let mut cx = Context::new(scope);
        let mut columns =
            Vec::from_iter(self.generate(&mut cx, call)?.into_iter().filter_map(|it| it.column));
        if let (true, Some(Operator::Unnest { keeps_empty, .. })) =
            (keeps_empty, cx.hoisted.pending_mut().last_mut().map(|it| &mut it.op))
        {
            *keeps_empty = true;
            columns.iter_mut().for_each(|column| column.nullable = true);
        }
        Ok(Relation::new(self.place(plan, cx.hoisted)?, columns))
    }
}
