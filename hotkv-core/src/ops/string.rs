//! Setting, reading and editing strings.

use bytes::Bytes;

use super::expiry::expire_at;
use crate::effect::string::StringChange;
use crate::engine::{Changes, Locked};
use crate::keyspace::{Entry, Key};
use crate::types::string::{MAX_LEN, Str};
use crate::{Access, Error, Expiry, Lcs, Result, Store};

/// When and for how long [`Store::set_with`] sets a key. The default is a plain `SET`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SetOptions {
    /// Which keys are set.
    pub condition: SetIf,
    /// What becomes of the key's expiry.
    pub expiry: SetExpiry,
}

/// Which keys [`Store::set_with`] sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SetIf {
    /// Any.
    #[default]
    Always,
    /// One that does not exist (`NX`).
    Missing,
    /// One that exists (`XX`).
    Present,
}

/// The expiry that [`Store::set_with`] leaves on a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SetExpiry {
    /// None.
    #[default]
    Clear,
    /// The one it had (`KEEPTTL`).
    Keep,
    /// A new one.
    New(Expiry),
}

/// Copies a value at once, before any lock is taken, unless a condition may turn it away.
fn copy_for(condition: SetIf, value: &[u8]) -> impl FnOnce() -> Str {
    let copy = (condition == SetIf::Always).then(|| value.into());
    move || copy.unwrap_or_else(|| value.into())
}

/// Returns whether the condition held.
fn set(
    locked: &mut Locked<'_>,
    key: Key<'_>,
    value: impl FnOnce() -> Str,
    options: SetOptions,
) -> Result<bool> {
    let must_exist = options.condition == SetIf::Present;
    if options.condition != SetIf::Always && locked.entry(key).is_some() != must_exist {
        return Ok(false);
    }
    let expiry = match options.expiry {
        SetExpiry::Clear => None,
        SetExpiry::Keep => locked.entry(key).and_then(Entry::expiry),
        SetExpiry::New(expiry) => Some(expiry.unix_millis(locked.now())),
    };
    locked.put(key, value().into(), expiry).map(|()| true)
}

fn get(locked: &mut Locked<'_>, key: Key<'_>) -> Result<Option<Bytes>> {
    Ok(locked.read::<Str>(key)?.map(Str::to_bytes))
}

pub(super) fn write(string: &mut Str, changes: &mut Changes<'_, '_>, offset: usize, data: &[u8]) {
    string.write_at(offset, data);
    changes.record(StringChange::Write(offset, data));
}

fn check_length(offset: usize, data: &[u8]) -> Result<()> {
    if offset.saturating_add(data.len()) > MAX_LEN { Err(Error::StringTooLong) } else { Ok(()) }
}

