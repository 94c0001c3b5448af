use serde::{Deserialize, Serialize};

use super::{Change, Effect};
use crate::Result;
use crate::keyspace::Kind;
use crate::types::hash::Hash;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum HashChange<'a> {
    Set {
        #[serde(with = "serde_bytes")]
        field: &'a [u8],
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
    },
    Remove(#[serde(with = "serde_bytes")] &'a [u8]),
}

impl<'a> Change<'a> for HashChange<'a> {
    #[inline]
    fn into_effect(self) -> Effect<'a> {
        Effect::Hash(self)
    }
}

impl Kind for Hash {
    type Change<'a> = HashChange<'a>;

    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn apply(&mut self, change: &HashChange<'_>) -> Result<()> {
        match *change {
            HashChange::Set { field, value } => self.insert(field, value),
            HashChange::Remove(field) => self.remove(field),
        };
        Ok(())
    }

    fn describe(&self, emit: &mut dyn FnMut(HashChange<'_>)) {
        self.iter().for_each(|(ref field, ref value)| emit(HashChange::Set { field, value }));
    }
}
