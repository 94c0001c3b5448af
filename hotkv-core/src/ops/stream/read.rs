//! Following streams, without a group.

use bytes::Bytes;
use smallvec::SmallVec;

use super::range::collect;
use super::{Entry, StreamId};
use crate::engine::Locked;
use crate::keyspace::{KeyType, OwnedKey};
use crate::ops::check_count;
use crate::types::stream::{Entries, Stream};
use crate::wait::{Found, Interest, Keys, Lane, Request};
use crate::{Access, Error, Result, Store, Timeout, Wait};

/// Where [`Store::xread`] starts in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadFrom {
    /// After this id. To miss nothing, pass the last id that the previous read returned.
    After(StreamId),
    /// After all that the stream has when the wait is first polled or waited on. Redis's `$`.
    End,
    /// At the newest entry. Redis's `+`.
    LastEntry,
}

impl From<StreamId> for ReadFrom {
    fn from(id: StreamId) -> Self {
        Self::After(id)
    }
}

/// What a read found in one stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch<E> {
    /// The stream's key.
    pub key: Bytes,
    /// The entries.
    pub entries: Vec<E>,
}

impl<A: Access> Store<A> {
    /// Reads up to `count` entries from each of the streams that has any, waiting until one has.
    /// It gives `None` when the time is up; with [`Timeout::Now`] it does not wait. Every reader
    /// gets every entry.
    ///
    /// ```
    /// # use std::time::Duration;
    /// use hotkv_core::stream::StreamId;
    ///
    /// let db = hotkv_core::Db::in_memory();
    /// let id = db.xadd("events", [("kind", "login")])?;
    /// let read = db.xread([("events", StreamId::MIN)], Some(100), Duration::from_secs(5));
    /// assert_eq!(read.wait()?.expect("in time")[0].entries[0].id, id);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] without a stream, or with a `count` of zero.
    ///
    /// # Cancel safety
    ///
    /// Reading changes nothing, so the wait can be dropped at any time.
    pub fn xread(
        &self,
        streams: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Into<ReadFrom>)>,
        count: Option<usize>,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<Vec<Batch<Entry>>>> {
        self.wait_for(Read(Streams::new(self, streams, count)), timeout)
    }
}

/// The streams of a read, each with the place to read from.
pub(super) struct Streams<P> {
    pub(super) keys: Keys,
    pub(super) places: SmallVec<[P; 1]>,
    pub(super) count: Option<usize>,
}

impl<P> Streams<P> {
    #[inline]
    pub(super) fn new(
        store: &Store<impl Access>,
        streams: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Into<P>)>,
        count: Option<usize>,
    ) -> Self {
        let mut this = Self { keys: Keys::default(), places: SmallVec::new(), count };
        for (key, place) in streams {
            this.keys.push(store.owned_key(key));
            this.places.push(place.into());
        }
        this
    }

    /// Gathers what `read` finds in each stream. `None` means that it found nothing in any.
    #[inline]
    pub(super) fn read_each<E>(
        &mut self,
        mut read: impl FnMut(&OwnedKey, &mut P) -> Result<Option<Vec<E>>>,
    ) -> Result<Option<Vec<Batch<E>>>> {
        if self.keys.is_empty() {
            return Err(Error::InvalidArgument("a read needs at least one stream"));
        }
        self.count.map(check_count).transpose()?;
        let mut batches = Vec::with_capacity(1);
        for (key, place) in self.keys.iter().zip(&mut self.places) {
            if let Some(entries) = read(key, place)? {
                batches.push(Batch { key: key.name(), entries });
            }
        }
        Ok((!batches.is_empty()).then_some(batches))
    }
}

pub(crate) struct Read(Streams<ReadFrom>);

impl Found for Vec<Batch<Entry>> {
    type Request = Read;

    fn finish(found: Self, _: &Read) -> Self {
        found
    }
}

impl Request for Read {
    type Found = Vec<Batch<Entry>>;

    fn keys(&self) -> &[OwnedKey] {
        &self.0.keys
    }

    fn interest(&self) -> Interest {
        Interest { key_type: Some(KeyType::Stream), lane: Lane::Individual }
    }

    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Self::Found>> {
        let count = self.0.count;
        self.0.read_each(|key, from| {
            let entries = locked.read::<Stream>(key.key())?.map(Stream::entries);
            let after = from.resolve(entries);
            let found = entries.map(|entries| collect(entries.after(after), count));
            Ok(found.filter(|found| !found.is_empty()))
        })
    }
}

impl ReadFrom {
    /// The id to read after. The end is fixed the first time, or it would outrun every entry.
    fn resolve(&mut self, entries: Option<&Entries>) -> StreamId {
        match *self {
            Self::After(id) => id,
            Self::LastEntry => {
                entries.and_then(|it| it.top_id()?.predecessor()).unwrap_or_default()
            }
            Self::End => {
                let end = entries.map(|entries| entries.history.last_id).unwrap_or_default();
                *self = Self::After(end);
                end
            }
        }
    }
}
