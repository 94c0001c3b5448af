//! A script that has run past `busy-reply-threshold`: telling other clients, and killing it.
//!
//! Nothing here touches the interpreter's lock or the engine's, which that script holds.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::task::block_in_place;

use super::functions::Counts;
use crate::dispatch::{Failure, Outcome};
use crate::resp::ArgsBuf;

/// The two families of commands, each of which can kill only its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Script,
    Function,
}

impl Kind {
    pub fn busy_error(self) -> Failure {
        let family = match self {
            Self::Script => "SCRIPT",
            Self::Function => "FUNCTION",
        };
        Failure::coded(
            "BUSY",
            format!(
                "Redis is busy running a script. You can only call {family} KILL or SHUTDOWN NOSAVE."
            ),
        )
    }
}

pub(super) struct SlowRun {
    pub kind: Kind,
    pub name: String,
    pub request: ArgsBuf,
    pub started: Instant,
    pub counts: Counts,
    pub has_written: bool,
    pub is_killed: bool,
}

/// It has cache lines of its own, since its neighbours are written on every run.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Busy {
    /// Whether `run` holds one. Every command reads this.
    is_set: AtomicBool,
    run: Mutex<Option<SlowRun>>,
}

impl Busy {
    /// Fails with BUSY while a slow script runs.
    #[inline]
    pub(crate) fn check(&self) -> Outcome {
        if !self.is_set.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.run().as_ref().map_or(Ok(()), |run| Err(run.kind.busy_error()))
    }

    /// Runs a client's task. While a script is slow, the task steps off its worker first: ending a
    /// wait or a watch can need a lock that the script holds, and SCRIPT KILL must still be heard.
    pub(crate) async fn keeping_workers_free<T>(&self, task: impl Future<Output = T>) -> T {
        let mut task = pin!(task);
        poll_fn(|context| match self.is_set.load(Ordering::Relaxed) {
            true => block_in_place(|| task.as_mut().poll(context)),
            false => task.as_mut().poll(context),
        })
        .await
    }

    pub(super) fn run(&self) -> MutexGuard<'_, Option<SlowRun>> {
        self.run.lock()
    }

    pub(super) fn set(&self, run: Option<SlowRun>) {
        let mut current = self.run();
        self.is_set.store(run.is_some(), Ordering::Relaxed);
        *current = run;
    }

    pub(super) fn kill(&self, kind: Kind) -> Outcome {
        match &mut *self.run() {
            None => Err(Failure::coded("NOTBUSY", "No scripts in execution right now.")),
            Some(run) if run.has_written => Err(Failure::coded(
                "UNKILLABLE",
                "Sorry the script already executed write commands against the dataset. You can either wait the \
                 script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.",
            )),
            Some(run) if run.kind != kind => Err(run.kind.busy_error()),
            Some(run) => {
                run.is_killed = true;
                Ok(())
            }
        }
    }
}

/// Gives this worker's other tasks to another thread.
///
/// `block_in_place` offers them to a new thread, and takes them back on return if that thread has not
/// yet started. So this pauses, and the caller tries again later; once they are gone it only pauses.
pub(super) fn hand_over_worker() {
    block_in_place(|| std::thread::sleep(Duration::from_micros(200)));
}
