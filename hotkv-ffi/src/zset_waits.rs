//! Waiting for the members of sorted sets.

use std::mem::MaybeUninit;

use crate::db::{hkv_db, store};
use crate::input::{hkv_slice, slices, timeout};
use crate::popped::hkv_popped;
use crate::result::hkv_result;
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
    block(Outputs::popped(popped), || {
        Ok(store(db)?.bzpopmin(slices(keys, count)?, timeout(timeout_ms)))
    })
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
    block(Outputs::popped(popped), || {
        Ok(store(db)?.bzpopmax(slices(keys, count)?, timeout(timeout_ms)))
    })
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
