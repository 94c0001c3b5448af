//! Keeping what one client sends to others back until its own replies may go out.
//!
//! A message takes its place in every outbox at once, which settles who gets it and in what order.
//! It cannot name a position in the log then, since a transaction has none until it ends. So it
//! carries a [`Hold`], which its sender ends after the sync.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::Config;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Send,
    /// It may tell of a write that the log has lost.
    Discard,
}

#[derive(Default)]
struct State {
    verdict: Option<Verdict>,
    wakers: Vec<Waker>,
}

/// The sender's side. The default holds nothing back.
#[derive(Default)]
pub(crate) struct Embargo {
    has_log: bool,
    /// Made for the first thing that is sent after the last verdict.
    state: Option<Arc<Mutex<State>>>,
}

impl Embargo {
    pub(crate) fn new(config: &Config) -> Self {
        Self { has_log: config.appendonly, state: None }
    }

    /// Whether it holds back what is sent under it.
    #[inline]
    pub(crate) fn applies(&self) -> bool {
        self.has_log
    }

    /// Whether anything waits for its verdict.
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.state.is_some()
    }

    pub(crate) fn hold(&mut self) -> Hold {
        Hold { state: Arc::clone(self.state.get_or_insert_default()), is_enlisted: false }
    }

    pub(crate) fn will_end(&self, hold: &Hold) -> bool {
        self.state.as_ref().is_some_and(|state| Arc::ptr_eq(state, &hold.state))
    }

    /// Ends the holds so far.
    pub(crate) fn end(&mut self, verdict: Verdict) {
        let Some(state) = self.state.take() else { return };
        let ended = State { verdict: Some(verdict), wakers: Vec::new() };
        let waiting = std::mem::replace(&mut *state.lock(), ended);
        waiting.wakers.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Embargo {
    fn drop(&mut self) {
        self.end(Verdict::Discard);
    }
}

/// The recipient's side, for one task.
pub(crate) struct Hold {
    state: Arc<Mutex<State>>,
    is_enlisted: bool,
}

impl Hold {
    pub(crate) fn verdict(&self) -> Option<Verdict> {
        self.state.lock().verdict
    }

    /// The same hold, for another task.
    pub(crate) fn share(&self) -> Self {
        Self { state: Arc::clone(&self.state), is_enlisted: false }
    }

    pub(crate) fn poll(&mut self, task: &Context) -> Poll<Verdict> {
        let mut state = self.state.lock();
        if state.verdict.is_none() && !std::mem::replace(&mut self.is_enlisted, true) {
            state.wakers.push(task.waker().clone());
        }
        state.verdict.map_or(Poll::Pending, Poll::Ready)
    }
}
