//! Reading and changing single keys. Expiry, the log, watches and waiters are all looked after
//! here, so that operations need think only of their data.
//!
//! The helpers borrow the key: copying one that has just been written stalls the processor.

use std::mem::ManuallyDrop;

use super::recorder::{Changes, Impact};
use super::{Locked, shard_of};
use crate::effect::Effect;
use crate::keyspace::{Entry, Key, Keyspace, Kind, Value};
use crate::types::list::List;
use crate::{Error, Result};

impl Locked<'_> {
    /// The index of a live key. An expired one is deleted on the way.
    #[inline(always)]
    fn find(&mut self, key: &Key<'_>) -> Option<usize> {
        let keyspace = self.keyspace_mut(key);
        let index = keyspace.find(key)?;
        let may_expire = keyspace.expiring_len() > 0;
        if may_expire && self.expire_if_due(*key, index) { None } else { Some(index) }
    }

    #[inline(always)]
    fn keyspace_mut(&mut self, key: &Key<'_>) -> &mut Keyspace {
        self.locks.shard(shard_of(key.hash)).keyspace_mut(key.database)
    }

    /// Where the data may not change, as on a replica, the key is only hidden.
    #[inline(never)]
    fn expire_if_due(&mut self, key: Key<'_>, index: usize) -> bool {
        let entry = &self.locks.held(shard_of(key.hash)).keyspace(key.database).entries()[index];
        let is_due = entry.has_expired(|| self.recorder.now()) && !self.recorder.replaying;
        if is_due && self.check_writable().is_ok() {
            self.shard(key).expired_keys += 1;
            self.delete_at(key, index);
        }
        is_due
    }

    #[inline]
    fn entry_at(&self, key: Key<'_>, index: usize) -> &Entry {
        &self.locks.held(shard_of(key.hash)).keyspace(key.database).entries()[index]
    }

    #[inline]
    pub(crate) fn entry(&mut self, key: Key<'_>) -> Option<&Entry> {
        let index = self.find(&key)?;
        Some(self.entry_at(key, index))
    }

    #[inline]
    pub(crate) fn read<T: Kind>(&mut self, key: Key<'_>) -> Result<Option<&T>> {
        self.entry(key).map(|entry| T::of(&entry.value).ok_or(Error::WrongType)).transpose()
    }

    /// The values of several keys at once.
    pub(crate) fn values(&mut self, keys: &[Key<'_>]) -> Vec<Option<&Value>> {
        // Expiring one key moves another, so indexes are taken only once all have been looked at.
        let live: Vec<bool> = keys.iter().map(|key| self.find(key).is_some()).collect();
        let value = |key: Key<'_>| {
            let keyspace = self.locks.held(shard_of(key.hash)).keyspace(key.database);
            Some(&keyspace.entries()[keyspace.find(&key)?].value)
        };
        keys.iter().zip(live).map(|(key, live)| value(*key).filter(|_| live)).collect()
    }

    /// Changes the value of a key, or returns `None` if there is none. `edit` must record what it
    /// does. The key is deleted if its value ends up vacant.
    #[inline(always)]
    pub(crate) fn edit<T: Kind, R>(
        &mut self,
        key: Key<'_>,
        edit: impl FnOnce(&mut T, &mut Changes<'_, '_>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.check_writable()?;
        match self.find(&key) {
            Some(index) => self.edit_at(&key, Some(index), edit).map(Some),
            None => Ok(None),
        }
    }

    /// Like [`Self::edit`], but a missing key starts from an empty value, and is created if `edit`
    /// records a change.
    #[inline(always)]
    pub(crate) fn edit_or_create<T: Kind, R>(
        &mut self,
        key: Key<'_>,
        edit: impl FnOnce(&mut T, &mut Changes<'_, '_>) -> Result<R>,
    ) -> Result<R> {
        self.check_writable()?;
        let index = self.find(&key);
        self.edit_at(&key, index, edit)
    }

    /// It calls `edit` in one place only, so that the compiler inlines it.
    #[inline(always)]
    fn edit_at<T: Kind, R>(
        &mut self,
        key: &Key<'_>,
        index: Option<usize>,
        edit: impl FnOnce(&mut T, &mut Changes<'_, '_>) -> Result<R>,
    ) -> Result<R> {
        let keyspace = self.locks.shard(shard_of(key.hash)).keyspace_mut(key.database);
        let mut new = None;
        let (expiry, value) = match index {
            Some(index) => {
                let entry = keyspace.entry_mut(index);
                let Some(value) = T::of_mut(&mut entry.value) else { return Err(Error::WrongType) };
                (entry.key.expiry(), value)
            }
            None => (None, new.insert(T::default())),
        };
        let mut changes =
            Changes { recorder: &mut self.recorder, key, expiry, impact: Impact::default() };
        // With nothing to drop in a panic, the compiler keeps the result in registers.
        let result = ManuallyDrop::new(edit(value, &mut changes));
        let (impact, is_vacant) = (changes.impact, value.is_vacant());
        match index {
            Some(index) if is_vacant => self.detach(key, index),
            Some(_) => self.announce(key, impact),
            None if impact.changed && !is_vacant => self.attach_new(key, &mut new),
            None => {}
        }
        ManuallyDrop::into_inner(result)
    }

    /// Replaces whatever the key holds. The value must not be vacant.
    pub(crate) fn put(&mut self, key: Key<'_>, value: Value, expiry: Option<i64>) -> Result<()> {
        self.check_writable()?;
        let replaced = self.find(&key);
        if self.recorder.is_on() {
            self.recorder.push_on(key, Effect::Delete);
            value.describe(&mut |effect| self.recorder.push(effect));
            if expiry.is_some() {
                self.recorder.push(Effect::Expire(expiry));
            }
        }
        self.overwrite(key, replaced, value, expiry);
        Ok(())
    }

    /// Stores the result of a computation, as the `STORE` commands do: an empty one deletes the key.
    pub(crate) fn store<T: Kind>(&mut self, key: Key<'_>, value: T) -> Result<()> {
        if value.is_vacant() {
            self.delete(key).map(drop)
        } else {
            self.put(key, value.into(), None)
        }
    }

    /// Returns whether the key existed.
    pub(crate) fn delete(&mut self, key: Key<'_>) -> Result<bool> {
        self.check_writable()?;
        Ok(self.find(&key).map(|index| self.delete_at(key, index)).is_some())
    }

    /// Sets the last Unix millisecond of a key's life. Returns whether the key exists.
    pub(crate) fn set_expiry(&mut self, key: Key<'_>, expiry: Option<i64>) -> Result<bool> {
        self.check_writable()?;
        let Some(index) = self.find(&key) else { return Ok(false) };
        self.recorder.push_on(key, Effect::Expire(expiry));
        self.set_expiry_at(key, index, expiry);
        self.shard(key).watches.touch(key);
        Ok(true)
    }

    /// Gives the value and expiry of `source` to a different key, replacing what that holds.
    pub(crate) fn transfer(
        &mut self,
        source: Key<'_>,
        target: Key<'_>,
        keep_source: bool,
    ) -> Result<()> {
        self.check_writable()?;
        // If the target has expired, the log must say so before the transfer and not after.
        self.find(&target);
        let index = self.find(&source).ok_or(Error::NoSuchKey)?;
        let effect = Effect::Transfer { database: target.database, key: target.bytes, keep_source };
        self.recorder.push_on(source, effect);
        let expiry = self.entry_at(source, index).expiry();
        let value = if keep_source {
            self.entry_at(source, index).value.clone()
        } else {
            self.take_value(&source, index)
        };
        let replaced = self.find(&target);
        self.overwrite(target, replaced, value, expiry);
        Ok(())
    }

    fn delete_at(&mut self, key: Key<'_>, index: usize) {
        self.recorder.push_on(key, Effect::Delete);
        let value = self.take_value(&key, index);
        self.discard_value(value);
    }

    fn overwrite(&mut self, key: Key<'_>, old: Option<usize>, value: Value, expiry: Option<i64>) {
        let Some(index) = old else { return self.attach(&key, value, expiry) };
        let entry = self.keyspace_mut(&key).entry_mut(index);
        let old = std::mem::replace(&mut entry.value, value);
        self.discard_value(old);
        self.set_expiry_at(key, index, expiry);
        self.announce(&key, Impact::TOTAL);
    }

    #[inline(never)]
    fn attach_new(&mut self, key: &Key<'_>, value: &mut Option<impl Kind>) {
        if let Some(value) = value.take() {
            self.attach(key, value.into(), None);
        }
    }

    #[inline(always)]
    fn attach(&mut self, key: &Key<'_>, value: Value, expiry: Option<i64>) {
        let hasher = &self.engine().hasher;
        let index = self.keyspace_mut(key).insert(key, value, hasher);
        if expiry.is_some() {
            self.set_expiry_at(*key, index, expiry);
        }
        self.announce(key, Impact::TOTAL);
    }

    /// Removes a key, and returns what it held.
    fn take_value(&mut self, key: &Key<'_>, index: usize) -> Value {
        let entry = self.keyspace_mut(key).entry_mut(index);
        let value = std::mem::replace(&mut entry.value, List::default().into());
        self.detach(key, index);
        value
    }

    #[inline(never)]
    fn detach(&mut self, key: &Key<'_>, index: usize) {
        let hasher = &self.engine().hasher;
        self.keyspace_mut(key).remove(index, key.hash, hasher);
        self.announce(key, Impact::TOTAL);
    }

    fn set_expiry_at(&mut self, key: Key<'_>, index: usize, expiry: Option<i64>) {
        self.keyspace_mut(&key).set_expiry(index, key.hash, expiry);
        if let Some(expiry) = expiry {
            self.book_sweep(shard_of(key.hash), expiry.saturating_add(1));
        }
    }

    fn discard_value(&self, value: Value) {
        // A string is one allocation, which is freed far sooner than as many bytes in pieces.
        let discount = if matches!(value, Value::String(_)) { 16 } else { 1 };
        let footprint = value.footprint() / discount;
        self.discard(value, footprint);
    }
}
