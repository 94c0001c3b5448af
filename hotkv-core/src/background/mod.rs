//! The engine's own threads. Each starts when it is first needed and sleeps while it has no work.

mod parker;
mod reaper;
mod timer;

use std::thread::{self, JoinHandle};

pub(crate) use reaper::Reaper;
pub(crate) use timer::{Ticket, Timer, UnixMillis};

use crate::{Error, Result};

pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    thread::Builder::new()
        .name(name.into())
        .spawn(body)
        .map_err(|error| Error::Thread(error.kind()))
}

/// Waits for a thread that was told to stop. A waker can close the database from that very
/// thread, which then ends by itself.
pub(crate) fn join(handle: JoinHandle<()>) {
    if handle.thread().id() != thread::current().id() && handle.join().is_err() {
        tracing::error!("a background thread panicked");
    }
}
