//! A primary giving up its role.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::thread;

use super::*;

const DEMOTED: &str = "UNBLOCKED force unblock from blocking operation, instance state changed";

#[test]
fn a_demoted_primary_ends_every_kind_of_wait() {
    let (old, new) = (primary(), primary());
    let _replica = replica_of(old.port(), &["--in-memory"]);
    let mut admin = old.client();
    admin.run("XGROUP CREATE s g $ MKSTREAM");
    let waits = [
        "BLPOP q 0",
        "BLMOVE q p LEFT LEFT 0",
        "BZPOPMIN z 0",
        "XREAD BLOCK 0 STREAMS s $",
        "XREADGROUP GROUP g c BLOCK 0 STREAMS s >",
        "WAIT 2 0",
        "WAITAOF 0 1 0",
    ];
    let mut clients = waits.map(|_| old.client());
    clients.iter_mut().zip(waits).for_each(|(client, wait)| client.send(wait));
    admin.await_blocked(waits.len());
    let mut queued = old.client();
    queued.run("MULTI");
    queued.run("RPUSH q a");

    follow(&mut admin, new.port());
    for (client, wait) in clients.iter_mut().zip(waits) {
        assert!(client.read().text().starts_with(DEMOTED), "{wait}");
    }
    assert!(queued.run("EXEC").text().contains("READONLY"));
}

#[test]
fn failover_loses_no_write_and_the_old_primary_resumes() {
    let old = Process::hotkv(&["--appendfsync", "everysec"]);
    let [new, other] = [(); 2].map(|()| replica_of(old.port(), &["--in-memory"]));
    let (mut admin, mut writer, mut heir) = (old.client(), old.client(), new.client());
    write_through(&mut admin, "SET counter 0", 2);
    let counting = thread::spawn(move || {
        let mut last = 0;
        loop {
            match writer.run("INCR counter") {
                Value::Integer(count) => last = count,
                refusal => return (last, refusal.text()),
            }
        }
    });
    eventually("it counts", || admin.run("GET counter") != r#""0""#);
    assert_eq!(admin.run(&format!("FAILOVER TO 127.0.0.1 {}", new.port())), "+OK");
    let (last, refusal) = counting.join().unwrap();
    assert!(refusal.starts_with("READONLY"));
    assert_eq!(heir.run("INCR counter").integer(), last + 1);

    await_link(&mut admin, "up");
    assert_eq!(admin.info("master_port"), new.port().to_string());
    assert_eq!(syncs(&mut heir), (0, 1));
    eventually("the other replica follows through the old primary", || {
        dump(&mut other.client()) == dump(&mut heir)
    });
}

#[test]
fn a_failover_that_times_out_or_is_aborted_lets_the_held_writes_go_on() {
    let old = primary();
    let [mut admin, mut writer, mut worker] = [(); 3].map(|()| old.client());
    assert_eq!(admin.run("FAILOVER").text(), "ERR FAILOVER requires connected replicas.");
    let replica = replica_of(old.port(), &["--in-memory"]);
    write_through(&mut writer, "SET a 1", 1);
    for (line, complaint) in [
        ("FAILOVER ABORT", "No failover"),
        ("FAILOVER TO 127.0.0.1 1", "not a replica"),
        ("FAILOVER FORCE", "requires both"),
        ("FAILOVER TIMEOUT 0", "greater than 0"),
        ("FAILOVER SOON", "syntax"),
    ] {
        assert!(admin.run(line).text().contains(complaint), "{line}");
    }
    replica.signal("STOP");
    writer.run("SET a 2");
    assert_eq!(admin.run("FAILOVER TIMEOUT 50"), "+OK");
    assert_eq!(writer.run("INCR a"), ":3");

    worker.send("BLPOP q 0");
    admin.await_blocked(1);
    assert_eq!(admin.run("FAILOVER"), "+OK");
    writer.write("RPUSH q a b\r\nLLEN q\r\n");
    admin.await_blocked(2);
    assert_eq!(admin.run("LLEN q"), ":0");
    assert_eq!(admin.info("master_failover_state"), "waiting-for-sync");
    assert!(admin.run("REPLICAOF NO ONE").text().contains("while failing over"));
    assert_eq!(admin.run("FAILOVER ABORT"), "+OK");
    assert_eq!([writer.read(), writer.read()].map(|reply| reply.integer()), [2, 1]);
    assert_eq!(worker.read(), r#"["q", "a"]"#);
}

#[cfg(target_os = "linux")]
#[test]
fn a_failover_sleeps_until_its_replica_has_caught_up() {
    let old = primary();
    let new = replica_of(old.port(), &["--in-memory"]);
    let mut admin = old.client();
    write_through(&mut admin, "SET a 1", 1);
    new.signal("STOP");
    assert_eq!(["SET a 2", "FAILOVER"].map(|line| admin.run(line)), ["+OK"; 2]);
    old.assert_asleep();
    new.signal("CONT");
    await_link(&mut admin, "up");
    assert_eq!(new.client().run("INCR a"), ":3");
}

#[test]
fn a_forced_failover_goes_on_without_the_last_writes() {
    let old = primary();
    let new = replica_of(old.port(), &["--in-memory"]);
    let mut admin = old.client();
    write_through(&mut admin, "SET a 1", 1);
    new.signal("STOP");
    admin.run("SET a 2");
    let command = format!("FAILOVER TO 127.0.0.1 {} TIMEOUT 20 FORCE", new.port());
    assert_eq!(admin.run(&command), "+OK");
    await_info(&mut admin, "master_failover_state:failover-in-progress");
    new.signal("CONT");
    await_link(&mut admin, "up");
    write_through(&mut new.client(), "SET b 1", 1);
    assert_eq!(dump(&mut admin), dump(&mut new.client()));
}

#[test]
fn a_replica_that_refuses_leaves_the_primary_as_it_was() {
    let old = primary();
    let locked = replica_of(old.port(), &["--in-memory"]);
    locked.client().run("CONFIG SET requirepass secret");
    let mut admin = old.client();
    write_through(&mut admin, "SET a 1", 1);
    assert_eq!(admin.run("FAILOVER"), "+OK");
    write_through(&mut admin, "SET a 2", 1);
    assert_eq!(admin.info("role"), "master");
    assert!(old.log().contains("set masterauth"));
}

#[test]
fn a_primary_does_not_go_back_while_its_heir_may_have_taken_over() {
    let (old, heir) = (primary(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = heir.local_addr().unwrap().port().to_string();
    let _replica = replica_of(old.port(), &["--in-memory", "--replica-announce-port", &port]);
    let mut admin = old.client();
    write_through(&mut admin, "SET a 1", 1);
    assert_eq!(admin.run("FAILOVER"), "+OK");
    let heir = thread::spawn(move || {
        for answer in ["", "-BUSY a script is running\r\n", "+OK\r\n"] {
            let (stream, _) = heir.accept().unwrap();
            Value::read(&mut BufReader::new(&stream)).unwrap();
            (&stream).write_all(answer.as_bytes()).unwrap();
        }
        heir
    });
    await_info(&mut admin, "master_failover_state:no-failover");
    assert_eq!(admin.info("role"), "slave");
    heir.join().unwrap();
}
