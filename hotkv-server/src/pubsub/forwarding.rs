//! Messages on their way to other servers: the replicas, or the nodes of a cluster.
//!
//! On a server with a log they wait in one line, so that they leave in the order of publication.

use std::collections::VecDeque;
use std::future::poll_fn;

use parking_lot::Mutex;

use super::Message;
use crate::embargo::{Embargo, Hold, Verdict};
use crate::server::Shared;

/// While the line holds this much, publishers wait for it.
const MAX_BYTES: usize = 32 * 1024 * 1024;
/// A script or transaction cannot wait, so beyond this its messages stay on this server.
const MAX_BYTES_UNWAITED: usize = 8 * MAX_BYTES;

#[derive(Default)]
pub(super) struct Forwarding(Mutex<Line>);

#[derive(Default)]
struct Line {
    messages: VecDeque<Waiting>,
    bytes: usize,
}

struct Waiting {
    channel: Box<[u8]>,
    payload: Box<[u8]>,
    is_sharded: bool,
    hold: Hold,
}

impl Waiting {
    fn footprint(&self) -> usize {
        size_of::<Self>() + self.channel.len() + self.payload.len()
    }
}

pub(super) fn forward(server: &Shared, message: Message, embargo: &mut Embargo) {
    if !embargo.applies() {
        return send(server, message);
    }
    if server.replication.has_replicas() || server.config.borrow().cluster_enabled {
        if server.pubsub.forwarding.0.lock().bytes >= MAX_BYTES_UNWAITED {
            return;
        }
        let Message { channel, payload, is_sharded } = message;
        let (channel, payload, hold) = (channel.into(), payload.into(), embargo.hold());
        let waiting = Waiting { channel, payload, is_sharded, hold };
        let mut line = server.pubsub.forwarding.0.lock();
        line.bytes += waiting.footprint();
        line.messages.push_back(waiting);
    }
}

/// Sends the messages whose turn has come, and waits while the line is too long.
pub(crate) async fn make_room(server: &Shared) {
    while let Some(mut first) = advance(server) {
        poll_fn(|task| first.poll(task)).await;
    }
}

/// Returns what the line waits for, if it is still too long.
fn advance(server: &Shared) -> Option<Hold> {
    let mut line = server.pubsub.forwarding.0.lock();
    while let Some(verdict) = line.messages.front()?.hold.verdict() {
        let first = line.messages.pop_front()?;
        line.bytes -= first.footprint();
        if verdict == Verdict::Send {
            let Waiting { channel, payload, is_sharded, .. } = first;
            send(server, Message { channel: &channel, payload: &payload, is_sharded });
        }
    }
    line.messages.front().filter(|_| line.bytes >= MAX_BYTES).map(|first| first.hold.share())
}

fn send(server: &Shared, message: Message) {
    #[cfg(feature = "cluster")]
    if !message.is_sharded && crate::cluster::broadcast(server, message) {
        return;
    }
    crate::replication::messages::relay(&server.db, message);
}
