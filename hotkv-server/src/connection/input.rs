//! The bytes that a client has sent and that have yet to run.

use std::io;
use std::pin::pin;
use std::task::{Context, Poll, ready};

use tokio::io::AsyncReadExt;

use super::Socket;

/// Most connections are workers with one short command at a time, and there may be thousands.
const INITIAL_CAPACITY: usize = 1024;
/// A buffer grows this far to take a pipeline in one read, and further only for one long request.
const BATCH_CAPACITY: usize = 64 * 1024;

#[derive(Default)]
pub(super) struct Input {
    pub(super) bytes: Vec<u8>,
    /// Where the first request that has not run begins.
    start: usize,
    /// Whether the last read used all the room, so that more is probably waiting.
    was_filled: bool,
}

impl Input {
    #[inline]
    pub(super) fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub(super) fn was_filled(&self) -> bool {
        self.was_filled
    }

    pub(super) fn consume(&mut self, count: usize) {
        self.start += count;
        if self.start == self.bytes.len() {
            self.clear();
        }
    }

    pub(super) fn clear(&mut self) {
        self.start = 0;
        self.bytes.clear();
    }

    /// Reads once. A count of 0 means that the client has closed its side.
    pub(super) fn poll_fill(
        &mut self,
        task: &mut Context,
        socket: &mut Socket,
    ) -> Poll<io::Result<usize>> {
        self.make_room();
        let count = ready!(pin!(socket.read_buf(&mut self.bytes)).poll(task))?;
        self.was_filled = self.bytes.len() == self.bytes.capacity();
        Poll::Ready(Ok(count))
    }

    /// The buffer grows only by doubling what has really arrived.
    fn make_room(&mut self) {
        // Moving no more than was consumed keeps the total work linear.
        if self.start > 0 && self.start >= self.unread().len() {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        let (length, capacity) = (self.bytes.len(), self.bytes.capacity());
        let takes_too_little = std::mem::take(&mut self.was_filled) && capacity < BATCH_CAPACITY;
        if length == capacity || takes_too_little {
            self.bytes.reserve_exact((capacity * 2).max(INITIAL_CAPACITY) - length);
        }
    }
}
