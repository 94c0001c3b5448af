//! How punctually a delayed job reaches one of many workers, and what their waiting costs.

use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use redis_protocol::resp2::types::OwnedFrame as Frame;

use super::client::Client;
use super::process::{Server, Storage};
use super::wait_until;
use crate::contender::Contender;
use crate::options::Options;
use crate::row::{Metric, Row, Target};
use crate::stats::{micros, millis, quantiles};

const SCHEDULED: usize = 1_000_000;
const WORKERS: usize = 1000;
const JOBS_EACH: usize = 2;
const IDLE: Duration = Duration::from_secs(1);

pub const ROW: Row = Row {
    name: "due",
    workload: "BZPOPDUE: a million scheduled, 1,000 workers, a job due each millisecond, never early",
    contenders: &[Contender::Hotkv],
    metrics: &[
        Metric::cost("median lateness, ms", &[Target::Under(2.0)]),
        Metric::cost("p99 lateness, ms", &[]),
        Metric::cost("server CPU for a job, µs", &[]),
        Metric::cost("server CPU in a second of waiting, µs", &[]),
    ],
    measure,
    needs: &[],
};

fn measure(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let server = Server::start(contender, Storage::Memory, options)?;
    let mut producer = server.connect()?;
    schedule(&mut producer, "later", SCHEDULED, Duration::from_secs(3600))?;
    let workers = (0..WORKERS).map(|_| {
        let client = server.connect()?;
        Ok(thread::spawn(move || work(client)))
    });
    let workers: Vec<_> = workers.collect::<Result<_>>()?;
    wait_until("every worker waits", || {
        Ok(producer.info("clients", "blocked_clients")?.parse() == Ok(WORKERS))
    })?;

    let jobs = WORKERS * JOBS_EACH;
    schedule(&mut producer, "soon", jobs, IDLE + Duration::from_millis(300))?;
    thread::sleep(Duration::from_millis(100));
    let before_idling = server.cpu_time()?;
    thread::sleep(IDLE);
    let after_idling = server.cpu_time()?;

    let mut samples = Vec::new();
    for worker in workers {
        samples.extend(worker.join().ok().context("a worker panicked")??);
    }
    let working = server.cpu_time()? - after_idling;
    producer.expect_count(&[b"ZCARD", b"jobs"], SCHEDULED)?;
    let [least, median, p99] = quantiles(samples, [0.0, 0.5, 0.99]);
    ensure!(least >= 0.0, "a job came early: {least} ms");
    Ok(vec![median, p99, micros(working) / jobs as f64, micros(after_idling - before_idling)])
}

/// Adds `count` jobs that come due a millisecond apart, the first after `delay`.
fn schedule(producer: &mut Client, prefix: &str, count: usize, delay: Duration) -> Result<()> {
    let first = (UNIX_EPOCH.elapsed()? + delay).as_millis();
    producer.pipeline(count, |client, number| {
        let (due, job) = ((first + number as u128).to_string(), format!("{prefix}:{number}"));
        client.queue(&[b"ZADD", b"jobs", due.as_bytes(), job.as_bytes()]);
    })
}

/// Takes a worker's share of the jobs, and returns how many milliseconds late each came.
fn work(mut client: Client) -> Result<Vec<f64>> {
    let take = |_| {
        let reply = client.call(&[b"BZPOPDUE", b"0", b"1", b"jobs"])?;
        Ok(millis(UNIX_EPOCH.elapsed()?) - last_score(&reply)?)
    };
    (0..JOBS_EACH).map(take).collect()
}

fn last_score(reply: &Frame) -> Result<f64> {
    match reply {
        Frame::Array(items) => last_score(items.last().context("BZPOPDUE gave an empty array")?),
        Frame::BulkString(score) => Ok(str::from_utf8(score)?.parse()?),
        other => bail!("BZPOPDUE gave {other:?}"),
    }
}
