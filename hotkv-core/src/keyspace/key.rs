use std::hash::{BuildHasher, Hasher};

use bytes::Bytes;

use crate::types::compact::Compact;

/// The number of a database.
pub(crate) type Database = u16;

/// A key with all that is needed to find it.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) bytes: &'a [u8],
    /// Of the bytes alone, so a name is on the same shard in every database.
    pub(crate) hash: u64,
    pub(crate) database: Database,
}

impl Key<'_> {
    #[inline(always)]
    pub(crate) fn to_owned(self) -> OwnedKey {
        OwnedKey { bytes: Compact::from(self.bytes), hash: self.hash, database: self.database }
    }

    pub(crate) fn in_database(self, database: Database) -> Self {
        Self { database, ..self }
    }
}

impl PartialEq for Key<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.database == other.database && self.bytes == other.bytes
    }
}

/// A [`Key`] that outlives the call that named it.
#[derive(Clone)]
pub(crate) struct OwnedKey {
    bytes: Compact,
    pub(crate) hash: u64,
    pub(crate) database: Database,
}

impl OwnedKey {
    #[inline(always)]
    pub(crate) fn name(&self) -> Bytes {
        self.bytes.to_bytes()
    }

    #[inline]
    pub(crate) fn key(&self) -> Key<'_> {
        Key { bytes: &self.bytes, hash: self.hash, database: self.database }
    }
}

/// Hashes keys with a secret seed, so that clients cannot aim at one shard or bucket.
#[derive(Clone)]
pub(crate) struct KeyHasher(ahash::RandomState);

impl KeyHasher {
    pub(crate) fn new() -> Self {
        Self(ahash::RandomState::new())
    }

    #[inline]
    pub(crate) fn hash(&self, bytes: &[u8]) -> u64 {
        if cfg!(hotkv_loom) {
            // A model chooses the shards of its keys: neighbouring letters get different ones.
            return bytes.first().map_or(0, |&first| u64::from(first) << 51);
        }
        // `hash_one` would mix the length in a second time.
        let mut hasher = self.0.build_hasher();
        hasher.write(bytes);
        hasher.finish()
    }

    #[inline(always)]
    pub(crate) fn key<'a>(&self, database: Database, bytes: &'a [u8]) -> Key<'a> {
        Key { bytes, hash: self.hash(bytes), database }
    }
}
