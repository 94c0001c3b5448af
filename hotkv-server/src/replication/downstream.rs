//! The primary's end of a link: sending one replica the data, and hearing what it confirms.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use hotkv_core::replication::{Feed, Progress, Snapshot, Standing, Update};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{Instant, Sleep, sleep};
use tracing::{info, warn};

use super::wire::{BATCH, Event, Frame, Wire};
use super::{Broken, check_silence};
use crate::clients::{Client, Kind};
use crate::connection::{Session, Socket};
use crate::outgoing::Address;
use crate::server::Shared;

/// A replica's longest frame is its progress.
const MAX_BODY: u64 = 16;
/// How many pieces of a snapshot may wait for the socket.
const PIECES_AHEAD: usize = 8;

/// After a write, updates gather for this long unless somebody waits for them. A write for each
/// client's batch would cost as much as running the batch.
const GATHER_FOR: Duration = Duration::from_millis(1);

/// An attached replica.
pub(crate) struct Replica {
    /// Where it says that it listens.
    pub(crate) address: Address,
    pub(crate) run_id: String,
    /// Which node of the cluster it is.
    #[cfg(feature = "cluster")]
    pub(crate) node: Option<crate::cluster::Id>,
    client: Arc<Client>,
    status: Mutex<ReplicaStatus>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ReplicaStatus {
    /// `None` until it has its copy of the data.
    pub(crate) progress: Option<Progress>,
    /// For how many seconds it has been silent.
    pub(crate) lag: u64,
}

impl Replica {
    pub(crate) fn new(address: Address, run_id: String, session: &Session) -> Self {
        Self {
            address,
            run_id,
            #[cfg(feature = "cluster")]
            node: session.routing.replica,
            client: Arc::clone(&session.client),
            status: Mutex::default(),
        }
    }

    pub(crate) fn status(&self) -> ReplicaStatus {
        *self.status.lock()
    }
}

/// Serves a replica that stands at `standing` until the link breaks.
pub(crate) async fn serve(
    server: Arc<Shared>,
    replica: Replica,
    standing: Standing,
    socket: Socket,
    unread: Vec<u8>,
) {
    let (replica, wire) =
        (Arc::new(replica), Wire::new(socket, BytesMut::from(&*unread), MAX_BODY));
    let Err(error) =
        async { Link::open(&server, &replica, standing, wire).await?.run().await }.await;
    warn!("lost replica {}: {error}", replica.address);
}

struct Link<'a> {
    server: &'a Shared,
    replica: &'a Arc<Replica>,
    wire: Wire,
    /// The rest of the snapshot, which goes before the feed. An empty piece ends it.
    snapshot: Option<mpsc::Receiver<Bytes>>,
    feed: Feed,
    is_gathering: bool,
    gathered: Pin<Box<Sleep>>,
    /// For how many beats it has lagged past the soft limit.
    slow_beats: u64,
}

impl<'a> Link<'a> {
    async fn open(
        server: &'a Shared,
        replica: &'a Arc<Replica>,
        standing: Standing,
        mut wire: Wire,
    ) -> Result<Self, Broken> {
        // A link that broke unnoticed would have the same replica counted twice.
        let is_same = |old: &Arc<Replica>| old.run_id == replica.run_id;
        for old in server.replication.replicas().into_iter().filter(is_same) {
            server.clients.kill(&old.client);
        }
        server.replication.replicas.subscribe().wait_for(|all| !all.iter().any(is_same)).await?;
        let db = server.db.clone();
        let (snapshot, feed) = spawn_blocking(move || db.feed(&standing)).await??;
        let (start, address) = (feed.start().clone(), &replica.address);
        if snapshot.is_some() {
            info!("replica {address} gets a full copy, at offset {}", start.offset);
            server.replication.full_syncs.fetch_add(1, Relaxed);
            wire.send(&Frame::Snapshot(start));
        } else {
            info!("replica {address} resumes from offset {}", start.offset);
            server.replication.partial_syncs.fetch_add(1, Relaxed);
            wire.send(&Frame::Resume(start));
        }
        server.replication.replicas.send_modify(|all| all.push(Arc::clone(replica)));
        let (snapshot, gathered) = (snapshot.map(encode), Box::pin(sleep(Duration::ZERO)));
        Ok(Self {
            server,
            replica,
            wire,
            snapshot,
            feed,
            is_gathering: false,
            gathered,
            slow_beats: 0,
        })
    }

