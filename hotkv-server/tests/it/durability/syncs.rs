//! No reply comes ahead of its sync. `slow_disk.c` holds up the real server's `fdatasync`.

use std::fs;
use std::process::Command;
use std::thread;
use std::time::Duration;

use tempfile::tempdir;

use crate::support::{Client, Process, eventually};

/// A server whose next sync does not end until the test lets it.
pub(super) struct Held(pub(super) Process);

impl Held {
    fn start(mode: &str) -> Self {
        let server = Self::unheld(&["--appendfsync", mode]);
        server.hold();
        server
    }

    /// Its syncs end as usual until [`Self::hold`].
    pub(super) fn unheld(arguments: &[&str]) -> Self {
        let build = tempdir().unwrap();
        let library = build.path().join("slow_disk.so");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/durability/slow_disk.c");
        let cc = Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&library).status();
        assert!(cc.unwrap().success());
        let preload = format!("LD_PRELOAD={}", library.display());
        Self(Process::launch("env", &[&[&preload, Process::HOTKV], arguments].concat()))
    }

    pub(super) fn hold(&self) {
        fs::write(self.0.folder().join("hold"), "").unwrap();
    }

    pub(super) fn send(&self, lines: &[&str]) -> Client {
        let mut client = self.0.client();
        lines.iter().for_each(|line| client.send(line));
        client
    }

    pub(super) fn await_sync(&self) {
        eventually("a sync has begun", || self.0.folder().join("held").exists());
    }

    /// Checks that the server works, and yet has nothing to say to these clients.
    pub(super) fn assert_silent<'a>(&self, clients: impl IntoIterator<Item = &'a mut Client>) {
        assert_eq!(self.0.client().run("PING").text(), "PONG");
        thread::sleep(Duration::from_millis(200));
        for (index, client) in clients.into_iter().enumerate() {
            assert!(!client.has_input(), "client {index} has a reply ahead of the sync");
        }
    }

    pub(super) fn release(&self) {
        fs::remove_file(self.0.folder().join("hold")).unwrap();
    }

    pub(super) fn fail(&self) {
        fs::write(self.0.folder().join("fail"), "").unwrap();
        self.release();
    }
}

#[test]
fn in_always_mode_writers_readers_and_served_workers_all_wait() {
    let server = Held::start("always");
    let mut worker = server.send(&["BLPOP jobs 0"]);
    server.0.client().await_blocked(1);
    let mut producer = server.send(&["RPUSH jobs a b c"]);
    server.await_sync();
    let mut reader = server.send(&["LINDEX jobs -1"]);
    let mut mover = server.send(&["BLMOVE jobs taken LEFT RIGHT 0"]);
    server.assert_silent([&mut worker, &mut producer, &mut reader, &mut mover]);

    server.release();
    let replies = [worker, producer, reader, mover].map(|mut client| client.read().to_string());
    assert_eq!(replies, [r#"["jobs", "a"]"#, ":3", r#""c""#, r#""b""#]);
}

#[test]
fn waitaof_confirms_only_what_a_finished_sync_covers() {
    for mode in ["everysec", "no"] {
        let server = Held::start(mode);
        let mut patient = server.send(&["RPUSH jobs a", "WAITAOF 1 0 0"]);
        assert_eq!(patient.read().integer(), 1);
        server.await_sync();

        let mut hasty = server.0.client();
        let id = hasty.run("CLIENT ID").integer();
        assert_eq!(hasty.run("RPUSH jobs b").integer(), 2);
        assert_eq!(hasty.run("WAITAOF 1 0 20").to_string(), "[:0, :0]");
        for line in ["MULTI", "WAITAOF 1 0 0"] {
            hasty.run(line);
        }
        assert_eq!(hasty.run("EXEC").to_string(), "[[:0, :0]]");
        hasty.send("WAITAOF 1 0 0");
        let mut operator = server.0.client();
        let unblock = format!("CLIENT UNBLOCK {id}");
        eventually("it is unblocked", || operator.run(&unblock).integer() == 1);
        assert_eq!(hasty.read().to_string(), "[:0, :0]");
        server.assert_silent([&mut patient]);

        server.release();
        assert_eq!(patient.read().to_string(), "[:1, :0]");
    }
}

#[test]
fn a_failed_sync_fails_every_reply_that_rests_on_it() {
    let server = Held::start("always");
    // Its first reply is held back while its second command is served.
    let mut worker = server.0.client();
    let commands = [&["SET", "state", "ready"][..], &["BLPOP", "jobs", "0"]];
    worker.write(commands.map(Client::encode).concat());
    server.await_sync();
    let mut producer = server.send(&["RPUSH jobs a"]);
    server.assert_silent([&mut worker, &mut producer]);

    server.fail();
    for reply in [worker.read(), worker.read(), producer.read()] {
        assert!(reply.to_string().contains("Input/output error"), "{reply}");
    }
    assert_eq!(worker.run("PING").text(), "PONG");
}
