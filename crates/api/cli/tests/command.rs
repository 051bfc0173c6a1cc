//! The binary, used as someone with no Python would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{fs, os::unix::fs::PermissionsExt};

use firesteel::{Config, Context};
use rustix::process::{Pid, Signal, kill_process};

fn firesteel(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firesteel"));
    command.args(arguments.split(' ')).current_dir(folder).env_clear().env("HOME", folder);
    command
}

struct Server {
    process: Child,
    greeting: String,
}

impl Server {
    fn start(mut command: Command) -> Self {
        let process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { process, greeting: String::new() };
        let mut output = BufReader::new(server.process.stdout.take().unwrap());
        output.read_line(&mut server.greeting).unwrap();
        server
    }

    fn stop(mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
        self.process.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_worker_runs_a_rust_job_and_stops_when_told() {
    let folder = tempfile::tempdir().unwrap();
    let secret = folder.path().join("secret");
    fs::write(&secret, "0123456789abcdef".repeat(4)).unwrap();
    fs::set_permissions(&secret, fs::Permissions::from_mode(0o600)).unwrap();
    let flags = "worker --secret-file secret --host 127.0.0.1 --port 0 --cores 2 --memory 1g";
    let worker = Server::start(firesteel(folder.path(), flags));
    assert!(worker.greeting.contains("with 2 cores and 1024 MiB"), "{}", worker.greeting);

    let address = worker.greeting.split(' ').nth(2).unwrap();
    let config = Config::new().master(format!("hosts://{address}"));
    let cx = Context::new(config.set("spark.authenticate.secret.file", secret.display())).unwrap();
    let parents = cx.parallelize(0..4, 4).map(|_| std::os::unix::process::parent_id());
    assert_eq!(parents.collect().unwrap(), [worker.process.id(); 4]);
    drop((parents, cx));
    assert_eq!(worker.stop(Signal::TERM), Some(0));
}

#[test]
fn history_lists_an_application_that_has_ended() {
    let folder = tempfile::tempdir().unwrap();
    let config = Config::new().master("local[1]").set("spark.app.name", "nightly-totals");
    let config = config.set("spark.eventLog.enabled", true);
    let cx = Context::new(config.set("spark.eventLog.dir", folder.path().display())).unwrap();
    assert_eq!(cx.parallelize(0..10, 2).count().unwrap(), 10);
    drop(cx);

    let history = Server::start(firesteel(folder.path(), "history . --port 0"));
    let host = history.greeting.trim().rsplit("http://").next().unwrap();
    let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
    write!(stream, "GET /api/v1/applications HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("nightly-totals"), "{answer}");
    assert_eq!(history.stop(Signal::INT), Some(0));
}

#[test]
fn mistakes_are_named() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, status, words) in [
        ("worker --cores 0", 2, "--cores"),
        ("worker --memory lots", 1, "\"lots\" is not"),
        ("worker --secret-file absent", 1, "cannot use the secret in absent"),
        ("history absent --port 0", 1, "absent"),
        ("history . --conf port", 2, "write it as KEY=VALUE"),
    ] {
        let output = firesteel(folder.path(), arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && said.contains(words),
            "{arguments}: {said}"
        );
    }
}
