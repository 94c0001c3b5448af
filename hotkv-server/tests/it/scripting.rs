//! Scripts and functions in a server: isolation, slow scripts, and what survives a restart.

use std::path::Path;

use hotkv_core::Db;
use tempfile::tempdir;

use crate::support::{Client, Embedded, Process, Value, eventually};

const LIBRARY: &str = "#!lua name=jobs
    redis.register_function('add', function(keys, args)
        return redis.call('RPUSH', keys[1], args[1])
    end)";
/// One worker, so that a slow script has taken the only one.
const IMPATIENT: &[(&str, &str)] = &[("busy-reply-threshold", "10"), ("io-threads", "1")];

fn eval(client: &mut Client, script: &str) -> Value {
    client.call(&["EVAL", script, "0"])
}

/// Runs `start` and then a loop without end. Returns once other clients get BUSY.
fn run_away(port: u16, start: &str) -> Client {
    let (mut runner, mut other) = (Client::connect(port), Client::connect(port));
    runner.write(Client::encode(&["EVAL", &format!("{start} while true do end"), "0"]));
    eventually("the server is busy", || other.run("PING").text().starts_with("BUSY"));
    runner
}

fn serve(dir: &Path) -> Embedded {
    Embedded::serving(Db::open(dir).unwrap(), &[])
}

fn close(Embedded { server, db }: Embedded) {
    server.shutdown();
    db.close().unwrap();
}

#[test]
fn whoever_acts_on_a_scripts_message_finds_all_of_its_writes() {
    let server = Embedded::with(&[("io-threads", "4"), ("busy-reply-threshold", "0")]);
    let script = "redis.call('PUBLISH', 'events', 'queued')
        for i = 1, 5e6 do end
        redis.call('RPUSH', 'jobs', 'resize')";
    // Two, because the last task that a thread wakes waits for that thread.
    let [mut runner, mut first, mut second] = [(); 3].map(|()| server.client());
    first.run("SUBSCRIBE events");
    second.run("SUBSCRIBE events");
    for round in 1..=5 {
        runner.write(Client::encode(&["EVAL", script, "0"]));
        assert_eq!(first.read(), r#"["message", "events", "queued"]"#);
        assert_eq!(server.db.llen("jobs").unwrap(), round);
        runner.read();
    }
}

#[test]
fn nobody_sees_the_middle_of_a_script() {
    let server = Embedded::with(&[("io-threads", "2")]);
    let mut client = server.client();
    // The keys are not declared, so they are locked as the script reaches them.
    let script = "for i = 1, 20 do redis.call('INCR', 'count' .. i) end";
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (0..200).for_each(|_| _ = eval(&mut client, script)));
        let mut reader = server.client();
        while !writer.is_finished() {
            let counts = reader.run("MGET count1 count10 count20");
            assert!(counts.items().iter().all(|count| *count == counts.items()[0]), "{counts}");
        }
    });
    assert_eq!(client.run("GET count20"), r#""200""#);
}

