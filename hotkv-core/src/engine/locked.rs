use super::locks::Locks;
use super::recorder::{Impact, Recorder};
use super::shard::Shard;
use super::{Engine, SHARDS, ShardSet, reentry, shard_of};
use crate::Result;
use crate::journal::Stamp;
use crate::keyspace::Key;
use crate::sync::Held;
use crate::wait::Agenda;

/// The keys that an operation may touch.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// Those with these hashes.
    Keys(&'a [u64]),
    Any,
}

/// An operation or transaction in progress. All access to keys goes through it.
#[must_use = "an operation must be finished"]
pub(crate) struct Locked<'e> {
    pub(crate) locks: Locks<'e>,
    pub(super) recorder: Recorder<'e>,
    /// Most operations meet no waiter, and should not pay for room to list them in.
    agenda: Option<Box<Agenda>>,
}

impl<'e> Locked<'e> {
    /// Holds nothing yet. It is filled in place, since moving it would cost as much as locking.
    #[inline]
    pub(crate) fn new(engine: &'e Engine) -> Self {
        Self { locks: Locks::none(&engine.shards), recorder: Recorder::new(engine), agenda: None }
    }

    /// Locks what an operation needs, serving waiters included. With [`Scope::Any`] that is the
    /// gate, and shards are locked as it reaches them.
    #[inline(always)]
    pub(crate) fn begin(&mut self, scope: Scope<'_>) -> Result<()> {
        reentry::refuse(self.engine())?;
        match scope {
            Scope::Keys(hashes) => self.locks.lock(hashes),
            Scope::Any => self.locks.lock_gate(),
        }
        self.engine().check_open()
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

    /// Whether it has made changes that the journal will get when it ends.
    #[inline]
    pub(crate) fn has_recorded(&self) -> bool {
        !self.recorder.is_empty()
    }

    /// Locks the shards of these keys too. Needs the gate.
    pub(crate) fn lock_more(&mut self, hashes: &[u64]) {
        self.locks.extend(ShardSet::of(hashes.iter().copied()));
    }

    /// Frees something that held `footprint` bytes, on another thread if that is a lot.
    pub(crate) fn discard(&self, garbage: impl Send + 'static, footprint: usize) {
        self.engine().reaper.discard(garbage, footprint);
    }

    pub(crate) fn has_agenda(&self) -> bool {
        self.agenda.is_some()
    }

    pub(crate) fn agenda(&mut self) -> &mut Agenda {
        self.agenda.get_or_insert_default()
    }

    /// Whether a waiter that is being served must pass over this key, for one who came before it.
    #[inline(always)]
    pub(crate) fn is_promised(&self, key: &Key<'_>) -> bool {
        self.agenda.as_ref().is_some_and(|agenda| agenda.has_promised(key))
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
    #[inline(always)]
    pub(super) fn announce(&mut self, key: &Key<'_>, impact: Impact) {
        if self.locks.shard(shard_of(key.hash)).is_observed() {
            self.tell_observers(*key, impact);
        }
    }

    #[inline(never)]
    fn tell_observers(&mut self, key: Key<'_>, impact: Impact) {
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
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> Stamp {
        if self.agenda.is_some() || self.has_recorded() || self.engine().journal.is_recording() {
            return self.serve_and_log();
        }
        self.locks.unlock();
        Stamp::default()
    }

    /// Discards one that has finished. It holds nothing, which its destructor would check again.
    #[inline(always)]
    pub(crate) fn forget(self) {
        std::mem::forget(self);
    }

    #[inline(never)]
    fn serve_and_log(&mut self) -> Stamp {
        if self.agenda.is_some() {
            self.serve_waiters();
        }
        let wrote = self.recorder.commit();
        let mut saw = wrote;
        let is_recording = self.engine().journal.is_recording();
        if is_recording {
            self.locks.iter_mut().for_each(|shard| {
                shard.position = shard.position.max(wrote);
                saw = saw.max(shard.position);
            });
        }
        let stamp = Stamp { wrote, saw };
        self.locks.unlock();
        if let Some(agenda) = self.agenda.take() {
            agenda.release(stamp);
        }
        if is_recording {
            self.engine().journal.hub().wake_readers();
        }
        stamp
    }
}

impl Engine {
    /// Runs bookkeeping that changes no data and serves nobody. It works on a closed engine too.
    pub(crate) fn with_shard<R>(&self, index: usize, work: impl FnOnce(&mut Shard) -> R) -> R {
        self.shards.with_one(index, work)
    }

    /// Locks those shards of these keys that are free, for a look that reveals nothing.
    pub(crate) fn try_lock_each(&self, hashes: &[u64]) -> Held<'_, Shard, SHARDS> {
        self.shards.try_each(ShardSet::of(hashes.iter().copied()))
    }
}
