//! Waits that no key ends, but the progress of the journal.

use std::sync::{Arc, Weak};
use std::task::{Poll, Wake, Waker};

use super::request::Request;
use super::waiter::{Pending, Waiter};
use crate::handle::Anchor;

/// Woken by the journal. It ends the wait there and then, so that progress races with timeouts and
/// unblocking just as a push does.
pub(super) struct Follower<R: Request> {
    waiter: Weak<Waiter<R>>,
    anchor: Arc<Anchor>,
}

impl<R: Request> Follower<R> {
    pub(super) fn start(waiter: &Arc<Waiter<R>>, anchor: &Arc<Anchor>) {
        Arc::new(Self { waiter: Arc::downgrade(waiter), anchor: Arc::clone(anchor) }).wake();
    }
}

impl<R: Request> Wake for Follower<R> {
    fn wake(self: Arc<Self>) {
        let Some(waiter) = self.waiter.upgrade() else { return };
        let waker = Waker::from(Arc::clone(&self));
        let progress = waiter.while_waiting(|it| it.poll_journal(&self.anchor.engine, &waker));
        if let Some(Poll::Ready(outcome)) = progress {
            waiter.interrupt(outcome.err());
        }
    }
}
