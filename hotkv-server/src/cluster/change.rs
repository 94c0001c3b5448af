//! The changes that Raft commits, and what each does to the topology.
//!
//! A change may be committed twice, or long after it was proposed. So each is harmless to repeat,
//! or names the epoch or move that it is meant for. One that is refused changes nothing.

use std::ops::Range;
use std::time::Duration;

use hotkv_core::slot::{self, Slot};
use serde::{Deserialize, Serialize};

use super::fault::{Result, refuse};
use super::id::Id;
use super::topology::{Card, Member, Move, Role, Topology};

const FORGOTTEN_KEPT: usize = 32;
/// The most that `cluster-node-timeout` can be. Every voter adds a member's timeout to its clock.
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Change {
    /// A node enters as the primary of a new shard.
    Join {
        node: Id,
        card: Card,
        slots: Vec<Range<Slot>>,
    },
    Announce {
        node: Id,
        card: Card,
    },
    Forget {
        node: Id,
    },
    /// Forgets a primary whose lease has ended, and leaves its slots without an owner.
    Expel(Term),
    AddSlots {
        node: Id,
        slots: Vec<Range<Slot>>,
    },
    DropSlots {
        term: Term,
        slots: Vec<Range<Slot>>,
    },
    Replicate {
        node: Id,
        primary: Id,
    },
    /// Ends a term. The successor, as it was in `run`, is the primary or one of its replicas.
    Promote {
        term: Term,
        successor: Id,
        run: u64,
    },
    /// Ends a term in favour of the same process, which voids the promises and plans against it.
    Renew(Term),
    /// No replica could take over from a primary whose lease has ended.
    Abandon(Term),
    Health {
        node: Id,
        is_failed: bool,
    },
    BeginMove {
        slot: Slot,
        from: Id,
        to: Id,
    },
    FinishMove {
        slot: Slot,
        number: u64,
    },
    CancelMove {
        slot: Slot,
        number: u64,
    },
}

/// A primary in one epoch, and the grounds for ending it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Term {
    pub(super) primary: Id,
    pub(super) epoch: u64,
    /// The roster of which a quorum has promised not to renew its lease, or `None` if the primary
    /// itself is asking.
    pub(super) promised_by: Option<u64>,
}

impl Topology {
    pub(super) fn term(&self, primary: Id) -> Result<Term> {
        Ok(Term { primary, epoch: self.primary(primary)?.epoch, promised_by: None })
    }

    pub(super) fn apply(&mut self, change: Change) -> Result {
        match change {
            Change::Join { card, .. } | Change::Announce { card, .. }
                if card.timeout > MAX_TIMEOUT =>
            {
                return refuse("The node's timeout is not valid");
            }
            Change::Join { node, card, slots } => self.join(node, card, slots)?,
            Change::Announce { node, card } => self.announce(node, card)?,
            Change::Forget { node } if self.forgotten.contains(&node) => {}
            Change::Forget { node } if self.has_slots(node) => {
                return refuse(format!("Node {node} still serves slots"));
            }
            Change::Forget { node } => self.forget(node)?,
            Change::Expel(term) => self.check(term).and_then(|()| self.forget(term.primary))?,
            Change::AddSlots { node, slots } => {
                self.primary(node)?;
                self.assign(node, slots)?;
            }
            Change::DropSlots { term, slots } => self.drop_slots(term, slots)?,
            Change::Replicate { node, primary } => self.replicate(node, primary)?,
            Change::Promote { term, successor, run } => self.promote(term, successor, run)?,
            Change::Renew(term) => {
                self.check(term)?;
                self.begin_epoch(term.primary, |member| member.is_failed = false);
            }
            Change::Abandon(term) => {
                self.check(term)?;
                self.edit(term.primary, |member| member.is_failed = true);
            }
            Change::Health { node, is_failed } => self.edit(node, |it| it.is_failed = is_failed),
            Change::BeginMove { slot, from, to } => self.begin_move(slot, from, to)?,
            Change::FinishMove { slot, number } => match self.end_move(slot, number) {
                Some(moved) => self.owners.insert(slot..slot + 1, moved.to),
                None => return refuse(format!("The move of slot {slot} was cancelled")),
            },
            Change::CancelMove { slot, number } => _ = self.end_move(slot, number),
        }
        Ok(())
    }

    fn join(&mut self, node: Id, card: Card, slots: Vec<Range<Slot>>) -> Result {
        if self.forgotten.contains(&node) {
            return refuse("A forgotten node needs CLUSTER RESET before it can join again");
        }
        self.assign(node, slots)?;
        if !self.members.contains_key(&node) {
            let role = Role::Primary { run: card.run };
            self.epoch += 1;
            let member = Member { card, shard: node, role, epoch: self.epoch, is_failed: false };
            self.members.insert(node, member);
        }
        Ok(())
    }

    fn announce(&mut self, node: Id, card: Card) -> Result {
        let known = self.member(node)?.card.run;
        if card.run > known {
            self.cancel_moves(node);
        }
        if card.run >= known {
            self.edit(node, |member| member.card = card);
        }
        Ok(())
    }

    fn forget(&mut self, node: Id) -> Result {
        self.member(node)?;
        self.check_no_replicas(node)?;
        Vec::from_iter(self.slots_of(node)).into_iter().for_each(|slots| self.owners.remove(slots));
        self.cancel_moves(node);
        self.members.remove(&node);
        self.forgotten.truncate(FORGOTTEN_KEPT - 1);
        self.forgotten.push_front(node);
        Ok(())
    }

