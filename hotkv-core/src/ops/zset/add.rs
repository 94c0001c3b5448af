//! Adding members and changing their scores.

use super::check_numbers;
use crate::effect::zset::ZSetChange;
use crate::engine::Changes;
use crate::handle::Gathered;
use crate::types::zset::ZSet;
use crate::{Access, Result, Store};

const NOT_A_FLOAT: &str = "value is not a valid float";

/// When [`Store::zadd_if`] and [`Store::zincrby_if`] set a member's score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddIf {
    /// In every case.
    #[default]
    Always,
    /// If the member is new: `NX`.
    Absent,
    /// If the member is not new: `XX`.
    Present,
    /// If the member is new, or its score would rise: `GT`.
    Greater,
    /// If the member is new, or its score would fall: `LT`.
    Less,
    /// If the member is not new, and its score would rise: `XX GT`.
    PresentAndGreater,
    /// If the member is not new, and its score would fall: `XX LT`.
    PresentAndLess,
}

impl AddIf {
    #[inline]
    fn allows(self, old: Option<f64>, new: f64) -> bool {
        match (self, old) {
            (_, None) => matches!(self, Self::Always | Self::Absent | Self::Greater | Self::Less),
            (Self::Absent, Some(_)) => false,
            (Self::Always | Self::Present, Some(_)) => true,
            (Self::Greater | Self::PresentAndGreater, Some(old)) => new > old,
            (Self::Less | Self::PresentAndLess, Some(old)) => new < old,
        }
    }
}

/// What [`Store::zadd_if`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Added {
    /// How many members it added.
    pub new: usize,
    /// How many scores it changed, of members that were there already.
    pub updated: usize,
}

/// Sets the scores that `condition` allows. None may be NaN.
#[inline]
pub(super) fn add<'m>(
    set: &mut ZSet,
    changes: &mut Changes<'_, '_>,
    condition: AddIf,
    members: impl Iterator<Item = (f64, &'m [u8])>,
) -> Added {
    let mut added = Added::default();
    for (score, member) in members {
        set.update(member, |old| {
            if old == Some(score) || !condition.allows(old, score) {
                return None;
            }
            *if old.is_some() { &mut added.updated } else { &mut added.new } += 1;
            changes.record(ZSetChange::Set(score, member));
            Some(score)
        });
    }
    added
}

impl<A: Access> Store<A> {
    /// Adds members to a sorted set, or changes their scores, and returns how many were new.
    ///
    /// ```
    /// let db = hotkv_core::Db::in_memory();
    /// assert_eq!(db.zadd("ranked", [(2.0, "later"), (1.5, "sooner")])?, 2);
    /// assert_eq!(db.zpopmin("ranked", 1)?[0].member, "sooner");
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if a score is NaN.
    #[inline]
    pub fn zadd(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item = (f64, impl AsRef<[u8]>)>,
    ) -> Result<usize> {
        Ok(self.zadd_if(key, AddIf::Always, members)?.new)
    }

    /// Like [`zadd`](Self::zadd), but passes over the members that do not meet `condition`.
    #[inline]
    pub fn zadd_if(
        &self,
        key: impl AsRef<[u8]>,
        condition: AddIf,
        members: impl IntoIterator<Item = (f64, impl AsRef<[u8]>)>,
    ) -> Result<Added> {
        let members: Gathered<_> = members.into_iter().collect();
        check_numbers(members.iter().map(|(score, _)| *score), NOT_A_FLOAT)?;
        let members = members.iter().map(|(score, member)| (*score, member.as_ref()));
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |set, changes| Ok(add(set, changes, condition, members)))
        })
    }

    /// Adds to the score of a member, and returns the sum. A new member starts from 0.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the sum would be NaN.
    pub fn zincrby(
        &self,
        key: impl AsRef<[u8]>,
        increment: f64,
        member: impl AsRef<[u8]>,
    ) -> Result<f64> {
        let sum = self.zincrby_if(key, AddIf::Always, increment, member)?;
        Ok(sum.expect("the condition always holds"))
    }

    /// Like [`zincrby`](Self::zincrby), but does nothing and returns `None` unless the member and
    /// the sum meet `condition`. This is `ZADD` with `INCR`.
    pub fn zincrby_if(
        &self,
        key: impl AsRef<[u8]>,
        condition: AddIf,
        increment: f64,
        member: impl AsRef<[u8]>,
    ) -> Result<Option<f64>> {
        check_numbers([increment], NOT_A_FLOAT)?;
        let member = member.as_ref();
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |set: &mut ZSet, changes| {
                let old = set.score(member);
                let sum = old.map_or(increment, |old| old + increment);
                if condition != AddIf::Absent {
                    check_numbers([sum], "resulting score is not a number (NaN)")?;
                }
                add(set, changes, condition, [(sum, member)].into_iter());
                Ok(condition.allows(old, sum).then_some(sum))
            })
        })
    }
}
