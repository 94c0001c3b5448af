//! Delayed jobs: `bzpopdue`, mostly on a clock that the tests move.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use hotkv_core::{Db, Error, ManualClock, PoppedMembers, SyncMode, Timeout, Wait, ZRange};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::{PATIENCE, assert_waiting, ended, eventually, scored, seeded, waiting};

type Due = Wait<Option<PoppedMembers>>;
type Jobs = Vec<(String, f64)>;

const LEASE: Option<Duration> = Some(Duration::from_millis(500));

fn set_time(clock: &ManualClock, unix_millis: u64) {
    clock.set_system_time(UNIX_EPOCH + Duration::from_millis(unix_millis));
}

/// A database in which it is millisecond 1,000.
fn stopped() -> (Db, ManualClock) {
    let clock = ManualClock::new();
    set_time(&clock, 1000);
    (Db::builder().clock(clock.clone()).in_memory(), clock)
}

fn worker(db: &Db, lease: Option<Duration>) -> Due {
    waiting(db.bzpopdue(["jobs"], 1, lease, PATIENCE))
}

fn delivery(mut wait: Due) -> Jobs {
    let mut result = None;
    eventually(|| {
        result = wait.try_take();
        result.is_some()
    });
    scored(result.unwrap().unwrap().expect("the wait timed out").members)
}

fn contents(db: &Db, key: &str) -> Jobs {
    scored(db.zrange(key, ZRange::ALL).unwrap())
}

fn job(name: &str, score: f64) -> (String, f64) {
    (name.into(), score)
}

#[test]
fn takes_only_what_is_due_from_the_first_key_that_has_any() {
    let (db, _clock) = stopped();
    db.zadd("first", [(1000.5, "nearly"), (f64::INFINITY, "never")]).unwrap();
    db.zadd("second", [(1000.0, "now"), (f64::NEG_INFINITY, "always"), (1001.0, "next")]).unwrap();
    let take = || db.bzpopdue(["first", "second"], usize::MAX, None, Timeout::Now).wait().unwrap();
    let taken = take().unwrap();
    assert_eq!(taken.key, "second");
    assert_eq!(scored(taken.members), [job("always", f64::NEG_INFINITY), job("now", 1000.0)]);
    assert_eq!(take(), None);
}

#[test]
fn a_job_is_never_early_on_the_system_clock() {
    let db = Db::in_memory();
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0;
    let start = now();
    db.zadd("jobs", (0..20).map(|n| (start + 2.7 * f64::from(n), n.to_string()))).unwrap();
    for _ in 0..20 {
        let due = db.bzpopdue(["jobs"], 1, None, PATIENCE).wait().unwrap().unwrap();
        assert!(now() >= due.members[0].score);
    }
}

#[test]
fn the_wait_follows_members_that_are_added_rescored_and_removed() {
    let (db, clock) = stopped();
    db.zadd("jobs", [(1100.0, "removed"), (1200.0, "postponed"), (9000.0, "hastened")]).unwrap();
    let [mut first, second] = [worker(&db, None), worker(&db, None)];
    db.zrem("jobs", ["removed"]).unwrap();
    db.zadd("jobs", [(8000.0, "postponed")]).unwrap();
    clock.advance(Duration::from_millis(300));
    assert_waiting(&mut first);

    db.zadd("jobs", [(1400.0, "added")]).unwrap();
    clock.advance(Duration::from_millis(100));
    assert_eq!(delivery(first), [job("added", 1400.0)]);
    db.zincrby("jobs", -8000.0, "hastened").unwrap();
    assert_eq!(delivery(second), [job("hastened", 1000.0)]);
}

#[test]
fn the_wait_follows_a_clock_that_jumps_and_its_timeout_does_not() {
    let (db, clock) = stopped();
    db.zadd("jobs", [(2000.0, "soon"), (1e9, "late")]).unwrap();
    let mut wait = worker(&db, None);
    set_time(&clock, 0);
    clock.advance(Duration::from_millis(1999));
    assert_waiting(&mut wait);
    clock.advance(Duration::from_millis(1));
    assert_eq!(delivery(wait), [job("soon", 2000.0)]);

    let [first, mut second] = [worker(&db, None), worker(&db, None)];
    set_time(&clock, 1_000_000_000);
    assert_eq!(delivery(first), [job("late", 1e9)]);
    assert_waiting(&mut second);
}

