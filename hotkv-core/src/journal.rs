//! Where the record of each operation goes, and how far the records have got.

use std::task::{Poll, Waker};

use crate::Result;

/// A place in the history: the number of record bytes up to it.
pub(crate) type Position = u64;

/// What an operation depends on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stamp {
    /// The end of its own record, or 0 if it changed nothing.
    pub(crate) wrote: Position,
    /// The end of the last record whose effects it may have seen, its own included.
    pub(crate) saw: Position,
}

#[derive(Default)]
pub(crate) struct Journal {}

impl Journal {
    /// Whether anything reads records. Changes only while every shard is locked.
    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        false
    }

    /// Whether results must wait for a disk.
    #[inline]
    pub(crate) fn is_durable(&self) -> bool {
        false
    }

    /// Fails when the data must not change.
    #[inline]
    pub(crate) fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Called under the locks of every shard that `record` changed.
    pub(crate) fn append(&self, _record: &[u8]) -> Position {
        0
    }

    /// Blocks until `position` is as durable as the mode promises.
    #[inline]
    pub(crate) fn reach(&self, _position: Position) -> Result<()> {
        Ok(())
    }

    /// Like [`Self::reach`], without blocking.
    pub(crate) fn poll_reach(
        &self,
        _position: Position,
        _waker: Option<&Waker>,
    ) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    pub(crate) fn close(&self) -> Result<()> {
        Ok(())
    }
}
