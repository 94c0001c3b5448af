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
#[cfg(unix)]
mod program;
mod pubsub;
#[cfg(unix)]
mod replication;
mod scenarios;
#[cfg(feature = "scripting")]
mod scripting;
mod security;
#[path = "../support/mod.rs"]
mod support;
mod transactions;
