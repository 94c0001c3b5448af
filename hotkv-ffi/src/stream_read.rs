//! Reading streams, alone or in a group.

use std::mem::MaybeUninit;
use std::time::Duration;

use hotkv_core::stream::{Batch, Entry, GroupEntry, GroupRead, GroupReadOptions, Prior, ReadFrom};
use hotkv_core::{Bytes, Outcome, Wait};

use self::hkv_read_from::*;
use crate::db::{hkv_db, store};
use crate::input::{choose, each, hkv_slice, nonzero, or_defaults, timeout};
use crate::output::{free_listing, give, millis, new_listing};
use crate::result::Result;
use crate::result::hkv_result::{self, HKV_TIMED_OUT};
use crate::stream::{hkv_field, hkv_stream_id};
use crate::wait::{Answer, Outputs, block, hkv_wait, start};

/// An entry of a stream.
#[repr(C)]
pub struct hkv_entry {
    /// The key of its stream.
    pub key: hkv_slice,
    /// Its id.
    pub id: hkv_stream_id,
    /// Its fields, in the order in which they were added.
    pub fields: *const hkv_field,
    /// How many there are. A pending entry has none if it has left the stream.
    pub field_count: usize,
    /// After a group read with `claim`: how often it had been delivered before.
    pub deliveries: u64,
    /// After a group read with `claim`: the time since its last delivery.
    pub idle_ms: u64,
}

/// Entries of one or more streams.
#[repr(C)]
pub struct hkv_entries {
    /// The array.
    pub items: *const hkv_entry,
    /// Its length.
    pub count: usize,
}

/// An entry in any of the forms that the engine gives.
pub(crate) trait AnyEntry: 'static {
    fn split(self) -> (Entry, Prior);
}

impl AnyEntry for Entry {
    fn split(self) -> (Entry, Prior) {
        (self, Prior::default())
    }
}

impl AnyEntry for GroupEntry {
    fn split(self) -> (Entry, Prior) {
        (Entry { id: self.id, fields: self.fields }, self.prior.unwrap_or_default())
    }
}

impl hkv_entries {
    fn new(batches: Vec<Batch<impl AnyEntry>>) -> *mut Self {
        let (mut items, mut owners) = (Vec::new(), Vec::new());
        for Batch { key, entries } in batches {
            let entries: Vec<_> = entries.into_iter().map(AnyEntry::split).collect();
            let fields: Vec<_> = (entries.iter().flat_map(|(entry, _)| entry.fields.iter()))
                .map(|(name, value)| hkv_field {
                    name: hkv_slice::of(name),
                    value: hkv_slice::of(value),
                })
                .collect();
            let mut rest = &fields[..];
            for (entry, prior) in &entries {
                let own;
                (own, rest) = rest.split_at(entry.fields.len());
                items.push(hkv_entry {
                    key: hkv_slice::of(&key),
                    id: hkv_stream_id::of(entry.id),
                    fields: own.as_ptr(),
                    field_count: own.len(),
                    deliveries: prior.deliveries,
                    idle_ms: millis(prior.idle),
                });
            }
            owners.push((key, entries, fields));
        }
        new_listing(items, owners, |items, count| Self { items, count })
    }
}

/// The body of a function that gives entries of the one stream at `key`.
pub(crate) unsafe fn give_entries(
    entries: *mut *mut hkv_entries,
    key: hkv_slice,
    read: impl FnOnce(&[u8]) -> Result<Vec<Entry>>,
) -> hkv_result {
    give(entries, || {
        let key = Bytes::copy_from_slice(key.get()?);
        Ok(hkv_entries::new(vec![Batch { entries: read(&key)?, key }]))
    })
}

impl<E: AnyEntry> Answer for Option<Vec<Batch<E>>>
where
    Self: Outcome,
{
    fn fits(outputs: Outputs) -> bool {
        !outputs.entries.is_null()
    }

    unsafe fn deliver(self, outputs: Outputs) -> Result {
        outputs.entries.write(hkv_entries::new(self.ok_or(HKV_TIMED_OUT)?));
        Ok(())
    }
}

/// Where a read starts in a stream.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum hkv_read_from {
    /// At the entries added from now on (`$`), or for a group those it has not delivered (`>`).
    HKV_FROM_NEW = 0,
    /// After `id`. For a group, this rereads the consumer's own pending entries and never waits.
    HKV_FROM_ID = 1,
    /// At the newest entry (`+`). Not for a group.
    HKV_FROM_LAST_ENTRY = 2,
}

/// A stream to read.
#[repr(C)]
pub struct hkv_stream_read {
    /// Its key.
    pub key: hkv_slice,
    /// Where to start.
    pub from: MaybeUninit<hkv_read_from>,
    /// For HKV_FROM_ID. To miss nothing, pass the last id that the previous read gave.
    pub id: hkv_stream_id,
}

