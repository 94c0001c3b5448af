//! The replies that a client has yet to be sent.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use tokio::io::AsyncWrite;

use super::Socket;
use super::mail::{Mail, Step};
use crate::config::OutputLimit;
use crate::dispatch::Failure;
use crate::resp::Reply;
use crate::stats::Stats;

/// Replies pass through three stages: written, confirmed as durable, and sent.
#[derive(Default)]
pub(super) struct Output {
    pub(super) reply: Reply,
    pub(super) mail: Mail,
    /// How many bytes of `reply` the socket has taken.
    sent: usize,
    /// How many bytes of `reply` may be sent.
    confirmed: usize,
    /// How many commands the bytes after those answer.
    pub(super) unconfirmed_replies: usize,
    /// Whether replies have been added behind half-sent ones. If not, nothing need be moved up.
    has_grown: bool,
    over_soft_limit_since: Option<Instant>,
}

impl Output {
    pub(super) fn new() -> Self {
        Self { reply: Reply::for_socket(), ..Self::default() }
    }

    pub(super) fn backlog(&self) -> usize {
        self.reply.size() - self.sent
    }

    /// Lets everything that has been written go out.
    pub(super) fn confirm(&mut self) {
        self.has_grown |= self.sent > 0 && self.confirmed < self.reply.bytes.len();
        self.confirmed = self.reply.bytes.len();
        self.unconfirmed_replies = 0;
        self.mail.confirm();
    }

    /// Turns each unconfirmed reply into an error, so that the client stays in step.
    pub(super) fn fail(&mut self, failure: &Failure, stats: &Stats) {
        let (start, replies) = (self.confirmed, self.unconfirmed_replies);
        self.mail
            .rewrite_replies(&mut self.reply, start, replies, |out| failure.report(out, stats));
    }

    /// Sends what is confirmed, and adds the number of bytes to `total`.
    pub(super) fn poll_flush(
        &mut self,
        task: &mut Context,
        socket: &mut Socket,
        total: &mut u64,
    ) -> Poll<io::Result<()>> {
        while self.sent < self.confirmed {
            let (splice_at, value) = self.reply.splices.first().unwrap_or((usize::MAX, &[]));
            let unsent = match self.mail.next_step(task, self.sent..self.confirmed.min(splice_at)) {
                Step::SendUntil(_) if splice_at == self.sent => value,
                Step::SendUntil(end) => &self.reply.bytes[self.sent..end],
                Step::Skip(count) => {
                    self.advance(count);
                    continue;
                }
                Step::Wait => {
                    ready!(Pin::new(socket).poll_flush(task))?;
                    return Poll::Pending;
                }
            };
            let count = ready!(Pin::new(&mut *socket).poll_write(task, unsent))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            *total += count as u64;
            if splice_at == self.sent {
                self.reply.splices.advance(count);
            } else {
                self.advance(count);
            }
        }
        Pin::new(socket).poll_flush(task)
    }

    fn advance(&mut self, count: usize) {
        self.sent += count;
        // Moving no more than was sent keeps the total work linear.
        if self.backlog() == 0 || (self.has_grown && self.sent >= self.backlog()) {
            self.has_grown = false;
            self.confirmed -= self.sent;
            self.mail.shift(self.sent);
            self.reply.splices.shift(self.sent);
            self.reply.bytes.drain(..std::mem::take(&mut self.sent));
        }
    }

    /// Whether the client has left too much unread, or for too long.
    pub(super) fn exceeds(&mut self, limit: OutputLimit) -> bool {
        let backlog = self.backlog();
        let reaches = |limit| limit > 0 && backlog >= limit;
        if !reaches(limit.soft) {
            self.over_soft_limit_since = None;
        } else if self.over_soft_limit_since.get_or_insert_with(Instant::now).elapsed()
            > limit.grace
        {
            return true;
        }
        reaches(limit.hard)
    }
}
