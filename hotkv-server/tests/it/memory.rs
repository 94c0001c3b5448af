//! `maxmemory`, and the figures of INFO and MEMORY USAGE.

use crate::support::{Client, Embedded, Process, Value, eventually};

const MB: usize = 1024 * 1024;
const OOM: &str = r#"-"OOM command not allowed when used memory > 'maxmemory'.""#;

fn used(client: &mut Client) -> usize {
    client.info("used_memory").parse().unwrap()
}

fn push_job(client: &mut Client) -> Value {
    client.call(&["RPUSH", "jobs", &"x".repeat(MB / 16)])
}

/// Fills a server to its limit, drains it, and checks its figures on the way.
fn fill_and_drain(mut client: Client) {
    let empty = used(&mut client);
    assert_eq!(client.run(&format!("CONFIG SET maxmemory {}", empty + 8 * MB)), "+OK");
    eventually("the server is full", || push_job(&mut client) == OOM);
    let jobs = client.run("LLEN jobs").integer() as usize;
    let data = jobs * MB / 16;
    assert!(data > 7 * MB, "only {jobs} jobs fitted");
    let reported = client.run("MEMORY USAGE jobs").integer() as usize;
    assert!((data..data + data / 10).contains(&reported), "{reported} for {data}");
    assert!((data..data + data / 4).contains(&(used(&mut client) - empty)));

    (0..jobs).for_each(|_| assert_eq!(client.run("LPOP jobs").text().len(), MB / 16));
    eventually("the memory is free", || used(&mut client) < empty + MB);
    assert!(client.info("used_memory_peak").parse::<usize>().unwrap() > data);
    assert_eq!(push_job(&mut client), ":1");
}

#[test]
fn the_program_refuses_jobs_at_its_limit_and_takes_them_again_once_drained() {
    fill_and_drain(Process::hotkv(&["--in-memory"]).client());
}

#[test]
fn a_program_that_falls_quiet_gives_freed_memory_back() {
    let server = Process::hotkv(&["--in-memory"]);
    let mut client = server.client();
    let resident = |client: &mut Client| client.info("used_memory_rss").parse::<usize>().unwrap();
    (0..1024).for_each(|_| _ = push_job(&mut client));
    let full = resident(&mut client);
    assert_eq!(client.run("DEL jobs"), ":1");
    eventually("the system has the memory", || resident(&mut client) + 48 * MB < full);
}

#[test]
fn an_embedded_server_refuses_jobs_at_its_limit_and_takes_them_again_once_drained() {
    fill_and_drain(Embedded::start().client());
}

#[test]
fn an_embedded_server_counts_many_keys_and_not_its_host() {
    let server = Embedded::start();
    let mut client = server.client();
    assert_eq!(used(&mut client), 0);
    (0..25_000).for_each(|key| _ = server.db.rpush(key.to_string(), [[0; 200]]).unwrap());
    eventually("the keys are counted", || (5_000_000..10_000_000).contains(&used(&mut client)));
}

#[test]
fn workers_go_on_while_memory_is_short() {
    let server = Embedded::start();
    let mut client = server.client();
    client.run("RPUSH q a b c d");
    client.run("XADD s 1-0 f v");
    client.run("XGROUP CREATE s g 0");
    client.run("CONFIG SET maxmemory 1");
    for (request, reply) in [
        ("RPUSH q e", OOM),
        ("XADD s * f v", OOM),
        ("SET k v", OOM),
        ("HSET h f v", OOM),
        ("BLPOP q 0", r#"["q", "a"]"#),
        ("BLMOVE q working LEFT RIGHT 0", r#""b""#),
        ("LREM working 1 b", ":1"),
        ("XREADGROUP GROUP g w STREAMS s >", r#"[["s", [["1-0", ["f", "v"]]]]]"#),
        ("XACK s g 1-0", ":1"),
        ("MULTI", "+OK"),
        ("LPOP q", "+QUEUED"),
        ("EXEC", r#"["c"]"#),
        ("LRANGE q 0 -1", r#"["d"]"#),
    ] {
        assert_eq!(client.run(request), reply, "{request}");
    }
    assert_eq!(client.info("errorstat_OOM"), "count=4");
    assert!(client.info("cmdstat_rpush").ends_with("rejected_calls=1,failed_calls=0"));
}

#[test]
fn a_transaction_that_adds_data_is_refused_whole() {
    let server = Embedded::start();
    let mut client = server.client();
    for request in ["RPUSH q a", "MULTI", "LPOP q", "RPUSH q b"] {
        client.run(request);
    }
    server.client().run("CONFIG SET maxmemory 1");
    assert!(
        client.run("EXEC").text().starts_with("EXECABORT Transaction discarded because of: OOM")
    );
    assert_eq!(client.run("LRANGE q 0 -1"), r#"["a"]"#);
}

#[cfg(feature = "scripting")]
#[test]
fn a_script_is_refused_before_its_first_write_or_not_at_all() {
    let server = Embedded::start();
    let mut client = server.client();
    client.run("RPUSH q a");
    client.run("CONFIG SET maxmemory 1");
    for (start, reply) in [
        ("", "-\"OOM "),
        ("#!lua\nredis.call('LPOP', 'q')", "-\"OOM "),
        ("#!lua flags=allow-oom\n", ":2"),
        ("redis.call('LPOP', 'q')", ":2"),
    ] {
        let script = format!("{start} return redis.call('RPUSH', 'q', 'b')");
        assert!(client.call(&["EVAL", &script, "0"]).to_string().starts_with(reply), "{script}");
    }
}

#[test]
fn memory_usage_checks_its_arguments() {
    let server = Embedded::start();
    let mut client = server.client();
    assert_eq!(client.run("MEMORY USAGE nothing SAMPLES 0"), "nil-bulk");
    for options in ["SAMPLES -1", "SAMPLES", "ALL"] {
        assert_eq!(client.run(&format!("MEMORY USAGE q {options}")), r#"-"ERR syntax error""#);
    }
}
