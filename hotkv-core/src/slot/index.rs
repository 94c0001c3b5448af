//! Finding the keys of a slot without looking at all of them.

use std::collections::BTreeSet;

use super::{Slot, of};

/// An index survives this many changes more than it has keys, unless it is used again.
const MIN_CREDIT: usize = 1024;

/// The slot and hash of each key of a keyspace.
///
/// Slots are asked about in bursts, during a resharding, so it is built when needed and dropped
/// once keeping it up has cost about as much as building it again.
pub(crate) struct SlotIndex {
    keys: BTreeSet<(Slot, u64)>,
    credit: usize,
}

impl SlotIndex {
    pub(crate) fn new<'a>(keys: impl Iterator<Item = (&'a [u8], u64)>) -> Box<Self> {
        Box::new(Self { keys: keys.map(|(key, hash)| (of(key), hash)).collect(), credit: 0 })
    }

    pub(crate) fn hashes(&mut self, slot: Slot) -> impl Iterator<Item = u64> {
        self.credit = self.keys.len() + MIN_CREDIT;
        self.keys.range((slot, 0)..=(slot, u64::MAX)).map(|&(_, hash)| hash)
    }

    /// Tells an index, if there is one, that a key has come or gone.
    #[inline]
    pub(crate) fn note(
        index: &mut Option<Box<Self>>,
        key: &(impl AsRef<[u8]> + ?Sized),
        hash: u64,
        is_present: bool,
    ) {
        if index.as_mut().is_some_and(|index| !index.update(key.as_ref(), hash, is_present)) {
            *index = None;
        }
    }

    /// Returns whether it is still worth keeping.
    #[cold]
    fn update(&mut self, key: &[u8], hash: u64, is_present: bool) -> bool {
        let entry = (of(key), hash);
        _ = if is_present { self.keys.insert(entry) } else { self.keys.remove(&entry) };
        self.credit = self.credit.saturating_sub(1);
        self.credit > 0
    }
}
