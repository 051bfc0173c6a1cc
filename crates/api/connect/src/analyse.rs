//! Questions about a plan that need no rows.

use firesteel_parser::ast::Query;
use firesteel_parser::command::{ExplainMode, StorageLevel};
use firesteel_parser::parse_type_or_schema;
use firesteel_session::Request;
use firesteel_types::{Result, SPARK_VERSION};

use crate::convert::{self, incomplete, required, types};
use crate::proto::analyze_plan_request::{Analyze, explain};
use crate::proto::analyze_plan_response::{self as reply, Result as Answer};
use crate::proto::plan::OpType;
use crate::proto::{self, Plan};

fn query(run: &Request<'_>, plan: &Option<Plan>) -> Result<Query> {
    match &required::<Plan, _>(plan)?.op_type {
        Some(OpType::Root(relation)) => convert::query(run, relation),
        _ => Err(incomplete()),
    }
}

pub(crate) fn answer(run: &Request<'_>, question: &Option<Analyze>) -> Result<Answer> {
    let resolved = |plan| run.resolve(&query(run, plan)?);
    let relation = |relation: &Option<proto::Relation>| {
        run.resolve(&convert::query(run, required(relation)?)?)
    };
    let application = &run.session.application;
    Ok(match question.as_ref().ok_or_else(incomplete)? {
        Analyze::Schema(it) => Answer::Schema(reply::Schema {
            schema: Some(types::write(&resolved(&it.plan)?.schema())),
        }),
        Analyze::Explain(it) => {
            let mode = match it.explain_mode() {
                explain::ExplainMode::Unspecified | explain::ExplainMode::Simple => {
                    ExplainMode::Simple
                }
                explain::ExplainMode::Extended => ExplainMode::Extended,
                explain::ExplainMode::Codegen => ExplainMode::Codegen,
                explain::ExplainMode::Cost => ExplainMode::Cost,
                explain::ExplainMode::Formatted => ExplainMode::Formatted,
            };
            Answer::Explain(reply::Explain {
                explain_string: run.explain(&query(run, &it.plan)?, mode)?,
            })
        }
        Analyze::TreeString(it) => {
            let levels =
                it.level.filter(|level| *level > 0).map_or(usize::MAX, |level| level as usize);
            Answer::TreeString(reply::TreeString {
                tree_string: resolved(&it.plan)?.schema().tree(levels),
            })
        }
        Analyze::IsLocal(it) => {
            Answer::IsLocal(reply::IsLocal { is_local: resolved(&it.plan)?.is_local() })
        }
        Analyze::IsStreaming(it) => resolved(&it.plan)
            .map(|_| Answer::IsStreaming(reply::IsStreaming { is_streaming: false }))?,
        Analyze::InputFiles(it) => {
            Answer::InputFiles(reply::InputFiles { files: run.input_files(&resolved(&it.plan)?)? })
        }
        Analyze::SparkVersion(_) => {
            Answer::SparkVersion(reply::SparkVersion { version: SPARK_VERSION.into() })
        }
        Analyze::DdlParse(it) => Answer::DdlParse(reply::DdlParse {
            parsed: Some(types::write(&parse_type_or_schema(&it.ddl_string)?)),
        }),
        Analyze::JsonToDdl(it) => Answer::JsonToDdl(reply::JsonToDdl {
            ddl_string: firesteel_parser::parse_type_json(&it.json_string)?.ddl(),
        }),
        Analyze::SameSemantics(it) => Answer::SameSemantics(reply::SameSemantics {
            result: resolved(&it.target_plan)?.same_semantics(&resolved(&it.other_plan)?),
        }),
        Analyze::SemanticHash(it) => Answer::SemanticHash(reply::SemanticHash {
            result: resolved(&it.plan)?.semantic_hash(),
        }),
        Analyze::Persist(it) => {
            application.cache(
                &relation(&it.relation)?,
                it.storage_level.as_ref().map_or(StorageLevel::DEFAULT, convert::storage_level),
            );
            Answer::Persist(reply::Persist {})
        }
        Analyze::Unpersist(it) => {
            application.uncache(&relation(&it.relation)?);
            Answer::Unpersist(reply::Unpersist {})
        }
        Analyze::GetStorageLevel(it) => {
            let level =
                application.storage_level(&relation(&it.relation)?).unwrap_or(StorageLevel {
                    disk: false,
                    memory: false,
                    deserialized: false,
                    replicas: 1,
                });
            let (use_disk, use_memory, deserialized) =
                (level.disk, level.memory, level.deserialized);
            let level = proto::StorageLevel {
                use_disk,
                use_memory,
                use_off_heap: false,
                deserialized,
                replication: level.replicas as i32,
            };
            Answer::GetStorageLevel(reply::GetStorageLevel { storage_level: Some(level) })
        }
    })
}
