//! Who listens to what, and the one path by which a message reaches them.
//!
//! Frames go to a client's outbox under the registry's lock. So all subscribers see messages in
//! the same order, and none sees one before its subscription is confirmed or after it has ended.

mod registry;

use std::sync::Arc;

use bytes::Bytes;
use hotkv_core::glob;
use parking_lot::{Mutex, MutexGuard};

pub(crate) use self::registry::Registry;
use crate::clients::{Client, Kind};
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
pub(crate) struct PubSub(Mutex<Registry>);

impl PubSub {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Registry> {
        self.0.lock()
    }
}

/// Sends a message to this server's subscribers. Returns how many subscriptions it reached.
pub(crate) fn publish(server: &Shared, message: Message) -> usize {
    let limit = server.config.borrow().output_limit(Kind::Subscriber).hard;
    let mut delivery = Delivery { message, limit, reached: 0, overflowed: Vec::new() };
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
    /// How much an outbox may hold, or 0 for any amount.
    limit: usize,
    reached: usize,
    overflowed: Vec<Arc<Client>>,
}

impl Delivery<'_> {
    fn send(&mut self, client: &Arc<Client>, word: &str, pattern: Option<&Bytes>) {
        self.reached += 1;
        let is_within = client.push_within(self.limit, |out| {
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
