//! Redis Cluster's division of keys into slots, and what it takes to move one to another database.
//!
//! A database that is never asked about slots pays nothing for them.
//!
//! ```
//! use hotkv_core::{Db, slot};
//!
//! let (source, target) = (Db::in_memory(), Db::in_memory());
//! source.rpush("jobs:{eu}:high", ["resize:img-881"])?;
//! let eu = slot::of("eu");
//!
//! let mut export = source.export_slot(eu)?;
//! export.catch_up(|records| target.import(records))?;
//! source.rpush("jobs:{eu}:high", ["resize:img-882"])?;
//! export.finish(|records| target.import(records))?; // once the slot is no longer written
//! source.drop_slot(eu)?;
//! assert_eq!(target.llen("jobs:{eu}:high")?, 2);
//! # Ok::<(), hotkv_core::Error>(())
//! ```

mod export;
mod index;
mod number;

use std::collections::BTreeSet;

use bytes::Bytes;
pub use export::Export;
pub(crate) use index::SlotIndex;
pub use number::{COUNT, Slot, of};

use crate::engine::{Locked, SHARDS};
use crate::keyspace::{Database, Entry};
use crate::{Access, Error, Result, Store};

/// Keys deleted in one hold of a shard's lock.
const DROP_BATCH: usize = 256;

/// These visit the shards in turn, so outside a transaction they are not atomic. Keys whose time
/// is up count until they have been deleted.
impl<A: Access> Store<A> {
    /// How many keys a slot has.
    pub fn count_in_slot(&self, slot: Slot) -> Result<usize> {
        let mut count = 0;
        self.visit_slot(slot, |entries| count += entries.count()).map(|()| count)
    }

    /// Up to `limit` of a slot's keys, in no order.
    pub fn keys_in_slot(&self, slot: Slot, limit: usize) -> Result<Vec<Bytes>> {
        let mut keys = Vec::new();
        self.visit_slot(slot, |entries| {
            keys.extend(entries.take(limit - keys.len()).map(|entry| entry.key.to_bytes()));
        })?;
        Ok(keys)
    }

    /// The slots that have keys. It looks at every key.
    pub fn occupied_slots(&self) -> Result<BTreeSet<Slot>> {
        let (database, mut is_occupied) = (self.database_number(), vec![false; COUNT.into()]);
        for shard in 0..SHARDS {
            let entries = self.run_any(|locked| {
                Ok(locked.locks.shard(shard).keyspace(database).entries().items())
            })?;
            entries.iter().for_each(|entry| is_occupied[usize::from(of(&*entry.key))] = true);
        }
        Ok((0..COUNT).filter(|&slot| is_occupied[usize::from(slot)]).collect())
    }

    /// Deletes the keys of a slot.
    pub fn drop_slot(&self, slot: Slot) -> Result<()> {
        for shard in 0..SHARDS {
            let drop_batch = |locked: &mut Locked<'_>| {
                let batch = locked.slot_entries(shard, self.database_number(), slot);
                let names: Vec<_> = batch.take(DROP_BATCH).map(|entry| entry.key.clone()).collect();
                names.iter().try_for_each(|name| locked.delete(self.key(name)).map(drop))?;
                Ok(names.len() == DROP_BATCH)
            };
            while self.run_any(drop_batch)? {}
        }
        Ok(())
    }

    /// Ends with `cause` every wait on a key of the chosen slots, after putting back the pops from
    /// them that nobody has collected.
    pub fn end_waits_in(&self, cause: &Error, is_chosen: impl Fn(Slot) -> bool) -> Result<()> {
        self.run_any(|locked| {
            locked.end_waits(cause, |key| is_chosen(of(key.bytes)));
            Ok(())
        })
    }

    /// Ends with `cause` every wait on a key, and every wait for replicas.
    pub fn end_all_waits(&self, cause: &Error) -> Result<()> {
        self.end_waits_in(cause, |_| true)?;
        self.engine().journal.hub().revoke_waits(cause);
        Ok(())
    }

    fn visit_slot(
        &self,
        slot: Slot,
        mut visit: impl FnMut(&mut dyn Iterator<Item = &Entry>),
    ) -> Result<()> {
        (0..SHARDS).try_for_each(|shard| {
            self.run_any(|locked| {
                visit(&mut locked.slot_entries(shard, self.database_number(), slot));
                Ok(())
            })
        })
    }
}

impl Locked<'_> {
    pub(crate) fn slot_entries(
        &mut self,
        shard: usize,
        database: Database,
        slot: Slot,
    ) -> impl Iterator<Item = &Entry> {
        let hasher = &self.engine().hasher;
        self.locks.shard(shard).keyspace_mut(database).in_slot(slot, hasher)
    }
}
