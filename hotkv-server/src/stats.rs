//! The counters behind INFO.
//!
//! Counting must cost a command next to nothing. A connection notes what it ran in its own
//! [`Tally`], and adds that to its thread's [`Counters`] once a batch. INFO sums the threads.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use thread_local::ThreadLocal;

use crate::dispatch::{Command, TABLE};

/// Scripts can invent error codes, so only this many are told apart.
const MAX_ERROR_CODES: usize = 128;
/// A tally is handed in early at this size, as a transaction can run any number of commands.
const MAX_TALLY: usize = 1024;

#[derive(Clone, Copy, Default)]
pub(crate) struct CommandCounters {
    pub(crate) calls: u64,
    pub(crate) nanos: u64,
    pub(crate) rejected: u64,
    pub(crate) failed: u64,
}

pub(crate) struct Counters {
    /// By the command's id.
    pub(crate) commands: Vec<CommandCounters>,
    pub(crate) errors_by_code: BTreeMap<String, u64>,
    pub(crate) errors: u64,
    pub(crate) connections: u64,
    pub(crate) rejected_connections: u64,
    pub(crate) input_limit_disconnections: u64,
    pub(crate) output_limit_disconnections: u64,
    pub(crate) bytes_in: u64,
    pub(crate) bytes_out: u64,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            commands: vec![CommandCounters::default(); TABLE.id_count()],
            errors_by_code: BTreeMap::new(),
            errors: 0,
            connections: 0,
            rejected_connections: 0,
            input_limit_disconnections: 0,
            output_limit_disconnections: 0,
            bytes_in: 0,
            bytes_out: 0,
        }
    }
}

impl Counters {
    pub(crate) fn of(&mut self, command: &Command) -> &mut CommandCounters {
        &mut self.commands[usize::from(command.id)]
    }

    pub(crate) fn count_error(&mut self, code: &str) {
        self.errors += 1;
        if let Some(count) = self.errors_by_code.get_mut(code) {
            *count += 1;
        } else if self.errors_by_code.len() < MAX_ERROR_CODES {
            self.errors_by_code.insert(code.into(), 1);
        }
    }

    fn add(&mut self, other: &Self) {
        for (sum, part) in self.commands.iter_mut().zip(&other.commands) {
            sum.calls += part.calls;
            sum.nanos += part.nanos;
            sum.rejected += part.rejected;
            sum.failed += part.failed;
        }
        for (code, count) in &other.errors_by_code {
            *self.errors_by_code.entry(code.clone()).or_default() += count;
        }
        self.errors += other.errors;
        self.connections += other.connections;
        self.rejected_connections += other.rejected_connections;
        self.input_limit_disconnections += other.input_limit_disconnections;
        self.output_limit_disconnections += other.output_limit_disconnections;
        self.bytes_in += other.bytes_in;
        self.bytes_out += other.bytes_out;
    }
}

/// A server's counters, kept apart by thread.
#[derive(Default)]
pub(crate) struct Stats(ThreadLocal<Mutex<Counters>>);

impl Stats {
    /// This thread's counters. Only INFO and CONFIG RESETSTAT ever contend for them.
    pub(crate) fn local(&self) -> MutexGuard<'_, Counters> {
        self.0.get_or_default().lock()
    }

    pub(crate) fn total(&self) -> Counters {
        let mut total = Counters::default();
        self.0.iter().for_each(|part| total.add(&part.lock()));
        total
    }

    pub(crate) fn reset(&self) {
        self.0.iter().for_each(|part| *part.lock() = Counters::default());
    }
}

/// What one connection has done since it last reported.
pub(crate) struct Tally {
    /// The ids of the commands that ran.
    calls: Vec<u16>,
    since: Instant,
    pub(crate) bytes_in: u64,
    pub(crate) bytes_out: u64,
}

impl Tally {
    pub(crate) fn new() -> Self {
        Self { calls: Vec::new(), since: Instant::now(), bytes_in: 0, bytes_out: 0 }
    }

    pub(crate) fn start_batch(&mut self, now: Instant) {
        self.since = now;
    }

    #[inline]
    pub(crate) fn count(&mut self, command: &Command, stats: &Stats) {
        self.calls.push(command.id);
        if self.calls.len() == MAX_TALLY {
            self.report(stats);
        }
    }

    /// Hands the counts in, and returns the time. The commands share the elapsed time equally,
    /// because reading the clock for each would cost a good part of what running it does.
    pub(crate) fn report(&mut self, stats: &Stats) -> Instant {
        let now = Instant::now();
        let elapsed = now.duration_since(std::mem::replace(&mut self.since, now));
        let share = (elapsed.as_nanos() as u64).checked_div(self.calls.len() as u64).unwrap_or(0);
        let mut counters = stats.local();
        for id in self.calls.drain(..) {
            let command = &mut counters.commands[usize::from(id)];
            command.calls += 1;
            command.nanos += share;
        }
        counters.bytes_in += std::mem::take(&mut self.bytes_in);
        counters.bytes_out += std::mem::take(&mut self.bytes_out);
        now
    }
}
