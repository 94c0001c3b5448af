//! Keeps a lone worker thread serving its sockets in the order in which their input arrived.
//!
//! When tokio wakes several tasks at once it runs the last of them first, and its setting against
//! that is unstable. So the first connection to run after a sleep goes to the back of the queue.
//! Several workers have no common order to keep, and there the detour would wake another thread.

use std::cell::Cell;
use std::task::{Context, Poll};

thread_local! {
    static HAS_SLEPT: Cell<bool> = const { Cell::new(false) };
}

/// For the runtime to call when its only worker wakes.
pub(crate) fn note_wake_up() {
    HAS_SLEPT.set(true);
}

#[inline]
pub(super) fn poll_turn(task: &Context) -> Poll<()> {
    if HAS_SLEPT.take() {
        task.waker().wake_by_ref();
        return Poll::Pending;
    }
    Poll::Ready(())
}
