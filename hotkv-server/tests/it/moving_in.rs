//! Taking over from Redis: its saved files and its settings.
//!
//! Real servers wrote the files in `tests/data`, and the text beside each is what they held.

use std::fs;
use std::path::{Path, PathBuf};

use hotkv_core::Db;
use tempfile::TempDir;

use crate::support::{Process, contents, refusal};

const SAMPLES: [&str; 3] = ["redis-7.2", "redis-8.8", "valkey-9.1"];

fn data_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// A folder as Redis leaves it.
fn folder_with(sample: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::copy(data_file(&format!("{sample}.rdb")), folder.path().join("dump.rdb")).unwrap();
    folder
}

fn serve(folder: &TempDir, arguments: &[&str]) -> Process {
    Process::hotkv(&[arguments, &["--dir", folder.path().to_str().unwrap()]].concat())
}

fn import(folder: &TempDir) -> Process {
    serve(folder, &["--import", folder.path().join("dump.rdb").to_str().unwrap()])
}

#[test]
fn saved_files_come_over_whole_and_stay() {
    for sample in SAMPLES {
        let expected = fs::read_to_string(data_file(&format!("{sample}.txt"))).unwrap();
        let folder = folder_with(sample);
        assert_eq!(contents(import(&folder).client()), expected);
        assert_eq!(contents(serve(&folder, &[]).client()), expected);
    }
}

#[test]
fn work_goes_on_where_redis_left_it() {
    let folder = folder_with("redis-8.8");
    let server = import(&folder);
    let mut client = server.client();
    assert_eq!(client.run("LPOP jobs"), r#""resize:img-881""#);
    assert_eq!(client.run("XADD once IDMP producer first * job b"), r#""32503680000000-1""#);
    let claimed = client.run("XREADGROUP GROUP workers bob CLAIM 0 STREAMS released >");
    let claimed = claimed.items()[0].items()[1].items().iter().map(|it| it.items()[0].text());
    assert_eq!(Vec::from_iter(claimed), ["3-0", "1-0", "2-0"]);
    drop(server);
    assert_eq!(serve(&folder, &[]).client().run("FCALL depth 1 jobs"), ":16");
}

#[test]
fn functions_may_use_valkeys_name_for_the_server() {
    let file = data_file("valkey-9.1.rdb");
    let server = Process::hotkv(&["--in-memory", "--import", file.to_str().unwrap()]);
    assert_eq!(server.client().run("FCALL size 1 jobs"), ":17");
    assert!(!server.folder().join("hotkv-data").exists());
}

#[test]
fn existing_data_is_never_overwritten() {
    let folder = folder_with("redis-7.2");
    let data = folder.path().join("hotkv-data");
    Db::open(&data).unwrap().rpush("mine", ["job"]).unwrap();
    let message = refusal(folder.path(), &["--import", "dump.rdb"]);
    assert!(message.contains("already holds a database"), "{message}");
    assert_eq!(serve(&folder, &[]).client().run("KEYS *"), r#"["mine"]"#);
}

#[test]
fn a_refused_file_leaves_nothing_behind() {
    let folder = folder_with("redis-7.2");
    let whole = fs::read(folder.path().join("dump.rdb")).unwrap();
    let unchecked = [&whole[..whole.len() - 8], &[0; 8]].concat();
    let mut bad_function = unchecked.clone();
    let name = bad_function.windows(10).position(|it| it == b"name=queue").unwrap();
    bad_function[name + 11] = b'?';
    for (file, arguments, complaint) in [
        (&whole[..whole.len() - 1], &[][..], "the file is damaged: it ends too early"),
        (&whole, &["--databases", "4"], r#"of database 15: "databases" is set to only 4"#),
        (&whole, &["--replicaof", "127.0.0.1", "1"], "a replica gets its data from its primary"),
        (&bad_function, &[], r##"in a function library: "#!lua name=queue""##),
        (b"*2\r\n$6\r\nSELECT\r\n", &[], "it is not an RDB file"),
    ] {
        fs::write(folder.path().join("bad.rdb"), file).unwrap();
        let message = refusal(folder.path(), &[&["--import", "bad.rdb"], arguments].concat());
        assert!(
            message.contains("cannot import bad.rdb") && message.contains(complaint),
            "{message}"
        );
        assert!(!folder.path().join("hotkv-data").exists());
    }
}

#[test]
fn every_cut_and_every_changed_byte_is_noticed() {
    let whole = fs::read(data_file("redis-8.8.rdb")).unwrap();
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1 << (at % 8);
        for file in [&whole[..at], &changed] {
            assert!(Db::builder().import(file).is_err(), "at {at}");
        }
    }
}

#[test]
fn the_server_does_not_start_empty_beside_redis_data() {
    for (name, arguments) in [
        ("dump.rdb", &[][..]),
        ("appendonlydir", &[]),
        ("appendonly.aof", &[]),
        ("queues.rdb", &["--dbfilename", "queues.rdb"]),
    ] {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(name), "").unwrap();
        let message = refusal(folder.path(), arguments);
        assert!(message.contains(name) && message.contains("--import"), "{message}");
        let log = serve(&folder, &[arguments, &["--in-memory"]].concat()).log();
        assert!(log.contains(&format!("{name} is Redis's data, and is not loaded")), "{log}");
    }
}

#[test]
fn a_log_that_is_newer_than_the_file_is_pointed_out() {
    let folder = folder_with("redis-7.2");
    let log = folder.path().join("appendonlydir");
    fs::create_dir(&log).unwrap();
    let later = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 33);
    fs::File::create(log.join("appendonly.aof.1.incr.aof")).unwrap().set_modified(later).unwrap();
    assert!(import(&folder).log().contains("the file may lack later writes"));
}

#[test]
fn stock_settings_start_a_server_that_keeps_its_data() {
    let (folder, settings) = (TempDir::new().unwrap(), data_file("stock.conf"));
    let start = || serve(&folder, &[settings.to_str().unwrap()]);
    let server = start();
    assert_eq!(server.client().run("RPUSH jobs a"), ":1");
    let log = server.log();
    let [notice] = Vec::from_iter(log.lines().filter(|line| line.contains("no meaning")))[..]
    else {
        panic!("there should be one notice in:\n{log}");
    };
    for name in ["daemonize", "list-compress-depth", "array-slice-size", "rdb-version-check"] {
        assert!(notice.contains(name), "{notice}");
    }
    assert!(!notice.contains("appendfsync,") && !notice.contains("protected-mode"), "{notice}");
    drop(server);
    assert_eq!(start().client().run("LLEN jobs"), ":1");
}
