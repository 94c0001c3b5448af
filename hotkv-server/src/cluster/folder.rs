//! What a node must remember about its cluster, even when it keeps no data.
//!
//! It is a small database of its own, which Raft's log shares.

use std::collections::BTreeMap;
use std::path::Path;

use hotkv_core::{Db, Transaction};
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

pub(super) struct Folder(pub(super) Db);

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
        self.write(|store| store.set(IDENTITY, encode(identity))).await
    }

    /// Forgets all about the last cluster, in the same step.
    pub(super) async fn start_over(&self, identity: &Identity) -> Result {
        self.write(|store| store.flushall().and_then(|()| store.set(IDENTITY, encode(identity))))
            .await
    }

    pub(super) fn promises(&self) -> Result<Promises> {
        Ok(self.read(PROMISES)?.unwrap_or_default())
    }

    /// `current` is called under the database's lock, so the last to be stored is the newest.
    pub(super) async fn save_promises(&self, current: impl FnOnce() -> Promises) -> Result {
        self.write(|store| store.set(PROMISES, encode(&current()))).await
    }

    fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.0.unsynced().get(key)?.map(|bytes| decode(&bytes)).transpose()?)
    }

    async fn write(&self, edit: impl FnOnce(&mut Transaction) -> hotkv_core::Result<()>) -> Result {
        let mut store = self.0.unsynced();
        store.atomically_any(edit)??;
        Ok(store.sync().await?)
    }
}
