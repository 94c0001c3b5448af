//! What no command reaches from outside: pushed frames, hand-overs, a failed sync and idleness.

use hotkv_core::Db;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::*;
use crate::clients::Endpoints;
use crate::dispatch::Failure;

fn connect() -> (Connection, DuplexStream) {
    let server = Arc::new(Shared::new(Db::in_memory(), Config::default()));
    let endpoints = Endpoints { remote: "far".into(), local: "near".into(), is_unix: false };
    let client = server.clients.admit(endpoints, 1).unwrap();
    let (near, far) = tokio::io::duplex(1024);
    (Connection::new(Box::new(near), client, server), far)
}

async fn expect(peer: &mut DuplexStream, expected: &str) {
    let mut bytes = vec![0; expected.len()];
    peer.read_exact(&mut bytes).await.unwrap();
    assert_eq!(String::from_utf8_lossy(&bytes), expected);
}

/// Has the connection read `requests` and run them, without confirming the replies.
async fn run_one_batch(connection: &mut Connection, peer: &mut DuplexStream, requests: &str) {
    peer.write_all(requests.as_bytes()).await.unwrap();
    assert!(poll_fn(|task| connection.poll_work(task)).await.is_ok());
    connection.run_batch();
}

#[tokio::test]
async fn pushed_frames_reach_a_client_that_is_idle_or_blocked() {
    let (mut connection, mut peer) = connect();
    let client = Arc::clone(&connection.session.client);
    tokio::spawn(async move { drop(connection.run().await) });
    for requests in ["PING\r\n", "PING\r\nBLPOP jobs 0\r\n"] {
        peer.write_all(requests.as_bytes()).await.unwrap();
        expect(&mut peer, "+PONG\r\n").await;
        client.push(|out| out.status("one"));
        client.push(|out| out.status("two"));
        expect(&mut peer, "+one\r\n+two\r\n").await;
    }
}

#[tokio::test]
async fn a_successor_gets_the_socket_after_the_replies_and_keeps_it_until_killed() {
    let (mut connection, mut peer) = connect();
    let (client, server) = (Arc::clone(&connection.session.client), Arc::clone(&connection.server));
    run_one_batch(&mut connection, &mut peer, "PING\r\nunread").await;
    connection.confirm().await;
    let echo_and_linger: Successor = Box::new(|mut socket, unread| {
        Box::pin(async move {
            socket.write_all(&unread).await.unwrap();
            std::future::pending().await
        })
    });
    tokio::spawn(async move {
        connection.session.client.attach().await;
        connection.end(Ending::HandOver(echo_and_linger)).await;
    });
    expect(&mut peer, "+PONG\r\nunread").await;
    server.clients.kill(&client);
    assert_eq!(peer.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn after_a_failed_sync_each_reply_of_the_batch_is_an_error() {
    let (mut connection, mut peer) = connect();
    run_one_batch(&mut connection, &mut peer, "RPUSH q a\r\n").await;
    connection.confirm().await;
    run_one_batch(&mut connection, &mut peer, "RPUSH q b\nCLIENT REPLY SKIP\nPING\nLPOP q 2\n")
        .await;
    connection.output.fail(&Failure::new("outcome unknown"), &connection.server.stats);
    connection.output.confirm();
    connection.end(Ending::Close).await;

    let mut replies = String::new();
    peer.read_to_string(&mut replies).await.unwrap();
    assert_eq!(replies, ":1\r\n-ERR outcome unknown\r\n-ERR outcome unknown\r\n");
}

#[tokio::test]
async fn a_client_that_is_reading_a_long_reply_is_not_idle() {
    let (mut connection, mut peer) = connect();
    let client = Arc::clone(&connection.session.client);
    tokio::spawn(async move { drop(connection.run().await) });
    peer.write_all(b"COMMAND\r\n").await.unwrap();
    expect(&mut peer, "*").await;
    let answered_at = client.status().last_active;
    peer.read_exact(&mut [0; 4096]).await.unwrap();
    assert!(client.status().last_active > answered_at);
}

#[tokio::test]
async fn the_room_of_a_long_request_goes_back_whatever_waits_behind_it() {
    const LONG: usize = 2 << 20;
    for behind in ["", "BLPOP jobs 0\r\nPING\r\n", "*1\r\n$4\r\nPI"] {
        let (mut connection, mut peer) = connect();
        let request = format!("*2\r\n$6\r\nEXISTS\r\n${LONG}\r\n{}\r\n{behind}", "k".repeat(LONG));
        // A task of its own, or its wake-ups would poll the connection too.
        let client = tokio::spawn(async move {
            peer.write_all(request.as_bytes()).await.unwrap();
            expect(&mut peer, ":0\r\n").await;
            // The paused clock moves on only when every task is asleep.
            tokio::time::pause();
            tokio::time::sleep(Duration::from_secs(1)).await;
            tokio::time::resume();
        });
        tokio::select! {
            biased;
            done = client => done.unwrap(),
            _ = connection.run() => panic!("the connection ended"),
        }
        assert!(connection.input.bytes.capacity() < LONG / 2, "{behind:?}");
    }
}

#[tokio::test]
async fn large_values_keep_their_places_and_leave_with_their_replies() {
    let (mut connection, mut peer) = connect();
    let (client, db) = (Arc::clone(&connection.session.client), connection.server.db.clone());
    let [a, b] = ["a", "b"].map(|letter| letter.repeat(300_000));
    db.rpush("q", [&a, "small", &b]).unwrap();
    run_one_batch(&mut connection, &mut peer, "LINDEX q 0\n").await;
    connection.confirm().await;
    assert!(connection.output.backlog() > a.len() && connection.output.reply.bytes.len() < 100);
    run_one_batch(&mut connection, &mut peer, "LINDEX q -1\n").await;
    connection.output.fail(&Failure::new("outcome unknown"), &connection.server.stats);
    client.push(|out| out.status("news"));
    tokio::spawn(async move { drop(connection.run().await) });
    peer.write_all(b"CLIENT REPLY SKIP\nLINDEX q 0\nLPOP q 3\nPING\n").await.unwrap();
    let [a, b] = [a, b].map(|value| format!("$300000\r\n{value}\r\n"));
    let replies =
        format!("{a}-ERR outcome unknown\r\n+news\r\n*3\r\n{a}$5\r\nsmall\r\n{b}+PONG\r\n");
    expect(&mut peer, &replies).await;
}
