//! The life of a connection, and CLIENT.

use std::net::Shutdown;

use crate::support::{Client, Embedded, Value};

#[test]
fn inline_commands_and_blank_lines_work() {
    let server = Embedded::start();
    let mut client = server.client();
    client.write("\r\n*0\r\n*-1\r\n  rPush q \"a b\\x21\\n\" 'c\\'d' \"\"\nLRANGE q 0 -1\r\n");
    assert_eq!(client.read(), ":3");
    assert_eq!(client.read(), r#"["a b!\n", "c'd", ""]"#);
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time() {
    let server = Embedded::start();
    let (mut client, mut other) = (server.client(), server.client());
    for byte in Client::encode(&["ECHO", "one\r\ntwo"]) {
        client.write([byte]);
        other.run("PING");
    }
    assert_eq!(client.read(), r#""one\r\ntwo""#);
}

#[test]
fn a_client_that_closes_its_side_still_gets_its_replies() {
    let server = Embedded::start();
    let mut client = server.client();
    client.write("PING\r\n".repeat(5_000) + "RPUSH q unfinished");
    client.socket().shutdown(Shutdown::Write).unwrap();
    assert!(client.read_until_closed() == "+PONG\r\n".repeat(5_000));
}

#[test]
fn nothing_runs_after_quit() {
    let server = Embedded::start();
    let mut client = server.client();
    client.write("QUIT\r\nRPUSH q x\r\n");
    assert_eq!(client.read_until_closed(), "+OK\r\n");
    assert_eq!(server.db.llen("q").unwrap(), 0);
}

#[test]
fn hello_switches_the_protocol_and_reset_undoes_everything() {
    let server = Embedded::start();
    let mut client = server.client();
    assert_eq!(client.run("HELLO 4"), r#"-"NOPROTO unsupported protocol version""#);
    assert_eq!(client.run("HELLO 3 SETNAME"), r#"-"ERR Syntax error in HELLO option 'SETNAME'""#);
    assert_eq!(client.run("HELLO").items().len(), 14);
    assert!(client.run("HELLO 3 SETNAME worker").to_string().contains(r#""proto": :3"#));
    client.run("SELECT 2");
    client.run("RPUSH q x");
    assert_eq!(server.db.select(2).unwrap().llen("q").unwrap(), 1);
    let info = client.run("CLIENT INFO");
    assert!(matches!(info, Value::Verbatim(_)));
    for field in [" name=worker ", " db=2 ", " resp=3 ", " cmd=client|info ", " flags=N "] {
        assert!(info.text().contains(field), "{field} is not in {info}");
    }

    client.run("MULTI");
    assert_eq!(client.run("RESET"), "+RESET");
    assert_eq!([client.run("CLIENT GETNAME"), client.run("LLEN q")], ["nil-bulk", ":0"]);
}

#[test]
fn replies_can_be_turned_off_or_skipped() {
    let server = Embedded::start();
    let mut client = server.client();
    client.write("CLIENT REPLY SKIP\nECHO skipped\nECHO 1\n");
    client.write("CLIENT REPLY SKIP\nBLPOP none 0.001\nECHO 2\n");
    client.write("CLIENT REPLY OFF\nRPUSH q x\nNOSUCH\nCLIENT REPLY SKIP\nPING\nPING\n");
    client.write("CLIENT REPLY ON\nLLEN q\nQUIT\n");
    assert_eq!(client.read_until_closed(), "$1\r\n1\r\n$1\r\n2\r\n+OK\r\n:1\r\n+OK\r\n");
}

#[test]
fn kill_closes_the_clients_that_match_every_filter() {
    let server = Embedded::start();
    let [mut admin, mut first, mut second] = [(); 3].map(|()| server.client());
    let id = second.run("CLIENT ID").integer();
    let address = first.socket().local_addr().unwrap().as_socket().unwrap();

    assert_eq!(admin.run(&format!("CLIENT KILL ID {id} ADDR {address}")), ":0");
    assert_eq!(admin.run("CLIENT KILL TYPE pubsub"), ":0");
    assert_eq!(admin.run("CLIENT KILL TYPE odd"), r#"-"ERR Unknown client type 'odd'""#);
    assert_eq!(admin.run(&format!("CLIENT KILL {address}")), "+OK");
    assert_eq!(admin.run(&format!("CLIENT KILL {address}")), r#"-"ERR No such client""#);
    assert_eq!(first.read_until_closed(), "");
    assert_eq!(admin.run("CLIENT KILL TYPE normal"), ":1");
    assert_eq!(second.read_until_closed(), "");
    assert_eq!(admin.run("CLIENT KILL USER default SKIPME no"), ":1");
    assert_eq!(admin.read_until_closed(), "");
}

#[cfg(unix)]
#[test]
fn a_unix_socket_serves_and_is_cleaned_up() {
    use std::os::unix::fs::PermissionsExt;

    use hotkv_server::{Config, Server};

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hotkv.sock");
    let mut config = Config::default();
    config.set("port", "0").unwrap().set("unixsocketperm", "600").unwrap();
    config.set("unixsocket", path.to_str().unwrap()).unwrap();
    let start = || Server::start(hotkv_core::Db::in_memory(), config.clone());

    std::fs::write(&path, "someone's file").unwrap();
    assert!(start().is_err());
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "someone's file");
    std::fs::remove_file(&path).unwrap();

    // As a killed server leaves it.
    drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
    let mut server = None;
    // A child that another test is starting may hold that socket for a moment.
    crate::support::eventually("the old socket is replaced", || {
        server = start().ok();
        server.is_some()
    });
    assert!(start().is_err(), "a live socket must not be replaced");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(Client::connect_unix(&path).run("CLIENT INFO").text().contains(" flags=U "));
    drop(server);
    assert!(!path.exists());
}
