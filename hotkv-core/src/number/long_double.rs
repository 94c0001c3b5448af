//! The arithmetic of INCRBYFLOAT and HINCRBYFLOAT.

use std::fmt;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended as Extended;

use super::{FloatBuffer, has_nonzero_digit, parse_hex, parse_i64, parse_parts};

/// The longest number that Redis reads as a `long double`.
pub(super) const MAX_TEXT_LEN: usize = 5 * 1024 - 1;

/// An 80-bit float: the `long double` in which Redis on x86-64 adds for INCRBYFLOAT and
/// HINCRBYFLOAT. It is never NaN, and gives the same results on every platform.
///
/// It displays as those commands store it: rounded to 17 decimals, with no exponent and no
/// trailing zeros. The extra precision is what makes 0.1 + 0.2 come out as `0.3`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(Extended);

impl LongDouble {
    /// Zero, the value of a missing key or field.
    pub const ZERO: Self = Self(Extended::ZERO);

    /// Parses the spellings of [`parse_f64`](super::parse_f64), with this type's wider range.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if let Some(integer) = parse_i64(text) {
            return Some(Self(Extended::from_i128(integer.into()).value));
        }
        let text = str::from_utf8(text).ok().filter(|text| text.len() <= MAX_TEXT_LEN)?;
        let nonzero = has_nonzero_digit(text.as_bytes());
        // The standard library checks the decimal grammar, which `rustc_apfloat` takes loosely.
        let value = match text.parse::<f64>() {
            Ok(value) if value.is_nan() => return None,
            Ok(value) if value.is_infinite() && !nonzero => {
                if value > 0.0 {
                    Extended::INFINITY
                } else {
                    -Extended::INFINITY
                }
            }
            Ok(_) => {
                let (significand, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
                parse_parts(significand, 'e', exponent)?
            }
            Err(_) => parse_hex(text)?,
        };
        (value.is_finite_non_zero() || !nonzero).then_some(Self(value))
    }

    /// Converts a double as if its shortest decimal spelling had been parsed, so that `0.1`
    /// means what it does in a command. Returns `None` for NaN.
    pub fn from_f64(value: f64) -> Option<Self> {
        Self::parse(FloatBuffer::new().format(value))
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        use rustc_apfloat::{FloatConvert, ieee::Double};
        let double: Double = self.0.convert(&mut false).value;
        f64::from_bits(double.to_bits() as u64)
    }

    /// Whether the value is not infinite.
    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// Adds, unless the sum would be infinite or NaN.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let sum = (self.0 + other.0).value;
        sum.is_finite().then_some(Self(sum))
    }
}

impl fmt::Display for LongDouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DECIMALS: usize = 17;
        const UNIT: u128 = 10u128.pow(DECIMALS as u32);

        let sign = if self.0.is_negative() { "-" } else { "" };
        if self.0.is_infinite() {
            return write!(f, "{sign}inf");
        }
        // The magnitude is `significand / 2^shift`.
        let significand = u128::from(self.0.to_bits() as u64);
        let shift = if self.0.is_zero() { i32::MAX } else { 63 - self.0.ilogb() };
        if shift <= 0 {
            // An integer. With this width and precision every digit is printed, and no exponent.
            return write!(f, "{:MAX_TEXT_LEN$.MAX_TEXT_LEN$}", self.0);
        }
        let units = shift_right_rounding(significand * UNIT, shift.unsigned_abs());
        let (whole, mut fraction) = (units / UNIT, (units % UNIT) as u64);
        if fraction == 0 {
            return write!(f, "{}{whole}", if whole == 0 { "" } else { sign });
        }
        let mut width = DECIMALS;
        while fraction % 10 == 0 {
            fraction /= 10;
            width -= 1;
        }
        write!(f, "{sign}{whole}.{fraction:0width$}")
    }
}

/// Divides a value below 2^126 by `2^shift`, rounding ties to even.
fn shift_right_rounding(value: u128, shift: u32) -> u128 {
    let shift = shift.min(127);
    let is_odd = (value >> shift) & 1;
    (value + (1 << (shift - 1)) - 1 + is_odd) >> shift
}
