//! Replication between servers. The engine makes and applies the records; this moves them.
//!
//! - `handshake` opens a link, `wire` frames it, and `downstream` and `upstream` are its two ends.
//! - This file has the server's role, `failover` hands it over, and `admission` enforces it.

pub(crate) mod admission;
mod downstream;
pub(crate) mod failover;
pub(crate) mod handshake;
pub(crate) mod messages;
mod upstream;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use hotkv_core::replication::{Intake, Limits, Standing};
use hotkv_core::{AnyStore, Error, Result};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::{AbortHandle, block_in_place};
use tokio::time::sleep;
use tracing::{info, warn};

pub(crate) use self::downstream::Replica;
pub(crate) use self::upstream::{LinkState, Primary};
use self::{failover::Failover, upstream::PrimaryStatus};
use crate::Config;
use crate::clients::Kind;
use crate::outgoing::Address;
use crate::server::Shared;

/// Why a link has ended. It is only ever shown.
type Broken = Box<dyn std::error::Error + Send + Sync>;

#[derive(Default)]
pub(crate) struct Replication {
    /// Whom this server follows, and the task that does it. Changed only under the engine's gate.
    primary: Mutex<Option<(Arc<Primary>, AbortHandle)>>,
    replicas: watch::Sender<Vec<Arc<Replica>>>,
    /// How many of them count towards `min-replicas-to-write`.
    pub(crate) good_replicas: AtomicUsize,
    pub(crate) full_syncs: AtomicU64,
    pub(crate) partial_syncs: AtomicU64,
    pub(crate) failover: Failover,
    progress: Notify,
}

impl Replication {
    pub(crate) fn primary(&self) -> Option<Arc<Primary>> {
        self.primary.lock().as_ref().map(|(primary, _)| Arc::clone(primary))
    }

    pub(crate) fn replicas(&self) -> Vec<Arc<Replica>> {
        self.replicas.borrow().clone()
    }

    pub(crate) fn has_replicas(&self) -> bool {
        !self.replicas.borrow().is_empty()
    }

    /// Ends once a replica has confirmed more, or this server has copied more, than at the call.
    pub(crate) fn next_progress(&self) -> impl Future<Output = ()> {
        self.progress.notified()
    }

    /// The replicas that have applied the records up to `offset`.
    pub(crate) fn replicas_at(&self, offset: u64) -> impl Iterator<Item = Arc<Replica>> + use<> {
        let replicas = self.replicas().into_iter();
        replicas.filter(move |it| it.status().progress.is_some_and(|it| it.applied >= offset))
    }

    /// Has the backlog freed after `repl-backlog-ttl` from now, unless a replica comes.
    pub(crate) fn restart_backlog_ttl(&self) {
        self.replicas.send_modify(|_| ());
    }

    /// Whether this server is a replica whose link is not up.
    pub(crate) fn is_stale(&self, store: &AnyStore) -> bool {
        let is_up = |primary: Arc<Primary>| primary.status.lock().link == LinkState::Up;
        store.is_replica() && !self.primary().is_some_and(is_up)
    }

    fn count_good_replicas(&self, config: &Config) {
        // Changes nothing, but has the counts stored in the order in which they were made.
        self.replicas.send_if_modified(|replicas| {
            let max_lag = config.min_replicas_max_lag.map_or(u64::MAX, |lag| lag.as_secs());
            let statuses = replicas.iter().map(|replica| replica.status());
            let good = statuses.filter(|status| status.progress.is_some() && status.lag <= max_lag);
            self.good_replicas.store(good.count(), Relaxed);
            false
        });
    }
}

/// Makes this server a replica of `address`, whatever data that has. Waits end with `cause`.
pub(crate) fn follow(
    server: &Arc<Shared>,
    store: &AnyStore,
    address: Address,
    cause: &Error,
) -> Result<()> {
    follow_with(server, store, address, cause, true)
}

fn follow_with(
    server: &Arc<Shared>,
    store: &AnyStore,
    address: Address,
    cause: &Error,
    is_trusted: bool,
) -> Result<()> {
    exclusively(store, |store| {
        let intake = store.demote(cause)?;
        info!("this server is a replica of {address}");
        let status = Mutex::new(PrimaryStatus { is_trusted, ..PrimaryStatus::default() });
        set_primary(server, Some((Primary { address, status }, intake)));
        Ok(())
    })
}

