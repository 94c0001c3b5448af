//! Walking a range of ranks, in either direction.

use std::ops::Range;
use std::slice;

use super::entry::Entry;
use super::large::Large;
use super::members::Id;

pub(crate) enum Iter<'a> {
    Small(slice::Iter<'a, Entry>),
    Large(Leaves<'a>),
}

/// Each end reads one leaf, then finds the next by its rank.
pub(crate) struct Leaves<'a> {
    set: &'a Large,
    ranks: Range<usize>,
    front: slice::Iter<'a, Id>,
    back: slice::Iter<'a, Id>,
}

impl<'a> Iter<'a> {
    pub(super) fn large(set: &'a Large, ranks: Range<usize>) -> Self {
        Self::Large(Leaves { set, ranks, front: [].iter(), back: [].iter() })
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = &'a Entry;

    #[inline]
    fn next(&mut self) -> Option<&'a Entry> {
        match self {
            Self::Small(entries) => entries.next(),
            Self::Large(Leaves { set, ranks, front, .. }) => {
                let rank = ranks.next()?;
                if front.len() == 0 {
                    let (leaf, at) = set.tree.leaf_at(rank);
                    *front = leaf[at..].iter();
                }
                front.next().map(|&id| &set.members[id])
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        match self {
            Self::Small(entries) => entries.size_hint(),
            Self::Large(leaves) => leaves.ranks.size_hint(),
        }
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        match self {
            Self::Small(entries) => entries.next_back(),
            Self::Large(Leaves { set, ranks, back, .. }) => {
                let rank = ranks.next_back()?;
                if back.len() == 0 {
                    let (leaf, at) = set.tree.leaf_at(rank);
                    *back = leaf[..=at].iter();
                }
                back.next_back().map(|&id| &set.members[id])
            }
        }
    }
}

impl ExactSizeIterator for Iter<'_> {}
