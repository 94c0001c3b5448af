//! Every kind of bad file: which are torn tails, which are damage, and what can be salvaged.

use std::collections::BTreeMap;

use super::{Tape, folder, load};
use crate::log::disk::simulated::SimulatedDisk;
use crate::log::format::FRAME_HEADER;
use crate::log::recovery::{self, OnDamage};
use crate::log::{Damage, Level, Report, StorageError, SyncMode};

type Files = BTreeMap<String, Vec<u8>>;

const LOG_1: &str = "0000000001.log";
const LOG_2: &str = "0000000002.log";
const SNAPSHOT_2: &str = "0000000002.snapshot";

fn files_after(work: impl FnOnce(&Tape)) -> Files {
    let disk = SimulatedDisk::default();
    work(&Tape::open(&disk, SyncMode::Never).unwrap());
    disk.files()
}

fn write_three(level: Level) -> impl Fn(&Tape) {
    move |tape| {
        for record in [b"first", b"other", b"third"] {
            tape.write(level, record).unwrap();
        }
    }
}

fn closed_with_snapshot() -> Files {
    files_after(|tape| {
        tape.append(b"snapshot");
        tape.storage.log.reach(Level::Written, 8).unwrap();
        tape.storage.compact(tape).unwrap();
        write_three(Level::Written)(tape);
        tape.storage.close().unwrap();
    })
}

/// Spoils a record, and returns the offset of its frame.
fn spoil(files: &mut Files, name: &str, record: &[u8]) -> u64 {
    let bytes = files.get_mut(name).unwrap();
    let offset = bytes.windows(record.len()).position(|window| window == record).unwrap();
    bytes[offset] ^= 1;
    (offset - FRAME_HEADER) as u64
}

fn refusal(files: &Files) -> StorageError {
    let disk = SimulatedDisk::holding(files.clone());
    let error = load(&disk).unwrap_err();
    assert_eq!(disk.files(), *files, "a refused open changes nothing");
    error
}

fn damage(files: &Files) -> Damage {
    match refusal(files) {
        StorageError::Damaged(damage) => damage,
        other => panic!("{other}"),
    }
}

fn salvage(files: &Files) -> (Vec<u8>, Report) {
    let mut data = Vec::new();
    let folder = folder(&SimulatedDisk::holding(files.clone()));
    let recovered = recovery::read(&folder, OnDamage::Salvage, &mut |records| {
        data.extend_from_slice(records);
        Ok(())
    });
    (data, recovered.unwrap().report)
}

#[test]
fn a_hole_among_unsynced_frames_is_a_torn_tail() {
    let mut files = files_after(write_three(Level::Written));
    let offset = spoil(&mut files, LOG_1, b"other");
    let (_, report) = salvage(&files);
    assert_eq!(report.torn_at, Some((format!("data/{LOG_1}").into(), offset)));
    assert_eq!((report.torn_bytes, report.is_intact()), (2 * (FRAME_HEADER as u64 + 5), true));

    // The frame behind the hole must not come back once the hole is filled.
    let disk = SimulatedDisk::holding(files);
    Tape::open(&disk, SyncMode::Never).unwrap().write(Level::Synced, b"fresh").unwrap();
    assert_eq!(load(&disk).unwrap(), b"firstfresh");
}

#[test]
fn the_same_hole_is_damage_if_a_later_frame_saw_it_synced() {
    let mut files = files_after(write_three(Level::Synced));
    let offset = spoil(&mut files, LOG_1, b"other");
    let damage = damage(&files);
    assert_eq!((damage.path.to_str(), damage.offset), (Some("data/0000000001.log"), offset));
    assert_eq!(salvage(&files).0, b"first");
}

#[test]
fn a_flaw_in_the_last_sync_before_a_kill_is_damage() {
    let mut files = files_after(|tape| {
        write_three(Level::Written)(tape);
        tape.storage.log.reach(Level::Synced, 15).unwrap();
    });
    let offset = spoil(&mut files, LOG_1, b"third");
    assert_eq!(damage(&files).offset, offset);
}

#[test]
fn prepared_space_is_not_a_torn_tail() {
    let files = files_after(|tape| {
        tape.storage.log.set_mode(SyncMode::Always);
        write_three(Level::Synced)(tape);
    });
    assert!(files[LOG_1].ends_with(&[0; 100]));
    assert_eq!(salvage(&files).1.torn_at, None);
}

