//! The Spark Connect server inside the driver, and what its protocol has no messages for.

mod frames;
mod functions;
mod lacking;

use std::collections::HashMap;
use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_connect::{Address, Client, error_metadata};
use firesteel_sql::{Application, Held, Run};
use firesteel_syntax::ast::Query;
use firesteel_syntax::{Result, Type};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use self::frames::cross;
pub use self::lacking::Lacking;
use crate::driver::{Engine, Node};

#[pyclass(frozen)]
pub struct Server(firesteel_connect::Server);

/// Its methods take encoded `Relation` messages, and give the ids under which it holds relations.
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

fn names(relation: &firesteel_sql::Relation) -> Vec<String> {
    relation.fields().into_iter().map(|field| field.name).collect()
}

#[pyfunction]
pub fn split_statements(sql: &str) -> (Vec<&str>, &str) {
    firesteel_syntax::split_statements(sql)
}

/// Each built-in function's name and family.
#[pyfunction]
pub fn sql_functions() -> Vec<(&'static str, &'static str)> {
    firesteel_sql::functions().collect()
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
        Self::start(engine, Address::Public { address, token })
    }

    #[getter]
    fn port(&self) -> Option<u16> {
        self.0.port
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
        let workers = functions::Workers {
            driver: engine.driver.clone(),
            interpreter: engine.interpreter.clone(),
        };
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
        work: impl FnOnce(&Run<'_>, Query) -> Result<T> + Send,
    ) -> PyResult<T> {
        raising(py, || self.0.with_query(Bytes::copy_from_slice(relation), work))
    }
}

#[pymethods]
impl Session {
    /// Its names are looked up whenever it is used.
    fn hold(&self, py: Python<'_>, relation: &[u8]) -> PyResult<String> {
        self.with(py, relation, |run, query| Ok(run.session.hold(Held::Query(query))))
    }

    /// Its names are looked up now. Also gives its columns.
    fn bind(&self, py: Python<'_>, relation: &[u8]) -> PyResult<(String, Vec<String>)> {
        self.with(py, relation, |run, query| {
            let relation = run.resolve(&query)?;
            let names = names(&relation);
            Ok((run.hold(relation), names))
        })
    }

    /// Checks a DataFrame that has just been made, and gives its columns.
    fn check(&self, py: Python<'_>, relation: &[u8], id: i64) -> PyResult<Vec<String>> {
        self.with(py, relation, |run, query| {
            run.note_new_frame(id);
            run.resolve(&query).map(|relation| names(&relation))
        })
    }

    fn release(&self, py: Python<'_>, id: &str) {
        py.detach(|| self.0.release(id));
    }

    /// The node's records are Arrow streams.
    fn export(&self, py: Python<'_>, relation: &[u8]) -> PyResult<Node> {
        self.with(py, relation, |run, query| {
            Ok(Node(cross(
                &run.session.application.driver,
                run.to_node(run.resolve(&query)?)?,
                true,
            )))
        })
    }

    fn adopt(&self, py: Python<'_>, node: &Node, schema: &str) -> PyResult<String> {
        let session = &self.0.session;
        let frames = cross(&session.application.driver, node.0.clone(), false);
        raising(py, || {
            session.run(&false.into(), |run| {
                Ok(session.hold(Held::Relation(
                    run.of_node(frames, Type::from_json(schema)?.fields())?.into(),
                )))
            })
        })
    }
}
