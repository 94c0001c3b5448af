//! Puts a thread to sleep until it is woken, or until a time on either clock.
//!
//! A wake that comes before the sleep is remembered, and any sleep may end early.

#[cfg(target_os = "linux")]
pub(crate) use linux::Parker;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::Parker;

#[cfg(target_os = "linux")]
mod linux {
    use std::num::NonZeroU32;
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    use std::time::Duration;

    use rustix::thread::futex::{self, Flags, Timespec};

    const ASLEEP: u32 = 0;
    const WOKEN: u32 = 1;

    /// The errors of a futex wait all mean that the sleep is over: timed out, woken or signalled.
    #[derive(Default)]
    pub(crate) struct Parker(AtomicU32);

    impl Parker {
        pub(crate) fn park_for(&self, length: Duration) {
            let length = Timespec::try_from(length).ok();
            _ = futex::wait(&self.0, Flags::PRIVATE, ASLEEP, length.as_ref());
            self.0.store(ASLEEP, SeqCst);
        }

        /// The kernel holds the deadline as a wall-clock time, so the sleep follows the clock when
        /// it is set, and counts the time that the machine is suspended.
        pub(crate) fn park_until_wall(&self, since_epoch: Duration) {
            let deadline = Timespec::try_from(since_epoch).ok();
            let flags = Flags::PRIVATE | Flags::CLOCK_REALTIME;
            _ = futex::wait_bitset(&self.0, flags, ASLEEP, deadline.as_ref(), NonZeroU32::MAX);
            self.0.store(ASLEEP, SeqCst);
        }

        pub(crate) fn unpark(&self) {
            if self.0.swap(WOKEN, SeqCst) == ASLEEP {
                _ = futex::wake(&self.0, Flags::PRIVATE, 1);
            }
        }
    }
}

#[cfg(any(test, not(target_os = "linux")))]
mod portable {
    use std::time::Duration;

    use parking_lot::{Condvar, Mutex};

    use crate::clock::Clock;

    /// Nothing reports a jump of the wall clock here, so this is how long one can go unnoticed.
    const LONGEST_WALL_SLEEP: Duration = Duration::from_secs(1);

    #[derive(Default)]
    pub(crate) struct Parker {
        is_woken: Mutex<bool>,
        woken: Condvar,
    }

    impl Parker {
        pub(crate) fn park_for(&self, length: Duration) {
            let mut is_woken = self.is_woken.lock();
            if !*is_woken {
                self.woken.wait_for(&mut is_woken, length);
            }
            *is_woken = false;
        }

        pub(crate) fn park_until_wall(&self, since_epoch: Duration) {
            let remaining = since_epoch.saturating_sub(Clock::System.since_epoch());
            self.park_for(remaining.min(LONGEST_WALL_SLEEP));
        }

        pub(crate) fn unpark(&self) {
            *self.is_woken.lock() = true;
            self.woken.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use crate::clock::Clock;

    macro_rules! check {
        ($name:ident, $parker:ty) => {
            #[test]
            fn $name() {
                let parker = <$parker>::default();
                parker.unpark();
                parker.park_for(Duration::MAX);
                thread::scope(|scope| {
                    scope.spawn(|| parker.unpark());
                    parker.park_until_wall(Duration::MAX);
                });

                let deadline = Clock::System.since_epoch() + Duration::from_millis(30);
                let mut sleeps = 0;
                while Clock::System.since_epoch() < deadline {
                    parker.park_until_wall(deadline);
                    sleeps += 1;
                }
                assert!(sleeps < 5, "it woke {sleeps} times");
            }
        };
    }

    check!(remembers_a_wake_and_sleeps_until_a_wall_time, super::Parker);
    check!(so_does_the_portable_parker, super::portable::Parker);
}
