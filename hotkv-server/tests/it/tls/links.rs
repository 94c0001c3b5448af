//! Links between servers.

use std::net::TcpListener;

use super::Authority;
use crate::support::{Embedded, eventually};

const PASSWORD: [(&str, &str); 1] = [("requirepass", "secret")];

fn start_replica(ca: &Authority, primary: u16, others: &[(&str, &str)]) -> (Embedded, u16) {
    let primary = format!("127.0.0.1 {primary}");
    let link = [("replicaof", &*primary), ("tls-replication", "yes"), ("masterauth", "secret")];
    ca.serve(&ca.issue(), &[&link, others].concat())
}

#[track_caller]
fn await_info(server: &Embedded, text: &str) {
    let mut client = server.client();
    client.run("AUTH secret");
    eventually(text, || client.run("INFO replication").text().contains(text));
}

#[test]
fn a_replica_copies_follows_and_takes_over() {
    let ca = Authority::new();
    let linked = [("tls-replication", "yes"), ("masterauth", "secret")];
    let (primary, port) = ca.serve(&ca.issue(), &[&PASSWORD[..], &linked].concat());
    primary.db.rpush("jobs", ["x".repeat(4 << 20)]).unwrap();
    let (replica, replica_port) = start_replica(&ca, port, &PASSWORD);
    await_info(&primary, &format!("port={replica_port},state=online"));

    let mut client = ca.connect(port, Some(&ca.issue()));
    for (line, reply) in [("AUTH secret", "+OK"), ("RPUSH jobs b", ":2"), ("WAIT 1 0", ":1")] {
        assert_eq!(client.run(line).unwrap(), reply);
    }
    assert_eq!(replica.db.llen("jobs"), Ok(2));
    assert_eq!(client.run("FAILOVER").unwrap(), "+OK");
    await_info(&primary, "master_link_status:up");
    assert!(!replica.db.is_replica());
}

#[test]
fn a_primary_refuses_a_wrong_certificate_or_password() {
    let (ca, stranger) = (Authority::new(), Authority::new());
    let (primary, port) = ca.serve(&ca.issue(), &PASSWORD);
    primary.db.rpush("jobs", ["private"]).unwrap();
    let (forged, expired) = (stranger.issue(), ca.issue_expired());
    for settings in [
        &[("tls-client-cert-file", &*forged.cert), ("tls-client-key-file", &forged.key)][..],
        &[("tls-client-cert-file", &expired.cert), ("tls-client-key-file", &expired.key)],
        &[("masterauth", "wrong")],
        &[("tls-replication", "no")],
    ] {
        let (replica, _) = start_replica(&ca, port, settings);
        await_info(&replica, "master_link_error");
        assert_eq!(replica.db.dbsize(), Ok(0), "{settings:?}");
    }
}

#[test]
fn a_replica_refuses_a_wrong_certificate() {
    let (ca, stranger) = (Authority::new(), Authority::new());
    let misnamed = ca.issue_with("elsewhere.example", |_| ());
    for (shown, checks_name, outcome) in [
        (&misnamed, "yes", "not valid for name"),
        (&misnamed, "no", "master_link_status:up"),
        (&stranger.issue_with("elsewhere.example", |_| ()), "no", "invalid peer certificate"),
        (&stranger.issue(), "yes", "invalid peer certificate"),
        (&ca.issue_expired(), "no", "certificate expired"),
    ] {
        let (_primary, port) = ca.serve(shown, &PASSWORD);
        await_info(&start_replica(&ca, port, &[("tls-check-hostname", checks_name)]).0, outcome);
    }
}

#[test]
fn a_replica_gives_up_on_a_primary_that_stalls_the_handshake() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (ca, port) = (Authority::new(), silent.local_addr().unwrap().port());
    await_info(
        &start_replica(&ca, port, &[("repl-timeout", "2")]).0,
        "master_link_error:timed out",
    );
}
