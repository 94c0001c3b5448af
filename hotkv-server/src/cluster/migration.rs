//! Moving a slot, whole.
//!
//! The source sends the slot while it goes on serving it. Then it freezes the slot and sends the
//! rest, the target and its replicas store it, and one commit changes the owner. If anything fails
//! or restarts, a commit cancels the move instead. Only then does the source thaw or the target
//! drop its copy, so the slot is never served twice and never lost.

use std::sync::Arc;

use hotkv_core::slot::Slot;
use hotkv_core::{Error, Unsynced};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::warn;

use super::change::Change;
use super::fault::{Result, not_now, refuse};
use super::id::Id;
use super::node::Node;
use super::requests::Request;
use super::topology::{Move, Topology};
use crate::memory;

/// The slot is frozen once a round of changes is this small, or after this many rounds.
const SMALL_ROUND: usize = 64 * 1024;
const MAX_ROUNDS: usize = 8;
/// Records are gathered until they fill a parcel of this size.
const PARCEL_BYTES: usize = 256 * 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Parcel {
    /// The target drops whatever it has of the slot. It waits for this version of the topology.
    Start {
        version: u64,
    },
    Records(#[serde(with = "serde_bytes")] Vec<u8>),
    /// The target answers once what it has been sent is on its disk and its replicas.
    Secure,
    /// The same, and then it holds the slot's commands back: the source may send clients there
    /// before the target has heard of the commit.
    End,
}

type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> hotkv_core::Result<()>;

impl Node {
    /// Makes `to` the owner of a slot. Any node can ask, and asking again is harmless.
    pub(super) async fn move_slot(self: Arc<Self>, slot: Slot, to: Id) -> Result {
        match self.topology().owner(slot) {
            None => {
                self.propose(Change::AddSlots {
                    node: to,
                    slots: Vec::from_iter(Some(slot..slot + 1)),
                })
                .await
            }
            Some(owner) if owner == to => Ok(()),
            Some(owner) => {
                // A large slot takes its time, but not once its owner has failed or been replaced.
                let request = Request::GiveSlot { slot, to };
                let is_over = |now: &Topology| {
                    now.owner(slot) != Some(owner) || now.members[&owner].is_failed
                };
                tokio::select! {
                    version = self.ask(owner, &request, std::time::Duration::MAX) => self.reach(version?).await,
                    now = self.await_topology(is_over) => match now?.owner(slot) == Some(to) {
                        true => self.settle_after(|_| {}).await,
                        false => refuse(format!("The owner of slot {slot} has failed or changed")),
                    },
                }
            }
        }
    }

    /// The source's side. Returns the version of the topology in which `to` is the owner.
    pub(super) async fn give_slot(self: &Arc<Self>, slot: Slot, to: Id) -> Result<u64> {
        let _giving = self.giving.lock().await;
        let topology = self.topology();
        if topology.owner(slot) == Some(to) {
            return Ok(topology.version);
        }
        if !self.in_topology(&topology).is_some_and(|own| own.is_in_office()) {
            return not_now("The owner of the slot is not serving");
        }
        let begun = |topology: &Topology| {
            topology.moves.get(&slot).copied().filter(|it| (it.from, it.to) == (self.id, to))
        };
        if begun(&topology).is_none() {
            self.propose(Change::BeginMove { slot, from: self.id, to }).await?;
        }
        let Some(moving @ Move { number, .. }) = begun(&self.topology()) else {
            return refuse(format!("The move of slot {slot} was cancelled"));
        };
        let outcome = match self.send_slot(slot, moving).await {
            Ok(()) => self.propose(Change::FinishMove { slot, number }).await,
            failed => failed,
        };
        let cancel = |now: &Topology| {
            (begun(now) == Some(moving)).then_some(Change::CancelMove { slot, number })
        };
        self.insist(cancel).await?;
        self.server.replication.restart_backlog_ttl();
        let topology = self.topology();
        match outcome {
            // A commit that was repeated is refused the second time.
            Err(fault) if topology.owner(slot) != Some(to) => {
                warn!("slot {slot} stays here: {fault}");
                Err(fault)
            }
            _ => Ok(topology.version),
        }
    }

    async fn send_slot(self: &Arc<Self>, slot: Slot, moving: Move) -> Result {
        self.send(slot, moving, Parcel::Start { version: self.topology().version }).await?;
        let db = self.server.db.clone();
        let (export, parcels) = self
            .pump(slot, moving, move |sink| {
                let mut export = db.export_slot(slot)?;
                for _ in 0..MAX_ROUNDS {
                    if export.catch_up(&mut *sink)? < SMALL_ROUND {
                        break;
                    }
                }
                Ok(export)
            })
            .await?;
        if parcels > 1 {
            // The bulk reaches the target's disk and replicas before any client is held up.
            self.send(slot, moving, Parcel::Secure).await?;
        }
        self.settle_after(|local| _ = local.frozen.insert(slot, moving.number)).await?;
        self.pump(slot, moving, move |sink| export.finish(sink)).await?;
        self.send(slot, moving, Parcel::End).await
    }

    /// Sends the records that `produce` makes on another thread, and counts the parcels.
    async fn pump<T: Send + 'static>(
        self: &Arc<Self>,
        slot: Slot,
        moving: Move,
        produce: impl FnOnce(Sink) -> hotkv_core::Result<T> + Send + 'static,
    ) -> Result<(T, usize)> {
        let (parcels, mut queue) = mpsc::channel(1);
        let producer = spawn_blocking(move || {
            let mut gathered = Vec::new();
            let post = |records| parcels.blocking_send(records).map_err(|_| Error::Closed);
            let product = produce(&mut |records| {
                gathered.extend_from_slice(records);
                if gathered.len() < PARCEL_BYTES {
                    Ok(())
                } else {
                    post(std::mem::take(&mut gathered))
                }
            })?;
            if gathered.is_empty() { Ok(product) } else { post(gathered).map(|()| product) }
        });
        let mut count = 0;
        while let Some(records) = queue.recv().await {
            self.send(slot, moving, Parcel::Records(records)).await?;
            count += 1;
        }
        Ok((producer.await??, count))
    }

    async fn send(self: &Arc<Self>, slot: Slot, moving: Move, parcel: Parcel) -> Result {
        let request = Request::Import { slot, number: moving.number, parcel };
        let is_cancelled = |now: &Topology| now.moves.get(&slot) != Some(&moving);
        tokio::select! {
            answer = self.ask(moving.to, &request, 2 * self.patience()) => answer,
            _ = self.await_topology(is_cancelled) => refuse(format!("The move of slot {slot} was cancelled")),
        }
    }

    /// The target's side.
    pub(super) async fn import(
        self: &Arc<Self>,
        slot: Slot,
        number: u64,
        parcel: Parcel,
    ) -> Result {
        match parcel {
            Parcel::Start { version } => {
                timeout(self.patience(), self.await_topology(|it| it.version >= version)).await??;
                self.during_move(slot, number, move |db| Ok(db.drop_slot(slot)?)).await
            }
            Parcel::Records(records) => {
                let server = Arc::clone(&self.server);
                self.during_move(slot, number, move |db| {
                    if memory::is_full(&server, &db.as_any(), server.current_config().maxmemory) {
                        return refuse("The target has no room under its maxmemory");
                    }
                    Ok(db.import(&records)?)
                })
                .await
            }
            Parcel::Secure => timeout(self.patience(), self.safeguard()).await?,
            Parcel::End => {
                timeout(self.patience(), self.safeguard()).await??;
                self.settle_after(|local| _ = local.frozen.insert(slot, number)).await
            }
        }
    }

    /// Writes to the slot, unless the move has been cancelled. That cannot be acted on meanwhile.
    async fn during_move(
        self: &Arc<Self>,
        slot: Slot,
        number: u64,
        write: impl FnOnce(&Unsynced) -> Result + Send + 'static,
    ) -> Result {
        let own = self.id;
        self.settle_and(
            |_| {},
            move |topology, db| match topology.moves.get(&slot) {
                Some(moving) if (moving.number, moving.to) == (number, own) => write(db),
                _ => refuse(format!("The move of slot {slot} was cancelled")),
            },
        )
        .await
    }

    /// Waits until all that has been written is on the disk, and on each replica that has not failed.
    async fn safeguard(&self) -> Result {
        let (db, replication) = (&self.server.db, &self.server.replication);
        let offset = db.offset();
        if db.is_durable() {
            db.wait_aof(true, 0, self.patience()).await?;
        }
        loop {
            let (progress, topology) = (replication.next_progress(), self.topology());
            let has_it = |id| replication.replicas_at(offset).any(|it| it.node == Some(id));
            if topology.replicas_of(self.id).all(|(id, it)| it.is_failed || has_it(id)) {
                return Ok(());
            }
            tokio::select! {
                () = progress => {}
                newer = self.await_topology(|now| now.version != topology.version) => drop(newer?),
            }
        }
    }
}
