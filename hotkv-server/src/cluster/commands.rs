//! CLUSTER, and the other commands of cluster mode.

use std::ops::Range;
use std::sync::Arc;

use hotkv_core::number;
use hotkv_core::slot::{self, Slot};
use rangemap::RangeSet;

use super::change::Change;
use super::fault::{Result, refuse};
use super::id::Id;
use super::node::Node;
use super::{Cluster, describe, link, routing};
use crate::dispatch::Flag::{self, *};
use crate::dispatch::{Command, Context, Failure, Family, Keys, Outcome};
use crate::outgoing::Address;
use crate::resp::{Args, Reply};

/// These wait for the cluster, so they cannot be part of a larger step.
const CHANGING: &[Flag] = &[Admin, Stale, NoScript, NoMulti];

#[rustfmt::skip]
pub(crate) const FAMILY: Family = Family { name: "cluster", commands: &[
    Command::new("asking", 1, &[], Keys::NONE, accept, "Does nothing, because slots move whole."),
    Command::container("cluster", "Shows and changes the cluster.", &[
        Command::new("cluster|addslots", -3, CHANGING, Keys::NONE, |cx, args| add_slots(cx, args, 1), "Gives this node slots that have no owner."),
        Command::new("cluster|addslotsrange", -4, CHANGING, Keys::NONE, |cx, args| add_slots(cx, args, 2), "Gives this node ranges of slots that have no owner."),
        Command::new("cluster|countkeysinslot", 3, &[Stale], Keys::NONE, count_keys, "Counts this node's keys in a slot."),
        Command::new("cluster|delslots", -3, CHANGING, Keys::NONE, |cx, args| drop_slots(cx, args, 1), "Leaves some of this node's slots without an owner."),
        Command::new("cluster|delslotsrange", -4, CHANGING, Keys::NONE, |cx, args| drop_slots(cx, args, 2), "Leaves ranges of this node's slots without an owner."),
        Command::new("cluster|failover", -2, CHANGING, Keys::NONE, failover, "Makes this replica the primary of its shard."),
        Command::new("cluster|forget", 3, CHANGING, Keys::NONE, forget, "Removes a node from the cluster."),
        Command::new("cluster|getkeysinslot", 4, &[Stale], Keys::NONE, list_keys, "Lists some of this node's keys in a slot."),
        Command::new("cluster|info", 2, &[Stale], Keys::NONE, describe::info, "Reports the state of the cluster."),
        Command::new("cluster|keyslot", 3, &[Stale], Keys::NONE, key_slot, "Returns the slot of a key."),
        Command::new("cluster|link", 7, &[Admin, Stale, NoScript, NoMulti, AllowBusy], Keys::NONE, link::accept, "Opens a link from another node."),
        Command::new("cluster|meet", -4, CHANGING, Keys::NONE, meet, "Brings this node and another into one cluster."),
        Command::new("cluster|myid", 2, &[Stale], Keys::NONE, |cx, _| cx.reply(node_of(cx)?.id.to_string()), "Returns this node's id."),
        Command::new("cluster|myshardid", 2, &[Stale], Keys::NONE, describe::shard_id, "Returns the id of this node's shard."),
        Command::new("cluster|nodes", 2, &[Stale], Keys::NONE, describe::nodes, "Lists the nodes."),
        Command::new("cluster|replicas", 3, &[Admin, Stale], Keys::NONE, describe::replicas, "Lists a primary's replicas."),
        Command::new("cluster|replicate", 3, CHANGING, Keys::NONE, replicate, "Makes this node a replica of a primary."),
        Command::new("cluster|reset", -2, CHANGING, Keys::NONE, reset, "Makes this node a new cluster of one, with a new id."),
        Command::new("cluster|saveconfig", 2, &[Admin, Stale], Keys::NONE, accept, "Does nothing, because every change is saved."),
        Command::new("cluster|set-config-epoch", 3, &[Admin, Stale], Keys::NONE, accept, "Does nothing, because the cluster numbers its epochs."),
        Command::new("cluster|setslot", -4, CHANGING, Keys::NONE, set_slot, "Begins, finishes or cancels the move of a slot."),
        Command::new("cluster|shards", 2, &[Stale], Keys::NONE, describe::shards, "Lists the shards, with their slots and nodes."),
        Command::new("cluster|slaves", 3, &[Admin, Stale], Keys::NONE, describe::replicas, "The old name of REPLICAS."),
        Command::new("cluster|slots", 2, &[Stale], Keys::NONE, describe::slots, "Lists the ranges of slots, with their nodes."),
    ]),
    Command::new("migrate", -6, CHANGING, Keys::NONE, migrate, "Moves the whole slot of some keys, after CLUSTER SETSLOT MIGRATING."),
    Command::new("readonly", 1, &[Stale], Keys::NONE, |cx, _| read_from_replicas(cx, true), "Lets this connection read from a replica."),
    Command::new("readwrite", 1, &[Stale], Keys::NONE, |cx, _| read_from_replicas(cx, false), "Undoes READONLY."),
]};

