//! Adding to streams and removing from them.

use std::mem::MaybeUninit;

use hotkv_core::stream::{
    AddOptions, Deletion, IdempotenceLimits, NewId, References, StreamId, Trim,
};

use self::hkv_deletion::*;
use self::hkv_id_kind::*;
use self::hkv_references::*;
use self::hkv_trim_by::*;
use crate::db::{hkv_db, store};
use crate::input::{array, borrow, choose, each, hkv_slice, nonzero, or_defaults};
use crate::output::{give, offer};
use crate::result::hkv_result::{self, HKV_NOT_FOUND};
use crate::result::{Result, boundary};

/// The id of a stream entry, written `ms-seq`. Ids grow with every entry.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hkv_stream_id {
    /// Unix milliseconds, if the id was generated.
    pub ms: u64,
    /// Orders the entries of one millisecond.
    pub seq: u64,
}

/// An id before every entry.
pub const HKV_STREAM_START: hkv_stream_id = hkv_stream_id { ms: 0, seq: 0 };

/// The greatest id. As the place of a group, it means after the entries added so far.
pub const HKV_STREAM_END: hkv_stream_id = hkv_stream_id { ms: u64::MAX, seq: u64::MAX };

impl hkv_stream_id {
    pub(crate) fn of(id: StreamId) -> Self {
        Self { ms: id.ms, seq: id.seq }
    }

    pub(crate) fn get(self) -> StreamId {
        StreamId::new(self.ms, self.seq)
    }
}

pub(crate) unsafe fn stream_ids(
    ids: *const hkv_stream_id,
    count: usize,
) -> Result<impl Iterator<Item = StreamId>> {
    Ok(array(ids, count)?.iter().map(|id| id.get()))
}

/// A field of a stream entry.
#[repr(C)]
pub struct hkv_field {
    /// Its name.
    pub name: hkv_slice,
    /// Its value.
    pub value: hkv_slice,
}

/// What removing an entry does about the groups that have not finished with it.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_references {
    /// Its id stays pending wherever it is.
    HKV_KEEPREF = 0,
    /// It stops being pending in every group.
    HKV_DELREF = 1,
    /// It is removed only if every group has read and acknowledged it.
    HKV_ACKED = 2,
}

unsafe fn policy(references: MaybeUninit<hkv_references>) -> Result<References> {
    let policies = [
        (HKV_KEEPREF, References::Keep),
        (HKV_DELREF, References::Delete),
        (HKV_ACKED, References::Respect),
    ];
    choose(references, policies)
}

/// What became of an entry that was to be deleted.
#[repr(C)]
pub enum hkv_deletion {
    /// It is no longer in the stream.
    HKV_ENTRY_DELETED = 0,
    /// It stays, because of HKV_ACKED.
    HKV_ENTRY_STILL_NEEDED = 1,
    /// There was no such entry or, when acknowledging, it was not pending.
    HKV_ENTRY_NOT_FOUND = 2,
}

unsafe fn report_deletions(deletions: Vec<Deletion>, outcomes: *mut hkv_deletion) {
    for (index, deletion) in deletions.into_iter().enumerate().filter(|_| !outcomes.is_null()) {
        outcomes.add(index).write(match deletion {
            Deletion::Deleted => HKV_ENTRY_DELETED,
            Deletion::StillNeeded => HKV_ENTRY_STILL_NEEDED,
            Deletion::NotFound => HKV_ENTRY_NOT_FOUND,
        });
    }
}

/// Which threshold of an `hkv_trim` applies.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_trim_by {
    /// None: nothing is removed.
    HKV_TRIM_NOTHING = 0,
    /// `max_len`.
    HKV_TRIM_MAX_LEN = 1,
    /// `min_id`.
    HKV_TRIM_MIN_ID = 2,
}

/// Which of a stream's oldest entries to remove.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hkv_trim {
    /// Which threshold applies.
    pub by: MaybeUninit<hkv_trim_by>,
    /// Keeps this many of the newest entries.
    pub max_len: usize,
    /// Keeps the entries from this id on.
    pub min_id: hkv_stream_id,
    /// Removes only whole blocks, which is quicker and may leave more: Redis's `~`.
    pub approximate: bool,
    /// What happens to entries that groups have not finished with.
    pub references: MaybeUninit<hkv_references>,
}

impl hkv_trim {
    unsafe fn get(&self) -> Result<Option<Trim>> {
        let thresholds = [
            (HKV_TRIM_NOTHING, None),
            (HKV_TRIM_MAX_LEN, Some(Trim::max_len(self.max_len))),
            (HKV_TRIM_MIN_ID, Some(Trim::min_id(self.min_id.get()))),
        ];
        let references = policy(self.references)?;
        let trim = choose(self.by, thresholds)?.map(|trim| trim.references(references));
        Ok(if self.approximate { trim.map(Trim::approximately) } else { trim })
    }
}

/// How a new entry gets its id.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_id_kind {
    /// From the clock: Redis's `*`.
    HKV_ID_GENERATED = 0,
    /// The next free id in the millisecond `id.ms`.
    HKV_ID_IN_MILLISECOND = 1,
    /// `id` itself.
    HKV_ID_EXACTLY = 2,
    /// Generated, unless `producer` has lately added the same message. Then nothing is added and
    /// the earlier id is the result, which makes it safe to retry.
    HKV_ID_IDEMPOTENT = 3,
}

