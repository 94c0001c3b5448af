//! The name of a stored key and its expiry, in 24 bytes together.

use std::ops::Deref;

use bytes::Bytes;
use triomphe::ThinArc;

use crate::types::compact::{Aligned, Inline, is_same};

/// The longest name that fits beside an expiry.
const BESIDE_EXPIRY: usize = 13;
/// Stands for "no expiry". No clock reaches it, and it saves an `Option`'s 8 bytes.
const NEVER: [u8; 8] = [0xff; 8];

#[derive(Clone)]
pub(crate) struct Name(Repr);

#[derive(Clone)]
enum Repr {
    Lasting(Aligned),
    Expiring { expiry: [u8; 8], bytes: [u8; BESIDE_EXPIRY], len: u8 },
    Long { expiry: [u8; 8], bytes: ThinArc<(), u8> },
}

const _: () = assert!(size_of::<Name>() == 24);

impl Name {
    /// A name without an expiry.
    #[inline(always)]
    pub(super) fn new(text: &[u8]) -> Self {
        Self(match Inline::new(text) {
            Some(inline) => Repr::Lasting(Aligned(inline)),
            None => Repr::long(text, NEVER),
        })
    }

    #[inline(always)]
    pub(super) fn is(&self, text: &[u8]) -> bool {
        is_same(self, text)
    }

    #[inline]
    pub(crate) fn expiry(&self) -> Option<i64> {
        match self.0 {
            Repr::Lasting(_) => None,
            Repr::Expiring { expiry, .. } | Repr::Long { expiry, .. } => {
                u64::from_ne_bytes(expiry).try_into().ok()
            }
        }
    }

    /// A time before 1970 is stored as 0.
    pub(super) fn set_expiry(&mut self, new: Option<i64>) {
        let new = new.map_or(NEVER, |at| at.max(0).to_ne_bytes());
        match &mut self.0 {
            Repr::Expiring { expiry, .. } | Repr::Long { expiry, .. } => *expiry = new,
            Repr::Lasting(_) if new == NEVER => {}
            Repr::Lasting(Aligned(text)) if text.len() > BESIDE_EXPIRY => {
                self.0 = Repr::long(text, new)
            }
            Repr::Lasting(Aligned(text)) => {
                let mut bytes = [0; BESIDE_EXPIRY];
                bytes[..text.len()].copy_from_slice(text);
                self.0 = Repr::Expiring { expiry: new, bytes, len: text.len() as u8 };
            }
        }
    }

    /// The heap bytes held.
    pub(super) fn footprint(&self) -> usize {
        match &self.0 {
            Repr::Lasting(_) | Repr::Expiring { .. } => 0,
            Repr::Long { bytes, .. } => size_of::<[usize; 2]>() + bytes.slice.len(),
        }
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        Bytes::copy_from_slice(self)
    }
}

impl Repr {
    fn long(text: &[u8], expiry: [u8; 8]) -> Self {
        Self::Long { expiry, bytes: ThinArc::from_header_and_slice((), text) }
    }
}

impl Deref for Name {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Lasting(Aligned(text)) => text,
            Repr::Expiring { bytes, len, .. } => &bytes[..usize::from(*len)],
            Repr::Long { bytes, .. } => &bytes.slice,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_of_any_length_outlasts_changes_to_its_expiry() {
        let letters: Vec<u8> = (1..=40).collect();
        for text in (0..letters.len()).map(|len| &letters[..len]) {
            let mut name = Name::new(text);
            assert_eq!((&*name, name.expiry()), (text, None));
            for expiry in [None, Some(7), Some(i64::MAX), None, Some(0)] {
                name.set_expiry(expiry);
                assert_eq!((&*name, name.expiry()), (text, expiry));
            }
            name.set_expiry(Some(-1));
            assert_eq!(name.expiry(), Some(0));
        }
    }
}
