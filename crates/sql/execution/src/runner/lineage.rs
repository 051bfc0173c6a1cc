//! Turns physical plans into nodes of the engine's lineage graph, one for each operator.

use std::cell::Cell;
use std::sync::Arc;

use firesteel_engine::events::MeterId;
use firesteel_engine::{Input, Node, NodeBuilder, Site};
use firesteel_types::{Origin, Result, with_stack};

use super::observe::start_observing;
use crate::QueryContext;
use crate::operators::exchange::{
    AwaitShuffle, FetchBucket, Partitioner, ShuffleSizeCounter, ShuffleWrite,
};
use crate::operators::{PhysicalOperator, Wiring};
use crate::physical::{Label, PhysicalPlan, Stage, StageOutput, Work};

/// A task looks its meters up in a list, so a query of thousands of operators meters only some.
const MAX_METERS: usize = 2000;

pub(super) struct Lineage<'a> {
    pub(super) context: &'a dyn QueryContext,
    meters: Cell<usize>,
}

/// The nodes of a shuffle stage.
pub(super) struct ShuffleNodes {
    /// An action that runs the map side.
    pub(super) action: Arc<Node>,
    /// A node whose partitions are the buckets.
    pub(super) buckets: Arc<Node>,
    pub(super) size_counter: Arc<ShuffleSizeCounter>,
}

impl<'a> Lineage<'a> {
    pub(super) fn new(context: &'a dyn QueryContext) -> Self {
        Self { context, meters: Cell::new(0) }
    }

    /// The node that computes `plan`. It is defined the first time that it is asked for.
    pub(super) fn node_of(&self, plan: &PhysicalPlan) -> Result<Arc<Node>> {
        if let Some(node) = plan.node.get() {
            return Ok(node.clone());
        }
        let node = with_stack(|| self.define(plan))?;
        Ok(plan.node.get_or_init(|| node).clone())
    }

    fn define(&self, plan: &PhysicalPlan) -> Result<Arc<Node>> {
        match &plan.work {
            Work::Operator(operator) => self.define_operator(plan, &**operator),
            Work::Observe(observation) => self.define_operator(
                plan,
                &start_observing(self.context, observation, &plan.inputs[0].0),
            ),
            Work::Existing(node) => Ok(node.clone()),
            Work::Buckets(stage) => match stage.output.get() {
                Some(StageOutput::Shuffle { buckets, .. }) => Ok(buckets.clone()),
                _ => unreachable!("a shuffle is read only once it has run"),
            },
            Work::Python { call, kept } => {
                let (frames, _) = &plan.inputs[0];
                let types: Vec<_> = frames.columns.iter().map(|column| column.ty.clone()).collect();
                self.context.call_python(&self.node_of(frames)?, call, &types, *kept)
            }
            Work::Write | Work::Unplanned => unreachable!("it is not a dataset"),
        }
    }

    fn define_operator(
        &self,
        plan: &PhysicalPlan,
        operator: &dyn PhysicalOperator,
    ) -> Result<Arc<Node>> {
        let mut inputs = Vec::new();
        for (input, mapping) in &plan.inputs {
            inputs.push(Input::Narrow(self.node_of(input)?, mapping.clone()));
        }
        let is_shown = !matches!(plan.description.label, Label::Hidden);
        let meter = if is_shown { self.start_meter(&plan.meter) } else { None };
        let wiring =
            Wiring { projection: plan.projection.clone(), meter, origin: plan.origin.clone() };
        let builder = NodeBuilder {
            inputs,
            slices: plan.splits.iter().map(|split| split.description.clone()).collect(),
            sizes: plan.splits.iter().map(|split| split.size_bytes).collect(),
            ..NodeBuilder::source(
                site(operator, &plan.origin),
                plan.partitions(),
                operator.ship(wiring),
            )
        };
        let hosts = plan.splits.iter().map(|split| split.preferred_hosts.clone()).collect();
        Ok(self.context.driver().define(builder.near(hosts)))
    }

    /// Gives an operator or a stage a meter, unless the query has too many.
    pub(super) fn start_meter(&self, slot: &std::cell::OnceCell<MeterId>) -> Option<MeterId> {
        let started = self.meters.replace(self.meters.get() + 1);
        (started < MAX_METERS).then(|| *slot.get_or_init(|| self.context.driver().new_meter()))
    }

    /// A new node that runs `operator` on each partition of `input`.
    pub(super) fn define_over(
        &self,
        input: &PhysicalPlan,
        operator: &dyn PhysicalOperator,
    ) -> Result<Arc<Node>> {
        Ok(self.context.driver().define(self.builder_over(input, operator, None)?))
    }

    pub(super) fn builder_over(
        &self,
        input: &PhysicalPlan,
        operator: &dyn PhysicalOperator,
        meter: Option<MeterId>,
    ) -> Result<NodeBuilder> {
        Ok(builder_after(&self.node_of(input)?, operator, &input.origin, meter))
    }

    pub(super) fn define_shuffle(
        &self,
        stage: &Stage,
        partitioner: &Partitioner,
        buckets: usize,
    ) -> Result<ShuffleNodes> {
        let driver = self.context.driver();
        let (size_counter, counter_id) = ShuffleSizeCounter::register(driver, buckets);
        let write = ShuffleWrite { partitioner: partitioner.clone(), size_counter: counter_id };
        let builder = builder_after(
            &self.node_of(&stage.plan)?,
            &write,
            &stage.origin,
            self.start_meter(&stage.meter),
        );
        let writer = driver.define(NodeBuilder { reducers: Some(buckets), ..builder });

        let reader = |operator: &dyn PhysicalOperator| {
            let builder = NodeBuilder::source(
                site(operator, &stage.origin),
                buckets,
                operator.ship(Wiring::default()),
            );
            driver.define(NodeBuilder { inputs: vec![Input::Shuffle(writer.clone())], ..builder })
        };
        Ok(ShuffleNodes {
            action: reader(&AwaitShuffle),
            buckets: reader(&FetchBucket),
            size_counter,
        })
    }
}

pub(super) fn builder_after(
    input: &Arc<Node>,
    operator: &dyn PhysicalOperator,
    origin: &Origin,
    meter: Option<MeterId>,
) -> NodeBuilder {
    let wiring = Wiring { projection: None, meter, origin: origin.clone() };
    NodeBuilder::after(input, site(operator, origin), operator.ship(wiring))
}

/// The engine shows a node as its operator's name at the user's line.
fn site(operator: &dyn PhysicalOperator, origin: &Origin) -> Site {
    let (file, line) = match origin.site() {
        Some(site) => (site.file.clone().into(), site.line),
        None => ("SQL".into(), 0),
    };
    Site { operator: operator.name().into(), file, line }
}
