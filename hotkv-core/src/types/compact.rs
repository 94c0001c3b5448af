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
#[derive(Clone, Copy, Default)]
pub(crate) struct Inline {
    len: u8,
    bytes: [u8; INLINE_CAPACITY],
}

impl Inline {
    /// Returns `None` if `text` is too long.
    #[inline(always)]
    pub(crate) fn new(text: &[u8]) -> Option<Self> {
        let mut bytes = [0; INLINE_CAPACITY];
        bytes.get_mut(..text.len())?.copy_from_slice(text);
        Some(Self { len: text.len() as u8, bytes })
    }
}

impl Deref for Inline {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

/// A byte string of 24 bytes: inline up to 22 bytes long, and shared between clones beyond that.
#[derive(Clone)]
pub(crate) struct Compact(Repr);

#[derive(Clone)]
enum Repr {
    Inline(Inline),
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

    /// Whether it holds `text`. Names are mostly short, and then need no call to `memcmp`.
    #[inline(always)]
    pub(crate) fn is(&self, text: &[u8]) -> bool {
        fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
            a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
        }
        self.len() == text.len()
            && match text.len() {
                4..8 => same_ends::<4>(self, text),
                8..=16 => same_ends::<8>(self, text),
                _ => **self == *text,
            }
    }

    /// The same text as `Bytes`. A long one is shared and not copied.
    #[inline]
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
        Self(Repr::Inline(Inline::default()))
    }
}

impl From<&[u8]> for Compact {
    #[inline(always)]
    fn from(text: &[u8]) -> Self {
        Self(match Inline::new(text) {
            Some(inline) => Repr::Inline(inline),
            None => Repr::Shared(Arc::from(text)),
        })
    }
}

impl Deref for Compact {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline(bytes) => bytes,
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
            assert!(compact.is(text) && !compact.is(&letters[..=text.len()]));
            for at in 0..text.len() {
                let mut other = text.to_vec();
                other[at] = 0;
                assert!(!compact.is(&other), "byte {at} of {}", text.len());
            }
        }
    }
}
