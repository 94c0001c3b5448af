//! Wakers are the user's code: they may use the database, and they may panic.

use std::pin::Pin;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::thread;

use hotkv_core::replication::Standing;
use hotkv_core::{Db, Error, Outcome, Timeout::Never, Wait};

use crate::support::{PATIENCE, served, waiting};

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

fn probe(report: impl Fn(bool) + Send + Sync + 'static) -> Waker {
    Waker::from(Arc::new(Probe { report }))
}

/// Polls a wait that must find nothing, and leaves it the only waker of a [`Probe`].
fn polled<T: Outcome>(mut wait: Wait<T>, report: impl Fn(bool) + Send + Sync + 'static) -> Wait<T> {
    assert!(Pin::new(&mut wait).poll(&mut Context::from_waker(&probe(report))).is_pending());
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

/// Writes, and waits for the disk.
fn syncing(db: &Db) -> Wait<()> {
    let mut store = db.unsynced();
    store.rpush("q", ["x"]).unwrap();
    store.sync()
}

/// Keeps the thread that syncs inside a waker, until the result is dropped.
fn stall_the_syncer(db: &Db) -> Sender<()> {
    loop {
        let ((release, released), (enter, entered)) = (channel(), channel());
        let released = Mutex::new(released);
        let waker = probe(move |is_wake| {
            if is_wake {
                enter.send(()).unwrap();
                let _ = released.lock().unwrap().recv();
            }
        });
        let mut wait = syncing(db);
        if Pin::new(&mut wait).poll(&mut Context::from_waker(&waker)).is_pending() {
            entered.recv_timeout(PATIENCE).unwrap();
            return release;
        }
    }
}

#[test]
fn a_change_of_history_unlocks_before_it_wakes_those_who_wait_for_the_disk() {
    type Change = fn(&Db) -> hotkv_core::Result<()>;
    let promote: Change = |db| db.unsynced().demote(&Error::Demoted).and_then(|_| db.promote());
    let resume: Change = |db| {
        let Standing { history, offset } = db.unsynced().standing()?;
        db.unsynced().demote(&Error::Demoted)?.resume(&format!("{history}:{offset},1").parse()?)
    };
    let install: Change =
        |db| db.unsynced().demote(&Error::Demoted)?.load(Standing::default()).install();
    for (has_history, change) in
        [(false, Db::keep_backlog as Change), (true, promote), (true, resume), (true, install)]
    {
        let (folder, (sender, reports)) = (tempfile::tempdir().unwrap(), channel());
        let db = Db::open(&folder).unwrap();
        if has_history {
            db.keep_backlog().unwrap();
        }
        let (_stall, handle) = (stall_the_syncer(&db), db.clone());
        let _wait = polled(syncing(&db), move |is_wake| {
            if is_wake {
                sender.send(handle.unsynced().standing().map(drop)).unwrap();
            }
        });
        let handle = db.clone();
        let changing = thread::spawn(move || change(&handle));
        assert_eq!(reports.recv_timeout(PATIENCE), Ok(Ok(())));
        assert_eq!(changing.join().unwrap(), Ok(()));
    }
}

#[test]
fn a_waker_that_panics_strands_nobody_who_waits_for_the_disk() {
    let (folder, (sender, reports)) = (tempfile::tempdir().unwrap(), channel());
    let db = Db::open(&folder).unwrap();
    let _stall = stall_the_syncer(&db);
    let _first = polled(syncing(&db), |is_wake| assert!(!is_wake, "in a waker"));
    let _second = polled(syncing(&db), move |is_wake| _ = sender.send(is_wake));
    assert!(db.rpush("q", ["x"]).is_ok());
    assert_eq!(reports.try_recv(), Ok(true));
}

#[test]
fn a_waker_that_panics_strands_no_other_feed() {
    let (db, (sender, reports)) = (Db::in_memory(), channel());
    let panicking = probe(|is_wake| assert!(!is_wake, "in a waker"));
    let _feeds = [panicking, probe(move |is_wake| _ = sender.send(is_wake))].map(|waker| {
        let (_, feed) = db.feed(&Standing::default()).unwrap();
        assert!(feed.poll_next(&mut Context::from_waker(&waker)).is_pending());
        feed
    });
    assert_eq!(db.rpush("q", ["x"]), Ok(1));
    assert_eq!(reports.try_recv(), Ok(true));
}
