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

    /// Locks the shards of these keys, and the gate too if serving a waiter of one of them could
    /// lead to another key.
    #[inline]
    pub(super) fn lock(&self, hashes: impl Iterator<Item = u64> + Clone) -> Locks<'_> {
        let wanted = ShardSet::of(hashes.clone());
        let mut locks = Locks { shards: self, held: SmallVec::new(), gate: None };
        for index in wanted {
            let shard = &self.shards[index];
            let guard = if locks.held.is_empty() { Some(shard.lock()) } else { shard.try_lock() };
            match guard {
                Some(guard) => locks.held.push((index, guard)),
                None => return locks.start_over(wanted),
            }
        }
        if hashes.into_iter().any(|hash| locks.held(shard_of(hash)).waiters.leads_elsewhere(hash)) {
            locks.gate = self.gate.try_lock();
            if locks.gate.is_none() {
                return locks.start_over(wanted);
            }
        }
        locks
    }

    pub(super) fn lock_gate(&self) -> Locks<'_> {
        Locks { shards: self, held: SmallVec::new(), gate: Some(self.gate.lock()) }
    }

    /// Locks one shard for bookkeeping that changes no data and serves nobody.
    pub(super) fn lock_alone(&self, index: usize) -> FairGuard<'_, Shard> {
        self.shards[index].lock()
    }
}

/// The locks that one operation holds.
pub(crate) struct Locks<'a> {
    shards: &'a Shards,
    /// In index order.
    held: SmallVec<[(usize, FairGuard<'a, Shard>); 2]>,
    gate: Option<FairGuard<'a, Metadata>>,
}

impl Locks<'_> {
    /// Lets go of everything, since we may not wait while holding it, and queues at the gate.
    #[cold]
    fn start_over(self, wanted: ShardSet) -> Self {
        let shards = self.shards;
        drop(self);
        let mut locks = shards.lock_gate();
        locks.extend(wanted);
        locks
    }

    #[inline]
    fn position(&self, index: usize) -> Result<usize, usize> {
        match self.held.first() {
            Some((first, _)) if *first == index => Ok(0),
            _ => self.held.binary_search_by_key(&index, |(held, _)| *held),
        }
    }

    /// A shard, locking it first if need be.
    #[inline]
    pub(crate) fn shard(&mut self, index: usize) -> &mut Shard {
        let position = self.position(index).unwrap_or_else(|position| self.add(position, index));
        &mut self.held[position].1
    }

    /// A shard that is already locked.
    #[inline]
    pub(crate) fn held(&self, index: usize) -> &Shard {
        &self.held[self.position(index).expect("the shard was locked earlier")].1
    }

    pub(crate) fn extend(&mut self, shards: ShardSet) {
        shards.for_each(|index| _ = self.shard(index));
    }

    #[inline(never)]
    fn add(&mut self, position: usize, index: usize) -> usize {
        assert!(self.gate.is_some(), "only the gate's holder may lock more shards");
        self.held.insert(position, (index, self.shards.shards[index].lock()));
        position
    }

    #[inline]
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.held.iter_mut().map(|(_, guard)| &mut **guard)
    }

    pub(super) fn metadata(&mut self) -> &mut Metadata {
        self.gate.as_mut().expect("metadata is used under the gate")
    }
}
