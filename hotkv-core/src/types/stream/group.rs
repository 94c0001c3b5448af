//! A consumer group: its place in the stream, its consumers and their pending entries.

use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::pending::{ConsumerId, Delivery, NOBODY, Pending};
use super::tree::{Item, Tree};
use super::{Entries, StreamId};
use crate::types::compact::Compact;

/// How far a group has read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) last_delivered: StreamId,
    /// How many entries were ever added up to `last_delivered`, if that is known.
    pub(crate) entries_read: Option<u64>,
}

impl Progress {
    /// Moves on to the next entry.
    pub(crate) fn advance(&mut self, id: StreamId, entries: &Entries) {
        let previous = std::mem::replace(&mut self.last_delivered, id);
        match self.entries_read {
            Some(read) if previous >= entries.first_id() && !entries.has_gaps_from(previous) => {
                self.entries_read = Some(read.saturating_add(1));
            }
            _ if entries.history.entries_added > 0 => self.entries_read = entries.ordinal(id),
            _ => {}
        }
    }

    /// How many entries were added after the last delivered, if that is known.
    pub(crate) fn lag(&self, entries: &Entries) -> Option<i64> {
        let latest_passed = self.last_delivered.max(entries.history.max_deleted_id);
        if entries.len() == 0 || latest_passed < entries.first_id() {
            return entries.len().try_into().ok();
        }
        let counted = self.entries_read.filter(|_| !entries.has_gaps_from(self.last_delivered));
        let read = counted.or_else(|| entries.ordinal(self.last_delivered))?;
        Some(entries.history.entries_added.wrapping_sub(read).cast_signed())
    }
}

/// When a consumer last asked for entries and last got some, in Unix milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub(crate) seen: u64,
    pub(crate) active: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Consumer {
    id: ConsumerId,
    name: Compact,
    pub(crate) activity: Activity,
    /// The ids of its pending entries, so that reading them never passes another's.
    owned: Tree<StreamId>,
}

impl Item for Consumer {
    type Key = ConsumerId;

    fn key(&self) -> &ConsumerId {
        &self.id
    }
}

impl Consumer {
    pub(crate) fn id(&self) -> ConsumerId {
        self.id
    }

    pub(crate) fn name(&self) -> &[u8] {
        &self.name
    }

    pub(crate) fn pending_len(&self) -> usize {
        self.owned.len()
    }

    fn footprint(&self) -> usize {
        self.name.footprint() + self.owned.footprint()
    }
}

#[derive(Clone)]
pub(crate) struct Group {
    name: Compact,
    pub(crate) progress: Progress,
    pending: Pending,
    consumers: Tree<Consumer>,
    consumer_ids: Tree<(Compact, ConsumerId)>,
    next_consumer_id: ConsumerId,
    consumer_bytes: usize,
    has_claimers: bool,
}

impl Item for Group {
    type Key = Compact;

    fn key(&self) -> &Compact {
        &self.name
    }
}

impl Group {
    pub(super) fn new(name: &[u8], progress: Progress) -> Self {
        Self {
            name: name.into(),
            progress,
            pending: Pending::default(),
            consumers: Tree::default(),
            consumer_ids: Tree::default(),
            next_consumer_id: 0,
            consumer_bytes: 0,
            has_claimers: false,
        }
    }

    pub(crate) fn name(&self) -> &[u8] {
        &self.name
    }

    pub(crate) fn pending(&self) -> &Pending {
        &self.pending
    }

    pub(crate) fn footprint(&self) -> usize {
        let consumers = self.consumers.footprint() + self.consumer_ids.footprint();
        self.name.footprint() + self.pending.footprint() + consumers + self.consumer_bytes
    }

    pub(crate) fn consumer_count(&self) -> usize {
        self.consumers.len()
    }

