//! Creating, moving and removing consumer groups and their consumers.

use super::visit::visit;
use super::{StreamId, no_such_group};
use crate::effect::stream::{GroupChange, StreamChange};
use crate::engine::Changes;
use crate::types::stream::{Progress, Stream};
use crate::{Access, Error, Result, Store};

/// Where a consumer group reads on from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupStart {
    /// After this id. [`StreamId::MIN`] is the beginning.
    After(StreamId),
    /// After all the entries added so far. Redis's `$`.
    End,
}

impl From<StreamId> for GroupStart {
    fn from(id: StreamId) -> Self {
        Self::After(id)
    }
}

/// The options of [`Store::xgroup_create_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct GroupOptions {
    /// Creates an empty stream if there is none. Redis's `MKSTREAM`.
    pub create_stream: bool,
    /// How many entries were ever added up to the start, from which the group's lag is counted.
    pub entries_read: Option<u64>,
}

impl<A: Access> Store<A> {
    /// Creates a consumer group, and the stream too if there is none.
    ///
    /// # Errors
    ///
    /// [`Error::GroupExists`].
    pub fn xgroup_create(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        start: impl Into<GroupStart>,
    ) -> Result<()> {
        let options = GroupOptions { create_stream: true, entries_read: None };
        self.xgroup_create_with(key, group, start, options)
    }

    /// Creates a consumer group.
    ///
    /// # Errors
    ///
    /// [`Error::GroupExists`], or [`Error::NoSuchStream`] unless the options create it.
    pub fn xgroup_create_with(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        start: impl Into<GroupStart>,
        options: GroupOptions,
    ) -> Result<()> {
        let (group, start) = (group.as_ref(), start.into());
        let create = |stream: &mut Stream, changes: &mut Changes<'_, '_>| {
            if stream.group(group).is_some() {
                return Err(Error::GroupExists);
            }
            place_group(stream, changes, group, start, options.entries_read);
            Ok(())
        };
        self.run(key.as_ref(), |locked, key| match options.create_stream {
            true => locked.edit_or_create(key, create),
            false => locked.edit(key, create)?.ok_or(Error::NoSuchStream),
        })
    }

    /// Moves a group to another place in its stream. Its pending entries stay as they are.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchStream`] or [`Error::NoGroup`].
    pub fn xgroup_setid(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        start: impl Into<GroupStart>,
        entries_read: Option<u64>,
    ) -> Result<()> {
        let (group, start) = (group.as_ref(), start.into());
        self.administer(key.as_ref(), group, |stream, changes| {
            stream.group(group)?;
            place_group(stream, changes, group, start, entries_read);
            Some(())
        })
    }

    /// Removes a group with its consumers and pending entries, and returns whether it existed. Its
    /// waiting readers end with [`Error::NoGroup`].
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchStream`].
    pub fn xgroup_destroy(&self, key: impl AsRef<[u8]>, group: impl AsRef<[u8]>) -> Result<bool> {
        let group = group.as_ref();
        self.administer(key.as_ref(), group, |stream, changes| {
            let Some(removed) = stream.remove_group(group) else { return Some(false) };
            let footprint = removed.footprint();
            changes.discard(removed, footprint);
            changes.record(StreamChange::RemoveGroup(group));
            Some(true)
        })
    }

    /// Adds a consumer to a group, and returns whether it is new. Reading and claiming do the same
    /// by themselves.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchStream`] or [`Error::NoGroup`].
    pub fn xgroup_createconsumer(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
    ) -> Result<bool> {
        let (group, consumer) = (group.as_ref(), consumer.as_ref());
        self.administer(key.as_ref(), group, |stream, changes| {
            match stream.group(group)?.consumer_named(consumer) {
                Some(_) => Some(false),
                None => visit(stream, changes, group, consumer, |_| true),
            }
        })
    }

    /// Removes a consumer, and returns how many entries were pending for it. They are not delivered
    /// again, so claim them first if they still matter.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchStream`] or [`Error::NoGroup`].
    pub fn xgroup_delconsumer(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
    ) -> Result<usize> {
        let (group, consumer) = (group.as_ref(), consumer.as_ref());
        self.administer(key.as_ref(), group, |stream, changes| {
            let before = stream.footprint();
            let removed = stream.change_group(group, |group, _| group.remove_consumer(consumer))?;
            let Some(removed) = removed else { return Some(0) };
            let pending = removed.0.pending_len();
            changes.discard(removed, before.saturating_sub(stream.footprint()));
            changes.record(StreamChange::Group(group, GroupChange::RemoveConsumer(consumer)));
            Some(pending)
        })
    }

    /// Runs an XGROUP subcommand, which gives `None` if it misses the group.
    fn administer<R>(
        &self,
        key: &[u8],
        group: &[u8],
        change: impl FnOnce(&mut Stream, &mut Changes<'_, '_>) -> Option<R>,
    ) -> Result<R> {
        let changed = self.edit_stream(key, |stream, changes| {
            change(stream, changes).ok_or_else(|| no_such_group(key, group))
        });
        changed?.ok_or(Error::NoSuchStream)
    }
}

fn place_group(
    stream: &mut Stream,
    changes: &mut Changes<'_, '_>,
    group: &[u8],
    start: GroupStart,
    entries_read: Option<u64>,
) {
    let last_delivered = match start {
        GroupStart::After(id) => id,
        GroupStart::End => stream.entries().history.last_id,
    };
    let progress = Progress { last_delivered, entries_read };
    stream.set_progress(group, progress);
    changes.record(StreamChange::Progress(group, progress));
}
