//! The things that happen to an executor out of the blue.

use firesteel_scheduler::Event;

use crate::world::World;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Crash,
    /// Ended on purpose, as when a task will not stop.
    Preemption,
    /// Every executor on one host dies, with its connection left open if heartbeats can reveal it.
    PowerCut,
    /// Perhaps for long enough to be declared dead, after which it speaks again.
    Freeze,
    FullDisk,
    DamagedOutput,
    WipedDisk,
    DamagedBlock,
    /// Blocks go without a word to the driver.
    VanishedBlocks,
}

impl Fault {
    pub const ALL: [Self; 9] = [
        Self::Crash,
        Self::Preemption,
        Self::PowerCut,
        Self::Freeze,
        Self::FullDisk,
        Self::DamagedOutput,
        Self::WipedDisk,
        Self::DamagedBlock,
        Self::VanishedBlocks,
    ];
}

impl World<'_> {
    pub(crate) fn inject_fault(&mut self) {
        let fault = self.random.pick(self.scenario.fault_kinds.iter().copied());
        let executor = self.random.pick(self.processes.keys().copied());
        let Some((fault, executor)) = fault.zip(executor) else { return };
        self.note(|| format!("fault: {fault:?} on executor {executor}"));
        let until = self.now + self.random.millis(100..=8000);
        let Some(process) = self.processes.get_mut(&executor) else { return };
        match fault {
            Fault::Crash => self.end_process(executor, "killed by signal 9 (SIGKILL)", true),
            Fault::Preemption => self.end_process(executor, "pre-empted", false),
            Fault::PowerCut => {
                let host = process.host;
                let dead: Vec<_> =
                    self.processes.extract_if(.., |_, process| process.host == host).collect();
                for (executor, _) in dead {
                    if self.scenario.settings.network_timeout.is_none() {
                        self.end_process(executor, "host unreachable", true);
                    }
                }
            }
            // A freeze that grew longer could let a later message from the driver overtake an earlier.
            Fault::Freeze if process.frozen_until >= self.now => {}
            Fault::Freeze => process.frozen_until = until,
            Fault::FullDisk => process.broken_until = until,
            Fault::DamagedOutput => {
                let damaged = self.random.pick(process.memory.output_tasks());
                process.memory.drop_outputs(|task, _| Some(task) == damaged);
            }
            Fault::WipedDisk => process.memory.drop_outputs(|_, _| true),
            Fault::DamagedBlock => {
                if let Some(damaged) = self.random.pick(process.memory.cached()) {
                    process.memory.drop_blocks(|block| block == damaged);
                    self.send(Event::BlockDropped { executor, block: damaged }, None);
                }
            }
            Fault::VanishedBlocks => process.memory.drop_blocks(|_| true),
        }
    }
}
