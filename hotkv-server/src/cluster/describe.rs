//! The commands that show the topology, in Redis's layouts.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hotkv_core::slot::Slot;

use super::commands::{node_of, parse_node};
use super::id::Id;
use super::link::host_of;
use super::node::Node;
use super::topology::{Member, Role, Topology};
use crate::dispatch::{Context, Failure, Outcome};
use crate::resp::Args;

/// The node, and its topology with itself in it, which a node that is joining has yet to be sent.
fn view(cx: &Context) -> Outcome<(Arc<Node>, Topology)> {
    let node = node_of(cx)?;
    let mut topology = Topology::clone(&node.topology());
    let own = topology.members.entry(node.id).or_insert_with(|| Member {
        card: node.card(),
        shard: node.id,
        role: Role::Primary { run: node.run },
        epoch: 0,
        is_failed: false,
    });
    if own.card.address.host.is_empty() {
        own.card.address.host = host_of(&cx.session.client.endpoints.local);
    }
    Ok((node, topology))
}

/// Redis shows a replica with its primary's epoch.
fn config_epoch(topology: &Topology, member: &Member) -> u64 {
    member.primary().and_then(|id| topology.members.get(&id)).unwrap_or(member).epoch
}

pub(super) fn info(cx: &mut Context, _: Args) -> Outcome {
    let (node, topology) = view(cx)?;
    let cluster = node.cluster();
    let is_down = cluster.routes.borrow().is_down || !cluster.lease.is_valid();
    let (ok, failed) = (topology.count_slots(false), topology.count_slots(true));
    let size = topology.members.keys().filter(|id| topology.has_slots(**id)).count();
    let voters: Vec<_> = topology.roster.all_voters().iter().map(Id::to_string).collect();
    let leader = node.consensus.leader().map(|id| id.to_string()).unwrap_or_default();
    let fields: [(&str, &dyn std::fmt::Display); _] = [
        ("state", &if is_down { "fail" } else { "ok" }),
        ("slots_assigned", &(ok + failed)),
        ("slots_ok", &ok),
        ("slots_pfail", &0),
        ("slots_fail", &failed),
        ("known_nodes", &topology.members.len()),
        ("size", &size),
        ("current_epoch", &topology.epoch),
        ("my_epoch", &config_epoch(&topology, &topology.members[&node.id])),
        ("stats_messages_sent", &cluster.traffic.messages_sent.load(Relaxed)),
        ("stats_messages_received", &cluster.traffic.messages_received.load(Relaxed)),
        ("stats_bytes_sent", &cluster.traffic.bytes_sent.load(Relaxed)),
        ("raft_leader", &leader),
        ("raft_voters", &voters.join(",")),
        ("raft_applied", &topology.version),
    ];
    cx.out.text(&fields.map(|(name, value)| format!("cluster_{name}:{value}\r\n")).concat());
    Ok(())
}

pub(super) fn nodes(cx: &mut Context, _: Args) -> Outcome {
    let (node, topology) = view(cx)?;
    let lines = topology.members.keys().map(|&id| line(&topology, id, node.id) + "\n");
    cx.out.text(&lines.collect::<String>());
    Ok(())
}

pub(super) fn replicas(cx: &mut Context, mut args: Args) -> Outcome {
    let (primary, (node, topology)) = (parse_node(&mut args)?, view(cx)?);
    if !topology.member(primary)?.is_primary() {
        return Err(Failure::new("The specified node is not a master"));
    }
    cx.reply(Vec::from_iter(topology.replicas_of(primary).map(|it| line(&topology, it.0, node.id))))
}

/// Links use the clients' port, so that is given as the bus's too.
fn line(topology: &Topology, id: Id, own: Id) -> String {
    let member = &topology.members[&id];
    let (host, port) = (&member.card.address.host, member.card.address.port);
    let myself = if id == own { "myself," } else { "" };
    let (role, primary) =
        member.primary().map_or(("master", "-".into()), |it| ("slave", it.to_string()));
    let (fail, link) =
        if member.is_failed && id != own { (",fail", "disconnected") } else { ("", "connected") };
    let epoch = config_epoch(topology, member);
    let mut line =
        format!("{id} {host}:{port}@{port} {myself}{role}{fail} {primary} 0 0 {epoch} {link}");
    for Range { start, end } in topology.slots_of(id) {
        let _ = if start + 1 == end {
            write!(line, " {start}")
        } else {
            write!(line, " {start}-{}", end - 1)
        };
    }
    for (slot, moving) in topology.moves.iter().filter(|_| id == own) {
        if moving.from == own {
            let _ = write!(line, " [{slot}->-{}]", moving.to);
        } else if moving.to == own {
            let _ = write!(line, " [{slot}-<-{}]", moving.from);
        }
    }
    line
}

fn put_range(cx: &mut Context, slots: &Range<Slot>) {
    cx.out.unsigned(slots.start.into());
    cx.out.unsigned((slots.end - 1).into());
}

pub(super) fn slots(cx: &mut Context, _: Args) -> Outcome {
    let (_, topology) = view(cx)?;
    cx.out.array(topology.owners.len());
    for (slots, &owner) in topology.owners.iter() {
        let replicas = topology.replicas_of(owner).filter(|(_, replica)| !replica.is_failed);
        let servers: Vec<_> =
            [(owner, topology.member(owner)?)].into_iter().chain(replicas).collect();
        cx.out.array(2 + servers.len());
        put_range(cx, slots);
        for (id, member) in servers {
            cx.out.array(4);
            cx.out.put(&member.card.address.host);
            cx.out.unsigned(member.card.address.port.into());
            cx.out.put(id.to_string());
            cx.out.map(0);
        }
    }
    Ok(())
}

pub(super) fn shards(cx: &mut Context, _: Args) -> Outcome {
    let (node, topology) = view(cx)?;
    let primaries: Vec<_> = topology.members.iter().filter(|(_, it)| it.is_primary()).collect();
    let port_name = if cx.session.config.links_use_tls() { "tls-port" } else { "port" };
    cx.out.array(primaries.len());
    for (&primary, member) in primaries {
        let ranges: Vec<_> = topology.slots_of(primary).collect();
        let members: Vec<_> =
            [(primary, member)].into_iter().chain(topology.replicas_of(primary)).collect();
        cx.out.map(2);
        cx.out.put("slots");
        cx.out.array(2 * ranges.len());
        ranges.iter().for_each(|slots| put_range(cx, slots));
        cx.out.put("nodes");
        cx.out.array(members.len());
        for (id, member) in members {
            cx.out.map(7);
            cx.out.field("id", id.to_string());
            cx.out.field(port_name, u32::from(member.card.address.port));
            cx.out.field("ip", &member.card.address.host);
            cx.out.field("endpoint", &member.card.address.host);
            cx.out.field("role", if member.is_primary() { "master" } else { "replica" });
            cx.out.field("replication-offset", if id == node.id { cx.store.offset() } else { 0 });
            cx.out.field("health", if member.is_failed { "fail" } else { "online" });
        }
    }
    Ok(())
}

pub(super) fn shard_id(cx: &mut Context, _: Args) -> Outcome {
    let (node, topology) = view(cx)?;
    cx.reply(topology.members[&node.id].shard.to_string())
}
