//! Hashes the names in a table: fields and members.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};

use ahash::RandomState;

use super::compact::Compact;

/// From this length on, hashing a name takes about a microsecond.
const LONG: usize = 16 * 1024;

/// Remembers the hashes of long names, which a table asks for again whenever it moves them.
#[derive(Clone, Default)]
pub(super) struct NameHasher {
    /// Randomly keyed, so that nobody can choose names that collide.
    state: RandomState,
    /// By address and length. A stored name neither moves nor changes, so these identify it.
    remembered: BTreeMap<(usize, usize), u64>,
}

impl NameHasher {
    #[inline]
    pub(super) fn hash(&self, name: &[u8]) -> u64 {
        if name.len() < LONG { self.compute(name) } else { self.recall(name) }
    }

    /// Notes that the table holds `name`. It must keep it until it has called [`Self::forget`].
    #[inline]
    pub(super) fn remember(&mut self, name: &Compact, hash: u64) {
        if name.len() >= LONG {
            self.remembered.insert(place(name), hash);
        }
    }

    #[inline]
    pub(super) fn forget(&mut self, name: &Compact) {
        if name.len() >= LONG {
            self.remembered.remove(&place(name));
        }
    }

    #[cold]
    fn recall(&self, name: &[u8]) -> u64 {
        self.remembered.get(&place(name)).copied().unwrap_or_else(|| self.compute(name))
    }

    #[inline]
    fn compute(&self, name: &[u8]) -> u64 {
        let mut hasher = self.state.build_hasher();
        hasher.write(name);
        hasher.finish()
    }
}

fn place(name: &[u8]) -> (usize, usize) {
    (name.as_ptr().addr(), name.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_name_is_recalled_and_only_until_it_is_forgotten() {
        let (mut hasher, name) = (NameHasher::default(), Compact::from(&[7; LONG + 1][..]));
        let (whole, prefix) = (hasher.hash(&name), hasher.hash(&name[..LONG]));
        hasher.remember(&name, !whole);
        assert_eq!((hasher.hash(&name), hasher.hash(&name[..LONG])), (!whole, prefix));
        hasher.forget(&name);
        assert_eq!(hasher.hash(&name), whole);
    }
}
