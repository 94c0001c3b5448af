//! This process as a member of one cluster.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{debug, error, info};

use super::broadcast::Outboxes;
use super::change::Change;
use super::consensus::Consensus;
use super::fault::{Fault, Result, decode, encode, not_now};
use super::folder::Identity;
use super::id::Id;
use super::ledger::Ledger;
use super::link::Peers;
use super::requests::Request;
use super::settle::Local;
use super::topology::{Card, Keeper, Member, Topology};
use super::{Cluster, failover, lease, settle, steward};
use crate::outgoing::Address;
use crate::server::Shared;

/// However short the node timeout, a change has this long to be committed.
const MIN_PATIENCE: Duration = Duration::from_secs(5);

/// How long a node with this `cluster-node-timeout` waits for others.
pub(super) fn patience(timeout: Duration) -> Duration {
    (2 * timeout).max(MIN_PATIENCE)
}

pub(super) struct Node {
    pub(super) server: Arc<Shared>,
    pub(super) id: Id,
    pub(super) run: u64,
    pub(super) identity: Mutex<Identity>,
    /// `cluster-node-timeout`.
    pub(super) timeout: Duration,
    /// The pause between Raft's heartbeats, and between attempts at anything.
    pub(super) tick: Duration,
    pub(super) topologies: watch::Receiver<Arc<Topology>>,
    pub(super) consensus: Consensus,
    pub(super) peers: Arc<Peers>,
    pub(super) ledger: Mutex<Ledger>,
    pub(super) local: Arc<tokio::sync::Mutex<Local>>,
    /// Rung when the lease has lapsed or come back.
    pub(super) unsettled: Notify,
    /// Held by a slot move or a handover, which both hold clients back.
    pub(super) giving: tokio::sync::Mutex<()>,
    pub(super) outboxes: Outboxes,
    tasks: Mutex<JoinSet<()>>,
}

impl Node {
    /// Puts a node into service. A node that is alone is a working cluster when this returns.
    pub(super) async fn start(server: &Arc<Shared>, identity: Identity) -> Result<Arc<Self>> {
        let cluster = Cluster::of(server)?;
        let timeout = Duration::from_millis(server.current_config().cluster_node_timeout);
        let tick = (timeout / 16).min(Duration::from_millis(500));
        let (id, is_founder) = (identity.node, identity.cluster == identity.node);
        info!("this is node {id} of cluster {}", identity.cluster);
        let (keeper, topologies) = Keeper::new();
        let peers = Arc::new(Peers::new(server, &identity, topologies.clone())?);
        let (folder, carrier) = (cluster.folder.clone(), Arc::clone(&peers));
        let node = Arc::new(Self {
            server: Arc::clone(server),
            id,
            run: identity.run,
            identity: Mutex::new(identity),
            timeout,
            tick,
            topologies,
            ledger: Mutex::new(Ledger::new(cluster.folder.promises()?)),
            consensus: Consensus::start(id, tick, folder, Box::new(keeper), carrier).await?,
            peers,
            local: Arc::default(),
            unsettled: Notify::new(),
            giving: tokio::sync::Mutex::default(),
            outboxes: Outboxes::default(),
            tasks: Mutex::default(),
        });
        *cluster.node.lock() = Some(Arc::clone(&node));
        let is_new = is_founder && node.consensus.found(node.card().address).await?;
        node.spawn_tasks();
        if is_new {
            let has_joined = |topology: &Topology| node.in_topology(topology).is_some();
            node.reach(node.await_topology(has_joined).await?.version).await?;
        }
        Ok(node)
    }

    fn spawn_tasks(self: &Arc<Self>) {
        let mut tasks = self.tasks.lock();
        tasks.spawn(settle::keep_settled(Arc::clone(self)));
        tasks.spawn(lease::keep_renewed(Arc::clone(self)));
        tasks.spawn(steward::keep_order(Arc::clone(self)));
        tasks.spawn(failover::return_to_office(Arc::clone(self)));
        tasks.spawn(Arc::clone(self).keep_announced());
        tasks.spawn(Arc::clone(self).stop_server_if_raft_fails());
    }

