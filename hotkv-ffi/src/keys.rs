//! Keys of any type.

use std::time::Duration;

use hotkv_core::{Lifetime, Scan};

use crate::db::{hkv_db, store};
use crate::input::{borrow, hkv_slice, nonzero, slices};
use crate::output::{give, hkv_values, millis, offer};
use crate::result::hkv_result::{self, HKV_NOT_FOUND};
use crate::result::{Result, boundary};

fn found(is_found: bool) -> Result {
    if is_found { Ok(()) } else { Err(HKV_NOT_FOUND.into()) }
}

/// Deletes keys. `deleted`, which may be NULL, gets how many existed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_del(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    deleted: *mut usize,
) -> hkv_result {
    offer(deleted, || Ok(store(db)?.del(slices(keys, count)?)?))
}

/// Counts how many of the keys exist.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_exists(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    existing: *mut usize,
) -> hkv_result {
    give(existing, || Ok(store(db)?.exists(slices(keys, count)?)?))
}

/// Gives the type of a key, such as "list", "zset" or "stream", or returns HKV_NOT_FOUND. The name
/// never needs freeing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_type(
    db: *mut hkv_db,
    key: hkv_slice,
    name: *mut hkv_slice,
) -> hkv_result {
    give(name, || {
        let key_type = store(db)?.key_type(key.get()?)?.ok_or(HKV_NOT_FOUND)?;
        Ok(hkv_slice::of(key_type.name().as_bytes()))
    })
}

/// Gives a key another name, replacing whatever had it, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_rename(
    db: *mut hkv_db,
    key: hkv_slice,
    new_key: hkv_slice,
) -> hkv_result {
    boundary(|| Ok(store(db)?.rename(key.get()?, new_key.get()?)?))
}

/// Makes a key expire after some milliseconds, or returns HKV_NOT_FOUND. 0 deletes it at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_pexpire(db: *mut hkv_db, key: hkv_slice, after_ms: u64) -> hkv_result {
    boundary(|| found(store(db)?.expire(key.get()?, Duration::from_millis(after_ms))?))
}

/// Removes a key's expiry, or returns HKV_NOT_FOUND if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_persist(db: *mut hkv_db, key: hkv_slice) -> hkv_result {
    boundary(|| found(store(db)?.persist(key.get()?)?))
}

/// Gives the milliseconds that a key has left, or UINT64_MAX if it does not expire, or returns
/// HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_pttl(
    db: *mut hkv_db,
    key: hkv_slice,
    left_ms: *mut u64,
) -> hkv_result {
    give(left_ms, || match store(db)?.ttl(key.get()?)? {
        Lifetime::Missing => Err(HKV_NOT_FOUND.into()),
        Lifetime::Persistent => Ok(u64::MAX),
        Lifetime::Expires(left) => Ok(millis(left)),
    })
}

/// Gives every key that matches a glob, in no order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_keys(
    db: *mut hkv_db,
    pattern: hkv_slice,
    keys: *mut *mut hkv_values,
) -> hkv_result {
    give(keys, || Ok(hkv_values::new(store(db)?.keys(pattern.get()?)?)))
}

/// Looks at about `step` keys (10 if that is 0), gives those that match a glob, and advances
/// `cursor`. Start from cursor 0, and go on until it is 0 again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_scan(
    db: *mut hkv_db,
    pattern: hkv_slice,
    step: usize,
    cursor: *mut u64,
    keys: *mut *mut hkv_values,
) -> hkv_result {
    give(keys, || {
        let count = nonzero(step).unwrap_or(Scan::default().count);
        let scan = Scan { pattern: Some(pattern.get()?), count };
        let page = store(db)?.scan(*borrow(cursor)?, scan, None)?;
        cursor.write(page.cursor);
        Ok(hkv_values::new(page.items))
    })
}

/// Counts the keys of this numbered database.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_dbsize(db: *mut hkv_db, size: *mut usize) -> hkv_result {
    give(size, || Ok(store(db)?.dbsize()?))
}

/// Deletes every key of this numbered database.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_flushdb(db: *mut hkv_db) -> hkv_result {
    boundary(|| Ok(store(db)?.flushdb()?))
}
