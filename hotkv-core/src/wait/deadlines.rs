//! Times out the waits that have no thread of their own to sleep on.

use std::sync::Weak;
use std::task::Waker;
use std::time::Instant;

use super::waiter::Pending;
use crate::background::{Ticket, Timer};
use crate::{Builder, Result};

pub(crate) struct Deadlines {
    timer: Timer<Instant, Weak<dyn Pending>>,
    #[cfg(feature = "tokio")]
    prefer_tokio: bool,
}

/// A deadline that something is watching.
pub(super) enum Alarm {
    Own(Ticket<Instant>),
    #[cfg(feature = "tokio")]
    Tokio(std::pin::Pin<Box<tokio::time::Sleep>>),
}

impl Deadlines {
    pub(crate) fn new(options: &Builder) -> Self {
        let time_out =
            |waiter: Weak<dyn Pending>| _ = waiter.upgrade().map(|it| it.interrupt(None));
        Self {
            timer: Timer::new("hotkv-timeouts", options.clock.clone(), time_out),
            #[cfg(feature = "tokio")]
            prefer_tokio: options.tokio_timer
                && matches!(options.clock, crate::clock::Clock::System),
        }
    }

    /// `task` is the waker of a task that will poll the alarm, if there is one.
    #[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
    pub(super) fn set(
        &self,
        deadline: Instant,
        waiter: Weak<dyn Pending>,
        task: Option<&Waker>,
    ) -> Result<Alarm> {
        #[cfg(feature = "tokio")]
        if self.prefer_tokio && task.is_some() && tokio::runtime::Handle::try_current().is_ok() {
            // tokio's clock may be paused, so only the length of the wait carries over.
            let remaining = deadline.saturating_duration_since(Instant::now());
            return Ok(Alarm::Tokio(Box::pin(tokio::time::sleep(remaining))));
        }
        self.timer.schedule(deadline, waiter).map(Alarm::Own)
    }

    pub(super) fn cancel(&self, alarm: Alarm) {
        match alarm {
            Alarm::Own(ticket) => self.timer.cancel(ticket),
            #[cfg(feature = "tokio")]
            Alarm::Tokio(_) => {}
        }
    }

    pub(crate) fn stop(&self) {
        self.timer.stop();
    }
}

impl Alarm {
    /// Whether it has rung and left it to the task to time the wait out.
    #[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
    pub(super) fn poll(&mut self, task: Option<&Waker>) -> bool {
        match self {
            Self::Own(_) => false,
            #[cfg(feature = "tokio")]
            Self::Tokio(sleep) => match task {
                Some(task) => {
                    sleep.as_mut().poll(&mut std::task::Context::from_waker(task)).is_ready()
                }
                None => sleep.is_elapsed(),
            },
        }
    }
}
