//! The latest records, held once however many feeds have yet to read them.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::journal::Position;

/// A replica applies a chunk in one step, so this bounds how long its readers wait.
const CHUNK: usize = 64 * 1024;

#[derive(Default)]
pub(super) struct Backlog {
    /// Whole records, each run with the position of its end.
    chunks: VecDeque<(Position, Bytes)>,
    /// The records after those.
    tail: Vec<u8>,
    start: Position,
    end: Position,
}

impl Backlog {
    pub(super) fn starting_at(position: Position) -> Self {
        Self { start: position, end: position, ..Self::default() }
    }

    pub(super) fn start(&self) -> Position {
        self.start
    }

    pub(super) fn end(&self) -> Position {
        self.end
    }

    /// Returns whether that began a new chunk.
    #[inline]
    pub(super) fn push(&mut self, records: &[u8]) -> bool {
        let is_full = self.tail.len() + records.len() > CHUNK;
        if is_full {
            self.seal();
        }
        self.tail.extend_from_slice(records);
        self.end += records.len() as u64;
        if records.len() > CHUNK {
            self.seal();
        }
        is_full
    }

    #[cold]
    fn seal(&mut self) {
        if !self.tail.is_empty() {
            let mut chunk = std::mem::replace(&mut self.tail, Vec::with_capacity(CHUNK));
            if chunk.len() < CHUNK / 2 {
                chunk.shrink_to_fit();
            }
            self.chunks.push_back((self.end, chunk.into()));
        }
    }

    /// The records from `position`, which it must hold, to the end of their chunk.
    pub(super) fn read(&self, position: Position) -> Bytes {
        match self.chunks.get(self.chunks.partition_point(|(end, _)| *end <= position)) {
            Some((end, chunk)) => chunk.slice(chunk.len() - (end - position) as usize..),
            None => Bytes::copy_from_slice(
                &self.tail[self.tail.len() - (self.end - position) as usize..],
            ),
        }
    }

    /// Drops the chunks that end by `position`.
    pub(super) fn forget_until(&mut self, position: Position) {
        while let Some((end, _)) = self.chunks.pop_front_if(|(end, _)| *end <= position) {
            self.start = end;
        }
    }
}