pub(super) fn node_of(cx: &Context) -> Outcome<Arc<Node>> {
    Ok(Cluster::of(cx.server)?.node()?)
}

/// Replies when `change` has ended. It runs to its end even if the client goes away.
fn carry_out(cx: &mut Context, change: impl Future<Output = Result> + Send + 'static) -> Outcome {
    let task = tokio::spawn(change);
    cx.defer(None, Box::pin(async { task.await? }), |out: &mut Reply, ()| out.ok());
    Ok(())
}

pub(super) fn parse_node(args: &mut Args) -> Outcome<Id> {
    let text = args.bytes()?;
    Id::parse(text).ok_or_else(|| Failure::new(format!("Unknown node {}", Failure::excerpt(text))))
}

fn parse_slot(args: &mut Args) -> Outcome<Slot> {
    args.integer_or(0..=i64::from(slot::COUNT - 1), "Invalid or out of range slot")
}

/// Slots given one by one, or with `words` 2 as first and last.
fn parse_slots(cx: &Context, mut args: Args, words: usize) -> Outcome<Vec<Range<Slot>>> {
    if !args.len().is_multiple_of(words) {
        return Err(Failure::arity(cx.command));
    }
    let mut slots = RangeSet::new();
    while !args.is_empty() {
        let first = parse_slot(&mut args)?;
        let last = if words == 2 { parse_slot(&mut args)? } else { first };
        if first > last {
            let message =
                format!("start slot number {first} is greater than end slot number {last}");
            return Err(Failure::new(message));
        }
        if let Some(twice) = slots.overlapping(first..last + 1).next() {
            let slot = first.max(twice.start);
            return Err(Failure::new(format!("Slot {slot} specified multiple times")));
        }
        slots.insert(first..last + 1);
    }
    Ok(slots.into_iter().collect())
}

fn accept(cx: &mut Context, _: Args) -> Outcome {
    Cluster::of(cx.server)?;
    cx.reply(())
}

fn read_from_replicas(cx: &mut Context, is_allowed: bool) -> Outcome {
    Cluster::of(cx.server)?;
    cx.session.routing.reads_from_replicas = is_allowed;
    cx.reply(())
}

fn key_slot(cx: &mut Context, mut args: Args) -> Outcome {
    Cluster::of(cx.server)?;
    cx.reply(u32::from(slot::of(args.bytes()?)))
}

fn count_keys(cx: &mut Context, mut args: Args) -> Outcome {
    Cluster::of(cx.server)?;
    cx.reply(cx.store.count_in_slot(parse_slot(&mut args)?)?)
}

fn list_keys(cx: &mut Context, mut args: Args) -> Outcome {
    Cluster::of(cx.server)?;
    let slot = parse_slot(&mut args)?;
    let limit = args.integer_or(0..=i64::MAX, "Invalid slot or number of keys")?;
    cx.reply(cx.store.keys_in_slot(slot, limit)?)
}

fn add_slots(cx: &mut Context, args: Args, words: usize) -> Outcome {
    let (node, slots) = (node_of(cx)?, parse_slots(cx, args, words)?);
    let topology = node.topology();
    if let Some(slot) =
        slots.iter().cloned().flatten().find(|&it| topology.owner(it) == Some(node.id))
    {
        return Err(Failure::new(format!("Slot {slot} is already busy")));
    }
    carry_out(cx, async move {
        let _staying = node.stay().await?;
        node.propose(Change::AddSlots { node: node.id, slots }).await
    })
}

fn drop_slots(cx: &mut Context, args: Args, words: usize) -> Outcome {
    let (node, slots) = (node_of(cx)?, parse_slots(cx, args, words)?);
    let topology = node.topology();
    for slot in slots.iter().cloned().flatten() {
        match topology.owner(slot) {
            Some(owner) if owner == node.id => {}
            Some(_) => {
                return Err(Failure::new(format!("Slot {slot} can be deleted only on its owner")));
            }
            None => return Err(Failure::new(format!("Slot {slot} is already unassigned"))),
        }
    }
    carry_out(cx, async move {
        let _staying = node.stay().await?;
        node.while_paused(|term| node.propose(Change::DropSlots { term, slots })).await
    })
}

