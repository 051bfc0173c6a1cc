//! Turns a plan into nodes of the lineage graph, one for each operator.
//!
//! It works from the leaves up, and runs each shuffle's map side as soon as it has defined it. What
//! comes next is chosen from the sizes that the tasks measured.

mod exchange;
mod joins;
mod observe;
mod ordering;
mod picture;
mod report;
mod results;
mod sources;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use firesteel_engine::{Input, Mapping, Node, NodeBuilder, Site};
use firesteel_functions::Attribute;
use firesteel_optimizer::{Estimate, Estimator, row_bytes};
use firesteel_plan::{AggregateCall, ColumnSet, Distribution, Operator, Plan, SharedPlan, ids};
use firesteel_tables::abbreviated_list as listed;
use firesteel_types::{OrFail, Result, unsupported, with_stack};

use self::exchange::Sizes;
pub use self::observe::Observed;
pub(crate) use self::observe::Observer;
pub(crate) use self::picture::Picture;
pub(crate) use self::report::Report;
use crate::Request;
use crate::operators::{AggregateMode, Operation, Route, Work};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Running,
    /// Nothing runs, and estimates stand in for sizes.
    Explaining,
    /// It runs, and its whole plan is drawn with each operator's rows and time.
    Measuring,
}

pub(crate) struct Planner<'a> {
    run: &'a Request<'a>,
    purpose: Purpose,
    sizes: Sizes,
    /// How many operators it has drawn.
    drawn: Cell<usize>,
    /// The node that keeps each shared plan's rows.
    shared: RefCell<foldhash::HashMap<Arc<SharedPlan>, Arc<Node>>>,
    pub(crate) report: Option<Report<'a>>,
    /// That of the plan's write, if it has one and is to run.
    pub(crate) transaction: Cell<Option<Box<dyn firesteel_tables::Transaction>>>,
}

#[derive(Clone)]
pub(crate) struct Dataset {
    pub(crate) node: Arc<Node>,
    pub(crate) columns: Vec<Attribute>,
    /// Rows that agree in all the columns of one of these are in the same partition.
    clustered: Vec<ColumnSet>,
    pub(crate) picture: Arc<Picture>,
}

/// A node to be added.
struct Step {
    work: Work,
    /// What the work gives, in order.
    columns: Vec<Attribute>,
    inputs: Vec<(Dataset, Mapping)>,
    partitions: usize,
    slices: Vec<bytes::Bytes>,
    /// The bytes of input behind each slice.
    sizes: Vec<u64>,
    /// The hosts that each partition would like.
    hosts: Vec<Vec<String>>,
    clustered: Vec<ColumnSet>,
}

impl Step {
    fn source(work: Work, columns: Vec<Attribute>, partitions: usize) -> Self {
        Self {
            work,
            columns,
            inputs: Vec::new(),
            partitions,
            slices: Vec::new(),
            sizes: Vec::new(),
            hosts: Vec::new(),
            clustered: Vec::new(),
        }
    }

    /// It gives its input's columns, and then `added`.
    fn after(input: Dataset, work: Work, added: impl IntoIterator<Item = Attribute>) -> Self {
        let (columns, clustered) =
            (input.columns.iter().cloned().chain(added).collect(), input.clustered.clone());
        let step = Self::source(work, columns, input.node.partitions());
        Self { inputs: vec![(input, Mapping::OneToOne)], clustered, ..step }
    }
}

fn estimate(plan: &Plan) -> Estimate {
    Estimator::default().estimate(plan)
}

fn only_wanted<'a>(
    columns: impl IntoIterator<Item = &'a Attribute>,
    wanted: &ColumnSet,
) -> Vec<Attribute> {
    columns.into_iter().filter(|attr| wanted.contains(&attr.id)).cloned().collect()
}

impl Dataset {
    fn positions(&self, attrs: &[Attribute]) -> Vec<usize> {
        let positions = foldhash::HashMap::from_iter(self.columns.iter().zip(0..));
        attrs
            .iter()
            .map(|attr| {
                *positions
                    .get(attr)
                    .unwrap_or_else(|| panic!("the plan has lost its column {attr}"))
            })
            .collect()
    }

    fn is_clustered_by(&self, keys: &[Attribute]) -> bool {
        self.node.partitions() == 1
            || self.clustered.iter().any(|known| known.is_subset(&ids(keys)))
    }
}

impl<'a> Planner<'a> {
    pub(crate) fn new(run: &'a Request<'a>, purpose: Purpose) -> Result<Self> {
        Ok(Self {
            run,
            purpose,
            sizes: Sizes::new(run.session)?,
            drawn: Cell::new(0),
            shared: RefCell::default(),
            report: None,
            transaction: Cell::new(None),
        })
    }

    fn site(operator: &'static str) -> Site {
        Site { operator: operator.into(), file: "SQL".into(), line: 0 }
    }

