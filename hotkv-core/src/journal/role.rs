//! The journal's part in replication: its role, its history and its backlog.
//!
//! The role and the history change only under the gate.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::Journal;
use crate::Result;
use crate::log::{Level, Mark};
use crate::replication::{History, Hub, Progress, Standing};

/// The feeds end with this, and their replicas learn the new history by asking again.
const NEW_HISTORY: crate::Error = crate::Error::Replication("the history has changed");

impl Journal {
    #[inline]
    pub(crate) fn hub(&self) -> &Arc<Hub> {
        &self.hub
    }

    #[inline]
    pub(crate) fn is_replica(&self) -> bool {
        self.is_replica.load(Relaxed)
    }

    /// How often a role has been set.
    pub(crate) fn term(&self) -> u64 {
        self.term.load(SeqCst)
    }

    /// Returns the new term. If the role differs, every shard must be locked.
    pub(crate) fn set_role(&self, is_replica: bool) -> u64 {
        self.is_replica.store(is_replica, Relaxed);
        self.review();
        self.term.fetch_add(1, SeqCst) + 1
    }

    pub(crate) fn standing(&self) -> Standing {
        Standing { history: self.history.lock().clone(), offset: self.position() }
    }

    /// Where the history stands. It is exact while every shard is locked.
    pub(crate) fn mark(&self) -> Mark {
        // Data that has changed without records follows from no history.
        if self.has_records() { mark_of(&self.standing()) } else { Mark::default() }
    }

    pub(crate) fn progress(&self) -> Progress {
        match self.log() {
            None => Progress { applied: self.position(), synced: None },
            Some(log) => Progress {
                applied: log.reached(log.mode().promise()),
                synced: Some(log.reached(Level::Synced)),
            },
        }
    }

    /// Blocks until a new history is stored.
    pub(crate) fn set_history(&self, history: History) -> Result<()> {
        if *self.history.lock() != history {
            self.log().map_or(Ok(()), |log| log.set_history(history.to_string().into()))?;
            self.hub.fail_readers(&NEW_HISTORY);
            *self.history.lock() = history;
        }
        Ok(())
    }

    /// Names the records, the first time that anybody else is to get them.
    pub(crate) fn ensure_history(&self) -> Result<()> {
        let Standing { history, offset } = self.standing();
        history.id().map_or_else(|| self.set_history(history.forked_at(offset)), |_| Ok(()))
    }

    /// Puts the next records on a branch of their own. None may be appended meanwhile.
    pub(crate) fn fork_history(&self) -> Result<()> {
        let Standing { history, offset } = self.standing();
        history.id().map_or(Ok(()), |_| self.set_history(history.forked_at(offset)))
    }

    /// Goes on from a snapshot that the log has stored. Every shard must be locked.
    pub(crate) fn restart_at(&self, standing: Standing) {
        self.hub.fail_readers(&NEW_HISTORY);
        self.hub.reset(standing.offset, true);
        self.review();
        *self.history.lock() = standing.history;
    }

    /// Every shard must be locked.
    pub(crate) fn keep_backlog(&self) {
        if !self.hub.is_on() {
            self.hub.reset(self.position(), true);
            self.review();
        }
    }

    /// Every shard must be locked.
    pub(crate) fn release_backlog(&self) {
        if self.hub.is_on() {
            // In memory, one byte that no replica has stands for all the unrecorded writes.
            self.hub.reset(self.position() + 1, false);
            self.review();
        }
    }
}

pub(crate) fn mark_of(standing: &Standing) -> Mark {
    Mark { position: standing.offset, history: standing.history.to_string().into() }
}
