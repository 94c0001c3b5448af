//! A run of small list elements in one allocation, with room to grow at both ends.

use std::iter;
use std::ops::Range;

use bytes::Bytes;
use triomphe::Arc;

use crate::End;
use crate::types::frames::{self, Frames};
use crate::types::shared::{Niche, OVERHEAD, PIECE_BYTES, make_mut};

/// The longest element that is packed into a chunk.
pub(super) const MAX_ELEMENT: usize = 4096;
/// How large a chunk grows for the shortest elements.
pub(super) const FULL_SIZE: usize = PIECE_BYTES - OVERHEAD;
/// Below this size, giving memory back is not worth an allocation.
const TRIM_SIZE: usize = 1024;

#[derive(Clone)]
#[repr(C)]
pub(super) struct Chunk {
    /// Holds `len` frames in `start..end`. The bounds are not shared, so a pop never copies.
    buffer: Arc<[u8]>,
    start: u16,
    end: u16,
    len: u16,
    _niche: Niche,
}

/// The size that a chunk may reach to take a frame of `size` bytes. Short elements get a small
/// one, which bounds the walk to one of them. Long ones get a large one, which bounds the share of
/// it that none of them fits into.
fn size_limit(size: usize) -> usize {
    match size {
        ..48 => FULL_SIZE,
        48..=256 => 16 * 1024 - OVERHEAD,
        _ => 32 * 1024 - OVERHEAD,
    }
}

impl Chunk {
    /// An empty chunk with all of its room at `end`.
    fn with_room(end: End, capacity: usize) -> Self {
        let buffer = iter::repeat_n(0, capacity).collect();
        let mut chunk = Self { buffer, start: 0, end: 0, len: 0, _niche: Niche::default() };
        chunk.clear(end);
        chunk
    }

    /// A chunk just large enough for `element`.
    #[inline(always)]
    pub(super) fn of(element: &[u8]) -> Self {
        let size = frames::size(element.len());
        let mut buffer = iter::repeat_n(0, size).collect();
        frames::write(make_mut(&mut buffer), element);
        Self { buffer, start: 0, end: size as u16, len: 1, _niche: Niche::default() }
    }

    /// A chunk of full size that starts with `element` and grows towards `end`.
    pub(super) fn full_size(end: End, element: &[u8], spare: Option<Self>) -> Self {
        let size = frames::size(element.len());
        let capacity = size_limit(size);
        let spare = spare.filter(|spare| spare.capacity() >= capacity && spare.buffer.is_unique());
        let mut chunk = spare.unwrap_or_else(|| Self::with_room(end, capacity));
        chunk.clear(end);
        chunk.write(end, element, size);
        chunk
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        usize::from(self.len)
    }

    /// The bytes that the elements take.
    #[inline]
    pub(super) fn used(&self) -> usize {
        usize::from(self.end - self.start)
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.buffer.len()
    }

    #[inline]
    pub(super) fn footprint(&self) -> usize {
        size_of::<usize>() + self.capacity()
    }

