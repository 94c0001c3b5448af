//! The program that `.ci/packages` builds against an installed library.

use std::thread;
use std::time::Duration;

use hotkv_core::{Db, End, Result};

const PATIENCE: Duration = Duration::from_secs(5);

fn main() -> Result<()> {
    let db = Db::in_memory();
    hand_over(&db, || Ok(db.blpop(["jobs"], PATIENCE).wait()?.expect("a job").value))?;
    hand_over(&db, || {
        let moved = db.blmove("jobs", "jobs:processing", End::Left, End::Right, PATIENCE);
        let job = moved.wait()?.expect("a job");
        assert_eq!(db.lrem("jobs:processing", 1, &job)?, 1);
        Ok(job)
    })
}

fn hand_over(db: &Db, work: impl FnOnce() -> Result<hotkv_core::Bytes> + Send) -> Result<()> {
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        db.rpush("jobs", ["resize:img-881"])?;
        println!("done: {}", worker.join().expect("no panic")?.escape_ascii());
        Ok(())
    })
}
