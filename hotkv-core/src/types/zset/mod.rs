//! The sorted set: members in the order of their scores, and found by name or by rank.
//!
//! A small set is one sorted vector. A large one keeps each entry once, in [`members`], and its
//! order in a [`tree`] of ids. Every range is turned into a range of ranks first, so reading,
//! counting and removing each have one implementation.

mod branch;
mod entry;
mod iter;
mod large;
mod leaf;
mod members;
#[cfg(test)]
mod tests;
mod tree;

use std::mem;
use std::ops::{Bound, Range};

pub(crate) use entry::Entry;
use entry::Key;
use iter::Iter;
use large::Large;

/// The most members of a small set. A large set becomes small again at half of this.
const SMALL_LIMIT: usize = 32;

/// Redis returns a set of up to this many members in one step of a scan, and clients count on it.
const WHOLE_SCAN_LIMIT: usize = 128;

#[derive(Clone)]
pub(crate) struct ZSet(Layout);

#[derive(Clone)]
enum Layout {
    Small(Vec<Entry>),
    Large(Box<Large>),
}

impl Default for ZSet {
    fn default() -> Self {
        Self(Layout::Small(Vec::new()))
    }
}

impl ZSet {
    /// A set of entries that are in order, and whose members differ.
    pub(crate) fn from_sorted(entries: impl Iterator<Item = Entry>) -> Self {
        let mut entries = entries.map(|entry| Entry { score: stored(entry.score), ..entry });
        let first: Vec<_> = entries.by_ref().take(SMALL_LIMIT + 1).collect();
        if first.len() <= SMALL_LIMIT {
            return Self(Layout::Small(first));
        }
        Self(Layout::Large(Large::from_entries(first.into_iter().chain(entries))))
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Layout::Small(entries) => entries.len(),
            Layout::Large(large) => large.tree.len(),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn footprint(&self) -> usize {
        match &self.0 {
            Layout::Small(entries) => {
                let members: usize = entries.iter().map(|entry| entry.member.footprint()).sum();
                entries.capacity() * size_of::<Entry>() + members
            }
            Layout::Large(large) => large.footprint(),
        }
    }

    pub(crate) fn score(&self, member: &[u8]) -> Option<f64> {
        match &self.0 {
            Layout::Small(entries) => position(entries, member).map(|at| entries[at].score),
            Layout::Large(large) => large.members.id_of(member).map(|id| large.members[id].score),
        }
    }

    /// The rank and score of a member.
    pub(crate) fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        match &self.0 {
            Layout::Small(entries) => position(entries, member).map(|at| (at, entries[at].score)),
            Layout::Large(large) => large.rank(member),
        }
    }

    pub(crate) fn get(&self, rank: usize) -> Option<&Entry> {
        self.range(rank..rank + 1).next()
    }

