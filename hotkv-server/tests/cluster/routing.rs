//! Which node answers a command. With two shards, "b" and "c" are on the first, "a" on the second.

use crate::rig::{LONG_TIMEOUT, Rig};
use crate::support::eventually;

const CROSSSLOT: &str = r#"-"CROSSSLOT Keys in request don't hash to the same slot""#;

#[test]
fn commands_transactions_and_scripts_stay_within_a_slot_of_this_node() {
    let rig = Rig::cluster(2, 0, &LONG_TIMEOUT);
    let mut client = rig.client(0);
    assert_eq!(client.run("CLUSTER KEYSLOT jobs:{a}"), ":15495");
    assert_eq!(client.run("RPUSH a job"), rig.moved("a", 1));
    assert_eq!(client.run("MSET {b}1 a {b}2 c"), "+OK");
    assert_eq!(client.run("CLUSTER COUNTKEYSINSLOT 3300"), ":2");
    for line in ["MGET b c", "BLPOP b c 0", "LMPOP 2 b c LEFT", "XREAD STREAMS b c 0 0"] {
        assert_eq!(client.run(line), CROSSSLOT, "{line}");
    }
    for line in ["BZPOPDUE 0 2 b c", "BLMOVEANY 0 1 b c LEFT RIGHT", "SORT b STORE c"] {
        assert_eq!(client.run(line), CROSSSLOT, "{line}");
    }
    assert_eq!(["MULTI", "INCR b", "INCR c", "EXEC"].map(|line| client.run(line))[3], CROSSSLOT);
    let replies = ["MULTI", "INCR b", "INCR a", "EXEC"].map(|line| client.run(line));
    assert_eq!(replies[2], rig.moved("a", 1));
    assert_eq!(client.run("EXISTS b"), ":0");

    if cfg!(feature = "scripting") {
        let mut eval = |script, key| client.call(&["EVAL", script, "1", key]);
        assert_eq!(eval("return 1", "a"), rig.moved("a", 1));
        assert_eq!(eval("return redis.call('incr', '{b}undeclared')", "b"), ":1");
        assert!(eval("return redis.call('incr', 'a')", "b").text().contains("non local key"));
        assert!(eval("return redis.call('mget', 'b', 'c')", "b").text().contains("same slot"));
    }

    assert_eq!(["MULTI", "INCR b"].map(|line| client.run(line))[1], "+QUEUED");
    assert_eq!(rig.move_slot("b", 0, 1), "+OK");
    assert_eq!(client.run("EXEC"), rig.moved("b", 1));
}

#[test]
fn a_slot_without_an_owner_stops_the_cluster_unless_told_otherwise() {
    let rig = Rig::cluster(1, 0, &LONG_TIMEOUT);
    rig.ok(0, "CLUSTER DELSLOTS 3300");
    assert_eq!(rig.run(0, "GET b"), r#"-"CLUSTERDOWN Hash slot not served""#);
    assert_eq!(rig.run(0, "GET a"), r#"-"CLUSTERDOWN The cluster is down""#);
    rig.ok(0, "CONFIG SET cluster-require-full-coverage no");
    eventually("the other slots are served", || rig.run(0, "GET a") == "nil-bulk");
}

#[test]
fn a_replica_serves_reads_only_after_readonly() {
    let rig = Rig::cluster(2, 1, &LONG_TIMEOUT);
    let (mut primary, mut replica) = (rig.client(0), rig.client(2));
    assert_eq!(["RPUSH b job", "WAIT 1 0"].map(|line| primary.run(line)), [":1"; 2]);
    assert_eq!(replica.run("LLEN b"), rig.moved("b", 0));
    assert_eq!(["READONLY", "LLEN b"].map(|line| replica.run(line)), ["+OK", ":1"]);
    assert_eq!(
        ["LPOP b", "LLEN a"].map(|line| replica.run(line)),
        [rig.moved("b", 0), rig.moved("a", 1)]
    );
    assert_eq!(["READWRITE", "LLEN b"].map(|line| replica.run(line))[1], rig.moved("b", 0));
}

#[test]
fn a_message_reaches_every_node_once_and_a_sharded_one_only_its_shard() {
    let rig = Rig::cluster(2, 1, &LONG_TIMEOUT);
    let mut listeners = [0, 1, 2].map(|node| rig.client(node));
    listeners.iter_mut().for_each(|listener| _ = listener.run("SUBSCRIBE news"));
    for (node, payload) in [(0, "first"), (2, "second"), (1, "third")] {
        assert_eq!(rig.run(node, &format!("PUBLISH news {payload}")), ":1");
        listeners.iter_mut().for_each(|it| assert_eq!(it.read().items()[2].text(), payload));
    }

    assert_eq!(rig.run(1, "SSUBSCRIBE b"), rig.moved("b", 0));
    let mut listeners = [0, 2].map(|node| rig.client(node));
    listeners.iter_mut().for_each(|listener| _ = listener.run("SSUBSCRIBE b"));
    assert_eq!(rig.run(0, "SPUBLISH b hello"), ":1");
    assert_eq!(rig.move_slot("b", 0, 1), "+OK");
    for listener in &mut listeners {
        assert_eq!(listener.read(), r#"["smessage", "b", "hello"]"#);
        assert_eq!(listener.read(), r#"["sunsubscribe", "b", :0]"#);
        assert_eq!(listener.run("GET b"), rig.moved("b", 1));
    }
}
