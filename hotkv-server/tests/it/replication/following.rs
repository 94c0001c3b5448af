//! What a replica holds, shows and refuses.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::proxy::Proxy;
use super::*;

const READONLY: &str = r#"-"READONLY You can't write against a read only replica.""#;

#[test]
fn a_replica_serves_reads_blocked_readers_and_subscribers() {
    let primary = primary();
    let replica = replica_of(primary.port(), &["--in-memory"]);
    let chained = replica_of(replica.port(), &["--in-memory"]);
    let mut writer = primary.client();
    for (server, id) in [(&replica, "1-0"), (&chained, "2-0")] {
        let [mut reader, mut subscriber, mut other] = [(); 3].map(|()| server.client());
        reader.send("XREAD BLOCK 0 STREAMS s $");
        subscriber.run("SUBSCRIBE news");
        other.await_blocked(1);
        writer.run(&format!("XADD s {id} f v"));
        writer.run(&format!("PUBLISH news {id}"));
        assert_eq!(subscriber.read().items()[2].text(), id);
        assert_eq!(reader.read().to_string(), format!(r#"[["s", [["{id}", ["f", "v"]]]]]"#));
        eventually("the last replica has it", || {
            chained.client().info("slave_repl_offset") == writer.info("master_repl_offset")
        });
    }
}

#[test]
fn a_replica_refuses_every_way_of_writing() {
    let primary = primary();
    let replica = replica_of(primary.port(), &["--in-memory"]);
    let mut client = replica.client();
    for line in ["RPUSH q a", "BLPOP q 0", "XREADGROUP GROUP g c STREAMS s >", "FLUSHALL"] {
        assert_eq!(client.run(line), READONLY, "{line}");
    }
    client.run("MULTI");
    assert_eq!(client.run("DEL q"), READONLY);
    assert!(client.run("EXEC").text().starts_with("EXECABORT"));
    if cfg!(feature = "scripting") {
        for body in ["return redis.call('DEL', 'q')", "#!lua\nreturn 1"] {
            assert!(client.call(&["EVAL", body, "0"]).text().starts_with("READONLY"), "{body}");
        }
        assert_eq!(client.call(&["EVAL", "return redis.call('LLEN', 'q')", "0"]), ":0");
    }
}

#[test]
fn role_and_info_describe_both_ends() {
    let primary = primary();
    let replica = replica_of(primary.port(), &["--in-memory", "--replica-priority", "7"]);
    let (mut writer, mut reader) = (primary.client(), replica.client());
    write_through(&mut writer, "RPUSH q a", 1);
    let (offset, upper, lower) =
        (writer.info("master_repl_offset"), primary.port(), replica.port());
    let role = format!(r#"["master", :{offset}, [["127.0.0.1", "{lower}", "{offset}"]]]"#);
    assert_eq!(writer.run("ROLE").to_string(), role);
    let role = format!(r#"["slave", "127.0.0.1", :{upper}, "connected", :{offset}]"#);
    assert_eq!(reader.run("ROLE").to_string(), role);
    let line = format!("ip=127.0.0.1,port={lower},state=online,offset={offset},lag=");
    assert!(writer.info("slave0").starts_with(&line));
    assert_eq!(reader.info("slave_priority"), "7");
    assert_eq!(reader.info("master_replid"), writer.info("master_replid"));
    assert!(reader.run("HELLO 2").to_string().contains(r#""role", "replica""#));
    let again = reader.run(&format!("SLAVEOF 127.0.0.1 {upper}"));
    assert_eq!(again.text(), "OK Already connected to specified master");

    assert_eq!(reader.run("REPLICAOF no one"), "+OK");
    assert_eq!(reader.info("master_replid2"), writer.info("master_replid"));
    assert_ne!(reader.info("master_replid"), writer.info("master_replid"));
    assert_eq!(reader.run("RPUSH q b"), ":2");
    assert_eq!(reader.run("REPLICAOF host 65536"), r#"-"ERR Invalid master port""#);
    assert_eq!(reader.call(&["REPLICAOF", "a\nb", "1"]), r#"-"ERR Invalid master host""#);
    await_info(&mut writer, "connected_slaves:0");
}

#[test]
fn sentinels_transaction_changes_the_role_and_the_file() {
    let (primary, folder) = (primary(), tempfile::tempdir().unwrap());
    let file = folder.path().join("hotkv.conf");
    std::fs::write(&file, "# mine\n").unwrap();
    let server = Process::hotkv(&[file.to_str().unwrap()]);
    let mut client = server.client();
    let target = format!("127.0.0.1 {}", primary.port());
    for (whom, role, saved) in [(&*target, "slave", &*target), ("NO ONE", "master", "")] {
        let change = format!("SLAVEOF {whom}");
        for line in ["MULTI", &change, "CONFIG REWRITE", "CLIENT KILL TYPE normal"] {
            client.run(line);
        }
        assert_eq!(client.run("EXEC"), "[+OK, +OK, :0]");
        assert_eq!(client.info("role"), role);
        let config = hotkv_server::Config::from_file(&file).unwrap();
        assert_eq!(config.get("replicaof").unwrap(), saved);
    }
}

#[test]
fn a_replica_needs_the_primarys_password() {
    let primary = Process::hotkv(&["--in-memory", "--requirepass", "sesame"]);
    let replica = start_replica_of(primary.port(), &["--in-memory"]);
    let mut client = replica.client();
    await_info(&mut client, "set masterauth");
    client.run("CONFIG SET masterauth wrong");
    await_info(&mut client, "refuses the password");
    client.run("CONFIG SET masterauth sesame");
    await_link(&mut client, "up");
    assert!(!replica.log().contains("sesame"));
}

/// `.ci/sentinel` does the same with a real one.
#[test]
fn a_redis_or_a_stranger_as_primary_is_reported_and_the_data_kept() {
    let server = primary();
    let mut client = server.client();
    client.run("RPUSH q a");
    for (answer, complaint) in [
        (
            &b"-ERR unknown command 'HOTSYNC', with args beginning with: \r\n"[..],
            "not a hotkv server",
        ),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not answer as a hotkv server"),
        (b"+OK\r\n[\x03\0\0\0\0\0\0\x000@ar\x01\0\0\0\0\0\0\0\xff", "record is invalid"),
        (b"+OK\r\n=\x03\0\0\0\0\0\0\x000@a", "diverged"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        follow(&mut client, listener.local_addr().unwrap().port());
        let (mut stream, _) = listener.accept().unwrap();
        assert!(stream.read(&mut [0; 512]).unwrap() > 0);
        stream.write_all(answer).unwrap();
        await_info(&mut client, complaint);
        assert!(server.log().contains(complaint));
        assert_eq!(client.run("LLEN q"), ":1");
        client.run("REPLICAOF NO ONE");
    }
    assert_eq!(client.run("RPUSH q b"), ":2");
}

#[test]
fn writes_can_depend_on_replicas_and_reads_on_the_primary() {
    let primary = Process::hotkv(&["--in-memory", "--min-replicas-to-write", "1"]);
    let mut writer = primary.client();
    let refusal = r#"-"NOREPLICAS Not enough good replicas to write.""#;
    assert_eq!(writer.run("RPUSH q a"), refusal);
    assert_eq!(writer.run("LLEN q"), ":0");

    let proxy = Proxy::to(primary.port());
    let replica = replica_of(proxy.port, &["--in-memory", "--replica-serve-stale-data", "no"]);
    await_info(&mut writer, "min_slaves_good_slaves:1");
    write_through(&mut writer, "RPUSH q a", 1);
    let mut reader = replica.client();
    assert_eq!(reader.run("LLEN q"), ":1");

    writer.run("CONFIG SET min-replicas-max-lag 1");
    replica.signal("STOP");
    eventually("the silent replica does not count", || writer.run("DEL none") == refusal);
    replica.signal("CONT");
    eventually("it counts again", || writer.run("DEL none") == ":0");

    proxy.switch_to(None);
    await_link(&mut reader, "down");
    assert!(reader.run("LLEN q").text().starts_with("MASTERDOWN"));
    eventually("the lost replica does not count", || writer.run("DEL none") == refusal);
}
