//! What a wait shares with the writers, the timer and its unblockers.
//!
//! Whoever first moves the phase from `Waiting`, under the waiter's lock, decides how the wait
//! ends. That lock comes after the shards' locks, and nobody waits for anything while holding it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use smallvec::SmallVec;

use super::registry::Place;
use super::request::Request;
use crate::engine::{Engine, Locked, ShardSet, reentry, shard_of};
use crate::journal::Stamp;
use crate::keyspace::{Key, OwnedKey};
use crate::sync::{AtomicBool, Mutex};
use crate::{Error, Result};

/// A [`Waiter`] of any kind of request.
pub(crate) trait Pending: Send + Sync {
    /// Attempts its request because `key` is ready. All its shards must be locked.
    fn offer(self: Arc<Self>, locked: &mut Locked<'_>, key: Key<'_>) -> Offer;

    /// Wakes it, once the operation that ended its wait has been logged and has unlocked.
    fn release(&self, stamp: Stamp);

    /// Ends the wait with an error or a timeout, unless it has ended. It needs no shard.
    fn interrupt(&self, error: Option<Error>) -> bool;

    /// If it is on a chosen key, ends it with `error`, taking back what it has not collected.
    fn revoke(
        self: Arc<Self>,
        locked: &mut Locked<'_>,
        error: &Error,
        chosen: &dyn Fn(Key<'_>) -> bool,
    );
}

pub(crate) enum Offer {
    /// Its wait has ended, and it has left its lines.
    Accepted,
    Declined,
    /// It had ended before, and has yet to leave its lines.
    Gone,
}

pub(super) struct Waiter<R: Request> {
    /// Whether the outcome can be collected. A thread can spin on this without taking the lock.
    released: AtomicBool,
    state: Mutex<State<R>>,
}

struct State<R: Request> {
    phase: Phase<R::Found>,
    /// `None` before the wait begins and after it is collected.
    request: Option<R>,
    /// Each with the index of its shard.
    places: SmallVec<[(usize, Place); 1]>,
    stamp: Stamp,
    waker: Option<Waker>,
}

enum Phase<T> {
    Waiting,
    /// `Ok(None)` is a timeout.
    Ended(Result<Option<T>>),
    /// Collected or cancelled.
    Over,
}

impl<R: Request> Waiter<R> {
    pub(super) fn new() -> Arc<Self> {
        let (phase, places, stamp) = (Phase::Waiting, SmallVec::new(), Stamp::default());
        let state = Mutex::new(State { phase, request: None, places, stamp, waker: None });
        Arc::new(Self { released: AtomicBool::new(false), state })
    }

    /// Attempts the request, and joins its lines if it finds nothing and may wait. Returns the
    /// shard of the first line that it joined.
    pub(super) fn begin(
        self: &Arc<Self>,
        locked: &mut Locked<'_>,
        request: R,
        may_wait: bool,
    ) -> Option<usize> {
        let mut state = self.state.lock();
        let State { phase, request: slot, places, .. } = &mut *state;
        let request = slot.insert(request);
        if !matches!(phase, Phase::Waiting) {
            return None;
        }
        let shard = request.hashes().next().map_or(0, shard_of);
        match request.attempt(locked) {
            Ok(None) if may_wait => {}
            outcome => {
                Arc::clone(self).end(&mut state, locked, outcome, shard);
                return None;
            }
        }
        let interest = request.interest();
        let reach = (request.hashes().count() > 1).then(|| ShardSet::of(request.hashes()));
        for key in request.keys().iter().map(OwnedKey::key) {
            let (waiter, is_first) = (Arc::clone(self), places.is_empty());
            let place = locked.shard(key).waiters.join(key, &interest, waiter, reach, is_first);
            places.extend(place.map(|place| (shard_of(key.hash), place)));
            if let Some(due) = request.due(locked, key) {
                locked.retry_at(key, due);
            }
        }
        places.first().map(|&(shard, _)| shard)
    }

    /// `shard` is one of its own, which remembers that it holds a pop.
    fn end(
        self: Arc<Self>,
        state: &mut State<R>,
        locked: &mut Locked<'_>,
        outcome: Result<Option<R::Found>>,
        shard: usize,
    ) {
        for (shard, place) in state.places.drain(..) {
            locked.locks.shard(shard).waiters.leave(place);
        }
        state.phase = Phase::Ended(outcome);
        if state.holds_pop() {
            locked.locks.shard(shard).waiters.add_holder(Arc::<Self>::downgrade(&self));
        }
        locked.agenda().add_ended(self);
    }

