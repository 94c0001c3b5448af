//! The metrics. They are gathered for each scrape from the figures behind INFO.

mod page;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hotkv_core::{AnyStore, KeyStats};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::registry::Registry;

use self::page::Page;
use self::page::Sample::{self, Counter, Gauge, Seconds};
use super::health;
use crate::dispatch::TABLE;
use crate::server::Shared;
use crate::stats::CommandCounters;
use crate::{VERSION, memory};

/// It takes the engine's locks, and so can block.
pub(super) fn render(server: &Arc<Shared>) -> String {
    let (mut registry, mut text) = (Registry::with_prefix("hotkv"), String::new());
    registry.register_collector(Box::new(Scrape(Arc::clone(server))));
    prometheus_text::encode(&mut text, &registry).expect("a String takes any text");
    text
}

struct Scrape(Arc<Shared>);

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (page, server) = (&mut Page(encoder), &self.0);
        let handle = server.db.unsynced();
        let store = &handle.as_any();
        clients(page, server)?;
        log(page, store)?;
        replication(page, server, store)?;
        // The script has the engine, and the other metrics are the more wanted for it.
        if !health::is_held_by_script(server) {
            engine(page, store)?;
            keys(page, server)?;
            memory(page, server, store)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Scrape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Scrape")
    }
}

#[rustfmt::skip]
fn clients(page: &mut Page, server: &Shared) -> fmt::Result {
    let (mut total, clients) = (server.stats.total(), &server.clients);
    page.family("build_info", "The version of hotkv.", [([("version", VERSION)], Gauge(1))])?;
    page.plain([
        ("uptime_seconds", Gauge(server.started_at.elapsed().as_secs()), "Time since the server started."),
        ("clients", Sample::size(clients.count()), "Open connections."),
        ("blocked_clients", Sample::size(clients.blocked.load(Relaxed)), "Clients whose command has yet to finish."),
        ("connections", Counter(total.connections), "Connections accepted."),
        ("rejected_connections", Counter(total.rejected_connections), "Connections refused for maxclients, protected mode or a failed TLS handshake."),
        ("dropped_connections", Counter(total.input_limit_disconnections + total.output_limit_disconnections), "Connections closed for passing a buffer limit."),
        ("received_bytes", Counter(total.bytes_in), "Bytes of requests."),
        ("sent_bytes", Counter(total.bytes_out), "Bytes of replies."),
        ("slow_commands", Counter(server.slow_log.total()), "Commands that entered the slow log."),
        ("script_busy", Sample::flag(health::is_held_by_script(server)), "1 while a script has run past busy-reply-threshold."),
    ])?;

    let used = TABLE.flattened().map(|command| (command.name, *total.of(command)));
    let used: Vec<_> = used.filter(|(_, it)| it.calls + it.rejected > 0).collect();
    let by_command = |sample: fn(&CommandCounters) -> Sample| {
        used.iter().map(move |(name, counters)| ([("command", *name)], sample(counters)))
    };
    page.family("commands", "Commands run.", by_command(|it| Counter(it.calls)))?;
    page.family("command_seconds", "Time spent running commands. Those of a pipelined batch share its time equally.", by_command(|it| Seconds(it.nanos as f64 / 1e9)))?;
    page.family("command_errors", "Commands that were refused or failed.", by_command(|it| Counter(it.rejected + it.failed)))?;
    let errors = total.errors_by_code.iter().map(|(code, count)| ([("code", code)], Counter(*count)));
    page.family("errors", "Error replies.", errors)
}

#[rustfmt::skip]
fn log(page: &mut Page, store: &AnyStore) -> fmt::Result {
    let Some(log) = store.log_status() else { return Ok(()) };
    page.plain([
        ("disk_bytes", Gauge(log.disk_bytes), "The size of the data folder."),
        ("unsynced_bytes", Gauge(log.unsynced_bytes), "Bytes of records that have yet to be synced."),
        ("compactions", Counter(log.compactions), "Compactions that succeeded."),
        ("compaction_failed", Sample::flag(log.compaction_error.is_some()), "1 if the last compaction failed."),
        ("log_failed", Sample::flag(log.failure.is_some()), "1 if the log has failed, so that writes are refused."),
    ])
}

