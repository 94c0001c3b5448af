//! Making, restarting and taking apart a cluster.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::rig::{LONG_TIMEOUT, Rig, SHORT_TIMEOUT};
use crate::support::{Client, Embedded, Process, eventually};

#[test]
fn identity_topology_and_data_survive_a_restart_of_every_node() {
    let mut rig = Rig::cluster(2, 2, &SHORT_TIMEOUT);
    assert_eq!(rig.run(0, "RPUSH b job"), ":1");
    let ids = |rig: &Rig| (0..4).map(|node| rig.id(node)).collect::<Vec<_>>();
    let before = ids(&rig);
    (0..4).for_each(|node| rig.kill(node));
    (0..4).for_each(|node| rig.start(node));
    rig.await_health();
    assert_eq!(ids(&rig), before);
    let mut shard = rig.servers_of(3, "b");
    assert_eq!(rig.run(shard[0], "LRANGE b 0 -1"), r#"["job"]"#);
    shard.sort_unstable();
    assert_eq!(shard, [0, 2]);
}

#[test]
fn a_node_joins_from_either_side_and_leaves_even_as_a_voter() {
    let mut rig = Rig::cluster(1, 0, &LONG_TIMEOUT);
    let [first, second] = [(); 2].map(|()| rig.add_node());
    assert_eq!([rig.meet(first, 0), rig.meet(first, second), rig.meet(0, second)], ["+OK"; 3]);
    eventually("all three vote", || rig.voters(second).len() == 3);

    assert_eq!(rig.move_slot("b", 0, first), "+OK");
    let id = rig.id(first);
    assert!(rig.run(0, &format!("CLUSTER FORGET {id}")).text().contains("still serves slots"));
    assert_eq!(rig.move_slot("b", first, 0), "+OK");
    [0, second].iter().for_each(|&node| rig.ok(node, &format!("CLUSTER FORGET {id}")));
    rig.ok(first, "CLUSTER RESET SOFT");
    assert_ne!(rig.id(first), id);
    assert_eq!([first, 0].map(|node| rig.fact(node, "known_nodes")), ["1", "2"]);
    assert_eq!(rig.meet(first, second), "+OK");
    rig.await_health();
}

#[test]
fn two_clusters_do_not_merge_and_a_node_brings_no_slot_or_key_that_would_be_lost() {
    let rig = Rig::apart(5, &LONG_TIMEOUT);
    rig.ok(0, "CLUSTER ADDSLOTS 7");
    assert_eq!([rig.meet(1, 0), rig.meet(3, 2)], ["+OK"; 2]);
    assert!(rig.meet(2, 1).text().contains("belongs to another cluster"));
    let link = format!("CLUSTER LINK 1 member {} {} {}", rig.id(2), rig.id(3), rig.id(0));
    assert!(rig.run(0, &link).text().contains("another cluster"));

    rig.ok(4, "CLUSTER ADDSLOTSRANGE 0 16383");
    assert_eq!(rig.meet(4, 0), r#"-"ERR Slot 7 is already busy""#);
    eventually("it serves", || rig.run(4, "SET b 1") == "+OK");
    rig.ok(4, "CLUSTER DELSLOTSRANGE 0 16383");
    assert!(rig.meet(4, 0).text().contains("has keys in slot 3300"));
    assert!(rig.run(4, "CLUSTER RESET").text().contains("containing keys"));
    assert_eq!(rig.run(4, "DBSIZE"), ":1");
}

#[test]
fn links_need_the_password_that_clients_need() {
    let rig = Rig::cluster(1, 1, &["--requirepass", "secret"]);
    let link = format!("CLUSTER LINK 1 member {0} {1} {0}", rig.id(0), rig.id(1));
    assert!(rig.process(0).client().run(&link).text().starts_with("NOAUTH"));
    let outsider = Process::hotkv(&["--cluster-enabled", "yes"]);
    let meet = format!("CLUSTER MEET 127.0.0.1 {}", rig.process(0).port());
    assert!(outsider.client().run(&meet).text().contains("NOAUTH"));
}

#[test]
fn a_node_that_is_behind_the_log_is_sent_a_snapshot() {
    let mut rig = Rig::cluster(1, 0, &LONG_TIMEOUT);
    // Even a change that is refused takes an entry. Clients that ask together share the syncs.
    let (mut clients, id) = ([(); 30].map(|()| rig.client(0)), rig.id(0));
    let forget = format!("CLUSTER FORGET {}", "0".repeat(40));
    for _ in 0..20 {
        clients.iter_mut().for_each(|client| client.send(&forget));
        clients.iter_mut().for_each(|it| assert!(it.read().text().starts_with("ERR Unknown node")));
    }
    let late = rig.add_node();
    assert_eq!(rig.meet(late, 0), "+OK");
    rig.kill(late);
    rig.start(late);
    assert!(rig.run(late, "CLUSTER NODES").text().contains(&id));
    rig.await_health();
}

#[test]
fn one_command_starts_a_local_cluster_and_stops_it() {
    let (folder, port) = (tempfile::TempDir::new().unwrap(), Embedded::start().port());
    for length in [":1", ":2"] {
        let mut launcher = Command::new(Process::HOTKV)
            .args([
                "local-cluster",
                "--shards",
                "1",
                "--replicas",
                "0",
                "--port",
                &port.to_string(),
            ])
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(launcher.stdout.take().unwrap()).lines();
        let is_ready = lines.any(|line| line.unwrap().starts_with("Ready"));
        let pushed = is_ready.then(|| Client::connect(port).run("RPUSH jobs job"));
        Command::new("sh").args(["-c", &format!("kill {}", launcher.id())]).status().unwrap();
        assert!(launcher.wait().unwrap().success());
        assert_eq!(pushed.unwrap(), length);
    }
}

#[test]
fn bad_arguments_get_clear_errors() {
    let rig = Rig::cluster(1, 0, &LONG_TIMEOUT);
    for (line, error) in [
        ("CLUSTER ADDSLOTS 16384", "Invalid or out of range slot"),
        ("CLUSTER ADDSLOTS 1", "Slot 1 is already busy"),
        ("CLUSTER DELSLOTS 1 1", "Slot 1 specified multiple times"),
        ("CLUSTER ADDSLOTSRANGE 2 1", "start slot number 2 is greater than end slot number 1"),
        ("CLUSTER ADDSLOTSRANGE 1 2 3", "wrong number of arguments"),
        ("CLUSTER MEET a@b 1", "Invalid node address specified: a@b:1"),
        ("CLUSTER MEET 127.0.0.1 65536", "Invalid node address"),
        ("CLUSTER REPLICATE nobody", "Unknown node nobody"),
        ("CLUSTER SETSLOT 1 LOST", "Invalid CLUSTER SETSLOT action"),
        ("CLUSTER GETKEYSINSLOT 1 -1", "Invalid slot or number of keys"),
        ("CLUSTER FAILOVER", "You should send CLUSTER FAILOVER to a replica"),
        ("MIGRATE 127.0.0.1 1 b 0 1000", "slot 3300 is not MIGRATING"),
        ("REPLICAOF NO ONE", "not allowed in cluster mode"),
        ("HOTSYNC FOLLOW 1", "only a serving primary's own replicas"),
        ("SELECT 1", "DB index is out of range"),
        ("SORT b GET other:*", "denied in cluster mode"),
    ] {
        let reply = rig.run(0, line).text();
        assert!(reply.contains(error), "{line}: {reply}");
    }
    let standalone = Embedded::start().client().run("CLUSTER INFO");
    assert_eq!(standalone, r#"-"ERR This instance has cluster support disabled""#);
}
