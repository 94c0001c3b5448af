//! Reading, counting, copying and removing a range of a sorted set.

use std::ops::{Bound, Range, RangeBounds};

use super::{Scored, check_numbers};
use crate::effect::zset::ZSetChange;
use crate::ops::index;
use crate::types::zset::{Entry, ZSet};
use crate::{Access, Result, Store};

/// A part of a sorted set, and the direction to read it in.
///
/// ```
/// use hotkv_core::{Db, ZRange};
///
/// let db = Db::in_memory();
/// db.zadd("due", [(10.0, "a"), (20.0, "b"), (30.0, "c")])?;
///
/// let latest_due = db.zrange("due", ZRange::scores(..=25.0).rev().limit(0, 1))?;
/// assert_eq!(latest_due[0].member, "b");
/// assert_eq!(db.zcount("due", ZRange::members("b"..))?, 2);
/// assert_eq!(db.zremrange("due", ZRange::ranks(0, -2))?, 2);
/// # Ok::<(), hotkv_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ZRange<'a> {
    bounds: Bounds<'a>,
    reversed: bool,
    offset: usize,
    count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bounds<'a> {
    Ranks(i64, i64),
    Scores(Bound<f64>, Bound<f64>),
    Members(Bound<&'a [u8]>, Bound<&'a [u8]>),
}

impl<'a> ZRange<'a> {
    /// The whole set.
    pub const ALL: Self = Self::ranks(0, -1);

    /// From rank `start` to `stop`, both included. A negative rank counts from the end: -1 is the
    /// last.
    pub const fn ranks(start: i64, stop: i64) -> Self {
        Self::within(Bounds::Ranks(start, stop))
    }

    /// The members whose scores are in `range`. A bound that is NaN makes the operation fail.
    pub fn scores(range: impl RangeBounds<f64>) -> Self {
        Self::within(Bounds::Scores(range.start_bound().cloned(), range.end_bound().cloned()))
    }

    /// The members whose bytes are in `range`, as with `BYLEX`. It is meant for sets in which all
    /// scores are equal.
    pub fn members<T: AsRef<[u8]> + ?Sized + 'a>(range: impl RangeBounds<&'a T>) -> Self {
        let bytes = |bound: Bound<&&'a T>| bound.map(|member| (*member).as_ref());
        Self::within(Bounds::Members(bytes(range.start_bound()), bytes(range.end_bound())))
    }

    /// Goes from the highest score to the lowest. Ranks and the limit then count from the highest
    /// too, but a range of scores or members is still written from low to high.
    pub const fn rev(self) -> Self {
        Self { reversed: true, ..self }
    }

    /// Passes over the first `offset` members of the range, and keeps at most `count`.
    pub const fn limit(self, offset: usize, count: usize) -> Self {
        Self { offset, count, ..self }
    }

    const fn within(bounds: Bounds<'a>) -> Self {
        Self { bounds, reversed: false, offset: 0, count: usize::MAX }
    }

    /// The ranks that it covers in `set`, counted from the lowest score.
    fn locate(&self, set: &ZSet) -> Result<Range<usize>> {
        let len = set.len();
        let Range { start, end } = match self.bounds {
            Bounds::Ranks(start, stop) => {
                let span = index::span(start, stop, len);
                if self.reversed { len - span.end..len - span.start } else { span }
            }
            Bounds::Scores(min, max) => {
                let limits = [min, max].into_iter().filter_map(|bound| match bound {
                    Bound::Included(limit) | Bound::Excluded(limit) => Some(limit),
                    Bound::Unbounded => None,
                });
                check_numbers(limits, "min or max is not a float")?;
                set.ranks_by_score(min, max)
            }
            Bounds::Members(min, max) => set.ranks_by_member(min, max),
        };
        let offset = self.offset.min(end - start);
        let count = self.count.min(end - start - offset);
        let start = if self.reversed { end - offset - count } else { start + offset };
        Ok(start..start + count)
    }
}

/// What [`Store::zrange_packed`] found, detached from later changes.
#[derive(Clone, Debug)]
pub struct PackedRange(Vec<Entry>);

impl PackedRange {
    /// Each member with its score. The members stay at their addresses if this value moves.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], f64)> {
        self.0.iter().map(|entry| (&*entry.member, entry.score))
    }
}

impl<A: Access> Store<A> {
    /// The members in a range of a sorted set. Those with equal scores are in the order of their
    /// bytes.
    #[doc(alias(
        "zrevrange",
        "zrangebyscore",
        "zrevrangebyscore",
        "zrangebylex",
        "zrevrangebylex"
    ))]
    pub fn zrange(&self, key: impl AsRef<[u8]>, range: ZRange<'_>) -> Result<Vec<Scored>> {
        self.read_range(key, range, Scored::of)
    }

    /// Like [`zrange`](Self::zrange), with one allocation in all instead of one for each member.
    ///
    /// ```
    /// use hotkv_core::{Db, ZRange};
    ///
    /// let db = Db::in_memory();
    /// db.zadd("ranked", [(2.0, "b"), (1.0, "a")])?;
    /// let found = db.zrange_packed("ranked", ZRange::ranks(0, -1))?;
    /// assert!(found.iter().eq([(&b"a"[..], 1.0), (&b"b"[..], 2.0)]));
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    pub fn zrange_packed(&self, key: impl AsRef<[u8]>, range: ZRange<'_>) -> Result<PackedRange> {
        self.read_range(key, range, Entry::clone).map(PackedRange)
    }

    fn read_range<T>(
        &self,
        key: impl AsRef<[u8]>,
        range: ZRange<'_>,
        copy: impl Fn(&Entry) -> T,
    ) -> Result<Vec<T>> {
        self.read_zset(key, |set| {
            let members = set.range(range.locate(set)?).map(copy);
            Ok(if range.reversed { members.rev().collect() } else { members.collect() })
        })?
    }

    /// The number of members in a range of a sorted set.
    #[doc(alias = "zlexcount")]
    pub fn zcount(&self, key: impl AsRef<[u8]>, range: ZRange<'_>) -> Result<usize> {
        self.read_zset(key, |set| Ok(range.locate(set)?.len()))?
    }

    /// Replaces `destination` with a range of `source`, and returns the number of members in it.
    pub fn zrangestore(
        &self,
        destination: impl AsRef<[u8]>,
        source: impl AsRef<[u8]>,
        range: ZRange<'_>,
    ) -> Result<usize> {
        self.run_on([destination.as_ref(), source.as_ref()], |locked, [destination, source]| {
            let empty = ZSet::default();
            let set = locked.read(source)?.unwrap_or(&empty);
            let copy = ZSet::from_sorted(set.range(range.locate(set)?).cloned());
            let len = copy.len();
            locked.store(destination, copy)?;
            Ok(len)
        })
    }

    /// Removes a range of a sorted set, and returns the number of members in it.
    #[doc(alias("zremrangebyrank", "zremrangebyscore", "zremrangebylex"))]
    pub fn zremrange(&self, key: impl AsRef<[u8]>, range: ZRange<'_>) -> Result<usize> {
        self.run(key, |locked, key| {
            let (count, garbage) = locked.edit_or_create(key, |set: &mut ZSet, changes| {
                let ranks = range.locate(set)?;
                if !ranks.is_empty() {
                    changes.record(ZSetChange::Remove { start: ranks.start, count: ranks.len() });
                }
                Ok((ranks.len(), set.remove_range(ranks)))
            })?;
            if let Some(garbage) = garbage {
                let footprint = garbage.footprint();
                locked.discard(garbage, footprint);
            }
            Ok(count)
        })
    }
}
