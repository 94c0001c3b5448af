//! Looking at streams, groups, consumers and pending entries.

use std::time::Duration;

use hotkv_core::stream::PendingFilter;

use crate::db::{hkv_db, store};
use crate::input::{hkv_slice, nonzero, or_defaults};
use crate::output::{free_listing, give, millis, new_listing};
use crate::result::hkv_result;
use crate::stream::hkv_stream_id;

/// The figures of a stream.
#[repr(C)]
pub struct hkv_stream_info {
    /// How many entries it has.
    pub length: usize,
    /// How many it has ever had.
    pub entries_added: u64,
    /// The id that every new entry must exceed.
    pub last_id: hkv_stream_id,
    /// How many consumer groups it has.
    pub groups: usize,
}

/// The figures of a consumer group.
#[repr(C)]
pub struct hkv_group {
    /// Its name.
    pub name: hkv_slice,
    /// How many consumers it has.
    pub consumers: usize,
    /// How many entries are pending.
    pub pending: usize,
    /// The id after which it reads on.
    pub last_delivered_id: hkv_stream_id,
    /// How many entries it has yet to deliver. Negative if deletions have made that unknown.
    pub lag: i64,
}

/// The groups of a stream, by name.
#[repr(C)]
pub struct hkv_groups {
    /// The array.
    pub items: *const hkv_group,
    /// Its length.
    pub count: usize,
}

/// The figures of a consumer.
#[repr(C)]
pub struct hkv_consumer {
    /// Its name.
    pub name: hkv_slice,
    /// How many entries are pending for it.
    pub pending: usize,
    /// The time since it last tried to read or claim.
    pub idle_ms: u64,
}

/// The consumers of a group, by name.
#[repr(C)]
pub struct hkv_consumers {
    /// The array.
    pub items: *const hkv_consumer,
    /// Its length.
    pub count: usize,
}

/// An entry that a group has delivered and nobody has acknowledged.
#[repr(C)]
pub struct hkv_delivery {
    /// The entry's id.
    pub id: hkv_stream_id,
    /// Whether `hkv_xnack` has given it back. Then it has no consumer and no idle time.
    pub is_released: bool,
    /// Who has it.
    pub consumer: hkv_slice,
    /// The time since its last delivery.
    pub idle_ms: u64,
    /// How often it has been delivered.
    pub deliveries: u64,
}

/// Pending entries, lowest id first.
#[repr(C)]
pub struct hkv_deliveries {
    /// The array.
    pub items: *const hkv_delivery,
    /// Its length.
    pub count: usize,
}

/// The options of `hkv_xpending`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hkv_xpending_options {
    /// Only this consumer's entries. Zeroed, everyone's.
    pub consumer: hkv_slice,
    /// Only entries that are released, or have been idle for this long.
    pub min_idle_ms: u64,
}

/// Describes a stream, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xinfo_stream(
    db: *mut hkv_db,
    key: hkv_slice,
    info: *mut hkv_stream_info,
) -> hkv_result {
    give(info, || {
        let info = store(db)?.xinfo_stream(key.get()?)?;
        Ok(hkv_stream_info {
            length: info.len,
            entries_added: info.entries_added,
            last_id: hkv_stream_id::of(info.last_id),
            groups: info.groups,
        })
    })
}

/// Describes the groups of a stream, or returns HKV_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xinfo_groups(
    db: *mut hkv_db,
    key: hkv_slice,
    groups: *mut *mut hkv_groups,
) -> hkv_result {
    give(groups, || {
        let found = store(db)?.xinfo_groups(key.get()?)?;
        let items = found.iter().map(|group| hkv_group {
            name: hkv_slice::of(&group.name),
            consumers: group.consumers,
            pending: group.pending,
            last_delivered_id: hkv_stream_id::of(group.last_delivered_id),
            lag: group.lag.unwrap_or(-1),
        });
        Ok(new_listing(items.collect(), found, |items, count| hkv_groups { items, count }))
    })
}

/// Frees groups.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_groups_free(groups: *mut hkv_groups) {
    free_listing(groups);
}

/// Describes the consumers of a group, or returns HKV_NOT_FOUND if there is no stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xinfo_consumers(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    consumers: *mut *mut hkv_consumers,
) -> hkv_result {
    give(consumers, || {
        let found = store(db)?.xinfo_consumers(key.get()?, group.get()?)?;
        let items = found.iter().map(|consumer| hkv_consumer {
            name: hkv_slice::of(&consumer.name),
            pending: consumer.pending,
            idle_ms: millis(consumer.idle),
        });
        Ok(new_listing(items.collect(), found, |items, count| hkv_consumers { items, count }))
    })
}

/// Frees consumers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_consumers_free(consumers: *mut hkv_consumers) {
    free_listing(consumers);
}

/// Gives a group's pending entries with ids from `first` to `last`. A `limit` of 0 is no limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_xpending(
    db: *mut hkv_db,
    key: hkv_slice,
    group: hkv_slice,
    first: hkv_stream_id,
    last: hkv_stream_id,
    limit: usize,
    options: *const hkv_xpending_options,
    deliveries: *mut *mut hkv_deliveries,
) -> hkv_result {
    give(deliveries, || {
        let options = or_defaults(options);
        let filter = PendingFilter {
            consumer: options.consumer.optional()?,
            min_idle: Duration::from_millis(options.min_idle_ms),
        };
        let (ids, limit) = (first.get()..=last.get(), nonzero(limit).unwrap_or(usize::MAX));
        let found = store(db)?.xpending_range(key.get()?, group.get()?, ids, limit, filter)?;
        let items = found.iter().map(|entry| hkv_delivery {
            id: hkv_stream_id::of(entry.id),
            is_released: entry.holder.is_none(),
            consumer: hkv_slice::of(entry.holder.as_ref().map_or(&[], |holder| &holder.consumer)),
            idle_ms: entry.holder.as_ref().map_or(0, |holder| millis(holder.idle)),
            deliveries: entry.deliveries,
        });
        Ok(new_listing(items.collect(), found, |items, count| hkv_deliveries { items, count }))
    })
}

/// Frees pending entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_deliveries_free(deliveries: *mut hkv_deliveries) {
    free_listing(deliveries);
}
