//! A run of neighbouring entries, packed into one buffer.
//!
//! The buffer starts with the field names of the block's first entry. Each entry is then:
//!
//! | Part | Content |
//! |---|---|
//! | varint | milliseconds since the block's base id |
//! | varint | sequence number, less the base's if the milliseconds are the same |
//! | varint | twice the length of the values, plus one if the entry has names of its own |
//! | varint, bytes | those names, if any |
//! | bytes | the values |

use std::ops::Range;

use bytes::Bytes;
use triomphe::Arc;

use super::fields::{Fields, Packed};
use super::tree::Item;
use super::{StreamId, varint};
use crate::types::shared::edit;

/// The limits of a block decide how far an approximate trim goes. The first is Redis's default.
pub(crate) const BLOCK_ENTRIES: usize = 100;
/// Holds about as many entries as Redis's 4 KiB, since they take less here.
const BLOCK_BYTES: usize = 3584;

/// The most that an entry's four varints can take.
const MAX_HEADER: usize = 40;

#[derive(Clone)]
pub(crate) struct Block {
    /// The id of the first entry ever added, even if it has been removed.
    base: StreamId,
    /// Copies of the body's figures, so that a long trim need not fetch every body.
    len: usize,
    footprint: usize,
    body: Arc<Body>,
}

#[derive(Clone)]
struct Body {
    bytes: Vec<u8>,
    /// Where each entry starts, counted from the end of the shared names.
    starts: Vec<u16>,
    names_len: usize,
    /// The id of the last entry added, even if it has been removed.
    newest: StreamId,
    /// Entries ever added: removing some does not make room for more.
    added: u16,
    /// Removed entries whose bytes are still in the buffer.
    holes: u16,
}

/// The pairs of an entry, where they are.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub(crate) packed: Packed<'a>,
    body: &'a Arc<Body>,
}

impl Stored<'_> {
    /// An entry that is too large for a block has one to itself, which is shared and not copied.
    #[inline]
    pub(crate) fn to_fields(self) -> Fields {
        struct Shared(Arc<Body>);

        impl AsRef<[u8]> for Shared {
            fn as_ref(&self) -> &[u8] {
                &self.0.bytes
            }
        }

        if self.packed.len() <= BLOCK_BYTES {
            return self.packed.to_fields();
        }
        self.packed.held_by(Bytes::from_owner(Shared(Arc::clone(self.body))))
    }
}

impl Item for Block {
    type Key = StreamId;

    fn key(&self) -> &StreamId {
        &self.base
    }
}

