//! A Python function for queries to be planned with. There is no interpreter here to run it.

use std::sync::Arc;

use firesteel_parser::ast::PythonFunction;
use firesteel_types::Type;

/// `udf(…)`, a scalar UDF that gives a `BIGINT`.
pub fn scalar_udf() -> Arc<PythonFunction> {
    Arc::new(PythonFunction {
        name: "udf".into(),
        pickle: Default::default(),
        python_version: String::new(),
        convention: 100,
        returns: Type::Long,
        is_deterministic: true,
    })
}
