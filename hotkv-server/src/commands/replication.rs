//! Choosing and describing a server's role.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hotkv_core::Error;

use super::info::Report;
use super::prelude::*;
use crate::outgoing::Address;
use crate::replication::failover::{self, Plan, Stage};
use crate::replication::{self, LinkState, Primary, handshake};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "server", commands: &[
    Command::new("failover", -1, &[Admin, NoScript, Stale], Keys::NONE, failover, "Hands the primary's role to a replica, losing no write."),
    Command::container("hotsync", "Is for hotkv servers to send to each other.", &[
        Command::new("hotsync|follow", -3, &[Admin, NoScript, Stale, NoMulti], Keys::NONE, handshake::follow, "Turns the connection into a replica's link."),
        Command::new("hotsync|takeover", -3, &[Admin, NoScript, Stale, NoMulti], Keys::NONE, handshake::take_over, "Promotes a replica at the end of its primary's FAILOVER."),
    ]),
    Command::new("replicaof", 3, &[Admin, NoScript, Stale], Keys::NONE, replicaof, "Makes this server a replica of another, or a primary."),
    Command::new("role", 1, &[NoScript, Stale], Keys::NONE, role, "Returns this server's role and how far it has come."),
    Command::new("slaveof", 3, &[Admin, NoScript, Stale], Keys::NONE, replicaof, "An older name of REPLICAOF."),
]};

fn replicaof(cx: &mut Context, mut args: Args) -> Outcome {
    if cx.server.replication.failover.is_running() {
        return Err(Failure::new("REPLICAOF not allowed while failing over."));
    }
    let mut no_one = args.clone();
    if no_one.keyword("no") && no_one.keyword("one") {
        replication::promote(cx.server, &cx.store)?;
        return cx.reply(());
    }
    let address = parse_address(&mut args)?;
    let is_following =
        |it: &Primary| it.address == address && it.status().link != LinkState::Connecting;
    if cx.server.replication.primary().is_some_and(|primary| is_following(&primary)) {
        cx.out.status("OK Already connected to specified master");
        return Ok(());
    }
    replication::follow(cx.server, &cx.store, address, &Error::Demoted)?;
    cx.reply(())
}

fn parse_address(args: &mut Args) -> Outcome<Address> {
    let host =
        Address::parse_host(args.bytes()?).ok_or_else(|| Failure::new("Invalid master host"))?;
    Ok(Address { host, port: args.integer_or(0..=u16::MAX.into(), "Invalid master port")? })
}

fn failover(cx: &mut Context, mut args: Args) -> Outcome {
    if args.len() == 1 && args.keyword("abort") {
        return abort_failover(cx);
    }
    let plan = parse_plan(args)?;
    let replicas = cx.server.replication.replicas();
    let target =
        plan.target.as_ref().map(|target| replicas.iter().find(|it| it.address == *target));
    let objection = match target {
        _ if cx.server.replication.failover.is_running() => "FAILOVER already in progress.",
        _ if cx.store.is_replica() => "FAILOVER is not valid when server is a replica.",
        _ if replicas.is_empty() => "FAILOVER requires connected replicas.",
        _ if plan.is_forced && (target.is_none() || plan.timeout.is_none()) => {
            "FAILOVER with force option requires both a timeout and target HOST and IP."
        }
        Some(None) => "FAILOVER target HOST and PORT is not a replica.",
        Some(Some(replica)) if replica.status().progress.is_none() => {
            "FAILOVER target replica is not online."
        }
        _ => match failover::start(cx.server, plan) {
            true => return cx.reply(()),
            false => "FAILOVER already in progress.",
        },
    };
    Err(Failure::new(objection))
}

fn parse_plan(mut args: Args) -> Outcome<Plan> {
    let mut plan = Plan::default();
    while let Some(option) = args.option() {
        match &*option {
            b"to" if plan.target.is_none() => plan.target = Some(parse_address(&mut args)?),
            b"force" if !plan.is_forced => plan.is_forced = true,
            b"timeout" if plan.timeout.is_none() => {
                let millis = u64::try_from(args.integer()?).ok().filter(|millis| *millis > 0);
                let too_short = || Failure::new("FAILOVER timeout must be greater than 0");
                plan.timeout = Some(Duration::from_millis(millis.ok_or_else(too_short)?));
            }
            _ => return Err(Failure::syntax()),
        }
    }
    Ok(plan)
}

