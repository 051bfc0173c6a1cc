//! Converts the methods of `spark.catalog` to commands.

use std::collections::HashMap;

use firesteel_parser::ast::Name;
use firesteel_parser::command::{
    Analysis, Command, CreateTable, Lifetime, Listing, Measured, Question, Repair, SaveMode,
};
use firesteel_parser::parse_name;
use firesteel_types::{Result, unsupported};

use super::{lowercase_options, required, storage_level, types};
use crate::proto::catalog::CatType;
use crate::proto::{Catalog, DataType};

/// The name of a database. It is empty if none was given, which means the current one.
fn database_name(database: &Option<String>) -> Result<Name> {
    database.as_deref().map_or(Ok(Vec::new()), parse_name)
}

/// The name of a table or function, after that of its database if one was given.
fn qualified_name(database: &Option<String>, name: &str) -> Result<Name> {
    Ok([database_name(database)?, parse_name(name)?].concat())
}

pub(super) fn command(catalog: &Catalog) -> Result<Command> {
    let ask = |question, name| Command::Ask(question, name, None);
    let list = |listing, name, pattern: &Option<String>| {
        Command::Ask(Question::List(listing), name, pattern.clone())
    };
    Ok(match required(&catalog.cat_type)? {
        CatType::CurrentDatabase(_) => ask(Question::CurrentDatabase, Vec::new()),
        CatType::CurrentCatalog(_) => Command::Show(Listing::Catalogs, Vec::new(), None),
        CatType::SetCurrentDatabase(call) => Command::Use(parse_name(&call.db_name)?),
        CatType::SetCurrentCatalog(call) if call.catalog_name == "spark_catalog" => {
            Command::Use(vec![call.catalog_name.clone()])
        }
        CatType::SetCurrentCatalog(_) => {
            return Err(unsupported!("catalogs other than spark_catalog"));
        }
        CatType::ListCatalogs(call) => list(Listing::Catalogs, Vec::new(), &call.pattern),
        CatType::ListDatabases(call) => list(Listing::Databases, Vec::new(), &call.pattern),
        CatType::ListTables(call) => {
            list(Listing::Tables, database_name(&call.db_name)?, &call.pattern)
        }
        CatType::ListFunctions(call) => {
            list(Listing::Functions, database_name(&call.db_name)?, &call.pattern)
        }
        CatType::ListColumns(call) => {
            list(Listing::Columns, qualified_name(&call.db_name, &call.table_name)?, &None)
        }
        CatType::ListViews(call) => {
            list(Listing::Views, database_name(&call.db_name)?, &call.pattern)
        }
        CatType::ListPartitions(call) => {
            Command::Show(Listing::Partitions, parse_name(&call.table_name)?, None)
        }
        CatType::GetTableProperties(call) => {
            Command::Show(Listing::Properties, parse_name(&call.table_name)?, None)
        }
        CatType::GetCreateTableString(call) => {
            Command::Show(Listing::CreateTable, parse_name(&call.table_name)?, None)
        }
        CatType::GetDatabase(call) => {
            ask(Question::Get(Listing::Databases), parse_name(&call.db_name)?)
        }
        CatType::GetTable(call) => {
            ask(Question::Get(Listing::Tables), qualified_name(&call.db_name, &call.table_name)?)
        }
        CatType::GetFunction(call) => ask(
            Question::Get(Listing::Functions),
            qualified_name(&call.db_name, &call.function_name)?,
        ),
        CatType::DatabaseExists(call) => {
            ask(Question::Exists(Listing::Databases), parse_name(&call.db_name)?)
        }
        CatType::TableExists(call) => {
            ask(Question::Exists(Listing::Tables), qualified_name(&call.db_name, &call.table_name)?)
        }
        CatType::FunctionExists(call) => ask(
            Question::Exists(Listing::Functions),
            qualified_name(&call.db_name, &call.function_name)?,
        ),
        CatType::DropTempView(call) => {
            ask(Question::DropView(Lifetime::Session), vec![call.view_name.clone()])
        }
        CatType::DropGlobalTempView(call) => {
            ask(Question::DropView(Lifetime::Application), vec![call.view_name.clone()])
        }
        CatType::IsCached(call) => ask(Question::IsCached, parse_name(&call.table_name)?),
        CatType::CreateExternalTable(call) => create_table(
            &call.table_name,
            &call.path,
            &call.source,
            &None,
            &call.schema,
            &call.options,
        )?,
        CatType::CreateTable(call) => create_table(
            &call.table_name,
            &call.path,
            &call.source,
            &call.description,
            &call.schema,
            &call.options,
        )?,
        CatType::RecoverPartitions(call) => {
            Command::Repair(parse_name(&call.table_name)?, Repair::Add)
        }
        CatType::AnalyzeTable(call) => Command::Analyze(Analysis {
            name: parse_name(&call.table_name)?,
            partition: Vec::new(),
            measured: Measured::Size,
        }),
        CatType::CacheTable(call) => Command::Cache {
            name: parse_name(&call.table_name)?,
            query: None,
            is_lazy: true,
            level: call.storage_level.as_ref().map(storage_level),
        },
        CatType::UncacheTable(call) => {
            Command::Uncache { name: parse_name(&call.table_name)?, if_exists: false }
        }
        CatType::ClearCache(_) => Command::ClearCache,
        CatType::RefreshTable(call) => Command::Refresh(parse_name(&call.table_name)?),
        CatType::RefreshByPath(call) => Command::RefreshPath(call.path.clone()),
        CatType::DropTable(call) => Command::Drop {
            name: parse_name(&call.table_name)?,
            is_view: false,
            if_exists: call.if_exists,
        },
        CatType::DropView(call) => Command::Drop {
            name: parse_name(&call.view_name)?,
            is_view: true,
            if_exists: call.if_exists,
        },
        CatType::TruncateTable(call) => {
            Command::Truncate(parse_name(&call.table_name)?, Vec::new())
        }
        CatType::CreateDatabase(call) => {
            let mut properties = lowercase_options(&call.properties);
            let comment = properties.remove("comment");
            let location = properties.remove("location");
            if let Some(key) = properties.keys().next() {
                return Err(unsupported!("the database property {key}"));
            }
            Command::CreateDatabase {
                name: parse_name(&call.db_name)?,
                if_absent: call.if_not_exists,
                comment,
                location,
            }
        }
        CatType::DropDatabase(call) => Command::DropDatabase {
            name: parse_name(&call.db_name)?,
            if_exists: call.if_exists,
            cascade: call.cascade,
        },
    })
}

fn create_table(
    name: &str,
    path: &Option<String>,
    format: &Option<String>,
    comment: &Option<String>,
    schema: &Option<DataType>,
    options: &HashMap<String, String>,
) -> Result<Command> {
    let mut table = CreateTable::new(parse_name(name)?, SaveMode::Error);
    table.schema = schema.as_ref().map(types::from_message).transpose()?;
    table.format = format.clone();
    table.comment = comment.clone();
    table.options = lowercase_options(options);
    if let Some(path) = path {
        table.options.insert("path".into(), path.clone());
    }
    Ok(Command::CreateTable(Box::new(table)))
}
