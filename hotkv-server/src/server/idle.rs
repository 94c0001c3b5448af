//! The `timeout` setting.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use crate::clients::{Client, Kind};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Closes connections that have been idle for too long. While there is no timeout it sleeps.
pub(super) async fn close_idle_clients(server: Arc<Shared>) {
    let mut config = server.config.subscribe();
    while config.wait_for(|config| config.timeout.is_some()).await.is_ok() {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(timeout) = config.borrow().timeout else { continue };
        for client in server.clients.all().iter().filter(|client| is_idle(client, timeout)) {
            server.clients.kill(client);
        }
    }
}

fn is_idle(client: &Client, timeout: Duration) -> bool {
    let status = client.status();
    let is_waiting = status.is_blocked || status.is_monitor;
    status.kind == Kind::Normal && !is_waiting && status.last_active.elapsed() > timeout
}
