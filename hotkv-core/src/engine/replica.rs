//! The steps of replication that reach into the shards. They need the gate.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use super::{Engine, Locked, SHARDS};
use crate::Builder;

impl Engine {
    /// An empty replica in memory, whose keys fall on the same shards as ours.
    pub(crate) fn twin(&self) -> Arc<Self> {
        let options = Builder { clock: self.clock.clone(), ..Builder::default() };
        Self::with_hasher(&options.databases(self.databases).replica(), self.hasher.clone())
    }

    /// Frees something large on another thread.
    pub(crate) fn discard(&self, garbage: impl Send + 'static) {
        self.reaper.discard(garbage, usize::MAX);
    }
}

impl Locked<'_> {
    /// Makes records that were [replayed](Self::replay) part of this operation's own.
    pub(crate) fn record_verbatim(&mut self, records: &[u8]) {
        self.recorder.extend(records);
    }

    /// Swaps all the data with a [twin](Engine::twin). Waiters and watchers stay where they are.
    pub(crate) fn exchange_data(&mut self, twin: &mut Locked<'_>) {
        for index in 0..SHARDS {
            self.locks.shard(index).exchange_keyspaces(twin.locks.shard(index));
        }
        std::mem::swap(self.locks.metadata(), twin.locks.metadata());
        self.engine().metadata_version.fetch_add(1, Release);
        (0..self.engine().databases).for_each(|database| self.review_waiters(database));
    }

    /// Has the sweeper visit every shard, for the expiries that it left alone on a replica.
    pub(crate) fn sweep_everything(&mut self) {
        let now = self.now();
        (0..SHARDS).for_each(|shard| self.book_sweep(shard, now));
    }
}
