//! Reading as a consumer of a group.

use std::ops::Bound::Excluded;
use std::time::Duration;

use super::read::Streams;
use super::visit::{Visit, visit};
use super::{Batch, Fields, StreamId, no_such_key_or_group, now, whole_millis};
use crate::engine::{Changes, Locked};
use crate::keyspace::{Key, OwnedKey};
use crate::types::compact::Compact;
use crate::types::stream::{Delivery, Stream};
use crate::wait::{Found, Interest, Lane, Request};
use crate::{Access, Result, Store, Timeout, Wait};

/// What [`Store::xreadgroup_with`] reads from a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupRead {
    /// Entries that the group has not delivered yet. Redis's `>`.
    New,
    /// The consumer's own pending entries after this id, as a worker wants them after a restart.
    /// This never waits: the stream gets a batch even if it is empty.
    PendingAfter(StreamId),
}

/// The options of [`Store::xreadgroup_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct GroupReadOptions {
    /// The most entries to read from each stream.
    pub count: Option<usize>,
    /// New entries do not become pending, so they need no acknowledgement and are never retried.
    pub no_ack: bool,
    /// Before any new entries, claims those that were released or have been pending for this long,
    /// the longest waiting first. The wait ends as soon as there is one.
    pub claim: Option<Duration>,
}

/// An entry as a group delivers it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupEntry {
    /// Its place in the stream.
    pub id: StreamId,
    /// Its content. That of a pending entry is empty if it has left the stream.
    pub fields: Fields,
    /// Its past, if the read asked to [claim](GroupReadOptions::claim).
    pub prior: Option<Prior>,
}

/// What had happened to an entry before a read that claims. For a new entry both figures are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prior {
    /// The time since its last delivery. A released entry counts as delivered in 1970.
    pub idle: Duration,
    /// How often it had been delivered.
    pub deliveries: u64,
}

impl<A: Access> Store<A> {
    /// Takes up to `count` new entries from each of the streams for one consumer of a group,
    /// waiting until there is one. It gives `None` when the time is up; with [`Timeout::Now`] it
    /// does not wait. Consumers are served in the order in which they came.
    ///
    /// The entries stay pending until [`xack`](Self::xack).
    ///
    /// ```
    /// # use std::time::Duration;
    /// use hotkv_core::stream::GroupStart;
    ///
    /// let db = hotkv_core::Db::in_memory();
    /// db.xgroup_create("jobs", "workers", GroupStart::End)?;
    /// db.xadd("jobs", [("task", "resize")])?;
    /// let read = db.xreadgroup("workers", "alice", ["jobs"], Some(1), Duration::from_secs(5));
    /// let job = &read.wait()?.expect("in time")[0].entries[0];
    /// assert_eq!(db.xack("jobs", "workers", [job.id])?, 1);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::NoGroup`](crate::Error::NoGroup) if a stream or its group is missing, or goes
    /// while it waits. [`Error::InvalidArgument`](crate::Error::InvalidArgument) without a stream,
    /// or with a `count` of zero.
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the entries stay pending for the consumer, as
    /// after a crash. Read them again with [`GroupRead::PendingAfter`], or claim them.
    #[inline]
    pub fn xreadgroup(
        &self,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        count: Option<usize>,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<Vec<Batch<GroupEntry>>>> {
        let streams = keys.into_iter().map(|key| (key, GroupRead::New));
        let options = GroupReadOptions { count, ..GroupReadOptions::default() };
        self.xreadgroup_with(group, consumer, streams, options, timeout)
    }

    /// Like [`xreadgroup`](Self::xreadgroup), with options, and able to reread pending entries.
    ///
    /// With [`claim`](GroupReadOptions::claim), one loop handles new jobs and abandoned ones:
    ///
    /// ```
    /// # use std::time::Duration;
    /// use hotkv_core::stream::{GroupRead, GroupReadOptions, GroupStart};
    ///
    /// let db = hotkv_core::Db::in_memory();
    /// db.xgroup_create("jobs", "workers", GroupStart::End)?;
    /// let id = db.xadd("jobs", [("task", "resize")])?;
    /// let five = Duration::from_secs(5);
    /// db.xreadgroup("workers", "alice", ["jobs"], None, five).wait()?; // and she crashes
    ///
    /// let options = GroupReadOptions { claim: Some(Duration::from_millis(20)), ..Default::default() };
    /// let read = db.xreadgroup_with("workers", "bob", [("jobs", GroupRead::New)], options, five);
    /// assert_eq!(read.wait()?.expect("in time")[0].entries[0].id, id);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// As for `xreadgroup`, except that new entries read with
    /// [`no_ack`](GroupReadOptions::no_ack) are not pending, so the group does not deliver them
    /// again.
    #[inline]
    pub fn xreadgroup_with(
        &self,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        streams: impl IntoIterator<Item = (impl AsRef<[u8]>, GroupRead)>,
        options: GroupReadOptions,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<Vec<Batch<GroupEntry>>>> {
        let reader = Reader {
            group: group.as_ref().into(),
            consumer: consumer.as_ref().into(),
            limit: options.count.unwrap_or(usize::MAX),
            no_ack: options.no_ack,
            min_idle: options.claim.map(whole_millis),
            has_tried: false,
        };
        let streams = Streams::new(self, streams, options.count);
        self.wait_for(ReadGroup { streams, reader }, timeout)
    }
}

pub(crate) struct ReadGroup {
    streams: Streams<GroupRead>,
    reader: Reader,
}

struct Reader {
    group: Compact,
    consumer: Compact,
    limit: usize,
    no_ack: bool,
    /// In milliseconds, if it claims.
    min_idle: Option<u64>,
    /// Later attempts are a writer's doing, and leave no trace unless they find something.
    has_tried: bool,
}

impl Found for Vec<Batch<GroupEntry>> {
    type Request = ReadGroup;

    fn finish(found: Self, _: &ReadGroup) -> Self {
        found
    }
}

impl Request for ReadGroup {
    type Found = Vec<Batch<GroupEntry>>;

    #[inline]
    fn keys(&self) -> &[OwnedKey] {
        &self.streams.keys
    }

    fn interest(&self) -> Interest {
        let Reader { group, min_idle, .. } = &self.reader;
        Interest {
            key_type: None,
            lane: Lane::Named(group.to_bytes(), min_idle.unwrap_or(u64::MAX)),
        }
    }

    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Self::Found>> {
        let reader = &self.reader;
        let no_group = |key: Key<'_>| {
            no_such_key_or_group(key.bytes, &reader.group, " in XREADGROUP with GROUP option")
        };
        // An error about a later stream must not come after a delivery from an earlier one.
        if self.streams.keys.len() > 1 {
            for key in self.streams.keys.iter().map(OwnedKey::key) {
                let stream = locked.read::<Stream>(key)?;
                stream
                    .and_then(|stream| stream.group(&reader.group))
                    .ok_or_else(|| no_group(key))?;
            }
        }
        let found = self.streams.read_each(|key, &mut what| {
            if locked.is_promised(&key.key()) {
                return Ok(None);
            }
            let read =
                locked.edit(key.key(), |stream, changes| Ok(reader.read(stream, changes, what)));
            let entries = read?.flatten().ok_or_else(|| no_group(key.key()))?;
            Ok((what != GroupRead::New || !entries.is_empty()).then_some(entries))
        });
        self.reader.has_tried = true;
        found
    }

    #[inline]
    fn hangs_on_time(&self) -> bool {
        self.reader.min_idle.is_some()
    }

    fn due(&self, locked: &mut Locked<'_>, key: Key<'_>) -> Option<i64> {
        let min_idle = self.reader.min_idle?;
        let group = locked.read::<Stream>(key).ok()??.group(&self.reader.group)?;
        claimable_at(&group.pending().longest_waiting()?, min_idle).try_into().ok()
    }
}

impl Reader {
    /// `None` means that the stream lacks the group.
    fn read(
        &self,
        stream: &mut Stream,
        changes: &mut Changes<'_, '_>,
        what: GroupRead,
    ) -> Option<Vec<GroupEntry>> {
        if self.has_tried && !self.has_work(stream, changes)? {
            return Some(Vec::new());
        }
        visit(stream, changes, &self.group, &self.consumer, |visit| {
            let mut found = Vec::with_capacity(1);
            match what {
                GroupRead::PendingAfter(id) => self.reread(visit, id, &mut found),
                GroupRead::New => {
                    if let Some(min_idle) = self.min_idle {
                        self.claim(visit, min_idle, &mut found);
                    }
                    self.take_new(visit, &mut found);
                }
            }
            found
        })
    }

