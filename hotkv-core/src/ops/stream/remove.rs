//! Trimming a stream and deleting its entries.

use std::ops::Bound::Included;
use std::slice;

use super::{StreamId, collect_ids};
use crate::effect::stream::{GroupChange, StreamChange};
use crate::engine::Changes;
use crate::types::stream::{BLOCK_ENTRIES, Stream};
use crate::{Access, Result, Store};

/// What removing an entry does about the consumer groups that have not finished with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// Its id stays pending wherever it is. Redis's `KEEPREF`.
    #[default]
    Keep,
    /// It stops being pending in every group. Redis's `DELREF`.
    Delete,
    /// It is removed only if every group has read and acknowledged it. Redis's `ACKED`.
    Respect,
}

/// What became of an entry that was to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// It is no longer in the stream.
    Deleted,
    /// It stays, because of [`References::Respect`].
    StillNeeded,
    /// There was no such entry or, when acknowledging, it was not pending.
    NotFound,
}

/// Which of a stream's oldest entries to remove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Trim {
    threshold: Threshold,
    /// The most entries to remove, if the trim is approximate.
    limit: Option<usize>,
    references: References,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Threshold {
    MaxLen(usize),
    MinId(StreamId),
}

/// The entries that a trim removes.
#[derive(Default)]
struct Victims {
    /// How many go from the very front.
    oldest: usize,
    /// Those behind an entry that stays.
    scattered: Vec<StreamId>,
}

impl Victims {
    fn len(&self) -> usize {
        self.oldest + self.scattered.len()
    }
}

impl Trim {
    /// Keeps the newest `len` entries.
    pub fn max_len(len: usize) -> Self {
        Self { threshold: Threshold::MaxLen(len), limit: None, references: References::Keep }
    }

    /// Keeps the entries from `id` on.
    pub fn min_id(id: StreamId) -> Self {
        Self { threshold: Threshold::MinId(id), ..Self::max_len(0) }
    }

    /// Removes only whole blocks, of up to 100 entries or 3.5 KiB, and at most 10,000 entries at a
    /// time. That is quicker, and may leave more than the threshold says. Redis's `~`.
    pub fn approximately(self) -> Self {
        self.approximately_up_to(100 * BLOCK_ENTRIES)
    }

    /// Like [`approximately`](Self::approximately), with another bound on the entries removed.
    pub fn approximately_up_to(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Chooses what happens to entries that consumer groups have not finished with.
    pub fn references(self, references: References) -> Self {
        Self { references, ..self }
    }

    /// Returns how many entries were removed.
    pub(super) fn apply(&self, stream: &mut Stream, changes: &mut Changes<'_, '_>) -> usize {
        let victims = self.choose(stream);
        if victims.oldest > 0 {
            if self.references == References::Delete {
                let ids = stream.entries().after(StreamId::MIN).map(|(id, _)| id);
                let last = ids.take(victims.oldest).last().unwrap_or_default();
                drop_references(stream, changes, stream.entries().first_id(), last, true);
            }
            let before = stream.footprint();
            let emptied = stream.entries_mut().evict_oldest(victims.oldest);
            changes.discard(emptied, before.saturating_sub(stream.footprint()));
            changes.record(StreamChange::EvictOldest(victims.oldest));
        }
        for &id in &victims.scattered {
            stream.entries_mut().evict(id);
            changes.record(StreamChange::Evict(id));
        }
        victims.len()
    }

    fn choose(&self, stream: &Stream) -> Victims {
        let len = stream.entries().len();
        // Whether `count` more entries may go, the newest of which is `id`.
        let may_go =
            |victims: &Victims, count: usize, id: &dyn Fn() -> StreamId| match self.threshold {
                Threshold::MaxLen(max) => len - victims.len() - count >= max,
                Threshold::MinId(min) => id() < min,
            };
        let respects = self.references == References::Respect;
        let slowest = || stream.groups().map(|group| group.progress.last_delivered).min();
        let read_by_all = respects.then(slowest).flatten().unwrap_or(StreamId::MAX);
        let mut is_pending = respects.then(|| stream.pending_walk());
        let (mut victims, mut has_spared) = (Victims::default(), false);
        for block in stream.entries().blocks() {
            if self.limit.is_some_and(|limit| victims.len() + block.len() > limit) {
                break;
            }
            let is_whole = may_go(&victims, block.len(), &|| block.newest());
            if is_whole && !respects {
                victims.oldest += block.len();
                continue;
            }
            // As in Redis, minding references makes a trim exact, but for its limit.
            if self.limit.is_some() && self.references == References::Keep {
                break;
            }
            for id in (0..block.len()).map(|index| block.id(index)) {
                if id > read_by_all || !may_go(&victims, 1, &|| id) {
                    return victims;
                } else if is_pending.as_mut().is_some_and(|is_pending| is_pending(id)) {
                    has_spared = true;
                } else if has_spared {
                    victims.scattered.push(id);
                } else {
                    victims.oldest += 1;
                }
            }
            if !is_whole {
                break;
            }
        }
        victims
    }
}

impl<A: Access> Store<A> {
    /// Removes the oldest entries of a stream, and returns how many. An emptied stream still
    /// exists.
    pub fn xtrim(&self, key: impl AsRef<[u8]>, trim: Trim) -> Result<usize> {
        let removed =
            self.edit_stream(key.as_ref(), |stream, changes| Ok(trim.apply(stream, changes)));
        Ok(removed?.unwrap_or(0))
    }

