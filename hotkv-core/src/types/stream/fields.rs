//! The field-value pairs of an entry.
//!
//! Names and values are packed apart, each as a run of length-prefixed strings, so that a block
//! can tell with one comparison that an entry has the same names as the others.

use std::{fmt, iter};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::varint;

/// The field-value pairs of a stream entry, in the order they were added. Names may repeat.
#[derive(Clone, Default)]
pub struct Fields {
    /// It starts with the names and ends with the values.
    bytes: Bytes,
    names_len: usize,
    values_len: usize,
}

impl Fields {
    /// The value of the first field with this name.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.iter().find(|(field, _)| *field == name.as_ref()).map(|(_, value)| value)
    }

    /// Each name with its value.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.packed().pairs()
    }

    /// A name or value that [`get`](Self::get) or [`iter`](Self::iter) gave, as `Bytes` and
    /// without a copy. Anything else is copied.
    pub fn share(&self, part: &[u8]) -> Bytes {
        let (all, wanted) = (self.bytes.as_ptr_range(), part.as_ptr_range());
        let is_inside = all.start <= wanted.start && wanted.end <= all.end;
        if is_inside { self.bytes.slice_ref(part) } else { Bytes::copy_from_slice(part) }
    }

    /// The number of pairs.
    pub fn len(&self) -> usize {
        strings(self.packed().names).count()
    }

    /// Whether there are no pairs, which is so only for an entry that has been deleted.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    fn packed(&self) -> Packed<'_> {
        let values = &self.bytes[self.bytes.len() - self.values_len..];
        Packed { names: &self.bytes[..self.names_len], values }
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        self.packed() == other.packed()
    }
}

impl Eq for Fields {}

impl fmt::Debug for Fields {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = String::from_utf8_lossy;
        formatter.debug_map().entries(self.iter().map(|(n, v)| (text(n), text(v)))).finish()
    }
}

/// Borrowed pairs, in the form that blocks and the log hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Packed<'a> {
    #[serde(borrow, with = "serde_bytes")]
    pub(super) names: &'a [u8],
    #[serde(borrow, with = "serde_bytes")]
    pub(super) values: &'a [u8],
}

impl<'a> Packed<'a> {
    pub(crate) fn len(self) -> usize {
        self.names.len() + self.values.len()
    }

    pub(crate) fn pairs(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        strings(self.names).zip(strings(self.values))
    }

    #[inline]
    pub(super) fn to_fields(self) -> Fields {
        let mut copy = Vec::with_capacity(self.len());
        copy.extend_from_slice(self.names);
        copy.extend_from_slice(self.values);
        self.held_by(copy.into_boxed_slice().into())
    }

    /// `bytes` must start with the names and end with the values.
    #[inline]
    pub(super) fn held_by(self, bytes: Bytes) -> Fields {
        Fields { bytes, names_len: self.names.len(), values_len: self.values.len() }
    }
}

/// Packs pairs, on the stack if they are small.
#[derive(Default)]
pub(crate) struct Packer {
    names: SmallVec<[u8; 64]>,
    values: SmallVec<[u8; 256]>,
}

impl Packer {
    pub(crate) fn push(&mut self, name: &[u8], value: &[u8]) {
        varint::write(name.len() as u64, |byte| self.names.push(byte));
        self.names.extend_from_slice(name);
        varint::write(value.len() as u64, |byte| self.values.push(byte));
        self.values.extend_from_slice(value);
    }

    pub(crate) fn packed(&self) -> Packed<'_> {
        Packed { names: &self.names, values: &self.values }
    }
}

fn strings(mut run: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        if run.is_empty() {
            return None;
        }
        let len = varint::read(&mut run);
        run.split_off(..len as usize)
    })
}
