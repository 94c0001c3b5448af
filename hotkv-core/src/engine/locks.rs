//! Two-phase locking over the shards, free of deadlock by one rule: **only the holder of the gate
//! may wait for a shard while it holds another.**
//!
//! Everyone else waits for their first shard only, and merely tries for the rest. So whatever the
//! gate's holder waits for is held by someone who is about to finish, and it can lock more shards
//! at any moment, in any order. That is how a push follows a chain of blocked moves, and how a
//! script reaches keys that it never declared, without locking what they do not touch.

use std::collections::BTreeMap;

use bytes::Bytes;
use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

use super::shard::Shard;
use crate::keyspace::Database;
use crate::sync::{FairGuard, FairMutex};

pub(crate) const SHARDS: usize = if cfg!(hotkv_loom) { 2 } else { 64 };

/// Uses bits of the hash that the tables do not.
#[inline]
pub(crate) fn shard_of(hash: u64) -> usize {
    (hash >> 51) as usize % SHARDS
}

/// A set of shards. It iterates in index order.
#[derive(Clone, Copy)]
pub(crate) struct ShardSet(u64);

impl ShardSet {
    pub(crate) const ALL: Self = Self(u64::MAX >> (64 - SHARDS));

    #[inline]
    pub(crate) fn of(hashes: impl Iterator<Item = u64>) -> Self {
        Self(hashes.fold(0, |set, hash| set | 1 << shard_of(hash)))
    }
}

impl Iterator for ShardSet {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let index = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(index)
    }
}

/// What belongs to no key. The gate guards it.
pub(crate) type Metadata = BTreeMap<Box<str>, Bytes>;

pub(super) struct Shards {
    shards: Box<[CachePadded<FairMutex<Shard>>; SHARDS]>,
    gate: CachePadded<FairMutex<Metadata>>,
}

impl Shards {
    pub(super) fn new(databases: Database) -> Self {
        let shard = |_| CachePadded::new(FairMutex::new(Shard::new(databases)));
        Self { shards: Box::new(std::array::from_fn(shard)), gate: CachePadded::default() }
    }

    /// Locks one shard for bookkeeping that changes no data and serves nobody.
    pub(super) fn lock_alone(&self, index: usize) -> FairGuard<'_, Shard> {
        self.shards[index].lock()
    }
}

/// The locks that one operation holds.
pub(crate) struct Locks<'a> {
    shards: &'a Shards,
    /// Most operations hold only this one. Each comes with its index.
    first: Option<(usize, FairGuard<'a, Shard>)>,
    /// In index order.
    others: SmallVec<[(usize, FairGuard<'a, Shard>); 1]>,
    gate: Option<FairGuard<'a, Metadata>>,
}

impl<'a> Locks<'a> {
    #[inline]
    pub(super) fn none(shards: &'a Shards) -> Self {
        Self { shards, first: None, others: SmallVec::new(), gate: None }
    }

    /// Locks the shards of these keys, and the gate too if serving a waiter of one of them could
    /// lead to another key.
    #[inline(always)]
    pub(super) fn lock(&mut self, hashes: &[u64]) {
        let Some((&hash, others)) = hashes.split_first() else { return };
        let guard = self.shards.shards[shard_of(hash)].lock();
        let is_simple = others.is_empty() && !guard.waiters.leads_elsewhere(hash);
        self.first = Some((shard_of(hash), guard));
        if !is_simple {
            self.lock_rest(hashes);
        }
    }

    #[inline(never)]
    fn lock_rest(&mut self, hashes: &[u64]) {
        let wanted = ShardSet::of(hashes.iter().copied());
        if self.try_rest(wanted, hashes).is_none() {
            // We may not wait while holding anything, so start again from the gate.
            self.unlock();
            self.lock_gate();
            self.extend(wanted);
        }
    }

    fn try_rest(&mut self, wanted: ShardSet, hashes: &[u64]) -> Option<()> {
        for index in wanted.filter(|index| *index != shard_of(hashes[0])) {
            self.others.push((index, self.shards.shards[index].try_lock()?));
        }
        if hashes.iter().any(|&hash| self.held(shard_of(hash)).waiters.leads_elsewhere(hash)) {
            self.gate = Some(self.shards.gate.try_lock()?);
        }
        Some(())
    }

    pub(super) fn lock_gate(&mut self) {
        self.gate = Some(self.shards.gate.lock());
    }

    /// Leaves nothing to drop.
    #[inline(always)]
    pub(super) fn unlock(&mut self) {
        if !self.others.is_empty() || self.gate.is_some() {
            self.unlock_rest();
        }
        if let Some((_, guard)) = self.first.take() {
            drop(guard);
        }
    }

    #[inline(never)]
    fn unlock_rest(&mut self) {
        self.others = SmallVec::new();
        self.gate = None;
    }

    /// A shard, locking it first if need be.
    #[inline(always)]
    pub(crate) fn shard(&mut self, index: usize) -> &mut Shard {
        if self.first.as_ref().is_some_and(|(first, _)| *first == index) {
            return &mut self.first.as_mut().expect("just checked").1;
        }
        self.other_shard(index)
    }

    #[inline(never)]
    fn other_shard(&mut self, index: usize) -> &mut Shard {
        let position = match self.position(index) {
            Ok(position) => position,
            Err(position) => {
                assert!(self.gate.is_some(), "only the gate's holder may lock more shards");
                let held = (index, self.shards.shards[index].lock());
                if self.first.is_none() {
                    return &mut self.first.insert(held).1;
                }
                self.others.insert(position, held);
                position
            }
        };
        &mut self.others[position].1
    }

    /// A shard that is already locked.
    #[inline]
    pub(crate) fn held(&self, index: usize) -> &Shard {
        match &self.first {
            Some((first, guard)) if *first == index => guard,
            _ => &self.others[self.position(index).expect("the shard was locked earlier")].1,
        }
    }

    fn position(&self, index: usize) -> Result<usize, usize> {
        self.others.binary_search_by_key(&index, |(held, _)| *held)
    }

    pub(crate) fn extend(&mut self, shards: ShardSet) {
        shards.for_each(|index| _ = self.shard(index));
    }

    /// The locked shards, in no order.
    #[inline]
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.first.iter_mut().chain(&mut self.others).map(|(_, guard)| &mut **guard)
    }

    pub(super) fn metadata(&mut self) -> &mut Metadata {
        self.gate.as_mut().expect("metadata is used under the gate")
    }
}
