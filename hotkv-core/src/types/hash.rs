//! The hash: fields and their values, packed in the order of insertion while there are few.

use std::iter;
use std::ops::Range;

use bytes::Bytes;
use triomphe::Arc;

use super::compact::Compact;
use super::dictionary::Dictionary;
use super::packed::Packed;
use super::set::Member;

/// A field and its value.
pub(crate) type Entry<'a> = (Member<'a>, Member<'a>);

/// A hash. Clones share their memory until one of them writes.
#[derive(Clone)]
pub(crate) struct Hash(Repr);

#[derive(Clone)]
enum Repr {
    Packed(Packed),
    Indexed(Arc<Dictionary<Compact>>),
}

const _: () = assert!(size_of::<Hash>() <= 24);

impl Default for Hash {
    fn default() -> Self {
        Self(Repr::Packed(Packed::default()))
    }
}

impl Hash {
    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Repr::Packed(packed) => packed.len(),
            Repr::Indexed(dictionary) => dictionary.table().len(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The heap bytes held.
    pub(crate) fn footprint(&self) -> usize {
        match &self.0 {
            Repr::Packed(packed) => packed.footprint(),
            Repr::Indexed(dictionary) => dictionary.footprint(),
        }
    }

    pub(crate) fn get(&self, field: &[u8]) -> Option<&[u8]> {
        match &self.0 {
            Repr::Packed(packed) => packed.find::<2>(field).map(|(_, value)| value),
            Repr::Indexed(dictionary) => dictionary.get(field).map(|value| &**value),
        }
    }

    /// Like `get`, but a long value is shared with the caller, and a short one copied.
    pub(crate) fn share(&self, field: &[u8]) -> Option<Bytes> {
        match &self.0 {
            Repr::Packed(_) => self.get(field).map(Bytes::copy_from_slice),
            Repr::Indexed(dictionary) => dictionary.get(field).map(Compact::to_bytes),
        }
    }

    /// Sets `field`, and returns whether it is new.
    pub(crate) fn insert(&mut self, field: &[u8], value: &[u8]) -> bool {
        let packed = match &mut self.0 {
            Repr::Packed(packed) => packed,
            Repr::Indexed(dictionary) => {
                return Arc::make_mut(dictionary).insert(Member::Stored(field), value.into());
            }
        };
        let (fits, is_new) = match packed.find::<2>(field) {
            Some((span, _)) => (packed.replace(span, &[field, value]), false),
            None => (packed.push(&[field, value]), true),
        };
        if !fits {
            let entries = self.iter().chain([(Member::Stored(field), Member::Stored(value))]);
            self.0 = Repr::Indexed(Arc::new(entries.map(|(f, v)| (f, v.to_compact())).collect()));
        }
        is_new
    }

    /// Returns whether `field` was there.
    pub(crate) fn remove(&mut self, field: &[u8]) -> bool {
        match &mut self.0 {
            Repr::Packed(packed) => {
                packed.find::<2>(field).map(|(span, _)| span).map(|at| packed.remove(at)).is_some()
            }
            Repr::Indexed(dictionary) => Arc::make_mut(dictionary).remove(field),
        }
    }

    /// The entries in order of position.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.range(0..self.len())
    }

    /// The entries at `positions`, which are below the length.
    pub(crate) fn range(&self, mut positions: Range<usize>) -> impl Iterator<Item = Entry<'_>> {
        let mut strings = match &self.0 {
            Repr::Packed(packed) => packed.iter(),
            Repr::Indexed(_) => Default::default(),
        }
        .skip(2 * positions.start)
        .map(Member::Stored);
        iter::from_fn(move || {
            let position = positions.next()?;
            match &self.0 {
                Repr::Packed(_) => strings.next().zip(strings.next()),
                Repr::Indexed(dictionary) => {
                    let (field, value) = &dictionary[position];
                    Some((Member::Shared(field), Member::Shared(value)))
                }
            }
        })
    }

    /// One step of a scan: positions to visit and the next cursor. A small hash takes one step.
    pub(crate) fn scan(&self, cursor: u64, count: usize) -> (Range<usize>, u64) {
        match &self.0 {
            Repr::Packed(packed) => (0..packed.len(), 0),
            Repr::Indexed(dictionary) => dictionary.table().scan(cursor, count),
        }
    }
}

#[cfg(test)]
mod tests;
