//! Who listens to what, and the one path by which a message reaches them.
//!
//! Frames go to a client's outbox under the registry's lock. So all subscribers see messages in
//! the same order, and none sees one before its subscription is confirmed or after it has ended.

mod forwarding;
mod registry;

use std::sync::Arc;

use bytes::Bytes;
use hotkv_core::glob;
use parking_lot::{Mutex, MutexGuard};

use self::forwarding::Forwarding;
pub(crate) use self::forwarding::make_room;
pub(crate) use self::registry::Registry;
use crate::clients::{Client, Kind};
use crate::embargo::{Embargo, Verdict};
use crate::server::Shared;

/// What a client can subscribe to. Each has its own names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Channel,
    /// Every channel whose name matches. Shard channels never do.
    Pattern,
    /// A channel that, in a cluster, lives where a key of that name would.
    ShardChannel,
}

/// Something to publish.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub(crate) channel: &'a [u8],
    pub(crate) payload: &'a [u8],
    pub(crate) is_sharded: bool,
}

#[derive(Default)]
pub(crate) struct PubSub {
    registry: Mutex<Registry>,
    forwarding: Forwarding,
}

impl PubSub {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock()
    }
}

/// Sends a message to the subscribers here and on other servers. Returns how many subscriptions it
/// reached here. If the embargo is awaited afterwards, it must be given to [`release`].
pub(crate) fn publish(server: &Shared, message: Message, embargo: &mut Embargo) -> usize {
    forwarding::forward(server, message, embargo);
    deliver(server, message, embargo)
}

/// Ends an embargo, after the sync of all that its owner has written and seen.
pub(crate) async fn release(server: &Shared, embargo: &mut Embargo, is_synced: bool) {
    embargo.end(if is_synced { Verdict::Send } else { Verdict::Discard });
    make_room(server).await;
}

/// The part of [`publish`] that concerns this server's own subscribers.
pub(crate) fn deliver(server: &Shared, message: Message, embargo: &mut Embargo) -> usize {
    let limit = server.config.borrow().output_limit(Kind::Subscriber).hard;
    let mut delivery = Delivery { message, embargo, limit, reached: 0, overflowed: Vec::new() };
    let registry = server.pubsub.lock();
    let (topic, word) = match message.is_sharded {
        true => (Topic::ShardChannel, "smessage"),
        false => (Topic::Channel, "message"),
    };
    for client in registry.subscribers(topic, message.channel) {
        delivery.send(client, word, None);
    }
    if !message.is_sharded {
        let patterns = registry.names(Topic::Pattern);
        for pattern in patterns.filter(|pattern| glob::matches(pattern, message.channel)) {
            for client in registry.subscribers(Topic::Pattern, pattern) {
                delivery.send(client, "pmessage", Some(pattern));
            }
        }
    }
    drop(registry);

    delivery.overflowed.iter().for_each(|client| server.drop_overflowed(client));
    delivery.reached
}

/// Ends the subscriptions to the chosen shard channels, and tells their clients.
#[cfg(feature = "cluster")]
pub(crate) fn evict(server: &Shared, is_chosen: impl Fn(&[u8]) -> bool) {
    let mut registry = server.pubsub.lock();
    let channels = registry.names(Topic::ShardChannel).filter(|channel| is_chosen(channel));
    for channel in Vec::from_iter(channels.cloned()) {
        for client in Vec::from_iter(registry.subscribers(Topic::ShardChannel, &channel).cloned()) {
            registry.unsubscribe(&client, Topic::ShardChannel, &channel);
            let counts @ [_, _, shard_channels] = registry.counts_of(&client);
            client.status().subscriptions = counts;
            client.push(|out| {
                out.push(3);
                out.put("sunsubscribe");
                out.put(&channel);
                out.put(shard_channels);
            });
        }
    }
}

struct Delivery<'a> {
    message: Message<'a>,
    embargo: &'a mut Embargo,
    /// How much an outbox may hold, or 0 for any amount.
    limit: usize,
    reached: usize,
    overflowed: Vec<Arc<Client>>,
}

impl Delivery<'_> {
    fn send(&mut self, client: &Arc<Client>, word: &str, pattern: Option<&Bytes>) {
        self.reached += 1;
        let is_within = client.push_within(self.limit, self.embargo, |out| {
            out.push(3 + usize::from(pattern.is_some()));
            out.put(word);
            pattern.into_iter().for_each(|pattern| out.put(pattern));
            out.bulk(self.message.channel);
            out.bulk(self.message.payload);
        });
        if !is_within {
            self.overflowed.push(Arc::clone(client));
        }
    }
}
