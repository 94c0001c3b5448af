//! A scheduler with retries. A job's score is the time at which it is due, and a lease brings it
//! back if its worker dies. Nothing polls.

use std::time::{Duration, UNIX_EPOCH};

use hotkv_core::{Bytes, Db, Result, Timeout};

const LEASE: Option<Duration> = Some(Duration::from_millis(300));
const MAX_ATTEMPTS: i64 = 3;

fn main() -> Result<()> {
    let db = Db::in_memory();
    db.zadd("scheduled", [(in_millis(0), "abandoned"), (in_millis(50), "flaky")])?;
    db.zadd("scheduled", [(in_millis(100), "hopeless")])?;

    let taken = db.bzpopdue(["scheduled"], 1, LEASE, Timeout::Never).wait()?;
    println!("a worker took {:?} and crashed", taken.expect("no timeout").members[0].member);

    while db.zcard("scheduled")? > 0 {
        let due = db.bzpopdue(["scheduled"], 1, LEASE, Timeout::Never).wait()?;
        for job in due.expect("no timeout").members {
            attempt(&db, &job.member)?;
        }
    }

    assert_eq!(db.lrange("dead", 0, -1)?, ["hopeless"]);
    Ok(())
}

fn attempt(db: &Db, job: &Bytes) -> Result<()> {
    // Counted before the work, so that a job that kills its workers runs out of attempts too.
    let attempts = db.hincrby("attempts", job, 1)?;
    let succeeded = attempts <= MAX_ATTEMPTS && run(job, attempts);
    if !succeeded && attempts < MAX_ATTEMPTS {
        let backoff = 20 << attempts;
        println!("{job:?} failed, and is due again in {backoff} ms");
        return db.zadd("scheduled", [(in_millis(backoff), job)]).map(drop);
    }
    println!("{job:?} {}", if succeeded { "is done" } else { "was given up" });
    db.atomically(["scheduled", "attempts", "dead"], |tx| {
        if !succeeded {
            tx.rpush("dead", [job])?;
        }
        tx.hdel("attempts", [job])?;
        tx.zrem("scheduled", [job]).map(drop)
    })?
}

/// Stands in for the real work, and returns whether it succeeded.
fn run(job: &[u8], attempt: i64) -> bool {
    match job {
        b"hopeless" => false,
        b"flaky" => attempt > 1,
        _ => true,
    }
}

/// The score of a job that is due after `delay` milliseconds.
fn in_millis(delay: u128) -> f64 {
    (UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() + delay) as f64
}
