//! Lets plain threads call the async clients of Hadoop, Kubernetes and object stores.
//!
//! The runtime starts on first use, so a program that touches none of those has no such threads.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

/// The threads that drive every connection.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).div_ceil(2);
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(threads.min(16)).thread_name("firesteel-io").enable_all();
        builder.build().expect("the system can start a thread")
    });
    RUNTIME.handle()
}

/// Waits for `future`. Unlike Tokio's own way, this works inside a program's async `main` too.
pub fn wait<F: Future>(future: F) -> F::Output {
    let _inside = runtime().enter();
    futures::executor::block_on(tokio::task::coop::unconstrained(future))
}
