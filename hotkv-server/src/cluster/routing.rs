//! Whether a client's command may run on this node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hotkv_core::Error;
use hotkv_core::slot::{self, Slot};
use tokio::time::timeout;

use super::id::Id;
use super::routes::{Route, Routes};
use crate::connection::{Deferred, Session};
use crate::dispatch::{Command, Context, Failure, Flag, Outcome};
use crate::resp::Args;
use crate::server::Shared;

/// A connection's part in cluster mode.
#[derive(Default)]
pub(crate) struct Routing {
    /// Set for the length of a batch, in cluster mode.
    routes: Option<Arc<Routes>>,
    /// As of the start of the batch. The routes cannot know that the process was stopped.
    has_lease: bool,
    is_down: bool,
    /// The tenure in which the node must still be, and have its lease, to send the coming replies.
    pledge: Option<u64>,
    /// That of the last command with keys.
    slot: Slot,
    /// Whether the client has sent READONLY.
    pub(super) reads_from_replicas: bool,
    /// The node that has introduced itself on this connection as a replica.
    pub(crate) replica: Option<Id>,
}

impl Routing {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.routes.is_some()
    }

    #[inline]
    pub(crate) fn begin_batch(&mut self, server: &Shared, now: Instant) {
        if let Some(cluster) = &server.cluster {
            let routes = Arc::clone(&cluster.routes.borrow());
            self.has_lease = now < cluster.lease.end();
            self.is_down = routes.is_down || !self.has_lease;
            self.routes = Some(routes);
        }
    }

    #[inline]
    pub(crate) fn end_batch(&mut self) {
        self.routes = None;
    }

    /// For RESET.
    pub(crate) fn reset(&mut self) {
        self.reads_from_replicas = false;
    }

    #[inline]
    pub(crate) fn is_pledged(&self) -> bool {
        self.pledge.is_some()
    }

    /// Lets a command at a slot that this node serves.
    #[inline]
    fn enter_own(&mut self, slot: Slot) -> bool {
        match &self.routes {
            Some(routes) if routes.get(slot) == Route::Served && !self.is_down => {
                self.pledge.get_or_insert(routes.tenure);
                self.slot = slot;
                true
            }
            _ => false,
        }
    }

    /// Lets a command at any slot, or says why not.
    fn enter(&mut self, slot: Slot, is_read: impl FnOnce(&Self) -> bool) -> Result<(), Barrier> {
        let (false, Some(routes)) = (self.enter_own(slot), &self.routes) else { return Ok(()) };
        match routes.get(slot) {
            Route::Held if !self.is_down => return Err(Barrier::Held),
            Route::Copied if !self.is_down && is_read(self) => {}
            _ => return Err(Barrier::Closed(routes.redirection(slot, self.is_down))),
        }
        self.slot = slot;
        Ok(())
    }

    fn may_read_copy(&self, command: &Command) -> bool {
        (self.reads_from_replicas && command.has(Flag::ReadOnly)) || command.name == "ssubscribe"
    }

    /// Checks a command that has no keys. Those that concern a primary's data need its lease too.
    fn enter_node(&mut self, command: &Command) -> Result<(), Barrier> {
        let Some(routes) = &self.routes else { return Ok(()) };
        let closed = |code, message| Err(Barrier::Closed(Failure::coded(code, message)));
        match command.name {
            "replicaof" | "slaveof" | "failover" | "hotsync|takeover" => {
                closed("ERR", "this command is not allowed in cluster mode; see CLUSTER HELP")
            }
            "hotsync|follow" if !(self.replica.is_some() && routes.is_in_office) => {
                closed("ERR", "in a cluster, only a serving primary's own replicas may copy it")
            }
            // It would take with it a part of what is being moved.
            "flushall" | "flushdb" if routes.is_moving => {
                closed("TRYAGAIN", "a slot is being moved to or from this node")
            }
            _ if !routes.is_in_office => Ok(()),
            name if !command.may_write() && !matches!(name, "wait" | "waitaof") => Ok(()),
            _ if !self.has_lease => Err(Barrier::Closed(Error::ClusterDown.into())),
            _ if routes.is_paused => Err(Barrier::Held),
            _ => {
                self.pledge.get_or_insert(routes.tenure);
                Ok(())
            }
        }
    }
}

enum Barrier {
    /// Until the routes change.
    Held,
    Closed(Failure),
}

/// The gate's check, for a connection whose [`Routing::is_on`]. It may postpone the command.
pub(crate) fn admit(cx: &mut Context, command: &'static Command, request: &Args) -> Outcome {
    match slot_of(command, request, None)? {
        Some(slot) if cx.session.routing.enter_own(slot) => Ok(()),
        slot => admit_other(cx, command, slot),
    }
}

