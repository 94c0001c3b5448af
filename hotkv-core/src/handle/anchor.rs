use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Result;
use crate::engine::Engine;
use crate::journal::{Position, Stamp};

/// What a `Wait` holds the engine by. There are many, each on its own cache line, so that threads
/// that use different keys do not fight over one reference count.
#[repr(align(128))]
pub(crate) struct Anchor {
    pub(crate) engine: Arc<Engine>,
    /// Only an `Unsynced` has this. Other handles wait for the disk instead.
    progress: Option<Progress>,
}

/// The furthest positions that an `Unsynced` has written and seen.
#[derive(Default)]
struct Progress {
    wrote: AtomicU64,
    saw: AtomicU64,
}

impl Anchor {
    pub(super) fn synced(engine: &Arc<Engine>) -> Arc<Self> {
        Arc::new(Self { engine: Arc::clone(engine), progress: None })
    }

    pub(super) fn unsynced(engine: &Arc<Engine>) -> Arc<Self> {
        Arc::new(Self { engine: Arc::clone(engine), progress: Some(Progress::default()) })
    }

    #[inline]
    pub(crate) fn is_synced(&self) -> bool {
        self.progress.is_none()
    }

    /// Remembers what an operation of an `Unsynced` depends on.
    #[inline]
    pub(crate) fn note(&self, stamp: Stamp) {
        let Some(progress) = &self.progress else { return };
        for (furthest, position) in [(&progress.wrote, stamp.wrote), (&progress.saw, stamp.saw)] {
            if position > furthest.load(Relaxed) {
                furthest.fetch_max(position, Relaxed);
            }
        }
    }

    /// Notes `stamp`, and if `synced`, waits for the disk to hold what it saw and `also`.
    #[inline(always)]
    pub(crate) fn settle(&self, stamp: Stamp, synced: bool, also: Position) -> Result<()> {
        let furthest = stamp.saw.max(also);
        if furthest == 0 {
            return Ok(());
        }
        self.note(stamp);
        if synced { self.engine.journal.reach(furthest) } else { Ok(()) }
    }

    /// All that has been noted, for an `Unsynced`.
    pub(crate) fn stamp(&self) -> Option<Stamp> {
        let progress = self.progress.as_ref()?;
        Some(Stamp { wrote: progress.wrote.load(Relaxed), saw: progress.saw.load(Relaxed) })
    }
}
