//! A voter's side of the leases: whom it has heard from, and whom it has promised to turn away.

use std::collections::HashMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tokio::time::sleep_until;

use super::change::Term;
use super::fault::{Result, not_now, refuse};
use super::folder::Promises;
use super::id::Id;
use super::node::Node;
use super::topology::Topology;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Verdict {
    Granted,
    /// Not in this epoch.
    Promised,
}

pub(super) struct Ledger {
    /// Grants are not stored, so starting counts as one to everybody.
    started: Instant,
    granted: HashMap<Id, Instant>,
    promises: Promises,
}

impl Ledger {
    pub(super) fn new(promises: Promises) -> Self {
        Self { started: Instant::now(), granted: HashMap::new(), promises }
    }

    pub(super) fn last_heard(&self, node: Id) -> Option<Instant> {
        self.granted.get(&node).copied()
    }

    /// When any lease that `node` can hold through this voter is over.
    ///
    /// A new roster counts as a grant too. The node may still go by the old one, but cannot renew
    /// with it once the new one is committed: a majority of the old voters have it in their logs.
    pub(super) fn expiry(&self, topology: &Topology, node: Id) -> Result<Instant> {
        let since = self.last_heard(node).max(topology.roster_since).unwrap_or(self.started);
        Ok(since.max(self.started) + topology.member(node)?.card.timeout)
    }

    fn grant(&mut self, node: Id, epoch: u64, now: Instant) -> Verdict {
        if self.promises.get(&node).is_some_and(|&promised| epoch <= promised) {
            return Verdict::Promised;
        }
        self.granted.insert(node, now);
        Verdict::Granted
    }

    fn promise(&mut self, topology: &Topology, term: Term, now: Instant) -> Result {
        let is_same_epoch = topology.member(term.primary)?.epoch == term.epoch;
        if !is_same_epoch || term.promised_by != Some(topology.roster.version) {
            return not_now("the voter has another version of the topology");
        }
        if now < self.expiry(topology, term.primary)? {
            return not_now("the primary is still in touch with the voters");
        }
        let promised = self.promises.entry(term.primary).or_default();
        *promised = term.epoch.max(*promised);
        Ok(())
    }
}

impl Node {
    pub(super) fn grant(&self, node: Id, epoch: u64, roster: u64) -> Result<Verdict> {
        let (now, topology) = (Instant::now(), self.topology());
        if roster < self.consensus.newest_roster()?.max(topology.roster.version) {
            return not_now("the voters have changed");
        }
        if topology.forgotten.contains(&node) {
            return refuse("the node has been forgotten");
        }
        Ok(self.ledger.lock().grant(node, epoch, now))
    }

    pub(super) async fn promise(&self, term: Term) -> Result {
        // Voters hear the same request a moment apart, and waiting that out saves a second round.
        let expiry = self.ledger.lock().expiry(&self.topology(), term.primary)?;
        if expiry < Instant::now() + self.timeout / 4 {
            sleep_until(expiry.into()).await;
        }
        self.ledger.lock().promise(&self.topology(), term, Instant::now())?;
        self.cluster().folder.save_promises(|| self.ledger.lock().promises.clone()).await
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::cluster::change::tests::{A, TIMEOUT, cluster, promised};

    const MOMENT: Duration = Duration::from_millis(1);

    #[test]
    fn a_promise_needs_a_whole_timeout_since_the_start_the_roster_and_the_last_grant() {
        let (mut topology, mut ledger) = (cluster(), Ledger::new(Promises::new()));
        let (term, start) = (promised(&topology, A), ledger.started);
        assert!(ledger.promise(&topology, term, start + TIMEOUT - MOMENT).is_err());
        topology.roster_since = Some(start + TIMEOUT);
        assert!(ledger.promise(&topology, term, start + 2 * TIMEOUT - MOMENT).is_err());
        assert_eq!(ledger.grant(term.primary, term.epoch, start + 2 * TIMEOUT), Verdict::Granted);
        assert!(ledger.promise(&topology, term, start + 3 * TIMEOUT - MOMENT).is_err());
        assert_eq!(ledger.promise(&topology, term, start + 3 * TIMEOUT), Ok(()));
    }

    #[test]
    fn a_promise_holds_over_a_restart_and_until_the_next_epoch() {
        let (topology, mut ledger) = (cluster(), Ledger::new(Promises::new()));
        let (term, later) = (promised(&topology, A), ledger.started + TIMEOUT);
        ledger.promise(&topology, term, later).unwrap();
        let mut ledger = Ledger::new(ledger.promises);
        assert_eq!(ledger.grant(term.primary, term.epoch, later), Verdict::Promised);
        assert_eq!(ledger.grant(term.primary, term.epoch + 1, later), Verdict::Granted);
    }
}
