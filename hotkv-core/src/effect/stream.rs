use std::borrow::Cow;
use std::ops::Bound::Unbounded;

use serde::{Deserialize, Serialize};

use super::{Change, Effect};
use crate::keyspace::Kind;
use crate::types::stream::{
    Activity, Delivery, Group, History, NOBODY, Packed, Producers, Progress, Retention, Stream,
    StreamId,
};
use crate::{Error, Result};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum StreamChange<'a> {
    Add(StreamId, #[serde(borrow)] Packed<'a>),
    Delete(StreamId),
    /// Trims this many of the oldest entries.
    EvictOldest(usize),
    /// Trims one entry from behind others that must stay.
    Evict(StreamId),
    History(History),
    /// Moves the named group, adding it if need be.
    Progress(#[serde(with = "serde_bytes")] &'a [u8], Progress),
    RemoveGroup(#[serde(with = "serde_bytes")] &'a [u8]),
    Group(#[serde(with = "serde_bytes")] &'a [u8], #[serde(borrow)] GroupChange<'a>),
    /// Forgets all tokens, and sets the limits for those to come.
    Retention(Retention),
    Token {
        #[serde(with = "serde_bytes")]
        producer: &'a [u8],
        #[serde(with = "serde_bytes")]
        token: &'a [u8],
        id: StreamId,
        /// Lets a replay free the tokens that had expired by then.
        now: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum GroupChange<'a> {
    /// A consumer, which may be new, read or claimed.
    Visit {
        #[serde(with = "serde_bytes")]
        consumer: &'a [u8],
        activity: Activity,
        progress: Progress,
        deliveries: Cow<'a, [Delivery]>,
    },
    /// The entry is pending, and belongs to no consumer.
    Release(Delivery),
    Acknowledge(Cow<'a, [StreamId]>),
    RemoveConsumer(#[serde(with = "serde_bytes")] &'a [u8]),
}

impl<'a> Change<'a> for StreamChange<'a> {
    #[inline]
    fn into_effect(self) -> Effect<'a> {
        Effect::Stream(self)
    }

    #[inline]
    fn may_wake(&self) -> bool {
        matches!(
            self,
            Self::Add(..)
                | Self::Progress(..)
                | Self::RemoveGroup(_)
                | Self::Group(_, GroupChange::Release(_))
        )
    }

    #[inline]
    fn breaks_watches(&self) -> bool {
        matches!(self, Self::Add(..) | Self::Delete(_) | Self::EvictOldest(_) | Self::Evict(_))
    }
}

impl Kind for Stream {
    type Change<'a> = StreamChange<'a>;

    #[inline]
    fn is_vacant(&self) -> bool {
        false
    }

    fn apply(&mut self, change: &StreamChange<'_>) -> Result<()> {
        let fits = match *change {
            StreamChange::Add(id, fields) => {
                let is_newest = id > self.entries().history.last_id;
                is_newest.then(|| self.entries_mut().append(id, fields)).is_some()
            }
            StreamChange::Delete(id) => self.entries_mut().delete(id),
            StreamChange::EvictOldest(count) => (count <= self.entries().len())
                .then(|| self.entries_mut().evict_oldest(count))
                .is_some(),
            StreamChange::Evict(id) => self.entries_mut().evict(id),
            StreamChange::History(history) => {
                let is_above_entries = self.entries().top_id() <= Some(history.last_id);
                is_above_entries.then(|| self.set_history(history)).is_some()
            }
            StreamChange::Progress(group, progress) => {
                self.set_progress(group, progress);
                true
            }
            StreamChange::RemoveGroup(group) => self.remove_group(group).is_some(),
            StreamChange::Group(group, ref change) => {
                self.change_group(group, |group, _| change.apply(group)).is_some()
            }
            StreamChange::Retention(retention) => {
                *self.producers_mut() = Producers::with_retention(retention);
                true
            }
            StreamChange::Token { producer, token, id, now } => {
                self.producers_mut().sweep(now);
                self.producers_mut().remember(producer, token, id);
                true
            }
        };
        if fits { Ok(()) } else { Err(Error::InvalidRecord("it does not fit the stream")) }
    }

    fn describe(&self, emit: &mut dyn FnMut(StreamChange<'_>)) {
        for (id, fields) in self.entries().after(StreamId::MIN) {
            emit(StreamChange::Add(id, fields.packed));
        }
        emit(StreamChange::History(self.entries().history));
        for group in self.groups() {
            emit(StreamChange::Progress(group.name(), group.progress));
            describe_group(group, |change| emit(StreamChange::Group(group.name(), change)));
        }
        emit(StreamChange::Retention(self.producers().retention()));
        for (producer, token, id) in self.producers().iter() {
            emit(StreamChange::Token { producer, token, id, now: 0 });
        }
    }
}

impl GroupChange<'_> {
    fn apply(&self, group: &mut Group) {
        match self {
            Self::Visit { consumer, activity, progress, deliveries } => {
                let owner = group.enrol(consumer);
                group.progress = *progress;
                if let Some(current) = group.activity_mut(owner) {
                    *current = *activity;
                }
                deliveries.iter().for_each(|delivery| group.assign(owner, *delivery));
            }
            Self::Release(delivery) => group.assign(NOBODY, *delivery),
            Self::Acknowledge(ids) => ids.iter().for_each(|id| _ = group.acknowledge(*id)),
            Self::RemoveConsumer(consumer) => _ = group.remove_consumer(consumer),
        }
    }
}

fn describe_group(group: &Group, mut emit: impl FnMut(GroupChange<'_>)) {
    // Pending entries go in the order of their ids, which fills the tree's leaves on replay. A
    // change therefore carries a run of neighbours with one owner.
    const LONGEST_RUN: usize = 1024;
    let visit = |owner, deliveries| {
        let consumer = group.consumer(owner)?;
        let (activity, progress) = (consumer.activity, group.progress);
        Some(GroupChange::Visit { consumer: consumer.name(), activity, progress, deliveries })
    };
    let idle_consumers = group.consumers().filter(|consumer| consumer.pending_len() == 0);
    idle_consumers.filter_map(|consumer| visit(consumer.id(), Cow::default())).for_each(&mut emit);

    let mut pending = group.pending().iter_from(Unbounded).peekable();
    while let Some((owner, first)) = pending.next() {
        let mut run = vec![first];
        while owner != NOBODY
            && run.len() < LONGEST_RUN
            && let Some((_, delivery)) = pending.next_if(|(next, _)| *next == owner)
        {
            run.push(delivery);
        }
        emit(visit(owner, run.into()).unwrap_or(GroupChange::Release(first)));
    }
}
