//! MONITOR.

use crate::support::{Client, Embedded, eventually};

fn monitor_of(server: &Embedded) -> Client {
    let mut monitor = server.client();
    assert_eq!(monitor.run("MONITOR"), "+OK");
    monitor
}

/// The next line, without its time, and with "client" for an address.
fn next_line(monitor: &mut Client) -> String {
    let line = monitor.read().text();
    let [time, database, source, words] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        panic!("{line}")
    };
    assert!(time.parse::<f64>().unwrap() > 1e9, "{line}");
    let source = if source.starts_with("127.0.0.1:") { "client]" } else { source };
    format!("{database} {source} {words}")
}

#[test]
fn it_shows_commands_as_text_without_passwords() {
    let server = Embedded::start();
    let (mut monitor, mut client) = (monitor_of(&server), server.client());
    client.call(&[&b"RPUSH"[..], b"jobs", b"it's \"a\"\r\n+OK\\\xff\x1b"]);
    for line in ["AUTH secret", "CONFIG SET masterauth secret", "SELECT 2", "MULTI", "PING", "EXEC"]
    {
        client.run(line);
    }
    client.run("HELLO 2 AUTH user two words");
    client.call(&["ECHO", &"x".repeat(5000)]);
    for expected in [
        r#"[0 client] "RPUSH" "jobs" "it's \"a\"\r\n+OK\\\xff\x1b""#,
        r#"[0 client] "AUTH" "(redacted)""#,
        r#"[0 client] "SELECT" "2""#,
        r#"[2 client] "MULTI""#,
        r#"[2 client] "PING""#,
        r#"[2 client] "EXEC""#,
        r#"[2 client] "HELLO" "2" "AUTH" "(redacted)" "(redacted)" "(redacted)""#,
        &format!(r#"[2 client] "ECHO" "{}... (904 more bytes)""#, "x".repeat(4096)),
    ] {
        assert_eq!(next_line(&mut monitor), expected);
    }
}

#[cfg(feature = "scripting")]
#[test]
fn a_script_is_followed_by_its_commands() {
    let server = Embedded::start();
    let mut monitor = monitor_of(&server);
    server.client().run("EVAL redis.call('llen','jobs') 0");
    assert_eq!(next_line(&mut monitor), r#"[0 client] "EVAL" "redis.call('llen','jobs')" "0""#);
    assert_eq!(next_line(&mut monitor), r#"[0 lua] "llen" "jobs""#);
}

#[test]
fn reset_ends_it() {
    let server = Embedded::start();
    let (mut monitor, mut client) = (monitor_of(&server), server.client());
    assert!(client.run("CLIENT LIST").text().contains("flags=O"));
    monitor.send("RESET");
    while monitor.read() != "+RESET" {}
    client.run("ECHO unseen");
    assert_eq!(monitor.run("PING"), "+PONG");
}

#[test]
fn a_monitor_that_does_not_read_is_dropped_and_holds_nobody_up() {
    let server = Embedded::with(&[("client-output-buffer-limit", "pubsub 256kb 0 0")]);
    let (_sluggard, mut client) = (monitor_of(&server), server.client());
    let request = vec!["x".repeat(4000); 20];
    eventually("the monitor is dropped", || {
        assert_eq!(client.call(&[&["EXISTS".to_owned()], &request[..]].concat()).integer(), 0);
        client.info("client_output_buffer_limit_disconnections") == "1"
    });
    eventually("it is off the list", || client.info("connected_clients") == "1");
}
