//! Has real servers save files, and checks that hotkv imports the same data from them.
//!
//! `.ci/import` installs the servers and runs this target; plain `cargo test` leaves it out.
//! `REDIS_7_2`, `REDIS_8_8` and `VALKEY_9_1` name the programs. With `HOTKV_REWRITE_SAMPLES=1` it
//! also writes the small files in `tests/data` anew.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod data;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::{env, fs};

use data::run_all;
use support::{Client, Process, contents, refusal};

#[test]
fn redis_7_2() {
    compare("REDIS_7_2", "redis-7.2", |_| {});
}

#[test]
fn redis_8_8() {
    compare("REDIS_8_8", "redis-8.8", |client| {
        data::hashes_that_had_expiries(client);
        data::stream_additions(client);
    });
}

#[test]
fn valkey_9_1() {
    compare("VALKEY_9_1", "valkey-9.1", |client| {
        data::hashes_that_had_expiries(client);
        let source = "#!lua name=valkey\n\
                      server.register_function('size', function(keys) return server.call('LLEN', keys[1]) end)";
        assert_eq!(client.call(&["FUNCTION", "LOAD", source]).text(), "valkey");
    });
}

#[test]
fn what_hotkv_cannot_hold_is_refused_by_key() {
    let packed = "HSET odd f v\nHEXPIRE odd 1000 FIELDS 1 f";
    let unpacked = &format!("CONFIG SET hash-max-listpack-entries 0\n{packed}");
    for (variable, commands, reason) in [
        ("REDIS_8_8", "ARSET odd 0 v", "hotkv has no arrays"),
        ("REDIS_8_8", "VADD odd VALUES 2 1 1 e", "hotkv lacks the module type vectorset"),
        ("REDIS_8_8", packed, "a field has an expiry"),
        ("REDIS_8_8", unpacked, "a field has an expiry"),
        ("VALKEY_9_1", packed, "a field has an expiry"),
    ] {
        let peer = start(variable, &[]);
        run_all(&mut peer.client(), &format!("SET plain 1\nSELECT 2\n{commands}"));
        let message = refusal(peer.folder(), &["--import", save(&peer).to_str().unwrap()]);
        assert!(message.contains(&format!("key \"odd\" of database 2: {reason}")), "{message}");
    }
}

#[test]
fn the_base_of_an_append_only_log_is_refused() {
    let peer = start("REDIS_7_2", &["--appendonly", "yes"]);
    let message = refusal(peer.folder(), &["--import", "appendonlydir/appendonly.aof.1.base.rdb"]);
    assert!(message.contains("lacks the later writes"), "{message}");
}

fn compare(variable: &str, sample_name: &str, add_particulars: fn(&mut Client)) {
    let peer = start(variable, &[]);
    data::small(&mut peer.client());
    add_particulars(&mut peer.client());
    let (file, expected) = save_and_compare(&peer);
    if env::var_os("HOTKV_REWRITE_SAMPLES").is_some() {
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data");
        fs::copy(file, samples.join(format!("{sample_name}.rdb"))).unwrap();
        fs::write(samples.join(format!("{sample_name}.txt")), expected).unwrap();
    }

    // Each of these changes what goes into the file.
    for settings in [
        "--maxmemory-policy allkeys-lru --list-compress-depth 1 --list-max-listpack-size -5",
        "--maxmemory-policy allkeys-lfu --rdbcompression no --rdbchecksum no",
    ] {
        let peer = start(variable, &Vec::from_iter(settings.split(' ')));
        data::large(&mut peer.client());
        save_and_compare(&peer);
    }
}

fn start(variable: &str, settings: &[&str]) -> Process {
    let program = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    Process::launch(
        program,
        &[&["--save", "", "--enable-debug-command", "local"], settings].concat(),
    )
}

fn save(peer: &Process) -> PathBuf {
    assert_eq!(peer.client().run("SAVE"), "+OK");
    peer.folder().join("dump.rdb")
}

/// Compares both what the import serves and what it has stored.
fn save_and_compare(peer: &Process) -> (PathBuf, String) {
    let file = save(peer);
    let expected = contents(peer.client());
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["--dir", folder.path().to_str().unwrap(), "--import", file.to_str().unwrap()];
    for arguments in [&arguments[..], &arguments[..2]] {
        let found = contents(Process::hotkv(arguments).client());
        for (found, expected) in found.lines().zip(expected.lines()) {
            assert!(found == expected, "\nhotkv: {found:.3000}\npeer:  {expected:.3000}");
        }
        assert_eq!(found.lines().count(), expected.lines().count());
    }
    (file, expected)
}
