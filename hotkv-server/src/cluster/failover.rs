//! Choosing a shard's primary: after one has gone silent or restarted, or on request.

use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use hotkv_core::Unsynced;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::change::{Change, Term};
use super::fault::{Fault, Result, decode, encode, not_now, refuse};
use super::id::Id;
use super::node::Node;
use super::requests::Request;
use super::settle::Local;
use super::topology::{Member, Topology};

/// The metadata in which a primary signs its data. It is logged and copied with the keys.
const SIGNATURE: &str = "cluster";

/// How recent a node's copy of its shard's data is. The highest has every write that any of the
/// others has confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Standing {
    /// That in which the primary that wrote it took office.
    epoch: u64,
    offset: u64,
}

impl Standing {
    pub(super) fn begin(db: &Unsynced, primary: &Member) -> Result {
        Ok(db.set_metadata(SIGNATURE, Some(&encode(&(primary.shard, primary.epoch))))?)
    }

    /// `None` if the data is not this shard's, as before a first sync or after a restart in memory.
    fn of(db: &Unsynced, shard: Id) -> Result<Option<Self>> {
        let (signature, offset) = db.atomically_any(|tx| (tx.metadata(SIGNATURE), tx.offset()))?;
        let signature: Option<(Id, u64)> = signature?.map(|bytes| decode(&bytes)).transpose()?;
        Ok(signature.filter(|it| it.0 == shard).map(|(_, epoch)| Self { epoch, offset }))
    }
}

/// A node's bid to be primary.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Bid {
    node: Id,
    run: u64,
    standing: Option<Standing>,
}

impl Bid {
    fn promotion(self, term: Term) -> Change {
        Change::Promote { term, successor: self.node, run: self.run }
    }
}

/// A primary that has restarted may have lost writes, so it competes with its replicas.
pub(super) async fn return_to_office(node: Arc<Node>) {
    let is_due = |topology: &Topology| {
        node.in_topology(topology).is_some_and(|own| own.is_primary() && !own.is_in_office())
    };
    while let Ok(topology) = node.await_topology(is_due).await {
        if let Err(fault) = node.compete(&topology).await {
            warn!("not serving yet: {fault}");
            sleep(node.tick).await;
        }
    }
}

impl Node {
    async fn compete(self: &Arc<Self>, topology: &Topology) -> Result {
        let (term, own) = (topology.term(self.id)?, self.bid(|_| {}).await?);
        let deadline = Instant::now() + self.timeout;
        let patience = |_, replica: &Member| match replica.is_failed && own.standing.is_some() {
            true => Instant::now(),
            false => deadline,
        };
        let bids = self.gather_bids(topology, term, patience).await;
        // The last of equals is the maximum.
        let best = bids.iter().flatten().copied().chain([own]).max_by_key(|bid| bid.standing);
        let best = best.unwrap_or(own);
        if best.standing.is_none() && bids.iter().any(Option::is_none) {
            return not_now("this node is empty, and a replica that may have its data is silent");
        }
        self.propose(best.promotion(term)).await
    }

    /// The leader's answer to a silent primary.
    pub(super) async fn depose(self: Arc<Self>, topology: Arc<Topology>, primary: Id) -> Result {
        let is_failed = topology.member(primary)?.is_failed;
        if is_failed && topology.replicas_of(primary).all(|(_, replica)| replica.is_failed) {
            return Ok(());
        }
        let term = self.gather_promises(&topology, primary).await?;
        // A replica is waited for as long as it would not count as failed itself.
        let patience = |id, _: &Member| {
            self.ledger.lock().expiry(&topology, id).unwrap_or_else(|_| Instant::now())
        };
        let bids = self.gather_bids(&topology, term, patience).await;
        let eligible = bids.into_iter().flatten().filter(|bid| bid.standing.is_some());
        match eligible.max_by_key(|bid| bid.standing) {
            Some(best) => {
                info!("promoting {} in place of {primary}, which is silent", best.node);
                self.propose(best.promotion(term)).await
            }
            None if is_failed => not_now("no replica has the data"),
            None => {
                warn!("{primary} is silent, and no replica with its data can be reached");
                self.propose(Change::Abandon(term)).await
            }
        }
    }

    /// Once this succeeds, the primary's lease is over and stays so for the rest of its term.
    pub(super) async fn gather_promises(
        self: &Arc<Self>,
        topology: &Topology,
        primary: Id,
    ) -> Result<Term> {
        let term = Term { promised_by: Some(topology.roster.version), ..topology.term(primary)? };
        let ask = |voter| {
            let node = Arc::clone(self);
            tokio::spawn(async move {
                node.ask::<()>(voter, &Request::Promise(term), node.timeout / 2)
                    .await
                    .map(|()| voter)
            })
        };
        let mut answers: FuturesUnordered<_> =
            topology.roster.all_voters().into_iter().map(ask).collect();
        let (mut promised, mut objection) = (Vec::new(), None);
        while let Some(answer) = answers.next().await {
            match answer? {
                Ok(voter) => promised.push(voter),
                Err(fault) => objection = Some(fault),
            }
            if topology.roster.quorum_of(|voter| promised.contains(voter).then_some(())).is_some() {
                return Ok(term);
            }
        }
        Err(objection.unwrap_or_else(|| Fault::Transient("there are no voters".into())))
    }