#[test]
fn a_jump_of_the_clock_expires_keys_that_nobody_touches() {
    let (db, clock) = stopped();
    db.rpush("stale", ["job"]).unwrap();
    db.expire("stale", Duration::from_secs(3600)).unwrap();
    set_time(&clock, 4_000_000);
    eventually(|| db.dbsize() == Ok(0));
}

#[test]
fn a_newcomer_cannot_take_a_job_before_the_timer_has_handed_it_out() {
    let (db, clock) = stopped();
    for due in 1001..1200 {
        db.zadd("jobs", [(f64::from(due), "job")]).unwrap();
        let first = worker(&db, None);
        clock.advance(Duration::from_millis(1));
        assert_eq!(db.bzpopdue(["jobs"], 1, None, Timeout::Now).wait(), Ok(None));
        assert_eq!(delivery(first), [job("job", due.into())]);
    }
}

#[test]
fn jobs_that_come_due_together_go_to_those_who_waited_longest_for_each() {
    // The timer visits the keys in an order that depends on their hashes.
    for _ in 0..20 {
        let (db, clock) = stopped();
        db.zadd("jobs", [(1001.0, "contested")]).unwrap();
        db.zadd("other", [(1001.0, "spare")]).unwrap();
        let first = worker(&db, None);
        let second = waiting(db.bzpopdue(["jobs", "other"], 1, None, PATIENCE));
        clock.advance(Duration::from_millis(1));
        assert_eq!(delivery(second), [job("spare", 1001.0)]);
        assert_eq!(delivery(first), [job("contested", 1001.0)]);
    }
}

#[test]
fn a_job_that_is_not_due_passes_to_a_plain_pop_further_down_the_line() {
    let (db, _clock) = stopped();
    let mut due = worker(&db, None);
    let plain = waiting(db.bzpopmin(["jobs"], PATIENCE));
    db.zadd("jobs", [(5000.0, "later")]).unwrap();
    assert_eq!(ended(plain).unwrap().unwrap().member, "later");
    assert_waiting(&mut due);
}

#[test]
fn a_lease_delivers_again_unless_it_is_extended() {
    let (db, clock) = stopped();
    let [first, second, mut third] = [(); 3].map(|()| worker(&db, LEASE));
    db.zadd("jobs", [(0.0, "job")]).unwrap();
    assert_eq!(delivery(first), [job("job", 1500.0)]);
    clock.advance(Duration::from_millis(500));
    assert_eq!(delivery(second), [job("job", 2000.0)]);
    db.zadd("jobs", [(3000.0, "job")]).unwrap();
    clock.advance(Duration::from_millis(1499));
    assert_waiting(&mut third);
}

#[test]
fn a_close_puts_back_an_uncollected_pop_and_keeps_a_lease() {
    let (folder, (_, clock)) = (tempfile::tempdir().unwrap(), stopped());
    let open = || Db::builder().clock(clock.clone()).open(&folder).unwrap();
    let db = open();
    let [popper, leaser] = [worker(&db, None), worker(&db, LEASE)];
    db.zadd("jobs", [(1.0, "popped"), (2.0, "leased")]).unwrap();
    db.close().unwrap();
    assert_eq!(ended(popper), Err(Error::Closed));
    assert_eq!(delivery(leaser), [job("leased", 1500.0)]);
    assert_eq!(contents(&open(), "jobs"), [job("popped", 1.0), job("leased", 1500.0)]);
}

#[test]
fn bad_arguments_are_refused_and_take_nothing() {
    let (db, _clock) = stopped();
    db.zadd("jobs", [(0.0, "job")]).unwrap();
    for (keys, count, lease) in
        [(&[][..], 1, None), (&["jobs"], 0, None), (&["jobs"], 1, Some(Duration::from_micros(999)))]
    {
        let refused = db.bzpopdue(keys, count, lease, PATIENCE).wait();
        assert!(matches!(refused, Err(Error::InvalidArgument(_))), "{refused:?}");
    }
    let for_ever = db.bzpopdue(["jobs"], 1, Some(Duration::MAX), PATIENCE);
    assert_eq!(delivery(for_ever), [job("job", i64::MAX as f64)]);
}

const KEYS: [&str; 2] = ["high", "low"];

