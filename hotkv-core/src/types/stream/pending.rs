//! A group's record of the entries it has delivered and nobody has acknowledged.

use std::mem;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::StreamId;
use super::tree::{Item, Tree};

/// The greatest delivery count, which is the greatest integer that RESP can carry.
pub(crate) const MAX_DELIVERIES: u64 = i64::MAX as u64;

/// Stands for a consumer within its group.
pub(crate) type ConsumerId = u32;

/// The owner of entries that have been released.
pub(crate) const NOBODY: ConsumerId = ConsumerId::MAX;

/// When an entry was delivered, and with that its place in the order of claiming.
///
/// Released entries come first, numbered in the order of their release. The others have the top
/// bit set, then the Unix milliseconds, then a tick that orders deliveries of one millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Stamp(u64);

impl Stamp {
    const DELIVERED: u64 = 1 << 63;
    const TICK_BITS: u32 = 18;
    const MAX_TICK: u64 = (1 << Self::TICK_BITS) - 1;
    const MAX_TIME: u64 = (Self::DELIVERED >> Self::TICK_BITS) - 2;

    /// Unix milliseconds of the delivery, or `None` for a released entry.
    pub(crate) fn time(self) -> Option<u64> {
        self.0.checked_sub(Self::DELIVERED).map(|stamp| stamp >> Self::TICK_BITS)
    }
}

/// The state of one pending entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub(crate) id: StreamId,
    pub(crate) stamp: Stamp,
    pub(crate) count: u64,
}

impl Delivery {
    /// Milliseconds since the delivery, or `None` for a released entry.
    pub(crate) fn idle(&self, now: u64) -> Option<u64> {
        self.stamp.time().map(|time| now.saturating_sub(time))
    }

    pub(crate) fn has_idled(&self, millis: u64, now: u64) -> bool {
        self.idle(now).is_none_or(|idle| idle >= millis)
    }

    /// The count after one more delivery.
    pub(crate) fn next_count(&self) -> u64 {
        self.count.saturating_add(1).min(MAX_DELIVERIES)
    }
}

/// A [`Delivery`] and its owner in 32 bytes.
#[derive(Clone, Copy)]
struct Slot {
    id: StreamId,
    stamp: Stamp,
    owner: ConsumerId,
    /// The greatest value means that the count is in `large_counts`.
    count: u16,
    /// Set once the entry is found to have left the stream, so no search meets it again.
    is_orphan: bool,
}

impl Item for Slot {
    type Key = StreamId;
    const RANKED: bool = true;

    fn key(&self) -> &StreamId {
        &self.id
    }

    fn rank(&self) -> u64 {
        if self.is_orphan { u64::MAX } else { self.stamp.0 }
    }
}

/// Pending entries by id, which can also name the one that has waited longest.
#[derive(Clone, Default)]
pub(crate) struct Pending {
    slots: Tree<Slot>,
    large_counts: Tree<(StreamId, u64)>,
    next_release: u64,
    next_tick: u64,
    latest_time: u64,
}

impl Pending {
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn footprint(&self) -> usize {
        self.slots.footprint() + self.large_counts.footprint()
    }

    /// The least and the greatest id.
    pub(crate) fn bounds(&self) -> Option<(StreamId, StreamId)> {
        Some((self.slots.first()?.id, self.slots.last()?.id))
    }

    pub(crate) fn get(&self, id: StreamId) -> Option<(ConsumerId, Delivery)> {
        self.slots.get(&id).map(|slot| self.unpack(slot))
    }

