//! The keys of one database on one shard, with their values and expiry times.

mod key;
mod name;
mod value;
mod watches;

use std::collections::BTreeSet;

pub(crate) use key::{Database, Key, KeyHasher, OwnedKey};
pub use value::KeyType;
pub(crate) use value::{Kind, Value};
pub(crate) use watches::Watches;

use self::name::Name;
use crate::slot::{Slot, SlotIndex};
use crate::types::table::Table;

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: Name,
    pub(crate) value: Value,
}

const _: () = assert!(size_of::<Entry>() == 56, "it is most of what a small key costs");

impl Entry {
    /// The last Unix millisecond in which the key exists.
    #[inline]
    pub(crate) fn expiry(&self) -> Option<i64> {
        self.key.expiry()
    }

    /// The bytes it takes, in its table and on the heap.
    pub(crate) fn footprint(&self) -> usize {
        size_of::<Self>() + self.key.footprint() + self.value.footprint()
    }

    /// Asks for the time only if the key has an expiry, since reading the clock is not free.
    #[inline]
    pub(crate) fn has_expired(&self, now: impl FnOnce() -> i64) -> bool {
        self.expiry().is_some_and(|expiry| expiry < now())
    }
}

#[derive(Default)]
pub(crate) struct Keyspace {
    entries: Table<Entry>,
    /// The expiry time and hash of each key that has one, soonest first.
    expiring: BTreeSet<(i64, u64)>,
    slots: Option<Box<SlotIndex>>,
}

impl Keyspace {
    pub(crate) fn entries(&self) -> &Table<Entry> {
        &self.entries
    }

    /// The index of the key, expired or not. It holds until the next removal.
    #[inline(always)]
    pub(crate) fn find(&self, key: &Key<'_>) -> Option<usize> {
        self.find_hashed(key.hash, key.bytes)
    }

    /// Takes its arguments in registers, which a whole [`Key`] does not fit.
    #[inline(never)]
    fn find_hashed(&self, hash: u64, name: &[u8]) -> Option<usize> {
        self.entries.find(
            hash,
            #[inline(always)]
            |entry| entry.key.is(name),
        )
    }

    #[inline(always)]
    pub(crate) fn entry_mut(&mut self, index: usize) -> &mut Entry {
        &mut self.entries[index]
    }

    /// Adds a key that is not there, without an expiry.
    #[inline(always)]
    pub(crate) fn insert(&mut self, key: &Key<'_>, value: Value, hasher: &KeyHasher) -> usize {
        let entry = Entry { key: Name::new(key.bytes), value };
        SlotIndex::note(&mut self.slots, key.bytes, key.hash, true);
        self.entries.push(key.hash, entry, |entry| hasher.hash(&entry.key))
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, index: usize, hash: u64, hasher: &KeyHasher) {
        let entry = &self.entries[index];
        SlotIndex::note(&mut self.slots, &*entry.key, hash, false);
        if let Some(expiry) = entry.expiry() {
            self.expiring.remove(&(expiry, hash));
        }
        self.entries.swap_remove(index, hash, |entry| hasher.hash(&entry.key));
    }

    pub(crate) fn set_expiry(&mut self, index: usize, hash: u64, expiry: Option<i64>) {
        let entry = &mut self.entries[index];
        if let Some(old) = entry.expiry() {
            self.expiring.remove(&(old, hash));
        }
        entry.key.set_expiry(expiry);
        if let Some(new) = entry.expiry() {
            self.expiring.insert((new, hash));
        }
    }

    #[inline]
    pub(crate) fn expiring_len(&self) -> usize {
        self.expiring.len()
    }

    pub(crate) fn in_slot(
        &mut self,
        slot: Slot,
        hasher: &KeyHasher,
    ) -> impl Iterator<Item = &Entry> {
        let (entries, slots) = (&self.entries, &mut self.slots);
        let names = (0..entries.len()).map(|index| &*entries[index].key);
        let all = || names.map(|name| (name, hasher.hash(name)));
        let hashes = slots.get_or_insert_with(|| SlotIndex::new(all())).hashes(slot);
        let find = move |hash| entries.find(hash, |entry| hasher.hash(&entry.key) == hash);
        hashes.filter_map(move |hash| Some(&entries[find(hash)?]))
    }

    /// The key that expires first.
    pub(crate) fn next_to_expire(&self, hasher: &KeyHasher) -> Option<&Entry> {
        let &(expiry, hash) = self.expiring.first()?;
        let is_it =
            |entry: &Entry| entry.expiry() == Some(expiry) && hasher.hash(&entry.key) == hash;
        Some(&self.entries[self.entries.find(hash, is_it)?])
    }
}
