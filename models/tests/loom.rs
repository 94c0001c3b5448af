//! The real engine under loom, which runs each race in every order. `.ci/loom` starts it.
//!
//! The engine then has two shards, and the keys `a` and `b` are on different ones.

#![cfg(hotkv_loom)]

use std::time::Instant;

use hotkv_core::{Bytes, Db, End, Error, Outcome, Popped, Timeout::Never, Unblock, Wait};
use loom::thread::{self, JoinHandle};

type Pop = Wait<Option<Popped>>;

/// In words. loom's default is too small for an unoptimized build.
const STACK_SIZE: usize = 1 << 15;

fn model(race: fn(&Db)) {
    loom::model(move || {
        let db = || Db::builder().databases(1).in_memory();
        join(spawn(move || race(&db())));
    });
}

fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().stack_size(STACK_SIZE).spawn(body).unwrap()
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap()
}

fn spawn_on<T: Send + 'static>(db: &Db, body: fn(&Db) -> T) -> JoinHandle<T> {
    let db = db.clone();
    spawn(move || body(&db))
}

fn push_to_a(db: &Db) {
    db.rpush("a", ["x"]).unwrap();
}

fn push_to_b(db: &Db) {
    db.rpush("b", ["y"]).unwrap();
}

fn in_line<T: Outcome>(mut wait: Wait<T>) -> Wait<T> {
    assert!(wait.try_take().is_none());
    wait
}

fn blmove(db: &Db, source: &str, destination: &str) -> Wait<Option<Bytes>> {
    db.blmove(source, destination, End::Left, End::Right, Never)
}

/// What a pop has been served by now.
fn job_of(pop: &mut Pop) -> Option<Bytes> {
    pop.try_take().map(|result| result.unwrap().unwrap().value)
}

/// Every job in the lists, and the given ones, in order.
fn all_jobs(db: &Db, taken: impl IntoIterator<Item = Bytes>) -> Vec<Bytes> {
    let mut jobs = ["a", "b"].map(|key| db.lrange(key, 0, -1).unwrap()).concat();
    jobs.extend(taken);
    jobs.sort();
    jobs
}

#[test]
fn a_push_wakes_a_thread_that_is_about_to_sleep() {
    model(|db| {
        let pusher = spawn_on(db, push_to_a);
        assert_eq!(db.blpop(["a"], Never).wait().unwrap().unwrap().value, "x");
        join(pusher);
    });
}

#[test]
fn a_push_wakes_a_task_that_is_about_to_sleep() {
    model(|db| {
        let pusher = spawn_on(db, push_to_a);
        assert_eq!(loom::future::block_on(db.blpop(["a"], Never)).unwrap().unwrap().value, "x");
        join(pusher);
    });
}

#[test]
fn serving_against_a_newcomer() {
    model(|db| {
        let mut first = in_line(db.blpop(["a"], Never));
        let pusher = spawn_on(db, push_to_a);
        assert_eq!(db.lpop("a"), Ok(None));
        let mut newcomer = in_line(db.blpop(["a"], Never));
        join(pusher);
        assert_eq!([job_of(&mut first), job_of(&mut newcomer)], [Some("x".into()), None]);
    });
}

#[test]
fn serving_against_a_timeout() {
    model(|db| {
        let past = Instant::now();
        while Instant::now() == past {}
        let pusher = spawn_on(db, push_to_a);
        let popped = db.blpop(["a"], past).wait().unwrap();
        join(pusher);
        assert_eq!(all_jobs(db, popped.map(|popped| popped.value)), ["x"]);
    });
}

#[test]
fn serving_against_an_unblock() {
    model(|db| {
        let [mut first, mut second] = [(); 2].map(|()| in_line(db.blpop(["a"], Never)));
        let pusher = spawn_on(db, push_to_a);
        let was_first = first.unblocker().unblock(Unblock::Error);
        let result = first.wait().map(|popped| popped.unwrap().value);
        join(pusher);
        let (job, unblocked) = (Bytes::from("x"), Err(Error::Unblocked));
        let expected = if was_first { (unblocked, Some(job)) } else { (Ok(job), None) };
        assert_eq!((result, job_of(&mut second)), expected);
    });
}

