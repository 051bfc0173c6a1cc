//! The calls of `spark.catalog`.

use std::collections::HashMap;

use firesteel_parser::ast::{Name, Query};
use firesteel_parser::command::{
    Analysis, Command, CreateTable, Lifetime, Listing, Measured, Question, Repair, SaveMode,
};
use firesteel_parser::parse_name;
use firesteel_types::{Result, unsupported};

use super::{command, incomplete, options, storage_level, types};
use crate::proto::catalog::CatType;
use crate::proto::{Catalog, DataType};

fn within(database: &Option<String>) -> Result<Name> {
    database.as_deref().map_or(Ok(Vec::new()), parse_name)
}

fn full(database: &Option<String>, name: &str) -> Result<Name> {
    Ok([within(database)?, parse_name(name)?].concat())
}

pub(super) fn query(catalog: &Catalog) -> Result<Query> {
    let ask = |question, name| Command::Ask(question, name, None);
    let list = |listing, name, pattern: &Option<String>| {
        Command::Ask(Question::List(listing), name, pattern.clone())
    };
    Ok(command(match catalog.cat_type.as_ref().ok_or_else(incomplete)? {
        CatType::CurrentDatabase(_) => ask(Question::CurrentDatabase, Vec::new()),
        CatType::CurrentCatalog(_) => Command::Show(Listing::Catalogs, Vec::new(), None),
        CatType::SetCurrentDatabase(it) => Command::Use(parse_name(&it.db_name)?),
        CatType::SetCurrentCatalog(it) if it.catalog_name == "spark_catalog" => {
            Command::Use(vec![it.catalog_name.clone()])
        }
        CatType::SetCurrentCatalog(_) => {
            return Err(unsupported!("catalogs other than spark_catalog"));
        }
        CatType::ListCatalogs(it) => list(Listing::Catalogs, Vec::new(), &it.pattern),
        CatType::ListDatabases(it) => list(Listing::Databases, Vec::new(), &it.pattern),
        CatType::ListTables(it) => list(Listing::Tables, within(&it.db_name)?, &it.pattern),
        CatType::ListFunctions(it) => list(Listing::Functions, within(&it.db_name)?, &it.pattern),
        CatType::ListColumns(it) => {
            list(Listing::Columns, full(&it.db_name, &it.table_name)?, &None)
        }
        CatType::ListViews(it) => list(Listing::Views, within(&it.db_name)?, &it.pattern),
        CatType::ListPartitions(it) => {
            Command::Show(Listing::Partitions, parse_name(&it.table_name)?, None)
        }
        CatType::GetTableProperties(it) => {
            Command::Show(Listing::Properties, parse_name(&it.table_name)?, None)
        }
        CatType::GetCreateTableString(it) => {
            Command::Show(Listing::CreateTable, parse_name(&it.table_name)?, None)
        }
        CatType::GetDatabase(it) => {
            ask(Question::Get(Listing::Databases), parse_name(&it.db_name)?)
        }
        CatType::GetTable(it) => {
            ask(Question::Get(Listing::Tables), full(&it.db_name, &it.table_name)?)
        }
        CatType::GetFunction(it) => {
            ask(Question::Get(Listing::Functions), full(&it.db_name, &it.function_name)?)
        }
        CatType::DatabaseExists(it) => {
            ask(Question::Exists(Listing::Databases), parse_name(&it.db_name)?)
        }
        CatType::TableExists(it) => {
            ask(Question::Exists(Listing::Tables), full(&it.db_name, &it.table_name)?)
        }
        CatType::FunctionExists(it) => {
            ask(Question::Exists(Listing::Functions), full(&it.db_name, &it.function_name)?)
        }
        CatType::DropTempView(it) => {
            ask(Question::DropView(Lifetime::Session), vec![it.view_name.clone()])
        }
        CatType::DropGlobalTempView(it) => {
            ask(Question::DropView(Lifetime::Application), vec![it.view_name.clone()])
        }
        CatType::IsCached(it) => ask(Question::IsCached, parse_name(&it.table_name)?),
        CatType::CreateExternalTable(it) => {
            create(&it.table_name, &it.path, &it.source, &None, &it.schema, &it.options)?
        }
        CatType::CreateTable(it) => {
            create(&it.table_name, &it.path, &it.source, &it.description, &it.schema, &it.options)?
        }
        CatType::RecoverPartitions(it) => Command::Repair(parse_name(&it.table_name)?, Repair::Add),
        CatType::AnalyzeTable(it) => Command::Analyse(Analysis {
            name: parse_name(&it.table_name)?,
            partition: Vec::new(),
            measured: Measured::Size,
        }),
        CatType::CacheTable(it) => Command::Cache {
            name: parse_name(&it.table_name)?,
            query: None,
            is_lazy: true,
            level: it.storage_level.as_ref().map(storage_level),
        },
        CatType::UncacheTable(it) => {
            Command::Uncache { name: parse_name(&it.table_name)?, if_exists: false }
        }
        CatType::ClearCache(_) => Command::ClearCache,
        CatType::RefreshTable(it) => Command::Refresh(parse_name(&it.table_name)?),
        CatType::RefreshByPath(it) => Command::RefreshPath(it.path.clone()),
        CatType::DropTable(it) => Command::Drop {
            name: parse_name(&it.table_name)?,
            is_view: false,
            if_exists: it.if_exists,
        },
        CatType::DropView(it) => Command::Drop {
            name: parse_name(&it.view_name)?,
            is_view: true,
            if_exists: it.if_exists,
        },
        CatType::TruncateTable(it) => Command::Truncate(parse_name(&it.table_name)?, Vec::new()),
        CatType::CreateDatabase(it) => {
            let mut properties = options(&it.properties);
            let (comment, location) = (properties.remove("comment"), properties.remove("location"));
            if let Some(key) = properties.keys().next() {
                return Err(unsupported!("the database property {key}"));
            }
            Command::CreateDatabase {
                name: parse_name(&it.db_name)?,
                if_absent: it.if_not_exists,
                comment,
                location,
            }
        }
        CatType::DropDatabase(it) => Command::DropDatabase {
            name: parse_name(&it.db_name)?,
            if_exists: it.if_exists,
            cascade: it.cascade,
        },
    }))
}

fn create(
    name: &str,
    path: &Option<String>,
    format: &Option<String>,
    comment: &Option<String>,
    schema: &Option<DataType>,
    given: &HashMap<String, String>,
) -> Result<Command> {
    let mut options = options(given);
    options.extend(path.clone().map(|path| ("path".into(), path)));
    let (format, comment, schema) = (
        format.clone(),
        comment.clone(),
        schema.is_some().then(|| types::read(schema)).transpose()?,
    );
    Ok(Command::CreateTable(Box::new(CreateTable {
        schema,
        format,
        options,
        comment,
        ..CreateTable::new(parse_name(name)?, SaveMode::Error)
    })))
}