    /// Deletes entries, and returns how many existed. Those that are pending stay so.
    pub fn xdel(
        &self,
        key: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
    ) -> Result<usize> {
        let outcomes = self.xdelex(key, ids, References::Keep)?;
        Ok(outcomes.into_iter().filter(|outcome| *outcome == Deletion::Deleted).count())
    }

    /// Deletes entries, and says what became of each.
    pub fn xdelex(
        &self,
        key: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
        references: References,
    ) -> Result<Vec<Deletion>> {
        self.delete_each(key.as_ref(), &collect_ids(ids), |stream, changes, id| {
            delete(stream, changes, id, references)
        })
    }

    /// Acknowledges entries and deletes those that were pending, and says what became of each.
    pub fn xackdel(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
        references: References,
    ) -> Result<Vec<Deletion>> {
        let group = group.as_ref();
        self.delete_each(key.as_ref(), &collect_ids(ids), |stream, changes, id| {
            if acknowledge(stream, changes, group, slice::from_ref(&id)) == 0 {
                return Deletion::NotFound;
            }
            match delete(stream, changes, id, references) {
                Deletion::StillNeeded => Deletion::StillNeeded,
                Deletion::Deleted | Deletion::NotFound => Deletion::Deleted,
            }
        })
    }

    fn delete_each(
        &self,
        key: &[u8],
        ids: &[StreamId],
        delete: impl Fn(&mut Stream, &mut Changes<'_, '_>, StreamId) -> Deletion,
    ) -> Result<Vec<Deletion>> {
        let outcomes = self.edit_stream(key, |stream, changes| {
            Ok(ids.iter().map(|id| delete(stream, changes, *id)).collect())
        });
        Ok(outcomes?.unwrap_or_else(|| vec![Deletion::NotFound; ids.len()]))
    }
}

/// Ends the pending state of entries in one group, and returns how many had it.
pub(super) fn acknowledge(
    stream: &mut Stream,
    changes: &mut Changes<'_, '_>,
    group: &[u8],
    ids: &[StreamId],
) -> usize {
    let count = stream
        .change_group(group, |group, _| ids.iter().filter(|id| group.acknowledge(**id)).count())
        .unwrap_or(0);
    if count > 0 {
        changes.record(StreamChange::Group(group, GroupChange::Acknowledge(ids.into())));
    }
    count
}

fn delete(
    stream: &mut Stream,
    changes: &mut Changes<'_, '_>,
    id: StreamId,
    references: References,
) -> Deletion {
    match references {
        References::Respect if stream.is_needed(id) => return Deletion::StillNeeded,
        References::Delete => drop_references(stream, changes, id, id, false),
        _ => {}
    }
    if !stream.entries_mut().delete(id) {
        return Deletion::NotFound;
    }
    changes.record(StreamChange::Delete(id));
    Deletion::Deleted
}

/// Acknowledges the ids from `first` to `last` in every group.
fn drop_references(
    stream: &mut Stream,
    changes: &mut Changes<'_, '_>,
    first: StreamId,
    last: StreamId,
    only_existing: bool,
) {
    let mut references = Vec::new();
    for group in stream.groups() {
        let pending = group.pending().iter_from(Included(&first)).map(|(_, delivery)| delivery.id);
        let ids: Vec<_> = pending
            .take_while(|id| *id <= last)
            .filter(|id| !only_existing || stream.entries().get(*id).is_some())
            .collect();
        if !ids.is_empty() {
            references.push((group.name().to_vec(), ids));
        }
    }
    for (group, ids) in references {
        acknowledge(stream, changes, &group, &ids);
    }
}