/// Makes this server a replica of nobody. It never confirms more than the standing returned.
pub(crate) fn detach(server: &Arc<Shared>, store: &AnyStore, cause: &Error) -> Result<Standing> {
    exclusively(store, |store| store.demote(cause).map(|_| set_primary(server, None)))?;
    // Only now are the pops that went back part of it.
    store.standing()
}

/// Makes this server a primary, unless it is one.
pub(crate) fn promote(server: &Arc<Shared>, store: &AnyStore) -> Result<()> {
    exclusively(store, |store| {
        if store.is_replica() {
            block_in_place(|| store.promote())?;
            info!("this server is a primary, from offset {}", store.offset());
            set_primary(server, None);
            // The backlog's time starts now, for the other replicas to come.
            server.replication.restart_backlog_ttl();
        }
        Ok(())
    })
}

/// Runs `change` under the engine's gate, so that changes of role do not interleave.
fn exclusively(store: &AnyStore, change: impl FnOnce(&AnyStore) -> Result<()>) -> Result<()> {
    if store.is_transaction() {
        change(store)
    } else {
        store.atomically_any(|tx| change(&tx.as_any()))?
    }
}

fn set_primary(server: &Arc<Shared>, primary: Option<(Primary, Intake)>) {
    let address = primary.as_ref().map(|(primary, _)| primary.address.clone());
    // In a cluster the role is the topology's, and CONFIG REWRITE must not store it.
    if !server.current_config().cluster_enabled {
        server.config.send_modify(|config| Arc::make_mut(config).replicaof = address);
    }
    let new = primary.map(|(primary, intake)| {
        let primary = Arc::new(primary);
        let task = spawn(server, upstream::run(Arc::clone(server), Arc::clone(&primary), intake));
        (primary, task)
    });
    if let Some((_, task)) = std::mem::replace(&mut *server.replication.primary.lock(), new) {
        task.abort();
    }
}

/// Starts a task that takes the engine's locks.
fn spawn(server: &Arc<Shared>, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
    let _server = Arc::clone(server);
    let task = async move {
        #[cfg(feature = "scripting")]
        let task = _server.scripting.busy.keeping_workers_free(task);
        task.await;
    };
    tokio::spawn(task).abort_handle()
}

fn check_silence(config: &Config, seconds: u64) -> Result<(), Broken> {
    match seconds < config.link_timeout().as_secs() {
        true => Ok(()),
        false => Err("it has been silent for longer than repl-timeout".into()),
    }
}

/// Takes up the role that the settings give, before any client is let in.
pub(crate) fn start(server: &Arc<Shared>) -> Result<()> {
    let store = server.db.unsynced();
    if let Some(address) = server.current_config().replicaof.clone() {
        follow_with(server, &store.as_any(), address, &Error::Demoted, false)?;
    } else if store.standing()?.history.id().is_some() {
        // Its replicas will be back, and should not need a full copy for the writes until then.
        server.db.keep_backlog()?;
    }
    spawn(server, mind_backlog(Arc::clone(server)));
    Ok(())
}

/// Keeps the engine's limits as the settings say, and frees the backlog when nobody has come for it.
async fn mind_backlog(server: Arc<Shared>) {
    let (mut configs, mut replicas) =
        (server.config.subscribe(), server.replication.replicas.subscribe());
    let mut may_be_kept = true;
    loop {
        let config = Arc::clone(&configs.borrow_and_update());
        let lag = Some(config.output_limit(Kind::Replica).hard as u64).filter(|hard| *hard > 0);
        let backlog = config.repl_backlog_size as u64;
        server.db.set_feed_limits(Limits { backlog, lag: lag.unwrap_or(u64::MAX) });
        let ttl = config.repl_backlog_ttl.filter(|_| may_be_kept);
        tokio::select! {
            _ = configs.changed() => {}
            _ = replicas.changed() => may_be_kept = true,
            () = sleep(ttl.unwrap_or_default()), if ttl.is_some() => {
                may_be_kept = false;
                let _ = server.db.release_backlog();
            }
        }
    }
}

/// Gives the replicas `shutdown-timeout` to take the last writes.
pub(crate) async fn see_off(server: &Shared) {
    let replicas = server.replication.replicas();
    let online = replicas.iter().filter(|replica| replica.status().progress.is_some()).count();
    let Some(patience) = server.current_config().shutdown_timeout else { return };
    let confirmed = server.db.wait_replicas(online, patience).await.unwrap_or(online);
    if confirmed < online && !server.db.is_replica() {
        warn!("stopping while {} of the replicas may lack the last writes", online - confirmed);
    }
}
