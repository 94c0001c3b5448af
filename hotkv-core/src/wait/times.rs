//! How long waits stand in line. One that finds data at once never comes here.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crossbeam_utils::CachePadded;

use crate::Result;
use crate::engine::{Engine, SHARDS};
use crate::histogram::{Histogram, Meter};

/// When a wait joined a line, and on which shard.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) at: Instant,
    pub(super) shard: usize,
}

impl Arrival {
    /// Counts the wait, whose owner is taking `outcome`.
    pub(super) fn conclude<T>(self, engine: &Engine, outcome: &Result<Option<T>>) {
        let meters = &engine.wait_times.0[self.shard];
        match outcome {
            Ok(Some(_)) => meters.served.record(engine.clock.now().duration_since(self.at)),
            Ok(None) => _ = meters.timed_out.fetch_add(1, Relaxed),
            Err(_) => {}
        }
    }
}

/// Kept apart by shard, so that the workers of different queues share no cache line.
pub(crate) struct WaitTimes(Box<[CachePadded<Meters>]>);

#[derive(Default)]
struct Meters {
    served: Meter,
    timed_out: AtomicU64,
}

impl WaitTimes {
    pub(crate) fn new() -> Self {
        Self((0..SHARDS).map(|_| CachePadded::default()).collect())
    }

    pub(crate) fn served(&self) -> Histogram {
        let mut served = Histogram::default();
        self.0.iter().for_each(|meters| served.add(&meters.served));
        served
    }

    pub(crate) fn timed_out(&self) -> u64 {
        self.0.iter().map(|meters| meters.timed_out.load(Relaxed)).sum()
    }
}
