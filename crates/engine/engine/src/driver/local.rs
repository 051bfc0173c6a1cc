//! Executors that are child processes of the driver.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fs, io};

use firesteel_cluster::{Credentials, ExecutorProcess, Invitation, Listener, Program};
use firesteel_scheduler::{Event, ExecutorId};

use super::Core;
use super::executors::could_not_start;

pub(super) struct Children {
    program: Arc<Program>,
    credentials: Credentials,
    listener: Listener,
    supervisors: Vec<JoinHandle<()>>,
}

impl Children {
    pub(super) fn new(core: &Arc<Core>, program: Program) -> io::Result<Self> {
        let credentials = Credentials::generate()?;
        let listener = Listener::start(&credentials, Core::server(core))?;
        Ok(Self { program: Arc::new(program), credentials, listener, supervisors: Vec::new() })
    }

    pub(super) fn launch(&mut self, core: Arc<Core>, executor: ExecutorId) -> io::Result<()> {
        let program = self.program.clone();
        let (driver, credentials) = (self.listener.address().to_string(), self.credentials.clone());
        let invitation = Invitation { executor: executor.0, driver, credentials };
        let supervise = move || core.supervise(executor, &program, &invitation);
        self.supervisors.retain(|supervisor| !supervisor.is_finished());
        self.supervisors
            .push(thread::Builder::new().name("firesteel-watch".into()).spawn(supervise)?);
        Ok(())
    }

    /// Waits for the processes, which have been killed.
    pub(super) fn finish(self) {
        self.supervisors.into_iter().for_each(|supervisor| drop(supervisor.join()));
    }
}

impl Core {
    fn supervise(&self, executor: ExecutorId, program: &Program, invitation: &Invitation) {
        let process = match ExecutorProcess::start(program, invitation) {
            Ok(process) => Arc::new(process),
            Err(error) => return self.handle(could_not_start(executor, &error)),
        };
        match self.state.lock().links.get_mut(&executor) {
            Some(link) => link.process = Some(process.clone()),
            None => process.kill(),
        }
        self.executors_changed.notify_all();
        let reason = process.wait();
        self.handle(Event::ExecutorLost { executor, reason, crashed: true });
        // Most executors never make the folder.
        let _ = fs::remove_dir_all(self.settings.executor.scratch_dir(executor.0));
    }
}
