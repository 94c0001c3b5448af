//! Reading typed values from a command's arguments, with Redis's errors.
//!
//! A missing argument is a syntax error. Handlers read in the order in which Redis checks, since
//! that decides which of two errors a client gets.

use std::ops::{Deref, RangeInclusive};
use std::time::Duration;

use hotkv_core::number::{self, LongDouble};

use super::{Failure, Outcome};
use crate::resp::Args;
use crate::unix_time;

impl<'a> Args<'a> {
    /// The next argument as it is.
    #[inline]
    pub(crate) fn bytes(&mut self) -> Outcome<&'a [u8]> {
        self.next().ok_or_else(Failure::syntax)
    }

    /// The next `N` arguments as they are: `let [key, member] = args.fixed()?`.
    #[inline]
    pub(crate) fn fixed<const N: usize>(&mut self) -> Outcome<[&'a [u8]; N]> {
        let mut taken = self.split_off(N).ok_or_else(Failure::syntax)?;
        Ok(std::array::from_fn(|_| taken.next().unwrap_or_default()))
    }

    #[inline]
    pub(crate) fn integer(&mut self) -> Outcome<i64> {
        parse_integer(self.bytes()?)
    }

    /// An integer in `range`. Anything else, text included, gets the error `message`.
    #[inline]
    pub(crate) fn integer_or<T: TryFrom<i64>>(
        &mut self,
        range: RangeInclusive<i64>,
        message: &'static str,
    ) -> Outcome<T> {
        let value = number::parse_i64(self.bytes()?).filter(|value| range.contains(value));
        value.and_then(|value| T::try_from(value).ok()).ok_or_else(|| Failure::new(message))
    }

    /// Any integer. Anything else gets the error `message`.
    pub(crate) fn any_integer_or(&mut self, message: &'static str) -> Outcome<i64> {
        self.integer_or(i64::MIN..=i64::MAX, message)
    }

    /// An integer in `range`, with the error that states the range.
    pub(crate) fn integer_in(&mut self, range: RangeInclusive<i64>) -> Outcome<i64> {
        Some(self.integer()?).filter(|value| range.contains(value)).ok_or_else(|| {
            let (low, high) = range.into_inner();
            Failure::new(format!("value is out of range, value must between {low} and {high}"))
        })
    }

    /// A count of zero or more.
    pub(crate) fn natural(&mut self) -> Outcome<usize> {
        self.integer_or(0..=i64::MAX, "value is out of range, must be positive")
    }

    #[inline]
    pub(crate) fn float(&mut self) -> Outcome<f64> {
        parse_float(self.bytes()?)
    }

    /// The next argument in lower case, for matching: `match &*option { b"nx" => .. }`.
    #[inline]
    pub(crate) fn option(&mut self) -> Option<Keyword> {
        self.next().map(Keyword::new)
    }

    /// Consumes the next argument if it is `word`, in any letter case.
    #[inline(always)]
    pub(crate) fn keyword(&mut self, word: &str) -> bool {
        let is_next = self.get(0).is_some_and(|next| is_keyword(next, word));
        is_next && self.next().is_some()
    }

    /// The value that the next argument names, in any letter case.
    #[inline]
    pub(crate) fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Outcome<T> {
        let found = choices.iter().find(|(word, _)| self.keyword(word));
        found.map(|&(_, value)| value).ok_or_else(Failure::syntax)
    }

    /// All the remaining arguments two by two, or `None` if their number is odd.
    #[inline]
    pub(crate) fn pairs(
        mut self,
    ) -> Option<impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone> {
        let count = self.len();
        let pair = move |_| self.next().zip(self.next()).unwrap_or_default();
        count.is_multiple_of(2).then_some((0..count / 2).map(pair))
    }

    /// Splits `key [key ...] timeout`, as BLPOP and its like take them.
    #[inline]
    pub(crate) fn keys_and_timeout(mut self) -> Outcome<(Self, Duration)> {
        let timeout = parse_seconds(self.next_back().ok_or_else(Failure::syntax)?)?;
        Ok((self, timeout))
    }

    /// Reads `numkeys key [key ...]`.
    pub(crate) fn counted_keys(&mut self) -> Outcome<Self> {
        let count = self.integer_or(1..=i64::MAX, "numkeys should be greater than 0")?;
        self.split_off(count).ok_or_else(Failure::syntax)
    }

    /// How many elements to pop at most.
    pub(crate) fn pop_count(&mut self) -> Outcome<usize> {
        self.integer_or(1..=i64::MAX, "count should be greater than 0")
    }

    /// Reads `numkeys key [key ...] side [COUNT count]`, as LMPOP and its like take them.
    pub(crate) fn multi_pop<T: Copy>(mut self, sides: &[(&str, T)]) -> Outcome<(Self, T, usize)> {
        let keys = self.counted_keys()?;
        let side = self.choice(sides)?;
        let count = match self.len() > 1 && self.keyword("count") {
            true => self.pop_count()?,
            false => 1,
        };
        self.finish()?;
        Ok((keys, side, count))
    }

    /// Reads `count [word]`, as HRANDFIELD and ZRANDMEMBER take them, and says if `word` is there.
    pub(crate) fn random_count(mut self, word: &str) -> Outcome<(i64, bool)> {
        let (count, has_word) = (self.integer_in(-i64::MAX..=i64::MAX)?, self.keyword(word));
        self.finish()?;
        if has_word && count.abs() > i64::MAX / 2 {
            return Err(Failure::new("value is out of range"));
        }
        Ok((count, has_word))
    }

    /// Fails if any argument is left.
    #[inline]
    pub(crate) fn finish(&self) -> Outcome {
        if self.is_empty() { Ok(()) } else { Err(Failure::syntax()) }
    }
}

