//! Operations on hashes.

use bytes::Bytes;

use super::sample::sample;
use crate::effect::hash::HashChange;
use crate::engine::Changes;
use crate::handle::Gathered;
use crate::number::{LongDouble, parse_i64};
use crate::types::hash::{Entry, Hash};
use crate::types::set::Member;
use crate::{Access, Error, Page, Result, Scan, Store};

const INCREMENT_NOT_FINITE: Error = Error::InvalidArgument("value is NaN or Infinity");

/// Returns whether the field is new.
fn set(hash: &mut Hash, changes: &mut Changes<'_, '_>, field: &[u8], value: &[u8]) -> bool {
    changes.record(HashChange::Set { field, value });
    hash.insert(field, value)
}

fn copy_entry((field, value): Entry<'_>) -> (Bytes, Bytes) {
    (field.to_bytes(), value.to_bytes())
}

impl<A: Access> Store<A> {
    /// Sets fields of a hash, and returns how many are new.
    ///
    /// ```
    /// let db = hotkv_core::Db::in_memory();
    /// assert_eq!(db.hset("job:1", [("state", "waiting"), ("tries", "0")])?, 2);
    /// assert_eq!(db.hincrby("job:1", "tries", 1)?, 1);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    pub fn hset(
        &self,
        key: impl AsRef<[u8]>,
        entries: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<usize> {
        let entries: Gathered<_> = entries.into_iter().collect();
        self.edit_hash(key, |hash, changes| {
            let entries = entries.iter().map(|(field, value)| (field.as_ref(), value.as_ref()));
            Ok(entries.filter(|(field, value)| set(hash, changes, field, value)).count())
        })
    }

    /// Sets a field unless it exists, and returns whether it did so.
    pub fn hsetnx(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) -> Result<bool> {
        let (field, value) = (field.as_ref(), value.as_ref());
        self.edit_hash(key, |hash, changes| {
            Ok(hash.get(field).is_none() && set(hash, changes, field, value))
        })
    }

    /// Removes fields, and returns how many existed.
    pub fn hdel(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        let fields: Gathered<_> = fields.into_iter().collect();
        self.edit_hash(key, |hash, changes| {
            let removed = fields.iter().map(AsRef::as_ref).filter(|field| hash.remove(field));
            Ok(removed.inspect(|field| changes.record(HashChange::Remove(field))).count())
        })
    }

    /// Adds to the integer in a field, and returns the sum. A missing field counts as 0.
    ///
    /// # Errors
    ///
    /// [`Error::FieldNotInteger`] or [`Error::Overflow`].
    pub fn hincrby(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        increment: i64,
    ) -> Result<i64> {
        let field = field.as_ref();
        self.edit_hash(key, |hash, changes| {
            let old = hash.get(field).map_or(Some(0), parse_i64).ok_or(Error::FieldNotInteger)?;
            let sum = old.checked_add(increment).ok_or(Error::Overflow)?;
            set(hash, changes, field, itoa::Buffer::new().format(sum).as_bytes());
            Ok(sum)
        })
    }

    /// Adds to the number in a field, and returns the sum. A missing field counts as 0.
    ///
    /// # Errors
    ///
    /// [`Error::FieldNotFloat`], [`Error::NotFinite`] for the sum, or [`Error::InvalidArgument`]
    /// if `increment` is not finite.
    pub fn hincrbyfloat(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        increment: f64,
    ) -> Result<f64> {
        let increment = LongDouble::from_f64(increment).ok_or(INCREMENT_NOT_FINITE)?;
        self.hincrbyfloat_exact(key, field, increment).map(LongDouble::to_f64)
    }

    /// [`hincrbyfloat`](Self::hincrbyfloat) in the precision that the addition is done in. The sum
    /// displays as it is stored.
    pub fn hincrbyfloat_exact(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        increment: LongDouble,
    ) -> Result<LongDouble> {
        if !increment.is_finite() {
            return Err(INCREMENT_NOT_FINITE);
        }
        let field = field.as_ref();
        self.edit_hash(key, |hash, changes| {
            let old = hash.get(field).map_or(Some(LongDouble::ZERO), LongDouble::parse);
            let sum = old.ok_or(Error::FieldNotFloat)?.checked_add(increment);
            let sum = sum.ok_or(Error::NotFinite)?;
            set(hash, changes, field, sum.to_string().as_bytes());
            Ok(sum)
        })
    }

