//! What the nodes agree on: the members, their roles, and who owns each slot.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hotkv_core::slot::{self, Slot};
use rangemap::RangeMap;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::consensus::{Machine, Roster};
use super::fault::{Fault, Result, decode, encode};
use super::id::Id;
use crate::outgoing::Address;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Topology {
    /// The index of the last Raft entry applied.
    #[serde(skip)]
    pub(super) version: u64,
    #[serde(skip)]
    pub(super) roster: Roster,
    /// When this node applied that roster.
    #[serde(skip)]
    pub(super) roster_since: Option<Instant>,
    /// The highest number given to a member or a move.
    pub(super) epoch: u64,
    pub(super) members: BTreeMap<Id, Member>,
    /// The primary of each slot that has one.
    pub(super) owners: RangeMap<Slot, Id>,
    pub(super) moves: BTreeMap<Slot, Move>,
    /// The last few to leave, because tools send FORGET to every node.
    pub(super) forgotten: VecDeque<Id>,
}

/// What a node says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Card {
    /// Its host is empty until the node knows it.
    pub(super) address: Address,
    /// How long its leases last.
    pub(super) timeout: Duration,
    /// How many times it has started.
    pub(super) run: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) card: Card,
    /// Shared by a primary and its replicas.
    pub(super) shard: Id,
    pub(super) role: Role,
    /// Grows when its role changes or is confirmed. Promises and promotions name it, so they
    /// lapse when it does.
    pub(super) epoch: u64,
    pub(super) is_failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Role {
    /// In this run of its process only: after a restart it may have lost writes.
    Primary {
        run: u64,
    },
    Replica {
        of: Id,
    },
}

/// A slot on its way to another primary. It is its owner's until the move is committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Move {
    pub(super) number: u64,
    pub(super) from: Id,
    pub(super) to: Id,
}

impl Member {
    pub(super) fn primary(&self) -> Option<Id> {
        match self.role {
            Role::Primary { .. } => None,
            Role::Replica { of } => Some(of),
        }
    }

    pub(super) fn is_primary(&self) -> bool {
        self.primary().is_none()
    }

    /// Whether it is a primary that has not restarted since it was chosen.
    pub(super) fn is_in_office(&self) -> bool {
        self.role == Role::Primary { run: self.card.run }
    }
}

impl Topology {
    pub(super) fn member(&self, id: Id) -> Result<&Member> {
        self.members.get(&id).ok_or_else(|| Fault::Refused(format!("Unknown node {id}")))
    }

    /// A node's entry, if it is from this run of the node. Until then the topology is one that
    /// the node had stored, and nothing may be done on its word.
    pub(super) fn current(&self, id: Id, run: u64) -> Option<&Member> {
        self.members.get(&id).filter(|member| member.card.run == run)
    }

    pub(super) fn replicas_of(&self, primary: Id) -> impl Iterator<Item = (Id, &Member)> {
        let members = self.members.iter().map(|(id, member)| (*id, member));
        members.filter(move |(_, member)| member.primary() == Some(primary))
    }

    pub(super) fn owner(&self, slot: Slot) -> Option<Id> {
        self.owners.get(&slot).copied()
    }

    pub(super) fn slots_of(&self, primary: Id) -> impl Iterator<Item = Range<Slot>> {
        let owned = self.owners.iter().filter(move |(_, owner)| **owner == primary);
        owned.map(|(slots, _)| slots.clone())
    }

    pub(super) fn has_slots(&self, id: Id) -> bool {
        self.slots_of(id).next().is_some()
    }

    pub(super) fn is_moving(&self, id: Id) -> bool {
        self.moves.values().any(|moving| moving.from == id || moving.to == id)
    }

    /// How many slots have an owner that has failed, or that has not.
    pub(super) fn count_slots(&self, is_failed: bool) -> usize {
        let counts = |owner| self.members.get(owner).is_some_and(|it| it.is_failed == is_failed);
        self.owners.iter().filter(|(_, owner)| counts(*owner)).map(|(slots, _)| slots.len()).sum()
    }

    pub(super) fn is_covered(&self) -> bool {
        self.count_slots(false) == usize::from(slot::COUNT)
    }
}

/// Keeps the topology for Raft, and shows each version to the rest of the node.
pub(super) struct Keeper {
    topology: Topology,
    shown: watch::Sender<Arc<Topology>>,
}

impl Keeper {
    pub(super) fn new() -> (Self, watch::Receiver<Arc<Topology>>) {
        let (shown, versions) = watch::channel(Arc::default());
        (Self { topology: Topology::default(), shown }, versions)
    }
}

impl Machine for Keeper {
    fn apply(&mut self, change: &[u8]) -> io::Result<Vec<u8>> {
        Ok(encode(&self.topology.apply(decode(change)?)))
    }

    fn save(&self) -> Vec<u8> {
        encode(&self.topology)
    }

    fn restore(&mut self, saved: &[u8]) -> io::Result<()> {
        decode(saved).map(|topology| self.topology = topology)
    }

    fn advance(&mut self, index: u64, roster: &Roster) {
        self.topology.version = index;
        if self.topology.roster != *roster {
            self.topology.roster = roster.clone();
            self.topology.roster_since = Some(Instant::now());
        }
        self.shown.send_replace(Arc::new(self.topology.clone()));
    }
}
