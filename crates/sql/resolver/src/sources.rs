//! The leaves of a query: tables, files, literal rows and table functions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::DataType;
use bytes::Bytes;
use firesteel_functions::coercion::Text;
use firesteel_functions::interchange::{import, spark_type};
use firesteel_functions::{Attribute, nulls};
use firesteel_parser::ast::{self, Call, Read};
use firesteel_parser::command::delta_table_at;
use firesteel_parser::parse_name;
use firesteel_plan::{Operator, Plan, Scan, Stored};
use firesteel_tables::batches::{decode, new_batch};
use firesteel_tables::{
    ColumnRole, DataSource, FormatOptions, Portable, RecordParser, ScanColumn, Table, TextInput,
};
use firesteel_types::{Field, Result, Type, Value, analysis, unsupported};

use crate::expressions::ExprContext;
use crate::scope::attrs;
use crate::{Column, Relation, ResolveContext, Resolver, Scope};

const MOST_RANGE_PARTITIONS: i64 = 0xff_ffff;

impl Relation {
    /// All the rows of `table`. Its metadata columns are hidden.
    pub fn scan(table: Arc<dyn Table>) -> Self {
        let mut scope = Scope::default();
        let mut columns = Vec::new();
        for (position, table_column) in table.columns().iter().enumerate() {
            let column = Column::of(&table_column.field);
            columns.push(ScanColumn { attr: column.attr.clone(), position });
            match table_column.role {
                ColumnRole::Metadata => scope.hidden.push(column.into()),
                ColumnRole::Data | ColumnRole::Partition => scope.columns.push(column),
            }
        }
        let scan =
            Scan { table, columns, filters: Vec::new(), limit: None, wants_only_bounds: false };
        Self { plan: Plan::leaf(Operator::Scan(scan)), scope }
    }
}

