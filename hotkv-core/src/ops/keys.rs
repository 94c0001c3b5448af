//! Operations on keys of any type.

use bytes::Bytes;

use crate::engine::{Locked, SHARDS};
use crate::keyspace::{Entry, Key};
use crate::types::table::Table;
use crate::{Access, Error, KeyType, Result, Store, glob};

/// One step of a scan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<T> {
    /// Where to go on from. It is 0 when the scan is complete.
    pub cursor: u64,
    /// What this step found, which may be nothing.
    pub items: Vec<T>,
}

/// What a scan looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scan<'a> {
    /// Report only names that match this [glob](crate::glob).
    pub pattern: Option<&'a [u8]>,
    /// About how many to look at in one step: 10 by default.
    pub count: usize,
}

impl Default for Scan<'_> {
    fn default() -> Self {
        Self { pattern: None, count: 10 }
    }
}

impl Scan<'_> {
    pub(crate) fn accepts(&self, name: &[u8]) -> bool {
        self.pattern.is_none_or(|pattern| pattern == b"*" || glob::matches(pattern, name))
    }
}

/// Copies or moves a key, unless the target exists and may not be replaced.
fn transfer(
    locked: &mut Locked<'_>,
    [source, target]: [Key<'_>; 2],
    replace: bool,
    keep_source: bool,
) -> Result<bool> {
    if source == target {
        return Err(Error::SameObject);
    }
    if locked.entry(source).is_none() || (!replace && locked.entry(target).is_some()) {
        return Ok(false);
    }
    locked.transfer(source, target, keep_source).map(|()| true)
}

impl<A: Access> Store<A> {
    /// Deletes keys, and returns how many existed. Large values are freed in the background, so
    /// this is Redis's `UNLINK` too.
    pub fn del(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<usize> {
        self.run_many(keys, |locked, keys| {
            keys.iter().map(|key| locked.delete(*key).map(usize::from)).sum()
        })
    }

    /// How many of the keys exist. One that is named twice counts twice.
    pub fn exists(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<usize> {
        self.run_many(keys, |locked, keys| {
            Ok(keys.iter().filter(|key| locked.entry(**key).is_some()).count())
        })
    }

    /// The type of a key's value, as Redis's `TYPE` gives it.
    pub fn key_type(&self, key: impl AsRef<[u8]>) -> Result<Option<KeyType>> {
        self.run(key, |locked, key| Ok(locked.entry(key).map(|entry| entry.value.key_type())))
    }

    /// About how many bytes a key and its value take.
    pub fn memory_usage(&self, key: impl AsRef<[u8]>) -> Result<Option<usize>> {
        self.run(key, |locked, key| Ok(locked.entry(key).map(Entry::footprint)))
    }

    /// Gives a key another name, replacing whatever had it. The expiry goes along.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`].
    pub fn rename(&self, key: impl AsRef<[u8]>, new_key: impl AsRef<[u8]>) -> Result<()> {
        self.rename_key([key.as_ref(), new_key.as_ref()], true).map(drop)
    }

    /// Like [`rename`](Self::rename), but does nothing and returns false if the name is taken.
    pub fn renamenx(&self, key: impl AsRef<[u8]>, new_key: impl AsRef<[u8]>) -> Result<bool> {
        self.rename_key([key.as_ref(), new_key.as_ref()], false)
    }

    fn rename_key(&self, names: [&[u8]; 2], replace: bool) -> Result<bool> {
        self.run_on(names, |locked, [source, target]| {
            locked.entry(source).ok_or(Error::NoSuchKey)?;
            Ok(source != target && transfer(locked, [source, target], replace, false)?)
        })
    }

    /// Copies a key, with its expiry, into this database or a numbered one. Returns false if
    /// `source` is missing, or if `destination` exists and `replace` is false.
    ///
    /// # Errors
    ///
    /// [`Error::SameObject`] or [`Error::NoSuchDatabase`].
    pub fn copy(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        database: Option<usize>,
        replace: bool,
    ) -> Result<bool> {
        let database = self.engine().database(database.unwrap_or(self.database()))?;
        self.run_on([source.as_ref(), destination.as_ref()], |locked, [source, target]| {
            transfer(locked, [source, target.in_database(database)], replace, true)
        })
    }

    /// Moves a key to another numbered database, as Redis's `MOVE` does. Returns false if it is
    /// missing here or exists there.
    ///
    /// # Errors
    ///
    /// [`Error::SameObject`] or [`Error::NoSuchDatabase`].
    pub fn move_key(&self, key: impl AsRef<[u8]>, database: usize) -> Result<bool> {
        let database = self.engine().database(database)?;
        self.run(key, |locked, key| {
            transfer(locked, [key, key.in_database(database)], false, false)
        })
    }

    /// Every key that matches a [glob](crate::glob), in no order.
    pub fn keys(&self, pattern: impl AsRef<[u8]>) -> Result<Vec<Bytes>> {
        let database = self.database_number();
        let (tables, now): (Vec<_>, _) = self.run_any(|locked| {
            let tables = locked.all_shards().map(|shard| shard.keyspace(database).entries());
            let copies = tables.filter(|table| !table.is_empty()).map(Table::items).collect();
            Ok((copies, locked.now()))
        })?;
        // These are copies, so the matching holds up nobody.
        let scan = Scan { pattern: Some(pattern.as_ref()), ..Scan::default() };
        let entries = tables.iter().flat_map(|table| table.iter());
        let found = entries.filter(|entry| !entry.has_expired(|| now) && scan.accepts(&entry.key));
        Ok(found.map(|entry| entry.key.to_bytes()).collect())
    }

    /// Goes through the keys a few at a time, from cursor 0 until it comes back. A key that exists
    /// all the while is reported at least once.
    pub fn scan(&self, cursor: u64, scan: Scan<'_>, only: Option<KeyType>) -> Result<Page<Bytes>> {
        const STRIDE: u64 = SHARDS as u64;
        let database = self.database_number();
        self.run_any(|locked| {
            let now = locked.now();
            let (mut shard, mut within) = (cursor % STRIDE, cursor / STRIDE);
            let (mut budget, mut items) = (scan.count.max(1), Vec::new());
            while budget > 0 && shard < STRIDE {
                let entries = locked.locks.shard(shard as usize).keyspace(database).entries();
                let (range, next) = entries.scan(within, budget);
                budget = budget.saturating_sub(range.len());
                let found = range.map(|index| &entries[index]).filter(|entry| {
                    only.is_none_or(|only| entry.value.key_type() == only)
                        && !entry.has_expired(|| now)
                        && scan.accepts(&entry.key)
                });
                items.extend(found.map(|entry| entry.key.to_bytes()));
                within = next;
                shard += u64::from(next == 0);
            }
            Ok(Page { cursor: within * STRIDE + shard % STRIDE, items })
        })
    }

    /// A key chosen at random.
    pub fn randomkey(&self) -> Result<Option<Bytes>> {
        let database = self.database_number();
        self.run_any(|locked| {
            let now = locked.now();
            // The shards are about equally full, so the first that has a key may choose.
            let mut shards: [usize; SHARDS] = std::array::from_fn(|shard| shard);
            Ok((0..SHARDS).find_map(|tried| {
                shards.swap(tried, fastrand::usize(tried..SHARDS));
                let table = locked.locks.shard(shards[tried]).keyspace(database).entries();
                // From a random start, the first key that the sweeper is not about to delete.
                let start = fastrand::choice(0..table.len())?;
                let mut entries = (start..table.len()).chain(0..start).map(|index| &table[index]);
                entries.find(|entry| !entry.has_expired(|| now)).map(|entry| entry.key.to_bytes())
            }))
        })
    }
}
