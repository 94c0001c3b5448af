use crate::background::{Ticket, UnixMillis};
use crate::journal::Position;
use crate::keyspace::{Database, Key, Keyspace, Watches};
use crate::wait::Registry;

/// The keys whose hashes share a lock, with their waiters and watchers.
pub(crate) struct Shard {
    keyspaces: Box<[Keyspace]>,
    pub(crate) waiters: Registry,
    pub(crate) watches: Watches,
    pub(crate) expired_keys: u64,
    /// The end of the last record written while this shard was locked.
    pub(super) position: Position,
    /// The Unix millisecond for which the sweeper is booked.
    pub(super) alarm: Option<Ticket<UnixMillis>>,
}

impl Shard {
    pub(super) fn new(databases: Database) -> Self {
        Self {
            keyspaces: (0..databases).map(|_| Keyspace::default()).collect(),
            waiters: Registry::default(),
            watches: Watches::default(),
            expired_keys: 0,
            position: 0,
            alarm: None,
        }
    }

    #[inline]
    pub(crate) fn keyspace(&self, database: Database) -> &Keyspace {
        &self.keyspaces[usize::from(database)]
    }

    #[inline]
    pub(crate) fn keyspace_mut(&mut self, database: Database) -> &mut Keyspace {
        &mut self.keyspaces[usize::from(database)]
    }

    /// Whether any of its keys is watched or waited on.
    #[inline]
    pub(super) fn is_observed(&self) -> bool {
        !(self.watches.is_empty() && self.waiters.is_empty())
    }

    /// Empties a database, and returns what it held.
    pub(super) fn take_keyspace(&mut self, database: Database) -> Keyspace {
        let old = std::mem::take(self.keyspace_mut(database));
        self.watches.touch_where(database, |key| old.find(&key).is_some());
        old
    }

    /// Swaps all its keys with those of the same shard in another engine.
    pub(super) fn exchange_keyspaces(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.keyspaces, &mut other.keyspaces);
        self.position = 0;
        for (_, database) in self.keyspaces.iter().zip(0..) {
            self.watches.touch_where(database, |_| true);
        }
    }

    pub(super) fn swap_keyspaces(&mut self, first: Database, second: Database) {
        let pair = [first, second].map(usize::from);
        self.keyspaces.swap(pair[0], pair[1]);
        if self.watches.is_empty() {
            return;
        }
        for database in [first, second] {
            let in_either =
                |key: Key<'_>| pair.iter().any(|&index| self.keyspaces[index].find(&key).is_some());
            self.watches.touch_where(database, in_either);
        }
    }
}
