//! Published messages, on their way to the replicas' subscribers.

use bytes::{Buf, BufMut, Bytes};
use hotkv_core::AnyStore;

use super::Broken;
use crate::pubsub::{self, Message};
use crate::server::Shared;

/// Sends a message to the replicas, behind the writes that came before it.
#[inline]
pub(crate) fn relay(store: &AnyStore, message: Message) {
    store.relay(|| {
        let mut bytes = Vec::with_capacity(9 + message.channel.len() + message.payload.len());
        bytes.put_u8(message.is_sharded.into());
        bytes.put_u64_le(message.channel.len() as u64);
        bytes.put_slice(message.channel);
        bytes.put_slice(message.payload);
        bytes.into()
    });
}

/// Publishes what the primary has relayed, and passes it on to this server's own replicas.
pub(super) fn deliver(server: &Shared, bytes: Bytes) -> Result<(), Broken> {
    pubsub::publish(server, decode(&bytes).ok_or("it has sent a malformed message")?);
    // A copy, which does not hold on to the link's whole buffer.
    server.db.relay(|| Bytes::copy_from_slice(&bytes));
    Ok(())
}

fn decode(mut bytes: &[u8]) -> Option<Message<'_>> {
    let is_sharded = bytes.try_get_u8().ok()? != 0;
    let length = usize::try_from(bytes.try_get_u64_le().ok()?).ok()?;
    let (channel, payload) = bytes.split_at_checked(length)?;
    Some(Message { channel, payload, is_sharded })
}
