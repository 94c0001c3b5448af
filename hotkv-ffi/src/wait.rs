//! The two ways to wait: a blocking call, and one handle for every kind of wait.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;
use std::task::{Context, Poll, Wake, Waker};

use hotkv_core::{Outcome, Synced, Unblock, Unblocker, Wait};
use parking_lot::Mutex;

use crate::input::borrow;
use crate::output::{free_handle, give, new_handle};
use crate::popped::hkv_popped;
use crate::result::hkv_result::{
    self, HKV_NULL_POINTER, HKV_PENDING, HKV_TIMED_OUT, HKV_WAIT_ENDED,
};
use crate::result::{Result, boundary};
use crate::stream_read::hkv_entries;
use crate::wait_signal::{Signal, hkv_ready_fn};

/// Where the result of a wait goes. Each kind of wait uses one of these, or none.
#[derive(Clone, Copy)]
pub(crate) struct Outputs {
    pub(crate) popped: *mut *mut hkv_popped,
    pub(crate) entries: *mut *mut hkv_entries,
}

impl Outputs {
    pub(crate) const NONE: Self = Self { popped: null_mut(), entries: null_mut() };

    #[inline]
    pub(crate) fn popped(popped: *mut *mut hkv_popped) -> Self {
        Self { popped, ..Self::NONE }
    }

    pub(crate) fn entries(entries: *mut *mut hkv_entries) -> Self {
        Self { entries, ..Self::NONE }
    }
}

/// The outcome of a wait, as C gets it.
pub(crate) trait Answer: Outcome {
    /// Whether `outputs` has a place for it.
    fn fits(_outputs: Outputs) -> bool {
        true
    }

    /// It must fit.
    unsafe fn deliver(self, outputs: Outputs) -> Result;
}

impl Answer for () {
    unsafe fn deliver(self, _: Outputs) -> Result {
        Ok(())
    }
}

impl Answer for Synced {
    unsafe fn deliver(self, _: Outputs) -> Result {
        if self.local { Ok(()) } else { Err(HKV_TIMED_OUT.into()) }
    }
}

/// The body of a blocking call.
#[inline]
pub(crate) unsafe fn block<T: Answer>(
    outputs: Outputs,
    make: impl FnOnce() -> Result<Wait<T>>,
) -> hkv_result {
    boundary(|| {
        if !T::fits(outputs) {
            return Err(HKV_NULL_POINTER.into());
        }
        make()?.wait()?.deliver(outputs)
    })
}

/// The body of a `_start` function.
pub(crate) unsafe fn start<T: Answer>(
    handle: *mut *mut hkv_wait,
    make: impl FnOnce() -> Result<Wait<T>>,
) -> hkv_result {
    give(handle, || {
        let mut wait = make()?;
        let task = Arc::new(Task {
            unblocker: wait.unblocker(),
            wait: Mutex::new(Some(Box::new(wait))),
            wakes: AtomicUsize::new(0),
            signal: Arc::default(),
        });
        task.wake_by_ref();
        Ok(new_handle(hkv_wait(task)))
    })
}

/// A [`Wait`] of any kind.
trait AnyWait: Send {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()>;
    fn fits(&self, outputs: Outputs) -> bool;
    unsafe fn finish(self: Box<Self>, outputs: Outputs) -> Result;
}

impl<T: Answer> AnyWait for Wait<T> {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        Wait::poll_ready(self, context)
    }

    fn fits(&self, outputs: Outputs) -> bool {
        T::fits(outputs)
    }

    unsafe fn finish(self: Box<Self>, outputs: Outputs) -> Result {
        self.wait()?.deliver(outputs)
    }
}

/// A wait that polls itself when woken. A served wait may still need the disk, and this way C is
/// signalled only once, when the result is really there.
struct Task {
    /// `None` once a call has taken it, to collect the result.
    wait: Mutex<Option<Box<dyn AnyWait>>>,
    /// Wakes not yet followed by a poll. Whoever raises it from zero polls for all, since a poll
    /// can itself wake.
    wakes: AtomicUsize,
    unblocker: Unblocker,
    signal: Arc<Signal>,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if self.wakes.fetch_add(1, AcqRel) > 0 {
            return;
        }
        let waker = Waker::from(Arc::clone(&self));
        let mut context = Context::from_waker(&waker);
        loop {
            let polled = self.wait.lock().as_mut().map(|wait| wait.poll_ready(&mut context));
            match polled {
                Some(Poll::Ready(())) => return self.signal.raise(),
                Some(Poll::Pending) if self.wakes.fetch_sub(1, AcqRel) > 1 => {}
                Some(Poll::Pending) | None => return,
            }
        }
    }
}

