//! The backups that SAVE and BGSAVE write, one at a time.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tracing::{info, warn};

use crate::server::Shared;
use crate::unix_time;

#[derive(Default)]
pub(crate) struct Backups(Mutex<Status>);

#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub(crate) is_running: bool,
    pub(crate) has_failed: bool,
    pub(crate) completed: u64,
    /// The Unix second of the last success. As in Redis, it begins as that of the server's start.
    pub(crate) last_success: u64,
}

impl Default for Status {
    fn default() -> Self {
        Self {
            is_running: false,
            has_failed: false,
            completed: 0,
            last_success: unix_time().as_secs(),
        }
    }
}

impl Backups {
    pub(crate) fn status(&self) -> Status {
        *self.0.lock()
    }
}

/// Starts a backup on another thread, unless one is running. It goes on if the handle is dropped.
pub(crate) fn start(server: &Arc<Shared>) -> Option<JoinHandle<hotkv_core::Result<()>>> {
    if std::mem::replace(&mut server.backups.0.lock().is_running, true) {
        return None;
    }
    let server = Arc::clone(server);
    Some(tokio::task::spawn_blocking(move || {
        let config = server.current_config();
        let folder = config.dir.join(&config.backup_dir);
        let outcome = server.db.backup(&folder);
        match &outcome {
            Ok(()) => info!("wrote a backup to {}", folder.display()),
            Err(error) => warn!("the backup has failed: {error}"),
        }
        let mut status = server.backups.0.lock();
        (status.is_running, status.has_failed) = (false, outcome.is_err());
        if outcome.is_ok() {
            status.completed += 1;
            status.last_success = unix_time().as_secs();
        }
        outcome
    }))
}
