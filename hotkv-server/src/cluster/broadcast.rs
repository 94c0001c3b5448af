//! PUBLISH across the nodes. Each message goes straight to every other node, at most once, and
//! those from one node keep their order.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::fault::Result;
use super::id::Id;
use super::node::Node;
use super::requests::Request;
use crate::embargo::Embargo;
use crate::pubsub::{self, Message};
use crate::server::Shared;

/// A node for which this much is waiting misses the next messages.
const MAX_BACKLOG: usize = 32 * 1024 * 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Published {
    #[serde(with = "serde_bytes")]
    channel: Vec<u8>,
    #[serde(with = "serde_bytes")]
    payload: Vec<u8>,
}

/// A node has an outbox for as long as a task is sending to it.
#[derive(Default)]
pub(super) struct Outboxes(Mutex<HashMap<Id, Outbox>>);

#[derive(Default)]
struct Outbox {
    messages: Vec<Arc<Published>>,
    bytes: usize,
}

/// Passes a client's message on. Returns whether the server is in cluster mode.
pub(crate) fn broadcast(server: &Shared, message: Message) -> bool {
    let Some(cluster) = &server.cluster else { return false };
    let Ok(node) = cluster.node() else { return true };
    let Message { channel, payload, .. } = message;
    let published = Arc::new(Published { channel: channel.into(), payload: payload.into() });
    let (topology, mut outboxes) = (node.topology(), node.outboxes.0.lock());
    for (&id, _) in topology.members.iter().filter(|(id, it)| **id != node.id && !it.is_failed) {
        let outbox = outboxes.entry(id).or_insert_with(|| {
            tokio::spawn(Arc::clone(&node).empty_outbox(id));
            Outbox::default()
        });
        if outbox.bytes < MAX_BACKLOG {
            outbox.bytes += size_of::<Published>() + channel.len() + payload.len();
            outbox.messages.push(Arc::clone(&published));
        }
    }
    true
}

impl Node {
    async fn empty_outbox(self: Arc<Self>, to: Id) {
        while let Some(outbox) = self.take_outbox(to) {
            let messages = outbox.messages.into_iter().map(Arc::unwrap_or_clone).collect();
            if let Err(fault) = self.ask::<()>(to, &Request::Publish(messages), self.timeout).await
            {
                debug!("node {to} has missed some published messages: {fault}");
            }
        }
    }

    fn take_outbox(&self, to: Id) -> Option<Outbox> {
        let mut outboxes = self.outboxes.0.lock();
        let outbox = outboxes.remove(&to).filter(|outbox| !outbox.messages.is_empty())?;
        outboxes.insert(to, Outbox::default());
        Some(outbox)
    }

    pub(super) fn deliver(&self, messages: &[Published]) -> Result {
        for Published { channel, payload } in messages {
            // The node that it comes from has waited for the writes behind it.
            let message = Message { channel, payload, is_sharded: false };
            pubsub::deliver(&self.server, message, &mut Embargo::default());
        }
        Ok(())
    }
}
