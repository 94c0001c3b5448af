//! Changes that concern every shard. They need the gate.

use std::sync::atomic::Ordering::Release;

use bytes::Bytes;

use super::shard::Shard;
use super::{Locked, SHARDS, ShardSet};
use crate::Result;
use crate::effect::Effect;
use crate::keyspace::Database;

impl Locked<'_> {
    /// Locks every shard.
    pub(crate) fn all_shards(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.locks.extend(ShardSet::ALL);
        self.locks.iter_mut()
    }

    /// Empties one database, or all.
    pub(crate) fn flush(&mut self, only: Option<Database>) -> Result<()> {
        self.begin_everywhere(Effect::Flush(only))?;
        let engine = self.engine();
        for database in only.map_or(0..engine.databases, |only| only..only + 1) {
            let shards = self.locks.iter_mut();
            let filled = shards.filter(|shard| !shard.keyspace(database).entries().is_empty());
            let garbage: Vec<_> = filled.map(|shard| shard.take_keyspace(database)).collect();
            if !garbage.is_empty() {
                // Adding up the values' sizes would take as long as freeing them.
                engine.reaper.discard(garbage, usize::MAX);
                self.review_waiters(database);
            }
        }
        Ok(())
    }

    /// Waiters and watchers stay with the database's number.
    pub(crate) fn swap_databases(&mut self, first: Database, second: Database) -> Result<()> {
        self.begin_everywhere(Effect::Swap(first, second))?;
        if first != second {
            self.all_shards().for_each(|shard| shard.swap_keyspaces(first, second));
            self.review_waiters(first);
            self.review_waiters(second);
        }
        Ok(())
    }

    pub(crate) fn metadata(&mut self, name: &str) -> Option<Bytes> {
        // Every change to it marks every shard, so any one tells how durable it is.
        self.locks.shard(0);
        self.locks.metadata().get(name).cloned()
    }

    pub(crate) fn set_metadata(&mut self, name: &str, value: Option<&[u8]>) -> Result<()> {
        self.begin_everywhere(Effect::Metadata { name, value })?;
        match value {
            Some(value) => self.locks.metadata().insert(name.into(), Bytes::copy_from_slice(value)),
            None => self.locks.metadata().remove(name),
        };
        self.engine().metadata_version.fetch_add(1, Release);
        Ok(())
    }

    fn begin_everywhere(&mut self, effect: Effect<'_>) -> Result<()> {
        self.check_writable()?;
        self.locks.extend(ShardSet::ALL);
        self.recorder.push(effect);
        Ok(())
    }

    pub(super) fn review_waiters(&mut self, database: Database) {
        for shard in 0..SHARDS {
            if self.locks.shard(shard).waiters.is_empty() {
                continue;
            }
            for slot in self.locks.shard(shard).waiters.mark_database_ready(database) {
                self.agenda().add_ready(shard, slot);
            }
        }
    }
}
