//! Sends each partition through another program.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use firesteel_engine::{Scope, Task};

use crate::rdd::Step;
use crate::stream::{BATCH_RECORDS, Stream};
use crate::{Error, Rdd, Record, Result};

/// How often a task that waits for its program looks at whether it has been killed.
const POLL: Duration = Duration::from_millis(20);

impl<T: Record + Display> Rdd<T> {
    /// Runs a program for each partition, with a record on each line of its input, and gives the
    /// lines that it prints.
    ///
    /// `command` is the program and its arguments; no shell reads it. A status other than 0 fails
    /// the task.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let words = cx.parallelize(["fire", "steel"].map(String::from), 2);
    /// assert_eq!(words.pipe(["tr", "a-z", "A-Z"]).collect()?, ["FIRE", "STEEL"]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn pipe(&self, command: impl IntoIterator<Item: Into<String>>) -> Rdd<String> {
        let step = Step::here("pipe");
        let command: Vec<String> = command.into_iter().map(Into::into).collect();
        if command.is_empty() {
            return Rdd::refused(&self.cx, step.site, "the command is empty");
        }
        self.derive(step, command, |command, scope| {
            let mut pipe = Pipe::<T>::start(command, scope)?;
            Ok(Stream::from_fn(scope, move |_| pipe.read()))
        })
    }
}

/// Threads do the blocking reads and writes, while records are computed on the task's own.
struct Pipe<T> {
    program: String,
    child: Child,
    task: Task,
    input: Option<(Stream<T>, SyncSender<Vec<u8>>)>,
    news: mpsc::Receiver<News>,
}

enum News {
    WantsInput,
    Printed(io::Result<Vec<String>>),
}

impl<T: Record + Display> Pipe<T> {
    fn start(command: &[String], scope: &Scope) -> Result<Self> {
        let (input, program) = (Stream::input(scope)?, command[0].clone());
        let mut process = Command::new(&program);
        let spawned =
            process.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            spawned.map_err(|e| Error::other(format_args!("cannot run {program}: {e}")))?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let ((to_writer, texts), (tell, news)) = (mpsc::sync_channel(1), mpsc::sync_channel(4));
        let task = scope.task().clone();
        let pipe = Self { program, child, task, input: Some((input, to_writer)), news };
        let tell_too = tell.clone();
        thread::Builder::new().spawn(move || feed(stdin, &texts, &tell_too))?;
        thread::Builder::new().spawn(move || drain(stdout, &tell))?;
        Ok(pipe)
    }

    fn read(&mut self) -> Result<Option<Vec<String>>> {
        let mut pause = POLL / 128;
        loop {
            self.task.check()?;
            match self.news.recv_timeout(POLL) {
                Ok(News::Printed(lines)) => return Ok(Some(lines?)),
                Ok(News::WantsInput) => self.write()?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => match self.child.try_wait()? {
                    Some(status) if status.success() => return Ok(None),
                    Some(status) => {
                        return Err(Error::other(format_args!(
                            "{} ended with {status}",
                            self.program
                        )));
                    }
                    None => {
                        thread::sleep(pause);
                        pause = POLL.min(pause * 2);
                    }
                },
            }
        }
    }

    fn write(&mut self) -> Result<()> {
        let Some((input, writer)) = &mut self.input else { return Ok(()) };
        let Some(batch) = input.next(BATCH_RECORDS)? else {
            self.input = None;
            return Ok(());
        };
        let mut text = Vec::new();
        batch.iter().try_for_each(|record| writeln!(text, "{record}"))?;
        // A program such as `head` may stop reading, and its status says whether that is a failure.
        let _ = writer.send(text);
        Ok(())
    }
}

impl<T> Drop for Pipe<T> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn feed(mut stdin: ChildStdin, texts: &mpsc::Receiver<Vec<u8>>, tell: &SyncSender<News>) {
    while tell.send(News::WantsInput).is_ok()
        && let Ok(text) = texts.recv()
        && stdin.write_all(&text).is_ok()
    {}
}

fn drain(stdout: ChildStdout, tell: &SyncSender<News>) {
    let mut reader = BufReader::with_capacity(64 << 10, stdout);
    loop {
        let lines = read_lines(&mut reader);
        let more = lines.as_ref().is_ok_and(|lines| !lines.is_empty());
        if tell.send(News::Printed(lines)).is_err() || !more {
            return;
        }
    }
}

/// One line, and any more that have arrived whole.
fn read_lines(reader: &mut BufReader<ChildStdout>) -> io::Result<Vec<String>> {
    let (mut lines, mut line) = (Vec::new(), Vec::new());
    while (lines.is_empty() || reader.buffer().contains(&b'\n'))
        && reader.read_until(b'\n', &mut line)? > 0
    {
        let text = line.strip_suffix(b"\n").unwrap_or(&line);
        lines.push(String::from_utf8_lossy(text.strip_suffix(b"\r").unwrap_or(text)).into_owned());
        line.clear();
    }
    Ok(lines)
}