    #[inline]
    pub(super) fn iter(&self) -> Frames<'_> {
        Frames(&self.buffer[self.span()])
    }

    #[inline(always)]
    pub(super) fn peek(&self, end: End) -> Option<&[u8]> {
        next_from(end, &mut self.iter())
    }

    /// Appends the elements in `range` to `out`. They share one allocation.
    pub(super) fn copy_range(&self, range: Range<usize>, out: &mut Vec<Bytes>) {
        let span = self.offset_of(range.start)..self.offset_of(range.end);
        let copy = Bytes::copy_from_slice(&self.buffer[span]);
        out.extend(Frames(&copy).map(|element| copy.slice_ref(element)));
    }

    /// Adds `element` if there is room for it as things lie.
    #[inline(always)]
    pub(super) fn push_in_place(&mut self, end: End, element: &[u8]) -> bool {
        let size = frames::size(element.len());
        if self.len == 0 {
            self.clear(end);
        }
        let fits = element.len() <= MAX_ELEMENT && size <= self.room(end);
        if fits {
            self.write(end, element, size);
        }
        fits
    }

    /// Adds `element`, making room if need be. Returns false if it belongs in another chunk.
    pub(super) fn push(&mut self, end: End, element: &[u8]) -> bool {
        self.reserve(end, element) && self.push_in_place(end, element)
    }

    /// Like `push`, at any index up to the length.
    pub(super) fn insert(&mut self, index: usize, element: &[u8]) -> bool {
        let size = frames::size(element.len());
        let side = if self.room(End::Left) >= size { End::Left } else { End::Right };
        if !self.reserve(side, element) {
            return false;
        }
        let (Range { start, end }, mut offset) = (self.span(), self.offset_of(index));
        let buffer = make_mut(&mut self.buffer);
        if side == End::Left {
            buffer.copy_within(start..offset, start - size);
            offset -= size;
            self.start -= size as u16;
        } else {
            buffer.copy_within(offset..end, offset + size);
            self.end += size as u16;
        }
        frames::write(&mut buffer[offset..offset + size], element);
        self.len += 1;
        true
    }

    /// Replaces the element at `index` if the new one has the same length.
    pub(super) fn overwrite(&mut self, index: usize, element: &[u8]) -> bool {
        let frame = self.frame_of(index);
        let fits = frame.len() == frames::size(element.len());
        if fits {
            frames::write(&mut make_mut(&mut self.buffer)[frame], element);
        }
        fits
    }

    /// Removes the element at `end` and returns it.
    #[inline(always)]
    pub(super) fn pop(&mut self, end: End) -> Option<&[u8]> {
        let element = next_from(end, &mut Frames(&self.buffer[self.span()]))?;
        let size = frames::size(element.len()) as u16;
        match end {
            End::Left => self.start += size,
            End::Right => self.end -= size,
        }
        self.len -= 1;
        Some(element)
    }

    pub(super) fn discard(&mut self, end: End, count: usize) {
        for _ in 0..count.min(self.len()) {
            self.pop(end);
        }
    }

    pub(super) fn remove(&mut self, index: usize) {
        self.cut(self.frame_of(index));
    }

    /// Removes up to `limit` elements equal to `element`, and returns how many there were.
    pub(super) fn remove_matching(&mut self, from: End, element: &[u8], limit: usize) -> usize {
        let size = frames::size(element.len());
        let mut unseen = self.used();
        for removed in 0..limit {
            let Range { start, end } = self.span();
            let mut rest = Frames(match from {
                End::Left => &self.buffer[end - unseen..end],
                End::Right => &self.buffer[start..start + unseen],
            });
            if !iter::from_fn(|| next_from(from, &mut rest)).any(|found| found == element) {
                return removed;
            }
            unseen = rest.0.len();
            let offset = if from == End::Left { end - unseen - size } else { start + unseen };
            self.cut(offset..offset + size);
        }
        limit
    }

    /// Moves the elements from `index` on into a new chunk.
    pub(super) fn split_off(&mut self, index: usize) -> Self {
        let offset = self.offset_of(index) as u16;
        let mut right = Self { start: offset, len: self.len - index as u16, ..self.clone() };
        right.reallocate(right.used(), 0);
        (self.end, self.len) = (offset, index as u16);
        right
    }

    /// Whether the chunk is too small for `trim` ever to shrink it.
    #[inline]
    pub(super) fn is_tiny(&self) -> bool {
        self.capacity() <= TRIM_SIZE
    }

    /// Gives memory back if most of the chunk is unused.
    #[inline(always)]
    pub(super) fn trim(&mut self) {
        if !self.is_tiny() && self.used() < self.capacity() / 8 {
            self.reallocate(2 * self.used(), 0);
        }
    }

    #[inline]
    fn span(&self) -> Range<usize> {
        usize::from(self.start)..usize::from(self.end)
    }

    #[inline]
    fn room(&self, end: End) -> usize {
        match end {
            End::Left => usize::from(self.start),
            End::Right => self.capacity() - usize::from(self.end),
        }
    }

    #[inline]
    fn clear(&mut self, room_at: End) {
        let offset = if room_at == End::Left { self.capacity() as u16 } else { 0 };
        (self.start, self.end, self.len) = (offset, offset, 0);
    }

    /// Where the frame at `index` starts, found from the nearer end.
    fn offset_of(&self, index: usize) -> usize {
        let mut rest = self.iter();
        if index <= self.len() / 2 {
            rest.by_ref().take(index).for_each(drop);
            self.span().end - rest.0.len()
        } else {
            rest.by_ref().rev().take(self.len() - index).for_each(drop);
            self.span().start + rest.0.len()
        }
    }

    fn frame_of(&self, index: usize) -> Range<usize> {
        let start = self.offset_of(index);
        let element = Frames(&self.buffer[start..self.span().end]).next();
        start..start + frames::size(element.expect("the index is in range").len())
    }

    #[inline(always)]
    fn write(&mut self, end: End, element: &[u8], size: usize) {
        let offset = usize::from(match end {
            End::Left => {
                self.start -= size as u16;
                self.start
            }
            End::Right => {
                self.end += size as u16;
                self.end - size as u16
            }
        });
        frames::write(&mut make_mut(&mut self.buffer)[offset..offset + size], element);
        self.len += 1;
    }

    /// Removes one frame by moving the shorter side over it.
    fn cut(&mut self, frame: Range<usize>) {
        let Range { start, end } = self.span();
        let buffer = make_mut(&mut self.buffer);
        if frame.start - start <= end - frame.end {
            buffer.copy_within(start..frame.start, start + frame.len());
            self.start += frame.len() as u16;
        } else {
            buffer.copy_within(frame.end..end, frame.start);
            self.end -= frame.len() as u16;
        }
        self.len -= 1;
    }

    /// Makes room for `element` at `end`, unless the chunk is as good as full.
    fn reserve(&mut self, end: End, element: &[u8]) -> bool {
        if element.len() > MAX_ELEMENT {
            return false;
        }
        let size = frames::size(element.len());
        if size <= self.room(end) {
            return true;
        }
        // The elements move only if that leaves a quarter free, which pays for moving them.
        let needed = self.used() + size;
        let roomy = |capacity: usize| needed <= capacity - capacity / 4;
        let capacity = if roomy(self.capacity()) {
            self.capacity()
        } else {
            match (2 * needed).min(size_limit(size)) {
                grown if roomy(grown) => grown,
                _ => return false,
            }
        };
        // The other end gets some room too, in case pushes alternate.
        let behind = (capacity - needed) / 8;
        let start = if end == End::Right { behind } else { capacity - behind - self.used() };
        if capacity == self.capacity() {
            let span = self.span();
            make_mut(&mut self.buffer).copy_within(span, start);
            self.move_bounds(start);
        } else {
            self.reallocate(capacity, start);
        }
        true
    }

    #[cold]
    fn reallocate(&mut self, capacity: usize, start: usize) {
        let mut buffer = iter::repeat_n(0, capacity).collect();
        make_mut(&mut buffer)[start..start + self.used()].copy_from_slice(self.iter().0);
        self.buffer = buffer;
        self.move_bounds(start);
    }

    fn move_bounds(&mut self, start: usize) {
        (self.start, self.end) = (start as u16, (start + self.used()) as u16);
    }
}

#[inline(always)]
fn next_from<'a>(end: End, frames: &mut Frames<'a>) -> Option<&'a [u8]> {
    match end {
        End::Left => frames.next(),
        End::Right => frames.next_back(),
    }
}