    async fn run(mut self) -> Result<Infallible, Broken> {
        loop {
            poll_fn(|task| self.poll_batch(task)).await?;
            yield_now().await;
        }
    }

    /// Works until it has sent a full batch, after which the clients should have a turn.
    fn poll_batch(&mut self, task: &mut Context) -> Poll<Result<(), Broken>> {
        while let Poll::Ready(event) = self.wire.poll_event(task)? {
            match event {
                Event::Frame(Frame::Progress(progress)) => self.confirm(progress)?,
                Event::Frame(_) => return Poll::Ready(Err("it has sent a primary's frame".into())),
                Event::Beat(silence) => self.review(silence)?,
            }
        }
        ready!(self.wire.poll_flush(task))?;
        if self.is_gathering && self.feed.poll_urged(task)?.is_pending() {
            ready!(self.gathered.as_mut().poll(task));
        }
        self.is_gathering = false;
        while self.wire.queued() < BATCH
            && let Poll::Ready(frame) = self.poll_next(task)?
        {
            self.wire.send(&frame);
        }
        let size = self.wire.queued();
        let _ = self.wire.poll_flush(task)?;
        if size >= BATCH {
            return Poll::Ready(Ok(()));
        }
        // The feed wakes this task for the next update, and the timer is polled then.
        if size > 0 && self.snapshot.is_none() && self.feed.poll_urged(task)?.is_pending() {
            self.is_gathering = true;
            self.gathered.as_mut().reset(Instant::now() + GATHER_FOR);
        }
        Poll::Pending
    }

    fn poll_next(&mut self, task: &mut Context) -> Poll<Result<Frame, Broken>> {
        let Some(snapshot) = &mut self.snapshot else {
            return Poll::Ready(Ok(Frame::Update(ready!(self.feed.poll_next(task))?)));
        };
        let piece = ready!(snapshot.poll_recv(task)).ok_or("the snapshot has failed")?;
        if piece.is_empty() {
            self.snapshot = None;
            return Poll::Ready(Ok(Frame::SnapshotEnd));
        }
        Poll::Ready(Ok(Frame::Update(Update::Records(piece))))
    }

    /// The status changes first, so that whoever is woken finds the replica online.
    fn confirm(&mut self, progress: Progress) -> Result<(), Broken> {
        let status = ReplicaStatus { progress: Some(progress), lag: 0 };
        let before = std::mem::replace(&mut *self.replica.status.lock(), status);
        if before.progress.is_none() || before.lag > 0 {
            self.server.replication.count_good_replicas(&self.server.current_config());
        }
        self.feed.confirm(progress)?;
        self.server.replication.progress.notify_waiters();
        Ok(())
    }

    fn review(&mut self, silence: u64) -> Result<(), Broken> {
        let config = self.server.current_config();
        self.replica.status.lock().lag = silence;
        self.server.replication.count_good_replicas(&config);
        let (limit, lag) = (config.output_limit(Kind::Replica), self.feed.lag()?);
        let is_slow = limit.soft > 0 && lag >= limit.soft as u64;
        self.slow_beats = if is_slow { self.slow_beats + 1 } else { 0 };
        if Duration::from_secs(self.slow_beats) > limit.grace {
            return Err("it has stayed too far behind".into());
        }
        check_silence(&config, silence)
    }
}

/// The replica leaves the list however its task ends.
impl Drop for Link<'_> {
    fn drop(&mut self) {
        let replication = &self.server.replication;
        replication.replicas.send_modify(|all| all.retain(|it| !Arc::ptr_eq(it, self.replica)));
        replication.count_good_replicas(&self.server.current_config());
    }
}

/// Encodes a snapshot on another thread, no faster than its pieces are taken.
fn encode(snapshot: Snapshot) -> mpsc::Receiver<Bytes> {
    let (sender, pieces) = mpsc::channel(PIECES_AHEAD);
    let send = move |piece: &[u8]| sender.blocking_send(Bytes::copy_from_slice(piece));
    spawn_blocking(move || snapshot.records(&send).and_then(|()| send(&[])));
    pieces
}
