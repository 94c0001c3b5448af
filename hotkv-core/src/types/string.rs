//! The value of a string key.

pub(crate) mod bitfield;
pub(crate) mod bits;
pub(crate) mod lcs;

use std::ops::{Deref, Range};

use bytes::Bytes;
use triomphe::Arc;

/// The length past which a string may not be grown.
pub(crate) const MAX_LEN: usize = 512 << 20;

pub(crate) const MAX_BITS: u64 = MAX_LEN as u64 * 8;

const INLINE_CAPACITY: usize = 22;

/// Up to this length, copying a value costs about as much as sharing it.
const OWNED_CAPACITY: usize = 1024;

/// A growable byte string whose clones and reads copy a kilobyte at most.
#[derive(Clone)]
pub(crate) enum Str {
    /// The bytes past `len` are zero.
    Inline { len: u8, bytes: [u8; INLINE_CAPACITY] },
    /// One allocation of the exact size.
    Owned(Box<[u8]>),
    /// Changed in place, unless a reader or a snapshot still holds it.
    Shared(Arc<Vec<u8>>),
}

impl Str {
    /// The value, detached from later changes.
    pub(crate) fn to_bytes(&self) -> Bytes {
        match self {
            Self::Shared(_) => Bytes::from_owner(self.clone()),
            _ => Bytes::copy_from_slice(self),
        }
    }

    /// The bytes from `start` to `end` inclusive. Negative positions count from the end.
    pub(crate) fn slice(&self, start: i64, end: i64) -> Bytes {
        let range = clamp_range(start, end, self.len() as u64);
        let range = range.start as usize..range.end as usize;
        match self {
            _ if is_backwards(start, end) => Bytes::new(),
            Self::Shared(_) if range.len() > OWNED_CAPACITY => self.to_bytes().slice(range),
            _ => Bytes::copy_from_slice(&self[range]),
        }
    }

    /// Heap bytes in use.
    pub(crate) fn footprint(&self) -> usize {
        match self {
            Self::Inline { .. } => 0,
            Self::Owned(bytes) => bytes.len(),
            Self::Shared(bytes) => size_of::<(usize, Vec<u8>)>() + bytes.capacity(),
        }
    }

    /// Overwrites the bytes from `offset` on, padding with zeros if the string ends before it.
    pub(crate) fn write_at(&mut self, offset: usize, data: &[u8]) {
        let end = offset + data.len();
        if offset == self.len() && end > OWNED_CAPACITY {
            return self.append(data);
        }
        self.padded_to(end)[offset..end].copy_from_slice(data);
    }

    /// Grows a long string without first writing zeros where `data` goes.
    fn append(&mut self, data: &[u8]) {
        match self {
            Self::Shared(shared) if shared.is_unique() => {
                with_room(shared, shared.len() + data.len()).extend_from_slice(data);
            }
            _ => *self = Self::from([self, data].concat()),
        }
    }

    /// The whole string for changing, padded with zeros to at least `len` bytes.
    pub(crate) fn padded_to(&mut self, len: usize) -> &mut [u8] {
        if len > self.len() {
            self.grow(len);
        }
        match self {
            Self::Inline { len, bytes } => &mut bytes[..usize::from(*len)],
            Self::Owned(bytes) => bytes,
            Self::Shared(bytes) => Arc::make_mut(bytes).as_mut_slice(),
        }
    }

    fn grow(&mut self, new_len: usize) {
        match self {
            Self::Inline { len, .. } if new_len <= INLINE_CAPACITY => *len = new_len as u8,
            Self::Shared(shared) if shared.is_unique() => {
                with_room(shared, new_len).resize(new_len, 0);
            }
            _ => {
                let mut bytes = vec![0; new_len];
                bytes[..self.len()].copy_from_slice(self);
                *self = Self::from(bytes);
            }
        }
    }
}

fn with_room(shared: &mut Arc<Vec<u8>>, len: usize) -> &mut Vec<u8> {
    let bytes = Arc::make_mut(shared);
    if len > bytes.capacity() {
        // A quarter keeps appends amortised O(1) without doubling a huge value.
        bytes.reserve_exact((len - bytes.len()).max(bytes.len() / 4));
    }
    bytes
}

/// Resolves inclusive positions. Unlike a list's, an end before the first position means the first.
fn clamp_range(start: i64, end: i64, len: u64) -> Range<u64> {
    let resolve = |at: i64| u64::try_from(at).unwrap_or_else(|_| len.saturating_add_signed(at));
    let end = (resolve(end) + 1).min(len);
    resolve(start).min(end)..end
}

/// Whether a range counted from the end is empty, though clamping might make its ends meet.
fn is_backwards(start: i64, end: i64) -> bool {
    end < start && start < 0
}

impl Default for Str {
    fn default() -> Self {
        Self::Inline { len: 0, bytes: [0; INLINE_CAPACITY] }
    }
}

impl From<&[u8]> for Str {
    fn from(value: &[u8]) -> Self {
        if value.len() > INLINE_CAPACITY {
            return Self::from(value.to_vec());
        }
        let mut bytes = [0; INLINE_CAPACITY];
        bytes[..value.len()].copy_from_slice(value);
        Self::Inline { len: value.len() as u8, bytes }
    }
}

impl From<Vec<u8>> for Str {
    fn from(value: Vec<u8>) -> Self {
        if value.len() <= INLINE_CAPACITY {
            Self::from(value.as_slice())
        } else if value.len() <= OWNED_CAPACITY {
            Self::Owned(value.into_boxed_slice())
        } else {
            Self::Shared(Arc::new(value))
        }
    }
}

impl Deref for Str {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline { len, bytes } => &bytes[..usize::from(*len)],
            Self::Owned(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Str {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_match_a_vector_and_leave_clones_alone() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (mut string, mut model) = (Str::default(), Vec::new());
            for _ in 0..30 {
                let held = random.bool().then(|| (string.to_bytes(), model.clone()));
                let anywhere = random.usize(..=model.len() * 3 / 2 + 4);
                let offset = if random.u8(..4) == 0 { model.len() } else { anywhere };
                let data = vec![random.u8(1..); random.usize(..=model.len() / 2 + 4)];
                string.write_at(offset, &data);
                model.resize(model.len().max(offset + data.len()), 0);
                model[offset..offset + data.len()].copy_from_slice(&data);
                assert_eq!(*string, *model);
                assert!(held.is_none_or(|(bytes, expected)| bytes == expected));
            }
        }
    }

    #[test]
    fn short_values_need_no_heap_and_long_ones_are_shared() {
        assert_eq!(size_of::<Str>(), 24);
        assert_eq!(Str::from(&[7; INLINE_CAPACITY][..]).footprint(), 0);
        let long = Str::from(vec![7; OWNED_CAPACITY + 1]);
        assert_eq!(long.to_bytes().as_ptr(), long.as_ptr());
    }
}
