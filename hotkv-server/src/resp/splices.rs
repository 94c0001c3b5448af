//! Large values that belong in a buffer of replies, and are sent from where they are.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};

/// Below this size, a copy costs less than a write of its own.
pub(super) const WORTH_SPLICING: usize = 256 * 1024;

#[derive(Debug, Default)]
pub(crate) struct Splices {
    /// Each with its position in the buffer, which is never the start or the end of a reply.
    values: VecDeque<(usize, Bytes)>,
    bytes: usize,
}

impl Splices {
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn push(&mut self, position: usize, value: Bytes) {
        self.bytes += value.len();
        self.values.push_back((position, value));
    }

    /// The position of the first value, and what is left of it.
    #[inline]
    pub(crate) fn first(&self) -> Option<(usize, &[u8])> {
        self.values.front().map(|(position, value)| (*position, &**value))
    }

    /// Notes that `count` bytes of the first value have been sent.
    pub(crate) fn advance(&mut self, count: usize) {
        self.bytes -= count;
        self.values.pop_front_if(|(_, value)| {
            value.advance(count);
            value.is_empty()
        });
    }

    pub(crate) fn drop_after(&mut self, position: usize) {
        while let Some((_, value)) = self.values.pop_back_if(|(at, _)| *at > position) {
            self.bytes -= value.len();
        }
    }

    /// Notes that the buffer has lost its first `count` bytes.
    #[inline]
    pub(crate) fn shift(&mut self, count: usize) {
        self.values.iter_mut().for_each(|(position, _)| *position -= count);
    }
}
