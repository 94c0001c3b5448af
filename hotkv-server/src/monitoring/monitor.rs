//! MONITOR: a line to each watching client for every command that runs.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::shown::{self, Extent};
use crate::clients::{Client, Kind};
use crate::connection::Session;
use crate::dispatch::Flag::{Admin, NoMulti, NoScript, Stale};
use crate::dispatch::{Command, Context, Family, Keys, Outcome};
use crate::resp::Args;
use crate::server::Shared;
use crate::unix_time;

#[rustfmt::skip]
pub(crate) const FAMILY: Family = Family { name: "server", commands: &[
    Command::new("monitor", 1, &[Admin, NoScript, Stale, NoMulti], Keys::NONE, monitor, "Shows every command that the server runs from now on."),
]};

/// Even with every byte escaped, one line stays within the default output limit.
const EXTENT: Extent = Extent { words: 1024, bytes_per_word: 4096 };

#[derive(Default)]
pub(crate) struct Monitors {
    /// Spares every command the lock while there are none.
    is_any: AtomicBool,
    clients: Mutex<Vec<Arc<Client>>>,
}

impl Monitors {
    #[inline]
    pub(crate) fn is_any(&self) -> bool {
        self.is_any.load(Relaxed)
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Arc<Client>>)) {
        let mut clients = self.clients.lock();
        change(&mut clients);
        self.is_any.store(!clients.is_empty(), Relaxed);
    }
}

fn monitor(cx: &mut Context, _: Args) -> Outcome {
    if !std::mem::replace(&mut cx.session.is_monitor, true) {
        cx.server.monitors.change(|clients| clients.push(Arc::clone(&cx.session.client)));
    }
    cx.reply(())
}

/// Sends the client no more lines, if it is a monitor.
pub(crate) fn stop(server: &Shared, session: &mut Session) {
    if std::mem::take(&mut session.is_monitor) {
        server.monitors.change(|clients| clients.retain(|it| it.id != session.client.id));
    }
}

/// Who has sent a command.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Client,
    #[cfg(feature = "scripting")]
    Script,
}

/// Tells the monitors of a command, unless it is one for administrators.
#[cold]
pub(crate) fn show(cx: &mut Context, origin: Origin, command: &Command, request: &Args) {
    if command.has(Admin) {
        return;
    }
    let line = describe(cx, origin, command, request);
    let limit = cx.session.config.output_limit(Kind::Subscriber).hard;
    let mut overflowed = Vec::new();
    for client in cx.server.monitors.clients.lock().iter() {
        let embargo = &mut cx.session.embargo;
        if !client.is_killed() && !client.push_within(limit, embargo, |out| out.status(&line)) {
            overflowed.push(Arc::clone(client));
        }
    }
    overflowed.iter().for_each(|client| cx.server.drop_overflowed(client));
}

fn describe(cx: &Context, origin: Origin, command: &Command, request: &Args) -> String {
    let now = unix_time();
    let endpoints = &cx.session.client.endpoints;
    let (scheme, source) = match origin {
        #[cfg(feature = "scripting")]
        Origin::Script => ("", "lua"),
        Origin::Client if endpoints.is_unix => ("unix:", endpoints.remote.trim_end_matches(":0")),
        Origin::Client => ("", endpoints.remote.as_str()),
    };
    let (seconds, micros, database) = (now.as_secs(), now.subsec_micros(), cx.store.database());
    let mut line = format!("{seconds}.{micros:06} [{database} {scheme}{source}]");
    for word in shown::words(command, request, EXTENT) {
        line.push_str(" \"");
        for &byte in word.iter() {
            // Clients' parsers expect an apostrophe to stand for itself.
            let _ = match byte {
                b'\'' => line.write_char('\''),
                _ => write!(line, "{}", byte.escape_ascii()),
            };
        }
        line.push('"');
    }
    line
}
