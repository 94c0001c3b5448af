use std::panic::{AssertUnwindSafe, catch_unwind};

use hotkv_core::{Db, Error, Timeout::Never, Unblock};

use crate::support::{assert_waiting, ended, list, served, waiting};

#[test]
fn waiters_are_served_after_the_transaction_in_their_own_key_order() {
    let db = Db::in_memory();
    let wait = waiting(db.blpop(["high", "low"], Never));
    let inside = db.atomically(["low", "high"], |tx| {
        tx.rpush("low", ["l"])?;
        tx.rpush("high", ["h"])?;
        tx.llen("low")
    });
    assert_eq!(inside, Ok(Ok(1)));
    assert_eq!(served(wait), "h");
}

#[test]
fn a_push_that_is_undone_wakes_nobody() {
    let db = Db::in_memory();
    let mut wait = waiting(db.blpop(["q"], Never));
    let taken = db.atomically_any(|tx| {
        tx.rpush("q", ["x"]).unwrap();
        (served(tx.blpop(["q"], Never)), tx.blpop(["q"], Never).wait())
    });
    assert_eq!(taken, Ok(("x".into(), Ok(None))));
    assert_waiting(&mut wait);
}

#[test]
fn misuse_is_an_error_and_never_a_deadlock() {
    let db = Db::in_memory();
    let joined = waiting(db.blpop(["q"], Never));
    let errors = db.atomically(["q"], |tx| {
        assert_eq!(tx.llen("other"), Err(Error::UndeclaredKey));
        assert_eq!(tx.flushdb(), Err(Error::UndeclaredKey));
        assert_eq!(tx.blpop(["q", "other"], Never).wait(), Err(Error::UndeclaredKey));
        [
            db.llen("q").unwrap_err(),
            db.blpop(["q"], Never).wait().unwrap_err(),
            joined.wait().unwrap_err(),
            db.close().unwrap_err(),
            tx.atomically(["q"], |_| ()).unwrap_err(),
        ]
    });
    assert_eq!(errors, Ok([const { Error::InsideTransaction }; 5]));
}

#[test]
fn a_wait_dropped_inside_puts_back_after_the_unlock() {
    let db = Db::in_memory();
    let outer = waiting(db.blpop(["q"], Never));
    db.rpush("q", ["1", "2"]).unwrap();
    let inside = db.atomically(["q"], |tx| {
        drop(tx.blpop(["q"], Never));
        drop(outer);
        tx.llen("q")
    });
    assert_eq!(inside, Ok(Ok(0)));
    assert_eq!(list(&db, "q"), ["1", "2"]);
}

#[test]
fn an_unblock_inside_beats_the_push() {
    let db = Db::in_memory();
    let mut wait = waiting(db.blpop(["q"], Never));
    let unblocker = wait.unblocker();
    let unblocked = db.atomically(["q"], |tx| {
        tx.rpush("q", ["x"]).unwrap();
        unblocker.unblock(Unblock::Timeout)
    });
    assert_eq!((unblocked, ended(wait)), (Ok(true), Ok(None)));
    assert_eq!(list(&db, "q"), ["x"]);
}

#[test]
fn a_panic_keeps_what_was_done_and_serves_the_waiters() {
    let db = Db::in_memory();
    let wait = waiting(db.blpop(["q"], Never));
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        db.atomically(["q"], |tx| {
            tx.rpush("q", ["1", "2"]).unwrap();
            panic!("in the user's code");
        })
    }));
    assert!(panicked.is_err());
    assert_eq!(served(wait), "1");
    assert_eq!(list(&db, "q"), ["2"]);
}

#[test]
fn a_watch_breaks_on_changes_to_its_keys_alone() {
    let db = Db::in_memory();
    let mut watch = db.watch();
    watch.add(0, "q").unwrap();
    let is_intact = || db.atomically(["q"], |tx| tx.is_intact(&watch)).unwrap().unwrap();
    db.select(1).unwrap().rpush("q", ["x"]).unwrap();
    db.lpop("q").unwrap();
    db.flushdb().unwrap();
    assert!(is_intact());
    db.swapdb(0, 1).unwrap();
    assert!(!is_intact());
}
