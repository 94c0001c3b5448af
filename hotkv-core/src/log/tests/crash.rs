//! Crashes around the switch between logs, in recovery, in a replacement and in a backup.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;

use super::{Tape, folder, load};
use crate::log::disk::simulated::SimulatedDisk;
use crate::log::error::Result;
use crate::log::{Level, Mark, Source, StorageError, SyncMode};

const RECORD: usize = 40;

/// Runs `work` on a copy of the disk. Returns the disk before each step and at the end, each with
/// the number that `work` had noted by then.
fn every_moment(
    disk: &SimulatedDisk,
    work: impl FnOnce(&SimulatedDisk, &AtomicU64),
) -> Vec<(SimulatedDisk, u64)> {
    let (moments, noted) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicU64::new(0)));
    let disk = disk.after_kill().with_hook({
        let (moments, noted) = (Arc::clone(&moments), Arc::clone(&noted));
        move |_, disk| {
            moments.lock().push((disk.after_kill(), noted.load(SeqCst)));
            Ok(())
        }
    });
    work(&disk, &noted);
    moments.lock().push((disk.after_kill(), noted.load(SeqCst)));
    std::mem::take(&mut moments.lock())
}

/// Record `n` is the byte `n`, repeated.
fn write_next(tape: &Tape, level: Level) -> Result<u64> {
    tape.write(level, &[(tape.data().len() / RECORD) as u8; RECORD])
}

fn assert_whole_prefix(data: &[u8], at_least: u64) {
    assert!(data.len() as u64 >= at_least, "{} bytes, but {at_least} were synced", data.len());
    assert_eq!(data.len() % RECORD, 0);
    assert!(data.iter().enumerate().all(|(index, &byte)| byte == (index / RECORD) as u8));
}

/// Writes between the switch of logs and the capture, and again before the snapshot is written.
struct Busy<'a>(&'a Tape);

impl Source for Busy<'_> {
    type Image = Vec<u8>;

    fn capture(&self) -> Result<(Mark, Vec<u8>)> {
        let _ = write_next(self.0, Level::Written);
        self.0.append(&[(self.0.data().len() / RECORD) as u8; RECORD]);
        let captured = self.0.capture();
        let _ = write_next(self.0, Level::Written);
        captured
    }

    fn live_bytes(&self) -> u64 {
        0
    }
}

fn workload(disk: &SimulatedDisk, mode: SyncMode, synced: &AtomicU64) -> Result<()> {
    for _ in 0..2 {
        let tape = Tape::open(disk, mode)?;
        for _ in 0..2 {
            synced.store(write_next(&tape, Level::Synced)?, SeqCst);
            write_next(&tape, Level::Written)?;
            write_next(&tape, Level::Written)?;
            // The log outlives a failed compaction.
            let _ = tape.storage.compact(&Busy(&tape));
            write_next(&tape, Level::Written)?;
        }
        tape.storage.log.set_history(b"history".to_vec())?;
        tape.storage.close()?;
        synced.store(tape.data().len() as u64, SeqCst);
    }
    Ok(())
}

#[test]
fn a_second_power_cut_during_recovery_loses_nothing_either() {
    let run = |disk: &_, synced: &_| workload(disk, SyncMode::Always, synced).unwrap();
    for (seed, (disk, synced)) in (0..).zip(every_moment(&SimulatedDisk::default(), run)) {
        for crashed in [disk.after_kill(), disk.after_power_cut(seed)] {
            let recover = |disk: &_, seen: &AtomicU64| {
                let tape = Tape::open(disk, SyncMode::Never).unwrap();
                // Whatever was loaded may be shown to a reader.
                seen.store(tape.data().len() as u64, SeqCst);
                write_next(&tape, Level::Written).unwrap();
                write_next(&tape, Level::Written).unwrap();
            };
            for (index, (disk, seen)) in (0..).zip(every_moment(&crashed, recover)) {
                let data = load(&disk.after_power_cut(seed * 100 + index)).unwrap();
                assert_whole_prefix(&data, synced.max(seen));
            }
        }
    }
}

