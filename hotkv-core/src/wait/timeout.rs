use std::time::{Duration, Instant};

/// How long to wait. A wait never times out early.
///
/// A `Duration` or an `Instant` converts into it. As in Redis, **`Duration::ZERO` waits forever**,
/// so pass a deadline itself rather than the time that remains until it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    /// Wait as long as it takes.
    Never,
    /// Take what is there, and do not wait.
    Now,
    /// Wait this long from the moment of joining the line. Here zero is no time at all.
    After(Duration),
    /// Wait until this moment.
    At(Instant),
}

impl Timeout {
    /// `None` is never, or further than the clock can count.
    pub(super) fn deadline(self, now: impl FnOnce() -> Instant) -> Option<Instant> {
        match self {
            Self::Never => None,
            Self::Now => Some(now()),
            Self::After(duration) => now().checked_add(duration),
            Self::At(deadline) => Some(deadline),
        }
    }
}

impl From<Duration> for Timeout {
    #[inline]
    fn from(duration: Duration) -> Self {
        if duration.is_zero() { Self::Never } else { Self::After(duration) }
    }
}

impl From<Instant> for Timeout {
    #[inline]
    fn from(deadline: Instant) -> Self {
        Self::At(deadline)
    }
}
