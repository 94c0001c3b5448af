use serde::{Deserialize, Serialize};

use super::{Change, Effect};
use crate::keyspace::Kind;
use crate::types::string::{MAX_LEN, Str};
use crate::{Error, Result};

/// A long string is described in pieces, so that a snapshot's records stay small.
const PIECE: usize = 256 * 1024;

/// A bit field that starts in the last allowed byte ends this far past it at most.
const FIELD_OVERHANG: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum StringChange<'a> {
    Replace(#[serde(with = "serde_bytes")] &'a [u8]),
    /// Overwrites from an offset, padding with zeros up to it.
    Write(usize, #[serde(with = "serde_bytes")] &'a [u8]),
}

impl<'a> Change<'a> for StringChange<'a> {
    #[inline]
    fn into_effect(self) -> Effect<'a> {
        Effect::String(self)
    }
}

impl Kind for Str {
    type Change<'a> = StringChange<'a>;

    #[inline]
    fn is_vacant(&self) -> bool {
        false
    }

    fn apply(&mut self, change: &StringChange<'_>) -> Result<()> {
        match *change {
            StringChange::Replace(value) => *self = value.into(),
            StringChange::Write(offset, _) if offset > self.len().max(MAX_LEN + FIELD_OVERHANG) => {
                return Err(Error::InvalidRecord("it pads a string past the size limit"));
            }
            StringChange::Write(offset, data) => self.write_at(offset, data),
        }
        Ok(())
    }

    fn describe(&self, emit: &mut dyn FnMut(StringChange<'_>)) {
        let mut pieces = self.chunks(PIECE);
        emit(StringChange::Replace(pieces.next().unwrap_or_default()));
        pieces.zip(1..).for_each(|(piece, nth)| emit(StringChange::Write(nth * PIECE, piece)));
    }
}
