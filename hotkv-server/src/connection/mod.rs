//! One client's task.
//!
//! It reads once, runs every whole request that has arrived, waits until their effects are as
//! durable as promised, and writes once. While a command is blocked, or the client is slow to take
//! its replies, it goes on reading without running anything. That is how a hang-up is noticed, and
//! why a client that sends a whole pipeline before it reads cannot deadlock.

mod batch;
mod input;
mod look_ahead;
mod mail;
mod order;
mod output;
mod session;
mod slack;

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use hotkv_core::Unsynced;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tracing::{debug, warn};

pub(crate) use self::order::note_wake_up;
pub(crate) use self::session::{Deferred, Queue, Replies, Session, Successor};
use self::{input::Input, look_ahead::LookAhead, output::Output, slack::Slack};
use crate::Config;
use crate::clients::{Client, Kind};
use crate::monitoring::monitor;
use crate::resp::Parser;
use crate::server::Shared;

/// How long a killed client has to take the replies that it is owed, which may carry jobs.
const KILL_GRACE: Duration = Duration::from_secs(1);
/// How many reads a closing connection spends on input that it will not run.
const MAX_DISCARDED_READS: usize = 16;

/// A client's byte stream, of whatever kind.
pub(crate) type Socket = Box<dyn Transport>;

pub(crate) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// Why a connection stops running commands.
pub(crate) enum Ending {
    /// It closes once the replies so far are out.
    Close,
    /// The socket has failed.
    Broken,
    /// It spoke HTTP.
    Http,
    InputLimit,
    OutputLimit,
    /// Once the replies so far are out, it carries something other than commands.
    HandOver(Successor),
}

struct Connection {
    socket: Socket,
    input: Input,
    parser: Parser,
    look_ahead: LookAhead,
    output: Output,
    slack: Slack,
    store: Unsynced,
    session: Session,
    server: Arc<Shared>,
    config_changes: watch::Receiver<Arc<Config>>,
    /// Whether the input may hold a whole request.
    has_work: bool,
    /// Whether the client has closed its side.
    is_input_over: bool,
    /// Whether this connection is counted among the blocked.
    is_blocked: bool,
}

/// Serves a client until it leaves or is killed.
pub(crate) async fn serve(socket: Socket, client: Arc<Client>, server: Arc<Shared>) {
    let mut connection = Connection::new(socket, client, server);
    let ending = connection.run().await;
    connection.end(ending).await;
}

impl Connection {
    fn new(socket: Socket, client: Arc<Client>, server: Arc<Shared>) -> Self {
        let mut config_changes = server.config.subscribe();
        let config = Arc::clone(&config_changes.borrow_and_update());
        Self {
            socket,
            input: Input::default(),
            parser: Parser::default(),
            look_ahead: LookAhead::default(),
            output: Output::new(),
            slack: Slack::default(),
            store: server.db.unsynced(),
            session: Session::new(client, config),
            server,
            config_changes,
            has_work: false,
            is_input_over: false,
            is_blocked: false,
        }
    }

    async fn run(&mut self) -> Ending {
        self.session.client.attach().await;
        loop {
            if let Err(ending) = poll_fn(|task| self.poll_work(task)).await {
                return ending;
            }
            let has_run_commands = self.has_work;
            if has_run_commands {
                self.run_batch();
            } else {
                self.publish(Instant::now());
            }
            self.confirm().await;
            if let Some(ending) = self.session.ending.take() {
                return ending;
            }
            // A client that always has more to run takes turns with the others.
            if self.session.deferred.is_none() && (self.has_work || self.input.was_filled()) {
                let _ = poll_fn(|task| Poll::Ready(self.poll_flush(task))).await;
                tokio::task::yield_now().await;
            } else if has_run_commands
                && !self.is_blocked
                && self.server.clients.blocked.load(Ordering::Relaxed) > 0
            {
                // The workers that it may have served get their jobs before it gets its replies.
                order::give_way();
            }
        }
    }