    pub(crate) fn iter_from(
        &self,
        start: Bound<&StreamId>,
    ) -> impl Iterator<Item = (ConsumerId, Delivery)> + use<'_> {
        self.slots.iter_from(start).map(|slot| self.unpack(slot))
    }

    /// The entry with the earliest stamp, leaving out known orphans.
    pub(crate) fn longest_waiting(&self) -> Option<Delivery> {
        self.slots.lowest_ranked().filter(|slot| !slot.is_orphan).map(|slot| self.unpack(slot).1)
    }

    /// A stamp that follows all others for this time.
    pub(crate) fn stamp_at(&self, time: u64) -> Stamp {
        // Ticks start over only in a new millisecond, where no earlier tick can compete.
        let restarts = time > self.latest_time && self.next_tick > Stamp::MAX_TICK / 2;
        let tick = if restarts { 0 } else { self.next_tick };
        Stamp(Stamp::DELIVERED | time.min(Stamp::MAX_TIME) << Stamp::TICK_BITS | tick)
    }

    /// A stamp that follows those of all released entries, and precedes the rest.
    pub(crate) fn release_stamp(&self) -> Stamp {
        Stamp(self.next_release)
    }

    /// Adds or replaces an entry, and returns its previous owner.
    pub(super) fn put(&mut self, owner: ConsumerId, delivery: Delivery) -> Option<ConsumerId> {
        let Delivery { id, stamp, count } = delivery;
        if let Some(time) = stamp.time() {
            self.latest_time = self.latest_time.max(time);
            self.next_tick = ((stamp.0 & Stamp::MAX_TICK) + 1).min(Stamp::MAX_TICK);
        } else {
            self.next_release = self.next_release.max(stamp.0 + 1);
        }
        let short_count = u16::try_from(count).unwrap_or(u16::MAX);
        let replaced =
            self.slots.insert(Slot { id, stamp, owner, count: short_count, is_orphan: false });
        let previous = replaced.map(|slot| self.discard(slot));
        if short_count == u16::MAX {
            self.large_counts.insert((id, count));
        }
        previous
    }

    /// Removes an entry, and returns its owner.
    pub(super) fn remove(&mut self, id: StreamId) -> Option<ConsumerId> {
        self.slots.remove(&id).map(|slot| self.discard(slot))
    }

    /// Removes the entries of `owner`, whose ids are `owned`, a leaf at a time. If they are all
    /// there are, they are returned for the caller to free.
    pub(super) fn remove_owned(
        &mut self,
        owner: ConsumerId,
        owned: &Tree<StreamId>,
    ) -> Option<Self> {
        if owned.len() == self.len() {
            let empty = Self { slots: Tree::default(), large_counts: Tree::default(), ..*self };
            return Some(mem::replace(self, empty));
        }
        let mut next = owned.first();
        while let Some(id) = next {
            let last = self.slots.retain_near(id, |slot| {
                if slot.count == u16::MAX && slot.owner == owner {
                    self.large_counts.remove(&slot.id);
                }
                slot.owner != owner
            });
            next = last.and_then(|last| owned.iter_from(Bound::Excluded(id.max(&last))).next());
        }
        None
    }

    /// Prepares for ids above `id` to be used a second time.
    pub(super) fn forget_orphans_after(&mut self, id: StreamId) {
        let orphans = self.slots.iter_from(Bound::Excluded(&id)).filter(|slot| slot.is_orphan);
        for id in orphans.map(|slot| slot.id).collect::<Vec<_>>() {
            self.set_orphan(id, false);
        }
    }

    pub(super) fn set_orphan(&mut self, id: StreamId, is_orphan: bool) {
        if let Some(&slot) = self.slots.get(&id) {
            self.slots.insert(Slot { is_orphan, ..slot });
        }
    }

    fn discard(&mut self, slot: Slot) -> ConsumerId {
        if slot.count == u16::MAX {
            self.large_counts.remove(&slot.id);
        }
        slot.owner
    }

    fn unpack(&self, slot: &Slot) -> (ConsumerId, Delivery) {
        let large = (slot.count == u16::MAX).then(|| self.large_counts.get(&slot.id)).flatten();
        let count = large.map_or(slot.count.into(), |&(_, count)| count);
        (slot.owner, Delivery { id: slot.id, stamp: slot.stamp, count })
    }
}