#[test]
fn a_power_cut_at_every_step_keeps_all_that_was_synced() {
    for mode in [SyncMode::Always, SyncMode::Never] {
        let run = |disk: &_, synced: &_| workload(disk, mode, synced).unwrap();
        for (disk, synced) in every_moment(&SimulatedDisk::default(), run) {
            for seed in 0..20 {
                assert_whole_prefix(&load(&disk.after_power_cut(seed)).unwrap(), synced);
            }
        }
    }
}

#[test]
fn a_restart_after_a_failure_at_any_step_builds_on_solid_ground() {
    for failing in 0.. {
        let steps = Arc::new(AtomicUsize::new(0));
        let disk = SimulatedDisk::default().with_hook({
            let steps = Arc::clone(&steps);
            move |_, _| match steps.fetch_add(1, SeqCst) == failing {
                true => Err(io::ErrorKind::StorageFull.into()),
                false => Ok(()),
            }
        });
        let synced = AtomicU64::new(0);
        let outcome = workload(&disk, SyncMode::Always, &synced);
        if steps.load(SeqCst) <= failing {
            return outcome.unwrap();
        }
        assert_whole_prefix(&load(&disk.after_power_cut(0)).unwrap(), synced.load(SeqCst));
        let disk = disk.after_kill();
        let tape = Tape::open(&disk, SyncMode::Always).unwrap();
        assert_whole_prefix(&tape.data(), synced.load(SeqCst));
        let synced = write_next(&tape, Level::Synced).unwrap();
        assert_whole_prefix(&load(&disk.after_power_cut(0)).unwrap(), synced);
    }
}

#[test]
fn a_replacement_leaves_the_old_history_or_the_new_one() {
    let disk = SimulatedDisk::default();
    Tape::open(&disk, SyncMode::Always).unwrap().write(Level::Synced, b"the old history").unwrap();
    let mark = Mark { position: 3, history: b"id".to_vec() };
    let replace = |disk: &_, done: &AtomicU64| {
        let tape = Tape::open(disk, SyncMode::Always).unwrap();
        tape.storage.replace(mark.clone(), b"new".to_vec()).unwrap();
        done.store(3, SeqCst);
        // A position of the old history is no reason to wait.
        tape.storage.log.reach(Level::Synced, 15).unwrap();
        assert_eq!(tape.write(Level::Synced, b" era"), Ok(7));
        done.store(7, SeqCst);
    };
    for (disk, done) in every_moment(&disk, replace) {
        for seed in 0..20 {
            let tape = Tape::open(&disk.after_power_cut(seed), SyncMode::Always).unwrap();
            let (data, log) = (tape.data(), &tape.storage.log);
            assert_eq!(log.appended(), data.len() as u64);
            if done > 0 || data != b"the old history" {
                assert!(data == b"new era" || (data == b"new" && done < 7));
                assert_eq!(log.history(), b"id");
            }
        }
    }
}

#[test]
fn an_interrupted_backup_leaves_the_previous_one() {
    let backups = |disk: &_, done: &AtomicU64| {
        for count in 1..=2 {
            folder(disk).write_backup(&Mark::default(), vec![count]).unwrap();
            done.store(count.into(), SeqCst);
        }
    };
    for (disk, done) in every_moment(&SimulatedDisk::default(), backups) {
        for seed in 0..20 {
            let disk = disk.after_power_cut(seed);
            let has_log = disk.files().keys().any(|name| name.ends_with(".log"));
            match load(&disk.after_kill()) {
                Ok(data) if data.is_empty() => assert!(!has_log && done == 0),
                Ok(data) => assert!(u64::from(data[0]) >= done),
                Err(error) => assert!(matches!(error, StorageError::Damaged(_)) && done == 0),
            }
            folder(&disk).write_backup(&Mark::default(), vec![9]).unwrap();
            assert_eq!((load(&disk).unwrap(), disk.files().len()), (vec![9], 2));
        }
    }
}
