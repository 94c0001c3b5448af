//! Stream ids in requests and replies.

use std::ops::RangeInclusive;

use hotkv_core::Error;
use hotkv_core::stream::StreamId;
use smallvec::SmallVec;

use crate::commands::prelude::*;

/// `ms-seq`, or `ms` for `ms-0`.
#[inline]
pub(super) fn parse_id(text: &[u8]) -> Outcome<StreamId> {
    StreamId::parse(text, 0).ok_or_else(|| Error::InvalidStreamId.into())
}

#[inline]
pub(super) fn parse_ids(args: Args) -> Outcome<SmallVec<[StreamId; 4]>> {
    let mut ids = SmallVec::new();
    for id in args {
        ids.push(parse_id(id)?);
    }
    Ok(ids)
}

/// Like [`parse_id`], but `-` and `+` are the least and the greatest id.
pub(super) fn parse_limit(text: &[u8], default_seq: u64) -> Outcome<StreamId> {
    match text {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => Ok(StreamId::parse(text, default_seq).ok_or(Error::InvalidStreamId)?),
    }
}

/// The first id of a range. `(` before an id excludes it.
pub(super) fn parse_start(text: &[u8]) -> Outcome<StreamId> {
    let Some(excluded) = text.strip_prefix(b"(") else { return parse_limit(text, 0) };
    parse_id(excluded)?.successor().ok_or_else(|| Failure::new("invalid start ID for the interval"))
}

pub(super) fn parse_range(start: &[u8], end: &[u8]) -> Outcome<RangeInclusive<StreamId>> {
    let start = parse_start(start)?;
    let Some(excluded) = end.strip_prefix(b"(") else {
        return Ok(start..=parse_limit(end, u64::MAX)?);
    };
    let end = StreamId::parse(excluded, u64::MAX).ok_or(Error::InvalidStreamId)?.predecessor();
    Ok(start..=end.ok_or_else(|| Failure::new("invalid end ID for the interval"))?)
}

/// Reads `numids id [id ...]`. The messages are for a bad number, and for too few ids.
pub(super) fn counted_ids<'a>(
    args: &mut Args<'a>,
    max_count: i64,
    [bad_count, too_few]: [&'static str; 2],
) -> Outcome<Args<'a>> {
    let count = args.integer_or(1..=max_count, bad_count)?;
    args.split_off(count).ok_or_else(|| Failure::new(too_few))
}

impl Encode for StreamId {
    fn encode(&self, out: &mut Reply) {
        let (mut ms, mut seq) = (itoa::Buffer::new(), itoa::Buffer::new());
        out.bulk_of(&[ms.format(self.ms).as_bytes(), b"-", seq.format(self.seq).as_bytes()]);
    }
}
