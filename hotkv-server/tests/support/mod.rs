//! What the test programs share: a blocking RESP client, and servers to point it at.

#![allow(dead_code, unused_imports, reason = "each test program uses a part")]

mod backlog;
mod client;
mod contents;
mod process;
mod value;

use std::net::TcpListener;
use std::time::{Duration, Instant};

pub use backlog::Backlog;
pub use client::Client;
pub use contents::contents;
use hotkv_core::Db;
use hotkv_server::{Config, Server};
pub use process::{Process, refusal};
pub use value::Value;

/// How long anything may take before a test gives up. It is long because test machines are busy.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A loopback port that nothing listens on just now.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A server inside the test's own process, on a free loopback port.
pub struct Embedded {
    pub server: Server,
    pub db: Db,
}

impl Embedded {
    /// Serves a new in-memory database.
    pub fn start() -> Self {
        Self::with(&[])
    }

    pub fn with(settings: &[(&str, &str)]) -> Self {
        Self::serving(Db::in_memory(), settings)
    }

    pub fn serving(db: Db, settings: &[(&str, &str)]) -> Self {
        Self::try_serving(db, settings).unwrap()
    }

    /// Also gives `setting` a free port, and returns that.
    pub fn with_second_port(setting: &str, settings: &[(&str, &str)]) -> (Self, u16) {
        let attempt = || {
            let port = free_port();
            let text = port.to_string();
            let settings = [settings, &[(setting, &text)]].concat();
            let is_node = settings.contains(&("cluster-enabled", "yes"));
            let db = Db::builder().databases(if is_node { 1 } else { 16 }).in_memory();
            Self::try_serving(db, &settings).map(|server| (server, port))
        };
        // Another test can take the port first.
        attempt().or_else(|_| attempt()).or_else(|_| attempt()).unwrap()
    }

    pub fn try_serving(db: Db, settings: &[(&str, &str)]) -> Result<Self, hotkv_server::Error> {
        let mut config = Config::default();
        for (name, value) in settings {
            config.set(name, value).unwrap();
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Ok(Self { server: Server::with_listener(db.clone(), config, listener)?, db })
    }

    pub fn port(&self) -> u16 {
        self.server.local_addr().unwrap().port()
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port())
    }
}
