//! Clients on `tls-port`.

use std::fs;
use std::io::Read;

use hotkv_core::Db;
use rustls::version::{TLS12, TLS13};

use super::{Authority, Identity};
use crate::support::{Client, Embedded, eventually};

#[test]
fn a_worker_gets_a_large_job_and_a_clean_goodbye() {
    let ca = Authority::new();
    let (server, port) = ca.serve(&ca.issue(), &[]);
    let [mut worker, mut producer] = [(); 2].map(|()| ca.connect(port, Some(&ca.issue())));
    worker.send("BLPOP jobs 0").unwrap();
    server.client().await_blocked(1);
    let job = "x".repeat(8 << 20);
    assert_eq!(producer.run(&format!("RPUSH jobs {job}")).unwrap().integer(), 1);
    assert!(worker.read().unwrap().items()[1].text() == job);
    assert_eq!(worker.run("QUIT").unwrap(), "+OK");
    assert_eq!(worker.0.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_worker_that_vanishes_takes_no_job() {
    let ca = Authority::new();
    let (server, port) = ca.serve(&ca.issue(), &[]);
    let (mut worker, mut producer) = (ca.connect(port, Some(&ca.issue())), server.client());
    worker.send("BLPOP jobs 0").unwrap();
    producer.await_blocked(1);
    drop(worker);
    producer.await_blocked(0);
    producer.run("RPUSH jobs a");
    assert_eq!(server.db.llen("jobs"), Ok(1));
}

#[test]
fn certificates_are_checked_as_tls_auth_clients_says() {
    let (ca, stranger) = (Authority::new(), Authority::new());
    let shown = [Some(ca.issue()), None, Some(stranger.issue()), Some(ca.issue_expired())];
    for (mode, expected) in [
        ("yes", [true, false, false, false]),
        ("optional", [true, true, false, false]),
        ("no", [true; 4]),
    ] {
        let (_server, port) = ca.serve(&ca.issue(), &[("tls-auth-clients", mode)]);
        for version in [&TLS12, &TLS13] {
            let gets_in =
                |own: &Option<_>| ca.connect_with(port, own.as_ref(), &[version]).gets_in();
            assert_eq!(shown.each_ref().map(gets_in), expected, "{mode}, {version:?}");
        }
    }
}

#[test]
fn a_certificate_does_not_replace_the_password() {
    let ca = Authority::new();
    let (_server, port) = ca.serve(&ca.issue(), &[("requirepass", "secret")]);
    let mut client = ca.connect(port, Some(&ca.issue()));
    for (line, reply) in [("AUTH wrong", "WRONGPASS"), ("PING", "NOAUTH"), ("AUTH secret", "OK")] {
        assert!(client.run(line).unwrap().text().starts_with(reply), "{line}");
    }
}

#[test]
fn versions_and_suites_can_be_narrowed() {
    let ca = Authority::new();
    let narrow =
        [("tls-protocols", "TLSv1.3"), ("tls-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256")];
    let (own, (_server, port)) = (ca.issue(), ca.serve(&ca.issue(), &narrow));
    assert!(!ca.connect_with(port, Some(&own), &[&TLS12]).gets_in());
    let mut client = ca.connect(port, Some(&own));
    client.run("PING").unwrap();
    let suite = client.0.get_ref().conn.negotiated_cipher_suite().unwrap().suite();
    assert_eq!(suite, rustls::CipherSuite::TLS13_CHACHA20_POLY1305_SHA256);
}

#[test]
fn a_handshake_that_stalls_or_is_plain_text_is_closed() {
    let ca = Authority::new();
    let (server, port) = ca.serve(&ca.issue(), &[("tls-handshake-timeout", "1")]);
    let mut clients = ["", "\x16\x03\x01\x02", "PING\r\n"].map(|bytes| {
        let mut client = Client::connect(port);
        client.write(bytes);
        client
    });
    assert!(clients.iter_mut().all(|client| !client.read_until_closed().contains("PONG")));
    let mut admin = server.client();
    eventually("all are counted", || admin.info("rejected_connections") == "3");
    eventually("all have left", || admin.info("connected_clients") == "1");
}

#[test]
fn a_handshake_counts_as_a_client_and_does_not_delay_a_shutdown() {
    let ca = Authority::new();
    let settings = [("maxclients", "2"), ("tls-handshake-timeout", "3600")];
    let (server, port) = ca.serve(&ca.issue(), &settings);
    let (mut admin, mut stalled) = (server.client(), Client::connect(port));
    eventually("it is listed", || admin.info("connected_clients") == "2");
    eventually("the next hears why not", || {
        let reply = ca.connect(port, Some(&ca.issue())).read();
        reply.is_ok_and(|reply| reply.text().contains("max number of clients"))
    });
    drop(server);
    assert_eq!(stalled.read_until_closed(), "");
}

#[test]
fn changed_files_are_taken_up_once_they_fit_together() {
    let (old, new) = (Authority::new(), Authority::new());
    let (current, renewed) = (old.issue(), new.issue());
    let (_server, port) = old.serve(&current, &[("tls-auth-clients", "no")]);
    let mut connected = old.connect(port, None);
    connected.run("PING").unwrap();

    // As an editor on Windows would save them.
    let install = |from: &str, to: &str| {
        let text = fs::read_to_string(from).unwrap().replace('\n', "\r\n");
        fs::write(to, format!("\u{feff}{text}")).unwrap();
    };
    install(&renewed.cert, &current.cert);
    assert!(old.connect(port, None).gets_in());
    install(&renewed.key, &current.key);
    assert!(new.connect(port, None).gets_in() && !old.connect(port, None).gets_in());
    assert!(connected.gets_in());
}

#[test]
fn authorities_can_come_from_a_folder() {
    let ca = Authority::new();
    let folder = tempfile::tempdir().unwrap();
    fs::copy(&ca.file, folder.path().join("ca.crt")).unwrap();
    fs::write(folder.path().join("README"), "not a certificate").unwrap();
    let settings = [("tls-ca-cert-file", ""), ("tls-ca-cert-dir", folder.path().to_str().unwrap())];
    let (_server, port) = ca.serve(&ca.issue(), &settings);
    assert!(ca.connect(port, Some(&ca.issue())).gets_in());
}

#[test]
fn settings_that_cannot_work_stop_the_start() {
    let ca = Authority::new();
    let (own, Identity { key: other_key, .. }) = (ca.issue(), ca.issue());
    for (setting, complaint) in [
        (("tls-key-file", ""), "tls-cert-file and tls-key-file go together"),
        (("tls-key-file", &other_key), "it is not the key of"),
        (("tls-key-file", &own.cert), "no unencrypted private key"),
        (("tls-cert-file", &own.key), "no certificate in PEM format"),
        (("tls-cert-file", "missing.crt"), "cannot read ./missing.crt"),
        (("tls-ca-cert-file", ""), "needs tls-ca-cert-file"),
        (("tls-protocols", "TLSv1.1 TLSv1.2"), "\"TLSv1.1\" is not"),
        (("tls-ciphersuites", "RC4"), "\"RC4\" is not supported"),
    ] {
        let port = crate::support::free_port().to_string();
        let settings = ca.settings(&own, &[("tls-port", &port), setting]);
        let error = Embedded::try_serving(Db::in_memory(), &settings).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
