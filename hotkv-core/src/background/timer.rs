use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::clock::{Clock, Sleeper};
use crate::{Error, Result};

/// Names a scheduled event, to cancel it by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    at: Instant,
    serial: u64,
}

/// A thread that passes each event to one function when its time comes, and never sooner.
pub(crate) struct Timer<E>(Arc<Shared<E>>);

struct Shared<E> {
    name: &'static str,
    clock: Clock,
    fire: Box<dyn Fn(E) + Send + Sync>,
    schedule: Mutex<Schedule<E>>,
    changed: Condvar,
}

struct Schedule<E> {
    events: BTreeMap<Ticket, E>,
    serial: u64,
    /// When the thread will next look. Later events need not wake it.
    next_look: Option<Instant>,
    thread: Option<JoinHandle<()>>,
    stopped: bool,
}

impl<E: Send + 'static> Timer<E> {
    pub(crate) fn new(
        name: &'static str,
        clock: Clock,
        fire: impl Fn(E) + Send + Sync + 'static,
    ) -> Self {
        let schedule = Mutex::new(Schedule {
            events: BTreeMap::new(),
            serial: 0,
            next_look: None,
            thread: None,
            stopped: false,
        });
        let shared = Arc::new(Shared {
            name,
            clock,
            fire: Box::new(fire),
            schedule,
            changed: Condvar::new(),
        });
        shared.clock.subscribe(Arc::<Shared<E>>::downgrade(&shared));
        Self(shared)
    }

    pub(crate) fn schedule(&self, at: Instant, event: E) -> Result<Ticket> {
        let mut schedule = self.0.schedule.lock();
        if schedule.stopped {
            return Err(Error::Closed);
        }
        if schedule.thread.is_none() {
            let shared = Arc::clone(&self.0);
            schedule.thread = Some(super::spawn(self.0.name, move || shared.run())?);
        }
        schedule.serial += 1;
        let ticket = Ticket { at, serial: schedule.serial };
        schedule.events.insert(ticket, event);
        if schedule.next_look.is_none_or(|look| at < look) {
            schedule.next_look = Some(at);
            self.0.changed.notify_one();
        }
        Ok(ticket)
    }

    pub(crate) fn cancel(&self, ticket: Ticket) {
        self.0.schedule.lock().events.remove(&ticket);
    }

    pub(crate) fn stop(&self) {
        let mut schedule = self.0.schedule.lock();
        schedule.stopped = true;
        schedule.events.clear();
        let thread = schedule.thread.take();
        drop(schedule);
        self.0.changed.notify_one();
        if let Some(thread) = thread {
            super::join(thread);
        }
    }
}

impl<E> Shared<E> {
    fn run(&self) {
        let mut schedule = self.schedule.lock();
        while !schedule.stopped {
            let now = self.clock.now();
            if let Some(first) = schedule.events.first_entry()
                && first.key().at <= now
            {
                let event = first.remove();
                // One event that panics must not end everyone's timeouts.
                let fire = AssertUnwindSafe(|| (self.fire)(event));
                MutexGuard::unlocked(&mut schedule, || _ = catch_unwind(fire));
                continue;
            }
            // Keeping a look whose event was cancelled spares the next event from waking us.
            let first = schedule.events.first_key_value().map(|(ticket, _)| ticket.at);
            schedule.next_look = first.or(schedule.next_look.filter(|look| *look > now));
            match (schedule.next_look, &self.clock) {
                (Some(look), Clock::System) => _ = self.changed.wait_until(&mut schedule, look),
                _ => {
                    schedule.next_look = None;
                    self.changed.wait(&mut schedule);
                }
            }
        }
    }
}

impl<E: Send> Sleeper for Shared<E> {
    fn clock_moved(&self) {
        // Holding the lock means that the thread is not between reading the clock and sleeping.
        let _schedule = self.schedule.lock();
        self.changed.notify_one();
    }
}
