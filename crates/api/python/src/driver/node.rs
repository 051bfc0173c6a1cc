//! Adds Python datasets to the lineage graph.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::{Input, Mapping, NodeBuilder, Site, StorageLevel};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyList;

use super::{BroadcastHandle, Engine};
use crate::chunk::Encoder;
use crate::executor::{Program, Work, format};
use crate::object::own;

/// An operator's name, and the user's file and line.
pub type Place = (String, String, u32);

/// A dataset in the graph. What it has stored is freed when nothing refers to it.
#[pyclass(frozen)]
pub struct Node(pub(crate) Arc<firesteel_engine::Node>);

/// A program and what it reads.
#[derive(FromPyObject)]
pub struct Definition {
    place: Place,
    inputs: Vec<Py<Node>>,
    /// Whether it reads every pairing of two inputs' partitions, not the same one of each.
    crossed: bool,
    pickle: Option<PyBackedBytes>,
    broadcasts: Vec<Py<BroadcastHandle>>,
    barrier: bool,
    /// The RDDs whose steps the program begins with, each with its serial number.
    fused: Vec<(u64, Place)>,
}

fn site((operator, file, line): Place) -> Site {
    Site { operator: operator.into(), file: file.into(), line }
}

pub(super) fn builder(place: Place, partitions: usize) -> NodeBuilder {
    NodeBuilder::source(site(place), partitions, Err(firesteel_engine::Error::other("")))
}

impl Definition {
    pub(super) fn into_parts(self, engine: &Engine) -> (NodeBuilder, Option<Program>) {
        let parents: Vec<_> = self.inputs.iter().map(|node| node.get().0.clone()).collect();
        let across = parents[parents.len() - 1].partitions();
        let (partitions, mappings) = match self.crossed {
            true => (
                parents[0].partitions() * across,
                vec![Mapping::Divide(across), Mapping::Remainder(across)],
            ),
            false => (across, vec![Mapping::OneToOne; parents.len()]),
        };
        let program = self.pickle.map(|pickle| Program {
            interpreter: engine.interpreter.clone(),
            pickle: Bytes::copy_from_slice(&pickle),
            inputs: parents.len(),
            broadcasts: self.broadcasts.iter().map(|handle| handle.get().0.clone()).collect(),
        });
        let inputs =
            parents.into_iter().zip(mappings).map(|(it, how)| Input::Narrow(it, how)).collect();
        let fused = self.fused.into_iter().map(|(serial, place)| (serial, site(place))).collect();
        (
            NodeBuilder { inputs, fused, barrier: self.barrier, ..builder(self.place, partitions) },
            program,
        )
    }
}

impl Engine {
    pub(super) fn define(&self, builder: NodeBuilder, work: Work) -> Node {
        Node(self.driver.define(NodeBuilder { operator: work.ship(), ..builder }))
    }

    pub(super) fn define_slices(&self, place: Place, slices: Vec<Bytes>) -> Node {
        let builder = builder(place, slices.len());
        self.define(NodeBuilder { slices, ..builder }, Work::Slice)
    }
}

#[pymethods]
impl Node {
    /// A partition for each pair of neighbours in `bounds`, with those of `records`.
    #[staticmethod]
    fn slices(
        engine: &Engine,
        place: Place,
        records: &Bound<'_, PyList>,
        bounds: Vec<usize>,
    ) -> PyResult<Self> {
        let mut encoder = Encoder::default();
        let slice = |ends: &[usize]| {
            let mut chunks = Vec::new();
            for at in ends[0]..ends[1] {
                encoder.push(&own(&records.get_item(at)?));
                if encoder.len() >= crate::chunk::CHUNK_BYTES || at + 1 == ends[1] {
                    chunks.append(&mut encoder.finish()?);
                }
            }
            Ok(chunks.into())
        };
        Ok(engine.define_slices(place, bounds.windows(2).map(slice).collect::<PyResult<_>>()?))
    }

