//! Durable writes from tokio. Tasks share each sync, and no thread of the runtime waits for the disk.

use std::error::Error;

use hotkv_core::{Db, End, Timeout};
use tokio::task::{JoinSet, spawn_blocking};

const PRODUCERS: usize = 8;
const JOBS_EACH: usize = 25;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let temporary = tempfile::tempdir()?;
    // Opening and closing do wait for the disk.
    let open = || {
        let folder = temporary.path().to_owned();
        spawn_blocking(move || Db::open(folder))
    };

    let db = open().await??;
    let producers: JoinSet<_> = (0..PRODUCERS).map(|user| produce(db.clone(), user)).collect();
    producers.join_all().await.into_iter().collect::<hotkv_core::Result<()>>()?;

    // A wait gives its result once that is durable, so it needs no `Unsynced`.
    let job = db.blmove("jobs", "jobs:processing", End::Left, End::Right, Timeout::Never).await?;
    println!("working on {job:?}");
    spawn_blocking(move || db.close()).await??;

    let db = open().await??;
    let (queued, unfinished) = (db.llen("jobs")?, db.llen("jobs:processing")?);
    println!("after a restart: {queued} queued, {unfinished} unfinished");
    assert_eq!((queued, unfinished), (PRODUCERS * JOBS_EACH - 1, 1));
    Ok(())
}

async fn produce(db: Db, user: usize) -> hotkv_core::Result<()> {
    let mut unsynced = db.unsynced();
    for image in 0..JOBS_EACH {
        unsynced.rpush("jobs", [format!("resize:user-{user}/img-{image}")])?;
        // Only after this would it be right to tell the user that the job is accepted.
        unsynced.sync().await?;
    }
    Ok(())
}
