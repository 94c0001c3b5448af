//! Priority queues that survive a crash. Each worker moves its job to a list of its own, and looks
//! there first when it starts again.

use std::time::Duration;

use hotkv_core::{Bytes, Db, End, Result};

/// The most urgent first.
const QUEUES: [&str; 2] = ["jobs:high", "jobs:low"];
const IN_HAND: &str = "worker:1";
const IDLE: Duration = Duration::from_millis(100);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;

    let db = Db::open(&folder)?;
    db.rpush("jobs:low", ["tidy up"])?;
    db.rpush("jobs:high", ["put out the fire", "call the owner"])?;
    println!("the worker took {:?} and crashed", next_job(&db)?.unwrap_or_default());
    drop(db);

    let db = Db::open(&folder)?;
    let mut finished = Vec::new();
    while let Some(job) = next_job(&db)? {
        println!("finished {job:?}");
        db.lrem(IN_HAND, 1, &job)?;
        finished.push(job);
    }

    assert_eq!(finished, ["put out the fire", "call the owner", "tidy up"]);
    Ok(())
}

/// The job that was left unfinished, or else the most urgent one. `None` once it has been idle.
fn next_job(db: &Db) -> Result<Option<Bytes>> {
    if let Some(unfinished) = db.lindex(IN_HAND, 0)? {
        return Ok(Some(unfinished));
    }
    let moved = db.blmoveany(QUEUES, IN_HAND, End::Left, End::Right, IDLE).wait()?;
    Ok(moved.map(|moved| moved.value))
}
