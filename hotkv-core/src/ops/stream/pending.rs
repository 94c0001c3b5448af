//! Acknowledging, releasing and listing pending entries.

use std::ops::RangeBounds;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::range::bounds;
use super::remove::acknowledge;
use super::{StreamId, collect_ids, no_such_key_or_group, system_time, whole_millis};
use crate::effect::stream::{GroupChange, StreamChange};
use crate::types::stream::{ConsumerId, Delivery, Group, MAX_DELIVERIES, NOBODY};
use crate::{Access, Result, Store};

/// An entry that a group has delivered and nobody has acknowledged.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingEntry {
    /// The entry's id.
    pub id: StreamId,
    /// Who has it, unless it has been released.
    pub holder: Option<Holder>,
    /// How often it has been delivered.
    pub deliveries: u64,
}

/// The consumer that has a pending entry.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// The consumer's name.
    pub consumer: Bytes,
    /// When the entry was last delivered.
    pub since: SystemTime,
    /// How long ago that was.
    pub idle: Duration,
}

impl PendingEntry {
    pub(super) fn new(group: &Group, (owner, delivery): (ConsumerId, Delivery), now: u64) -> Self {
        let holder =
            group.consumer(owner).zip(delivery.stamp.time()).map(|(consumer, time)| Holder {
                consumer: Bytes::copy_from_slice(consumer.name()),
                since: system_time(time),
                idle: Duration::from_millis(now.saturating_sub(time)),
            });
        Self { id: delivery.id, holder, deliveries: delivery.count }
    }
}

/// The result of [`Store::xpending`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingSummary {
    /// How many entries are pending.
    pub count: usize,
    /// The least and the greatest of their ids.
    pub bounds: Option<(StreamId, StreamId)>,
    /// The consumers that have some, by name, and how many each has.
    pub consumers: Vec<(Bytes, usize)>,
}

/// Narrows [`Store::xpending_range`]. The default lets every entry pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct PendingFilter<'a> {
    /// Only this consumer's entries.
    pub consumer: Option<&'a [u8]>,
    /// Only entries that are released, or were last delivered at least this long ago.
    pub min_idle: Duration,
}

/// What releasing an entry does to its count of deliveries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nack {
    /// Takes one off: the delivery does not count, as when a worker shuts down.
    Silent,
    /// Leaves it: the attempt failed.
    Fail,
    /// Sets it to `i64::MAX`: the entry will never succeed.
    Fatal,
    /// Sets it to this. Redis's `RETRYCOUNT`.
    Deliveries(u64),
}

/// The options of [`Store::xnack`].
#[derive(Clone, Copy, Debug)]
pub struct NackOptions {
    /// What happens to the count of deliveries.
    pub mode: Nack,
    /// Also releases entries of the stream that were not pending, as never yet delivered.
    pub force: bool,
}

impl From<Nack> for NackOptions {
    fn from(mode: Nack) -> Self {
        Self { mode, force: false }
    }
}

impl<A: Access> Store<A> {
    /// Tells a group that entries are done with, and returns how many of them were pending.
    pub fn xack(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
    ) -> Result<usize> {
        let (group, ids) = (group.as_ref(), collect_ids(ids));
        let count = self.edit_stream(key.as_ref(), |stream, changes| {
            Ok(acknowledge(stream, changes, group, &ids))
        });
        Ok(count?.unwrap_or(0))
    }

    /// Gives pending entries back to their group, and returns how many. They stay pending without
    /// a consumer, and can be claimed at once: first of all, in the order of their release.
    ///
    /// # Errors
    ///
    /// [`Error::NoGroup`](crate::Error::NoGroup).
    pub fn xnack(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
        options: impl Into<NackOptions>,
    ) -> Result<usize> {
        let (name, ids, options) = (group.as_ref(), collect_ids(ids), options.into());
        self.edit_group(key.as_ref(), name, |stream, changes| {
            stream.change_group(name, |group, entries| {
                let release = |id| {
                    let count = match group.pending().get(id) {
                        Some((_, delivery)) => delivery.count,
                        None => entries.get(id).filter(|_| options.force).map(|_| 0)?,
                    };
                    let count = match options.mode {
                        Nack::Silent => count.saturating_sub(1),
                        Nack::Fail => count,
                        Nack::Fatal => MAX_DELIVERIES,
                        Nack::Deliveries(count) => count.min(MAX_DELIVERIES),
                    };
                    let delivery = Delivery { id, stamp: group.pending().release_stamp(), count };
                    group.assign(NOBODY, delivery);
                    changes.record(StreamChange::Group(name, GroupChange::Release(delivery)));
                    Some(())
                };
                ids.iter().copied().filter_map(release).count()
            })
        })
    }

    /// Sums up a group's pending entries.
    ///
    /// # Errors
    ///
    /// [`Error::NoGroup`](crate::Error::NoGroup).
    pub fn xpending(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
    ) -> Result<PendingSummary> {
        self.read_group(key.as_ref(), group.as_ref(), |group, _| {
            let holders = group.consumers().filter(|consumer| consumer.pending_len() > 0);
            let consumers = holders
                .map(|consumer| (Bytes::copy_from_slice(consumer.name()), consumer.pending_len()))
                .collect();
            let pending = group.pending();
            PendingSummary { count: pending.len(), bounds: pending.bounds(), consumers }
        })
    }

    /// Lists up to `count` of a group's pending entries with ids in a range, lowest first.
    ///
    /// # Errors
    ///
    /// [`Error::NoGroup`](crate::Error::NoGroup).
    pub fn xpending_range(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        ids: impl RangeBounds<StreamId>,
        count: usize,
        filter: PendingFilter<'_>,
    ) -> Result<Vec<PendingEntry>> {
        let (ids, min_idle) = (bounds(&ids), whole_millis(filter.min_idle));
        self.read_group(key.as_ref(), group.as_ref(), |group, now| {
            let list = |pending: &mut dyn Iterator<Item = (ConsumerId, Delivery)>| {
                pending
                    .take_while(|(_, delivery)| ids.contains(&delivery.id))
                    .filter(|(_, delivery)| delivery.has_idled(min_idle, now))
                    .take(count)
                    .map(|found| PendingEntry::new(group, found, now))
                    .collect()
            };
            match filter.consumer.map(|name| group.consumer_named(name)) {
                None => list(&mut group.pending().iter_from(ids.start_bound())),
                Some(Some(consumer)) => list(&mut group.owned_from(consumer, ids.start_bound())),
                Some(None) => Vec::new(),
            }
        })
    }

    fn read_group<R>(
        &self,
        key: &[u8],
        group: &[u8],
        read: impl FnOnce(&Group, u64) -> R,
    ) -> Result<R> {
        let found =
            self.read_stream(key, |stream, now| Ok(stream.group(group).map(|g| read(g, now))));
        found?.flatten().ok_or_else(|| no_such_key_or_group(key, group, ""))
    }
}