#[derive(Clone, Debug)]
enum Step {
    Schedule { key: usize, member: u8, delay: i64 },
    Remove { key: usize, member: u8 },
    MoveClock(i64),
    Join { count: usize, lease: Option<u64> },
    Collect(Index),
    Cancel(Index),
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (0..2_usize, 0..6_u8, -5..30_i64)
            .prop_map(|(key, member, delay)| Step::Schedule { key, member, delay }),
        2 => (0..2_usize, 0..6_u8).prop_map(|(key, member)| Step::Remove { key, member }),
        6 => (-10..20_i64).prop_map(Step::MoveClock),
        8 => (1..4_usize, prop::option::of(1..20_u64))
            .prop_map(|(count, lease)| Step::Join { count, lease }),
        3 => any::<Index>().prop_map(Step::Collect),
        3 => any::<Index>().prop_map(Step::Cancel),
        1 => Just(Step::Restart),
    ]
}

struct Worker {
    wait: Due,
    count: usize,
    lease: Option<u64>,
    /// The index of the key and the jobs that it should have been served.
    served: Option<(usize, Jobs)>,
}

impl Worker {
    fn collect(mut self) {
        match self.served {
            Some((_, jobs)) => assert_eq!(delivery(self.wait), jobs),
            None => assert_waiting(&mut self.wait),
        }
    }
}

/// What should happen, worked out on plain maps.
struct Model {
    now: u64,
    sets: [BTreeMap<String, f64>; 2],
    workers: Vec<Worker>,
}

fn in_order(set: &BTreeMap<String, f64>) -> Jobs {
    let mut jobs = Vec::from_iter(set.clone());
    jobs.sort_by(|a, b| a.1.total_cmp(&b.1));
    jobs
}

impl Model {
    fn serve(&mut self) {
        for worker in self.workers.iter_mut().filter(|worker| worker.served.is_none()) {
            worker.served = self.sets.iter_mut().enumerate().find_map(|(key, set)| {
                let mut jobs = in_order(set);
                jobs.retain(|(_, due)| *due <= self.now as f64);
                jobs.truncate(worker.count);
                for (member, score) in &mut jobs {
                    set.remove(member);
                    if let Some(lease) = worker.lease {
                        *score = (self.now + lease) as f64;
                        set.insert(member.clone(), *score);
                    }
                }
                (!jobs.is_empty()).then_some((key, jobs))
            });
        }
    }

    fn pick(&mut self, index: Index) -> Option<Worker> {
        (!self.workers.is_empty()).then(|| self.workers.remove(index.index(self.workers.len())))
    }

    fn cancel(&mut self, index: Index) {
        if let Some(Worker { lease: None, served: Some((key, jobs)), .. }) = self.pick(index) {
            for (member, score) in jobs {
                self.sets[key].entry(member).or_insert(score);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn agrees_with_a_model_across_restarts(steps in prop::collection::vec(step(), 1..80)) {
        let (folder, (_, clock)) = (tempfile::tempdir().unwrap(), stopped());
        let builder = || Db::builder().clock(clock.clone()).sync_mode(SyncMode::Never);
        let mut db = builder().open(&folder).unwrap();
        let mut model = Model { now: 1000, sets: Default::default(), workers: Vec::new() };
        for step in steps.into_iter().chain([Step::Restart]) {
            match step {
                Step::Schedule { key, member, delay } => {
                    let due = model.now as f64 + delay as f64;
                    db.zadd(KEYS[key], [(due, member.to_string())]).unwrap();
                    model.sets[key].insert(member.to_string(), due);
                }
                Step::Remove { key, member } => {
                    db.zrem(KEYS[key], [member.to_string()]).unwrap();
                    model.sets[key].remove(&member.to_string());
                }
                Step::MoveClock(by) => {
                    model.now = model.now.saturating_add_signed(by);
                    set_time(&clock, model.now);
                }
                Step::Join { count, lease } => {
                    let length = lease.map(Duration::from_millis);
                    let mut wait = db.unsynced().bzpopdue(KEYS, count, length, Timeout::Never);
                    let found = wait.try_take().map(|found| found.unwrap().unwrap().members);
                    model.workers.push(Worker { wait, count, lease, served: None });
                    model.serve();
                    let expected = model.workers.pop_if(|worker| worker.served.is_some());
                    assert_eq!(found.map(scored), expected.and_then(|it| Some(it.served?.1)));
                }
                Step::Collect(index) => model.pick(index).into_iter().for_each(Worker::collect),
                Step::Cancel(index) => model.cancel(index),
                Step::Restart => {
                    model.workers.drain(..).for_each(Worker::collect);
                    db.close().unwrap();
                    db = builder().open(&folder).unwrap();
                }
            }
            model.serve();
            let expected = model.sets.each_ref().map(in_order);
            eventually(|| KEYS.map(|key| contents(&db, key)) == expected);
        }
    }
}
