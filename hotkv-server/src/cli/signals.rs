//! The signals that ask the program to stop.

use std::io;

use tokio::runtime::{self, Runtime};
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// While this exists, those signals are remembered instead of ending the process.
pub(super) struct Signals {
    runtime: Runtime,
    #[cfg(unix)]
    interrupt: Signal,
    #[cfg(unix)]
    terminate: Signal,
    #[cfg(windows)]
    interrupt: tokio::signal::windows::CtrlC,
    #[cfg(windows)]
    terminate: tokio::signal::windows::CtrlBreak,
}

impl Signals {
    pub(super) fn catch() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
        let context = runtime.enter();
        #[cfg(unix)]
        let (interrupt, terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        #[cfg(windows)]
        let (interrupt, terminate) =
            (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
        drop(context);
        Ok(Self { runtime, interrupt, terminate })
    }

    /// Blocks until a signal comes, and names it, or until `other` ends.
    pub(super) fn next_before(&mut self, other: impl Future) -> Option<&'static str> {
        self.runtime.block_on(async {
            tokio::select! {
                _ = self.interrupt.recv() => Some("SIGINT"),
                _ = self.terminate.recv() => Some("SIGTERM"),
                _ = other => None,
            }
        })
    }
}
