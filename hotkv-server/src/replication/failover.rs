//! FAILOVER: handing the primary's role to a replica without losing a write.
//!
//! Clients' writes are held while the replica catches up. Then this server stops writing for good,
//! the replica takes the last records, and only then is it asked to take over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hotkv_core::Error;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use super::Broken;
use super::handshake::{self, NOT_READY};
use crate::outgoing::{self, Address};
use crate::server::Shared;

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    None,
    WaitingForSync,
    HandingOver,
    Aborting,
}

/// What FAILOVER was asked for.
#[derive(Default)]
pub(crate) struct Plan {
    /// With none, the first replica to catch up takes over.
    pub(crate) target: Option<Address>,
    pub(crate) timeout: Option<Duration>,
    /// Whether the target takes over when the time is up, whatever it lacks.
    pub(crate) is_forced: bool,
}

#[derive(Default)]
pub(crate) struct Failover {
    stage: watch::Sender<Stage>,
    /// Whether there is a stage, for every command to read.
    is_running: AtomicBool,
}

impl Failover {
    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    pub(crate) fn stage(&self) -> Stage {
        *self.stage.borrow()
    }

    /// Waits until there is none.
    pub(crate) fn ended(&self) -> impl Future<Output = ()> + Send + use<> {
        self.reached(Stage::None)
    }

    /// Returns whether there was one to abort.
    pub(crate) fn abort(&self) -> bool {
        self.advance(|stage| stage != Stage::None, Stage::Aborting)
    }

    fn reached(&self, wanted: Stage) -> impl Future<Output = ()> + Send + use<> {
        let mut stage = self.stage.subscribe();
        async move { drop(stage.wait_for(|stage| *stage == wanted).await) }
    }

    fn advance(&self, from: impl FnOnce(Stage) -> bool, to: Stage) -> bool {
        self.stage.send_if_modified(|stage| {
            let is_allowed = from(*stage);
            if is_allowed {
                *stage = to;
                self.is_running.store(to != Stage::None, Relaxed);
            }
            is_allowed
        })
    }
}

/// Starts a failover in the background, unless one is running.
pub(crate) fn start(server: &Arc<Shared>, plan: Plan) -> bool {
    let is_first =
        server.replication.failover.advance(|it| it == Stage::None, Stage::WaitingForSync);
    if is_first {
        super::spawn(server, run(Arc::clone(server), plan));
    }
    is_first
}

async fn run(server: Arc<Shared>, plan: Plan) {
    let (failover, store) = (&server.replication.failover, server.db.unsynced());
    let outcome = tokio::select! {
        biased;
        () = failover.reached(Stage::Aborting) => Err("it was aborted".into()),
        outcome = hand_over(&server, &plan) => outcome,
    };
    let settled = match outcome {
        Ok(heir) => {
            info!("handed over to {heir}");
            super::follow(&server, &store.as_any(), heir, &Error::Demoted)
        }
        Err(error) => {
            warn!("the failover has ended, and this server stays the primary: {error}");
            super::promote(&server, &store.as_any())
        }
    };
    if let Err(error) = settled {
        warn!("cannot change role after the failover: {error}");
    }
    failover.advance(|_| true, Stage::None);
}

async fn hand_over(server: &Arc<Shared>, plan: &Plan) -> Result<Address, Broken> {
    let deadline = plan.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    catch_up(server, plan, deadline).await?;
    let standing = super::detach(server, &server.db.unsynced().as_any(), &Error::Demoted)?;
    let heir = catch_up(server, plan, deadline).await?;
    server.replication.failover.advance(|it| it == Stage::WaitingForSync, Stage::HandingOver);

    let (config, words) =
        (server.current_config(), handshake::takeover_words(&standing, plan.is_forced));
    // Once a request may have arrived, going back without an answer could leave two primaries.
    let mut may_have_arrived = false;
    loop {
        match outgoing::connect(&config, &heir, &config.masterauth).await {
            Ok(mut peer) => match handshake::ask(&config, &mut peer, &words).await {
                // BUSY or NOAUTH, say, tells nothing of what became of the earlier request.
                Ok(Err(refusal)) if may_have_arrived && !refusal.ends_with(NOT_READY) => {}
                Ok(answer) => return Ok(answer.map(|()| heir)?),
                Err(_) => may_have_arrived = true,
            },
            Err(error) if !may_have_arrived => return Err(format!("{heir}: {error}").into()),
            Err(_) => {}
        }
        sleep(ASK_AGAIN_AFTER).await;
    }
}

/// Waits until a replica that suits the plan has all the records so far, and says which.
async fn catch_up(
    server: &Shared,
    plan: &Plan,
    deadline: Option<Instant>,
) -> Result<Address, Broken> {
    let offset = server.db.offset();
    let suits = |address: &Address| plan.target.as_ref().is_none_or(|target| target == address);
    let found = async {
        loop {
            let progress = server.replication.next_progress();
            match server.replication.replicas_at(offset).find(|it| suits(&it.address)) {
                Some(replica) => return replica.address.clone(),
                None => progress.await,
            }
        }
    };
    let Some(deadline) = deadline else { return Ok(found.await) };
    let forced = || plan.target.clone().filter(|_| plan.is_forced);
    Ok(timeout_at(deadline, found)
        .await
        .ok()
        .or_else(forced)
        .ok_or("no replica caught up in time")?)
}
