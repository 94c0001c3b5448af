//! Operations on whole databases. In a transaction they need [`Store::atomically_any`].

use crate::engine::Census;
use crate::{Access, Result, Store};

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

    /// About how many bytes the keys and values of all databases take.
    ///
    /// It visits every key, a few at a time, so it holds up nobody and is not a figure for one
    /// moment.
    pub fn footprint(&self) -> Result<usize> {
        let mut census = Census::new(self.engine().databases());
        while let Some(shard) = census.next_shard() {
            self.run_any(|locked| {
                census.step(locked.locks.shard(shard));
                Ok(())
            })?;
        }
        Ok(census.bytes)
    }
}
