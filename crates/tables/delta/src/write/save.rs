//! Saves, inserts, and tables that are made from a query: new rows, perhaps in place of old ones.

use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use firesteel_functions::formats::Chosen;
use firesteel_functions::{Attribute, Env, Expr, Frame, Place, value_at};
use firesteel_parser::ast::{self, Options, Query, Rel, Select, Step};
use firesteel_parser::command::SaveMode;
use firesteel_parser::parse_expression;
use firesteel_tables::{
    NewTable, PartitionWriter, Portable, RowChange, SaveRequest, TableContext, TableWrite,
    Transaction, WriteLayout, WriteMode, WriteRequest,
};
use firesteel_types::{Field, Result, Type, Value, analysis, unsupported};
use foldhash::HashSet;

use super::writer::Input;
use super::{Checks, NewFiles, by_partition};
use crate::definition::{Definition, Draft, TypeRule, initial_properties, merged_fields, shown};
use crate::log::{AppVersion, Basis, Commit, File, Log, now_millis};
use crate::read::{
    Choice, ChosenFiles, Extras, FILE_COLUMN, POSITION_COLUMN, Scanner, partition_values,
};
use crate::{SETTINGS_PREFIX, setting, switch};

/// A write that has not been checked yet.
pub(crate) struct Saving {
    /// What the history calls it.
    operation: &'static str,
    mode: SaveMode,
    /// The table that the rows would make if there were none.
    rows: Draft,
    /// Whether that takes the place of the table's definition.
    redefines: bool,
    type_rule: TypeRule,
    options: Options,
    /// What the rows that an overwrite replaces must meet.
    conditions: Vec<ast::Expr>,
    /// Whether those come from a `PARTITION` clause, which a dynamic overwrite may have too.
    names_partitions: bool,
}

/// Which of the old rows go.
enum Replaced {
    Nothing,
    Everything,
    /// Those of each partition that has a new row.
    WrittenPartitions,
    /// Those of the partitions that meet a condition.
    Partitions(Expr),
    /// Those that meet a condition.
    Rows(ast::Expr),
}

impl Saving {
    fn new(mode: SaveMode, fields: &[Field], partition_by: &[usize], options: Options) -> Self {
        let rows = Draft {
            fields: Type::record(fields.iter().map(shown)).relaxed().fields().to_vec(),
            partition_columns: partition_by
                .iter()
                .map(|position| fields[*position].name.clone())
                .collect(),
            ..Draft::default()
        };
        Self {
            operation: "WRITE",
            mode,
            rows,
            redefines: false,
            type_rule: TypeRule::Strict,
            options,
            conditions: Vec::new(),
            names_partitions: false,
        }
    }

    pub(crate) fn of_save(request: SaveRequest) -> Self {
        Self::new(request.mode, &request.fields, &request.partition_by, request.options)
    }

    pub(crate) fn of_table(table: &NewTable) -> Self {
        let fields = table.fields.as_deref().unwrap_or_default();
        let mut saving = Self::new(table.mode, fields, &table.partition_by, table.options.clone());
        saving.rows.comment.clone_from(&table.comment);
        saving.rows.properties.clone_from(&table.properties);
        saving.redefines = table.is_replacement;
        if table.mode == SaveMode::Append {
            saving.type_rule = TypeRule::Convert;
        }
        saving.operation = match table.mode {
            SaveMode::Append => "WRITE",
            SaveMode::Overwrite => "CREATE OR REPLACE TABLE AS SELECT",
            SaveMode::Error | SaveMode::Ignore => "CREATE TABLE AS SELECT",
        };
        saving
    }

    pub(crate) fn of_insert(request: WriteRequest, table_fields: Vec<Field>) -> Result<Self> {
        let mode = match request.mode {
            WriteMode::Append => SaveMode::Append,
            WriteMode::Overwrite => SaveMode::Overwrite,
            WriteMode::OverwriteIfAbsent => {
                return Err(unsupported!("IF NOT EXISTS in an insert into a Delta table"));
            }
        };
        let mut saving = Self::new(
            mode,
            request.named_fields.as_ref().unwrap_or(&table_fields),
            &[],
            request.options,
        );
        saving.type_rule = TypeRule::Convert;
        saving.names_partitions = request.replace_where.is_none() && !request.partition.is_empty();
        saving.conditions.extend(request.replace_where);
        for value in request.partition.values() {
            let field = table_fields
                .iter()
                .find(|field| field.name == value.column)
                .expect("it partitions the table");
            let constant = value
                .text
                .clone()
                .map_or(ast::Expr::null(), ast::Expr::text)
                .cast(field.ty.clone());
            saving
                .conditions
                .push(ast::Expr::call("<=>", [ast::Expr::column(&field.name), constant]));
        }
        Ok(saving)
    }

