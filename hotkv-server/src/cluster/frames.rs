//! What a link carries: frames of a 32-bit length and a body.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use crate::connection::Socket;

/// What has crossed this node's links, without the headers of TCP.
#[derive(Default)]
pub(super) struct Traffic {
    pub(super) messages_sent: AtomicU64,
    pub(super) messages_received: AtomicU64,
    pub(super) bytes_sent: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
#[error("a node has sent {length} bytes at once, and the limit is {limit}")]
pub(super) struct TooLong {
    length: usize,
    limit: usize,
}

pub(super) struct Frames {
    socket: BufReader<Socket>,
    traffic: Arc<Traffic>,
    /// For how long the other end may send nothing, or leave a frame unread.
    patience: Duration,
    /// The length of a refused frame whose body is still to come.
    unwanted: usize,
}

impl Frames {
    pub(super) fn new(socket: Socket, traffic: &Arc<Traffic>, patience: Duration) -> Self {
        let socket = BufReader::with_capacity(1024, socket);
        Self { socket, traffic: Arc::clone(traffic), patience, unwanted: 0 }
    }

    pub(super) async fn send(&mut self, body: &[u8]) -> io::Result<()> {
        let length = u32::try_from(body.len()).map_err(io::Error::other)?;
        let frame = [&length.to_le_bytes(), body].concat();
        self.traffic.messages_sent.fetch_add(1, Relaxed);
        self.traffic.bytes_sent.fetch_add(frame.len() as u64, Relaxed);
        timeout(self.patience, self.socket.write_all(&frame)).await??;
        timeout(self.patience, self.socket.flush()).await?
    }

    /// A frame past `limit` is refused by its length alone, and the next call passes over it.
    pub(super) async fn receive(&mut self, limit: usize) -> io::Result<Result<Vec<u8>, TooLong>> {
        while self.unwanted > 0 {
            self.unwanted -= self.read(self.unwanted.min(64 * 1024)).await?.len();
        }
        let length = timeout(self.patience, self.socket.read_u32_le()).await?? as usize;
        self.traffic.messages_received.fetch_add(1, Relaxed);
        if length > limit {
            self.unwanted = length;
            return Ok(Err(TooLong { length, limit }));
        }
        self.read(length).await.map(Ok)
    }

    /// The buffer grows with what arrives, not with what is announced.
    async fn read(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let (mut rest, mut bytes) = ((&mut self.socket).take(length as u64), Vec::new());
        while bytes.len() < length {
            if timeout(self.patience, rest.read_buf(&mut bytes)).await?? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(bytes)
    }

    /// Between exchanges there is nothing to read unless the other end has closed the link.
    pub(super) fn is_open(&mut self) -> bool {
        self.socket.fill_buf().now_or_never().is_none()
    }
}
