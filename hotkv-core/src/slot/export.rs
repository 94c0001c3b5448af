//! Copying one slot to another database while it is still being written.

use std::fmt;
use std::task::{Context, Poll, Waker};

use super::{Slot, of};
use crate::effect::Effect;
use crate::engine::Snapshot;
use crate::keyspace::Database;
use crate::replication::{Feed, Update};
use crate::{Access, Db, Error, Result, Store};

/// The records that rebuild a slot: its keys as they were, and then every change to them.
///
/// Expiries come only at the end. Otherwise the copy could lose a key whose life the source has
/// since prolonged.
pub struct Export {
    db: Db,
    slot: Slot,
    snapshot: Option<Snapshot>,
    feed: Feed,
}

impl Db {
    /// Starts to copy a slot of this numbered database. See [the module](crate::slot).
    pub fn export_slot(&self, slot: Slot) -> Result<Export> {
        // This builds the indexes one shard at a time, before all are locked.
        self.keys_in_slot(slot, 0)?;
        let (snapshot, feed) = self.with_backlog(|locked, own| {
            (
                locked.snapshot_of_slot(self.database_number(), slot),
                Feed::at_end(locked, own, false),
            )
        })?;
        Ok(Export { db: self.clone(), slot, snapshot: Some(snapshot), feed })
    }
}

impl<A: Access> Store<A> {
    /// Applies records from an [`Export`] as ordinary writes, which are logged and replicated.
    /// The slot must have been empty, and nothing else may write to it meanwhile.
    pub fn import(&self, records: &[u8]) -> Result<()> {
        self.run_any(|locked| {
            locked.engine().journal.check_writable()?;
            let mut rest = records;
            let result = locked.replay_from(&mut rest);
            locked.record_verbatim(&records[..records.len() - rest.len()]);
            result
        })
    }
}

impl Export {
    /// Gives `sink` the records up to this moment, and returns how many bytes they took.
    ///
    /// # Errors
    ///
    /// Those of `sink` and of a [`Feed`], and [`Error::Replication`] if a database was flushed or
    /// swapped, or a key renamed into or out of the slot. The export is of no use after any.
    pub fn catch_up(&mut self, mut sink: impl FnMut(&[u8]) -> Result<()>) -> Result<usize> {
        let (database, slot, mut bytes) = (self.db.database_number(), self.slot, 0);
        let mut pass_on = |records: &[u8]| {
            let kept = effects_on(database, slot, records)?;
            bytes += kept.len();
            if kept.is_empty() { Ok(()) } else { sink(&kept) }
        };
        if let Some(snapshot) = self.snapshot.take() {
            snapshot.into_records(&mut pass_on)?;
        }
        let end = self.feed.offset()? + self.feed.lag()?;
        while self.feed.offset()? < end
            && let Poll::Ready(update) =
                self.feed.poll_next(&mut Context::from_waker(Waker::noop()))
        {
            if let Update::Records(records) = update? {
                pass_on(&records)?;
            }
        }
        Ok(bytes)
    }

    /// Gives `sink` the rest. By now, only expiry may still change the slot.
    pub fn finish(mut self, mut sink: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        // In this order, a key that expires meanwhile is either given its expiry or deleted.
        let (database, mut batches) = (self.db.database_number(), Vec::new());
        self.db.unsynced().visit_slot(self.slot, |entries| {
            let mut records = Vec::new();
            for entry in entries.filter(|entry| entry.expiry().is_some()) {
                Effect::Select { database, key: &entry.key }.encode(&mut records);
                Effect::Expire(entry.expiry()).encode(&mut records);
            }
            batches.push(records);
        })?;
        self.catch_up(&mut sink)?;
        batches.iter().filter(|records| !records.is_empty()).try_for_each(|records| sink(records))
    }
}

/// What `records` did to the keys of one slot, apart from setting their expiries.
fn effects_on(database: Database, slot: Slot, mut records: &[u8]) -> Result<Vec<u8>> {
    let is_inside = |number, key: &[u8]| number == database && of(key) == slot;
    let (mut kept, mut is_selected) = (Vec::new(), false);
    while !records.is_empty() {
        let (effect, rest) = postcard::take_from_bytes(records)
            .map_err(|_| Error::InvalidRecord("it cannot be decoded"))?;
        let is_kept = match effect {
            Effect::Select { database, key } => {
                is_selected = is_inside(database, key);
                is_selected
            }
            Effect::Transfer { database, key, .. } if is_inside(database, key) != is_selected => {
                return Err(Error::Replication("a key has been renamed across slots"));
            }
            Effect::Flush(_) | Effect::Swap(..) => {
                return Err(Error::Replication("a database has been flushed or swapped"));
            }
            Effect::Expire(_) | Effect::Metadata { .. } => false,
            _ => is_selected,
        };
        if is_kept {
            kept.extend_from_slice(&records[..records.len() - rest.len()]);
        }
        records = rest;
    }
    Ok(kept)
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("slot", &self.slot).finish_non_exhaustive()
    }
}
