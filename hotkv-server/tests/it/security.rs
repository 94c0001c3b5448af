//! Passwords, and what a client must not be able to do.

use crate::support::{Embedded, Value};

const WRONG: &str = r#"-"WRONGPASS invalid username-password pair or user is disabled.""#;
const NO_AUTH: &str = r#"-"NOAUTH Authentication required.""#;

#[test]
fn nothing_runs_before_the_password() {
    let server = Embedded::with(&[("requirepass", "secret")]);
    let mut client = server.client();
    for request in ["RPUSH q x", "PING", "MULTI", "CONFIG GET requirepass", "SHUTDOWN", "COMMAND"] {
        assert_eq!(client.run(request), NO_AUTH, "{request}");
    }
    for request in ["AUTH secre", "AUTH secrets", "AUTH other secret", "HELLO 3 AUTH default x"] {
        assert_eq!(client.run(request), WRONG, "{request}");
    }
    assert!(client.run("HELLO 3").text().starts_with("NOAUTH HELLO must be called"));
    assert_eq!(client.run("AUTH secret"), "+OK");
    assert_eq!(client.run("LPOP q"), "nil-bulk");
    assert_eq!(client.run("RESET"), "+RESET");
    assert_eq!(client.run("PING"), NO_AUTH);
    assert!(matches!(client.run("HELLO 3 AUTH default secret"), Value::Map(_)));
    assert_eq!(client.run("LPOP q"), "null");
}

#[test]
fn a_new_password_applies_to_new_connections() {
    let server = Embedded::start();
    let mut admin = server.client();
    assert!(admin.run("AUTH secret").text().starts_with("ERR AUTH <password> called without"));
    assert_eq!(admin.run("CONFIG SET requirepass secret"), "+OK");
    assert_eq!(admin.run("PING"), "+PONG");
    assert_eq!(server.client().run("PING"), NO_AUTH);
}

#[test]
fn requests_are_kept_small_until_the_password_is_given() {
    let server = Embedded::with(&[("requirepass", "secret")]);
    for (input, part) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
        let mut client = server.client();
        client.write(input);
        let error = format!("-ERR Protocol error: unauthenticated {part} length\r\n");
        assert_eq!(client.read_until_closed(), error);
    }
    let mut client = server.client();
    client
        .write(format!("AUTH secret\r\n*2\r\n$4\r\nECHO\r\n$20000\r\n{}\r\n", "x".repeat(20_000)));
    assert_eq!(client.read(), "+OK");
    assert_eq!(client.read().text().len(), 20_000);
}

#[test]
fn a_connection_that_speaks_http_is_dropped_before_its_body_runs() {
    let server = Embedded::start();
    for head in ["POST / HTTP/1.1\r\n", "PUT / HTTP/1.1\r\nHost: localhost\r\n"] {
        let mut client = server.client();
        client.write(format!("{head}\r\nRPUSH q x\r\n"));
        assert_eq!(client.read_until_closed(), "");
    }
    assert_eq!(server.db.llen("q").unwrap(), 0);
}

#[test]
fn no_client_can_choose_a_path() {
    let server = Embedded::start();
    let mut client = server.client();
    for name in ["dir", "logfile", "unixsocket"] {
        let reply = client.call(&["CONFIG", "SET", name, "."]).text();
        assert!(reply.ends_with("can't set immutable config"), "{reply}");
    }
    assert!(client.run("CONFIG SET include other.conf").text().starts_with("ERR Unknown option"));
}

#[test]
fn a_clients_text_cannot_forge_a_reply_or_a_field() {
    let server = Embedded::start();
    let mut client = server.client();
    let reply = client.call(&["x\r\n+OK", "\n:1"]);
    assert_eq!(reply.text(), "ERR unknown command 'x  +OK', with args beginning with: ' :1' ");
    for request in
        [&["CLIENT", "SETNAME", "a flags=M"][..], &["CLIENT", "SETINFO", "lib-name", "a\nid=1"]]
    {
        assert!(client.call(request).text().ends_with("newlines or special characters."));
    }
    assert_eq!(client.run("PING"), "+PONG");
}
