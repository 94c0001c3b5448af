//! INFO: figures about the server, in sections of `name:value` lines.

use std::fmt::{Display, Write as _};
use std::sync::atomic::Ordering;

use super::prelude::*;
use crate::dispatch::TABLE;
use crate::memory::{self, Usage};
use crate::pubsub::Topic;
use crate::{REDIS_VERSION, VERSION, unix_time};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "server", commands: &[
    Command::new("info", -1, &[Stale], Keys::NONE, info, "Returns figures about the server."),
]};

type Section = fn(&Context, &mut Report);

/// Each section's title, and whether a plain INFO shows it.
const SECTIONS: &[(&str, bool, Section)] = &[
    ("Server", true, server),
    ("Clients", true, clients),
    ("Memory", true, memory),
    ("Persistence", true, super::persistence::info),
    ("Stats", true, stats),
    ("Replication", true, super::replication::report),
    ("Commandstats", false, commandstats),
    ("Errorstats", true, errorstats),
    ("Cluster", true, cluster),
    ("Keyspace", true, keyspace),
];

/// The text of the reply.
#[derive(Default)]
pub(super) struct Report(String);

impl Report {
    pub(super) fn field(&mut self, name: &str, value: impl Display) {
        let value = value.to_string().replace(['\r', '\n'], " ");
        let _ = write!(self.0, "{name}:{value}\r\n");
    }

    /// A size, both exact and rounded for people.
    fn bytes(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        let rounded = match bytes.checked_ilog(1024).unwrap_or(0).min(4) {
            0 => format!("{bytes}B"),
            power => {
                let unit = ['K', 'M', 'G', 'T'][power as usize - 1];
                format!("{:.2}{unit}", bytes as f64 / 1024_f64.powi(power as i32))
            }
        };
        self.field(&format!("{name}_human"), rounded);
    }
}

fn info(cx: &mut Context, args: Args) -> Outcome {
    cx.session.tally.report(&cx.server.stats);
    let asks_for = |name: &str| args.clone().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let wants_all = asks_for("all") || asks_for("everything");
    let wants_default = args.is_empty() || asks_for("default");
    let mut report = Report::default();
    for &(title, is_default, section) in SECTIONS {
        if wants_all || (wants_default && is_default) || asks_for(title) {
            let gap = if report.0.is_empty() { "" } else { "\r\n" };
            let _ = write!(report.0, "{gap}# {title}\r\n");
            section(cx, &mut report);
        }
    }
    cx.out.text(&report.0);
    Ok(())
}

fn server(cx: &Context, report: &mut Report) {
    let config = &cx.session.config;
    let uptime = cx.server.started_at.elapsed().as_secs();
    report.field("redis_version", REDIS_VERSION);
    report.field("hotkv_version", VERSION);
    report.field("redis_mode", cx.session.config.mode());
    report.field("os", format_args!("{} {}", std::env::consts::OS, std::env::consts::ARCH));
    report.field("arch_bits", usize::BITS);
    report.field("process_id", std::process::id());
    report.field("run_id", &cx.server.run_id);
    report.field("tcp_port", if config.port == 0 { config.tls_port } else { config.port });
    report.field("server_time_usec", unix_time().as_micros());
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / (24 * 60 * 60));
    report.field("config_file", config.file.clone().unwrap_or_default().display());
    report.field("io_threads", config.worker_threads());
}

fn clients(cx: &Context, report: &mut Report) {
    report.field("connected_clients", cx.server.clients.count());
    report.field("maxclients", cx.session.config.maxclients);
    report.field("blocked_clients", cx.server.clients.blocked.load(Ordering::Relaxed));
    if let Ok(engine) = cx.store.stats() {
        report.field("total_blocking_keys", engine.waited_keys);
        report.field("total_blocking_keys_on_nokey", engine.group_waited_keys);
    }
}

fn memory(cx: &Context, report: &mut Report) {
    let Usage { used, peak } = memory::usage(cx.server, &cx.store);
    report.bytes("used_memory", used);
    report.bytes("used_memory_rss", memory::resident());
    report.bytes("used_memory_peak", peak);
    report.bytes("maxmemory", cx.session.config.maxmemory);
    report.field("maxmemory_policy", "noeviction");
    #[cfg(feature = "scripting")]
    {
        report.bytes("used_memory_lua", cx.server.scripting.heap_bytes());
        report.field("number_of_cached_scripts", cx.server.scripting.cached_scripts());
    }
}

fn stats(cx: &Context, report: &mut Report) {
    let total = cx.server.stats.total();
    let calls: u64 = total.commands.iter().map(|command| command.calls).sum();
    report.field("total_connections_received", total.connections);
    report.field("total_commands_processed", calls);
    report.field("total_net_input_bytes", total.bytes_in);
    report.field("total_net_output_bytes", total.bytes_out);
    report.field("rejected_connections", total.rejected_connections);
    if let Ok(engine) = cx.store.stats() {
        report.field("expired_keys", engine.expired_keys);
        report.field("dropped_pops", engine.dropped_pops);
    }
    report.field("evicted_keys", 0);
    report.field("sync_full", cx.server.replication.full_syncs.load(Ordering::Relaxed));
    report.field("sync_partial_ok", cx.server.replication.partial_syncs.load(Ordering::Relaxed));
    for (name, topic) in [
        ("pubsub_channels", Topic::Channel),
        ("pubsub_patterns", Topic::Pattern),
        ("pubsubshard_channels", Topic::ShardChannel),
    ] {
        report.field(name, cx.server.pubsub.lock().names(topic).len());
    }
    report.field("total_error_replies", total.errors);
    report.field("client_query_buffer_limit_disconnections", total.input_limit_disconnections);
    report.field("client_output_buffer_limit_disconnections", total.output_limit_disconnections);
}

fn commandstats(cx: &Context, report: &mut Report) {
    let mut total = cx.server.stats.total();
    for command in TABLE.flattened() {
        let counters = *total.of(command);
        let (calls, rejected, failed) = (counters.calls, counters.rejected, counters.failed);
        if calls + rejected + failed > 0 {
            let micros = counters.nanos as f64 / 1000.0;
            let each = micros / calls.max(1) as f64;
            report.field(
                &format!("cmdstat_{}", command.name),
                format_args!(
                    "calls={calls},usec={micros:.0},usec_per_call={each:.2},\
                     rejected_calls={rejected},failed_calls={failed}"
                ),
            );
        }
    }
}

fn errorstats(cx: &Context, report: &mut Report) {
    for (code, count) in cx.server.stats.total().errors_by_code {
        let code = code.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        report.field(&format!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn cluster(cx: &Context, report: &mut Report) {
    report.field("cluster_enabled", u8::from(cx.session.config.cluster_enabled));
}

fn keyspace(cx: &Context, report: &mut Report) {
    let databases = cx.store.stats().map(|stats| stats.databases).unwrap_or_default();
    for (index, database) in databases.iter().enumerate().filter(|(_, found)| found.keys > 0) {
        let (keys, expiring) = (database.keys, database.expiring_keys);
        report.field(&format!("db{index}"), format_args!("keys={keys},expires={expiring}"));
    }
}
