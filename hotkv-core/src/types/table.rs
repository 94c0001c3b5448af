//! The hash table behind the keyspace, hashes and sets.
//!
//! Items live in a dense array and an index maps hashes to positions in it. Both are cut into
//! pieces of a few kilobytes that clones share until one of them writes, and both grow and shrink
//! one piece at a time, so no operation ever touches the whole table.
//!
//! The caller does the hashing. Wherever items may have to be re-indexed, it passes `rehash`, which
//! must give each item the hash that it was pushed with.

mod index;
mod items;
mod segment;

use std::ops::{Index, IndexMut, Range};

use self::index::HashIndex;
pub(crate) use self::items::Items;

/// Items at the positions `0..len`, also found by hash.
#[derive(Clone)]
pub(crate) struct Table<T> {
    items: Items<T>,
    index: HashIndex,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Table<T> {
    /// An empty table, which allocates nothing.
    pub(crate) const fn new() -> Self {
        Self { items: Items::new(), index: HashIndex::new() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of the item with this hash that `eq` accepts.
    #[inline]
    pub(crate) fn find(&self, hash: u64, mut eq: impl FnMut(&T) -> bool) -> Option<usize> {
        self.index.find(
            hash,
            #[inline(always)]
            |position| eq(&self.items[position]),
        )
    }

    /// Starts fetching the part of the index that a search for this hash reads.
    #[inline]
    pub(crate) fn prefetch_index(&self, hash: u64) {
        self.index.prefetch(hash);
    }

    /// Starts fetching the item that a search for this hash would most likely find.
    #[inline]
    pub(crate) fn prefetch_item(&self, hash: u64) {
        if let Some(position) = self.index.find(hash, |_| true) {
            self.prefetch_at(position);
        }
    }

    #[inline]
    pub(crate) fn prefetch_at(&self, position: usize) {
        self.items.prefetch(position);
    }

    /// The heap bytes of the table itself, without what the items own.
    pub(crate) fn footprint(&self) -> usize {
        self.items.footprint() + self.index.footprint()
    }

    /// Up to `count` positions to visit, and the next cursor. A scan starts and ends with 0.
    ///
    /// It runs from the top down. Items only ever move down, so one that is present throughout
    /// is visited at least once.
    pub(crate) fn scan(&self, cursor: u64, count: usize) -> (Range<usize>, u64) {
        let len = self.len();
        let end = if cursor == 0 { len } else { cursor.min(len as u64) as usize };
        let start = end.saturating_sub(count.max(1));
        (start..end, start as u64)
    }
}

impl<T: Clone> Table<T> {
    /// The items as they are now, unaffected by later writes.
    pub(crate) fn items(&self) -> Items<T> {
        self.items.clone()
    }

    /// Adds an item that is not in the table yet, and returns its position.
    #[inline(always)]
    pub(crate) fn push(&mut self, hash: u64, item: T, rehash: impl Fn(&T) -> u64) -> usize {
        let position = self.len();
        self.items.push(item);
        self.index.push(hash, position, |position| rehash(&self.items[position]));
        position
    }

    /// Puts an item that is not in the table yet in the place of the one at `position`.
    #[inline]
    pub(crate) fn replace(
        &mut self,
        position: usize,
        hash: u64,
        item: T,
        rehash: impl Fn(&T) -> u64,
    ) {
        let old_hash = rehash(&std::mem::replace(&mut self.items[position], item));
        self.index.replace(old_hash, hash, position, |position| rehash(&self.items[position]));
    }

    /// Drops the item at `position`, whose hash is `hash`, and moves the last item there.
    #[inline(always)]
    pub(crate) fn swap_remove(&mut self, position: usize, hash: u64, rehash: impl Fn(&T) -> u64) {
        self.items.swap_remove(position);
        let last = self.len();
        self.index.swap_remove(hash, position, last, |position| rehash(&self.items[position]));
    }
}

impl<T> Index<usize> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, position: usize) -> &T {
        &self.items[position]
    }
}

impl<T: Clone> IndexMut<usize> for Table<T> {
    #[inline]
    fn index_mut(&mut self, position: usize) -> &mut T {
        &mut self.items[position]
    }
}

#[cfg(test)]
mod tests;
