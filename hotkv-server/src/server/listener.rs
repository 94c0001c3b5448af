//! Listening sockets, TCP and Unix.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::time::Duration;

use socket2::{Domain, SockRef, TcpKeepalive, Type};
use tracing::{debug, info, warn};

use super::Shared;
use crate::clients::Endpoints;
use crate::connection::Socket;
use crate::{Config, Error};

/// How long to leave a listener alone when the process is out of files or memory.
const RETRY_DELAY: Duration = Duration::from_millis(100);
const SECOND: Duration = Duration::from_secs(1);

/// What is spoken on a TCP port.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Service {
    Plain,
    Tls,
    Metrics,
}

/// A socket that is listening, before there is a runtime to accept from it.
pub(super) enum Bound {
    Tcp(TcpListener, Service),
    #[cfg(unix)]
    Unix(std::os::unix::net::UnixListener, unix::SocketFile),
}

pub(crate) enum Listener {
    Tcp(tokio::net::TcpListener, Service),
    #[cfg(unix)]
    Unix(tokio::net::UnixListener, unix::SocketFile),
}

/// A connection that has just arrived.
pub(crate) struct Accepted {
    pub(crate) socket: Socket,
    pub(super) endpoints: Endpoints,
    /// `None` on a Unix socket.
    pub(super) peer: Option<IpAddr>,
}

impl Bound {
    /// Hands the socket to the current runtime.
    pub(super) fn register(self) -> io::Result<Listener> {
        match self {
            Self::Tcp(listener, service) => {
                let purpose = match service {
                    Service::Plain => "",
                    Service::Tls => " with TLS",
                    Service::Metrics => " for metrics",
                };
                info!("listening on {}{purpose}", listener.local_addr()?);
                listener.set_nonblocking(true)?;
                Ok(Listener::Tcp(listener.try_into()?, service))
            }
            #[cfg(unix)]
            Self::Unix(listener, file) => {
                info!("listening on {:?}", file.path);
                listener.set_nonblocking(true)?;
                Ok(Listener::Unix(listener.try_into()?, file))
            }
        }
    }
}

impl Listener {
    pub(super) fn service(&self) -> Service {
        match self {
            Self::Tcp(_, service) => *service,
            #[cfg(unix)]
            Self::Unix(..) => Service::Plain,
        }
    }

    /// Waits for a connection, however often accepting one fails.
    pub(crate) async fn next(&self, server: &Shared) -> Accepted {
        loop {
            match self.accept(server).await {
                Ok(accepted) => return accepted,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    async fn accept(&self, server: &Shared) -> io::Result<Accepted> {
        match self {
            Self::Tcp(listener, _) => {
                let (stream, peer) = listener.accept().await?;
                // These fail only on a connection that is already dead, which its first read shows.
                let _ = stream.set_nodelay(true);
                if let Some(silence) = server.current_config().tcp_keepalive {
                    let probes =
                        TcpKeepalive::new().with_time(silence).with_interval(silence / 3 + SECOND);
                    let _ = SockRef::from(&stream).set_tcp_keepalive(&probes);
                }
                let local = stream.local_addr().map(|local| local.to_string()).unwrap_or_default();
                let endpoints = Endpoints { remote: peer.to_string(), local, is_unix: false };
                Ok(Accepted { socket: Box::new(stream), endpoints, peer: Some(peer.ip()) })
            }
            #[cfg(unix)]
            Self::Unix(listener, file) => {
                let (stream, _) = listener.accept().await?;
                let address = format!("{}:0", file.path.display());
                let endpoints =
                    Endpoints { remote: address.clone(), local: address, is_unix: true };
                Ok(Accepted { socket: Box::new(stream), endpoints, peer: None })
            }
        }
    }
}

/// Listens on the addresses that the settings give for `service`, if any.
pub(super) fn bind_tcp(config: &Config, service: Service) -> Result<Vec<TcpListener>, Error> {
    let (interfaces, port) = match service {
        Service::Plain => (&config.bind, config.port),
        Service::Tls => (&config.bind, config.tls_port),
        Service::Metrics => (&config.metrics_bind, config.metrics_port),
    };
    let mut listeners = Vec::new();
    for interface in interfaces.iter().filter(|_| port != 0) {
        let address = SocketAddr::new(interface.address, port);
        match listen_tcp(address, config.tcp_backlog) {
            Ok(listener) => listeners.push(listener),
            // An address in use is another server, to which some clients would go instead.
            Err(error) if interface.is_optional && error.kind() != ErrorKind::AddrInUse => {
                debug!("not listening on {address}: {error}");
            }
            Err(error) => return Err(Error::doing("listen on", address)(error)),
        }
    }
    Ok(listeners)
}

fn listen_tcp(address: SocketAddr, backlog: i32) -> io::Result<TcpListener> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows this option would let another program take the port over.
    socket.set_reuse_address(cfg!(unix))?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into())?;
    socket.listen(backlog)?;
    Ok(socket.into())
}

/// Listens on the path of the setting `unixsocket`, if there is one.
pub(super) fn bind_unix(config: &Config) -> Result<Option<Bound>, Error> {
    let Some(path) = &config.unixsocket else { return Ok(None) };
    let path = config.dir.join(path);
    #[cfg(unix)]
    let bound = unix::listen(&path, config);
    #[cfg(not(unix))]
    let bound = Err(ErrorKind::Unsupported.into());
    bound.map(Some).map_err(Error::doing("listen on", path.display()))
}

#[cfg(unix)]
mod unix {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{FileTypeExt, PermissionsExt};
    use std::os::unix::net::UnixStream;
    use std::path::{Path, PathBuf};

    use super::*;

    /// The file of a Unix socket, which goes when the socket does.
    pub(crate) struct SocketFile {
        pub(super) path: PathBuf,
    }

    impl Drop for SocketFile {
        fn drop(&mut self) {
            let _ = fs::remove_file(&self.path);
        }
    }

    pub(super) fn listen(path: &Path, config: &Config) -> io::Result<Bound> {
        if is_abandoned_socket(path) {
            fs::remove_file(path)?;
        }
        let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&socket2::SockAddr::unix(path)?)?;
        let file = SocketFile { path: path.into() };
        // Before listening, so that nobody connects under looser permissions.
        if config.unixsocketperm != 0 {
            fs::set_permissions(path, Permissions::from_mode(config.unixsocketperm))?;
        }
        socket.listen(config.tcp_backlog)?;
        Ok(Bound::Unix(socket.into(), file))
    }

    /// A killed server leaves its socket behind. Anything else at the path is not ours to remove.
    fn is_abandoned_socket(path: &Path) -> bool {
        fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket())
            && UnixStream::connect(path)
                .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    }
}