#[test]
fn joining_against_an_unblock() {
    model(|db| {
        let mut wait = db.blpop(["a", "b"], Never);
        let unblocker = wait.unblocker();
        let unblocking = spawn(move || unblocker.unblock(Unblock::Timeout));
        assert_eq!(wait.wait(), Ok(None));
        assert!(join(unblocking));
        push_to_b(db);
        assert_eq!(all_jobs(db, None), ["y"]);
    });
}

#[test]
fn serving_against_a_cancel() {
    model(|db| {
        let first = in_line(db.blpop(["b", "a"], Never));
        let mut second = in_line(db.blpop(["a"], Never));
        let pusher = spawn_on(db, push_to_a);
        drop(first);
        join(pusher);
        assert_eq!(job_of(&mut second).unwrap(), "x");
        assert!(all_jobs(db, None).is_empty());
    });
}

#[test]
fn serving_a_move_against_a_cancel() {
    model(|db| {
        let wait = in_line(blmove(db, "a", "b"));
        let pusher = spawn_on(db, push_to_a);
        drop(wait);
        join(pusher);
        assert_eq!(all_jobs(db, None), ["x"]);
    });
}

#[test]
fn pushes_on_two_shards_serve_one_waiter_once() {
    model(|db| {
        let mut wait = in_line(db.blpop(["a", "b"], Never));
        let pusher = spawn_on(db, push_to_a);
        push_to_b(db);
        join(pusher);
        assert_eq!(all_jobs(db, [job_of(&mut wait).unwrap()]), ["x", "y"]);
    });
}

#[test]
fn moves_in_both_directions() {
    model(|db| {
        push_to_a(db);
        push_to_b(db);
        let there = spawn_on(db, |db| db.lmove("a", "b", End::Left, End::Right));
        assert_eq!(db.lmove("b", "a", End::Left, End::Right), Ok(Some("y".into())));
        assert_eq!(join(there), Ok(Some("x".into())));
        assert_eq!(["a", "b"].map(|key| db.lrange(key, 0, -1).unwrap()), [["y"], ["x"]]);
    });
}

#[test]
fn served_moves_in_both_directions() {
    model(|db| {
        let moves = [blmove(db, "a", "b"), blmove(db, "b", "a")].map(in_line);
        let pusher = spawn_on(db, push_to_a);
        push_to_b(db);
        join(pusher);
        // The first job to arrive goes there and back before the other is pushed.
        let [there, back] = moves.map(|mut wait| wait.try_take().unwrap().unwrap().unwrap());
        assert_eq!(there, back);
        assert_eq!(["a", "b"].map(|key| db.lrange(key, 0, -1).unwrap()), [["x"], ["y"]]);
    });
}

#[test]
fn a_move_that_joins_against_a_push_feeds_the_waiter_beyond() {
    model(|db| {
        let mut beyond = in_line(db.blpop(["a"], Never));
        let pusher = spawn_on(db, push_to_b);
        assert_eq!(blmove(db, "b", "a").wait(), Ok(Some("y".into())));
        join(pusher);
        assert_eq!(job_of(&mut beyond).unwrap(), "y");
    });
}

#[test]
fn a_served_move_is_never_seen_half_done() {
    model(|db| {
        let wait = in_line(blmove(db, "a", "b"));
        let pusher = spawn_on(db, push_to_a);
        let lengths = db.atomically(["b", "a"], |tx| ["a", "b"].map(|key| tx.llen(key).unwrap()));
        assert!(matches!(lengths, Ok([0, 0 | 1])));
        assert_eq!((wait.wait(), db.llen("b")), (Ok(Some("x".into())), Ok(1)));
        join(pusher);
    });
}

#[test]
fn joining_against_a_close() {
    model(|db| {
        let closer = spawn_on(db, Db::close);
        assert_eq!(db.blpop(["a", "b"], Never).wait(), Err(Error::Closed));
        assert_eq!(join(closer), Ok(()));
    });
}