    fn assign(&mut self, node: Id, slots: Vec<Range<Slot>>) -> Result {
        if let Some(slot) = self.first_of_another(node, &slots)? {
            return refuse(format!("Slot {slot} is already busy"));
        }
        slots.into_iter().for_each(|slots| self.owners.insert(slots, node));
        Ok(())
    }

    fn drop_slots(&mut self, term: Term, slots: Vec<Range<Slot>>) -> Result {
        self.check(term)?;
        if let Some(slot) = self.first_of_another(term.primary, &slots)? {
            return refuse(format!("Slot {slot} can be deleted only on its owner"));
        }
        slots.into_iter().for_each(|slots| self.owners.remove(slots));
        self.begin_epoch(term.primary, |_| {});
        Ok(())
    }

    /// The first of these slots that a node other than `node` owns.
    fn first_of_another(&self, node: Id, slots: &[Range<Slot>]) -> Result<Option<Slot>> {
        if slots.iter().any(|slots| slots.is_empty() || slots.end > slot::COUNT) {
            return refuse("Invalid or out of range slot");
        }
        Ok(slots.iter().find_map(|slots| {
            let (taken, _) = self.owners.overlapping(slots).find(|(_, owner)| **owner != node)?;
            Some(taken.start.max(slots.start))
        }))
    }

    fn replicate(&mut self, node: Id, primary: Id) -> Result {
        let (member, chosen) = (self.member(node)?, self.member(primary)?);
        if node == primary {
            return refuse("Can't replicate myself");
        }
        if !chosen.is_primary() {
            return refuse("I can only replicate a master, not a replica.");
        }
        if self.has_slots(node) || self.is_moving(node) {
            return refuse("To set a master the node must be empty and without assigned slots.");
        }
        self.check_no_replicas(node)?;
        if member.primary() != Some(primary) {
            let (shard, role) = (chosen.shard, Role::Replica { of: primary });
            self.begin_epoch(node, |member| (member.shard, member.role) = (shard, role));
        }
        Ok(())
    }

    fn promote(&mut self, term: Term, successor: Id, run: u64) -> Result {
        self.check(term)?;
        let chosen = self.member(successor)?;
        if chosen.primary().unwrap_or(successor) != term.primary || chosen.card.run != run {
            return refuse("The successor has changed since it was chosen");
        }
        let shard = chosen.shard;
        for member in self.members.values_mut().filter(|member| member.shard == shard) {
            member.role = Role::Replica { of: successor };
        }
        for slots in Vec::from_iter(self.slots_of(term.primary)) {
            self.owners.insert(slots, successor);
        }
        self.begin_epoch(term.primary, |member| member.is_failed = term.promised_by.is_some());
        self.begin_epoch(successor, |it| (it.role, it.is_failed) = (Role::Primary { run }, false));
        Ok(())
    }

    fn begin_move(&mut self, slot: Slot, from: Id, to: Id) -> Result {
        if self.owner(slot) != Some(from) {
            return refuse(format!("I'm not the owner of hash slot {slot}"));
        }
        if from == to {
            return refuse(format!("I'm already the owner of hash slot {slot}"));
        }
        if !self.primary(to)?.is_in_office() {
            return refuse(format!("Node {to} has restarted and is not serving yet"));
        }
        if self.moves.get(&slot).is_none_or(|moving| moving.to != to) {
            self.epoch += 1;
            self.moves.insert(slot, Move { number: self.epoch, from, to });
        }
        Ok(())
    }

    fn end_move(&mut self, slot: Slot, number: u64) -> Option<Move> {
        self.moves.get(&slot).filter(|moving| moving.number == number)?;
        self.moves.remove(&slot)
    }

    /// A node that has restarted or been replaced no longer knows what it sent or received.
    fn cancel_moves(&mut self, node: Id) {
        self.moves.retain(|_, moving| moving.from != node && moving.to != node);
    }

    fn check(&self, term: Term) -> Result {
        let is_same_roster = term.promised_by.is_none_or(|roster| roster == self.roster.version);
        if self.primary(term.primary)?.epoch != term.epoch || !is_same_roster {
            return refuse("The cluster has changed in the meantime");
        }
        Ok(())
    }

    fn check_no_replicas(&self, node: Id) -> Result {
        match self.replicas_of(node).next() {
            Some((replica, _)) => refuse(format!("Node {node} still has the replica {replica}")),
            None => Ok(()),
        }
    }

    fn primary(&self, id: Id) -> Result<&Member> {
        match self.member(id)? {
            member if member.is_primary() => Ok(member),
            _ => refuse(format!("Node {id} is not a master")),
        }
    }

    fn begin_epoch(&mut self, node: Id, edit: impl FnOnce(&mut Member)) {
        self.cancel_moves(node);
        self.epoch += 1;
        if let Some(member) = self.members.get_mut(&node) {
            member.epoch = self.epoch;
            edit(member);
        }
    }

    fn edit(&mut self, node: Id, edit: impl FnOnce(&mut Member)) {
        self.members.get_mut(&node).map(edit);
    }
}

#[cfg(test)]
pub(super) mod tests;
