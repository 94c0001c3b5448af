//! The state that all of a server's tasks share.

use std::sync::Arc;
use std::time::Instant;

use hotkv_core::Db;
use tokio::sync::watch;
use tracing::warn;

use crate::Config;
use crate::backups::Backups;
use crate::clients::{Client, Clients};
use crate::memory::Survey;
use crate::monitoring::{monitor::Monitors, slow_log::SlowLog};
use crate::pubsub::PubSub;
use crate::replication::Replication;
use crate::stats::Stats;

pub(crate) struct Shared {
    pub(crate) db: Db,
    /// Replaced whole by CONFIG SET, so that a connection can keep a copy and see cheaply that it
    /// is current.
    pub(crate) config: watch::Sender<Arc<Config>>,
    pub(crate) clients: Clients,
    pub(crate) pubsub: PubSub,
    pub(crate) replication: Replication,
    #[cfg(feature = "cluster")]
    pub(crate) cluster: Option<crate::cluster::Cluster>,
    pub(crate) backups: Backups,
    pub(crate) stats: Stats,
    pub(crate) slow_log: SlowLog,
    pub(crate) monitors: Monitors,
    #[cfg(feature = "scripting")]
    pub(crate) scripting: crate::scripting::Scripting,
    pub(crate) survey: Survey,
    /// Forty hex digits that differ on every start.
    pub(crate) run_id: String,
    pub(crate) started_at: Instant,
    /// Becomes true when the server should stop.
    pub(crate) stop: watch::Sender<bool>,
}

impl Shared {
    pub(crate) fn new(db: Db, mut config: Config) -> Self {
        // Whoever opened the database has chosen how it keeps its data.
        let log = db.log_status();
        config.appendonly = log.is_some();
        config.appendfsync = log.map_or(config.appendfsync, |log| log.sync_mode);
        config.apply_to_log(&Config { appendfsync: config.appendfsync, ..Config::default() }, &db);
        Self {
            db,
            config: watch::Sender::new(Arc::new(config)),
            clients: Clients::default(),
            pubsub: PubSub::default(),
            replication: Replication::default(),
            #[cfg(feature = "cluster")]
            cluster: None,
            backups: Backups::default(),
            stats: Stats::default(),
            slow_log: SlowLog::default(),
            monitors: Monitors::default(),
            #[cfg(feature = "scripting")]
            scripting: Default::default(),
            survey: Survey::default(),
            run_id: (0..40).map(|_| fastrand::digit(16)).collect(),
            started_at: Instant::now(),
            stop: watch::Sender::new(false),
        }
    }

    /// Disconnects a client that has left too much of what was pushed to it unread.
    pub(crate) fn drop_overflowed(&self, client: &Client) {
        if !client.is_killed() {
            let address = &client.endpoints.remote;
            warn!(address, "dropped a client that passed client-output-buffer-limit");
            self.stats.local().output_limit_disconnections += 1;
            self.clients.kill(client);
        }
    }

    pub(crate) fn current_config(&self) -> Arc<Config> {
        Arc::clone(&self.config.borrow())
    }
}