    /// Gives `None` if there is nothing to do.
    pub(crate) fn check(
        mut self,
        context: &dyn TableContext,
        log: Log,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        let basis = log.basis(context)?;
        let options = self.options.clone();
        let chosen = Chosen(&options);
        let app_version = app_version(context, chosen)?;
        if let Some(snapshot) = &basis.snapshot {
            let is_repeat = match &app_version {
                Some(batch) => snapshot.app_version(&log, &batch.app_id)? >= Some(batch.version),
                None => false,
            };
            if self.mode == SaveMode::Ignore || is_repeat {
                return Ok(None);
            }
            if self.mode == SaveMode::Error {
                return Err(analysis!(
                    "DELTA_PATH_EXISTS",
                    "{} is a Delta table already. Use the mode append or overwrite.",
                    log.location.display()
                ));
            }
        }
        if !chosen.flag("dataChange", true)? {
            return Err(unsupported!(
                "the option dataChange=false; use OPTIMIZE to rearrange files"
            ));
        }
        let overwrites = self.mode == SaveMode::Overwrite;
        if let Some(condition) = chosen.text("replaceWhere").filter(|_| overwrites) {
            self.conditions.push(parse_expression(condition)?);
        }
        self.redefines &= overwrites;
        let replaces_columns =
            self.redefines || (overwrites && chosen.flag("overwriteSchema", false)?);

        let old = basis.snapshot.as_ref().map(|snapshot| &*snapshot.definition);
        let definition = Arc::new(self.draft(context, old, replaces_columns)?.settle(old)?);
        let mut checks = Checks::of(context, &definition)?;
        let replaced = if overwrites {
            self.replaced(context, &definition, &mut checks)?
        } else {
            Replaced::Nothing
        };
        let keeps_old_files = !matches!(replaced, Replaced::Everything);
        if keeps_old_files && old.is_some_and(|old| !old.is_within(&definition)) {
            return Err(analysis!(
                "DELTA_OVERWRITE_SCHEMA_WITH_PARTIAL_OVERWRITE",
                "The table's columns or partitions can be replaced only together with all its rows. \
                 Leave out replaceWhere, and use the partitionOverwriteMode static."
            ));
        }
        let fields = definition.shown_fields();
        Ok(Some(Arc::new(SaveWrite {
            log,
            basis,
            definition,
            fields,
            checks,
            replaced,
            app_version,
            saving: self,
        })))
    }

    /// The table's definition afterwards.
    fn draft(
        &self,
        context: &dyn TableContext,
        old: Option<&Definition>,
        replaces_columns: bool,
    ) -> Result<Draft> {
        let mut new = self.rows.clone();
        new.properties =
            initial_properties(context.settings(), &self.options, &self.rows.properties);
        let Some(old) = old else { return Ok(new) };
        if self.redefines {
            new.properties.extend(old.lasting_properties());
            return Ok(new);
        }
        if replaces_columns {
            return Ok(Draft {
                fields: new.fields,
                partition_columns: new.partition_columns,
                ..old.draft()
            });
        }

        let lower_case =
            |names: &[String]| Vec::from_iter(names.iter().map(|name| name.to_lowercase()));
        let own_partitions = &old.metadata.partition_columns;
        if !new.partition_columns.is_empty()
            && lower_case(&new.partition_columns) != lower_case(own_partitions)
        {
            return Err(analysis!(
                "DELTA_METADATA_MISMATCH",
                "The table is partitioned by {own_partitions:?}, not {:?}. Leave partitionBy out, or \
                 overwrite the table with the option overwriteSchema.",
                new.partition_columns
            ));
        }
        let by_default = switch(context, "schema.autoMerge.enabled", false);
        let may_grow = Chosen(&self.options).flag("mergeSchema", by_default)?;
        Ok(Draft {
            fields: merged_fields(&old.fields, &new.fields, self.type_rule, may_grow)?,
            ..old.draft()
        })
    }

