//! Cluster mode. Clients see a Redis Cluster; inside, Raft agrees on the topology and nothing else.
//!
//! | Part | Job |
//! |---|---|
//! | [`topology`], [`change`], [`consensus`] | What is agreed, and how |
//! | [`node`], [`folder`], [`joining`] | This process as a member, and moving it to another cluster |
//! | [`link`], [`frames`], [`requests`] | What nodes say to each other |
//! | [`lease`], [`ledger`] | The right to serve, from both sides |
//! | [`settle`], [`routes`], [`routing`] | From the topology to what each command may do |
//! | [`steward`], [`failover`], [`migration`] | Replacing voters and primaries, and moving slots |
//! | [`commands`], [`describe`], [`broadcast`] | CLUSTER, MIGRATE and PUBLISH |
//!
//! A new node is a cluster of one. To meet another, it gives that cluster up.

mod broadcast;
mod change;
mod commands;
mod consensus;
mod describe;
mod failover;
mod fault;
mod folder;
mod frames;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod id;
mod joining;
mod lease;
mod ledger;
mod link;
mod migration;
mod node;
mod requests;
mod routes;
mod routing;
mod settle;
mod steward;
mod topology;

use std::sync::Arc;

use hotkv_core::Db;
use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) use self::broadcast::broadcast;
pub(crate) use self::commands::FAMILY;
use self::fault::{Fault, Result};
use self::folder::Folder;
use self::frames::Traffic;
pub(crate) use self::id::Id;
use self::lease::Lease;
use self::link::Places;
pub(crate) use self::link::introduce_replica;
use self::node::Node;
use self::routes::Routes;
#[cfg(feature = "scripting")]
pub(crate) use self::routing::admit_in_script;
pub(crate) use self::routing::{Routing, admit, redeem, redirect};
use crate::outgoing::Address;
use crate::server::Shared;
use crate::{Config, Error};

/// What a server in cluster mode keeps, whichever cluster it is in.
pub(crate) struct Cluster {
    folder: Folder,
    /// `None` while the server starts or stops, or changes clusters.
    node: Mutex<Option<Arc<Node>>>,
    /// Held while the node changes clusters, and by whatever must not overlap with that.
    staying: tokio::sync::Mutex<()>,
    routes: watch::Sender<Arc<Routes>>,
    lease: Lease,
    traffic: Arc<Traffic>,
    places: Places,
}

impl Cluster {
    /// Opens the node's folder, if the settings ask for cluster mode.
    pub(crate) fn open(db: &Db, config: &Config) -> std::result::Result<Option<Self>, Error> {
        if !config.cluster_enabled {
            return Ok(None);
        }
        let unusable = |name, reason: &str| Err(Error::BadSetting { name, reason: reason.into() });
        if db.databases() > 1 {
            return unusable("cluster-enabled", "the Db must be built with one database");
        }
        if config.link_port() == 0 {
            return unusable("port", "a node of a cluster needs it, or tls-port and tls-cluster");
        }
        if config.replicaof.is_some() {
            return unusable("replicaof", "in a cluster, use CLUSTER REPLICATE");
        }
        let host = config.cluster_announce_ip.as_bytes();
        if !host.is_empty() && Address::parse_host(host).is_none() {
            return unusable("cluster-announce-ip", "it is not an address or a host name");
        }
        let Some(folder) = &config.cluster_config_file else {
            return unusable("cluster-config-file", "it must name a folder");
        };
        Ok(Some(Self {
            folder: Folder::open(&config.dir.join(folder))?,
            node: Mutex::default(),
            staying: tokio::sync::Mutex::default(),
            routes: watch::Sender::new(Arc::new(Routes::closed())),
            lease: Lease::new(),
            traffic: Arc::default(),
            places: Places::new(),
        }))
    }

    fn of(server: &Shared) -> Result<&Self> {
        let disabled = || Fault::Refused("This instance has cluster support disabled".into());
        server.cluster.as_ref().ok_or_else(disabled)
    }

    fn node(&self) -> Result<Arc<Node>> {
        let between = || Fault::Transient("this node is changing clusters; try again".into());
        self.node.lock().clone().ok_or_else(between)
    }

    /// Takes the node out of service. Its folder still says which cluster it is in.
    async fn retire(&self) {
        let node = self.node.lock().take();
        if let Some(node) = node {
            node.stop().await;
        }
    }
}

/// Joins the cluster that the node was in, or founds one. It does nothing outside cluster mode.
pub(crate) async fn start(server: &Arc<Shared>) -> std::io::Result<()> {
    let Some(cluster) = &server.cluster else { return Ok(()) };
    let start = async { Node::start(server, cluster.folder.begin_run().await?).await };
    let started = start.await;
    if started.is_err() {
        cluster.retire().await;
    }
    started.map(drop).map_err(std::io::Error::other)
}

/// Whether the server is a node that is out of touch with the voters.
pub(crate) fn is_cut_off(server: &Shared) -> bool {
    server.cluster.as_ref().is_some_and(|cluster| !cluster.lease.is_valid())
}

pub(crate) async fn stop(server: &Shared) {
    if let Some(cluster) = &server.cluster {
        let _staying = cluster.staying.lock().await;
        cluster.retire().await;
    }
}
