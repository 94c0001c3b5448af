//! The request parser.
//!
//! A request is a flat array of bulk strings, or a line of words. The parser notes where each
//! argument lies and copies nothing. When the input runs out it keeps its place, so a request
//! costs the same however the network splits it. No announced length is ever allocated.

use std::ops::Range;

use hotkv_core::number;

use super::{Args, ArgsBuf, words};

/// The longest inline command.
const MAX_INLINE: usize = 64 * 1024;
/// The most arguments of one request.
const MAX_ARGUMENTS: i64 = i32::MAX as i64;
const MAX_ARGUMENTS_UNAUTHENTICATED: i64 = 10;
const MAX_BULK_UNAUTHENTICATED: usize = 16 * 1024;
/// The longest spelling of a length: a sign and 19 digits.
const MAX_LENGTH_TEXT: usize = 20;
/// Room for this many arguments is kept from one request to the next.
const RETAINED_SPANS: usize = 1024;

/// What this client may send.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The longest argument. It is at least 100 bytes.
    pub(crate) max_bulk: usize,
    /// A client that has yet to give the password gets just enough room to give it.
    pub(crate) unauthenticated: bool,
}

/// Input after which the start of the next request cannot be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ProtocolError {
    #[error("invalid multibulk length")]
    ArgumentCount,
    #[error("invalid bulk length")]
    BulkLength,
    #[error("expected '$', got '{}'", .0.escape_ascii())]
    NotBulk(u8),
    #[error("expected CRLF after the bulk data")]
    BulkEnd,
    #[error("unauthenticated multibulk length")]
    UnauthenticatedCount,
    #[error("unauthenticated bulk length")]
    UnauthenticatedLength,
    #[error("too big inline request")]
    InlineLength,
    #[error("unbalanced quotes in request")]
    Quotes,
}

/// One whole request.
#[derive(Debug)]
pub(crate) struct Request<'a> {
    /// The command's name and its arguments. Empty for a blank line or an empty array.
    pub(crate) args: Args<'a>,
    /// How many bytes of the input it took.
    pub(crate) length: usize,
}

/// The progress made on one connection's current request.
#[derive(Debug, Default)]
pub(crate) struct Parser {
    /// How many bytes of the request have been dealt with.
    position: usize,
    /// How many announced arguments are still to come.
    missing: usize,
    spans: Vec<Range<usize>>,
    inline: ArgsBuf,
}

impl Parser {
    /// Parses the request at the front of `input`. After `None`, call again with the same bytes
    /// and whatever has followed them.
    #[inline(always)]
    pub(crate) fn parse<'a>(
        &'a mut self,
        input: &'a [u8],
        limits: Limits,
    ) -> Result<Option<Request<'a>>, ProtocolError> {
        match input.first() {
            None => Ok(None),
            Some(b'*') => self.parse_array(input, limits),
            Some(_) => self.parse_inline(input),
        }
    }

    /// Gives back the memory that an unusually long request took.
    pub(crate) fn shrink(&mut self) {
        if self.position == 0 && self.spans.capacity() > RETAINED_SPANS {
            self.spans = Vec::new();
        }
    }

    #[inline(always)]
    fn parse_array<'a>(
        &'a mut self,
        input: &'a [u8],
        limits: Limits,
    ) -> Result<Option<Request<'a>>, ProtocolError> {
        let (mut position, mut missing) = (self.position, self.missing);
        if position == 0 {
            let Some((count, next)) = read_length(input, 1, ProtocolError::ArgumentCount)? else {
                return Ok(None);
            };
            if count > MAX_ARGUMENTS {
                return Err(ProtocolError::ArgumentCount);
            }
            if limits.unauthenticated && count > MAX_ARGUMENTS_UNAUTHENTICATED {
                return Err(ProtocolError::UnauthenticatedCount);
            }
            self.spans.clear();
            (position, missing) = (next, usize::try_from(count).unwrap_or(0));
        }
        loop {
            (position, missing) = read_short_bulks(input, position, missing, &mut self.spans);
            if missing == 0 {
                break;
            }
            let Some(span) = read_bulk(input, position, limits)? else {
                (self.position, self.missing) = (position, missing);
                return Ok(None);
            };
            (position, missing) = (span.end + 2, missing - 1);
            self.spans.push(span);
        }
        self.position = 0;
        Ok(Some(Request { args: Args::new(input, &self.spans), length: position }))
    }

    fn parse_inline(&mut self, input: &[u8]) -> Result<Option<Request<'_>>, ProtocolError> {
        let window = &input[..input.len().min(MAX_INLINE + 1)];
        let Some(offset) = memchr::memchr(b'\n', &window[self.position..]) else {
            self.position = window.len();
            let is_too_long = window.len() > MAX_INLINE;
            return if is_too_long { Err(ProtocolError::InlineLength) } else { Ok(None) };
        };
        let end = std::mem::take(&mut self.position) + offset;
        self.inline.clear();
        words::split(&input[..end], &mut self.inline).map_err(|_| ProtocolError::Quotes)?;
        Ok(Some(Request { args: self.inline.args(), length: end + 1 }))
    }
}

