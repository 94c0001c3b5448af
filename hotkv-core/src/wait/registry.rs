//! The waiters of one shard: for each key a line per interest, and in each line a doubly linked
//! list, so that joining and leaving cost the same however many others wait.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

use hashbrown::HashTable;
use slab::Slab;
use smallvec::SmallVec;

use super::pass::Pass;
use super::request::{Interest, Lane};
use super::waiter::Pending;
use crate::engine::ShardSet;
use crate::keyspace::{Database, Key, KeyType, OwnedKey};

/// A registry that grew past this many places gives its memory back when it empties.
const KEPT_CAPACITY: usize = 256;

#[derive(Default)]
pub(crate) struct Registry {
    /// Slots of `keys`, by hash.
    index: HashTable<usize>,
    keys: Slab<WaitedKey>,
    lines: Slab<Line>,
    nodes: Slab<Node>,
    /// How many nodes lead elsewhere.
    leading: usize,
    /// How many nodes are the first place of their waiter.
    firsts: usize,
    /// How many keys have a waiter that any change of type concerns, as it does a group's reader.
    typeless_keys: usize,
    arrivals: u64,
    /// The `due` time and slot of each key that has one.
    due: BTreeSet<(i64, usize)>,
    /// Waiters that were served a pop and may not have collected it, oldest first.
    holders: VecDeque<Weak<dyn Pending>>,
}

struct WaitedKey {
    name: OwnedKey,
    /// The lines of the interests that name a type, of which there are only a few.
    typed: SmallVec<[usize; 2]>,
    /// The other lines. Each group of a stream has one.
    typeless: BTreeMap<Lane, usize>,
    nodes: usize,
    /// How many of its nodes lead elsewhere.
    leading: usize,
    /// Whether it is on the agenda of the operation in progress.
    ready: bool,
    due: Option<i64>,
}

struct Line {
    slot: usize,
    interest: Interest,
    first: usize,
    last: usize,
}

struct Node {
    waiter: Arc<dyn Pending>,
    reach: Option<ShardSet>,
    is_first: bool,
    arrival: u64,
    line: usize,
    ahead: Option<usize>,
    behind: Option<usize>,
}

/// A place in a line. Places order by arrival, which also tells a node from its slot's next tenant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    arrival: u64,
    node: usize,
}

/// What a serving pass needs to know of one place.
pub(super) struct Turn {
    pub(super) waiter: Arc<dyn Pending>,
    /// The shards of all its keys, if it has more than one.
    pub(super) reach: Option<ShardSet>,
    pub(super) speaks_for_line: bool,
    pub(super) next: Option<Place>,
}

impl Registry {
    /// Whether serving the waiters of a key with this hash, in any database, may touch another key.
    #[inline(always)]
    pub(crate) fn leads_elsewhere(&self, hash: u64) -> bool {
        self.leading > 0 && self.has_leading_key(hash)
    }

