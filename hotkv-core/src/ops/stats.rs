//! Figures for monitoring.

use std::sync::atomic::Ordering::Relaxed;

use crate::keyspace::Value;
use crate::{Access, Histogram, Result, Store};

/// Figures about the engine as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The size of each numbered database.
    pub databases: Vec<DatabaseStats>,
    /// How many waits are in line. One on several keys counts once.
    pub waiters: usize,
    /// For the waits that stood in line and were served: the time from joining the line to taking
    /// the result.
    pub wait_times: Histogram,
    /// How many waits stood in line until their time was up.
    pub timed_out_waits: u64,
    /// How long each sync of the log took.
    pub sync_times: Histogram,
    /// How many replicas are being fed.
    pub replicas: usize,
    /// How many bytes of records the slowest of them has yet to confirm.
    pub replication_lag: u64,
    /// How many keys somebody waits on.
    pub waited_keys: usize,
    /// How many of those a group's consumer waits on, whose wait ends if the key is deleted.
    pub group_waited_keys: usize,
    /// How many keys have been deleted because they expired.
    pub expired_keys: u64,
    /// How many cancelled pops could not be put back, because the key had taken another type or
    /// the database could no longer be written.
    pub dropped_pops: u64,
}

/// The size of one numbered database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DatabaseStats {
    /// How many keys it has.
    pub keys: usize,
    /// How many of them have an expiry.
    pub expiring_keys: usize,
}

/// Figures about one key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyStats {
    /// How many elements, members, entries or fields it holds: 1 for a string, and 0 if it does
    /// not exist.
    pub depth: usize,
    /// How many waits are in line for it.
    pub waiters: usize,
}

impl<A: Access> Store<A> {
    /// The depth of a queue of any type, and the number of its waiters, at one moment.
    ///
    /// ```
    /// let db = hotkv_core::Db::in_memory();
    /// db.rpush("jobs", ["resize:img-881", "resize:img-882"])?;
    /// let jobs = db.key_stats("jobs")?;
    /// assert_eq!((jobs.depth, jobs.waiters), (2, 0));
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    pub fn key_stats(&self, key: impl AsRef<[u8]>) -> Result<KeyStats> {
        self.run(key, |locked, key| {
            let depth = locked.entry(key).map_or(0, |entry| match &entry.value {
                Value::String(_) => 1,
                Value::List(list) => list.len(),
                Value::SortedSet(set) => set.len(),
                Value::Hash(hash) => hash.len(),
                Value::Set(set) => set.len(),
                Value::Stream(stream) => stream.entries().len(),
            });
            Ok(KeyStats { depth, waiters: locked.shard(key).waiters.count_on(key) })
        })
    }

    /// The engine's figures at this moment. The cost does not depend on the number of keys or
    /// waiters; for memory, see [`footprint`](Self::footprint).
    pub fn stats(&self) -> Result<Stats> {
        self.run_any(|locked| {
            let engine = self.engine();
            let lags = engine.journal.hub().replica_lags();
            let mut stats = Stats {
                databases: vec![DatabaseStats::default(); self.databases()],
                dropped_pops: engine.dropped_pops.load(Relaxed),
                wait_times: engine.wait_times.served(),
                timed_out_waits: engine.wait_times.timed_out(),
                replicas: lags.len(),
                replication_lag: lags.into_iter().max().unwrap_or(0),
                ..Stats::default()
            };
            if let Some(storage) = engine.journal.storage() {
                stats.sync_times.add(&storage.log.sync_times);
            }
            for shard in locked.all_shards() {
                let (waited, by_groups) = shard.waiters.key_counts();
                stats.waiters += shard.waiters.count();
                stats.waited_keys += waited;
                stats.group_waited_keys += by_groups;
                stats.expired_keys += shard.expired_keys;
                for (size, database) in stats.databases.iter_mut().zip(0..) {
                    size.keys += shard.keyspace(database).entries().len();
                    size.expiring_keys += shard.keyspace(database).expiring_len();
                }
            }
            Ok(stats)
        })
    }
}
