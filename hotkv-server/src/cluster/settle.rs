//! Bringing the routes, the waits, the replication link and the data into line with the topology.
//!
//! It is all done in one place and in one order, from the state as it is now. So it does not
//! matter how many versions of the topology have gone by, or why it is called.

use std::collections::BTreeMap;
use std::sync::Arc;

use hotkv_core::slot::{self, Slot};
use hotkv_core::{Error, Unsynced};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::{error, info};

use super::change::Term;
use super::failover::Standing;
use super::fault::{Result, not_now};
use super::id::Id;
use super::node::Node;
use super::routes::{Route, Routes};
use super::topology::Topology;
use crate::clients::Kind;
use crate::outgoing::Address;
use crate::{pubsub, replication};

/// With more slots to empty than this, it is quicker to find out first which have keys.
const FEW_SLOTS: usize = 16;

/// What this node has undertaken, beyond the topology. Each lapses with the epoch or the move
/// that it names, so only a committed change can release it.
#[derive(Default)]
pub(super) struct Local {
    /// Commands on its shard's slots wait for the end of this term of its primary.
    pub(super) paused: Option<Term>,
    /// The replica to which it hands over in that term, once that has all its writes.
    pub(super) successor: Option<Id>,
    /// Commands on these slots wait for the end of the moves with these numbers.
    pub(super) frozen: BTreeMap<Slot, u64>,
    /// As a replica it copies and confirms no more of this term.
    pub(super) fenced: Option<Term>,
    duty: Option<Duty>,
    is_retired: bool,
}

/// What the database is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Duty {
    Lead,
    Follow(Id, Address),
    /// It neither changes nor copies anything.
    Rest,
}

impl Local {
    pub(super) fn retire(&mut self) {
        self.is_retired = true;
    }
}

pub(super) async fn keep_settled(node: Arc<Node>) {
    let (mut topologies, mut configs) = (node.topologies.clone(), node.server.config.subscribe());
    loop {
        node.peers.close_links_to_others_than(&topologies.borrow_and_update());
        if let Err(fault) = node.settle_after(|_| {}).await {
            error!("cannot take this node's place in the cluster: {fault}");
            sleep(node.timeout).await;
            continue;
        }
        tokio::select! {
            Ok(()) = topologies.changed() => {}
            Ok(()) = configs.changed() => {}
            () = node.unsettled.notified() => {}
        }
    }
}

impl Node {
    /// Changes what the node has undertaken, and acts on it. That goes on if this is dropped.
    pub(super) async fn settle_after(self: &Arc<Self>, edit: impl FnOnce(&mut Local)) -> Result {
        self.settle_and(edit, |_, _| Ok(())).await
    }

