//! Arrow streams as Python records of type `bytes`, and back.

use std::sync::Arc;

use firesteel_engine::{
    Computed, Driver, Input, Mapping, Node, NodeBuilder, Operator, Result, Scope, Shipped, Site,
};
use firesteel_session::{Frames, to_engine_error};
use firesteel_types::OrFail;

use crate::chunk::{of_bytes, to_bytes};
use crate::executor::Feed;

/// With whether it goes to Python.
struct Crossing(bool);

pub(super) fn cross(driver: &Driver, input: Arc<Node>, to_python: bool) -> Arc<Node> {
    let operator =
        Shipped::<dyn Operator>::new(to_python, |to_python| Arc::new(Crossing(to_python)));
    let builder = NodeBuilder::source(Site::here("Arrow"), input.partitions(), operator);
    driver.define(NodeBuilder { inputs: vec![Input::Narrow(input, Mapping::OneToOne)], ..builder })
}

impl Operator for Crossing {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        if self.0 {
            let frames: Frames =
                *scope.open(0, scope.partition())?.downcast().expect("the query was exported");
            let chunks = frames.map(|frame| {
                frame.map(|it| of_bytes(&it)).map_err(|error| to_engine_error(&error))
            });
            return Ok(Computed::Records(Box::new(Feed::Computed(Box::new(chunks)))));
        }
        let frames =
            Feed::open(scope, 0, scope.partition())?.into_chunks().flat_map(
                |chunks| match chunks {
                    Ok(chunks) => to_bytes(&chunks).into_iter().map(Ok).collect(),
                    Err(error) => vec![Err(error).or_fail()],
                },
            );
        Ok(Computed::Records(Box::new(Box::new(frames) as Frames)))
    }
}
