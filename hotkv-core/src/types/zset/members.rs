//! The entries of a large sorted set, found by member or by id.
//!
//! An id is a position in a dense [`Table`]. Closing a gap there moves the last entry, whose id
//! must then be found and changed in the tree. A queue adds about as often as it pops, so a few
//! gaps are left open for the next additions, and then nothing moves.

use std::mem;
use std::ops::Index;

use super::entry::Entry;
use crate::types::compact::is_same;
use crate::types::name_hasher::NameHasher;
use crate::types::table::Table;

pub(super) type Id = u32;

const MAX_GAPS: usize = 256;
const NOT_A_GAP: &str = "the tree holds no id of a gap";

#[derive(Clone, Default)]
pub(super) struct Members {
    slots: Table<Slot>,
    gaps: Vec<Id>,
    hasher: NameHasher,
    /// The heap bytes of the members that are not stored inline.
    member_bytes: usize,
}

#[derive(Clone)]
enum Slot {
    Taken(Entry),
    /// It stays indexed under the hash of its last entry.
    Gap {
        hash: u64,
    },
}

impl Slot {
    #[inline]
    fn entry(&self) -> Option<&Entry> {
        match self {
            Self::Taken(entry) => Some(entry),
            Self::Gap { .. } => None,
        }
    }

    #[inline(always)]
    fn hash(&self, hasher: &NameHasher) -> u64 {
        match self {
            Self::Taken(entry) => hasher.hash(&entry.member),
            Self::Gap { hash } => *hash,
        }
    }
}

impl Members {
    pub(super) fn footprint(&self) -> usize {
        self.slots.footprint() + self.gaps.capacity() * size_of::<Id>() + self.member_bytes
    }

    #[inline]
    pub(super) fn hash(&self, member: &[u8]) -> u64 {
        self.hasher.hash(member)
    }

    #[inline]
    pub(super) fn find(&self, hash: u64, member: &[u8]) -> Option<Id> {
        let is_match =
            |slot: &Slot| slot.entry().is_some_and(|entry| is_same(&entry.member, member));
        self.slots.find(hash, is_match).map(|position| position as Id)
    }

    #[inline]
    pub(super) fn prefetch(&self, id: Id) {
        self.slots.prefetch_at(id as usize);
    }

    pub(super) fn id_of(&self, member: &[u8]) -> Option<Id> {
        self.find(self.hash(member), member)
    }

    pub(super) fn scan(&self, cursor: u64, count: usize, visit: impl FnMut(&Entry)) -> u64 {
        let (positions, cursor) = self.slots.scan(cursor, count);
        positions.filter_map(|position| self.slots[position].entry()).for_each(visit);
        cursor
    }

    /// Adds an entry whose member is new.
    #[inline]
    pub(super) fn insert(&mut self, hash: u64, entry: Entry) -> Id {
        self.member_bytes += entry.member.footprint();
        self.hasher.remember(&entry.member, hash);
        let rehash = |slot: &Slot| slot.hash(&self.hasher);
        let Some(id) = self.gaps.pop() else {
            return self.slots.push(hash, Slot::Taken(entry), rehash) as Id;
        };
        self.slots.replace(id as usize, hash, Slot::Taken(entry), rehash);
        id
    }

    pub(super) fn set_score(&mut self, id: Id, score: f64) {
        if let Slot::Taken(entry) = &mut self.slots[id as usize] {
            entry.score = score;
        }
    }

    /// Removes an entry, and leaves a gap.
    #[inline]
    pub(super) fn remove(&mut self, id: Id) {
        let slot = &mut self.slots[id as usize];
        let member = &slot.entry().expect(NOT_A_GAP).member;
        let hash = self.hasher.hash(member);
        self.hasher.forget(member);
        self.member_bytes -= member.footprint();
        *slot = Slot::Gap { hash };
        // The next addition takes the gap out of the index.
        self.slots.prefetch_index(hash);
        self.gaps.push(id);
    }

    #[inline]
    pub(super) fn has_too_many_gaps(&self) -> bool {
        self.gaps.len() > MAX_GAPS.min(self.slots.len() / 4)
    }

    /// Closes one gap. If an entry has to move, `relabel` is first given its old and its new id.
    pub(super) fn close_gap(&mut self, relabel: impl FnOnce(&Self, Id, Id)) {
        let Some(mut gap) = self.gaps.pop() else { return };
        let last = self.slots.len() - 1;
        if self.slots[last].entry().is_some() {
            relabel(self, last as Id, gap);
        } else if let Some(listed) = self.gaps.iter_mut().find(|id| **id as usize == last) {
            mem::swap(listed, &mut gap);
        }
        let rehash = |slot: &Slot| slot.hash(&self.hasher);
        self.slots.swap_remove(gap as usize, rehash(&self.slots[gap as usize]), rehash);
    }
}

impl Index<Id> for Members {
    type Output = Entry;

    #[inline]
    fn index(&self, id: Id) -> &Entry {
        self.slots[id as usize].entry().expect(NOT_A_GAP)
    }
}