    /// Then runs `work`, which may block, with the topology that the node will act on until it ends.
    pub(super) async fn settle_and<T: Send + 'static>(
        self: &Arc<Self>,
        edit: impl FnOnce(&mut Local),
        work: impl FnOnce(&Topology, &Unsynced) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (node, mut local) = (Arc::clone(self), Arc::clone(&self.local).lock_owned().await);
        if local.is_retired {
            return not_now("this node has left the cluster");
        }
        edit(&mut local);
        // The engine's gate can be held by a script for any length of time.
        spawn_blocking(move || {
            let (topology, db) = (node.topology(), node.server.db.unsynced());
            node.settle(&mut local, &topology, &db)?;
            work(&topology, &db)
        })
        .await?
    }

    fn settle(&self, local: &mut Local, topology: &Arc<Topology>, db: &Unsynced) -> Result {
        let routes = self.routes(local, topology);
        let duty = self.duty(local, &routes);
        let is_new_duty = local.duty.as_ref() != Some(&duty);
        if is_new_duty && duty == Duty::Lead {
            replication::promote(&self.server, &db.as_any())?;
            Standing::begin(db, topology.member(self.id)?)?;
            info!("serving as a primary");
        }

        let (old, new) = self.replace_routes(local, routes);
        let changed: Vec<_> =
            (0..slot::COUNT).filter(|&slot| old.get(slot) != new.get(slot)).collect();
        self.send_clients_away(&old, &new, &changed, db)?;

        match &duty {
            Duty::Lead => {
                let suspects = if is_new_duty { (0..slot::COUNT).collect() } else { changed };
                let is_stray = |&slot: &Slot| {
                    let (old, new) = (old.get(slot), new.get(slot));
                    new == Route::Elsewhere || (old, new) == (Route::Incoming, Route::Unassigned)
                };
                drop_slots(db, suspects.into_iter().filter(is_stray).collect())?;
            }
            _ if !is_new_duty => {}
            Duty::Follow(_, address) => {
                replication::follow(&self.server, &db.as_any(), address.clone(), &Error::Demoted)?;
            }
            Duty::Rest => _ = replication::detach(&self.server, &db.as_any(), &Error::Demoted)?,
        }
        local.duty = Some(duty);
        Ok(())
    }

    /// Waits until no command runs by the old routes. Returns copies of them and of the new.
    fn replace_routes(&self, local: &mut Local, mut new: Routes) -> (Routes, Routes) {
        let cluster = self.cluster();
        let old = cluster.routes.borrow().copy();
        let primary = new.topology.members.get(&self.id).and_then(|own| own.primary());
        let is_handed_over = primary.is_some() && primary == local.successor;
        if old.is_in_office && !new.is_in_office && !is_handed_over {
            cluster.lease.end_tenure();
        }
        local.successor.take_if(|_| !new.is_paused);
        new.tenure = cluster.lease.tenure();
        let mut dropped = cluster.routes.send_replace(Arc::new(new.copy())).users.subscribe();
        let _ = Handle::current().block_on(dropped.changed());
        (old, new)
    }

    /// Ends the waits, subscriptions and links that the new routes leave with nothing to serve them.
    fn send_clients_away(
        &self,
        old: &Routes,
        new: &Routes,
        changed: &[Slot],
        db: &Unsynced,
    ) -> Result {
        let is_lost = |slot| match (old.get(slot), new.get(slot)) {
            (_, Route::Served) | (Route::Copied, Route::Copied) => false,
            (was, _) => matches!(was, Route::Served | Route::Copied),
        };
        if changed.iter().any(|&slot| is_lost(slot)) {
            db.end_waits_in(&Error::Moved, is_lost)?;
        }
        if (new.is_down && !old.is_down) || (old.has_lease && !new.has_lease) {
            db.end_all_waits(&Error::ClusterDown)?;
        }
        let is_foreign = |slot| matches!(new.get(slot), Route::Elsewhere | Route::Unassigned);
        if changed.iter().any(|&slot| is_foreign(slot)) {
            pubsub::evict(&self.server, |channel| is_foreign(slot::of(channel)));
        }
        // WAIT must not count a node that can no longer be promoted. The other replicas resume.
        let is_replica = |id| new.topology.replicas_of(self.id).any(|(other, _)| other == id);
        if !old.topology.replicas_of(self.id).all(|(id, _)| is_replica(id)) {
            let clients = &self.server.clients;
            let links = clients.all().into_iter().filter(|it| it.status().kind == Kind::Replica);
            links.for_each(|link| clients.kill(&link));
        }
        Ok(())
    }

    fn routes(&self, local: &mut Local, topology: &Arc<Topology>) -> Routes {
        let has_lease = self.cluster().lease.is_valid();
        let Some(own) = self.in_topology(topology).filter(|_| !local.is_retired) else {
            return Routes { topology: Arc::clone(topology), has_lease, ..Routes::closed() };
        };
        let term = topology.term(own.primary().unwrap_or(self.id)).ok();
        let mut routes =
            Routes::of(self.id, Arc::clone(topology), term.is_some() && local.paused == term);
        local
            .frozen
            .retain(|slot, number| topology.moves.get(slot).is_some_and(|it| it.number == *number));
        for &slot in local.frozen.keys() {
            routes.table[usize::from(slot)] = Route::Held;
        }
        let needs_coverage = self.server.current_config().cluster_require_full_coverage;
        routes.has_lease = has_lease;
        routes.is_down = !routes.has_lease
            || (own.is_primary() && !own.is_in_office())
            || (needs_coverage && !topology.is_covered());
        routes
    }

    fn duty(&self, local: &Local, routes: &Routes) -> Duty {
        let topology = &routes.topology;
        let own = self.in_topology(topology).filter(|_| !local.is_retired);
        let upstream = own.and_then(|own| topology.members.get_key_value(&own.primary()?));
        let is_fenced =
            |id, epoch| local.fenced.is_some_and(|it| (it.primary, it.epoch) == (id, epoch));
        match upstream {
            Some((&id, primary)) if primary.is_in_office() && !is_fenced(id, primary.epoch) => {
                Duty::Follow(id, primary.card.address.clone())
            }
            None if routes.is_in_office && !routes.is_paused => Duty::Lead,
            _ => Duty::Rest,
        }
    }
}

fn drop_slots(db: &Unsynced, mut slots: Vec<Slot>) -> hotkv_core::Result<()> {
    if slots.len() > FEW_SLOTS {
        let occupied = db.occupied_slots()?;
        slots.retain(|slot| occupied.contains(slot));
    }
    slots.into_iter().try_for_each(|slot| db.drop_slot(slot))
}
