//! Files in Redis's format, made up here for the cases that a real server does not write.

use std::fs;

use hotkv_core::{Db, Error, StorageError};

/// A file with these items and no checksum.
fn file(items: &[u8]) -> Vec<u8> {
    [b"REDIS0014", items, b"\xff", &[0; 8]].concat()
}

const ONE_KEY: &[u8] = b"\x00\x01k\x01v";
const FILE_HEADER: u64 = 40;

#[test]
fn a_flaw_is_reported_with_its_key() {
    for (items, complaint) in [
        (
            &b"\x00\x01k\x01v\x00\x01k\x01w"[..],
            "\"k\" of database 0: the file is damaged: a key occ",
        ),
        (
            b"\xfe\x03\x02\x01\n\x02\x01a\x01a",
            "\"\\n\" of database 3: the file is damaged: a member",
        ),
        (b"\x05\x01z\x01\x01a\0\0\0\0\0\0\xf8\x7f", "a score is not a number"),
        (b"\x00\x01k\x81\xff\xff\xff\xff\xff\xff\xff\xff", "and the limit is 536870912"),
        (b"\x00\x01k\x80\x1f\xff\xff\xff", "it ends too early"),
        (b"\x00\x01k\xc3\x02\x80\x1f\xff\xff\xff\x00a", "a compressed string cannot be expanded"),
        (b"\x12\x01l\x81\xff\xff\xff\xff\xff\xff\xff\xff", "unknown encoding"),
        (b"\x14\x01s\x09\x09\0\0\0\x01\0\x01\x02\xff", "a listpack is malformed"),
        (b"\x0b\x01s\x0a\x02\0\0\0\x02\0\0\0\x01\0", "a set of integers is malformed"),
        (b"\xf3\x01four\x02\x07\x00\x00\x01k\x01v", "\"k\" of database 0: a module has attached"),
        (b"\x63\x01k", "its type, number 99, is unknown"),
        (b"\xff\0\0\0\0\0\0\0\0", "it goes on after its end"),
    ] {
        let error = Db::builder().import(&file(items)[..]).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn other_versions_are_refused_by_name() {
    for (header, complaint) in [
        ("REDIS0009", "version 9 is older"),
        ("REDIS0015", "version 15 is newer"),
        ("VALKEY081", "version 81 is newer"),
    ] {
        let error = Db::builder().import(header.as_bytes()).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn expired_keys_and_the_state_of_modules_are_left_out_and_reported() {
    let expired = b"\xfc\x01\0\0\0\0\0\0\0\x00\x03old\x01v";
    let module = b"\xf7\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x02\x01\x05\x01x\x04eightbyt\x00";
    let import =
        Db::builder().import(&file(&[&expired[..], module, ONE_KEY].concat())[..]).unwrap();
    let summary = import.summary();
    assert_eq!((summary.keys, summary.expired_keys), (1, 1));
    assert_eq!(summary.modules, ["ReJSON-RL"]);
    assert_eq!(import.in_memory().exists(["k", "old"]), Ok(1));
}

#[test]
fn an_import_takes_only_an_unused_folder() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = &temporary.path().join("data");
    let import = || Db::builder().import(&file(ONE_KEY)[..]).unwrap().open(folder);
    assert_eq!(Db::exists_in(folder), Ok(false));
    drop(import().unwrap());

    // What a crash leaves while the snapshot is being written.
    let snapshot = folder.join("0000000002.snapshot");
    fs::rename(&snapshot, snapshot.with_added_extension("tmp")).unwrap();
    let log = fs::File::options().write(true).open(folder.join("0000000002.log")).unwrap();
    log.set_len(FILE_HEADER).unwrap();
    assert_eq!(Db::exists_in(folder), Ok(false));
    assert!(Db::open(folder).is_err());

    import().unwrap().rpush("jobs", ["a"]).unwrap();
    let refusal = StorageError::NotEmpty { path: folder.clone() };
    assert_eq!(import().err(), Some(Error::Storage(refusal.into())));
    assert_eq!(Db::open(folder).unwrap().exists(["k", "jobs"]), Ok(2));
}
