//! Replacing a primary.

use std::thread;

use crate::rig::{LONG_TIMEOUT, Rig, SHORT_TIMEOUT};
use crate::support::{Value, eventually};

#[track_caller]
fn push_confirmed(rig: &Rig, node: usize, job: &str) {
    let mut client = rig.client(node);
    assert!(matches!(client.run(&format!("RPUSH b {job}")), Value::Integer(_)));
    assert!(client.run("WAIT 1 0").integer() >= 1);
}

#[track_caller]
fn await_jobs(rig: &Rig, node: usize, jobs: &str) {
    eventually(&format!("node {node} serves {jobs}"), || rig.run(node, "LRANGE b 0 -1") == jobs);
}

#[test]
fn a_replica_replaces_a_killed_primary_that_led_raft_and_then_that_follows_it() {
    let mut rig = Rig::cluster(2, 1, &SHORT_TIMEOUT);
    push_confirmed(&rig, 0, "first");
    rig.kill(0);
    await_jobs(&rig, 2, r#"["first"]"#);
    rig.start(0);
    rig.await_health();
    assert_eq!(rig.servers_of(1, "b"), [2, 0]);
    assert_eq!(rig.run(0, "LLEN b"), rig.moved("b", 2));
    push_confirmed(&rig, 2, "second");
}

#[test]
fn the_replica_that_confirmed_a_write_is_chosen_over_one_that_missed_it() {
    for (behind, ahead) in [(1, 2), (2, 1)] {
        let mut rig = Rig::cluster(1, 2, &SHORT_TIMEOUT);
        rig.kill(behind);
        push_confirmed(&rig, 0, "job");
        rig.kill(0);
        rig.start(behind);
        await_jobs(&rig, ahead, r#"["job"]"#);
    }
}

#[test]
fn an_isolated_primary_has_stopped_before_its_replica_starts() {
    let rig = Rig::cluster(2, 1, &SHORT_TIMEOUT);
    push_confirmed(&rig, 0, "confirmed");
    rig.network.isolate(&[0]);
    assert_eq!(rig.run(0, "RPUSH b unconfirmed"), ":2");
    await_jobs(&rig, 2, r#"["confirmed"]"#);
    assert!(rig.run(0, "RPUSH b late").text().starts_with("CLUSTERDOWN"));
    rig.network.isolate(&[]);
    rig.await_health();
    let mut rejoined = rig.client(0);
    assert_eq!(["READONLY", "LRANGE b 0 -1"].map(|line| rejoined.run(line))[1], r#"["confirmed"]"#);
}

#[test]
fn a_primary_that_was_stopped_answers_no_write_that_was_waiting_for_it() {
    let rig = Rig::cluster(2, 1, &SHORT_TIMEOUT);
    let mut client = rig.client(0);
    push_confirmed(&rig, 0, "job");
    rig.process(0).signal("STOP");
    await_jobs(&rig, 2, r#"["job"]"#);
    client.send("RPUSH b late");
    rig.process(0).signal("CONT");
    assert!(matches!(client.read(), Value::Error(_)));
}

#[test]
fn a_primary_that_restarts_empty_gives_way_to_its_replica() {
    let mut rig = Rig::cluster(2, 1, &["--in-memory"]);
    push_confirmed(&rig, 0, "job");
    rig.kill(0);
    rig.start(0);
    await_jobs(&rig, 2, r#"["job"]"#);
}

#[test]
fn a_replica_does_not_copy_a_new_node_at_its_primarys_address() {
    let mut rig = Rig::cluster(2, 1, &SHORT_TIMEOUT);
    push_confirmed(&rig, 0, "job");
    rig.kill(0);
    rig.wipe(0);
    rig.start(0);
    await_jobs(&rig, 2, r#"["job"]"#);
}

#[test]
fn a_primary_with_no_replica_serves_again_when_it_is_back_or_can_be_forgotten() {
    let mut rig = Rig::cluster(3, 0, &SHORT_TIMEOUT);
    let id = rig.id(2);
    rig.network.isolate(&[2]);
    eventually("it has failed", || rig.fact(0, "slots_fail") == "5462");
    rig.network.isolate(&[]);
    rig.await_health();

    rig.kill(2);
    eventually("it is forgotten", || rig.run(0, &format!("CLUSTER FORGET {id}")) == "+OK");
    rig.ok(0, "CLUSTER ADDSLOTSRANGE 10922 16383");
    rig.await_health();
}

#[test]
fn a_forgotten_replica_confirms_nothing_more() {
    let rig = Rig::cluster(1, 1, &LONG_TIMEOUT);
    rig.process(1).signal("STOP");
    let replica = rig.run(0, &format!("CLUSTER REPLICAS {}", rig.id(0))).items()[0].text();
    rig.ok(0, &format!("CLUSTER FORGET {}", &replica[..40]));
    eventually("its link is closed", || rig.client(0).info("connected_slaves") == "0");
    rig.process(1).signal("CONT");
    assert_eq!(rig.run(0, "WAIT 1 100"), ":0");
}

#[test]
fn force_promotes_a_replica_that_has_no_copy() {
    let mut rig = Rig::cluster(3, 0, &SHORT_TIMEOUT);
    let (spare, primary) = (rig.add_node(), rig.id(0));
    rig.kill(0);
    eventually("it has joined", || rig.meet(spare, 1) == "+OK");
    rig.ok(spare, &format!("CLUSTER REPLICATE {primary}"));
    eventually("the primary has failed", || rig.fact(1, "slots_fail") == "5461");
    rig.ok(spare, "CLUSTER FAILOVER FORCE");
    await_jobs(&rig, spare, "[]");
}

#[test]
fn a_planned_failover_loses_no_write_and_fails_none() {
    let rig = Rig::cluster(1, 1, &LONG_TIMEOUT);
    let mut producer = rig.client(0);
    let (pushed, last_reply) = thread::scope(|scope| {
        scope.spawn(|| {
            eventually("jobs are coming", || rig.run(0, "LLEN b").integer() > 20);
            rig.ok(1, "CLUSTER FAILOVER");
        });
        let replies = (0..).map(|pushed| (pushed, producer.run("RPUSH b job")));
        replies.into_iter().find(|(_, reply)| matches!(reply, Value::Error(_))).unwrap()
    });
    assert_eq!(last_reply, rig.moved("b", 1));
    assert_eq!(rig.run(1, "LLEN b").integer(), pushed);
}

#[cfg(target_os = "linux")]
#[test]
fn a_successor_sleeps_until_it_has_caught_up() {
    let rig = Rig::cluster(1, 1, &LONG_TIMEOUT);
    rig.network.jam(&[(1, crate::network::Link::Replication)]);
    assert_eq!(rig.run(0, "RPUSH b job"), ":1");
    let mut successor = rig.client(1);
    successor.send("CLUSTER FAILOVER");
    eventually("the primary has paused", || rig.client(0).info("role") == "slave");
    rig.process(1).assert_asleep();
    rig.network.jam(&[]);
    assert_eq!(successor.read(), "+OK");
    assert_eq!(rig.run(1, "LLEN b"), ":1");
}