#[test]
fn after_a_clean_close_no_changed_byte_goes_unnoticed() {
    let files = closed_with_snapshot();
    for (name, bytes) in &files {
        for offset in 0..bytes.len() {
            let mut files = files.clone();
            files.get_mut(name).unwrap()[offset] ^= 0x40;
            if name == LOG_2 && offset >= bytes.len() - FRAME_HEADER {
                assert_eq!(salvage(&files).0, b"snapshotfirstotherthird", "only the seal is lost");
            } else {
                let damage = damage(&files);
                assert!(damage.path.ends_with(name) && damage.offset <= offset as u64);
                assert_eq!(salvage(&files).1.damage[0], damage);
            }
        }
    }
}

#[test]
fn a_newer_format_is_refused() {
    for name in [SNAPSHOT_2, LOG_2] {
        let mut files = closed_with_snapshot();
        files.get_mut(name).unwrap()[8..40].fill(2);
        let error = refusal(&files);
        assert!(matches!(error, StorageError::NewerFormat { path, .. } if path.ends_with(name)));
    }
}

#[test]
fn a_log_cut_anywhere_loads_its_whole_frames() {
    let files = files_after(write_three(Level::Written));
    for size in 40..files[LOG_1].len() {
        let cut = [(LOG_1.to_owned(), files[LOG_1][..size].to_vec())];
        let data = load(&SimulatedDisk::holding(cut)).unwrap();
        assert!(b"firstother".starts_with(&data) && data.len().is_multiple_of(5));
    }
}

#[test]
fn a_snapshot_cut_anywhere_is_damage() {
    let mut files = closed_with_snapshot();
    while files.get_mut(SNAPSHOT_2).unwrap().pop().is_some() {
        assert!(damage(&files).path.ends_with(SNAPSHOT_2));
        assert!(salvage(&files).0.ends_with(b"firstotherthird"));
    }
}

#[test]
fn a_missing_file_is_named() {
    for name in [SNAPSHOT_2, LOG_2] {
        let mut files = closed_with_snapshot();
        files.remove(name);
        assert!(damage(&files).path.ends_with(name));
    }
}

#[test]
fn a_torn_tail_does_not_hide_a_missing_log() {
    let mut files = files_after(|tape| {
        write_three(Level::Written)(tape);
        tape.storage.folder.create_log(3).unwrap();
    });
    spoil(&mut files, LOG_1, b"third");
    assert!(damage(&files).path.ends_with(LOG_2));
}

#[test]
fn a_file_under_another_name_is_damage() {
    let mut files = closed_with_snapshot();
    files.insert("0000000003.log".to_owned(), files[LOG_2].clone());
    assert_eq!(damage(&files).offset, 0);
}

#[test]
fn salvage_skips_a_bad_frame_of_a_snapshot() {
    let mut files = files_after(|tape| {
        tape.append(b"spoilt");
        tape.append(&[7; 100_000]);
        tape.storage.compact(tape).unwrap();
        tape.write(Level::Synced, b"end").unwrap();
    });
    spoil(&mut files, SNAPSHOT_2, b"spoilt");
    let (data, report) = salvage(&files);
    let lost = report.damage[0].length as usize - FRAME_HEADER;
    assert_eq!((report.damage.len(), data.len() + lost), (1, 100_009));
    assert!(data.ends_with(b"\x07end"));
}

#[test]
fn a_stored_copy_of_a_log_does_not_pass_for_frames() {
    let foreign = closed_with_snapshot().remove(LOG_2).unwrap();
    let mut files = files_after(|tape| {
        tape.write(Level::Written, &[b"outer", &foreign[..]].concat()).unwrap();
    });
    let offset = spoil(&mut files, LOG_1, b"outer");
    files.get_mut(LOG_1).unwrap()[offset as usize] = 0;
    assert_eq!(load(&SimulatedDisk::holding(files)).unwrap(), b"");
}

#[test]
fn files_that_are_not_ours_are_left_alone() {
    let mut files = closed_with_snapshot();
    files.extend(["1.log", "notes.tmp", "0000000001.log.bak"].map(|name| (name.into(), vec![1])));
    let disk = SimulatedDisk::holding(files.clone());
    load(&disk).unwrap();
    assert_eq!(disk.files(), files);
}
