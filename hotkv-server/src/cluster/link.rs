//! Connections between nodes.
//!
//! A link begins as an ordinary client connection, so it passes the same password, TLS and
//! protected mode. `CLUSTER LINK` then turns it into an exchange of [`Frames`], one [`Request`] and
//! its answer at a time.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::timeout;
use tracing::debug;

use super::Cluster;
use super::consensus::{Carrier, Later};
use super::fault::{Fault, Result, decode, encode, not_now, refuse};
use super::folder::Identity;
use super::frames::{Frames, Traffic};
use super::id::Id;
use super::node::patience;
use super::requests::{self, Caller, Request};
use super::topology::Topology;
use crate::Config;
use crate::connection::Ending;
use crate::dispatch::{Context, Failure, Outcome};
use crate::outgoing::{self, Address, Peer};
use crate::resp::Args;
use crate::server::Shared;

const VERSION: &str = "1";
const IDLE_LINKS_KEPT: usize = 4;
/// For answers and for strangers' requests. It is enough for a node's slots, however scattered.
const MAX_SMALL_FRAME: usize = 1 << 20;
/// A member's request may carry the largest value or message that a client can send, and this much
/// more: the rest of its parcel or batch.
const FRAME_ALLOWANCE: usize = 64 << 20;
const MAX_STRANGER_LINKS: usize = 64;
/// Enough for a thousand nodes and the idle links of each.
const MAX_MEMBER_LINKS: usize = 1024 * IDLE_LINKS_KEPT;

/// Room for the links that others open. Strangers cannot crowd the members out.
pub(super) struct Places {
    strangers: Arc<Semaphore>,
    members: Arc<Semaphore>,
}

impl Places {
    pub(super) fn new() -> Self {
        let [strangers, members] =
            [MAX_STRANGER_LINKS, MAX_MEMBER_LINKS].map(|count| Arc::new(Semaphore::new(count)));
        Self { strangers, members }
    }

    fn take(&self, caller: Caller) -> Result<OwnedSemaphorePermit> {
        let places = match caller {
            Caller::Stranger => &self.strangers,
            Caller::Member { .. } => &self.members,
        };
        Arc::clone(places).try_acquire_owned().or_else(|_| not_now("this node has too many links"))
    }
}

/// The end of a link that asks.
pub(super) struct Link {
    frames: Frames,
    used_at: Instant,
    /// This end's IP address.
    own_host: String,
}

impl Link {
    fn new(peer: Peer, traffic: &Arc<Traffic>) -> Self {
        // Each request has a deadline of its own.
        let frames = Frames::new(peer.socket, traffic, Duration::MAX);
        Self { frames, used_at: Instant::now(), own_host: host_of(&peer.endpoints.local) }
    }

    pub(super) fn own_host(&self) -> &str {
        &self.own_host
    }

    pub(super) async fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        patience: Duration,
    ) -> Result<T> {
        let answer = timeout(patience, self.exchange(request)).await??;
        decode(&answer)?
    }

    async fn exchange(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        self.used_at = Instant::now();
        self.frames.send(&encode(request)).await?;
        self.frames.receive(MAX_SMALL_FRAME).await?.map_err(io::Error::other)
    }
}

/// The links that this node opens.
pub(super) struct Peers {
    cluster: Id,
    own: Id,
    timeout: Duration,
    configs: watch::Receiver<Arc<Config>>,
    topologies: watch::Receiver<Arc<Topology>>,
    traffic: Arc<Traffic>,
    idle: Mutex<HashMap<Id, Vec<Link>>>,
}

impl Peers {
    pub(super) fn new(
        server: &Shared,
        identity: &Identity,
        topologies: watch::Receiver<Arc<Topology>>,
    ) -> Result<Self> {
        Ok(Self {
            cluster: identity.cluster,
            own: identity.node,
            timeout: Duration::from_millis(server.current_config().cluster_node_timeout),
            configs: server.config.subscribe(),
            topologies,
            traffic: Arc::clone(&Cluster::of(server)?.traffic),
            idle: Mutex::default(),
        })
    }

    /// Sends a request once, and returns the encoded answer. If this is dropped, so is its link.
    pub(super) async fn exchange(
        &self,
        to: Id,
        fallback: Option<&Address>,
        request: &Request,
    ) -> Result<Vec<u8>> {
        let mut link = match self.take_idle(to) {
            Some(link) => link,
            None => {
                let known = self.topologies.borrow().member(to).map(|it| it.card.address.clone());
                let address = known.or_else(|unknown| fallback.cloned().ok_or(unknown))?;
                self.dial(&address, "member", to).await?
            }
        };
        let answer = link.exchange(request).await?;
        let mut idle = self.idle.lock();
        let links = idle.entry(to).or_default();
        if links.len() < IDLE_LINKS_KEPT {
            links.push(link);
        }
        Ok(answer)
    }

    /// A link that the other end may be about to close for its silence would lose the request.
    fn take_idle(&self, to: Id) -> Option<Link> {
        let timeout = self.topologies.borrow().members.get(&to).map(|it| it.card.timeout);
        let fresh_for = patience(timeout.unwrap_or_default()) / 2;
        let mut idle = self.idle.lock();
        let links = idle.get_mut(&to)?;
        links.retain_mut(|link| link.used_at.elapsed() < fresh_for && link.frames.is_open());
        links.pop()
    }