/// Reads bulk strings from `at` on while they are whole and under 100 bytes, as nearly all are. No
/// limit is that low. Returns where it stopped, and how many are then missing.
#[inline(never)]
fn read_short_bulks(
    input: &[u8],
    at: usize,
    mut missing: usize,
    spans: &mut Vec<Range<usize>>,
) -> (usize, usize) {
    let mut rest = &input[at..];
    while missing > 0
        && let Some(&[b'$', header @ ..]) = rest.first_chunk::<5>()
        && let Some((start, length)) = short_length(header)
        && let Some([b'\r', b'\n', after @ ..]) = rest.get(start + length..)
    {
        let end = input.len() - after.len() - 2;
        spans.push(end - length..end);
        (rest, missing) = (after, missing - 1);
    }
    (input.len() - rest.len(), missing)
}

/// The size of a header that goes on with this text after its `$`, and the length that it gives.
#[inline(always)]
fn short_length(text: [u8; 4]) -> Option<(usize, usize)> {
    // The difference from a template of the right shape is just the digits.
    let against = |template| (u32::from_le_bytes(text) ^ u32::from_le_bytes(template)) as usize;
    let (one, two) = (against(*b"0\r\n\0") & 0x00ff_ffff, against(*b"00\r\n"));
    match (one, two & 0xff, two >> 8) {
        (..10, ..) => Some((4, one)),
        (_, tens @ 1..10, ones @ ..10) => Some((5, 10 * tens + ones)),
        _ => None,
    }
}

/// Finds the payload of the bulk string that starts at `at`.
#[inline(never)]
fn read_bulk(
    input: &[u8],
    at: usize,
    limits: Limits,
) -> Result<Option<Range<usize>>, ProtocolError> {
    match input.get(at) {
        Some(b'$') => {}
        Some(&other) => return Err(ProtocolError::NotBulk(other)),
        None => return Ok(None),
    }
    let Some((length, start)) = read_length(input, at + 1, ProtocolError::BulkLength)? else {
        return Ok(None);
    };
    let length = usize::try_from(length).ok().filter(|&length| length <= limits.max_bulk);
    let length = length.ok_or(ProtocolError::BulkLength)?;
    if length > MAX_BULK_UNAUTHENTICATED && limits.unauthenticated {
        return Err(ProtocolError::UnauthenticatedLength);
    }
    let end = start.saturating_add(length);
    match input.get(end..) {
        Some([b'\r', b'\n', ..]) => Ok(Some(start..end)),
        None | Some([] | [b'\r']) => Ok(None),
        Some(_) => Err(ProtocolError::BulkEnd),
    }
}

/// Reads the number and the line end at `at`. Returns the number and the position after them.
#[inline(always)]
fn read_length(
    input: &[u8],
    at: usize,
    invalid: ProtocolError,
) -> Result<Option<(i64, usize)>, ProtocolError> {
    let digit = |byte: u8| i64::from(byte - b'0');
    // Nearly every length has one or two digits.
    match input[at..] {
        [ones @ b'0'..=b'9', b'\r', b'\n', ..] => Ok(Some((digit(ones), at + 3))),
        [tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', b'\n', ..] => {
            Ok(Some((digit(tens) * 10 + digit(ones), at + 4)))
        }
        _ => read_any_length(input, at, invalid),
    }
}

fn read_any_length(
    input: &[u8],
    at: usize,
    invalid: ProtocolError,
) -> Result<Option<(i64, usize)>, ProtocolError> {
    let rest = &input[at..];
    let Some(end) = rest.iter().take(MAX_LENGTH_TEXT + 1).position(|&byte| byte == b'\r') else {
        return if rest.len() > MAX_LENGTH_TEXT { Err(invalid) } else { Ok(None) };
    };
    match (number::parse_i64(&rest[..end]), rest.get(end + 1)) {
        (Some(length), Some(b'\n')) => Ok(Some((length, at + end + 2))),
        (Some(_), None) => Ok(None),
        _ => Err(invalid),
    }
}

#[cfg(test)]
mod tests;
