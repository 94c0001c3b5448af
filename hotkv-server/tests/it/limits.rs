//! Bad input, and clients that ask for too much.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::{Client, Embedded, Process, eventually};

const MB: usize = 1024 * 1024;

#[test]
fn a_protocol_error_is_explained_and_ends_the_connection() {
    let server = Embedded::with(&[("proto-max-bulk-len", "1mb")]);
    let long_line = "x".repeat(64 * 1024 + 1);
    for (input, reason) in [
        ("*x\r\n", "invalid multibulk length"),
        ("*3000000000\r\n", "invalid multibulk length"),
        ("*1\r\nPING\r\n", "expected '$', got 'P'"),
        ("*1\r\n\r\n", "expected '$', got '\\r'"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$1048577\r\n", "invalid bulk length"),
        ("*3\r\n$5\r\nRPUSH\r\n$1\r\nq\r\n$1\r\nxy\r\n", "expected CRLF after the bulk data"),
        ("RPUSH q \"x\r\n", "unbalanced quotes in request"),
        (&long_line, "too big inline request"),
    ] {
        let mut client = server.client();
        client.write(format!("PING\r\n{input}"));
        assert_eq!(
            client.read_until_closed(),
            format!("+PONG\r\n-ERR Protocol error: {reason}\r\n")
        );
    }
    assert_eq!(server.db.llen("q").unwrap(), 0);
}

#[test]
fn a_bad_command_gets_an_error_and_keeps_the_connection() {
    let server = Embedded::start();
    let mut client = server.client();
    for (request, error) in [
        ("NOSUCH a b", "ERR unknown command 'NOSUCH', with args beginning with: 'a' 'b' "),
        ("LLEN", "ERR wrong number of arguments for 'llen' command"),
        ("CLIENT", "ERR wrong number of arguments for 'client' command"),
        ("CLIENT ID 1", "ERR wrong number of arguments for 'client|id' command"),
        (
            "client MAINT_NOTIFICATIONS on",
            "ERR unknown subcommand 'MAINT_NOTIFICATIONS'. Try CLIENT HELP.",
        ),
        ("LRANGE q 0 x", "ERR value is not an integer or out of range"),
        ("SELECT 16", "ERR DB index is out of range"),
    ] {
        assert_eq!(client.run(request).text(), error);
    }
    assert!(client.call(&["x".repeat(MB), "y".repeat(MB)]).text().len() < 400);
}

#[test]
fn memory_follows_the_bytes_received_and_not_those_announced() {
    let server = Process::hotkv(&["--in-memory"]);
    let mut observer = server.client();
    let before = resident(&mut observer);
    let _boasters: Vec<_> = (0..20)
        .map(|_| {
            let mut client = server.client();
            client.write("PING\r\n*2000000000\r\n$500000000\r\nxxxx");
            client.read();
            client
        })
        .collect();
    assert!(resident(&mut observer) < before + 16 * MB);
}

#[test]
fn an_argument_of_many_megabytes_makes_the_round_trip() {
    let server = Embedded::start();
    let mut client = server.client();
    let job = "0123456789".repeat(2 * MB);
    assert_eq!(client.call(&["RPUSH", "jobs", &job]), ":1");
    assert!(client.run("LPOP jobs").text() == job);
}

#[test]
fn input_that_piles_up_ends_the_connection() {
    let server = Embedded::with(&[("client-query-buffer-limit", "1mb")]);
    let push = Client::encode(&["RPUSH", "q", &"x".repeat(100_000)]).repeat(20);
    for start in ["*2\r\n$4\r\nECHO\r\n$9000000\r\n", "BLPOP none 0\r\n", "MULTI\r\n"] {
        let mut client = server.client();
        let _ = client.try_write(&[start.as_bytes(), &push, b"EXEC\r\n"].concat());
        client.read_until_closed();
    }
    assert_eq!(server.client().info("client_query_buffer_limit_disconnections"), "3");
    assert_eq!(server.db.llen("q").unwrap(), 0);
}

#[test]
fn replies_that_pile_up_end_the_connection_if_there_is_a_limit() {
    for limit in ["normal 1mb 0 0", "normal 0 1mb 0"] {
        let server = Embedded::with(&[("client-output-buffer-limit", limit)]);
        server.db.rpush("big", ["x".repeat(MB)]).unwrap();
        let (mut sluggard, mut observer) = (server.client(), server.client());
        sluggard.write("LINDEX big 0\r\n".repeat(200));
        eventually("it is dropped", || {
            observer.info("client_output_buffer_limit_disconnections") == "1"
        });
    }
}

#[test]
fn a_client_that_never_reads_holds_up_only_itself() {
    let server = Process::hotkv(&["--in-memory"]);
    let (mut sluggard, mut other) = (server.client(), server.client());
    other.call(&["RPUSH", "big", &"x".repeat(MB)]);
    let before = resident(&mut other);
    sluggard.write("LINDEX big 0\r\n".repeat(300) + "RPUSH done x\r\n");
    eventually("its replies back up", || {
        other.run("CLIENT LIST").text().matches(" omem=0 ").count() == 1
    });
    thread::sleep(Duration::from_millis(200));
    assert_eq!(other.run("LLEN done"), ":0");
    assert!(resident(&mut other) < before + 100 * MB);

    (0..300).for_each(|_| assert_eq!(sluggard.read().text().len(), MB));
    assert_eq!(sluggard.read(), ":1");
}

#[test]
fn a_whole_pipeline_can_be_sent_before_any_reply_is_read() {
    let server = Embedded::start();
    let mut client = server.client();
    client.write(Client::encode(&["ECHO", &"x".repeat(MB / 4)]).repeat(200));
    (0..200).for_each(|_| assert_eq!(client.read().text().len(), MB / 4));
}

#[test]
fn an_endless_pipeline_does_not_hold_up_the_others() {
    let server = Embedded::with(&[("io-threads", "1")]);
    let (mut flooder, mut other) = (server.client(), server.client());
    let is_done = AtomicBool::new(false);
    let slowest = thread::scope(|scope| {
        scope.spawn(|| {
            flooder.send("CLIENT REPLY OFF");
            let burst = Client::encode(&["LLEN", "q"]).repeat(10_000);
            while !is_done.load(Ordering::Relaxed) {
                flooder.write(&burst);
            }
        });
        eventually("the flood has begun", || other.run("CLIENT LIST").text().contains("cmd=llen"));
        let time_ping = |_| {
            let start = Instant::now();
            other.run("PING");
            start.elapsed()
        };
        let slowest = (0..20).map(time_ping).max();
        is_done.store(true, Ordering::Relaxed);
        slowest.unwrap()
    });
    assert!(slowest < Duration::from_secs(2), "{slowest:?}");
}

#[test]
fn clients_beyond_maxclients_are_turned_away() {
    let server = Embedded::with(&[("maxclients", "2")]);
    let (mut first, mut second) = (server.client(), server.client());
    assert_eq!(server.client().read_until_closed(), "-ERR max number of clients reached\r\n");
    assert_eq!(second.run("QUIT"), "+OK");
    eventually("there is room", || first.info("connected_clients") == "1");
    assert_eq!(server.client().run("PING"), "+PONG");
    assert_eq!(first.info("rejected_connections"), "1");
}

#[test]
fn the_timeout_closes_idle_clients_but_not_blocked_ones() {
    let server = Embedded::start();
    let (mut worker, mut idler) = (server.client(), server.client());
    worker.send("BLPOP jobs 0");
    idler.await_blocked(1);
    assert_eq!(idler.run("CONFIG SET timeout 1"), "+OK");
    assert_eq!(idler.read_until_closed(), "");
    server.db.rpush("jobs", ["a"]).unwrap();
    assert_eq!(worker.read(), r#"["jobs", "a"]"#);
}

fn resident(client: &mut Client) -> usize {
    client.info("used_memory_rss").parse().unwrap()
}
