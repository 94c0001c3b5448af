//! Delayed jobs: members whose scores are the Unix milliseconds at which they come due.

use std::time::Duration;

use super::add::add;
use super::pops::pop_many;
use super::{AddIf, Extreme, Scored};
use crate::clock::millis;
use crate::engine::Changes;
use crate::types::zset::ZSet;
use crate::{Error, Result};

pub(super) fn check_lease(lease: Option<Duration>) -> Result<()> {
    match lease.map(millis) {
        // The members would still be due, and every waiter would be given the same ones.
        Some(0) => Err(Error::InvalidArgument("lease should be at least 1 millisecond")),
        _ => Ok(()),
    }
}

/// The first Unix millisecond at which the set has a member that is due.
pub(super) fn first_due(set: &ZSet) -> Option<i64> {
    set.get(0).map(|entry| entry.score.ceil() as i64)
}

/// Pops or leases up to `count` of the members that are due, if there are any.
pub(super) fn take_due(
    set: &mut ZSet,
    changes: &mut Changes<'_, '_>,
    count: usize,
    lease: Option<Duration>,
) -> Option<Vec<Scored>> {
    let now = changes.now();
    let due = set.range(0..count).take_while(|entry| entry.score <= now as f64);
    let taken = match lease {
        None => {
            let count = due.count();
            pop_many(set, changes, Extreme::Min, count)
        }
        Some(lease) => {
            let score = now.saturating_add(millis(lease)) as f64;
            let leased: Vec<_> = due.map(|entry| Scored { score, ..Scored::of(entry) }).collect();
            add(set, changes, AddIf::Always, leased.iter().map(|it| (score, &*it.member)));
            leased
        }
    };
    (!taken.is_empty()).then_some(taken)
}
