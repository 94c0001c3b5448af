//! Commands per second of server CPU, with wall throughput and latency beside them.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::load::Load;
use super::process::{Server, Storage};
use super::traffic::{self, Traffic};
use super::{EVERY_SERVER, WITHOUT_KEVY};
use crate::contender::Contender;
use crate::options::Options;
use crate::row::{KEVY, Metric, REDIS_AND_VALKEY, Row, Section, Target};
use crate::stats::quantiles;

pub const NO_WORSE: &[Target] = &[Target::Times(1.0, REDIS_AND_VALKEY)];
const THRICE: Target = Target::Times(3.0, REDIS_AND_VALKEY);
const THRICE_AND_TWICE_KEVY: &[Metric] = &metrics(&[THRICE, Target::Times(2.0, KEVY)], NO_WORSE);

pub const SECTION: Section = Section {
    name: "server",
    title: "Server, in memory",
    rows: &[
        Row {
            name: "list",
            workload: "RPUSH, BLPOP; 8 connections, pipeline 64",
            contenders: EVERY_SERVER,
            metrics: THRICE_AND_TWICE_KEVY,
            measure: |server, options| measure(server, Storage::Memory, traffic::list, options),
            needs: &[],
        },
        Row {
            name: "move",
            workload: "RPUSH, BLMOVE, LREM; the same",
            contenders: WITHOUT_KEVY,
            metrics: &metrics(&[THRICE], NO_WORSE),
            measure: |server, options| measure(server, Storage::Memory, traffic::moves, options),
            needs: &[],
        },
        Row {
            name: "zset",
            workload: "ZADD, BZPOPMIN on 20,000 members; the same",
            contenders: EVERY_SERVER,
            metrics: THRICE_AND_TWICE_KEVY,
            measure: |server, options| {
                measure(server, Storage::Memory, traffic::sorted_set, options)
            },
            needs: &[],
        },
        Row {
            name: "stream",
            workload: "XADD MAXLEN ~, XREADGROUP BLOCK, XACK; the same",
            contenders: EVERY_SERVER,
            metrics: THRICE_AND_TWICE_KEVY,
            measure: |server, options| measure(server, Storage::Memory, traffic::stream, options),
            needs: &[],
        },
        Row {
            name: "script",
            workload: "RPUSH, and a script of three calls and a `cjson.decode`; the same",
            contenders: EVERY_SERVER,
            metrics: &metrics(&[Target::Times(2.0, REDIS_AND_VALKEY)], NO_WORSE),
            measure: |server, options| measure(server, Storage::Memory, traffic::script, options),
            needs: &[],
        },
        Row {
            name: "workers",
            workload: "50 workers in BLPOP on one key, one producer",
            contenders: EVERY_SERVER,
            metrics: &metrics(&[Target::Times(1.4, REDIS_AND_VALKEY)], NO_WORSE),
            measure: |server, options| measure(server, Storage::Memory, traffic::workers, options),
            needs: &[],
        },
        Row {
            name: "unpipelined",
            workload: "RPUSH, BLPOP; 50 connections, no pipeline",
            contenders: EVERY_SERVER,
            metrics: &metrics(&[Target::Times(1.2, REDIS_AND_VALKEY)], NO_WORSE),
            measure: |server, options| {
                measure(server, Storage::Memory, traffic::unpipelined, options)
            },
            needs: &[],
        },
    ],
};

/// The metrics that [`measure`] gives.
pub const fn metrics(per_cpu: &'static [Target], wall: &'static [Target]) -> [Metric; 5] {
    [
        Metric::rate("thousand commands a CPU second", per_cpu),
        Metric::rate("thousand commands a second", wall),
        Metric::cost("p50, µs", NO_WORSE),
        Metric::cost("p99, µs", NO_WORSE),
        Metric::cost("p99.9, µs", NO_WORSE),
    ]
}

pub fn measure(
    contender: Contender,
    storage: Storage,
    traffic: Traffic,
    options: &Options,
) -> Result<Vec<f64>> {
    let server = Server::start(contender, storage, options)?;
    let mut load = warmed_up(&server, traffic, options)?;
    let (cpu_before, start) = (server.cpu_time()?, Instant::now());
    let tally = load.run(options.duration)?;
    let (wall, cpu) = (start.elapsed(), server.cpu_time()? - cpu_before);

    let mut figures = [cpu, wall].map(|time| thousands_a_second(tally.commands, time)).to_vec();
    figures.extend(quantiles(tally.latencies_micros, [0.5, 0.99, 0.999]));
    Ok(figures)
}

pub fn warmed_up(server: &Server, traffic: Traffic, options: &Options) -> Result<Box<dyn Load>> {
    let mut load = traffic(server)?;
    load.run(options.duration / 6)?;
    Ok(load)
}

pub fn thousands_a_second(commands: usize, time: Duration) -> f64 {
    commands as f64 / time.as_secs_f64() / 1e3
}
