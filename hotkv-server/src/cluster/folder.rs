//! What a node must remember about its cluster, even when it keeps no data.
//!
//! It is a small database of its own, which Raft's log shares.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use hotkv_core::{Db, Transaction, Unsynced};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fault::{Result, decode, encode};
use super::id::Id;

const IDENTITY: &str = "identity";
const PROMISES: &str = "promises";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Identity {
    /// The id of the node that founded it.
    pub(super) cluster: Id,
    pub(super) node: Id,
    /// How many times the node has started.
    pub(super) run: u64,
    /// The address by which other nodes know it, if its settings do not say.
    pub(super) learned_host: String,
}

impl Identity {
    pub(super) fn new() -> Self {
        let node = Id::random();
        Self { cluster: node, node, run: 0, learned_host: String::new() }
    }
}

/// For each node, the last epoch in which this one will not renew its lease.
pub(super) type Promises = BTreeMap<Id, u64>;

#[derive(Clone)]
pub(super) struct Folder(Db);

impl Folder {
    pub(super) fn open(path: &Path) -> hotkv_core::Result<Self> {
        Db::builder().databases(1).open(path).map(Self)
    }

    pub(super) async fn begin_run(&self) -> Result<Identity> {
        let mut identity = self.read(IDENTITY)?.unwrap_or_else(Identity::new);
        identity.run += 1;
        self.save_identity(&identity).await.map(|()| identity)
    }

    pub(super) async fn save_identity(&self, identity: &Identity) -> Result {
        Ok(self.write(|store| store.set(IDENTITY, encode(identity))).await?)
    }

    /// Forgets all about the last cluster, in the same step.
    pub(super) async fn start_over(&self, identity: &Identity) -> Result {
        let identity = encode(identity);
        Ok(self
            .write(|store| store.flushall().and_then(|()| store.set(IDENTITY, identity)))
            .await?)
    }

    pub(super) fn promises(&self) -> Result<Promises> {
        Ok(self.read(PROMISES)?.unwrap_or_default())
    }

    /// `current` is called under the database's lock, so the last to be stored is the newest.
    pub(super) async fn save_promises(&self, current: impl FnOnce() -> Promises) -> Result {
        Ok(self.write(|store| store.set(PROMISES, encode(&current()))).await?)
    }

    pub(super) fn unsynced(&self) -> Unsynced {
        self.0.unsynced()
    }

    pub(super) fn read<T: DeserializeOwned>(&self, key: &str) -> io::Result<Option<T>> {
        let stored = self.unsynced().get(key).map_err(io::Error::other)?;
        stored.map(|bytes| decode(&bytes)).transpose()
    }

    /// Makes one atomic change, and waits until it is on the disk.
    pub(super) async fn write(
        &self,
        change: impl FnOnce(&mut Transaction) -> hotkv_core::Result<()>,
    ) -> io::Result<()> {
        let mut store = self.unsynced();
        store.atomically_any(change).flatten().map_err(io::Error::other)?;
        store.sync().await.map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_stored_form_does_not_change() {
        let path = tempfile::tempdir().unwrap();
        let (cluster, node) = (Id::parse(&[b'1'; 40]).unwrap(), Id::parse(&[b'2'; 40]).unwrap());
        let identity = |run| [&[0x11; 20][..], &[0x22; 20], &[run, 4], b"host"].concat();
        let folder = Folder::open(path.path()).unwrap();
        folder.0.set("identity", identity(7)).unwrap();
        folder.0.set("promises", [&[1][..], &[0x22; 20], &[9]].concat()).unwrap();

        let started = folder.begin_run().await.unwrap();
        assert_eq!((started.cluster, started.node, started.run), (cluster, node, 8));
        assert_eq!(folder.promises().unwrap(), Promises::from([(node, 9)]));
        assert_eq!(folder.0.get("identity").unwrap().unwrap(), identity(8));
    }
}
