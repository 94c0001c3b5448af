//! Raft's messages, from both ends.

use std::io;
use std::sync::Arc;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, VoteOf};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::machine::Snapshot;
use super::{Address, Carrier, Id, Raft, Types};
use crate::cluster::fault::{decode, encode};

#[derive(Serialize, Deserialize)]
enum Message {
    Append(AppendEntriesRequest<Types>),
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    Snapshot(VoteOf<Types>, SnapshotMetaOf<Types>, Vec<u8>),
    TransferLeader(TransferLeaderRequest<Types>),
}

/// An [`AppendError`], which has no encoding of its own, without its optional hint.
#[derive(Serialize, Deserialize)]
enum Rejection {
    Conflict(LogIdOf<Types>),
    HigherVote(VoteOf<Types>),
}

impl From<AppendError<Types>> for Rejection {
    fn from(error: AppendError<Types>) -> Self {
        match error {
            AppendError::Conflict { log_id, .. } => Self::Conflict(log_id),
            AppendError::HigherVote(vote) => Self::HigherVote(vote),
        }
    }
}

impl From<Rejection> for AppendError<Types> {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Conflict(log_id) => Self::Conflict { log_id, hint: None },
            Rejection::HigherVote(vote) => Self::HigherVote(vote),
        }
    }
}

pub(super) async fn receive(raft: &Raft, message: &[u8]) -> io::Result<Vec<u8>> {
    fn answer(result: Result<impl Serialize, impl ToString>) -> io::Result<Vec<u8>> {
        result.map(|answer| encode(&answer)).map_err(|error| io::Error::other(error.to_string()))
    }
    match decode(message)? {
        Message::Append(request) => {
            answer(raft.append_entries(request).await.map(|it| it.map_err(Rejection::from)))
        }
        Message::PreVote(request) => answer(raft.pre_vote(request).await),
        Message::Vote(request) => answer(raft.vote(request).await),
        Message::Snapshot(vote, meta, snapshot) => {
            answer(raft.install_full_snapshot(vote, Snapshot { meta, snapshot }).await)
        }
        Message::TransferLeader(request) => answer(raft.handle_transfer_leader(request).await),
    }
}

/// Panics if `bytes` are a message whose encoding cannot be read again.
#[cfg(any(test, feature = "fuzzing"))]
pub(in crate::cluster) fn check_message(bytes: &[u8]) {
    if let Ok(message) = decode::<Message>(bytes) {
        assert!(decode::<Message>(&encode(&message)).is_ok());
    }
}

pub(super) struct Network(pub(super) Arc<dyn Carrier>);

impl RaftNetworkFactory<Types> for Network {
    type Network = Recipient;

    async fn new_client(&mut self, id: Id, address: &Address) -> Recipient {
        Recipient { carrier: Arc::clone(&self.0), id, address: address.clone() }
    }
}

pub(super) struct Recipient {
    carrier: Arc<dyn Carrier>,
    id: Id,
    address: Address,
}

impl Recipient {
    /// The carrier sets the deadline. Raft's own is one heartbeat, which a slow disk would miss.
    async fn send<T: DeserializeOwned>(&self, message: Message) -> Result<T, Unreachable<Types>> {
        let answer = self.carrier.carry(self.id, &self.address, encode(&message)).await;
        answer.and_then(|answer| decode(&answer)).map_err(|error| Unreachable::new(&error))
    }
}

type Answer<T> = Result<T, RPCError<Types>>;

impl RaftNetworkV2<Types> for Recipient {
    type SnapshotData = Vec<u8>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Answer<AppendResult<Types>> {
        let appended: Result<_, Rejection> = self.send(Message::Append(request)).await?;
        Ok(appended.map_err(Into::into))
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Answer<VoteResponse<Types>> {
        Ok(self.send(Message::PreVote(request)).await?)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Answer<VoteResponse<Types>> {
        Ok(self.send(Message::Vote(request)).await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: Snapshot,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            answer = self.send(Message::Snapshot(vote, snapshot.meta, snapshot.snapshot)) => Ok(answer?),
            closed = cancelled => Err(closed.into()),
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Answer<TransferLeaderResponse<Types>> {
        Ok(self.send(Message::TransferLeader(request)).await?)
    }
}
