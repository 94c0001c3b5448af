//! Shapes of load that production has, and how long they hold up a client that has no part in them.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::client::Client;
use super::process::{Server, Storage};
use super::{WITHOUT_KEVY, stall, wait_until};
use crate::contender::Contender;
use crate::options::Options;
use crate::row::{Metric, REDIS_AND_VALKEY, Row, Section, Target};
use crate::stats::{millis, quantiles};

const METRICS: &[Metric] = &[
    Metric::cost("server CPU, ms", &[Target::Times(1.0, REDIS_AND_VALKEY)]),
    Metric::cost("bystander's p99.9, ms", &[]),
    Metric::cost("bystander's longest, ms", &[Target::Under(10.0)]),
];

macro_rules! row {
    ($name:literal, $workload:literal, $contenders:expr, $shape:expr) => {
        Row {
            name: $name,
            workload: $workload,
            contenders: $contenders,
            metrics: METRICS,
            measure: |contender, options| measure(contender, options, $shape),
            needs: &[],
        }
    };
}

#[rustfmt::skip]
pub const SECTION: Section = Section { name: "production", title: "Shapes of production", rows: &[
    row!("many-workers", "4,000 workers blocked on the same 20 keys", WITHOUT_KEVY, workers),
    row!("many-readers", "1,000 XREAD readers on one stream", WITHOUT_KEVY, readers),
    row!("many-groups", "4,000 groups with a blocked reader on one stream", WITHOUT_KEVY, groups),
    row!("autoclaim", "XAUTOCLAIM through a million pending entries", WITHOUT_KEVY, autoclaim),
    row!("long-lrem", "LREM anywhere in a list of 100,000", WITHOUT_KEVY, long_lrem),
    row!("reply-keys", "a reply key for each of 300,000 requests", WITHOUT_KEVY, reply_keys),
    row!("mass-expiry", "a million keys are set, and expire together", WITHOUT_KEVY, mass_expiry),
    row!("huge-delete", "a set grows to 10 million, and is deleted", stall::CONTENDERS, huge_delete),
]};

/// Prepares a server, and gives the figures of [`watch`] for the work that follows.
type Shape = fn(&Server, &mut Client, &Options) -> Result<Vec<f64>>;

fn measure(contender: Contender, options: &Options, shape: Shape) -> Result<Vec<f64>> {
    let server = Server::start(contender, Storage::Memory, options)?;
    shape(&server, &mut server.connect()?, options)
}

fn watch(server: &Server, work: impl FnOnce() -> Result<()>) -> Result<Vec<f64>> {
    let before = server.cpu_time()?;
    let (samples, _) = stall::time_writes(server, work)?;
    let [rare, longest] = quantiles(samples, [0.999, 1.0]);
    Ok(vec![millis(server.cpu_time()? - before), rare, longest])
}

/// Again and again, `count` connections send `wait` and block, and `feed` serves them all.
fn waves(
    server: &Server,
    client: &mut Client,
    (count, wait): (usize, &str),
    feed: impl Fn(&mut Client) -> Result<()>,
) -> Result<Vec<f64>> {
    const WAITS: usize = 20_000;
    let mut waiters: Vec<_> = (0..count).map(|_| server.connect()).collect::<Result<_>>()?;
    waiters.iter_mut().try_for_each(|waiter| waiter.run("PING", 0).map(drop))?;
    watch(server, || {
        for _ in 0..WAITS / count {
            for (number, waiter) in waiters.iter_mut().enumerate() {
                waiter.queue_template(wait, number);
                waiter.send()?;
            }
            wait_until("all are blocked", || {
                Ok(client.info("clients", "blocked_clients")? == count.to_string())
            })?;
            feed(client)?;
            waiters.iter_mut().try_for_each(|waiter| waiter.flush().map(drop))?;
        }
        Ok(())
    })
}

fn workers(server: &Server, client: &mut Client, _: &Options) -> Result<Vec<f64>> {
    let queues: Vec<_> = (0..20).map(|queue| format!("queue:{queue}")).collect();
    waves(server, client, (4_000, &format!("BLPOP {} 0", queues.join(" "))), |client| {
        (0..4_000 / 20).try_for_each(|_| client.repeat("RPUSH queue:# $job", 0..20))
    })
}

