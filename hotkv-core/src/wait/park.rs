//! How a plain thread waits.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use crate::sync::{Thread, current_thread};

/// About what it costs to put a thread to sleep and wake it again. Spinning for less would let two
/// threads that answer each other fall into taking turns to sleep.
const SPIN: Duration = Duration::from_micros(50);

/// Checks between two looks at the clock, and two offers of the core to another thread.
const SPINS_PER_YIELD: usize = 64;

/// Returns whether `done` came true within a moment.
#[inline]
pub(super) fn spin_until(done: impl Fn() -> bool) -> bool {
    if cfg!(hotkv_loom) {
        // A model must take the same steps however fast it runs.
        return done();
    }
    let mut give_up = None;
    loop {
        for _ in 0..SPINS_PER_YIELD {
            if done() {
                return true;
            }
            std::hint::spin_loop();
        }
        let now = Instant::now();
        if now >= *give_up.get_or_insert(now + SPIN) {
            return false;
        }
        std::thread::yield_now();
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A waker that unparks the calling thread.
pub(super) fn thread_waker() -> Waker {
    Arc::new(Unpark(current_thread())).into()
}
