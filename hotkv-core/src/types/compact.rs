//! An immutable byte string that needs no allocation when it is short.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;

use bytes::Bytes;
use triomphe::Arc;

/// The longest string that is stored inline.
const INLINE_CAPACITY: usize = 22;

/// A short byte string, stored in place.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Inline {
    bytes: [u8; INLINE_CAPACITY],
    len: Len,
}

/// Keeps an enum from putting its tag first, which would shift the bytes off their words.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(crate) struct Aligned(pub(crate) Inline);

macro_rules! lengths {
    ($($len:ident)*) => {
        /// An enum that holds an [`Inline`] keeps its tag in the values that this leaves unused.
        #[derive(Clone, Copy)]
        #[repr(u8)]
        enum Len { $($len),* }

        const LENGTHS: [Len; INLINE_CAPACITY + 1] = [$(Len::$len),*];
    };
}

lengths!(L0 L1 L2 L3 L4 L5 L6 L7 L8 L9 L10 L11 L12 L13 L14 L15 L16 L17 L18 L19 L20 L21 L22);

impl Inline {
    const EMPTY: Self = Self { bytes: [0; INLINE_CAPACITY], len: Len::L0 };

    /// Returns `None` if `text` is too long.
    ///
    /// It is put together in registers: what `memcpy` has just written is slow to move.
    #[inline(always)]
    pub(crate) fn new(text: &[u8]) -> Option<Self> {
        let len = *LENGTHS.get(text.len())?;
        let (words, _) = text.as_chunks::<8>();
        let rest = last_bytes(text).to_le_bytes();
        let [first, second, third] = match *words {
            [] => [rest, [0; 8], [0; 8]],
            [first] => [first, rest, [0; 8]],
            [first, second, ..] => [first, second, rest],
        };
        let mut bytes = [0; INLINE_CAPACITY];
        bytes[..8].copy_from_slice(&first);
        bytes[8..16].copy_from_slice(&second);
        bytes[16..].copy_from_slice(&third[..6]);
        Some(Self { bytes, len })
    }
}

/// The bytes after the last whole group of eight, as a little-endian number.
#[inline(always)]
pub(crate) fn last_bytes(text: &[u8]) -> u64 {
    let count = text.len() % 8;
    if let Some(&last) = text.last_chunk() {
        u64::from_le_bytes(last) >> 8 >> (8 * (7 - count))
    } else if let (Some(&low), Some(&high)) = (text.first_chunk(), text.last_chunk()) {
        u64::from(u32::from_le_bytes(low))
            | u64::from(u32::from_le_bytes(high)) << (8 * (count - 4))
    } else {
        text.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
    }
}

/// `a == b`. Names are mostly short, and then need no call to `memcmp`.
#[inline(always)]
pub(crate) fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            _ => a == b,
        }
}

impl Deref for Inline {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len as usize]
    }
}

/// A byte string of 24 bytes: inline up to 22 bytes long, and shared between clones beyond that.
#[derive(Clone)]
pub(crate) struct Compact(Repr);

#[derive(Clone)]
enum Repr {
    Inline(Aligned),
    Shared(Arc<[u8]>),
}

const _: () = assert!(size_of::<Option<Compact>>() == 24);

impl Compact {
    /// The heap bytes held.
    #[inline]
    pub(crate) fn footprint(&self) -> usize {
        match &self.0 {
            Repr::Inline(_) => 0,
            Repr::Shared(bytes) => size_of::<usize>() + bytes.len(),
        }
    }

    /// The same text as `Bytes`. A long one is shared and not copied.
    #[inline(always)]
    pub(crate) fn to_bytes(&self) -> Bytes {
        const WORTH_SHARING: usize = 512;
        if self.len() < WORTH_SHARING { copy_out(self) } else { self.share() }
    }

    #[cold]
    fn share(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }
}

/// `Bytes::copy_from_slice` in half the instructions, as it skips a `Vec`.
#[inline(always)]
pub(crate) fn copy_out(text: &[u8]) -> Bytes {
    Box::<[u8]>::from(text).into()
}

impl Default for Compact {
    fn default() -> Self {
        Self(Repr::Inline(Aligned(Inline::EMPTY)))
    }
}

impl From<&[u8]> for Compact {
    #[inline(always)]
    fn from(text: &[u8]) -> Self {
        Self(match Inline::new(text) {
            Some(inline) => Repr::Inline(Aligned(inline)),
            None => Repr::Shared(Arc::from(text)),
        })
    }
}

impl Deref for Compact {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline(Aligned(bytes)) => bytes,
            Repr::Shared(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Compact {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Compact {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Compact {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Compact {}

impl PartialOrd for Compact {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Compact {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl fmt::Debug for Compact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_kept_and_told_from_its_neighbours() {
        let letters: Vec<u8> = (1..=40).collect();
        for text in (0..letters.len()).map(|len| &letters[..len]) {
            let compact = Compact::from(text);
            assert_eq!(&*compact, text);
            assert!(is_same(&compact, text) && !is_same(&compact, &letters[..=text.len()]));
            for at in 0..text.len() {
                let mut other = text.to_vec();
                other[at] = 0;
                assert!(!is_same(&compact, &other), "byte {at} of {}", text.len());
            }
        }
    }
}
