//! How much memory this process may use.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

/// The smaller of the machine's physical memory and this process's cgroup limit, in bytes.
///
/// It is measured on the first call.
pub fn machine_memory() -> u64 {
    static BYTES: OnceLock<u64> = OnceLock::new();
    *BYTES.get_or_init(|| {
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let limit = cgroup_limit(&memberships, Path::new("/sys/fs/cgroup"));
        physical_memory().min(limit.unwrap_or(u64::MAX))
    })
}

#[cfg(target_os = "linux")]
fn physical_memory() -> u64 {
    let system = rustix::system::sysinfo();
    (system.totalram as u64).saturating_mul(system.mem_unit.into())
}

#[cfg(not(target_os = "linux"))]
fn physical_memory() -> u64 {
    const CAUTIOUS_GUESS: u64 = 4 << 30;
    let output = std::process::Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize"]).output();
    let text = output.ok().and_then(|output| String::from_utf8(output.stdout).ok());
    text.and_then(|text| text.trim().parse().ok()).unwrap_or(CAUTIOUS_GUESS)
}

/// The tightest limit on any of the groups in `memberships`, or on their ancestors.
///
/// A container often has its own group mounted as the root, which the walk upwards also reaches.
fn cgroup_limit(memberships: &str, mount: &Path) -> Option<u64> {
    let limits = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let limit =
            |group| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit).min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(memberships: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mount = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        cgroup_limit(memberships, mount.path())
    }

    #[test]
    fn the_tightest_limit_on_the_way_to_the_root_counts() {
        let files =
            [("a/b/memory.max", "max\n"), ("a/memory.max", "500\n"), ("memory.max", "900\n")];
        assert_eq!(limit("0::/a/b\n", &files), Some(500));
        assert_eq!(limit("0::/\n", &[("memory.max", "max\n")]), None);
    }

    #[test]
    fn a_version_1_container_finds_its_limit_at_the_root() {
        let files = [("memory/memory.limit_in_bytes", "700\n")];
        assert_eq!(limit("5:cpu:/x\n4:memory:/docker/abc\n0::/\n", &files), Some(700));
    }
}
