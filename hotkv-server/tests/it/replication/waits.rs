//! WAIT and WAITAOF.

use std::time::{Duration, Instant};

use hotkv_core::Timeout;

use super::*;
use crate::support::Embedded;

#[test]
fn wait_counts_no_one_and_two_replicas() {
    let primary = primary();
    let mut client = primary.client();
    client.run("RPUSH q a");
    assert_eq!(client.run("WAIT 1 0"), ":0");
    assert_eq!(client.run("WAITAOF 0 1 0"), "[:0, :0]");

    let first = replica_of(primary.port(), &["--in-memory"]);
    assert_eq!(client.run("WAIT 1 0"), ":1");
    assert_eq!(first.client().run("LLEN q"), ":1", "a write from before the link counts too");
    assert_eq!(first.client().run("WAIT 1 0"), ":0");

    let second = replica_of(primary.port(), &["--appendfsync", "no"]);
    client.run("RPUSH q b");
    assert_eq!(client.run("WAIT 2 0"), ":2");
    assert_eq!(second.client().run("LLEN q"), ":2");
    assert_eq!(client.run("WAIT 3 20"), ":2");
    assert_eq!(client.run("WAITAOF 0 1 0"), "[:0, :1]");
    assert_eq!(client.run("WAITAOF 0 2 20"), "[:0, :1]", "one of them has no disk");
}

#[test]
fn waitaof_has_every_disk_synced_whatever_the_mode() {
    let primary = Process::hotkv(&["--appendfsync", "no"]);
    let _replicas =
        ["no", "always"].map(|mode| replica_of(primary.port(), &["--appendfsync", mode]));
    let mut client = primary.client();
    for _ in 0..3 {
        client.run("RPUSH q a");
        assert_eq!(client.run("WAITAOF 1 2 0"), "[:1, :2]");
    }
}

#[test]
fn a_stopped_replica_is_waited_for_until_a_timeout_an_unblock_or_its_return() {
    let primary = primary();
    let [_running, stopped] = [(); 2].map(|()| replica_of(primary.port(), &[]));
    let [mut writer, mut idle] = [(); 2].map(|()| primary.client());
    write_through(&mut idle, "RPUSH q a", 2);
    stopped.signal("STOP");
    writer.run("RPUSH q b");
    assert_eq!(writer.run("WAITAOF 0 1 0"), "[:0, :1]");
    assert_eq!(idle.run("WAIT 2 0"), ":2", "other connections' writes do not count");

    let start = Instant::now();
    assert_eq!(writer.run("WAIT 2 50"), ":1");
    assert_eq!(writer.run("WAITAOF 0 2 50"), "[:0, :1]");
    assert!(start.elapsed() >= Duration::from_millis(100));

    let id = writer.run("CLIENT ID").integer();
    let error = r#"-"UNBLOCKED client unblocked via CLIENT UNBLOCK""#;
    for (wait, how, reply) in [
        ("WAIT 2 0", "TIMEOUT", ":1"),
        ("WAIT 2 0", "ERROR", error),
        ("WAITAOF 0 2 0", "TIMEOUT", "[:0, :1]"),
        ("WAITAOF 0 2 0", "ERROR", error),
    ] {
        writer.send(wait);
        idle.await_blocked(1);
        assert_eq!(idle.run(&format!("CLIENT UNBLOCK {id} {how}")), ":1");
        assert_eq!(writer.read(), reply);
    }

    writer.write("RPUSH q c\r\nWAIT 2 0\r\n");
    assert_eq!(writer.read(), ":3", "a reply before the wait does not wait with it");
    idle.run(&format!("CLIENT UNBLOCK {id}"));
    writer.read();

    writer.send("WAITAOF 0 2 0");
    idle.await_blocked(1);
    stopped.signal("CONT");
    assert_eq!(writer.read(), "[:0, :2]");
}

#[test]
fn wait_covers_a_served_pop_a_transaction_and_a_script() {
    let primary = primary();
    let replica = replica_of(primary.port(), &[]);
    let [mut worker, mut batch, mut script, mut producer] = [(); 4].map(|()| primary.client());
    write_through(&mut producer, "SET started 1", 1);
    replica.signal("STOP");

    worker.send("BLPOP q 0");
    producer.await_blocked(1);
    producer.run("RPUSH q a");
    assert_eq!(worker.read(), r#"["q", "a"]"#);

    for line in ["MULTI", "WAIT 1 0", "RPUSH q b", "WAIT 1 0", "WAITAOF 0 1 0"] {
        batch.run(line);
    }
    assert_eq!(batch.run("EXEC"), "[:1, :1, :0, [:0, :0]]");

    if cfg!(feature = "scripting") {
        let body = "redis.call('RPUSH', 'q', 'c') return redis.call('WAIT', 1, 0)";
        assert_eq!(script.call(&["EVAL", body, "0"]), ":0");
    } else {
        script.run("RPUSH q c");
    }

    let mut clients = [worker, batch, script];
    for client in &mut clients {
        assert_eq!(client.run("WAIT 1 10"), ":0");
        assert_eq!(client.run("WAITAOF 0 1 10"), "[:0, :0]");
    }
    replica.signal("CONT");
    for client in &mut clients {
        assert_eq!(client.run("WAIT 1 0"), ":1");
        assert_eq!(client.run("WAITAOF 0 1 0"), "[:0, :1]");
    }
    assert_eq!(replica.client().run("LRANGE q 0 -1"), r#"["b", "c"]"#);
}

#[test]
fn a_served_db_waits_for_its_replicas() {
    let embedded = Embedded::start();
    let replica = replica_of(embedded.port(), &["--appendfsync", "no"]);
    embedded.db.rpush("q", ["a"]).unwrap();
    assert_eq!(embedded.db.wait_replicas(1, Timeout::Never).wait(), Ok(1));
    assert_eq!(replica.client().run("LLEN q"), ":1");
    assert_eq!(embedded.db.wait_aof(false, 1, Timeout::Never).wait().unwrap().replicas, 1);
}