#[inline(never)]
fn admit_other(cx: &mut Context, command: &'static Command, slot: Option<Slot>) -> Outcome {
    let Session { routing, transaction, .. } = &mut *cx.session;
    let entered = match (slot, transaction) {
        (Some(_), _) if command.name == "sunsubscribe" => Ok(()),
        (Some(slot), _) => routing.enter(slot, |routing| routing.may_read_copy(command)),
        (None, Some(queue)) if command.name == "exec" => {
            let commands = || queue.requests().map(|(command, _)| command);
            let is_read = |routing: &Routing| {
                commands().all(|it| routing.may_read_copy(it) || it.keys.are_none())
            };
            let slot =
                queue.requests().try_fold(None, |so_far, it| slot_of(it.0, &it.1, so_far))?;
            let entered = slot.map_or(Ok(()), |slot| routing.enter(slot, is_read));
            let mut keyless = queue.requests().filter(|it| slot.is_none() || it.0.keys.are_none());
            entered.and_then(|()| keyless.try_for_each(|(command, _)| routing.enter_node(command)))
        }
        (None, _) => routing.enter_node(command),
    };
    match entered {
        Ok(()) => {}
        Err(Barrier::Closed(failure)) => return Err(failure),
        Err(Barrier::Held) => hold(cx, command),
    }
    Ok(())
}

#[cold]
fn hold(cx: &mut Context, command: &'static Command) {
    if let Some(routes) = &cx.session.routing.routes {
        let mut dropped = routes.users.subscribe();
        cx.postpone(command, async move { _ = dropped.changed().await });
    }
}

/// The same check for a command that a script calls. It can neither wait nor be redirected.
#[cfg(feature = "scripting")]
pub(crate) fn admit_in_script(routing: &mut Routing, command: &Command, request: &Args) -> Outcome {
    let mixed =
        |_| Failure::new("Script attempted to access keys that do not hash to the same slot");
    let slot = slot_of(command, request, None).map_err(mixed)?;
    let entered = match slot {
        Some(slot) => routing.enter(slot, |routing| routing.may_read_copy(command)),
        None => routing.enter_node(command),
    };
    entered.map_err(|barrier| match barrier {
        Barrier::Held => Failure::coded("TRYAGAIN", "Script attempted to access a moving slot"),
        Barrier::Closed(failure) if failure.code() != "MOVED" => failure,
        Barrier::Closed(_) => {
            Failure::new("Script attempted to access a non local key in a cluster node")
        }
    })
}

/// The one slot of a request's keys and of `so_far`. A malformed request is left to its handler.
#[inline]
fn slot_of(command: &Command, request: &Args, mut so_far: Option<Slot>) -> Outcome<Option<Slot>> {
    command.keys.try_each(request, |key| match slot::of(key) {
        slot if *so_far.get_or_insert(slot) == slot => Ok(()),
        _ => Err(cross_slot()),
    })?;
    Ok(so_far)
}

#[cold]
pub(super) fn cross_slot() -> Failure {
    Failure::coded("CROSSSLOT", "Keys in request don't hash to the same slot")
}

/// Looks at the failure with which a wait has ended. If its slot was taken away, the wait goes on
/// until it is known where to send the client, and then this returns `None`.
#[cold]
pub(crate) fn redirect(
    session: &mut Session,
    server: &Shared,
    failure: Failure,
) -> Option<Failure> {
    // An error tells of no write.
    session.routing.pledge = None;
    let (Some(cluster), Some(Deferred { finish, .. })) = (&server.cluster, &mut session.deferred)
    else {
        return Some(failure);
    };
    if failure.code() != Error::Moved.code() {
        return Some(failure);
    }
    let (slot, mut routes) = (session.routing.slot, cluster.routes.subscribe());
    let mut redirection = Box::pin(async move {
        match routes.wait_for(|routes| routes.is_down || routes.get(slot) != Route::Held).await {
            Ok(routes) => Err(routes.redirection(slot, routes.is_down)),
            Err(_) => Err(Error::ClusterDown.into()),
        }
    });
    *finish = Box::new(move |task, _| redirection.as_mut().poll(task));
    None
}

/// Says whether the replies so far may go out. A command that is waiting keeps the pledge.
///
/// If the lease has lapsed it may yet come back, and then the jobs in those replies would be
/// nowhere else. So they are kept for a while.
pub(crate) async fn redeem(session: &mut Session, server: &Shared, replies: usize) -> Outcome {
    let pledge = session.routing.pledge;
    if session.deferred.is_none() || session.is_postponed {
        session.routing.pledge = None;
    }
    let (Some(cluster), Some(tenure), 1..) = (&server.cluster, pledge, replies) else {
        return Ok(());
    };
    let lease = &cluster.lease;
    let is_good = || lease.is_valid() && lease.tenure() == tenure;
    if is_good() {
        return Ok(());
    }
    let patience = Duration::from_millis(server.current_config().cluster_node_timeout);
    let mut routes = cluster.routes.subscribe();
    let is_decided = |_: &_| lease.is_valid() || lease.tenure() != tenure;
    let _ = timeout(patience, routes.wait_for(is_decided)).await;
    if is_good() {
        return Ok(());
    }
    Err(Failure::coded("CLUSTERDOWN", "outcome unknown because this node has lost the cluster"))
}
