//! Primaries and replicas, most of them in processes of their own.

mod backlog;
mod failover;
mod faults;
mod following;
mod links;
mod proxy;
mod waits;

use crate::support::{Client, Process, Value, eventually};

fn primary() -> Process {
    Process::hotkv(&["--in-memory"])
}

/// Starts a replica of the server at `port`, and waits until the link is up.
#[track_caller]
fn replica_of(port: u16, arguments: &[&str]) -> Process {
    let replica = start_replica_of(port, arguments);
    await_link(&mut replica.client(), "up");
    replica
}

fn start_replica_of(port: u16, arguments: &[&str]) -> Process {
    Process::hotkv(&[arguments, &["--replicaof", "127.0.0.1", &port.to_string()]].concat())
}

#[track_caller]
fn follow(replica: &mut Client, port: u16) {
    assert_eq!(replica.run(&format!("REPLICAOF 127.0.0.1 {port}")), "+OK");
}

#[track_caller]
fn await_link(replica: &mut Client, status: &str) {
    await_info(replica, &format!("master_link_status:{status}"));
}

/// Waits until INFO has `text` in it.
#[track_caller]
fn await_info(server: &mut Client, text: &str) {
    eventually(text, || server.run("INFO").text().contains(text));
}

/// Runs a write, and waits until this many replicas have it.
#[track_caller]
fn write_through(primary: &mut Client, line: &str, replicas: i64) {
    let reply = primary.run(line);
    assert!(!matches!(reply, Value::Error(_)), "{line}: {reply}");
    let wait = format!("WAIT {replicas} 100");
    eventually("the replicas have it", || primary.run(&wait).integer() >= replicas);
}

/// How many full copies, and how many resumptions, a primary has served.
fn syncs(primary: &mut Client) -> (u32, u32) {
    let mut count = |name| primary.info(name).parse().unwrap();
    (count("sync_full"), count("sync_partial_ok"))
}

/// All that the first two databases hold, as lines that can be compared.
fn dump(server: &mut Client) -> Vec<String> {
    let mut lines = vec![server.run("FUNCTION LIST WITHCODE").to_string()];
    for database in [1, 0] {
        server.run(&format!("SELECT {database}"));
        let mut keys: Vec<_> = server.run("KEYS *").items().iter().map(Value::text).collect();
        keys.sort();
        for key in keys {
            let expiry = server.run(&format!("PEXPIRETIME {key}"));
            lines.push(format!("{database} {key} {expiry} {}", content(server, &key)));
        }
    }
    lines
}

fn content(server: &mut Client, key: &str) -> Value {
    let kind = server.run(&format!("TYPE {key}")).text();
    let (command, arguments) = match kind.as_str() {
        "list" => ("LRANGE", " 0 -1"),
        "zset" => ("ZRANGE", " 0 -1 WITHSCORES"),
        "set" => ("SMEMBERS", ""),
        "hash" => ("HGETALL", ""),
        "stream" => ("XINFO STREAM", " FULL COUNT 0"),
        _ => ("GET", ""),
    };
    let mut reply = server.run(&format!("{command} {key}{arguments}"));
    if let Value::Array(items) = &mut reply {
        let mut pairs: Vec<_> = items.chunks(2).map(<[_]>::to_vec).collect();
        match kind.as_str() {
            "set" => items.sort(),
            "hash" | "stream" => {
                // How a stream is cut into blocks is no part of its data.
                pairs.retain(|pair| !pair[0].text().starts_with("radix-tree"));
                pairs.sort();
                *items = pairs.concat();
            }
            _ => {}
        }
    }
    reply
}
