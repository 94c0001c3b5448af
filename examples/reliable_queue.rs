//! A queue that survives its workers: a job stays in a list until it has been finished.

use std::time::Duration;

use hotkv_core::{Db, End, Result};

const IDLE: Duration = Duration::from_millis(100);

fn main() -> Result<()> {
    let db = Db::in_memory();
    db.rpush("jobs", ["resize:img-881", "resize:img-882"])?;

    let taken = db.blmove("jobs", "jobs:processing", End::Left, End::Right, IDLE).wait()?;
    println!("a worker took {:?} and crashed", taken.unwrap_or_default());

    // Its successor first returns the unfinished jobs to the front of the queue, oldest first.
    while db.lmove("jobs:processing", "jobs", End::Right, End::Left)?.is_some() {}
    let finished = work(&db)?;

    assert_eq!((finished, db.exists(["jobs", "jobs:processing"])?), (2, 0));
    Ok(())
}

/// Works until the queue has been idle for a while, and returns how many jobs it finished.
fn work(db: &Db) -> Result<usize> {
    let mut finished = 0;
    while let Some(job) =
        db.blmove("jobs", "jobs:processing", End::Left, End::Right, IDLE).wait()?
    {
        println!("finished {job:?}");
        finished += db.lrem("jobs:processing", 1, job)?;
    }
    Ok(finished)
}
