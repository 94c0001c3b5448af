//! INFO, COMMAND and CONFIG.

use crate::support::Embedded;

#[test]
fn info_has_what_job_frameworks_read() {
    let server = Embedded::start();
    let mut client = server.client();
    assert_eq!(client.info("redis_version"), "7.2.11");
    assert_eq!(client.info("maxmemory_policy"), "noeviction");
    assert_eq!(client.info("tcp_port"), server.port().to_string());
    for name in ["loading", "uptime_in_days", "cluster_enabled", "blocked_clients"] {
        assert_eq!(client.info(name), "0", "{name}");
    }
    assert!(client.info("used_memory_peak_human").ends_with(['B', 'K', 'M', 'G']));

    let mut titles = |request| {
        let report = client.run(request).text();
        report.lines().filter_map(|line| line.strip_prefix("# ")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(titles("INFO KEYSPACE clients nosuch"), "Clients Keyspace");
    assert!(
        !titles("INFO").contains("Commandstats") && titles("INFO all").contains("Commandstats")
    );
}

#[test]
fn info_counts_calls_and_errors_until_they_are_reset() {
    let server = Embedded::with(&[("io-threads", "2")]);
    let mut client = server.client();
    for request in ["LSET q 0 x", "LSET q", "RPUSH q a", "LSET q 0 x"] {
        server.client().run(request);
    }
    let counts = client.info("cmdstat_lset");
    assert!(counts.starts_with("calls=2,") && counts.ends_with("rejected_calls=1,failed_calls=1"));
    assert_eq!(client.info("errorstat_ERR"), "count=2");
    assert_eq!(client.info("db0"), "keys=1,expires=0");

    client.run("CONFIG RESETSTAT");
    assert_eq!(client.info("total_commands_processed"), "1");
    assert_eq!(client.info("total_error_replies"), "0");
}

#[test]
fn command_reports_the_table() {
    let server = Embedded::start();
    let mut client = server.client();
    assert_eq!(
        client.run("COMMAND INFO BLPOP nosuch"),
        r#"[["blpop", :-3, [+write, +blocking], :1, :-2, :1, [+"@write", +"@blocking", +"@list"], [], [], []], nil-bulk]"#
    );
    assert_eq!(client.run("COMMAND").items().len() as i64, client.run("COMMAND COUNT").integer());
    assert_eq!(
        client.run("COMMAND LIST FILTERBY PATTERN config|re*"),
        r#"["config|resetstat", "config|rewrite"]"#
    );
    assert_eq!(client.run("COMMAND DOCS client|id").items()[1].items()[3], r#""connection""#);
    assert_eq!(client.run("CONFIG HELP").items()[1], "+GET");
}

#[test]
fn command_getkeys_finds_fixed_and_movable_keys() {
    let server = Embedded::start();
    let mut client = server.client();
    for (request, reply) in [
        ("LLEN a", r#"["a"]"#),
        ("BLPOP a b 0", r#"["a", "b"]"#),
        ("BLMOVE a b LEFT LEFT 0", r#"["a", "b"]"#),
        ("BLMPOP 0 2 a b LEFT", r#"["a", "b"]"#),
        ("LMPOP 9 a LEFT", r#"-"ERR Invalid arguments specified for command""#),
        ("LLEN", r#"-"ERR Invalid number of arguments specified for command""#),
        ("PING", r#"-"ERR The command has no key arguments""#),
        ("NOSUCH a", r#"-"ERR Invalid command specified""#),
    ] {
        assert_eq!(client.run(&format!("COMMAND GETKEYS {request}")), reply, "{request}");
    }
}

#[test]
fn config_set_changes_all_its_settings_or_none() {
    let server = Embedded::start();
    let mut client = server.client();
    assert_eq!(client.run("CONFIG SET MAXCLIENTS 50 list-max-ziplist-size 4"), "+OK");
    for (request, error) in [
        (
            "maxclients 60 timeout soon",
            "(possibly related to argument 'timeout') - argument couldn't be parsed into an integer",
        ),
        ("maxclients 60 maxclients 70", "duplicate parameter"),
        (
            "maxclients 60 nosuch 1",
            "Unknown option or number of arguments for CONFIG SET - 'nosuch'",
        ),
        ("maxclients 60 timeout", "syntax error"),
    ] {
        let reply = client.run(&format!("CONFIG SET {request}")).text();
        assert!(reply.ends_with(error), "{reply}");
    }
    assert_eq!(
        client.run("CONFIG GET maxc* MAXCLIENTS list-max-*"),
        r#"["maxclients", "50", "list-max-listpack-size", "4", "list-max-ziplist-size", "4"]"#
    );
    assert_eq!(
        client.run("CONFIG REWRITE").text(),
        "ERR The server is running without a config file"
    );
}
