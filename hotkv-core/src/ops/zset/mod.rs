//! The operations on sorted sets. This file reads and removes single members.

mod add;
mod algebra;
mod due;
mod pops;
mod range;
mod waits;

use bytes::Bytes;

pub use add::{AddIf, Added};
pub use algebra::{Aggregate, Weighting};
pub use pops::{Extreme, PoppedMember, PoppedMembers};
pub use range::{PackedRange, ZRange};

use super::sample::sample;
use crate::effect::zset::ZSetChange;
use crate::handle::Gathered;
use crate::types::zset::{Entry, ZSet};
use crate::{Access, Error, Page, Result, Scan, Store};

/// A member of a sorted set, with its score.
#[derive(Clone, Debug, PartialEq)]
pub struct Scored {
    /// The member.
    pub member: Bytes,
    /// Its score, which is never NaN.
    pub score: f64,
}

impl Scored {
    #[inline]
    fn of(entry: &Entry) -> Self {
        Self { member: entry.member.to_bytes(), score: entry.score }
    }
}

/// Refuses NaN, which has no place in the order.
#[inline]
fn check_numbers(numbers: impl IntoIterator<Item = f64>, message: &'static str) -> Result<()> {
    if numbers.into_iter().any(f64::is_nan) { Err(Error::InvalidArgument(message)) } else { Ok(()) }
}

impl<A: Access> Store<A> {
    /// The number of members in a sorted set.
    pub fn zcard(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        self.read_zset(key, ZSet::len)
    }

    /// The score of a member.
    pub fn zscore(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<Option<f64>> {
        let member = member.as_ref();
        self.read_zset(key, |set| set.score(member))
    }

    /// The score of each of `members`.
    pub fn zmscore(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<f64>>> {
        let members: Gathered<_> = members.into_iter().collect();
        self.read_zset(key, |set| members.iter().map(|member| set.score(member.as_ref())).collect())
    }

    /// The rank of a member, where the lowest score has rank 0, and its score.
    pub fn zrank(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
    ) -> Result<Option<(usize, f64)>> {
        let member = member.as_ref();
        self.read_zset(key, |set| set.rank(member))
    }

    /// The rank of a member, where the highest score has rank 0, and its score.
    pub fn zrevrank(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
    ) -> Result<Option<(usize, f64)>> {
        let member = member.as_ref();
        self.read_zset(key, |set| {
            set.rank(member).map(|(rank, score)| (set.len() - 1 - rank, score))
        })
    }

    /// Removes members from a sorted set, and returns how many were there.
    pub fn zrem(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        let members: Gathered<_> = members.into_iter().collect();
        self.run(key, |locked, key| {
            let removed = locked.edit(key, |set: &mut ZSet, changes| {
                let before = set.len();
                for start in members.iter().filter_map(|member| set.remove(member.as_ref())) {
                    changes.record(ZSetChange::Remove { start, count: 1 });
                }
                Ok(before - set.len())
            });
            Ok(removed?.unwrap_or(0))
        })
    }

    /// A member chosen at random.
    pub fn zrandmember(&self, key: impl AsRef<[u8]>) -> Result<Option<Scored>> {
        self.read_zset(key, |set| set.get(fastrand::choice(0..set.len())?).map(Scored::of))
    }

    /// Up to `count` distinct members chosen at random, or exactly `-count` that may repeat.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a negative `count` asks for more than 1,048,576 members or
    /// 512 MiB.
    pub fn zrandmember_count(&self, key: impl AsRef<[u8]>, count: i64) -> Result<Vec<Scored>> {
        self.read_zset(key, |set| {
            let picks = sample(set.len(), count, |at| set.range(at), |entry| entry.member.len())?;
            Ok(picks.into_iter().map(Scored::of).collect())
        })?
    }

    /// Goes through a sorted set a few members at a time, from cursor 0 until it comes back. A
    /// member that is there all the while is reported at least once.
    pub fn zscan(
        &self,
        key: impl AsRef<[u8]>,
        cursor: u64,
        scan: Scan<'_>,
    ) -> Result<Page<Scored>> {
        self.read_zset(key, |set| {
            let mut items = Vec::new();
            let cursor = set.scan(cursor, scan.count, |entry| {
                if scan.accepts(&entry.member) {
                    items.push(Scored::of(entry));
                }
            });
            Page { cursor, items }
        })
    }

    /// A missing key reads as an empty set.
    fn read_zset<R>(&self, key: impl AsRef<[u8]>, read: impl FnOnce(&ZSet) -> R) -> Result<R> {
        self.run(key, |locked, key| Ok(read(locked.read(key)?.unwrap_or(&ZSet::default()))))
    }
}
