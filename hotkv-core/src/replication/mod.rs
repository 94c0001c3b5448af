//! Keeping one database a copy of another. `hotkv-server` does this over TCP, and a program that
//! serves its `Db` needs only [`Store::wait_replicas`] and [`Store::wait_aof`].
//!
//! The primary's [`Feed`] gives the records of its log, whether or not it has one on disk. The
//! replica's [`Intake`] applies them, and its [`Progress`] goes back to end the primary's waits.
//!
//! ```
//! use std::task::{Context, Poll, Waker};
//! use hotkv_core::replication::Update;
//! use hotkv_core::{Db, Error, Timeout};
//!
//! let (primary, replica) = (Db::in_memory(), Db::in_memory());
//! let mut intake = replica.demote(&Error::Demoted)?;
//! let (snapshot, feed) = primary.feed(&replica.standing()?)?;
//! let mut load = intake.load(feed.start().clone());
//! snapshot.expect("it is new").records(|records| load.apply(records))?;
//! load.install()?;
//!
//! primary.rpush("jobs", ["resize:img-881"])?;
//! while let Poll::Ready(update) = feed.poll_next(&mut Context::from_waker(Waker::noop())) {
//!     if let Update::Records(records) = update? {
//!         intake.apply(&records)?;
//!     }
//! }
//! feed.confirm(intake.progress()?)?;
//! assert_eq!(primary.wait_replicas(1, Timeout::Never).wait()?, 1);
//! assert_eq!(replica.llen("jobs")?, 1);
//! # Ok::<(), Error>(())
//! ```

mod backlog;
mod feed;
mod history;
mod hub;
mod intake;

use std::sync::Arc;

use bytes::Bytes;
pub use feed::{Feed, Limits, Snapshot, Update};
pub use history::{History, Standing};
pub(crate) use hub::{Confirmation, Hub, Tally};
pub use intake::{Intake, Load, Progress};

use crate::engine::reentry;
use crate::{Access, Builder, Error, Result, Store};

impl Builder {
    /// Starts as a replica, so that not even an expiry takes the data off its primary's history.
    pub fn replica(mut self) -> Self {
        self.is_replica = true;
        self
    }
}

impl<A: Access> Store<A> {
    /// Makes this database a replica: writes fail with [`Error::ReadOnly`], and keys whose time is
    /// up are hidden until the primary deletes them. Any earlier [`Intake`] stops working.
    ///
    /// On a primary, waits first end with `cause`, and pops that nobody has collected go back.
    pub fn demote(&self, cause: &Error) -> Result<Intake> {
        let (was_primary, term) = self.run_any(|locked| {
            let journal = &locked.engine().journal;
            let was_primary = !journal.is_replica();
            if was_primary {
                locked.end_waits(cause, |_| true);
            }
            Ok((was_primary, journal.set_role(true)))
        })?;
        if was_primary {
            self.engine().journal.hub().revoke_waits(cause);
        }
        Ok(Intake::new(self.shared_engine(), term))
    }

    /// Makes a replica a primary, on a new branch of its history. With a data folder this blocks
    /// for a sync. On a primary it does nothing.
    pub fn promote(&self) -> Result<()> {
        reentry::waking_afterwards(|| {
            self.run_any(|locked| {
                let journal = &locked.engine().journal;
                if journal.is_replica() {
                    journal.fork_history()?;
                    locked.sweep_everything();
                    journal.set_role(false);
                }
                Ok(())
            })
        })
    }

    /// Whether it refuses writes in order to follow a primary.
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.engine().journal.is_replica()
    }

    /// Its history and its [offset](Self::offset).
    pub fn standing(&self) -> Result<Standing> {
        self.run_any(|locked| Ok(locked.engine().journal.standing()))
    }

    /// The bytes of all its records so far. In memory, only those written while it keeps a backlog
    /// count. It never blocks.
    pub fn offset(&self) -> u64 {
        self.engine().journal.position()
    }

    /// Gives the attached replicas an [`Update::Message`], after the writes so far and those of the
    /// open transaction. It is not stored, and is made only if there may be a replica.
    #[inline]
    pub fn relay(&self, message: impl FnOnce() -> Bytes) {
        let hub = self.engine().journal.hub();
        if hub.is_on() {
            let (hub, message) = (Arc::clone(hub), message());
            reentry::when_unlocked(move || hub.relay(&message));
        }
    }
}
