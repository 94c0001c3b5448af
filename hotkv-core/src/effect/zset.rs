use serde::{Deserialize, Serialize};

use super::{Change, Effect};
use crate::keyspace::Kind;
use crate::types::zset::ZSet;
use crate::{Error, Result};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ZSetChange<'a> {
    /// Adds a member or changes its score.
    Set(f64, #[serde(with = "serde_bytes")] &'a [u8]),
    /// Removes `count` members from rank `start` on.
    Remove { start: usize, count: usize },
}

impl<'a> Change<'a> for ZSetChange<'a> {
    #[inline]
    fn into_effect(self) -> Effect<'a> {
        Effect::ZSet(self)
    }

    /// The member may be due, or come due before any other.
    #[inline]
    fn may_wake(&self) -> bool {
        matches!(self, Self::Set(..))
    }
}

impl Kind for ZSet {
    type Change<'a> = ZSetChange<'a>;

    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn apply(&mut self, change: &ZSetChange<'_>) -> Result<()> {
        match *change {
            ZSetChange::Set(score, member) if !score.is_nan() => self.insert(score, member),
            ZSetChange::Remove { start, count } if start.saturating_add(count) <= self.len() => {
                self.remove_range(start..start + count);
            }
            _ => return Err(Error::InvalidRecord("it does not fit its sorted set")),
        }
        Ok(())
    }

    fn describe(&self, emit: &mut dyn FnMut(ZSetChange<'_>)) {
        self.iter().for_each(|entry| emit(ZSetChange::Set(entry.score, &entry.member)));
    }
}
