//! Byte strings packed back to back, readable from either end.
//!
//! A frame is the string with its length before and after it. A length below 128 takes one byte.
//! A longer one takes two, and the outer of them has its high bit set.

/// The longest string that a frame can hold.
pub(super) const MAX_LEN: usize = 0x7fff;
const WIDE: u8 = 0x80;

/// The size of the frame around a string of `len` bytes.
#[inline]
pub(super) const fn size(len: usize) -> usize {
    if len < WIDE as usize { len + 2 } else { len + 4 }
}

/// Fills `frame`, which is `size(text.len())` long.
#[inline(always)]
pub(super) fn write(frame: &mut [u8], text: &[u8]) {
    debug_assert!(text.len() <= MAX_LEN);
    let [high, low] = (text.len() as u16).to_be_bytes();
    match frame {
        [before, body @ .., after] if body.len() == text.len() => {
            (*before, *after) = (low, low);
            body.copy_from_slice(text);
        }
        [first, second, body @ .., second_last, last] => {
            (*first, *second, *second_last, *last) = (high | WIDE, low, low, high | WIDE);
            body.copy_from_slice(text);
        }
        _ => unreachable!("the frame has the size that its text needs"),
    }
}

/// Iterates over the strings in a run of whole frames.
#[derive(Clone, Default)]
pub(super) struct Frames<'a>(pub(super) &'a [u8]);

/// The width and the value of a length, from its outer byte and the one inside that.
#[inline]
fn decode(outer: u8, inner: u8) -> (usize, usize) {
    if outer < WIDE {
        (1, usize::from(outer))
    } else {
        (2, usize::from(u16::from_be_bytes([outer & !WIDE, inner])))
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let &[outer, inner] = self.0.first_chunk()?;
        let (width, len) = decode(outer, inner);
        let (frame, rest) = self.0.split_at(len + 2 * width);
        self.0 = rest;
        Some(&frame[width..width + len])
    }
}

impl DoubleEndedIterator for Frames<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        let &[inner, outer] = self.0.last_chunk()?;
        let (width, len) = decode(outer, inner);
        let (rest, frame) = self.0.split_at(self.0.len() - len - 2 * width);
        self.0 = rest;
        Some(&frame[width..width + len])
    }
}
