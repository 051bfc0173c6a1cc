//! Plans the logical operators that leave little to choose, and passes the others on.

use std::rc::Rc;

use firesteel_engine::Mapping;
use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{Operator, Partitioning, PythonCall, SortKey, Write, ids};

use super::graph::QueryNode;
use super::sorts::sorted;
use super::{PhysicalPlanner, Planned, is_true};
use crate::operators::filter::Filter;
use crate::operators::interchange::{Export, Import};
use crate::operators::limit::Limit;
use crate::operators::parse::Parse;
use crate::operators::positions_of;
use crate::operators::project::{Expand, Project};
use crate::operators::sample::Sample;
use crate::operators::union::Concatenate;
use crate::operators::unnest::Unnest;
use crate::physical::{Label, PhysicalPlan, Work};

impl PhysicalPlanner<'_> {
    pub(super) fn plan_operator(
        &mut self,
        node: &QueryNode,
        op: &Operator,
    ) -> Planned<PhysicalPlan> {
        if matches!(op, Operator::Aggregate { keys, calls } if keys.is_empty() && calls.is_empty())
        {
            // Nothing is asked of the input, and there is one row whatever it has.
            return Ok(PhysicalPlan::local(
                &[vec![firesteel_tables::batches::new_batch(Vec::new(), 1)]],
                Vec::new(),
            )?);
        }
        let inputs = self.plan_inputs(node);
        let op = self.fill_placeholders(op);
        let (inputs, op) = (inputs?, op?);
        let defined: Vec<Attribute> = op.defined().into_iter().cloned().collect();
        let as_in_logical_plan = || Label::Text(op.to_string());
        let Some(input) = inputs.first() else { return self.plan_source(node, &op) };

        Ok(match &*op {
            Operator::Project(computed) => project(input, computed.clone(), &node.columns),
            Operator::Filter(conditions) => filter(input, conditions, &node.columns),
            Operator::Expand { rows, .. } => {
                let expand = Expand { copies: rows.clone(), input: input.columns.clone() };
                // A batch's copies come one after another, so the rows are no longer in order.
                PhysicalPlan {
                    ordering: Vec::new(),
                    ..PhysicalPlan::extending(input, expand, &defined)
                }
            }
            Operator::Unnest { list, keeps_empty, .. } => {
                let repeated = wanted_of(input, node);
                let list = positions_of([list], &input.columns)[0];
                let unnest = Unnest {
                    list,
                    repeated: input.positions(&repeated),
                    keeps_empty: *keeps_empty,
                };
                replacing_columns(input, unnest, [repeated, defined].concat())
                    .labelled(as_in_logical_plan())
            }
            Operator::Sample(sample) => PhysicalPlan::extending(input, Sample(*sample), &[]),
            Operator::Observe(observation) => {
                PhysicalPlan::extending(input, Work::Observe(observation.clone()), &[])
                    .labelled(as_in_logical_plan())
            }
            Operator::Parse { parser, text, .. } => {
                let parse =
                    Parse { parser: parser.clone(), text: positions_of([text], &input.columns)[0] };
                PhysicalPlan::over(input, parse, defined).labelled(as_in_logical_plan())
            }
            Operator::Python { call, arguments, keeps_input, .. } => {
                let kept = if *keeps_input { wanted_of(input, node) } else { Vec::new() };
                python(input, call, kept, arguments, defined, node).labelled(as_in_logical_plan())
            }
            Operator::Coalesce(count) => {
                let (mapping, partitions) = Mapping::neighbours(input.partitions(), *count);
                let partitioning =
                    Partitioning { count: partitions, layout: None, ..input.partitioning.clone() };
                PhysicalPlan { partitioning, ..regrouped(input, mapping, partitions) }
                    .labelled(as_in_logical_plan())
            }
            Operator::Union { output, sources } => {
                let parts = inputs
                    .iter()
                    .zip(sources)
                    .map(|(input, columns)| PhysicalPlan::select(input, columns));
                union(parts.collect(), output)
            }
            Operator::Window(window) => self.plan_window(node, window, &defined)?,
            Operator::Aggregate { keys, calls } => self.plan_aggregate(node, keys, calls)?,
            Operator::Sort { keys, is_global } => self.plan_sort(node, keys, *is_global)?,
            Operator::Limit { skip, count } => {
                self.plan_limit(node, Limit { offset: *skip, count: *count })?
            }
            Operator::Repartition { count, distribution } => {
                self.plan_repartition(node, *count, distribution)?
            }
            Operator::Write(write) => self.plan_write(node, write)?.labelled(as_in_logical_plan()),
            other => unreachable!("the query graph has no node for {other}"),
        })
    }

    /// Arranges the rows as the table needs them. The runner supplies the writer, since only a
    /// query that runs has a transaction.
    fn plan_write(&mut self, node: &QueryNode, write: &Write) -> Planned<PhysicalPlan> {
        let layout = write.target.layout();
        let column = |position: &usize| write.columns[*position].clone();
        let clustered_by: Vec<Attribute> = layout.clustered_by.iter().map(column).collect();
        let input = match clustered_by[..] {
            [] => self.plan(node.inputs[0])?,
            _ => self.clustered_input(node, &clustered_by)?,
        };
        let order: Vec<SortKey> =
            layout.sorted_by.iter().map(column).map(SortKey::ascending).collect();
        let rows = PhysicalPlan::select(&sorted_for(node, &input, &order), &write.columns);
        Ok(PhysicalPlan::over(&rows, Work::Write, Vec::new()))
    }
}

