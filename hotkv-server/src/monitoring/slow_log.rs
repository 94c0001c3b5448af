//! SLOWLOG: the latest commands that took long to run.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;

use super::shown::{self, Extent};
use crate::dispatch::Flag::{Admin, Stale};
use crate::dispatch::{Command, Context, Failure, Family, Keys, Outcome};
use crate::resp::{Args, Encode, Reply};
use crate::unix_time;

#[rustfmt::skip]
pub(crate) const FAMILY: Family = Family { name: "server", commands: &[
    Command::container("slowlog", "Shows the commands that took long to run.", &[
        Command::new("slowlog|get", -2, &[Admin, Stale], Keys::NONE, get, "Returns the latest slow commands: ten, the number given, or all for -1."),
        Command::new("slowlog|len", 2, &[Admin, Stale], Keys::NONE, len, "Counts the entries of the slow log."),
        Command::new("slowlog|reset", 2, &[Admin, Stale], Keys::NONE, reset, "Empties the slow log."),
    ]),
]};

const EXTENT: Extent = Extent { words: 32, bytes_per_word: 128 };

#[derive(Default)]
pub(crate) struct SlowLog(Mutex<State>);

#[derive(Default)]
struct State {
    /// Newest first.
    entries: VecDeque<Entry>,
    next_id: u64,
}

struct Entry {
    id: u64,
    unix_seconds: u64,
    micros: u64,
    words: Vec<Vec<u8>>,
    address: String,
    name: String,
}

impl SlowLog {
    /// How many commands have ever been slow.
    pub(super) fn total(&self) -> u64 {
        self.0.lock().next_id
    }
}

/// Logs the command that has just run, if it was slow.
#[inline]
pub(crate) fn note(cx: &mut Context, command: &Command, request: &Args) {
    if let Some(duration) = cx.session.stopwatch.lap() {
        consider(cx, command, request, duration);
    }
}

#[cold]
fn consider(cx: &Context, command: &Command, request: &Args, duration: Duration) {
    // The commands of a transaction have been considered one by one.
    if duration < cx.session.config.slow_threshold() || command.name == "exec" {
        return;
    }
    let client = &cx.session.client;
    let mut entry = Entry {
        id: 0,
        unix_seconds: unix_time().as_secs(),
        micros: duration.as_micros() as u64,
        words: shown::words(command, request, EXTENT).into_iter().map(Cow::into_owned).collect(),
        address: client.endpoints.remote.clone(),
        name: client.status().name.clone(),
    };
    let mut log = cx.server.slow_log.0.lock();
    entry.id = log.next_id;
    log.next_id += 1;
    log.entries.push_front(entry);
    log.entries.truncate(cx.session.config.slowlog_max_len);
}

fn get(cx: &mut Context, mut args: Args) -> Outcome {
    let count: i64 = match args.len() {
        0 => 10,
        1 => args.integer_or(-1..=i64::MAX, "count should be greater than or equal to -1")?,
        _ => return Err(Failure::bad_subcommand(cx.command)),
    };
    let log = cx.server.slow_log.0.lock();
    cx.out.list(log.entries.iter().take(usize::try_from(count).unwrap_or(usize::MAX)));
    Ok(())
}

fn len(cx: &mut Context, _: Args) -> Outcome {
    let length = cx.server.slow_log.0.lock().entries.len();
    cx.reply(length)
}

fn reset(cx: &mut Context, _: Args) -> Outcome {
    cx.server.slow_log.0.lock().entries.clear();
    cx.reply(())
}

impl Encode for Entry {
    fn encode(&self, out: &mut Reply) {
        out.array(6);
        [self.id, self.unix_seconds, self.micros].into_iter().for_each(|it| out.unsigned(it));
        out.list(self.words.iter().map(Vec::as_slice));
        out.bulk(self.address.as_bytes());
        out.bulk(self.name.as_bytes());
    }
}
