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
/// An announced length is trusted up to this many times what has arrived.
const TRUST: usize = 32;

#[derive(Default)]
pub(super) struct Input {
    bytes: Vec<u8>,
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
        self.bytes.shrink_to(BATCH_CAPACITY);
    }

    /// Makes room at once for a long request, which doubling would copy again and again.
    pub(super) fn expect(&mut self, length: impl FnOnce(&[u8]) -> Option<usize>) {
        let arrived = self.unread().len();
        if self.was_filled
            && arrived >= BATCH_CAPACITY / 2
            && let Some(length) = length(self.unread())
        {
            let missing = length.min(arrived.saturating_mul(TRUST)).saturating_sub(arrived);
            self.bytes.drain(..std::mem::take(&mut self.start));
            // Whatever follows the argument should fit too.
            self.bytes.reserve(missing + INITIAL_CAPACITY);
        }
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

    /// Doubles a buffer that is full.
    fn make_room(&mut self) {
        // Moving no more than was consumed keeps the total work linear.
        if self.start > 0 && self.start >= self.unread().len() {
            self.bytes.drain(..std::mem::take(&mut self.start));
            self.bytes.shrink_to(BATCH_CAPACITY.max(self.bytes.len() * 2));
        }
        let (length, capacity) = (self.bytes.len(), self.bytes.capacity());
        let takes_too_little = std::mem::take(&mut self.was_filled) && capacity < BATCH_CAPACITY;
        if length == capacity || takes_too_little {
            self.bytes.reserve_exact((capacity * 2).max(INITIAL_CAPACITY) - length);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_announced_length_gets_room_only_in_proportion_to_what_has_arrived() {
        let room = |arrived, announced| {
            let mut input = Input { bytes: vec![0; arrived], start: 0, was_filled: true };
            input.expect(|_| Some(announced));
            input.bytes.capacity()
        };
        assert_eq!(room(INITIAL_CAPACITY, 1 << 20), INITIAL_CAPACITY);
        assert!(room(BATCH_CAPACITY, 1 << 20) > 1 << 20);
        assert!(room(BATCH_CAPACITY, 512 << 20) < 4 << 20);
    }
}
