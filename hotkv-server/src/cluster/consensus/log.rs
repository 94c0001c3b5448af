//! Raft's log and vote, kept in the node's [`Folder`], which sees to checksums, syncs and compaction.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};

use hotkv_core::{Transaction, ZRange};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{EntryPayload, LogState, RaftLogReader};

use super::Types;
use crate::cluster::fault::{decode, encode};
use crate::cluster::folder::Folder;

/// A sorted set of entries, scored by index.
const ENTRIES: &str = "raft:entries";
/// The indexes of the entries that are rosters, scored likewise.
const ROSTERS: &str = "raft:rosters";
const VOTE: &str = "raft:vote";
const COMMITTED: &str = "raft:committed";
const PURGED: &str = "raft:purged";

#[derive(Clone)]
pub(super) struct Log(pub(super) Folder);

impl Log {
    pub(super) fn newest_roster(&self) -> io::Result<u64> {
        let last = self.0.unsynced().zrange(ROSTERS, ZRange::ranks(-1, -1));
        Ok(last.map_err(io::Error::other)?.first().map_or(0, |roster| roster.score as u64))
    }

    fn entries(&self, range: ZRange) -> io::Result<Vec<EntryOf<Types>>> {
        let stored = self.0.unsynced().zrange(ENTRIES, range).map_err(io::Error::other)?;
        stored.iter().map(|entry| decode(&entry.member)).collect()
    }
}

fn indexes(range: impl RangeBounds<u64>) -> ZRange<'static> {
    let score = |bound: Bound<&u64>| bound.map(|&index| index as f64);
    ZRange::scores((score(range.start_bound()), score(range.end_bound())))
}

fn remove_from(store: &Transaction, first: u64) -> hotkv_core::Result<()> {
    store.zremrange(ENTRIES, indexes(first..))?;
    store.zremrange(ROSTERS, indexes(first..)).map(drop)
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<EntryOf<Types>>> {
        self.entries(indexes(range))
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        self.0.read(VOTE)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = self.0.read(PURGED)?;
        let last = self.entries(ZRange::ranks(-1, -1))?.pop().map(|entry| entry.log_id);
        Ok(LogState { last_purged_log_id, last_log_id: last.or(last_purged_log_id) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.0.write(|store| store.set(VOTE, encode(vote))).await
    }

    /// It is not synced: a node that loses it only starts with an older topology.
    async fn save_committed(&mut self, committed: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.0.unsynced().set(COMMITTED, encode(&committed)).map_err(io::Error::other)
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogIdOf<Types>>> {
        self.0.read(COMMITTED).map(Option::flatten)
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>, IntoIter: Send> + Send,
    {
        self.0
            .write(|store| {
                for entry in entries {
                    let index = entry.log_id.index;
                    store.zremrange(ENTRIES, indexes(index..=index))?;
                    store.zadd(ENTRIES, [(index as f64, encode(&entry))])?;
                    if matches!(entry.payload, EntryPayload::Membership(_)) {
                        store.zadd(ROSTERS, [(index as f64, encode(&index))])?;
                    }
                }
                Ok(())
            })
            .await?;
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.0.write(|store| remove_from(store, last.map_or(0, |last| last.index + 1))).await
    }

    async fn purge(&mut self, last: LogIdOf<Types>) -> io::Result<()> {
        self.0
            .write(|store| {
                store.zremrange(ENTRIES, indexes(..=last.index))?;
                store.set(PURGED, encode(&last))
            })
            .await
    }
}
