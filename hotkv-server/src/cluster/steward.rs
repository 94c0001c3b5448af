//! The duties of Raft's leader: choosing the voters, and noticing who has failed or come back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use tokio::task::JoinHandle;
use tokio::time::{sleep, sleep_until};
use tracing::{debug, info};

use super::change::Change;
use super::fault::Result;
use super::id::Id;
use super::node::Node;
use super::topology::Topology;

/// Work on one member, or with `None` on the roster. Each may hang without delaying the others.
#[derive(Default)]
struct Errands(BTreeMap<Option<Id>, JoinHandle<()>>);

impl Errands {
    /// Does nothing if the last errand about the same subject is still running.
    fn start(
        &mut self,
        node: &Node,
        subject: Option<Id>,
        work: impl Future<Output = Result> + Send + 'static,
    ) {
        self.0.retain(|_, errand| !errand.is_finished());
        let pause = node.tick;
        self.0.entry(subject).or_insert_with(|| {
            tokio::spawn(async move {
                if let Err(fault) = work.await {
                    debug!(?subject, "the leader will try again: {fault}");
                    sleep(pause / 2).await;
                }
            })
        });
    }
}

impl Drop for Errands {
    fn drop(&mut self) {
        self.0.values().for_each(JoinHandle::abort);
    }
}

pub(super) async fn keep_order(node: Arc<Node>) {
    let (mut topologies, mut errands) = (node.topologies.clone(), Errands::default());
    loop {
        let topology = Arc::clone(&topologies.borrow_and_update());
        let mut wake_at = Instant::now() + node.tick;
        if node.is_leader() {
            for &id in topology.members.keys() {
                let expiry = node.look_after(id, &topology, &mut errands);
                wake_at = expiry.map_or(wake_at, |expiry| expiry.min(wake_at));
            }
            errands.start(&node, None, Arc::clone(&node).mend_roster());
        }
        // A new leader's first entry changes the topology's version, so it starts at once.
        tokio::select! {
            () = sleep_until(wake_at.into()) => {}
            Ok(()) = topologies.changed() => {}
        }
    }
}

impl Node {
    /// Returns when the member's lease will be over, unless it is.
    fn look_after(
        self: &Arc<Self>,
        id: Id,
        topology: &Arc<Topology>,
        errands: &mut Errands,
    ) -> Option<Instant> {
        let (member, node) = (topology.members.get(&id)?, Arc::clone(self));
        let expiry = self.ledger.lock().expiry(topology, id).ok()?;
        let is_silent = expiry <= Instant::now();
        if is_silent && member.is_primary() {
            errands.start(self, Some(id), node.depose(Arc::clone(topology), id));
        } else if if member.is_failed { self.has_heard_lately(id) } else { is_silent } {
            let change = Change::Health { node: id, is_failed: is_silent };
            errands.start(self, Some(id), async move { node.propose(change).await });
        }
        (!is_silent).then_some(expiry)
    }

    fn has_heard_lately(&self, id: Id) -> bool {
        self.ledger.lock().last_heard(id).is_some_and(|heard| heard.elapsed() < self.timeout / 2)
    }

    /// Takes steps towards a roster of all members and the right voters, until there is none left.
    async fn mend_roster(self: Arc<Self>) -> Result {
        loop {
            let topology = self.topology();
            let (members, roster) = (&topology.members, &topology.roster);
            let newcomers = members.iter().filter(|(id, _)| !roster.nodes.contains(id));
            let newcomers: BTreeMap<_, _> =
                newcomers.map(|(id, member)| (*id, member.card.address.clone())).collect();
            let voters = choose_voters(&topology, self.id, |id| self.has_heard_lately(id));
            let gone = roster.nodes.iter().filter(|id| !members.contains_key(id));
            let gone: BTreeSet<_> = gone.copied().collect();
            if !newcomers.is_empty() {
                self.consensus.add_learners(newcomers).await?;
            } else if voters.is_empty() {
                return Ok(());
            } else if roster.voters != [voters.clone()] {
                info!("the voters become {voters:?}");
                self.consensus.set_voters(voters).await?;
            } else if !gone.is_empty() {
                self.consensus.remove_learners(gone).await?;
            } else {
                return Ok(());
            }
        }
    }
}

/// One, three or five members, spread over the shards. A voter keeps its seat where that allows,
/// even if it has failed, because a change of voters puts failovers off by a node timeout.
pub(super) fn choose_voters(
    topology: &Topology,
    leader: Id,
    is_alive: impl Fn(Id) -> bool,
) -> BTreeSet<Id> {
    let seated = topology.roster.voters.last().cloned().unwrap_or_default();
    let choose_from = |is_eligible: &dyn Fn(Id) -> bool| {
        let members = topology.members.iter().map(|(id, member)| (*id, member.shard));
        let mut pool: Vec<_> = members.filter(|(id, _)| is_eligible(*id)).collect();
        let seats = [5, 3, 1].into_iter().find(|&seats| seats <= pool.len()).unwrap_or(0);
        let (mut voters, mut per_shard) = (BTreeSet::new(), BTreeMap::new());
        for _ in 0..seats {
            pool.sort_by_key(|(id, shard)| {
                (per_shard.get(shard).copied(), !seated.contains(id), *id != leader, !is_alive(*id))
            });
            let (id, shard) = pool.remove(0);
            voters.insert(id);
            *per_shard.entry(shard).or_insert(0) += 1;
        }
        voters
    };
    let voters = choose_from(&|id| seated.contains(&id) || is_alive(id));
    // A change to voters of which half are gone could be neither finished nor undone.
    let has_majority = voters.iter().filter(|id| is_alive(**id)).count() > voters.len() / 2;
    if voters == seated || has_majority { voters } else { choose_from(&is_alive) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::change::tests::{apply, card, cluster};

    #[test]
    fn voters_are_spread_over_the_shards_and_keep_their_seats() {
        let mut topology = cluster();
        for node in (10..16).map(Id::from) {
            apply(&mut topology, Change::Join { node, card: card(1), slots: Vec::new() });
            apply(&mut topology, Change::Replicate { node, primary: Id::from(1) });
        }
        let voters = choose_voters(&topology, Id::from(15), |_| true);
        let in_shard =
            |shard| voters.iter().filter(|id| topology.members[id].shard == shard).count();
        assert_eq!((voters.len(), in_shard(Id::from(2))), (5, 1));
        assert!(voters.contains(&Id::from(15)));
        topology.roster.voters = vec![voters.clone()];
        assert_eq!(choose_voters(&topology, Id::from(2), |id| !voters.contains(&id)), voters);
    }

    #[test]
    fn new_voters_have_a_live_majority() {
        let mut topology = cluster();
        topology.roster.voters = vec![[1, 2, 3, 4, 5].map(Id::from).into()];
        assert_eq!(
            choose_voters(&topology, Id::from(4), |id| id > Id::from(2)),
            [Id::from(3)].into()
        );
    }
}