    pub(super) fn close_links_to_others_than(&self, topology: &Topology) {
        self.idle.lock().retain(|id, _| topology.members.contains_key(id));
    }

    pub(super) async fn dial_stranger(&self, address: &Address) -> Result<Link> {
        self.dial(address, "stranger", self.own).await
    }

    async fn dial(&self, address: &Address, kind: &str, to: Id) -> Result<Link> {
        let config = Arc::clone(&self.configs.borrow());
        let dial = async {
            let mut peer = outgoing::connect(&config, address, config.peer_password()).await?;
            self.introduce(&mut peer, kind, to).await?;
            io::Result::Ok(Link::new(peer, &self.traffic))
        };
        dial.await.map_err(|error| Fault::Transient(format!("cannot link to {address}: {error}")))
    }

    async fn introduce(&self, peer: &mut Peer, kind: &str, to: Id) -> io::Result<()> {
        let [cluster, own, to] = [self.cluster, self.own, to].map(|id| id.to_string());
        let reply = peer.call(&["CLUSTER", "LINK", VERSION, kind, &cluster, &own, &to]).await?;
        reply.map(drop).map_err(io::Error::other)
    }
}

impl Carrier for Peers {
    fn carry<'a>(&'a self, to: Id, address: &'a Address, message: Vec<u8>) -> Later<'a, Vec<u8>> {
        let carry = async move {
            let request = Request::Raft(message);
            decode(&timeout(self.timeout / 2, self.exchange(to, Some(address), &request)).await??)?
        };
        carry.map(|answer: Result<_>| answer.map_err(io::Error::other)).boxed()
    }
}

/// Makes sure, before a replica copies anything, that its primary is the node at that address.
pub(crate) async fn introduce_replica(server: &Shared, peer: &mut Peer) -> io::Result<()> {
    let Some(cluster) = &server.cluster else { return Ok(()) };
    let node = cluster.node().map_err(io::Error::other)?;
    let primary = node.topology().members.get(&node.id).and_then(|own| own.primary());
    let primary = primary.ok_or_else(|| io::Error::other("this node is no longer a replica"))?;
    node.peers.introduce(peer, "replica", primary).await
}

/// `CLUSTER LINK version kind cluster from to`.
pub(super) fn accept(cx: &mut Context, mut args: Args) -> Outcome {
    let node = Cluster::of(cx.server)?.node()?;
    let [version, kind, ids @ ..] = args.fixed::<5>()?;
    if version != VERSION.as_bytes() {
        return Err(Failure::new(format!("this node speaks version {VERSION} of the link")));
    }
    let [Some(cluster), Some(from), Some(to)] = ids.map(Id::parse) else {
        return Err(Failure::syntax());
    };
    if kind != b"stranger" && (cluster, to) != (node.cluster_id(), node.id) {
        return Err(Failure::new("this is another node, or a node of another cluster"));
    }
    let own_host = host_of(&cx.session.client.endpoints.local);
    let caller = match kind {
        b"stranger" => Caller::Stranger,
        b"member" => Caller::Member { id: from, cluster },
        b"replica" if node.topology().member(from)?.primary() == Some(node.id) => {
            cx.session.routing.replica = Some(from);
            return cx.reply(());
        }
        _ => return Err(Failure::new("this node has no such replica")),
    };
    let (server, place) = (Arc::clone(cx.server), node.cluster().places.take(caller)?);
    // On a task of its own it is no longer a client, and has only the limits of a link.
    cx.session.ending = Some(Ending::HandOver(Box::new(move |socket, _| {
        let mut frames = Frames::new(socket, &node.peers.traffic, node.patience());
        tokio::spawn(async move {
            let Err(fault) = serve(&server, &mut frames, caller, &own_host).await;
            debug!("a link has ended: {fault}");
            drop(place);
        });
        Box::pin(async {})
    })));
    cx.reply(())
}

async fn serve(
    server: &Shared,
    frames: &mut Frames,
    caller: Caller,
    own_host: &str,
) -> Result<Infallible> {
    loop {
        let limit = max_request(&server.config.borrow(), caller);
        let answer = match frames.receive(limit).await? {
            Ok(body) => {
                let request = decode(&body)?;
                drop(body);
                requests::answer_caller(server, caller, own_host, request).await?
            }
            Err(too_long) => encode(&refuse::<()>(too_long.to_string())),
        };
        frames.send(&answer).await?;
    }
}

fn max_request(config: &Config, caller: Caller) -> usize {
    let largest = config.client_query_buffer_limit.max(config.proto_max_bulk_len);
    match caller {
        Caller::Stranger => MAX_SMALL_FRAME,
        Caller::Member { .. } => largest.saturating_add(FRAME_ALLOWANCE),
    }
}

pub(super) fn host_of(endpoint: &str) -> String {
    endpoint.parse().map_or(String::new(), |it: SocketAddr| it.ip().to_canonical().to_string())
}
