//! Server processes and connections to them.

use std::io::{BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{self, Child, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use super::{Command, Reply, command};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Server {
    process: Child,
    address: SocketAddr,
}

impl Server {
    pub fn redis(program: &str) -> Self {
        // Redis looks at timeouts only `hz` times a second.
        Self::start(program, &["--save", "", "--hz", "500"])
    }

    pub fn hotkv() -> Self {
        Self::start(env!("CARGO_BIN_EXE_hotkv-server"), &["--in-memory"])
    }

    fn start(program: &str, options: &[&str]) -> Self {
        // A child that another test is spawning holds a copy of the listener that finds the port,
        // and a connection to that would pass for the server being ready.
        static STARTING: Mutex<()> = Mutex::new(());
        let _alone = STARTING.lock();
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| listener.local_addr())
            .expect("a loopback port is free");
        let process = process::Command::new(program)
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string()])
            .args(options)
            .current_dir(env!("CARGO_TARGET_TMPDIR"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
        let server = Self { process, address };
        let started = Instant::now();
        while TcpStream::connect(address).is_err() {
            assert!(started.elapsed() < PATIENCE, "{program} does not listen on {address}");
            thread::sleep(Duration::from_millis(10));
        }
        server
    }

    pub fn connect(&self, protocol: u8) -> Connection {
        let socket = TcpStream::connect(self.address).expect("the server still runs");
        socket.set_read_timeout(Some(PATIENCE)).expect("the timeout is not zero");
        let mut connection = Connection(socket);
        let greeting = connection.pipeline(&[command!["HELLO", protocol]]).remove(0);
        assert!(!greeting.is_error(), "HELLO {protocol}: {greeting}");
        connection
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // An error means that it has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Connection(TcpStream);

impl Connection {
    /// One reply for each command.
    pub fn pipeline(&mut self, commands: &[Command]) -> Vec<Reply> {
        let mut request = Vec::new();
        commands.iter().for_each(|command| command.encode(&mut request));
        let mut socket = &self.0;
        let mut input = BufReader::new(socket);
        let mut replies = Vec::new();
        thread::scope(|scope| {
            scope.spawn(move || socket.write_all(&request));
            while replies.len() < commands.len() {
                match Reply::read(&mut input) {
                    Ok(reply) => replies.push(reply),
                    Err(error) => replies.resize(commands.len(), Reply::Missing(error.to_string())),
                }
            }
        });
        replies
    }
}
