//! Feeds committed entries to a [`Machine`], and keeps its snapshot beside the log.

use std::io;

use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder};

use super::{Machine, Roster, Types};
use crate::cluster::fault::{decode, encode};
use crate::cluster::folder::Folder;

const SNAPSHOT: &str = "raft:snapshot";

type Meta = SnapshotMetaOf<Types>;
pub(super) type Snapshot = SnapshotOf<Types, Vec<u8>>;

pub(super) struct StateMachine {
    folder: Folder,
    machine: Box<dyn Machine>,
    /// How far it has got.
    meta: Meta,
}

impl StateMachine {
    pub(super) fn load(folder: Folder, machine: Box<dyn Machine>) -> io::Result<Self> {
        let mut loaded = Self { folder, machine, meta: Meta::default() };
        if let Some((meta, state)) = loaded.folder.read::<(Meta, Vec<u8>)>(SNAPSHOT)? {
            loaded.restore(meta, &state)?;
        }
        Ok(loaded)
    }

    fn restore(&mut self, meta: Meta, state: &[u8]) -> io::Result<()> {
        self.machine.restore(state)?;
        self.meta = meta;
        self.advance();
        Ok(())
    }

    fn advance(&mut self) {
        let index = |id: &Option<LogIdOf<Types>>| id.map_or(0, |id| id.index);
        let membership = &self.meta.last_membership;
        let roster = Roster {
            version: index(membership.log_id()),
            voters: membership.get_joint_config().clone(),
            nodes: membership.nodes().map(|(id, _)| *id).collect(),
        };
        self.machine.advance(index(&self.meta.last_log_id), &roster);
    }
}

/// A snapshot that was being built while a newer one was installed does not replace that one.
async fn keep(folder: &Folder, meta: &Meta, state: &[u8]) -> io::Result<()> {
    folder
        .write(|store| {
            let kept = store.get(SNAPSHOT)?.and_then(|bytes| decode::<Meta>(&bytes).ok());
            if kept.is_some_and(|kept| kept.last_log_id > meta.last_log_id) {
                return Ok(());
            }
            store.set(SNAPSHOT, encode(&(meta, state)))
        })
        .await
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Vec<u8>;
    type SnapshotBuilder = Builder;

    async fn applied_state(
        &mut self,
    ) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        Ok((self.meta.last_log_id, self.meta.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, proposer)) = entries.try_next().await? {
            let mut answer = Vec::new();
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(change) => answer = self.machine.apply(&change.0)?,
                EntryPayload::Membership(members) => {
                    self.meta.last_membership =
                        StoredMembershipOf::<Types>::new(Some(entry.log_id), members);
                }
            }
            self.meta.last_log_id = Some(entry.log_id);
            self.advance();
            if let Some(proposer) = proposer {
                proposer.send(answer);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        let snapshot = Snapshot { meta: self.meta.clone(), snapshot: self.machine.save() };
        Builder { folder: self.folder.clone(), snapshot }
    }

    async fn install_snapshot(&mut self, meta: &Meta, state: Vec<u8>) -> io::Result<()> {
        keep(&self.folder, meta, &state).await?;
        self.restore(meta.clone(), &state)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.folder.read(SNAPSHOT)?.map(|(meta, snapshot)| Snapshot { meta, snapshot }))
    }
}

pub(super) struct Builder {
    folder: Folder,
    snapshot: Snapshot,
}

impl RaftSnapshotBuilder<Types> for Builder {
    type SnapshotData = Vec<u8>;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        keep(&self.folder, &self.snapshot.meta, &self.snapshot.snapshot).await?;
        Ok(self.snapshot.clone())
    }
}
