//! One call by a consumer: whatever it reads or claims is logged as a single change.

use smallvec::SmallVec;

use super::{StreamId, now};
use crate::effect::stream::{GroupChange, StreamChange};
use crate::engine::Changes;
use crate::types::stream::{ConsumerId, Delivery, Entries, Group, Stream};

pub(super) struct Visit<'a> {
    pub(super) group: &'a mut Group,
    pub(super) entries: &'a Entries,
    pub(super) consumer: ConsumerId,
    pub(super) now: u64,
    /// Whether a delivery makes the consumer count as active. Rereading its own entries does not.
    pub(super) is_progress: bool,
    deliveries: SmallVec<[Delivery; 4]>,
    dropped: Vec<StreamId>,
}

impl Visit<'_> {
    /// Makes an entry pending for the consumer, as delivered at `time` and `count` times in all.
    pub(super) fn deliver(&mut self, id: StreamId, time: u64, count: u64) {
        let delivery = Delivery { id, stamp: self.group.pending().stamp_at(time), count };
        self.group.assign(self.consumer, delivery);
        self.deliveries.push(delivery);
    }

    /// Ends the pending state of an entry that has left the stream.
    pub(super) fn drop_orphan(&mut self, id: StreamId) {
        if self.group.acknowledge(id) {
            self.dropped.push(id);
        }
    }
}

/// Lets a consumer, which is added if it is new, work on a group. `None` means there is no group.
pub(super) fn visit<R>(
    stream: &mut Stream,
    changes: &mut Changes<'_, '_>,
    group_name: &[u8],
    consumer_name: &[u8],
    work: impl FnOnce(&mut Visit<'_>) -> R,
) -> Option<R> {
    stream.change_group(group_name, |group, entries| {
        let before = (group.consumer_count(), group.progress);
        let (consumer, now) = (group.enrol(consumer_name), now(changes.now()));
        let (deliveries, dropped) = Default::default();
        let mut visit =
            Visit { group, entries, consumer, now, is_progress: true, deliveries, dropped };
        let result = work(&mut visit);

        let Visit { group, is_progress, deliveries, dropped, .. } = &mut visit;
        let is_same = deliveries.is_empty() && before == (group.consumer_count(), group.progress);
        let progress = group.progress;
        if let Some(activity) = group.activity_mut(consumer)
            && !(is_same && activity.seen == now)
        {
            activity.seen = now;
            if *is_progress && !deliveries.is_empty() {
                activity.active = Some(now);
            }
            let (activity, deliveries) = (*activity, deliveries.as_slice().into());
            let change =
                GroupChange::Visit { consumer: consumer_name, activity, progress, deliveries };
            changes.record(StreamChange::Group(group_name, change));
        }
        if group.has_claimers() && !deliveries.is_empty() {
            // A reader that waits to claim may have to set its alarm earlier.
            changes.wake();
        }
        if !dropped.is_empty() {
            let change = GroupChange::Acknowledge(dropped.as_slice().into());
            changes.record(StreamChange::Group(group_name, change));
        }
        result
    })
}