/// The columns of `input` that `node` passes on.
fn wanted_of(input: &PhysicalPlan, node: &QueryNode) -> Vec<Attribute> {
    let wanted = ids(&node.columns);
    input.columns.iter().filter(|column| wanted.contains(&column.id)).cloned().collect()
}

pub(super) fn sorted_for(
    node: &QueryNode,
    input: &Rc<PhysicalPlan>,
    keys: &[SortKey],
) -> Rc<PhysicalPlan> {
    if input.ordering.starts_with(keys) {
        return input.clone();
    }
    Rc::new(PhysicalPlan { origin: node.origin.clone(), ..sorted(input, keys, None) })
}

/// A node that leaves rows where they are and in their order, and gives exactly `columns`.
fn replacing_columns(
    input: &Rc<PhysicalPlan>,
    work: impl Into<Work>,
    columns: Vec<Attribute>,
) -> PhysicalPlan {
    let mut plan = PhysicalPlan {
        partitioning: input.partitioning.clone(),
        ordering: input.ordering.clone(),
        ..PhysicalPlan::over(input, work, columns)
    };
    plan.forget_properties_beyond(&ids(&plan.columns));
    plan
}

pub(super) fn project(
    input: &Rc<PhysicalPlan>,
    computed: Vec<(Attribute, Expr)>,
    output: &[Attribute],
) -> PhysicalPlan {
    let mut unchanged = ids(output);
    for (column, _) in &computed {
        unchanged.remove(&column.id);
    }
    let project = Project { computed, input: input.columns.clone(), output: output.to_vec() };
    let mut plan = replacing_columns(input, project, output.to_vec());
    plan.forget_properties_beyond(&unchanged);
    plan
}

fn filter(input: &Rc<PhysicalPlan>, conditions: &[Expr], output: &[Attribute]) -> PhysicalPlan {
    let conditions: Vec<Expr> =
        conditions.iter().filter(|condition| !is_true(condition)).cloned().collect();
    if conditions.is_empty() {
        return PhysicalPlan::passing(input);
    }
    let filter = Filter { conditions, input: input.columns.clone(), output: output.to_vec() };
    replacing_columns(input, filter, output.to_vec())
}

/// Sends the `kept` columns and the arguments to Python, and takes back the former and the `results`.
fn python(
    input: &Rc<PhysicalPlan>,
    call: &PythonCall,
    kept: Vec<Attribute>,
    arguments: &[Attribute],
    results: Vec<Attribute>,
    node: &QueryNode,
) -> PhysicalPlan {
    let types = |columns: &[Attribute]| columns.iter().map(|column| column.ty.clone()).collect();
    let sent = [&kept, arguments].concat();
    let export =
        PhysicalPlan::over(&PhysicalPlan::select(input, &sent), Export(types(&sent)), sent);
    let export =
        Rc::new(PhysicalPlan { origin: node.origin.clone(), ..export }.labelled(Label::Hidden));

    let work = Work::Python { call: call.clone(), kept: kept.len() };
    let called = Rc::new(PhysicalPlan::over(&export, work, Vec::new()));
    let received = [kept, results].concat();
    PhysicalPlan::over(&called, Import(types(&received)), received)
}

/// `input` in `partitions` partitions, each of which has those that `mapping` gives it.
pub(super) fn regrouped(
    input: &Rc<PhysicalPlan>,
    mapping: Mapping,
    partitions: usize,
) -> PhysicalPlan {
    let plan =
        PhysicalPlan::leaf(Concatenate { inputs: 1 }.into(), input.columns.clone(), partitions);
    PhysicalPlan { inputs: vec![(input.clone(), mapping)], origin: input.origin.clone(), ..plan }
}

/// The partitions of each of `parts` in turn. Their columns correspond by position.
pub(super) fn union(parts: Vec<Rc<PhysicalPlan>>, columns: &[Attribute]) -> PhysicalPlan {
    let mut inputs = Vec::new();
    let mut partitions = 0;
    for part in parts {
        let mapping = Mapping::Range { start: partitions, len: part.partitions() };
        partitions += part.partitions();
        inputs.push((part, mapping));
    }
    let work = Concatenate { inputs: inputs.len() }.into();
    PhysicalPlan { inputs, ..PhysicalPlan::leaf(work, columns.to_vec(), partitions) }
}
