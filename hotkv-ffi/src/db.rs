//! Opening and closing, transactions, and waiting for the disk.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use hotkv_core::{AnyStore, Db, SyncMode, Transaction, Unsynced, Wait};

use self::hkv_sync_mode::*;
use crate::input::{borrow, choose, hkv_slice, nonzero, or_defaults, path, slices, timeout};
use crate::output::{free_handle, give, new_handle};
use crate::result::hkv_result::{self, HKV_INSIDE_TRANSACTION, HKV_NULL_POINTER, HKV_OK};
use crate::result::{Result, boundary};
use crate::wait::{Outputs, block, hkv_wait, start};

/// A handle to a database.
pub struct hkv_db(Handle);

enum Handle {
    Synced(Db),
    Unsynced(Unsynced, Db),
    /// Lives on the stack of the transaction, which the lifetime cannot say.
    Transaction(AnyStore<'static>),
}

/// The operations of any handle.
#[inline]
pub(crate) unsafe fn store<'a>(db: *const hkv_db) -> Result<AnyStore<'a>> {
    Ok(match &borrow(db)?.0 {
        Handle::Synced(db) => db.as_any(),
        Handle::Unsynced(unsynced, _) => unsynced.as_any(),
        Handle::Transaction(transaction) => transaction.as_any(),
    })
}

/// For what a transaction cannot do.
unsafe fn outside_transaction<'a>(db: *const hkv_db) -> Result<&'a Db> {
    match &borrow(db)?.0 {
        Handle::Synced(db) | Handle::Unsynced(_, db) => Ok(db),
        Handle::Transaction(_) => Err(HKV_INSIDE_TRANSACTION.into()),
    }
}

fn synced(db: Db) -> *mut hkv_db {
    new_handle(hkv_db(Handle::Synced(db)))
}

/// What a result promises about the writes behind it.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_sync_mode {
    /// They are synced to the disk, and survive a power cut.
    HKV_SYNC_ALWAYS = 0,
    /// They survive a killed process. A sync starts within a second.
    HKV_SYNC_EVERY_SECOND = 1,
    /// They survive a killed process. The kernel decides when to sync.
    HKV_SYNC_NEVER = 2,
}

/// The options of `hkv_db_open`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hkv_db_options {
    /// What results promise.
    pub sync_mode: MaybeUninit<hkv_sync_mode>,
    /// How many numbered databases there are. 0 means 16.
    pub databases: u16,
}

/// The body of a transaction. It must return, not throw or `longjmp`.
pub type hkv_transaction_fn =
    Option<unsafe extern "C" fn(tx: *mut hkv_db, context: *mut c_void) -> MaybeUninit<hkv_result>>;

/// The version of the library, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn hkv_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Creates an empty database that keeps nothing on disk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_db_open_in_memory(db: *mut *mut hkv_db) -> hkv_result {
    give(db, || Ok(synced(Db::in_memory())))
}

/// Opens the database in `folder`, creating it if need be.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_db_open(
    folder: *const c_char,
    options: *const hkv_db_options,
    db: *mut *mut hkv_db,
) -> hkv_result {
    give(db, || {
        let options = or_defaults(options);
        let modes = [
            (HKV_SYNC_ALWAYS, SyncMode::Always),
            (HKV_SYNC_EVERY_SECOND, SyncMode::EverySecond),
            (HKV_SYNC_NEVER, SyncMode::Never),
        ];
        let mut builder = Db::builder().sync_mode(choose(options.sync_mode, modes)?);
        if let Some(count) = nonzero(options.databases) {
            builder = builder.databases(count);
        }
        Ok(synced(builder.open(path(folder)?)?))
    })
}

/// Makes another handle, to a numbered database. A database opens at number 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_db_select(
    db: *mut hkv_db,
    number: usize,
    selected: *mut *mut hkv_db,
) -> hkv_result {
    give(selected, || Ok(synced(outside_transaction(db)?.select(number)?)))
}

