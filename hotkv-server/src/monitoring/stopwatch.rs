//! Finding the slow commands of a batch without reading the precise clock for each.
//!
//! The kernel's coarse clock is far cheaper to read, and moves once a tick. A command that takes
//! a tick or more must see it move, and only then is the precise clock read. That first reading
//! also covers the commands before it in the batch, which took less than a tick between them. From
//! then on the batch is not a quick one, and each command is timed by itself.

use std::time::{Duration, Instant};

pub(crate) struct Stopwatch {
    /// The last reading of the precise clock.
    mark: Instant,
    /// What the coarse clock showed then. `None` while every command is timed.
    tick: Option<coarse::Tick>,
    resolution: Duration,
}

impl Stopwatch {
    pub(crate) fn new() -> Self {
        Self { mark: Instant::now(), tick: None, resolution: coarse::resolution() }
    }

    /// Begins a batch in which no command that takes `threshold` or longer may be missed.
    #[inline]
    pub(crate) fn start(&mut self, now: Instant, threshold: Duration) {
        self.mark = now;
        // Twice, since a tick can come late.
        self.tick = (threshold / 2 >= self.resolution).then(coarse::now);
    }

    /// Ends a command, and says how long it took unless it was certainly quick.
    #[inline]
    pub(super) fn lap(&mut self) -> Option<Duration> {
        if self.tick.is_some_and(|tick| tick == coarse::now()) {
            return None;
        }
        Some(self.read())
    }

    #[cold]
    fn read(&mut self) -> Duration {
        let now = Instant::now();
        self.tick = None;
        now - std::mem::replace(&mut self.mark, now)
    }
}

#[cfg(target_os = "linux")]
mod coarse {
    use std::sync::LazyLock;

    pub(super) use rustix::time::Timespec as Tick;
    use rustix::time::{ClockId::MonotonicCoarse, clock_getres, clock_gettime};

    use super::Duration;

    #[inline]
    pub(super) fn now() -> Tick {
        clock_gettime(MonotonicCoarse)
    }

    pub(super) fn resolution() -> Duration {
        static RESOLUTION: LazyLock<Duration> =
            LazyLock::new(|| clock_getres(MonotonicCoarse).try_into().unwrap_or(Duration::MAX));
        *RESOLUTION
    }
}

/// With no coarse clock, every command is timed.
#[cfg(not(target_os = "linux"))]
mod coarse {
    use super::Duration;

    #[derive(Clone, Copy, PartialEq)]
    pub(super) struct Tick;

    pub(super) fn now() -> Tick {
        Tick
    }

    pub(super) fn resolution() -> Duration {
        Duration::MAX
    }
}
