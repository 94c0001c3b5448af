//! Consumer groups and their pending entries.

use std::mem::MaybeUninit;
use std::time::Duration;

use hotkv_core::stream::{ClaimOptions, Entry, Fields, GroupStart, Nack};

use self::hkv_nack::*;
use crate::db::{hkv_db, store};
use crate::input::{borrow, choose, hkv_slice, or_defaults};
use crate::output::offer;
use crate::result::{boundary, hkv_result};
use crate::stream::{HKV_STREAM_END, HKV_STREAM_START, hkv_stream_id, stream_ids};
use crate::stream_read::{give_entries, hkv_entries};

/// What releasing an entry does to its count of deliveries.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_nack {
    /// Leaves it: the attempt failed.
    HKV_NACK_FAIL = 0,
    /// Takes one off: the delivery does not count, as when a worker shuts down.
    HKV_NACK_SILENT = 1,
    /// Sets it to INT64_MAX: the entry will never succeed.
    HKV_NACK_FATAL = 2,
}

/// The options of `hkv_xclaim`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hkv_xclaim_options {
    /// Leaves an entry with its consumer if it was delivered more recently than this.
    pub min_idle_ms: u64,
    /// Also claims entries of the stream that are not pending.
    pub force: bool,
    /// Gives no fields and does not count a delivery, as for a worker that renews its claim.
    pub just_ids: bool,
}

fn group_start(after: hkv_stream_id) -> GroupStart {
    if after.get() == HKV_STREAM_END.get() { GroupStart::End } else { after.get().into() }
}

/// Creates a consumer group that reads on after an id, such as HKV_STREAM_START or HKV_STREAM_END.
/// It creates the stream too if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xgroup_create(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    after: hkv_stream_id,
) -> hkv_result {
    boundary(|| Ok(store(db)?.xgroup_create(key.get()?, group.get()?, group_start(after))?))
}

/// Moves a group to another place in its stream. Its pending entries stay as they are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xgroup_setid(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    after: hkv_stream_id,
) -> hkv_result {
    boundary(|| Ok(store(db)?.xgroup_setid(key.get()?, group.get()?, group_start(after), None)?))
}

/// Removes a group. Its waiting readers end with HKV_NO_GROUP. `existed` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xgroup_destroy(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    existed: *mut bool,
) -> hkv_result {
    offer(existed, || Ok(store(db)?.xgroup_destroy(key.get()?, group.get()?)?))
}

/// Adds a consumer to a group, as reading does by itself. `is_new` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xgroup_createconsumer(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    consumer: hkv_slice,
    is_new: *mut bool,
) -> hkv_result {
    offer(is_new, || {
        Ok(store(db)?.xgroup_createconsumer(key.get()?, group.get()?, consumer.get()?)?)
    })
}

/// Removes a consumer. Its pending entries are not delivered again. `dropped`, which may be NULL,
/// gets how many it had.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xgroup_delconsumer(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    consumer: hkv_slice,
    dropped: *mut usize,
) -> hkv_result {
    offer(dropped, || {
        Ok(store(db)?.xgroup_delconsumer(key.get()?, group.get()?, consumer.get()?)?)
    })
}

/// Tells a group that entries are done with. `acknowledged`, which may be NULL, gets how many were
/// pending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xack(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    ids: *const hkv_stream_id,
    count: usize,
    acknowledged: *mut usize,
) -> hkv_result {
    offer(acknowledged, || {
        Ok(store(db)?.xack(key.get()?, group.get()?, stream_ids(ids, count)?)?)
    })
}

/// Gives pending entries back to their group, where they can be claimed at once. `released` may be
/// NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xnack(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    ids: *const hkv_stream_id,
    count: usize,
    mode: MaybeUninit<hkv_nack>,
    released: *mut usize,
) -> hkv_result {
    offer(released, || {
        let modes = [
            (HKV_NACK_FAIL, Nack::Fail),
            (HKV_NACK_SILENT, Nack::Silent),
            (HKV_NACK_FATAL, Nack::Fatal),
        ];
        let (ids, mode) = (stream_ids(ids, count)?, choose(mode, modes)?);
        Ok(store(db)?.xnack(key.get()?, group.get()?, ids, mode)?)
    })
}

/// Hands pending entries to `consumer`, and gives those that it got.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xclaim(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    consumer: hkv_slice,
    ids: *const hkv_stream_id,
    count: usize,
    options: *const hkv_xclaim_options,
    entries: *mut *mut hkv_entries,
) -> hkv_result {
    give_entries(entries, key, |key| {
        let (group, consumer, ids) = (group.get()?, consumer.get()?, stream_ids(ids, count)?);
        let hkv_xclaim_options { min_idle_ms, force, just_ids } = or_defaults(options);
        let min_idle = Duration::from_millis(min_idle_ms);
        let options = ClaimOptions { min_idle, force, ..ClaimOptions::default() };
        if !just_ids {
            return Ok(store(db)?.xclaim(key, group, consumer, ids, options)?);
        }
        let ids = store(db)?.xclaim_justid(key, group, consumer, ids, options)?;
        Ok(ids.into_iter().map(|id| Entry { id, fields: Fields::default() }).collect())
    })
}

/// Hands `consumer` up to `most` entries that have been pending for `min_idle_ms`, and advances
/// `cursor`. Start from HKV_STREAM_START, and go on until it is that again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xautoclaim(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    consumer: hkv_slice,
    min_idle_ms: u64,
    most: usize,
    cursor: *mut hkv_stream_id,
    entries: *mut *mut hkv_entries,
) -> hkv_result {
    give_entries(entries, key, |key| {
        let (group, consumer, start) = (group.get()?, consumer.get()?, borrow(cursor)?.get());
        let min_idle = Duration::from_millis(min_idle_ms);
        let claimed = store(db)?.xautoclaim(key, group, consumer, min_idle, start, most)?;
        cursor.write(claimed.next.map_or(HKV_STREAM_START, hkv_stream_id::of));
        Ok(claimed.entries)
    })
}
