//! Connections that this server opens to another.

use std::fmt;
use std::io::{self, ErrorKind};

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::Config;
use crate::clients::Endpoints;
use crate::connection::Socket;
use crate::resp::Reply;

const MAX_LINE: usize = 4096;

/// Where another server listens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    /// Takes only a name or an IP address, since a host stands unquoted in INFO and in files.
    pub(crate) fn parse_host(host: &[u8]) -> Option<String> {
        let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_:%".contains(byte);
        let is_valid = (1..=255).contains(&host.len()) && host.iter().all(is_allowed);
        is_valid.then(|| String::from_utf8_lossy(host).into_owned())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// An open connection to another server.
pub(crate) struct Peer {
    pub(crate) socket: Socket,
    /// What has arrived after the last reply.
    pub(crate) unread: BytesMut,
    pub(crate) endpoints: Endpoints,
}

/// Connects, over TLS if the settings say so, and gives `password` unless it is empty, all within
/// `repl-timeout`.
pub(crate) async fn connect(config: &Config, to: &Address, password: &str) -> io::Result<Peer> {
    let open = async {
        let stream = TcpStream::connect((to.host.as_str(), to.port)).await?;
        stream.set_nodelay(true)?;
        let (remote, local) = (stream.peer_addr()?.to_string(), stream.local_addr()?.to_string());
        let endpoints = Endpoints { remote, local, is_unix: false };
        let mut socket: Socket = Box::new(stream);
        if let Some(tls) = config.tls.as_ref().filter(|_| config.links_use_tls()) {
            socket = tls.connect(&to.host, socket).await?;
        }
        let mut peer = Peer { socket, unread: BytesMut::new(), endpoints };
        if !password.is_empty() && peer.call(&["AUTH", password]).await?.is_err() {
            // Its reply is left out, since some servers quote the arguments.
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it refuses the password"));
        }
        Ok(peer)
    };
    timeout(config.link_timeout(), open).await?
}

impl Peer {
    /// Sends a command whose reply is one line: a status, or else an error.
    pub(crate) async fn call(
        &mut self,
        words: &[impl AsRef<[u8]>],
    ) -> io::Result<Result<String, String>> {
        let mut request = Reply::default();
        request.list(words.iter().map(AsRef::as_ref));
        self.socket.write_all(&request.bytes).await?;
        self.socket.flush().await?;
        let line = self.read_line().await?;
        let text = |text: &[u8]| String::from_utf8_lossy(text).replace(char::is_control, " ");
        match line.trim_ascii_end() {
            [b'+', status @ ..] => Ok(Ok(text(status))),
            [b'-', error @ ..] => Ok(Err(text(error))),
            _ => Err(not_resp()),
        }
    }

    async fn read_line(&mut self) -> io::Result<BytesMut> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                return Ok(self.unread.split_to(end + 1));
            }
            if self.unread.len() > MAX_LINE {
                return Err(not_resp());
            }
            if self.socket.read_buf(&mut self.unread).await? == 0 {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "it has hung up"));
            }
        }
    }
}

fn not_resp() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it does not answer as a hotkv server would")
}
