//! A user who builds datasets, runs jobs on them and drops them, all at random.

use firesteel_scheduler::{Dependency, Event, JobId, JobSpec, Mapping, NodeId, NodeSpec};

use crate::program::{Node, Poison};
use crate::report::Verdict;
use crate::scenario::host_name;
use crate::world::World;

const MOST_PARTITIONS: usize = 12;

#[derive(Default)]
pub(crate) struct User {
    handles: Vec<NodeId>,
    jobs: u64,
}

fn narrow(parent: NodeId, mapping: Mapping) -> Dependency {
    Dependency::Narrow { parent, mapping }
}

impl World<'_> {
    pub(crate) fn act_as_user(&mut self) -> Verdict {
        if self.user.handles.is_empty() {
            return self.add_source();
        }
        let dataset = self.choose_dataset();
        match self.random.below(100) {
            0..5 => self.add_source(),
            5..25 => self.add_narrow(dataset),
            25..47 => self.add_shuffle(dataset),
            47..84 => self.run_action(dataset),
            84..88 => self.run_checkpoint(dataset),
            88..92 => self.set_cached(dataset, !self.program[dataset].cached),
            92..96 => {
                let job = self.random.pick(self.driver.jobs.keys().copied()).unwrap_or(JobId(0));
                self.handle(Event::Cancel { job, reason: "changed my mind".to_owned() })
            }
            _ => {
                let handle = self.random.below(self.user.handles.len());
                self.program.release(self.user.handles.remove(handle));
                Ok(())
            }
        }
    }

    pub(crate) fn drop_all_handles(&mut self) {
        for handle in self.user.handles.drain(..) {
            self.program.release(handle);
        }
    }

    /// Mostly a recent one, which makes lineages deep.
    fn choose_dataset(&mut self) -> NodeId {
        let handles = &self.user.handles;
        let from = if self.random.percent(60) { handles.len().saturating_sub(2) } else { 0 };
        self.random.one_of(&handles[from..])
    }

    fn choose_width(&mut self) -> usize {
        if self.random.percent(2) { 0 } else { self.random.within(1..=6) }
    }

    fn width(&self, node: NodeId) -> usize {
        self.program[node].spec.partitions
    }

    fn add_source(&mut self) -> Verdict {
        let width = self.choose_width();
        self.add_dataset(width, Vec::new())
    }

    fn add_narrow(&mut self, left: NodeId) -> Verdict {
        let right = self.choose_dataset();
        let (a, b) = (self.width(left), self.width(right));
        let (width, mappings) = match self.random.below(5) {
            0 if a == b => (a, vec![Mapping::OneToOne, Mapping::OneToOne]),
            1 if a + b <= MOST_PARTITIONS => (
                a + b,
                vec![Mapping::Range { start: 0, len: a }, Mapping::Range { start: a, len: b }],
            ),
            2 if (1..=MOST_PARTITIONS).contains(&(a * b)) => {
                (a * b, vec![Mapping::Divide(b), Mapping::Remainder(b)])
            }
            3 if a > 1 => {
                let mut groups = vec![Vec::new(); self.random.within(1..=a)];
                for partition in 0..a {
                    let group = self.random.below(groups.len());
                    groups[group].push(partition);
                }
                (groups.len(), vec![Mapping::Groups(groups.into())])
            }
            _ => (a, vec![Mapping::OneToOne]),
        };
        let parents = [left, right].into_iter().zip(mappings);
        self.add_dataset(width, parents.map(|(parent, mapping)| narrow(parent, mapping)).collect())
    }

    /// A shuffle of one dataset, or a join of two.
    fn add_shuffle(&mut self, first: NodeId) -> Verdict {
        let reducers = self.choose_width();
        let second = self.random.percent(30).then(|| self.choose_dataset());
        let mut writers = Vec::new();
        for parent in std::iter::once(first).chain(second) {
            let input = vec![narrow(parent, Mapping::OneToOne)];
            writers.push(self.define(self.width(parent), input, Some(reducers))?);
        }
        self.add_dataset(
            reducers,
            writers.iter().map(|&writer| Dependency::Shuffle { writer }).collect(),
        )?;
        writers.into_iter().for_each(|writer| self.program.release(writer));
        Ok(())
    }

    fn add_dataset(&mut self, width: usize, dependencies: Vec<Dependency>) -> Verdict {
        let dataset = self.define(width, dependencies, None)?;
        self.user.handles.push(dataset);
        if self.random.percent(self.scenario.chances.cached) {
            self.set_cached(dataset, true)?;
        }
        Ok(())
    }

    /// The caller holds the new node's one reference.
    fn define(
        &mut self,
        partitions: usize,
        dependencies: Vec<Dependency>,
        reducers: Option<usize>,
    ) -> Result<NodeId, crate::Violation> {
        let (random, chances) = (&mut self.random, &self.scenario.chances);
        let mut hosts = Vec::new();
        if dependencies.is_empty() && random.percent(chances.located) {
            hosts.resize_with(partitions, || {
                (0..random.below(3))
                    .map(|_| random.within(0..=self.scenario.hosts))
                    .collect::<Vec<_>>()
            });
        }
        let id = self.program.next_id();
        let preferred_hosts =
            hosts.iter().map(|hosts| hosts.iter().copied().map(host_name).collect()).collect();
        let barrier = random.percent(chances.barrier);
        let spec = NodeSpec { id, partitions, dependencies, preferred_hosts, reducers, barrier };
        let poison = random.one_of(&[Poison::Fails, Poison::FailsForGood, Poison::Crashes]);
        self.program.add(Node {
            spec: spec.clone(),
            hosts,
            nondeterministic: reducers.is_some() && random.percent(chances.nondeterministic),
            poison: random
                .percent(chances.poisoned)
                .then(|| (random.below(partitions.max(1)), poison)),
            cached: false,
            ever_cached: false,
            checkpoint: None,
            references: 1,
        });
        self.handle(Event::Define(spec))?;
        Ok(id)
    }

    fn set_cached(&mut self, node: NodeId, cached: bool) -> Verdict {
        self.program[node].cached = cached;
        self.program[node].ever_cached |= cached;
        self.handle(Event::SetCached { node, cached })
    }

    fn run_action(&mut self, dataset: NodeId) -> Verdict {
        let width = self.width(dataset);
        let share = if self.random.percent(80) { 100 } else { 50 };
        let partitions = (0..width).rev().filter(|_| self.random.percent(share)).collect();
        // Either an action node of its own, or a root that other jobs may be using too.
        let root = if self.random.percent(50) {
            self.define(width, vec![narrow(dataset, Mapping::OneToOne)], None)?
        } else {
            self.program.retain(dataset);
            dataset
        };
        self.submit(root, partitions, false)
    }

    fn run_checkpoint(&mut self, dataset: NodeId) -> Verdict {
        self.program.retain(dataset);
        self.submit(dataset, (0..self.width(dataset)).collect(), true)
    }

    /// Hands the caller's reference to `root` over to a new job.
    fn submit(&mut self, root: NodeId, partitions: Vec<usize>, checkpoint: bool) -> Verdict {
        let job = JobId(self.user.jobs);
        self.user.jobs += 1;
        let pool = self.random.one_of(&[None, Some("a"), Some("b"), Some("c"), Some("d")]);
        let side_effects = self.random.percent(self.scenario.chances.side_effects);
        self.driver.begin_job(job, root, checkpoint);
        self.handle(Event::Submit(JobSpec {
            job,
            root,
            partitions,
            pool: pool.map(str::to_owned),
            side_effects,
        }))
    }
}
