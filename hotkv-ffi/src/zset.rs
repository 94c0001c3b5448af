//! Sorted sets, without waiting.

use std::mem::MaybeUninit;
use std::ops::Bound;

use hotkv_core::{AddIf, Extreme, ZRange};

use self::hkv_add_if::*;
use self::hkv_extreme::*;
use self::hkv_range_by::*;
use crate::db::{hkv_db, store};
use crate::input::{borrow, choose, each, hkv_slice, nonzero, slices};
use crate::output::{free_listing, give, new_listing, offer, store_unless_null};
use crate::popped::{hkv_popped, pop};
use crate::result::Result;
use crate::result::hkv_result::{self, HKV_NOT_FOUND};

/// A member of a sorted set.
#[repr(C)]
pub struct hkv_member {
    /// Its score, which cannot be NaN.
    pub score: f64,
    /// Its bytes.
    pub value: hkv_slice,
}

/// Members of a sorted set.
#[repr(C)]
pub struct hkv_members {
    /// The array.
    pub items: *const hkv_member,
    /// Its length.
    pub count: usize,
}

/// An end of a sorted set.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_extreme {
    /// The lowest score.
    HKV_MIN = 0,
    /// The highest score.
    HKV_MAX = 1,
}

pub(crate) unsafe fn extreme(extreme: MaybeUninit<hkv_extreme>) -> Result<Extreme> {
    choose(extreme, [(HKV_MIN, Extreme::Min), (HKV_MAX, Extreme::Max)])
}

/// When `hkv_zadd_if` sets a member's score.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_add_if {
    /// In every case.
    HKV_IF_ALWAYS = 0,
    /// If the member is new: NX.
    HKV_IF_ABSENT = 1,
    /// If it is not new: XX.
    HKV_IF_PRESENT = 2,
    /// If it is new, or its score would rise: GT.
    HKV_IF_GREATER = 3,
    /// If it is new, or its score would fall: LT.
    HKV_IF_LESS = 4,
    /// If it is not new, and its score would rise: XX GT.
    HKV_IF_PRESENT_AND_GREATER = 5,
    /// If it is not new, and its score would fall: XX LT.
    HKV_IF_PRESENT_AND_LESS = 6,
}

/// Which bounds of an `hkv_range` apply.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_range_by {
    /// None: it is the whole set.
    HKV_BY_NOTHING = 0,
    /// `start` and `stop`.
    HKV_BY_RANK = 1,
    /// `min` and `max`.
    HKV_BY_SCORE = 2,
    /// `min_value` and `max_value`, for a set whose scores are all equal.
    HKV_BY_VALUE = 3,
}

/// A part of a sorted set. A zeroed one is the whole set.
#[repr(C)]
pub struct hkv_range {
    /// Which bounds apply.
    pub by: MaybeUninit<hkv_range_by>,
    /// The first rank. A negative one counts from the end.
    pub start: i64,
    /// The last rank, which is included.
    pub stop: i64,
    /// The lowest score, which may be -INFINITY.
    pub min: f64,
    /// The highest score, which may be INFINITY.
    pub max: f64,
    /// The lowest bytes. Zeroed, there is no bound.
    pub min_value: hkv_slice,
    /// The highest bytes. Zeroed, there is no bound.
    pub max_value: hkv_slice,
    /// Leaves out `min` or `min_value` itself.
    pub exclude_min: bool,
    /// Leaves out `max` or `max_value` itself.
    pub exclude_max: bool,
    /// Goes, and counts ranks, from the highest score to the lowest.
    pub reversed: bool,
    /// How many members to pass over.
    pub offset: usize,
    /// The most members to keep. 0 is no limit.
    pub limit: usize,
}

impl hkv_range {
    unsafe fn get<'a>(&self) -> Result<ZRange<'a>> {
        let values = self.bounds(self.min_value.optional()?, self.max_value.optional()?);
        let ranges = [
            (HKV_BY_NOTHING, ZRange::ALL),
            (HKV_BY_RANK, ZRange::ranks(self.start, self.stop)),
            (HKV_BY_SCORE, ZRange::scores(self.bounds(Some(self.min), Some(self.max)))),
            (HKV_BY_VALUE, ZRange::members::<[u8]>(values)),
        ];
        let limit = nonzero(self.limit).unwrap_or(usize::MAX);
        let range = choose(self.by, ranges)?.limit(self.offset, limit);
        Ok(if self.reversed { range.rev() } else { range })
    }

    fn bounds<T>(&self, min: Option<T>, max: Option<T>) -> (Bound<T>, Bound<T>) {
        let bound = |limit: Option<T>, is_excluded| {
            limit.map_or(
                Bound::Unbounded,
                if is_excluded { Bound::Excluded } else { Bound::Included },
            )
        };
        (bound(min, self.exclude_min), bound(max, self.exclude_max))
    }
}

#[inline]
unsafe fn scored<'a>(
    members: *const hkv_member,
    count: usize,
) -> Result<impl Iterator<Item = (f64, &'a [u8])>> {
    each(members, count, |member| Ok((member.score, member.value.get()?)))
}

