//! Holds a sync back for a moment while the writers that the last one served are on their way.
//!
//! Writers who wait for each result come back just after the next sync has begun. They settle into
//! two groups that take turns, and every write takes the time of two syncs. That is ideal if a
//! group needs about as long as a sync to come back. On a slower disk, it is better to wait for it.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

const LONGEST_WAIT: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Crowd {
    state: Mutex<State>,
    all_back: Condvar,
}

#[derive(Default)]
struct State {
    /// How many have asked for a sync since the last one began.
    present: usize,
    /// How many of those whom the last sync served have not asked again.
    away: usize,
    /// When the last sync ended, and how long it is worth waiting from then.
    last_sync: Option<(Instant, Duration)>,
    /// How long the last sync took.
    last_duration: Option<Duration>,
    /// Whether the writers have lately come back soon enough to be waited for.
    is_prompt: bool,
}

impl Crowd {
    pub(super) fn arrive(&self) {
        let mut state = self.state.lock();
        state.arrive(Instant::now());
        if state.away == 0 {
            self.all_back.notify_all();
        }
    }

    /// Blocks until all are back, if that is likely to be soon.
    pub(super) fn gather(&self) {
        let mut state = self.state.lock();
        if let Some(deadline) = state.deadline() {
            self.all_back.wait_while_until(&mut state, |state| state.away > 0, deadline);
        }
    }

    /// Runs a sync for those who are present.
    pub(super) fn serve<R>(&self, sync: impl FnOnce() -> R) -> R {
        let served = std::mem::take(&mut self.state.lock().present);
        let start = Instant::now();
        let result = sync();
        self.state.lock().end_sync(served, start, Instant::now());
        result
    }
}

impl State {
    fn arrive(&mut self, now: Instant) {
        if let (1, Some((end, patience))) = (self.away, self.last_sync) {
            // Waiting merges the two groups, so to begin with each must take half as long.
            self.is_prompt = now < end + if self.is_prompt { patience } else { patience / 2 };
        }
        self.present += 1;
        self.away = self.away.saturating_sub(1);
    }

    fn deadline(&self) -> Option<Instant> {
        let (end, patience) = self.last_sync?;
        (self.is_prompt && self.away > 0).then_some(end + patience)
    }

    fn end_sync(&mut self, served: usize, start: Instant, end: Instant) {
        self.is_prompt &= self.away == 0;
        self.away = served;
        // One slow sync does not make a slow disk.
        let usual = self.last_duration.replace(end - start).unwrap_or(end - start).min(end - start);
        self.last_sync = Some((end, LONGEST_WAIT.min(usual / 2)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each sync of a millisecond, whether the first writer to come back is kept waiting.
    fn waits(writers: usize, micros_to_return: &[u64]) -> Vec<bool> {
        let (mut state, start) = (State::default(), Instant::now());
        let end = start + Duration::from_millis(1);
        let round = |&micros: &u64| {
            let back = end + Duration::from_micros(micros);
            state.end_sync(writers, start, end);
            state.arrive(back);
            let waits = state.deadline().is_some();
            (1..writers).for_each(|_| state.arrive(back));
            assert_eq!(state.deadline(), None, "all are back");
            waits
        };
        micros_to_return.iter().map(round).collect()
    }

    #[test]
    fn writers_are_waited_for_only_while_they_come_back_soon() {
        assert_eq!(waits(4, &[100, 400, 600, 400, 400]), [false, true, true, false, false]);
    }

    #[test]
    fn a_lone_writer_never_waits() {
        assert_eq!(waits(1, &[10, 10, 10]), [false; 3]);
    }
}
