//! TLS on the connections that the server accepts and opens.

mod any_name;
mod pem;
mod setup;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tracing::{info, warn};

use self::setup::Setup;
use crate::connection::Socket;
use crate::{Config, Error};

pub(crate) struct Tls {
    /// The settings as of start-up. Those for TLS never change; what is in their files can.
    config: Config,
    loaded: Mutex<(Stamps, Arc<Setup>)>,
}

/// The time and size of each file, by which a renewed certificate is noticed.
type Stamps = Vec<Option<(SystemTime, u64)>>;

impl Tls {
    pub(crate) fn load(config: &Config) -> Result<Self, Error> {
        let loaded = (stamps(config), Arc::new(Setup::new(config)?));
        Ok(Self { config: config.clone(), loaded: Mutex::new(loaded) })
    }

    /// Takes the server's part in a handshake, which the caller must limit in time.
    pub(crate) async fn accept(&self, socket: Socket) -> io::Result<Socket> {
        let accepting = self.current().accepting.clone().ok_or(ErrorKind::Unsupported)?;
        Ok(Box::new(TlsAcceptor::from(accepting).accept(socket).await?))
    }

    /// Takes the client's part in a handshake with `host`, which the caller must limit in time.
    pub(crate) async fn connect(&self, host: &str, socket: Socket) -> io::Result<Socket> {
        let dialing = self.current().dialing.clone().ok_or(ErrorKind::Unsupported)?;
        let without_zone = host.split_once('%').map_or(host, |(address, _)| address);
        let name = ServerName::try_from(without_zone.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(TlsConnector::from(dialing).connect(name, socket).await?))
    }

    /// Looking at the files costs little beside a handshake, and nothing while the server is idle.
    fn current(&self) -> Arc<Setup> {
        let (known, setup) = &mut *self.loaded.lock();
        let found = stamps(&self.config);
        if found != *known {
            *known = found;
            match Setup::new(&self.config) {
                Ok(renewed) => {
                    info!("loaded the changed TLS files");
                    *setup = Arc::new(renewed);
                }
                Err(error) => warn!("keeping the earlier TLS files: {error}"),
            }
        }
        Arc::clone(setup)
    }
}

fn stamps(config: &Config) -> Stamps {
    let paths = [
        &config.tls_cert_file,
        &config.tls_key_file,
        &config.tls_client_cert_file,
        &config.tls_client_key_file,
        &config.tls_ca_cert_file,
        &config.tls_ca_cert_dir,
    ];
    let stamp = |path| {
        let found = config.dir.join(path).metadata().ok()?;
        Some((found.modified().ok()?, found.len()))
    };
    paths.into_iter().flatten().map(stamp).collect()
}