    pub(super) async fn stop(self: &Arc<Self>) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.consensus.stop().await;
        let _ = self.settle_after(|local| local.retire()).await;
        self.cluster().lease.surrender();
    }

    pub(super) fn cluster(&self) -> &Cluster {
        Cluster::of(&self.server).expect("a node is started in cluster mode only")
    }

    pub(super) fn topology(&self) -> Arc<Topology> {
        Arc::clone(&self.topologies.borrow())
    }

    /// This node's entry, once the cluster has heard from this run of it.
    pub(super) fn in_topology<'t>(&self, topology: &'t Topology) -> Option<&'t Member> {
        topology.current(self.id, self.run)
    }

    pub(super) fn is_leader(&self) -> bool {
        self.consensus.leader() == Some(self.id)
    }

    pub(super) fn patience(&self) -> Duration {
        patience(self.timeout)
    }

    pub(super) fn card(&self) -> Card {
        let config = self.server.current_config();
        let is_local = config.bind.iter().all(|it| it.address.is_loopback());
        let host = match (config.cluster_announce_ip.as_str(), config.bind.as_slice()) {
            ("", [first, ..]) if is_local => first.address.to_string(),
            ("", [only]) if !only.address.is_unspecified() => only.address.to_string(),
            ("", _) => self.identity.lock().learned_host.clone(),
            (announced, _) => announced.into(),
        };
        let announced = match config.links_use_tls() {
            true => config.cluster_announce_tls_port,
            false => config.cluster_announce_port,
        };
        let port = if announced == 0 { config.link_port() } else { announced };
        let address = Address { host, port };
        Card { address, timeout: self.timeout, run: self.run }
    }

    /// Waits for a topology that `is_wanted` accepts.
    pub(super) async fn await_topology(
        &self,
        mut is_wanted: impl FnMut(&Topology) -> bool,
    ) -> Result<Arc<Topology>> {
        match self.topologies.clone().wait_for(|topology| is_wanted(topology)).await {
            Ok(topology) => Ok(Arc::clone(&topology)),
            Err(_) => not_now("this node has left the cluster"),
        }
    }

    /// Waits until this node acts on that version of the topology, or a later one.
    pub(super) async fn reach(self: &Arc<Self>, version: u64) -> Result {
        timeout(self.patience(), self.await_topology(|it| it.version >= version)).await??;
        self.settle_after(|_| {}).await
    }

    /// Has the leader commit a change, and returns once this node acts on the outcome.
    pub(super) async fn propose(self: &Arc<Self>, change: Change) -> Result {
        let request = Request::Propose(change);
        let attempts = async {
            let mut is_guessing = false;
            loop {
                // The leader that this node knows of may be out of date, or there may be none.
                let guess =
                    fastrand::choice(self.topology().roster.all_voters()).unwrap_or(self.id);
                let leader = self.consensus.leader().filter(|_| !is_guessing).unwrap_or(guess);
                match self.ask::<(u64, Result)>(leader, &request, self.timeout / 2).await {
                    Ok(answer) => return Ok(answer),
                    Err(fault) => debug!("a change is not committed yet: {fault}"),
                }
                is_guessing = !is_guessing;
                sleep(self.tick / 4).await;
            }
        };
        let no_quorum = "the change is not confirmed: no majority of the voters has answered";
        let committed = timeout(self.patience(), attempts).await;
        let (version, outcome) = committed.unwrap_or_else(|_| not_now(no_quorum))?;
        self.reach(version).await.and(outcome)
    }

    /// The leader's side of [`Self::propose`].
    pub(super) async fn commit(&self, change: &Change) -> Result<(u64, Result)> {
        let (version, outcome) = self.consensus.commit(encode(change)).await?;
        Ok((version, decode(&outcome)?))
    }

    /// Proposes a change until the topology says that it is no longer needed.
    pub(super) async fn insist(
        self: &Arc<Self>,
        needed: impl Fn(&Topology) -> Option<Change>,
    ) -> Result {
        while let Some(change) = needed(&self.topology()) {
            // It fails once the node has left the cluster.
            self.topologies.has_changed().map_err(|_| Fault::Refused("stopped".into()))?;
            if self.propose(change).await.is_err() {
                sleep(self.tick).await;
            }
        }
        Ok(())
    }

    async fn keep_announced(self: Arc<Self>) {
        let needed = |topology: &Topology| {
            if topology.epoch == 0 && self.cluster_id() == self.id {
                return Some(Change::Join { node: self.id, card: self.card(), slots: Vec::new() });
            }
            let (known, card) = (&topology.members.get(&self.id)?.card, self.card());
            (*known != card && known.run <= card.run)
                .then_some(Change::Announce { node: self.id, card })
        };
        while self.await_topology(|topology| needed(topology).is_some()).await.is_ok()
            && self.insist(needed).await.is_ok()
        {}
    }

    /// A node that cannot store its votes is of no use, and a silent one would hide that.
    async fn stop_server_if_raft_fails(self: Arc<Self>) {
        let failure = self.consensus.failure().await;
        error!("stopping, because the cluster's log has failed: {failure}");
        self.server.stop.send_replace(true);
    }
}