    /// Keeps only the columns that are `wanted`, if that is given.
    fn add(&self, step: Step, wanted: Option<&ColumnSet>, label: &dyn Fn() -> String) -> Dataset {
        let Step { work, mut columns, inputs, partitions, slices, sizes, hosts, clustered } = step;
        let kept = wanted.map(|wanted| {
            Vec::from_iter((0..columns.len()).filter(|at| wanted.contains(&columns[*at].id)))
        });
        columns.retain(|attr| wanted.is_none_or(|wanted| wanted.contains(&attr.id)));
        let picture = Picture::new(
            self,
            label,
            inputs.iter().map(|(input, _)| input.picture.clone()).collect(),
        );
        let site = Self::site(work.name());
        let operation = Operation {
            work,
            inputs: inputs.iter().map(|(input, _)| input.columns.clone()).collect(),
            kept,
            meter: picture.meter_id(),
        };
        let inputs =
            inputs.into_iter().map(|(input, mapping)| Input::Narrow(input.node, mapping)).collect();
        let builder = NodeBuilder {
            inputs,
            slices,
            sizes,
            ..NodeBuilder::source(site, partitions, operation.ship())
        };
        Dataset { node: self.run.driver().define(builder.near(hosts)), columns, clustered, picture }
    }

    /// A node that `explain` and the UI leave out.
    fn add_unseen(&self, step: Step) -> Dataset {
        self.add(step, None, &String::new)
    }

    /// Just these columns, in this order.
    fn arranged(&self, input: Dataset, columns: &[Attribute]) -> Dataset {
        if input.columns == columns {
            return input;
        }
        let work = Work::Pick(input.positions(columns));
        self.add(Step { columns: columns.to_vec(), ..Step::after(input, work, []) }, None, &|| {
            format!("Project {}", listed(columns))
        })
    }

    pub(crate) fn plan(&self, plan: Plan, columns: &[Attribute]) -> Result<Dataset> {
        Ok(self.arranged(self.build(plan, ids(columns))?, columns))
    }

    /// It has the columns of `wanted` that the plan can give, and may have others.
    fn build(&self, plan: Plan, wanted: ColumnSet) -> Result<Dataset> {
        with_stack(|| self.build_top(plan, wanted))
    }

    fn build_top(&self, mut plan: Plan, wanted: ColumnSet) -> Result<Dataset> {
        if plan.is_idle(&wanted) || matches!(plan.op, Operator::BroadcastHint) {
            return self.build(plan.into_input(), wanted);
        }
        let mut needed = plan.narrow(wanted.clone());
        match &plan.op {
            Operator::Range { .. }
            | Operator::Scan(_)
            | Operator::Stored { .. }
            | Operator::Shared { .. } => {
                return self.source(plan.op, &wanted);
            }
            Operator::Join { .. } => return self.join(plan, &wanted, &needed[0] | &needed[1]),
            Operator::Union { .. } => return self.union(plan),
            Operator::Recursive { .. } => return self.recursive(plan),
            Operator::WorkingTable { columns, .. } => {
                return self.plan(firesteel_plan::Stored::rows(columns, Vec::new())?, columns);
            }
            Operator::Limit { .. } => return self.limit(plan, &wanted),
            Operator::Aggregate { keys, calls } if keys.is_empty() && calls.is_empty() => {
                return self.plan(Plan::one_row(), &[]);
            }
            _ => {}
        }
        let is_shuffled = matches!(
            plan.op,
            Operator::Aggregate { .. } | Operator::Window(_) | Operator::Repartition { .. }
        );
        let rows = if is_shuffled { estimate(&plan).rows } else { 0.0 };
        let (op, input) = plan.pop();
        let input = self.build(input, needed.remove(0))?;
        let added = Vec::from_iter(op.defined().into_iter().cloned());
        let step = match op.clone() {
            Operator::Project(columns) => {
                let mut all = input.columns.clone();
                all.retain(|attr| !added.contains(attr) && wanted.contains(&attr.id));
                all.extend(only_wanted(&added, &wanted));
                Step { columns: all.clone(), ..Step::after(input, Work::Compute(columns, all), []) }
            }
            Operator::Filter(conditions) => {
                let kept = only_wanted(&input.columns, &wanted);
                Step {
                    columns: kept.clone(),
                    ..Step::after(input, Work::Filter(conditions, kept), [])
                }
            }
            Operator::Expand { rows, .. } => Step::after(input, Work::Expand(rows), added),
            Operator::Unnest { list, keeps_empty, .. } => {
                let kept = only_wanted(&input.columns, &wanted);
                let work = Work::Unnest {
                    list: input.positions(&[list])[0],
                    kept: input.positions(&kept),
                    keeps_empty,
                };
                Step { columns: [kept, added].concat(), ..Step::after(input, work, []) }
            }
            Operator::Observe(observation) => self.observe(input, observation),
            Operator::Sample(sample) => Step::after(input, Work::Sample(sample), []),
            Operator::Parse { parser, text, .. } => {
                let work = Work::Parse { parser, text: input.positions(&[text])[0] };
                Step { columns: added, clustered: Vec::new(), ..Step::after(input, work, []) }
            }
            Operator::Write(write) => return self.write(input, &write),
            Operator::Coalesce(count) => {
                let (mapping, partitions) = Mapping::neighbours(input.node.partitions(), count);
                let step = Step::after(input.clone(), Work::Concatenate, []);
                Step { inputs: vec![(input, mapping)], partitions, ..step }
            }
            Operator::Window(window) => {
                let sorted =
                    self.sorted_for(&window, self.clustered(input, &window.partition, rows)?);
                Step::after(sorted, Work::Window(window), added)
            }
            Operator::Aggregate { keys, calls } => {
                return self.aggregate(input, keys, calls, rows, &wanted);
            }
            Operator::Sort { keys, is_global } => {
                return self.sort(input, keys, is_global, &wanted);
            }
            Operator::Repartition { count, distribution: spread } => {
                return self.repartition(input, count, spread, rows);
            }
            Operator::Python { call, arguments, keeps_input, .. } => {
                let kept =
                    if keeps_input { only_wanted(&input.columns, &wanted) } else { Vec::new() };
                let Some(interpreter) = &self.run.session.application.interpreter else {
                    return Err(unsupported!("Python functions in a Rust program"));
                };
                let input = self.arranged(input, &[&kept[..], &arguments].concat());
                let (schema, columns) = (
                    input.columns.iter().map(|attr| attr.ty.clone()).collect::<Vec<_>>(),
                    [kept, added].concat(),
                );
                let sent =
                    self.add(Step::after(input, Work::Export(schema.clone()), []), None, &|| {
                        "ArrowToPython".into()
                    });
                let node = interpreter
                    .call(
                        &sent.node,
                        &call,
                        &schema,
                        schema.len() - arguments.len(),
                        self.run.session.settings_for_python(),
                    )
                    .or_fail()?;
                let work = Work::Import(columns.iter().map(|attr| attr.ty.clone()).collect());
                Step {
                    columns,
                    clustered: Vec::new(),
                    ..Step::after(Dataset { node, ..sent }, work, [])
                }
            }
            _ => unreachable!("it was handled above"),
        };
        Ok(self.add(step, Some(&wanted), &|| op.to_string()))
    }

