//! A view of all the data at one moment, taken without fork and without stalling writers.

use super::locks::Metadata;
use super::{Locked, SHARDS};
use crate::effect::Effect;
use crate::keyspace::{Database, Entry};
use crate::slot::{self, Slot};
use crate::types::table::Items;

/// A record of a snapshot ends once it is this long, so that a huge value needs no huge buffer.
const RECORD_BYTES: usize = 64 * 1024;
/// A table is shared once a slot has more than one in this many of its keys.
const SHARE_FROM: usize = 64;

/// Shares its chunks with the live tables, and a writer copies a chunk before it changes it.
pub(crate) struct Snapshot {
    metadata: Metadata,
    tables: Vec<(Database, Items<Entry>)>,
    /// Entries of other slots than this are skipped.
    only: Option<Slot>,
}

impl Locked<'_> {
    /// Needs the gate. Every shard stays locked until the operation ends, so the journal's
    /// position at that time is the snapshot's.
    pub(crate) fn snapshot(&mut self) -> Snapshot {
        let databases = self.engine().databases;
        let mut tables = Vec::new();
        for shard in self.all_shards() {
            let all = (0..databases).map(|database| (database, shard.keyspace(database).entries()));
            let used = all.filter(|(_, entries)| !entries.is_empty());
            tables.extend(used.map(|(database, entries)| (database, entries.items())));
        }
        Snapshot { metadata: self.locks.metadata().clone(), tables, only: None }
    }

    /// The same for one slot. Copying its entries holds the locks longer, and sharing a table
    /// means reading all of it later, so the slot's part of each table decides.
    pub(crate) fn snapshot_of_slot(&mut self, database: Database, slot: Slot) -> Snapshot {
        let table = |shard| {
            let few = self.locks.shard(shard).keyspace(database).entries().len() / SHARE_FROM;
            let copies: Items<_> =
                self.slot_entries(shard, database, slot).take(few + 1).cloned().collect();
            let shared = || self.locks.shard(shard).keyspace(database).entries().items();
            (database, Some(copies).filter(|copies| copies.len() <= few).unwrap_or_else(shared))
        };
        Snapshot {
            metadata: Metadata::new(),
            tables: (0..SHARDS).map(table).collect(),
            only: Some(slot),
        }
    }
}

impl Snapshot {
    pub(crate) fn keys(&self) -> usize {
        self.tables.iter().map(|(_, entries)| entries.len()).sum()
    }

    /// Gives the records that rebuild the data in an empty engine, up to the first error.
    pub(crate) fn into_records<E>(self, sink: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let mut records = Records { buffer: Vec::new(), sink, result: Ok(()) };
        for (name, value) in &self.metadata {
            records.push(&Effect::Metadata { name, value: Some(value) }, None);
        }
        // Letting go of each table when it is done spares writers from copying its chunks.
        for (database, entries) in self.tables {
            for entry in
                entries.iter().filter(|it| self.only.is_none_or(|only| slot::of(&*it.key) == only))
            {
                records.push_entry(database, entry);
                if records.result.is_err() {
                    return records.result;
                }
            }
        }
        records.cut();
        records.result
    }
}

struct Records<S, E> {
    buffer: Vec<u8>,
    sink: S,
    result: Result<(), E>,
}

impl<S: FnMut(&[u8]) -> Result<(), E>, E> Records<S, E> {
    fn push_entry(&mut self, database: Database, entry: &Entry) {
        let select = Effect::Select { database, key: &entry.key };
        self.push(&select, None);
        entry.value.describe(&mut |effect| self.push(&effect, Some(&select)));
        if let expiry @ Some(_) = entry.expiry() {
            self.push(&Effect::Expire(expiry), Some(&select));
        }
    }

    /// `select` names the effect's key again if it has to go in a new record.
    fn push(&mut self, effect: &Effect<'_>, select: Option<&Effect<'_>>) {
        let name_bytes = if let Some(Effect::Select { key, .. }) = select { key.len() } else { 0 };
        if self.buffer.len() >= RECORD_BYTES + 2 * name_bytes {
            self.cut();
            select.into_iter().for_each(|select| select.encode(&mut self.buffer));
        }
        effect.encode(&mut self.buffer);
    }

    fn cut(&mut self) {
        if self.result.is_ok() && !self.buffer.is_empty() {
            self.result = (self.sink)(&self.buffer);
        }
        self.buffer.clear();
    }
}