fn readers(server: &Server, client: &mut Client, _: &Options) -> Result<Vec<f64>> {
    waves(server, client, (1_000, "XREAD BLOCK 0 STREAMS events $"), add_event)
}

fn groups(server: &Server, client: &mut Client, _: &Options) -> Result<Vec<f64>> {
    client.repeat("XGROUP CREATE events group:# $ MKSTREAM", 0..4_000)?;
    let read = "XREADGROUP GROUP group:# reader BLOCK 0 STREAMS events >";
    waves(server, client, (4_000, read), add_event)
}

fn add_event(client: &mut Client) -> Result<()> {
    client.run("XADD events * job $job", 0).map(drop)
}

fn autoclaim(server: &Server, client: &mut Client, options: &Options) -> Result<Vec<f64>> {
    let hundreds = options.count(10_000);
    client.repeat("XADD jobs 1-# job $job", 0..hundreds * 100)?;
    client.run("XGROUP CREATE jobs workers 0", 0)?;
    let mut each_hundred = |template| {
        (0..hundreds).try_for_each(|hundred| {
            client.queue_template(template, hundred * 100);
            client.exchange(&mut Vec::new()).map(drop)
        })
    };
    each_hundred("XREADGROUP GROUP workers crashed COUNT 100 STREAMS jobs >")?;
    let figures = watch(server, || each_hundred("XAUTOCLAIM jobs workers heir 0 1-# COUNT 100"))?;
    client.expect_count(&[b"XGROUP", b"DELCONSUMER", b"jobs", b"workers", b"crashed"], 0)?;
    Ok(figures)
}

fn long_lrem(server: &Server, client: &mut Client, options: &Options) -> Result<Vec<f64>> {
    const LENGTH: usize = 100_000;
    let push = "RPUSH processing {\"task\":\"resize\",\"image\":\"a/881.png\",\"id\":#}";
    client.repeat(push, 0..LENGTH)?;
    let remove = push.replace("RPUSH processing", "LREM processing 1");
    let mut random = fastrand::Rng::with_seed(881);
    let figures = watch(server, || {
        (0..options.count(500)).try_for_each(|_| {
            let job = random.usize(..LENGTH);
            client.queue_template(&remove, job);
            client.run(push, job).map(drop)
        })
    })?;
    client.expect_count(&[b"LLEN", b"processing"], LENGTH).map(|()| figures)
}

fn reply_keys(server: &Server, client: &mut Client, options: &Options) -> Result<Vec<f64>> {
    watch(server, || {
        client.pipeline(options.count(300_000), |client, request| {
            for template in ["RPUSH reply:# $job", "EXPIRE reply:# 60", "BLPOP reply:# 1"] {
                client.queue_template(template, request);
            }
        })
    })
}

fn mass_expiry(server: &Server, client: &mut Client, options: &Options) -> Result<Vec<f64>> {
    let keys = options.count(1_000_000);
    // The bystander's keys stay out of the count.
    client.run("SELECT 1", 0)?;
    watch(server, || {
        let start = Instant::now();
        client.repeat("SET result:# $job", 0..keys)?;
        let moment = SystemTime::now() + start.elapsed() * 3 / 2;
        let unix_millis = moment.duration_since(SystemTime::UNIX_EPOCH)?.as_millis();
        client.repeat(&format!("PEXPIREAT result:# {unix_millis}"), 0..keys)?;
        wait_until("the keys expire", || Ok(client.integer(&[b"DBSIZE"])? == 0))
    })
}

fn huge_delete(server: &Server, client: &mut Client, options: &Options) -> Result<Vec<f64>> {
    let members: Vec<_> = (0..200).map(|member| format!("job:#:{member}")).collect();
    let (add, adds) = (format!("SADD seen {}", members.join(" ")), options.count(50_000));
    watch(server, || {
        (0..adds).try_for_each(|number| client.run(&add, number).map(drop))?;
        client.expect_count(&[b"SCARD", b"seen"], adds * members.len())?;
        client.expect_count(&[b"DEL", b"seen"], 1)?;
        // The memory may be freed after the reply.
        thread::sleep(Duration::from_millis(500));
        Ok(())
    })
}
