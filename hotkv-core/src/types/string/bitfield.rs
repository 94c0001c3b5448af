//! Integers of any width at any bit offset of a string.

use std::ops::Range;

use super::MAX_BITS;
use crate::{Error, Result};

/// The type and place of an integer within a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    signed: bool,
    width: u32,
    offset: u64,
}

/// What a write does with a value that its [`BitField`] cannot hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    /// Keeps the low bits.
    #[default]
    Wrap,
    /// Stores the field's smallest or largest value.
    Saturate,
    /// Writes nothing, and gives `None`.
    Fail,
}

/// One step of `bitfield`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitFieldOp {
    /// Gives the field's value.
    Get(BitField),
    /// Stores a value, and gives the old one.
    Set(BitField, i64, Overflow),
    /// Adds to the value, and gives the new one.
    IncrBy(BitField, i64, Overflow),
}

/// The nine bytes at most that a field touches, at the start of a 128-bit word.
pub(crate) type Window = [u8; 16];

impl BitField {
    /// A two's complement integer of `width` bits that starts at bit `offset`.
    ///
    /// # Errors
    ///
    /// If the width is not 1 to 64, or the offset is 2³² or more.
    pub fn signed(width: u32, offset: u64) -> Result<Self> {
        Self { signed: true, width, offset }.checked()
    }

    /// An unsigned integer of `width` bits that starts at bit `offset`.
    ///
    /// # Errors
    ///
    /// If the width is not 1 to 63, or the offset is 2³² or more.
    pub fn unsigned(width: u32, offset: u64) -> Result<Self> {
        Self { signed: false, width, offset }.checked()
    }

    fn checked(self) -> Result<Self> {
        if !(1..=63 + u32::from(self.signed)).contains(&self.width) {
            Err(Error::BitFieldType)
        } else if self.offset >= MAX_BITS {
            Err(Error::BitOffset)
        } else {
            Ok(self)
        }
    }

    /// The bytes that hold the field.
    pub(crate) fn span(self) -> Range<usize> {
        (self.offset / 8) as usize..(self.offset + u64::from(self.width)).div_ceil(8) as usize
    }

    /// The field's value. Bits past the end of the string are clear.
    pub(crate) fn read(self, bytes: &[u8]) -> i64 {
        self.wrap((self.load(bytes) >> self.shift()) as i128)
    }

    /// What the bytes of the span become when the field takes `value`.
    pub(crate) fn patch(self, bytes: &[u8], value: i64) -> Window {
        let mask = ((1 << self.width) - 1) << self.shift();
        (self.load(bytes) & !mask | (value as u128) << self.shift() & mask).to_be_bytes()
    }

    fn load(self, bytes: &[u8]) -> u128 {
        let mut window = Window::default();
        let present = bytes.get(self.span().start..).unwrap_or_default();
        window.iter_mut().zip(present).for_each(|(slot, byte)| *slot = *byte);
        u128::from_be_bytes(window)
    }

    fn shift(self) -> u32 {
        u128::BITS - (self.offset % 8) as u32 - self.width
    }

    fn min(self) -> i128 {
        if self.signed { -(1 << (self.width - 1)) } else { 0 }
    }

    fn wrap(self, value: i128) -> i64 {
        (self.min() + (value.wrapping_sub(self.min()) & ((1 << self.width) - 1))) as i64
    }

    fn fit(self, value: i128, overflow: Overflow) -> Option<i64> {
        let nearest = value.clamp(self.min(), self.min() + (1 << self.width) - 1);
        match overflow {
            Overflow::Wrap => Some(self.wrap(value)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == value).then_some(nearest as i64),
        }
    }
}

impl BitFieldOp {
    pub(crate) fn field(self) -> BitField {
        let (Self::Get(field) | Self::Set(field, ..) | Self::IncrBy(field, ..)) = self;
        field
    }

    pub(crate) fn writes(self) -> bool {
        !matches!(self, Self::Get(_))
    }

    /// The field's next value and the step's result, unless it overflows and fails.
    pub(crate) fn evaluate(self, current: i64) -> Option<(i64, i64)> {
        match self {
            Self::Get(_) => Some((current, current)),
            Self::Set(field, value, overflow) => {
                // Redis reads a negative value for an unsigned field as a very large one.
                let value = if field.signed { value.into() } else { value.cast_unsigned().into() };
                field.fit(value, overflow).map(|next| (next, current))
            }
            Self::IncrBy(field, step, overflow) => {
                field.fit(i128::from(current) + i128::from(step), overflow).map(|next| (next, next))
            }
        }
    }
}
