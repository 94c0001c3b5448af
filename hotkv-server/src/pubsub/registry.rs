//! Subscriptions, by name and by client.
//!
//! The maps are B-trees because those never stop to resize, and shrink as clients leave.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;

use super::Topic;
use crate::clients::Client;

const TOPICS: [Topic; 3] = [Topic::Channel, Topic::Pattern, Topic::ShardChannel];

/// Both halves hold the same pairs, and neither keeps an empty entry.
#[derive(Default)]
pub(crate) struct Registry {
    by_name: [BTreeMap<Bytes, BTreeMap<u64, Arc<Client>>>; TOPICS.len()],
    by_client: BTreeMap<u64, [BTreeSet<Bytes>; TOPICS.len()]>,
}

impl Registry {
    pub(crate) fn subscribe(&mut self, client: &Arc<Client>, topic: Topic, name: &[u8]) {
        let name = Bytes::copy_from_slice(name);
        let subscribers = self.by_name[topic as usize].entry(name.clone()).or_default();
        subscribers.insert(client.id, Arc::clone(client));
        self.by_client.entry(client.id).or_default()[topic as usize].insert(name);
    }

    pub(crate) fn unsubscribe(&mut self, client: &Client, topic: Topic, name: &[u8]) {
        let Some(names) = self.by_client.get_mut(&client.id) else { return };
        names[topic as usize].remove(name);
        if names.iter().all(BTreeSet::is_empty) {
            self.by_client.remove(&client.id);
        }
        let by_name = &mut self.by_name[topic as usize];
        if let Some(subscribers) = by_name.get_mut(name)
            && subscribers.remove(&client.id).is_some()
            && subscribers.is_empty()
        {
            by_name.remove(name);
        }
    }

    /// Ends all of a client's subscriptions, without telling it.
    pub(crate) fn forget(&mut self, client: &Client) {
        for topic in TOPICS {
            for name in self.names_of(client, topic) {
                self.unsubscribe(client, topic, &name);
            }
        }
    }

    pub(crate) fn names_of(&self, client: &Client, topic: Topic) -> Vec<Bytes> {
        let names = self.by_client.get(&client.id).map(|names| &names[topic as usize]);
        names.into_iter().flatten().cloned().collect()
    }

    /// How many channels, patterns and shard channels a client listens to.
    pub(crate) fn counts_of(&self, client: &Client) -> [usize; TOPICS.len()] {
        self.by_client
            .get(&client.id)
            .map(|names| names.each_ref().map(BTreeSet::len))
            .unwrap_or_default()
    }

    /// The names that have a subscriber.
    pub(crate) fn names(&self, topic: Topic) -> impl ExactSizeIterator<Item = &Bytes> {
        self.by_name[topic as usize].keys()
    }

    /// A client that has been killed is left out at once, though its task has yet to end.
    pub(crate) fn subscribers(
        &self,
        topic: Topic,
        name: &[u8],
    ) -> impl Iterator<Item = &Arc<Client>> + use<'_> {
        let subscribers = self.by_name[topic as usize].get(name);
        subscribers.into_iter().flat_map(BTreeMap::values).filter(|client| !client.is_killed())
    }
}
