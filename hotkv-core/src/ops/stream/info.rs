//! Describing streams, groups and consumers.

use std::ops::Bound::Unbounded;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::range::collect;
use super::{Entry, PendingEntry, StreamId, no_such_group, system_time};
use crate::types::stream::{Consumer, Entries, Group, Stream};
use crate::{Access, Error, Result, Store};

/// The figures of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// How many entries it has.
    pub len: usize,
    /// How many blocks hold them.
    pub blocks: usize,
    /// The id that every new entry must exceed.
    pub last_id: StreamId,
    /// The greatest id ever deleted, trimming aside, or `0-0`.
    pub max_deleted_id: StreamId,
    /// How many entries it has ever had.
    pub entries_added: u64,
    /// How many consumer groups it has.
    pub groups: usize,
    /// The oldest entry.
    pub first_entry: Option<Entry>,
    /// The newest entry.
    pub last_entry: Option<Entry>,
}

/// The figures of a consumer group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupInfo {
    /// Its name.
    pub name: Bytes,
    /// How many consumers it has.
    pub consumers: usize,
    /// How many entries are pending.
    pub pending: usize,
    /// The id after which it reads on.
    pub last_delivered_id: StreamId,
    /// How many entries were ever added up to that id. Deletions can make this unknown.
    pub entries_read: Option<u64>,
    /// How many entries it has yet to deliver. Deletions can make this unknown, and a wrong
    /// `entries_read` given to the group can make it negative.
    pub lag: Option<i64>,
}

/// The figures of a consumer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsumerInfo {
    /// Its name.
    pub name: Bytes,
    /// How many entries are pending for it.
    pub pending: usize,
    /// When it last tried to read or claim.
    pub seen_at: SystemTime,
    /// How long ago that was.
    pub idle: Duration,
    /// When it last got an entry that then was pending, if ever.
    pub active_at: Option<SystemTime>,
    /// How long ago that was.
    pub inactive: Option<Duration>,
}

/// The result of [`Store::xinfo_stream_full`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamDetails {
    /// The stream's figures.
    pub info: StreamInfo,
    /// Its oldest entries.
    pub entries: Vec<Entry>,
    /// Its groups, by name.
    pub groups: Vec<GroupDetails>,
}

/// A group in [`StreamDetails`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupDetails {
    /// The group's figures.
    pub info: GroupInfo,
    /// Its pending entries with the lowest ids.
    pub pending: Vec<PendingEntry>,
    /// Its consumers by name, each with its own pending entries with the lowest ids.
    pub consumers: Vec<(ConsumerInfo, Vec<PendingEntry>)>,
}

impl<A: Access> Store<A> {
    /// Describes a stream.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`].
    pub fn xinfo_stream(&self, key: impl AsRef<[u8]>) -> Result<StreamInfo> {
        self.inspect(key.as_ref(), |stream, _| Ok(stream_info(stream)))
    }

    /// Describes a stream with all its groups and consumers. Each list of entries or of pending
    /// entries stops at `count`, if that is given.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`].
    pub fn xinfo_stream_full(
        &self,
        key: impl AsRef<[u8]>,
        count: Option<usize>,
    ) -> Result<StreamDetails> {
        self.inspect(key.as_ref(), |stream, now| {
            let entries = stream.entries();
            let details = |group| group_details(group, entries, count.unwrap_or(usize::MAX), now);
            Ok(StreamDetails {
                info: stream_info(stream),
                entries: collect(entries.after(StreamId::MIN), count),
                groups: stream.groups().map(details).collect(),
            })
        })
    }

    /// Describes the groups of a stream, by name.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`].
    pub fn xinfo_groups(&self, key: impl AsRef<[u8]>) -> Result<Vec<GroupInfo>> {
        self.inspect(key.as_ref(), |stream, _| {
            Ok(stream.groups().map(|group| group_info(group, stream.entries())).collect())
        })
    }

    /// Describes the consumers of a group, by name.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`] or [`Error::NoGroup`].
    pub fn xinfo_consumers(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
    ) -> Result<Vec<ConsumerInfo>> {
        let (key, name) = (key.as_ref(), group.as_ref());
        self.inspect(key, |stream, now| {
            let group = stream.group(name).ok_or_else(|| no_such_group(key, name))?;
            Ok(group.consumers().map(|consumer| consumer_info(consumer, now)).collect())
        })
    }

    fn inspect<R>(&self, key: &[u8], look: impl FnOnce(&Stream, u64) -> Result<R>) -> Result<R> {
        self.read_stream(key, look)?.ok_or(Error::NoSuchKey)
    }
}

fn stream_info(stream: &Stream) -> StreamInfo {
    let entries = stream.entries();
    StreamInfo {
        len: entries.len(),
        blocks: entries.block_count(),
        last_id: entries.history.last_id,
        max_deleted_id: entries.history.max_deleted_id,
        entries_added: entries.history.entries_added,
        groups: stream.group_count(),
        first_entry: entries.after(StreamId::MIN).next().map(Entry::new),
        last_entry: entries.back_from(StreamId::MAX).next().map(Entry::new),
    }
}

fn group_info(group: &Group, entries: &Entries) -> GroupInfo {
    GroupInfo {
        name: Bytes::copy_from_slice(group.name()),
        consumers: group.consumer_count(),
        pending: group.pending().len(),
        last_delivered_id: group.progress.last_delivered,
        entries_read: group.progress.entries_read,
        lag: group.progress.lag(entries),
    }
}

fn consumer_info(consumer: &Consumer, now: u64) -> ConsumerInfo {
    let ago = |time| Duration::from_millis(now.saturating_sub(time));
    ConsumerInfo {
        name: Bytes::copy_from_slice(consumer.name()),
        pending: consumer.pending_len(),
        seen_at: system_time(consumer.activity.seen),
        idle: ago(consumer.activity.seen),
        active_at: consumer.activity.active.map(system_time),
        inactive: consumer.activity.active.map(ago),
    }
}

fn group_details(group: &Group, entries: &Entries, count: usize, now: u64) -> GroupDetails {
    let describe = |found| PendingEntry::new(group, found, now);
    let consumers = group.consumers().map(|consumer| {
        let pending = group.owned_from(consumer, Unbounded).take(count).map(describe);
        (consumer_info(consumer, now), pending.collect())
    });
    GroupDetails {
        info: group_info(group, entries),
        pending: group.pending().iter_from(Unbounded).take(count).map(describe).collect(),
        consumers: consumers.collect(),
    }
}
