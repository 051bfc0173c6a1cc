//! What Linux says about memory. Other systems say nothing, so there a worker enforces no limit.

use std::fs;

/// The bytes that a process and its descendants hold, apart from mapped files.
pub(super) fn of_tree(root: u32) -> u64 {
    let (mut pending, mut total) = (vec![root], 0);
    while let Some(process) = pending.pop() {
        total += number_in(&format!("/proc/{process}/status"), "RssAnon:") << 10;
        for thread in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten()
        {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            pending.extend(children.split_whitespace().filter_map(|id| id.parse::<u32>().ok()));
        }
    }
    total
}

/// How many processes the kernel has killed for want of memory.
pub(super) fn kernel_kills() -> u64 {
    number_in("/proc/vmstat", "oom_kill ")
}

fn number_in(file: &str, label: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    let rest = text.lines().find_map(|line| line.strip_prefix(label));
    rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
