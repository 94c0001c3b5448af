//! Who is connected: the side of each connection that other tasks can see and signal.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::{Poll, Waker};
use std::time::Instant;

use hotkv_core::{Unblock, Unblocker};
use parking_lot::{Mutex, MutexGuard};

use crate::dispatch::Command;
use crate::embargo::{Embargo, Hold};
use crate::resp::Reply;

/// The classes of client that CLIENT KILL and the output limits tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Normal,
    Replica,
    Subscriber,
    Primary,
}

impl Kind {
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        match name.to_ascii_lowercase().as_slice() {
            b"normal" => Some(Self::Normal),
            b"replica" | b"slave" => Some(Self::Replica),
            b"pubsub" => Some(Self::Subscriber),
            b"master" => Some(Self::Primary),
            _ => None,
        }
    }
}

/// The two ends of a connection, as CLIENT LIST spells them.
#[derive(Clone, Debug)]
pub(crate) struct Endpoints {
    pub(crate) remote: String,
    pub(crate) local: String,
    pub(crate) is_unix: bool,
}

/// What a connection last said of itself. It speaks once a batch.
pub(crate) struct Status {
    pub(crate) name: String,
    pub(crate) library_name: String,
    pub(crate) library_version: String,
    pub(crate) kind: Kind,
    pub(crate) is_monitor: bool,
    pub(crate) database: usize,
    /// How many channels, patterns and shard channels it listens to.
    pub(crate) subscriptions: [usize; 3],
    pub(crate) last_command: Option<&'static Command>,
    pub(crate) last_active: Instant,
    /// The number of commands queued, if a transaction is open.
    pub(crate) queued: Option<usize>,
    pub(crate) input_bytes: usize,
    pub(crate) output_bytes: usize,
    /// Whether a command has yet to finish.
    pub(crate) is_blocked: bool,
    /// Ends that command early, if it is a wait.
    pub(crate) unblocker: Option<Unblocker>,
    /// Frames from other tasks, in the protocol that the connection speaks.
    pub(crate) outbox: Reply,
    /// Those of them that wait for their senders' syncs, in order.
    held: Vec<Held>,
    /// Wakes the connection's task.
    pub(crate) waker: Waker,
}

/// Whole frames that may not go out yet, and so hold back whatever follows them.
pub(crate) struct Held {
    pub(crate) start: usize,
    pub(crate) length: usize,
    pub(crate) hold: Hold,
}

/// One connected client.
pub(crate) struct Client {
    pub(crate) id: u64,
    pub(crate) endpoints: Endpoints,
    pub(crate) connected_at: Instant,
    is_killed: AtomicBool,
    /// Spares the connection the lock while the outbox is empty.
    has_mail: AtomicBool,
    status: Mutex<Status>,
}

impl Client {
    fn new(id: u64, endpoints: Endpoints) -> Self {
        let connected_at = Instant::now();
        let status = Status {
            name: String::new(),
            library_name: String::new(),
            library_version: String::new(),
            kind: Kind::Normal,
            is_monitor: false,
            database: 0,
            subscriptions: [0; 3],
            last_command: None,
            last_active: connected_at,
            queued: None,
            input_bytes: 0,
            output_bytes: 0,
            is_blocked: false,
            unblocker: None,
            outbox: Reply::default(),
            held: Vec::new(),
            waker: Waker::noop().clone(),
        };
        let (is_killed, has_mail) = Default::default();
        Self { id, endpoints, connected_at, is_killed, has_mail, status: Mutex::new(status) }
    }

    pub(crate) fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock()
    }

    #[inline]
    pub(crate) fn is_killed(&self) -> bool {
        self.is_killed.load(Ordering::Acquire)
    }

    /// Lets other tasks wake the one that calls this. Its waker never changes, so once is enough.
    pub(crate) async fn attach(&self) {
        let waker = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
        self.status().waker = waker;
    }

    /// Records how much the client has yet to read. One that is getting through it is not idle.
    pub(crate) fn note_backlog(&self, bytes: usize) {
        let mut status = self.status();
        if bytes < std::mem::replace(&mut status.output_bytes, bytes) {
            status.last_active = Instant::now();
        }
    }

    /// Ends the client's wait. Returns whether there was one that had not been served yet.
    pub(crate) fn unblock(&self, how: Unblock) -> bool {
        let unblocker = self.status().unblocker.take();
        unblocker.is_some_and(|unblocker| unblocker.unblock(how))
    }

    /// Sends frames that the client did not ask for. They go out between replies, and count
    /// towards its output limit.
    pub(crate) fn push(&self, write: impl FnOnce(&mut Reply)) {
        self.push_within(0, &mut Embargo::default(), write);
    }

    /// Like [`Self::push`], on behalf of another client. Says whether the outbox is still under
    /// `limit`, where 0 is none.
    ///
    /// A connection enforces its own limits, but only when it runs. One long transaction or script
    /// could push without end before then.
    pub(crate) fn push_within(
        &self,
        limit: usize,
        embargo: &mut Embargo,
        write: impl FnOnce(&mut Reply),
    ) -> bool {
        let Status { outbox, held, waker, .. } = &mut *self.status();
        let start = outbox.bytes.len();
        write(outbox);
        if embargo.applies() {
            let length = outbox.bytes.len() - start;
            match held.last_mut() {
                Some(last) if last.start + last.length == start && embargo.will_end(&last.hold) => {
                    last.length += length;
                }
                _ => held.push(Held { start, length, hold: embargo.hold() }),
            }
        }
        if !self.has_mail.swap(true, Ordering::Release) {
            waker.wake_by_ref();
        }
        limit == 0 || outbox.bytes.len() < limit
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Acquire)
    }

    /// Empties the outbox.
    pub(crate) fn take_mail(&self) -> (Vec<u8>, Vec<Held>) {
        let mut status = self.status();
        self.has_mail.store(false, Ordering::Relaxed);
        (std::mem::take(&mut status.outbox.bytes), std::mem::take(&mut status.held))
    }
}

/// All the clients of a server.
#[derive(Default)]
pub(crate) struct Clients {
    roster: Mutex<Roster>,
    /// How many have a command that has yet to finish.
    pub(crate) blocked: AtomicUsize,
}

#[derive(Default)]
struct Roster {
    by_id: BTreeMap<u64, Arc<Client>>,
    last_id: u64,
}

impl Clients {
    /// Registers a new client, unless there are `limit` already.
    pub(crate) fn admit(&self, endpoints: Endpoints, limit: usize) -> Option<Arc<Client>> {
        let mut roster = self.roster.lock();
        if roster.by_id.len() >= limit {
            return None;
        }
        roster.last_id += 1;
        let client = Arc::new(Client::new(roster.last_id, endpoints));
        roster.by_id.insert(client.id, Arc::clone(&client));
        Some(client)
    }

    pub(crate) fn remove(&self, client: &Client) {
        self.roster.lock().by_id.remove(&client.id);
    }

    /// Disconnects a client. By the time this returns it is off the list and out of every line.
    pub(crate) fn kill(&self, client: &Client) {
        client.is_killed.store(true, Ordering::Release);
        client.unblock(Unblock::Error);
        client.status().waker.wake_by_ref();
        self.remove(client);
    }

    pub(crate) fn get(&self, id: u64) -> Option<Arc<Client>> {
        self.roster.lock().by_id.get(&id).cloned()
    }

    /// Oldest first.
    pub(crate) fn all(&self) -> Vec<Arc<Client>> {
        self.roster.lock().by_id.values().cloned().collect()
    }

    pub(crate) fn count(&self) -> usize {
        self.roster.lock().by_id.len()
    }
}
