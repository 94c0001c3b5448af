//! Lists, without waiting.

use std::mem::MaybeUninit;

use hotkv_core::{End, ListSearch, Side};

use self::hkv_end::{HKV_LEFT, HKV_RIGHT};
use crate::db::{hkv_db, store};
use crate::input::{choose, hkv_slice, slices};
use crate::output::{give, hkv_values, offer};
use crate::popped::{hkv_popped, pop};
use crate::result::hkv_result::{self, HKV_NOT_FOUND};
use crate::result::{Result, boundary};

/// An end of a list.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_end {
    /// The head.
    HKV_LEFT = 0,
    /// The tail.
    HKV_RIGHT = 1,
}

pub(crate) unsafe fn end(end: MaybeUninit<hkv_end>) -> Result<End> {
    choose(end, [(HKV_LEFT, End::Left), (HKV_RIGHT, End::Right)])
}

/// Adds values to the head of a list, one after another. `length` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lpush(
    db: *mut hkv_db,
    key: hkv_slice,
    values: *const hkv_slice,
    count: usize,
    length: *mut usize,
) -> hkv_result {
    offer(length, || Ok(store(db)?.lpush(key.get()?, slices(values, count)?)?))
}

/// Adds values to the tail of a list. `length`, which may be NULL, gets its length from before any
/// waiter is served.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_rpush(
    db: *mut hkv_db,
    key: hkv_slice,
    values: *const hkv_slice,
    count: usize,
    length: *mut usize,
) -> hkv_result {
    offer(length, || Ok(store(db)?.rpush(key.get()?, slices(values, count)?)?))
}

/// Like `hkv_lpush`, but adds nothing and gives length 0 if there is no list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lpushx(
    db: *mut hkv_db,
    key: hkv_slice,
    values: *const hkv_slice,
    count: usize,
    length: *mut usize,
) -> hkv_result {
    offer(length, || Ok(store(db)?.lpushx(key.get()?, slices(values, count)?)?))
}

/// Like `hkv_rpush`, but adds nothing and gives length 0 if there is no list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_rpushx(
    db: *mut hkv_db,
    key: hkv_slice,
    values: *const hkv_slice,
    count: usize,
    length: *mut usize,
) -> hkv_result {
    offer(length, || Ok(store(db)?.rpushx(key.get()?, slices(values, count)?)?))
}

/// Takes the head of a list, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lpop(
    db: *mut hkv_db,
    key: hkv_slice,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    pop(popped, || Ok(store(db)?.lpop(key.get()?)?))
}

/// Takes the tail of a list, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_rpop(
    db: *mut hkv_db,
    key: hkv_slice,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    pop(popped, || Ok(store(db)?.rpop(key.get()?)?))
}

/// Takes up to `most` elements from the first of `keys` that has any, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lmpop(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    from: MaybeUninit<hkv_end>,
    most: usize,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    pop(popped, || Ok(store(db)?.lmpop(slices(keys, count)?, end(from)?, most)?))
}

/// Moves one element from `source` to `destination` and gives it, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lmove(
    db: *mut hkv_db,
    source: hkv_slice,
    destination: hkv_slice,
    from: MaybeUninit<hkv_end>,
    to: MaybeUninit<hkv_end>,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    pop(popped, || Ok(store(db)?.lmove(source.get()?, destination.get()?, end(from)?, end(to)?)?))
}

/// Gives the length of a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_llen(
    db: *mut hkv_db,
    key: hkv_slice,
    length: *mut usize,
) -> hkv_result {
    give(length, || Ok(store(db)?.llen(key.get()?)?))
}

/// Gives the elements from index `start` to `stop`, both included. A negative index counts from
/// the tail, so 0 to -1 is all of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lrange(
    db: *mut hkv_db,
    key: hkv_slice,
    start: i64,
    stop: i64,
    values: *mut *mut hkv_values,
) -> hkv_result {
    give(values, || Ok(hkv_values::new(store(db)?.lrange(key.get()?, start, stop)?)))
}

/// Gives the index of the first element that equals `value`, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lpos(
    db: *mut hkv_db,
    key: hkv_slice,
    value: hkv_slice,
    index: *mut usize,
) -> hkv_result {
    give(index, || {
        let mut found = store(db)?.lpos(key.get()?, value.get()?, ListSearch::default())?;
        Ok(found.pop().ok_or(HKV_NOT_FOUND)?)
    })
}

/// Replaces the element at an index, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lset(
    db: *mut hkv_db,
    key: hkv_slice,
    index: i64,
    value: hkv_slice,
) -> hkv_result {
    boundary(|| Ok(store(db)?.lset(key.get()?, index, value.get()?)?))
}

/// Inserts `value` to the left or right of the first element that equals `pivot`, or returns
/// HKV_NOT_FOUND. `length` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_linsert(
    db: *mut hkv_db,
    key: hkv_slice,
    side: MaybeUninit<hkv_end>,
    pivot: hkv_slice,
    value: hkv_slice,
    length: *mut usize,
) -> hkv_result {
    offer(length, || {
        let side = choose(side, [(HKV_LEFT, Side::Before), (HKV_RIGHT, Side::After)])?;
        let length = store(db)?.linsert(key.get()?, side, pivot.get()?, value.get()?)?;
        Ok(length.filter(|length| *length > 0).ok_or(HKV_NOT_FOUND)?)
    })
}

/// Removes elements that equal `value`: the first `count` from the head, the first `-count` from
/// the tail, or all if `count` is 0. `removed` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_lrem(
    db: *mut hkv_db,
    key: hkv_slice,
    count: i64,
    value: hkv_slice,
    removed: *mut usize,
) -> hkv_result {
    offer(removed, || Ok(store(db)?.lrem(key.get()?, count, value.get()?)?))
}

/// Keeps only the elements from index `start` to `stop`, both included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_ltrim(
    db: *mut hkv_db,
    key: hkv_slice,
    start: i64,
    stop: i64,
) -> hkv_result {
    boundary(|| Ok(store(db)?.ltrim(key.get()?, start, stop)?))
}
