//! The rows that measure a server, each run on a fresh process on loopback.

pub mod bullmq;
pub mod client;
pub mod cluster;
mod due;
pub mod durability;
mod load;
pub mod memory;
pub mod process;
pub mod production;
pub mod replication;
pub mod soak;
mod stall;
pub mod throughput;
pub mod traffic;
pub mod waiting;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::contender::Contender::{self, Hotkv, Kevy, Redis72, Redis88, Valkey};

const EVERY_SERVER: &[Contender] = &[Hotkv, Redis72, Redis88, Valkey, Kevy];
pub const WITHOUT_KEVY: &[Contender] = &[Hotkv, Redis72, Redis88, Valkey];

/// The longest wait for anything that a server does, after which the run fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// Asks every millisecond until the answer is yes.
fn wait_until(what: &str, mut is_so: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_so()? {
        ensure!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}
