//! Commits that a dead process has left behind, in their stored form.

use std::fs;
use std::os::unix::fs::symlink;

use crate::{Folder, list};

const PLAN: &str = include_str!("../fixtures/commit_plan_v2.json");
const CLAIM: &str = "t/.firesteel-commit/v2.1700000000000.00000000000000aa.5000.0.00000000000000bb";
const STAGING: &str = "t/.firesteel-staging-00000000000000bb";

/// A table whose writer died just after it had written `plan`, or just before.
fn interrupted(plan: Option<&str>) -> Folder {
    let folder = Folder::new();
    for name in ["t/p=1/old", "t/p=2", "t/p=3/old"] {
        folder.write(name, "old");
    }
    for name in ["complete/p=1/new", "complete/p=2/new"] {
        folder.write(format!("{STAGING}/{name}"), "new");
    }
    for name in ["marker-00000000000000aa", "old-marker-00000000000000aa", "keep-for-recovery"] {
        folder.write(format!("{STAGING}/{name}"), "");
    }
    if let Some(plan) = plan {
        folder.write(format!("{STAGING}/verdict-00000000000000aa"), plan);
    }
    folder.write(CLAIM, "");
    folder
}

#[test]
fn a_plan_of_version_2_is_finished_by_a_reader_of_one_partition() {
    let folder = interrupted(Some(PLAN));
    assert_eq!(list(folder.path("t/p=1")).unwrap()[0].path, folder.path("t/p=1/new"));
    assert_eq!(folder.names_in("t"), ["_SUCCESS", "p=1", "p=2"]);
    assert_eq!(folder.names_in("t/p=2"), ["new"]);
}

#[test]
fn a_commit_without_a_plan_is_withdrawn_and_its_marker_comes_back() {
    let folder = interrupted(None);
    assert_eq!(list(folder.path("t/p=1")).unwrap()[0].path, folder.path("t/p=1/old"));
    assert_eq!(folder.names_in("t"), ["_SUCCESS", "p=1", "p=2", "p=3"]);
}

#[test]
fn a_plan_cannot_reach_outside_of_its_folder() {
    for way_out in ["../outside", "link"] {
        let folder = interrupted(Some(&PLAN.replace("p=3/old", &format!("{way_out}/kept"))));
        let kept = folder.write("outside/kept", "");
        symlink(folder.path("outside"), folder.path("t/link")).unwrap();
        let message = list(folder.path("t/p=1")).unwrap_err().to_string();
        assert!(message.contains("cannot be finished") && message.contains(way_out), "{message}");
        assert!(kept.path.exists());
    }
}

#[test]
fn a_claim_of_a_later_version_is_refused() {
    let folder = interrupted(None);
    fs::rename(folder.path(CLAIM), folder.path(CLAIM.replace("v2.", "v3."))).unwrap();
    let message = list(folder.path("t/p=1")).unwrap_err().to_string();
    assert!(message.contains("unknown format"), "{message}");
}
