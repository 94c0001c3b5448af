//! Fetching keys from memory side by side, before they are used one by one.

use arrayvec::ArrayVec;

use crate::engine::shard_of;
use crate::{Access, Store};

/// A shard with fewer keys than this stays in the processor's cache by itself.
const CACHED_KEYS: usize = 512;
/// About how many fetches a core keeps in flight.
const MOST_KEYS: usize = 16;

impl<A: Access> Store<A> {
    /// Says that up to 16 keys are about to be used, and returns whether saying so is worth its
    /// cost. It changes nothing and never waits.
    ///
    /// In a large database most of an operation's time goes to fetching its key from memory. This
    /// starts the fetches together.
    ///
    /// ```
    /// let db = hotkv_core::Db::in_memory();
    /// let replies = ["reply:1", "reply:2", "reply:3"];
    /// db.prefetch(replies);
    /// for reply in replies {
    ///     db.rpush(reply, ["done"])?;
    /// }
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    pub fn prefetch(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> bool {
        let hashes: ArrayVec<_, MOST_KEYS> =
            keys.into_iter().take(MOST_KEYS).map(|key| self.key(key.as_ref()).hash).collect();
        let shards = self.engine().try_lock_each(&hashes);
        let tables = hashes.iter().filter_map(|&hash| {
            let table = shards.get(shard_of(hash))?.keyspace(self.database_number()).entries();
            (table.len() > CACHED_KEYS).then_some((table, hash))
        });
        tables.clone().for_each(|(table, hash)| table.prefetch_index(hash));
        tables.inspect(|(table, hash)| table.prefetch_item(*hash)).count() > 0
    }
}
