//! Connections between nodes.
//!
//! A link begins as an ordinary client connection, so it passes the same password, TLS and
//! protected mode. `CLUSTER LINK` then turns it into an exchange of frames, one request at a time:
//! a 32-bit length, and a [`Request`] or its answer.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::debug;

use super::Cluster;
use super::consensus::{Carrier, Later};
use super::fault::{Fault, Result, decode, encode};
use super::folder::Identity;
use super::id::Id;
use super::requests::{self, Caller, Request};
use super::topology::Topology;
use crate::Config;
use crate::connection::{Ending, Socket};
use crate::dispatch::{Context, Failure, Outcome};
use crate::outgoing::{self, Address, Peer};
use crate::resp::Args;
use crate::server::Shared;

const VERSION: &str = "1";
const IDLE_LINKS_KEPT: usize = 4;
/// Enough for a node's slots, however scattered.
const MAX_STRANGER_FRAME: u32 = 1 << 20;

/// What has crossed this node's links, without the headers of TCP.
#[derive(Default)]
pub(super) struct Traffic {
    pub(super) messages_sent: AtomicU64,
    pub(super) messages_received: AtomicU64,
    pub(super) bytes_sent: AtomicU64,
}

pub(super) struct Link {
    socket: BufReader<Socket>,
    traffic: Arc<Traffic>,
    max_frame: u32,
    /// This end's IP address.
    own_host: String,
}

impl Link {
    fn new(socket: Socket, traffic: &Arc<Traffic>, own_host: String) -> Self {
        let socket = BufReader::with_capacity(1024, socket);
        Self { socket, traffic: Arc::clone(traffic), max_frame: u32::MAX, own_host }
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
        self.send(&encode(request)).await?;
        self.receive().await
    }

    async fn send(&mut self, body: &[u8]) -> io::Result<()> {
        let length = u32::try_from(body.len()).map_err(io::Error::other)?;
        let frame = [&length.to_le_bytes(), body].concat();
        self.traffic.messages_sent.fetch_add(1, Relaxed);
        self.traffic.bytes_sent.fetch_add(frame.len() as u64, Relaxed);
        self.socket.write_all(&frame).await?;
        self.socket.flush().await
    }

    /// The buffer grows with what arrives, not with what is announced.
    async fn receive(&mut self) -> io::Result<Vec<u8>> {
        let (length, mut body) = (self.socket.read_u32_le().await?, Vec::new());
        if length > self.max_frame {
            return Err(io::Error::other("the frame is too long"));
        }
        if (&mut self.socket).take(length.into()).read_to_end(&mut body).await? < length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.traffic.messages_received.fetch_add(1, Relaxed);
        Ok(body)
    }

    /// An idle link has nothing to read unless the other end has closed it.
    fn is_open(&mut self) -> bool {
        self.socket.read_u8().now_or_never().is_none()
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

    fn take_idle(&self, to: Id) -> Option<Link> {
        let mut idle = self.idle.lock();
        let links = idle.get_mut(&to)?;
        links.retain_mut(Link::is_open);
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
            io::Result::Ok(Link::new(peer.socket, &self.traffic, host_of(&peer.endpoints.local)))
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
            cx.session.routing.is_replica_link = true;
            return cx.reply(());
        }
        _ => return Err(Failure::new("this node has no such replica")),
    };
    let server = Arc::clone(cx.server);
    // On a task of its own it is no longer a client, to be counted, timed out or killed.
    cx.session.ending = Some(Ending::HandOver(Box::new(move |socket, _| {
        let link = Link::new(socket, &node.peers.traffic, own_host);
        tokio::spawn(serve(server, link, caller));
        Box::pin(async {})
    })));
    cx.reply(())
}

async fn serve(server: Arc<Shared>, mut link: Link, caller: Caller) {
    if matches!(caller, Caller::Stranger) {
        link.max_frame = MAX_STRANGER_FRAME;
    }
    let mut serve_one = async || {
        let request = decode(&link.receive().await?)?;
        let answer = requests::answer_caller(&server, caller, &link.own_host, request).await?;
        Result::Ok(link.send(&answer).await?)
    };
    loop {
        if let Err(fault) = serve_one().await {
            return debug!("a link has ended: {fault}");
        }
    }
}

pub(super) fn host_of(endpoint: &str) -> String {
    endpoint.parse().map_or(String::new(), |it: SocketAddr| it.ip().to_canonical().to_string())
}
