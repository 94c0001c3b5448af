//! Taking the members with the lowest or highest scores. The waiting forms run the same code.

use bytes::Bytes;

use super::Scored;
use crate::effect::zset::ZSetChange;
use crate::engine::Changes;
use crate::ops::check_count;
use crate::types::zset::ZSet;
use crate::wait::first_with_data;
use crate::{Access, Result, Store};

/// An end of a sorted set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    /// The lowest score.
    Min,
    /// The highest score.
    Max,
}

/// A member, and the sorted set that it was taken from.
#[derive(Clone, Debug, PartialEq)]
pub struct PoppedMember {
    /// The key of the sorted set.
    pub key: Bytes,
    /// The member.
    pub member: Bytes,
    /// The score that it had.
    pub score: f64,
}

/// One or more members, and the sorted set that they were taken from.
#[derive(Clone, Debug, PartialEq)]
pub struct PoppedMembers {
    /// The key of the sorted set.
    pub key: Bytes,
    /// The members, in the order in which they were taken.
    pub members: Vec<Scored>,
}

/// The set must not be empty.
#[inline(always)]
pub(super) fn pop(set: &mut ZSet, changes: &mut Changes<'_, '_>, end: Extreme) -> Scored {
    let start = if end == Extreme::Min { 0 } else { set.len() - 1 };
    changes.record(ZSetChange::Remove { start, count: 1 });
    set.take(start, Scored::of)
}

pub(super) fn pop_many(
    set: &mut ZSet,
    changes: &mut Changes<'_, '_>,
    end: Extreme,
    count: usize,
) -> Vec<Scored> {
    (0..count.min(set.len())).map(|_| pop(set, changes, end)).collect()
}

impl<A: Access> Store<A> {
    /// Takes up to `count` members of a sorted set, lowest score first.
    pub fn zpopmin(&self, key: impl AsRef<[u8]>, count: usize) -> Result<Vec<Scored>> {
        self.zpop_many(key, Extreme::Min, count)
    }

    /// Takes up to `count` members of a sorted set, highest score first.
    pub fn zpopmax(&self, key: impl AsRef<[u8]>, count: usize) -> Result<Vec<Scored>> {
        self.zpop_many(key, Extreme::Max, count)
    }

    /// Takes the one member at an end of a sorted set.
    #[inline]
    pub fn zpop(&self, key: impl AsRef<[u8]>, end: Extreme) -> Result<Option<Scored>> {
        self.run(key, |locked, key| locked.edit(key, |set, changes| Ok(pop(set, changes, end))))
    }

    fn zpop_many(&self, key: impl AsRef<[u8]>, end: Extreme, count: usize) -> Result<Vec<Scored>> {
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |set, changes| Ok(pop_many(set, changes, end, count)))
        })
    }

    /// Takes up to `count` members from the first of `keys` that has any.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there are no keys or `count`
    /// is 0.
    pub fn zmpop(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        end: Extreme,
        count: usize,
    ) -> Result<Option<PoppedMembers>> {
        check_count(count)?;
        self.run_many(keys, |locked, keys| {
            let popped = first_with_data(keys.iter().copied(), |key| {
                locked.edit(key, |set, changes| Ok(pop_many(set, changes, end, count)))
            })?;
            let name = |index: usize| Bytes::copy_from_slice(keys[index].bytes);
            Ok(popped.map(|(index, members)| PoppedMembers { key: name(index), members }))
        })
    }
}