    /// Sends and receives until there is something to run, or a deferred command has replied.
    fn poll_work(&mut self, task: &mut Context) -> Poll<Result<(), Ending>> {
        ready!(order::poll_turn(task));
        if self.session.client.is_killed() {
            return Poll::Ready(Err(Ending::Close));
        }
        self.refresh_config();
        self.output.mail.collect(&self.session.client, &mut self.output.reply, 0);
        self.output.confirm();
        if !self.session.is_in_brief_wait(task) && self.poll_flush(task)?.is_pending() {
            self.check_backlog()?;
        }

        let is_held = self.session.deferred.is_some()
            || self.output.backlog() >= self.session.backlog_limit();
        while !self.is_input_over && (is_held || !self.has_work) {
            let Poll::Ready(read) = self.input.poll_fill(task, &mut self.socket) else { break };
            self.received(read.map_err(|_| Ending::Broken)?)?;
        }
        self.slack.poll_trim(task, [&mut self.input.bytes, &mut self.output.reply.bytes]);

        if self.is_input_over && (self.session.deferred.is_some() || !self.has_work) {
            Poll::Ready(Err(Ending::Close))
        } else if self.session.deferred.is_some() {
            self.poll_deferred(task)
        } else if self.has_work && !is_held {
            Poll::Ready(Ok(()))
        } else {
            Poll::Pending
        }
    }

    /// Called only after a read has found the client still there: a pop that is collected for a
    /// client that has gone is lost, while one that is dropped goes back to its queue.
    fn poll_deferred(&mut self, task: &mut Context) -> Poll<Result<(), Ending>> {
        // With tokio's budget spent that read was never tried, and the task is due to run again.
        let may_collect = tokio::task::coop::has_budget_remaining();
        let Some(deferred) = self.session.deferred.as_mut().filter(|_| may_collect) else {
            return Poll::Pending;
        };
        let start = self.output.reply.bytes.len();
        if let Err(failure) = ready!((deferred.finish)(task, &mut self.output.reply)) {
            // A kill ends the wait with an error, which is not the client's to see.
            if self.session.client.is_killed() {
                return Poll::Ready(Err(Ending::Close));
            }
            let command = deferred.command;
            #[cfg(feature = "cluster")]
            let Some(failure) = crate::cluster::redirect(&mut self.session, &self.server, failure)
            else {
                return self.poll_deferred(task);
            };
            failure.report_for(command, &mut self.output.reply, &self.server.stats);
        }
        self.session.deferred = None;
        if !std::mem::take(&mut self.session.is_postponed) {
            self.output.unconfirmed_replies +=
                batch::keep_or_mute(&mut self.session, &mut self.output.reply, start);
        }
        Poll::Ready(Ok(()))
    }

    fn received(&mut self, count: usize) -> Result<(), Ending> {
        self.session.tally.bytes_in += count as u64;
        self.has_work |= count > 0;
        self.is_input_over = count == 0;
        if self.pending_input() > self.session.input_limit() {
            return Err(Ending::InputLimit);
        }
        Ok(())
    }

    fn pending_input(&self) -> usize {
        self.input.unread().len() + self.session.transaction.as_ref().map_or(0, Queue::footprint)
    }

    fn check_backlog(&mut self) -> Result<(), Ending> {
        self.session.client.note_backlog(self.output.backlog());
        let kind = if self.session.is_monitor { Kind::Subscriber } else { self.session.kind };
        let limit = self.session.config.output_limit(kind);
        if self.output.exceeds(limit) { Err(Ending::OutputLimit) } else { Ok(()) }
    }

    fn poll_flush(&mut self, task: &mut Context) -> Poll<Result<(), Ending>> {
        let sent = &mut self.session.tally.bytes_out;
        self.output.poll_flush(task, &mut self.socket, sent).map_err(|_| Ending::Broken)
    }

    fn refresh_config(&mut self) {
        if self.config_changes.has_changed().unwrap_or(false) {
            self.session.config = Arc::clone(&self.config_changes.borrow_and_update());
        }
    }

