//! Letting clients in, or telling them why not.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::{debug, warn};

use super::Shared;
use super::listener::{Accepted, Listener, Service};
use crate::Config;
use crate::clients::Client;
use crate::connection::{self, Socket};
use crate::tls::Tls;

const REFUSAL_PATIENCE: Duration = Duration::from_secs(1);

const TOO_MANY: &str = "-ERR max number of clients reached\r\n";
const PROTECTED: &str = "-DENIED hotkv is running in protected mode: it has no password, so it \
    takes connections from its own machine only. Set requirepass, or, on a network that you \
    trust, set protected-mode to no.\r\n";

/// Accepts clients until it is aborted. Each one's task holds a clone of `presence`.
pub(super) async fn run(listener: Listener, server: Arc<Shared>, presence: watch::Receiver<()>) {
    let tls = server.current_config().tls.clone().filter(|_| listener.service() == Service::Tls);
    loop {
        admit(listener.next(&server).await, tls.clone(), &server, presence.clone());
    }
}

fn admit(
    accepted: Accepted,
    tls: Option<Arc<Tls>>,
    server: &Arc<Shared>,
    presence: watch::Receiver<()>,
) {
    let Accepted { socket, endpoints, peer } = accepted;
    let config = server.current_config();
    if is_kept_out(&config, peer) {
        return refuse(socket, tls, PROTECTED, server);
    }
    let Some(client) = server.clients.admit(endpoints, config.maxclients) else {
        return refuse(socket, tls, TOO_MANY, server);
    };
    server.stats.local().connections += 1;
    let server = Arc::clone(server);
    tokio::spawn(async move {
        let socket = match tls {
            // Boxed, so that its state does not take room in every client's task for good.
            Some(tls) => Box::pin(shake_hands(socket, &tls, &client, &server)).await?,
            None => socket,
        };
        let serving = connection::serve(socket, client, Arc::clone(&server));
        #[cfg(feature = "scripting")]
        let serving = server.scripting.busy.keeping_workers_free(serving);
        serving.await;
        drop(presence);
        Some(())
    });
}

/// The client is listed meanwhile, so it counts towards `maxclients` and can be killed.
async fn shake_hands(
    socket: Socket,
    tls: &Tls,
    client: &Client,
    server: &Shared,
) -> Option<Socket> {
    let patience = Duration::from_secs(server.current_config().tls_handshake_timeout);
    let handshake = async { timeout(patience, tls.accept(socket)).await? };
    client.attach().await;
    let error = match connection::until_killed(client, handshake).await? {
        Ok(socket) => return Some(socket),
        Err(error) => error,
    };
    let address = &client.endpoints.remote;
    match error.kind() {
        ErrorKind::InvalidData => warn!(address, "a TLS handshake failed: {error}"),
        // A probe of the port ends like this.
        _ => debug!(address, "a TLS handshake was not finished: {error}"),
    }
    server.stats.local().rejected_connections += 1;
    server.clients.remove(client);
    None
}

fn refuse(socket: Socket, tls: Option<Arc<Tls>>, reply: &'static str, server: &Shared) {
    server.stats.local().rejected_connections += 1;
    let say_why = async move {
        let mut socket = if let Some(tls) = tls { tls.accept(socket).await? } else { socket };
        socket.write_all(reply.as_bytes()).await?;
        socket.shutdown().await
    };
    tokio::spawn(timeout(REFUSAL_PATIENCE, say_why));
}

/// Whether protected mode refuses a client from `peer`, which is `None` on a Unix socket.
fn is_kept_out(config: &Config, peer: Option<IpAddr>) -> bool {
    let is_outside = peer.is_some_and(|peer| !peer.to_canonical().is_loopback());
    is_outside && config.protected_mode && !config.has_password()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTSIDE: [&str; 4] = ["192.0.2.1", "10.0.0.1", "2001:db8::1", "::ffff:192.0.2.1"];

    #[test]
    fn by_default_only_this_machine_gets_in() {
        let config = Config::default();
        for peer in ["127.0.0.1", "127.8.8.8", "::1", "::ffff:127.0.0.1"] {
            assert!(!is_kept_out(&config, Some(peer.parse().unwrap())), "{peer}");
        }
        assert!(!is_kept_out(&config, None));
        for peer in OUTSIDE {
            assert!(is_kept_out(&config, Some(peer.parse().unwrap())), "{peer}");
        }
    }

    #[test]
    fn a_password_or_a_deliberate_setting_lets_others_in() {
        for (name, value) in [("requirepass", "secret"), ("protected-mode", "no")] {
            let mut config = Config::default();
            config.set(name, value).unwrap();
            for peer in OUTSIDE {
                assert!(!is_kept_out(&config, Some(peer.parse().unwrap())), "{name}, {peer}");
            }
        }
    }
}
