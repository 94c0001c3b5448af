//! No published message or line of MONITOR comes ahead of the sync of what its sender wrote or saw.

use super::syncs::Held;
use crate::support::{Client, Process, eventually};

fn subscriber(server: &Process) -> Client {
    let mut client = server.client();
    client.run("HELLO 3");
    client.run("SUBSCRIBE news");
    client
}

fn next_message(subscriber: &mut Client) -> String {
    subscriber.read().items()[2].text()
}

/// Sends the lines in one write, so that they run as one batch.
fn pipeline(server: &Held, lines: &str) -> Client {
    let mut client = server.0.client();
    client.write(lines.replace("; ", "\r\n") + "\r\n");
    client
}

/// Waits until this many PUBLISH commands have run.
fn await_published(server: &Held, count: usize) {
    let (mut client, line) = (server.0.client(), format!("cmdstat_publish:calls={count},"));
    eventually(&line, || client.run("INFO commandstats").text().contains(&line));
}

fn await_link(replica: &Process) {
    eventually("the link is up", || replica.client().info("master_link_status") == "up");
}

#[test]
fn a_message_waits_for_what_its_publisher_wrote_or_saw() {
    for lines in [
        "RPUSH jobs b; PUBLISH news x",
        "LLEN jobs; SPUBLISH news x",
        "MULTI; PUBLISH news x; RPUSH other b; EXEC",
        #[cfg(feature = "scripting")]
        r#"EVAL "redis.call('PUBLISH', 'news', 'x') redis.call('RPUSH', 'other', 'b')" 0"#,
    ] {
        let server = Held::unheld(&[]);
        let mut listener = subscriber(&server.0);
        listener.run("SSUBSCRIBE news");
        server.hold();
        let _writer = server.send(&["RPUSH jobs a"]);
        server.await_sync();
        // It does not stay for its replies.
        drop(pipeline(&server, lines));
        server.assert_silent([&mut listener]);
        server.release();
        assert_eq!(next_message(&mut listener), "x", "{lines}");
    }
}

#[test]
fn later_messages_and_replies_stay_behind_a_held_one_and_others_pass() {
    let server = Held::unheld(&[]);
    let (mut listener, mut bystander) = (subscriber(&server.0), server.0.client());
    bystander.run("SUBSCRIBE other");
    server.hold();
    let _first = pipeline(&server, "RPUSH jobs a; PUBLISH news first");
    await_published(&server, 1);
    let mut second = server.0.client();
    assert_eq!(["PUBLISH news second", "PUBLISH other x"].map(|line| second.run(line)), [":1"; 2]);
    assert_eq!(next_message(&mut bystander), "x");
    listener.write("PING\r\nRESET\r\nQUIT\r\n");
    server.assert_silent([&mut listener]);

    server.release();
    assert_eq!([(); 2].map(|()| next_message(&mut listener)), ["first", "second"]);
    assert_eq!(listener.read_until_closed(), "+PONG\r\n+RESET\r\n+OK\r\n");
}

#[test]
fn a_failed_sync_drops_the_messages_that_rest_on_it_and_no_others() {
    let server = Held::unheld(&[]);
    let port = server.0.port().to_string();
    let replica = Process::hotkv(&["--in-memory", "--replicaof", "127.0.0.1", &port]);
    await_link(&replica);
    let mut listeners = [&server.0, &replica].map(subscriber);
    server.hold();
    let lines = "RPUSH jobs a; SUBSCRIBE news; PUBLISH news lost; PING";
    let mut writer = server.0.client();
    writer.run("HELLO 3");
    writer.write(lines.replace("; ", "\r\n") + "\r\n");
    await_published(&server, 1);
    assert_eq!(server.0.client().run("PUBLISH news kept"), ":2");

    server.fail();
    assert!(writer.read().text().starts_with("IOERR"));
    assert_eq!(writer.read().items()[0].text(), "subscribe");
    assert!([writer.read(), writer.read()].iter().all(|it| it.text().starts_with("IOERR")));
    assert_eq!(server.0.client().run("PUBLISH news later"), ":2");
    for listener in listeners.iter_mut().chain([&mut writer]) {
        assert_eq!([(); 2].map(|()| next_message(listener)), ["kept", "later"]);
    }
}

