use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use smallvec::SmallVec;

use super::deadlines::Alarm;
use super::progress::Follower;
use super::request::{FoundBy, Outcome, Request};
use super::times::Arrival;
use super::waiter::{Pending, Waiter};
use super::{Timeout, Unblocker, park};
use crate::clock::Clock;
use crate::engine::{Locked, Scope, reentry};
use crate::handle::Anchor;
use crate::journal::{Enlistment, Position};
use crate::{Error, Result};

/// An operation that waits: `.await` it on any executor, or call [`wait`](Self::wait) on a plain
/// thread. It joins the line when it is first polled or waited on.
///
/// ```
/// use std::time::Duration;
/// use hotkv_core::Db;
///
/// let db = Db::in_memory();
/// let wait = db.blpop(["jobs"], Duration::from_secs(5));
/// let worker = std::thread::spawn(move || wait.wait());
///
/// db.rpush("jobs", ["resize:img-881"])?;
/// let job = worker.join().unwrap()?.expect("in time");
/// assert_eq!(job.value, "resize:img-881");
/// # Ok::<(), hotkv_core::Error>(())
/// ```
///
/// # Cancel safety
///
/// Dropping it loses nothing, so it can be a branch of a `select!`. If it had been served a pop,
/// the elements go back where they came from and are offered to the next in line. A served move
/// stays in its destination and a served group read stays pending, as after a worker's crash.
///
/// Neither polling nor dropping it ever blocks on the disk.
#[must_use = "a wait does nothing until it is awaited or waited on"]
pub struct Wait<T: Outcome> {
    anchor: Arc<Anchor>,
    stage: Stage<T::Request>,
    /// Made only when needed, since most waits find data at once.
    waiter: Option<Arc<Waiter<T::Request>>>,
    /// Whether the result is held back until it is as durable as the mode promises.
    synced: bool,
    /// What the result depends on, besides the operation that serves it.
    saw: Position,
}

enum Stage<R> {
    New(R, Timeout),
    Joined {
        /// `None` if it had its outcome at once.
        arrival: Option<Arrival>,
        deadline: Option<Instant>,
        alarm: Option<Alarm>,
        /// Its place among those who wait for the disk, once it has been served.
        enlistment: Enlistment,
    },
    /// It ran inside a transaction, and has its outcome.
    Answered,
    Failed(Error),
    Over,
}

impl<T: Outcome> Wait<T> {
    #[inline]
    pub(crate) fn new(anchor: Arc<Anchor>, request: T::Request, timeout: Timeout) -> Self {
        let synced = anchor.is_synced();
        Self { anchor, stage: Stage::New(request, timeout), waiter: None, synced, saw: 0 }
    }

    /// Holds the result back until `position` is as durable as the mode promises.
    pub(crate) fn after(mut self, position: Position) -> Self {
        (self.synced, self.saw) = (true, position);
        self
    }

