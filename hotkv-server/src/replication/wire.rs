//! The frames that a primary and a replica exchange after `HOTSYNC FOLLOW`.
//!
//! A frame is a byte for its kind, eight for the length of its body, little-endian, and the body.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use hotkv_core::replication::{Progress, Standing, Update};
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::Broken;
use crate::connection::Socket;

/// Each side is heard from at least this often.
const BEAT: Duration = Duration::from_secs(1);
const HEADER: usize = 9;
/// How much is read, or gathered for a write, at a time.
pub(super) const BATCH: usize = 64 * 1024;
/// A buffer that one frame has grown beyond this is not kept.
const KEPT_CAPACITY: usize = 16 * BATCH;
const MALFORMED: &str = "it has sent a malformed frame";

#[derive(Debug, PartialEq)]
pub(super) enum Frame {
    Ping,
    /// The primary's first frame, if the replica can go on from where it stands.
    Resume(Standing),
    /// Otherwise this is. The records up to `SnapshotEnd` rebuild the data at that standing.
    Snapshot(Standing),
    SnapshotEnd,
    Update(Update),
    /// All that a replica sends, besides pings.
    Progress(Progress),
}

impl Frame {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut put = |kind: u8, body: &[u8]| {
            out.push(kind);
            out.extend_from_slice(&(body.len() as u64).to_le_bytes());
            out.extend_from_slice(body);
        };
        match self {
            Self::Ping => put(b'.', &[]),
            Self::Resume(standing) => put(b'=', standing.to_string().as_bytes()),
            Self::Snapshot(standing) => put(b'[', standing.to_string().as_bytes()),
            Self::SnapshotEnd => put(b']', &[]),
            Self::Update(Update::Records(records)) => put(b'r', records),
            Self::Update(Update::Message(message)) => put(b'm', message),
            Self::Update(Update::Sync) => put(b's', &[]),
            Self::Progress(Progress { applied, synced: None }) => put(b'p', &applied.to_le_bytes()),
            Self::Progress(Progress { applied, synced: Some(synced) }) => {
                put(b'p', [applied.to_le_bytes(), synced.to_le_bytes()].as_flattened());
            }
        }
    }

    fn decode(kind: u8, mut body: Bytes) -> Option<Self> {
        let standing = |body: &[u8]| str::from_utf8(body).ok()?.parse().ok();
        Some(match (kind, body.len()) {
            (b'.', 0) => Self::Ping,
            (b'=', _) => Self::Resume(standing(&body)?),
            (b'[', _) => Self::Snapshot(standing(&body)?),
            (b']', 0) => Self::SnapshotEnd,
            (b'r', _) => Self::Update(Update::Records(body)),
            (b'm', _) => Self::Update(Update::Message(body)),
            (b's', 0) => Self::Update(Update::Sync),
            (b'p', 8 | 16) => {
                let applied = body.get_u64_le();
                Self::Progress(Progress { applied, synced: body.try_get_u64_le().ok() })
            }
            _ => return None,
        })
    }
}

pub(super) enum Event {
    Frame(Frame),
    /// A second has passed. The other side has been silent for this many.
    Beat(u64),
}

/// One end of a link. It pings the other by itself.
pub(super) struct Wire {
    socket: Socket,
    input: BytesMut,
    max_body: u64,
    output: Vec<u8>,
    /// How much of `output` the socket has taken.
    sent: usize,
    beat: Interval,
    silent_beats: u64,
}

impl Wire {
    /// `input` has been read from `socket` already.
    pub(super) fn new(socket: Socket, input: BytesMut, max_body: u64) -> Self {
        let mut beat = interval_at(Instant::now() + BEAT, BEAT);
        beat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { socket, input, max_body, output: Vec::new(), sent: 0, beat, silent_beats: 0 }
    }

    pub(super) fn send(&mut self, frame: &Frame) {
        frame.encode(&mut self.output);
    }

    /// The bytes that have been queued since the output was last empty.
    pub(super) fn queued(&self) -> usize {
        self.output.len()
    }

    pub(super) fn poll_flush(&mut self, task: &mut Context) -> Poll<Result<(), Broken>> {
        if self.output.is_empty() {
            return Poll::Ready(Ok(()));
        }
        while self.sent < self.output.len() {
            match ready!(Pin::new(&mut self.socket).poll_write(task, &self.output[self.sent..]))? {
                0 => return Poll::Ready(Err("it has hung up".into())),
                count => self.sent += count,
            }
        }
        ready!(Pin::new(&mut self.socket).poll_flush(task))?;
        self.sent = 0;
        self.output.clear();
        self.output.shrink_to(KEPT_CAPACITY);
        Poll::Ready(Ok(()))
    }