    /// Holds new replies and messages back until what they reveal is as durable as the mode promises.
    async fn confirm(&mut self) {
        let synced = if self.session.config.appendonly { self.sync().await } else { Ok(()) };
        if self.session.embargo.is_awaited() {
            crate::pubsub::release(&self.server, &mut self.session.embargo, synced.is_ok()).await;
        }
        if let Err(error) = synced {
            self.output.fail(&error.into(), &self.server.stats);
            // The client has been told, and its next commands need not fail for what these ones
            // saw. A blocked command, though, still reports to this handle what it has seen.
            if self.session.deferred.is_none()
                && let Ok(db) = self.server.db.select(self.store.database())
            {
                self.store = db.unsynced();
            }
        }
        #[cfg(feature = "cluster")]
        if self.session.routing.is_pledged() {
            let replies = self.output.unconfirmed_replies;
            if let Err(failure) =
                crate::cluster::redeem(&mut self.session, &self.server, replies).await
            {
                self.output.fail(&failure, &self.server.stats);
            }
        }
        self.output.confirm();
    }

    async fn sync(&mut self) -> hotkv_core::Result<()> {
        let mut sync = self.store.sync();
        match sync.try_take() {
            Some(result) => result,
            None => sync.await,
        }
    }

    fn set_blocked(&mut self, is_blocked: bool) {
        match (std::mem::replace(&mut self.is_blocked, is_blocked), is_blocked) {
            (false, true) => self.server.clients.blocked.fetch_add(1, Ordering::Relaxed),
            (true, false) => self.server.clients.blocked.fetch_sub(1, Ordering::Relaxed),
            _ => return,
        };
    }

    async fn end(mut self, ending: Ending) {
        // First, so that a pop that was served and not collected goes to the next worker now.
        self.session.deferred = None;
        self.set_blocked(false);
        let address = &self.session.client.endpoints.remote;
        match ending {
            Ending::Close => self.close().await,
            Ending::Broken => debug!(address, "lost a connection"),
            Ending::Http => {
                warn!(
                    address,
                    "dropped a connection that speaks HTTP; a web page may be behind it"
                );
            }
            Ending::InputLimit => {
                warn!(address, "dropped a client that passed client-query-buffer-limit");
                self.server.stats.local().input_limit_disconnections += 1;
            }
            Ending::OutputLimit => self.server.drop_overflowed(&self.session.client),
            Ending::HandOver(successor) => self.hand_over(successor).await,
        }
    }

    async fn close(&mut self) {
        let client = Arc::clone(&self.session.client);
        if until_killed(&client, poll_fn(|task| self.poll_flush(task))).await.is_none() {
            let _ = tokio::time::timeout(KILL_GRACE, poll_fn(|task| self.poll_flush(task))).await;
        }
        // Closing over unread input resets the connection, which discards replies still on the way.
        poll_fn(|task| {
            for _ in 0..MAX_DISCARDED_READS {
                self.input.clear();
                let Poll::Ready(Ok(1..)) = self.input.poll_fill(task, &mut self.socket) else {
                    break;
                };
            }
            // Over TLS this tells the client that nothing was cut off.
            let _ = Pin::new(&mut self.socket).poll_shutdown(task);
            Poll::Ready(())
        })
        .await;
    }

    async fn hand_over(&mut self, successor: Successor) {
        let client = Arc::clone(&self.session.client);
        let carry_on = async {
            if poll_fn(|task| self.poll_flush(task)).await.is_ok() {
                let socket = std::mem::replace(&mut self.socket, Box::new(tokio::io::empty()));
                successor(socket, self.input.unread().to_vec()).await;
            }
        };
        until_killed(&client, carry_on).await;
    }
}

/// The client leaves the list however its task ends.
impl Drop for Connection {
    fn drop(&mut self) {
        self.set_blocked(false);
        self.session.tally.report(&self.server.stats);
        monitor::stop(&self.server, &mut self.session);
        self.server.pubsub.lock().forget(&self.session.client);
        self.server.clients.remove(&self.session.client);
    }
}

/// Runs `work` on the client's own task, which a kill wakes.
pub(crate) async fn until_killed<T>(client: &Client, work: impl Future<Output = T>) -> Option<T> {
    let mut work = std::pin::pin!(work);
    poll_fn(|task| match client.is_killed() {
        true => Poll::Ready(None),
        false => work.as_mut().poll(task).map(Some),
    })
    .await
}

#[cfg(test)]
mod tests;
