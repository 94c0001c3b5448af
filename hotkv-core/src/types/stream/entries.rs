//! The entries of a stream, and the counters that say what has passed through it.

use std::iter;
use std::ops::Bound::{Excluded, Included};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::StreamId;
use super::block::{Block, Stored};
use super::fields::Packed;
use super::tree::{Item, Tree};

/// What a stream remembers of entries that may be gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) last_id: StreamId,
    pub(crate) entries_added: u64,
    /// The greatest id deleted by name. Trimming does not count.
    pub(crate) max_deleted_id: StreamId,
}

#[derive(Clone, Default)]
pub(crate) struct Entries {
    pub(crate) history: History,
    /// None of them is empty.
    blocks: Tree<Block>,
    len: usize,
    /// `0-0` while there are no entries.
    first_id: StreamId,
    block_bytes: usize,
}

impl Entries {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn footprint(&self) -> usize {
        self.blocks.footprint() + self.block_bytes
    }

    /// The id of the oldest entry, or `0-0`.
    pub(crate) fn first_id(&self) -> StreamId {
        self.first_id
    }

    /// The id of the newest entry that still exists.
    pub(crate) fn top_id(&self) -> Option<StreamId> {
        self.blocks.last().map(|block| block.id(block.len() - 1))
    }

    /// The blocks, oldest first.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter()
    }

    pub(crate) fn get(&self, id: StreamId) -> Option<Stored<'_>> {
        let block = self.block_at(id)?;
        Some(block.entry(block.position(id)?).1)
    }

    /// The entries with ids above `id`, oldest first.
    pub(crate) fn after(&self, id: StreamId) -> impl Iterator<Item = (StreamId, Stored<'_>)> {
        let mut block = self.block_at(id).or_else(|| self.blocks.first());
        let mut index = block.map_or(0, |block| block.count_through(id));
        iter::from_fn(move || {
            let mut current = block?;
            if index == current.len() {
                if self.blocks.last()?.key() == current.key() {
                    return None;
                }
                current = self.blocks.iter_from(Excluded(current.key())).next()?;
                (block, index) = (Some(current), 0);
            }
            index += 1;
            Some(current.entry(index - 1))
        })
    }

    /// The entries with ids up to and including `id`, newest first.
    pub(crate) fn back_from(&self, id: StreamId) -> impl Iterator<Item = (StreamId, Stored<'_>)> {
        let earlier = |block: &&Block| self.blocks.last_within(Excluded(block.key()));
        iter::successors(self.block_at(id), earlier)
            .flat_map(move |block| (0..block.count_through(id)).rev().map(|i| block.entry(i)))
    }

    /// Adds an entry whose id is greater than every other's.
    pub(crate) fn append(&mut self, id: StreamId, fields: Packed<'_>) {
        let appended = self.blocks.last_mut().is_some_and(|block| {
            self.block_bytes -= block.footprint();
            let appended = block.append(id, fields);
            self.block_bytes += block.footprint();
            appended
        });
        if !appended {
            let block = Block::new(id, fields, self.blocks.last());
            self.block_bytes += block.footprint();
            self.blocks.insert(block);
        }
        if self.len == 0 {
            self.first_id = id;
        }
        self.len += 1;
        self.history.last_id = id;
        self.history.entries_added = self.history.entries_added.saturating_add(1);
    }

    /// Removes an entry and remembers the gap it leaves.
    pub(crate) fn delete(&mut self, id: StreamId) -> bool {
        let existed = self.evict(id);
        if existed {
            self.history.max_deleted_id = self.history.max_deleted_id.max(id);
        }
        existed
    }

    /// Removes one entry as trimming does.
    pub(crate) fn evict(&mut self, id: StreamId) -> bool {
        let Some(block) = self.block_at(id) else { return false };
        let Some(index) = block.position(id) else { return false };
        self.remove_from(*block.key(), index..index + 1, block.len());
        if id == self.first_id {
            self.find_first_id();
        }
        true
    }

    /// Removes the `count` oldest entries. The blocks this empties are the caller's to free.
    pub(crate) fn evict_oldest(&mut self, mut count: usize) -> Vec<Block> {
        let mut emptied = Vec::new();
        while count > 0
            && let Some(block) = self.blocks.first()
        {
            let taken = count.min(block.len());
            emptied.extend(self.remove_from(*block.key(), 0..taken, block.len()));
            count -= taken;
        }
        self.find_first_id();
        emptied
    }

    /// Removes entries from a block of `len`, and returns the block if they were all it had.
    fn remove_from(&mut self, base: StreamId, indexes: Range<usize>, len: usize) -> Option<Block> {
        self.len -= indexes.len();
        if indexes.len() == len {
            return self
                .blocks
                .remove(&base)
                .inspect(|block| self.block_bytes -= block.footprint());
        }
        let block = self.blocks.get_mut(&base)?;
        self.block_bytes -= block.footprint();
        block.remove(indexes);
        self.block_bytes += block.footprint();
        None
    }

    fn find_first_id(&mut self) {
        self.first_id = self.blocks.first().map_or(StreamId::MIN, |block| block.id(0));
    }

    /// The block that holds `id` if any does.
    fn block_at(&self, id: StreamId) -> Option<&Block> {
        let last = self.blocks.last().filter(|last| *last.key() <= id);
        last.or_else(|| self.blocks.last_within(Included(&id)))
    }

    /// Whether an entry from `id` onwards may have been deleted from among those that remain.
    pub(super) fn has_gaps_from(&self, id: StreamId) -> bool {
        self.len > 0 && self.history.max_deleted_id >= self.first_id.max(id)
    }

    /// How many entries were ever added up to and including `id`, where that can be known.
    pub(super) fn ordinal(&self, id: StreamId) -> Option<u64> {
        let History { last_id, entries_added, max_deleted_id } = self.history;
        if entries_added == 0 || id == last_id || (self.len == 0 && id < last_id) {
            return Some(entries_added);
        }
        let gone = entries_added.saturating_sub(self.len as u64);
        (id <= self.first_id && max_deleted_id < self.first_id)
            .then(|| gone + u64::from(id == self.first_id))
    }
}
