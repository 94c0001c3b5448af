//! The ids of stream entries.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::tree::Item;
use crate::Error;
use crate::number::leading_digits;

/// Identifies an entry of a stream. Ids grow with every entry, and are written `ms-seq`.
///
/// ```
/// use hotkv_core::stream::StreamId;
///
/// let id: StreamId = "1700000000000-4".parse()?;
/// assert_eq!(id, StreamId::new(1_700_000_000_000, 4));
/// assert_eq!(id.to_string(), "1700000000000-4");
/// # Ok::<(), hotkv_core::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StreamId {
    /// Unix milliseconds, if the id was generated.
    pub ms: u64,
    /// Orders the entries of one millisecond.
    pub seq: u64,
}

impl StreamId {
    /// `0-0`, which is below the id of every entry.
    pub const MIN: Self = Self::new(0, 0);
    /// The greatest possible id.
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    /// The id `ms-seq`.
    pub const fn new(ms: u64, seq: u64) -> Self {
        Self { ms, seq }
    }

    /// The next greater id, unless this is [`MAX`](Self::MAX).
    pub fn successor(self) -> Option<Self> {
        match self.seq.checked_add(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_add(1)?, 0)),
        }
    }

    /// The next smaller id, unless this is [`MIN`](Self::MIN).
    pub fn predecessor(self) -> Option<Self> {
        match self.seq.checked_sub(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_sub(1)?, u64::MAX)),
        }
    }

    /// Reads `ms-seq`, or `ms` alone with `default_seq` as its sequence number.
    #[inline]
    pub fn parse(text: &[u8], default_seq: u64) -> Option<Self> {
        const LONGEST: usize = 127;
        if text.len() > LONGEST {
            return None;
        }
        Some(match leading_part(text)? {
            (ms, []) => Self::new(ms, default_seq),
            (ms, [b'-', seq @ ..]) => {
                Self::new(ms, leading_part(seq).filter(|it| it.1.is_empty())?.0)
            }
            _ => return None,
        })
    }
}

/// The unsigned number that `text` starts with, and the rest. As in Redis, blanks, a plus sign and
/// zeros may lead it.
#[inline(always)]
fn leading_part(mut text: &[u8]) -> Option<(u64, &[u8])> {
    if !text.first()?.is_ascii_digit() {
        std::hint::cold_path();
        text = text.trim_ascii_start();
        text = text.strip_prefix(b"+").unwrap_or(text);
        text.first().filter(|first| first.is_ascii_digit())?;
    }
    leading_digits(text)
}

impl FromStr for StreamId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text.as_bytes(), 0).ok_or(Error::InvalidStreamId)
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.ms, self.seq)
    }
}

impl fmt::Debug for StreamId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Item for StreamId {
    type Key = Self;

    fn key(&self) -> &Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::StreamId;

    #[test]
    fn parses_as_redis_does() {
        for (text, ms, seq) in [("5", 5, 9), ("5-1", 5, 1), ("007-+2", 7, 2), (" 1-0", 1, 0)] {
            assert_eq!(StreamId::parse(text.as_bytes(), 9), Some(StreamId::new(ms, seq)), "{text}");
        }
        for text in ["", "-", "+", "-1", "1-", "1--1", "1-2-3", "1 ", "x", "18446744073709551616"] {
            assert_eq!(StreamId::parse(text.as_bytes(), 0), None, "{text}");
        }
    }

    #[test]
    fn neighbours_carry_between_the_parts_and_stop_at_the_ends() {
        assert_eq!(StreamId::new(1, u64::MAX).successor(), Some(StreamId::new(2, 0)));
        assert_eq!(StreamId::new(2, 0).predecessor(), Some(StreamId::new(1, u64::MAX)));
        assert_eq!((StreamId::MAX.successor(), StreamId::MIN.predecessor()), (None, None));
    }
}
