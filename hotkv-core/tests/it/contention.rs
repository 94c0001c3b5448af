//! Many threads at once. `HOTKV_STEPS` makes the random run longer.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use hotkv_core::{
    Bytes, Db, End, Error, Popped, PoppedMany, PoppedMember, Result, Timeout, Unblock, Unblocker,
    Wait,
};
use parking_lot::Mutex;

use crate::support::{eventually, list};

const LISTS: [&str; 4] = ["a", "b", "c", "d"];
const RANKED: &str = "ranked";
const THREADS: u64 = 8;

enum AnyWait {
    Pop(Wait<Option<Popped>>),
    PopMany(Wait<Option<PoppedMany>>),
    PopMember(Wait<Option<PoppedMember>>),
    Move(Wait<Option<Bytes>>),
}

impl AnyWait {
    /// The jobs that it took out of the database, once it has ended.
    fn try_take(&mut self) -> Option<Vec<Bytes>> {
        fn jobs<T>(result: Result<Option<T>>, jobs_of: fn(T) -> Vec<Bytes>) -> Vec<Bytes> {
            match result {
                Err(Error::Unblocked) => Vec::new(),
                other => other.unwrap().map(jobs_of).unwrap_or_default(),
            }
        }
        Some(match self {
            Self::Pop(wait) => jobs(wait.try_take()?, |popped| vec![popped.value]),
            Self::PopMany(wait) => jobs(wait.try_take()?, |popped| popped.values),
            Self::PopMember(wait) => jobs(wait.try_take()?, |popped| vec![popped.member]),
            Self::Move(wait) => jobs(wait.try_take()?, |_| Vec::new()),
        })
    }
}

struct Worker<'a> {
    db: &'a Db,
    /// Shared, so that threads unblock each other's waits.
    unblocker: &'a Mutex<Option<Unblocker>>,
    rng: Rng,
    waits: Vec<AnyWait>,
    pushed: Vec<Bytes>,
    taken: Vec<Bytes>,
}

impl Worker<'_> {
    fn new_job(&mut self) -> Bytes {
        let job = Bytes::from(format!("{:?}:{}", thread::current().id(), self.pushed.len()));
        self.pushed.push(job.clone());
        job
    }

    fn step(&mut self) -> Result<()> {
        let db = self.db;
        let [key, other] = [(); 2].map(|()| LISTS[self.rng.usize(..LISTS.len())]);
        let moment = Duration::from_micros(self.rng.u64(1..100));
        let timeout = if self.rng.bool() { moment.into() } else { Timeout::Never };
        match self.rng.u8(..16) {
            0 | 1 => _ = db.rpush(key, [self.new_job()])?,
            2 => _ = db.zadd(RANKED, [(self.rng.f64(), self.new_job())])?,
            3 => {
                let jobs = [(key, self.new_job()), (other, self.new_job())];
                db.atomically([key, other], |tx| {
                    jobs.iter().try_for_each(|(key, job)| tx.lpush(key, [job]).map(drop))
                })??;
            }
            4 => self.taken.extend(db.lpop(key)?),
            5 => _ = db.lmove(key, other, End::Left, End::Right)?,
            6 => self.taken.extend(db.brpop([key], moment).wait()?.map(|popped| popped.value)),
            7 | 8 => {
                let mut wait = db.blpop([key, other], timeout);
                *self.unblocker.lock() = Some(wait.unblocker());
                self.look_at(AnyWait::Pop(wait));
            }
            9 => self.look_at(AnyWait::PopMany(db.blmpop([key], End::Left, 3, timeout))),
            10 => self.look_at(AnyWait::PopMember(db.bzpopmin([RANKED], timeout))),
            11 => self.look_at(AnyWait::Move(db.brpoplpush(key, other, timeout))),
            12 => _ = self.unblocker.lock().take().map(|it| it.unblock(Unblock::Error)),
            13 => drop(self.pick_wait()),
            14 => db.atomically([key], |_| drop(self.pick_wait()))?,
            _ => _ = self.pick_wait().map(|wait| self.look_at(wait)),
        }
        Ok(())
    }

    fn pick_wait(&mut self) -> Option<AnyWait> {
        let index = self.rng.choice(0..self.waits.len())?;
        Some(self.waits.swap_remove(index))
    }

    fn look_at(&mut self, mut wait: AnyWait) {
        match wait.try_take() {
            Some(jobs) => self.taken.extend(jobs),
            None => self.waits.push(wait),
        }
    }
}

#[test]
fn pushes_pops_moves_and_cancellations_lose_and_double_nothing() {
    let steps = std::env::var("HOTKV_STEPS").map_or(10_000, |steps| steps.parse().unwrap());
    let (db, unblocker) = (&Db::in_memory(), &Mutex::default());
    let start = &Barrier::new(THREADS as usize);
    let work = |seed| {
        let (rng, waits, pushed, taken) = (Rng::with_seed(seed), vec![], vec![], vec![]);
        let mut worker = Worker { db, unblocker, rng, waits, pushed, taken };
        start.wait();
        (0..steps).for_each(|_| worker.step().unwrap());
        (worker.pushed, worker.taken)
    };
    let (pushed, taken): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|seed| scope.spawn(move || work(seed))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).unzip()
    });

    let (mut pushed, mut found) = (pushed.concat(), taken.concat());
    found.extend(LISTS.iter().flat_map(|key| list(db, key)));
    found.extend(db.zpopmin(RANKED, usize::MAX).unwrap().into_iter().map(|left| left.member));
    pushed.sort_unstable();
    found.sort_unstable();
    assert!(found == pushed, "{} jobs were pushed and {} found", pushed.len(), found.len());
}

/// Runs its argument under a lock.
type Locking<'a> = &'a (dyn Fn(&mut dyn FnMut()) + Sync);

/// Has a thread take a lock again and again, and checks that a newcomer soon gets its turn.
fn assert_no_starvation(hog: Locking<'_>, newcomer: Locking<'_>) {
    let (turns, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let mut hold = || {
        turns.fetch_add(1, SeqCst);
        thread::sleep(Duration::from_millis(20));
    };
    let mut missed = Vec::new();
    thread::scope(|scope| {
        // The limit ends the test even if the newcomer starves.
        scope.spawn(|| (0..500).take_while(|_| !is_done.load(SeqCst)).for_each(|_| hog(&mut hold)));
        for _ in 0..11 {
            let earlier = turns.load(SeqCst);
            eventually(|| turns.load(SeqCst) > earlier);
            let before = turns.load(SeqCst);
            newcomer(&mut || missed.push(turns.load(SeqCst) - before));
        }
        is_done.store(true, SeqCst);
    });
    // A busy machine can keep the newcomer from asking at all, so the worst few say nothing.
    missed.sort_unstable();
    assert!(missed[5] <= 3, "turns missed: {missed:?}");
}

#[test]
fn a_hot_key_starves_nobody() {
    let db = Db::in_memory();
    let on_key: Locking<'_> = &|body| db.atomically(["q"], |_| body()).unwrap();
    assert_no_starvation(on_key, on_key);
    assert_no_starvation(on_key, &|body| db.atomically(["other", "q"], |_| body()).unwrap());
}

#[test]
fn transactions_on_any_key_do_not_starve_each_other() {
    let db = Db::in_memory();
    let on_any: Locking<'_> = &|body| db.atomically_any(|_| body()).unwrap();
    assert_no_starvation(on_any, on_any);
}