    /// The value of a field.
    pub fn hget(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        let field = field.as_ref();
        self.read_hash(key, |hash| hash.share(field))
    }

    /// The values of several fields, in the order given.
    pub fn hmget(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<Bytes>>> {
        let fields: Gathered<_> = fields.into_iter().collect();
        self.read_hash(key, |hash| fields.iter().map(|field| hash.share(field.as_ref())).collect())
    }

    /// Whether a field exists.
    pub fn hexists(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<bool> {
        let field = field.as_ref();
        self.read_hash(key, |hash| hash.get(field).is_some())
    }

    /// The length of a field's value, or 0 if there is none.
    pub fn hstrlen(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<usize> {
        let field = field.as_ref();
        self.read_hash(key, |hash| hash.get(field).map_or(0, <[u8]>::len))
    }

    /// The number of fields.
    pub fn hlen(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        self.read_hash(key, Hash::len)
    }

    /// Every field with its value. A small hash gives them in the order they were added.
    pub fn hgetall(&self, key: impl AsRef<[u8]>) -> Result<Vec<(Bytes, Bytes)>> {
        self.list_hash(key, copy_entry)
    }

    /// Every field, in the order of [`hgetall`](Self::hgetall).
    pub fn hkeys(&self, key: impl AsRef<[u8]>) -> Result<Vec<Bytes>> {
        self.list_hash(key, |(field, _)| field.to_bytes())
    }

    /// Every value, in the order of [`hgetall`](Self::hgetall).
    pub fn hvals(&self, key: impl AsRef<[u8]>) -> Result<Vec<Bytes>> {
        self.list_hash(key, |(_, value)| value.to_bytes())
    }

    /// Up to `count` distinct fields chosen at random, or exactly `-count` that may repeat.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a negative `count` asks for more than 1,048,576 fields or
    /// 512 MiB.
    pub fn hrandfield(&self, key: impl AsRef<[u8]>, count: i64) -> Result<Vec<Bytes>> {
        self.read_hash(key, |hash| {
            let fields = |positions| hash.range(positions).map(|(field, _)| field);
            let picks = sample(hash.len(), count, fields, |field| field.len())?;
            Ok(picks.into_iter().map(Member::to_bytes).collect())
        })?
    }

    /// Like [`hrandfield`](Self::hrandfield), with the value of each field.
    pub fn hrandfield_with_values(
        &self,
        key: impl AsRef<[u8]>,
        count: i64,
    ) -> Result<Vec<(Bytes, Bytes)>> {
        self.read_hash(key, |hash| {
            let size = |(field, value): &Entry<'_>| field.len() + value.len();
            let picks = sample(hash.len(), count, |positions| hash.range(positions), size)?;
            Ok(picks.into_iter().map(copy_entry).collect())
        })?
    }

    /// Goes through the fields and their values, as [`scan`](Self::scan) does through the keys.
    pub fn hscan(
        &self,
        key: impl AsRef<[u8]>,
        cursor: u64,
        scan: Scan<'_>,
    ) -> Result<Page<(Bytes, Bytes)>> {
        self.read_hash(key, |hash| {
            let (positions, cursor) = hash.scan(cursor, scan.count);
            let found = hash.range(positions).filter(|(field, _)| scan.accepts(field));
            Page { cursor, items: found.map(copy_entry).collect() }
        })
    }

    /// A missing key reads as an empty hash.
    fn read_hash<R>(&self, key: impl AsRef<[u8]>, read: impl FnOnce(&Hash) -> R) -> Result<R> {
        self.run(key, |locked, key| Ok(read(locked.read(key)?.unwrap_or(&Hash::default()))))
    }

    /// Walks a clone, so that a huge hash holds up nobody else.
    fn list_hash<T>(&self, key: impl AsRef<[u8]>, copy: impl Fn(Entry<'_>) -> T) -> Result<Vec<T>> {
        let hash = self.read_hash(key, Hash::clone)?;
        let mut items = Vec::with_capacity(hash.len());
        items.extend(hash.iter().map(copy));
        Ok(items)
    }

    fn edit_hash<R>(
        &self,
        key: impl AsRef<[u8]>,
        edit: impl FnOnce(&mut Hash, &mut Changes<'_, '_>) -> Result<R>,
    ) -> Result<R> {
        self.run(key, |locked, key| locked.edit_or_create(key, edit))
    }
}
