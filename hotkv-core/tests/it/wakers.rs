//! Wakers are the user's code: they may use the database, and they may panic.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::task::{Context, Wake, Waker};

use hotkv_core::{Db, Outcome, Timeout::Never, Wait};

use crate::support::{served, waiting};

/// Reports `true` when it is woken, and `false` when it is dropped.
struct Probe<F: Fn(bool)> {
    report: F,
}

impl<F: Fn(bool)> Wake for Probe<F> {
    fn wake(self: Arc<Self>) {
        (self.report)(true);
    }
}

impl<F: Fn(bool)> Drop for Probe<F> {
    fn drop(&mut self) {
        (self.report)(false);
    }
}

/// Polls a wait that must find nothing, and leaves it the only waker of a [`Probe`].
fn polled<T: Outcome>(mut wait: Wait<T>, report: impl Fn(bool) + Send + Sync + 'static) -> Wait<T> {
    let waker = Waker::from(Arc::new(Probe { report }));
    assert!(Pin::new(&mut wait).poll(&mut Context::from_waker(&waker)).is_pending());
    wait
}

#[test]
fn only_the_served_task_is_woken_and_its_waker_may_use_the_database() {
    let (db, (sender, reports)) = (Db::in_memory(), channel());
    let _waits = ["first", "second"].map(|name| {
        let (db, sender) = (db.clone(), sender.clone());
        polled(db.blpop(["q"], Never), move |is_wake| {
            if is_wake {
                sender.send((name, db.llen("q"))).unwrap();
            }
        })
    });
    db.rpush("q", ["x"]).unwrap();
    assert_eq!(Vec::from_iter(reports.try_iter()), [("first", Ok(0))]);
}

#[test]
fn a_waker_that_panics_strands_nobody() {
    let db = Db::in_memory();
    let first = polled(db.blpop(["q"], Never), |is_wake| assert!(!is_wake, "in a waker"));
    let second = waiting(db.blpop(["q"], Never));
    assert_eq!(db.rpush("q", ["1", "2"]), Ok(2));
    assert_eq!([served(first), served(second)], ["1", "2"]);
}

#[test]
fn a_wait_dropped_in_a_transaction_keeps_its_waker_until_the_unlock() {
    let (db, (sender, reports)) = (Db::in_memory(), channel());
    let handle = db.clone();
    let wait = polled(db.blpop(["q"], Never), move |_| sender.send(handle.llen("q")).unwrap());
    db.atomically(["q"], |_| drop(wait)).unwrap();
    assert_eq!(reports.try_recv(), Ok(Ok(0)));
}

#[test]
fn a_close_that_overlaps_another_leaves_no_job_unwritten() {
    let (folder, (sender, reports)) = (tempfile::tempdir().unwrap(), channel());
    let db = Db::open(&folder).unwrap();
    let _uncollected = waiting(db.blpop(["q"], Never));
    db.rpush("q", ["x"]).unwrap();
    // The first close calls this after it has put the job back, and before it has flushed.
    let handle = db.clone();
    let _idle = polled(db.blpop(["q"], Never), move |_| {
        sender.send(handle.close().map(|()| handle.log_status().unwrap().unsynced_bytes)).unwrap();
    });
    db.close().unwrap();
    assert_eq!(reports.try_recv(), Ok(Ok(0)));
}
