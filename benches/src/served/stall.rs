//! The longest that a write is held up while a server copies a gigabyte.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{iter, panic, thread};

use anyhow::Result;

use super::client::Client;
use super::process::Server;
use crate::contender::Contender;
use crate::jobs::JOB;
use crate::options::Options;
use crate::row::{Metric, Target};
use crate::stats::{millis, quantiles};

/// One peer only: the target is absolute, and each run is long.
pub const CONTENDERS: &[Contender] = &[Contender::Hotkv, Contender::Redis72];
pub const METRICS: &[Metric] = &[
    Metric::cost("longest write, ms", &[Target::Under(10.0)]),
    Metric::cost("p99 of writes, ms", &[]),
    Metric::cost("the whole copy, ms", &[]),
];

const PAUSE_BETWEEN_WRITES: Duration = Duration::from_micros(200);

/// Stores a million values of 1,000 bytes: half in one list, half under keys of their own.
pub fn fill(client: &mut Client, options: &Options) -> Result<()> {
    let value: Vec<u8> = iter::repeat_with(|| fastrand::u8(..)).take(1_000).collect();
    let half = options.count(500_000);
    client.pipeline(half, |client, number| {
        client.queue(&[b"RPUSH", b"backlog", &value]);
        client.queue(&[b"SET", format!("result:{number}").as_bytes(), &value]);
    })?;
    client.expect_count(&[b"DBSIZE"], half + 1)
}

/// Times writes to the long list and to new keys while `copy` runs, and gives [`METRICS`].
pub fn while_writing(server: &Server, copy: impl FnOnce() -> Result<()>) -> Result<Vec<f64>> {
    let (samples, whole) = time_writes(server, copy)?;
    let [longest, p99] = quantiles(samples, [1.0, 0.99]);
    Ok(vec![longest, p99, whole])
}

/// The milliseconds of each write that another client makes during `work`, and those of the work.
pub fn time_writes(server: &Server, work: impl FnOnce() -> Result<()>) -> Result<(Vec<f64>, f64)> {
    let mut client = server.connect()?;
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut samples = Vec::new();
            while !is_done.load(Ordering::Relaxed) {
                let start = Instant::now();
                client.queue(&[b"SET", format!("new:{}", samples.len()).as_bytes(), JOB]);
                client.integer(&[b"RPUSH", b"backlog", JOB])?;
                samples.push(millis(start.elapsed()));
                thread::sleep(PAUSE_BETWEEN_WRITES);
            }
            anyhow::Ok(samples)
        });
        // Lets the writer get going first, since the work's first step may be its longest.
        thread::sleep(Duration::from_millis(20));
        let start = Instant::now();
        let whole = work().map(|()| millis(start.elapsed()));
        is_done.store(true, Ordering::Relaxed);
        let samples = writer.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
        Ok((samples, whole?))
    })
}