    /// Answers at once, through `run`, which gives the waiter the locks of a transaction.
    pub(crate) fn in_transaction(
        anchor: Arc<Anchor>,
        request: T::Request,
        run: impl FnOnce(&mut dyn FnMut(&mut Locked<'_>)) -> Result<()>,
    ) -> Self {
        let (waiter, mut request) = (Waiter::new(), Some(request));
        let ran = run(&mut |locked| _ = request.take().map(|it| waiter.begin(locked, it, false)));
        let stage = ran.map_or_else(Stage::Failed, |()| Stage::Answered);
        Self { anchor, stage, waiter: Some(waiter), synced: false, saw: 0 }
    }

    /// Blocks this thread until the wait ends.
    ///
    /// # Errors
    ///
    /// Those of the operation, [`Error::Unblocked`], or [`Error::Closed`].
    #[inline]
    pub fn wait(mut self) -> Result<T> {
        match self.start(true) {
            Some(Ok(Some(found))) => self.conclude_with(found),
            Some(Ok(None)) => self.conclude(None),
            Some(Err(error)) => self.fail(error),
            None => self.block(),
        }
    }

    /// Joins the line if it has not, and returns the result if there is one. It never blocks.
    ///
    /// The wait keeps its place after `None`, and can still be awaited or waited on.
    ///
    /// ```
    /// let db = hotkv_core::Db::in_memory();
    /// let mut wait = db.blpop(["jobs"], hotkv_core::Timeout::Never);
    /// assert!(wait.try_take().is_none());
    /// db.rpush("jobs", ["resize:img-881"])?;
    /// assert!(matches!(wait.try_take(), Some(Ok(Some(_job)))));
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    #[inline]
    pub fn try_take(&mut self) -> Option<Result<T>> {
        self.poll_result(None)
    }

    /// Joins the line if it has not, and says whether the result can be had without waiting. It
    /// leaves the result in the wait, so dropping the wait afterwards still loses nothing.
    pub fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if matches!(self.stage, Stage::New(..)) {
            self.waiter.get_or_insert_with(Waiter::new);
            if let Some(Err(error)) = self.start(false) {
                self.stage = Stage::Failed(error);
            }
        }
        let is_joined = matches!(self.stage, Stage::Joined { .. });
        if is_joined && self.poll_end(Some(context.waker())).is_none() {
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// A handle that ends this wait from another thread or task.
    pub fn unblocker(&mut self) -> Unblocker {
        if matches!(self.stage, Stage::New(..)) {
            self.waiter.get_or_insert_with(Waiter::new);
        }
        Unblocker(self.waiter.as_ref().map_or_else(Weak::<Waiter<T::Request>>::new, Arc::downgrade))
    }

    /// Returns the outcome if it can be had without a waiter, or why the wait cannot go on.
    #[inline(always)]
    fn start(&mut self, may_block: bool) -> Option<Result<Option<FoundBy<T>>>> {
        let Stage::New(request, timeout) = &mut self.stage else {
            return self.check_resumable().err().map(Err);
        };
        let engine = &*self.anchor.engine;
        let mut locked = Locked::new(engine);
        let begun = match (request.keys(), request.destination()) {
            ([key], None) => locked.begin(Scope::Keys(&[key.hash])),
            _ => begin_on_all_keys(&mut locked, request),
        };
        if let Err(error) = begun {
            self.waiter = None;
            return Some(Err(error));
        }
        if request.hangs_on_time() {
            locked.serve_overdue(request.keys());
        }
        // A result that is not handed over in this call must sit in a waiter, where close finds it.
        let can_hand_over = may_block || !self.synced || !engine.journal.is_durable();
        if can_hand_over && self.waiter.is_none() {
            let outcome = request.attempt(&mut locked);
            if !matches!(outcome, Ok(None)) || *timeout == Timeout::Now {
                let stamp = locked.finish().behind(&outcome);
                locked.forget();
                return Some(self.anchor.settle(stamp, self.synced, self.saw).and(outcome));
            }
        }
        let saw = Self::join(&mut self.stage, &mut self.waiter, &self.anchor, &mut locked);
        self.saw = self.saw.max(saw);
        None
    }

    /// Moves a new request into a waiter, finishes the operation, and returns what that saw.
    #[inline(never)]
    fn join(
        stage: &mut Stage<T::Request>,
        waiter: &mut Option<Arc<Waiter<T::Request>>>,
        anchor: &Arc<Anchor>,
        locked: &mut Locked<'_>,
    ) -> Position {
        let Stage::New(request, timeout) = std::mem::replace(stage, Stage::Over) else {
            unreachable!("only a new wait joins")
        };
        let waiter = waiter.get_or_insert_with(Waiter::new);
        let shard = waiter.begin(locked, request, timeout != Timeout::Now);
        let stamp = locked.finish();
        anchor.note(stamp);
        let clock = &anchor.engine.clock;
        let arrival = shard.map(|shard| Arrival { at: clock.now(), shard });
        let deadline = timeout.deadline(|| arrival.map_or_else(|| clock.now(), |it| it.at));
        *stage =
            Stage::Joined { arrival, deadline, alarm: None, enlistment: Enlistment::default() };
        if T::Request::AWAITS_JOURNAL {
            Follower::start(waiter, anchor);
        }
        stamp.saw
    }

    #[inline(never)]
    fn check_resumable(&self) -> Result<()> {
        match &self.stage {
            Stage::New(..) | Stage::Joined { .. } => reentry::refuse(&self.anchor.engine),
            Stage::Answered => Ok(()),
            Stage::Failed(error) => Err(error.clone()),
            Stage::Over => Err(Error::WaitEnded),
        }
    }

    /// As a call of its own, with one shape of result, it builds that in place.
    #[inline(never)]
    fn conclude_with(&self, found: FoundBy<T>) -> Result<T> {
        self.conclude(Some(found))
    }

    /// The result of a wait that never joined a line.
    #[inline(always)]
    fn conclude(&self, found: Option<FoundBy<T>>) -> Result<T> {
        let Stage::New(request, _) = &self.stage else {
            unreachable!("only a new wait has an outcome and no waiter")
        };
        Ok(T::conclude(found, Some(request), &self.anchor.engine))
    }

    #[inline(never)]
    fn block(&mut self) -> Result<T> {
        let (Some(waiter), Stage::Joined { deadline, .. }) = (&self.waiter, &self.stage) else {
            return self.collect();
        };
        let engine = &*self.anchor.engine;
        // Only the timer's thread hears when a manual clock moves.
        let mut deadline = deadline.filter(|_| matches!(engine.clock, Clock::System));
        if deadline.is_none() {
            Self::watch_deadline(&mut self.stage, &self.anchor, waiter, None);
        }
        let waker = (!park::spin_until(|| waiter.is_released())).then(park::thread_waker);
        let stamp = loop {
            if let Some(stamp) = waiter.poll(waker.as_ref()) {
                break stamp;
            }
            match deadline.map(|deadline| deadline.checked_duration_since(Instant::now())) {
                None => crate::sync::park_thread(),
                Some(Some(remaining)) => std::thread::park_timeout(remaining),
                Some(None) => {
                    // If a writer got there first, its release is on the way.
                    waiter.interrupt(None);
                    deadline = None;
                }
            }
        };
        self.anchor.settle(stamp, self.synced, self.saw)?;
        self.collect()
    }

    #[inline(always)]
    fn poll_result(&mut self, task: Option<&Waker>) -> Option<Result<T>> {
        match self.start(false) {
            Some(Ok(found)) => {
                let result = match found {
                    Some(found) => self.conclude_with(found),
                    None => self.conclude(None),
                };
                self.stage = Stage::Over;
                Some(result)
            }
            Some(Err(error)) => Some(self.fail(error)),
            None => self.poll_waiter(task),
        }
    }

    fn poll_waiter(&mut self, task: Option<&Waker>) -> Option<Result<T>> {
        if matches!(self.stage, Stage::Answered) {
            return Some(self.collect());
        }
        Some(match self.poll_end(task)? {
            Ok(()) => self.collect(),
            Err(error) => self.fail(error),
        })
    }

    /// `None` until there is an outcome that is as durable as it must be, or the log has failed.
    fn poll_end(&mut self, task: Option<&Waker>) -> Option<Result<()>> {
        let waiter = self.waiter.as_ref()?;
        if !waiter.is_released() {
            Self::watch_deadline(&mut self.stage, &self.anchor, waiter, task);
        }
        let stamp = waiter.poll(task)?;
        self.anchor.note(stamp);
        if self.synced
            && let Stage::Joined { enlistment, .. } = &mut self.stage
        {
            match self.anchor.engine.journal.poll_reach(stamp.saw.max(self.saw), enlistment, task) {
                Poll::Ready(reached) => return Some(reached),
                Poll::Pending => return None,
            }
        }
        Some(Ok(()))
    }

    fn watch_deadline(
        stage: &mut Stage<T::Request>,
        anchor: &Anchor,
        waiter: &Arc<Waiter<T::Request>>,
        task: Option<&Waker>,
    ) {
        let Stage::Joined { deadline: Some(deadline), alarm, .. } = stage else { return };
        if alarm.is_none() {
            let weak: Weak<Waiter<_>> = Arc::downgrade(waiter);
            match anchor.engine.deadlines.set(*deadline, weak, task) {
                Ok(set) => *alarm = Some(set),
                Err(error) => _ = waiter.interrupt(Some(error)),
            }
        }
        if alarm.as_mut().is_some_and(|alarm| alarm.poll(task)) {
            waiter.interrupt(None);
        }
    }

    fn collect(&mut self) -> Result<T> {
        let arrival = if let Stage::Joined { arrival, .. } = self.stage { arrival } else { None };
        let waiter = self.end().ok_or(Error::WaitEnded)?;
        let (outcome, request) = waiter.collect(&self.anchor.engine);
        if let Some(arrival) = arrival {
            arrival.conclude(&self.anchor.engine, &outcome);
        }
        outcome.map(|found| T::conclude(found, request.as_ref(), &self.anchor.engine))
    }

    #[cold]
    fn fail(&mut self, error: Error) -> Result<T> {
        self.cancel();
        Err(error)
    }

    #[inline(never)]
    fn cancel(&mut self) {
        if let Some(waiter) = self.end() {
            waiter.cancel();
            let anchor = Arc::clone(&self.anchor);
            reentry::when_unlocked(move || waiter.clean_up(&anchor.engine));
        }
    }

    fn end(&mut self) -> Option<Arc<Waiter<T::Request>>> {
        let stage = std::mem::replace(&mut self.stage, Stage::Over);
        if let Stage::Joined { alarm: Some(alarm), .. } = stage {
            self.anchor.engine.deadlines.cancel(alarm);
        }
        self.waiter.take()
    }
}

#[inline(never)]
fn begin_on_all_keys(locked: &mut Locked<'_>, request: &impl Request) -> Result<()> {
    locked.begin(Scope::Keys(&request.hashes().collect::<SmallVec<[_; 4]>>()))
}

impl<T: Outcome> Future for Wait<T> {
    type Output = Result<T>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        // Without this, a worker whose queue is never empty would never yield to other tasks.
        #[cfg(feature = "tokio")]
        let budget = std::task::ready!(tokio::task::coop::poll_proceed(context));
        let result = self.poll_result(Some(context.waker()));
        #[cfg(feature = "tokio")]
        if result.is_some() {
            budget.made_progress();
        }
        result.map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T: Outcome> Drop for Wait<T> {
    #[inline]
    fn drop(&mut self) {
        if self.waiter.is_some() {
            self.cancel();
        }
    }
}

impl<T: Outcome> fmt::Debug for Wait<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wait").finish_non_exhaustive()
    }
}
