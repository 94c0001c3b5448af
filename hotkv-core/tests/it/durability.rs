//! A database in a real folder: reopening, locking, compaction, backups and repair.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use hotkv_core::{Bytes, Db, End, Error, StorageError, SyncMode, Timeout};
use tempfile::tempdir;

use crate::support::{eventually, list};

fn jobs(db: &Db) -> Vec<Bytes> {
    list(db, "jobs")
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    files
}

fn size(folder: &Path) -> u64 {
    files(folder).iter().filter_map(|file| fs::metadata(file).ok()).map(|it| it.len()).sum()
}

fn storage_error<T: std::fmt::Debug>(result: hotkv_core::Result<T>) -> StorageError {
    match result {
        Err(Error::Storage(error)) => *error,
        other => panic!("{other:?}"),
    }
}

/// Changes the first byte of `text` in the file.
fn spoil(file: &Path, text: &str) {
    let mut bytes = fs::read(file).unwrap();
    let offset = bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
    bytes[offset] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[test]
fn every_mode_keeps_its_data_over_a_close() {
    let folder = tempdir().unwrap();
    for (round, mode) in
        [SyncMode::Always, SyncMode::EverySecond, SyncMode::Never].iter().enumerate()
    {
        let db = Db::builder().sync_mode(*mode).open(&folder).unwrap();
        assert_eq!(db.rpush("jobs", ["synced"]), Ok(2 * round + 1));
        db.unsynced().rpush("jobs", ["never synced"]).unwrap();
    }
    assert_eq!(jobs(&Db::open(&folder).unwrap()).len(), 6);
}

/// Replaying the pop before the push used to delete a list of one element, and its expiry with it.
#[test]
fn a_list_moved_onto_itself_comes_back_with_its_order_and_expiry() {
    let ends = [End::Left, End::Right];
    for (from, to) in ends.into_iter().flat_map(|from| ends.map(|to| (from, to))) {
        let folder = tempdir().unwrap();
        let db = Db::open(&folder).unwrap();
        db.rpush("one", ["a"]).unwrap();
        db.rpush("three", ["a", "b", "c"]).unwrap();
        for key in ["one", "three"] {
            db.expire(key, Duration::from_secs(3600)).unwrap();
            db.lmove(key, key, from, to).unwrap();
        }
        let state = |db: Db| ["one", "three"].map(|key| (list(&db, key), db.pexpiretime(key)));
        let before = state(db);
        assert_eq!(state(Db::open(&folder).unwrap()), before, "{from:?} to {to:?}");
    }
}

#[test]
fn closing_puts_back_a_served_pop_that_nobody_collected() {
    let folder = tempdir().unwrap();
    let db = Db::open(&folder).unwrap();
    let mut wait = db.blpop(["jobs"], Timeout::Never);
    assert!(wait.try_take().is_none());
    db.rpush("jobs", ["first", "second"]).unwrap();
    drop(db);
    assert_eq!(jobs(&Db::open(&folder).unwrap()), ["first", "second"]);
    assert_eq!(wait.wait(), Err(Error::Closed));
}

#[test]
fn a_folder_has_one_opener_at_a_time() {
    let folder = tempdir().unwrap();
    let db = Db::open(&folder).unwrap();
    let in_use = StorageError::InUse { path: folder.path().to_owned() };
    assert_eq!(storage_error(Db::open(&folder)), in_use);
    assert_eq!(storage_error(Db::repair(&folder)), in_use);
    assert_eq!(storage_error(db.backup(&folder)), in_use);
    db.close().unwrap();
    assert_eq!(db.compact(), Err(Error::Closed));
    Db::open(&folder).unwrap();
}

#[test]
fn files_are_private_to_their_owner() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join("new/data");
    Db::open(&folder).unwrap().compact().unwrap();
    for path in files(&folder).iter().chain([&folder]) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn too_few_databases_is_not_mistaken_for_damage() {
    let folder = tempdir().unwrap();
    let db = Db::builder().databases(100).open(&folder).unwrap();
    db.select(99).unwrap().rpush("jobs", ["far away"]).unwrap();
    drop(db);
    assert!(matches!(Db::open(&folder), Err(Error::InvalidArgument(_))));
    let report = Db::repair(&folder).unwrap();
    assert_eq!((report.is_intact(), report.keys), (true, 1));
}

#[test]
fn disk_use_follows_a_backlog_down() {
    let folder = tempdir().unwrap();
    let db = Db::builder().sync_mode(SyncMode::Never).open(&folder).unwrap();
    for _ in 0..100 {
        db.rpush("jobs", [vec![7; 100_000]]).unwrap();
    }
    assert!(size(folder.path()) > 10_000_000);
    assert_eq!(db.log_status().unwrap().compactions, 0, "nothing is garbage yet");
    while db.lpop("jobs").unwrap().is_some() {}
    eventually(|| size(folder.path()) < 5_000_000);
}

#[test]
fn compactions_and_backups_are_consistent_while_work_goes_on() {
    let (folder, copy) = (tempdir().unwrap(), tempdir().unwrap());
    let db = Db::builder().sync_mode(SyncMode::Never).open(&folder).unwrap();
    let assert_consistent = |db: &Db| {
        let all = jobs(db);
        assert!(all.iter().enumerate().all(|(index, job)| *job == index.to_string()));
        assert_eq!(list(db, "twins"), all);
        all.len()
    };
    let mut pushed = 0;
    thread::scope(|scope| {
        let upkeep = scope.spawn(|| {
            for _ in 0..5 {
                db.compact().unwrap();
                let before = db.llen("jobs").unwrap();
                db.backup(&copy).unwrap();
                assert!(assert_consistent(&Db::open(&copy).unwrap()) >= before);
            }
        });
        while !upkeep.is_finished() && pushed < 20_000 {
            let keys = ["jobs", "twins"];
            db.atomically(keys, |tx| keys.map(|key| tx.rpush(key, [pushed.to_string()]).unwrap()))
                .unwrap();
            pushed += 1;
        }
    });
    drop(db);
    assert_eq!(files(folder.path()).len(), 2);
    assert_eq!(assert_consistent(&Db::open(&folder).unwrap()), pushed);
}

#[test]
fn a_backup_never_overwrites_a_database() {
    let (other, restored) = (tempdir().unwrap(), tempdir().unwrap());
    let db = Db::in_memory();
    db.rpush("jobs", ["copied"]).unwrap();
    db.backup(&restored).unwrap();
    for folder in [&other, &restored] {
        Db::open(folder).unwrap().rpush("jobs", ["precious"]).unwrap();
        for _ in 0..2 {
            assert!(matches!(storage_error(db.backup(folder)), StorageError::NotABackup { .. }));
            Db::open(folder).unwrap().compact().unwrap();
        }
    }
    assert_eq!(jobs(&Db::open(&restored).unwrap()), ["copied", "precious"]);
}

#[test]
fn a_repair_keeps_the_originals_and_the_writes_before_the_damage() {
    let folder = tempdir().unwrap();
    let db = Db::open(&folder).unwrap();
    for job in ["before", "spoilt", "after"] {
        db.rpush("jobs", [job]).unwrap();
    }
    drop(db);
    let log = files(folder.path()).remove(0);
    spoil(&log, "spoilt");
    let original = fs::read(&log).unwrap();

    let StorageError::Damaged(damage) = storage_error(Db::open(&folder)) else { panic!() };
    assert_eq!(damage.path, log);
    assert_eq!(Db::check(&folder).unwrap().damage, [damage]);
    assert_eq!(files(folder.path()), std::slice::from_ref(&log));

    let kept = Db::repair(&folder).unwrap().originals.unwrap();
    assert_eq!(fs::read(kept.join(log.file_name().unwrap())).unwrap(), original);
    assert!(Db::check(&folder).unwrap().is_intact());
    assert_eq!(jobs(&Db::open(&folder).unwrap()), ["before"]);
}

#[test]
fn a_torn_tail_is_dropped_and_reported() {
    let folder = tempdir().unwrap();
    Db::open(&folder).unwrap().rpush("jobs", ["whole"]).unwrap();
    let log = files(folder.path()).remove(0);
    fs::write(&log, [fs::read(&log).unwrap(), b"torn".to_vec()].concat()).unwrap();
    for torn_bytes in [4, 0] {
        let db = Db::open(&folder).unwrap();
        assert_eq!((db.log_status().unwrap().torn_bytes, jobs(&db).len()), (torn_bytes, 1));
    }
}

#[test]
fn a_database_in_memory_confirms_nothing() {
    let db = Db::in_memory();
    assert_eq!(db.wait_aof(true, 0, Timeout::Never).wait(), Err(Error::NotDurable));
    assert_eq!(db.wait_aof(false, 1, Timeout::Never).wait(), Ok(Default::default()));
    assert_eq!((db.compact(), db.log_status()), (Err(Error::NotDurable), None));
}
