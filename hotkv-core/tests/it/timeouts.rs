use std::time::{Duration, Instant, SystemTime};

use hotkv_core::{Db, Timeout};

use crate::support::{
    PATIENCE, assert_waiting, ended, eventually, on_manual_clock, served, waiting,
};

const MOMENT: Duration = Duration::from_millis(20);

#[test]
fn a_thread_never_times_out_early() {
    let (db, start) = (Db::in_memory(), Instant::now());
    assert_eq!(db.blpop(["q"], MOMENT).wait(), Ok(None));
    assert!((MOMENT..PATIENCE).contains(&start.elapsed()));
}

#[test]
fn a_short_timeout_is_not_held_up_by_a_long_one() {
    let (db, start) = (Db::in_memory(), Instant::now());
    let _long = waiting(db.blpop(["q"], PATIENCE * 10));
    let mut short = db.blpop(["q"], start + MOMENT);
    eventually(|| short.try_take().is_some_and(|result| result == Ok(None)));
    assert!(start.elapsed() >= MOMENT);
}

#[test]
fn a_zero_or_huge_duration_waits_forever() {
    let (db, clock) = on_manual_clock();
    let waits = [Duration::ZERO, Duration::MAX].map(|timeout| waiting(db.blpop(["q"], timeout)));
    clock.advance(Duration::from_secs(1 << 32));
    db.rpush("q", ["1", "2"]).unwrap();
    assert_eq!(waits.map(served), ["1", "2"]);
}

#[test]
fn a_deadline_that_has_passed_still_takes_what_is_there() {
    let db = Db::in_memory();
    db.rpush("q", ["x"]).unwrap();
    assert_eq!(served(db.blpop(["q"], Instant::now())), "x");
    assert_eq!(db.blpop(["q"], Instant::now()).wait(), Ok(None));
    assert_eq!(ended(db.blpop(["q"], Timeout::Now)), Ok(None));
}

#[test]
fn timeouts_follow_the_monotonic_clock_alone() {
    let ((db, clock), hour) = (on_manual_clock(), Duration::from_secs(3600));
    let mut wait = waiting(db.blpop(["q"], hour));
    clock.set_system_time(SystemTime::now() + hour * 24);
    clock.advance(hour - Duration::from_nanos(1));
    std::thread::sleep(MOMENT);
    assert_waiting(&mut wait);
    clock.advance(Duration::from_nanos(1));
    assert_eq!(wait.wait(), Ok(None));
}

#[test]
fn keys_expire_without_being_touched() {
    let db = Db::in_memory();
    for key in (0..20_000).map(|n: u32| n.to_be_bytes()) {
        db.rpush(key, ["x"]).unwrap();
        db.expire(key, MOMENT).unwrap();
    }
    eventually(|| db.dbsize() == Ok(0));
    assert_eq!(db.stats().unwrap().expired_keys, 20_000);
}
