//! A string as an array of bits. Bit 0 is the highest bit of the first byte.

use std::cmp::Reverse;
use std::ops::Range;

use multiversion::multiversion;

use super::clamp_range;

/// The bytes of a cache line, and of the widest vector.
const LINE: usize = 64;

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
    count_in(whole_bytes) + head.chain(tail).filter(|&offset| get(bytes, offset)).count() as u64
}

#[multiversion(targets("x86_64+avx512vpopcntdq+popcnt", "x86_64+avx2+popcnt"))]
fn count_in(bytes: &[u8]) -> u64 {
    // A load that straddles two lines costs as much as two.
    let (head, aligned) = bytes.split_at(bytes.as_ptr().align_offset(LINE).min(bytes.len()));
    let mut count = 0;
    for part in [head, aligned] {
        let (words, rest) = part.as_chunks();
        for word in words {
            count += u64::from(u64::from_ne_bytes(*word).count_ones());
        }
        count += rest.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
    }
    count
}

/// The offset of the first bit in the range that equals `bit`.
///
/// A range without an end takes in the clear bits that follow the string.
pub(crate) fn position(bytes: &[u8], bit: bool, range: BitRange) -> Option<u64> {
    let bits = range.bits(bytes.len());
    let past_the_end = (!bit && range.end.is_none() && !bits.is_empty()).then_some(bits.end);
    let Parts { head, whole_bytes, tail } = Parts::new(bytes, bits);
    let rest = head.end + run_of(if bit { 0 } else { 0xFF }, whole_bytes) as u64 * 8..tail.end;
    head.chain(rest).find(|&offset| get(bytes, offset) == bit).or(past_the_end)
}

/// How many bytes at the start equal `byte`.
#[multiversion(targets("x86_64+avx2"))]
fn run_of(byte: u8, bytes: &[u8]) -> usize {
    // With no way out of the middle of a line, it is compared as a whole.
    let is_uniform = |line: &&[u8; LINE]| line.iter().fold(0, |any, it| any | (it ^ byte)) == 0;
    let skipped = LINE * bytes.as_chunks().0.iter().take_while(is_uniform).count();
    skipped + bytes[skipped..].iter().take_while(|&&it| it == byte).count()
}

/// Combines strings as if zeros padded each to the length of the longest.
pub(crate) fn combine(operation: BitOp, sources: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut sources: Vec<_> = sources.iter().map(AsRef::as_ref).collect();
    sources.sort_unstable_by_key(|source| Reverse(source.len()));
    let [longest, others @ ..] = &sources[..] else { return Vec::new() };
    match operation {
        BitOp::And => fold(longest, others, |a, b| a & b),
        BitOp::Or => fold(longest, others, |a, b| a | b),
        BitOp::Xor => fold(longest, others, |a, b| a ^ b),
        BitOp::Not => fold(longest, &[longest], |a, _| !a),
    }
}

/// Combines `first` with `others`, none of which is longer than the one before it.
#[multiversion(targets("x86_64+avx512bw+avx512vbmi2", "x86_64+avx2"))]
fn fold(first: &[u8], others: &[&[u8]], apply: impl Fn(u8, u8) -> u8) -> Vec<u8> {
    let [second, others @ ..] = others else { return first.to_vec() };
    let mut result = Vec::with_capacity(first.len());
    result.extend(first.iter().zip(*second).map(|(a, b)| apply(*a, *b)));
    result.extend(first[second.len()..].iter().map(|a| apply(*a, 0)));
    for other in others {
        result.iter_mut().zip(*other).for_each(|(a, b)| *a = apply(*a, *b));
    }
    // Padding changes a byte the first time or never, so one pass does for all who are short.
    let shortest = others.last().map_or(result.len(), |other| other.len());
    result[shortest..].iter_mut().for_each(|a| *a = apply(*a, 0));
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_searches_agree_with_a_walk_over_single_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let mut bytes = vec![if random.bool() { 0 } else { 0xFF }; 600];
            (0..3).for_each(|_| bytes[random.usize(..600)] = random.u8(..));
            let (start, end) = (random.u64(..4800), random.u64(..4800));
            let range = BitRange { start: start as i64, end: Some(end as i64), unit: BitUnit::Bit };
            let equal_to = |bit| Vec::from_iter((start..=end).filter(|&at| get(&bytes, at) == bit));
            assert_eq!(count(&bytes, range), equal_to(true).len() as u64);
            for bit in [false, true] {
                assert_eq!(position(&bytes, bit, range), equal_to(bit).first().copied());
            }
        }
    }

    #[test]
    fn sources_of_any_lengths_combine_as_if_padded() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in (1..=4).cycle().take(200) {
            let mut source = || Vec::from_iter((0..random.usize(..600)).map(|_| random.u8(..)));
            let sources = Vec::from_iter((0..count).map(|_| source()));
            let expected = |apply: fn(u8, u8) -> u8| {
                let len = sources.iter().map(Vec::len).max().unwrap();
                let column = |at| sources.iter().map(move |it| *it.get(at).unwrap_or(&0u8));
                Vec::from_iter((0..len).map(|at| column(at).reduce(apply).unwrap()))
            };
            assert_eq!(combine(BitOp::And, &sources), expected(|a, b| a & b));
            assert_eq!(combine(BitOp::Or, &sources), expected(|a, b| a | b));
            assert_eq!(combine(BitOp::Xor, &sources), expected(|a, b| a ^ b));
            let inverse = Vec::from_iter(sources[0].iter().map(|byte| !byte));
            assert_eq!(combine(BitOp::Not, &sources[..1]), inverse);
        }
    }
}
