//! Cluster mode, tested on real processes whose links run through proxies that can be cut.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod failover;
mod faults;
mod forming;
mod links;
mod migration;
mod network;
mod rig;
mod routing;
#[path = "../support/mod.rs"]
mod support;
mod waits;
