//! The replica's side: taking in a primary's snapshot and records.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::{History, Standing};
use crate::engine::{Engine, Locked, Snapshot, reentry};
use crate::journal::{Enlistment, Position, mark_of};
use crate::log::Image;
use crate::{Error, Result, StorageError};

const SUPERSEDED: Error = Error::Replication("the database has been given another role");

/// How far a replica has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Up to this offset the records are applied, and as durable as its mode promises.
    pub applied: u64,
    /// Up to this offset they are synced, if it has a disk.
    pub synced: Option<u64>,
}

/// The right to change a replica. It lasts until the next change of role.
#[derive(Clone)]
struct Tenure {
    engine: Arc<Engine>,
    term: u64,
}

impl Tenure {
    fn check(&self) -> Result<()> {
        if self.engine.journal.term() == self.term { Ok(()) } else { Err(SUPERSEDED) }
    }

    /// Roles change under the gate, so the right lasts while this is held.
    fn lock(&self) -> Result<Locked<'_>> {
        let locked = self.engine.lock_any()?;
        self.check()?;
        self.engine.journal.check_log()?;
        Ok(locked)
    }
}

/// The one way by which a replica's data changes, from [`Store::demote`](crate::Store::demote).
///
/// # Errors
///
/// Its methods fail with [`Error::Replication`] after the next change of role, and with
/// [`Error::LogFailed`] once the log has.
pub struct Intake {
    tenure: Tenure,
    reported: Option<Progress>,
    sync_until: Position,
    enlistments: [Enlistment; 2],
}

impl Intake {
    pub(super) fn new(engine: Arc<Engine>, term: u64) -> Self {
        let tenure = Tenure { engine, term };
        Self { tenure, reported: None, sync_until: 0, enlistments: Default::default() }
    }

    /// Goes on from the present offset in `history`, as a feed without a snapshot does. If that is
    /// a new one, this blocks for a sync.
    pub fn resume(&mut self, history: &History) -> Result<()> {
        self.reported = None;
        reentry::waking_afterwards(|| {
            let (mut locked, journal) = (self.tenure.lock()?, &self.tenure.engine.journal);
            let own = journal.standing();
            if !history.agrees_with(&own.history, own.offset) {
                return Err(Error::Replication("the histories have diverged"));
            }
            journal.set_history(history.clone())?;
            locked.all_shards().for_each(drop);
            journal.keep_backlog();
            locked.finish();
            Ok(())
        })
    }

    /// Starts to load a snapshot that was taken at `standing`, beside the present data.
    pub fn load(&mut self, standing: Standing) -> Load {
        (self.reported, self.sync_until) = (None, 0);
        Load { tenure: self.tenure.clone(), staging: self.tenure.engine.twin(), standing }
    }

    /// Applies and logs whole records as one step. It never waits for the disk.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidRecord`] and the like if they do not fit the data. The database then counts
    /// as diverged, so that its next feed starts with a snapshot.
    pub fn apply(&mut self, records: &[u8]) -> Result<()> {
        reentry::waking_afterwards(|| {
            let (mut locked, journal) = (self.tenure.lock()?, &self.tenure.engine.journal);
            let mut rest = records;
            let result = locked.replay_from(&mut rest);
            // The log must have what memory has, but not under the primary's name.
            let disowned = if result.is_err() { journal.fork_history() } else { Ok(()) };
            locked.record_verbatim(&records[..records.len() - rest.len()]);
            locked.finish();
            result.and(disowned)
        })
    }

    /// Has everything so far synced, whatever the mode, if there is a disk.
    pub fn sync(&mut self) {
        self.sync_until = self.tenure.engine.journal.position();
    }

    /// The bytes that are applied and not yet as durable as the mode promises.
    pub fn unsettled(&self) -> u64 {
        let journal = &self.tenure.engine.journal;
        journal.position().saturating_sub(journal.progress().applied)
    }

    /// How far it has come now. That is never beyond the offset at the next change of role.
    pub fn progress(&self) -> Result<Progress> {
        let progress = self.tenure.engine.journal.progress();
        self.tenure.check().map(|()| progress)
    }

    /// Like [`progress`](Self::progress), once that differs from what this last gave. It is what
    /// gets the records to the disk without delay. Only the disk wakes it, so poll it again after
    /// the other methods.
    pub fn poll_progress(&mut self, context: &mut Context<'_>) -> Poll<Result<Progress>> {
        let (journal, [settled, synced]) = (&self.tenure.engine.journal, &mut self.enlistments);
        if journal.is_durable() {
            let _ = journal.poll_reach(journal.position(), settled, Some(context.waker()))?;
            let _ = journal.poll_synced(self.sync_until, synced, context.waker())?;
        }
        let progress = self.progress()?;
        let is_new = self.reported.replace(progress) != Some(progress);
        if is_new { Poll::Ready(Ok(progress)) } else { Poll::Pending }
    }
}

/// A snapshot on its way in. Dropping it leaves the database as it was.
pub struct Load {
    tenure: Tenure,
    /// Holds the new data until it is installed, and the old data afterwards.
    staging: Arc<Engine>,
    standing: Standing,
}

impl Load {
    /// Adds some of the snapshot's records.
    pub fn apply(&mut self, records: &[u8]) -> Result<()> {
        let mut locked = self.staging.lock_any()?;
        let result = locked.replay(records);
        locked.finish();
        result
    }

    /// Replaces the database's data in one step, in memory and on disk. It blocks while the
    /// snapshot is written, and readers see the old data until then.
    pub fn install(self) -> Result<()> {
        reentry::waking_afterwards(|| self.store_and_exchange())
    }

    fn store_and_exchange(&self) -> Result<()> {
        let journal = &self.tenure.engine.journal;
        let mut staged = self.staging.lock_any()?;
        let mut held = None;
        if let Some(storage) = journal.storage() {
            // The role must not change between the file's taking effect and the exchange.
            let then = || held.insert(self.tenure.lock()).is_ok();
            let image = Guarded { snapshot: staged.snapshot(), then };
            if let Err(cause) = storage.replace(mark_of(&self.standing), image) {
                return Err(held.and_then(Result::err).unwrap_or(cause.into()));
            }
        }
        let mut locked = held.unwrap_or_else(|| self.tenure.lock())?;
        locked.exchange_data(&mut staged);
        journal.restart_at(self.standing.clone());
        locked.finish();
        Ok(())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        let _ = self.staging.close();
        self.tenure.engine.discard(Arc::clone(&self.staging));
    }
}

/// A snapshot whose file takes effect only if `then`, called after its last record, agrees.
struct Guarded<F> {
    snapshot: Snapshot,
    then: F,
}

impl<F: FnOnce() -> bool> Image for Guarded<F> {
    fn records(
        self,
        sink: &mut dyn FnMut(&[u8]) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        self.snapshot.into_records(sink)?;
        if (self.then)() { Ok(()) } else { Err(StorageError::Closed) }
    }
}

impl fmt::Debug for Intake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intake").field("reported", &self.reported).finish_non_exhaustive()
    }
}

impl fmt::Debug for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Load").field("standing", &self.standing).finish_non_exhaustive()
    }
}
