use super::locks::Locks;
use super::recorder::{Impact, Recorder};
use super::shard::Shard;
use super::{Engine, ShardSet, shard_of};
use crate::Result;
use crate::journal::Stamp;
use crate::keyspace::Key;
use crate::wait::Agenda;

/// An operation or transaction in progress. All access to keys goes through it.
#[must_use = "an operation must be finished"]
pub(crate) struct Locked<'e> {
    pub(crate) locks: Locks<'e>,
    pub(super) recorder: Recorder<'e>,
    /// Most operations meet no waiter, and should not pay for room to list them in.
    agenda: Option<Box<Agenda>>,
}

impl<'e> Locked<'e> {
    #[inline]
    pub(super) fn new(engine: &'e Engine, locks: Locks<'e>) -> Self {
        Self { locks, recorder: Recorder::new(engine), agenda: None }
    }

    #[inline]
    pub(crate) fn engine(&self) -> &'e Engine {
        self.recorder.engine
    }

    /// The Unix millisecond of the operation. It stands still in a transaction.
    #[inline]
    pub(crate) fn now(&mut self) -> i64 {
        self.recorder.now()
    }

    /// Locks the shards of these keys too. Needs the gate.
    pub(crate) fn lock_more(&mut self, hashes: &[u64]) {
        self.locks.extend(ShardSet::of(hashes.iter().copied()));
    }

    /// Frees something that held `footprint` bytes, on another thread if that is a lot.
    pub(crate) fn discard(&self, garbage: impl Send + 'static, footprint: usize) {
        self.engine().reaper.discard(garbage, footprint);
    }

    pub(crate) fn agenda(&mut self) -> &mut Agenda {
        self.agenda.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn shard(&mut self, key: Key<'_>) -> &mut Shard {
        self.locks.shard(shard_of(key.hash))
    }

    #[inline]
    pub(super) fn check_writable(&self) -> Result<()> {
        if self.recorder.replaying { Ok(()) } else { self.engine().journal.check_writable() }
    }

    /// Tells a key's watchers of a change now, and its waiters when the operation ends.
    #[inline]
    pub(super) fn announce(&mut self, key: Key<'_>, impact: Impact) {
        let shard = self.shard(key);
        if impact.breaks_watches {
            shard.watches.touch(key);
        }
        if impact.may_wake
            && let Some(slot) = shard.waiters.mark_ready(key)
        {
            self.agenda().add_ready(shard_of(key.hash), slot);
        }
    }

    /// Serves the waiters that can now go on, logs it all as one record, unlocks, and only then
    /// wakes them.
    #[inline]
    pub(crate) fn finish(mut self) -> Stamp {
        if self.agenda.is_some() {
            self.serve_waiters();
        }
        let wrote = self.recorder.commit();
        let mut saw = wrote;
        for shard in self.locks.iter_mut() {
            shard.position = shard.position.max(wrote);
            saw = saw.max(shard.position);
        }
        let stamp = Stamp { wrote, saw };
        drop(self.locks);
        if let Some(agenda) = self.agenda {
            agenda.release(stamp);
        }
        stamp
    }
}

impl Engine {
    /// Runs bookkeeping that changes no data and serves nobody. It works on a closed engine too.
    pub(crate) fn with_shard<R>(&self, index: usize, work: impl FnOnce(&mut Shard) -> R) -> R {
        work(&mut self.shards.lock_alone(index))
    }
}
