//! A growable array in copy-on-write chunks.

use std::iter;
use std::ops::{Index, IndexMut};

use triomphe::Arc;

use crate::types::shared::{OVERHEAD, PIECE_BYTES, make_mut, prefetch};

const CHUNK_BYTES: usize = PIECE_BYTES - OVERHEAD;
/// The first chunk starts with this many slots and doubles until it is as long as the others.
const MIN_SLOTS: usize = 4;
const IN_BOUNDS: &str = "every slot below the length is filled";

/// A dense array whose clones share their chunks.
#[derive(Clone)]
pub(crate) struct Items<T> {
    /// The slots from `len` on are `None`.
    chunks: Vec<Arc<[Option<T>]>>,
    len: usize,
    /// The number of slots in all chunks.
    capacity: usize,
}

impl<T> Items<T> {
    const CHUNK_SLOTS: usize = CHUNK_BYTES / size_of::<Option<T>>();

    pub(super) const fn new() -> Self {
        const { assert!(Self::CHUNK_SLOTS >= MIN_SLOTS) };
        Self { chunks: Vec::new(), len: 0, capacity: 0 }
    }

    /// The chunk and the slot in it. Most tables have one chunk, and need not wait for a division.
    #[inline(always)]
    fn place_of(position: usize) -> (usize, usize) {
        if position < Self::CHUNK_SLOTS {
            return (0, position);
        }
        std::hint::cold_path();
        (position / Self::CHUNK_SLOTS, position % Self::CHUNK_SLOTS)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator + Clone {
        (0..self.len).map(|position| &self[position])
    }

    #[inline]
    pub(super) fn prefetch(&self, position: usize) {
        let (chunk, slot) = Self::place_of(position);
        if let Some(chunk) = self.chunks.get(chunk) {
            prefetch(chunk, slot);
        }
    }

    pub(super) fn footprint(&self) -> usize {
        self.capacity * size_of::<Option<T>>()
            + self.chunks.len() * size_of::<usize>()
            + self.chunks.capacity() * size_of::<Arc<[Option<T>]>>()
    }
}

impl<T: Clone> Items<T> {
    #[inline(always)]
    pub(super) fn push(&mut self, item: T) {
        if self.len == self.capacity {
            self.grow();
        }
        // The slot is empty, and saying so lets the compiler build the item in it.
        std::mem::forget(self.slot_mut(self.len).replace(item));
        self.len += 1;
    }

    #[inline(always)]
    pub(super) fn swap_remove(&mut self, position: usize) {
        self.len -= 1;
        let last = if position == self.len { None } else { self.slot_mut(self.len).take() };
        *self.slot_mut(position) = last;
        // The slack keeps a length that hovers around a boundary from allocating each time.
        let slack = (3 * self.len + 2 * MIN_SLOTS).min(Self::CHUNK_SLOTS * 3 / 2);
        if self.capacity > self.len + slack {
            self.shrink();
        }
    }

    #[inline(always)]
    fn slot_mut(&mut self, position: usize) -> &mut Option<T> {
        let (chunk, slot) = Self::place_of(position);
        &mut make_mut(&mut self.chunks[chunk])[slot]
    }

    #[cold]
    fn grow(&mut self) {
        let slots = match self.len {
            0 => MIN_SLOTS,
            len if len >= Self::CHUNK_SLOTS => Self::CHUNK_SLOTS,
            len => return self.resize_first((2 * len).min(Self::CHUNK_SLOTS)),
        };
        self.chunks.push(iter::repeat_n(None, slots).collect());
        self.capacity += slots;
    }

    #[cold]
    fn shrink(&mut self) {
        if self.chunks.len() == 1 {
            return self.resize_first((2 * self.len).max(MIN_SLOTS));
        }
        self.chunks.pop();
        self.capacity -= Self::CHUNK_SLOTS;
        if self.chunks.capacity() > 4 * self.chunks.len() {
            self.chunks.shrink_to(2 * self.chunks.len());
        }
    }

    fn resize_first(&mut self, slots: usize) {
        let old = make_mut(&mut self.chunks[0]);
        self.chunks[0] = (0..slots).map(|slot| old.get_mut(slot).and_then(Option::take)).collect();
        self.capacity = slots;
    }
}

impl<T: Clone> FromIterator<T> for Items<T> {
    fn from_iter<I: IntoIterator<Item = T>>(source: I) -> Self {
        let mut items = Self::new();
        source.into_iter().for_each(|item| items.push(item));
        items
    }
}

impl<T> Index<usize> for Items<T> {
    type Output = T;

    #[inline]
    fn index(&self, position: usize) -> &T {
        let (chunk, slot) = Self::place_of(position);
        self.chunks[chunk][slot].as_ref().expect(IN_BOUNDS)
    }
}

impl<T: Clone> IndexMut<usize> for Items<T> {
    #[inline]
    fn index_mut(&mut self, position: usize) -> &mut T {
        self.slot_mut(position).as_mut().expect(IN_BOUNDS)
    }
}
