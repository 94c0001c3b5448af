//! Waiting for the members of sorted sets.

use std::time::Duration;

use super::add::add;
use super::due::{check_lease, first_due, take_due};
use super::pops::{pop, pop_many};
use super::{AddIf, Extreme, PoppedMember, PoppedMembers, Scored};
use crate::engine::Locked;
use crate::keyspace::{Key, KeyType, OwnedKey};
use crate::ops::check_count;
use crate::wait::{Found, Interest, Lane, Request, Sources};
use crate::{Access, Result, Store, Timeout, Wait};

const MEMBERS: Interest = Interest { key_type: Some(KeyType::SortedSet), lane: Lane::Shared };

impl<A: Access> Store<A> {
    /// Takes the member with the lowest score from the first of `keys` that has a member, waiting
    /// for one if need be. It gives `None` when the time is up. Waiters are served in the order in
    /// which they came.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let db = hotkv_core::Db::in_memory();
    /// db.zadd("jobs", [(5.0, "tidy up"), (1.0, "put out the fire")])?;
    /// let job = db.bzpopmin(["jobs"], Duration::from_secs(5)).wait()?.expect("in time");
    /// assert_eq!((job.score, job.member), (1.0, "put out the fire".into()));
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the member goes back with its score. If it has
    /// been added again in the meantime, it keeps the newer score.
    #[inline]
    pub fn bzpopmin(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<PoppedMember>> {
        let sources = Sources::new(self.owned_keys(keys));
        self.wait_for(PopMember { sources, end: Extreme::Min }, timeout)
    }

    /// Like [`bzpopmin`](Self::bzpopmin), but takes the member with the highest score.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let db = hotkv_core::Db::in_memory();
    /// db.zadd("bids", [(10.0, "low"), (99.0, "high")])?;
    /// let bid = db.bzpopmax(["bids"], Duration::from_secs(5)).wait()?.expect("in time");
    /// assert_eq!(bid.member, "high");
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the member goes back with its score. If it has
    /// been added again in the meantime, it keeps the newer score.
    #[inline]
    pub fn bzpopmax(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<PoppedMember>> {
        let sources = Sources::new(self.owned_keys(keys));
        self.wait_for(PopMember { sources, end: Extreme::Max }, timeout)
    }

    /// Like [`zmpop`](Self::zmpop), but waits until there is at least one member.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use hotkv_core::{Db, Extreme};
    /// let db = Db::in_memory();
    /// db.zadd("jobs", [(1.0, "a"), (2.0, "b")])?;
    /// let batch = db.bzmpop(["jobs"], Extreme::Min, 10, Duration::from_secs(5)).wait()?;
    /// assert_eq!(batch.expect("in time").members.len(), 2);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, the members go back with their scores. Any that
    /// has been added again in the meantime keeps the newer score.
    pub fn bzmpop(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        end: Extreme,
        count: usize,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<PoppedMembers>> {
        let sources = Sources::new(self.owned_keys(keys));
        self.wait_for(PopMembers { sources, choice: Choice::At(end), count }, timeout)
    }

    /// Takes up to `count` members that have come due, earliest first, from the first of `keys`
    /// that has any, waiting for one if need be. A member is due once the system clock, in Unix
    /// milliseconds, has reached its score. The wait follows changes to the sets and to the clock.
    ///
    /// With a `lease`, the members stay in the set, with a new score of now plus the lease, which
    /// the result carries. So each is delivered again unless the worker removes or rescores it.
    ///
    /// ```
    /// # use std::time::{Duration, UNIX_EPOCH};
    /// let db = hotkv_core::Db::in_memory();
    /// let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as f64;
    /// db.zadd("scheduled", [(now + 20.0, "remind:ana")])?;
    ///
    /// let lease = Some(Duration::from_secs(30));
    /// let due = db.bzpopdue(["scheduled"], 1, lease, Duration::from_secs(5)).wait()?;
    /// for job in due.expect("in time").members {
    ///     // Do the job, and then:
    ///     assert_eq!(db.zrem("scheduled", [job.member])?, 1);
    /// }
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there are no keys, `count` is
    /// 0, or the lease is shorter than a millisecond.
    ///
    /// # Cancel safety
    ///
    /// If the wait is dropped after it was served, popped members go back as they do for
    /// [`bzmpop`](Self::bzmpop). Leased members come due again when their lease ends.
    pub fn bzpopdue(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        count: usize,
        lease: Option<Duration>,
        timeout: impl Into<Timeout>,
    ) -> Wait<Option<PoppedMembers>> {
        let sources = Sources::new(self.owned_keys(keys));
        self.wait_for(PopMembers { sources, choice: Choice::Due { lease }, count }, timeout)
    }
}

fn put_back(sources: &Sources, locked: &mut Locked<'_>, members: &[Scored]) -> Result<()> {
    let members = members.iter().map(|scored| (scored.score, &*scored.member));
    sources.put_back(locked, |set, changes| _ = add(set, changes, AddIf::Absent, members))
}

pub(crate) struct PopMember {
    sources: Sources,
    end: Extreme,
}

impl Found for PoppedMember {
    type Request = PopMember;

    #[inline(always)]
    fn finish(Scored { member, score }: Scored, request: &PopMember) -> Self {
        Self { key: request.sources.origin().into(), member, score }
    }
}

impl Request for PopMember {
    type Found = Scored;

    #[inline]
    fn keys(&self) -> &[OwnedKey] {
        self.sources.keys()
    }

    fn interest(&self) -> Interest {
        MEMBERS
    }

    fn takes(&self) -> bool {
        true
    }

    #[inline]
    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Scored>> {
        self.sources.take(locked, |set, changes| Some(pop(set, changes, self.end)))
    }

    fn put_back(&mut self, locked: &mut Locked<'_>, popped: Scored) -> Result<()> {
        put_back(&self.sources, locked, &[popped])
    }
}

pub(crate) struct PopMembers {
    sources: Sources,
    choice: Choice,
    count: usize,
}

/// Which members a [`PopMembers`] wants.
#[derive(Clone, Copy)]
enum Choice {
    At(Extreme),
    Due { lease: Option<Duration> },
}

impl Found for PoppedMembers {
    type Request = PopMembers;

    fn finish(members: Vec<Scored>, request: &PopMembers) -> Self {
        Self { key: request.sources.origin().into(), members }
    }
}

impl Request for PopMembers {
    type Found = Vec<Scored>;

    fn keys(&self) -> &[OwnedKey] {
        self.sources.keys()
    }

    fn interest(&self) -> Interest {
        if self.hangs_on_time() { Interest { lane: Lane::Due, ..MEMBERS } } else { MEMBERS }
    }

    fn takes(&self) -> bool {
        !matches!(self.choice, Choice::Due { lease: Some(_) })
    }

    fn hangs_on_time(&self) -> bool {
        matches!(self.choice, Choice::Due { .. })
    }

    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<Vec<Scored>>> {
        let &mut Self { ref mut sources, choice, count } = self;
        check_count(count)?;
        match choice {
            Choice::At(end) => {
                sources.take(locked, |set, changes| Some(pop_many(set, changes, end, count)))
            }
            Choice::Due { lease } => {
                check_lease(lease)?;
                sources.take(locked, |set, changes| take_due(set, changes, count, lease))
            }
        }
    }

    fn due(&self, locked: &mut Locked<'_>, key: Key<'_>) -> Option<i64> {
        // Any other request that found nothing has found no set.
        first_due(locked.read(key).ok()??)
    }

    fn put_back(&mut self, locked: &mut Locked<'_>, popped: Vec<Scored>) -> Result<()> {
        put_back(&self.sources, locked, &popped)
    }
}
