//! Telling C that a wait is ready, through a file descriptor or a callback.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;

use parking_lot::{Mutex, ReentrantMutex};

use crate::result::hkv_result::HKV_NO_RESOURCES;
use crate::result::{Failure, Result};

/// What `hkv_wait_on_ready` calls.
pub type hkv_ready_fn = Option<unsafe extern "C" fn(context: *mut c_void)>;

struct Callback(unsafe extern "C" fn(*mut c_void), *mut c_void);

// SAFETY: the header tells callers that a callback can run on any thread.
unsafe impl Send for Callback {}

#[derive(Default)]
pub(crate) struct Signal {
    state: Mutex<State>,
    /// Held while the callback runs, which may silence its own signal.
    calling: ReentrantMutex<()>,
}

#[derive(Default)]
struct State {
    is_raised: bool,
    is_subscribed: bool,
    callback: Option<Callback>,
    pipe: Option<(PipeReader, PipeWriter)>,
}

impl State {
    fn make_readable_if_raised(&mut self) {
        if let (true, Some((_, writer))) = (self.is_raised, &mut self.pipe) {
            // One byte always fits, and the reader is open.
            _ = writer.write_all(&[1]);
        }
    }
}

thread_local! {
    /// The signal whose callback is running on this thread, then those that are due.
    static DUE: RefCell<VecDeque<Arc<Signal>>> = const { RefCell::new(VecDeque::new()) };
}

impl Signal {
    pub(crate) fn is_raised(&self) -> bool {
        self.state.lock().is_raised
    }

    pub(crate) fn raise(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.is_raised = true;
        state.make_readable_if_raised();
        if state.callback.is_some() {
            drop(state);
            self.call_in_turn();
        }
    }

    pub(crate) fn fd(&self) -> Result<RawFd> {
        let mut state = self.state.lock();
        if let Some((reader, _)) = &state.pipe {
            return Ok(reader.as_raw_fd());
        }
        let fd = state.pipe.insert(io::pipe().map_err(|_| HKV_NO_RESOURCES)?).0.as_raw_fd();
        state.make_readable_if_raised();
        Ok(fd)
    }

    pub(crate) unsafe fn subscribe(
        self: &Arc<Self>,
        function: unsafe extern "C" fn(*mut c_void),
        context: *mut c_void,
    ) -> Result {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.is_subscribed, true) {
            return Err(Failure::invalid("the wait already has a callback"));
        }
        state.callback = Some(Callback(function, context));
        if state.is_raised {
            drop(state);
            self.call_in_turn();
        }
        Ok(())
    }

    /// Closes the pipe and forgets the callback, once that is not running on another thread.
    pub(crate) fn silence(&self) {
        let _calling = self.calling.lock();
        *self.state.lock() = State::default();
    }

    /// A callback that starts the next wait would otherwise recurse once for each queued job.
    fn call_in_turn(self: &Arc<Self>) {
        let queued = DUE.try_with(|due| {
            due.borrow_mut().push_back(Arc::clone(self));
            let mut next = (due.borrow().len() == 1).then(|| Arc::clone(self));
            while let Some(signal) = next {
                signal.call();
                due.borrow_mut().pop_front();
                next = due.borrow().front().cloned();
            }
        });
        // The thread is exiting, and has no queue any more.
        queued.unwrap_or_else(|_| self.call());
    }

    fn call(&self) {
        let _calling = self.calling.lock();
        let callback = self.state.lock().callback.take();
        if let Some(Callback(function, context)) = callback {
            // SAFETY: the context is valid until the wait is freed, which `calling` holds off.
            unsafe { function(context) };
        }
    }
}