    /// Fences each replica, trying again until the moment that `patience` gives for it.
    async fn gather_bids(
        self: &Arc<Self>,
        topology: &Topology,
        term: Term,
        patience: impl Fn(Id, &Member) -> Instant,
    ) -> Vec<Option<Bid>> {
        let ask = |(id, replica)| {
            let deadline = patience(id, replica);
            async move {
                loop {
                    let left = deadline.saturating_duration_since(Instant::now());
                    match self.ask(id, &Request::Fence(term), left.max(self.timeout / 4)).await {
                        Ok(bid) => return Some(bid),
                        Err(_) if Instant::now() >= deadline => return None,
                        Err(_) => sleep(self.tick / 4).await,
                    }
                }
            }
        };
        join_all(topology.replicas_of(term.primary).map(ask).collect::<Vec<_>>()).await
    }

    /// A replica stops confirming writes before it says how many it has.
    pub(super) async fn fence(self: &Arc<Self>, term: Term) -> Result<Bid> {
        let topology = self.topology();
        let is_replica =
            self.in_topology(&topology).and_then(Member::primary) == Some(term.primary);
        if !is_replica || topology.member(term.primary)?.epoch != term.epoch {
            return not_now("the replica has another version of the topology");
        }
        self.bid(|local| local.fenced = Some(term)).await
    }

    async fn bid(self: &Arc<Self>, edit: impl FnOnce(&mut Local)) -> Result<Bid> {
        let (node, run) = (self.id, self.run);
        self.settle_and(edit, move |topology, db| {
            Ok(Bid { node, run, standing: Standing::of(db, topology.member(node)?.shard)? })
        })
        .await
    }

    /// CLUSTER FAILOVER, on a replica. With `is_forced` it also takes over from a silent primary,
    /// whatever data it has.
    pub(super) async fn take_over(self: Arc<Self>, is_forced: bool) -> Result {
        let Some(primary) = self.topology().member(self.id)?.primary() else {
            return refuse("You should send CLUSTER FAILOVER to a replica");
        };
        let patience = if is_forced { self.timeout } else { 3 * self.patience() };
        match self.ask(primary, &Request::HandOver, patience).await {
            Ok(version) => return self.reach(version).await,
            Err(Fault::Transient(_)) if is_forced => {}
            Err(fault) => return Err(fault),
        }
        let deadline = Instant::now() + self.patience();
        while self.topology().member(self.id)?.primary() == Some(primary) {
            match self.gather_promises(&self.topology(), primary).await {
                Ok(term) => return self.propose(self.bid(|_| {}).await?.promotion(term)).await,
                Err(fault) if Instant::now() >= deadline => return Err(fault),
                Err(_) => sleep(self.tick).await,
            }
        }
        match self.topology().member(self.id)?.primary() {
            None => Ok(()),
            Some(other) => refuse(format!("Node {other} has taken over in the meantime")),
        }
    }

    /// The primary's side of a planned failover. Returns the version of the topology after it.
    pub(super) async fn hand_over(self: &Arc<Self>, successor: Id) -> Result<u64> {
        self.while_paused(|term| async move {
            let Some(standing) = self.bid(|_| {}).await?.standing else {
                return refuse("The primary has not begun to serve");
            };
            let bid: Bid =
                self.ask(successor, &Request::CatchUp(term, standing), self.patience()).await?;
            self.settle_after(|local| local.successor = Some(successor)).await?;
            self.propose(bid.promotion(term)).await
        })
        .await?;
        Ok(self.topology().version)
    }

    /// The successor's side. It pauses too, or else it would send back the clients that the old
    /// primary sends on, until it has heard of the commit itself.
    pub(super) async fn catch_up(self: &Arc<Self>, term: Term, goal: Standing) -> Result<Bid> {
        let catch_up = async {
            loop {
                let progress = self.server.replication.next_progress();
                if self.server.db.offset() >= goal.offset {
                    let bid = self.bid(|local| local.paused = Some(term)).await?;
                    if bid.standing >= Some(goal) {
                        return Ok(bid);
                    }
                }
                progress.await;
            }
        };
        let is_behind = |_| Fault::Refused("The replica did not catch up in time".into());
        timeout(self.patience() / 2, catch_up).await.map_err(is_behind)?
    }

    /// Holds all commands back while `step` tries to end this primary's term. If that fails it may
    /// yet be committed, so the term is ended all the same, in favour of this node.
    pub(super) async fn while_paused<F: Future<Output = Result>>(
        self: &Arc<Self>,
        step: impl FnOnce(Term) -> F,
    ) -> Result {
        let _giving = timeout(self.patience(), self.giving.lock()).await?;
        let topology = self.topology();
        if !self.in_topology(&topology).is_some_and(Member::is_in_office) {
            return not_now("The node is not serving as a primary");
        }
        let term = topology.term(self.id)?;
        let outcome = match self.settle_after(|local| local.paused = Some(term)).await {
            Ok(()) => step(term).await,
            failed => failed,
        };
        self.insist(|now| (now.term(self.id) == Ok(term)).then_some(Change::Renew(term))).await?;
        outcome
    }
}
