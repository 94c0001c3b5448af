//! Group commit and the background threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use super::{Tape, load};
use crate::log::disk::simulated::{SimulatedDisk, Step};
use crate::log::{Level, SyncMode};

fn eventually(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out");
        thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn concurrent_writers_share_syncs() {
    let syncs = Arc::new(AtomicUsize::new(0));
    let disk = SimulatedDisk::default().with_hook({
        let syncs = Arc::clone(&syncs);
        move |step, _| {
            if step == Step::SyncFile {
                syncs.fetch_add(1, SeqCst);
                thread::sleep(Duration::from_millis(10));
            }
            Ok(())
        }
    });
    let tape = Tape::open(&disk, SyncMode::Always).unwrap();
    thread::scope(|scope| {
        for writer in 0..16 {
            let (tape, disk) = (&tape, &disk);
            scope.spawn(move || {
                for _ in 0..10 {
                    let position = tape.write(Level::Synced, &[writer]).unwrap();
                    assert!(load(&disk.after_power_cut(0)).unwrap().len() as u64 >= position);
                }
            });
        }
    });
    assert!(syncs.load(SeqCst) < 100, "{syncs:?} syncs for 160 writes");
}

#[test]
fn a_write_that_nobody_waits_for_is_flushed_within_a_tick() {
    let modes = [SyncMode::Always, SyncMode::EverySecond, SyncMode::Never];
    let tapes = modes.map(|mode| Tape::start(&SimulatedDisk::default(), mode));
    for tape in &tapes {
        tape.append(b"x");
    }
    for (tape, level) in tapes.iter().zip([Level::Synced, Level::Synced, Level::Written]) {
        eventually(|| tape.storage.log.reached(level) == 1);
    }
    assert_eq!(tapes[2].storage.log.reached(Level::Synced), 0);
    tapes.iter().for_each(|tape| tape.storage.close().unwrap());
}

#[test]
fn garbage_is_compacted_away_and_live_data_is_left_alone() {
    let tape = Tape::start(&SimulatedDisk::default(), SyncMode::Never);
    tape.write(Level::Written, &vec![1; 5 << 20]).unwrap();
    thread::sleep(Duration::from_millis(50));
    assert_eq!(tape.storage.compactions().completed, 0);
    tape.data.lock().clear();
    tape.append(b"all gone");
    eventually(|| tape.storage.size() < 1000);
    tape.storage.close().unwrap();
}

#[test]
fn the_history_survives_restarts_and_compaction() {
    let disk = SimulatedDisk::default();
    let tape = Tape::open(&disk, SyncMode::Never).unwrap();
    tape.append(b"before");
    tape.storage.log.set_history(b"promoted".to_vec()).unwrap();
    for _ in 0..2 {
        let reopened = Tape::open(&disk.after_power_cut(0), SyncMode::Never).unwrap().storage;
        assert_eq!((reopened.log.history(), reopened.log.appended()), (b"promoted".to_vec(), 6));
        tape.storage.compact(&tape).unwrap();
    }
}