    fn aggregate(
        &self,
        input: Dataset,
        keys: Vec<Attribute>,
        calls: Vec<AggregateCall>,
        groups: f64,
        wanted: &ColumnSet,
    ) -> Result<Dataset> {
        let columns =
            Vec::from_iter(keys.iter().chain(calls.iter().map(|call| &call.output)).cloned());
        let raw = input.columns.clone();
        let step = |input: Dataset, mode: AggregateMode| {
            let work = Work::Aggregate {
                mode,
                raw: raw.clone(),
                keys: keys.clone(),
                calls: calls.clone(),
            };
            let label = || {
                format!(
                    "HashAggregate {mode:?}, keys={}, functions={}",
                    listed(&keys),
                    listed(&calls)
                )
            };
            let is_partial = mode == AggregateMode::Partial;
            // A partial aggregate's states follow its keys, and only the final one reads them.
            let step = Step {
                columns: if is_partial { keys.clone() } else { columns.clone() },
                ..Step::after(input, work, [])
            };
            self.add(step, Some(wanted).filter(|_| !is_partial), &label)
        };
        if input.is_clustered_by(&keys) {
            return Ok(step(input, AggregateMode::Single));
        }
        let partial = step(input, AggregateMode::Partial);
        let copies = (partial.node.partitions() as f64).sqrt();
        let gathered = self.clustered(
            partial,
            &keys,
            groups * copies * row_bytes(&columns) / row_bytes(&keys),
        )?;
        Ok(step(gathered, AggregateMode::Final))
    }

    fn repartition(
        &self,
        input: Dataset,
        count: Option<usize>,
        spread: Distribution,
        rows: f64,
    ) -> Result<Dataset> {
        let buckets = count.unwrap_or_else(|| self.sizes.buckets(rows * row_bytes(&input.columns)));
        let shuffled = match spread {
            Distribution::RoundRobin => self.shuffle(input, Route::Turns, buckets, rows)?,
            Distribution::Numbered(number) => self.shuffle(
                input.clone(),
                Route::Numbered(input.positions(&[number])[0]),
                buckets,
                rows,
            )?,
            Distribution::Hash(keys) => return self.clustered(input, &keys, rows),
            Distribution::Range(keys) => self.by_ranges(self.held(input, rows)?, &keys, buckets)?,
        };
        Ok(if count.is_some() { self.read_each(&shuffled) } else { self.read_merged(&shuffled) })
    }

    fn union(&self, plan: Plan) -> Result<Dataset> {
        let Operator::Union { output: columns, sources } = plan.op else {
            unreachable!("it is a union")
        };
        let parts = plan
            .inputs
            .into_iter()
            .zip(sources)
            .map(|(input, source)| self.plan(input, &source))
            .collect::<Result<_>>()?;
        Ok(self.concatenated(parts, columns))
    }

    fn concatenated(&self, parts: Vec<Dataset>, columns: Vec<Attribute>) -> Dataset {
        let mut step = Step::source(Work::Concatenate, columns, 0);
        for part in parts {
            let (start, len) = (step.partitions, part.node.partitions());
            step.inputs.push((part, Mapping::Range { start, len }));
            step.partitions += len;
        }
        self.add(step, None, &|| "Union".into())
    }
}
