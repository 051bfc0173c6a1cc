//! Puts a query's Python functions in the graph, as programs of the RDD API's workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::{
    Computed, Driver, Error, Input, Mapping, Node, NodeBuilder, Operator, Result, Scope, Shipped,
    Site,
};
use firesteel_parser::ast::PythonFunction;
use firesteel_session::{Frames, PythonCall};
use firesteel_types::{Field, Type, runtime};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::bypass::Bypass;
use super::frames::{from_python, open_frames, to_python};
use crate::executor::{Feed, Interpreter, Program};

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
        check_python_version(&call.function)?;
        for fused in &call.fused {
            check_python_version(&fused.call.function)?;
        }
        let bypassing_columns = if call.is_scalar() { kept } else { 0 };
        let sent_types = &types[bypassing_columns..];
        let pickle = pickle_program(call, sent_types, kept - bypassing_columns, settings);
        let program = Program {
            interpreter: self.interpreter.clone(),
            pickle: pickle.map_err(Error::other)?,
            inputs: 1,
            broadcasts: Vec::new(),
        };
        let operator = CallPython { program, bypassing_columns };
        let operator = Shipped::<dyn Operator>::new(operator, |operator| Arc::new(operator));
        let builder = NodeBuilder::source(Site::here("Python"), input.partitions(), operator);
        let inputs = vec![Input::Narrow(input.clone(), Mapping::OneToOne)];
        Ok(self.driver.define(NodeBuilder { inputs, barrier: call.is_barrier, ..builder }))
    }
}

/// Sends a query's frames through a program in the task's worker.
#[derive(Serialize, Deserialize)]
struct CallPython {
    program: Program,
    /// How many of the first columns stay in the executor, and rejoin the results there.
    bypassing_columns: usize,
}

impl Operator for CallPython {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        let call = |frames: Frames| -> Result<Frames> {
            let results = self.program.start_reading(scope, vec![to_python(frames)])?;
            Ok(from_python(Feed::Held(results)))
        };
        let input = open_frames(scope)?;
        let output = match self.bypassing_columns {
            0 => call(input)?,
            columns => Bypass::around(scope.task(), input, columns, call)?,
        };
        Ok(Computed::Records(Box::new(output)))
    }
}

/// The worker's program. It gets columns of `types`, and passes on the first `kept` of them.
fn pickle_program(
    call: &PythonCall,
    types: &[Type],
    kept: usize,
    settings: BTreeMap<String, String>,
) -> PyResult<Bytes> {
    let calls = call.with_argument_positions(types.len());
    let result_types = calls.iter().map(|(call, _)| &call.function.returns);
    let all_types: Vec<&Type> = types.iter().chain(result_types).collect();
    let mut described = Vec::new();
    for (call, positions) in &calls {
        let field = |(number, position): (usize, &usize)| {
            Field::new(format!("_{number}"), all_types[*position].clone(), true)
        };
        let schema = Type::record(positions.iter().enumerate().map(field));
        let function = &call.function;
        // These are the fields of `_calls.Call`, in order.
        described.push((
            &*function.pickle,
            function.convention,
            call.shape.name(),
            positions,
            (schema.to_json(), function.returns.to_json()),
            kept,
            call.keys,
            &call.keywords,
            &call.names,
        ));
    }
    Python::attach(|py| {
        let program = py.import("firesteel.sql._calls")?.getattr("program")?;
        Ok(program.call1((settings, described))?.extract::<Vec<u8>>()?.into())
    })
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
