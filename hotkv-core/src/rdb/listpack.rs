//! Listpacks: the runs of strings and integers in which Redis keeps small values and stream nodes.

use super::error::{Flaw, Result, ensure};

const MALFORMED: &str = "a listpack is malformed";
const END: u8 = 0xFF;

/// The elements that have yet to be read.
#[derive(Clone)]
pub(super) struct Listpack<'a>(&'a [u8]);

#[derive(Clone, Copy)]
pub(super) enum Element<'a> {
    Text(&'a [u8]),
    Integer(i64),
}

impl<'a> Element<'a> {
    /// The string that it stands for. An integer is spelled in `digits`.
    #[inline]
    pub(super) fn bytes(self, digits: &'a mut itoa::Buffer) -> &'a [u8] {
        match self {
            Self::Text(text) => text,
            Self::Integer(integer) => digits.format(integer).as_bytes(),
        }
    }
}

impl<'a> Listpack<'a> {
    /// It has its size in four bytes and its count in two, then the elements, then an end mark.
    pub(super) fn new(bytes: &'a [u8]) -> Result<Self> {
        match *bytes {
            [a, b, c, d, _, _, ref elements @ .., END]
                if u32::from_le_bytes([a, b, c, d]) as usize == bytes.len() =>
            {
                Ok(Self(elements))
            }
            _ => Err(Flaw::Damaged(MALFORMED)),
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn element(&mut self) -> Result<Element<'a>> {
        let before = self.0.len();
        let element = match self.take(1)?[0] {
            first @ 0..0x80 => Element::Integer(first.into()),
            first @ 0x80..0xC0 => Element::Text(self.take((first & 0x3F).into())?),
            first @ 0xC0..0xE0 => {
                let thirteen_bits = i16::from_be_bytes([first, self.take(1)?[0]]);
                Element::Integer((thirteen_bits << 3 >> 3).into())
            }
            first @ 0xE0..0xF0 => {
                let length = u16::from_be_bytes([first & 0x0F, self.take(1)?[0]]);
                Element::Text(self.take(length.into())?)
            }
            0xF0 => {
                let length = signed(self.take(4)?) as u32;
                Element::Text(self.take(length as usize)?)
            }
            0xF1 => Element::Integer(signed(self.take(2)?)),
            0xF2 => Element::Integer(signed(self.take(3)?)),
            0xF3 => Element::Integer(signed(self.take(4)?)),
            0xF4 => Element::Integer(signed(self.take(8)?)),
            _ => return Err(Flaw::Damaged(MALFORMED)),
        };
        self.check_trailer(before - self.0.len())?;
        Ok(element)
    }

    pub(super) fn integer(&mut self) -> Result<i64> {
        match self.element()? {
            Element::Integer(integer) => Ok(integer),
            Element::Text(_) => Err(Flaw::Damaged("a listpack has text in place of a number")),
        }
    }

    /// An element ends with its size, seven bits to a byte. Some sizes get a leading zero.
    #[inline]
    fn check_trailer(&mut self, size: usize) -> Result<()> {
        let mut stated = 0;
        while stated < size as u64 {
            stated = stated << 7 | u64::from(self.take(1)?[0] & 0x7F);
        }
        ensure(stated == size as u64, MALFORMED)
    }

    #[inline]
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or(Flaw::Damaged(MALFORMED))
    }
}

/// A little-endian integer of 1 to 8 bytes.
pub(super) fn signed(bytes: &[u8]) -> i64 {
    let (mut wide, missing) = ([0; 8], 8 - bytes.len());
    wide[missing..].copy_from_slice(bytes);
    i64::from_le_bytes(wide) >> (8 * missing)
}
