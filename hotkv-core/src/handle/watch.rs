use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use super::{Access, Anchor, Gathered, Scope, Store, Transaction, Viewed};
use crate::engine::{reentry, shard_of};
use crate::keyspace::{Database, Key};
use crate::{Error, Result};

/// Notices changes to keys, as Redis's `WATCH` does: read at leisure, then write only if nothing
/// has changed. Dropping it stops the watching.
///
/// ```
/// let db = hotkv_core::Db::in_memory();
/// let mut watch = db.watch();
/// watch.add(0, "jobs")?;
/// db.rpush("jobs", ["from elsewhere"])?;
/// assert!(!db.atomically(["jobs"], |tx| tx.is_intact(&watch))??);
/// # Ok::<(), hotkv_core::Error>(())
/// ```
pub struct Watch {
    anchor: Arc<Anchor>,
    /// The version of each key when it was added.
    versions: HashMap<(Database, Bytes), u64>,
}

impl<A: Access> Store<A> {
    /// A watch on no keys yet.
    pub fn watch(&self) -> Watch {
        Watch { anchor: Arc::clone(self.0.view().anchor()), versions: HashMap::new() }
    }
}

impl Watch {
    /// Starts watching a key of a numbered database. Adding it again changes nothing.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchDatabase`], or [`Error::InsideTransaction`].
    pub fn add(&mut self, database: usize, key: impl AsRef<[u8]>) -> Result<()> {
        let engine = &self.anchor.engine;
        let key = engine.hasher.key(engine.database(database)?, key.as_ref());
        let name = (key.database, Bytes::copy_from_slice(key.bytes));
        if let Entry::Vacant(version) = self.versions.entry(name) {
            let mut locked = engine.lock(&[key.hash])?;
            // If the key has expired already, its deletion is no change: get it over with.
            locked.entry(key);
            version.insert(locked.shard(key).watches.add(key));
            locked.finish();
        }
        Ok(())
    }

    /// How many keys it watches.
    pub fn len(&self) -> usize {
        self.versions.len()
    }

    /// Whether it watches no keys.
    pub fn is_empty(&self) -> bool {
        self.versions.is_empty()
    }
}

impl Transaction<'_> {
    /// Whether none of the watched keys has changed or expired since it was added.
    ///
    /// # Errors
    ///
    /// [`Error::UndeclaredKey`] unless the transaction may use all of them.
    pub fn is_intact(&self, watch: &Watch) -> Result<bool> {
        if !std::ptr::eq(self.engine(), &*watch.anchor.engine) {
            return Err(Error::InvalidArgument("the watch belongs to another database"));
        }
        let hasher = &self.engine().hasher;
        let watched = watch.versions.iter();
        let keys: Gathered<(Key<'_>, u64)> =
            watched.map(|((database, name), seen)| (hasher.key(*database, name), *seen)).collect();
        let hashes: Gathered<_> = keys.iter().map(|(key, _)| key.hash).collect();
        self.0.view().run(Scope::Keys(&hashes), |locked| {
            Ok(keys.iter().all(|&(key, seen)| {
                locked.entry(key);
                locked.shard(key).watches.version(key) == Some(seen)
            }))
        })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let (anchor, versions) = (Arc::clone(&self.anchor), std::mem::take(&mut self.versions));
        reentry::when_unlocked(move || {
            for (database, name) in versions.keys() {
                let key = anchor.engine.hasher.key(*database, name);
                anchor.engine.with_shard(shard_of(key.hash), |shard| shard.watches.remove(key));
            }
        });
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.versions.keys()).finish()
    }
}
