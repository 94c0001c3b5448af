//! The list: a deque of byte strings that takes the cheapest of three shapes.
//!
//! One short element is stored inline, a few kilobytes of them in a single chunk, and anything more
//! in a deque of chunks.
//!
//! The paths that push and pop within a chunk are forced inline: calls between the layers made up
//! a third to a half of their instructions.

mod chunk;
mod deque;

use std::ops::{Deref, Range};

use bytes::Bytes;
use triomphe::Arc;

use self::chunk::{Chunk, MAX_ELEMENT};
use self::deque::Deque;
use super::compact::Inline;
use crate::End;

/// Fewer elements than this are freed on the spot.
const WORTH_DETACHING: usize = 32;

/// A list. Clones share their memory until one of them writes.
///
/// An emptied list keeps a small buffer, so filling it again does not allocate.
#[derive(Clone, Default)]
pub(crate) struct List(Repr);

#[derive(Clone, Default)]
enum Repr {
    #[default]
    Empty,
    One(Inline),
    Short(Chunk),
    Long(Arc<Deque>),
}

const _: () = assert!(size_of::<List>() <= 24);

/// An element that has left its list. Unlike `Bytes`, a copy can be passed on in registers.
pub(crate) enum Element {
    Copied(Box<[u8]>),
    Shared(Box<Bytes>),
}

impl From<Element> for Bytes {
    #[inline(never)]
    fn from(element: Element) -> Self {
        match element {
            Element::Copied(copy) => copy.into(),
            Element::Shared(shared) => *shared,
        }
    }
}

impl Deref for Element {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Copied(copy) => copy,
            Self::Shared(shared) => shared,
        }
    }
}

impl List {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Repr::Empty => 0,
            Repr::One(_) => 1,
            Repr::Short(chunk) => chunk.len(),
            Repr::Long(deque) => deque.len(),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The heap bytes held.
    #[inline]
    pub(crate) fn footprint(&self) -> usize {
        match &self.0 {
            Repr::Empty | Repr::One(_) => 0,
            Repr::Short(chunk) => chunk.footprint(),
            Repr::Long(deque) => deque.footprint(),
        }
    }

