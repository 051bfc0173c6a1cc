use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use firesteel_files::TransientDir;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::Folder;

const PATH_VARIABLE: &str = "TRANSIENT_TEST_PATH";

fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30));
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn it_is_private_new_and_removed_on_drop() {
    let folder = Folder::new();
    let transient = TransientDir::create(folder.path("parent/scratch")).unwrap();
    assert_eq!(fs::metadata(transient.path()).unwrap().permissions().mode() & 0o777, 0o700);
    folder.write("parent/scratch/deep/file", "x");
    let error = TransientDir::create(transient.path().to_owned()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AlreadyExists);
    assert!(folder.path("parent/scratch/deep/file").exists());
    drop(transient);
    assert!(folder.names_in("parent").is_empty());
}

#[test]
#[ignore = "another test runs this as the process that it kills"]
fn owner_role() {
    let Some(path) = env::var_os(PATH_VARIABLE) else { return };
    let transient = TransientDir::create(path.into()).unwrap();
    fs::write(transient.path().join("ready"), "").unwrap();
    io::read_to_string(io::stdin()).unwrap();
}

#[test]
fn it_is_removed_when_its_whole_process_group_is_killed() {
    let folder = Folder::new();
    let path = folder.path("it's $a \"name\" *");
    folder.write("it's a neighbour", "");
    let mut owner = Command::new(env::current_exe().unwrap());
    owner.args(["--exact", "transient::owner_role", "--ignored"]).env(PATH_VARIABLE, &path);
    let mut owner =
        owner.stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0).spawn().unwrap();
    eventually(|| path.join("ready").exists());
    kill_process_group(Pid::from_child(&owner), Signal::KILL).unwrap();
    owner.wait().unwrap();
    eventually(|| !path.exists());
    assert_eq!(folder.names_in(""), ["it's a neighbour"]);
}