    /// What an overwrite replaces. New rows are checked to be within that too.
    fn replaced(
        &self,
        context: &dyn TableContext,
        definition: &Definition,
        checks: &mut Checks,
    ) -> Result<Replaced> {
        let mode = match Chosen(&self.options).text("partitionOverwriteMode") {
            Some(mode) => mode.to_owned(),
            None => context.settings().text("spark.sql.sources.partitionOverwriteMode"),
        };
        let is_dynamic = mode.eq_ignore_ascii_case("dynamic")
            && !definition.partition_by.is_empty()
            && !self.redefines;
        if is_dynamic && (self.conditions.is_empty() || self.names_partitions) {
            return Ok(Replaced::WrittenPartitions);
        }
        let Some(written) =
            self.conditions.iter().cloned().reduce(|all, next| ast::Expr::call("and", [all, next]))
        else {
            return Ok(Replaced::Everything);
        };
        let condition = context.condition(&written, &checks.attrs)?;
        if switch(context, "replaceWhere.constraintCheck.enabled", true) {
            let name = "condition of the overwrite".to_owned();
            checks.add(condition.clone(), "DELTA_REPLACE_WHERE_MISMATCH", name);
        }
        let is_partition =
            |attr: &Attribute| definition.partition_by.iter().any(|at| checks.attrs[*at] == *attr);
        Ok(if condition.reads(|attr| !is_partition(attr)) {
            Replaced::Rows(written)
        } else {
            Replaced::Partitions(condition)
        })
    }
}

/// The batch that the options name, so that a job which is run again adds its rows only once.
fn app_version(context: &dyn TableContext, options: Chosen<'_>) -> Result<Option<AppVersion>> {
    if setting(context, "write.txnAppId").is_some() {
        return Err(unsupported!(
            "the setting {SETTINGS_PREFIX}write.txnAppId; use the writer's option txnAppId"
        ));
    }
    match (options.text("txnAppId"), options.parsed::<i64>("txnVersion", "a number")?) {
        (Some(id), Some(version)) => Ok(Some(AppVersion {
            app_id: id.to_owned(),
            version,
            last_updated: Some(now_millis()),
        })),
        (None, None) => Ok(None),
        _ => Err(analysis!(
            "DELTA_INVALID_IDEMPOTENT_WRITES_OPTIONS",
            "Give both txnAppId and txnVersion, or neither."
        )),
    }
}

struct SaveWrite {
    log: Log,
    basis: Arc<Basis>,
    definition: Arc<Definition>,
    fields: Vec<Field>,
    checks: Checks,
    replaced: Replaced,
    app_version: Option<AppVersion>,
    saving: Saving,
}

impl TableWrite for SaveWrite {
    fn describe(&self) -> String {
        format!("delta {}, mode={}", self.log.location.display(), self.mode_name().to_lowercase())
    }

    fn fields(&self) -> Option<&[Field]> {
        Some(&self.fields)
    }

    fn layout(&self) -> WriteLayout {
        by_partition(&self.definition)
    }

    fn begin(self: Arc<Self>, context: &dyn TableContext) -> Result<Box<dyn Transaction>> {
        let files = NewFiles::begin(context, &self.log, &self.definition, &self.saving.options)?;
        Ok(Box::new(SaveTransaction { write: self, files }))
    }
}

impl SaveWrite {
    fn mode_name(&self) -> &'static str {
        match self.saving.mode {
            SaveMode::Error => "ErrorIfExists",
            SaveMode::Ignore => "Ignore",
            SaveMode::Append => "Append",
            SaveMode::Overwrite => "Overwrite",
        }
    }

    /// Removes the files that `choose` marks, and fails the commit if another adds any such file.
    fn remove_files(
        &self,
        commit: &mut Commit,
        choose: impl Fn(&[File]) -> Result<Vec<bool>> + Send + Sync + 'static,
    ) -> Result<()> {
        let files = self.basis.files(&self.log)?;
        let chosen = files.iter().zip(choose(&files)?).filter(|(_, is_chosen)| *is_chosen);
        commit.removed.extend(chosen.map(|(file, _)| file.removal(true)));
        self.basis
            .depend_on(move |files| !choose(files).is_ok_and(|chosen| !chosen.contains(&true)));
        Ok(())
    }
}

