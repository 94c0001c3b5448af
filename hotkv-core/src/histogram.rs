//! Counting durations by their size.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The upper bound of each bucket but the last, in microseconds: from 10 µs to five minutes.
const BOUNDS: [u64; 16] = {
    let mut bounds = [10, 30, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    let mut index = 2;
    while index < bounds.len() {
        bounds[index] = bounds[index - 2] * 10;
        index += 1;
    }
    bounds
};
const BUCKETS: usize = BOUNDS.len() + 1;

/// How long something took, each time since the database was opened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; BUCKETS],
    total_micros: u64,
}

impl Histogram {
    /// How many times it happened.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The sum of the durations, each in whole microseconds.
    pub fn total(&self) -> Duration {
        Duration::from_micros(self.total_micros)
    }

    /// Rising bounds, each with the number of durations up to it and above the one before. Those
    /// above the last bound are only in [`count`](Self::count).
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        BOUNDS.into_iter().map(Duration::from_micros).zip(self.counts)
    }

    pub(crate) fn add(&mut self, meter: &Meter) {
        for (sum, count) in self.counts.iter_mut().zip(&meter.counts) {
            *sum += count.load(Relaxed);
        }
        self.total_micros = self.total_micros.wrapping_add(meter.total_micros.load(Relaxed));
    }
}

/// The live form of a [`Histogram`], which any thread can add to without a lock.
#[derive(Default)]
pub(crate) struct Meter {
    counts: [AtomicU64; BUCKETS],
    total_micros: AtomicU64,
}

impl Meter {
    pub(crate) fn record(&self, duration: Duration) {
        let micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX);
        let bucket = BOUNDS.iter().take_while(|&&bound| bound < micros).count();
        self.counts[bucket].fetch_add(1, Relaxed);
        self.total_micros.fetch_add(micros, Relaxed);
    }
}
