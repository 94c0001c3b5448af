//! The rows with one replica, both servers in memory.

use std::time::Instant;

use anyhow::Result;

use super::client::Client;
use super::process::{Server, Storage};
use super::throughput::{NO_WORSE, thousands_a_second, warmed_up};
use super::{WITHOUT_KEVY, stall, traffic, wait_until};
use crate::contender::Contender;
use crate::jobs::JOB;
use crate::options::Options;
use crate::row::{Metric, REDIS_AND_VALKEY, Row, Section, Target};
use crate::stats::{micros, quantiles};

pub const SECTION: Section = Section {
    name: "replication",
    title: "Server, with one replica",
    rows: &[
        Row {
            name: "wait",
            workload: "one push and WAIT",
            contenders: WITHOUT_KEVY,
            metrics: &[Metric::cost("p50, µs", NO_WORSE), Metric::cost("p99, µs", &[])],
            measure: wait,
            needs: &[],
        },
        Row {
            name: "replicated",
            workload: "`list` with a replica attached",
            contenders: WITHOUT_KEVY,
            metrics: &[
                Metric::rate(
                    "thousand commands a CPU second of the primary",
                    &[Target::Times(2.0, REDIS_AND_VALKEY)],
                ),
                Metric::rate("thousand commands a CPU second of both", &[]),
                Metric::rate("thousand commands a second", &[]),
            ],
            measure: replicated,
            needs: &[],
        },
        Row {
            name: "full-sync",
            workload: "writes while a new replica copies 1 GB",
            contenders: stall::CONTENDERS,
            metrics: stall::METRICS,
            measure: full_sync,
            needs: &[],
        },
    ],
};

struct Pair {
    primary: Server,
    replica: Server,
    /// Connected to the primary.
    client: Client,
}

impl Pair {
    fn start(contender: Contender, options: &Options) -> Result<Self> {
        let primary = Server::start(contender, Storage::Memory, options)?;
        let replica = Server::start(contender, Storage::Memory, options)?;
        Ok(Self { client: primary.connect()?, primary, replica })
    }

    fn start_linked(contender: Contender, options: &Options) -> Result<Self> {
        let mut pair = Self::start(contender, options)?;
        pair.link()?;
        pair.push_and_wait()?;
        Ok(pair)
    }

    fn link(&self) -> Result<()> {
        let port = self.primary.address.port().to_string();
        let mut client = self.replica.connect()?;
        client.call(&[b"REPLICAOF", b"127.0.0.1", port.as_bytes()])?;
        wait_until("the replica has its copy", || {
            Ok(client.info("replication", "master_link_status")? == "up")
        })
    }

    /// Returns once the replica has this write, and so every earlier one.
    fn push_and_wait(&mut self) -> Result<()> {
        self.client.queue(&[b"RPUSH", b"confirmed", JOB]);
        self.client.expect_count(&[b"WAIT", b"1", b"0"], 1)
    }
}

fn wait(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let mut pair = Pair::start_linked(contender, options)?;
    let mut samples = Vec::new();
    let end = Instant::now() + options.duration;
    while Instant::now() < end {
        let start = Instant::now();
        pair.push_and_wait()?;
        samples.push(micros(start.elapsed()));
    }
    Ok(quantiles(samples, [0.5, 0.99]).to_vec())
}

fn replicated(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let mut pair = Pair::start_linked(contender, options)?;
    let mut load = warmed_up(&pair.primary, traffic::list, options)?;
    pair.push_and_wait()?;

    let before = (pair.primary.cpu_time()?, pair.replica.cpu_time()?, Instant::now());
    let tally = load.run(options.duration)?;
    pair.push_and_wait()?;
    let primary = pair.primary.cpu_time()? - before.0;
    let replica = pair.replica.cpu_time()? - before.1;
    let times = [primary, primary + replica, before.2.elapsed()];
    Ok(times.map(|time| thousands_a_second(tally.commands, time)).to_vec())
}

fn full_sync(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let mut pair = Pair::start(contender, options)?;
    stall::fill(&mut pair.client, options)?;
    let figures = stall::while_writing(&pair.primary, || pair.link())?;
    pair.push_and_wait()?;
    let keys = pair.client.integer(&[b"DBSIZE"])?;
    pair.replica.connect()?.expect_count(&[b"DBSIZE"], keys.try_into()?)?;
    Ok(figures)
}
