//! The two clocks: a monotonic one for timeouts, and the wall clock for expiry and stream ids.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// Something that sleeps until a time, and must look again when a [`ManualClock`] moves.
pub(crate) trait Sleeper: Send + Sync {
    fn clock_moved(&self);
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Clock {
    #[default]
    System,
    Manual(ManualClock),
}

impl Clock {
    pub(crate) fn now(&self) -> Instant {
        match self {
            Self::System => Instant::now(),
            Self::Manual(clock) => clock.now(),
        }
    }

    pub(crate) fn since_epoch(&self) -> Duration {
        let wall = match self {
            Self::System => SystemTime::now(),
            Self::Manual(clock) => clock.0.lock().wall,
        };
        wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }

    pub(crate) fn unix_millis(&self) -> i64 {
        millis(self.since_epoch())
    }

    pub(crate) fn subscribe(&self, sleeper: Weak<dyn Sleeper>) {
        if let Self::Manual(clock) = self {
            clock.0.lock().sleepers.push(sleeper);
        }
    }
}

/// Whole milliseconds, saturating.
pub(crate) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_secs())
        .unwrap_or(i64::MAX)
        .saturating_mul(1000)
        .saturating_add(duration.subsec_millis().into())
}

/// A clock that moves only when told to, for testing timeouts and expiry without sleeping.
///
/// ```
/// use std::time::Duration;
/// use hotkv_core::{Db, ManualClock};
///
/// let clock = ManualClock::new();
/// let db = Db::builder().clock(clock.clone()).in_memory();
/// db.rpush("jobs", ["stale"])?;
/// db.expire("jobs", Duration::from_secs(60))?;
/// clock.advance(Duration::from_secs(61));
/// assert_eq!(db.llen("jobs")?, 0);
/// # Ok::<(), hotkv_core::Error>(())
/// ```
#[derive(Clone)]
pub struct ManualClock(Arc<Mutex<Hands>>);

struct Hands {
    monotonic: Instant,
    wall: SystemTime,
    sleepers: Vec<Weak<dyn Sleeper>>,
}

impl ManualClock {
    /// A clock stopped at the present time.
    pub fn new() -> Self {
        let (monotonic, wall) = (Instant::now(), SystemTime::now());
        Self(Arc::new(Mutex::new(Hands { monotonic, wall, sleepers: Vec::new() })))
    }

    /// What the monotonic clock shows, to compute a deadline from.
    pub fn now(&self) -> Instant {
        self.0.lock().monotonic
    }

    /// Moves both clocks forward. A step too large for them to represent is ignored.
    pub fn advance(&self, step: Duration) {
        self.adjust(|hands| {
            if let Some(both) = hands.monotonic.checked_add(step).zip(hands.wall.checked_add(step))
            {
                (hands.monotonic, hands.wall) = both;
            }
        });
    }

    /// Makes the wall clock jump, as when an operator sets it. Timeouts are not affected.
    pub fn set_system_time(&self, time: SystemTime) {
        self.adjust(|hands| hands.wall = time);
    }

    fn adjust(&self, change: impl FnOnce(&mut Hands)) {
        let mut hands = self.0.lock();
        change(&mut hands);
        let sleepers: Vec<_> = hands.sleepers.iter().filter_map(Weak::upgrade).collect();
        drop(hands);
        sleepers.iter().for_each(|sleeper| sleeper.clock_moved());
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ManualClock").field(&self.0.lock().wall).finish()
    }
}
