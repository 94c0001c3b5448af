//! Adding up the size of all the data, a few keys at a time so that it holds up nobody.

use super::SHARDS;
use super::shard::Shard;
use crate::keyspace::Database;

/// How many keys are measured under one hold of a shard's lock.
const KEYS_PER_STEP: usize = 256;

pub(crate) struct Census {
    databases: Database,
    shard: usize,
    database: Database,
    cursor: u64,
    /// The total so far.
    pub(crate) bytes: usize,
}

impl Census {
    pub(crate) fn new(databases: Database) -> Self {
        Self { databases, shard: 0, database: 0, cursor: 0, bytes: 0 }
    }

    /// The index of the shard that the next step needs, unless all are done.
    pub(crate) fn next_shard(&self) -> Option<usize> {
        (self.shard < SHARDS).then_some(self.shard)
    }

    pub(crate) fn step(&mut self, shard: &Shard) {
        let mut budget = KEYS_PER_STEP;
        while budget > 0 && self.database < self.databases {
            let entries = shard.keyspace(self.database).entries();
            let range;
            (range, self.cursor) = entries.scan(self.cursor, budget);
            budget -= range.len();
            self.bytes += range.map(|index| entries[index].footprint()).sum::<usize>();
            if self.cursor == 0 {
                self.database += 1;
            }
        }
        if self.database == self.databases {
            (self.shard, self.database) = (self.shard + 1, 0);
        }
    }
}
