//! What a closure can learn about the task that is running it.

use firesteel_engine::Task;

use crate::Locality;

/// The task that this thread is running.
///
/// ```
/// # let cx = firesteel::Context::local(2)?;
/// let partitions = cx.range(0..4, 2).map(|_| firesteel::TaskContext::get().unwrap().partition());
/// assert_eq!(partitions.collect()?, [0, 0, 1, 1]);
/// # Ok::<(), firesteel::Error>(())
/// ```
#[derive(Clone)]
pub struct TaskContext(Task);

impl TaskContext {
    /// `None` outside a task.
    pub fn get() -> Option<Self> {
        Task::current().map(Self)
    }

    /// Its partition of the stage's last dataset.
    pub fn partition(&self) -> usize {
        self.0.partition()
    }

    /// How many partitions that dataset has.
    pub fn num_partitions(&self) -> usize {
        self.0.partitions()
    }

    /// How many attempts at this partition came before it, in this attempt at its stage.
    pub fn attempt(&self) -> u32 {
        self.0.attempt()
    }

    /// A number that no other attempt at any task of the application has.
    pub fn task_id(&self) -> u64 {
        self.0.id()
    }

    /// Its stage's id.
    pub fn stage_id(&self) -> u64 {
        self.0.stage()
    }

    /// How many attempts at its stage came before this one.
    pub fn stage_attempt(&self) -> u32 {
        self.0.stage_attempt()
    }

    /// Its executor's id.
    pub fn executor_id(&self) -> u64 {
        self.0.executor()
    }

    /// How near to its data it runs.
    pub fn locality(&self) -> Locality {
        self.0.locality()
    }

    /// The cores that it may use: `spark.task.cpus`.
    pub fn cpus(&self) -> usize {
        self.0.cpus()
    }

    /// A property that the submitting thread had set with
    /// [`set_local_property`](crate::Context::set_local_property).
    pub fn local_property(&self, key: &str) -> Option<&str> {
        self.0.properties().get(key).map(String::as_str)
    }

    /// Whether it has been asked to stop. A closure that waits or loops for long should look.
    pub fn is_killed(&self) -> bool {
        self.0.is_killed()
    }
}