/// Makes another handle, whose calls never wait for the disk: for event loops and batches. Until
/// `hkv_sync`, its results may rest on writes that a crash would lose.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_db_unsynced(
    db: *mut hkv_db,
    unsynced: *mut *mut hkv_db,
) -> hkv_result {
    give(unsynced, || {
        let db = outside_transaction(db)?;
        Ok(new_handle(hkv_db(Handle::Unsynced(db.unsynced(), db.clone()))))
    })
}

/// Writes a copy of the data to `folder`, which `hkv_db_open` can open. Other threads go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_db_backup(db: *mut hkv_db, folder: *const c_char) -> hkv_result {
    boundary(|| Ok(outside_transaction(db)?.backup(path(folder)?)?))
}

/// Rewrites the folder to hold only the live data. This also happens by itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_db_compact(db: *mut hkv_db) -> hkv_result {
    boundary(|| Ok(outside_transaction(db)?.compact()?))
}

/// Closes the database for every handle, even while other threads use it. Waits and later calls
/// end with HKV_CLOSED, pops that nobody has collected go back, and the log is flushed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_db_close(db: *mut hkv_db) -> hkv_result {
    boundary(|| Ok(outside_transaction(db)?.close()?))
}

/// Frees a handle. Freeing the last one closes the database. Waits and results may outlive it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_db_free(db: *mut hkv_db) {
    if outside_transaction(db).is_ok() {
        free_handle(db);
    }
}

/// Runs `body` as one isolated step on `keys`, and returns what it returns, unless the step could
/// not run or be made durable. Like MULTI, it does not roll back.
///
/// `body` runs on this thread, and must use the database only through `tx`, which is valid only
/// there. Calls on `tx` never wait: they answer as if their time were up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_atomically(
    db: *mut hkv_db,
    keys: *const hkv_slice,
    count: usize,
    body: hkv_transaction_fn,
    context: *mut c_void,
) -> MaybeUninit<hkv_result> {
    transact(body, context, |body| Ok(store(db)?.atomically(slices(keys, count)?, body)?))
}

/// Like `hkv_atomically`, for a step that may use any key. Only one such step runs at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_atomically_any(
    db: *mut hkv_db,
    body: hkv_transaction_fn,
    context: *mut c_void,
) -> MaybeUninit<hkv_result> {
    transact(body, context, |body| Ok(store(db)?.atomically_any(body)?))
}

unsafe fn transact(
    body: hkv_transaction_fn,
    context: *mut c_void,
    run: impl FnOnce(&mut dyn FnMut(&mut Transaction<'_>)) -> Result,
) -> MaybeUninit<hkv_result> {
    let mut returned = MaybeUninit::new(HKV_OK);
    let ran = boundary(|| {
        let body = body.ok_or(HKV_NULL_POINTER)?;
        run(&mut |transaction| {
            let view = std::mem::transmute::<AnyStore<'_>, AnyStore<'static>>(transaction.as_any());
            returned = body(&mut hkv_db(Handle::Transaction(view)), context);
        })
    });
    if ran == HKV_OK { returned } else { MaybeUninit::new(ran) }
}

/// Waits until earlier writes are synced to the disk, whatever the sync mode. On an unsynced
/// handle that means its own writes, and otherwise everyone's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_waitaof(db: *mut hkv_db, timeout_ms: u64) -> hkv_result {
    block(Outputs::NONE, || Ok(store(db)?.wait_aof(true, 0, timeout(timeout_ms))))
}

/// Starts `hkv_waitaof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_waitaof_start(
    db: *mut hkv_db,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || Ok(store(db)?.wait_aof(true, 0, timeout(timeout_ms))))
}

/// Waits until all that an unsynced handle has written or seen is as durable as the sync mode
/// promises.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_sync(db: *mut hkv_db) -> hkv_result {
    block(Outputs::NONE, || sync(db))
}

/// Starts `hkv_sync`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_sync_start(db: *mut hkv_db, wait: *mut *mut hkv_wait) -> hkv_result {
    start(wait, || sync(db))
}

unsafe fn sync(db: *const hkv_db) -> Result<Wait<()>> {
    outside_transaction(db)?;
    Ok(store(db)?.sync())
}
