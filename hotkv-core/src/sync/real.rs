#![expect(unsafe_code, reason = "a raw lock trusts its caller to unlock only what it holds")]

pub(crate) use std::sync::atomic::AtomicBool;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
pub(crate) use std::thread::{Thread, current as current_thread, park as park_thread};
use std::time::{Duration, Instant};

pub(crate) use parking_lot::Mutex;
use parking_lot::RawMutex;
use parking_lot::lock_api::{self, RawMutex as _, RawMutexFair, RawMutexTimed};

/// How long a thread lets others barge ahead before it asks for its turn.
const PATIENCE: Duration = Duration::from_micros(500);

/// Handing over idles the lock until a sleeping thread has woken. Doing that at every unlock
/// would keep a crowd of threads starving for good, so it is done at most this often.
const TURN: Duration = Duration::from_micros(100);

/// The pauses before each retry. Moving a shard to another core's cache costs several
/// operations, so two busy threads do best when each gets a run of them.
const BACK_OFF: [u32; 3] = [32, 128, 256];

/// Proof of having taken a [`FairLock`]. It takes no room.
pub(super) type Token = <RawMutex as lock_api::RawMutex>::Guard;

/// A lock that allows barging, which is fast, until a thread has waited too long.
pub(super) struct FairLock {
    raw: RawMutex,
    starving: AtomicU32,
    handed_over: Mutex<Option<Instant>>,
}

impl FairLock {
    pub(super) fn new() -> Self {
        Self { raw: RawMutex::INIT, starving: AtomicU32::new(0), handed_over: Mutex::new(None) }
    }

    #[inline(always)]
    pub(super) fn lock(&self) -> Token {
        self.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    #[inline(always)]
    pub(super) fn try_lock(&self) -> Option<Token> {
        self.raw.try_lock()
    }

    #[cold]
    fn lock_contended(&self) -> Token {
        let retry = |pauses| {
            (0..pauses).for_each(|_| std::hint::spin_loop());
            self.try_lock()
        };
        let token = BACK_OFF.into_iter().find_map(retry);
        token.or_else(|| self.raw.try_lock_for(PATIENCE)).unwrap_or_else(|| {
            self.starving.fetch_add(1, Relaxed);
            let token = self.raw.lock();
            self.starving.fetch_sub(1, Relaxed);
            token
        })
    }

    /// # Safety
    ///
    /// `token` must have come from this lock.
    #[inline(always)]
    pub(super) unsafe fn unlock(&self, token: Token) {
        if self.starving.load(Relaxed) > 0 && self.is_time_to_hand_over() {
            // SAFETY: the token shows that the caller holds the lock.
            unsafe { self.raw.unlock_fair(token) }
        } else {
            // SAFETY: as above.
            unsafe { self.raw.unlock(token) }
        }
    }

    #[cold]
    fn is_time_to_hand_over(&self) -> bool {
        let (mut handed_over, now) = (self.handed_over.lock(), Instant::now());
        let is_time = handed_over.is_none_or(|then| now - then >= TURN);
        if is_time {
            *handed_over = Some(now);
        }
        is_time
    }
}
