//! Arrow streams as Python records of type `bytes`, and back.

use std::sync::Arc;

use firesteel_engine::{
    Computed, Driver, Input, Mapping, Node, NodeBuilder, Operator, Result, Scope, Shipped, Site,
};
use firesteel_session::{Frames, to_engine_error};
use firesteel_types::OrFail;
use serde::{Deserialize, Serialize};

use crate::chunk::{of_bytes, to_bytes};
use crate::executor::Feed;

/// The operator between a query's nodes, whose records are [`Frames`], and an RDD's.
#[derive(Serialize, Deserialize)]
pub(super) enum Crossing {
    ToPython,
    FromPython,
}

impl Crossing {
    pub(super) fn define_over(self, input: Arc<Node>, driver: &Driver) -> Arc<Node> {
        let operator = Shipped::<dyn Operator>::new(self, |crossing| Arc::new(crossing));
        let builder = NodeBuilder::source(Site::here("Arrow"), input.partitions(), operator);
        let inputs = vec![Input::Narrow(input, Mapping::OneToOne)];
        driver.define(NodeBuilder { inputs, ..builder })
    }
}

impl Operator for Crossing {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        Ok(Computed::Records(match self {
            Self::ToPython => Box::new(to_python(open_frames(scope)?)),
            Self::FromPython => Box::new(from_python(Feed::open(scope, 0, scope.partition())?)),
        }))
    }
}

/// The task's partition of the only input, which is a query's.
pub(super) fn open_frames(scope: &Scope) -> Result<Frames> {
    Ok(*scope.open(0, scope.partition())?.downcast().expect("the query was exported"))
}

pub(super) fn to_python(frames: Frames) -> Feed {
    let chunks = frames.map(|frame| match frame {
        Ok(stream) => Ok(of_bytes(&stream)),
        Err(error) => Err(to_engine_error(&error)),
    });
    Feed::Computed(Box::new(chunks))
}

pub(super) fn from_python(records: Feed) -> Frames {
    Box::new(records.into_chunks().flat_map(|chunks| match chunks {
        Ok(chunks) => to_bytes(&chunks).into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error).or_fail()],
    }))
}
