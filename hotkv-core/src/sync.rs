//! The locks that order operations and waits. Under `--cfg hotkv_loom` they are loom's, so that
//! the models can see them.

#[cfg(hotkv_loom)]
pub(crate) use model::*;
#[cfg(not(hotkv_loom))]
pub(crate) use real::*;

#[cfg(not(hotkv_loom))]
mod real {
    use std::ops::{Deref, DerefMut};
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    use std::time::{Duration, Instant};

    pub(crate) use parking_lot::Mutex;
    use parking_lot::MutexGuard;
    pub(crate) use std::sync::atomic::AtomicBool;
    pub(crate) use std::thread::{Thread, current as current_thread, park as park_thread};

    /// How long a thread lets others barge ahead before it asks for its turn.
    const PATIENCE: Duration = Duration::from_micros(500);

    /// Handing over idles the lock until a sleeping thread has woken. Doing that at every unlock
    /// would keep a crowd of threads starving for good, so it is done at most this often.
    const TURN: Duration = Duration::from_micros(100);

    /// The pauses before each retry. Moving a shard to another core's cache costs several
    /// operations, so two busy threads do best when each gets a run of them.
    const BACK_OFF: [u32; 3] = [64, 128, 256];

    /// A mutex that allows barging, which is fast, until a thread has waited too long.
    #[derive(Default)]
    pub(crate) struct FairMutex<T> {
        starving: AtomicU32,
        mutex: Mutex<Guarded<T>>,
    }

    #[derive(Default)]
    struct Guarded<T> {
        value: T,
        handed_over: Option<Instant>,
    }

    pub(crate) struct FairGuard<'a, T> {
        /// `None` only while it is being dropped.
        guard: Option<MutexGuard<'a, Guarded<T>>>,
        starving: &'a AtomicU32,
    }

    impl<T> FairMutex<T> {
        pub(crate) fn new(value: T) -> Self {
            let mutex = Mutex::new(Guarded { value, handed_over: None });
            Self { starving: AtomicU32::new(0), mutex }
        }

        #[inline(always)]
        pub(crate) fn lock(&self) -> FairGuard<'_, T> {
            self.guard(match self.mutex.try_lock() {
                Some(guard) => guard,
                None => self.lock_contended(),
            })
        }

        #[inline]
        pub(crate) fn try_lock(&self) -> Option<FairGuard<'_, T>> {
            self.mutex.try_lock().map(|guard| self.guard(guard))
        }

        #[cold]
        fn lock_contended(&self) -> MutexGuard<'_, Guarded<T>> {
            let retry = |pauses| {
                (0..pauses).for_each(|_| std::hint::spin_loop());
                self.mutex.try_lock()
            };
            let guard = BACK_OFF.into_iter().find_map(retry);
            guard.or_else(|| self.mutex.try_lock_for(PATIENCE)).unwrap_or_else(|| {
                self.starving.fetch_add(1, Relaxed);
                let guard = self.mutex.lock();
                self.starving.fetch_sub(1, Relaxed);
                guard
            })
        }

        #[inline]
        fn guard<'a>(&'a self, guard: MutexGuard<'a, Guarded<T>>) -> FairGuard<'a, T> {
            FairGuard { guard: Some(guard), starving: &self.starving }
        }
    }

    impl<T> Deref for FairGuard<'_, T> {
        type Target = T;

        #[inline]
        fn deref(&self) -> &T {
            &self.guard.as_ref().expect("held until dropped").value
        }
    }

    impl<T> DerefMut for FairGuard<'_, T> {
        #[inline]
        fn deref_mut(&mut self) -> &mut T {
            &mut self.guard.as_mut().expect("held until dropped").value
        }
    }

    impl<T> Drop for FairGuard<'_, T> {
        #[inline(always)]
        fn drop(&mut self) {
            if self.starving.load(Relaxed) > 0 {
                hand_over(self.guard.take());
            }
        }
    }

    #[cold]
    fn hand_over<T>(guard: Option<MutexGuard<'_, Guarded<T>>>) {
        let now = Instant::now();
        if let Some(mut guard) = guard
            && guard.handed_over.is_none_or(|then| now - then >= TURN)
        {
            guard.handed_over = Some(now);
            MutexGuard::unlock_fair(guard);
        }
    }
}

#[cfg(hotkv_loom)]
mod model {
    use std::ops::{Deref, DerefMut};

    pub(crate) use loom::sync::atomic::AtomicBool;
    use loom::sync::{Condvar, MutexGuard};
    pub(crate) use loom::thread::{Thread, current as current_thread, park as park_thread};

    const UNPOISONED: &str = "a model stops at its first panic";

    #[derive(Default)]
    pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().expect(UNPOISONED)
        }
    }

    /// loom's own `try_lock` can block, which would show deadlocks that cannot happen.
    #[derive(Default)]
    pub(crate) struct FairMutex<T> {
        is_held: Mutex<bool>,
        freed: Condvar,
        value: parking_lot::Mutex<T>,
    }

    pub(crate) struct FairGuard<'a, T>(&'a FairMutex<T>, parking_lot::MutexGuard<'a, T>);

    impl<T> FairMutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self { is_held: Mutex::new(false), freed: Condvar::new(), value: value.into() }
        }

        pub(crate) fn lock(&self) -> FairGuard<'_, T> {
            let mut is_held = self.is_held.lock();
            while std::mem::replace(&mut *is_held, true) {
                is_held = self.freed.wait(is_held).expect(UNPOISONED);
            }
            FairGuard(self, self.value.lock())
        }

        pub(crate) fn try_lock(&self) -> Option<FairGuard<'_, T>> {
            let was_held = std::mem::replace(&mut *self.is_held.lock(), true);
            (!was_held).then(|| FairGuard(self, self.value.lock()))
        }
    }

    impl<T> Deref for FairGuard<'_, T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.1
        }
    }

    impl<T> DerefMut for FairGuard<'_, T> {
        fn deref_mut(&mut self) -> &mut T {
            &mut self.1
        }
    }

    impl<T> Drop for FairGuard<'_, T> {
        fn drop(&mut self) {
            let mut is_held = self.0.is_held.lock();
            self.0.freed.notify_all();
            *is_held = false;
        }
    }
}