/// The options of `hkv_xreadgroup`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hkv_xreadgroup_options {
    /// The most entries to read from each stream. 0 is no limit.
    pub limit: usize,
    /// New entries do not become pending, so they are never delivered again.
    pub no_ack: bool,
    /// Before new entries, takes over those that were released or have been pending for
    /// `min_idle_ms`. The wait ends as soon as there is one.
    pub claim: bool,
    /// For `claim`.
    pub min_idle_ms: u64,
}

/// Gives the entries with ids from `first` to `last`, oldest first. A `limit` of 0 is no limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xrange(
    db: *mut hkv_db,
    key: hkv_slice,
    first: hkv_stream_id,
    last: hkv_stream_id,
    limit: usize,
    entries: *mut *mut hkv_entries,
) -> hkv_result {
    give_entries(entries, key, |key| {
        Ok(store(db)?.xrange(key, first.get()..=last.get(), nonzero(limit))?)
    })
}

/// Like `hkv_xrange`, but newest first. `first` is still the lower id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xrevrange(
    db: *mut hkv_db,
    key: hkv_slice,
    first: hkv_stream_id,
    last: hkv_stream_id,
    limit: usize,
    entries: *mut *mut hkv_entries,
) -> hkv_result {
    give_entries(entries, key, |key| {
        Ok(store(db)?.xrevrange(key, first.get()..=last.get(), nonzero(limit))?)
    })
}

/// Frees entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_entries_free(entries: *mut hkv_entries) {
    free_listing(entries);
}

/// Reads up to `limit` entries (0 is no limit) from each stream that has any, waiting until one
/// has, or returns HKV_TIMED_OUT. Every reader gets every entry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xread(
    db: *mut hkv_db,
    streams: *const hkv_stream_read,
    count: usize,
    limit: usize,
    timeout_ms: u64,
    entries: *mut *mut hkv_entries,
) -> hkv_result {
    block(Outputs::entries(entries), || xread(db, streams, count, limit, timeout_ms))
}

/// Starts `hkv_xread`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xread_start(
    db: *mut hkv_db,
    streams: *const hkv_stream_read,
    count: usize,
    limit: usize,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || xread(db, streams, count, limit, timeout_ms))
}

unsafe fn xread(
    db: *const hkv_db,
    streams: *const hkv_stream_read,
    count: usize,
    limit: usize,
    timeout_ms: u64,
) -> Result<Wait<Option<Vec<Batch<Entry>>>>> {
    let streams = each(streams, count, |stream| {
        let starts = [
            (HKV_FROM_NEW, ReadFrom::End),
            (HKV_FROM_ID, ReadFrom::After(stream.id.get())),
            (HKV_FROM_LAST_ENTRY, ReadFrom::LastEntry),
        ];
        Ok((stream.key.get()?, choose(stream.from, starts)?))
    })?;
    Ok(store(db)?.xread(streams, nonzero(limit), timeout(timeout_ms)))
}

/// Takes entries for one consumer of a group, waiting until there is one, or returns
/// HKV_TIMED_OUT. They stay pending until `hkv_xack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xreadgroup(
    db: *mut hkv_db,
    group: hkv_slice,
    consumer: hkv_slice,
    streams: *const hkv_stream_read,
    count: usize,
    options: *const hkv_xreadgroup_options,
    timeout_ms: u64,
    entries: *mut *mut hkv_entries,
) -> hkv_result {
    block(Outputs::entries(entries), || {
        xreadgroup(db, group, consumer, streams, count, options, timeout_ms)
    })
}

/// Starts `hkv_xreadgroup`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xreadgroup_start(
    db: *mut hkv_db,
    group: hkv_slice,
    consumer: hkv_slice,
    streams: *const hkv_stream_read,
    count: usize,
    options: *const hkv_xreadgroup_options,
    timeout_ms: u64,
    wait: *mut *mut hkv_wait,
) -> hkv_result {
    start(wait, || xreadgroup(db, group, consumer, streams, count, options, timeout_ms))
}

unsafe fn xreadgroup(
    db: *const hkv_db,
    group: hkv_slice,
    consumer: hkv_slice,
    streams: *const hkv_stream_read,
    count: usize,
    options: *const hkv_xreadgroup_options,
    timeout_ms: u64,
) -> Result<Wait<Option<Vec<Batch<GroupEntry>>>>> {
    let streams = each(streams, count, |stream| {
        let starts = [
            (HKV_FROM_NEW, GroupRead::New),
            (HKV_FROM_ID, GroupRead::PendingAfter(stream.id.get())),
        ];
        Ok((stream.key.get()?, choose(stream.from, starts)?))
    })?;
    let hkv_xreadgroup_options { limit, no_ack, claim, min_idle_ms } = or_defaults(options);
    let claim = claim.then_some(Duration::from_millis(min_idle_ms));
    let options = GroupReadOptions { count: nonzero(limit), no_ack, claim };
    let (group, consumer) = (group.get()?, consumer.get()?);
    Ok(store(db)?.xreadgroup_with(group, consumer, streams, options, timeout(timeout_ms)))
}
