//! Numbers as Redis reads and writes them.
//!
//! ```
//! use hotkv_core::number::{FloatBuffer, LongDouble, parse_f64, parse_i64};
//!
//! assert_eq!(parse_i64(b"-12"), Some(-12));
//! assert_eq!(parse_i64(b"012"), None);
//! assert_eq!(parse_f64(b"0x1.8p1"), Some(3.0));
//! assert_eq!(FloatBuffer::new().format(3.0), b"3");
//!
//! let sum = LongDouble::parse(b"0.1").zip(LongDouble::parse(b"0.2"));
//! let sum = sum.and_then(|(a, b)| a.checked_add(b));
//! assert_eq!(sum.map(|sum| sum.to_string()).as_deref(), Some("0.3"));
//! ```

mod format;
mod long_double;
#[cfg(test)]
mod tests;

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

pub use format::FloatBuffer;
pub use long_double::LongDouble;

use crate::types::compact::last_bytes;

/// Parses a decimal integer in its one canonical spelling: no plus sign, spaces, leading zeros
/// or `-0`.
#[inline]
pub fn parse_i64(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [digit @ b'0'..=b'9'] => return Some(i64::from(digit - b'0')),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    let [b'1'..=b'9', ..] = digits else { return None };
    let (magnitude, []) = leading_digits(digits)? else { return None };
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// The value of the decimal digits that `text` starts with, unless it overflows, and the rest.
///
/// Times and ids have ten digits or more, so it reads eight at a time.
#[inline(always)]
pub(crate) fn leading_digits(mut text: &[u8]) -> Option<(u64, &[u8])> {
    const SCALES: [u64; 9] =
        [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let mut number = 0_u64;
    loop {
        let word =
            text.first_chunk().map_or_else(|| last_bytes(text), |it| u64::from_le_bytes(*it));
        let digits = word ^ each(b'0');
        let others = (digits | digits.wrapping_add(each(6))) & each(0xf0);
        let count = others.trailing_zeros() as usize / 8;
        if count > 0 {
            let digits = digits << (64 - 8 * count);
            let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
            let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
            let eight = (fours & 0xffff) * 10_000 + (fours >> 32);
            number = number.checked_mul(SCALES[count])?.checked_add(eight)?;
        }
        text = &text[count..];
        if count < 8 {
            return Some((number, text));
        }
    }
}

/// Parses a float in any spelling of C's `strtod`: decimal, hexadecimal, `inf` or `infinity`.
///
/// Rejects NaN, spaces, and numbers so large or small that they would round to infinity or zero.
#[inline]
pub fn parse_f64(text: &[u8]) -> Option<f64> {
    if let Some(integer) = parse_i64(text) {
        return Some(integer as f64);
    }
    let value = parse_rounding(text)?;
    let at_a_limit = value == 0.0 || value.is_infinite();
    (!(at_a_limit && has_nonzero_digit(text))).then_some(value)
}

/// Parses a float as Redis does for the ends of a score range.
///
/// Unlike [`parse_f64`] it skips leading spaces, reads empty text as zero, and lets a number
/// that is out of range round to infinity or zero.
pub fn parse_f64_lenient(text: &[u8]) -> Option<f64> {
    if text.is_empty() {
        return Some(0.0);
    }
    let start = text.iter().position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r'))?;
    parse_rounding(&text[start..])
}

fn parse_rounding(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    match text.parse::<f64>() {
        Ok(value) => (!value.is_nan()).then_some(value),
        Err(_) => parse_hex::<Double>(text).map(|value| f64::from_bits(value.to_bits() as u64)),
    }
}

/// The text after the sign and `0x`, if the number is hexadecimal.
fn hex_body(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'+' | b'-', b'0', b'x' | b'X', body @ ..] | [b'0', b'x' | b'X', body @ ..] => Some(body),
        _ => None,
    }
}

fn parse_hex<F: Float>(text: &str) -> Option<F> {
    let body = hex_body(text.as_bytes())?;
    if body.len() > long_double::MAX_TEXT_LEN {
        return None;
    }
    // The exponent is optional in C, but not for `rustc_apfloat`.
    let (significand, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    parse_parts(significand, 'p', exponent)
}

/// Rounds a number given as its significand and the digits of its exponent.
fn parse_parts<F: Float>(significand: &str, marker: char, exponent: &str) -> Option<F> {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    /// Beyond the range of any float, whatever significand comes with it.
    const LIMIT: i32 = 50_000;

    let exponent = match exponent.parse::<i32>() {
        Ok(exponent) => exponent.clamp(-LIMIT, LIMIT),
        Err(error) if *error.kind() == PosOverflow => LIMIT,
        Err(error) if *error.kind() == NegOverflow => -LIMIT,
        Err(_) => return None,
    };
    let text = format!("{significand}{marker}{exponent}");
    F::from_str_r(&text, Round::NearestTiesToEven).ok().map(|parsed| parsed.value)
}

/// Whether a well-formed number is finite and not zero before it is rounded.
fn has_nonzero_digit(text: &[u8]) -> bool {
    let (digits, marker, radix) = hex_body(text).map_or((text, b'e', 10), |body| (body, b'p', 16));
    digits
        .iter()
        .take_while(|byte| byte.to_ascii_lowercase() != marker)
        .any(|&byte| char::from(byte).to_digit(radix).is_some_and(|digit| digit != 0))
}
