//! The reader of Redis's files. What it accepts must survive being stored and loaded.

#![no_main]

use hotkv_core::rdb::parse_libraries;
use hotkv_core::{Db, ManualClock};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = parse_libraries(input);
    // Zeros in place of the checksum turn it off, which lets changed files through.
    let file = [&input[..input.len().saturating_sub(8)], &[0; 8]].concat();
    let builder = Db::builder().clock(ManualClock::new());
    let Ok(import) = builder.clone().import(&file[..]) else { return };
    let keys = import.summary().keys;
    let folder = tempfile::tempdir().unwrap();
    drop(import.open(&folder).unwrap());

    let db = builder.open(&folder).unwrap();
    let sizes = (0..16).map(|index| db.select(index).unwrap().dbsize().unwrap() as u64);
    assert_eq!(sizes.sum::<u64>(), keys);
});
