//! A reliable move from the first of several lists.

use bytes::Bytes;

use super::list_pops::move_one;
use super::list_waits::ELEMENTS;
use crate::engine::Locked;
use crate::keyspace::OwnedKey;
use crate::wait::{Found, Interest, Keys, Request, first_with_data};
use crate::{Access, End, Result, Store, Timeout, Wait};

/// An element, and the list that it was moved from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moved {
    /// The key of the list that it left.
    pub source: Bytes,
    /// The element.
    pub value: Bytes,
}

impl<A: Access> Store<A> {
    /// Like [`blmove`](Self::blmove), but from the first of `sources` that has an element.
    ///
    /// This makes priority queues that lose nothing: list the most urgent one first.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use hotkv_core::{Db, End};
    /// let db = Db::in_memory();
    /// db.rpush("low", ["tidy up"])?;
    /// db.rpush("high", ["put out the fire"])?;
    /// let five = Duration::from_secs(5);
    /// let job = db.blmoveany(["high", "low"], "processing", End::Left, End::Right, five).wait()?;
    /// assert_eq!(job.expect("in time").source, "high");
    /// assert_eq!(db.lrange("processing", 0, -1)?, ["put out the fire"]);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there are no sources.
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the element stays in `destination`.
    pub fn blmoveany(
        &self,
        sources: impl IntoIterator<Item: AsRef<[u8]>>,
        destination: impl AsRef<[u8]>,
        from: End,
        to: End,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<Moved>> {
        let (sources, destination) = (self.owned_keys(sources), self.owned_key(destination));
        self.wait_for(MoveAny { sources, destination, from, to }, timeout)
    }
}

pub(crate) struct MoveAny {
    sources: Keys,
    destination: OwnedKey,
    from: End,
    to: End,
}

impl Found for Moved {
    type Request = MoveAny;

    fn finish(found: Self, _: &MoveAny) -> Self {
        found
    }
}

impl Request for MoveAny {
    type Found = Moved;

    fn keys(&self) -> &[OwnedKey] {
        &self.sources
    }

    fn destination(&self) -> Option<&OwnedKey> {
        Some(&self.destination)
    }

    fn interest(&self) -> Interest {
        ELEMENTS
    }

    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Moved>> {
        let moved = first_with_data(self.sources.iter().map(OwnedKey::key), |source| {
            if locked.is_promised(&source) {
                return Ok(None);
            }
            move_one(locked, (source, self.from), (self.destination.key(), self.to))
        })?;
        Ok(moved.map(|(index, value)| Moved { source: self.sources[index].name(), value }))
    }
}
