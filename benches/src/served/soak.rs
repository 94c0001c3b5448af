//! A long, mixed load on a durable server, under which memory and disk must stay flat.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use redis_protocol::resp2::types::OwnedFrame as Frame;

use super::client::{Client, items};
use super::process::{Server, Storage};
use crate::contender::Contender::Hotkv;
use crate::options::Options;
use crate::report::{markdown, rounded, verdict};

/// The run has this many equal periods, each with a line in the table.
const PERIODS: u32 = 20;
const BACKLOG_ARRIVES: u32 = 7;
const BACKLOG_DRAINS: u32 = 10;
const BACKLOG: usize = 300_000;
const ROUND: Duration = Duration::from_millis(50);
const JOBS_A_ROUND: usize = 40;
/// How much above the first periods the last ones may be, in the order of [`Sample`].
const SLACK: [(&str, f64); 3] = [("Allocated", 1.0), ("Resident", 16.0), ("Disk", 4.0)];

/// Run for each job. `#` is its number, so most names are never used again.
const MIX: &[&str] = &[
    "RPUSH jobs $job",
    "XADD events MAXLEN ~ 1000 * job $job",
    "ZADD delayed # job:#",
    "BZPOPMIN delayed 1",
    "RPUSH reply:# $job",
    "BLPOP reply:# 1",
    "SET lock:# $job PX 500",
    "HSET job:# state active data $job",
    "SADD active job:#",
    "MULTI",
    "SREM active job:#",
    "DEL job:#",
    "EXEC",
    "EVAL return(redis.call('INCR',KEYS[1])) 1 done",
    "PUBLISH news:# $job",
];

/// Each round, a new connection sends each of these and hangs up without reading.
const ABANDONED: &[&str] = &[
    "BLPOP idle:# idle 0",
    "BLMOVE jobs:# taken:# LEFT RIGHT 0",
    "BZPOPMIN idle:# 1000",
    "XREAD BLOCK 0 STREAMS quiet:# $",
    "BLPOP raced 0",
    "SUBSCRIBE news:#",
    "WATCH watched:#",
];

/// Each round, while those connections are open.
const MEANWHILE: &[&str] = &["RPUSH raced $job", "LTRIM raced 0 9", "BLPOP never:# 0.001"];

/// What fills the backlog, and what drains it.
const BACKLOGS: &[(&str, &str)] = &[
    ("RPUSH backlog:list $job", "LPOP backlog:list"),
    ("ZADD backlog:zset # job:#", "ZPOPMIN backlog:zset"),
    ("XADD backlog:stream 1-# job $job", "XDEL backlog:stream 1-#"),
    ("SET backlog:# $job", "DEL backlog:#"),
];

/// Megabytes allocated, resident and on disk.
type Sample = [f64; 3];

/// Prints the table, and tells whether everything stayed flat.
pub fn run(options: &Options) -> Result<bool> {
    let server = Server::start(Hotkv, Storage::Log("always"), options)?;
    let mut client = server.connect()?;
    client.run("CONFIG SET auto-aof-rewrite-percentage 100", 0)?;
    client.run("XGROUP CREATE events workers $ MKSTREAM", 0)?;
    let workers = [(move_job as fn(&mut Client) -> _), read_event].map(|work| {
        let connected = server.connect();
        thread::spawn(move || {
            let mut client = connected?;
            loop {
                work(&mut client)?;
            }
        })
    });

    println!("### Soak\n");
    let titles = ["Minute", "Jobs", "Compactions", "Allocated, MB", "Resident, MB", "Disk, MB"];
    print!("{}", markdown(&titles, 0, []));
    let (start, mut jobs, mut peaks) = (Instant::now(), 0, Vec::new());
    for period in 1..=PERIODS {
        for (fill, drain) in BACKLOGS {
            match period {
                BACKLOG_ARRIVES => client.repeat(fill, 0..BACKLOG)?,
                BACKLOG_DRAINS => client.repeat(drain, 0..BACKLOG)?,
                _ => {}
            }
        }
        let mut peak = sample(&server, &mut client)?;
        while start.elapsed() < options.soak * period / PERIODS {
            round(&server, &mut client, jobs)?;
            jobs += JOBS_A_ROUND;
            let now = sample(&server, &mut client)?;
            peak = std::array::from_fn(|index| peak[index].max(now[index]));
            thread::sleep(ROUND);
        }
        let minute = start.elapsed().as_secs_f64() / 60.0;
        let compactions = client.info("persistence", "aof_rewrites")?;
        let sizes = peak.map(rounded).join(" | ");
        println!("| {minute:.1} | {jobs} | {compactions} | {sizes} |");
        peaks.push(peak);
    }
    // A worker ends only with an error.
    for worker in workers.into_iter().filter(|worker| worker.is_finished()) {
        let ended: Result<()> = worker.join().unwrap_or_else(|it| std::panic::resume_unwind(it));
        ended?;
    }
    Ok(judge(&peaks))
}

fn round(server: &Server, client: &mut Client, first_job: usize) -> Result<()> {
    let mut leavers = Vec::new();
    for template in ABANDONED {
        let mut leaver = server.connect()?;
        leaver.queue_template(template, first_job);
        leaver.send()?;
        leavers.push(leaver);
    }
    client.pipeline(JOBS_A_ROUND, |client, job| {
        MIX.iter().for_each(|template| client.queue_template(template, first_job + job));
    })?;
    client.pipeline(1, |client, _| {
        MEANWHILE.iter().for_each(|template| client.queue_template(template, first_job));
    })
}

fn move_job(client: &mut Client) -> Result<()> {
    client.pipeline(JOBS_A_ROUND, |client, _| {
        client.queue_template("BLMOVE jobs processing LEFT RIGHT 1", 0);
        client.queue_template("LREM processing 1 $job", 0);
    })
}

fn read_event(client: &mut Client) -> Result<()> {
    let read = client.run("XREADGROUP GROUP workers worker BLOCK 1000 STREAMS events >", 0)?;
    let streams = items(&read).iter().filter_map(|stream| items(stream).get(1));
    for entry in streams.flat_map(items) {
        if let [Frame::BulkString(id), ..] = items(entry) {
            client.queue(&[b"XACK", b"events", b"workers", id]);
        }
    }
    Ok(())
}

fn sample(server: &Server, client: &mut Client) -> Result<Sample> {
    let allocated = client.info("memory", "used_memory")?.parse()?;
    let disk = client.info("persistence", "aof_current_size")?.parse()?;
    Ok([allocated, server.resident_bytes()?, disk].map(|bytes: f64| bytes / 1e6))
}

/// Holds the periods after the backlog against those before it.
fn judge(peaks: &[Sample]) -> bool {
    let (before, after) = (BACKLOG_ARRIVES as usize - 1, BACKLOG_DRAINS as usize + 1);
    let mut is_flat = true;
    let lines = SLACK.iter().enumerate().map(|(index, (name, slack))| {
        let [first, most, last] = [&peaks[..before], peaks, &peaks[after..]]
            .map(|periods| periods.iter().map(|peak| peak[index]).fold(0.0, f64::max));
        let is_met = last <= first + slack;
        is_flat &= is_met;
        let figures = [first, most, last, first + slack].map(rounded);
        [&[name.to_string()], &figures[..], &[verdict(is_met).to_owned()]].concat()
    });
    let titles = ["Peak, MB", "Before the backlog", "With it", "After it", "Limit", "Result"];
    println!("\n{}", markdown(&titles, 1, lines));
    is_flat
}
