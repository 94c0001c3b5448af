//! Two-phase locking over the shards, free of deadlock by one rule: **only the holder of the gate
//! may wait for a shard while it holds another.**
//!
//! Everyone else waits for their first shard only, and merely tries for the rest. So whatever the
//! gate's holder waits for is held by someone who is about to finish, and it can lock more shards
//! at any moment, in any order. That is how a push follows a chain of blocked moves, and how a
//! script reaches keys that it never declared, without locking what they do not touch.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::shard::Shard;
use crate::bits::Bits;
use crate::keyspace::Database;
use crate::sync::{Held, MutexSet};

pub(crate) const SHARDS: usize = if cfg!(hotkv_loom) { 2 } else { 64 };
const HELD: &str = "the shard was locked earlier";

/// Uses bits of the hash that the tables do not.
#[inline]
pub(crate) fn shard_of(hash: u64) -> usize {
    (hash >> 51) as usize % SHARDS
}

/// A set of shards.
pub(crate) type ShardSet = Bits;

impl ShardSet {
    pub(crate) const ALL: Self = Self(u64::MAX >> (64 - SHARDS));

    #[inline]
    pub(crate) fn of(hashes: impl Iterator<Item = u64>) -> Self {
        Self(hashes.fold(0, |set, hash| set | 1 << shard_of(hash)))
    }
}

/// What belongs to no key. The gate guards it.
pub(crate) type Metadata = BTreeMap<Box<str>, Bytes>;

pub(super) struct Shards {
    shards: MutexSet<Shard, SHARDS>,
    gate: MutexSet<Metadata, 1>,
}

impl Shards {
    pub(super) fn new(databases: Database) -> Self {
        Self { shards: MutexSet::new(|| Shard::new(databases)), gate: MutexSet::new(Metadata::new) }
    }

    /// Locks one shard for bookkeeping that changes no data and serves nobody.
    pub(super) fn with_one<R>(&self, index: usize, work: impl FnOnce(&mut Shard) -> R) -> R {
        let mut held = self.shards.guard();
        held.lock(index);
        work(held.get_mut(index).expect(HELD))
    }

    pub(super) fn try_each(&self, wanted: ShardSet) -> Held<'_, Shard, SHARDS> {
        let mut held = self.shards.guard();
        wanted.for_each(|index| _ = held.try_lock(index));
        held
    }
}

/// The locks that one operation holds.
pub(crate) struct Locks<'a> {
    shards: Held<'a, Shard, SHARDS>,
    gate: Held<'a, Metadata, 1>,
}

impl<'a> Locks<'a> {
    #[inline(always)]
    pub(super) fn none(all: &'a Shards) -> Self {
        Self { shards: all.shards.guard(), gate: all.gate.guard() }
    }

    /// Locks the shards of these keys, and the gate too if serving a waiter of one of them could
    /// lead to another key.
    #[inline(always)]
    pub(super) fn lock(&mut self, hashes: &[u64]) {
        let Some((&hash, others)) = hashes.split_first() else { return };
        self.shards.lock(shard_of(hash));
        if !others.is_empty() || self.leads_elsewhere(hash) {
            self.lock_rest(hashes);
        }
    }

    #[inline(always)]
    fn leads_elsewhere(&self, hash: u64) -> bool {
        self.held(shard_of(hash)).waiters.leads_elsewhere(hash)
    }

    #[inline(never)]
    fn lock_rest(&mut self, hashes: &[u64]) {
        let mut wanted = hashes.iter().map(|&hash| shard_of(hash));
        let has_all = wanted.all(|index| self.shards.holds(index) || self.shards.try_lock(index))
            && (!hashes.iter().any(|&hash| self.leads_elsewhere(hash)) || self.gate.try_lock(0));
        if !has_all {
            // We may not wait while holding anything, so start again from the gate.
            self.unlock();
            self.lock_gate();
            self.extend(ShardSet::of(hashes.iter().copied()));
        }
    }

    pub(super) fn lock_gate(&mut self) {
        self.gate.lock(0);
    }

    #[inline(always)]
    pub(super) fn unlock(&mut self) {
        self.shards.unlock();
        if self.gate.holds(0) {
            self.unlock_gate();
        }
    }

    #[inline(never)]
    fn unlock_gate(&mut self) {
        self.gate.unlock();
    }

    /// A shard, locking it first if need be.
    #[inline(always)]
    pub(crate) fn shard(&mut self, index: usize) -> &mut Shard {
        if !self.shards.holds(index) {
            return self.reach(index);
        }
        self.shards.get_mut(index).expect(HELD)
    }

    #[cold]
    fn reach(&mut self, index: usize) -> &mut Shard {
        assert!(self.gate.holds(0), "only the gate's holder may lock more shards");
        self.shards.lock(index);
        self.shards.get_mut(index).expect(HELD)
    }

    /// A shard that is already locked.
    #[inline(always)]
    pub(crate) fn held(&self, index: usize) -> &Shard {
        self.shards.get(index).expect(HELD)
    }

    pub(crate) fn extend(&mut self, shards: ShardSet) {
        shards.for_each(|index| _ = self.shard(index));
    }

    /// The locked shards, in index order.
    #[inline]
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.shards.iter_mut()
    }

    pub(super) fn metadata(&mut self) -> &mut Metadata {
        self.gate.get_mut(0).expect("metadata is used under the gate")
    }
}
