use serde::{Deserialize, Serialize};

use super::{Change, Effect};
use crate::Result;
use crate::keyspace::Kind;
use crate::types::set::Set;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum SetChange<'a> {
    Add(#[serde(with = "serde_bytes")] &'a [u8]),
    Remove(#[serde(with = "serde_bytes")] &'a [u8]),
}

impl<'a> Change<'a> for SetChange<'a> {
    #[inline]
    fn into_effect(self) -> Effect<'a> {
        Effect::Set(self)
    }
}

impl Kind for Set {
    type Change<'a> = SetChange<'a>;

    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn apply(&mut self, change: &SetChange<'_>) -> Result<()> {
        match *change {
            SetChange::Add(member) => self.insert(member),
            SetChange::Remove(member) => self.remove(member),
        };
        Ok(())
    }

    fn describe(&self, emit: &mut dyn FnMut(SetChange<'_>)) {
        self.iter().for_each(|member| emit(SetChange::Add(&member)));
    }
}
