//! The `hotkv-server` program: flags, files and signals.

use std::fs;
use std::process::{Command, Output};

use crate::support::Process;

fn run_to_its_end(arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    Command::new(Process::HOTKV).args(arguments).current_dir(&folder).output().unwrap()
}

#[test]
fn help_lists_the_settings() {
    let output = run_to_its_end(&["--help"]);
    let help = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success());
    assert!(help.contains("--requirepass") && help.contains("[default: 6379]"), "{help}");
}

#[test]
fn a_bad_setting_stops_start_up_and_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "# Settings\nmaxclient 10\n").unwrap();
    for (arguments, complaint) in [
        (&["--prot", "1"][..], "--prot"),
        (&["--port", "70000"], "bad value for port: argument must be between 0 and 65535"),
        (&["--appendonly", "maybe"], "bad value for appendonly"),
        (&["--dir", "missing"], "bad value for dir"),
        (&["missing.conf"], "cannot read missing.conf"),
        (&[file.path().to_str().unwrap()], "line 2: unknown setting \"maxclient\""),
    ] {
        let output = run_to_its_end(arguments);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(complaint), "{message}");
    }
}

#[test]
fn flags_override_the_file_and_rewrite_keeps_changes_across_a_restart() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    fs::write(path, "# Ours\nmaxclients 20\ntimeout 500\n").unwrap();
    let server = Process::hotkv(&[path, "--appendonly", "no", "--save", "", "--timeout", "600"]);
    let mut client = server.client();
    assert_eq!(
        client.run("CONFIG GET maxclients timeout"),
        r#"["timeout", "600", "maxclients", "20"]"#
    );
    let password = "a \"b\"\nport 1";
    assert_eq!(client.call(&["CONFIG", "SET", "requirepass", password]), "+OK");
    client.write("MULTI\nCONFIG REWRITE\nEXEC\n");
    assert_eq!([(); 3].map(|()| client.read())[2], "[+OK]");
    drop(server);

    assert!(fs::read_to_string(path).unwrap().starts_with("# Ours\nmaxclients 20\ntimeout 600\n"));
    let server = Process::hotkv(&[path]);
    assert_eq!(server.client().call(&["AUTH", password]), "+OK");
}

#[test]
fn the_log_can_be_json() {
    let server = Process::hotkv(&["--in-memory", "--log-format", "json"]);
    let log = server.log();
    let lines: Vec<serde_json::Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines[0]["pid"].is_u64() && lines[0]["timestamp"].is_string(), "{log}");
    let is_ready = |line: &serde_json::Value| line["message"] == "Ready to accept connections";
    assert!(lines.iter().any(|line| is_ready(line) && line["level"] == "INFO"), "{log}");
}

#[test]
fn signals_and_shutdown_stop_it_cleanly() {
    for way in ["TERM", "INT", "SHUTDOWN"] {
        let mut server = Process::hotkv(&["--in-memory", "--unixsocket", "hotkv.sock"]);
        let (mut worker, mut admin) = (server.client(), server.client());
        worker.send("BLPOP jobs 0");
        admin.await_blocked(1);
        assert!(server.folder().join("hotkv.sock").exists());
        if way == "SHUTDOWN" {
            admin.send(way)
        } else {
            server.signal(way)
        }

        assert!(server.exit_status().success(), "{way}: {}", server.log());
        assert_eq!(worker.read_until_closed(), "");
        assert!(!server.folder().join("hotkv.sock").exists());
    }
}

#[test]
fn a_client_that_never_reads_cannot_prevent_a_shutdown() {
    let mut server = Process::hotkv(&["--in-memory"]);
    let mut sluggard = server.client();
    sluggard.call(&["RPUSH", "big", &"x".repeat(1 << 20)]);
    sluggard.write("LINDEX big 0\r\n".repeat(100));
    sluggard.read();
    server.signal("TERM");
    assert!(server.exit_status().success());
}

#[test]
fn the_file_limit_is_raised_and_maxclients_is_fitted_to_it() {
    let script = "ulimit -S -n 64 && ulimit -H -n 256 && exec \"$0\" \"$@\"";
    let server = Process::launch("sh", &["-c", script, Process::HOTKV, "--in-memory"]);
    let mut clients: Vec<_> = (0..100).map(|_| server.client()).collect();
    assert_eq!(clients[99].info("maxclients"), "224");
    assert!(server.log().contains("maxclients is lowered to 224"));
}
