use hashbrown::HashTable;

use super::{Database, Key, OwnedKey};

/// Counts the changes to each watched key of a shard, so a write costs the same however many watch.
#[derive(Default)]
pub(crate) struct Watches(HashTable<Watched>);

struct Watched {
    key: OwnedKey,
    version: u64,
    watchers: usize,
}

impl Watches {
    /// Adds a watcher, and returns the version that it saw.
    pub(crate) fn add(&mut self, key: Key<'_>) -> u64 {
        let entry = self.0.entry(key.hash, |it| it.key.key() == key, |it| it.key.hash);
        let new = || Watched { key: key.to_owned(), version: 0, watchers: 0 };
        let watched = entry.or_insert_with(new).into_mut();
        watched.watchers += 1;
        watched.version
    }

    pub(crate) fn remove(&mut self, key: Key<'_>) {
        if let Ok(mut entry) = self.0.find_entry(key.hash, |it| it.key.key() == key) {
            entry.get_mut().watchers -= 1;
            if entry.get().watchers == 0 {
                entry.remove();
            }
        }
    }

    pub(crate) fn version(&self, key: Key<'_>) -> Option<u64> {
        self.0.find(key.hash, |it| it.key.key() == key).map(|watched| watched.version)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn touch(&mut self, key: Key<'_>) {
        if !self.0.is_empty()
            && let Some(watched) = self.0.find_mut(key.hash, |it| it.key.key() == key)
        {
            watched.version += 1;
        }
    }

    /// Touches the watched keys of a database for which `changed` holds.
    pub(crate) fn touch_where(&mut self, database: Database, changed: impl Fn(Key<'_>) -> bool) {
        for watched in self.0.iter_mut().filter(|it| it.key.database == database) {
            watched.version += u64::from(changed(watched.key.key()));
        }
    }
}
