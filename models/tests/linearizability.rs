//! Checks that what many threads see of the engine fits one order of their operations, in which
//! waiters are served oldest first. `HOTKV_HISTORIES` sets how many histories are recorded.

#![cfg(not(hotkv_loom))]

use std::collections::{BTreeMap, VecDeque};
use std::sync::Barrier;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use hotkv_core::{Bytes, Db, End, Outcome, Timeout, Unblock, Wait};
use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

const THREADS: u64 = 4;
const STEPS: usize = 100;
const KEYS: [&str; 3] = ["a", "b", "c"];

/// An index into `KEYS`.
type Key = usize;
/// Jobs and waits are named after the tick at which they were made.
type Id = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Take {
    from: [Key; 2],
    to: Option<Key>,
}

/// An operation, with its result last.
#[derive(Clone, Debug)]
enum Op {
    Push(Key, Id, usize),
    Take(Take, Option<Id>),
    Lengths([usize; KEYS.len()]),
    /// A wait joins the line.
    Join(Id, Take),
    /// A wait is timed out, unless it has been served.
    Finish(Id, Option<Id>),
}

/// What one thread alone would see.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Queues {
    lists: [VecDeque<Id>; KEYS.len()],
    line: Vec<(Id, Take)>,
    served: BTreeMap<Id, Id>,
}

impl Queues {
    fn push(&mut self, key: Key, job: Id) {
        self.lists[key].push_back(job);
        if let Some(oldest) = self.line.iter().position(|(_, take)| take.from.contains(&key)) {
            let (wait, take) = self.line.remove(oldest);
            self.join(wait, take);
        }
    }

    fn take(&mut self, take: Take) -> Option<Id> {
        let job = take.from.iter().find_map(|&key| self.lists[key].pop_front())?;
        if let Some(key) = take.to {
            self.push(key, job);
        }
        Some(job)
    }

    fn join(&mut self, wait: Id, take: Take) {
        match self.take(take) {
            Some(job) => _ = self.served.insert(wait, job),
            None => self.line.push((wait, take)),
        }
    }

    /// Returns whether the operation has the result that it should.
    fn apply(&mut self, op: &Op) -> bool {
        match *op {
            Op::Push(key, job, length) => {
                let before = self.lists[key].len();
                self.push(key, job);
                length == before + 1
            }
            Op::Take(take, job) => self.take(take) == job,
            Op::Lengths(lengths) => self.lists.each_ref().map(VecDeque::len) == lengths,
            Op::Join(wait, take) => {
                self.join(wait, take);
                true
            }
            Op::Finish(wait, None) => self.line.extract_if(.., |it| it.0 == wait).count() == 1,
            Op::Finish(wait, job) => self.served.remove(&wait) == job,
        }
    }
}

impl Model for Queues {
    type State = Self;
    type Op = Op;
    type Metadata = ();

    fn init() -> Self {
        Self::default()
    }

    fn step(state: &Self, op: &Op) -> (bool, Self) {
        let mut state = state.clone();
        (state.apply(op), state)
    }
}

fn check(history: impl IntoIterator<Item = (i64, Op, i64)>) -> CheckResult {
    let operation = |(call_time, op, return_time)| Operation::<Queues> {
        client_id: None,
        call_time,
        return_time,
        op,
        metadata: None,
    };
    let history: Vec<_> = history.into_iter().map(operation).collect();
    check_operations_timeout(&history, Duration::from_secs(60))
}

fn id_of(job: Bytes) -> Id {
    Id::from_be_bytes(job[..].try_into().unwrap())
}

type Finish = Box<dyn FnOnce() -> Option<Id>>;

/// Has a wait join its line, and returns the way to end it.
fn join<T>(mut wait: Wait<Option<T>>, job: fn(T) -> Bytes) -> Finish
where
    Option<T>: Outcome,
    T: 'static,
{
    let early = wait.try_take();
    Box::new(move || {
        wait.unblocker().unblock(Unblock::Timeout);
        early.unwrap_or_else(|| wait.wait()).unwrap().map(job).map(id_of)
    })
}

