//! A whole database under a mixed workload, with a crash or a failure at every step on the disk.
//! `HOTKV_CRASH_RUNS` sets the number of workloads for each mode.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;

use crate::engine::Snapshot;
use crate::log::disk::simulated::SimulatedDisk;
use crate::log::harness::workload::{STEPS, Step, Worker};
use crate::log::harness::{clock, dump, open};
use crate::log::{Mark, Source, StorageError, SyncMode};
use crate::{Db, Error, Result, Timeout};

/// The oldest states that recovery may give, as indexes into [`Run::states`].
#[derive(Clone, Copy, Default)]
struct Promise {
    after_kill: usize,
    after_power_cut: usize,
}

struct Run {
    mode: SyncMode,
    random: fastrand::Rng,
    steps: std::vec::IntoIter<Step>,
    worker: Worker,
    /// The data after each record. Half a transaction is none of these.
    states: Vec<String>,
    promise: Arc<Mutex<Promise>>,
}

impl Run {
    /// Run 0 takes the steps in order, and the others take them at random.
    fn new(mode: SyncMode, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut steps = STEPS.to_vec();
        if seed > 0 {
            steps.extend(STEPS);
            random.shuffle(&mut steps);
        }
        let states = vec![dump(&Db::in_memory()).unwrap()];
        let (steps, worker) = (steps.into_iter(), Worker::new());
        Self { mode, random, steps, worker, states, promise: Arc::default() }
    }

    /// Stops at the first failure of the log.
    fn work(&mut self, disk: &SimulatedDisk) -> Result<()> {
        let sixth = self.steps.len().div_ceil(6);
        for _ in 0..2 {
            let db = open(disk, self.mode, &self.worker.clock)?;
            assert_eq!(Some(&dump(&db)?), self.states.last());
            let outcome = (0..3).try_for_each(|third| {
                (0..sixth).try_for_each(|_| self.next_step(&db))?;
                if third < 2 {
                    // A log outlives a failed compaction, and tells of its own failure.
                    let storage = db.engine().journal.storage().unwrap();
                    let _ = storage.compact(&Busy(RefCell::new(self), &db));
                }
                Ok(())
            });
            if outcome.is_err() {
                let refusal = db.unsynced().rpush("jobs", ["late"]).unwrap_err();
                assert!(matches!(refusal, Error::LogFailed(_)), "{refusal}");
                assert!(db.wait_aof(true, 0, Timeout::Never).wait().is_err());
                return outcome.and(db.close());
            }
            while !self.worker.waits.is_empty() {
                self.take(Step::Cancel, &db)?;
            }
            db.close()?;
            self.acknowledge(true);
        }
        Ok(())
    }

    fn next_step(&mut self, db: &Db) -> Result<()> {
        self.steps.next().map_or(Ok(()), |step| self.take(step, db))
    }

    fn take(&mut self, step: Step, db: &Db) -> Result<()> {
        let (unsynced, waits_for_disk) = (db.unsynced(), self.random.u8(..4) > 0);
        let writer = if waits_for_disk { db.as_any() } else { unsynced.as_any() };
        let outcome = self.worker.take(step, &writer, &unsynced);
        let state = dump(db)?;
        let has_changed = self.states.last() != Some(&state);
        self.states.extend(has_changed.then_some(state));
        if let Err(Error::LogFailed(_) | Error::OutcomeUnknown(_)) = outcome {
            return outcome;
        }
        if has_changed && waits_for_disk && matches!(step, Step::Write(_)) {
            self.acknowledge(self.mode == SyncMode::Always);
        }
        if self.random.u8(..6) == 0 {
            assert!(db.wait_aof(true, 0, Timeout::Never).wait()?.local);
            self.acknowledge(true);
        }
        Ok(())
    }

    fn acknowledge(&self, is_synced: bool) {
        let mut promise = self.promise.lock();
        promise.after_kill = self.states.len() - 1;
        if is_synced {
            promise.after_power_cut = promise.after_kill;
        }
    }

    fn assert_recovers(&mut self, disk: &SimulatedDisk, promise: Promise) {
        let crashes = [
            (disk.after_kill(), promise.after_kill),
            (disk.after_power_cut(0), promise.after_power_cut),
            (disk.after_power_cut(self.random.u64(1..)), promise.after_power_cut),
        ];
        for (disk, oldest) in crashes {
            let state = dump(&open(&disk, self.mode, &clock()).unwrap()).unwrap();
            let promised = &self.states[oldest..];
            assert!(promised.contains(&state), "got:\n{state}\npromised:\n{}", promised[0]);
        }
    }
}

/// Takes steps of the workload in the middle of a compaction.
struct Busy<'a>(RefCell<&'a mut Run>, &'a Db);

impl Source for Busy<'_> {
    type Image = Snapshot;

    fn capture(&self) -> std::result::Result<(Mark, Snapshot), StorageError> {
        let _ = self.0.borrow_mut().next_step(self.1);
        let captured = self.1.engine().capture();
        let _ = self.0.borrow_mut().next_step(self.1);
        captured
    }

    fn live_bytes(&self) -> u64 {
        0
    }
}

fn for_each_run(default_count: u64, check: impl Fn(SyncMode, u64)) {
    let count = std::env::var("HOTKV_CRASH_RUNS").map_or(default_count, |it| it.parse().unwrap());
    for seed in 0..count {
        for mode in [SyncMode::Always, SyncMode::EverySecond] {
            println!("run {seed} in mode {mode:?}");
            check(mode, seed);
        }
    }
}

#[test]
fn a_crash_at_any_step_keeps_every_acknowledged_write_and_no_half_transaction() {
    for_each_run(2, |mode, seed| {
        let mut run = Run::new(mode, seed);
        let moments = Arc::new(Mutex::new(Vec::new()));
        let (promise, noted) = (Arc::clone(&run.promise), Arc::clone(&moments));
        let disk = SimulatedDisk::default().with_hook(move |_, disk| {
            let promise = *promise.lock();
            noted.lock().push((disk.after_kill(), promise));
            Ok(())
        });
        run.work(&disk).unwrap();
        assert!(run.steps.len() == 0 && run.states.len() > STEPS.len() / 2);
        moments.lock().push((disk, *run.promise.lock()));
        for (disk, promise) in moments.lock().drain(..) {
            run.assert_recovers(&disk, promise);
        }
    });
}

#[test]
fn a_failure_at_any_step_is_an_error_and_loses_no_acknowledged_write() {
    for_each_run(1, |mode, seed| {
        for failing in 0.. {
            let steps = Arc::new(AtomicUsize::new(0));
            let counted = Arc::clone(&steps);
            let disk = SimulatedDisk::default().with_hook(move |_, _| {
                let is_due = counted.fetch_add(1, SeqCst) == failing;
                if is_due { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
            });
            let mut run = Run::new(mode, seed);
            let outcome = run.work(&disk);
            if steps.load(SeqCst) <= failing {
                return outcome.unwrap();
            }
            if let Err(error) = outcome {
                assert!(error.to_string().contains("no storage space"), "{error}");
            }
            let promise = *run.promise.lock();
            run.assert_recovers(&disk, promise);
        }
    });
}
