//! The in-process workloads. Each returns nanoseconds a job.

use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Result, ensure};
use hotkv_core::Db;

use super::stores::Queue::{self, Jobs, Results};
use super::stores::{Lists, PATIENCE, RANKED, SortedSets, check_job, check_member};
use crate::jobs::{RANKED_MEMBERS, RankedJobs};
use crate::options::Options;

const BACKLOG: usize = 1_000;
const WAITERS: usize = 100_000;
/// Bounds the memory that a producer can fill ahead of its consumer.
const MOST_JOBS: f64 = 10e6;

pub fn queue(lists: &impl Lists, options: &Options) -> Result<f64> {
    fill(lists, Jobs)?;
    time(options, |jobs| cycle(lists, Jobs, jobs))
}

pub fn queue_awaited(options: &Options) -> Result<f64> {
    let db = Db::in_memory();
    fill(&db, Jobs)?;
    time(options, |jobs| {
        pollster::block_on(async {
            for _ in 0..jobs {
                db.push(Jobs)?;
                let popped = db.blpop([Jobs.key()], PATIENCE).await?;
                check_job(popped.as_ref().map(|popped| &*popped.value))?;
            }
            Ok(())
        })
    })
}

pub fn ranked(sets: &impl SortedSets, options: &Options) -> Result<f64> {
    let mut supply = fill_ranked(sets)?;
    time(options, |jobs| {
        repeat(jobs, || sets.add(supply.next_job()).and_then(|()| sets.pop_lowest()))
    })
}

pub fn ranked_awaited(options: &Options) -> Result<f64> {
    let db = Db::in_memory();
    let mut supply = fill_ranked(&db)?;
    time(options, |jobs| {
        pollster::block_on(async {
            for _ in 0..jobs {
                db.add(supply.next_job())?;
                let popped = db.bzpopmin([RANKED], PATIENCE).await?;
                check_member(popped.as_ref().map(|popped| &*popped.member))?;
            }
            Ok(())
        })
    })
}

pub fn queue_among_waiters(options: &Options) -> Result<f64> {
    let db = Db::in_memory();
    let mut waiters: Vec<_> =
        (0..WAITERS).map(|n| db.blpop([format!("idle:{n}")], Duration::ZERO)).collect();
    ensure!(waiters.iter_mut().all(|wait| wait.try_take().is_none()), "a waiter did not wait");
    queue(&db, options)
}

pub fn two_queues(lists: &(impl Lists + Sync), options: &Options) -> Result<f64> {
    fill(lists, Jobs)?;
    fill(lists, Results)?;
    time(options, |jobs| {
        together(|| cycle(lists, Jobs, jobs / 2), || cycle(lists, Results, jobs - jobs / 2))
    })
}

pub fn handoff(lists: &(impl Lists + Sync), options: &Options) -> Result<f64> {
    time(options, |jobs| {
        together(|| repeat(jobs, || lists.push(Jobs)), || repeat(jobs, || lists.pop(Jobs)))
    })
}

pub fn round_trip(lists: &(impl Lists + Sync), options: &Options) -> Result<f64> {
    let ask = || lists.push(Jobs).and_then(|()| lists.pop(Results));
    let answer = || lists.pop(Jobs).and_then(|()| lists.push(Results));
    time(options, |trips| together(|| repeat(trips, ask), || repeat(trips, answer)))
}

fn fill(lists: &impl Lists, queue: Queue) -> Result<()> {
    repeat(BACKLOG, || lists.push(queue))
}

fn fill_ranked(sets: &impl SortedSets) -> Result<RankedJobs> {
    let mut supply = RankedJobs::new();
    repeat(RANKED_MEMBERS, || sets.add(supply.next_job())).map(|()| supply)
}

fn cycle(lists: &impl Lists, queue: Queue, jobs: usize) -> Result<()> {
    repeat(jobs, || lists.push(queue).and_then(|()| lists.pop(queue)))
}

fn repeat(times: usize, mut step: impl FnMut() -> Result<()>) -> Result<()> {
    (0..times).try_for_each(|_| step())
}

/// Runs the two sides on two threads.
fn together(
    one: impl FnOnce() -> Result<()> + Send,
    other: impl FnOnce() -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let one = scope.spawn(one);
        other()?;
        one.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// Warms up with ever longer runs, which also tell how many jobs fill the timed one.
pub fn time(options: &Options, mut run: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    let mut seconds_for = |jobs: f64| {
        let start = Instant::now();
        run(jobs as usize).map(|()| start.elapsed().as_secs_f64())
    };
    let goal = options.duration.as_secs_f64();
    let mut jobs = 500.0;
    let mut seconds = 0.0;
    while seconds < goal / 20.0 && jobs < MOST_JOBS {
        jobs *= 2.0;
        seconds = seconds_for(jobs)?;
    }
    jobs = (jobs * goal / seconds).ceil().min(MOST_JOBS);
    Ok(seconds_for(jobs)? * 1e9 / jobs)
}
