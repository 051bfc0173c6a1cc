//! Functions that are not in the registry, because they ask about the session or the query.

use firesteel_functions::{Expr, registry};
use firesteel_parser::ast::{self, Call};
use firesteel_types::{Error, Result, Type, analysis, nearest, quote, quote_all, unsupported};

use super::{ExprContext, Resolved, names, texts};
use crate::{Resolver, Scope};

/// Their names, to suggest for one that is misspelt.
const SPECIAL_FUNCTIONS: [&str; 11] = [
    "current_database",
    "current_schema",
    "current_catalog",
    "current_path",
    "current_user",
    "session_user",
    "user",
    "input_file_name",
    "input_file_block_start",
    "input_file_block_length",
    "grouping_id",
];

/// How the names of the functions that Spark has and Firesteel lacks begin.
const MISSING_PREFIXES: &str = "st_ hll_ kll_ theta_ tuple_ approx_top_k count_min_sketch \
    histogram_numeric session_window collat java_method reflect try_reflect from_avro to_avro \
    schema_of_avro from_protobuf to_protobuf time_ to_time make_time try_to_time current_time \
    counter_diff unwrap_udt timestamp_nanos unix_nanos sql_keywords";

/// The refusal of a name that is not in the registry, if Spark has a function of that name.
pub fn missing_function(name: &str) -> Option<Error> {
    let is_missing = MISSING_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix));
    is_missing.then(|| unsupported!("the function {name}"))
}

impl Resolver<'_> {
    /// `name` is the call's, in lower case.
    pub(super) fn special_call(
        &mut self,
        context: &mut ExprContext<'_>,
        name: &str,
        call: &Call,
    ) -> Result<Resolved> {
        let of_file = |field: &str, otherwise: Expr| {
            self.file_metadata(context.scope, name, field, otherwise)
        };
        let unknown_offset = || Expr::literal(-1, Type::Long);
        let (catalog, namespace) = self.session.current_namespace();
        let expr = match name {
            "grouping" | "grouping_id" => return self.grouping_function(context, name, call),
            "case" if call.args.len() > 2 => return self.simple_case(context, &call.args),
            "current_database" | "current_schema" => Expr::text(&namespace.join(".")),
            "current_catalog" => Expr::text(&catalog),
            "current_path" => Expr::text(&format!(
                "system.builtin,system.session,{catalog}.{}",
                namespace.join(".")
            )),
            "current_user" | "session_user" | "user" => Expr::text(self.session.user()),
            "input_file_name" => {
                let path = of_file("file_path", Expr::text(""))?;
                self.builder.expand("coalesce(replace(a, 'file:/', 'file:///'), '')", &[path])?
            }
            "input_file_block_start" => of_file("file_block_start", unknown_offset())?,
            "input_file_block_length" => of_file("file_block_length", unknown_offset())?,
            _ => {
                return Err(
                    missing_function(name).unwrap_or_else(|| self.unknown_function(name, call))
                );
            }
        };
        Ok(Resolved::new(expr, names::call(name, &[], false)))
    }

    /// `CASE subject WHEN …`, which the parser gives as a call of the subject and the branches.
    fn simple_case(
        &mut self,
        context: &mut ExprContext<'_>,
        parts: &[ast::Expr],
    ) -> Result<Resolved> {
        let parts =
            parts.iter().map(|part| self.expr(context, part)).collect::<Result<Vec<_>>>()?;
        let text = names::simple_case(&texts(&parts));
        let values = parts.into_iter().map(|part| part.expr).collect();
        Ok(Resolved::new(self.builder.simple_case("=", values)?, text))
    }

    /// A field of `_metadata`, or `otherwise` if the rows come from no file.
    fn file_metadata(
        &self,
        scope: &Scope,
        function: &str,
        field: &str,
        otherwise: Expr,
    ) -> Result<Expr> {
        let mut sources = scope.hidden().filter(|column| column.is_file_metadata());
        match (sources.next(), sources.next()) {
            (None, _) => Ok(otherwise),
            (Some(metadata), None) => self.builder.extract(metadata.expr(), Expr::text(field)),
            (Some(_), Some(_)) => Err(analysis!(
                "MULTI_SOURCES_UNSUPPORTED_FOR_EXPRESSION",
                "`{function}` must come before files are joined."
            )),
        }
    }

    fn unknown_function(&self, name: &str, call: &Call) -> Error {
        let built_in = registry::functions().map(|(name, _)| name).chain(SPECIAL_FUNCTIONS);
        let known = built_in.map(str::to_owned).chain(self.session.python_function_names());
        let (catalog, namespace) = self.session.current_namespace();
        let database = quote_all(&[vec![catalog], namespace].concat());
        let path = format!("[`system`.`builtin`, `system`.`session`, {database}]");
        analysis!(
            "UNRESOLVED_ROUTINE",
            "There is no function called `{}`.{}",
            call.name,
            nearest(name, known)
        )
        .with("routineName", quote(&call.name))
        .with("searchPath", path)
    }
}
