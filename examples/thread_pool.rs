//! A pool of threads that sleep until there is a job, and take urgent ones first.

use std::thread;
use std::time::Duration;

use hotkv_core::{Db, Error, Result, Timeout};

fn main() -> Result<()> {
    let db = Db::in_memory();
    thread::scope(|scope| {
        for worker in 1..=3 {
            let db = &db;
            scope.spawn(move || match work(db, worker) {
                Ok(()) | Err(Error::Closed) => {}
                Err(error) => eprintln!("worker {worker} failed: {error}"),
            });
        }
        let produced = produce(&db);
        // Closing wakes the workers, so they need no timeout and no flag to poll.
        db.close().and(produced)
    })
}

fn produce(db: &Db) -> Result<()> {
    db.rpush("jobs", (881..887).map(|image| format!("resize:img-{image}")))?;
    db.rpush("jobs:urgent", ["resize:logo"])?;
    for _ in 0..7 {
        let done = db.blpop(["done"], Duration::from_secs(5)).wait()?;
        println!("{}", done.expect("a worker answers in time").value.escape_ascii());
    }
    Ok(())
}

fn work(db: &Db, worker: u32) -> Result<()> {
    while let Some(job) = db.blpop(["jobs:urgent", "jobs"], Timeout::Never).wait()? {
        thread::sleep(Duration::from_millis(20));
        db.rpush("done", [format!("worker {worker} finished {}", job.value.escape_ascii())])?;
    }
    Ok(())
}
