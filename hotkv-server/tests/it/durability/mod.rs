//! The server with its data on disk.

mod kills;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod messages;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod syncs;

use std::fs;
use std::path::Path;
use std::process::Command;

use hotkv_core::Db;
use tempfile::tempdir;

use crate::metrics;
use crate::support::{Backlog, Client, Process, Value, eventually, free_port};

fn serve(dir: &Path, arguments: &[&str]) -> Process {
    Process::hotkv(&[&["--dir", dir.to_str().unwrap()], arguments].concat())
}

/// Runs the program to its end. Returns whether it succeeded, and all that it printed.
fn run(dir: &Path, arguments: &[&str]) -> (bool, String) {
    let output = Command::new(Process::HOTKV).current_dir(dir).args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Tries to serve, where that is expected to fail.
fn refusal(dir: &Path) -> String {
    let (succeeded, text) = run(dir, &["--port", "0", "--unixsocket", "hotkv.sock"]);
    assert!(!succeeded);
    text
}

fn jobs(client: &mut Client) -> Vec<String> {
    client.run("LRANGE jobs 0 -1").items().iter().map(|job| job.text()).collect()
}

#[test]
fn the_default_is_durable_and_so_is_appendonly_no() {
    let mut first = Process::hotkv(&[]);
    let mut client = first.client();
    assert_eq!(client.run("CONFIG GET appendfsync").items()[1].text(), "always");
    client.run("RPUSH jobs kept");
    assert_eq!(client.info("aof_unsynced_bytes"), "0");
    assert!(refusal(first.folder()).contains("hotkv-data is in use"));
    first.signal("KILL");
    first.exit_status();

    let second = serve(first.folder(), &["--appendonly", "no"]);
    assert!(second.log().contains("the log stays on"));
    assert_eq!(jobs(&mut second.client()), ["kept"]);
}

#[test]
fn a_server_in_memory_leaves_no_files() {
    for arguments in [&["--in-memory"][..], &["--appendonly", "no", "--save", ""]] {
        let dir = tempdir().unwrap();
        let server = serve(dir.path(), arguments);
        let mut client = server.client();
        client.run("RPUSH jobs gone");
        assert_eq!(client.info("aof_enabled"), "0");
        assert_eq!(client.run("BGREWRITEAOF").text(), "ERR the database keeps nothing on disk");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    }
}

#[test]
fn the_sync_mode_can_change_while_it_runs() {
    let server = Process::hotkv(&[]);
    let mut client = server.client();
    client.run("CONFIG SET appendfsync no");
    client.run("RPUSH jobs a");
    assert_eq!(client.info("aof_buffer_length"), "0");
    assert_eq!(client.run("WAITAOF 0 0 0").to_string(), "[:0, :0]");
    assert_eq!(server.client().run("WAITAOF 0 0 0").to_string(), "[:1, :0]", "it wrote nothing");
    assert_eq!(client.run("WAITAOF 1 1 0").to_string(), "[:1, :0]");
    assert_eq!(client.info("aof_unsynced_bytes"), "0");
}

#[test]
fn bgrewriteaof_shrinks_the_folder() {
    let server = Process::hotkv(&["--auto-aof-rewrite-percentage", "0"]);
    let mut client = server.client();
    client.call(&["SET", "garbage", &"x".repeat(5 << 20)]);
    client.run("DEL garbage");
    assert!(client.info("aof_current_size").parse::<u64>().unwrap() > 5 << 20);
    assert_eq!(client.run("BGREWRITEAOF").text(), "Background append only file rewriting started");
    eventually("it has compacted", || client.info("aof_rewrite_in_progress") == "0");
    assert_eq!(client.info("aof_last_bgrewrite_status"), "ok");
    assert!(client.info("aof_current_size").parse::<u64>().unwrap() < 1000);
}

#[test]
fn save_and_bgsave_write_a_folder_that_can_be_opened() {
    let server = Process::hotkv(&["--backup-dir", "copy"]);
    let mut client = server.client();
    let saved = || Db::open(server.folder().join("copy")).unwrap();
    let started = client.run("LASTSAVE").integer();
    client.run("RPUSH jobs a");
    assert_eq!(client.run("SAVE").text(), "OK");
    assert_eq!(saved().llen("jobs"), Ok(1));

    client.run("RPUSH jobs b");
    assert_eq!(client.run("BGSAVE SCHEDULE").text(), "Background saving started");
    eventually("it has saved", || client.info("rdb_bgsave_in_progress") == "0");
    assert_eq!(client.info("rdb_saves"), "2");
    assert!(client.run("LASTSAVE").integer() >= started);
    assert_eq!(saved().rpush("jobs", ["written to the copy"]), Ok(3));

    assert!(client.run("SAVE").text().contains("not an untouched backup"));
    assert_eq!(client.info("rdb_last_bgsave_status"), "err");
    assert!(client.run("CONFIG SET backup-dir elsewhere").text().contains("immutable"));
}

#[test]
fn damage_stops_the_start_until_it_is_repaired() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    assert!(run(dir, &["check", "."]).1.contains("holds no hotkv data"));
    let db = Db::open(dir.join("hotkv-data")).unwrap();
    for job in ["before", "after"] {
        db.rpush("jobs", [job]).unwrap();
    }
    drop(db);
    assert!(matches!(run(dir, &["check", "hotkv-data"]), (true, text) if text.contains("Intact")));

    let log = dir.join("hotkv-data/0000000001.log");
    let mut bytes = fs::read(&log).unwrap();
    let offset = bytes.windows(5).position(|window| window == b"after").unwrap();
    bytes[offset] = b'A';
    fs::write(&log, &bytes).unwrap();
    let place = "0000000001.log is damaged at offset ";
    assert!(refusal(dir).contains(place));
    assert!(matches!(run(dir, &["check", "."]), (false, text) if text.contains(place)));
    assert_eq!(fs::read(&log).unwrap(), bytes);

    let (succeeded, text) = run(dir, &["check", "--repair", "."]);
    assert!(succeeded && text.contains("bytes lost") && text.contains("before-repair"), "{text}");
    assert_eq!(jobs(&mut serve(dir, &[]).client()), ["before"]);
}

