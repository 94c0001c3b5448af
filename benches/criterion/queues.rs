//! One job through each kind of queue, for catching regressions between two builds of hotkv:
//! `cargo bench --manifest-path benches/Cargo.toml --features criterion`.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use hotkv_core::stream::{GroupStart, Trim};
use hotkv_core::{Db, End, Result};

const JOB_SIZES: [usize; 3] = [8, 1 << 10, 1 << 20];
/// How much waits in a queue while it is measured.
const BACKLOG_BYTES: usize = 4 << 20;
const FOREVER: Duration = Duration::ZERO;

/// `push` gets a job whose first eight bytes are its serial number.
struct Queue {
    name: &'static str,
    push: fn(&Db, &[u8]) -> Result<()>,
    take: fn(&Db) -> Result<()>,
}

const QUEUES: [Queue; 4] = [
    Queue {
        name: "list",
        push: push_to_list,
        take: |db| db.blpop(["list"], FOREVER).wait().map(drop),
    },
    Queue { name: "move", push: push_to_list, take: move_and_remove },
    Queue {
        name: "sorted set",
        push: rank,
        take: |db| db.bzpopmin(["ranked"], FOREVER).wait().map(drop),
    },
    Queue { name: "stream", push: append, take: read_and_acknowledge },
];

fn push_to_list(db: &Db, job: &[u8]) -> Result<()> {
    db.rpush("list", [job]).map(drop)
}

fn move_and_remove(db: &Db) -> Result<()> {
    let job = db.blmove("list", "active", End::Left, End::Right, FOREVER).wait()?;
    db.lrem("active", 1, job.expect("it waits for ever")).map(drop)
}

fn rank(db: &Db, job: &[u8]) -> Result<()> {
    let serial = u64::from_le_bytes(*job.first_chunk().expect("a job has a serial number"));
    db.zadd("ranked", [((serial + fastrand::u64(..1000)) as f64, job)]).map(drop)
}

fn append(db: &Db, job: &[u8]) -> Result<()> {
    let kept = 2 * BACKLOG_BYTES / job.len();
    db.xadd_with("stream", [("job", job)], Trim::max_len(kept as _).approximately()).map(drop)
}

fn read_and_acknowledge(db: &Db) -> Result<()> {
    let batches = db.xreadgroup("workers", "worker", ["stream"], Some(1), FOREVER).wait()?;
    let id = batches.expect("it waits for ever")[0].entries[0].id;
    db.xack("stream", "workers", [id]).map(drop)
}

fn queues(criterion: &mut Criterion) {
    for (queue, size) in QUEUES.iter().flat_map(|queue| JOB_SIZES.map(|size| (queue, size))) {
        let db = Db::in_memory();
        db.xgroup_create("stream", "workers", GroupStart::End).expect("the group is new");
        let (mut job, mut serial) = (vec![b'x'; size], 0_u64);
        let mut push = || {
            serial += 1;
            job[..8].copy_from_slice(&serial.to_le_bytes());
            (queue.push)(&db, &job).expect("a push succeeds");
        };
        (0..BACKLOG_BYTES / size).for_each(|_| push());
        criterion.bench_with_input(BenchmarkId::new(queue.name, size), &db, |bencher, db| {
            bencher.iter(|| {
                push();
                (queue.take)(db).expect("a job is waiting");
            });
        });
    }
}

criterion_group!(benches, queues);
criterion_main!(benches);