    #[inline(never)]
    fn has_leading_key(&self, hash: u64) -> bool {
        let leads =
            |&slot: &usize| self.keys[slot].name.hash == hash && self.keys[slot].leading > 0;
        self.index.find(hash, leads).is_some()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Returns the key's slot if it has waiters and was not yet marked.
    #[inline]
    pub(crate) fn mark_ready(&mut self, key: Key<'_>) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        self.slot_of(key).filter(|&slot| self.keys[slot].mark_ready())
    }

    pub(crate) fn mark_database_ready(&mut self, database: Database) -> Vec<usize> {
        let keys = self.keys.iter_mut().filter(|(_, key)| key.name.database == database);
        keys.filter_map(|(slot, key)| key.mark_ready().then_some(slot)).collect()
    }

    pub(crate) fn mark_due_ready(&mut self, now: i64) -> Vec<usize> {
        let mut slots: Vec<_> = self.due.range(..=(now, usize::MAX)).map(|due| due.1).collect();
        slots.retain(|&slot| {
            self.clear_due(slot);
            self.keys[slot].mark_ready()
        });
        slots
    }

    /// Like [`Self::mark_ready`], if the key's lines were to be attempted by `now`.
    pub(super) fn mark_ready_if_due(&mut self, key: Key<'_>, now: i64) -> Option<usize> {
        let slot = self.slot_of(key)?;
        (self.keys[slot].due? <= now && self.keys[slot].mark_ready()).then_some(slot)
    }

    pub(crate) fn next_due(&self) -> Option<i64> {
        self.due.first().map(|due| due.0)
    }

    /// Asks for the key's lines to be attempted at `at`, or sooner.
    pub(super) fn bring_due(&mut self, key: Key<'_>, at: i64) {
        if let Some(slot) = self.slot_of(key)
            && self.keys[slot].due.is_none_or(|due| at < due)
        {
            self.clear_due(slot);
            self.keys[slot].due = Some(at);
            self.due.insert((at, slot));
        }
    }

    fn clear_due(&mut self, slot: usize) {
        if let Some(due) = self.keys[slot].due.take() {
            self.due.remove(&(due, slot));
        }
    }

    fn slot_of(&self, key: Key<'_>) -> Option<usize> {
        self.index.find(key.hash, |&slot| self.keys[slot].name.key() == key).copied()
    }

    /// Adds a waiter at the back of its line. One that names a key twice gets only one place.
    pub(super) fn join(
        &mut self,
        key: Key<'_>,
        interest: &Interest,
        waiter: Arc<dyn Pending>,
        reach: Option<ShardSet>,
        is_first: bool,
    ) -> Option<Place> {
        let slot = self.slot_of(key).unwrap_or_else(|| self.add_key(key));
        let node = self.nodes.vacant_key();
        let WaitedKey { typed, typeless, .. } = &mut self.keys[slot];
        let existing = match interest.key_type {
            Some(_) => typed.iter().find(|&&line| self.lines[line].interest == *interest),
            None => typeless.get(&interest.lane),
        };
        let (line, ahead) = match existing {
            Some(&line) => {
                let last = self.lines[line].last;
                if Arc::ptr_eq(&self.nodes[last].waiter, &waiter) {
                    return None;
                }
                self.nodes[last].behind = Some(node);
                self.lines[line].last = node;
                (line, Some(last))
            }
            None => {
                let new = Line { slot, interest: interest.clone(), first: node, last: node };
                let line = self.lines.insert(new);
                if interest.key_type.is_some() {
                    typed.push(line);
                } else {
                    self.typeless_keys += usize::from(typeless.is_empty());
                    typeless.insert(interest.lane.clone(), line);
                }
                (line, None)
            }
        };
        self.keys[slot].leading += usize::from(reach.is_some());
        self.leading += usize::from(reach.is_some());
        self.keys[slot].nodes += 1;
        self.firsts += usize::from(is_first);
        self.arrivals += 1;
        self.nodes.insert(Node {
            waiter,
            reach,
            is_first,
            arrival: self.arrivals,
            line,
            ahead,
            behind: None,
        });
        Some(self.place(node))
    }

    /// How many keys have waiters, and how many of them a group's reader.
    pub(crate) fn key_counts(&self) -> (usize, usize) {
        (self.keys.len(), self.typeless_keys)
    }

    /// How many waiters have their first place here.
    pub(crate) fn count(&self) -> usize {
        self.firsts
    }

    pub(crate) fn count_on(&self, key: Key<'_>) -> usize {
        self.slot_of(key).map_or(0, |slot| self.keys[slot].nodes)
    }

    fn add_key(&mut self, key: Key<'_>) -> usize {
        let name = key.to_owned();
        let waited = WaitedKey {
            name,
            typed: SmallVec::new(),
            typeless: BTreeMap::new(),
            nodes: 0,
            leading: 0,
            ready: false,
            due: None,
        };
        let slot = self.keys.insert(waited);
        self.index.insert_unique(key.hash, slot, |&slot| self.keys[slot].name.hash);
        slot
    }

    /// Gives up a place. It does nothing if that has been done already.
    pub(super) fn leave(&mut self, place: Place) {
        if self.nodes.get(place.node).is_none_or(|node| node.arrival != place.arrival) {
            return;
        }
        let Node { reach, is_first, line, ahead, behind, .. } = self.nodes.remove(place.node);
        self.keys[self.lines[line].slot].leading -= usize::from(reach.is_some());
        self.leading -= usize::from(reach.is_some());
        self.keys[self.lines[line].slot].nodes -= 1;
        self.firsts -= usize::from(is_first);
        match (ahead, behind) {
            (None, None) => self.remove_line(line),
            (None, Some(behind)) => self.lines[line].first = behind,
            (Some(ahead), None) => self.lines[line].last = ahead,
            (Some(_), Some(_)) => {}
        }
        if let Some(ahead) = ahead {
            self.nodes[ahead].behind = behind;
        }
        if let Some(behind) = behind {
            self.nodes[behind].ahead = ahead;
        }
    }

    fn remove_line(&mut self, line: usize) {
        let Line { slot, interest, .. } = self.lines.remove(line);
        let WaitedKey { typed, typeless, nodes, .. } = &mut self.keys[slot];
        if interest.key_type.is_some() {
            typed.retain(|other| *other != line);
        } else {
            typeless.remove(&interest.lane);
            self.typeless_keys -= usize::from(typeless.is_empty());
        }
        if *nodes > 0 {
            return;
        }
        self.clear_due(slot);
        let hash = self.keys.remove(slot).name.hash;
        if let Ok(entry) = self.index.find_entry(hash, |&other| other == slot) {
            entry.remove();
        }
        if self.nodes.is_empty() && self.nodes.capacity() > KEPT_CAPACITY {
            (self.index, self.keys, self.lines, self.nodes) = Default::default();
        }
    }

    fn place(&self, node: usize) -> Place {
        Place { arrival: self.nodes[node].arrival, node }
    }

    /// Unmarks a ready key, and returns it with the first place of each of its lines.
    pub(super) fn begin_pass(&mut self, slot: usize) -> Option<(OwnedKey, Pass)> {
        self.keys.get_mut(slot)?.ready = false;
        self.clear_due(slot);
        let key = &self.keys[slot];
        let mut pass = Pass::default();
        for &line in key.typed.iter().chain(key.typeless.values()) {
            pass.push(self.place(self.lines[line].first));
        }
        Some((key.name.clone(), pass))
    }

    /// The turn of the waiter at `place`, if it has any use for a key of this type.
    pub(super) fn turn(&self, place: Place, key_type: Option<KeyType>) -> Option<Turn> {
        let node = &self.nodes[place.node];
        let interest = &self.lines[node.line].interest;
        (interest.key_type.is_none() || interest.key_type == key_type).then(|| Turn {
            waiter: Arc::clone(&node.waiter),
            reach: node.reach,
            speaks_for_line: interest.lane != Lane::Individual,
            next: node.behind.map(|node| self.place(node)),
        })
    }

    /// The key of `place`, if it awaits a time and someone is ahead in its line.
    pub(super) fn timed_key_behind_rival(&self, place: Place) -> Option<&OwnedKey> {
        let node = &self.nodes[place.node];
        let key = &self.keys[self.lines[node.line].slot];
        (key.due.is_some() && node.ahead.is_some()).then_some(&key.name)
    }

    /// The key of `place`, if it is yet to be served and a rival is ahead in its line.
    pub(super) fn promised_key(&self, place: Place) -> Option<&OwnedKey> {
        let node = &self.nodes[place.node];
        let line = &self.lines[node.line];
        let key = &self.keys[line.slot];
        (key.ready && node.ahead.is_some() && line.interest.lane != Lane::Individual)
            .then_some(&key.name)
    }

    /// The waiters on the keys that `chosen` accepts, once for each such key.
    pub(super) fn waiters_on(&self, chosen: &impl Fn(Key<'_>) -> bool) -> Vec<Arc<dyn Pending>> {
        let nodes = self.nodes.iter().map(|(_, node)| node);
        let nodes = nodes.filter(|node| chosen(self.keys[self.lines[node.line].slot].name.key()));
        nodes.map(|node| Arc::clone(&node.waiter)).collect()
    }

    /// Remembers who holds a pop. Collecting does not come back to say so, which would cost it a
    /// lock, so those who have gone are forgotten here.
    pub(super) fn add_holder(&mut self, waiter: Weak<dyn Pending>) {
        let is_gone = |holder: &Weak<dyn Pending>| holder.strong_count() == 0;
        while self.holders.front().is_some_and(is_gone) {
            self.holders.pop_front();
        }
        if self.holders.len() == self.holders.capacity() {
            self.holders.retain(|holder| !is_gone(holder));
            self.holders.reserve(self.holders.len());
        }
        self.holders.push_back(waiter);
    }

    /// Newest first, which is the order that restores a list.
    pub(super) fn holders(&self) -> Vec<Arc<dyn Pending>> {
        self.holders.iter().rev().filter_map(Weak::upgrade).collect()
    }
}

impl WaitedKey {
    /// Returns whether it was not yet marked.
    fn mark_ready(&mut self) -> bool {
        !std::mem::replace(&mut self.ready, true)
    }
}
