//! Running the requests that have arrived.

use std::time::Instant;

use super::{Connection, Ending, Session};
use crate::dispatch::{self, Context, Failure, TABLE};
use crate::resp::Reply;

/// A batch ends after this many commands, or this many bytes of replies, so that one client's
/// pipeline delays the others by well under a millisecond.
const MAX_COMMANDS: usize = 1024;
const MAX_REPLY_BYTES: usize = 64 * 1024;

impl Connection {
    /// Runs requests until the input runs out, one blocks or ends the connection, or the batch is
    /// full.
    pub(super) fn run_batch(&mut self) {
        let now = Instant::now();
        self.session.tally.start_batch(now);
        self.session.stopwatch.start(now, self.session.config.slow_threshold());
        #[cfg(feature = "cluster")]
        self.session.routing.begin_batch(&self.server, now);
        let input = self.input.unread();
        let full_at = self.output.reply.size() + MAX_REPLY_BYTES;
        let mut cx = Context {
            store: self.store.as_any(),
            out: &mut self.output.reply,
            session: &mut self.session,
            server: &self.server,
            // Any row will do: each call puts its own here.
            command: &TABLE.commands()[0],
        };
        let (mut consumed, mut replies, mut is_starved) = (0, 0, false);
        for _ in 0..MAX_COMMANDS {
            let limits = cx.session.request_limits();
            let request = match self.parser.parse(&input[consumed..], limits) {
                Ok(Some(request)) => request,
                Ok(None) => {
                    is_starved = true;
                    break;
                }
                Err(error) => {
                    Failure::new(format!("Protocol error: {error}"))
                        .report(cx.out, &cx.server.stats);
                    cx.session.ending = Some(Ending::Close);
                    break;
                }
            };
            consumed += request.length;
            if request.args.is_empty() {
                continue;
            }
            let start = cx.out.bytes.len();
            dispatch::serve(&mut cx, request.args);
            if cx.session.deferred.is_some() {
                consumed -= if cx.session.is_postponed { request.length } else { 0 };
                break;
            }
            replies += keep_or_mute(cx.session, cx.out, start);
            let unconfirmed = self.output.unconfirmed_replies + replies;
            self.output.mail.collect(&cx.session.client, cx.out, unconfirmed);
            if cx.session.ending.is_some() || cx.out.size() >= full_at {
                break;
            }
            self.look_ahead.step(&cx.store, &input[consumed..], limits);
        }
        #[cfg(feature = "cluster")]
        cx.session.routing.end_batch();
        let selected = cx.store.database();
        if selected != self.store.database() {
            self.store.select(selected).expect("SELECT has checked the number");
        }
        self.has_work = !is_starved && consumed < input.len();
        self.output.unconfirmed_replies += replies;
        self.input.consume(consumed);
        self.parser.shrink();
        let now = self.session.tally.report(&self.server.stats);
        self.publish(now);
    }

    /// Tells the rest of the server what this connection has done, before the client hears of it.
    pub(super) fn publish(&mut self, now: Instant) {
        let unblocker = self.session.deferred.as_mut().and_then(|command| command.unblocker.take());
        let is_blocked = self.session.deferred.is_some();
        let mut status = self.session.publish(self.store.database());
        status.last_active = now;
        status.input_bytes = self.input.unread().len();
        status.output_bytes = 0;
        status.is_blocked = is_blocked;
        let stale = std::mem::replace(&mut status.unblocker, unblocker);
        drop((status, stale));
        self.set_blocked(is_blocked);
    }
}

/// Takes back the reply that begins at `start` if the client has asked for silence. Returns how
/// many replies that leaves: one or none.
#[inline]
pub(super) fn keep_or_mute(session: &mut Session, out: &mut Reply, start: usize) -> usize {
    if !session.replies.advance() {
        out.truncate(start);
    }
    usize::from(out.bytes.len() > start)
}
