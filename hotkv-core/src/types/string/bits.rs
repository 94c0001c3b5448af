//! A string as an array of bits. Bit 0 is the highest bit of the first byte.

use std::ops::Range;

use super::clamp_range;

/// The part of a string that `bitcount` or `bitpos` looks at.
///
/// Both ends are included, and negative ones count from the end of the string. The default is the
/// whole string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BitRange {
    /// The first position.
    pub start: i64,
    /// The last position, or `None` for the end of the string.
    pub end: Option<i64>,
    /// What the positions count.
    pub unit: BitUnit,
}

/// What the positions of a [`BitRange`] count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BitUnit {
    /// Bytes.
    #[default]
    Byte,
    /// Bits.
    Bit,
}

/// How `bitop` combines its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOp {
    /// The bits set in every source.
    And,
    /// The bits set in any source.
    Or,
    /// The bits set in an odd number of sources.
    Xor,
    /// The inverse of the one source.
    Not,
}

impl BitRange {
    fn bits(self, byte_len: usize) -> Range<u64> {
        let width = if self.unit == BitUnit::Byte { 8 } else { 1 };
        let range = clamp_range(self.start, self.end.unwrap_or(-1), byte_len as u64 * 8 / width);
        range.start * width..range.end * width
    }
}

/// A range of bits cut at byte boundaries, so that most of it can be handled a word at a time.
struct Parts<'a> {
    head: Range<u64>,
    whole_bytes: &'a [u8],
    tail: Range<u64>,
}

impl<'a> Parts<'a> {
    fn new(bytes: &'a [u8], bits: Range<u64>) -> Self {
        let head = bits.start..bits.start.next_multiple_of(8).min(bits.end);
        let tail = (bits.end / 8 * 8).max(head.end)..bits.end;
        Self { whole_bytes: &bytes[(head.end / 8) as usize..(tail.start / 8) as usize], head, tail }
    }
}

/// The bit at `offset`. Those past the end are clear.
pub(crate) fn get(bytes: &[u8], offset: u64) -> bool {
    bytes.get((offset / 8) as usize).is_some_and(|byte| byte & (0x80 >> (offset % 8)) != 0)
}

/// The number of set bits in the range.
pub(crate) fn count(bytes: &[u8], range: BitRange) -> u64 {
    if range.end.is_some_and(|end| super::is_backwards(range.start, end)) {
        return 0;
    }
    let Parts { head, whole_bytes, tail } = Parts::new(bytes, range.bits(bytes.len()));
    let (words, rest) = whole_bytes.as_chunks();
    words.iter().map(|word| u64::from(u64::from_ne_bytes(*word).count_ones())).sum::<u64>()
        + rest.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>()
        + head.chain(tail).filter(|&offset| get(bytes, offset)).count() as u64
}

/// The offset of the first bit in the range that equals `bit`.
///
/// A range without an end takes in the clear bits that follow the string.
pub(crate) fn position(bytes: &[u8], bit: bool, range: BitRange) -> Option<u64> {
    let bits = range.bits(bytes.len());
    let past_the_end = (!bit && range.end.is_none() && !bits.is_empty()).then_some(bits.end);
    let Parts { head, whole_bytes, tail } = Parts::new(bytes, bits);
    let other = [if bit { 0 } else { 0xFF }; 16];
    let skipped = whole_bytes.as_chunks().0.iter().take_while(|&block| *block == other).count();
    let rest = head.end + (skipped * other.len()) as u64 * 8..tail.end;
    head.chain(rest).find(|&offset| get(bytes, offset) == bit).or(past_the_end)
}

/// Combines strings as if zeros padded each to the length of the longest.
pub(crate) fn combine(operation: BitOp, sources: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut sources = sources.iter().map(AsRef::as_ref);
    let len = sources.clone().map(<[u8]>::len).max().unwrap_or(0);
    let mut result = Vec::with_capacity(len);
    result.extend_from_slice(sources.next().unwrap_or_default());
    if operation == BitOp::Not {
        result.iter_mut().for_each(|byte| *byte = !*byte);
    }
    for source in sources {
        let len = match operation {
            BitOp::And => result.len().min(source.len()),
            _ => result.len().max(source.len()),
        };
        result.resize(len, 0);
        let pairs = result.iter_mut().zip(source);
        match operation {
            BitOp::And => pairs.for_each(|(byte, other)| *byte &= other),
            BitOp::Or => pairs.for_each(|(byte, other)| *byte |= other),
            BitOp::Xor | BitOp::Not => pairs.for_each(|(byte, other)| *byte ^= other),
        }
    }
    result.resize(len, 0);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_searches_agree_with_a_walk_over_single_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let mut bytes = vec![if random.bool() { 0 } else { 0xFF }; 50];
            (0..3).for_each(|_| bytes[random.usize(..50)] = random.u8(..));
            let (start, end) = (random.u64(..400), random.u64(..400));
            let range = BitRange { start: start as i64, end: Some(end as i64), unit: BitUnit::Bit };
            let equal_to = |bit| Vec::from_iter((start..=end).filter(|&at| get(&bytes, at) == bit));
            assert_eq!(count(&bytes, range), equal_to(true).len() as u64);
            for bit in [false, true] {
                assert_eq!(position(&bytes, bit, range), equal_to(bit).first().copied());
            }
        }
    }
}
