use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::parker::Parker;
use crate::clock::{Clock, Sleeper};
use crate::{Error, Result};

/// A time on one of the two clocks.
pub(crate) trait Moment: Copy + Ord + Send + 'static {
    fn now(clock: &Clock) -> Self;

    /// Sleeps until the system's clock shows this time, at the latest.
    fn park_until(self, parker: &Parker);
}

impl Moment for Instant {
    fn now(clock: &Clock) -> Self {
        clock.now()
    }

    fn park_until(self, parker: &Parker) {
        parker.park_for(self.saturating_duration_since(Self::now()));
    }
}

/// A time on the wall clock. It comes sooner or later if that clock jumps.
pub(crate) type UnixMillis = i64;

impl Moment for UnixMillis {
    fn now(clock: &Clock) -> Self {
        clock.unix_millis()
    }

    fn park_until(self, parker: &Parker) {
        parker.park_until_wall(Duration::from_millis(self.try_into().unwrap_or(0)));
    }
}

/// Names a scheduled event, to cancel it by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket<T> {
    pub(crate) at: T,
    serial: u64,
}

/// A thread that passes each event to one function when its time comes, and never sooner.
pub(crate) struct Timer<T, E>(Arc<Shared<T, E>>);

struct Shared<T, E> {
    name: &'static str,
    clock: Clock,
    fire: Box<dyn Fn(E) + Send + Sync>,
    schedule: Mutex<Schedule<T, E>>,
    parker: Parker,
}

struct Schedule<T, E> {
    events: BTreeMap<Ticket<T>, E>,
    serial: u64,
    /// When the thread will next look. Later events need not wake it.
    next_look: Option<T>,
    thread: Option<JoinHandle<()>>,
    stopped: bool,
}

impl<T: Moment, E: Send + 'static> Timer<T, E> {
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
            parker: Parker::default(),
        });
        shared.clock.subscribe(Arc::<Shared<T, E>>::downgrade(&shared));
        Self(shared)
    }

    pub(crate) fn schedule(&self, at: T, event: E) -> Result<Ticket<T>> {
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
            self.0.parker.unpark();
        }
        Ok(ticket)
    }

    pub(crate) fn cancel(&self, ticket: Ticket<T>) {
        self.0.schedule.lock().events.remove(&ticket);
    }

    pub(crate) fn stop(&self) {
        let mut schedule = self.0.schedule.lock();
        schedule.stopped = true;
        schedule.events.clear();
        let thread = schedule.thread.take();
        drop(schedule);
        self.0.parker.unpark();
        if let Some(thread) = thread {
            super::join(thread);
        }
    }
}

impl<T: Moment, E> Shared<T, E> {
    fn run(&self) {
        let mut schedule = self.schedule.lock();
        while !schedule.stopped {
            let now = T::now(&self.clock);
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
            let look = first.or(schedule.next_look.filter(|look| *look > now));
            let look = look.filter(|_| matches!(self.clock, Clock::System));
            schedule.next_look = look;
            MutexGuard::unlocked(&mut schedule, || match look {
                Some(look) => look.park_until(&self.parker),
                None => self.parker.park_for(Duration::MAX),
            });
        }
    }
}

impl<T: Moment, E: Send> Sleeper for Shared<T, E> {
    fn clock_moved(&self) {
        self.parker.unpark();
    }
}