#[test]
fn on_a_replica_a_message_waits_for_both_disks() {
    for slower in 0..2 {
        let primary = Held::unheld(&[]);
        let replica = Held::unheld(&["--replicaof", "127.0.0.1", &primary.0.port().to_string()]);
        await_link(&replica.0);
        let (mut listener, slower) = (subscriber(&replica.0), [&primary, &replica][slower]);
        slower.hold();
        let _first = pipeline(&primary, "RPUSH jobs a; PUBLISH news first");
        await_published(&primary, 1);
        primary.0.client().run("PUBLISH news second");
        slower.await_sync();
        replica.assert_silent([&mut listener]);
        slower.release();
        assert_eq!([(); 2].map(|()| next_message(&mut listener)), ["first", "second"]);
    }
}

#[test]
fn a_publisher_waits_while_too_much_is_held_for_the_replicas() {
    let primary = Held::unheld(&[]);
    let port = primary.0.port().to_string();
    let replica = Process::hotkv(&["--in-memory", "--replicaof", "127.0.0.1", &port]);
    await_link(&replica);
    primary.hold();
    let _first = pipeline(&primary, "RPUSH jobs a; PUBLISH news first");
    await_published(&primary, 1);
    let mut second = primary.0.client();
    second.write(Client::encode(&["PUBLISH", "news", &"x".repeat(32 << 20)]));
    await_published(&primary, 2);
    primary.assert_silent([&mut second]);
    primary.release();
    assert_eq!(second.read(), ":0");
}

#[cfg(feature = "scripting")]
#[test]
fn a_script_cannot_fill_the_memory_with_messages_for_the_replicas() {
    let primary = Held::unheld(&[]);
    let port = primary.0.port().to_string();
    let replica = Process::hotkv(&["--in-memory", "--replicaof", "127.0.0.1", &port]);
    await_link(&replica);
    let script = "local text = string.rep('x', 2^20)
        for _ = 1, 640 do redis.call('PUBLISH', 'news', text) end";
    let mut client = primary.0.client();
    client.write(Client::encode(&["EVAL", script, "0"]));
    client.read();
    let peak: usize = client.info("used_memory_peak").parse().unwrap();
    assert!((200 << 20..600 << 20).contains(&peak), "{peak}");
}

#[cfg(feature = "cluster")]
#[test]
fn a_message_waits_before_it_goes_to_other_nodes() {
    let node = Held::unheld(&["--cluster-enabled", "yes"]);
    let other = Process::hotkv(&["--cluster-enabled", "yes"]);
    let mut admin = node.0.client();
    assert_eq!(admin.run("CLUSTER ADDSLOTSRANGE 0 16383"), "+OK");
    assert_eq!(other.client().run(&format!("CLUSTER MEET 127.0.0.1 {}", node.0.port())), "+OK");
    eventually("it serves", || admin.run("SET a 1") == "+OK");
    let mut listener = subscriber(&other);
    node.hold();
    let _writer = pipeline(&node, "RPUSH jobs a; PUBLISH news x");
    await_published(&node, 1);
    node.assert_silent([&mut listener]);
    node.release();
    assert_eq!(next_message(&mut listener), "x");
}

#[test]
fn a_monitor_sees_a_write_only_once_it_is_synced() {
    let server = Held::unheld(&[]);
    let mut monitor = server.0.client();
    monitor.run("MONITOR");
    server.hold();
    let _writer = server.send(&["RPUSH jobs a"]);
    server.await_sync();
    server.assert_silent([&mut monitor]);
    server.release();
    assert!(monitor.read().text().ends_with(r#""RPUSH" "jobs" "a""#));
}
