//! The replica's end of a link: following one primary, through any number of connections.

use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use hotkv_core::replication::{Intake, Standing, Update};
use tokio::task::{block_in_place, spawn_blocking, yield_now};
use tokio::time::sleep;
use tracing::{info, warn};

use super::handshake::{self, Follow};
use super::wire::{BATCH, Event, Frame, Wire};
use super::{Broken, check_silence, messages};
use crate::clients::{Client, Kind};
use crate::connection::until_killed;
use crate::outgoing::{self, Address, Peer};
use crate::server::Shared;

/// The pause between attempts starts at the first and doubles up to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));
/// No more records are taken while this many bytes wait for the disk.
const MAX_UNSETTLED: u64 = 32 << 20;
const OUT_OF_PLACE: &str = "it has sent a frame out of place";

/// The primary that this server follows.
pub(crate) struct Primary {
    pub(crate) address: Address,
    pub(super) status: parking_lot::Mutex<PrimaryStatus>,
}

#[derive(Clone, Default)]
pub(crate) struct PrimaryStatus {
    pub(crate) link: LinkState,
    /// For how many seconds it has been silent.
    pub(crate) silence: u64,
    /// When a link that was up last went down.
    pub(crate) lost_at: Option<Instant>,
    /// Why the link is not up.
    pub(crate) error: Option<String>,
    /// Whether data of an unrelated history may replace ours. It holds for one sync.
    pub(super) is_trusted: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum LinkState {
    #[default]
    Connecting,
    Copying,
    Up,
}

impl Primary {
    pub(crate) fn status(&self) -> PrimaryStatus {
        self.status.lock().clone()
    }
}

/// Follows `primary` until it is aborted.
pub(super) async fn run(server: Arc<Shared>, primary: Arc<Primary>, intake: Intake) {
    let mut follower = Follower { server: &server, primary: &primary, intake };
    let mut pause = PAUSES.0;
    while !*server.stop.borrow() {
        let Err(error) = follower.connect().await;
        let was_up = follower.note_failure(&error);
        pause = if was_up { PAUSES.0 } else { PAUSES.1.min(pause * 2) };
        sleep(pause).await;
    }
}

struct Follower<'a> {
    server: &'a Arc<Shared>,
    primary: &'a Primary,
    intake: Intake,
}

/// Has the link shown by CLIENT LIST, and within reach of CLIENT KILL.
struct Listed<'a>(&'a Shared, Arc<Client>);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.clients.remove(&self.1);
    }
}

