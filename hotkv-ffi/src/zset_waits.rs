//! Waiting for the members of sorted sets.

use std::mem::MaybeUninit;
use std::time::Duration;

use hotkv_core::{Extreme, PoppedMembers, Wait};

use crate::db::{hkv_db, store};
use crate::input::{hkv_slice, nonzero, slices, timeout};
use crate::popped::{hkv_popped, take_or_block};
use crate::result::{Result, hkv_result};
use crate::wait::{Outputs, block, hkv_wait, start};
use crate::zset::{extreme, hkv_extreme};

/// Takes the member with the lowest score from the first of `keys` that has a member, waiting for
/// one if need be, or returns HKV_TIMED_OUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_bzpopmin(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    take_or_block(
        (db, keys, count),
        popped,
        |store, key| store.zpop(key, Extreme::Min),
        |store, keys| store.bzpopmin(keys, timeout(timeout_ms)),
    )
}

/// Starts `hkv_bzpopmin`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_bzpopmin_start(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || Ok(store(db)?.bzpopmin(slices(keys, count)?, timeout(timeout_ms))))
}

/// Like `hkv_bzpopmin`, but takes the member with the highest score.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_bzpopmax(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    take_or_block(
        (db, keys, count),
        popped,
        |store, key| store.zpop(key, Extreme::Max),
        |store, keys| store.bzpopmax(keys, timeout(timeout_ms)),
    )
}

/// Starts `hkv_bzpopmax`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_bzpopmax_start(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || Ok(store(db)?.bzpopmax(slices(keys, count)?, timeout(timeout_ms))))
}

/// Like `hkv_zmpop`, but waits until there is at least one member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_bzmpop(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    from: MaybeUninit<hkv_extreme>,
    most: usize,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    block(Outputs::popped(popped), || {
        Ok(store(db)?.bzmpop(slices(keys, count)?, extreme(from)?, most, timeout(timeout_ms)))
    })
}

/// Starts `hkv_bzmpop`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_bzmpop_start(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    from: MaybeUninit<hkv_extreme>,
    most: usize,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || {
        Ok(store(db)?.bzmpop(slices(keys, count)?, extreme(from)?, most, timeout(timeout_ms)))
    })
}

/// Takes up to `most` members whose scores, as Unix milliseconds, have come due, waiting until one
/// has, or returns HKV_TIMED_OUT. Redis has no such command.
///
/// Unless `lease_ms` is 0, they stay in the set with a new score of now plus the lease, which
/// `popped` carries. Each is then delivered again unless its worker removes or rescores it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_bzpopdue(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    most: usize,
    lease_ms: u64,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    block(Outputs::popped(popped), || bzpopdue(db, keys, count, most, lease_ms, timeout_ms))
}

/// Starts `hkv_bzpopdue`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_bzpopdue_start(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    most: usize,
    lease_ms: u64,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || bzpopdue(db, keys, count, most, lease_ms, timeout_ms))
}

unsafe fn bzpopdue(
    db: *const hkv_db,
    keys: *const hkv_slice,
    count: usize,
    most: usize,
    lease_ms: u64,
    timeout_ms: u64,
) -> Result<Wait<Option<PoppedMembers>>> {
    let lease = nonzero(lease_ms).map(Duration::from_millis);
    Ok(store(db)?.bzpopdue(slices(keys, count)?, most, lease, timeout(timeout_ms)))
}
