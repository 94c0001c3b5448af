//! MULTI, EXEC and WATCH.

use std::thread;

use crate::support::{Client, Embedded, Value};

/// Sends the lines in one write, and returns the last reply.
fn last_reply(client: &mut Client, lines: &str) -> Value {
    client.write(format!("{lines}\n"));
    lines.lines().map(|_| client.read()).last().unwrap()
}

#[test]
fn a_command_that_fails_does_not_stop_the_rest() {
    let server = Embedded::start();
    let reply =
        last_reply(&mut server.client(), "MULTI\nRPUSH q a\nLSET q 9 b\nMULTI\nLLEN q\nEXEC");
    assert_eq!(reply, r#"[:1, -"ERR index out of range", :1]"#);
}

#[test]
fn a_command_that_is_refused_discards_the_transaction() {
    let server = Embedded::start();
    let mut client = server.client();
    for refused in ["NOSUCH", "LLEN", "SHUTDOWN"] {
        let reply = last_reply(&mut client, &format!("MULTI\nRPUSH q a\n{refused}\nEXEC"));
        assert_eq!(reply.text(), "EXECABORT Transaction discarded because of previous errors.");
    }
    assert_eq!(
        last_reply(&mut client, "MULTI\nRPUSH q a\nEXEC now").text(),
        "EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command"
    );
    assert_eq!(
        last_reply(&mut client, "MULTI\nRPUSH q a\nDISCARD\nEXEC").text(),
        "ERR EXEC without MULTI"
    );
    assert_eq!(client.run("LLEN q"), ":0");
}

#[test]
fn a_select_outlasts_its_transaction() {
    let server = Embedded::start();
    let lines = "MULTI\nRPUSH q a\nSELECT 1\nRPUSH q b\nEXEC\nLRANGE q 0 -1";
    assert_eq!(last_reply(&mut server.client(), lines), r#"["b"]"#);
}

#[test]
fn a_watch_sees_writes_made_in_process_and_lasts_one_transaction() {
    let server = Embedded::start();
    let mut client = server.client();
    for (ending, reply) in
        [("PING", "nil-array"), ("UNWATCH", "[+OK]"), ("MULTI\nDISCARD", "[+OK]")]
    {
        client.run("WATCH other q");
        server.db.rpush("q", ["a"]).unwrap();
        assert_eq!(last_reply(&mut client, &format!("{ending}\nMULTI\nUNWATCH\nEXEC")), reply);
        assert_eq!(last_reply(&mut client, "MULTI\nEXEC"), "[]");
    }
}

#[test]
fn nobody_sees_half_a_transaction() {
    let server = Embedded::with(&[("io-threads", "2")]);
    let (mut writer, mut reader) = (server.client(), server.client());
    let writing = thread::spawn(move || {
        last_reply(&mut writer, &["MULTI\nRPUSH left x\nRPUSH right x\nEXEC"; 2_000].join("\n"))
    });
    while !writing.is_finished() {
        let lengths = last_reply(&mut reader, "MULTI\nLLEN left\nLLEN right\nEXEC");
        assert_eq!(lengths.items()[0], lengths.items()[1]);
    }
    assert_eq!(writing.join().unwrap(), "[:2000, :2000]");
}