#[test]
fn replies_become_lua_values() {
    let server = Embedded::start();
    let mut client = server.client();
    client.run("HSET job state done");
    client.run("ZADD ranked 1.5 a");
    client.run("SADD tags x");
    for (protocol, command, expected) in [
        (2, "'DECRBY', 'count', 12", "-12"),
        (2, "'HMGET', 'job', 'state', 'none'", r#"["done",false]"#),
        (2, "'BLPOP', 'none', 0", "false"),
        (2, "'PING'", r#"{"ok":"PONG"}"#),
        (3, "'GET', 'none'", "null"),
        (3, "'HGETALL', 'job'", r#"{"map":{"state":"done"}}"#),
        (3, "'SMEMBERS', 'tags'", r#"{"set":{"x":true}}"#),
        (3, "'ZSCORE', 'ranked', 'a'", r#"{"double":1.5}"#),
    ] {
        let script =
            format!("redis.setresp({protocol}) return cjson.encode(redis.call({command}))");
        assert_eq!(eval(&mut client, &script).text(), expected, "{command}");
    }
    let verbatim = "redis.setresp(3) return redis.call('INFO', 'server').verbatim_string.format";
    assert_eq!(eval(&mut client, verbatim), r#""txt""#);
}

#[test]
fn a_script_in_a_transaction_selects_for_itself_alone() {
    let server = Embedded::start();
    let mut client = server.client();
    client.run("MULTI");
    eval(&mut client, "redis.call('SELECT', 1) return redis.call('RPUSH', 'jobs', 'a')");
    client.run("LLEN jobs");
    assert_eq!(client.run("EXEC"), "[:1, :0]");
    client.run("SELECT 1");
    assert_eq!(client.run("LLEN jobs"), ":1");
}

#[test]
fn a_slow_script_makes_others_busy_until_it_is_killed() {
    let server = Embedded::with(IMPATIENT);
    let mut client = server.client();
    assert!(client.run("SCRIPT KILL").text().starts_with("NOTBUSY"));
    let mut runner = run_away(server.port(), "");
    assert!(client.run("FUNCTION KILL").text().starts_with("BUSY"));
    assert!(client.run("SHUTDOWN").text().starts_with("BUSY"));
    assert_eq!(client.run("SCRIPT KILL"), "+OK");
    assert!(runner.read().text().starts_with("ERR Script killed by user"));
    assert_eq!(eval(&mut client, "return 1"), ":1");
}

/// Hanging up and WATCH both need a lock that the script holds.
#[test]
fn a_kill_is_heard_while_other_clients_wait_for_the_scripts_keys() {
    let server = Embedded::with(IMPATIENT);
    let (mut worker, mut watcher) = (server.client(), server.client());
    worker.send("BLPOP jobs 0");
    watcher.await_blocked(1);
    let mut runner = run_away(server.port(), "redis.call('LLEN', 'jobs')");
    drop(worker);
    watcher.send("WATCH jobs");
    let mut operator = server.client();
    assert!(operator.run("PING").text().starts_with("BUSY"));
    assert_eq!(operator.run("SCRIPT KILL"), "+OK");
    assert!(runner.read().text().starts_with("ERR Script killed by user"));
    assert_eq!(watcher.read(), "+OK");
}

#[test]
fn an_embedded_server_stops_despite_a_slow_script() {
    let server = Embedded::with(IMPATIENT);
    let _runner = run_away(server.port(), "");
    server.server.shutdown();
    assert_eq!(server.db.llen("jobs").unwrap(), 0);
}

#[test]
fn a_script_that_shutdown_interrupts_leaves_none_of_its_writes() {
    let mut first = Process::hotkv(&["--busy-reply-threshold", "10"]);
    let mut client = first.client();
    client.run("RPUSH jobs a");
    let _runner = run_away(first.port(), "redis.call('LPOP', 'jobs')");
    assert!(client.run("SCRIPT KILL").text().starts_with("UNKILLABLE"));
    client.send("SHUTDOWN NOSAVE");
    assert!(first.exit_status().success());

    let second = Process::hotkv(&["--dir", first.folder().to_str().unwrap()]);
    assert_eq!(second.client().run("LRANGE jobs 0 -1"), r#"["a"]"#);
}

#[test]
fn a_restart_replays_what_a_script_did_and_not_the_script() {
    let dir = tempdir().unwrap();
    let server = serve(dir.path());
    let script = "redis.call('RPUSH', 'jobs', redis.call('TIME')[2], math.random(1e9))
                  error('after the write')";
    assert!(eval(&mut server.client(), script).text().contains("after the write"));
    let before = server.client().run("LRANGE jobs 0 -1");
    assert_eq!(before.items().len(), 2);
    close(server);
    assert_eq!(serve(dir.path()).client().run("LRANGE jobs 0 -1"), before);
}

#[test]
fn libraries_survive_restarts_compaction_and_flushall() {
    let dir = tempdir().unwrap();
    let server = serve(dir.path());
    assert_eq!(server.client().call(&["FUNCTION", "LOAD", LIBRARY]), r#""jobs""#);
    close(server);

    let server = serve(dir.path());
    let mut client = server.client();
    assert_eq!(client.run("FCALL add 1 jobs a"), ":1");
    client.run("FLUSHALL");
    client.run("BGREWRITEAOF");
    eventually("it has compacted", || client.info("aof_rewrite_in_progress") == "0");
    close(server);

    let server = serve(dir.path());
    assert_eq!(server.client().run("FCALL add 1 jobs a"), ":1");
    assert_eq!(server.client().run("FUNCTION DELETE jobs"), "+OK");
    close(server);
    assert_eq!(serve(dir.path()).client().run("FUNCTION LIST"), "[]");
}

#[test]
fn a_dump_from_redis_is_restored_unless_it_is_damaged() {
    /// FUNCTION DUMP of Redis 7.2.11, which has compressed the source.
    const DUMP: &[u8] = b"\xf5\xc3@Y@y\x1f#!lua name=jobs\nredis.register_f\x0function('echo', \
        \xe0\x00\x10\x11keys, args) return`\x0c\x05[1] ..\xe0\x16\n\x03end)\x0b\x00\x84g,\xa7\xa3wuH";
    let server = Embedded::start();
    let mut client = server.client();
    let mut restore = |payload: &[u8]| client.call(&[&b"FUNCTION"[..], b"RESTORE", payload]);
    assert!(restore(&DUMP[1..]).text().contains("checksum"));
    assert_eq!(restore(DUMP), "+OK");
    assert_eq!(client.run("FCALL echo 0 ab"), r#""abababab""#);
}

#[test]
fn eval_cannot_grow_the_cache_for_ever_or_push_out_a_loaded_script() {
    let server = Embedded::start();
    let mut client = server.client();
    let digest = client.call(&["SCRIPT", "LOAD", "return 'kept'"]).text();
    let scripts = (0..5100).map(|number| format!("return {number}"));
    let requests = scripts.flat_map(|script| Client::encode(&["EVAL", &script, "0"]));
    client.write(requests.collect::<Vec<_>>());
    (0..5100).for_each(|number| assert_eq!(client.read().integer(), number));
    assert_eq!(client.info("number_of_cached_scripts"), "5001");
    assert_eq!(client.call(&["EVALSHA", &digest, "0"]), r#""kept""#);
}

#[test]
fn a_script_past_the_memory_limit_fails_and_its_memory_is_freed() {
    let server = Embedded::with(&[("lua-memory-limit", "8mb")]);
    let mut client = server.client();
    let hoard = "local all = {} for i = 1, 1e9 do all[i] = ('x'):rep(1e4) .. i end";
    assert!(eval(&mut client, hoard).text().starts_with("ERR not enough memory"));
    assert!((1..1 << 20).contains(&client.info("used_memory_lua").parse().unwrap()));
    assert!(eval(&mut client, "return redis.call('INFO')").text().contains("used_memory_lua"));
}
