//! `metrics-port`: the metrics, the health checks and the limits of the HTTP side.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::{Embedded, PATIENCE, eventually};

fn start(settings: &[(&str, &str)]) -> (Embedded, u16) {
    Embedded::with_second_port("metrics-port", settings)
}

/// Sends bytes, and returns the status and the body of the response.
fn exchange(port: u16, request: &str) -> (u16, String) {
    let (mut socket, mut response) =
        (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    assert!(body.is_empty() || head.contains(&format!("Content-Length: {}", body.len())));
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

pub fn get(port: u16, path: &str) -> (u16, String) {
    exchange(port, &format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
}

/// The value of one series, named without the prefix.
pub fn sample(port: u16, series: &str) -> Option<f64> {
    let (page, start) = (get(port, "/metrics").1, format!("hotkv_{series} "));
    page.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
}

#[test]
fn the_metrics_follow_a_job_through_its_queue() {
    let (server, port) = start(&[("metrics-keys", "jobs jobs")]);
    let (mut worker, mut producer) = (server.client(), server.client());
    let check = |expected: &[(&str, f64)]| {
        for &(series, value) in expected {
            assert_eq!(sample(port, series), Some(value), "{series}");
        }
    };
    worker.send("BLPOP jobs other 0");
    producer.await_blocked(1);
    check(&[("waiters", 1.0), (r#"key_waiters{db="0",key="jobs"}"#, 1.0), ("clients", 2.0)]);

    producer.run("RPUSH jobs a b c");
    worker.read();
    worker.run("BLPOP other 0.01");
    producer.run("GET jobs");
    check(&[
        ("waiters", 0.0),
        (r#"key_depth{db="0",key="jobs"}"#, 2.0),
        (r#"keys{db="0"}"#, 1.0),
        ("wait_seconds_count", 1.0),
        (r#"wait_seconds_bucket{le="+Inf"}"#, 1.0),
        ("timed_out_waits_total", 1.0),
        (r#"commands_total{command="blpop"}"#, 2.0),
        (r#"command_errors_total{command="get"}"#, 1.0),
        (r#"errors_total{code="WRONGTYPE"}"#, 1.0),
    ]);
    assert!(sample(port, "wait_seconds_sum") > Some(0.0));
    assert!(sample(port, "memory_resident_bytes") > Some(0.0));
}

#[test]
fn a_name_of_a_key_stays_inside_its_label() {
    let (server, port) = start(&[]);
    let key = r#"a"}\b"#;
    server.db.select(3).unwrap().rpush(key, ["job"]).unwrap();
    assert_eq!(server.client().call(&["CONFIG", "SET", "metrics-keys", key]), "+OK");
    assert_eq!(sample(port, r#"key_depth{db="3",key="a\"}\\b"}"#), Some(1.0));
}

#[test]
fn a_replica_is_ready_only_while_it_follows() {
    let (primary, primary_port) = start(&[]);
    let (_replica, port) = start(&[("replicaof", &format!("127.0.0.1 {}", primary.port()))]);
    eventually("the replica is ready", || get(port, "/ready") == (200, "ok\n".into()));
    primary.db.rpush("jobs", ["a"]).unwrap();
    eventually("it has caught up", || sample(primary_port, "replication_lag_bytes") == Some(0.0));
    assert_eq!(sample(primary_port, "replicas"), Some(1.0));
    assert_eq!(sample(port, "replication_offset_bytes"), Some(primary.db.offset() as f64));

    drop(primary);
    eventually("the replica is not ready", || get(port, "/ready").0 == 503);
    assert_eq!(sample(port, "primary_link_down"), Some(1.0));
    assert_eq!(get(port, "/health").0, 200);
}

#[cfg(feature = "scripting")]
#[test]
fn a_script_that_has_the_engine_does_not_hold_up_a_scrape() {
    let (server, port) = start(&[("busy-reply-threshold", "1")]);
    let mut looper = server.client();
    looper.write("EVAL \"while true do end\" 0\r\n");
    eventually("the script is slow", || get(port, "/ready").0 == 503);
    assert_eq!((sample(port, "script_busy"), sample(port, "waiters")), (Some(1.0), None));
    assert_eq!(server.client().run("SCRIPT KILL"), "+OK");
}

#[test]
fn other_requests_are_refused() {
    let (_server, port) = start(&[]);
    let long = format!("GET /health HTTP/1.1\r\nCookie: {}\r\n\r\n", "x".repeat(9000));
    for (request, status) in [
        ("GET /health?verbose HTTP/1.0\n\n", 200),
        ("GET / HTTP/1.1\r\n\r\n", 404),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", 405),
        ("*1\r\n$4\r\nPING\r\n", 400),
        (&long, 431),
    ] {
        assert_eq!(exchange(port, request).0, status, "{request:.40}");
    }
    assert_eq!(exchange(port, "HEAD /metrics HTTP/1.1\r\n\r\n"), (200, String::new()));
}

#[test]
fn silent_connections_lose_their_places() {
    let (server, port) = start(&[]);
    let _silent: Vec<_> =
        (0..20).map(|_| TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
    assert_eq!(server.client().run("PING"), "+PONG");
    assert_eq!(get(port, "/health").0, 200);
}
