//! A table keyed by byte strings: the large form of hashes and sets.

use std::ops::Index;

use arrayvec::ArrayVec;

use super::compact::{Compact, is_same};
use super::name_hasher::NameHasher;
use super::set::Member;
use super::table::Table;

pub(super) const BATCH: usize = 32;

/// Names that are looked up together.
pub(super) type Batch<'a> = ArrayVec<&'a Compact, BATCH>;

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
    hasher: NameHasher,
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
        self.find(self.hasher.hash(name), name).map(|position| &self.table[position].1)
    }

    /// Keeps the names that are present, or those that are not.
    pub(super) fn sift(&self, names: &mut Batch<'_>, keeps_present: bool) {
        // In a loop for each stage of the searches, the processor overlaps many of them.
        let hashes: ArrayVec<_, BATCH> = names.iter().map(|name| self.hasher.hash(name)).collect();
        let guesses: ArrayVec<_, BATCH> =
            hashes.iter().map(|hash| self.table.find(*hash, |_| true)).collect();
        let mut searches = hashes.iter().zip(&guesses);
        names.retain(|name| {
            let is_present = searches.next().is_some_and(|(hash, guess)| {
                guess.is_some_and(|at| {
                    is_same(&self.table[at].0, name) || self.find(*hash, name).is_some()
                })
            });
            is_present == keeps_present
        });
    }

    /// Returns whether `name` is new. If it is not, its payload is replaced.
    pub(super) fn insert(&mut self, name: Member<'_>, payload: V) -> bool {
        let name_hash = self.hasher.hash(&name);
        self.item_bytes += payload.footprint();
        if let Some(position) = self.find(name_hash, &name) {
            self.item_bytes -= std::mem::replace(&mut self.table[position].1, payload).footprint();
            return false;
        }
        let name = name.to_compact();
        self.hasher.remember(&name, name_hash);
        self.item_bytes += name.footprint();
        self.table.push(name_hash, (name, payload), |(name, _)| self.hasher.hash(name));
        true
    }

    /// Returns whether `name` was there.
    pub(super) fn remove(&mut self, name: &[u8]) -> bool {
        let name_hash = self.hasher.hash(name);
        let Some(position) = self.find(name_hash, name) else { return false };
        let (name, payload) = &self.table[position];
        self.hasher.forget(name);
        self.item_bytes -= name.footprint() + payload.footprint();
        self.table.swap_remove(position, name_hash, |(name, _)| self.hasher.hash(name));
        true
    }

    #[inline]
    fn find(&self, name_hash: u64, name: &[u8]) -> Option<usize> {
        self.table.find(name_hash, |(found, _)| is_same(found, name))
    }
}

impl<V> Index<usize> for Dictionary<V> {
    type Output = (Compact, V);

    fn index(&self, position: usize) -> &Self::Output {
        &self.table[position]
    }
}

impl<'a, V: Payload> FromIterator<(Member<'a>, V)> for Dictionary<V> {
    fn from_iter<I: IntoIterator<Item = (Member<'a>, V)>>(entries: I) -> Self {
        let mut new = Self { table: Table::new(), hasher: NameHasher::default(), item_bytes: 0 };
        for (name, payload) in entries {
            new.insert(name, payload);
        }
        new
    }
}
