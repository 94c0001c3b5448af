//! Work that the wall clock brings due: expiring keys, and retrying waits that hang on a time.
//!
//! Each shard books the sweeper for its earliest such moment, so nothing polls.

use super::{Engine, Locked};

/// Keys expired in one hold of a shard's lock.
const BATCH: usize = 128;

impl Engine {
    pub(super) fn sweep(&self, shard: usize) {
        let Ok(mut locked) = self.lock_any() else { return };
        locked.locks.shard(shard).alarm = None;
        let now = locked.now();
        for slot in locked.locks.shard(shard).waiters.mark_due_ready(now) {
            locked.agenda().add_ready(shard, slot);
        }
        let next_expiry = locked.expire_batch(shard);
        let next_retry = locked.locks.shard(shard).waiters.next_due();
        if let Some(next) = next_expiry.into_iter().chain(next_retry).min() {
            locked.book_sweep(shard, next);
        }
        locked.finish();
    }
}

impl Locked<'_> {
    /// Makes sure that the sweeper visits a shard by the Unix millisecond `at`.
    pub(crate) fn book_sweep(&mut self, shard: usize, at: i64) {
        let engine = self.engine();
        let alarm = &mut self.locks.shard(shard).alarm;
        if alarm.is_some_and(|booked| booked.at <= at) {
            return;
        }
        match engine.sweeper.schedule(at, shard) {
            Ok(ticket) => {
                if let Some(later) = alarm.replace(ticket) {
                    engine.sweeper.cancel(later);
                }
            }
            Err(error) => tracing::error!(%error, "keys will expire only when they are used"),
        }
    }

    /// Deletes some of a shard's expired keys, and returns when there will be more.
    fn expire_batch(&mut self, shard: usize) -> Option<i64> {
        self.check_writable().ok()?;
        let (engine, now) = (self.engine(), self.now());
        let mut budget = BATCH;
        let next_in = |database| loop {
            let entry =
                self.locks.shard(shard).keyspace(database).next_to_expire(&engine.hasher)?;
            if budget == 0 || !entry.has_expired(|| now) {
                return entry.expiry().map(|expiry| expiry.saturating_add(1));
            }
            budget -= 1;
            // Looking an expired key up is what deletes it.
            let name = entry.key.clone();
            self.entry(engine.hasher.key(database, &name));
        };
        (0..engine.databases).filter_map(next_in).min()
    }
}
