//! The rows with a log on disk.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis_protocol::resp2::types::OwnedFrame as Frame;

use super::process::{Server, Storage};
use super::{WITHOUT_KEVY, stall, throughput, traffic, wait_until};
use crate::contender::Contender::{self, Hotkv, Redis72, Redis88};
use crate::jobs::JOB;
use crate::options::Options;
use crate::row::{Metric, REDIS, REDIS_AND_VALKEY, Row, Section, Target};
use crate::stats::{median, millis};

const EVERYSEC: Storage = Storage::Log("everysec");

pub const SECTION: Section = Section {
    name: "durability",
    title: "Server, with a log",
    rows: &[
        Row {
            name: "waitaof",
            workload: "one write and WAITAOF, `everysec`",
            // Valkey 9.1.0 confirms writes that it has not synced, so it is no reference.
            contenders: &[Hotkv, Redis72, Redis88],
            metrics: &[Metric::cost("ms", &[Target::Times(100.0, REDIS)])],
            measure: wait_aof,
            needs: &[],
        },
        Row {
            name: "always",
            workload: "`list` with `appendfsync always`",
            contenders: WITHOUT_KEVY,
            metrics: &throughput::metrics(&[], &[Target::Times(2.0, REDIS_AND_VALKEY)]),
            measure: |server, options| {
                throughput::measure(server, Storage::Log("always"), traffic::list, options)
            },
            needs: &[],
        },
        Row {
            name: "start-up",
            workload: "start with a log of a million pushes",
            contenders: WITHOUT_KEVY,
            metrics: &[Metric::cost("ms", &[Target::Times(3.0, REDIS_AND_VALKEY)])],
            measure: start_up,
            needs: &[],
        },
        Row {
            name: "compaction",
            workload: "writes while 1 GB is compacted, `everysec`",
            contenders: stall::CONTENDERS,
            metrics: stall::METRICS,
            measure: compaction,
            needs: &[],
        },
    ],
};

fn wait_aof(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let server = Server::start(contender, EVERYSEC, options)?;
    let mut client = server.connect()?;
    let mut samples = Vec::new();
    for _ in 0..options.count(3) {
        // Otherwise each write would come just after a sync, Redis's worst moment.
        thread::sleep(Duration::from_millis(150));
        let start = Instant::now();
        client.queue(&[b"RPUSH", b"jobs", JOB]);
        let reply = client.call(&[b"WAITAOF", b"1", b"0", b"0"])?;
        samples.push(millis(start.elapsed()));
        let synced_here = Frame::Array(vec![Frame::Integer(1), Frame::Integer(0)]);
        ensure!(reply == synced_here, "WAITAOF gave {reply:?}");
    }
    Ok(vec![median(samples)])
}

fn start_up(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let pushes = options.count(1_000_000);
    let mut server = Server::start(contender, EVERYSEC, options)?;
    server.connect()?.pipeline(pushes, |client, _| client.queue(&[b"RPUSH", b"jobs", JOB]))?;
    server.stop()?;

    let start = Instant::now();
    server.start_again()?;
    server.connect()?.expect_count(&[b"LLEN", b"jobs"], pushes)?;
    Ok(vec![millis(start.elapsed())])
}

fn compaction(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let server = Server::start(contender, EVERYSEC, options)?;
    let mut client = server.connect()?;
    stall::fill(&mut client, options)?;
    // Flushing the gigabyte that was just written is not part of compacting it.
    client.call(&[b"WAITAOF", b"1", b"0", b"0"])?;
    stall::while_writing(&server, || {
        client.call(&[b"BGREWRITEAOF"])?;
        wait_until("the compaction ends", || {
            Ok(client.info("persistence", "aof_rewrite_in_progress")? == "0")
        })?;
        let status = client.info("persistence", "aof_last_bgrewrite_status")?;
        ensure!(status == "ok", "the compaction ended with {status:?}");
        Ok(())
    })
}
