//! When a replica resumes, when it copies, and when it does neither.

use super::proxy::Proxy;
use super::*;

#[test]
fn a_replica_resumes_after_a_cut_a_kill_and_the_primarys_restart() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [upper, lower] = folders.each_ref().map(|it| ["--dir", it.path().to_str().unwrap()]);
    let mut primary = Process::hotkv(&upper);
    let proxy = Proxy::to(primary.port());
    let replica = replica_of(proxy.port, &lower);
    let mut writer = primary.client();
    write_through(&mut writer, "RPUSH q a", 1);

    assert_eq!(replica.client().run("CLIENT KILL TYPE master"), ":1");
    write_through(&mut writer, "RPUSH q b", 1);
    assert_eq!(writer.run("CLIENT KILL TYPE replica"), ":1");
    write_through(&mut writer, "RPUSH q c", 1);
    drop(replica);
    writer.run("RPUSH q d");
    let replica = replica_of(proxy.port, &lower);
    assert_eq!(syncs(&mut writer), (1, 3));

    // It leaves only once the replica has this.
    writer.run("RPUSH q e");
    primary.signal("TERM");
    assert!(primary.exit_status().success());
    proxy.switch_to(None);
    let primary = Process::hotkv(&upper);
    let mut writer = primary.client();
    writer.run("RPUSH q f");
    proxy.switch_to(Some(primary.port()));
    write_through(&mut writer, "RPUSH q g", 1);
    assert_eq!(syncs(&mut writer), (0, 1));
    assert_eq!(replica.client().run("LLEN q"), ":7");
}

#[test]
fn after_a_promotion_a_sibling_resumes_and_a_diverged_primary_copies() {
    let old = primary();
    let [heir, sibling] = [(); 2].map(|()| replica_of(old.port(), &["--in-memory"]));
    let [mut old_client, mut writer, mut reader] = [&old, &heir, &sibling].map(Process::client);
    write_through(&mut old_client, "RPUSH q a", 2);
    writer.run("REPLICAOF NO ONE");
    writer.run("RPUSH q b");
    follow(&mut reader, heir.port());
    write_through(&mut writer, "RPUSH q c", 1);
    assert_eq!(syncs(&mut writer), (0, 1));

    old_client.run("RPUSH q x");
    follow(&mut old_client, heir.port());
    write_through(&mut writer, "RPUSH q d", 2);
    assert_eq!(syncs(&mut writer), (1, 1));
    assert_eq!(old_client.run("LRANGE q 0 -1"), r#"["a", "b", "c", "d"]"#);
}

#[test]
fn a_primary_that_restarts_empty_does_not_wipe_its_replicas() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["--dir", folder.path().to_str().unwrap()];
    let first = primary();
    let proxy = Proxy::to(first.port());
    let replica = replica_of(proxy.port, &arguments);
    write_through(&mut first.client(), "RPUSH q precious", 1);

    let empty = primary();
    empty.client().run("SET new 1");
    proxy.switch_to(Some(empty.port()));
    await_info(&mut replica.client(), "unrelated");
    drop(replica);
    let replica = start_replica_of(proxy.port, &arguments);
    let mut client = replica.client();
    await_info(&mut client, "unrelated");
    assert_eq!(client.run("KEYS *"), r#"["q"]"#);

    follow(&mut client, proxy.port);
    await_link(&mut client, "up");
    assert_eq!(client.run("KEYS *"), r#"["new"]"#);
}

#[test]
fn a_replica_that_falls_too_far_behind_is_dropped_and_copies_again() {
    let primary = primary();
    let replica = replica_of(primary.port(), &["--in-memory"]);
    let mut writer = primary.client();
    let limits = ["client-output-buffer-limit", "replica 1mb 0 0", "repl-backlog-size", "64kb"];
    assert_eq!(writer.call(&[&["CONFIG", "SET"], &limits[..]].concat()), "+OK");
    replica.signal("STOP");
    let value = "x".repeat(1 << 20);
    // More than the sockets' buffers take.
    for _ in 0..32 {
        writer.call(&["SET", "big", &value]);
    }
    await_info(&mut writer, "connected_slaves:0");
    assert!(primary.log().contains("too far behind"));
    replica.signal("CONT");
    write_through(&mut writer, "APPEND big y", 1);
    assert_eq!(syncs(&mut writer), (2, 0));
    assert_eq!(replica.client().run("STRLEN big").integer(), (1 << 20) + 1);
}

#[test]
fn silence_ends_a_link_and_the_backlog_goes_after_its_time() {
    let primary =
        Process::hotkv(&["--in-memory", "--repl-timeout", "2", "--repl-backlog-ttl", "1"]);
    let replica = replica_of(primary.port(), &["--in-memory"]);
    let mut writer = primary.client();
    replica.signal("STOP");
    await_info(&mut writer, "connected_slaves:0");
    eventually("writes are no longer recorded", || {
        let before = writer.info("master_repl_offset");
        writer.run("INCR counter");
        writer.info("master_repl_offset") == before
    });
    replica.signal("CONT");
    write_through(&mut writer, "INCR counter", 1);
    assert_eq!(dump(&mut replica.client()), dump(&mut writer));
}
