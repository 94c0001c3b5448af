//! Serves hotkv's work queues to any Redis client.
//!
//! This crate is the `hotkv-server` program, and a library with which a program serves its own
//! [`Db`](hotkv_core::Db). Clients and the program then share the same queues:
//!
//! ```
//! use hotkv_core::Db;
//! use hotkv_server::Server;
//!
//! let db = Db::in_memory();
//! let server = Server::bind(db.clone(), "127.0.0.1:0")?;
//! db.rpush("jobs", ["resize:img-881"])?; // a client's `BLPOP jobs 0` gets this
//! server.shutdown();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Config`] holds the settings, under Redis's names. The default feature `cli` is only for the
//! program.

mod backups;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod clients;
#[cfg(feature = "cluster")]
mod cluster;
mod commands;
mod config;
mod connection;
mod dispatch;
mod embargo;
mod error;
#[cfg(test)]
mod manual;
mod memory;
mod monitoring;
mod outgoing;
mod pubsub;
mod replication;
mod resp;
#[cfg(feature = "scripting")]
mod scripting;
mod server;
mod stats;
#[cfg_attr(not(feature = "tls"), path = "tls/absent.rs")]
mod tls;

#[cfg(all(feature = "cluster", feature = "fuzzing"))]
#[doc(hidden)]
pub use cluster::fuzzing as link_fuzzing;
pub use config::Config;
pub use error::Error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use scripting::fuzzing;
pub use server::Server;

/// The version of Redis whose behaviour clients should expect.
const REDIS_VERSION: &str = "7.2.11";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The time since the Unix epoch, or none of it on a clock that is set earlier.
fn unix_time() -> std::time::Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}
