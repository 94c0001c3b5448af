//! Random picks from a collection, for `HRANDFIELD`, `SRANDMEMBER` and `ZRANDMEMBER`.

use std::ops::Range;

use ahash::RandomState;
use hashbrown::HashSet;

use crate::{Error, Result};

/// With repeats, the size of the result depends on the count alone, so it needs limits of its own.
const MAX_REPEATED_PICKS: u64 = 1 << 20;
const MAX_REPEATED_BYTES: usize = 512 << 20;
const TOO_MANY: Error = Error::InvalidArgument("value is out of range");

/// Picks `count` distinct items of `len`, or `-count` that may repeat.
///
/// `range` gives the items at some positions, and `size` the bytes in an item.
pub(super) fn sample<T: Copy, I: Iterator<Item = T>>(
    len: usize,
    count: i64,
    range: impl Fn(Range<usize>) -> I,
    size: impl Fn(&T) -> usize,
) -> Result<Vec<T>> {
    let wanted = count.unsigned_abs();
    if len == 0 || (count > 0 && wanted >= len as u64) {
        return Ok(range(0..len).collect());
    }
    if count >= 0 {
        return Ok(pick(len, distinct_positions(len, wanted as usize), range));
    }
    if wanted > MAX_REPEATED_PICKS {
        return Err(TOO_MANY);
    }
    let picks = pick(len, (0..wanted as usize).map(|_| fastrand::usize(..len)), range);
    let bytes = picks.iter().map(size).fold(0, usize::saturating_add);
    if picks.len() > 1 && bytes > MAX_REPEATED_BYTES { Err(TOO_MANY) } else { Ok(picks) }
}

/// Floyd's algorithm: every subset is equally likely, and it takes `count` steps.
fn distinct_positions(len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> {
    let mut taken = HashSet::with_capacity_and_hasher(count, RandomState::new());
    (len - count..len).map(move |last| {
        let position = fastrand::usize(..=last);
        if taken.insert(position) {
            return position;
        }
        taken.insert(last);
        last
    })
}

fn pick<T: Copy, I: Iterator<Item = T>>(
    len: usize,
    positions: impl ExactSizeIterator<Item = usize>,
    range: impl Fn(Range<usize>) -> I,
) -> Vec<T> {
    if positions.len() <= 1 + len / 16 {
        return positions.filter_map(|position| range(position..position + 1).next()).collect();
    }
    // Reaching one position can take a walk, so for many it is quicker to list all the items.
    let items: Vec<T> = range(0..len).collect();
    positions.map(|position| items[position]).collect()
}
