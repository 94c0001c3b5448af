//! A program that serves its own database.

use std::net::TcpStream;
use std::time::Duration;

use hotkv_core::Db;
use hotkv_server::{Config, Error, Server};

use crate::support::{Client, Embedded, PATIENCE};

#[test]
fn a_client_receives_a_job_pushed_in_process() {
    let server = Embedded::start();
    let mut worker = server.client();
    worker.send("BLPOP jobs 0");
    server.client().await_blocked(1);
    server.db.rpush("jobs", ["resize"]).unwrap();
    assert_eq!(worker.read(), r#"["jobs", "resize"]"#);
}

#[test]
fn a_thread_receives_a_job_pushed_by_a_client() {
    let server = Embedded::start();
    let mut wait = server.db.blpop(["jobs"], PATIENCE);
    assert!(wait.try_take().is_none());
    assert_eq!(server.client().run("RPUSH jobs resize"), ":1");
    assert_eq!(wait.wait().unwrap().unwrap().value, "resize");
}

#[tokio::test]
async fn async_code_can_start_and_shut_down_a_server() {
    let db = Db::in_memory();
    let server = Server::bind(db.clone(), "127.0.0.1:0").unwrap();
    let mut client = Client::connect(server.local_addr().unwrap().port());
    assert_eq!(client.run("RPUSH jobs a"), ":1");
    server.shutdown();
    assert_eq!(client.read_until_closed(), "");
    assert_eq!(db.blpop(["jobs"], Duration::ZERO).await.unwrap().unwrap().value, "a");
}

#[tokio::test]
async fn a_clients_shutdown_stops_the_server_and_not_the_database() {
    let Embedded { server, db } = Embedded::start();
    let mut client = Client::connect(server.local_addr().unwrap().port());
    client.write("RPUSH jobs a\r\nSHUTDOWN NOSAVE\r\nRPUSH jobs b\r\n");
    server.stopped().await;
    assert_eq!(client.read_until_closed(), ":1\r\n");
    assert_eq!(db.llen("jobs").unwrap(), 1);
}

#[test]
fn shutdown_save_stops_only_a_server_that_keeps_its_data_unless_forced() {
    let in_memory = Embedded::start();
    let mut client = in_memory.client();
    assert!(client.run("SHUTDOWN SAVE").text().contains("keeps nothing on disk"));
    assert_eq!(client.run("PING"), "+PONG");
    client.send("SHUTDOWN SAVE FORCE");
    assert_eq!(client.read_until_closed(), "");

    let folder = tempfile::tempdir().unwrap();
    let durable = Embedded::serving(Db::open(folder.path()).unwrap(), &[]);
    let mut client = durable.client();
    client.send("SHUTDOWN SAVE");
    assert_eq!(client.read_until_closed(), "");
}

#[tokio::test]
async fn a_server_that_cannot_listen_says_where() {
    let first = Embedded::start();
    let mut config = Config::default();
    config.set("bind", "127.0.0.1").unwrap().set("port", &first.port().to_string()).unwrap();
    let error = Server::start(Db::in_memory(), config.clone()).unwrap_err().to_string();
    assert!(
        error.starts_with(&format!("cannot listen on 127.0.0.1:{}: ", first.port())),
        "{error}"
    );
    assert!(TcpStream::connect(first.server.local_addr().unwrap()).is_ok());

    config.set("port", "0").unwrap();
    assert!(matches!(Server::start(Db::in_memory(), config), Err(Error::NoListener)));
}
