//! The `AnalyzePlan` call: questions about a plan that need none of its rows, and `persist`.

use firesteel_parser::ast::Query;
use firesteel_parser::command::{ExplainMode, StorageLevel};
use firesteel_parser::{parse_type_json, parse_type_or_schema};
use firesteel_session::{Relation, Request};
use firesteel_types::{Result, SPARK_VERSION};

use crate::convert::{self, missing_field, required, types};
use crate::proto::analyze_plan_request::{Analyze, explain};
use crate::proto::analyze_plan_response::{self as reply, Result as Answer};
use crate::proto::plan::OpType;
use crate::proto::{self, Plan};

pub(crate) fn answer(request: &Request<'_>, question: &Option<Analyze>) -> Result<Answer> {
    let application = &request.session.application;
    Ok(match required(question)? {
        Analyze::Schema(asked) => {
            let schema = resolve_plan(request, &asked.plan)?.schema();
            Answer::Schema(reply::Schema { schema: Some(types::to_message(&schema)) })
        }
        Analyze::Explain(asked) => {
            let query = query_of(request, &asked.plan)?;
            let explain_string = request.explain(&query, explain_mode(asked.explain_mode()))?;
            Answer::Explain(reply::Explain { explain_string })
        }
        Analyze::TreeString(asked) => {
            let levels = match asked.level {
                Some(levels @ 1..) => levels as usize,
                _ => usize::MAX,
            };
            let tree_string = resolve_plan(request, &asked.plan)?.schema().tree(levels);
            Answer::TreeString(reply::TreeString { tree_string })
        }
        Analyze::IsLocal(asked) => {
            let is_local = resolve_plan(request, &asked.plan)?.is_local();
            Answer::IsLocal(reply::IsLocal { is_local })
        }
        Analyze::IsStreaming(asked) => {
            // Nothing is a stream, but a plan that is not valid must still raise its error.
            resolve_plan(request, &asked.plan)?;
            Answer::IsStreaming(reply::IsStreaming { is_streaming: false })
        }
        Analyze::InputFiles(asked) => {
            let files = request.input_files(&resolve_plan(request, &asked.plan)?)?;
            Answer::InputFiles(reply::InputFiles { files })
        }
        Analyze::SparkVersion(_) => {
            Answer::SparkVersion(reply::SparkVersion { version: SPARK_VERSION.into() })
        }
        Analyze::DdlParse(asked) => {
            let ty = parse_type_or_schema(&asked.ddl_string)?;
            Answer::DdlParse(reply::DdlParse { parsed: Some(types::to_message(&ty)) })
        }
        Analyze::JsonToDdl(asked) => {
            let ddl_string = parse_type_json(&asked.json_string)?.ddl();
            Answer::JsonToDdl(reply::JsonToDdl { ddl_string })
        }
        Analyze::SameSemantics(asked) => {
            let target = resolve_plan(request, &asked.target_plan)?;
            let other = resolve_plan(request, &asked.other_plan)?;
            Answer::SameSemantics(reply::SameSemantics { result: target.same_semantics(&other) })
        }
        Analyze::SemanticHash(asked) => {
            let result = resolve_plan(request, &asked.plan)?.semantic_hash();
            Answer::SemanticHash(reply::SemanticHash { result })
        }
        Analyze::Persist(asked) => {
            let relation = convert::resolve(request, required(&asked.relation)?)?;
            let level = asked.storage_level.as_ref().map(convert::storage_level);
            application.cache(&relation, level.unwrap_or(StorageLevel::DEFAULT));
            Answer::Persist(reply::Persist {})
        }
        Analyze::Unpersist(asked) => {
            application.uncache(&convert::resolve(request, required(&asked.relation)?)?);
            Answer::Unpersist(reply::Unpersist {})
        }
        Analyze::GetStorageLevel(asked) => {
            let relation = convert::resolve(request, required(&asked.relation)?)?;
            let level = application.storage_level(&relation).unwrap_or(StorageLevel::NONE);
            let storage_level = Some(storage_level_message(level));
            Answer::GetStorageLevel(reply::GetStorageLevel { storage_level })
        }
    })
}

fn query_of(request: &Request<'_>, plan: &Option<Plan>) -> Result<Query> {
    match &required(plan)?.op_type {
        Some(OpType::Root(relation)) => convert::query(request, relation),
        _ => Err(missing_field()),
    }
}

fn resolve_plan(request: &Request<'_>, plan: &Option<Plan>) -> Result<Relation> {
    request.resolve(&query_of(request, plan)?)
}

fn explain_mode(mode: explain::ExplainMode) -> ExplainMode {
    match mode {
        explain::ExplainMode::Unspecified | explain::ExplainMode::Simple => ExplainMode::Simple,
        explain::ExplainMode::Extended => ExplainMode::Extended,
        explain::ExplainMode::Codegen => ExplainMode::Codegen,
        explain::ExplainMode::Cost => ExplainMode::Cost,
        explain::ExplainMode::Formatted => ExplainMode::Formatted,
    }
}

fn storage_level_message(level: StorageLevel) -> proto::StorageLevel {
    proto::StorageLevel {
        use_disk: level.disk,
        use_memory: level.memory,
        use_off_heap: false,
        deserialized: level.deserialized,
        replication: level.replicas as i32,
    }
}
