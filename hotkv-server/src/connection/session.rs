//! The state that a connection's commands read and change.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use hotkv_core::{Unblocker, Watch};
use parking_lot::MutexGuard;
use tokio::time::{Instant, Sleep, sleep_until};

use super::{Ending, Socket};
use crate::Config;
use crate::clients::{Client, Kind, Status};
use crate::dispatch::{Command, Outcome};
use crate::embargo::Embargo;
use crate::monitoring::Stopwatch;
use crate::resp::{Args, ArgsBuf, Limits, Reply};
use crate::stats::Tally;

/// What may wait to run, or to be read, for a client that has yet to give the password.
const UNAUTHENTICATED_BUFFER: usize = 64 * 1024;
/// A client's commands are put off while it has this much to read.
const MAX_BACKLOG: usize = 8 * 1024 * 1024;
const BRIEF_WAIT: Duration = Duration::from_millis(1);

pub(crate) struct Session {
    pub(crate) client: Arc<Client>,
    /// The settings as of the start of this batch.
    pub(crate) config: Arc<Config>,
    pub(crate) kind: Kind,
    pub(crate) is_monitor: bool,
    pub(crate) is_authenticated: bool,
    pub(crate) replies: Replies,
    pub(crate) last_command: Option<&'static Command>,
    pub(crate) tally: Tally,
    pub(crate) stopwatch: Stopwatch,
    /// Holds back what this batch sends to other clients.
    pub(crate) embargo: Embargo,
    /// The commands queued since MULTI.
    pub(crate) transaction: Option<Queue>,
    pub(crate) watch: Option<Watch>,
    /// A command that has yet to finish. Nothing else runs until it has.
    pub(crate) deferred: Option<Deferred>,
    /// Whether that command has not started, and is read again when its wait is over.
    pub(crate) is_postponed: bool,
    #[cfg(feature = "cluster")]
    pub(crate) routing: crate::cluster::Routing,
    /// The end of the last [brief wait](Self::expect_brief_wait). Moving a timer is far cheaper
    /// than making one.
    brief_wait: Option<Pin<Box<Sleep>>>,
    /// Set by a command after which no other may run.
    pub(crate) ending: Option<Ending>,
}

impl Session {
    pub(super) fn new(client: Arc<Client>, config: Arc<Config>) -> Self {
        Self {
            client,
            is_authenticated: !config.has_password(),
            embargo: Embargo::new(&config),
            config,
            kind: Kind::Normal,
            is_monitor: false,
            replies: Replies::On,
            last_command: None,
            tally: Tally::new(),
            stopwatch: Stopwatch::new(),
            transaction: None,
            watch: None,
            deferred: None,
            is_postponed: false,
            #[cfg(feature = "cluster")]
            routing: Default::default(),
            brief_wait: None,
            ending: None,
        }
    }

    #[inline]
    pub(crate) fn needs_password(&self) -> bool {
        !self.is_authenticated && self.config.has_password()
    }

    pub(crate) fn discard_transaction(&mut self) {
        self.transaction = None;
        self.watch = None;
    }

    /// Says that the deferred command, if any, should end in a moment. The replies before it wait
    /// for that long, to go out in one write with its own.
    pub(crate) fn expect_brief_wait(&mut self) {
        if self.deferred.is_some() {
            let end = Instant::now() + BRIEF_WAIT;
            self.brief_wait.get_or_insert_with(|| Box::pin(sleep_until(end))).as_mut().reset(end);
        }
    }

    #[inline]
    pub(super) fn is_in_brief_wait(&mut self, task: &mut task::Context) -> bool {
        let timer = self.brief_wait.as_mut().filter(|_| self.deferred.is_some());
        timer.is_some_and(|timer| timer.as_mut().poll(task).is_pending())
    }

    /// Brings what CLIENT LIST shows of the session up to date.
    pub(crate) fn publish(&self, database: usize) -> MutexGuard<'_, Status> {
        let mut status = self.client.status();
        status.kind = self.kind;
        status.is_monitor = self.is_monitor;
        status.database = database;
        status.last_command = self.last_command;
        status.queued = self.transaction.as_ref().map(|queue| queue.commands.len());
        status
    }

    #[inline]
    pub(super) fn request_limits(&self) -> Limits {
        Limits { max_bulk: self.config.proto_max_bulk_len, unauthenticated: self.needs_password() }
    }

    /// How much the client may have sent that has yet to run.
    pub(super) fn input_limit(&self) -> usize {
        let limit = self.config.client_query_buffer_limit;
        if self.needs_password() { limit.min(16 * UNAUTHENTICATED_BUFFER) } else { limit }
    }

    /// How much the client may leave unread before its commands are put off.
    pub(super) fn backlog_limit(&self) -> usize {
        if self.needs_password() { UNAUTHENTICATED_BUFFER } else { MAX_BACKLOG }
    }
}

/// What CLIENT REPLY has asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Replies {
    On,
    Off,
    /// Neither this command nor the next is answered.
    SkipNext,
    /// This command is not answered.
    Skip,
}

impl Replies {
    /// Moves on to the next command, and says whether the one that has ended is answered.
    #[inline]
    pub(super) fn advance(&mut self) -> bool {
        match *self {
            Self::On => return true,
            Self::Off => {}
            Self::SkipNext => *self = Self::Skip,
            Self::Skip => *self = Self::On,
        }
        false
    }
}

/// The commands of an open transaction.
#[derive(Default)]
pub(crate) struct Queue {
    /// Each command, with the number of its words.
    commands: Vec<(&'static Command, usize)>,
    words: ArgsBuf,
    is_spoiled: bool,
}

impl Queue {
    pub(crate) fn push(&mut self, command: &'static Command, request: Args) {
        self.commands.push((command, request.len()));
        request.for_each(|word| self.words.push(word));
    }

    /// Notes that a command was refused, so that none may run.
    pub(crate) fn spoil(&mut self) {
        self.is_spoiled = true;
    }

    pub(crate) fn is_spoiled(&self) -> bool {
        self.is_spoiled
    }

    pub(crate) fn requests(&self) -> impl ExactSizeIterator<Item = (&'static Command, Args<'_>)> {
        let mut words = self.words.args();
        let commands = self.commands.iter();
        commands.map(move |&(command, count)| (command, words.split_off(count).unwrap_or_default()))
    }

    pub(super) fn footprint(&self) -> usize {
        self.words.footprint() + size_of_val(self.commands.as_slice())
    }
}

/// Writes the reply of a deferred command once there is one.
type Finish = Box<dyn FnMut(&mut task::Context, &mut Reply) -> Poll<Outcome> + Send>;

/// A command that has started and will reply later. Dropping it cancels it.
pub(crate) struct Deferred {
    pub(crate) command: &'static Command,
    pub(crate) unblocker: Option<Unblocker>,
    pub(crate) finish: Finish,
}

/// Carries on with a connection in another protocol, given its socket and the bytes that were
/// read from it but not run. It is dropped if the client is killed.
pub(crate) type Successor =
    Box<dyn FnOnce(Socket, Vec<u8>) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send>;
