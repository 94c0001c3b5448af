//! A member with its score, and the order of a sorted set.

use crate::types::compact::Compact;

/// A member and its score, which is never NaN.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) score: f64,
    pub(crate) member: Compact,
}

impl Entry {
    #[inline]
    pub(super) fn new(score: f64, member: &[u8]) -> Self {
        Self { score, member: member.into() }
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
    /// How many of the sorted `items` come before this key, and whether the next one is equal.
    ///
    /// Scores alone usually decide, and a search on them compiles without branches.
    #[inline]
    pub(super) fn search<'e, T>(
        self,
        items: &'e [T],
        entry: impl Fn(&'e T) -> &'e Entry,
    ) -> Result<usize, usize> {
        let lower = partition_point(items, |item| entry(item).score < self.score);
        match items.get(lower) {
            Some(item) if entry(item).score == self.score => {
                let at = lower + partition_point(&items[lower..], |item| entry(item).key() < self);
                let found = items.get(at).is_some_and(|item| entry(item).key() == self);
                if found { Ok(at) } else { Err(at) }
            }
            _ => Err(lower),
        }
    }

    /// The shortest entry that comes after `previous` and not after this key.
    pub(super) fn separator_after(self, previous: Key<'_>) -> Entry {
        if previous.score < self.score {
            return Entry::new(self.score, b"");
        }
        let shared = self.member.iter().zip(previous.member).take_while(|(a, b)| a == b).count();
        Entry::new(self.score, &self.member[..=shared])
    }
}

/// Like the slice method, but quarters the range in each step: the three probes do not depend on
/// each other, so their cache misses overlap.
#[inline]
fn partition_point<'e, T>(items: &'e [T], is_before: impl Fn(&'e T) -> bool) -> usize {
    let (mut start, mut len) = (0, items.len());
    while len > 3 {
        let quarter = len / 4;
        let passed = |step: usize| usize::from(is_before(&items[start + step * quarter - 1]));
        start += (passed(1) + passed(2) + passed(3)) * quarter;
        len -= 3 * quarter;
    }
    start + items[start..start + len].iter().map(|item| usize::from(is_before(item))).sum::<usize>()
}
