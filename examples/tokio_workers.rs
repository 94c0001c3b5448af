//! tokio workers that shut down gracefully: each finishes the job it has, and none is lost.

use std::time::Duration;

use hotkv_core::{Db, Result, Timeout};
use tokio::sync::watch;
use tokio::task::JoinSet;

const JOBS: usize = 100;

#[tokio::main]
async fn main() -> Result<()> {
    let db = Db::in_memory();
    let (stop, stopped) = watch::channel(());
    let workers: JoinSet<_> = (0..4).map(|_| work(db.clone(), stopped.clone())).collect();
    db.rpush("jobs", (0..JOBS).map(|image| format!("resize:img-{image}")))?;

    tokio::select! {
        _ = tokio::signal::ctrl_c() => {}
        () = tokio::time::sleep(Duration::from_millis(100)) => {}
    }
    drop(stop);

    let finished: usize = workers.join_all().await.into_iter().sum::<Result<_>>()?;
    let queued = db.llen("jobs")?;
    println!("{finished} jobs finished, {queued} still queued");
    assert_eq!(finished + queued, JOBS);
    Ok(())
}

/// Returns how many jobs it finished.
async fn work(db: Db, mut stopped: watch::Receiver<()>) -> Result<usize> {
    let mut finished = 0;
    loop {
        let job = tokio::select! {
            biased;
            // This drops the wait. If it had just been handed a job, the job goes back.
            _ = stopped.changed() => return Ok(finished),
            job = db.blpop(["jobs"], Timeout::Never) => job?,
        };
        if job.is_some() {
            tokio::time::sleep(Duration::from_millis(10)).await;
            finished += 1;
        }
    }
}
