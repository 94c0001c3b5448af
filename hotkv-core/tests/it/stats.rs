use std::time::Duration;

use hotkv_core::{Db, End, Timeout};

use crate::support::{ended, on_manual_clock, served, waiting};

#[test]
fn a_waiter_counts_once_in_all_and_once_on_each_of_its_keys() {
    let db = Db::in_memory();
    let counts = || {
        let [high, low, done] =
            ["high", "low", "done"].map(|key| db.key_stats(key).unwrap().waiters);
        (db.stats().unwrap().waiters, high, low, done)
    };
    let both = waiting(db.blpop(["high", "low", "high"], Timeout::Never));
    let mover = waiting(db.blmove("low", "done", End::Left, End::Right, Timeout::Never));
    assert_eq!(counts(), (2, 1, 2, 0));
    assert_eq!(db.select(1).unwrap().key_stats("low").unwrap().waiters, 0);

    db.rpush("high", ["a"]).unwrap();
    assert_eq!(counts(), (1, 0, 1, 0));
    drop((mover, both));
    assert_eq!(counts(), (0, 0, 0, 0));
}

#[test]
fn depth_is_the_length_of_any_type() {
    let db = Db::in_memory();
    db.rpush("list", ["a", "b", "c"]).unwrap();
    db.zadd("ranked", [(1.0, "a"), (2.0, "b")]).unwrap();
    db.xadd("stream", [("field", "value")]).unwrap();
    let depths = ["list", "ranked", "stream", "none"].map(|key| db.key_stats(key).unwrap().depth);
    assert_eq!(depths, [3, 2, 1, 0]);
}

#[test]
fn only_waits_that_stood_in_line_are_timed() {
    let (db, clock) = on_manual_clock();
    db.rpush("jobs", ["ready"]).unwrap();
    served(db.blpop(["jobs"], Timeout::Never));
    assert_eq!(ended(db.blpop(["jobs"], Timeout::Now)), Ok(None));
    drop(waiting(db.blpop(["jobs"], Timeout::Never)));

    let [first, second] = [(); 2].map(|()| waiting(db.blpop(["jobs"], Timeout::Never)));
    let impatient = waiting(db.blpop(["other"], Duration::from_secs(1)));
    for (wait, pause) in [(first, 30), (second, 3_600_000)] {
        clock.advance(Duration::from_millis(pause));
        db.rpush("jobs", ["job"]).unwrap();
        served(wait);
    }
    assert_eq!(impatient.wait(), Ok(None));

    let stats = db.stats().unwrap();
    let times = stats.wait_times;
    assert_eq!((times.count(), times.total().as_millis()), (2, 3_600_060));
    let filled: Vec<_> = times.buckets().filter(|(_, count)| *count > 0).collect();
    assert_eq!(filled, [(Duration::from_millis(30), 1)]);
    assert_eq!(stats.timed_out_waits, 1);
}

#[test]
fn each_sync_is_timed() {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(&folder).unwrap();
    let syncs = || db.stats().unwrap().sync_times.count();
    let before = syncs();
    (0..3).for_each(|_| _ = db.rpush("jobs", ["job"]).unwrap());
    assert!(syncs() >= before + 3);
    assert_eq!(db.stats().unwrap().wait_times.count(), 0);
}

#[test]
fn the_footprint_counts_each_key_of_each_database_once() {
    let db = Db::in_memory();
    assert_eq!(db.footprint(), Ok(0));
    // Enough for a shard to take several steps.
    let keys = [(0, 20_000), (3, 1), (15, 100)];
    for (database, count) in keys {
        db.select(database).unwrap().mset((0..count).map(|key| (key.to_string(), "x"))).unwrap();
    }
    let each = db.memory_usage("0").unwrap().unwrap();
    assert_eq!(db.footprint(), Ok(20_101 * each));
}
