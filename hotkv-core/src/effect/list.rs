use serde::{Deserialize, Serialize};

use super::{Change, Effect};
use crate::keyspace::Kind;
use crate::types::list::List;
use crate::{End, Error, Result};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ListChange<'a> {
    Push(End, #[serde(with = "serde_bytes")] &'a [u8]),
    /// Removes this many elements from an end.
    Pop(End, usize),
    Set(usize, #[serde(with = "serde_bytes")] &'a [u8]),
    Insert(usize, #[serde(with = "serde_bytes")] &'a [u8]),
    /// Removes the first `count` elements equal to `value`, looking from an end.
    Remove {
        from: End,
        count: usize,
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
    },
}

impl<'a> Change<'a> for ListChange<'a> {
    #[inline]
    fn into_effect(self) -> Effect<'a> {
        Effect::List(self)
    }
}

impl Kind for List {
    type Change<'a> = ListChange<'a>;

    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn apply(&mut self, change: &ListChange<'_>) -> Result<()> {
        match *change {
            ListChange::Push(end, value) => self.push(end, value),
            ListChange::Pop(end, count) if count <= self.len() => self.discard(end, count),
            ListChange::Set(index, value) if index < self.len() => self.set(index, value),
            ListChange::Insert(index, value) if index <= self.len() => self.insert(index, value),
            ListChange::Remove { from, count, value } => {
                _ = self.remove_matching(from, value, count)
            }
            _ => return Err(Error::InvalidRecord("it reaches past the end of a list")),
        }
        Ok(())
    }

    fn describe(&self, emit: &mut dyn FnMut(ListChange<'_>)) {
        self.iter().for_each(|value| emit(ListChange::Push(End::Right, value)));
    }
}
