//! A node's right to serve: a quorum of voters has heard from it within the node timeout.
//!
//! A primary is replaced only once a quorum has promised otherwise (see [`ledger`](super::ledger)).
//! The two quorums share a voter, so the old lease is over before the new primary starts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::sleep_until;
use tracing::{info, warn};

use super::change::Change;
use super::consensus::Roster;
use super::fault::Result;
use super::id::Id;
use super::ledger::Verdict;
use super::node::Node;
use super::requests::Request;

/// A lease is this much shorter than the voters reckon, in case their clocks run faster.
const DRIFT: f64 = 0.05;
/// How many times in one timeout a lease is renewed.
const RENEWALS: u32 = 8;

pub(super) struct Lease {
    origin: Instant,
    /// In microseconds from `origin`.
    end: AtomicU64,
    /// Counts the times that the node has been replaced without its consent. A reply from an
    /// earlier tenure may tell of a write that the successor never saw.
    tenure: AtomicU64,
}

impl Lease {
    pub(super) fn new() -> Self {
        Self { origin: Instant::now(), end: AtomicU64::new(0), tenure: AtomicU64::new(0) }
    }

    pub(super) fn is_valid(&self) -> bool {
        Instant::now() < self.end()
    }

    pub(super) fn tenure(&self) -> u64 {
        self.tenure.load(SeqCst)
    }

    pub(super) fn end_tenure(&self) {
        self.tenure.fetch_add(1, SeqCst);
    }

    pub(super) fn surrender(&self) {
        self.end.store(0, SeqCst);
    }

    pub(super) fn end(&self) -> Instant {
        self.origin + Duration::from_micros(self.end.load(SeqCst))
    }

    fn extend(&self, end: Instant) {
        self.end.fetch_max(end.duration_since(self.origin).as_micros() as u64, SeqCst);
    }
}

impl Roster {
    pub(super) fn all_voters(&self) -> BTreeSet<Id> {
        self.voters.iter().flatten().copied().collect()
    }

    /// The highest value that a quorum has reached, of those that `of` gives for the voters.
    pub(super) fn quorum_of<T: Ord>(&self, of: impl Fn(&Id) -> Option<T>) -> Option<T> {
        let majority_of = |voters: &BTreeSet<Id>| {
            let mut values: Vec<_> = voters.iter().map(&of).collect();
            values.sort_unstable();
            values.into_iter().nth_back(voters.len() / 2).flatten()
        };
        self.voters.iter().map(majority_of).min().flatten()
    }
}

/// Asks the voters again and again, and rings when the lease lapses or comes back.
pub(super) async fn keep_renewed(node: Arc<Node>) {
    let (lease, mut routes) = (&node.cluster().lease, node.cluster().routes.subscribe());
    // When each voter's last grant was asked for, and who has yet to answer.
    let (mut granted, mut asked) = (BTreeMap::new(), BTreeSet::new());
    let mut answers: JoinSet<(Id, Instant, u64, Result<Verdict>)> = JoinSet::new();
    let mut renewal = JoinSet::new();
    let (mut next_round, mut was_valid, mut last_asked_with) = (Instant::now(), false, None);
    loop {
        // It is the topology that the node acts on. A grant for a later epoch than that could
        // keep it serving in a role that it has lost.
        let topology = Arc::clone(&routes.borrow_and_update().topology);
        let asking_with =
            node.in_topology(&topology).map(|own| (own.epoch, topology.roster.version));
        if Instant::now() >= next_round || asking_with != last_asked_with {
            let pause = if was_valid { node.timeout / RENEWALS } else { node.tick };
            (next_round, last_asked_with) = (Instant::now() + pause, asking_with);
            for voter in topology.roster.all_voters() {
                if let Some((epoch, roster)) = asking_with
                    && asked.insert(voter)
                {
                    let node = Arc::clone(&node);
                    answers.spawn(async move {
                        let (sent, request) = (Instant::now(), Request::Lease { epoch, roster });
                        (voter, sent, epoch, node.ask(voter, &request, node.timeout / 2).await)
                    });
                }
            }
        }
        if let Some(sent) = topology.roster.quorum_of(|voter| granted.get(voter).copied()) {
            lease.extend(sent + node.timeout.mul_f64(1.0 - DRIFT));
        }
        if was_valid != lease.is_valid() {
            was_valid = !was_valid;
            match was_valid {
                true => info!("in touch with a majority of the voters"),
                false => warn!("not serving, for want of a majority of the voters"),
            }
        }
        if was_valid != routes.borrow().has_lease {
            node.unsettled.notify_one();
        }

        let wake_at = if was_valid { next_round.min(lease.end()) } else { next_round };
        tokio::select! {
            () = sleep_until(wake_at.into()) => {}
            _ = routes.changed() => {}
            Some(_) = renewal.join_next() => {}
            Some(Ok((voter, sent, epoch, verdict))) = answers.join_next() => {
                asked.remove(&voter);
                match verdict {
                    Ok(Verdict::Granted) => _ = granted.insert(voter, sent),
                    Ok(Verdict::Promised) if renewal.is_empty() => {
                        renewal.spawn(outlive_promises(Arc::clone(&node), epoch));
                    }
                    _ => {}
                }
            }
        }
    }
}

/// Some voter has given up on this primary. Either a new epoch or its replacement is committed,
/// whichever comes first.
async fn outlive_promises(node: Arc<Node>, epoch: u64) {
    let topology = node.topology();
    if node.in_topology(&topology).is_some_and(|own| own.is_in_office() && own.epoch == epoch)
        && let Ok(term) = topology.term(node.id)
    {
        let _ = node.propose(Change::Renew(term)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn while_voters_change_a_quorum_is_a_majority_of_the_old_and_of_the_new() {
        let voters = |ids: [u64; 3]| ids.map(Id::from).into();
        let roster =
            Roster { voters: vec![voters([1, 2, 3]), voters([3, 4, 5])], ..Roster::default() };
        let quorum_of = |times: &[(u64, u32)]| {
            roster
                .quorum_of(|voter| times.iter().find(|it| Id::from(it.0) == *voter).map(|it| it.1))
        };
        assert_eq!(quorum_of(&[(1, 9), (2, 9), (3, 9)]), None);
        assert_eq!(quorum_of(&[(1, 9), (2, 8), (3, 7), (4, 5)]), Some(5));
        assert_eq!(Roster::default().quorum_of(|_| Some(1)), None);
    }
}
