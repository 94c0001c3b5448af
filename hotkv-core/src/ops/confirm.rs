//! Waiting until earlier writes have got somewhere.

use std::task::{Poll, Waker};

use crate::engine::{Engine, Locked};
use crate::journal::{Enlistment, Position};
use crate::keyspace::OwnedKey;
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
        let _ = replicas;
        let request =
            AwaitSync { position: self.last_write(), local, enlistment: Enlistment::default() };
        self.wait_for(request, timeout)
    }
}

pub(crate) struct AwaitSync {
    position: Position,
    local: bool,
    enlistment: Enlistment,
}

impl Request for AwaitSync {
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
        if !self.local || journal.is_synced(self.position) {
            return Ok(Some(()));
        }
        journal.storage().ok_or(Error::NotDurable)?.log.request_sync();
        Ok(None)
    }

    fn poll_journal(&mut self, engine: &Engine, waker: &Waker) -> Poll<Result<()>> {
        engine.journal.poll_synced(self.position, &mut self.enlistment, waker)
    }
}

impl Conclude for Synced {
    type Request = AwaitSync;

    fn conclude(_: Option<()>, request: Option<&AwaitSync>, engine: &Engine) -> Self {
        let local = request.is_some_and(|request| engine.journal.is_synced(request.position));
        Self { local, replicas: 0 }
    }
}
