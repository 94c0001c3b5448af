//! A program of its own, so that every thread in the process is this test's or the engine's.

#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::time::Duration;
use std::{fs, thread};

use hotkv_core::Db;

const WAITERS: usize = 100_000;
const HOUR: Duration = Duration::from_secs(3600);

/// For each of the engine's threads, the nanoseconds it has run and how often it was scheduled.
fn engine_activity() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
    tasks
        .filter(|task| fs::read_to_string(task.join("comm")).unwrap().starts_with("hotkv"))
        .map(|task| fs::read_to_string(task.join("schedstat")).unwrap())
        .collect()
}

#[test]
fn a_hundred_thousand_waiters_cost_nothing_while_idle_and_are_served_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(&folder).unwrap();
    db.setex("expiring", HOUR, "keeps the sweeper booked").unwrap();
    let mut waits: Vec<_> = (0..WAITERS).map(|_| db.blpop(["q"], HOUR)).collect();
    assert!(waits.iter_mut().all(|wait| wait.try_take().is_none()));

    // The threads first finish what the writes above gave them to do.
    let has_quiet_spell = (0..10).any(|_| {
        let before = engine_activity();
        thread::sleep(Duration::from_millis(1500));
        !before.is_empty() && engine_activity() == before
    });
    assert!(has_quiet_spell, "the engine's threads keep waking");

    db.rpush("q", (0..WAITERS).map(|job| job.to_string())).unwrap();
    for (job, mut wait) in waits.into_iter().enumerate() {
        assert_eq!(wait.try_take().unwrap().unwrap().unwrap().value, job.to_string());
    }
}
