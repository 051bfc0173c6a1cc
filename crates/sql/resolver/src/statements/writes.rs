//! `INSERT`, `CREATE TABLE` and `DataFrame.write`: fits a query's rows to a table's columns, and
//! puts a write on top of its plan.

use std::sync::Arc;

use firesteel_functions::Expr;
use firesteel_functions::cast::is_widening;
use firesteel_functions::coercion::is_assignable;
use firesteel_parser::ast::{Mode, Rel};
use firesteel_parser::command::{CreateTable, Insert, Save, SaveMode};
use firesteel_plan::{Operator, Write};
use firesteel_tables::{
    CatalogEntry, DataSource, NewTable, SaveRequest, TableDefinition, TableWrite, WriteMode,
    WriteRequest,
};
use firesteel_types::{Field, Result, Type, analysis, nearest, quote_all, unsupported};
use foldhash::HashMap;

use super::defaults::with_defaults;
use crate::{CatalogChange, Column, Relation, Resolver, Statement};

impl Resolver<'_> {
    pub(super) fn save(&mut self, save: &Save) -> Result<Statement> {
        let mut rows = self.query(&save.query)?;
        let source = self.source_named(save.format.as_deref())?;
        let (order, partition_by) =
            self.arrangement(&*source, &rows.fields(), &save.partition_by)?;
        rows.scope.columns = reordered(&rows.scope.columns, &order);
        let request = SaveRequest {
            path: save.path.clone(),
            mode: save.mode,
            options: save.options.clone(),
            fields: rows.fields(),
            partition_by,
        };
        self.write_statement(source.save(self.session, request)?, rows, "The table")
    }

    pub(super) fn create_table(&mut self, create: &CreateTable) -> Result<Statement> {
        let name = self.session.qualify(&create.name);
        let identifier = &name.identifier;
        let mut options = create.options.clone();
        let path = options.remove("path");
        let mut rows = create.query.as_ref().map(|query| self.query(query)).transpose()?;
        // A save that adds to a versioned table does so by that table's own rules.
        let mut extended = None;
        match (name.catalog.entry(self.session, identifier)?, create.mode, &create.query, &rows) {
            (None, ..) if create.must_exist => return Err(self.session.not_found(&create.name)),
            (None, ..) | (Some(CatalogEntry::Table(_)), SaveMode::Overwrite, ..) => {}
            (Some(_), SaveMode::Ignore, ..) => return Ok(Statement::Nothing),
            (Some(_), SaveMode::Append, Some(query), Some(rows)) => {
                let (_, table) = self.session.get_table(&name.parts())?;
                self.check_appending(create, &table, rows)?;
                if !self.is_versioned(&table)? {
                    let insert = Insert::new(name.parts(), query.clone(), false);
                    return self.insert_rows(&Insert { by_name: true, ..insert }, rows.clone());
                }
                extended = Some(table);
            }
            (Some(_), ..) => {
                return Err(analysis!(
                    "TABLE_OR_VIEW_ALREADY_EXISTS",
                    "{identifier} exists. Drop it, or choose another mode."
                ));
            }
        }

        let schema = rows.as_ref().map(Relation::schema).or(create.schema.clone());
        let format = extended.as_ref().map(|table| table.source.as_str());
        let source = self.source_named(format.or(create.format.as_deref()))?;
        let mut fields = None;
        let mut partition_by = Vec::new();
        if let Some(schema) = schema {
            self.settings().check_distinct(schema.fields().iter().map(|field| &field.name))?;
            for field in schema.fields().iter().filter(|it| it.note(Field::DEFAULT).is_some()) {
                // Spark would also give the value to the rows of any file that lacks the column.
                if path.is_some() && rows.is_none() {
                    return Err(unsupported!(
                        "a default value in a table with a LOCATION; create the table, and then \
                         use ALTER COLUMN … SET DEFAULT for new rows"
                    ));
                }
                self.default_value(field)?;
            }
            let order;
            (order, partition_by) =
                self.arrangement(&*source, schema.fields(), &create.partition_by)?;
            fields = Some(reordered(schema.fields(), &order));
            if let Some(rows) = &mut rows {
                rows.scope.columns = reordered(&rows.scope.columns, &order);
            }
        } else if !create.partition_by.is_empty() {
            return Err(analysis!(
                "UNABLE_TO_INFER_SCHEMA",
                "A table with PARTITIONED BY must list its columns."
            ));
        }
        let table = NewTable {
            name: identifier.clone(),
            mode: create.mode,
            is_replacement: create.is_replacement,
            fields,
            partition_by,
            source: source.name().to_owned(),
            options,
            path,
            comment: create.comment.clone(),
            properties: create.properties.clone(),
        };
        let Some(rows) = rows else {
            return Ok(Statement::ChangeCatalog(CatalogChange::CreateTable(
                name.catalog,
                Box::new(table),
            )));
        };
        let target = match source.table_format().zip(extended.and_then(|table| table.location)) {
            Some((format, location)) => format.create_as(self.session, &location, &table)?,
            None => name.catalog.create_table_as(self.session, table)?,
        };
        self.write_statement(target, rows, &identifier.to_string())
    }

    fn is_versioned(&self, table: &TableDefinition) -> Result<bool> {
        Ok(self.session.data_source(&table.source)?.table_format().is_some())
    }

    /// What a writer says of a table that exists must be true of it.
    fn check_appending(
        &self,
        create: &CreateTable,
        table: &TableDefinition,
        rows: &Relation,
    ) -> Result<()> {
        let own_partitions: Vec<String> =
            table.partition_fields().iter().map(|field| field.name.to_lowercase()).collect();
        let given_partitions: Vec<String> =
            create.partition_by.iter().map(|name| name.to_lowercase()).collect();
        let source =
            create.format.as_deref().map(|name| self.session.data_source(name)).transpose()?;
        let given_count = rows.scope.columns.len();
        let difference = if given_count < table.fields.len() && !self.is_versioned(table)? {
            format!("has {} columns, and the rows have {given_count}", table.fields.len())
        } else if !given_partitions.is_empty() && given_partitions != own_partitions {
            format!("is partitioned by {own_partitions:?}, not {given_partitions:?}")
        } else if let Some(source) = source.filter(|source| source.name() != table.source) {
            format!("is {}, not {}", table.source, source.name())
        } else {
            return Ok(());
        };
        let name = self.session.qualify(&create.name).identifier;
        Err(analysis!("", "Cannot append: {name} {difference}."))
    }

    pub(super) fn insert(&mut self, insert: &Insert) -> Result<Statement> {
        let mut query = insert.query.clone();
        if matches!(*query, Rel::Values(_)) {
            let (_, table) = self.session.get_table(&insert.table)?;
            query = with_defaults(&query, &self.filled_columns(insert, &table)?)?;
        }
        let rows = self.query(&query)?;
        self.insert_rows(insert, rows)
    }

    /// The columns that an insert's query fills by position, in order.
    fn filled_columns<'t>(
        &self,
        insert: &Insert,
        table: &'t TableDefinition,
    ) -> Result<Vec<&'t Field>> {
        if !insert.columns.is_empty() {
            let positions = self.positions_of(&insert.columns, &table.fields)?;
            return Ok(positions.into_iter().map(|at| &table.fields[at]).collect());
        }
        let is_fixed = |field: &&Field| {
            let mut clause = insert.partition.iter();
            clause.any(|(name, value)| {
                value.is_some() && self.settings().same_name(name, &field.name)
            })
        };
        Ok(table.fields.iter().filter(|field| !is_fixed(field)).collect())
    }

    fn insert_rows(&mut self, insert: &Insert, mut rows: Relation) -> Result<Statement> {
        let (name, table) = self.session.get_table(&insert.table)?;
        let shown_name = quote_all(&insert.table);
        let clause = self.partition_clause(&table, &insert.partition)?;
        let is_versioned = self.is_versioned(&table)?;
        if !is_versioned {
            let partition_count = table.partition_by.len();
            if !insert.partition.is_empty() && insert.partition.len() < partition_count {
                return Err(analysis!(
                    "INVALID_PARTITION_OPERATION",
                    "PARTITION must name all {partition_count} partition columns of {shown_name}, \
                     with or without a value."
                ));
            }
            clause.check_values_come_first()?;
        }
        let mode = match (insert.overwrite, insert.if_absent) {
            (false, _) => WriteMode::Append,
            (true, false) => WriteMode::Overwrite,
            (true, true) => WriteMode::OverwriteIfAbsent,
        };
        // A versioned table decides for itself whether to grow for columns that it lacks.
        let may_grow = is_versioned && clause.spec.is_empty() && insert.columns.is_empty();
        let has_more = rows.scope.columns.len() > table.fields.len();
        if may_grow && has_more && !insert.by_name {
            rows = self.named_by_position(rows, &table.fields)?;
        }
        let leaves_names_to_table = may_grow && (insert.by_name || has_more);
        let request = WriteRequest {
            mode,
            partition: clause.spec,
            options: insert.options.clone(),
            named_fields: leaves_names_to_table.then(|| rows.fields()),
            replace_where: insert.replace_where.clone(),
        };
        let session = self.session;
        let check_write =
            || name.catalog.open_table(session, &name.identifier)?.write(session, request);
        if leaves_names_to_table {
            return self.write_statement(check_write()?, rows, &shown_name);
        }

        // For each of the table's columns, the value that the clause or the query gives it.
        let mut given: Vec<Option<Expr>> = vec![None; table.fields.len()];
        for (position, constant) in table.partition_by.iter().zip(clause.constants) {
            given[*position] = constant;
        }
        let targets = self.target_columns(insert, &table, &rows, &given)?;
        if rows.scope.columns.len() != targets.len() {
            let cause =
                if rows.scope.columns.len() < targets.len() { "NOT_ENOUGH" } else { "TOO_MANY" };
            return Err(analysis!(
                &format!("INSERT_COLUMN_ARITY_MISMATCH.{cause}_DATA_COLUMNS"),
                "{shown_name} takes {} columns here, and the rows have {}.",
                targets.len(),
                rows.scope.columns.len()
            ));
        }
        for (column, target) in rows.scope.columns.iter().zip(targets) {
            let mut value = column.expr();
            if insert.by_name {
                value = self.builder.rearranged(value, &table.fields[target].ty, false)?;
            }
            given[target] = Some(value);
        }
        let mut values = Vec::new();
        for (value, field) in given.into_iter().zip(&table.fields) {
            let value = value.map_or_else(|| self.default_value(field), Ok)?;
            values.push(match is_versioned {
                true => self.converted(value, field)?,
                false => self.assigned(value, field)?,
            });
        }
        rows.scope.columns = table.fields.iter().map(Column::of).collect();
        self.write_statement(check_write()?, rows.with_values(values), &shown_name)
    }

    /// Gives the first columns the names and types of a table's. The rest keep their own.
    fn named_by_position(&self, mut rows: Relation, fields: &[Field]) -> Result<Relation> {
        let mut values: Vec<Expr> = rows.scope.columns.iter().map(Column::expr).collect();
        for (position, field) in fields.iter().enumerate() {
            values[position] = self.converted(values[position].clone(), field)?;
            rows.scope.columns[position] = Column::of(field);
        }
        Ok(rows.with_values(values))
    }

    /// The position in the table of each of the query's columns. `fixed` has the clause's values.
    fn target_columns(
        &self,
        insert: &Insert,
        table: &TableDefinition,
        rows: &Relation,
        fixed: &[Option<Expr>],
    ) -> Result<Vec<usize>> {
        let names: Vec<String> = if insert.by_name {
            rows.fields().into_iter().map(|field| field.name).collect()
        } else {
            insert.columns.clone()
        };
        if names.is_empty() {
            return Ok((0..fixed.len()).filter(|position| fixed[*position].is_none()).collect());
        }
        let targets = self.positions_of(&names, &table.fields)?;
        if let Some(position) = targets.iter().find(|position| fixed[**position].is_some()) {
            return Err(analysis!(
                "STATIC_PARTITION_COLUMN_IN_INSERT_COLUMN_LIST",
                "`{}` has its value from PARTITION, so the rows cannot give it one.",
                table.fields[*position].name
            ));
        }
        Ok(targets)
    }

    /// Converts a value for a versioned table, which also takes what an ANSI cast does, such as
    /// text for a date. The table's writer checks for nulls.
    pub(super) fn converted(&self, mut value: Expr, field: &Field) -> Result<Expr> {
        let field = Field { ty: field.ty.relaxed(), ..field.clone() };
        if !is_assignable(&value.ty, &field.ty) {
            value = self.builder.with_mode(Mode::Ansi).cast(value, &field.ty)?;
        }
        self.assigned(value, &field)
    }

    /// Converts a value for storing in `field`. Unlike a cast, it never loses anything in silence.
    fn assigned(&self, value: Expr, field: &Field) -> Result<Expr> {
        if !is_assignable(&value.ty, &field.ty) {
            return Err(analysis!(
                "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
                "`{}` is {}, and cannot take {}. Cast the value.",
                field.name,
                field.ty.sql(),
                value.ty.sql()
            ));
        }
        if value.ty.is_numeric() && field.ty.is_numeric() && !is_widening(&value.ty, &field.ty) {
            let fitted = self.builder.with_mode(Mode::Try).cast(value.clone(), &field.ty)?;
            let message =
                format!("A value does not fit `{}`, which is {}.", field.name, field.ty.sql());
            let template =
                "if(a is null, null, coalesce(b, __fail('CAST_OVERFLOW_IN_TABLE_INSERT', c)))";
            return self.builder.expand(template, &[value, fitted, Expr::text(&message)]);
        }
        let value = self.builder.with_mode(Mode::Ansi).cast(value, &field.ty)?;
        super::bounded_text::fit_to_bounds(&self.builder, value, field)
    }

    /// The position among `fields` of each of `names`, which must all differ.
    pub fn positions_of(&self, names: &[String], fields: &[Field]) -> Result<Vec<usize>> {
        let settings = self.settings();
        settings.check_distinct(names)?;
        let mut by_name: HashMap<String, usize> = HashMap::default();
        for (position, field) in fields.iter().enumerate() {
            by_name.entry(settings.folded(&field.name)).or_insert(position);
        }
        let position_of = |name: &String| {
            by_name.get(&settings.folded(name)).copied().ok_or_else(|| {
                analysis!(
                    "UNRESOLVED_COLUMN.WITH_SUGGESTION",
                    "There is no column called `{name}`.{}",
                    nearest(name, fields.iter().map(|field| &field.name))
                )
            })
        };
        names.iter().map(position_of).collect()
    }

    /// The order in which `source` takes `fields`, and the positions of `partitions` in that order.
    /// A plain folder of files has those last.
    fn arrangement(
        &self,
        source: &dyn DataSource,
        fields: &[Field],
        partitions: &[String],
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let last = self.positions_of(partitions, fields)?;
        for field in last.iter().map(|position| &fields[*position]) {
            if field.ty.is_nested() || field.ty == Type::Variant {
                return Err(analysis!(
                    "INVALID_PARTITION_COLUMN_DATA_TYPE",
                    "`{}` is {}, which cannot name a folder.",
                    field.name,
                    field.ty.sql()
                ));
            }
        }
        if source.table_format().is_some() {
            return Ok(((0..fields.len()).collect(), last));
        }
        let first = (0..fields.len()).filter(|position| !last.contains(position));
        let order = first.chain(last.iter().copied()).collect();
        Ok((order, (fields.len() - last.len()..fields.len()).collect()))
    }

    /// The statement that writes `rows` to `target`, if its table has found anything to do.
    fn write_statement(
        &self,
        target: Option<Arc<dyn TableWrite>>,
        mut rows: Relation,
        table_name: &str,
    ) -> Result<Statement> {
        let Some(target) = target else { return Ok(Statement::Nothing) };
        if rows.plan.has(|op| matches!(op, Operator::Scan(scan) if target.destroys(&*scan.table))) {
            return Err(analysis!(
                "UNSUPPORTED_OVERWRITE.TABLE",
                "{table_name} cannot be overwritten by a query that reads it. Checkpoint the rows first."
            ));
        }
        if let Some(fields) = target.fields() {
            rows = self.fitted_by_name(rows, fields)?;
        }
        let write = Operator::Write(Write { target, columns: rows.attrs() });
        Ok(Statement::Write(Relation::new(rows.plan.then(write), Vec::new())))
    }

    /// The table has checked that it has a place for each of the query's columns.
    fn fitted_by_name(&self, mut rows: Relation, fields: &[Field]) -> Result<Relation> {
        let names: Vec<String> = rows.fields().into_iter().map(|field| field.name).collect();
        let mut values: Vec<Expr> =
            fields.iter().map(|field| Expr::null(field.ty.relaxed())).collect();
        for (column, position) in rows.scope.columns.iter().zip(self.positions_of(&names, fields)?)
        {
            let field = &fields[position];
            let value = self.builder.rearranged(column.expr(), &field.ty, false)?;
            values[position] = self.converted(value, field)?;
        }
        rows.scope.columns = fields.iter().map(Column::of).collect();
        Ok(rows.with_values(values))
    }
}

fn reordered<T: Clone>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|position| items[*position].clone()).collect()
}
