//! The stream: an append-only sequence of entries, read by consumer groups.

mod block;
mod entries;
mod fields;
mod group;
mod id;
mod pending;
mod producers;
mod tree;
mod varint;

use std::ops::Bound::Included;

pub(crate) use self::block::BLOCK_ENTRIES;
pub(crate) use self::block::Stored;
pub(crate) use self::entries::{Entries, History};
pub use self::fields::Fields;
pub(crate) use self::fields::{Packed, Packer};
pub(crate) use self::group::{Activity, Consumer, Group, Progress};
pub use self::id::StreamId;
pub(crate) use self::pending::{ConsumerId, Delivery, MAX_DELIVERIES, NOBODY};
pub(crate) use self::producers::{Producers, Retention};
use self::tree::Tree;

#[derive(Clone, Default)]
pub(crate) struct Stream(Box<Parts>);

#[derive(Clone, Default)]
struct Parts {
    entries: Entries,
    groups: Tree<Group>,
    group_bytes: usize,
    producers: Producers,
}

impl Stream {
    pub(crate) fn footprint(&self) -> usize {
        let Parts { entries, groups, group_bytes, producers } = &*self.0;
        let groups = groups.footprint() + group_bytes;
        size_of::<Parts>() + entries.footprint() + groups + producers.footprint()
    }

    pub(crate) fn entries(&self) -> &Entries {
        &self.0.entries
    }

    pub(crate) fn entries_mut(&mut self) -> &mut Entries {
        &mut self.0.entries
    }

    pub(crate) fn producers(&self) -> &Producers {
        &self.0.producers
    }

    pub(crate) fn producers_mut(&mut self) -> &mut Producers {
        &mut self.0.producers
    }

    /// Overwrites the counters. The last id must not be below that of any entry.
    pub(crate) fn set_history(&mut self, history: History) {
        if history.last_id < self.0.entries.history.last_id {
            for group in self.0.groups.clone().iter() {
                self.change_group(group.name(), |group, _| {
                    group.forget_orphans_after(history.last_id)
                });
            }
        }
        self.0.entries.history = history;
    }

    pub(crate) fn group_count(&self) -> usize {
        self.0.groups.len()
    }

    /// The groups in the order of their names.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &Group> {
        self.0.groups.iter()
    }

    pub(crate) fn group(&self, name: &[u8]) -> Option<&Group> {
        self.0.groups.get(name)
    }

    /// Moves a group, adding it if there is none of that name.
    pub(crate) fn set_progress(&mut self, name: &[u8], progress: Progress) {
        if self.change_group(name, |group, _| group.progress = progress).is_none() {
            let group = Group::new(name, progress);
            self.0.group_bytes += group.footprint();
            self.0.groups.insert(group);
        }
    }

    pub(crate) fn remove_group(&mut self, name: &[u8]) -> Option<Group> {
        let group = self.0.groups.remove(name)?;
        self.0.group_bytes = self.0.group_bytes.saturating_sub(group.footprint());
        Some(group)
    }

    /// Runs `change` on the group with this name, if there is one.
    pub(crate) fn change_group<R>(
        &mut self,
        name: &[u8],
        change: impl FnOnce(&mut Group, &Entries) -> R,
    ) -> Option<R> {
        let Parts { entries, groups, group_bytes, .. } = &mut *self.0;
        let group = groups.get_mut(name)?;
        let before = group.footprint();
        let result = change(group, entries);
        *group_bytes = (*group_bytes + group.footprint()).saturating_sub(before);
        Some(result)
    }

    /// Tells whether an entry is pending in some group. It must be asked in the order of the ids.
    pub(crate) fn pending_walk(&self) -> impl FnMut(StreamId) -> bool {
        let walk_from = |group, start| {
            let mut rest = Group::pending(group).iter_from(Included(&start)).map(|(_, it)| it.id);
            (group, rest.next(), rest)
        };
        let first = self.entries().first_id();
        let mut walks: Vec<_> = self.groups().map(|group| walk_from(group, first)).collect();
        move |id| {
            walks.iter_mut().any(|walk| {
                let (group, next, rest) = walk;
                if next.is_some_and(|next| next < id) {
                    *next = rest.next();
                    // Any number of ids may have stayed pending after their entries were deleted.
                    if next.is_some_and(|next| next < id) {
                        *walk = walk_from(group, id);
                    }
                }
                walk.1 == Some(id)
            })
        }
    }

    /// Whether some group has yet to deliver this entry, or to see it acknowledged.
    pub(crate) fn is_needed(&self, id: StreamId) -> bool {
        self.groups().any(|group| group.needs(id))
    }
}

#[cfg(test)]
mod tests;
