//! What nodes ask of each other.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hotkv_core::slot::Slot;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::Cluster;
use super::broadcast::Published;
use super::change::{Change, Term};
use super::failover::Standing;
use super::fault::{Result, decode, encode, refuse};
use super::id::Id;
use super::migration::Parcel;
use super::node::Node;
use super::topology::Card;
use crate::outgoing::Address;
use crate::server::Shared;

/// Each is answered with the `Result` of the method that [`Node::answer`] calls for it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Request {
    Identify,
    Invite(Address),
    Admit { node: Id, card: Card, slots: Vec<Range<Slot>> },
    Raft(#[serde(with = "serde_bytes")] Vec<u8>),
    Propose(Change),
    Lease { epoch: u64, roster: u64 },
    Promise(Term),
    Fence(Term),
    HandOver,
    CatchUp(Term, Standing),
    GiveSlot { slot: Slot, to: Id },
    Import { slot: Slot, number: u64, parcel: Parcel },
    Publish(Vec<Published>),
}

#[derive(Clone, Copy)]
pub(super) enum Caller {
    /// It may only meet this node.
    Stranger,
    Member {
        id: Id,
        cluster: Id,
    },
}

/// An error ends the link.
pub(super) async fn answer_caller(
    server: &Shared,
    caller: Caller,
    own_host: &str,
    request: Request,
) -> Result<Vec<u8>> {
    let node = Cluster::of(server)?.node()?;
    Ok(match (caller, request) {
        (Caller::Member { id, cluster }, request) if cluster == node.cluster_id() => {
            node.answer(id, request).await
        }
        (Caller::Stranger, Request::Identify) => {
            encode(&Result::Ok((node.cluster_id(), node.is_alone())))
        }
        (Caller::Stranger, Request::Invite(to)) => encode(&node.accept_invitation(to).await),
        (Caller::Stranger, Request::Admit { node: newcomer, card, slots }) => {
            encode(&node.admit((newcomer, card, slots), own_host).await)
        }
        _ => return refuse("the caller is not in this cluster"),
    })
}

impl Node {
    /// Asks a member, which may be this one.
    pub(super) async fn ask<T: DeserializeOwned>(
        self: &Arc<Self>,
        member: Id,
        request: &Request,
        patience: Duration,
    ) -> Result<T> {
        let answer = match member == self.id {
            // As on another node, the work goes on if the asker gives up.
            true => {
                timeout(patience, tokio::spawn(Arc::clone(self).answer(member, request.clone())))
                    .await??
            }
            false => timeout(patience, self.peers.exchange(member, None, request)).await??,
        };
        decode(&answer)?
    }

    /// It is boxed because some answers take requests in turn.
    fn answer(self: Arc<Self>, from: Id, request: Request) -> BoxFuture<'static, Vec<u8>> {
        async move {
            match request {
                Request::Raft(message) => {
                    let answer: Result<_> =
                        self.consensus.receive(&message).await.map_err(Into::into);
                    encode(&answer)
                }
                Request::Propose(change) => encode(&self.commit(&change).await),
                Request::Lease { epoch, roster } => encode(&self.grant(from, epoch, roster)),
                Request::Promise(term) => encode(&self.promise(term).await),
                Request::Fence(term) => encode(&self.fence(term).await),
                Request::HandOver => encode(&self.hand_over(from).await),
                Request::CatchUp(term, standing) => encode(&self.catch_up(term, standing).await),
                Request::GiveSlot { slot, to } => encode(&self.give_slot(slot, to).await),
                Request::Import { slot, number, parcel } => {
                    encode(&self.import(slot, number, parcel).await)
                }
                Request::Publish(messages) => encode(&self.deliver(&messages)),
                Request::Identify | Request::Invite(_) | Request::Admit { .. } => {
                    encode(&refuse::<()>("the caller is in this cluster already"))
                }
            }
        }
        .boxed()
    }
}
