//! SLOWLOG.

use crate::support::{Client, Embedded, Value};

/// The logged requests, oldest first, each as its words with spaces between them.
fn logged(client: &mut Client) -> Vec<String> {
    let words =
        |entry: &Value| entry.items()[3].items().iter().map(Value::text).collect::<Vec<_>>();
    client.run("SLOWLOG GET -1").items().iter().rev().map(|entry| words(entry).join(" ")).collect()
}

fn logging_everything() -> Embedded {
    Embedded::with(&[("slowlog-log-slower-than", "0")])
}

#[test]
fn it_keeps_the_latest_entries_with_their_client() {
    let server = Embedded::with(&[("slowlog-log-slower-than", "0"), ("slowlog-max-len", "3")]);
    let mut client = server.client();
    for line in ["CLIENT SETNAME worker", "MULTI", "ECHO a", "ECHO b", "EXEC"] {
        client.run(line);
    }
    assert_eq!(logged(&mut client), ["MULTI", "ECHO a", "ECHO b"]);
    let newest = client.run("SLOWLOG GET 1");
    let [id, _, _, _, address, name] = newest.items()[0].items() else { panic!("{newest}") };
    assert_eq!((newest.items().len(), id.integer(), name.text()), (1, 4, "worker".into()));
    assert!(address.text().starts_with("127.0.0.1:"));
    assert_eq!(client.run("SLOWLOG LEN").integer(), 3);
    assert!(client.run("SLOWLOG GET -2").text().contains("greater than or equal to -1"));

    client.run("CONFIG SET slowlog-log-slower-than -1");
    assert_eq!(client.run("SLOWLOG RESET"), "+OK");
    assert_eq!(client.run("SLOWLOG LEN").integer(), 0);
}

#[test]
fn passwords_are_hidden_even_in_requests_that_fail() {
    let server = logging_everything();
    let mut client = server.client();
    let cases = [
        ("AUTH secret", "AUTH *"),
        ("auth user secret", "auth * *"),
        ("HELLO 2 SETNAME me AUTH user secret", "HELLO 2 SETNAME me AUTH * *"),
        ("HELLO 9 auth secret", "HELLO 9 auth *"),
        ("HELLO 3 AUTH user two SETNAME words", "HELLO 3 AUTH * * * *"),
        ("HELLO 3 SETNAME AUTH user secret", "HELLO 3 SETNAME AUTH * *"),
        ("HELLO 3 ATUH user secret", "HELLO 3 * * *"),
        ("HELLO user secret", "HELLO * *"),
        ("CONFIG SET timeout 0 maxclients 99", "CONFIG SET timeout 0 maxclients 99"),
        ("CONFIG SET timeout 0 MasterAuth secret", "CONFIG SET timeout 0 MasterAuth *"),
        ("CONFIG SET requirepass open the timeout door", "CONFIG SET requirepass * * * *"),
        ("CONFIG SET requirepas two words", "CONFIG SET * * *"),
        ("CONFIG SET requirepass=two words", "CONFIG SET * *"),
        ("CONFIG SET timeout requirepass port knock", "CONFIG SET timeout requirepass * *"),
        #[cfg(feature = "cluster")]
        ("MIGRATE h 1 k 0 9 REPLACE KEYS a b", "MIGRATE h 1 k 0 9 REPLACE KEYS a b"),
        #[cfg(feature = "cluster")]
        ("MIGRATE h 1 k 0 9 AUTH two keys words", "MIGRATE h 1 k 0 9 AUTH * * *"),
        #[cfg(feature = "cluster")]
        ("MIGRATE h 1 k AUTH2 user two words", "MIGRATE h 1 k AUTH2 * * *"),
        #[cfg(feature = "cluster")]
        ("MIGRATE h 1 k 0 9 ATUH secret", "MIGRATE h 1 k 0 9 * *"),
    ];
    cases.iter().for_each(|(line, _)| drop(client.run(line)));
    assert_eq!(logged(&mut client), cases.map(|(_, shown)| shown.replace('*', "(redacted)")));
}

#[test]
fn long_requests_are_cut() {
    let server = logging_everything();
    let mut client = server.client();
    client.run(&format!("RPUSH jobs {}{}", "x".repeat(130), " y".repeat(40)));
    let (first, others) = ("x".repeat(128), " y".repeat(28));
    let shown = format!("RPUSH jobs {first}... (2 more bytes){others} ... (12 more arguments)");
    assert_eq!(logged(&mut client), [shown]);
}

/// The threshold is high enough for the coarse clock to be used.
#[cfg(feature = "scripting")]
#[test]
fn the_slow_command_of_a_pipeline_is_found_and_a_wait_is_not_slow() {
    const SPIN: &str = "local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end \
        local stop = now() + 0.5 while now() < stop do end";
    let server = Embedded::with(&[("slowlog-log-slower-than", "450000")]);
    let mut client = server.client();
    let quick = "PING\r\n".repeat(5);
    client.write(format!("{quick}EVAL \"{SPIN}\" 0\r\n{quick}BLPOP none 0.5\r\n{quick}"));
    (0..17).for_each(|_| drop(client.read()));
    let logged = logged(&mut client);
    assert!(logged.len() == 1 && logged[0].starts_with("EVAL"), "{logged:?}");
    assert!(client.run("SLOWLOG GET").items()[0].items()[2].integer() >= 499_000);
}
