//! The Spark Connect server inside the driver, and what its protocol has no messages for.

mod bypass;
mod frames;
mod functions;
mod lacking;

use std::collections::HashMap;
use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_connect::{Address, Client, Endpoint, error_metadata};
use firesteel_parser::ast::Query;
use firesteel_session::{Application, Request};
use firesteel_types::Result;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use self::frames::Crossing;
pub use self::lacking::Lacking;
use crate::driver::{Engine, Node};
use crate::executor::Interpreter;

#[pyclass(frozen)]
pub struct Server(firesteel_connect::Server);

/// Its methods take encoded `Relation` messages.
#[pyclass(frozen)]
pub struct Session(Arc<Client>);

fn raising<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).or_else(|error| {
        let details: (String, HashMap<_, _>) = (error.to_string(), error_metadata(&error));
        Err(PyErr::from_value(
            py.import("firesteel.sql._client")?.call_method1("exception", details)?,
        ))
    })
}

#[pyfunction]
pub fn split_statements(sql: &str) -> (Vec<&str>, &str) {
    firesteel_parser::split_statements(sql)
}

/// Each built-in function's name and family.
#[pyfunction]
pub fn sql_functions() -> Vec<(&'static str, &'static str)> {
    firesteel_session::functions().collect()
}

#[pymethods]
impl Server {
    #[staticmethod]
    fn private(engine: &Engine, socket: PathBuf) -> PyResult<Self> {
        Self::start(engine, Address::Private(socket))
    }

    #[staticmethod]
    fn public(engine: &Engine, host: &str, port: u16, token: String) -> PyResult<Self> {
        let address = (host, port)
            .to_socket_addrs()?
            .next()
            .ok_or_else(|| PyValueError::new_err(format!("{host} has no address")))?;
        Self::start(engine, Address::Public { address, host: host.to_owned(), token })
    }

    /// A public server's host, its port, whether it has TLS, and any certificate to trust.
    fn endpoint(&self) -> PyResult<(String, u16, bool, Option<PathBuf>)> {
        let Endpoint { host, port, has_tls, file_to_trust } =
            self.0.endpoint.clone().ok_or_else(|| PyValueError::new_err("it is private"))?;
        Ok((host, port, has_tls, file_to_trust))
    }

    fn session(&self, user: &str, id: &str) -> Session {
        Session(self.0.client(user, id))
    }

    fn stop(&self, py: Python<'_>) {
        py.detach(|| self.0.stop());
    }
}

impl Server {
    fn start(engine: &Engine, address: Address) -> PyResult<Self> {
        let interpreter = Interpreter { is_for_query: true, ..(*engine.interpreter).clone() };
        let workers =
            functions::Workers { driver: engine.driver.clone(), interpreter: interpreter.into() };
        Ok(Self(firesteel_connect::Server::start(
            Application::new(engine.driver.clone(), Some(Box::new(workers))),
            address,
        )?))
    }
}

impl Session {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        relation: &[u8],
        work: impl FnOnce(&Request<'_>, Query) -> Result<T> + Send,
    ) -> PyResult<T> {
        raising(py, || self.0.with_query(Bytes::copy_from_slice(relation), work))
    }
}

#[pymethods]
impl Session {
    /// Resolves a new DataFrame, which the session then holds under `id`.
    fn resolve_frame(&self, py: Python<'_>, id: i64, relation: &[u8]) -> PyResult<()> {
        self.with(py, relation, |run, query| run.resolve_frame(id, &query))
    }

    fn frame_has_column(&self, id: i64, name: &str) -> bool {
        self.0.session.frame_has_column(id, name)
    }

    /// A setting's value or its default, as `spark.conf.get` would give it.
    fn setting(&self, key: &str) -> Option<String> {
        self.0.session.setting(key)
    }

    fn forget_frame(&self, py: Python<'_>, id: i64) {
        py.detach(|| self.0.session.forget_frame(id));
    }

    fn release(&self, py: Python<'_>, id: &str) {
        py.detach(|| self.0.release(id));
    }

    /// The node's records are Arrow streams.
    fn export(&self, py: Python<'_>, relation: &[u8]) -> PyResult<Node> {
        self.with(py, relation, |run, query| {
            let frames = run.to_node(run.resolve(&query)?)?;
            Ok(Node(Crossing::ToPython.define_over(frames, &run.session.application.driver)))
        })
    }

    fn adopt(&self, py: Python<'_>, node: &Node, schema: &str) -> PyResult<String> {
        let session = &self.0.session;
        let frames = Crossing::FromPython.define_over(node.0.clone(), &session.application.driver);
        raising(py, || {
            session.run(&false.into(), |run| {
                Ok(session.hold(
                    run.of_node(frames, firesteel_parser::parse_type_json(schema)?.fields())?
                        .into(),
                ))
            })
        })
    }
}
