//! How punctually a wait ends.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis_protocol::resp2::types::OwnedFrame as Frame;

use super::process::{Server, Storage};
use super::{EVERY_SERVER, due};
use crate::contender::Contender;
use crate::options::Options;
use crate::row::{Metric, Row, Section, Target};
use crate::stats::{millis, quantiles};

/// Spread over the 100 ms between two ticks of Redis's timer.
const TIMEOUTS_MS: [u64; 7] = [50, 5, 80, 35, 95, 20, 65];

pub const SECTION: Section = Section {
    name: "waiting",
    title: "Timeouts and delayed jobs",
    rows: &[
        Row {
            name: "timeout",
            workload: "BLPOP times out on an idle server, never early",
            contenders: EVERY_SERVER,
            metrics: &[
                Metric::cost("median lateness, ms", &[Target::Under(2.0)]),
                Metric::cost("worst lateness, ms", &[]),
            ],
            measure: lateness,
            needs: &[],
        },
        due::ROW,
    ],
};

fn lateness(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let server = Server::start(contender, Storage::Memory, options)?;
    let mut client = server.connect()?;
    let mut samples = Vec::new();
    for timeout in TIMEOUTS_MS.map(Duration::from_millis) {
        let seconds = timeout.as_secs_f64().to_string();
        let start = Instant::now();
        let reply = client.call(&[b"BLPOP", b"jobs", seconds.as_bytes()])?;
        let late = millis(start.elapsed()) - millis(timeout);
        ensure!(reply == Frame::Null, "BLPOP gave {reply:?}");
        // A median would hide one early reply, so hotkv's fails the row.
        ensure!(late >= 0.0 || contender != Contender::Hotkv, "a timeout ended early: {late} ms");
        samples.push(late);
    }
    Ok(quantiles(samples, [0.5, 1.0]).to_vec())
}
