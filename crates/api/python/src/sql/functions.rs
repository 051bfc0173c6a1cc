//! Puts a query's Python functions in the graph, as programs of the RDD API's workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::{Driver, Error, Input, Mapping, Node, NodeBuilder, Result, Site};
use firesteel_parser::ast::PythonFunction;
use firesteel_session::PythonCall;
use firesteel_types::{Field, Type, runtime};
use pyo3::prelude::*;

use super::frames::cross;
use crate::executor::{Interpreter, Program, Work};

pub(super) struct Workers {
    pub(super) driver: Driver,
    pub(super) interpreter: Arc<Interpreter>,
}

impl firesteel_session::Interpreter for Workers {
    fn call(
        &self,
        input: &Arc<Node>,
        call: &PythonCall,
        types: &[Type],
        kept: usize,
        settings: BTreeMap<String, String>,
    ) -> Result<Arc<Node>> {
        let (function, schema) = (
            &call.function,
            Type::record(
                types
                    .iter()
                    .zip(0..)
                    .map(|(ty, at)| Field::new(format!("_{at}"), ty.clone(), true)),
            ),
        );
        check_python_version(function)?;
        let pickle = Python::attach(|py| {
            let types = (schema.to_json(), function.returns.to_json());
            let fields = (
                settings,
                &*function.pickle,
                function.convention,
                call.shape.name(),
                types,
                kept,
                call.keys,
                &call.keywords,
                &call.names,
            );
            py.import("firesteel.sql._calls")?.call_method1("program", fields)?.extract::<Vec<u8>>()
        });
        let pickle = Bytes::from(pickle.map_err(Error::other)?);
        let work = Work::Transform(Program {
            interpreter: self.interpreter.clone(),
            pickle,
            inputs: 1,
            broadcasts: Vec::new(),
        });
        let inputs =
            vec![Input::Narrow(cross(&self.driver, input.clone(), true), Mapping::OneToOne)];
        let builder = NodeBuilder::source(Site::here("Python"), input.partitions(), work.ship());
        Ok(cross(
            &self.driver,
            self.driver.define(NodeBuilder { inputs, barrier: call.is_barrier, ..builder }),
            false,
        ))
    }
}

/// A pickled function holds bytecode, which would crash a worker of another minor version.
fn check_python_version(function: &PythonFunction) -> Result<()> {
    let own = Python::attach(|py| {
        let version = py.version_info();
        format!("{}.{}", version.major, version.minor)
    });
    let PythonFunction { name, python_version, .. } = function;
    if *python_version == own {
        return Ok(());
    }
    Err(Error::other(runtime!(
        "PYTHON_VERSION_MISMATCH",
        "The function `{name}` comes from a client with Python {python_version}, and the server's workers have Python {own}. Run the client with Python {own}."
    )))
}