impl<A: Access> Store<A> {
    /// The value of a string.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.run(key, get)
    }

    /// The values of several strings. A key of another type counts as missing.
    pub fn mget(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Option<Bytes>>> {
        self.run_many(keys, |locked, keys| {
            Ok(keys.iter().map(|key| get(locked, *key).unwrap_or(None)).collect())
        })
    }

    /// Makes a key hold a string with no expiry, whatever it held before.
    pub fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        self.set_with(key, value, SetOptions::default()).map(drop)
    }

    /// Like [`set`](Self::set), with a condition or an expiry. Returns whether the key was set.
    ///
    /// ```
    /// use std::time::Duration;
    /// use hotkv_core::{Db, SetExpiry, SetIf, SetOptions};
    ///
    /// let db = Db::in_memory();
    /// let expiry = SetExpiry::New(Duration::from_secs(30).into());
    /// let lease = SetOptions { condition: SetIf::Missing, expiry };
    /// assert!(db.set_with("lock", "worker-1", lease)?);
    /// assert!(!db.set_with("lock", "worker-2", lease)?);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    pub fn set_with(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        options: SetOptions,
    ) -> Result<bool> {
        let value = copy_for(options.condition, value.as_ref());
        self.run(key, |locked, key| set(locked, key, value, options))
    }

    /// Sets a key that does not exist, and returns whether it did so.
    pub fn setnx(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<bool> {
        self.set_with(key, value, SetOptions { condition: SetIf::Missing, ..SetOptions::default() })
    }

    /// Sets a key and its expiry.
    pub fn setex(
        &self,
        key: impl AsRef<[u8]>,
        expiry: impl Into<Expiry>,
        value: impl AsRef<[u8]>,
    ) -> Result<()> {
        let options = SetOptions { expiry: SetExpiry::New(expiry.into()), ..SetOptions::default() };
        self.set_with(key, value, options).map(drop)
    }

    /// Sets a string, and returns the value that it had.
    pub fn getset(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.getset_with(key, value, SetOptions::default())
    }

    /// Like [`set_with`](Self::set_with), but returns the value that the string had, whether or
    /// not it was set. This is Redis's `SET` with `GET`.
    pub fn getset_with(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        options: SetOptions,
    ) -> Result<Option<Bytes>> {
        let value = copy_for(options.condition, value.as_ref());
        self.run(key, |locked, key| {
            let old = get(locked, key)?;
            set(locked, key, value, options).map(|_| old)
        })
    }

    /// Deletes a string, and returns its value.
    pub fn getdel(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.run(key, |locked, key| {
            let value = get(locked, key)?;
            locked.delete(key).map(|_| value)
        })
    }

    /// Gives a string a new expiry, or none, and returns its value.
    pub fn getex(&self, key: impl AsRef<[u8]>, expiry: Option<Expiry>) -> Result<Option<Bytes>> {
        self.run(key, |locked, key| {
            let value = get(locked, key)?;
            match expiry.map(|expiry| expiry.unix_millis(locked.now())) {
                Some(at) => expire_at(locked, key, at)?,
                None => super::expiry::persist(locked, key)?,
            };
            Ok(value)
        })
    }

    /// Sets several keys at once.
    pub fn mset<K: AsRef<[u8]>, V: AsRef<[u8]>>(
        &self,
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<()> {
        self.set_all(pairs, true).map(drop)
    }

    /// Sets several keys if none of them exists, and returns whether it did so.
    pub fn msetnx<K: AsRef<[u8]>, V: AsRef<[u8]>>(
        &self,
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<bool> {
        self.set_all(pairs, false)
    }

    fn set_all<K: AsRef<[u8]>, V: AsRef<[u8]>>(
        &self,
        pairs: impl IntoIterator<Item = (K, V)>,
        replace: bool,
    ) -> Result<bool> {
        let (keys, values): (Vec<_>, Vec<_>) =
            pairs.into_iter().map(|(key, value)| (key, Str::from(value.as_ref()))).unzip();
        self.run_many(keys, |locked, keys| {
            if !replace && keys.iter().any(|key| locked.entry(*key).is_some()) {
                return Ok(false);
            }
            for (key, value) in keys.iter().zip(values) {
                locked.put(*key, value.into(), None)?;
            }
            Ok(true)
        })
    }

    /// The length of a string, or 0 if there is none.
    pub fn strlen(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        self.read_string(key, |string| string.map_or(0, |string| string.len()))
    }

    /// The bytes from `start` to `end`, both included. Negative positions count from the end.
    pub fn getrange(&self, key: impl AsRef<[u8]>, start: i64, end: i64) -> Result<Bytes> {
        self.read_string(key, |string| string.map_or(Bytes::new(), |it| it.slice(start, end)))
    }

    /// Adds to the end of a string, creating it if needed, and returns its length.
    ///
    /// # Errors
    ///
    /// [`Error::StringTooLong`].
    pub fn append(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<usize> {
        let value = value.as_ref();
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |string: &mut Str, changes| {
                check_length(string.len(), value)?;
                write(string, changes, string.len(), value);
                Ok(string.len())
            })
        })
    }

    /// Overwrites part of a string, padding it with zeros up to `offset`, and returns its length.
    /// An empty value changes nothing.
    ///
    /// # Errors
    ///
    /// [`Error::StringTooLong`].
    pub fn setrange(
        &self,
        key: impl AsRef<[u8]>,
        offset: usize,
        value: impl AsRef<[u8]>,
    ) -> Result<usize> {
        let value = value.as_ref();
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |string: &mut Str, changes| {
                if !value.is_empty() {
                    check_length(offset, value)?;
                    write(string, changes, offset, value);
                }
                Ok(string.len())
            })
        })
    }

    /// A longest common subsequence of two strings. A missing key counts as empty.
    ///
    /// # Errors
    ///
    /// [`Error::LcsTooLarge`], or [`Error::InvalidArgument`] for a key of another type.
    pub fn lcs(&self, first: impl AsRef<[u8]>, second: impl AsRef<[u8]>) -> Result<Lcs> {
        let [first, second] = self.run_on([first.as_ref(), second.as_ref()], |locked, keys| {
            Ok(keys.map(|key| get(locked, key).map(Option::unwrap_or_default)))
        })?;
        // The search runs on these shared values, so that it holds up nobody.
        let (Ok(first), Ok(second)) = (first, second) else {
            return Err(Error::InvalidArgument("The specified keys must contain string values"));
        };
        Lcs::of(&first, &second)
    }

    pub(super) fn read_string<R>(
        &self,
        key: impl AsRef<[u8]>,
        read: impl FnOnce(Option<&Str>) -> R,
    ) -> Result<R> {
        self.run(key, |locked, key| locked.read(key).map(read))
    }
}