/// A wait that has joined the line and holds no thread. Every blocking function has a `_start`
/// form that makes one. That fails only on arguments it cannot read; other errors are the wait's
/// result.
pub struct hkv_wait(Arc<Task>);

/// A copy, because a callback or a woken thread may free the handle before the call has returned.
unsafe fn task(wait: *const hkv_wait) -> Result<Arc<Task>> {
    Ok(Arc::clone(&borrow(wait)?.0))
}

unsafe fn collect(wait: *const hkv_wait, outputs: Outputs, may_block: bool) -> Result {
    let task = task(wait)?;
    let mut slot = task.wait.lock();
    if !slot.as_ref().ok_or(HKV_WAIT_ENDED)?.fits(outputs) {
        return Err(HKV_NULL_POINTER.into());
    }
    let wait = slot.take_if(|_| may_block || task.signal.is_raised()).ok_or(HKV_PENDING)?;
    drop(slot);
    wait.finish(outputs)
}

/// Collects the result of a wait, as its blocking function would return it, or returns
/// HKV_PENDING. It never blocks. Pops and moves fill `popped` and stream reads fill `entries`; an
/// output that the wait does not use may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_wait_poll(
    wait: *mut hkv_wait,
    popped: *mut *mut hkv_popped,
    entries: *mut *mut hkv_entries,
) -> hkv_result {
    boundary(|| collect(wait, Outputs { popped, entries }, false))
}

/// Like `hkv_wait_poll`, but blocks until there is a result, which then goes to this call instead
/// of being signalled. Unlike a plain blocking call, it can be cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_wait_block(
    wait: *mut hkv_wait,
    popped: *mut *mut hkv_popped,
    entries: *mut *mut hkv_entries,
) -> hkv_result {
    boundary(|| collect(wait, Outputs { popped, entries }, true))
}

/// Whether a wait has signalled that its result is there. False for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_wait_is_ready(wait: *const hkv_wait) -> bool {
    wait.as_ref().is_some_and(|wait| wait.0.signal.is_raised())
}

/// Gives a file descriptor that is readable from when the result is there, for poll, epoll or
/// libuv. It belongs to the wait: do not read or close it, and stop watching it before freeing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_wait_fd(wait: *mut hkv_wait, fd: *mut c_int) -> hkv_result {
    give(fd, || task(wait)?.signal.fd())
}

/// Has `callback` called once, when the result is there. A wait takes only one callback.
///
/// It runs on the thread that ends the wait: one that is calling hotkv, or one of hotkv's own. If
/// the result is there already, that is this thread. Callbacks never nest: one that is due while
/// another runs on the same thread follows it.
///
/// It should be brief, and must not block, throw or close the database. It may call any other
/// function, and may free its own wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_wait_on_ready(
    wait: *mut hkv_wait,
    callback: hkv_ready_fn,
    context: *mut c_void,
) -> hkv_result {
    boundary(|| task(wait)?.signal.subscribe(callback.ok_or(HKV_NULL_POINTER)?, context))
}

/// Ends a wait from any thread: it takes nothing, and its result is HKV_CANCELLED. Returns
/// HKV_WAIT_ENDED if it comes too late, and the wait then keeps the result that it has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_wait_cancel(wait: *mut hkv_wait) -> hkv_result {
    boundary(|| {
        let was_in_time = task(wait)?.unblocker.unblock(Unblock::Error);
        if was_in_time { Ok(()) } else { Err(HKV_WAIT_ENDED.into()) }
    })
}

/// Frees a wait at any stage, and loses no job. A pop that was not collected goes back to its
/// queue, a move stays in its destination, a lease runs out, and a group's entries stay pending.
///
/// Afterwards its callback will not run. If that is running on another thread, this waits for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_wait_free(wait: *mut hkv_wait) {
    boundary(|| {
        let Some(hkv_wait(task)) = wait.as_ref() else { return Ok(()) };
        task.signal.silence();
        // Dropped after the lock, since putting a pop back can run the callbacks of other waits.
        let _uncollected = task.wait.lock().take();
        free_handle(wait);
        Ok(())
    });
}