/// Adds members to a sorted set, or changes their scores. `added`, which may be NULL, gets how
/// many were new.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zadd(
    db: *mut hkv_db,
    key: hkv_slice,
    members: *const hkv_member,
    count: usize,
    added: *mut usize,
) -> hkv_result {
    offer(added, || Ok(store(db)?.zadd(key.get()?, scored(members, count)?)?))
}

/// Like `hkv_zadd`, but passes over the members that do not meet `condition`. `updated`, which may
/// be NULL, gets how many scores changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zadd_if(
    db: *mut hkv_db,
    key: hkv_slice,
    condition: MaybeUninit<hkv_add_if>,
    members: *const hkv_member,
    count: usize,
    added: *mut usize,
    updated: *mut usize,
) -> hkv_result {
    offer(added, || {
        let conditions = [
            (HKV_IF_ALWAYS, AddIf::Always),
            (HKV_IF_ABSENT, AddIf::Absent),
            (HKV_IF_PRESENT, AddIf::Present),
            (HKV_IF_GREATER, AddIf::Greater),
            (HKV_IF_LESS, AddIf::Less),
            (HKV_IF_PRESENT_AND_GREATER, AddIf::PresentAndGreater),
            (HKV_IF_PRESENT_AND_LESS, AddIf::PresentAndLess),
        ];
        let condition = choose(condition, conditions)?;
        let done = store(db)?.zadd_if(key.get()?, condition, scored(members, count)?)?;
        store_unless_null(updated, done.updated);
        Ok(done.new)
    })
}

/// Adds to the score of a member. A new one starts from 0. `sum` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zincrby(
    db: *mut hkv_db,
    key: hkv_slice,
    increment: f64,
    member: hkv_slice,
    sum: *mut f64,
) -> hkv_result {
    offer(sum, || Ok(store(db)?.zincrby(key.get()?, increment, member.get()?)?))
}

/// Removes members. `removed`, which may be NULL, gets how many were there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zrem(
    db: *mut hkv_db,
    key: hkv_slice,
    members: *const hkv_slice,
    count: usize,
    removed: *mut usize,
) -> hkv_result {
    offer(removed, || Ok(store(db)?.zrem(key.get()?, slices(members, count)?)?))
}

/// Takes the member with the lowest score, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zpopmin(
    db: *mut hkv_db,
    key: hkv_slice,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    pop(popped, || Ok(store(db)?.zpopmin(key.get()?, 1)?.pop()))
}

/// Takes the member with the highest score, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zpopmax(
    db: *mut hkv_db,
    key: hkv_slice,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    pop(popped, || Ok(store(db)?.zpopmax(key.get()?, 1)?.pop()))
}

/// Takes up to `most` members from the first of `keys` that has any, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zmpop(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    from: MaybeUninit<hkv_extreme>,
    most: usize,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    pop(popped, || Ok(store(db)?.zmpop(slices(keys, count)?, extreme(from)?, most)?))
}

/// Counts the members of a sorted set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zcard(
    db: *mut hkv_db,
    key: hkv_slice,
    count: *mut usize,
) -> hkv_result {
    give(count, || Ok(store(db)?.zcard(key.get()?)?))
}

/// Gives the score of a member, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zscore(
    db: *mut hkv_db,
    key: hkv_slice,
    member: hkv_slice,
    score: *mut f64,
) -> hkv_result {
    give(score, || Ok(store(db)?.zscore(key.get()?, member.get()?)?.ok_or(HKV_NOT_FOUND)?))
}

/// Gives how many members rank lower than this one, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zrank(
    db: *mut hkv_db,
    key: hkv_slice,
    member: hkv_slice,
    rank: *mut usize,
) -> hkv_result {
    give(rank, || Ok(store(db)?.zrank(key.get()?, member.get()?)?.ok_or(HKV_NOT_FOUND)?.0))
}

/// Gives how many members rank higher than this one, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zrevrank(
    db: *mut hkv_db,
    key: hkv_slice,
    member: hkv_slice,
    rank: *mut usize,
) -> hkv_result {
    give(rank, || Ok(store(db)?.zrevrank(key.get()?, member.get()?)?.ok_or(HKV_NOT_FOUND)?.0))
}

/// Gives the members in a range.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zrange(
    db: *mut hkv_db,
    key: hkv_slice,
    range: *const hkv_range,
    members: *mut *mut hkv_members,
) -> hkv_result {
    give(members, || {
        let found = store(db)?.zrange_packed(key.get()?, borrow(range)?.get()?)?;
        let items =
            found.iter().map(|(member, score)| hkv_member { score, value: hkv_slice::of(member) });
        Ok(new_listing(items.collect(), found, |items, count| hkv_members { items, count }))
    })
}

/// Frees members.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_members_free(members: *mut hkv_members) {
    free_listing(members);
}

/// Counts the members in a range.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zcount(
    db: *mut hkv_db,
    key: hkv_slice,
    range: *const hkv_range,
    count: *mut usize,
) -> hkv_result {
    give(count, || Ok(store(db)?.zcount(key.get()?, borrow(range)?.get()?)?))
}

/// Removes the members in a range. `removed` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_zremrange(
    db: *mut hkv_db,
    key: hkv_slice,
    range: *const hkv_range,
    removed: *mut usize,
) -> hkv_result {
    offer(removed, || Ok(store(db)?.zremrange(key.get()?, borrow(range)?.get()?)?))
}
