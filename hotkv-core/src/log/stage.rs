//! Group commit: one thread at a time does a slow step on behalf of everybody who needs it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::Waker;

use crossbeam_utils::Backoff;
use parking_lot::{Condvar, Mutex};

use super::Position;
use crate::engine::reentry;

/// A task's place among those waiting for a stage. Dropping it gives the place up.
#[derive(Default)]
pub(crate) struct Enlistment(Option<(Arc<Stage>, Ticket)>);

impl Drop for Enlistment {
    #[inline]
    fn drop(&mut self) {
        if let Some((stage, ticket)) = &self.0 {
            stage.delist(*ticket);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    position: Position,
    serial: u64,
}

/// How far the log has been written, or how far it has been synced.
pub(super) struct Stage {
    reached: AtomicU64,
    /// Whether somebody has the turn. Changed only under the lock of `tasks`.
    is_busy: AtomicBool,
    tasks: Mutex<Tasks>,
    turn_ended: Condvar,
}

#[derive(Default)]
struct Tasks {
    waiting: BTreeMap<Ticket, Waker>,
    serial: u64,
    /// The stage will not advance again.
    has_ended: bool,
}

impl Stage {
    pub(super) fn new(reached: Position) -> Self {
        Self {
            reached: AtomicU64::new(reached),
            is_busy: AtomicBool::new(false),
            tasks: Mutex::default(),
            turn_ended: Condvar::new(),
        }
    }

    #[inline]
    pub(super) fn reached(&self) -> Position {
        self.reached.load(Ordering::Acquire)
    }

    /// Waits for the turn to do the step, unless others get to `target` first.
    pub(super) fn turn_to_reach(&self, target: Position) -> Option<Turn<'_>> {
        // A write to the kernel is over sooner than a thread can park.
        let backoff = Backoff::new();
        while self.is_busy.load(Ordering::Relaxed) && !backoff.is_completed() {
            if self.reached() >= target {
                return None;
            }
            backoff.snooze();
        }
        let mut tasks = self.tasks.lock();
        while self.reached() < target {
            if !self.is_busy.load(Ordering::Relaxed) {
                self.is_busy.store(true, Ordering::Relaxed);
                return Some(Turn(self));
            }
            self.turn_ended.wait(&mut tasks);
        }
        None
    }

    /// Waits for the turn, whatever has been reached.
    pub(super) fn turn(&self) -> Option<Turn<'_>> {
        self.turn_to_reach(Position::MAX)
    }

    /// Has `waker` woken at `position`. `None` if that was reached, or never will be.
    pub(super) fn enlist(
        self: &Arc<Self>,
        position: Position,
        waker: &Waker,
    ) -> Option<Enlistment> {
        let waker = waker.clone();
        let mut tasks = self.tasks.lock();
        if tasks.has_ended || self.reached() >= position {
            return None;
        }
        tasks.serial += 1;
        let ticket = Ticket { position, serial: tasks.serial };
        tasks.waiting.insert(ticket, waker);
        Some(Enlistment(Some((Arc::clone(self), ticket))))
    }

    fn delist(&self, ticket: Ticket) {
        // Named, so that it is dropped after the lock.
        let _waker = self.tasks.lock().waiting.remove(&ticket);
    }

    /// Wakes every task, so that each looks at the log again.
    pub(super) fn wake_all(&self, has_ended: bool) {
        let mut tasks = self.tasks.lock();
        tasks.has_ended |= has_ended;
        let waiting = std::mem::take(&mut tasks.waiting);
        drop(tasks);
        waiting.into_values().for_each(reentry::wake);
    }
}

/// The right to do a stage's step. Dropping it wakes those whom the step has served.
pub(super) struct Turn<'a>(&'a Stage);

impl Turn<'_> {
    pub(super) fn set_reached(&self, position: Position) {
        self.0.reached.store(position, Ordering::Release);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let stage = self.0;
        let mut served = Vec::new();
        let mut tasks = stage.tasks.lock();
        stage.is_busy.store(false, Ordering::Relaxed);
        while let Some(first) = tasks.waiting.first_entry()
            && first.key().position <= stage.reached()
        {
            served.push(first.remove());
        }
        drop(tasks);
        stage.turn_ended.notify_all();
        served.into_iter().for_each(reentry::wake);
    }
}
