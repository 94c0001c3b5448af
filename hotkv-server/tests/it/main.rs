//! The server, tested from outside over real sockets.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod blocked;
mod connections;
#[cfg(unix)]
mod durability;
mod embedding;
mod introspection;
mod limits;
mod memory;
mod metrics;
mod monitor;
#[cfg(feature = "scripting")]
mod moving_in;
#[cfg(unix)]
mod program;
mod pubsub;
#[cfg(unix)]
mod replication;
mod scenarios;
#[cfg(feature = "scripting")]
mod scripting;
mod security;
mod slow_log;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "tls")]
mod tls;
mod transactions;