    /// The elements from left to right.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
        let (one, short, long) = match &self.0 {
            Repr::Empty => (None, None, None),
            Repr::One(element) => (Some(&**element), None, None),
            Repr::Short(chunk) => (None, Some(chunk.iter()), None),
            Repr::Long(deque) => (None, None, Some(deque.iter())),
        };
        short.unwrap_or_default().chain(one).chain(long.into_iter().flatten())
    }

    #[inline]
    pub(crate) fn peek(&self, end: End) -> Option<&[u8]> {
        match &self.0 {
            Repr::Empty => None,
            Repr::One(element) => Some(element),
            Repr::Short(chunk) => chunk.peek(end),
            Repr::Long(deque) => deque.peek(end),
        }
    }

    /// The elements in `range`, as far as the list reaches.
    pub(crate) fn range(&self, range: Range<usize>) -> Vec<Bytes> {
        let range = range.start..range.end.min(self.len());
        let mut out = Vec::with_capacity(range.len());
        match &self.0 {
            _ if range.is_empty() => {}
            Repr::Empty | Repr::One(_) => out.extend(self.iter().map(Bytes::copy_from_slice)),
            Repr::Short(chunk) => chunk.copy_range(range, &mut out),
            Repr::Long(deque) => deque.copy_range(range, &mut out),
        }
        out
    }

    #[inline]
    pub(crate) fn push(&mut self, end: End, element: &[u8]) {
        match &mut self.0 {
            Repr::Long(deque) => {
                if let Some(deque) = Arc::get_mut(deque) {
                    return deque.push(end, element);
                }
            }
            Repr::Short(chunk) => {
                if chunk.push_in_place(end, element) {
                    return;
                }
            }
            Repr::Empty | Repr::One(_) => {}
        }
        self.make_room_and_push(end, element);
    }

    fn make_room_and_push(&mut self, end: End, element: &[u8]) {
        if matches!(self.0, Repr::Empty) && element.len() <= MAX_ELEMENT {
            self.0 =
                Inline::new(element).map_or_else(|| Repr::Short(Chunk::of(element)), Repr::One);
        } else if !self.chunk_mut().is_some_and(|chunk| chunk.push(end, element)) {
            self.deque_mut().push(end, element);
        }
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self, end: End) -> Option<Element> {
        if let Some(element) = self.pop_in_place(end) {
            return Some(Element::Copied(element.into()));
        }
        (!self.is_empty()).then(|| self.pop_and_settle(end))
    }

    /// Removes `count` elements at `end`, or all if there are fewer.
    #[inline]
    pub(crate) fn discard(&mut self, end: End, count: usize) {
        if count != 1 || self.pop_in_place(end).is_none() {
            self.discard_and_settle(end, count);
        }
    }

    /// Like [`Self::discard`], but returns what would take long to free, with its footprint.
    pub(crate) fn cut(&mut self, end: End, count: usize) -> Option<(impl Send + use<>, usize)> {
        let garbage = match &mut self.0 {
            Repr::Long(deque) if count >= WORTH_DETACHING => {
                Arc::make_mut(deque).detach(end, count)
            }
            _ => {
                self.discard(end, count);
                return None;
            }
        };
        self.settle();
        self.discard(end, count - garbage.len());
        let footprint = garbage.footprint();
        Some((garbage, footprint))
    }

    /// Removes the element at `end` and returns it, if nothing but a chunk's bounds has to change.
    #[inline(always)]
    fn pop_in_place(&mut self, end: End) -> Option<&[u8]> {
        match &mut self.0 {
            Repr::Short(chunk) if chunk.is_tiny() => chunk.pop(end),
            Repr::Long(deque) if deque.is_chained() => Arc::get_mut(deque)?.pop_in_place(end),
            _ => None,
        }
    }

    /// The list must not be empty: an `Option` would keep the result out of registers.
    fn pop_and_settle(&mut self, end: End) -> Element {
        let element = match &self.0 {
            Repr::Long(deque) => deque.share(end),
            _ => None,
        };
        let element = element.map_or_else(
            || Element::Copied(self.peek(end).unwrap_or_default().into()),
            |large| Element::Shared(large.into()),
        );
        self.discard_and_settle(end, 1);
        element
    }

    fn discard_and_settle(&mut self, end: End, count: usize) {
        match &mut self.0 {
            _ if count == 0 => return,
            Repr::Empty | Repr::One(_) => self.0 = Repr::Empty,
            Repr::Short(chunk) => chunk.discard(end, count),
            Repr::Long(deque) => Arc::make_mut(deque).discard(end, count),
        }
        self.settle();
    }

    /// Replaces the element at `index`. Does nothing if there is none.
    pub(crate) fn set(&mut self, index: usize, element: &[u8]) {
        if index >= self.len() {
            return;
        }
        let Some(chunk) = self.chunk_mut() else {
            return self.deque_mut().set(index, element);
        };
        if !chunk.overwrite(index, element) {
            chunk.remove(index);
            self.insert(index, element);
        }
    }

    /// Puts `element` at `index`, or at the right end if the list is shorter than that.
    pub(crate) fn insert(&mut self, index: usize, element: &[u8]) {
        if index >= self.len() {
            self.push(End::Right, element);
        } else if !self.chunk_mut().is_some_and(|chunk| chunk.insert(index, element)) {
            self.deque_mut().insert(index, element);
        }
    }

    /// Removes the `limit` elements equal to `element` that are nearest to `from`, and returns how
    /// many there were.
    pub(crate) fn remove_matching(&mut self, from: End, element: &[u8], limit: usize) -> usize {
        let removed = match &mut self.0 {
            Repr::One(only) if limit > 0 && **only == *element => {
                self.0 = Repr::Empty;
                1
            }
            Repr::Empty | Repr::One(_) => 0,
            Repr::Short(chunk) => chunk.remove_matching(from, element, limit),
            Repr::Long(deque) => Arc::make_mut(deque).remove_matching(from, element, limit),
        };
        self.settle();
        removed
    }

    /// The list as one chunk, unless it is empty or long.
    fn chunk_mut(&mut self) -> Option<&mut Chunk> {
        if let Repr::One(element) = &self.0 {
            self.0 = Repr::Short(Chunk::of(element));
        }
        match &mut self.0 {
            Repr::Short(chunk) => Some(chunk),
            _ => None,
        }
    }

    fn deque_mut(&mut self) -> &mut Deque {
        if !matches!(self.0, Repr::Long(_)) {
            let deque = self.chunk_mut().cloned().map(Deque::from).unwrap_or_default();
            self.0 = Repr::Long(Arc::new(deque));
        }
        match &mut self.0 {
            Repr::Long(deque) => Arc::make_mut(deque),
            _ => unreachable!("the list has just been made long"),
        }
    }

    /// Gives memory back after a removal.
    #[inline]
    fn settle(&mut self) {
        if let Repr::Long(deque) = &self.0 {
            if let Some(chunk) = deque.remnant() {
                self.0 = Repr::Short(chunk.clone());
            } else if deque.len() == 0 {
                self.0 = Repr::Empty;
            }
        }
        if let Repr::Short(chunk) = &mut self.0 {
            chunk.trim();
        }
    }
}

#[cfg(test)]
mod tests;