fn set_slot(cx: &mut Context, mut args: Args) -> Outcome {
    let (node, slot) = (node_of(cx)?, parse_slot(&mut args)?);
    let topology = node.topology();
    if !topology.member(node.id)?.is_primary() {
        return Err(Failure::new("Please use SETSLOT only with masters."));
    }
    match (args.option().as_deref(), args.len()) {
        (Some(b"stable"), 0) => match topology.moves.get(&slot).map(|moving| moving.number) {
            Some(number) => {
                carry_out(
                    cx,
                    async move { node.propose(Change::CancelMove { slot, number }).await },
                )
            }
            None => cx.reply(()),
        },
        // The source's MIGRATING marks the move on both nodes.
        (Some(b"importing"), 1) if topology.owner(slot) == Some(node.id) => {
            Err(Failure::new(format!("I'm already the owner of hash slot {slot}")))
        }
        (Some(b"importing"), 1) => cx.reply(topology.member(parse_node(&mut args)?).map(drop)?),
        (Some(b"migrating"), 1) => {
            let change = Change::BeginMove { slot, from: node.id, to: parse_node(&mut args)? };
            carry_out(cx, async move { node.propose(change).await })
        }
        (Some(b"node"), 1) => carry_out(cx, node.move_slot(slot, parse_node(&mut args)?)),
        _ => Err(Failure::new(
            "Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP",
        )),
    }
}

/// `MIGRATE host port key db timeout [option ...]`. The target is the one that SETSLOT named.
fn migrate(cx: &mut Context, mut args: Args) -> Outcome {
    let (node, [_, _, mut key, _, _]) = (node_of(cx)?, args.fixed()?);
    while let Some(option) = args.option() {
        match &*option {
            b"replace" => {}
            b"auth" => _ = args.fixed::<1>()?,
            b"auth2" => _ = args.fixed::<2>()?,
            b"keys" if key.is_empty() => {
                key = args.bytes()?;
                if args.any(|other| slot::of(other) != slot::of(key)) {
                    return Err(routing::cross_slot());
                }
            }
            b"copy" => return Err(Failure::new("MIGRATE moves whole slots, and cannot COPY")),
            _ => return Err(Failure::syntax()),
        }
    }
    let slot = slot::of(key);
    match node.topology().moves.get(&slot).filter(|moving| moving.from == node.id) {
        Some(moving) => carry_out(cx, Arc::clone(&node).move_slot(slot, moving.to)),
        None => Err(Failure::new(format!("slot {slot} is not MIGRATING from this node"))),
    }
}

/// A third argument, Redis's bus port, is accepted and not needed.
fn meet(cx: &mut Context, mut args: Args) -> Outcome {
    let (node, [host, port]) = (node_of(cx)?, args.fixed()?);
    if args.len() > 1 {
        return Err(Failure::bad_subcommand(cx.command));
    }
    match (Address::parse_host(host), number::parse_i64(port).map(u16::try_from)) {
        (Some(host), Some(Ok(port @ 1..))) => carry_out(cx, node.meet(Address { host, port })),
        _ => {
            let (host, port) = (Failure::excerpt(host), Failure::excerpt(port));
            Err(Failure::new(format!("Invalid node address specified: {host}:{port}")))
        }
    }
}

fn replicate(cx: &mut Context, mut args: Args) -> Outcome {
    let (node, primary) = (node_of(cx)?, parse_node(&mut args)?);
    let has_own_keys = node.topology().member(node.id)?.is_primary() && cx.store.dbsize()? > 0;
    carry_out(cx, async move {
        if has_own_keys {
            return refuse("To set a master the node must be empty and without assigned slots.");
        }
        node.propose(Change::Replicate { node: node.id, primary }).await
    })
}

fn forget(cx: &mut Context, mut args: Args) -> Outcome {
    carry_out(cx, node_of(cx)?.forget(parse_node(&mut args)?))
}

fn reset(cx: &mut Context, mut args: Args) -> Outcome {
    _ = args.keyword("soft") || args.keyword("hard");
    args.finish()?;
    carry_out(cx, node_of(cx)?.reset())
}

fn failover(cx: &mut Context, mut args: Args) -> Outcome {
    let node = node_of(cx)?;
    if args.keyword("takeover") {
        return Err(Failure::new(
            "TAKEOVER could make two primaries, and is not supported; try FORCE",
        ));
    }
    let is_forced = args.keyword("force");
    args.finish()?;
    carry_out(cx, node.take_over(is_forced))
}
