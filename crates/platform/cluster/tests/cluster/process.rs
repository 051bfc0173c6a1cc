use std::process::{self, Command};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use firesteel_cluster::{
    Connection, Credentials, ExecutorProcess, Invitation, Listener, Program, exit_with_group,
    machine_memory,
};

use crate::PATIENT;

const AS_EXECUTOR: [&str; 3] = ["--exact", "process::executor_role", "--ignored"];
const AS_TASK: [&str; 3] = ["--exact", "process::task_role", "--ignored"];

fn invite(serve: impl Fn(Connection) + Send + Sync + 'static) -> (Listener, Invitation) {
    let credentials = Credentials::generate().unwrap();
    let listener = Listener::start(&credentials, serve).unwrap();
    let invitation =
        Invitation { executor: 7, driver: listener.address().to_string(), credentials };
    (listener, invitation)
}

fn start_shell(script: &str) -> ExecutorProcess {
    let arguments = vec!["-c".into(), script.into()];
    let environment = vec![("STATUS".into(), "3".into())];
    let program = Program { path: "/bin/sh".into(), arguments, environment };
    ExecutorProcess::start(&program, &invite(drop).1).unwrap()
}

fn await_exit(pid: &str) {
    let start = Instant::now();
    loop {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        if matches!(state.trim_ascii(), [] | [b'Z', ..]) {
            return;
        }
        assert!(start.elapsed() < PATIENT.silence, "process {pid} is still running");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
#[ignore = "another test runs this as its executor"]
fn executor_role() {
    let Some(invitation) = Invitation::receive().unwrap() else { return };
    assert!(Invitation::receive().unwrap().is_some());
    let mut task = Command::new(env::current_exe().unwrap());
    let task = task.args(AS_TASK).stdout(process::Stdio::null()).status().unwrap();
    let sleeper = Command::new("sleep").arg("600").spawn().map(|child| child.id()).unwrap();
    let connection = invitation.call().unwrap();
    let (mut sender, mut receiver) = connection.split();
    let report = format!("{} {} {sleeper}", invitation.executor, task.success());
    sender.send(&[report.as_bytes()], None).and_then(|()| sender.flush(None)).unwrap();
    receiver.receive(None).unwrap_err();
    exit_with_group();
}

#[test]
#[ignore = "the executor of another test runs this as a task's program"]
fn task_role() {
    assert!(Invitation::receive().unwrap().is_none());
}

#[test]
fn an_executor_calls_its_driver_and_takes_its_children_with_it_when_the_driver_goes() {
    let (calls, call) = mpsc::channel();
    let (listener, invitation) = invite(move |connection| calls.send(connection).unwrap());
    let arguments = AS_EXECUTOR.map(Into::into).to_vec();
    let program = Program { arguments, ..Program::this_program().unwrap() };
    let executor = ExecutorProcess::start(&program, &invitation).unwrap();

    let (_sender, mut receiver) = call.recv_timeout(PATIENT.silence).unwrap().split();
    let report = String::from_utf8(receiver.receive(Some(PATIENT)).unwrap().to_vec()).unwrap();
    let sleeper = report.strip_prefix("7 true ").expect("a task's program is not an executor");
    drop(listener);
    await_exit(sleeper);
    assert_eq!(executor.wait(), "was killed by signal 9 (SIGKILL)");
}

#[test]
fn waiting_reports_the_status_and_kills_what_is_left_of_the_group() {
    let note = tempfile::NamedTempFile::new().unwrap();
    let path = note.path().display();
    let executor = start_shell(&format!("sleep 600 & echo $! > '{path}'; exit $STATUS"));
    assert_eq!(executor.wait(), "exited with status 3");
    await_exit(fs::read_to_string(note.path()).unwrap().trim());
    executor.kill();
    assert_eq!(executor.wait(), "exited with status 3");
}

#[test]
fn killing_wakes_every_waiter() {
    let executor = start_shell("sleep 600");
    thread::scope(|scope| {
        let waiters = [(); 3].map(|()| scope.spawn(|| executor.wait()));
        executor.kill();
        for waiter in waiters {
            assert_eq!(waiter.join().unwrap(), "was killed by signal 9 (SIGKILL)");
        }
    });
}

#[test]
fn dropping_an_executor_ends_it() {
    let pid = start_shell("sleep 600").id();
    await_exit(&pid.to_string());
}

#[test]
fn a_program_that_cannot_start_is_named() {
    let program = Program { path: "/no/such/python".into(), ..Program::this_program().unwrap() };
    let error = ExecutorProcess::start(&program, &invite(drop).1).unwrap_err();
    assert!(error.to_string().contains("/no/such/python"), "{error}");
}

#[test]
fn the_machine_has_a_plausible_amount_of_memory() {
    assert!((1 << 26..1 << 50).contains(&machine_memory()));
}
