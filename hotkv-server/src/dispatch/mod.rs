//! From a request to a handler: the command table, the gate, and what a handler is given.

mod arguments;
mod command;
mod context;
mod failure;
mod gate;
mod keys;
mod table;

pub(crate) use arguments::{
    is_keyword, parse_float, parse_integer, parse_milliseconds, parse_seconds,
};
pub(crate) use command::{Command, Family, Flag};
pub(crate) use context::Context;
pub(crate) use failure::{Failure, Outcome};
pub(crate) use keys::Keys;
pub(crate) use table::TABLE;

use crate::connection::Ending;
use crate::monitoring::monitor::{self, Origin};
use crate::monitoring::slow_log;
use crate::replication::admission;
use crate::resp::Args;

/// Answers one request from a client: refuses it, queues it in the open transaction, or runs it.
#[inline]
pub(crate) fn serve(cx: &mut Context, request: Args) {
    let command = match TABLE.find(&request) {
        Ok(command) => command,
        Err(_) if is_http(&request) => return cx.session.ending = Some(Ending::Http),
        Err(failure) => return refuse(cx, None, failure),
    };
    cx.session.last_command = Some(command);
    if admission::hold(cx, command) {
        return;
    }
    if let Err(failure) = gate::admit(cx, command, &request) {
        return refuse(cx, Some(command), failure);
    }
    match &mut cx.session.transaction {
        _ if cx.session.is_postponed => {}
        Some(transaction) if !command.has(Flag::Immediate) => {
            transaction.push(command, request);
            cx.out.status("QUEUED");
        }
        _ => call(cx, command, request),
    }
}

/// Runs a client's command that the gate has admitted, and writes its reply or its error.
#[inline(always)]
pub(crate) fn call(cx: &mut Context, command: &'static Command, request: Args) {
    if cx.server.monitors.is_any() {
        run_monitored(cx, Origin::Client, command, request.clone());
    } else {
        run(cx, command, request.clone());
    }
    slow_log::note(cx, command, &request);
}

/// Like [`call`] for a script's command, whose time counts as the script's.
#[cfg(feature = "scripting")]
#[inline]
pub(crate) fn call_for_script(cx: &mut Context, command: &'static Command, request: Args) {
    if cx.server.monitors.is_any() {
        run_monitored(cx, Origin::Script, command, request);
    } else {
        run(cx, command, request);
    }
}

/// Monitors see a command before whatever it causes, except that EXEC closes its transaction.
#[cold]
fn run_monitored(cx: &mut Context, origin: Origin, command: &'static Command, request: Args) {
    if command.name == "exec" {
        run(cx, command, request.clone());
        monitor::show(cx, origin, command, &request);
    } else {
        monitor::show(cx, origin, command, &request);
        run(cx, command, request);
    }
}

#[inline(always)]
fn run(cx: &mut Context, command: &'static Command, mut request: Args) {
    request.split_off(command.name_words());
    let start = cx.out.bytes.len();
    cx.command = command;
    if let Err(failure) = (command.handler)(cx, request) {
        cx.out.truncate(start);
        failure.report_for(command, cx.out, &cx.server.stats);
    }
    cx.session.tally.count(command, &cx.server.stats);
}

/// Answers a request that will not run. That spoils an open transaction.
#[cold]
fn refuse(cx: &mut Context, command: Option<&Command>, mut failure: Failure) {
    if let Some(command) = command {
        cx.server.stats.local().of(command).rejected += 1;
    }
    if command.is_some_and(|command| command.name == "exec") {
        cx.session.discard_transaction();
        failure = failure.discarding_transaction();
    } else if let Some(transaction) = &mut cx.session.transaction {
        transaction.spoil();
    }
    failure.report(cx.out, &cx.server.stats);
}

/// A web page can make a browser post to a local port, and the body would run as inline commands.
/// One of these two words always comes before a body.
fn is_http(request: &Args) -> bool {
    let name = request.get(0).unwrap_or_default();
    name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:")
}
