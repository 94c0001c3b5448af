//! A table keyed by byte strings: the large form of hashes and sets.

use std::hash::{BuildHasher, Hasher};
use std::ops::Index;

use ahash::RandomState;

use super::compact::Compact;
use super::table::Table;

/// What a dictionary can hold beside each name.
pub(super) trait Payload: Clone {
    /// The heap bytes held.
    fn footprint(&self) -> usize;
}

impl Payload for () {
    fn footprint(&self) -> usize {
        0
    }
}

impl Payload for Compact {
    fn footprint(&self) -> usize {
        Compact::footprint(self)
    }
}

#[derive(Clone)]
pub(super) struct Dictionary<V> {
    table: Table<(Compact, V)>,
    /// Randomly keyed, so that nobody can choose names that collide.
    hasher: RandomState,
    /// The heap bytes of the names and payloads.
    item_bytes: usize,
}

impl<V: Payload> Dictionary<V> {
    pub(super) fn table(&self) -> &Table<(Compact, V)> {
        &self.table
    }

    pub(super) fn footprint(&self) -> usize {
        size_of::<Self>() + self.table.footprint() + self.item_bytes
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<&V> {
        self.find(hash(&self.hasher, name), name).map(|position| &self.table[position].1)
    }

    /// Returns whether `name` is new. If it is not, its payload is replaced.
    pub(super) fn insert(&mut self, name: &[u8], payload: V) -> bool {
        let name_hash = hash(&self.hasher, name);
        self.item_bytes += payload.footprint();
        if let Some(position) = self.find(name_hash, name) {
            self.item_bytes -= std::mem::replace(&mut self.table[position].1, payload).footprint();
            return false;
        }
        let name = Compact::from(name);
        self.item_bytes += name.footprint();
        self.table.push(name_hash, (name, payload), |(name, _)| hash(&self.hasher, name));
        true
    }

    /// Returns whether `name` was there.
    pub(super) fn remove(&mut self, name: &[u8]) -> bool {
        let name_hash = hash(&self.hasher, name);
        let Some(position) = self.find(name_hash, name) else { return false };
        let (name, payload) =
            self.table.swap_remove(position, name_hash, |(name, _)| hash(&self.hasher, name));
        self.item_bytes -= name.footprint() + payload.footprint();
        true
    }

    #[inline]
    fn find(&self, name_hash: u64, name: &[u8]) -> Option<usize> {
        self.table.find(name_hash, |(found, _)| found.is(name))
    }
}

impl<V> Index<usize> for Dictionary<V> {
    type Output = (Compact, V);

    fn index(&self, position: usize) -> &Self::Output {
        &self.table[position]
    }
}

impl<N: AsRef<[u8]>, V: Payload> FromIterator<(N, V)> for Dictionary<V> {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(entries: I) -> Self {
        let mut new = Self { table: Table::new(), hasher: RandomState::new(), item_bytes: 0 };
        for (name, payload) in entries {
            new.insert(name.as_ref(), payload);
        }
        new
    }
}

#[inline]
fn hash(state: &RandomState, name: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(name);
    hasher.finish()
}