impl Follower<'_> {
    async fn connect(&mut self) -> Result<Infallible, Broken> {
        let config = self.server.current_config();
        let peer =
            outgoing::connect(&config, &self.primary.address, config.peer_password()).await?;
        let client = self.server.clients.admit(peer.endpoints.clone(), usize::MAX);
        let Listed(_, client) = &Listed(self.server, client.ok_or("there are too many clients")?);
        client.status().kind = Kind::Primary;
        client.attach().await;
        until_killed(client, self.follow(peer)).await.unwrap_or(Err("the link was killed".into()))
    }

    async fn follow(&mut self, mut peer: Peer) -> Result<Infallible, Broken> {
        #[cfg(feature = "cluster")]
        crate::cluster::introduce_replica(self.server, &mut peer).await?;
        let (config, store) = (self.server.current_config(), self.server.db.unsynced());
        let standing = store.standing()?;
        let has_keys = store.stats()?.databases.iter().any(|database| database.keys > 0);
        let is_guarded = standing.history.id().is_some() && !self.primary.status.lock().is_trusted;
        let request = Follow {
            run_id: self.server.run_id.clone(),
            host: config.replica_announce_ip.clone(),
            port: Some(config.replica_announce_port)
                .filter(|port| *port != 0)
                .unwrap_or(config.link_port()),
            standing,
            only_related: has_keys && is_guarded,
        };
        handshake::ask(&config, &mut peer, &request.words()).await??;

        let mut wire = Wire::new(peer.socket, peer.unread, u64::MAX);
        match self.next_frame(&mut wire).await? {
            Frame::Resume(standing) if standing.offset == store.offset() => {
                block_in_place(|| self.intake.resume(&standing.history))?;
            }
            Frame::Snapshot(standing) => self.copy(&mut wire, standing).await?,
            _ => return Err(OUT_OF_PLACE.into()),
        }
        info!("following {} from offset {}", self.primary.address, store.offset());
        *self.primary.status.lock() = PrimaryStatus { link: LinkState::Up, ..Default::default() };
        self.server.replication.progress.notify_waiters();
        self.stream(&mut wire).await
    }

    async fn copy(&mut self, wire: &mut Wire, standing: Standing) -> Result<(), Broken> {
        info!("copying the data of {}", self.primary.address);
        self.primary.status.lock().link = LinkState::Copying;
        let mut load = self.intake.load(standing);
        loop {
            match self.next_frame(wire).await? {
                Frame::Update(Update::Records(records)) => load.apply(&records)?,
                Frame::SnapshotEnd => break,
                _ => return Err(OUT_OF_PLACE.into()),
            }
            yield_now().await;
        }
        Ok(wire.idle_during(spawn_blocking(|| load.install())).await??)
    }

    async fn next_frame(&self, wire: &mut Wire) -> Result<Frame, Broken> {
        loop {
            match poll_fn(|task| wire.poll_event(task)).await? {
                Event::Frame(frame) => return Ok(frame),
                Event::Beat(silence) => self.note_silence(silence)?,
            }
        }
    }

    async fn stream(&mut self, wire: &mut Wire) -> Result<Infallible, Broken> {
        loop {
            match poll_fn(|task| self.poll_event(wire, task)).await? {
                Event::Frame(Frame::Update(Update::Records(records))) => {
                    self.intake.apply(&records)?;
                    self.server.replication.progress.notify_waiters();
                    if records.len() > BATCH / 2 {
                        yield_now().await;
                    }
                }
                Event::Frame(Frame::Update(Update::Message(message))) => {
                    messages::deliver(self.server, &message).await?;
                }
                Event::Frame(Frame::Update(Update::Sync)) => self.intake.sync(),
                Event::Frame(_) => return Err(OUT_OF_PLACE.into()),
                Event::Beat(silence) => self.note_silence(silence)?,
            }
        }
    }

    /// Reports the progress whenever the frames that have arrived are used up.
    fn poll_event(
        &mut self,
        wire: &mut Wire,
        task: &mut std::task::Context,
    ) -> Poll<Result<Event, Broken>> {
        if let Some(frame) = wire.take_frame()? {
            return Poll::Ready(Ok(Event::Frame(frame)));
        }
        // Read first: if the disk catches up after this, polling the progress sees it or is woken.
        let is_flooded = self.intake.unsettled() > MAX_UNSETTLED;
        if wire.poll_flush(task)?.is_ready()
            && let Poll::Ready(progress) = self.intake.poll_progress(task)?
        {
            wire.send(&Frame::Progress(progress));
            if is_flooded {
                task.waker().wake_by_ref();
            }
        }
        if is_flooded { wire.poll_idle(task).map(Err) } else { wire.poll_event(task) }
    }

    fn note_silence(&self, silence: u64) -> Result<(), Broken> {
        self.primary.status.lock().silence = silence;
        check_silence(&self.server.current_config(), silence)
    }

    /// Returns whether the link had been up.
    fn note_failure(&self, error: &Broken) -> bool {
        let (mut status, error) = (self.primary.status.lock(), error.to_string());
        let was_up = std::mem::take(&mut status.link) == LinkState::Up;
        if was_up {
            status.lost_at = Some(Instant::now());
        }
        if status.error.as_ref() != Some(&error) {
            warn!("cannot follow {}: {error}", self.primary.address);
            status.error = Some(error);
        }
        was_up
    }
}