/// Whether `word` is `keyword`, which is in lower case, in any letter case. With a literal
/// keyword it compiles to a few instructions, where `eq_ignore_ascii_case` goes byte by byte.
#[inline(always)]
pub(crate) fn is_keyword(word: &[u8], keyword: &str) -> bool {
    debug_assert_eq!(keyword, keyword.to_ascii_lowercase());
    let difference =
        |(byte, lower): (&u8, u8)| (byte | (lower ^ lower.to_ascii_uppercase())) ^ lower;
    word.len() == keyword.len()
        && word.iter().zip(keyword.bytes()).fold(0, |any, pair| any | difference(pair)) == 0
}

/// An argument in lower case. One that is too long to be a keyword reads as empty.
pub(crate) struct Keyword {
    bytes: [u8; 24],
    length: usize,
}

impl Keyword {
    #[inline]
    fn new(word: &[u8]) -> Self {
        let mut bytes = [0; 24];
        let length = if word.len() <= bytes.len() { word.len() } else { 0 };
        bytes[..length].copy_from_slice(&word[..length]);
        bytes.make_ascii_lowercase();
        Self { bytes, length }
    }
}

impl Deref for Keyword {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

#[inline]
pub(crate) fn parse_integer(text: &[u8]) -> Outcome<i64> {
    number::parse_i64(text).ok_or_else(Failure::not_an_integer)
}

#[inline]
pub(crate) fn parse_float(text: &[u8]) -> Outcome<f64> {
    number::parse_f64(text).ok_or_else(|| Failure::new("value is not a valid float"))
}

/// A timeout in seconds, with decimals. Zero is for ever.
#[inline]
pub(crate) fn parse_seconds(text: &[u8]) -> Outcome<Duration> {
    match *text {
        [digit @ b'0'..=b'9'] => Ok(Duration::from_secs((digit - b'0').into())),
        _ => parse_any_seconds(text),
    }
}

fn parse_any_seconds(text: &[u8]) -> Outcome<Duration> {
    // Redis reads a long double. One that a double cannot hold is huge, or tiny but not zero.
    let beyond_double = || {
        let seconds = LongDouble::parse(text)?.to_f64();
        Some(seconds.abs().max(f64::MIN_POSITIVE).copysign(seconds))
    };
    let seconds = number::parse_f64(text).or_else(beyond_double);
    let seconds = seconds.ok_or_else(|| Failure::new("timeout is not a float or out of range"))?;
    if seconds < 0.0 {
        return Err(negative_timeout());
    }
    let shortest = Duration::from_nanos((seconds > 0.0).into());
    within_range(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).max(shortest))
}

/// A timeout in whole milliseconds. Zero is for ever.
pub(crate) fn parse_milliseconds(text: &[u8]) -> Outcome<Duration> {
    let milliseconds = number::parse_i64(text)
        .ok_or_else(|| Failure::new("timeout is not an integer or out of range"))?;
    within_range(Duration::from_millis(milliseconds.try_into().map_err(|_| negative_timeout())?))
}

fn negative_timeout() -> Failure {
    Failure::new("timeout is negative")
}

/// Redis refuses a timeout whose deadline, in Unix milliseconds, overflows 63 bits.
fn within_range(timeout: Duration) -> Outcome<Duration> {
    const LATEST: Duration = Duration::from_millis(i64::MAX as u64);
    // The first test spares every sensible timeout the clock.
    if timeout.as_secs() > u32::MAX.into() && timeout.saturating_add(unix_time()) > LATEST {
        return Err(Failure::new("timeout is out of range"));
    }
    Ok(timeout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_matches_in_any_case_and_with_no_other_change() {
        let keyword = "a-z~";
        for (at, byte) in (0..keyword.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut word = keyword.as_bytes().to_vec();
            word[at] = byte;
            assert_eq!(is_keyword(&word, keyword), word.eq_ignore_ascii_case(keyword.as_bytes()));
        }
        assert!(!is_keyword(b"a-z", keyword) && !is_keyword(b"a-z~~", keyword));
    }
}