fn random_op(db: &Db, rng: &mut Rng, id: Id, waits: &mut VecDeque<(Id, Finish)>) -> Op {
    let [key, other] = [(); 2].map(|()| rng.usize(..KEYS.len()));
    let (name, other_name) = (KEYS[key], KEYS[other]);
    let pop = Take { from: [key, other], to: None };
    let shift = Take { from: [key, key], to: Some(other) };
    let (head, tail) = (End::Left, End::Right);
    match rng.u8(..10) {
        0..3 => Op::Push(key, id, db.rpush(name, [id.to_be_bytes()]).unwrap()),
        3 => {
            let popped = db.blpop([name, other_name], Timeout::Now).wait().unwrap();
            Op::Take(pop, popped.map(|popped| id_of(popped.value)))
        }
        4 => Op::Take(shift, db.lmove(name, other_name, head, tail).unwrap().map(id_of)),
        5 => Op::Lengths(db.atomically(KEYS, |tx| KEYS.map(|it| tx.llen(it).unwrap())).unwrap()),
        _ if waits.len() >= 2 => {
            let (wait, finish) = waits.pop_front().unwrap();
            Op::Finish(wait, finish())
        }
        6 => {
            let wait = db.blmove(name, other_name, head, tail, Timeout::Never);
            waits.push_back((id, join(wait, |job| job)));
            Op::Join(id, shift)
        }
        _ => {
            let names = if key == other { &[name][..] } else { &[name, other_name] };
            waits.push_back((id, join(db.blpop(names, Timeout::Never), |popped| popped.value)));
            Op::Join(id, pop)
        }
    }
}

/// Each operation, between the ticks at which it was called and returned.
fn record(seed: u64) -> Vec<(i64, Op, i64)> {
    let (db, ticks, barrier) = (Db::in_memory(), AtomicI64::new(0), Barrier::new(THREADS as usize));
    let work = |thread| {
        let (mut rng, mut waits) = (Rng::with_seed(seed * THREADS + thread), VecDeque::new());
        let tick = || ticks.fetch_add(1, SeqCst);
        let step = |_| {
            let call = tick();
            if rng.u8(..32) == 0 {
                // Operations then overlap on a single core too.
                thread::yield_now();
            }
            (call, random_op(&db, &mut rng, call, &mut waits), tick())
        };
        barrier.wait();
        let history: Vec<_> = (0..STEPS).map(step).collect();
        // Dropping a wait would put its job back, which the others must not see.
        barrier.wait();
        history
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|n| scope.spawn(move || work(n))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn histories_of_pushes_pops_moves_and_waits_are_linearizable() {
    let histories = std::env::var("HOTKV_HISTORIES").map_or(200, |count| count.parse().unwrap());
    let mut overlapping = 0;
    for seed in 0..histories {
        let history = record(seed);
        overlapping += history.iter().filter(|(call, _, end)| end - call > 1).count();
        assert_eq!(check(history.clone()), CheckResult::Ok, "seed {seed}: {history:?}");
    }
    println!("{overlapping} operations overlapped with another");
    assert!(overlapping > 0);
}

#[test]
fn the_checker_rejects_a_job_that_is_lost_doubled_or_given_out_of_turn() {
    let in_sequence = |ops: &[Op]| {
        check(ops.iter().zip((0..).step_by(2)).map(|(op, tick)| (tick, op.clone(), tick + 1)))
    };
    let (pop, push) = (Take { from: [0, 0], to: None }, || Op::Push(0, 7, 1));
    let two_wait_and = |last| [Op::Join(1, pop), Op::Join(2, pop), push(), last];
    assert_eq!(in_sequence(&two_wait_and(Op::Finish(1, Some(7)))), CheckResult::Ok);
    for bad in [
        &[push(), Op::Take(pop, None)][..],
        &[push(), Op::Take(pop, Some(7)), Op::Take(pop, Some(7))],
        &two_wait_and(Op::Finish(1, None)),
        &two_wait_and(Op::Finish(2, Some(7))),
        &two_wait_and(Op::Take(pop, Some(7))),
    ] {
        assert_eq!(in_sequence(bad), CheckResult::Illegal, "{bad:?}");
    }
}
