//! Entering and leaving clusters: MEET, FORGET and RESET.

use std::ops::Range;
use std::sync::Arc;

use hotkv_core::slot::Slot;
use tokio::time::timeout;
use tracing::error;

use super::change::Change;
use super::fault::{Result, not_now, refuse};
use super::folder::Identity;
use super::id::Id;
use super::link::Link;
use super::node::Node;
use super::requests::Request;
use super::topology::{Card, Topology};
use crate::outgoing::Address;

impl Node {
    pub(super) fn cluster_id(&self) -> Id {
        self.identity.lock().cluster
    }

    pub(super) fn is_alone(&self) -> bool {
        self.topology().members.keys().eq([&self.id])
    }

    /// Brings this node and the one at `address` into one cluster. Whichever is alone joins.
    pub(super) async fn meet(self: Arc<Self>, address: Address) -> Result {
        let mut link = timeout(self.timeout, self.peers.dial_stranger(&address)).await??;
        let (cluster, is_alone): (Id, bool) = link.ask(&Request::Identify, self.timeout).await?;
        if cluster == self.cluster_id() {
            Ok(())
        } else if self.is_alone() {
            self.join(cluster, link).await
        } else if is_alone {
            let invitation = Request::Invite(self.card().address);
            let version = link.ask(&invitation, 4 * self.patience()).await?;
            self.reach(version).await
        } else {
            refuse(format!("The node at {address} belongs to another cluster"))
        }
    }

    /// Returns the version of the topology that has this node in it.
    pub(super) async fn accept_invitation(self: Arc<Self>, address: Address) -> Result<u64> {
        if !self.is_alone() {
            return refuse("The node belongs to another cluster");
        }
        let server = Arc::clone(&self.server);
        Box::pin(self.meet(address)).await?;
        Ok(super::Cluster::of(&server)?.node()?.topology().version)
    }

    /// If the node dies between the two steps, the cluster lists it and it does not know.
    /// Another MEET then finishes the job.
    async fn join(self: &Arc<Self>, cluster: Id, mut link: Link) -> Result {
        let _staying = self.stay().await?;
        if !self.is_alone() {
            return refuse("Another node has joined this one in the meantime");
        }
        self.prepare_for_company(link.own_host()).await?;
        let slots = self.topology().slots_of(self.id).collect();
        let request = Request::Admit { node: self.id, card: self.card(), slots };
        let version = link.ask(&request, 2 * self.patience()).await?;
        let identity = Identity { cluster, ..self.identity.lock().clone() };
        self.become_node(identity).await?.reach(version).await
    }

    /// The other side of [`Self::join`]. `own_host` is the address at which the newcomer called.
    pub(super) async fn admit(
        self: &Arc<Self>,
        (node, card, slots): (Id, Card, Vec<Range<Slot>>),
        own_host: &str,
    ) -> Result<u64> {
        if Address::parse_host(card.address.host.as_bytes()).is_none() {
            return refuse("The node's address is not valid");
        }
        let _staying = self.stay().await?;
        if self.is_alone() {
            self.prepare_for_company(own_host).await?;
            self.propose(Change::Announce { node: self.id, card: self.card() }).await?;
        }
        self.propose(Change::Join { node, card, slots }).await?;
        Ok(self.topology().version)
    }

    /// A node drops the keys of slots that others own, so it must bring none that it does not own.
    async fn prepare_for_company(&self, own_host: &str) -> Result {
        let (db, topology) = (self.server.db.unsynced(), self.topology());
        let occupied = tokio::task::spawn_blocking(move || db.occupied_slots()).await??;
        if let Some(slot) = occupied.iter().find(|&&slot| topology.owner(slot).is_none()) {
            return refuse(format!(
                "Node {} has keys in slot {slot}, which it does not own",
                self.id
            ));
        }
        self.identity.lock().learned_host = own_host.into();
        let identity = self.identity.lock().clone();
        self.cluster().folder.save_identity(&identity).await
    }

    pub(super) async fn forget(self: Arc<Self>, node: Id) -> Result {
        let topology = self.topology();
        if node == self.id {
            return refuse("I tried hard but I can't forget myself...");
        }
        if topology.member(self.id)?.primary() == Some(node) {
            return refuse("Can't forget my master!");
        }
        let change = match topology.members.get(&node) {
            Some(member) if member.is_failed && topology.has_slots(node) => {
                Change::Expel(self.gather_promises(&topology, node).await?)
            }
            _ => Change::Forget { node },
        };
        self.propose(change).await?;
        // The node may be reset or stopped next, so it must not be a voter any more.
        let has_left = |topology: &Topology| !topology.roster.nodes.contains(&node);
        timeout(self.patience(), self.await_topology(has_left)).await?.map(drop)
    }

    /// Makes the node a new cluster of one. It takes a new id, because it forgets its votes.
    pub(super) async fn reset(self: Arc<Self>) -> Result {
        let _staying = self.stay().await?;
        let is_replica = self.topology().members.get(&self.id).is_some_and(|it| !it.is_primary());
        if !is_replica && self.settle_and(|_| {}, |_, db| Ok(db.dbsize()?)).await? > 0 {
            return refuse("CLUSTER RESET can't be called with master nodes containing keys");
        }
        self.become_node(Identity::new())
            .await?
            .settle_and(|_| {}, |_, db| Ok(db.flushall()?))
            .await
    }

    /// Keeps this node in its cluster for as long as the guard lives.
    pub(super) async fn stay(self: &Arc<Self>) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        let guard = timeout(self.patience(), self.cluster().staying.lock()).await?;
        match Arc::ptr_eq(self, &self.cluster().node()?) {
            true => Ok(guard),
            false => not_now("this node has changed clusters in the meantime"),
        }
    }

    async fn become_node(&self, identity: Identity) -> Result<Arc<Self>> {
        self.cluster().retire().await;
        let start = async {
            self.cluster().folder.start_over(&identity).await?;
            Self::start(&self.server, identity).await
        };
        start.await.inspect_err(|fault| {
            error!("stopping, because the node cannot enter its new cluster: {fault}");
            self.server.stop.send_replace(true);
        })
    }
}
