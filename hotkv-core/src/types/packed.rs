//! A few short byte strings in one allocation: the small form of hashes and sets.

use std::iter;
use std::ops::Range;

use triomphe::Arc;

use super::compact::is_same;
use super::frames::{self, Frames};
use super::shared::{Niche, make_mut};

/// The most fields or members that are packed. It bounds the cost of a search.
pub(super) const MAX_ENTRIES: usize = 128;
/// Longer strings are kept apart, so that changing their neighbours does not move them.
const MAX_STRING: usize = 1024;
/// Enough for a hash with as many entries as allowed, and 64 bytes to each field and value.
const MAX_BYTES: usize = MAX_ENTRIES * 2 * frames::size(64);

/// Strings in the order they were added. They are addressed by ranges of bytes, called spans.
#[derive(Clone, Default)]
#[repr(C)]
pub(super) struct Packed {
    buffer: Option<Arc<[u8]>>,
    used: u16,
    /// How many entries there are. An entry is one string in a set and two in a hash.
    len: u16,
    _niche: Niche,
}

impl Packed {
    pub(super) fn len(&self) -> usize {
        usize::from(self.len)
    }

    pub(super) fn footprint(&self) -> usize {
        self.buffer.as_ref().map_or(0, |buffer| size_of::<usize>() + buffer.len())
    }

    #[inline]
    pub(super) fn iter(&self) -> Frames<'_> {
        Frames(self.buffer.as_ref().map_or(&[], |buffer| &buffer[..usize::from(self.used)]))
    }

    /// Finds the entry of `N` strings that starts with `name`. Returns its span and last string.
    #[inline]
    pub(super) fn find<const N: usize>(&self, name: &[u8]) -> Option<(Range<usize>, &[u8])> {
        let mut rest = self.iter();
        let offset = |rest: &Frames<'_>| usize::from(self.used) - rest.0.len();
        loop {
            let start = offset(&rest);
            let first = rest.next()?;
            let last = (1..N).try_fold(first, |_, _| rest.next())?;
            if is_same(first, name) {
                return Some((start..offset(&rest), last));
            }
        }
    }

    /// Appends an entry. Returns false, having changed nothing, if it does not fit.
    pub(super) fn push(&mut self, entry: &[&[u8]]) -> bool {
        let end = usize::from(self.used);
        let pushed = self.len() < MAX_ENTRIES && self.replace(end..end, entry);
        self.len += u16::from(pushed);
        pushed
    }

    pub(super) fn remove(&mut self, span: Range<usize>) {
        self.replace(span, &[]);
        self.len -= 1;
    }

    /// Puts `entry` in place of `span`. Returns false, having changed nothing, if it does not fit.
    pub(super) fn replace(&mut self, span: Range<usize>, entry: &[&[u8]]) -> bool {
        let size: usize = entry.iter().map(|text| frames::size(text.len())).sum();
        let old_used = usize::from(self.used);
        let used = old_used - span.len() + size;
        if used > MAX_BYTES || entry.iter().any(|text| text.len() > MAX_STRING) {
            return false;
        }
        if used > self.capacity() {
            self.reallocate(used);
        }
        let buffer = self.buffer.as_mut().map(make_mut).unwrap_or_default();
        if size != span.len() {
            buffer.copy_within(span.end..old_used, span.start + size);
        }
        entry.iter().fold(span.start, |start, text| {
            let end = start + frames::size(text.len());
            frames::write(&mut buffer[start..end], text);
            end
        });
        self.used = used as u16;
        if self.capacity() > 4 * used + 64 {
            self.reallocate(used);
        }
        true
    }

    fn capacity(&self) -> usize {
        self.buffer.as_ref().map_or(0, |buffer| buffer.len())
    }

    /// Moves the strings to a buffer that is somewhat larger than `needed`.
    fn reallocate(&mut self, needed: usize) {
        let mut buffer =
            iter::repeat_n(0, (needed + needed / 4 + 1).next_multiple_of(16)).collect();
        make_mut(&mut buffer)[..usize::from(self.used)].copy_from_slice(self.iter().0);
        self.buffer = Some(buffer);
    }
}
