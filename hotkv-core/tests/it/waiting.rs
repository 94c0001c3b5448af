use hotkv_core::stream::GroupStart;
use hotkv_core::{Db, End, Error, Timeout::Never, Unblock};

use crate::support::{PATIENCE, assert_waiting, ended, list, served, waiting};

#[test]
fn waiters_are_served_in_order_of_arrival() {
    let db = Db::in_memory();
    let second = db.blpop(["q"], Never);
    let first = waiting(db.brpop(["other", "q"], Never));
    let second = waiting(second);
    let mut third = waiting(db.blpop(["q"], Never));
    assert_eq!(db.rpush("q", ["head", "tail"]), Ok(2));
    assert_eq!(db.llen("q"), Ok(0));
    assert_eq!([served(first), served(second)], ["tail", "head"]);
    assert_waiting(&mut third);
}

#[test]
fn a_turn_on_one_list_does_not_overtake_on_another() {
    let db = Db::in_memory();
    let older = waiting(db.blpop(["high"], Never));
    let younger = waiting(db.blpop(["high", "low"], Never));
    let also_older = waiting(db.blpop(["high"], Never));
    let mover = waiting(db.blmoveany(["high", "low"], "done", End::Left, End::Left, Never));
    let fill = db.atomically(["low", "high"], |tx| {
        tx.rpush("low", ["l1", "l2"])?;
        tx.rpush("high", ["h1", "h2"])
    });
    assert_eq!(fill, Ok(Ok(2)));
    assert_eq!([older, younger, also_older].map(served), ["h1", "l1", "h2"]);
    assert_eq!(ended(mover).unwrap().unwrap().value, "l2");
}

#[test]
fn a_turn_on_one_stream_does_not_overtake_on_another() {
    let (db, streams) = (Db::in_memory(), ["first", "second"]);
    streams.iter().for_each(|key| db.xgroup_create(key, "workers", GroupStart::End).unwrap());
    let older = waiting(db.xreadgroup("workers", "alice", ["second"], None, Never));
    let younger = waiting(db.xreadgroup("workers", "bob", streams, None, Never));
    db.atomically(streams, |tx| streams.map(|key| tx.xadd(key, [("f", "v")]).unwrap())).unwrap();
    let keys = [older, younger].map(|wait| {
        ended(wait).unwrap().unwrap().into_iter().map(|batch| batch.key).collect::<Vec<_>>()
    });
    assert_eq!(keys, [["second"], ["first"]]);
}

#[test]
fn a_key_named_twice_is_served_once() {
    let db = Db::in_memory();
    let wait = waiting(db.blpop(["q", "other", "q"], Never));
    db.rpush("q", ["1", "2"]).unwrap();
    assert_eq!(served(wait), "1");
    assert_eq!(list(&db, "q"), ["2"]);
}

#[test]
fn a_long_chain_of_moves_runs_to_its_end() {
    let db = Db::in_memory();
    let link =
        |n: usize| db.blmove(n.to_string(), (n + 1).to_string(), End::Left, End::Left, Never);
    let links: Vec<_> = (0..20_000).map(|n| waiting(link(n))).collect();
    db.rpush("0", ["job"]).unwrap();
    assert_eq!(list(&db, "20000"), ["job"]);
    assert_eq!(db.dbsize(), Ok(1));
    assert!(links.into_iter().all(|link| ended(link) == Ok(Some("job".into()))));
}

#[test]
fn waiters_stay_with_their_database_number() {
    let db = Db::in_memory();
    let mut wait = waiting(db.blpop(["q"], Never));
    db.select(1).unwrap().rpush("q", ["x"]).unwrap();
    assert_waiting(&mut wait);
    db.swapdb(0, 1).unwrap();
    assert_eq!(served(wait), "x");
}

#[test]
fn a_wait_on_no_keys_is_an_error() {
    let db = Db::in_memory();
    assert!(matches!(db.blpop([""; 0], Never).wait(), Err(Error::InvalidArgument(_))));
}

#[test]
fn an_unblock_decides_once_and_is_remembered() {
    let db = Db::in_memory();
    db.rpush("q", ["x"]).unwrap();
    let mut early = db.blpop(["q"], Never);
    assert!(early.unblocker().unblock(Unblock::Error));
    assert!(!early.unblocker().unblock(Unblock::Timeout));
    assert_eq!(early.wait(), Err(Error::Unblocked));
    assert_eq!(list(&db, "q"), ["x"]);

    let mut late = waiting(db.blpop(["empty"], Never));
    db.rpush("empty", ["y"]).unwrap();
    assert!(!late.unblocker().unblock(Unblock::Error));
    assert_eq!(served(late), "y");
}

#[test]
fn dropping_the_last_handle_ends_waits() {
    let db = Db::in_memory();
    let (joined, new) = (waiting(db.blpop(["q"], PATIENCE)), db.blpop(["q"], Never));
    let worker = std::thread::spawn(move || joined.wait());
    drop(db);
    assert_eq!(worker.join().unwrap(), Err(Error::Closed));
    assert_eq!(new.wait(), Err(Error::Closed));
}
