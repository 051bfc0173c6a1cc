//! What a seed decides before the run begins.
//!
//! Each kind of trouble is switched off in about half of the runs. With everything on at once jobs
//! would fail early, and the rare paths through recovery would never be reached.

use std::time::Duration;

use firesteel_scheduler::{Exclusion, LocalityWaits, Mode, Pool, Settings, Speculation};

use crate::faults::Fault;
use crate::random::Random;

#[derive(Debug)]
pub(crate) struct Scenario {
    pub settings: Settings,
    /// Hosts on which executors start. Data may also prefer one more, on which none does.
    pub hosts: usize,
    pub racks: bool,
    pub cores: usize,
    pub memory: u64,
    pub longest_task_millis: usize,
    pub user_actions: usize,
    /// When the user stops, and the faults too.
    pub calm_from: Duration,
    pub fault_kinds: Vec<Fault>,
    pub faults: usize,
    pub chances: Chances,
}

/// In percent.
#[derive(Debug)]
pub(crate) struct Chances {
    pub cached: usize,
    pub located: usize,
    pub nondeterministic: usize,
    pub barrier: usize,
    pub poisoned: usize,
    pub side_effects: usize,
    pub task_failure: usize,
    pub straggler: usize,
    pub failed_start: usize,
    pub slow_message: usize,
    pub repeated_message: usize,
}

pub(crate) fn host_name(host: usize) -> String {
    format!("host-{host}")
}

impl Scenario {
    pub fn new(random: &mut Random) -> Self {
        let mut settings = settings(random);
        if random.percent(40) {
            // Jobs that outlast a storm of faults are the ones in which recoveries overlap.
            settings.task_max_failures = 12;
            settings.stage_max_consecutive_attempts = 12;
            settings.stage_max_attempts = u32::MAX;
            settings.max_executor_retries = 50;
        }
        let longest_run_millis = random.one_of(&[2000, 6000, 20_000]);
        let mut sometimes = |chance| if random.percent(50) { random.within(1..=chance) } else { 0 };
        let chances = Chances {
            cached: sometimes(70).max(sometimes(70)),
            located: sometimes(100),
            nondeterministic: sometimes(100).max(sometimes(100)),
            barrier: sometimes(8),
            poisoned: sometimes(5),
            side_effects: sometimes(50),
            task_failure: sometimes(20),
            straggler: sometimes(15),
            failed_start: sometimes(70),
            slow_message: sometimes(15),
            repeated_message: sometimes(20),
        };
        Self {
            hosts: random.within(1..=4),
            racks: random.percent(40),
            cores: random.within(settings.task_cpus..=4),
            memory: random.one_of(&[150, 400, 1000, 100_000]),
            longest_task_millis: random.one_of(&[20, 100, 400, 1500]),
            user_actions: random.within(10..=70),
            calm_from: random.millis(1000..=longest_run_millis),
            fault_kinds: Fault::ALL.into_iter().filter(|_| random.percent(50)).collect(),
            faults: random.within(0..=30),
            settings,
            chances,
        }
    }

    pub fn rack_of(&self, host: usize) -> Option<usize> {
        self.racks.then_some(host % 2)
    }
}

fn settings(random: &mut Random) -> Settings {
    let mut wait = || Duration::from_millis(random.one_of(&[0, 50, 300, 3000]));
    let (process, node, rack) = (wait(), wait(), wait());
    let speculation = Speculation {
        quantile: random.one_of(&[0.1, 0.5, 0.9]),
        multiplier: random.one_of(&[1.0, 1.5, 3.0]),
        efficiency: random.percent(50),
        duration_threshold: random.percent(30).then(|| random.millis(50..=1000)),
        ..Speculation::default()
    };
    let mut limit = || random.within(1..=2) as u32;
    let exclusion = Exclusion {
        task_attempts_per_executor: limit(),
        task_attempts_per_node: limit() + 1,
        stage_tasks_per_executor: limit(),
        stage_executors_per_node: limit(),
        application_tasks_per_executor: limit(),
        application_executors_per_node: limit(),
        timeout: random.millis(500..=30_000),
        unschedulable_timeout: random.millis(500..=10_000),
    };
    let pools = ["a", "b"].map(|name| Pool {
        name: name.to_owned(),
        mode: random.one_of(&[Mode::Fifo, Mode::Fair]),
        weight: random.within(1..=3) as u32,
        min_share: random.within(0..=3) as u32,
    });
    Settings {
        dynamic: None,
        managed: false,
        executors: random.within(1..=6),
        seed: random.next(),
        task_cpus: random.one_of(&[1, 1, 1, 2]),
        task_max_failures: random.one_of(&[1, 2, 4, 4, 4, 8]),
        stage_max_consecutive_attempts: random.one_of(&[1, 2, 4, 4, 4]),
        stage_max_attempts: random.one_of(&[3, u32::MAX, u32::MAX, u32::MAX]),
        max_executor_retries: random.one_of(&[0, 2, 10, 10]),
        network_timeout: random.percent(80).then(|| random.millis(2500..=6000)),
        network_timeout_interval: random.millis(1000..=6000),
        revive_interval: random.millis(200..=1000),
        reduce_locality: random.percent(70),
        unregister_output_on_host: random.percent(20),
        locality: LocalityWaits { process, node, rack, legacy_reset: random.percent(10) },
        speculation: random.percent(35).then_some(speculation),
        exclusion: random.percent(25).then_some(exclusion),
        mode: random.one_of(&[Mode::Fifo, Mode::Fair]),
        pools: pools.into(),
    }
}
