use std::time::Duration;

use super::*;
use crate::outgoing::Address;

pub(in crate::cluster) const TIMEOUT: Duration = Duration::from_secs(2);
/// The primaries of [`cluster`], and the first one's replica.
pub(in crate::cluster) const A: u64 = 1;
const B: u64 = 2;
const REPLICA: u64 = 3;

pub(in crate::cluster) fn card(run: u64) -> Card {
    Card { address: Address::default(), timeout: TIMEOUT, run }
}

#[track_caller]
pub(in crate::cluster) fn apply(topology: &mut Topology, change: Change) {
    topology.apply(change).unwrap();
}

pub(in crate::cluster) fn promised(topology: &Topology, primary: u64) -> Term {
    Term { promised_by: Some(topology.roster.version), ..topology.term(primary.into()).unwrap() }
}

pub(in crate::cluster) fn cluster() -> Topology {
    let mut topology = Topology::default();
    for (node, slots) in [(A, Some(0..100)), (B, Some(100..slot::COUNT)), (REPLICA, None)] {
        let slots = Vec::from_iter(slots);
        apply(&mut topology, Change::Join { node: node.into(), card: card(1), slots });
    }
    apply(&mut topology, Change::Replicate { node: REPLICA.into(), primary: A.into() });
    topology
}

fn promotion(term: Term) -> Change {
    Change::Promote { term, successor: REPLICA.into(), run: 1 }
}

#[test]
fn of_a_promotion_and_a_renewal_of_one_term_only_the_first_counts() {
    let term = promised(&cluster(), A);
    for (first, second, owner) in
        [(promotion(term), Change::Renew(term), REPLICA), (Change::Renew(term), promotion(term), A)]
    {
        let mut topology = cluster();
        apply(&mut topology, first);
        assert!(topology.apply(second).is_err());
        assert_eq!(topology.owner(0), Some(owner.into()));
    }
}

#[test]
fn a_promotion_lapses_with_its_roster_and_with_the_successors_run() {
    let (mut topology, term) = (cluster(), promised(&cluster(), A));
    topology.roster.version += 1;
    assert!(topology.apply(promotion(term)).is_err());
    let mut topology = cluster();
    apply(&mut topology, Change::Announce { node: REPLICA.into(), card: card(2) });
    apply(&mut topology, Change::Announce { node: REPLICA.into(), card: card(1) });
    assert!(topology.apply(promotion(term)).is_err());
}

#[test]
fn a_move_cannot_finish_once_either_side_has_restarted_or_been_replaced() {
    let restart = |node: u64| Change::Announce { node: node.into(), card: card(2) };
    let renewal = Change::Renew(promised(&cluster(), B));
    for event in [restart(A), restart(B), promotion(promised(&cluster(), A)), renewal] {
        let mut topology = cluster();
        apply(&mut topology, Change::BeginMove { slot: 7, from: A.into(), to: B.into() });
        let number = topology.moves[&7].number;
        apply(&mut topology, event);
        assert!(topology.apply(Change::FinishMove { slot: 7, number }).is_err());
        assert_eq!(topology.owner(7), topology.owner(0));
    }
}

#[test]
fn a_refused_change_leaves_no_trace() {
    let (a, b, stranger) = (A.into(), B.into(), 9.into());
    let endless = Card { timeout: Duration::MAX, ..card(2) };
    for change in [
        Change::Join { node: stranger, card: endless.clone(), slots: Vec::new() },
        Change::Announce { node: a, card: endless },
        Change::Join { node: stranger, card: card(1), slots: vec![5..6, 200..201] },
        Change::AddSlots { node: a, slots: vec![1..2, 16384..16385] },
        Change::AddSlots { node: REPLICA.into(), slots: Vec::new() },
        Change::Replicate { node: b, primary: a },
        Change::Forget { node: b },
        Change::Expel(promised(&cluster(), A)),
        Change::BeginMove { slot: 7, from: b, to: a },
    ] {
        let mut topology = cluster();
        assert!(topology.apply(change.clone()).is_err(), "{change:?}");
        assert_eq!(format!("{topology:?}"), format!("{:?}", cluster()));
    }
}
