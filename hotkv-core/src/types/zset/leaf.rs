//! A leaf of the tree: member ids in order, each with a 16-bit hint of its score.
//!
//! Whole scores would make a member cost a fifth more, and looking each one up by its id would
//! make a search slow. A hint places the score on a scale fitted to the leaf, and never falls as
//! the score rises. So only ids whose hints tie have to be looked up, however poor the fit is.

use std::ops::{Deref, Range};

use super::entry::Key;
use super::members::{Id, Members};

/// Makes a leaf 512 bytes. Tests use small nodes, so that a few hundred members make a deep tree.
pub(super) const CAPACITY: usize = if cfg!(test) { 8 } else { 80 };

#[derive(Clone)]
pub(super) struct Leaf {
    /// The score whose hint is zero.
    origin: f64,
    /// Hints to a unit of score. It is finite and not negative.
    scale: f64,
    len: usize,
    /// `i16::MAX` from `len` on, so that a search can read all of them.
    hints: [i16; CAPACITY],
    ids: [Id; CAPACITY],
}

impl Default for Leaf {
    fn default() -> Self {
        Self { origin: 0.0, scale: 0.0, len: 0, hints: [i16::MAX; CAPACITY], ids: [0; CAPACITY] }
    }
}

impl Leaf {
    /// A leaf of the ids in `parts`, which are in order, fit, and are not all empty.
    pub(super) fn new(parts: &[&[Id]], members: &Members) -> Self {
        /// Spanned by the leaf's scores. The other hints are for the scores still to come.
        const HINTS_IN_USE: f64 = 2048.0;

        let mut leaf = Self::default();
        for part in parts {
            leaf.ids[leaf.len..][..part.len()].copy_from_slice(part);
            leaf.len += part.len();
        }
        let (lowest, highest) = (members[leaf[0]].score, members[leaf[leaf.len - 1]].score);
        let scale = HINTS_IN_USE / (highest - lowest);
        if scale.is_normal() {
            (leaf.origin, leaf.scale) = (lowest, scale);
        }
        for at in 0..leaf.len {
            leaf.hints[at] = leaf.hint(members[leaf.ids[at]].score);
        }
        leaf
    }

    /// The number of ids before `key`.
    #[inline]
    pub(super) fn place_of(&self, key: Key<'_>, members: &Members) -> usize {
        let hint = self.hint(key.score);
        // Counting compiles to a few vector instructions.
        let lower = self.hints.iter().map(|&other| u16::from(other < hint)).sum::<u16>().into();
        let higher = self.hints.iter().map(|&other| u16::from(other > hint)).sum::<u16>();
        let tied = &self.ids[lower..self.len.min(CAPACITY - usize::from(higher))];
        lower + tied.partition_point(|&id| members[id].key() < key)
    }

    /// The leaf must have room.
    #[inline]
    pub(super) fn insert(&mut self, at: usize, score: f64, id: Id) {
        self.shift_tail(at, at + 1);
        self.ids[at] = id;
        self.hints[at] = self.hint(score);
    }

    #[inline]
    pub(super) fn remove(&mut self, at: usize) -> Id {
        let id = self[at];
        self.shift_tail(at + 1, at);
        self.hints[self.len] = i16::MAX;
        id
    }

    /// Moves the ids at `places` to another leaf, from its place `at` on. It must have room.
    pub(super) fn give(
        &mut self,
        places: Range<usize>,
        to: &mut Self,
        at: usize,
        members: &Members,
    ) {
        let count = places.len();
        to.shift_tail(at, at + count);
        for (place, &id) in (at..).zip(&self.ids[places.clone()]) {
            (to.ids[place], to.hints[place]) = (id, to.hint(members[id].score));
        }
        self.shift_tail(places.end, places.start);
        self.hints[self.len..][..count].fill(i16::MAX);
    }

    /// Moves the ids from the place `from` on so that they start at `to`.
    #[inline]
    fn shift_tail(&mut self, from: usize, to: usize) {
        self.ids.copy_within(from..self.len, to);
        self.hints.copy_within(from..self.len, to);
        self.len = self.len + to - from;
    }

    pub(super) fn relabel(&mut self, at: usize, id: Id) {
        self.ids[at] = id;
    }

    /// The cast saturates. It turns NaN into zero, which arises only when every hint is zero.
    #[inline]
    fn hint(&self, score: f64) -> i16 {
        ((score - self.origin) * self.scale) as i16
    }
}

impl Deref for Leaf {
    type Target = [Id];

    #[inline]
    fn deref(&self) -> &[Id] {
        &self.ids[..self.len]
    }
}
