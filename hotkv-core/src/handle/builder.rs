use super::Db;
use crate::clock::Clock;
use crate::engine::Engine;
use crate::keyspace::Database;
use crate::{ManualClock, SyncMode};

/// The options of a [`Db`].
///
/// ```
/// let db = hotkv_core::Db::builder().databases(4).in_memory();
/// assert!(db.select(4).is_err());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(crate) databases: Database,
    pub(crate) clock: Clock,
    pub(crate) sync_mode: SyncMode,
    pub(crate) is_replica: bool,
    #[cfg(feature = "tokio")]
    pub(crate) tokio_timer: bool,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            databases: 16,
            clock: Clock::System,
            sync_mode: SyncMode::default(),
            is_replica: false,
            #[cfg(feature = "tokio")]
            tokio_timer: false,
        }
    }
}

impl Builder {
    /// Sets how many numbered databases there are: 16 by default, and at least 1.
    pub fn databases(mut self, count: u16) -> Self {
        self.databases = count.max(1);
        self
    }

    /// Takes the time from a clock that the program moves, for tests.
    pub fn clock(mut self, clock: ManualClock) -> Self {
        self.clock = Clock::Manual(clock);
        self
    }

    /// Times out the waits that tokio polls with tokio's timer, in place of the engine's thread.
    ///
    /// They then follow `tokio::time::pause`, and end up to a millisecond later. Every runtime
    /// that polls them must have its timer enabled, or tokio panics. A manual
    /// [`clock`](Self::clock) takes precedence.
    #[cfg(feature = "tokio")]
    pub fn tokio_timer(mut self) -> Self {
        self.tokio_timer = true;
        self
    }

    /// Creates an empty database that keeps nothing on disk.
    pub fn in_memory(self) -> Db {
        Db::new(Engine::new(&self))
    }
}