struct SaveTransaction {
    write: Arc<SaveWrite>,
    files: NewFiles,
}

impl Transaction for SaveTransaction {
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>> {
        let SaveWrite { definition, replaced, checks, .. } = &*self.write;
        self.files.writer(
            Input::Rows,
            checks.clone(),
            definition.has_change_feed() && matches!(replaced, Replaced::Rows(_)),
        )
    }

    fn commit(self: Box<Self>, context: &dyn TableContext, staged: Vec<Bytes>) -> Result<()> {
        let Self { write, mut files } = *self;
        let SaveWrite { log, basis, definition, saving, .. } = &*write;
        files.take(&staged)?;
        let mut commit = Commit::new(basis.clone(), definition.clone(), saving.operation);
        commit.must_create = matches!(saving.mode, SaveMode::Error | SaveMode::Ignore);
        commit.app_version.clone_from(&write.app_version);
        commit.user_metadata = Chosen(&saving.options).text("userMetadata").map(str::to_owned);
        commit.parameters.insert("mode".to_owned(), write.mode_name().to_owned());
        commit.parameters.insert(
            "partitionBy".to_owned(),
            serde_json::json!(saving.rows.partition_columns).to_string(),
        );
        commit.metrics.insert("numOutputRows", files.rows());

        if let Replaced::Rows(condition) = &write.replaced {
            let scanner = Scanner::new(context, log, definition, Extras::Identifiers)?;
            let old_rows = ChosenFiles::table(scanner, Choice::Numbered(basis.clone()));
            let outcome =
                files.stage(context, old_rows, &|all| deletions(all, condition), Input::Changes)?;
            files.remove_rows(context, &basis.files(log)?, outcome.touched, &mut commit)?;
        }
        files.place(&mut commit, true)?;
        commit.metrics.insert("numFiles", commit.added.len() as u64);
        commit.metrics.insert("numOutputBytes", commit.added.iter().map(|file| file.bytes()).sum());

        let partitions =
            Partitions { definition: definition.clone(), env: context.builder().env.clone() };
        match &write.replaced {
            Replaced::Nothing | Replaced::Rows(_) => {}
            Replaced::Everything => {
                write.remove_files(&mut commit, |files| Ok(vec![true; files.len()]))?
            }
            Replaced::WrittenPartitions => {
                let written: HashSet<Vec<Value>> =
                    partitions.of_each(&commit.added)?.into_iter().collect();
                write.remove_files(&mut commit, move |files| {
                    Ok(partitions
                        .of_each(files)?
                        .iter()
                        .map(|values| written.contains(values))
                        .collect())
                })?;
            }
            Replaced::Partitions(condition) => {
                let attrs: Vec<Attribute> = definition
                    .partition_by
                    .iter()
                    .map(|at| write.checks.attrs[*at].clone())
                    .collect();
                let condition = condition.clone();
                write.remove_files(&mut commit, move |files| {
                    let place = Place::default();
                    let frame =
                        Frame::new(&attrs, &partitions.columns(files)?, files.len(), &place);
                    Ok(frame.matches(&condition)?.iter().collect())
                })?;
            }
        }
        match commit.run(context, log) {
            Err(error)
                if saving.mode == SaveMode::Ignore && error.class() == "DELTA_PATH_EXISTS" =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }
}

/// A change that deletes each row that meets `condition`.
fn deletions(all: Query, condition: &ast::Expr) -> Query {
    let change = [
        ast::Expr::column(FILE_COLUMN),
        ast::Expr::column(POSITION_COLUMN),
        ast::Expr::int(RowChange::Delete as i32),
    ];
    Select::new(Rel::then(all, Step::Filter(condition.clone())), change.into()).query()
}

/// Reads the partitions of files as values, since writers spell the same value in several ways.
struct Partitions {
    definition: Arc<Definition>,
    env: Env,
}

impl Partitions {
    fn columns(&self, files: &[File]) -> Result<Vec<ArrayRef>> {
        self.definition
            .partition_by
            .iter()
            .map(|at| partition_values(&self.definition, *at, files, &self.env))
            .collect()
    }

    fn of_each(&self, files: &[File]) -> Result<Vec<Vec<Value>>> {
        let columns = self.columns(files)?;
        Ok((0..files.len())
            .map(|row| columns.iter().map(|column| value_at(column, row)).collect())
            .collect())
    }
}