    /// Works on the request, unless the wait has ended.
    pub(super) fn while_waiting<T>(&self, work: impl FnOnce(&mut R) -> T) -> Option<T> {
        match &mut *self.state.lock() {
            State { phase: Phase::Waiting, request: Some(request), .. } => Some(work(request)),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn is_released(&self) -> bool {
        self.released.load(Acquire)
    }

    /// Returns what the outcome depends on once there is one. Until then it keeps the waker.
    pub(super) fn poll(&self, waker: Option<&Waker>) -> Option<Stamp> {
        if self.is_released() {
            return Some(self.state.lock().stamp);
        }
        // Wakers are the user's code, so they are cloned and dropped outside the lock.
        let mut waker = Some(waker?.clone());
        let mut state = self.state.lock();
        if self.is_released() {
            return Some(state.stamp);
        }
        std::mem::swap(&mut state.waker, &mut waker);
        None
    }

    /// Takes the outcome of a released waiter.
    pub(super) fn collect(&self, engine: &Engine) -> (Result<Option<R::Found>>, Option<R>) {
        let mut state = self.state.lock();
        let outcome = match std::mem::replace(&mut state.phase, Phase::Over) {
            Phase::Ended(outcome) => outcome,
            Phase::Waiting | Phase::Over => Err(Error::WaitEnded),
        };
        let (request, places) = (state.request.take(), std::mem::take(&mut state.places));
        drop(state);
        leave(engine, &places);
        (outcome, request)
    }

    /// Stops waiting, as the owner is gone. It needs no shard; [`Self::clean_up`] must follow.
    pub(super) fn cancel(&self) {
        let mut state = self.state.lock();
        if !state.holds_pop() {
            state.phase = Phase::Over;
        }
        let waker = state.waker.take();
        drop(state);
        reentry::when_unlocked(|| drop(waker));
    }

    /// Leaves its lines, and puts back what it was served.
    pub(super) fn clean_up(&self, engine: &Engine) {
        let mut state = self.state.lock();
        let places = std::mem::take(&mut state.places);
        let hashes: SmallVec<[u64; 2]> =
            state.request.iter().filter(|_| state.holds_pop()).flat_map(R::hashes).collect();
        drop(state);
        leave(engine, &places);
        // The pop stays in the waiter until the shard is locked, where a racing close can find it.
        if !hashes.is_empty()
            && let Ok(mut locked) = engine.lock(&hashes)
        {
            self.state.lock().put_back(&mut locked, Phase::Over);
            locked.finish();
        }
    }
}

fn leave(engine: &Engine, places: &[(usize, Place)]) {
    for &(shard, place) in places {
        engine.with_shard(shard, |shard| shard.waiters.leave(place));
    }
}

impl<R: Request> State<R> {
    fn holds_pop(&self) -> bool {
        matches!(self.phase, Phase::Ended(Ok(Some(_))))
            && self.request.as_ref().is_some_and(R::takes)
    }

    fn put_back(&mut self, locked: &mut Locked<'_>, next: Phase<R::Found>) {
        if let Phase::Ended(Ok(Some(found))) = std::mem::replace(&mut self.phase, next)
            && let Some(request) = &mut self.request
            && let Err(error) = request.put_back(locked, found)
        {
            locked.engine().count_dropped_pop(&error);
        }
    }
}

impl<R: Request> Pending for Waiter<R> {
    fn offer(self: Arc<Self>, locked: &mut Locked<'_>, key: Key<'_>) -> Offer {
        let mut state = self.state.lock();
        let State { phase: Phase::Waiting, request: Some(request), places, .. } = &mut *state
        else {
            return Offer::Gone;
        };
        let outcome = locked.in_turn(places, |locked| request.attempt(locked));
        if matches!(outcome, Ok(None)) {
            if let Some(due) = request.due(locked, key) {
                locked.retry_at(key, due);
            }
            return Offer::Declined;
        }
        Arc::clone(&self).end(&mut state, locked, outcome, shard_of(key.hash));
        Offer::Accepted
    }

    fn release(&self, stamp: Stamp) {
        let mut state = self.state.lock();
        state.stamp = stamp;
        self.released.store(true, Release);
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            reentry::wake(waker);
        }
    }

    fn interrupt(&self, error: Option<Error>) -> bool {
        let mut state = self.state.lock();
        if !matches!(state.phase, Phase::Waiting) {
            return false;
        }
        state.phase = Phase::Ended(error.map_or(Ok(None), Err));
        drop(state);
        self.release(Stamp::default());
        true
    }

    fn revoke(
        self: Arc<Self>,
        locked: &mut Locked<'_>,
        error: &Error,
        chosen: &dyn Fn(Key<'_>) -> bool,
    ) {
        let mut state = self.state.lock();
        if !state.request.iter().flat_map(R::keys).any(|key| chosen(key.key())) {
            return;
        }
        if state.holds_pop() {
            state.put_back(locked, Phase::Ended(Err(error.clone())));
        } else if matches!(state.phase, Phase::Waiting) {
            Arc::clone(&self).end(&mut state, locked, Err(error.clone()), 0);
        }
    }
}
