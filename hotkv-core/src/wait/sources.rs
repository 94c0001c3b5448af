use bytes::Bytes;

use super::request::{Keys, check_keys};
use crate::Result;
use crate::engine::{Changes, Locked};
use crate::keyspace::{Kind, OwnedKey};

/// The keys of a wait that takes elements, and what is needed to put them back.
pub(crate) struct Sources {
    keys: Keys,
    /// The index of the key that they came from.
    origin: usize,
    /// The expiry that it had then.
    expiry: Option<i64>,
}

impl Sources {
    #[inline]
    pub(crate) fn new(keys: Keys) -> Self {
        Self { keys, origin: 0, expiry: None }
    }

    #[inline]
    pub(crate) fn keys(&self) -> &[OwnedKey] {
        &self.keys
    }

    /// Takes from the first key in which `take` finds something, and returns its name too.
    #[inline(always)]
    pub(crate) fn take<K: Kind, T>(
        &mut self,
        locked: &mut Locked<'_>,
        mut take: impl FnMut(&mut K, &mut Changes<'_, '_>) -> Option<T>,
    ) -> Result<Option<(Bytes, T)>> {
        for (origin, key) in self.keys.iter().enumerate() {
            if locked.is_promised(key.key()) {
                continue;
            }
            let taken = locked.edit(key.key(), |value, changes| {
                self.expiry = changes.expiry();
                Ok(take(value, changes))
            })?;
            if let Some(Some(taken)) = taken {
                self.origin = origin;
                return Ok(Some((key.name(), taken)));
            }
        }
        check_keys(self.keys.len()).map(|()| None)
    }

    /// Lets `restore` add to the key that was taken from. If that is gone, it is made again with
    /// its old expiry.
    pub(crate) fn put_back<K: Kind>(
        &self,
        locked: &mut Locked<'_>,
        restore: impl FnOnce(&mut K, &mut Changes<'_, '_>),
    ) -> Result<()> {
        let key = self.keys[self.origin].key();
        let was_gone = locked.entry(key).is_none();
        locked.edit_or_create(key, |value, changes| {
            restore(value, changes);
            Ok(())
        })?;
        if was_gone && self.expiry.is_some() {
            locked.set_expiry(key, self.expiry)?;
        }
        Ok(())
    }
}
