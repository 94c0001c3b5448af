//! Published messages, on their way to the replicas' subscribers.

use std::sync::Arc;

use bytes::{Buf, BufMut};
use hotkv_core::Db;

use super::Broken;
use crate::embargo::Embargo;
use crate::pubsub::{self, Message};
use crate::server::Shared;

/// Sends a message to the replicas, behind the writes that came before it.
#[inline]
pub(crate) fn relay(db: &Db, message: Message) {
    db.relay(|| {
        let mut bytes = Vec::with_capacity(9 + message.channel.len() + message.payload.len());
        bytes.put_u8(message.is_sharded.into());
        bytes.put_u64_le(message.channel.len() as u64);
        bytes.put_slice(message.channel);
        bytes.put_slice(message.payload);
        bytes.into()
    });
}

/// Publishes what the primary has relayed, once the records before it are durable here too.
pub(super) async fn deliver(server: &Arc<Shared>, bytes: &[u8]) -> Result<(), Broken> {
    let message = decode(bytes).ok_or("it has sent a malformed message")?;
    let mut embargo = Embargo::new(&server.config.borrow());
    pubsub::publish(server, message, &mut embargo);
    if embargo.is_awaited() {
        // Counting the keys has the handle see every record so far.
        let (mut store, owner) = (server.db.unsynced(), Arc::clone(server));
        let has_seen = store.dbsize().is_ok();
        // The link goes on meanwhile, so that later records share the sync.
        tokio::spawn(async move {
            let is_synced = has_seen && store.sync().await.is_ok();
            pubsub::release(&owner, &mut embargo, is_synced).await;
        });
        pubsub::make_room(server).await;
    }
    Ok(())
}

fn decode(mut bytes: &[u8]) -> Option<Message<'_>> {
    let is_sharded = bytes.try_get_u8().ok()? != 0;
    let length = usize::try_from(bytes.try_get_u64_le().ok()?).ok()?;
    let (channel, payload) = bytes.split_at_checked(length)?;
    Some(Message { channel, payload, is_sharded })
}