    fn has_work(&self, stream: &mut Stream, changes: &mut Changes<'_, '_>) -> Option<bool> {
        stream.change_group(&self.group, |group, entries| {
            entries.top_id() > Some(group.progress.last_delivered)
                || self.min_idle.is_some_and(|min_idle| {
                    let next = group.next_to_claim(entries);
                    next.is_some_and(|next| claimable_at(&next, min_idle) <= now(changes.now()))
                })
        })
    }

    fn take_new(&self, visit: &mut Visit<'_>, found: &mut Vec<GroupEntry>) {
        let (entries, prior) = (visit.entries, self.min_idle.map(|_| Prior::default()));
        let new = entries.after(visit.group.progress.last_delivered);
        for (id, fields) in new.take(self.limit - found.len()) {
            visit.group.progress.advance(id, entries);
            if !self.no_ack {
                visit.deliver(id, visit.now, 1);
            }
            found.push(GroupEntry { id, fields: fields.to_fields(), prior });
        }
    }

    fn claim(&self, visit: &mut Visit<'_>, min_idle: u64, found: &mut Vec<GroupEntry>) {
        // With no idle time to wait for, what this call claims would be due again at once.
        let first_of_this_call = visit.group.pending().stamp_at(visit.now);
        while found.len() < self.limit
            && let Some(next) = visit.group.next_to_claim(visit.entries)
            && next.stamp < first_of_this_call
            && claimable_at(&next, min_idle) <= visit.now
            && let Some(fields) = visit.entries.get(next.id)
        {
            visit.deliver(next.id, visit.now, next.next_count());
            let idle = Duration::from_millis(next.idle(visit.now).unwrap_or(visit.now));
            let prior = Some(Prior { idle, deliveries: next.count });
            found.push(GroupEntry { id: next.id, fields: fields.to_fields(), prior });
        }
    }

    fn reread(&self, visit: &mut Visit<'_>, after: StreamId, found: &mut Vec<GroupEntry>) {
        visit.is_progress = false;
        let Some(consumer) = visit.group.consumer(visit.consumer) else { return };
        let owned: Vec<_> =
            visit.group.owned_from(consumer, Excluded(&after)).take(self.limit).collect();
        for (_, delivery) in owned {
            let fields = visit.entries.get(delivery.id).map(|fields| fields.to_fields());
            if fields.is_some() {
                visit.deliver(delivery.id, visit.now, delivery.next_count());
            }
            found.push(GroupEntry {
                id: delivery.id,
                fields: fields.unwrap_or_default(),
                prior: None,
            });
        }
    }
}

/// The Unix millisecond from which a reader may claim an entry.
fn claimable_at(delivery: &Delivery, min_idle: u64) -> u64 {
    delivery.stamp.time().unwrap_or(0).saturating_add(min_idle)
}
