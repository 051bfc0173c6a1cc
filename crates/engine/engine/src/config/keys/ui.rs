//! The keys of the web UI, the event log and messages.

use super::{Key, key};

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    key("spark.ui.enabled", "true",
        "Whether the driver serves the [web UI](ui.md)."),
    key("spark.ui.port", "4040",
        "Its first port. After `spark.port.maxRetries` busy ones it takes any."),
    key("spark.firesteel.ui.bindAddress", "127.0.0.1",
        "Its address. Any but loopback makes it use TLS and ask for a [token](ui.md#access)."),
    key("spark.firesteel.ui.tokenFile", "",
        "A file with the token to ask everyone for. Unset, one is made if it is needed."),
    key("spark.firesteel.tls.certificateFile", "",
        "A PEM [certificate](security.md#certificates) for the UI and `firesteel server`."),
    key("spark.firesteel.tls.keyFile", "",
        "Its private key. Unset, the key is in the same file."),
    key("spark.ui.retainedJobs", "1000",
        "How many jobs, and how many queries, it remembers."),
    key("spark.ui.retainedStages", "1000",
        "How many attempts at stages."),
    key("spark.ui.retainedTasks", "100000",
        "How many tasks, in all stages together."),
    key("spark.ui.retainedDeadExecutors", "100",
        "How many executors that have gone."),
    key("spark.ui.showConsoleProgress", "true",
        "Whether a long job has a progress bar, on a terminal or in a notebook."),
    key("spark.eventLog.enabled", "false",
        "Whether to write a log for `firesteel history`."),
    key("spark.eventLog.dir", "file:///tmp/spark-events",
        "Its folder, on any file system."),
    key("spark.log.level", "",
        "The least level to report. Unset, `WARN`, or what a `tracing` subscriber takes."),
];
