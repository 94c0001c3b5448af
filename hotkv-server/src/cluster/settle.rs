//! Bringing the routes, the waits, the replication link and the data into line with the topology.
//!
//! It is all done in one place and in one order, from the state as it is now. So it does not
//! matter how many versions of the topology have gone by, or why it is called.

use std::sync::Arc;

use hotkv_core::slot::{self, Slot};
use hotkv_core::{Error, Unsynced};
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
use crate::outgoing::Address;
use crate::{pubsub, replication};

/// With more slots to empty than this, it is quicker to find out first which have keys.
const FEW_SLOTS: usize = 16;

/// What this node has undertaken, beyond the topology. Each lapses with the epoch or the move
/// that it names, so only a committed change can release it.
#[derive(Default)]
pub(super) struct Local {
    /// As a primary it takes no more commands in this term, and may have named a successor.
    pub(super) paused: Option<(Term, Option<Id>)>,
    /// It takes no more commands on this slot, during the move of this number.
    pub(super) frozen: Option<(Slot, u64)>,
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
        let mut routes = self.routes(local, topology);
        let duty = self.duty(local, &routes);
        let is_new_duty = local.duty.as_ref() != Some(&duty);
        if is_new_duty && duty == Duty::Lead {
            replication::promote(&self.server, &db.as_any())?;
            Standing::begin(db, topology.member(self.id)?)?;
            info!("serving as a primary");
        }

        let cluster = self.cluster();
        let successor = local.paused.and_then(|(_, successor)| successor);
        let primary = topology.members.get(&self.id).and_then(|own| own.primary());
        let is_handed_over = successor.is_some() && successor == primary;
        if cluster.routes.borrow().is_in_office && !routes.is_in_office && !is_handed_over {
            cluster.lease.end_tenure();
        }
        local.paused.take_if(|_| !routes.is_paused);
        routes.tenure = cluster.lease.tenure();
        let routes = Arc::new(routes);
        let (old, was_down) = drain(cluster.routes.send_replace(Arc::clone(&routes)));
        let (new, is_down) = (routes.table.clone(), routes.is_down);
        drop(routes);

        let changes =
            (0..slot::COUNT).zip(old.iter().zip(new.iter())).filter(|(_, it)| it.0 != it.1);
        let changed: Vec<_> = changes.map(|(slot, _)| slot).collect();
        let route = |table: &[Route; _], slot: Slot| table[usize::from(slot)];
        let is_lost = |slot| match (route(&old, slot), route(&new, slot)) {
            (_, Route::Served) | (Route::Copied, Route::Copied) => false,
            (was, _) => matches!(was, Route::Served | Route::Copied),
        };
        if changed.iter().any(|&slot| is_lost(slot)) {
            db.end_waits_in(&Error::Moved, is_lost)?;
        }
        if is_down && !was_down {
            db.end_all_waits(&Error::ClusterDown)?;
        }
        let is_foreign = |slot| matches!(route(&new, slot), Route::Elsewhere | Route::Unassigned);
        if changed.iter().any(|&slot| is_foreign(slot)) {
            pubsub::evict(&self.server, |channel| is_foreign(slot::of(channel)));
        }

        match &duty {
            Duty::Lead => {
                let suspects = if is_new_duty { (0..slot::COUNT).collect() } else { changed };
                let is_stray = |slot: &Slot| route(&new, *slot) == Route::Elsewhere;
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

    fn routes(&self, local: &Local, topology: &Arc<Topology>) -> Routes {
        let has_lease = self.cluster().lease.is_valid();
        let Some(own) = self.in_topology(topology).filter(|_| !local.is_retired) else {
            return Routes { topology: Arc::clone(topology), has_lease, ..Routes::closed() };
        };
        let is_paused = local.paused.is_some_and(|(term, _)| term.epoch == own.epoch);
        let mut routes = Routes::of(self.id, Arc::clone(topology), is_paused);
        if let Some((slot, number)) = local.frozen
            && topology.moves.get(&slot).is_some_and(|moving| moving.number == number)
        {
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

/// Waits until no command runs by these routes. Returns their table, and whether they were down.
fn drain(routes: Arc<Routes>) -> (Box<[Route; slot::COUNT as usize]>, bool) {
    let (mut users, summary) = (routes.users.subscribe(), (routes.table.clone(), routes.is_down));
    drop(routes);
    let _ = tokio::runtime::Handle::current().block_on(users.changed());
    summary
}

fn drop_slots(db: &Unsynced, mut slots: Vec<Slot>) -> hotkv_core::Result<()> {
    if slots.len() > FEW_SLOTS {
        let occupied = db.occupied_slots()?;
        slots.retain(|slot| occupied.contains(slot));
    }
    slots.into_iter().try_for_each(|slot| db.drop_slot(slot))
}
