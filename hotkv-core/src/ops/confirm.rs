//! Waiting until earlier writes have got somewhere.

use std::task::{Poll, Waker, ready};

use crate::engine::{Engine, Locked};
use crate::journal::{Enlistment, Position};
use crate::keyspace::OwnedKey;
use crate::replication::{Confirmation, Tally};
use crate::wait::{Conclude, Interest, Lane, Request};
use crate::{Access, Error, Result, Store, Timeout, Wait};

/// Whose disks hold the writes that [`Store::wait_aof`] asked about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Synced {
    /// Whether this database has synced them.
    pub local: bool,
    /// How many replicas have synced them.
    pub replicas: usize,
}

impl<A: Access> Store<A> {
    /// Waits until `replicas` replicas have applied the earlier writes, and gives the number that
    /// have. When the time is up that may be fewer. A database that has no replicas, or is one,
    /// answers 0 at once.
    ///
    /// It covers the same writes as [`wait_aof`](Self::wait_aof). A `Db` gets replicas by being
    /// served: see [`replication`](crate::replication).
    ///
    /// ```
    /// let db = hotkv_core::Db::in_memory();
    /// db.rpush("payments", ["order-17"])?;
    /// let copies = db.wait_replicas(1, std::time::Duration::from_secs(1)).wait()?;
    /// assert_eq!(copies, 0);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The cause given to [`demote`](Self::demote), if that is called meanwhile.
    ///
    /// # Cancel safety
    ///
    /// Dropping the wait undoes nothing, and a later one covers the same writes.
    pub fn wait_replicas(&self, replicas: usize, timeout: impl Into<Timeout>) -> Wait<usize> {
        self.wait_for(self.confirmations(Confirmation::Applied, false, replicas), timeout)
    }

    /// Waits until earlier writes are synced to this database's disk, if `local` is set, and to
    /// the disks of `replicas` replicas. The sync starts at once, whatever the
    /// [`SyncMode`](crate::SyncMode). When the time is up, the result says how far they have got.
    ///
    /// On an [`Unsynced`](crate::Unsynced) it covers that handle's own writes, and on a
    /// [`Db`](crate::Db) every write before the call. A database that has no replicas does not
    /// wait for any. In a transaction it answers at once, and what the transaction itself has
    /// written is not synced yet.
    ///
    /// ```
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let folder = temporary.path();
    /// use hotkv_core::{Db, SyncMode, Timeout};
    ///
    /// let db = Db::builder().sync_mode(SyncMode::EverySecond).open(folder)?;
    /// db.rpush("payments", ["order-17"])?;
    /// assert!(db.wait_aof(true, 0, Timeout::Never).wait()?.local);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::NotDurable`] if `local` is set and the database is in memory.
    /// [`Error::OutcomeUnknown`] if `local` is set and the log has failed.
    ///
    /// # Cancel safety
    ///
    /// Dropping the wait undoes nothing, and a later one covers the same writes.
    pub fn wait_aof(
        &self,
        local: bool,
        replicas: usize,
        timeout: impl Into<Timeout>,
    ) -> Wait<Synced> {
        self.wait_for(self.confirmations(Confirmation::Synced, local, replicas), timeout)
    }

    fn confirmations(&self, of: Confirmation, local: bool, replicas: usize) -> Confirmations {
        let (position, enlistment) = (self.last_write(), Enlistment::default());
        Confirmations { position, of, local, replicas, enlistment, tally: None }
    }
}

pub(crate) struct Confirmations {
    position: Position,
    of: Confirmation,
    /// Whether it waits for this database's disk.
    local: bool,
    replicas: usize,
    enlistment: Enlistment,
    /// `None` where there are no replicas to wait for.
    tally: Option<Tally>,
}

impl Confirmations {
    fn count(&self) -> usize {
        self.tally.as_ref().map_or(0, Tally::count)
    }
}

impl Request for Confirmations {
    type Found = ();

    const AWAITS_JOURNAL: bool = true;

    fn keys(&self) -> &[OwnedKey] {
        &[]
    }

    fn interest(&self) -> Interest {
        Interest { key_type: None, lane: Lane::Individual }
    }

    fn attempt(&mut self, locked: &mut Locked<'_>) -> Result<Option<()>> {
        let journal = &locked.engine().journal;
        if locked.has_recorded() {
            self.position = Position::MAX;
        }
        if self.tally.is_none() {
            // In this order, a demotion either revokes the tally or is seen here.
            let tally = Tally::begin(journal.hub(), self.of, self.position);
            self.tally = tally.filter(|_| !journal.is_replica());
        }
        if self.local && !journal.is_synced(self.position) {
            journal.storage().ok_or(Error::NotDurable)?.log.request_sync();
            return Ok(None);
        }
        Ok((self.tally.is_none() || self.count() >= self.replicas).then_some(()))
    }

    fn poll_journal(&mut self, engine: &Engine, waker: &Waker) -> Poll<Result<()>> {
        let tally = self.tally.as_mut();
        let remote = tally.map_or(Poll::Ready(Ok(())), |it| it.poll(self.replicas, waker))?;
        if self.local {
            ready!(engine.journal.poll_synced(self.position, &mut self.enlistment, waker))?;
        }
        remote.map(Ok)
    }
}

impl Conclude for usize {
    type Request = Confirmations;

    fn conclude(_: Option<()>, request: Option<&Confirmations>, _: &Engine) -> Self {
        request.map_or(0, Confirmations::count)
    }
}

impl Conclude for Synced {
    type Request = Confirmations;

    fn conclude(_: Option<()>, request: Option<&Confirmations>, engine: &Engine) -> Self {
        let local = request.is_some_and(|request| engine.journal.is_synced(request.position));
        Self { local, replicas: request.map_or(0, Confirmations::count) }
    }
}
