use std::time::{Duration, Instant};

use hotkv_core::{Bytes, Db, ManualClock, Outcome, Popped, Scored, Wait};
use proptest::test_runner::{Config, RngSeed};

/// Long enough never to pass in a test that works.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub fn on_manual_clock() -> (Db, ManualClock) {
    let clock = ManualClock::new();
    (Db::builder().clock(clock.clone()).in_memory(), clock)
}

/// Has a wait join its line, and checks that it found nothing.
#[track_caller]
pub fn waiting<T: Outcome>(mut wait: Wait<T>) -> Wait<T> {
    assert_waiting(&mut wait);
    wait
}

#[track_caller]
pub fn assert_waiting<T: Outcome>(wait: &mut Wait<T>) {
    assert!(wait.try_take().is_none(), "the wait has ended");
}

/// The result of a wait that must have ended by now.
#[track_caller]
pub fn ended<T: Outcome>(mut wait: Wait<T>) -> hotkv_core::Result<T> {
    wait.try_take().expect("the wait has not ended")
}

/// The element that a pop must have been served by now.
#[track_caller]
pub fn served(wait: Wait<Option<Popped>>) -> Bytes {
    ended(wait).unwrap().expect("the wait timed out").value
}

pub fn list(db: &Db, key: &str) -> Vec<Bytes> {
    db.lrange(key, 0, -1).unwrap()
}

pub fn scored(members: Vec<Scored>) -> Vec<(String, f64)> {
    members.iter().map(|it| (String::from_utf8_lossy(&it.member).into(), it.score)).collect()
}

/// The same `cases` in every run, or as many as `PROPTEST_CASES` says.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(1));
    }
}
