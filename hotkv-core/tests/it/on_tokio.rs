//! The `tokio` feature.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use hotkv_core::{Db, ManualClock, Timeout::Never};
use tokio::{runtime, time};

use crate::support::eventually;

const MOMENT: Duration = Duration::from_millis(20);
const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_worker_whose_queue_is_never_empty_lets_other_tasks_run() {
    let db = Db::in_memory();
    db.rpush("q", (0..1000).map(|job| job.to_string())).unwrap();
    let handle = db.clone();
    let other = tokio::spawn(async move { handle.llen("q").unwrap() });
    for job in 0..1000 {
        assert_eq!(db.blpop(["q"], Never).await.unwrap().unwrap().value, job.to_string());
    }
    assert!(other.await.unwrap() > 0, "it ran only once the queue was empty");
}

#[test]
fn a_runtime_needs_no_timer() {
    let runtime = runtime::Builder::new_current_thread().build().unwrap();
    let (db, start) = (Db::in_memory(), Instant::now());
    assert_eq!(runtime.block_on(db.blpop(["q"], MOMENT)), Ok(None));
    assert!(start.elapsed() >= MOMENT);
}

#[tokio::test(start_paused = true)]
async fn tokios_timer_follows_a_paused_clock() {
    let (db, start) = (Db::builder().tokio_timer().in_memory(), time::Instant::now());
    assert_eq!(time::timeout(HOUR * 2, db.blpop(["q"], HOUR)).await, Ok(Ok(None)));
    assert!(start.elapsed() > HOUR / 2);
}

#[tokio::test]
async fn tokios_timer_never_ends_a_wait_early() {
    let db = Db::builder().tokio_timer().in_memory();
    for timeout in (1..20).map(|step| Duration::from_micros(step * 137)) {
        let start = Instant::now();
        assert_eq!(db.blpop(["q"], timeout).await, Ok(None));
        assert!(start.elapsed() >= timeout);
    }
}

#[test]
fn asking_for_tokios_timer_does_no_harm_outside_a_runtime() {
    let db = Db::builder().tokio_timer().in_memory();
    let (mut wait, mut context) = (db.blpop(["q"], MOMENT), Context::from_waker(Waker::noop()));
    eventually(|| Pin::new(&mut wait).poll(&mut context) == Poll::Ready(Ok(None)));
}

#[tokio::test(start_paused = true)]
async fn a_manual_clock_takes_precedence_over_tokios_timer() {
    let clock = ManualClock::new();
    let db = Db::builder().tokio_timer().clock(clock.clone()).in_memory();
    let mut wait = db.blpop(["q"], MOMENT);
    assert!(time::timeout(HOUR, &mut wait).await.is_err(), "it ended while its clock stood still");
    clock.advance(MOMENT);
    assert_eq!(wait.await, Ok(None));
}

#[tokio::test]
async fn an_aborted_task_puts_its_job_back() {
    let db = Db::in_memory();
    let worker = tokio::spawn(db.blpop(["q"], Never));
    tokio::task::yield_now().await;
    db.rpush("q", ["x"]).unwrap();
    assert_eq!(db.llen("q"), Ok(0));
    worker.abort();
    assert!(worker.await.unwrap_err().is_cancelled());
    assert_eq!(db.lpop("q"), Ok(Some("x".into())));
}
