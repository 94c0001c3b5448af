//! Keeps the user's code from asking for locks that its thread holds: the body of a transaction is
//! refused them, and wakers are put off until the unlock.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::Waker;

use super::Engine;
use crate::{Error, Result};

/// A transaction that is open on this thread.
struct Frame {
    /// Null for [`waking_afterwards`], which refuses nothing.
    engine: *const Engine,
    deferred: Vec<Box<dyn FnOnce()>>,
}

#[cfg(not(hotkv_loom))]
thread_local! {
    /// The length of `FRAMES`. Every operation reads it, and it needs no destructor.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static FRAMES: RefCell<Vec<Frame>> = const { RefCell::new(Vec::new()) };
}

#[cfg(hotkv_loom)]
loom::thread_local! {
    static DEPTH: Cell<usize> = Cell::new(0);
    static FRAMES: RefCell<Vec<Frame>> = RefCell::new(Vec::new());
}

/// Fails if this thread is inside a transaction on `engine`.
#[inline]
pub(crate) fn refuse(engine: &Engine) -> Result<()> {
    if DEPTH.with(Cell::get) > 0 && is_inside(engine) {
        return Err(Error::InsideTransaction);
    }
    Ok(())
}

#[cold]
fn is_inside(engine: &Engine) -> bool {
    FRAMES.with(|frames| frames.borrow().iter().any(|frame| std::ptr::eq(frame.engine, engine)))
}

/// Runs `work` as soon as this thread holds no locks: now, or after its outermost transaction.
#[inline]
pub(crate) fn when_unlocked(work: impl FnOnce() + 'static) {
    if DEPTH.with(Cell::get) == 0 {
        return work();
    }
    FRAMES.with(|frames| frames.borrow_mut()[0].deferred.push(Box::new(work)));
}

/// Wakes a task [`when_unlocked`]. A waker that panics must not strand those that come after it.
#[inline]
pub(crate) fn wake(waker: Waker) {
    when_unlocked(|| _ = catch_unwind(AssertUnwindSafe(|| waker.wake())));
}

/// Runs `work`, which may move the log on while it holds locks, and only then wakes the tasks that
/// were waiting for that.
pub(crate) fn waking_afterwards<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let inside = Inside::enter(std::ptr::null())?;
    let result = catch_unwind(AssertUnwindSafe(work));
    inside.leave()();
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Marks this thread as inside a transaction.
#[must_use = "a transaction must be left"]
pub(crate) struct Inside(());

impl Inside {
    /// Fails only on a thread that is already destroying its thread-local values.
    pub(crate) fn enter(engine: *const Engine) -> Result<Self> {
        FRAMES
            .try_with(|frames| frames.borrow_mut().push(Frame { engine, deferred: Vec::new() }))
            .map_err(|_| {
                Error::InvalidArgument("a thread that is exiting cannot start a transaction")
            })?;
        DEPTH.with(|depth| depth.set(depth.get() + 1));
        Ok(Self(()))
    }

    /// Leaves, and returns the deferred work for the caller to run once it has unlocked.
    pub(crate) fn leave(self) -> impl FnOnce() {
        DEPTH.with(|depth| depth.set(depth.get() - 1));
        let frame = FRAMES.with(|frames| frames.borrow_mut().pop());
        move || frame.into_iter().flat_map(|frame| frame.deferred).for_each(|work| work())
    }
}
