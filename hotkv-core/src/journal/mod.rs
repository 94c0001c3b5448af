//! Where the record of each operation goes, and how far the records have got.

mod role;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use parking_lot::Mutex;
pub(crate) use role::mark_of;

pub(crate) use crate::log::{Enlistment, Position};
use crate::log::{Level, Log, Storage, StorageError};
use crate::replication::{History, Hub};
use crate::{Error, Result};

/// What an operation depends on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stamp {
    /// The end of its own record, or 0 if it changed nothing.
    pub(crate) wrote: Position,
    /// The end of the last record whose effects it may have seen, its own included.
    pub(crate) saw: Position,
}

impl Stamp {
    /// What `result` depends on. A refusal reveals nothing, and must not read as "outcome unknown".
    #[inline]
    pub(crate) fn behind<T>(self, result: &Result<T>) -> Self {
        match result {
            Err(Error::LogFailed(_)) if self.wrote == 0 => Self::default(),
            _ => self,
        }
    }
}

#[derive(Default)]
pub(crate) struct Journal {
    /// Set once the data folder has been loaded.
    storage: OnceLock<Arc<Storage>>,
    hub: Arc<Hub>,
    is_recording: AtomicBool,
    is_replica: AtomicBool,
    term: AtomicU64,
    history: Mutex<History>,
}

impl Journal {
    pub(crate) fn new(is_replica: bool) -> Self {
        Self { is_replica: is_replica.into(), is_recording: is_replica.into(), ..Self::default() }
    }

    /// Every shard must be locked.
    pub(crate) fn attach(&self, storage: Arc<Storage>) {
        // A history that cannot be read is as good as none: it agrees with no other.
        let history = String::from_utf8_lossy(&storage.log.history()).parse();
        *self.history.lock() = history.unwrap_or_default();
        self.storage.get_or_init(|| storage);
        self.review();
    }

    fn review(&self) {
        self.is_recording.store(self.has_records() || self.is_replica(), Relaxed);
    }

    fn has_records(&self) -> bool {
        self.is_durable() || self.hub.is_on()
    }

    #[inline]
    pub(crate) fn storage(&self) -> Option<&Storage> {
        self.storage.get().map(|storage| &**storage)
    }

    #[inline]
    fn log(&self) -> Option<&Log> {
        self.storage().map(|storage| &storage.log)
    }

    /// Whether there is a log, a backlog or a primary. If not, this load is all that an operation
    /// pays for the journal. Changes only while every shard is locked.
    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.is_recording.load(Relaxed)
    }

    /// Whether results must wait for a disk.
    #[inline]
    pub(crate) fn is_durable(&self) -> bool {
        self.storage().is_some()
    }

    /// Fails when the data must not change.
    #[inline]
    pub(crate) fn check_writable(&self) -> Result<()> {
        match self.is_recording() {
            false => Ok(()),
            true if self.is_replica() => Err(Error::ReadOnly),
            true => self.check_log(),
        }
    }

    #[inline]
    pub(crate) fn check_log(&self) -> Result<()> {
        self.log().and_then(Log::failure).map_or(Ok(()), |cause| Err(refusal(cause)))
    }

    /// Called under the locks of every shard that `record` changed.
    pub(crate) fn append(&self, record: &[u8]) -> Position {
        let log = || self.log().map_or(0, |log| log.append(record));
        if self.hub.is_on() { self.hub.append(record, || _ = log()) } else { log() }
    }

    /// The end of the last record.
    pub(crate) fn position(&self) -> Position {
        self.log().map_or_else(|| self.hub.end(), Log::appended)
    }

    /// A log that has failed vouches for nothing.
    pub(crate) fn is_synced(&self, position: Position) -> bool {
        let is_sound = |log: &&Log| matches!(log.failure(), None | Some(StorageError::Closed));
        self.log().filter(is_sound).is_some_and(|log| log.reached(Level::Synced) >= position)
    }

    /// Blocks until `position` is as durable as the mode promises.
    #[inline]
    pub(crate) fn reach(&self, position: Position) -> Result<()> {
        match self.log() {
            None => Ok(()),
            Some(log) => reach(log, position),
        }
    }

    /// Like [`Self::reach`], without blocking.
    pub(crate) fn poll_reach(
        &self,
        position: Position,
        enlistment: &mut Enlistment,
        waker: Option<&Waker>,
    ) -> Poll<Result<()>> {
        let Some(log) = self.log() else { return Poll::Ready(Ok(())) };
        log.poll_reach(log.mode().promise(), position, enlistment, waker).map_err(unknown_outcome)
    }

    /// Like [`Self::poll_reach`], but for a sync, whatever the mode.
    pub(crate) fn poll_synced(
        &self,
        position: Position,
        enlistment: &mut Enlistment,
        waker: &Waker,
    ) -> Poll<Result<()>> {
        let Some(log) = self.log() else { return Poll::Ready(Err(Error::NotDurable)) };
        log.check().map_err(unknown_outcome)?;
        log.poll_reach(Level::Synced, position, enlistment, Some(waker)).map_err(unknown_outcome)
    }

    pub(crate) fn close(&self) -> Result<()> {
        self.hub.revoke_waits(&Error::Closed);
        self.hub.fail_readers(&Error::Closed);
        self.hub.wake_readers();
        Ok(self.storage().map_or(Ok(()), Storage::close)?)
    }
}

#[inline(never)]
fn reach(log: &Log, position: Position) -> Result<()> {
    log.reach(log.mode().promise(), position).map_err(unknown_outcome)
}

#[cold]
fn refusal(cause: &StorageError) -> Error {
    Error::unless_closed(cause.clone(), Error::LogFailed)
}

#[cold]
fn unknown_outcome(cause: StorageError) -> Error {
    Error::unless_closed(cause, Error::OutcomeUnknown)
}