impl Block {
    /// A block of one entry. It reserves as much as the `previous` one came to need.
    pub(super) fn new(id: StreamId, fields: Packed<'_>, previous: Option<&Self>) -> Self {
        let (bytes, entries) =
            previous.map_or((0, 1), |block| (block.body.bytes.len(), block.len()));
        let mut body = Body {
            bytes: Vec::with_capacity(bytes.min(BLOCK_BYTES).max(fields.len() + MAX_HEADER)),
            starts: Vec::with_capacity(entries),
            names_len: fields.names.len(),
            newest: id,
            added: 0,
            holes: 0,
        };
        body.bytes.extend_from_slice(fields.names);
        body.push(id, id, fields);
        Self { base: id, len: 1, footprint: body.footprint(), body: Arc::new(body) }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// No entry of this block has a greater id.
    pub(crate) fn newest(&self) -> StreamId {
        self.body.newest
    }

    pub(super) fn footprint(&self) -> usize {
        self.footprint
    }

    /// Adds an entry with a greater id than all the others. If it does not fit, the block gives
    /// up its spare capacity instead and the result is `false`.
    pub(super) fn append(&mut self, id: StreamId, fields: Packed<'_>) -> bool {
        let needed = self.body.bytes.len() + fields.len() + MAX_HEADER;
        if needed > BLOCK_BYTES || usize::from(self.body.added) >= BLOCK_ENTRIES {
            if let Some(body) = Arc::get_mut(&mut self.body) {
                body.bytes.shrink_to_fit();
                body.starts.shrink_to_fit();
                self.footprint = body.footprint();
            }
            return false;
        }
        let body = edit(&mut self.body);
        if needed > body.bytes.capacity() {
            body.bytes
                .reserve_exact(needed.next_power_of_two().min(BLOCK_BYTES) - body.bytes.len());
        }
        body.push(self.base, id, fields);
        (self.len, self.footprint) = (body.starts.len(), body.footprint());
        true
    }

    pub(crate) fn id(&self, index: usize) -> StreamId {
        self.body.read_id(self.base, self.body.starts[index]).0
    }

    pub(super) fn entry(&self, index: usize) -> (StreamId, Stored<'_>) {
        let (id, mut rest) = self.body.read_id(self.base, self.body.starts[index]);
        let header = varint::read(&mut rest) as usize;
        let mut names = &self.body.bytes[..self.body.names_len];
        if header & 1 == 1 {
            let len = varint::read(&mut rest) as usize;
            (names, rest) = rest.split_at(len);
        }
        (id, Stored { packed: Packed { names, values: &rest[..header >> 1] }, body: &self.body })
    }

    /// The number of entries whose id is at most `id`.
    pub(super) fn count_through(&self, id: StreamId) -> usize {
        let is_within = |start: &u16| self.body.read_id(self.base, *start).0 <= id;
        // A reader that keeps up asks for what follows the last entry, or the one before.
        match self.body.starts.as_slice() {
            _ if id >= self.body.newest => self.len(),
            [.., before, last] if is_within(before) => self.len() - usize::from(!is_within(last)),
            starts => starts.partition_point(is_within),
        }
    }

    pub(super) fn position(&self, id: StreamId) -> Option<usize> {
        self.count_through(id).checked_sub(1).filter(|&index| self.id(index) == id)
    }

    /// Removes some of the entries, but not all.
    pub(super) fn remove(&mut self, indexes: Range<usize>) {
        let body = edit(&mut self.body);
        body.holes += body.starts.drain(indexes).len() as u16;
        self.len = body.starts.len();
        if usize::from(body.holes) > 3 * self.len {
            self.repack();
        }
        self.footprint = self.body.footprint();
    }

    /// Frees the bytes of removed entries, so that a few stragglers do not hold a whole block.
    fn repack(&mut self) {
        let bytes = self.body.bytes[..self.body.names_len].to_vec();
        let mut body = Body { bytes, starts: Vec::new(), added: 0, holes: 0, ..*self.body };
        for (id, fields) in (0..self.len()).map(|index| self.entry(index)) {
            body.push(self.base, id, fields.packed);
        }
        body.bytes.shrink_to_fit();
        (body.newest, body.added) = (self.body.newest, self.body.added);
        self.body = Arc::new(body);
    }
}

impl Body {
    fn footprint(&self) -> usize {
        size_of::<(usize, Self)>() + self.bytes.capacity() + 2 * self.starts.capacity()
    }

    fn push(&mut self, base: StreamId, id: StreamId, fields: Packed<'_>) {
        // Only a block's first entry can be longer than `BLOCK_BYTES`, and it starts at zero.
        self.starts.push((self.bytes.len() - self.names_len) as u16);
        let has_own_names = fields.names != &self.bytes[..self.names_len];
        self.push_number(id.ms - base.ms);
        self.push_number(if id.ms == base.ms { id.seq - base.seq } else { id.seq });
        self.push_number((fields.values.len() as u64) << 1 | u64::from(has_own_names));
        if has_own_names {
            self.push_number(fields.names.len() as u64);
            self.bytes.extend_from_slice(fields.names);
        }
        self.bytes.extend_from_slice(fields.values);
        self.newest = id;
        self.added += 1;
    }

    fn push_number(&mut self, number: u64) {
        varint::write(number, |byte| self.bytes.push(byte));
    }

    /// The id of the entry at `start`, and the bytes that follow it.
    fn read_id(&self, base: StreamId, start: u16) -> (StreamId, &[u8]) {
        let mut rest = &self.bytes[self.names_len + usize::from(start)..];
        let (ms, seq) = (varint::read(&mut rest), varint::read(&mut rest));
        (StreamId::new(base.ms + ms, if ms == 0 { base.seq + seq } else { seq }), rest)
    }
}
