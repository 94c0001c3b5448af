//! The primary's side: snapshots, and the records that follow them.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;

use super::hub::Hub;
use super::{Progress, Standing};
use crate::engine::{self, Locked, reentry};
use crate::{Db, Result};

/// How much memory the records for replicas may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// This many of the latest bytes are kept for replicas that come back.
    pub backlog: u64,
    /// A [`Feed`] fails once it lags by more bytes than this, and than `backlog`.
    pub lag: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { backlog: 16 << 20, lag: 256 << 20 }
    }
}

/// What a [`Feed`] gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// Whole records, for [`Intake::apply`](super::Intake::apply).
    Records(Bytes),
    /// What was given to [`Store::relay`](crate::Store::relay).
    Message(Bytes),
    /// Somebody waits for the replica's disk: see [`Intake::sync`](super::Intake::sync).
    Sync,
}

/// All the data at one moment. Holding it costs a copy of whatever is changed meanwhile.
pub struct Snapshot(engine::Snapshot);

impl Snapshot {
    /// Gives the records that rebuild the data, about 64 KiB at a time, until `sink` fails.
    pub fn records<E>(self, sink: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        self.0.into_records(sink)
    }
}

/// Every change to a database from some offset on, in order.
pub struct Feed {
    hub: Arc<Hub>,
    id: u64,
    start: Standing,
}

impl Db {
    /// Attaches a replica that stands at `replica`. If it has diverged, or the backlog no longer
    /// reaches it, there is a snapshot for it to load first.
    ///
    /// From now on [`wait_replicas`](crate::Store::wait_replicas) waits for it. The first call
    /// on a data folder blocks for a sync.
    pub fn feed(&self, replica: &Standing) -> Result<(Option<Snapshot>, Feed)> {
        self.with_backlog(|locked, own| {
            let resumed = own.history.agrees_with(&replica.history, replica.offset);
            let from = Standing { offset: replica.offset, ..own.clone() };
            match resumed.then(|| Feed::open(locked, from, true)).flatten() {
                Some(feed) => (None, feed),
                None => (Some(Snapshot(locked.snapshot())), Feed::at_end(locked, own, true)),
            }
        })
    }

    /// Starts to keep the latest records, as the first feed does, for replicas that may come back.
    pub fn keep_backlog(&self) -> Result<()> {
        self.with_backlog(|_, _| ())
    }

    /// Frees the backlog, after which writes no longer pay for replication. It does nothing on a
    /// replica, or while there is a feed.
    pub fn release_backlog(&self) -> Result<()> {
        let (mut locked, journal) = (self.engine().lock_any()?, &self.engine().journal);
        if !journal.is_replica() && !journal.hub().has_readers() {
            locked.all_shards().for_each(drop);
            journal.release_backlog();
        }
        locked.finish();
        Ok(())
    }

    /// Changes the limits, for the feeds that exist too.
    pub fn set_feed_limits(&self, limits: Limits) {
        self.engine().journal.hub().set_limits(limits);
    }

    /// Runs `work` with every shard locked.
    pub(crate) fn with_backlog<R>(
        &self,
        work: impl FnOnce(&mut Locked<'_>, Standing) -> R,
    ) -> Result<R> {
        reentry::waking_afterwards(|| {
            let (mut locked, journal) = (self.engine().lock_any()?, &self.engine().journal);
            journal.ensure_history()?;
            locked.all_shards().for_each(drop);
            journal.keep_backlog();
            let result = work(&mut locked, journal.standing());
            locked.finish();
            Ok(result)
        })
    }
}

impl Feed {
    fn open(locked: &Locked<'_>, start: Standing, is_replica: bool) -> Option<Self> {
        let hub = locked.engine().journal.hub();
        let id = hub.add_reader(start.offset, is_replica)?;
        Some(Self { hub: Arc::clone(hub), id, start })
    }

    pub(crate) fn at_end(locked: &Locked<'_>, own: Standing, is_replica: bool) -> Self {
        Self::open(locked, own, is_replica).expect("a backlog holds its own end")
    }

    /// The history that it follows, and the offset of its first record.
    pub fn start(&self) -> &Standing {
        &self.start
    }

    /// The next update.
    ///
    /// # Errors
    ///
    /// Here and in the other methods, [`Error::Replication`](crate::Error::Replication) once the
    /// feed has lagged past its [`Limits`] or the database has taken another history.
    pub fn poll_next(&self, context: &mut Context<'_>) -> Poll<Result<Update>> {
        self.hub.poll_read(self.id, context.waker())
    }

    /// Ready once for any number of waits for this replica that have begun. A reader that lets
    /// updates gather, to send them together, should stop doing so then.
    pub fn poll_urged(&self, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.hub.poll_urged(self.id, context.waker())
    }

    /// The end of the records that it has given.
    pub fn offset(&self) -> Result<u64> {
        self.hub.reader_status(self.id).map(|(offset, _)| offset)
    }

    /// The bytes that it has yet to give.
    pub fn lag(&self) -> Result<u64> {
        self.hub.reader_status(self.id).map(|(_, lag)| lag)
    }

    /// Passes on what the replica has confirmed, which may end waits.
    pub fn confirm(&self, progress: Progress) -> Result<()> {
        self.hub.confirm(self.id, progress)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.hub.remove_reader(self.id);
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("start", &self.start).finish_non_exhaustive()
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("keys", &self.0.keys()).finish()
    }
}
