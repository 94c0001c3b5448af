//! The writer's side of a wait: handing data to those in line before anyone else can see it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::registry::Place;
use super::waiter::{Offer, Pending};
use crate::Error;
use crate::engine::{Locked, shard_of};
use crate::journal::Stamp;
use crate::keyspace::{Key, OwnedKey};

/// What an operation owes to waiters.
#[derive(Default)]
pub(crate) struct Agenda {
    /// The shard and slot of each key to serve, in the order in which they became ready.
    ready: SmallVec<[(usize, usize); 2]>,
    /// Waits that have ended, to be woken after the unlock.
    ended: SmallVec<[Arc<dyn Pending>; 2]>,
    /// The keys that the waiter being served must leave to those ahead of it.
    promised: Vec<OwnedKey>,
}

impl Agenda {
    pub(crate) fn add_ready(&mut self, shard: usize, slot: usize) {
        self.ready.push((shard, slot));
    }

    pub(super) fn add_ended(&mut self, waiter: Arc<dyn Pending>) {
        self.ended.push(waiter);
    }

    pub(crate) fn has_promised(&self, key: &Key<'_>) -> bool {
        self.promised.iter().any(|promised| promised.key() == *key)
    }

    pub(crate) fn release(self, stamp: Stamp) {
        self.ended.into_iter().for_each(|waiter| waiter.release(stamp));
    }
}

impl Locked<'_> {
    /// A served move makes its destination ready in turn, so chains run here, without recursion.
    pub(crate) fn serve_waiters(&mut self) {
        let mut next = 0;
        while let Some(&(shard, slot)) = self.agenda().ready.get(next) {
            self.serve_key(shard, slot);
            next += 1;
        }
        self.agenda().ready.clear();
    }

    /// Does now what the sweeper is about to do for these keys, so that a newcomer cannot take
    /// what has just come due from under those in line.
    pub(super) fn serve_overdue(&mut self, keys: &[OwnedKey]) {
        keys.iter().for_each(|key| self.mark_ready_if_due(key.key()));
        if self.has_agenda() {
            self.serve_waiters();
        }
    }

    fn mark_ready_if_due(&mut self, key: Key<'_>) {
        let now = self.now();
        if let Some(slot) = self.shard(key).waiters.mark_ready_if_due(key, now) {
            self.agenda().add_ready(shard_of(key.hash), slot);
        }
    }

    /// Goes down all the lines of a key together, in order of arrival.
    fn serve_key(&mut self, shard: usize, slot: usize) {
        let Some((name, mut pass)) = self.locks.shard(shard).waiters.begin_pass(slot) else {
            return;
        };
        let key = name.key();
        while let Some(place) = pass.pop() {
            let key_type = self.entry(key).map(|entry| entry.value.key_type());
            let Some(turn) = self.locks.held(shard).waiters.turn(place, key_type) else { continue };
            if let Some(reach) = turn.reach {
                // Before the waiter's own lock, which nobody may hold while waiting for a shard.
                self.locks.extend(reach);
            }
            match turn.waiter.offer(self, key) {
                Offer::Declined if turn.speaks_for_line => continue,
                Offer::Declined | Offer::Accepted => {}
                Offer::Gone => self.locks.shard(shard).waiters.leave(place),
            }
            if let Some(next) = turn.next {
                pass.push(next);
            }
        }
    }

    /// Runs the attempt of the waiter at `places`. One step can fill several of its keys, and its
    /// turn on one gives it no right to another on which someone has waited longer.
    pub(super) fn in_turn<T>(
        &mut self,
        places: &[(usize, Place)],
        attempt: impl FnOnce(&mut Self) -> T,
    ) -> T {
        for &(shard, place) in places {
            // Time fills keys too, and the sweeper may not have reached this one yet.
            if let Some(key) = self.locks.held(shard).waiters.timed_key_behind_rival(place).cloned()
            {
                self.mark_ready_if_due(key.key());
            }
            if let Some(key) = self.locks.held(shard).waiters.promised_key(place).cloned() {
                self.agenda().promised.push(key);
            }
        }
        let outcome = attempt(self);
        self.agenda().promised.clear();
        outcome
    }

    /// Has the lines of `key` attempted again at the Unix millisecond `at`.
    pub(super) fn retry_at(&mut self, key: Key<'_>, at: i64) {
        self.shard(key).waiters.bring_due(key, at);
        self.book_sweep(shard_of(key.hash), at);
    }

    /// Ends with `error` every wait on a key that `chosen` accepts, and puts back the pops from
    /// such keys that nobody has collected. Needs the gate.
    pub(crate) fn end_waits(&mut self, error: &Error, chosen: impl Fn(Key<'_>) -> bool) {
        let waiting: Vec<_> =
            self.all_shards().flat_map(|shard| shard.waiters.waiters_on(&chosen)).collect();
        let holders: Vec<_> = self.all_shards().flat_map(|shard| shard.waiters.holders()).collect();
        for waiter in waiting.into_iter().chain(holders) {
            waiter.revoke(self, error, &chosen);
        }
    }
}