impl Resolver<'_> {
    /// A name is a `WITH` table, or else the session's, or else a format and a path.
    pub(crate) fn table(&mut self, name: &[String]) -> Result<Relation> {
        let is_named =
            |known: &str| matches!(name, [only] if self.settings().same_name(known, only));
        let relation = match self.ctes.iter().rfind(|(known, _)| is_named(known)) {
            Some((_, relation)) => relation.twin().qualified(name),
            None => self.session.table(name).or_else(|error| match name {
                [format, path] if self.is_file_format(format) => {
                    let read = Read {
                        format: Some(format.clone()),
                        paths: vec![path.clone()],
                        ..Read::default()
                    };
                    self.open(&read).map(Relation::scan)
                }
                _ => Err(error),
            })?,
        };
        Ok(self.hinted(relation, &name[name.len() - 1]))
    }

    fn is_file_format(&self, name: &str) -> bool {
        self.session.data_source(name).is_ok_and(|source| source.file_format().is_some())
    }

    /// Marks `relation` for broadcasting, if a hint has named it.
    pub(crate) fn hinted(&self, relation: Relation, name: &str) -> Relation {
        if self.broadcast_tables.iter().any(|hinted| self.settings().same_name(hinted, name)) {
            relation.then(Operator::BroadcastHint)
        } else {
            relation
        }
    }

    /// The source that a statement names, or else the session's default.
    pub(crate) fn source_named(&self, name: Option<&str>) -> Result<Arc<dyn DataSource>> {
        match name {
            Some(name) => self.session.data_source(name),
            None => {
                self.session.data_source(&self.session.settings().text("spark.sql.sources.default"))
            }
        }
    }

    pub(crate) fn open(&self, read: &Read) -> Result<Arc<dyn Table>> {
        self.source_named(read.format.as_deref())?.open(self.session, read)
    }

    /// Reads the one column of `input` as records of a format, as in `spark.read.json(rdd)`.
    pub(crate) fn parse(&mut self, input: Relation, read: &Read) -> Result<Relation> {
        let text = match &input.attrs()[..] {
            [only] if only.ty == Type::String => only.clone(),
            _ => {
                return Err(analysis!(
                    "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                    "Records are parsed from one column of text, not from {}.",
                    input.schema()
                ));
            }
        };
        let source = self.source_named(read.format.as_deref())?;
        let Some(format) = source.file_format() else {
            return Err(unsupported!("reading the format {} from a column of text", source.name()));
        };
        let options = FormatOptions::new(self.session, format, &read.options)?;
        let records = TextColumn { session: self.session, format: format.name(), input, text };
        let parsed = format.parse_text(self.session, &options, read.schema.as_ref(), &records)?;
        Ok(records.parsed(parsed.parser, &parsed.fields))
    }

    /// Rows that a client has sent as an Arrow stream.
    pub(crate) fn local(&self, data: Option<&Bytes>, schema: Option<&Type>) -> Result<Relation> {
        let (sent_schema, batches) = data.map(|data| decode(data.clone())).transpose()?.unzip();
        let batches = batches.unwrap_or_default();
        let schema = match schema {
            Some(schema @ Type::Struct(_)) => schema.clone(),
            Some(single) => Type::record([Field::new("value", single.clone(), true)]),
            None => {
                let fields = sent_schema.map(|schema| schema.fields().clone()).unwrap_or_default();
                spark_type(&DataType::Struct(fields))?
            }
        };
        let fields = schema.fields();
        if batches.iter().any(|batch| batch.num_columns() != fields.len()) {
            return Err(analysis!(
                "NUM_COLUMNS_MISMATCH",
                "The rows do not have the {} columns of their schema.",
                fields.len()
            ));
        }
        let mut columns = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            columns.push(imported_column(&batches, position, &field.ty)?);
        }
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        Ok(Relation::stored(Stored::Local(new_batch(columns, rows)), fields))
    }

    /// `VALUES`. Each column has the type that all its cells can be converted to.
    pub(crate) fn values(&mut self, written: &[Vec<ast::Expr>]) -> Result<Relation> {
        let scope = Scope::default();
        let mut rows = Vec::new();
        for row in written {
            rows.push(self.items(&mut ExprContext::new(&scope), row)?);
        }
        let width = rows[0].len();
        if rows.iter().any(|row| row.len() != width) {
            return Err(analysis!(
                "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH",
                "Every row of VALUES must have {width} columns, as the first does."
            ));
        }

        let mut fields = Vec::new();
        for position in 0..width {
            let cells = rows.iter_mut().map(|row| &mut row[position].expr);
            let ty = self.builder.unify("VALUES", cells, Text::Refused).map_err(|error| {
                analysis!(
                    "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE",
                    "{}",
                    error.message()
                )
            })?;
            let is_nullable = rows.iter().any(|row| row[position].expr.nullable);
            fields.push(Field::new(format!("col{}", position + 1), ty, is_nullable));
        }

        let mut values = Vec::new();
        for row in &rows {
            let cells = row.iter().map(|cell| match cell.expr.value() {
                Some(value) => Ok(value.clone()),
                None => self.builder.constant("A cell of VALUES", &cell.expr),
            });
            values.push(cells.collect::<Result<_>>()?);
        }
        Relation::rows(&fields, values)
    }

    pub(crate) fn table_function(&mut self, call: &Call) -> Result<Relation> {
        if call.name.eq_ignore_ascii_case("range") {
            self.range(&call.args)
        } else if call.name.eq_ignore_ascii_case("table_changes") {
            self.table_changes(&call.args, parse_name)
        } else if call.name.eq_ignore_ascii_case("table_changes_by_path") {
            self.table_changes(&call.args, |path| Ok(delta_table_at(path)))
        } else {
            self.rows_of_call(Plan::one_row(), &Scope::default(), call, false)
        }
    }

    fn range(&mut self, args: &[ast::Expr]) -> Result<Relation> {
        let mut numbers = Vec::new();
        for arg in args {
            numbers
                .push(self.constant(&arg.clone().cast(Type::Long))?.value().and_then(Value::int));
        }
        let slots = self.session.slots();
        let (start, end, step, partitions) = match numbers[..] {
            [Some(end)] => (0, end, 1, slots),
            [Some(start), Some(end)] => (start, end, 1, slots),
            [Some(start), Some(end), Some(step)] if step != 0 => (start, end, step, slots),
            [Some(start), Some(end), Some(step), Some(count @ 1..=MOST_RANGE_PARTITIONS)]
                if step != 0 =>
            {
                (start, end, step, count as usize)
            }
            _ => {
                return Err(analysis!(
                    "INVALID_PARAMETER_VALUE",
                    "`range` takes an end, or a start, an end, a step other than 0 and a number of \
                     partitions."
                ));
            }
        };
        let column = Column::of(&Field::new("id", Type::Long, false));
        let range = Operator::Range { id: column.attr.clone(), start, end, step, partitions };
        Ok(Relation::new(Plan::leaf(range), vec![column]))
    }

    /// The rows that a generator or a Python table function makes of each row of `plan`. With
    /// `keeps_empty`, a row of which it makes none gives one of nulls.
    pub(crate) fn rows_of_call(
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
            return Err(match call.name.to_lowercase().as_str() {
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
        let mut context = ExprContext::new(scope);
        let items = self.generate(&mut context, call)?;
        let mut columns: Vec<Column> = items.into_iter().filter_map(|item| item.column).collect();
        if keeps_empty
            && let Some(generator) = context.hoisted.pending_mut().last_mut()
            && let Operator::Unnest { keeps_empty, .. } = &mut generator.op
        {
            *keeps_empty = true;
            for column in &mut columns {
                column.nullable = true;
            }
        }
        Ok(Relation::new(self.place(plan, context.hoisted)?, columns))
    }
}

/// One column of all the batches, in the engine's layout for `ty`.
fn imported_column(batches: &[RecordBatch], position: usize, ty: &Type) -> Result<ArrayRef> {
    let parts: Vec<ArrayRef> =
        batches.iter().map(|batch| import(batch.column(position), ty)).collect::<Result<_>>()?;
    if parts.is_empty() {
        return Ok(nulls(ty, 0));
    }
    let parts: Vec<&dyn Array> = parts.iter().map(AsRef::as_ref).collect();
    Ok(concat(&parts)?)
}

/// A query whose one column has records as text.
struct TextColumn<'a> {
    session: &'a dyn ResolveContext,
    format: &'static str,
    input: Relation,
    text: Attribute,
}

impl TextColumn<'_> {
    fn parsed(&self, parser: Portable<dyn RecordParser>, fields: &[Field]) -> Relation {
        let columns: Vec<Column> = fields.iter().map(Column::of).collect();
        let parse = Operator::Parse {
            format: self.format,
            parser,
            text: self.text.clone(),
            output: attrs(&columns),
        };
        Relation::new(self.input.plan.clone().then(parse), columns)
    }
}

impl TextInput for TextColumn<'_> {
    fn first_records(&self, count: usize) -> Result<Vec<String>> {
        let first = self.input.clone().then(Operator::Limit { skip: 0, count: Some(count) });
        let rows = self.session.rows_for(None, first)?;
        Ok(rows.iter().filter_map(|row| row[0].text()).map(str::to_owned).collect())
    }

    fn collect(
        &self,
        parser: Portable<dyn RecordParser>,
        fields: &[Field],
    ) -> Result<Vec<Vec<Value>>> {
        self.session.rows_for(None, self.parsed(parser, fields))
    }
}
