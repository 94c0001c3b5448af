//! Waiting for the elements of lists.

use bytes::Bytes;

use super::check_count;
use super::list::push;
use super::list_pops::{move_one, pop, pop_many};
use crate::engine::Locked;
use crate::keyspace::{KeyType, OwnedKey};
use crate::types::list::{Element, List};
use crate::wait::{Found, Interest, Lane, Request, Sources};
use crate::{Access, End, Popped, PoppedMany, Result, Store, Timeout, Wait};

pub(super) const ELEMENTS: Interest =
    Interest { key_type: Some(KeyType::List), lane: Lane::Shared };

impl<A: Access> Store<A> {
    /// Takes the head of the first of `keys` that has an element, waiting for one if need be.
    /// It gives `None` when the time is up. Waiters are served in the order in which they came.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let db = hotkv_core::Db::in_memory();
    /// db.rpush("low", ["tidy up"])?;
    /// let job = db.blpop(["high", "low"], Duration::from_secs(5)).wait()?.expect("in time");
    /// assert_eq!((job.key, job.value), ("low".into(), "tidy up".into()));
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the element goes back to the head of its list.
    #[inline]
    pub fn blpop(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<Popped>> {
        self.wait_for(Pop { sources: Sources::new(self.owned_keys(keys)), end: End::Left }, timeout)
    }

    /// Like [`blpop`](Self::blpop), but takes the tail.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let db = hotkv_core::Db::in_memory();
    /// db.lpush("jobs", ["first", "second"])?;
    /// let job = db.brpop(["jobs"], Duration::from_secs(5)).wait()?.expect("in time");
    /// assert_eq!(job.value, "first");
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the element goes back to the tail of its list.
    #[inline]
    pub fn brpop(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<Popped>> {
        self.wait_for(
            Pop { sources: Sources::new(self.owned_keys(keys)), end: End::Right },
            timeout,
        )
    }

    /// Like [`lmpop`](Self::lmpop), but waits until there is at least one element.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use hotkv_core::{Db, End};
    /// let db = Db::in_memory();
    /// db.rpush("jobs", ["a", "b"])?;
    /// let batch = db.blmpop(["jobs"], End::Left, 10, Duration::from_secs(5)).wait()?;
    /// assert_eq!(batch.expect("in time").values, ["a", "b"]);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the elements go back in their old order.
    pub fn blmpop(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<PoppedMany>> {
        self.wait_for(PopMany { sources: Sources::new(self.owned_keys(keys)), end, count }, timeout)
    }

    /// Like [`lmove`](Self::lmove), but waits until `source` has an element.
    ///
    /// This makes a reliable queue: a job stays in a list until its worker has finished it.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use hotkv_core::{Db, End};
    /// let db = Db::in_memory();
    /// db.rpush("jobs", ["resize:img-881"])?;
    /// let five = Duration::from_secs(5);
    /// if let Some(job) = db.blmove("jobs", "jobs:processing", End::Left, End::Right, five).wait()? {
    ///     // Do the job, and then:
    ///     assert_eq!(db.lrem("jobs:processing", 1, job)?, 1);
    /// }
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the element stays in `destination`.
    pub fn blmove(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        from: End,
        to: End,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<Bytes>> {
        let (source, destination) = (self.owned_key(source), self.owned_key(destination));
        self.wait_for(Move { source, destination, from, to }, timeout)
    }

    /// [`blmove`](Self::blmove) from the tail of `source` to the head of `destination`.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let db = hotkv_core::Db::in_memory();
    /// db.lpush("jobs", ["first", "second"])?;
    /// let job = db.brpoplpush("jobs", "jobs:processing", Duration::from_secs(5)).wait()?;
    /// assert_eq!(job.expect("in time"), "first");
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the element stays in `destination`.
    pub fn brpoplpush(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<Bytes>> {
        self.blmove(source, destination, End::Right, End::Left, timeout)
    }
}

/// Returns `values`, which are in the order of their taking, to the end that they came from.
fn put_back(sources: &Sources, locked: &mut Locked<'_>, end: End, values: &[Bytes]) -> Result<()> {
    sources.put_back(locked, |list: &mut List, changes| {
        values.iter().rev().for_each(|value| push(list, changes, end, value));
    })
}

pub(crate) struct Pop {
    sources: Sources,
    end: End,
}

impl Found for Popped {
    type Request = Pop;

    #[inline(always)]
    fn finish(element: Element, request: &Pop) -> Self {
        Self { key: request.sources.origin().into(), value: element.into() }
    }
}

impl Request for Pop {
    type Found = Element;

    #[inline]
    fn keys(&self) -> &[OwnedKey] {
        self.sources.keys()
    }

    fn interest(&self) -> Interest {
        ELEMENTS
    }

    fn takes(&self) -> bool {
        true
    }

    #[inline(always)]
    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Element>> {
        self.sources.take(locked, |list, changes| Some(pop(list, changes, self.end)))
    }

    fn put_back(&mut self, locked: &mut Locked<'_>, element: Element) -> Result<()> {
        put_back(&self.sources, locked, self.end, &[element.into()])
    }
}

pub(crate) struct PopMany {
    sources: Sources,
    end: End,
    count: usize,
}

impl Found for PoppedMany {
    type Request = PopMany;

    fn finish(values: Vec<Bytes>, request: &PopMany) -> Self {
        Self { key: request.sources.origin().into(), values }
    }
}

impl Request for PopMany {
    type Found = Vec<Bytes>;

    fn keys(&self) -> &[OwnedKey] {
        self.sources.keys()
    }

    fn interest(&self) -> Interest {
        ELEMENTS
    }

    fn takes(&self) -> bool {
        true
    }

    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Vec<Bytes>>> {
        check_count(self.count)?;
        let (end, count) = (self.end, self.count);
        self.sources.take(locked, |list, changes| Some(pop_many(list, changes, end, count)))
    }

    fn put_back(&mut self, locked: &mut Locked<'_>, values: Vec<Bytes>) -> Result<()> {
        put_back(&self.sources, locked, self.end, &values)
    }
}

pub(crate) struct Move {
    source: OwnedKey,
    destination: OwnedKey,
    from: End,
    to: End,
}

impl Found for Bytes {
    type Request = Move;

    fn finish(found: Self, _: &Move) -> Self {
        found
    }
}

impl Request for Move {
    type Found = Bytes;

    fn keys(&self) -> &[OwnedKey] {
        std::slice::from_ref(&self.source)
    }

    fn destination(&self) -> Option<&OwnedKey> {
        Some(&self.destination)
    }

    fn interest(&self) -> Interest {
        ELEMENTS
    }

    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Bytes>> {
        move_one(locked, (self.source.key(), self.from), (self.destination.key(), self.to))
    }
}
