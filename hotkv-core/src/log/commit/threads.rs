//! The background threads that write and sync for tasks, and for writers who do not wait.

use std::sync::atomic::Ordering;
use std::time::Instant;

use super::Log;
use crate::log::error::Result;
use crate::log::{Level, Position, SyncMode};

impl Log {
    /// The thread that writes for tasks. In `everysec` mode they must not wait behind a sync.
    pub(in crate::log) fn run_writer(&self) {
        while !self.is_closing() {
            self.writer_bell.wait(None);
            // A failure reaches everybody through `self.failure`.
            let _ = self.reach(Level::Written, Position::MAX);
        }
    }

    /// The thread that syncs for tasks, and once a tick after a write.
    pub(in crate::log) fn run_syncer(&self) {
        while !self.is_closing() {
            let next_tick = self.pending.lock().next_tick;
            self.syncer_bell.wait(next_tick);
            let is_tick = next_tick.is_some_and(|tick| tick <= Instant::now());
            if is_tick {
                self.pending.lock().next_tick = None;
                self.compactor_bell.ring();
            }
            let is_wanted = self.is_sync_wanted.swap(false, Ordering::AcqRel);
            if is_wanted || (is_tick && self.mode() != SyncMode::Never) {
                let _ = self.sync_for_tasks();
            } else if is_tick {
                self.writer_bell.ring();
            }
        }
    }

    fn sync_for_tasks(&self) -> Result<()> {
        if self.synced.reached() < self.appended() {
            self.crowd.gather();
            self.reach(Level::Written, Position::MAX)?;
            self.sync_up_to(self.written.reached())?;
        }
        Ok(())
    }
}
