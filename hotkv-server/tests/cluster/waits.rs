//! Every kind of wait, against a slot move, a demotion and a lost quorum.

use crate::rig::{LONG_TIMEOUT, Rig, SHORT_TIMEOUT};
use crate::support::{Client, Value};

const ON_KEYS: [&str; 12] = [
    "BLPOP {b}list {b}other 0",
    "BRPOP {b}list 0",
    "BLMOVE {b}list {b}other LEFT RIGHT 0",
    "BRPOPLPUSH {b}list {b}other 0",
    "BLMPOP 0 1 {b}list LEFT",
    "BLMOVEANY 0 1 {b}list {b}other LEFT RIGHT",
    "BZPOPMIN {b}ranked 0",
    "BZPOPMAX {b}ranked 0",
    "BZMPOP 0 1 {b}ranked MIN",
    "BZPOPDUE 0 1 {b}ranked",
    "XREAD BLOCK 0 STREAMS {b}stream $",
    "XREADGROUP GROUP workers one BLOCK 0 STREAMS {b}stream >",
];
const FOR_REPLICAS: [&str; 2] = ["WAIT 5 0", "WAITAOF 0 5 0"];

/// Starts the waits on the node that has "b".
fn begin(rig: &Rig, node: usize, waits: &[&'static str]) -> Vec<(&'static str, Client)> {
    let mut control = rig.client(node);
    control.run("XGROUP CREATE {b}stream workers $ MKSTREAM");
    let blocked: usize = control.info("blocked_clients").parse().unwrap();
    let begin = |&line: &&'static str| {
        let mut client = rig.client(node);
        assert_eq!(client.run("SET {b}written 1"), "+OK");
        client.send(line);
        (line, client)
    };
    let clients = waits.iter().map(begin).collect();
    control.await_blocked(blocked + waits.len());
    clients
}

#[track_caller]
fn expect(waits: Vec<(&str, Client)>, is_right: impl Fn(&Value) -> bool) {
    for (line, mut client) in waits {
        let reply = client.read();
        assert!(is_right(&reply), "{line}: {reply}");
    }
}

#[test]
fn a_slot_move_ends_the_waits_on_that_slot_and_no_others() {
    let rig = Rig::cluster(2, 1, &LONG_TIMEOUT);
    let waits = begin(&rig, 0, &ON_KEYS);
    let mut others = begin(&rig, 0, &["BLPOP c 0", FOR_REPLICAS[0], FOR_REPLICAS[1]]);
    let mut reader = rig.client(2);
    reader.run("READONLY");
    reader.send(ON_KEYS[10]);
    rig.client(2).await_blocked(1);

    assert_eq!(rig.move_slot("b", 0, 1), "+OK");
    expect(waits, |reply| *reply == rig.moved("b", 1));
    assert_eq!(reader.read(), rig.moved("b", 1));
    rig.client(0).await_blocked(others.len());
    assert_eq!(rig.run(0, "RPUSH c job"), ":1");
    assert_eq!(others[0].1.read(), r#"["c", "job"]"#);
}

#[test]
fn a_demotion_sends_the_waits_to_the_new_primary() {
    let rig = Rig::cluster(1, 1, &LONG_TIMEOUT);
    let (waits, confirmations) = (begin(&rig, 0, &ON_KEYS), begin(&rig, 0, &FOR_REPLICAS));
    rig.ok(1, "CLUSTER FAILOVER");
    expect(waits, |reply| *reply == rig.moved("b", 1));
    // Sent again elsewhere, these would confirm writes that are not the client's.
    expect(confirmations, |reply| reply.text().starts_with("UNBLOCKED"));
}

#[test]
fn a_lost_quorum_ends_every_wait() {
    let rig = Rig::cluster(2, 1, &SHORT_TIMEOUT);
    let waits = begin(&rig, 0, &[&ON_KEYS[..], &FOR_REPLICAS].concat());
    rig.network.isolate(&[0]);
    expect(waits, |reply| *reply == r#"-"CLUSTERDOWN The cluster is down""#);
    assert_eq!(rig.fact(0, "state"), "fail");
}
