//! Moving a slot.

use std::thread;
use std::time::Duration;

use crate::network::Link;
use crate::rig::{LONG_TIMEOUT, Rig, SHORT_TIMEOUT};
use crate::support::{Backlog, Value, eventually};

#[test]
fn a_slot_arrives_whole_on_the_target_and_its_replica() {
    let rig = Rig::cluster(2, 2, &LONG_TIMEOUT);
    let mut source = rig.client(0);
    for line in [
        "RPUSH {b}list 1 2 3",
        "PEXPIREAT {b}list 99999999999999",
        "ZADD {b}ranked 1.5 member",
        "XADD {b}stream 1-1 job 1",
        "XGROUP CREATE {b}stream workers 0",
        "XREADGROUP GROUP workers one STREAMS {b}stream >",
        "SETRANGE {b}large 1000000 end",
        "SET c stays",
    ] {
        assert!(!matches!(source.run(line), Value::Error(_)), "{line}");
    }
    let reads = ["LRANGE {b}list 0 -1", "PEXPIRETIME {b}list", "ZSCORE {b}ranked member"];
    let reads = [&reads[..], &["XPENDING {b}stream workers", "GETRANGE {b}large -3 -1"]].concat();
    let before: Vec<_> = reads.iter().map(|line| source.run(line)).collect();

    assert_eq!(rig.move_slot("b", 0, 1), "+OK");
    rig.await_health();
    for mut client in [1, 3].map(|node| rig.client(node)) {
        client.run("READONLY");
        assert_eq!(reads.iter().map(|line| client.run(line)).collect::<Vec<_>>(), before);
    }
    assert_eq!(source.run("KEYS *"), r#"["c"]"#);
}

#[test]
fn leases_moves_and_claims_carry_on_where_their_slot_goes() {
    let rig = Rig::cluster(2, 0, &LONG_TIMEOUT);
    let source = rig.servers_of(0, Backlog::KEY)[0];
    let (target, mut control) = (1 - source, rig.client(source));
    let backlog = Backlog::build(&mut control);
    let mut workers = Backlog::WAITS.map(|_| rig.client(source));
    workers.iter_mut().zip(Backlog::WAITS).for_each(|(worker, wait)| worker.send(wait));
    control.await_blocked(workers.len());

    assert_eq!(rig.move_slot(Backlog::KEY, source, target), "+OK");
    for (worker, wait) in workers.iter_mut().zip(Backlog::WAITS) {
        assert_eq!(worker.read(), rig.moved(Backlog::KEY, target), "{wait}");
    }
    backlog.resume(&mut rig.client(target));
    assert_eq!(control.run("DBSIZE"), ":0");
}

/// The timer writes for these workers, with no command that the move could hold back.
#[test]
fn a_lease_that_keeps_running_out_is_never_granted_twice_while_its_slot_moves() {
    let rig = Rig::cluster(2, 0, &LONG_TIMEOUT);
    assert_eq!(rig.run(0, "ZADD b 0 job"), ":1");
    thread::scope(|scope| {
        let mover = scope.spawn(|| {
            (0..6)
                .for_each(|round| assert_eq!(rig.move_slot("b", round % 2, 1 - round % 2), "+OK"));
        });
        let (mut clients, mut node, mut last_end) = ([0, 1].map(|node| rig.client(node)), 0, 0);
        while !mover.is_finished() {
            match clients[node].run("BZPOPDUE 0 1 b LEASE 20") {
                Value::Array(reply) => {
                    let end: u64 = reply[1].items()[0].items()[1].text().parse().unwrap();
                    assert!(end >= last_end + 20, "the lease until {last_end} was forgotten");
                    last_end = end;
                }
                reply => {
                    node = 1 - node;
                    assert_eq!(reply, rig.moved("b", node));
                }
            }
        }
    });
}

#[test]
fn clients_of_a_moving_slot_see_no_error_but_moved() {
    let rig = Rig::cluster(2, 0, &LONG_TIMEOUT);
    let mut clients = [0, 1].map(|node| rig.client(node));
    thread::scope(|scope| {
        let mover = scope.spawn(|| {
            (0..10)
                .for_each(|round| assert_eq!(rig.move_slot("b", round % 2, 1 - round % 2), "+OK"));
        });
        let (mut node, mut length) = (0, 0);
        while !mover.is_finished() {
            match clients[node].run("RPUSH b job") {
                Value::Integer(new) => assert_eq!(new, std::mem::replace(&mut length, new) + 1),
                reply => {
                    node = 1 - node;
                    assert_eq!(reply, rig.moved("b", node));
                }
            }
        }
    });
}

/// Brings a move to where the source has frozen the slot and the target has stored it, by cutting
/// off the target's replica. Nodes 0 and 1 are source and target, and 2 and 3 their replicas.
fn stalled_move() -> Rig {
    let rig = Rig::cluster(2, 3, &LONG_TIMEOUT);
    let mut source = rig.client(0);
    assert_eq!(["RPUSH b 1 2 3", "WAIT 2 0"].map(|line| source.run(line)), [":3", ":2"]);
    rig.network.isolate(&[3]);
    source.send(&format!("CLUSTER SETSLOT 3300 NODE {}", rig.id(1)));
    eventually("the target has a copy", || rig.run(1, "CLUSTER COUNTKEYSINSLOT 3300") == ":1");
    assert_eq!(rig.run(1, "LLEN b"), rig.moved("b", 0));
    assert!(rig.run(1, "FLUSHALL").text().starts_with("TRYAGAIN"));
    rig
}

#[test]
fn a_move_that_either_side_dies_in_or_that_is_cancelled_leaves_the_jobs_in_one_place() {
    let interrupt = |victim| {
        let mut rig = stalled_move();
        match victim {
            Some(victim) => {
                rig.kill(victim);
                rig.start(victim);
            }
            None => rig.ok(0, "CLUSTER SETSLOT 3300 STABLE"),
        }
        eventually("the move is over", || !rig.run(1, "CLUSTER NODES").text().contains('['));
        rig.network.isolate(&[]);
        rig.await_health();
        assert_eq!(rig.run(rig.servers_of(1, "b")[0], "LRANGE b 0 -1"), r#"["1", "2", "3"]"#);
        eventually("the copies are gone", || {
            [1, 3].map(|node| rig.run(node, "DBSIZE")) == [":0"; 2]
        });
    };
    thread::scope(|scope| {
        _ = [Some(0), Some(1), None].map(|it| scope.spawn(move || interrupt(it)))
    });
}

#[test]
fn a_replica_that_has_failed_does_not_stand_in_for_a_healthy_one() {
    let (rig, healthy, failed) = (Rig::cluster(2, 4, &SHORT_TIMEOUT), 3, 5);
    rig.network.jam(&[(failed, Link::Control)]);
    eventually("one replica has failed", || rig.servers_of(1, "a") == [1, healthy]);
    rig.network.jam(&[(failed, Link::Control), (healthy, Link::Replication)]);
    let mut source = rig.client(0);
    assert_eq!(source.run("RPUSH b job"), ":1");
    source.send(&format!("CLUSTER SETSLOT 3300 NODE {}", rig.id(1)));
    eventually("the failed replica has a copy", || rig.run(failed, "DBSIZE") == ":1");
    thread::sleep(Duration::from_millis(500));
    assert_eq!(rig.servers_of(1, "b")[0], 0, "the slot has moved without the healthy replica");

    rig.network.jam(&[(failed, Link::Control)]);
    assert_eq!(source.read(), "+OK");
    assert_eq!(rig.run(healthy, "DBSIZE"), ":1");
}
