//! Redis's indexes, where a negative one counts from the end: -1 is the last.

use std::ops::Range;

fn from_start(index: i64, len: usize) -> i64 {
    if index < 0 { index.saturating_add_unsigned(len as u64) } else { index }
}

/// The position of an index, if there is one among `len`.
pub(crate) fn position(index: i64, len: usize) -> Option<usize> {
    usize::try_from(from_start(index, len)).ok().filter(|position| *position < len)
}

/// The positions among `len` from `start` to `stop`, both included.
pub(crate) fn span(start: i64, stop: i64, len: usize) -> Range<usize> {
    let clamp = |index: i64| usize::try_from(index.max(0)).map_or(len, |index| index.min(len));
    let end = clamp(from_start(stop, len).saturating_add(1));
    clamp(from_start(start, len)).min(end)..end
}
