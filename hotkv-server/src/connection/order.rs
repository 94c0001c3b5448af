//! The order in which a lone worker thread serves its sockets.
//!
//! When tokio wakes several tasks at once it runs the last of them first, and its setting against
//! that is unstable. So the first connection to run after a sleep goes to the back of the queue,
//! which keeps the order in which their input arrived. Several workers have no common order to
//! keep, and there a detour would wake another thread.

use std::cell::Cell;
use std::task::{Context, Poll};

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
    static GIVES_WAY: Cell<bool> = const { Cell::new(false) };
}

/// For the runtime to call when its only worker wakes.
pub(crate) fn note_wake_up() {
    IS_ALONE.set(true);
    give_way();
}

/// Sends the next connection that asks for its turn to the back of the queue.
#[inline]
pub(super) fn give_way() {
    GIVES_WAY.set(IS_ALONE.get());
}

#[inline]
pub(super) fn poll_turn(task: &Context) -> Poll<()> {
    if GIVES_WAY.take() {
        task.waker().wake_by_ref();
        return Poll::Pending;
    }
    Poll::Ready(())
}
