//! The layout of a double in a reply.

use std::fmt;

/// Room to format a double as Redis replies it, without allocating.
///
/// The digits are the fewest that read back as the same double.
///
/// ```
/// let mut buffer = hotkv_core::number::FloatBuffer::new();
/// assert_eq!(buffer.format(1.5), b"1.5");
/// assert_eq!(buffer.format(1e30), b"1e+30");
/// assert_eq!(buffer.format(f64::NEG_INFINITY), b"-inf");
/// ```
#[derive(Default)]
pub struct FloatBuffer {
    integer: itoa::Buffer,
    shortest: zmij::Buffer,
    text: Text,
}

impl FloatBuffer {
    /// Creates a buffer. This is cheap enough to do for every number.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Formats `value` as ASCII text.
    #[inline]
    pub fn format(&mut self, value: f64) -> &[u8] {
        const LARGEST_PLAIN_INTEGER: f64 = (1u64 << 62) as f64;

        let integer = value as i64;
        // Comparing bits leaves negative zero to the general path.
        if (integer as f64).to_bits() == value.to_bits() && value.abs() <= LARGEST_PLAIN_INTEGER {
            return self.integer.format(integer).as_bytes();
        }
        self.format_general(value)
    }

    fn format_general(&mut self, value: f64) -> &[u8] {
        if value.is_nan() {
            return b"nan";
        } else if value.is_infinite() {
            return if value > 0.0 { b"inf" } else { b"-inf" };
        } else if value == 0.0 {
            return b"-0";
        }
        let shortest = self.shortest.format_finite(value);
        // In this range both layouts are plain decimals.
        if (0.001..10_000.0).contains(&value.abs()) {
            return shortest.as_bytes();
        }
        let (digits, scale) = digits_and_scale(shortest);
        self.text = Text::default();
        if value < 0.0 {
            self.text.push(b"-");
        }
        self.text.push_number(digits, scale);
        &self.text.bytes[..self.text.len]
    }
}

impl fmt::Debug for FloatBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FloatBuffer").finish_non_exhaustive()
    }
}

/// Reads a nonzero number's magnitude as `digits * 10^scale`, without trailing zeros in `digits`.
fn digits_and_scale(text: &str) -> (u64, isize) {
    let (significand, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let decimals = significand.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let mut scale = exponent.parse().unwrap_or(0) - decimals as isize;
    let mut digits = significand
        .bytes()
        .filter(u8::is_ascii_digit)
        .fold(0, |sum, byte| sum * 10 + u64::from(byte - b'0'));
    while digits % 10 == 0 {
        digits /= 10;
        scale += 1;
    }
    (digits, scale)
}

/// The longest layout has a sign, 17 digits and 7 zeros.
#[derive(Default)]
struct Text {
    bytes: [u8; 32],
    len: usize,
}

impl Text {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Appends `digits * 10^scale`, with an exponent only where Redis uses one.
    fn push_number(&mut self, digits: u64, scale: isize) {
        const ZEROS: &[u8] = b"0000000";

        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(digits).as_bytes();
        let whole_digits = digits.len() as isize + scale;
        let exponent = whole_digits - 1;
        if (0..=7).contains(&scale) {
            self.push(digits);
            self.push(&ZEROS[..scale.unsigned_abs()]);
        } else if scale > 0 || (scale < -6 && exponent.abs() > 3) {
            self.push_with_point(digits, 1);
            self.push(if exponent < 0 { b"e-" } else { b"e+" });
            self.push(buffer.format(exponent.abs()).as_bytes());
        } else if whole_digits > 0 {
            self.push_with_point(digits, whole_digits.unsigned_abs());
        } else {
            self.push(b"0.");
            self.push(&ZEROS[..whole_digits.unsigned_abs()]);
            self.push(digits);
        }
    }

    fn push_with_point(&mut self, digits: &[u8], point: usize) {
        let (whole, fraction) = digits.split_at(point);
        self.push(whole);
        if !fraction.is_empty() {
            self.push(b".");
            self.push(fraction);
        }
    }
}
