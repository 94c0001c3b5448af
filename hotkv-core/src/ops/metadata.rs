//! Named values that are logged and replicated with the keys, but belong to no database.

use std::sync::atomic::Ordering::Acquire;

use bytes::Bytes;

use crate::{Access, Result, Store};

impl<A: Access> Store<A> {
    /// A value stored by [`set_metadata`](Self::set_metadata).
    pub fn metadata(&self, name: &str) -> Result<Option<Bytes>> {
        self.run_any(|locked| Ok(locked.metadata(name)))
    }

    /// Stores a value beside the keys, or removes it. The flushes leave it alone. The server keeps
    /// its function libraries here.
    pub fn set_metadata(&self, name: &str, value: Option<&[u8]>) -> Result<()> {
        self.run_any(|locked| locked.set_metadata(name, value))
    }

    /// A number that grows whenever any metadata changes, to check a cache against.
    pub fn metadata_version(&self) -> u64 {
        self.engine().metadata_version.load(Acquire)
    }
}
