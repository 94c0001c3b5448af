//! What the Rust API adds to sorted sets and SORT. Replies are compared with Redis elsewhere.

use hotkv_core::{
    AddIf, Added, Aggregate, Db, Error, Extreme, Result, Scan, Scored, Sort, Weighting, ZRange,
};

use crate::support::{PATIENCE, ended, list, scored, waiting};

/// Like `a=1 b=2.5`.
fn show(members: Result<Vec<Scored>>) -> String {
    let pairs = scored(members.unwrap()).into_iter().map(|(name, score)| format!("{name}={score}"));
    Vec::from_iter(pairs).join(" ")
}

fn abc() -> Db {
    let db = Db::in_memory();
    db.zadd("set", [(1.0, "a"), (2.0, "b"), (3.0, "c")]).unwrap();
    db
}

#[test]
fn nan_is_refused_everywhere_and_changes_nothing() {
    let db = abc();
    let weighting = Weighting { weights: &[f64::NAN], ..Weighting::default() };
    for result in [
        db.zadd("set", [(9.0, "a"), (f64::NAN, "b")]),
        db.zincrby("set", f64::NAN, "a").map(|_| 0),
        db.zremrange("set", ZRange::scores(..f64::NAN)),
        db.zunionstore("set", ["set"], weighting),
    ] {
        assert!(matches!(result, Err(Error::InvalidArgument(_))), "{result:?}");
    }
    assert_eq!(show(db.zrange("set", ZRange::ALL)), "a=1 b=2 c=3");
}

#[test]
fn a_condition_decides_for_each_member() {
    let db = abc();
    let added = db.zadd_if("set", AddIf::Greater, [(0.0, "a"), (5.0, "b"), (4.0, "d")]);
    assert_eq!(added, Ok(Added { new: 1, updated: 1 }));
    assert_eq!(db.zincrby_if("set", AddIf::PresentAndLess, 1.0, "a"), Ok(None));
    assert_eq!(show(db.zrange("set", ZRange::ALL)), "a=1 c=3 d=4 b=5");
    assert_eq!(db.zadd_if("other", AddIf::Present, [(1.0, "a")]), Ok(Added::default()));
    assert_eq!(db.exists(["other"]), Ok(0));
}

#[test]
fn a_reversed_range_counts_from_the_top() {
    let db = abc();
    assert_eq!(show(db.zrange("set", ZRange::ranks(0, 1).rev())), "c=3 b=2");
    assert_eq!(show(db.zrange("set", ZRange::scores(1.0..3.0).rev().limit(1, 5))), "a=1");
    assert_eq!(db.zremrange("set", ZRange::ALL.rev().limit(0, 1)), Ok(1));
    assert_eq!(db.zrevrank("set", "b"), Ok(Some((0, 2.0))));
}

#[test]
fn algebra_weighs_sorted_and_plain_sets() {
    let db = abc();
    db.sadd("plain", ["b", "z"]).unwrap();
    let keys = ["set", "plain"];
    let highest = Weighting { weights: &[1.0, 2.5], aggregate: Aggregate::Max };
    assert_eq!(show(db.zunion(keys, highest)), "a=1 b=2.5 z=2.5 c=3");
    assert_eq!(show(db.zinter(keys, Weighting::default())), "b=3");
    assert_eq!(show(db.zdiff(keys)), "a=1 c=3");
    assert_eq!(db.zintercard(["set", "set"], Some(2)), Ok(2));
    assert!(db.zunion(["set"], highest).is_err(), "there is a weight too many");
    assert!(db.zdiff([""; 0]).is_err());
}

#[test]
fn a_stored_result_serves_waiters() {
    let db = abc();
    let members = waiting(db.bzmpop(["copy"], Extreme::Max, 2, PATIENCE));
    let element = waiting(db.blpop(["sorted"], PATIENCE));
    db.zrangestore("copy", "set", ZRange::ALL).unwrap();
    db.sort_store("sorted", "set", Sort { alpha: true, ..Sort::default() }).unwrap();
    assert_eq!(show(ended(members).map(|popped| popped.unwrap().members)), "c=3 b=2");
    assert_eq!(ended(element).unwrap().unwrap().value, "a");
    assert_eq!(list(&db, "sorted"), ["b", "c"]);
}

#[test]
fn a_cancelled_pop_goes_back_but_never_over_a_newer_score() {
    let db = Db::in_memory();
    let wait = waiting(db.bzmpop(["set"], Extreme::Min, 2, PATIENCE));
    db.zadd("set", [(1.0, "a"), (2.0, "b")]).unwrap();
    db.zadd("set", [(7.0, "a")]).unwrap();
    drop(wait);
    assert_eq!(show(db.zrange("set", ZRange::ALL)), "b=2 a=7");
}

#[test]
fn a_scan_sees_every_member_that_stays_while_others_go() {
    let db = Db::in_memory();
    db.zadd("set", (0..3000).map(|n| (f64::from(n), n.to_string()))).unwrap();
    let (mut cursor, mut unseen) = (0, std::collections::BTreeSet::from_iter(0..1000));
    loop {
        let page = db.zscan("set", cursor, Scan { count: 50, ..Scan::default() }).unwrap();
        page.items.iter().for_each(|item| _ = unseen.remove(&(item.score as i32)));
        db.zremrange("set", ZRange::scores(1000.0..).limit(0, 60)).unwrap();
        cursor = page.cursor;
        if cursor == 0 {
            break;
        }
    }
    assert!(unseen.is_empty(), "{unseen:?}");
}

#[test]
fn random_members_repeat_only_for_a_negative_count() {
    let db = abc();
    let mut distinct = db.zrandmember_count("set", 10).unwrap();
    distinct.sort_by(|a, b| a.member.cmp(&b.member));
    assert_eq!(show(Ok(distinct)), "a=1 b=2 c=3");
    assert_eq!(db.zrandmember_count("set", -10).unwrap().len(), 10);
    assert!(db.zrandmember_count("set", i64::MIN).is_err());
    assert_eq!(db.zrandmember("missing"), Ok(None));
}

#[test]
fn a_sort_by_other_keys_needs_a_transaction_that_may_reach_them() {
    let db = abc();
    db.hset("job:c", [("cost", "-1")]).unwrap();
    let sort = Sort { by: Some(b"job:*->cost"), get: &[b"#", b"job:*->cost"], ..Sort::default() };
    let sort = Sort { count: 2, ..sort };
    let expected = vec![Some("c".into()), Some("-1".into()), Some("a".into()), None];
    assert_eq!(db.atomically_any(|tx| tx.sort("set", sort)), Ok(Ok(expected)));
    assert!(db.atomically(["set"], |tx| tx.sort("set", sort)).unwrap().is_err());
}

#[test]
fn every_kind_of_change_survives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(&folder).unwrap();
    db.zadd("set", (0..500).map(|n| (f64::from(n % 37), n.to_string()))).unwrap();
    db.zincrby("set", 0.1, "7").unwrap();
    db.zrem("set", ["8", "300"]).unwrap();
    db.zpopmax("set", 3).unwrap();
    db.zremrange("set", ZRange::scores(10.0..35.0)).unwrap();
    db.zinterstore("doubled", ["set", "set"], Weighting::default()).unwrap();
    let contents = |db: Db| ["set", "doubled"].map(|key| show(db.zrange(key, ZRange::ALL)));
    let before = contents(db);
    assert_eq!(contents(Db::open(&folder).unwrap()), before);
}