fn abort_failover(cx: &mut Context) -> Outcome {
    let failover = &cx.server.replication.failover;
    if !failover.abort() {
        return Err(Failure::new("No failover in progress."));
    }
    if !cx.can_wait() {
        return cx.reply(());
    }
    let ended = failover.ended();
    let ended = async move {
        ended.await;
        Outcome::Ok(())
    };
    cx.defer(None, Box::pin(ended), Reply::put);
    Ok(())
}

/// A primary keeps its name until its FAILOVER has ended.
pub(super) fn role_name(cx: &Context, of_replica: &'static str) -> &'static str {
    let is_handing_over = cx.server.replication.failover.is_running();
    if cx.store.is_replica() && !is_handing_over { of_replica } else { "master" }
}

fn role(cx: &mut Context, _: Args) -> Outcome {
    let offset = cx.store.offset();
    if role_name(cx, "slave") == "master" {
        let replicas = cx.server.replication.replicas().into_iter().filter_map(|replica| {
            let (Address { host, port }, progress) = (&replica.address, replica.status().progress?);
            Some((host.clone(), port.to_string(), progress.applied.to_string()))
        });
        return cx.reply(("master", offset, replicas.collect::<Vec<_>>()));
    }
    let primary = cx.server.replication.primary();
    let (state, offset) = match primary.as_ref().map(|primary| primary.status().link) {
        None => ("none", -1),
        Some(LinkState::Connecting) => ("connect", -1),
        Some(LinkState::Copying) => ("sync", -1),
        Some(LinkState::Up) => ("connected", offset as i64),
    };
    cx.out.array(5);
    cx.out.put("slave");
    cx.out.put(primary.as_ref().map_or("", |primary| &primary.address.host));
    cx.out.put(primary.map_or(0, |primary| u32::from(primary.address.port)));
    cx.out.put(state);
    cx.reply(offset)
}

/// The section of INFO.
pub(super) fn report(cx: &Context, report: &mut Report) {
    let (replication, config) = (&cx.server.replication, &cx.session.config);
    let standing = cx.store.standing().unwrap_or_default();
    report.field("role", role_name(cx, "slave"));
    if let Some(primary) = replication.primary() {
        report_primary(&primary, report);
        report.field("slave_repl_offset", standing.offset);
        report.field("slave_priority", config.replica_priority);
        report.field("slave_read_only", 1);
        report.field("replica_announced", u8::from(config.replica_announced));
    }
    let replicas = replication.replicas();
    report.field("connected_slaves", replicas.len());
    if config.min_replicas > 0 {
        report.field("min_slaves_good_slaves", replication.good_replicas.load(Relaxed));
    }
    for (index, replica) in replicas.iter().enumerate() {
        let (Address { host, port }, status) = (&replica.address, replica.status());
        let (state, offset) = status.progress.map_or(("send_bulk", 0), |it| ("online", it.applied));
        report.field(
            &format!("slave{index}"),
            format_args!("ip={host},port={port},state={state},offset={offset},lag={}", status.lag),
        );
    }
    let stage = match replication.failover.stage() {
        Stage::None => "no-failover",
        Stage::WaitingForSync => "waiting-for-sync",
        Stage::HandingOver | Stage::Aborting => "failover-in-progress",
    };
    report.field("master_failover_state", stage);
    let id = standing.history.id().map(|id| format!("{id:040x}"));
    let (parent, next) =
        standing.history.parent().map_or((0, -1), |(id, end)| (id, end as i64 + 1));
    report.field("master_replid", id.as_ref().unwrap_or(&cx.server.run_id));
    report.field("master_replid2", format_args!("{parent:040x}"));
    report.field("master_repl_offset", standing.offset);
    report.field("second_repl_offset", next);
    report.field("repl_backlog_size", config.repl_backlog_size);
}

fn report_primary(primary: &Primary, report: &mut Report) {
    let status = primary.status();
    let is_up = status.link == LinkState::Up;
    report.field("master_host", &primary.address.host);
    report.field("master_port", primary.address.port);
    report.field("master_link_status", if is_up { "up" } else { "down" });
    report.field("master_last_io_seconds_ago", if is_up { status.silence as i64 } else { -1 });
    report.field("master_sync_in_progress", u8::from(status.link == LinkState::Copying));
    if !is_up {
        let seconds = status.lost_at.map_or(-1, |lost_at| lost_at.elapsed().as_secs() as i64);
        report.field("master_link_down_since_seconds", seconds);
    }
    if let Some(error) = status.error {
        report.field("master_link_error", error);
    }
}
