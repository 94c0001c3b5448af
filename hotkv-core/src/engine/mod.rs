//! The state behind every handle, and the one path that every operation takes:
//! [`Locked::begin`], work on the keys, [`Locked::finish`].

mod census;
mod databases;
mod keys;
mod locked;
mod locks;
mod recorder;
pub(crate) mod reentry;
mod replay;
mod replica;
mod shard;
mod snapshot;
mod storage;
mod sweep;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

pub(crate) use census::Census;
pub(crate) use locked::{Locked, Scope};
pub(crate) use locks::{SHARDS, ShardSet, shard_of};
pub(crate) use recorder::Changes;
pub(crate) use snapshot::Snapshot;

use self::locks::Shards;
use crate::background::{Reaper, Timer, UnixMillis};
use crate::clock::Clock;
use crate::journal::Journal;
use crate::keyspace::{Database, KeyHasher};
use crate::wait::{Deadlines, WaitTimes};
use crate::{Builder, Error, Result};

pub(crate) struct Engine {
    shards: Shards,
    databases: Database,
    /// Set while every shard is locked, and read under any of them.
    closed: AtomicBool,
    /// Expires keys and retries timed waits. An event is the index of a shard.
    sweeper: Timer<UnixMillis, usize>,
    reaper: Reaper,
    pub(crate) hasher: KeyHasher,
    pub(crate) clock: Clock,
    pub(crate) journal: Journal,
    pub(crate) deadlines: Deadlines,
    pub(crate) wait_times: WaitTimes,
    pub(crate) metadata_version: AtomicU64,
    pub(crate) dropped_pops: AtomicU64,
}

impl Engine {
    pub(crate) fn new(options: &Builder) -> Arc<Self> {
        Self::with_hasher(options, KeyHasher::new())
    }

    fn with_hasher(options: &Builder, hasher: KeyHasher) -> Arc<Self> {
        Arc::new_cyclic(|engine: &Weak<Self>| {
            let engine = Weak::clone(engine);
            let sweep = move |shard| _ = engine.upgrade().map(|engine| engine.sweep(shard));
            Self {
                shards: Shards::new(options.databases),
                databases: options.databases,
                closed: AtomicBool::new(false),
                sweeper: Timer::new("hotkv-sweeper", options.clock.clone(), sweep),
                reaper: Reaper::default(),
                hasher,
                clock: options.clock.clone(),
                journal: Journal::new(options.is_replica),
                deadlines: Deadlines::new(options),
                wait_times: WaitTimes::new(),
                metadata_version: AtomicU64::new(0),
                dropped_pops: AtomicU64::new(0),
            }
        })
    }

    pub(crate) fn databases(&self) -> Database {
        self.databases
    }

    pub(crate) fn database(&self, index: usize) -> Result<Database> {
        let database = Database::try_from(index).ok();
        database.filter(|database| *database < self.databases).ok_or(Error::NoSuchDatabase)
    }

    /// Starts an operation on the keys with these hashes.
    pub(crate) fn lock(&self, hashes: &[u64]) -> Result<Locked<'_>> {
        let mut locked = Locked::new(self);
        locked.begin(Scope::Keys(hashes)).map(|()| locked)
    }

    /// Starts an operation that may touch any key.
    pub(crate) fn lock_any(&self) -> Result<Locked<'_>> {
        let mut locked = Locked::new(self);
        locked.begin(Scope::Any).map(|()| locked)
    }

    #[inline]
    fn check_open(&self) -> Result<()> {
        if self.closed.load(Relaxed) { Err(Error::Closed) } else { Ok(()) }
    }

    pub(crate) fn count_dropped_pop(&self, cause: &Error) {
        self.dropped_pops.fetch_add(1, Relaxed);
        tracing::warn!(%cause, "a cancelled pop could not be put back, and was dropped");
    }

    /// Ends every wait, flushes the log and stops the threads. Closing again does nothing.
    pub(crate) fn close(&self) -> Result<()> {
        let mut locked = match self.lock_any() {
            Err(Error::Closed) => {
                // The first closer may still be at work, and our caller may be about to exit.
                _ = self.journal.reach(self.journal.position());
                return Ok(());
            }
            other => other?,
        };
        locked.end_waits(&Error::Closed, |_| true);
        self.closed.store(true, Relaxed);
        locked.finish();
        self.deadlines.stop();
        self.sweeper.stop();
        self.reaper.stop();
        self.journal.close()
    }
}