    /// The consumers in the order of their names.
    pub(crate) fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.consumer_ids.iter().filter_map(|&(_, id)| self.consumer(id))
    }

    pub(crate) fn consumer(&self, id: ConsumerId) -> Option<&Consumer> {
        self.consumers.get(&id)
    }

    pub(crate) fn consumer_named(&self, name: &[u8]) -> Option<&Consumer> {
        self.consumer(self.consumer_ids.get(name)?.1)
    }

    /// Finds the consumer with this name, adding it if there is none.
    pub(crate) fn enrol(&mut self, name: &[u8]) -> ConsumerId {
        if let Some(&(_, id)) = self.consumer_ids.get(name) {
            return id;
        }
        let mut id = self.next_consumer_id;
        while id == NOBODY || self.consumer(id).is_some() {
            id = id.wrapping_add(1);
        }
        self.next_consumer_id = id + 1;
        let name = Compact::from(name);
        self.consumer_ids.insert((name.clone(), id));
        let consumer = Consumer { id, name, activity: Activity::default(), owned: Tree::default() };
        self.consumer_bytes += consumer.footprint();
        self.consumers.insert(consumer);
        id
    }

    pub(crate) fn activity_mut(&mut self, id: ConsumerId) -> Option<&mut Activity> {
        self.consumers.get_mut(&id).map(|consumer| &mut consumer.activity)
    }

    /// Removes a consumer with its pending entries, and returns what there is to free.
    pub(crate) fn remove_consumer(&mut self, name: &[u8]) -> Option<(Consumer, Option<Pending>)> {
        let (_, id) = self.consumer_ids.remove(name)?;
        let consumer = self.consumers.remove(&id)?;
        self.consumer_bytes = self.consumer_bytes.saturating_sub(consumer.footprint());
        let entries = self.pending.remove_owned(id, &consumer.owned);
        Some((consumer, entries))
    }

    /// The pending entries of one consumer from `start` upwards.
    pub(crate) fn owned_from<'a>(
        &'a self,
        consumer: &'a Consumer,
        start: Bound<&StreamId>,
    ) -> impl Iterator<Item = (ConsumerId, Delivery)> + use<'a> {
        consumer.owned.iter_from(start).filter_map(|&id| self.pending.get(id))
    }

    /// Makes an entry pending for `owner`, taking it from whoever had it.
    pub(crate) fn assign(&mut self, owner: ConsumerId, delivery: Delivery) {
        let previous = self.pending.put(owner, delivery);
        if previous != Some(owner) {
            if let Some(previous) = previous {
                self.change_owned(previous, |owned| owned.remove(&delivery.id));
            }
            self.change_owned(owner, |owned| owned.insert(delivery.id));
        }
    }

    /// Ends an entry's time as pending, and says whether it was.
    pub(crate) fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(owner) = self.pending.remove(id) else { return false };
        self.change_owned(owner, |owned| owned.remove(&id));
        true
    }

    /// Whether the group has yet to deliver this entry, or to see it acknowledged.
    pub(super) fn needs(&self, id: StreamId) -> bool {
        id > self.progress.last_delivered || self.pending.get(id).is_some()
    }

    /// Whether a reader has ever looked for an entry to claim, and so may be waiting for one.
    pub(crate) fn has_claimers(&self) -> bool {
        self.has_claimers
    }

    /// The pending entry that has waited longest, among those still in the stream.
    pub(crate) fn next_to_claim(&mut self, entries: &Entries) -> Option<Delivery> {
        self.has_claimers = true;
        loop {
            let delivery = self.pending.longest_waiting()?;
            if entries.get(delivery.id).is_some() {
                return Some(delivery);
            }
            self.pending.set_orphan(delivery.id, true);
        }
    }

    /// Prepares for ids above `id` to be used a second time.
    pub(super) fn forget_orphans_after(&mut self, id: StreamId) {
        self.pending.forget_orphans_after(id);
    }

    fn change_owned<R>(
        &mut self,
        owner: ConsumerId,
        change: impl FnOnce(&mut Tree<StreamId>) -> R,
    ) {
        if let Some(consumer) = self.consumers.get_mut(&owner) {
            let before = consumer.owned.footprint();
            change(&mut consumer.owned);
            self.consumer_bytes =
                (self.consumer_bytes + consumer.owned.footprint()).saturating_sub(before);
        }
    }
}
