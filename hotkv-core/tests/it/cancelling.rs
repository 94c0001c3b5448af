use std::task::{Context, Waker};
use std::time::Duration;

use hotkv_core::{Db, End, Error, Timeout::Never};

use crate::support::{ended, list, served, waiting};

#[test]
fn a_dropped_wait_takes_nothing() {
    let db = Db::in_memory();
    drop(waiting(db.blpop(["q"], Never)));
    db.rpush("q", ["x"]).unwrap();
    assert_eq!(list(&db, "q"), ["x"]);
}

#[test]
fn an_uncollected_pop_goes_to_the_next_in_line() {
    let db = Db::in_memory();
    let (first, second) = (waiting(db.blpop(["q"], Never)), waiting(db.blpop(["q"], Never)));
    db.rpush("q", ["x"]).unwrap();
    drop(first);
    assert_eq!(served(second), "x");
}

#[test]
fn asking_whether_a_wait_is_ready_collects_nothing() {
    let db = Db::in_memory();
    let mut context = Context::from_waker(Waker::noop());
    let mut early = db.blpop(["q"], Never);
    assert!(early.poll_ready(&mut context).is_pending());
    db.rpush("q", ["x", "y"]).unwrap();
    let mut late = db.blpop(["q"], Never);
    assert!(early.poll_ready(&mut context).is_ready() && late.poll_ready(&mut context).is_ready());
    assert_eq!(db.llen("q"), Ok(0));
    drop(late);
    assert_eq!(list(&db, "q"), ["y"]);
    assert_eq!(served(early), "x");
}

#[test]
fn uncollected_elements_go_back_in_their_old_order() {
    for end in [End::Left, End::Right] {
        let db = Db::in_memory();
        let wait = waiting(db.blmpop(["other", "q"], end, 2, Never));
        db.rpush("q", ["1", "2", "3"]).unwrap();
        drop(wait);
        assert_eq!(list(&db, "q"), ["1", "2", "3"]);
    }
}

#[test]
fn putting_back_restores_the_expiry() {
    let db = Db::in_memory();
    let wait = waiting(db.blpop(["q"], Never));
    let expiry = db.atomically(["q"], |tx| {
        tx.rpush("q", ["x"])?;
        tx.expire("q", Duration::from_secs(100))?;
        tx.pexpiretime("q")
    });
    assert_eq!(db.exists(["q"]), Ok(0));
    drop(wait);
    assert_eq!(db.pexpiretime("q"), expiry.unwrap());
}

#[test]
fn an_uncollected_move_stays_in_its_destination() {
    let db = Db::in_memory();
    let wait = waiting(db.brpoplpush("q", "processing", Never));
    db.rpush("q", ["x"]).unwrap();
    drop(wait);
    assert_eq!((list(&db, "q").len(), list(&db, "processing").len()), (0, 1));
}

#[test]
fn close_takes_back_an_uncollected_pop() {
    let db = Db::in_memory();
    let wait = waiting(db.blpop(["q"], Never));
    db.rpush("q", ["x"]).unwrap();
    db.close().unwrap();
    assert_eq!(ended(wait), Err(Error::Closed));
    assert_eq!(db.llen("q"), Err(Error::Closed));
}
