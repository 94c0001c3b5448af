//! What this node does with each slot, as of one topology.

use std::sync::Arc;

use hotkv_core::slot::{self, Slot};
use tokio::sync::watch;

use super::id::Id;
use super::topology::Topology;
use crate::dispatch::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    Served,
    /// It is changing hands, and commands wait until it is known who will serve them.
    Held,
    /// It is the slot of this node's primary.
    Copied,
    /// It is another node's, and on its way here.
    Incoming,
    Elsewhere,
    Unassigned,
}

/// A connection keeps these for one batch, and never across an `await`. So once they have been
/// replaced and dropped, no command is running by them.
pub(super) struct Routes {
    pub(super) topology: Arc<Topology>,
    pub(super) table: Box<[Route; slot::COUNT as usize]>,
    pub(super) has_lease: bool,
    /// Whether the lease, or the coverage that the settings require, is lacking.
    pub(super) is_down: bool,
    pub(super) is_in_office: bool,
    /// Whether every write waits, because the primary is about to give something up.
    pub(super) is_paused: bool,
    /// Whether a slot is on its way to or from this node.
    pub(super) is_moving: bool,
    pub(super) tenure: u64,
    /// Its receivers hear when these routes are dropped.
    pub(super) users: watch::Sender<()>,
}

impl Routes {
    /// For a node that does not know its place yet.
    pub(super) fn closed() -> Self {
        Self {
            topology: Arc::default(),
            table: Box::new([Route::Unassigned; _]),
            has_lease: false,
            is_down: true,
            is_in_office: false,
            is_paused: false,
            is_moving: false,
            tenure: 0,
            users: watch::Sender::new(()),
        }
    }

    /// The routes of the member `own`, which are still [down](Self::is_down).
    pub(super) fn of(own: Id, topology: Arc<Topology>, is_paused: bool) -> Self {
        let mut routes = Self { is_moving: topology.is_moving(own), is_paused, ..Self::closed() };
        let member = topology.members.get(&own);
        routes.is_in_office = member.is_some_and(|member| member.is_in_office());
        for (slots, &owner) in topology.owners.iter() {
            let route = match owner == member.and_then(|it| it.primary()).unwrap_or(own) {
                true if is_paused => Route::Held,
                true if owner == own => Route::Served,
                true => Route::Copied,
                false => Route::Elsewhere,
            };
            routes.table[slots.start.into()..slots.end.into()].fill(route);
        }
        for (&slot, _) in topology.moves.iter().filter(|(_, moving)| moving.to == own) {
            routes.table[usize::from(slot)] = Route::Incoming;
        }
        Self { topology, ..routes }
    }

    /// The same routes, with users of their own.
    pub(super) fn copy(&self) -> Self {
        let (topology, table) = (Arc::clone(&self.topology), self.table.clone());
        Self { topology, table, users: watch::Sender::new(()), ..*self }
    }

    #[inline]
    pub(super) fn get(&self, slot: Slot) -> Route {
        self.table[usize::from(slot % slot::COUNT)]
    }

    /// Sends a client to the slot's owner, if the cluster is up.
    #[cold]
    pub(super) fn redirection(&self, slot: Slot, is_down: bool) -> Failure {
        match self.topology.owner(slot).and_then(|owner| self.topology.members.get(&owner)) {
            None if self.has_lease => Failure::coded("CLUSTERDOWN", "Hash slot not served"),
            Some(owner) if !is_down => {
                let address = &owner.card.address;
                Failure::coded("MOVED", format!("{slot} {}:{}", address.host, address.port))
            }
            _ => hotkv_core::Error::ClusterDown.into(),
        }
    }
}
