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

    /// Takes from the first key in which `take` finds something.
    #[inline(always)]
    pub(crate) fn take<K: Kind, T>(
        &mut self,
        locked: &mut Locked<'_>,
        mut take: impl FnMut(&mut K, &mut Changes<'_, '_>) -> Option<T>,
    ) -> Result<Option<T>> {
        for (origin, key) in self.keys.iter().enumerate() {
            let key = key.key();
            if locked.is_promised(&key) {
                continue;
            }
            let taken = locked.edit(key, |value, changes| {
                self.expiry = changes.expiry();
                Ok(take(value, changes))
            })?;
            if let Some(Some(taken)) = taken {
                self.origin = origin;
                return Ok(Some(taken));
            }
        }
        check_keys(self.keys.len()).map(|()| None)
    }

    /// The name of the key that was taken from.
    #[inline(always)]
    pub(crate) fn origin(&self) -> Box<[u8]> {
        self.keys[self.origin].key().bytes.into()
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
