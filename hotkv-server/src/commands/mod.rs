//! The handlers. Each file parses its commands' arguments, calls the engine and shapes the replies.

mod bits;
mod client;
mod command;
mod config;
mod connection;
mod databases;
mod durability;
mod expiry;
mod hash;
mod info;
mod keys;
mod list;
mod memory;
mod persistence;
mod pubsub;
mod replication;
mod scan;
mod server;
mod set;
mod sort;
mod stream;
mod string;
mod transaction;
mod zset;

use crate::dispatch::Family;

/// Every command that the server knows, in the order of the manual.
pub(crate) const FAMILIES: &[Family] = &[
    list::FAMILY,
    stream::FAMILY,
    zset::FAMILY,
    string::FAMILY,
    bits::FAMILY,
    hash::FAMILY,
    set::FAMILY,
    keys::FAMILY,
    expiry::FAMILY,
    sort::FAMILY,
    pubsub::FAMILY,
    transaction::FAMILY,
    #[cfg(feature = "scripting")]
    crate::scripting::SCRIPT_COMMANDS,
    #[cfg(feature = "scripting")]
    crate::scripting::FUNCTION_COMMANDS,
    durability::FAMILY,
    #[cfg(feature = "cluster")]
    crate::cluster::FAMILY,
    connection::FAMILY,
    client::FAMILY,
    server::FAMILY,
    replication::FAMILY,
    persistence::FAMILY,
    databases::FAMILY,
    memory::FAMILY,
    info::FAMILY,
    crate::monitoring::slow_log::FAMILY,
    crate::monitoring::monitor::FAMILY,
    config::FAMILY,
    command::FAMILY,
];

/// What every file of handlers needs.
mod prelude {
    pub(super) use crate::dispatch::Flag::*;
    pub(super) use crate::dispatch::{Command, Context, Failure, Family, Keys, Outcome};
    pub(super) use crate::resp::{Args, Encode, Reply};
}
