//! Waiting for the elements of lists.

use std::mem::MaybeUninit;

use hotkv_core::{Bytes, Moved, Wait};

use crate::db::{hkv_db, store};
use crate::input::{hkv_slice, slices, timeout};
use crate::list::{end, hkv_end};
use crate::popped::{hkv_popped, take_or_block};
use crate::result::{Result, hkv_result};
use crate::wait::{Outputs, block, hkv_wait, start};

/// Takes the head of the first of `keys` that has an element, waiting for one if need be, or
/// returns HKV_TIMED_OUT. Waiters are served in the order in which they came.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_blpop(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    take_or_block(
        (db, keys, count),
        popped,
        |store, key| store.lpop(key),
        |store, keys| store.blpop(keys, timeout(timeout_ms)),
    )
}

/// Starts `hkv_blpop`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_blpop_start(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || Ok(store(db)?.blpop(slices(keys, count)?, timeout(timeout_ms))))
}

/// Like `hkv_blpop`, but takes the tail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_brpop(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    take_or_block(
        (db, keys, count),
        popped,
        |store, key| store.rpop(key),
        |store, keys| store.brpop(keys, timeout(timeout_ms)),
    )
}

/// Starts `hkv_brpop`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_brpop_start(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || Ok(store(db)?.brpop(slices(keys, count)?, timeout(timeout_ms))))
}

/// Like `hkv_lmpop`, but waits until there is at least one element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_blmpop(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    from: MaybeUninit<hkv_end>,
    most: usize,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    block(Outputs::popped(popped), || {
        Ok(store(db)?.blmpop(slices(keys, count)?, end(from)?, most, timeout(timeout_ms)))
    })
}

/// Starts `hkv_blmpop`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_blmpop_start(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    from: MaybeUninit<hkv_end>,
    most: usize,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || {
        Ok(store(db)?.blmpop(slices(keys, count)?, end(from)?, most, timeout(timeout_ms)))
    })
}

/// Like `hkv_lmove`, but waits until `source` has an element. This makes a reliable queue: the job
/// stays in `destination` until its worker removes it with `hkv_lrem`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_blmove(
    db: *mut hkv_db,
    source: hkv_slice,
    destination: hkv_slice,
    from: MaybeUninit<hkv_end>,
    to: MaybeUninit<hkv_end>,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    block(Outputs::popped(popped), || blmove(db, source, destination, from, to, timeout_ms))
}

/// Starts `hkv_blmove`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_blmove_start(
    db: *mut hkv_db,
    source: hkv_slice,
    destination: hkv_slice,
    from: MaybeUninit<hkv_end>,
    to: MaybeUninit<hkv_end>,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || blmove(db, source, destination, from, to, timeout_ms))
}

unsafe fn blmove(
    db: *const hkv_db,
    source: hkv_slice,
    destination: hkv_slice,
    from: MaybeUninit<hkv_end>,
    to: MaybeUninit<hkv_end>,
    timeout_ms: u64,
) -> Result<Wait<Option<Bytes>>> {
    let (source, destination) = (source.get()?, destination.get()?);
    Ok(store(db)?.blmove(source, destination, end(from)?, end(to)?, timeout(timeout_ms)))
}

/// `hkv_blmove` from the tail of `source` to the head of `destination`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_brpoplpush(
    db: *mut hkv_db,
    source: hkv_slice,
    destination: hkv_slice,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    block(Outputs::popped(popped), || {
        Ok(store(db)?.brpoplpush(source.get()?, destination.get()?, timeout(timeout_ms)))
    })
}

/// Starts `hkv_brpoplpush`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_brpoplpush_start(
    db: *mut hkv_db,
    source: hkv_slice,
    destination: hkv_slice,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || {
        Ok(store(db)?.brpoplpush(source.get()?, destination.get()?, timeout(timeout_ms)))
    })
}

/// Like `hkv_blmove`, but from the first of `sources` that has an element, which becomes the key
/// of `popped`. This makes priority queues that lose nothing. Redis has no such command.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_blmoveany(
    db: *mut hkv_db,
    sources: *const hkv_slice,
    count: usize,
    destination: hkv_slice,
    from: MaybeUninit<hkv_end>,
    to: MaybeUninit<hkv_end>,
    timeout_ms: u64,
    popped: *mut *mut hkv_popped,
) -> hkv_result {
    block(Outputs::popped(popped), || {
        blmoveany(db, sources, count, destination, from, to, timeout_ms)
    })
}

/// Starts `hkv_blmoveany`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_blmoveany_start(
    db: *mut hkv_db,
    sources: *const hkv_slice,
    count: usize,
    destination: hkv_slice,
    from: MaybeUninit<hkv_end>,
    to: MaybeUninit<hkv_end>,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || blmoveany(db, sources, count, destination, from, to, timeout_ms))
}

unsafe fn blmoveany(
    db: *const hkv_db,
    sources: *const hkv_slice,
    count: usize,
    destination: hkv_slice,
    from: MaybeUninit<hkv_end>,
    to: MaybeUninit<hkv_end>,
    timeout_ms: u64,
) -> Result<Wait<Option<Moved>>> {
    let (sources, destination) = (slices(sources, count)?, destination.get()?);
    Ok(store(db)?.blmoveany(sources, destination, end(from)?, end(to)?, timeout(timeout_ms)))
}
