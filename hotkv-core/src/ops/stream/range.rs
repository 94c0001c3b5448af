//! Looking at a stream's entries without waiting.

use std::ops::{Bound, RangeBounds};

use super::{Fields, StreamId};
use crate::types::stream::{Entries, Stored};
use crate::{Access, Result, Store};

/// An entry of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its place in the stream.
    pub id: StreamId,
    /// Its content.
    pub fields: Fields,
}

impl Entry {
    pub(super) fn new((id, fields): (StreamId, Stored<'_>)) -> Self {
        Self { id, fields: fields.to_fields() }
    }
}

impl<A: Access> Store<A> {
    /// The number of entries in a stream.
    pub fn xlen(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        Ok(self.read_stream(key.as_ref(), |stream, _| Ok(stream.entries().len()))?.unwrap_or(0))
    }

    /// The entries with ids in a range, oldest first, and no more than `count` if that is given.
    pub fn xrange(
        &self,
        key: impl AsRef<[u8]>,
        ids: impl RangeBounds<StreamId>,
        count: Option<usize>,
    ) -> Result<Vec<Entry>> {
        let ids = bounds(&ids);
        let below = match ids.0 {
            Bound::Included(start) => start.predecessor().unwrap_or_default(),
            Bound::Excluded(start) => start,
            Bound::Unbounded => StreamId::MIN,
        };
        self.pick_entries(key.as_ref(), |entries| {
            collect(entries.after(below).take_while(|(id, _)| ids.contains(id)), count)
        })
    }

    /// Like [`xrange`](Self::xrange), but newest first. The range still runs from low to high.
    pub fn xrevrange(
        &self,
        key: impl AsRef<[u8]>,
        ids: impl RangeBounds<StreamId>,
        count: Option<usize>,
    ) -> Result<Vec<Entry>> {
        let ids = bounds(&ids);
        let top = match ids.1 {
            Bound::Included(end) => end,
            Bound::Excluded(end) => end.predecessor().unwrap_or_default(),
            Bound::Unbounded => StreamId::MAX,
        };
        self.pick_entries(key.as_ref(), |entries| {
            collect(entries.back_from(top).take_while(|(id, _)| ids.contains(id)), count)
        })
    }

    fn pick_entries(
        &self,
        key: &[u8],
        pick: impl FnOnce(&Entries) -> Vec<Entry>,
    ) -> Result<Vec<Entry>> {
        Ok(self.read_stream(key, |stream, _| Ok(pick(stream.entries())))?.unwrap_or_default())
    }
}

/// Copies the bounds, so that no code of the caller's runs under a lock.
pub(super) fn bounds(ids: &impl RangeBounds<StreamId>) -> (Bound<StreamId>, Bound<StreamId>) {
    (ids.start_bound().cloned(), ids.end_bound().cloned())
}

pub(super) fn collect<'a>(
    entries: impl Iterator<Item = (StreamId, Stored<'a>)>,
    count: Option<usize>,
) -> Vec<Entry> {
    entries.take(count.unwrap_or(usize::MAX)).map(Entry::new).collect()
}
