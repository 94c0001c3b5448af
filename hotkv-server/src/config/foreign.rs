//! Settings of Redis and Valkey that hotkv lacks. A file may have those that are harmless to lose.

use hotkv_core::glob;

/// Patterns of the settings that tune something which hotkv does not have, or does its own way.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    // The process
    "always-show-logo", "availability-zone", "crash-*", "daemonize", "disable-thp", "dynamic-hz",
    "extended-redis-compatibility", "hz", "ignore-warnings", "locale-collate", "oom-score-adj*",
    "pidfile", "proc-title-template", "set-proc-title", "shutdown-on-sig*", "supervised",
    "*[-_]cpulist",
    // Logs and measurements
    "acllog-max-len", "commandlog-*", "hide-user-data-from-log", "key-memory-histograms",
    "latency-*", "log-timestamp-format", "slowlog-entry-*", "syslog-*",
    // Connections
    "io-threads-do-reads", "lookahead", "max-new-*", "mptcp", "prefetch-batch-max-size", "rdma-*",
    "tls-auto-reload-interval",
    // Memory
    "active-defrag-*", "active-expire-effort", "activedefrag", "activerehashing", "array-*",
    "hash-seed", "hll-sparse-max-bytes", "jemalloc-bg-thread", "lazyfree-*", "lfu-*",
    "maxmemory-eviction-tenacity", "maxmemory-samples",
    // Files
    "aof-*", "no-appendfsync-on-rewrite", "rdb-*", "rdbchecksum", "rdbcompression",
    "sanitize-dump-payload", "stop-writes-on-bgsave-error",
    // Replication
    "dual-channel-replication-enabled", "import-mode", "propagation-error-behavior",
    "repl-disable-tcp-nodelay", "repl-diskless-*", "repl-mptcp", "replica-full-sync-buffer-limit",
    "replica-ignore-*", "replica-lazy-flush", "slave-ignore-maxmemory", "slave-lazy-flush",
    // A cluster's tuning
    "cluster-*", "slot-migration-*",
    // Features that are not here, and switches for them
    "acl-pubsub-default", "enable-debug-command", "enable-module-command",
    "enable-protected-configs", "notify-keyspace-events", "stream-idmp-*",
    "tracking-table-max-keys", "vset-*",
];

/// A setting that protects something, unless it has one of the `idle` values.
struct Guard {
    names: &'static [&'static str],
    idle: &'static [&'static str],
    reason: &'static str,
}

const NO_USERS: &str = "hotkv has no ACL users, only the password in requirepass and masterauth";

#[rustfmt::skip]
const GUARDS: &[Guard] = &[
    // CONFIG REWRITE in Redis adds one of these to every file.
    Guard { names: &["user"], idle: &["default on nopass ~* &* +@all", "default on nopass sanitize-payload ~* &* +@all"], reason: NO_USERS },
    Guard { names: &["aclfile"], idle: &[""], reason: NO_USERS },
    Guard { names: &["masteruser", "primaryuser"], idle: &["", "default"], reason: NO_USERS },
    Guard { names: &["tls-auth-clients-user"], idle: &["off"], reason: NO_USERS },
    Guard { names: &["rename-command"], idle: &[], reason: "every command keeps its name, and anyone with the password can run it" },
    Guard { names: &["loadmodule"], idle: &[], reason: "hotkv has no modules, and one may have been checking clients" },
    Guard { names: &["tls-ciphers"], idle: &[""], reason: "use tls-ciphersuites and tls-protocols" },
    Guard { names: &["tls-key-file-pass", "tls-client-key-file-pass"], idle: &[""], reason: "hotkv cannot read an encrypted key" },
    Guard { names: &["unixsocketgroup"], idle: &[""], reason: "the socket gets the group of the process" },
    Guard { names: &["bind-source-addr"], idle: &[""], reason: "outgoing connections may come from any address" },
    Guard { names: &["socket-mark-id"], idle: &["0"], reason: "a firewall would find no mark on the sockets" },
    Guard { names: &["maxmemory-clients"], idle: &["0"], reason: "use client-query-buffer-limit and client-output-buffer-limit" },
];

pub(super) enum Verdict {
    Ignore,
    /// The reason does not repeat the value, which may be a password.
    Refuse(&'static str),
    Unknown,
}

/// What to do with a setting that is not in hotkv's own table.
pub(super) fn judge(name: &str, value: &str) -> Verdict {
    let has = |words: &[&str], word| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    let matches = |pattern: &&str| glob::matches_ignore_case(pattern.as_bytes(), name.as_bytes());
    match GUARDS.iter().find(|guard| has(guard.names, name)) {
        Some(guard) if has(guard.idle, value) => Verdict::Ignore,
        Some(guard) => Verdict::Refuse(guard.reason),
        None if IGNORED.iter().any(matches) => Verdict::Ignore,
        None => Verdict::Unknown,
    }
}