/// A limit on the size of files makes writes fail as a full disk does.
#[test]
fn a_full_disk_is_an_error_and_the_server_lives() {
    let dir = tempdir().unwrap();
    let script = r#"trap "" XFSZ; ulimit -f 200; exec "$0" "$@""#;
    let path = dir.path().to_str().unwrap();
    let port = free_port();
    let flags = ["--dir", path, "--metrics-port", &port.to_string()];
    let server = Process::launch("sh", &[&["-c", script, Process::HOTKV][..], &flags].concat());
    let mut client = server.client();
    assert_eq!(metrics::get(port, "/health").0, 200);
    let job = "x".repeat(3000);
    let mut acknowledged = 0;
    let failure = loop {
        match client.call(&["RPUSH", "jobs", &job]) {
            Value::Integer(length) => acknowledged = length,
            other => break other.text(),
        }
    };
    assert!(acknowledged > 0 && failure.starts_with("IOERR outcome unknown"), "{failure}");
    let refusal = client.run("RPUSH jobs more").text();
    assert!(refusal.starts_with("MISCONF") && refusal.contains("too large"), "{refusal}");
    assert!(client.run("LLEN jobs").text().starts_with("IOERR"));
    assert!(client.run("WAITAOF 1 0 0").text().starts_with("IOERR"));
    assert_eq!(client.run("PING").text(), "PONG");
    assert!(client.run("INFO persistence").text().contains("aof_last_write_status:err"));
    assert_eq!(metrics::get(port, "/health").0, 503);
    assert_eq!(metrics::sample(port, "log_failed"), Some(1.0));
    assert!(metrics::sample(port, "sync_seconds_count") >= Some(acknowledged as f64));
    drop(server);

    let server = serve(dir.path(), &[]);
    assert!(server.log().contains("dropped a torn tail"));
    assert_eq!(server.client().run("LLEN jobs").integer(), acknowledged);
}

#[test]
fn leases_moves_and_claims_outlive_a_kill() {
    let mut first = Process::hotkv(&[]);
    let backlog = Backlog::build(&mut first.client());
    first.signal("KILL");
    first.exit_status();
    backlog.resume(&mut serve(first.folder(), &[]).client());
}