    /// A frame that has arrived whole, other than a ping.
    pub(super) fn take_frame(&mut self) -> Result<Option<Frame>, Broken> {
        while let Some(&[kind, ref length @ ..]) = self.input.first_chunk::<HEADER>() {
            let length = u64::from_le_bytes(*length);
            if length > self.max_body {
                return Err(MALFORMED.into());
            }
            if length > (self.input.len() - HEADER) as u64 {
                break;
            }
            self.input.advance(HEADER);
            let body = self.input.split_to(length as usize).freeze();
            if body.len() > KEPT_CAPACITY {
                self.input = BytesMut::from(&self.input[..]);
            }
            match Frame::decode(kind, body).ok_or(MALFORMED)? {
                Frame::Ping => {}
                frame => return Ok(Some(frame)),
            }
        }
        Ok(None)
    }

    /// Sends and receives until there is a frame or a beat.
    pub(super) fn poll_event(&mut self, task: &mut Context) -> Poll<Result<Event, Broken>> {
        // First, or a busy link would have no beats.
        if self.poll_beat(task)?.is_ready() {
            self.silent_beats += 1;
            return Poll::Ready(Ok(Event::Beat(self.silent_beats - 1)));
        }
        loop {
            if let Some(frame) = self.take_frame()? {
                return Poll::Ready(Ok(Event::Frame(frame)));
            }
            if self.input.capacity() - self.input.len() < BATCH / 4 {
                self.input.reserve(BATCH);
            }
            if ready!(pin!(self.socket.read_buf(&mut self.input)).poll(task))? == 0 {
                return Poll::Ready(Err("it has hung up".into()));
            }
            self.silent_beats = 0;
        }
    }

    /// Only sends, for a side that is too busy to take frames and must not pass for dead.
    pub(super) fn poll_idle(&mut self, task: &mut Context) -> Poll<Broken> {
        loop {
            if let Err(error) = ready!(self.poll_beat(task)) {
                return Poll::Ready(error);
            }
        }
    }

    /// Stays [idle](Self::poll_idle) while `work` runs.
    pub(super) async fn idle_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let (mut work, mut is_broken) = (pin!(work), false);
        poll_fn(|task| {
            // The next use of the socket finds the failure again.
            is_broken = is_broken || self.poll_idle(task).is_ready();
            work.as_mut().poll(task)
        })
        .await
    }

    fn poll_beat(&mut self, task: &mut Context) -> Poll<Result<(), Broken>> {
        let beat = self.beat.poll_tick(task);
        if beat.is_ready() && self.output.is_empty() {
            self.send(&Frame::Ping);
        }
        let _ = self.poll_flush(task)?;
        beat.map(|_| Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    async fn next_frame(wire: &mut Wire) -> Result<Frame, Broken> {
        loop {
            if let Event::Frame(frame) = poll_fn(|task| wire.poll_event(task)).await? {
                return Ok(frame);
            }
        }
    }

    #[tokio::test]
    async fn frames_survive_being_cut_anywhere() {
        let standing: Standing = "7@a:3,b".parse().unwrap();
        let frames = [
            Frame::Resume(standing.clone()),
            Frame::Snapshot(standing),
            Frame::Update(Update::Records(vec![7; 300].into())),
            Frame::SnapshotEnd,
            Frame::Update(Update::Message(Bytes::new())),
            Frame::Update(Update::Sync),
            Frame::Progress(Progress { applied: 5, synced: None }),
            Frame::Progress(Progress { applied: u64::MAX, synced: Some(0) }),
        ];
        let (near, far) = duplex(1);
        let [mut near, mut far] =
            [near, far].map(|end| Wire::new(Box::new(end), BytesMut::new(), 300));
        for frame in frames {
            near.send(&Frame::Ping);
            near.send(&frame);
            assert_eq!(near.idle_during(next_frame(&mut far)).await.unwrap(), frame);
        }
    }

    #[tokio::test]
    async fn a_bad_or_overlong_frame_breaks_the_link() {
        for bytes in [&b"?\0\0\0\0\0\0\0\0"[..], b"p\x01\0\0\0\0\0\0\0x", b"r\x11\0\0\0\0\0\0\0"] {
            let (mut near, far) = duplex(64);
            near.write_all(bytes).await.unwrap();
            let mut far = Wire::new(Box::new(far), BytesMut::new(), 16);
            assert_eq!(next_frame(&mut far).await.unwrap_err().to_string(), MALFORMED);
        }
    }
}
