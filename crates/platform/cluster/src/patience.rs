//! How long a wait on a socket may last, and who can cut it short.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

/// How long a patient wait blocks before it looks up.
pub(crate) const TICK: Duration = Duration::from_millis(20);

/// Asked about every 20 ms while a wait makes no progress. Answering true gives up the wait with
/// [`ErrorKind::ConnectionAborted`].
pub type Abort<'a> = &'a dyn Fn() -> bool;

/// The limits of a wait for a peer.
#[derive(Clone, Copy)]
pub struct Patience<'a> {
    /// The wait fails with [`ErrorKind::TimedOut`] once no byte has moved for this long.
    pub silence: Duration,
    /// Can end the wait sooner.
    pub abort: Abort<'a>,
}

impl Patience<'_> {
    /// Fails if a wait that has made no progress since `start` should end.
    pub(crate) fn check(&self, start: Instant) -> io::Result<()> {
        if (self.abort)() {
            Err(io::Error::new(ErrorKind::ConnectionAborted, "the wait for the peer was given up"))
        } else if start.elapsed() >= self.silence {
            let message = format!("the peer did not respond for {:?}", self.silence);
            Err(io::Error::new(ErrorKind::TimedOut, message))
        } else {
            Ok(())
        }
    }
}

/// Repeats `attempt`, which blocks for a [`TICK`] at most if there is a `patience`, until it works.
pub(crate) fn persist<T>(
    patience: Option<Patience>,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let limit = patience.map(|patience| (patience, Instant::now()));
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                limit.map_or(Ok(()), |(patience, start)| patience.check(start))?;
            }
            outcome => return outcome,
        }
    }
}