    pub(crate) fn iter(&self) -> Iter<'_> {
        self.range(0..self.len())
    }

    /// The entries at those of `ranks` that exist.
    pub(crate) fn range(&self, ranks: Range<usize>) -> Iter<'_> {
        let end = ranks.end.min(self.len());
        let ranks = ranks.start.min(end)..end;
        match &self.0 {
            Layout::Small(entries) => Iter::Small(entries[ranks].iter()),
            Layout::Large(large) => Iter::large(large, ranks),
        }
    }

    /// The ranks of the entries whose scores are within the bounds, which must not be NaN.
    pub(crate) fn ranks_by_score(&self, min: Bound<f64>, max: Bound<f64>) -> Range<usize> {
        self.ranks_between(min, max, |score, or_equal| match or_equal {
            true if score == f64::INFINITY => self.len(),
            true => self.rank_of(Key { score: score.next_up(), member: b"" }),
            false => self.rank_of(Key { score, member: b"" }),
        })
    }

    /// The ranks of the entries whose members are within the bounds. This is meaningful only if
    /// the members are in order too, as they are when all scores are equal.
    pub(crate) fn ranks_by_member(&self, min: Bound<&[u8]>, max: Bound<&[u8]>) -> Range<usize> {
        let mut scores = self.iter().map(|entry| entry.score);
        let lowest = scores.next();
        let only_score = lowest.filter(|&score| scores.next_back() == Some(score));
        self.ranks_between(min, max, |member, or_equal| {
            let rank = match only_score {
                Some(score) => self.rank_of(Key { score, member }),
                None => self.bisect_members(member),
            };
            let is_equal = || self.get(rank).is_some_and(|entry| *entry.member == *member);
            rank + usize::from(or_equal && is_equal())
        })
    }

    /// Visits about `count` entries and returns the next cursor, which is zero at the end.
    pub(crate) fn scan(&self, cursor: u64, count: usize, visit: impl FnMut(&Entry)) -> u64 {
        match &self.0 {
            Layout::Large(large) if self.len() > WHOLE_SCAN_LIMIT => {
                large.members.scan(cursor, count, visit)
            }
            _ => {
                self.iter().for_each(visit);
                0
            }
        }
    }

    /// Adds a member or changes its score, which must not be NaN.
    pub(crate) fn insert(&mut self, score: f64, member: &[u8]) {
        self.update(member, |_| Some(score));
    }

    /// Shows `decide` the member's score, if it has one, and stores the score that it returns,
    /// which must not be NaN.
    #[inline]
    pub(crate) fn update(
        &mut self,
        member: &[u8],
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) {
        let decide = |old| decide(old).map(stored).filter(|&new| Some(new) != old);
        let entries = match &mut self.0 {
            Layout::Small(entries) => entries,
            Layout::Large(large) => return large.update(member, decide),
        };
        let found = position(entries, member);
        let old = found.map(|at| entries[at].score);
        if let Some(score) = decide(old) {
            let member = found.map_or_else(|| member.into(), |at| entries.remove(at).member);
            let entry = Entry { score, member };
            let at = entries.partition_point(|other| other.key() < entry.key());
            if entries.len() == entries.capacity() {
                entries.reserve_exact(1 + entries.len() / 4);
            }
            entries.insert(at, entry);
            if entries.len() > SMALL_LIMIT {
                self.0 = Layout::Large(Large::from_entries(mem::take(entries)));
            }
        }
    }

    /// Returns the rank that the member had.
    pub(crate) fn remove(&mut self, member: &[u8]) -> Option<usize> {
        let (rank, _) = self.rank(member)?;
        self.take(rank, |_| ());
        Some(rank)
    }

    /// Shows `read` the entry at `rank`, which must exist, and removes it.
    #[inline]
    pub(crate) fn take<R>(&mut self, rank: usize, read: impl FnOnce(&Entry) -> R) -> R {
        let result = match &mut self.0 {
            Layout::Small(entries) => return read(&entries.remove(rank)),
            Layout::Large(large) => large.take(rank, read),
        };
        if self.len() <= SMALL_LIMIT / 2 {
            self.0 = Layout::Small(self.iter().cloned().collect());
        }
        result
    }

    /// Removes the entries at `ranks`, which must exist. If they are most of the set, the rest are
    /// copied instead, and the old set is returned so that it can be freed outside any lock.
    pub(crate) fn remove_range(&mut self, ranks: Range<usize>) -> Option<Self> {
        if ranks.len() > SMALL_LIMIT.max(self.len() / 2) {
            let kept = self.range(0..ranks.start).chain(self.range(ranks.end..self.len()));
            let kept = Self::from_sorted(kept.cloned());
            return Some(mem::replace(self, kept));
        }
        ranks.rev().for_each(|rank| self.take(rank, |_| ()));
        None
    }

    /// The number of entries before `key`.
    fn rank_of(&self, key: Key<'_>) -> usize {
        match &self.0 {
            Layout::Small(entries) => entries.partition_point(|entry| entry.key() < key),
            Layout::Large(large) => large.tree.rank(&large.members, key),
        }
    }

    /// The first rank whose member is not less than `member`, whatever the scores.
    fn bisect_members(&self, member: &[u8]) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle).is_some_and(|entry| *entry.member < *member) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// `count_below(limit, or_equal)` gives the number of entries below a limit.
    fn ranks_between<T>(
        &self,
        min: Bound<T>,
        max: Bound<T>,
        count_below: impl Fn(T, bool) -> usize,
    ) -> Range<usize> {
        let start = match min {
            Bound::Included(min) => count_below(min, false),
            Bound::Excluded(min) => count_below(min, true),
            Bound::Unbounded => 0,
        };
        let end = match max {
            Bound::Included(max) => count_below(max, true),
            Bound::Excluded(max) => count_below(max, false),
            Bound::Unbounded => self.len(),
        };
        start..end.max(start)
    }
}

/// Turns -0 into 0, as Redis does in all but large sets.
#[inline]
fn stored(score: f64) -> f64 {
    score + 0.0
}

#[inline]
fn position(entries: &[Entry], member: &[u8]) -> Option<usize> {
    entries.iter().position(|entry| *entry.member == *member)
}