#[rustfmt::skip]
fn replication(page: &mut Page, server: &Shared, store: &AnyStore) -> fmt::Result {
    let replication = &server.replication;
    let silences = replication.replicas().into_iter().map(|replica| replica.status().lag);
    let silence = silences.chain(replication.primary().map(|primary| primary.status().silence)).max();
    page.plain([
        ("is_replica", Sample::flag(store.is_replica()), "1 on a replica."),
        ("primary_link_down", Sample::flag(replication.is_stale(store)), "1 on a replica that is not following its primary."),
        ("replication_offset_bytes", Gauge(store.offset()), "How far this server is in the stream of records."),
        ("replication_silence_seconds", Gauge(silence.unwrap_or(0)), "The longest that the other end of a link has been silent."),
        ("full_syncs", Counter(replication.full_syncs.load(Relaxed)), "Full copies sent to replicas."),
    ])
}

#[rustfmt::skip]
fn engine(page: &mut Page, store: &AnyStore) -> fmt::Result {
    let Ok(stats) = store.stats() else { return Ok(()) };
    page.plain([
        ("waiters", Sample::size(stats.waiters), "Waits that are in line."),
        ("waited_keys", Sample::size(stats.waited_keys), "Keys that have waiters."),
        ("timed_out_waits", Counter(stats.timed_out_waits), "Waits that stood in line until their time was up."),
        ("dropped_pops", Counter(stats.dropped_pops), "Cancelled pops that could not be put back."),
        ("expired_keys", Counter(stats.expired_keys), "Keys that expired."),
        ("replicas", Sample::size(stats.replicas), "Replicas that are attached."),
        ("replication_lag_bytes", Gauge(stats.replication_lag), "Bytes of records that the slowest replica has yet to confirm."),
    ])?;
    page.histogram("wait_seconds", "Time in line, of the waits that joined one and were served.", &stats.wait_times)?;
    page.histogram("sync_seconds", "The time that each sync of the log took.", &stats.sync_times)?;
    let sizes = stats.databases.iter().enumerate().filter(|(index, it)| *index == 0 || it.keys > 0);
    page.family("keys", "Keys.", sizes.map(|(index, it)| ([("db", index)], Sample::size(it.keys))))
}

/// The keys of `metrics-keys`: in database 0, and in any other that has some use for them.
fn keys(page: &mut Page, server: &Shared) -> fmt::Result {
    let (config, mut found) = (server.current_config(), Vec::new());
    for (index, db) in (0..).map_while(|index| Some((index, server.db.select(index).ok()?))) {
        let store = db.unsynced();
        for key in &config.metrics_keys {
            let stats = store.key_stats(key).unwrap_or_default();
            if index == 0 || stats != KeyStats::default() {
                found.push((([("db", index)], [("key", key)]), stats));
            }
        }
    }
    let depths = found.iter().map(|(labels, stats)| (*labels, Sample::size(stats.depth)));
    page.family("key_depth", "The length of a key named in metrics-keys.", depths)?;
    let waiters = found.iter().map(|(labels, stats)| (*labels, Sample::size(stats.waiters)));
    page.family("key_waiters", "Waits in line for a key named in metrics-keys.", waiters)
}

#[rustfmt::skip]
fn memory(page: &mut Page, server: &Arc<Shared>, store: &AnyStore) -> fmt::Result {
    page.plain([
        ("memory_used_bytes", Sample::size(memory::usage(server, store).used), "The memory that counts towards maxmemory."),
        ("memory_limit_bytes", Sample::size(server.current_config().maxmemory), "The setting maxmemory, or 0."),
        ("memory_resident_bytes", Sample::size(memory::resident()), "The resident size of the process."),
    ])
}
