//! An inner node of the tree.

use std::ops::{Deref, DerefMut};

use arrayvec::ArrayVec;

use super::entry::{Entry, Key};
use super::tree::Node;

/// Keeps a branch within 2,048 bytes.
pub(super) const CAPACITY: usize = if cfg!(test) { 8 } else { 31 };
/// A search picks a group of this many scores first.
const GROUP: usize = 4;
const SCORES: usize = CAPACITY.next_multiple_of(GROUP);

pub(super) type Children = ArrayVec<Child, CAPACITY>;

#[derive(Clone)]
pub(super) struct Branch {
    /// The scores of the separators, side by side so that a search reads few cache lines.
    /// NaN stands for the first child and for those that do not exist.
    scores: [f64; SCORES],
    children: Children,
}

#[derive(Clone)]
pub(super) struct Child {
    /// After every key of the earlier children, and after none of this one. It need not be a
    /// member, and means nothing in a first child.
    pub(super) separator: Entry,
    /// The number of ids below.
    pub(super) len: usize,
    pub(super) node: Node,
}

impl Branch {
    pub(super) fn new(children: Children) -> Self {
        let mut branch = Self { scores: [f64::NAN; SCORES], children };
        branch.rearrange(|_| ());
        branch
    }

    /// The only way to add or remove children, or to change their separators.
    pub(super) fn rearrange<R>(&mut self, change: impl FnOnce(&mut Children) -> R) -> R {
        let result = change(&mut self.children);
        self.scores.fill(f64::NAN);
        for (score, child) in self.scores.iter_mut().zip(&self.children).skip(1) {
            *score = child.separator.score;
        }
        result
    }

    #[inline(always)]
    pub(super) fn child_for_key(&self, key: Key<'_>) -> usize {
        // Two rounds of comparisons that do not wait for each other, and no branch to mispredict.
        let passed = |at: usize| usize::from(self.scores[at] <= key.score);
        let group = GROUP * (1..SCORES / GROUP).map(|group| passed(GROUP * group)).sum::<usize>();
        let at = group + (1..GROUP).map(|offset| passed(group + offset)).sum::<usize>();
        if self.scores[at] == key.score { self.break_tie(at, key) } else { at }
    }

    #[inline(never)]
    fn break_tie(&self, at: usize, key: Key<'_>) -> usize {
        self[1..=at].partition_point(|child| child.separator.key() <= key)
    }

    /// Finds the child that holds `rank`, of `len` in all, and makes `rank` relative to it. It
    /// counts from the nearer end, so the lowest and highest members are found at once.
    #[inline]
    pub(super) fn child_for_rank(&self, len: usize, rank: &mut usize) -> usize {
        if *rank < len / 2 {
            let mut at = 0;
            while *rank >= self[at].len {
                *rank -= self[at].len;
                at += 1;
            }
            return at;
        }
        let (mut at, mut before) = (self.len(), len);
        while *rank < before {
            at -= 1;
            before -= self[at].len;
        }
        *rank -= before;
        at
    }
}

impl Deref for Branch {
    type Target = [Child];

    #[inline]
    fn deref(&self) -> &[Child] {
        &self.children
    }
}

impl DerefMut for Branch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Child] {
        &mut self.children
    }
}
