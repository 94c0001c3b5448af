//! What limits hotkv on many cores: how long its locks are held, and a crowd on one of them.
//!
//! A hold is given as the whole time of the operation that takes the lock, which bounds it from
//! above and needs no probe inside the engine.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;
use std::{panic, thread};

use anyhow::{Result, ensure};
use hotkv_core::{Db, SyncMode};

use super::stores::PATIENCE;
use super::workloads::time;
use crate::contender::Contender::{self, Hotkv};
use crate::jobs::JOB;
use crate::options::{Options, scratch_folder};
use crate::row::{Metric, Row, Section};
use crate::served::process::{Server, Storage};
use crate::served::traffic::CLAIM_SCRIPT;
use crate::stats::{micros, quantiles};

pub const SECTION: Section = Section {
    name: "locks",
    title: "Locks",
    rows: &[
        Row {
            name: "holds",
            workload: "a push or a pop holds a lock for at most",
            contenders: &[Hotkv],
            metrics: &[
                Metric::cost("ns, its shard, in memory", &[]),
                Metric::cost("ns, its shard, with a log", &[]),
                Metric::cost("ns, the log's append (the difference)", &[]),
            ],
            measure: holds,
            needs: &[],
        },
        Row {
            name: "script-hold",
            workload: "the script of the `script` row holds the gate for at most",
            contenders: &[Hotkv],
            metrics: &[Metric::cost("ns", &[])],
            measure: script_hold,
            needs: &[],
        },
        Row {
            name: "hot-queue",
            workload: "64 threads `rpush` and `blpop` on one key",
            contenders: &[Hotkv],
            metrics: &[
                Metric::cost("ns a job", &[]),
                Metric::cost("p99.9 of a job, µs", &[]),
                Metric::cost("longest job, µs", &[]),
            ],
            measure: hot_queue,
            needs: &[],
        },
    ],
};

fn holds(_: Contender, options: &Options) -> Result<Vec<f64>> {
    let operation = |db: Db| {
        let db = db.unsynced();
        db.rpush("jobs", [JOB; 1_000])?;
        let job = |_| db.rpush("jobs", [JOB]).and_then(|_| db.lpop("jobs")).map(drop);
        time(options, |jobs| Ok((0..jobs).try_for_each(job)?)).map(|nanos| nanos / 2.0)
    };
    let folder = scratch_folder()?;
    let in_memory = operation(Db::in_memory())?;
    let logged = operation(Db::builder().sync_mode(SyncMode::EverySecond).open(&folder)?)?;
    Ok(vec![in_memory, logged, logged - in_memory])
}

fn script_hold(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let runs = options.count(100_000);
    let server = Server::start(contender, Storage::Memory, options)?;
    let mut client = server.connect()?;
    let sha = client.text(&[b"SCRIPT", b"LOAD", CLAIM_SCRIPT])?;
    client.repeat("RPUSH jobs $job", 0..runs)?;
    let before = server.cpu_time()?;
    client.repeat(&format!("EVALSHA {sha} 2 jobs active"), 0..runs)?;
    Ok(vec![(server.cpu_time()? - before).as_secs_f64() * 1e9 / runs as f64])
}

fn hot_queue(_: Contender, options: &Options) -> Result<Vec<f64>> {
    let (db, is_done) = (Db::in_memory(), AtomicBool::new(false));
    let work = || {
        let mut samples = Vec::new();
        while !is_done.load(Relaxed) {
            let start = Instant::now();
            db.rpush("jobs", [JOB])?;
            ensure!(db.blpop(["jobs"], PATIENCE).wait()?.is_some(), "a job was lost");
            samples.push(micros(start.elapsed()));
        }
        Ok(samples)
    };
    let start = Instant::now();
    let samples: Result<Vec<_>> = thread::scope(|scope| {
        let threads: Vec<_> = (0..64).map(|_| scope.spawn(work)).collect();
        thread::sleep(options.duration);
        is_done.store(true, Relaxed);
        threads
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|it| panic::resume_unwind(it)))
            .collect()
    });
    let nanos = start.elapsed().as_secs_f64() * 1e9;
    let samples = samples?.concat();
    let each = nanos / samples.len() as f64;
    let [rare, longest] = quantiles(samples, [0.999, 1.0]);
    Ok(vec![each, rare, longest])
}
