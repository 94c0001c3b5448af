//! Repeats the effects in a record, from the log or from a primary.

use super::Locked;
use crate::effect::Effect;
use crate::keyspace::{Database, Key, Kind};
use crate::types::hash::Hash;
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::stream::Stream;
use crate::types::string::Str;
use crate::types::zset::ZSet;
use crate::{Error, Result};

impl Locked<'_> {
    /// Watchers and waiters hear of the changes, but they are not recorded again. Needs the gate.
    pub(crate) fn replay(&mut self, mut record: &[u8]) -> Result<()> {
        self.replay_from(&mut record)
    }

    /// Like [`Self::replay`], and leaves `record` at the first effect that was not repeated.
    pub(crate) fn replay_from(&mut self, record: &mut &[u8]) -> Result<()> {
        self.recorder.replaying = true;
        let result = self.replay_effects(record);
        self.recorder.replaying = false;
        result
    }

    fn replay_effects(&mut self, record: &mut &[u8]) -> Result<()> {
        let engine = self.engine();
        let known = |database: Database| engine.database(database.into());
        let mut selected = Err(Error::InvalidRecord("it changes a key without naming one"));
        while !record.is_empty() {
            let (effect, rest) = postcard::take_from_bytes(record)
                .map_err(|_| Error::InvalidRecord("it cannot be decoded"))?;
            let key = || selected.clone();
            match effect {
                Effect::Select { database, key } => {
                    selected = Ok(engine.hasher.key(known(database)?, key));
                }
                Effect::Delete => _ = self.delete(key()?)?,
                Effect::Expire(expiry) => _ = self.set_expiry(key()?, expiry)?,
                Effect::Transfer { database, key: target, keep_source } => {
                    self.transfer(
                        key()?,
                        engine.hasher.key(known(database)?, target),
                        keep_source,
                    )?;
                }
                Effect::Flush(only) => self.flush(only.map(known).transpose()?)?,
                Effect::Swap(first, second) => {
                    self.swap_databases(known(first)?, known(second)?)?
                }
                Effect::Metadata { name, value } => self.set_metadata(name, value)?,
                Effect::ZSet(change) => self.apply::<ZSet>(key()?, change)?,
                Effect::Stream(change) => self.apply::<Stream>(key()?, change)?,
                Effect::String(change) => self.apply::<Str>(key()?, change)?,
                Effect::List(change) => self.apply::<List>(key()?, change)?,
                Effect::Hash(change) => self.apply::<Hash>(key()?, change)?,
                Effect::Set(change) => self.apply::<Set>(key()?, change)?,
            }
            *record = rest;
        }
        Ok(())
    }

    fn apply<T: Kind>(&mut self, key: Key<'_>, change: T::Change<'_>) -> Result<()> {
        self.edit_or_create(key, |value: &mut T, changes| {
            value.apply(&change)?;
            changes.record(change);
            Ok(())
        })
    }
}
