use std::collections::BTreeSet;

use hotkv_core::{Db, Error, Scan};

#[test]
fn a_small_hash_keeps_its_order_and_an_emptied_one_is_deleted() {
    let db = Db::in_memory();
    assert_eq!(db.hset("h", [("b", "1"), ("a", "2"), ("c", "3"), ("b", "longer")]), Ok(3));
    assert_eq!(db.hsetnx("h", "a", "ignored"), Ok(false));
    assert_eq!(db.hdel("h", ["c", "c", "missing"]), Ok(1));
    assert_eq!(db.hkeys("h").unwrap(), ["b", "a"]);
    assert_eq!(db.hvals("h").unwrap(), ["longer", "2"]);
    assert_eq!(db.hmget("h", ["a", "c"]), Ok(vec![Some("2".into()), None]));
    assert_eq!(db.hdel("h", ["a", "b"]), Ok(2));
    assert_eq!(db.exists(["h"]), Ok(0));
}

#[test]
fn a_failed_increment_changes_nothing() {
    let db = Db::in_memory();
    db.hset("h", [("word", "ten"), ("large", "9223372036854775807")]).unwrap();
    let before = db.hgetall("h");
    assert_eq!(db.hincrby("h", "word", 1), Err(Error::FieldNotInteger));
    assert_eq!(db.hincrby("h", "large", 1), Err(Error::Overflow));
    assert_eq!(db.hincrbyfloat("h", "word", 1.0), Err(Error::FieldNotFloat));
    assert!(matches!(db.hincrbyfloat("new", "f", f64::NAN), Err(Error::InvalidArgument(_))));
    assert_eq!(db.hgetall("h"), before);
    assert_eq!(db.exists(["new"]), Ok(0));
}

#[test]
fn float_increments_are_stored_as_redis_stores_them() {
    let db = Db::in_memory();
    db.hincrbyfloat("h", "f", 0.1).unwrap();
    assert_eq!(db.hincrbyfloat("h", "f", 0.2), Ok(0.3));
    assert_eq!(db.hget("h", "f").unwrap().unwrap(), "0.3");
}

#[test]
fn a_scan_finds_the_matching_fields_while_others_are_removed() {
    let db = Db::in_memory();
    let fields = (0..1000).flat_map(|n| [format!("keep:{n}"), format!("drop:{n}")]);
    db.hset("h", fields.map(|field| (field, "value"))).unwrap();
    let scan = Scan { pattern: Some(b"keep:*"), ..Scan::default() };
    let (mut cursor, mut found) = (0, BTreeSet::new());
    for step in 0.. {
        let page = db.hscan("h", cursor, scan).unwrap();
        found.extend(page.items);
        db.hdel("h", [format!("drop:{step}")]).unwrap();
        cursor = page.cursor;
        if cursor == 0 {
            break;
        }
    }
    assert_eq!(found.len(), 1000);
}

#[test]
fn random_fields_come_with_their_own_values() {
    let db = Db::in_memory();
    db.hset("h", (0..50).map(|n| (n.to_string(), n.to_string()))).unwrap();
    for (count, expected) in [(0, 0), (2, 2), (40, 40), (i64::MAX, 50), (-70, 70)] {
        let entries = db.hrandfield_with_values("h", count).unwrap();
        assert_eq!(entries.len(), expected);
        assert!(entries.iter().all(|(field, value)| field == value));
    }
}
