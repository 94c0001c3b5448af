//! The tokens of recent idempotent additions, by producer.
//!
//! Whether a token has expired follows from its entry's id and the clock. Freeing an expired
//! token therefore changes no answer, and needs no log record.

use serde::{Deserialize, Serialize};

use super::StreamId;
use super::tree::{Item, Tree};
use crate::types::compact::Compact;

/// How long and how many tokens a stream remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Retention {
    pub(crate) seconds: u32,
    pub(crate) tokens_per_producer: u32,
}

impl Default for Retention {
    fn default() -> Self {
        Self { seconds: 100, tokens_per_producer: 100 }
    }
}

#[derive(Clone)]
struct Producer {
    name: Compact,
    ids: Tree<(Compact, StreamId)>,
    tokens: Tree<(StreamId, Compact)>,
    token_bytes: usize,
}

impl Item for Producer {
    type Key = Compact;
    const RANKED: bool = true;

    fn key(&self) -> &Compact {
        &self.name
    }

    fn rank(&self) -> u64 {
        self.tokens.first().map_or(0, |(id, _)| id.ms)
    }
}

impl Producer {
    fn new(name: &[u8]) -> Self {
        Self { name: name.into(), ids: Tree::default(), tokens: Tree::default(), token_bytes: 0 }
    }

    fn footprint(&self) -> usize {
        self.name.footprint() + self.ids.footprint() + self.tokens.footprint() + self.token_bytes
    }

    fn forget(&mut self, id: StreamId) {
        if let Some((_, token)) = self.tokens.remove(&id) {
            self.token_bytes -= token.footprint();
            self.ids.remove(&token);
        }
    }

    fn forget_oldest(&mut self) {
        if let Some(&(id, _)) = self.tokens.first() {
            self.forget(id);
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Producers {
    retention: Retention,
    producers: Tree<Producer>,
    producer_bytes: usize,
}

impl Producers {
    pub(crate) fn with_retention(retention: Retention) -> Self {
        Self { retention, ..Self::default() }
    }

    pub(crate) fn retention(&self) -> Retention {
        self.retention
    }

    pub(crate) fn footprint(&self) -> usize {
        self.producers.footprint() + self.producer_bytes
    }

    /// Every producer and token, with the id of the entry it added.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8], StreamId)> {
        self.producers.iter().flat_map(|producer| {
            producer.tokens.iter().map(|(id, token)| (&*producer.name, &**token, *id))
        })
    }

    /// The id of the entry that was added with this token, unless that is too long ago.
    pub(crate) fn recall(&self, producer: &[u8], token: &[u8], now: u64) -> Option<StreamId> {
        let &(_, id) = self.producers.get(producer)?.ids.get(token)?;
        (!self.has_expired(id.ms, now)).then_some(id)
    }

    pub(crate) fn remember(&mut self, producer: &[u8], token: &[u8], id: StreamId) {
        let limit = self.retention.tokens_per_producer as usize;
        self.change(producer, |producer| {
            if let Some(&(_, expired)) = producer.ids.get(token) {
                producer.forget(expired);
            }
            producer.forget(id);
            let token = Compact::from(token);
            producer.token_bytes += token.footprint();
            producer.ids.insert((token.clone(), id));
            producer.tokens.insert((id, token));
            if producer.tokens.len() > limit {
                producer.forget_oldest();
            }
        });
    }

    /// Frees a few expired tokens: more than one addition brings, too few to hold it up.
    pub(crate) fn sweep(&mut self, now: u64) {
        const TOKENS_PER_SWEEP: usize = 4;
        for _ in 0..TOKENS_PER_SWEEP {
            let oldest = self.producers.lowest_ranked();
            let Some(producer) = oldest.filter(|oldest| self.has_expired(oldest.rank(), now))
            else {
                return;
            };
            self.change(&producer.name.clone(), Producer::forget_oldest);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.producers.is_empty()
    }

    fn has_expired(&self, added_at: u64, now: u64) -> bool {
        now.saturating_sub(added_at) >= u64::from(self.retention.seconds) * 1000
    }

    fn change(&mut self, name: &[u8], change: impl FnOnce(&mut Producer)) {
        let known = self.producers.remove(name);
        let before = known.as_ref().map_or(0, Producer::footprint);
        self.producer_bytes = self.producer_bytes.saturating_sub(before);
        let mut producer = known.unwrap_or_else(|| Producer::new(name));
        change(&mut producer);
        if !producer.tokens.is_empty() {
            self.producer_bytes += producer.footprint();
            self.producers.insert(producer);
        }
    }
}
