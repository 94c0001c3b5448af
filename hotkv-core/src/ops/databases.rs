//! Operations on whole databases. In a transaction they need [`Store::atomically_any`].

use std::sync::atomic::Ordering::Relaxed;

use crate::{Access, Result, Store};

/// Figures about the engine as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The size of each numbered database.
    pub databases: Vec<DatabaseStats>,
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

impl<A: Access> Store<A> {
    /// How many keys this database has.
    pub fn dbsize(&self) -> Result<usize> {
        let database = self.database_number();
        self.run_any(|locked| {
            Ok(locked.all_shards().map(|shard| shard.keyspace(database).entries().len()).sum())
        })
    }

    /// Deletes every key of this database. The memory is freed in the background.
    pub fn flushdb(&self) -> Result<()> {
        self.run_any(|locked| locked.flush(Some(self.database_number())))
    }

    /// Deletes every key of every database. The memory is freed in the background.
    pub fn flushall(&self) -> Result<()> {
        self.run_any(|locked| locked.flush(None))
    }

    /// Exchanges the keys of two numbered databases. Handles and waiters stay with their number.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchDatabase`](crate::Error::NoSuchDatabase).
    pub fn swapdb(&self, first: usize, second: usize) -> Result<()> {
        let (first, second) = (self.engine().database(first)?, self.engine().database(second)?);
        self.run_any(|locked| locked.swap_databases(first, second))
    }

    /// The engine's figures at this moment.
    pub fn stats(&self) -> Result<Stats> {
        self.run_any(|locked| {
            let mut stats = Stats {
                databases: vec![DatabaseStats::default(); self.databases()],
                dropped_pops: locked.engine().dropped_pops.load(Relaxed),
                ..Stats::default()
            };
            for shard in locked.all_shards() {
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
