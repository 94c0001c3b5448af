use std::time::Duration;

use hotkv_core::{Db, End, Error, Lifetime, ListSearch, Side};

use crate::support::list;

fn with_list(elements: &[&str]) -> Db {
    let db = Db::in_memory();
    db.rpush("l", elements).unwrap();
    db
}

#[test]
fn indexes_count_from_either_end_and_are_clamped() {
    let db = with_list(&["a", "b", "c"]);
    assert_eq!(db.lrange("l", -2, 100).unwrap(), ["b", "c"]);
    assert_eq!(db.lrange("l", i64::MIN, i64::MAX).unwrap(), ["a", "b", "c"]);
    assert!(db.lrange("l", 2, 1).unwrap().is_empty());
    assert!(db.lrange("l", 0, -4).unwrap().is_empty());
    assert_eq!(db.lindex("l", -1).unwrap().unwrap(), "c");
    assert_eq!(db.lindex("l", -4).unwrap(), None);
    assert_eq!(db.lset("l", 3, "x"), Err(Error::IndexOutOfRange));
    assert_eq!(db.lset("none", 0, "x"), Err(Error::NoSuchKey));
}

#[test]
fn an_emptied_list_is_deleted() {
    let db = with_list(&["a", "b"]);
    db.ltrim("l", 5, 9).unwrap();
    assert_eq!(db.exists(["l"]), Ok(0));
    assert_eq!(db.rpushx("l", ["a"]), Ok(0));
    assert_eq!(db.rpush("l", [""; 0]), Ok(0));
    assert_eq!(db.exists(["l"]), Ok(0));
}

#[test]
fn elements_are_found_inserted_and_removed_by_value() {
    let db = with_list(&["x", "a", "x", "b", "x"]);
    let last_two = ListSearch { from: End::Right, count: 2, ..ListSearch::default() };
    assert_eq!(db.lpos("l", "x", last_two).unwrap(), [4, 2]);
    assert_eq!(db.linsert("l", Side::After, "a", "new"), Ok(Some(6)));
    assert_eq!(db.linsert("l", Side::After, "absent", "new"), Ok(None));
    assert_eq!(db.lrem("l", -2, "x"), Ok(2));
    assert_eq!(list(&db, "l"), ["x", "a", "new", "b"]);
}

#[test]
fn rotating_a_list_of_one_keeps_its_expiry() {
    let db = with_list(&["a"]);
    db.expire("l", Duration::from_secs(100)).unwrap();
    assert_eq!(db.rpoplpush("l", "l").unwrap().unwrap(), "a");
    assert!(matches!(db.ttl("l"), Ok(Lifetime::Expires(_))));
}

#[test]
fn an_iterator_of_values_may_use_the_database() {
    let db = with_list(&["a", "b"]);
    db.lpush("l", std::iter::from_fn(|| db.lpop("l").unwrap())).unwrap();
    assert_eq!(list(&db, "l"), ["b", "a"]);
}