/// The options of `hkv_xadd`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hkv_xadd_options {
    /// How the entry gets its id.
    pub id_kind: MaybeUninit<hkv_id_kind>,
    /// For HKV_ID_IN_MILLISECOND and HKV_ID_EXACTLY.
    pub id: hkv_stream_id,
    /// For HKV_ID_IDEMPOTENT: names the sender.
    pub producer: hkv_slice,
    /// For HKV_ID_IDEMPOTENT: names the message. Zeroed, messages are compared by their fields.
    pub token: hkv_slice,
    /// Trims the stream after adding.
    pub trim: hkv_trim,
    /// Adds nothing and returns HKV_NOT_FOUND if there is no stream.
    pub only_if_exists: bool,
}

impl hkv_xadd_options {
    unsafe fn get<'a>(self) -> Result<AddOptions<'a>> {
        let (producer, token) = (self.producer.get()?, self.token.optional()?);
        let ids = [
            (HKV_ID_GENERATED, NewId::Generated),
            (HKV_ID_IN_MILLISECOND, NewId::InMillisecond(self.id.ms)),
            (HKV_ID_EXACTLY, NewId::Exactly(self.id.get())),
            (HKV_ID_IDEMPOTENT, NewId::Idempotent { producer, token }),
        ];
        let (id, trim) = (choose(self.id_kind, ids)?, self.trim.get()?);
        Ok(AddOptions { id, trim, only_if_exists: self.only_if_exists })
    }
}

/// Appends an entry to a stream, which is created if need be. `id` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xadd(
    db: *mut hkv_db,
    key: hkv_slice,
    fields: *const hkv_field,
    count: usize,
    options: *const hkv_xadd_options,
    id: *mut hkv_stream_id,
) -> hkv_result {
    offer(id, || {
        let fields = each(fields, count, |field| Ok((field.name.get()?, field.value.get()?)))?;
        let id = store(db)?.xadd_with(key.get()?, fields, or_defaults(options).get()?)?;
        Ok(hkv_stream_id::of(id.ok_or(HKV_NOT_FOUND)?))
    })
}

/// Sets for how long a stream remembers idempotent additions, and how many of each producer's, or
/// returns HKV_NOT_FOUND. Both start at 100, and 0 leaves one as it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xcfgset(
    db: *mut hkv_db,
    key: hkv_slice,
    seconds: u32,
    per_producer: u32,
) -> hkv_result {
    boundary(|| {
        let (seconds, tokens_per_producer) = (nonzero(seconds), nonzero(per_producer));
        Ok(store(db)?.xcfgset(key.get()?, IdempotenceLimits { seconds, tokens_per_producer })?)
    })
}

/// Sets the id that new entries must exceed, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xsetid(
    db: *mut hkv_db,
    key: hkv_slice,
    last_id: hkv_stream_id,
) -> hkv_result {
    boundary(|| Ok(store(db)?.xsetid(key.get()?, last_id.get(), None, None)?))
}

/// Counts the entries of a stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xlen(
    db: *mut hkv_db,
    key: hkv_slice,
    length: *mut usize,
) -> hkv_result {
    give(length, || Ok(store(db)?.xlen(key.get()?)?))
}

/// Removes the oldest entries of a stream. `removed` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xtrim(
    db: *mut hkv_db,
    key: hkv_slice,
    trim: *const hkv_trim,
    removed: *mut usize,
) -> hkv_result {
    offer(removed, || {
        let trim = borrow(trim)?.get()?.unwrap_or(Trim::max_len(usize::MAX));
        Ok(store(db)?.xtrim(key.get()?, trim)?)
    })
}

/// Deletes entries. Those that are pending stay so. `deleted` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xdel(
    db: *mut hkv_db,
    key: hkv_slice,
    ids: *const hkv_stream_id,
    count: usize,
    deleted: *mut usize,
) -> hkv_result {
    offer(deleted, || Ok(store(db)?.xdel(key.get()?, stream_ids(ids, count)?)?))
}

/// Deletes entries. `outcomes` is NULL, or has room for what became of each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xdelex(
    db: *mut hkv_db,
    key: hkv_slice,
    ids: *const hkv_stream_id,
    count: usize,
    references: MaybeUninit<hkv_references>,
    outcomes: *mut hkv_deletion,
) -> hkv_result {
    boundary(|| {
        let (ids, policy) = (stream_ids(ids, count)?, policy(references)?);
        report_deletions(store(db)?.xdelex(key.get()?, ids, policy)?, outcomes);
        Ok(())
    })
}

/// Acknowledges entries for a group, and deletes those that were pending as `hkv_xdelex` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xackdel(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    ids: *const hkv_stream_id,
    count: usize,
    references: MaybeUninit<hkv_references>,
    outcomes: *mut hkv_deletion,
) -> hkv_result {
    boundary(|| {
        let (ids, policy) = (stream_ids(ids, count)?, policy(references)?);
        report_deletions(store(db)?.xackdel(key.get()?, group.get()?, ids, policy)?, outcomes);
        Ok(())
    })
}
