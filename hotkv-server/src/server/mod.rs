//! Starting and stopping a server.

mod accept;
mod idle;
mod listener;
mod shared;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use hotkv_core::Db;
use tokio::runtime::{self, Runtime};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub(crate) use self::listener::Listener;
use self::listener::{Bound, Service};
pub(crate) use self::shared::Shared;
use crate::clients::Kind;
use crate::config::Interface;
use crate::monitoring::http;
use crate::tls::Tls;
use crate::{Config, Error, replication};

/// A running server. It has threads of its own, so the program needs no async runtime.
///
/// Dropping it is the same as calling [`shutdown`](Self::shutdown).
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: Option<SocketAddr>,
    stop: watch::Sender<bool>,
    /// Its sender is dropped when the server's thread has nothing left to do.
    running: watch::Receiver<()>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// Serves `db` on one TCP address, with the default settings. Port 0 picks a free port.
    ///
    /// With no password, only clients on this machine are let in, whatever the address.
    ///
    /// # Errors
    ///
    /// If the address cannot be listened on.
    pub fn bind(db: Db, address: impl ToSocketAddrs) -> Result<Self, Error> {
        let listener =
            TcpListener::bind(address).map_err(Error::doing("listen on", "the address"))?;
        Self::with_listener(db, Config::default(), listener)
    }

    /// Serves `db` on the addresses that `config` gives.
    ///
    /// # Errors
    ///
    /// If there are none, one cannot be listened on, or TLS cannot be set up.
    pub fn start(db: Db, config: Config) -> Result<Self, Error> {
        let tcp = listener::bind_tcp(&config, Service::Plain)?;
        Self::launch(db, config, tcp)
    }

    /// Serves `db` on a socket that is already listening, in place of the settings `bind` and
    /// `port`.
    ///
    /// # Errors
    ///
    /// If the socket, or the Unix socket that `config` may name, cannot be used.
    pub fn with_listener(db: Db, mut config: Config, listener: TcpListener) -> Result<Self, Error> {
        let address = listener.local_addr().map_err(Error::doing("use", "the listener"))?;
        config.bind = vec![Interface { address: address.ip(), is_optional: false }];
        config.port = address.port();
        Self::launch(db, config, vec![listener])
    }

    /// The TCP address that it listens on without TLS; the first, if there are several.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Stops the server and blocks until it has stopped. Async code may call it too, though
    /// [`stop`](Self::stop) and [`stopped`](Self::stopped) do the same without blocking.
    ///
    /// Blocked clients leave their queues without taking anything. A client that is owed replies
    /// has a second to read them. The `Db` stays open.
    pub fn shutdown(self) {
        drop(self);
    }

    /// Asks the server to stop, and returns at once.
    pub fn stop(&self) {
        self.stop.send_replace(true);
    }

    /// Waits, on any executor, until the server has stopped after [`stop`](Self::stop) or a
    /// client's SHUTDOWN.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), hotkv_server::Error> {
    /// let server = hotkv_server::Server::bind(hotkv_core::Db::in_memory(), "127.0.0.1:0")?;
    /// server.stop();
    /// server.stopped().await;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Cancel safety
    ///
    /// Dropping the future has no effect on the server.
    pub async fn stopped(&self) {
        let _ = self.running.clone().changed().await;
    }

    fn launch(db: Db, mut config: Config, tcp: Vec<TcpListener>) -> Result<Self, Error> {
        let address = tcp.first().and_then(|listener| listener.local_addr().ok());
        let uses_tls = config.tls_port != 0 || config.links_use_tls();
        config.tls = uses_tls.then(|| Tls::load(&config)).transpose()?.map(Arc::new);
        let serving = |service, tcp: Vec<_>| tcp.into_iter().map(move |it| Bound::Tcp(it, service));
        let bind = |service| listener::bind_tcp(&config, service).map(|tcp| serving(service, tcp));
        let mut bound: Vec<_> = serving(Service::Plain, tcp).chain(bind(Service::Tls)?).collect();
        bound.extend(listener::bind_unix(&config)?);
        if bound.is_empty() {
            return Err(Error::NoListener);
        }
        bound.extend(bind(Service::Metrics)?);
        let server = Arc::new(with_cluster(Shared::new(db, config))?);
        let stop = server.stop.clone();
        let (finished, running) = watch::channel(());
        let (report, started) = mpsc::channel();

        // A runtime may not be dropped in async code, so it lives and dies on a thread of its own.
        let host = move || {
            match prepare(&server, bound) {
                Ok((runtime, listeners)) => {
                    drop(report);
                    runtime.block_on(run(server, listeners));
                }
                Err(error) => drop(report.send(error)),
            }
            drop(finished);
        };
        let failed = || Error::doing("start", "the server's threads");
        let thread =
            thread::Builder::new().name("hotkv-server".into()).spawn(host).map_err(failed())?;
        let server = Self { address, stop, running, thread: Some(thread) };
        started.recv().map_or(Ok(server), |error| Err(failed()(error)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

#[cfg(feature = "cluster")]
fn with_cluster(server: Shared) -> Result<Shared, Error> {
    let cluster = crate::cluster::Cluster::open(&server.db, &server.current_config())?;
    Ok(Shared { cluster, ..server })
}

#[cfg(not(feature = "cluster"))]
fn with_cluster(server: Shared) -> Result<Shared, Error> {
    let reason = "this build lacks the feature \"cluster\"".into();
    match server.current_config().cluster_enabled {
        true => Err(Error::BadSetting { name: "cluster-enabled", reason }),
        false => Ok(server),
    }
}

fn prepare(server: &Arc<Shared>, bound: Vec<Bound>) -> io::Result<(Runtime, Vec<Listener>)> {
    let workers = server.current_config().worker_threads();
    let mut builder = runtime::Builder::new_multi_thread();
    // A worker's queue holds 256 tasks, and those that overflow it are served long after later
    // ones. So it takes fewer events at a time, and runs them before it takes more.
    builder.max_io_events_per_tick(64).event_interval(128);
    if workers == 1 {
        builder.on_thread_unpark(crate::connection::note_wake_up);
    }
    let runtime = builder.worker_threads(workers).thread_name("hotkv-io").enable_all().build()?;
    let context = runtime.enter();
    let listeners = bound.into_iter().map(Bound::register).collect::<io::Result<_>>()?;
    replication::start(server).map_err(io::Error::other)?;
    drop(context);
    #[cfg(feature = "cluster")]
    runtime.block_on(crate::cluster::start(server))?;
    Ok((runtime, listeners))
}

/// Serves until asked to stop, and then sees every client off.
async fn run(server: Arc<Shared>, listeners: Vec<Listener>) {
    // Every connection's task holds one of its receivers.
    let connections = watch::Sender::new(());
    let mut tasks = JoinSet::new();
    for listener in listeners {
        let server = Arc::clone(&server);
        match listener.service() {
            Service::Metrics => tasks.spawn(http::run(listener, server)),
            _ => tasks.spawn(accept::run(listener, server, connections.subscribe())),
        };
    }
    tasks.spawn(idle::close_idle_clients(Arc::clone(&server)));

    let _ = server.stop.subscribe().wait_for(|&stop| stop).await;
    tasks.shutdown().await;
    let (replicas, others): (Vec<_>, _) =
        server.clients.all().into_iter().partition(|client| client.status().kind == Kind::Replica);
    others.iter().for_each(|client| server.clients.kill(client));
    replication::see_off(&server).await;
    replicas.iter().for_each(|client| server.clients.kill(client));
    connections.closed().await;
    #[cfg(feature = "cluster")]
    crate::cluster::stop(&server).await;
}
