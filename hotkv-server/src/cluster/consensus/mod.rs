//! One member of a Raft group.
//!
//! Nothing outside this folder names openraft. Changes and states pass through as bytes, and
//! futures are boxed, so its generics are compiled once however the rest of the cluster changes.

mod log;
mod machine;
mod network;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use openraft::async_runtime::WatchReceiver;
use openraft::{ChangeMembers, SnapshotPolicy};
use serde::{Deserialize, Serialize};

use self::log::Log;
use self::machine::StateMachine;
use self::network::Network;
#[cfg(any(test, feature = "fuzzing"))]
pub(super) use self::network::check_message;
use super::folder::Folder;
use super::id::Id;
use crate::outgoing::Address;

/// The log is folded into a snapshot after this many entries.
const SNAPSHOT_EVERY: u64 = 256;

openraft::declare_raft_types!(Types: D = Blob, R = Vec<u8>, NodeId = Id, Node = Address);

type Raft = openraft::Raft<Types, StateMachine>;

#[derive(Debug, Serialize, Deserialize)]
struct Blob(#[serde(with = "serde_bytes")] Vec<u8>);

impl fmt::Display for Blob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes", self.0.len())
    }
}

/// Who is in the group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Roster {
    /// The index of the entry that made it.
    pub(super) version: u64,
    /// One set, or two while the voters change. A quorum is a majority of each.
    pub(super) voters: Vec<BTreeSet<Id>>,
    /// Voters and learners.
    pub(super) nodes: BTreeSet<Id>,
}

/// The state that the group agrees on.
pub(super) trait Machine: Send + Sync {
    /// Applies a committed change, and returns the answer for its proposer.
    fn apply(&mut self, change: &[u8]) -> io::Result<Vec<u8>>;

    fn save(&self) -> Vec<u8>;

    fn restore(&mut self, saved: &[u8]) -> io::Result<()>;

    /// Called after each entry or snapshot, with the index that it reaches.
    fn advance(&mut self, index: u64, roster: &Roster);
}

/// Takes a message to [`Consensus::receive`] on another node, and brings its answer back.
pub(super) trait Carrier: Send + Sync {
    /// `address` is where that node was when it joined.
    fn carry<'a>(&'a self, to: Id, address: &'a Address, message: Vec<u8>) -> Later<'a, Vec<u8>>;
}

pub(super) type Later<'a, T> = BoxFuture<'a, io::Result<T>>;

pub(super) struct Consensus {
    raft: Raft,
    log: Log,
}

impl Consensus {
    /// A leader is heard from every `tick`, and replaced after eight to ten of silence.
    pub(super) fn start(
        id: Id,
        tick: Duration,
        folder: Folder,
        machine: Box<dyn Machine>,
        carrier: Arc<dyn Carrier>,
    ) -> Later<'static, Self> {
        let tick = tick.as_millis() as u64;
        let config = openraft::Config {
            heartbeat_interval: tick,
            election_timeout_min: 3 * tick,
            election_timeout_max: 5 * tick,
            enable_pre_vote: Some(true),
            backoff: Some(format!("{tick}ms")),
            snapshot_policy: SnapshotPolicy::LogsSinceLast(SNAPSHOT_EVERY),
            max_in_snapshot_log_to_keep: SNAPSHOT_EVERY,
            ..openraft::Config::default()
        };
        Box::pin(async move {
            let config = Arc::new(config.validate().map_err(io::Error::other)?);
            let machine = StateMachine::load(folder.clone(), machine)?;
            let log = Log(folder);
            let raft = Raft::new(id, config, Network(carrier), log.clone(), machine).await;
            Ok(Self { raft: raft.map_err(io::Error::other)?, log })
        })
    }

    /// Makes a group of this node alone, unless it is in one. Returns whether it did.
    pub(super) fn found(&self, address: Address) -> Later<'_, bool> {
        Box::pin(async move {
            if self.raft.is_initialized().await.map_err(io::Error::other)? {
                return Ok(false);
            }
            let members = BTreeMap::from([(*self.raft.node_id(), address)]);
            self.raft.initialize(members).await.map(|()| true).map_err(io::Error::other)
        })
    }

    /// Commits a change if this node leads. Returns its index and the machine's answer.
    pub(super) fn commit(&self, change: Vec<u8>) -> Later<'_, (u64, Vec<u8>)> {
        Box::pin(async move {
            let written = self.raft.client_write(Blob(change)).await.map_err(io::Error::other)?;
            Ok((written.log_id.index, written.data))
        })
    }

    pub(super) fn add_learners(&self, nodes: BTreeMap<Id, Address>) -> Later<'_, ()> {
        self.change_roster(ChangeMembers::AddNodes(nodes))
    }

    /// The voters must be in the group already. Those that they replace stay as learners.
    pub(super) fn set_voters(&self, voters: BTreeSet<Id>) -> Later<'_, ()> {
        self.change_roster(ChangeMembers::ReplaceAllVoters(voters))
    }

    pub(super) fn remove_learners(&self, nodes: BTreeSet<Id>) -> Later<'_, ()> {
        self.change_roster(ChangeMembers::RemoveNodes(nodes))
    }

    fn change_roster(&self, change: ChangeMembers<Id, Address>) -> Later<'_, ()> {
        Box::pin(async move {
            self.raft.change_membership(change, true).await.map(drop).map_err(io::Error::other)
        })
    }

    /// The version of the last roster in this node's log, committed or not.
    pub(super) fn newest_roster(&self) -> io::Result<u64> {
        self.log.newest_roster()
    }

    pub(super) fn receive<'a>(&'a self, message: &'a [u8]) -> Later<'a, Vec<u8>> {
        network::receive(&self.raft, message).boxed()
    }

    pub(super) fn leader(&self) -> Option<Id> {
        self.raft.server_metrics().borrow_watched().current_leader
    }

    /// Ends when Raft has stopped, with the reason.
    pub(super) fn failure(&self) -> BoxFuture<'_, String> {
        Box::pin(async {
            let mut status = self.raft.server_metrics();
            while status.changed().await.is_ok() {}
            self.raft.is_initialized().await.err().map_or_else(String::new, |why| why.to_string())
        })
    }

    pub(super) fn stop(&self) -> BoxFuture<'_, ()> {
        self.raft.shutdown().map(drop).boxed()
    }
}
