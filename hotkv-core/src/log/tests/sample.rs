//! The data folder in `tests/data/format-1`, which every later release must still read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::effect::Effect;
use crate::log::SyncMode;
use crate::log::disk::simulated::SimulatedDisk;
use crate::log::harness::workload::{ONCE, STEPS, Worker};
use crate::log::harness::{SAMPLE, clock, dump, folder, open, open_altered_folder, options};
use crate::log::recovery::{self, OnDamage};

const REWRITE: &str = "HOTKV_REWRITE_SAMPLE";
/// How the kinds of each enum that is nested in an effect begin. The last is a change to a group.
const FAMILIES: [&[u8]; 8] = [&[], &[7], &[8], &[9], &[10], &[11], &[12], &[11, 7, 0]];

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// The workload in a snapshot, and once more in the log.
fn rewrite() {
    let (disk, mut worker) = (SimulatedDisk::default(), Worker::new());
    let db = open(&disk, SyncMode::Never, &worker.clock).unwrap();
    let mut work = || {
        STEPS.iter().for_each(|&step| _ = worker.take(step, &db.as_any(), &db.unsynced()));
    };
    work();
    db.compact().unwrap();
    db.rename("events", "older events").unwrap();
    work();
    fs::write(data("format-1.txt"), dump(&db).unwrap()).unwrap();
    db.close().unwrap();
    for (name, bytes) in disk.files() {
        fs::write(data("format-1").join(name), bytes).unwrap();
    }
}

#[test]
fn it_opens_and_holds_what_was_written() {
    if std::env::var_os(REWRITE).is_some() {
        rewrite();
    }
    let copy = tempfile::tempdir().unwrap();
    for (name, _) in SAMPLE {
        fs::copy(data("format-1").join(name), copy.path().join(name)).unwrap();
    }
    let db = options(&clock()).open(&copy).unwrap();
    assert_eq!(dump(&db).unwrap(), fs::read_to_string(data("format-1.txt")).unwrap());
    assert_eq!(db.log_status().unwrap().torn_bytes, 0);
    for stream in ["older events", "events"] {
        let length = db.xlen(stream);
        db.xadd_with(stream, [("order", "17")], ONCE).unwrap();
        assert_eq!(db.xlen(stream), length, "{stream} remembers its token");
    }
}

#[test]
fn it_holds_every_kind_of_effect() {
    let mut kinds = BTreeSet::new();
    let disk = SimulatedDisk::holding(SAMPLE.map(|(name, bytes)| (name.into(), bytes.into())));
    let note_kinds = &mut |mut records: &[u8]| {
        while !records.is_empty() {
            kinds.extend([records[..1].to_vec(), records.iter().take(2).copied().collect()]);
            if let [11, 7, name_length, rest @ ..] = records {
                kinds.insert(vec![11, 7, 0, rest[usize::from(*name_length)]]);
            }
            records = postcard::take_from_bytes::<Effect>(records).unwrap().1;
        }
        Ok(())
    };
    recovery::read(&folder(&disk), OnDamage::Stop, note_kinds).unwrap();

    let exists = |kind: &Vec<u8>| {
        postcard::from_bytes::<Effect>(kind).err() != Some(postcard::Error::SerdeDeCustom)
    };
    let all_of = |family: &'static [u8]| (0..).map(move |tag| [family, &[tag]].concat());
    let all = FAMILIES.into_iter().flat_map(|family| all_of(family).take_while(exists));
    let missing: Vec<_> = all.filter(|kind| !kinds.contains(kind)).collect();
    assert!(missing.is_empty(), "add steps that write {missing:?}, and run with {REWRITE}=1");
}

#[test]
fn random_edits_never_make_the_reader_panic() {
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..200 {
        let mut input = Vec::new();
        for _ in 0..random.u8(1..4) {
            input.extend([random.choice(*b"rmsatwdn").unwrap(), random.u8(..), random.u8(..)]);
            input.extend((0..random.u8(..10)).map(|_| random.u8(..13)).chain(*b"|"));
        }
        open_altered_folder(&input);
    }
}
