use std::collections::BTreeSet;
use std::time::Duration;

use hotkv_core::{Bytes, Db, Error, KeyType, Lifetime, Scan, Timeout::Never};

use crate::support::{list, on_manual_clock, served, waiting};

#[test]
fn a_key_named_twice_exists_twice_and_is_deleted_once() {
    let db = Db::in_memory();
    db.rpush("q", ["x"]).unwrap();
    assert_eq!((db.key_type("q"), db.randomkey()), (Ok(Some(KeyType::List)), Ok(Some("q".into()))));
    assert_eq!([db.exists(["q", "none", "q"]), db.del(["q", "none", "q"])], [Ok(2), Ok(1)]);
    assert_eq!((db.key_type("q"), db.randomkey()), (Ok(None), Ok(None)));
}

#[test]
fn rename_takes_the_expiry_along_and_serves_waiters() {
    let ((db, _clock), minute) = (on_manual_clock(), Duration::from_secs(60));
    assert_eq!(db.rename("staged", "q"), Err(Error::NoSuchKey));
    let wait = waiting(db.blpop(["q"], Never));
    db.rpush("staged", ["1", "2"]).unwrap();
    db.expire("staged", minute).unwrap();
    db.rename("staged", "q").unwrap();
    assert_eq!(served(wait), "1");
    assert_eq!(
        [db.ttl("staged"), db.ttl("q")],
        [Ok(Lifetime::Missing), Ok(Lifetime::Expires(minute))]
    );

    db.set("taken", "v").unwrap();
    assert_eq!((db.renamenx("q", "taken"), db.rename("q", "q")), (Ok(false), Ok(())));
    assert_eq!(list(&db, "q"), ["2"]);
}

#[test]
fn a_copy_shares_no_changes_with_its_source() {
    let db = Db::in_memory();
    db.rpush("q", (0..10_000).map(|job| job.to_string())).unwrap();
    assert_eq!(db.copy("q", "q", None, true), Err(Error::SameObject));
    assert_eq!(db.copy("q", "copy", None, false), Ok(true));
    db.lset("copy", 5000, "changed").unwrap();
    assert_eq!(db.copy("q", "copy", None, false), Ok(false));
    assert_eq!([&list(&db, "q")[5000], &list(&db, "copy")[5000]], ["5000", "changed"]);
    assert_eq!(db.copy("q", "copy", None, true), Ok(true));
    assert_eq!(list(&db, "q"), list(&db, "copy"));
}

#[test]
fn a_scan_reports_every_key_that_stays_while_others_come_and_go() {
    let db = Db::in_memory();
    let stay: BTreeSet<Bytes> = (0..2000).map(|n| format!("stay:{n}").into()).collect();
    for (n, key) in stay.iter().enumerate() {
        db.mset([(format!("go:{n}").as_bytes(), "v"), (key, "v")]).unwrap();
    }
    db.rpush("stay:list", ["of another type"]).unwrap();
    let (scan, mut seen) = (Scan { pattern: Some(b"stay:*"), count: 7 }, BTreeSet::new());
    let mut cursor = 0;
    for step in 0.. {
        let page = db.scan(cursor, scan, Some(KeyType::String)).unwrap();
        seen.extend(page.items);
        db.del((0..4).map(|n| format!("go:{}", step * 4 + n))).unwrap();
        db.set(format!("come:{step}"), "v").unwrap();
        cursor = page.cursor;
        if cursor == 0 {
            break;
        }
    }
    assert_eq!(seen, stay);
    assert_eq!(db.keys("stay:?").unwrap().len(), 10);
}

#[test]
fn keys_move_between_databases_but_overwrite_nothing() {
    let db = Db::builder().databases(2).in_memory();
    let other = db.select(1).unwrap();
    db.set("k", "first").unwrap();
    assert_eq!(db.move_key("k", 2), Err(Error::NoSuchDatabase));
    assert_eq!(db.move_key("k", 1), Ok(true));
    db.set("k", "second").unwrap();
    assert_eq!(db.move_key("k", 1), Ok(false));
    db.swapdb(0, 1).unwrap();
    assert_eq!(
        [db.get("k"), other.get("k")],
        [Ok(Some("first".into())), Ok(Some("second".into()))]
    );
    assert_eq!(db.swapdb(0, 2), Err(Error::NoSuchDatabase));
}

#[test]
fn flushing_spares_other_databases_waiters_and_metadata() {
    let db = Db::in_memory();
    let (other, wait) = (db.select(1).unwrap(), waiting(db.blpop(["q"], Never)));
    db.set_metadata("schema", Some(b"2")).unwrap();
    db.set("k", "v").unwrap();
    other.setex("k", Duration::from_secs(3600), "v").unwrap();
    db.flushdb().unwrap();
    let sizes = db.stats().unwrap().databases;
    assert_eq!((sizes[0].keys, sizes[1].keys, sizes[1].expiring_keys), (0, 1, 1));
    db.flushall().unwrap();
    assert_eq!((other.dbsize(), db.metadata("schema")), (Ok(0), Ok(Some("2".into()))));
    db.rpush("q", ["x"]).unwrap();
    assert_eq!(served(wait), "x");
}

#[test]
fn prefetching_is_worth_it_only_among_many_keys_and_never_waits() {
    let db = Db::in_memory();
    db.set("k0", "v").unwrap();
    assert!(!db.prefetch(["k0", "none"]));
    (1..50_000).for_each(|number| db.set(format!("k{number}"), "v").unwrap());
    assert!(db.prefetch((0..100).map(|number| format!("k{number}"))) && db.prefetch(["none"]));
    assert!(!db.atomically(["k0"], |_| db.prefetch(["k0"])).unwrap());
    assert_eq!(db.dbsize(), Ok(50_000));
}
