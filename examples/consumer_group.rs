//! Workers share a stream through a consumer group, and take over the job of one that crashed.

use std::thread;
use std::time::Duration;

use hotkv_core::stream::{GroupRead, GroupReadOptions, GroupStart, Trim};
use hotkv_core::{Db, Result, Timeout};

const JOBS: usize = 6;

/// A job that has been pending for this long is taken to be abandoned.
const LEASE: Duration = Duration::from_millis(200);

fn main() -> Result<()> {
    let db = Db::in_memory();
    db.xgroup_create("jobs", "workers", GroupStart::End)?;
    for image in 0..JOBS {
        let job = [("task", "resize"), ("image", &image.to_string())];
        db.xadd_with("jobs", job, Trim::max_len(10_000).approximately())?;
    }

    db.xreadgroup("workers", "carol", ["jobs"], Some(1), Timeout::Now).wait()?;
    println!("carol took a job and crashed");

    let finished = thread::scope(|scope| {
        let db = &db;
        let workers = ["alice", "bob"].map(|name| scope.spawn(move || work(db, name)));
        let results = workers.map(|worker| worker.join().expect("workers do not panic"));
        results.into_iter().sum::<Result<usize>>()
    })?;

    assert_eq!((finished, db.xpending("jobs", "workers")?.count), (JOBS, 0));
    Ok(())
}

/// Works until no job has come for a while, and returns how many it finished.
fn work(db: &Db, name: &str) -> Result<usize> {
    let options = GroupReadOptions { count: Some(1), claim: Some(LEASE), no_ack: false };
    let streams = [("jobs", GroupRead::New)];
    let mut finished = 0;
    while let Some(batches) =
        db.xreadgroup_with("workers", name, streams, options, 2 * LEASE).wait()?
    {
        for job in batches.iter().flat_map(|batch| &batch.entries) {
            let attempt = job.prior.unwrap_or_default().deliveries + 1;
            println!("{name} finished {:?} on attempt {attempt}", job.fields);
            finished += db.xack("jobs", "workers", [job.id])?;
        }
    }
    Ok(finished)
}
