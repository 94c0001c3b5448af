use std::time::Duration;

use hotkv_core::{ExpireIf, Expiry, Lifetime, Scan};

use crate::support::{eventually, on_manual_clock};

const MINUTE: Duration = Duration::from_secs(60);
const MILLISECOND: Duration = Duration::from_millis(1);

#[test]
fn a_key_lives_through_its_last_millisecond_and_no_longer() {
    let (db, clock) = on_manual_clock();
    db.setex("k", MINUTE, "v").unwrap();
    assert_eq!(db.pexpiretime("k"), Ok(Lifetime::Expires(db.unix_millis().unwrap() + 60_000)));
    clock.advance(MINUTE);
    assert_eq!(db.ttl("k"), Ok(Lifetime::Expires(Duration::ZERO)));
    clock.advance(MILLISECOND);
    assert_eq!((db.keys("*"), db.randomkey()), (Ok(vec![]), Ok(None)));
    assert_eq!(db.scan(0, Scan::default(), None).unwrap().items.len(), 0);
    assert_eq!(db.get("k"), Ok(None));
}

#[test]
fn extreme_times_delete_at_once_or_never() {
    let (db, _clock) = on_manual_clock();
    assert_eq!(db.expire("k", MINUTE), Ok(false));
    for (expiry, survivors) in [
        (Expiry::At(i64::MIN), 0),
        (Duration::ZERO.into(), 0),
        (Duration::from_nanos(1).into(), 1),
        (Duration::MAX.into(), 1),
        (Expiry::At(i64::MAX), 1),
    ] {
        db.set("k", "v").unwrap();
        assert_eq!((db.expire("k", expiry), db.dbsize()), (Ok(true), Ok(survivors)), "{expiry:?}");
    }
}

#[test]
fn conditions_compare_with_the_present_expiry() {
    let (db, _clock) = on_manual_clock();
    // Whether each sets two minutes on a key that has no expiry, one minute or three.
    for (condition, expected) in [
        (ExpireIf::Always, [true, true, true]),
        (ExpireIf::Persistent, [true, false, false]),
        (ExpireIf::Expiring, [false, true, true]),
        (ExpireIf::Later, [false, true, false]),
        (ExpireIf::Sooner, [true, false, true]),
        (ExpireIf::ExpiringSooner, [false, false, true]),
    ] {
        db.set("none", "v").unwrap();
        db.setex("one", MINUTE, "v").unwrap();
        db.setex("three", MINUTE * 3, "v").unwrap();
        let set = |key| db.expire_if(key, MINUTE * 2, condition).unwrap();
        assert_eq!(["none", "one", "three"].map(set), expected, "{condition:?}");
    }
}

#[test]
fn the_sweeper_follows_changes_of_expiry_and_database() {
    let (db, clock) = on_manual_clock();
    for key in ["persisted", "extended", "left"] {
        db.setex(key, MINUTE, "v").unwrap();
    }
    assert_eq!([db.persist("persisted"), db.persist("persisted")], [Ok(true), Ok(false)]);
    db.expire("extended", MINUTE * 3).unwrap();
    db.swapdb(0, 1).unwrap();
    let db = db.select(1).unwrap();
    for keys_left in [2, 1] {
        clock.advance(MINUTE * 2);
        eventually(|| db.dbsize() == Ok(keys_left));
    }
    assert_eq!(db.keys("*").unwrap(), ["persisted"]);
}

#[test]
fn nothing_expires_during_a_transaction() {
    let (db, clock) = on_manual_clock();
    db.setex("k", MINUTE, "v").unwrap();
    let seen = db.atomically(["k"], |tx| {
        let before = tx.exists(["k"]);
        clock.advance(MINUTE * 2);
        [before, tx.exists(["k"])]
    });
    assert_eq!((seen, db.exists(["k"])), (Ok([Ok(1), Ok(1)]), Ok(0)));
}
