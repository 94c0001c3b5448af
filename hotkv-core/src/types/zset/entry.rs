//! A member with its score, and the order of a sorted set.

use std::cmp::Ordering;

use crate::types::compact::Compact;

/// A member and its score, which is never NaN.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) score: f64,
    pub(crate) member: Compact,
}

impl Entry {
    #[inline]
    pub(crate) fn new(score: f64, member: &[u8]) -> Self {
        Self { score, member: member.into() }
    }

    /// Compares by score, then by member.
    #[inline]
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        self.key().partial_cmp(&other.key()).expect("a score is never NaN")
    }

    #[inline]
    pub(super) fn key(&self) -> Key<'_> {
        Key { score: self.score, member: &self.member }
    }
}

/// A place in the order: by score, then by the member's bytes.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Key<'a> {
    pub(super) score: f64,
    pub(super) member: &'a [u8],
}

impl Key<'_> {
    /// The shortest entry that comes after `previous` and not after this key.
    pub(super) fn separator_after(self, previous: Key<'_>) -> Entry {
        if previous.score < self.score {
            return Entry::new(self.score, b"");
        }
        let shared = self.member.iter().zip(previous.member).take_while(|(a, b)| a == b).count();
        Entry::new(self.score, &self.member[..=shared])
    }
}
