//! A blocking RESP client. It panics on anything unexpected, which is what a test wants.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;

use socket2::{Domain, SockAddr, Socket, Type};

use super::{PATIENCE, Value, eventually};

pub struct Client {
    stream: BufReader<Socket>,
}

impl Client {
    /// Connects to a port on loopback.
    pub fn connect(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self::over(stream.into())
    }

    #[cfg(unix)]
    pub fn connect_unix(path: &std::path::Path) -> Self {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
        socket.connect(&SockAddr::unix(path).unwrap()).unwrap();
        Self::over(socket)
    }

    fn over(socket: Socket) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        Self { stream: BufReader::with_capacity(1024, socket) }
    }

    /// The bytes of one request.
    pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut request = format!("*{}\r\n", words.len()).into_bytes();
        for word in words.iter().map(AsRef::as_ref) {
            request.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
        }
        request
    }

    pub fn socket(&self) -> &Socket {
        self.stream.get_ref()
    }

    pub fn try_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)
    }

    #[track_caller]
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.try_write(bytes.as_ref()).unwrap();
    }

    pub fn try_read(&mut self) -> io::Result<Value> {
        Value::read(&mut self.stream)
    }

    #[track_caller]
    pub fn read(&mut self) -> Value {
        self.try_read().unwrap()
    }

    /// Sends a request and reads its reply.
    #[track_caller]
    pub fn call(&mut self, words: &[impl AsRef<[u8]>]) -> Value {
        self.write(Self::encode(words));
        self.read()
    }

    /// Sends a request whose words are separated by spaces, and leaves the reply unread.
    #[track_caller]
    pub fn send(&mut self, line: &str) {
        self.write(Self::encode(&line.split(' ').collect::<Vec<_>>()));
    }

    /// Sends a request whose words are separated by spaces, and reads its reply.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Value {
        self.send(line);
        self.read()
    }

    /// One field of INFO.
    #[track_caller]
    pub fn info(&mut self, name: &str) -> String {
        let report = self.run("INFO everything").text();
        let value = report.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_else(|| panic!("INFO has no {name}")).into()
    }

    /// Waits until the server has this many blocked clients.
    #[track_caller]
    pub fn await_blocked(&mut self, count: usize) {
        let line = format!("blocked_clients:{count}\r\n");
        eventually(line.trim(), || self.run("INFO clients").text().contains(&line));
    }

    /// Whether a read would return at once, with a reply or because the server has hung up.
    pub fn has_input(&mut self) -> bool {
        self.socket().set_nonblocking(true).unwrap();
        let is_silent =
            self.stream.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.socket().set_nonblocking(false).unwrap();
        !is_silent
    }

    /// Waits until the server hangs up, and returns what it sent before that.
    #[track_caller]
    pub fn read_until_closed(&mut self) -> String {
        let mut rest = Vec::new();
        if let Err(error) = self.stream.read_to_end(&mut rest) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset, "the connection is still open");
        }
        String::from_utf8_lossy(&rest).into_owned()
    }
}