    #[staticmethod]
    fn transform(engine: &Engine, definition: Definition) -> Self {
        let (builder, program) = definition.into_parts(engine);
        engine.define(builder, program.map_or(Work::Concatenate(1), Work::Transform))
    }

    /// Both sides of a shuffle. The program's last step deals its records to the reducers.
    #[staticmethod]
    fn shuffle(engine: &Engine, definition: Definition, place: Place, reducers: usize) -> Self {
        let (map_side, program) = definition.into_parts(engine);
        let work = Work::WriteShuffle(program.expect("dealing is a step"));
        let writer = engine.define(NodeBuilder { reducers: Some(reducers), ..map_side }, work);
        let inputs = vec![Input::Shuffle(writer.0)];
        engine.define(NodeBuilder { inputs, ..builder(place, reducers) }, Work::ReadShuffle)
    }

    /// All the inputs' partitions or, if they are `aligned`, the same partition of each joined.
    #[staticmethod]
    fn union(engine: &Engine, place: Place, nodes: Vec<PyRef<'_, Self>>, aligned: bool) -> Self {
        let (mut inputs, mut end) = (Vec::new(), 0);
        for node in &nodes {
            let (start, len) = (if aligned { 0 } else { end }, node.0.partitions());
            inputs.push(Input::Narrow(node.0.clone(), Mapping::Range { start, len }));
            end = start + len;
        }
        engine.define(NodeBuilder { inputs, ..builder(place, end) }, Work::Concatenate(nodes.len()))
    }

    fn coalesce(&self, engine: &Engine, place: Place, partitions: usize) -> Self {
        let (mapping, partitions) = Mapping::neighbours(self.0.partitions(), partitions);
        let inputs = vec![Input::Narrow(self.0.clone(), mapping)];
        engine.define(NodeBuilder { inputs, ..builder(place, partitions) }, Work::Concatenate(1))
    }

    #[getter]
    fn id(&self) -> u64 {
        self.0.id()
    }

    #[getter]
    fn partitions(&self) -> usize {
        self.0.partitions()
    }

    fn describe(&self) -> String {
        self.0.to_debug_string()
    }

    fn set_name(&self, name: String) {
        self.0.set_name(name);
    }

    fn persist(&self, engine: &Engine, memory: bool, disk: bool, replicas: usize) {
        let level = StorageLevel::new(memory, disk, false).replicated(replicas);
        engine.driver.persist(&self.0, level, format());
    }

    fn unpersist(&self, engine: &Engine) {
        engine.driver.unpersist(&self.0);
    }

    /// Into `folder`, or else into the cache.
    fn checkpoint(&self, engine: &Engine, place: Place, folder: Option<PathBuf>) {
        let site = site(place);
        match folder {
            Some(folder) => engine.driver.checkpoint(&self.0, site, format(), &folder),
            None => engine.driver.checkpoint_locally(&self.0, site, format()),
        }
    }

    #[getter]
    fn is_checkpointed(&self) -> bool {
        self.0.is_checkpointed()
    }

    #[getter]
    fn is_locally_checkpointed(&self) -> bool {
        self.0.is_locally_checkpointed()
    }

    #[getter]
    fn checkpoint_path(&self) -> Option<String> {
        self.0.checkpoint_path().as_deref().map(firesteel_files::uri)
    }

    fn discard_shuffles(&self, engine: &Engine) {
        engine.driver.discard_shuffles(&self.0);
    }

    /// A partition for each split of the files, or with `whole` for each group of them. Its one
    /// record says what to read.
    #[staticmethod]
    fn files(
        engine: &Engine,
        place: Place,
        paths: PathBuf,
        least: usize,
        whole: bool,
    ) -> PyResult<Self> {
        let (slices, (hosts, sizes)): (Vec<_>, (_, _)) =
            super::files::slices(engine, &paths, least, whole)?.into_iter().unzip();
        let builder = builder(place, slices.len()).near(hosts);
        Ok(engine.define(NodeBuilder { slices, sizes, ..builder }, Work::Slice))
    }
}
