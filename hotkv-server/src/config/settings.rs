//! The one table of settings, behind the flags, the file, CONFIG and the manual.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hotkv_core::SyncMode;
use tracing::level_filters::LevelFilter;

use super::syntax::*;
use crate::outgoing::Address;
use crate::tls::Tls;

const MB: usize = 1024 * 1024;

/// When a setting can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// At start-up only. Every path is of this kind, so that no client can choose one.
    Startup,
    /// At start-up and through CONFIG SET.
    Live,
    /// Accepted anywhere and reported back for the sake of Redis's tools, with no effect.
    Inert,
}

/// One row of the table.
pub(crate) struct Setting {
    /// Its name, then any older names.
    pub(crate) names: &'static [&'static str],
    pub(crate) scope: Scope,
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) help: &'static str,
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) placeholder: &'static str,
    pub(crate) is_list: bool,
    pub(crate) get: fn(&Config) -> String,
    pub(crate) set: fn(&mut Config, &str) -> Result<(), String>,
}

impl Setting {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        SETTINGS.iter().find(|row| row.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    pub(crate) fn name(&self) -> &'static str {
        self.names[0]
    }
}

const fn describe<T, S: Syntax<T>>(_: &S) -> (&'static str, bool) {
    (S::PLACEHOLDER, S::IS_LIST)
}

/// Makes `Config`, its defaults and `SETTINGS` from rows of the form
/// `"name" | "older name", scope, syntax => field: type = default;`, each under its help text.
macro_rules! settings {
    ($(
        $(#[doc = $help:literal])*
        $($name:literal)|+, $scope:ident, $syntax:expr => $field:ident: $type:ty = $default:expr;
    )*) => {
        /// A server's settings, under the names that `redis.conf` gives them.
        ///
        /// ```
        /// let mut config = hotkv_server::Config::default();
        /// config.set("port", "7000")?.set("client-query-buffer-limit", "64mb")?;
        /// assert_eq!(config.get("client-query-buffer-limit").as_deref(), Some("67108864"));
        /// # Ok::<(), hotkv_server::Error>(())
        /// ```
        #[derive(Clone)]
        pub struct Config {
            /// The file that the settings were read from, which CONFIG REWRITE updates.
            pub(crate) file: Option<PathBuf>,
            /// Whether the server is the program, and so may end the process.
            #[cfg_attr(not(feature = "scripting"), allow(dead_code))]
            pub(crate) owns_process: bool,
            /// What the `tls-` settings name, loaded when the server starts.
            pub(crate) tls: Option<Arc<Tls>>,
            /// The file that the program starts from. It is a flag only, as it is needed only once.
            #[cfg_attr(not(feature = "cli"), allow(dead_code))]
            pub(crate) import: Option<PathBuf>,
            /// The settings that were given and have no effect.
            pub(crate) ignored: BTreeSet<String>,
            $(pub(crate) $field: $type,)*
        }

        impl Default for Config {
            fn default() -> Self {
                Self { file: None, owns_process: false, tls: None, import: None, ignored: BTreeSet::new(), $($field: $default,)* }
            }
        }

        pub(crate) static SETTINGS: &[Setting] = &[$(Setting {
            names: &[$($name),+],
            scope: Scope::$scope,
            help: concat!($($help),*).trim_ascii(),
            placeholder: describe::<$type, _>(&$syntax).0,
            is_list: describe::<$type, _>(&$syntax).1,
            get: |config| $syntax.show(&config.$field),
            set: |config, text| $syntax.parse(text, &config.$field).map(|new| config.$field = new),
        }),*];
    };
}

const LOG_LEVELS: Choice<LevelFilter> = Choice(&[
    ("debug", LevelFilter::TRACE),
    ("verbose", LevelFilter::DEBUG),
    ("notice", LevelFilter::INFO),
    ("warning", LevelFilter::WARN),
    ("nothing", LevelFilter::OFF),
]);

const SYNC_MODES: Choice<SyncMode> = Choice(&[
    ("always", SyncMode::Always),
    ("everysec", SyncMode::EverySecond),
    ("no", SyncMode::Never),
]);

/// What `tls-port` asks of a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClientCertificates {
    Required,
    Optional,
    Ignored,
}

const CLIENT_CERTIFICATES: Choice<ClientCertificates> = Choice(&[
    ("yes", ClientCertificates::Required),
    ("optional", ClientCertificates::Optional),
    ("no", ClientCertificates::Ignored),
]);

const ANY_NUMBER: Integer<i64> = Integer(i64::MIN..=i64::MAX);

fn loopback() -> Vec<Interface> {
    vec![
        Interface { address: Ipv4Addr::LOCALHOST.into(), is_optional: false },
        Interface { address: Ipv6Addr::LOCALHOST.into(), is_optional: true },
    ]
}

settings! {
    /// The addresses to listen on. One that starts with "-" is skipped if the machine lacks it.
    "bind", Startup, Interfaces => bind: Vec<Interface> = loopback();
    /// The TCP port, or 0 for no TCP.
    "port", Startup, Integer(0..=u16::MAX) => port: u16 = 6379;
    /// A Unix socket to listen on as well.
    "unixsocket", Startup, File => unixsocket: Option<PathBuf> = None;
    /// The permissions of the Unix socket, or 0 to leave them to the umask.
    "unixsocketperm", Startup, Octal => unixsocketperm: u32 = 0;
    /// How many connections may wait to be accepted.
    "tcp-backlog", Startup, Integer(0..=i32::MAX) => tcp_backlog: i32 = 511;
    /// Probe a silent peer after this long, or never if 0.
    "tcp-keepalive", Live, Seconds => tcp_keepalive: Option<Duration> = Some(Duration::from_secs(300));
    /// Close a connection that is idle, and not blocked, for this long, or never if 0.
    "timeout", Live, Seconds => timeout: Option<Duration> = None;
    /// The password that clients must give.
    "requirepass", Live, Text => requirepass: String = String::new();
    /// Refuse clients on other machines while there is no password.
    "protected-mode", Live, YesNo => protected_mode: bool = true;
    /// The most clients connected at once.
    "maxclients", Live, Integer(1..=u32::MAX as usize) => maxclients: usize = 10_000;
    /// The threads that serve clients. 0 picks half the cores, from 1 to 8.
    "io-threads", Startup, Integer(0..=128) => io_threads: usize = 0;
    /// The longest argument of a request.
    "proto-max-bulk-len", Live, Memory(MB) => proto_max_bulk_len: usize = 512 * MB;
    /// Close a connection that has sent this much that has yet to run.
    "client-query-buffer-limit", Live, Memory(MB) => client_query_buffer_limit: usize = 1024 * MB;
    /// Close a connection whose unread replies pass the hard limit, or stay over the soft one for
    /// that many seconds. 0 is no limit.
    "client-output-buffer-limit", Live, OutputLimits => client_output_buffer_limit: [OutputLimit; 3] = [
        OutputLimit::default(),
        OutputLimit { hard: 256 * MB, soft: 64 * MB, grace: Duration::from_secs(60) },
        OutputLimit { hard: 32 * MB, soft: 8 * MB, grace: Duration::from_secs(60) },
    ];
    /// Refuse commands that add data while more than this is in use, or never if 0.
    "maxmemory", Live, Memory(0) => maxmemory: usize = 0;
    /// What happens when memory is short. Jobs are never evicted, so it can only be noeviction.
    "maxmemory-policy", Live, Choice(&[("noeviction", ())]) => maxmemory_policy: () = ();

    /// After a script has run for this many milliseconds, other clients get BUSY and may kill it.
    /// 0 is never.
    "busy-reply-threshold" | "lua-time-limit", Live, Integer(0..=i64::MAX as usize) => busy_reply_threshold: usize = 5000;
    /// The most memory that Lua may hold, for all scripts and functions together.
    "lua-memory-limit", Live, Memory(MB) => lua_memory_limit: usize = 1024 * MB;

    /// The number of databases that SELECT can choose from.
    "databases", Startup, Integer(1..=1024) => databases: u16 = 16;
    /// The folder that holds the data folder, hotkv-data, and in which relative paths start.
    "dir", Startup, Folder => dir: PathBuf = ".".into();
    /// Keep nothing on disk.
    "in-memory", Startup, YesNo => in_memory: bool = false;
    /// "no", together with an empty "save", keeps nothing on disk.
    "appendonly", Startup, YesNo => appendonly: bool = true;
    /// When the log is synced: always (before each reply), everysec or no.
    "appendfsync", Live, SYNC_MODES => appendfsync: SyncMode = SyncMode::Always;
    /// Compact the data folder when it is this many percent larger than the live data, or only on
    /// BGREWRITEAOF if 0.
    "auto-aof-rewrite-percentage", Live, Integer(0..=i32::MAX as u32) => compaction_threshold: u32 = 100;
    /// The folder that SAVE and BGSAVE write to.
    "backup-dir", Startup, NewFolder => backup_dir: PathBuf = "hotkv-backup".into();
    /// Redis's snapshot schedule. All that matters here is whether it is empty at start-up.
    "save", Live, SavePoints => save: String = "3600 1 300 100 60 10000".into();
    /// Redis's snapshot. The server does not start empty while this, or either of the next two, is in "dir".
    "dbfilename", Startup, File => dbfilename: Option<PathBuf> = Some("dump.rdb".into());
    /// The folder of Redis's log.
    "appenddirname", Startup, File => appenddirname: Option<PathBuf> = Some("appendonlydir".into());
    /// The log of a Redis before 7.0.
    "appendfilename", Startup, File => appendfilename: Option<PathBuf> = Some("appendonly.aof".into());

    /// The primary to follow from the start.
    "replicaof" | "slaveof", Startup, HostAndPort => replicaof: Option<Address> = None;
    /// The password to give the primary.
    "masterauth" | "primaryauth", Live, Text => masterauth: String = String::new();
    /// Refuse writes while fewer replicas than this are attached and answering.
    "min-replicas-to-write" | "min-slaves-to-write", Live, Integer(0..=i32::MAX as usize) => min_replicas: usize = 0;
    /// A replica that has been silent for longer than this does not count towards that. 0 is no limit.
    "min-replicas-max-lag" | "min-slaves-max-lag", Live, Seconds => min_replicas_max_lag: Option<Duration> = Some(Duration::from_secs(10));
    /// How much of the latest writes is kept, so that a replica can resume without a full copy.
    "repl-backlog-size", Live, Memory(1) => repl_backlog_size: usize = 16 * MB;
    /// Free that backlog after this long without replicas, or never if 0.
    "repl-backlog-ttl", Live, Seconds => repl_backlog_ttl: Option<Duration> = Some(Duration::from_secs(600));
    /// Drop a link whose other end has been silent for this many seconds.
    "repl-timeout", Live, Integer(2..=i32::MAX as u32) => repl_timeout: u32 = 60;
    /// Whether a replica answers reads while its link is down.
    "replica-serve-stale-data" | "slave-serve-stale-data", Live, YesNo => serves_stale_data: bool = true;
    /// Whether a replica refuses writes. It can only be yes.
    "replica-read-only" | "slave-read-only", Live, Choice(&[("yes", ())]) => replica_read_only: () = ();
    /// Sentinel promotes the replica with the lowest priority, and never one with 0.
    "replica-priority" | "slave-priority", Live, Integer(0..=i32::MAX) => replica_priority: i32 = 100;
    /// Whether Sentinel tells clients of this replica.
    "replica-announced", Live, YesNo => replica_announced: bool = true;
    /// The host under which a replica is listed, if not the one that it connects from.
    "replica-announce-ip" | "slave-announce-ip", Live, Host => replica_announce_ip: Option<String> = None;
    /// The port under which a replica is listed, or 0 for its own.
    "replica-announce-port" | "slave-announce-port", Live, Integer(0..=u16::MAX) => replica_announce_port: u16 = 0;
    /// How long a primary that is stopping waits for its replicas to take the last writes.
    "shutdown-timeout", Live, Seconds => shutdown_timeout: Option<Duration> = Some(Duration::from_secs(10));

    /// Run as a node of a cluster.
    "cluster-enabled", Startup, YesNo => cluster_enabled: bool = false;
    /// The folder, under "dir", in which a node keeps its identity and the cluster's topology.
    "cluster-config-file", Startup, File => cluster_config_file: Option<PathBuf> = Some("hotkv-cluster".into());
    /// The milliseconds for which a node may be silent before it is replaced.
    "cluster-node-timeout", Startup, Integer(100..=3_600_000) => cluster_node_timeout: u64 = 15_000;
    /// The address or name at which clients and other nodes reach this one, if not its own.
    "cluster-announce-ip", Startup, Text => cluster_announce_ip: String = String::new();
    /// The port at which they reach it, or 0 for its own.
    "cluster-announce-port", Startup, Integer(0..=u16::MAX) => cluster_announce_port: u16 = 0;
    /// The same for tls-port, which is the one announced with tls-cluster.
    "cluster-announce-tls-port", Startup, Integer(0..=u16::MAX) => cluster_announce_tls_port: u16 = 0;
    /// Serve no slot while any slot has no working primary.
    "cluster-require-full-coverage", Live, YesNo => cluster_require_full_coverage: bool = true;

    /// The TCP port for TLS, on the addresses of bind, or 0 for none.
    "tls-port", Startup, Integer(0..=u16::MAX) => tls_port: u16 = 0;
    /// This server's certificate, followed by any intermediate ones, in PEM format.
    "tls-cert-file", Startup, File => tls_cert_file: Option<PathBuf> = None;
    /// The private key of that certificate, unencrypted.
    "tls-key-file", Startup, File => tls_key_file: Option<PathBuf> = None;
    /// Another certificate to show on the links that this server opens.
    "tls-client-cert-file", Startup, File => tls_client_cert_file: Option<PathBuf> = None;
    /// The private key of that certificate, unencrypted.
    "tls-client-key-file", Startup, File => tls_client_key_file: Option<PathBuf> = None;
    /// The certificates of the authorities that clients and other servers must be signed by.
    "tls-ca-cert-file", Startup, File => tls_ca_cert_file: Option<PathBuf> = None;
    /// A folder of such files.
    "tls-ca-cert-dir", Startup, File => tls_ca_cert_dir: Option<PathBuf> = None;
    /// Whether a client must show a certificate: yes, optional or no.
    "tls-auth-clients", Startup, CLIENT_CERTIFICATES => tls_auth_clients: ClientCertificates = ClientCertificates::Required;
    /// Use TLS on the link to a primary.
    "tls-replication", Startup, YesNo => tls_replication: bool = false;
    /// Use TLS on all links in a cluster.
    "tls-cluster", Startup, YesNo => tls_cluster: bool = false;
    /// Require another server's certificate to name the host or IP address that was dialled.
    "tls-check-hostname", Startup, YesNo => tls_check_hostname: bool = true;
    /// The versions to allow, of "TLSv1.2 TLSv1.3". Empty is both.
    "tls-protocols", Startup, Text => tls_protocols: String = String::new();
    /// The cipher suites of TLS 1.3 to allow, separated by colons. Empty is all.
    "tls-ciphersuites", Startup, Text => tls_ciphersuites: String = String::new();
    /// Choose the cipher suite by this server's order, not the client's.
    "tls-prefer-server-ciphers", Startup, YesNo => tls_prefer_server_ciphers: bool = false;
    /// Let clients resume their earlier sessions.
    "tls-session-caching", Startup, YesNo => tls_session_caching: bool = true;
    /// Close a connection whose handshake takes longer than this many seconds.
    "tls-handshake-timeout", Live, Integer(1..=3600) => tls_handshake_timeout: u64 = 10;

    /// The TCP port for Prometheus metrics and health checks over HTTP, or 0 for none.
    "metrics-port", Startup, Integer(0..=u16::MAX) => metrics_port: u16 = 0;
    /// The addresses of that port, as for bind. It asks for no password.
    "metrics-bind", Startup, Interfaces => metrics_bind: Vec<Interface> = loopback();
    /// The keys whose depth and waiters are among the metrics.
    "metrics-keys", Live, Words => metrics_keys: BTreeSet<String> = BTreeSet::new();
    /// Put a command in the slow log if it runs for this many microseconds, or never if -1.
    "slowlog-log-slower-than", Live, Integer(-1..=i64::MAX) => slowlog_micros: i64 = 10_000;
    /// How many commands the slow log keeps.
    "slowlog-max-len", Live, Integer(0..=i64::MAX as usize) => slowlog_max_len: usize = 128;
    /// How much to log: debug, verbose, notice, warning or nothing.
    "loglevel", Startup, LOG_LEVELS => loglevel: LevelFilter = LevelFilter::INFO;
    /// A file to log to instead of standard output.
    "logfile", Startup, File => logfile: Option<PathBuf> = None;
    /// How to write the log: text, or json for one object on each line.
    "log-format", Startup, Choice(&[("text", false), ("json", true), ("legacy", false)]) => logs_json: bool = false;

    "aof-load-truncated", Inert, YesNo => aof_load_truncated: bool = true;
    "aof-use-rdb-preamble", Inert, YesNo => aof_preamble: bool = true;
    "auto-aof-rewrite-min-size", Inert, Memory(0) => aof_min_size: usize = 4 * MB;
    "hash-max-listpack-entries" | "hash-max-ziplist-entries", Inert, ANY_NUMBER => hash_entries: i64 = 128;
    "hash-max-listpack-value" | "hash-max-ziplist-value", Inert, Memory(0) => hash_value: usize = 64;
    "lazyfree-lazy-server-del", Inert, YesNo => lazy_server_del: bool = false;
    "list-compress-depth", Inert, ANY_NUMBER => list_depth: i64 = 0;
    "list-max-listpack-size" | "list-max-ziplist-size", Inert, ANY_NUMBER => list_size: i64 = -2;
    "repl-diskless-sync", Inert, YesNo => diskless_sync: bool = true;
    "repl-diskless-sync-delay", Inert, ANY_NUMBER => diskless_sync_delay: i64 = 0;
    "repl-ping-replica-period" | "repl-ping-slave-period", Inert, ANY_NUMBER => ping_period: i64 = 1;
    "set-max-intset-entries", Inert, ANY_NUMBER => intset_entries: i64 = 512;
    "set-max-listpack-entries", Inert, ANY_NUMBER => set_entries: i64 = 128;
    "set-max-listpack-value", Inert, Memory(0) => set_value: usize = 64;
    "stream-node-max-bytes", Inert, Memory(0) => stream_bytes: usize = 4096;
    "stream-node-max-entries", Inert, ANY_NUMBER => stream_entries: i64 = 100;
    "tls-dh-params-file", Inert, Text => tls_dh_params: String = String::new();
    "tls-session-cache-size", Inert, ANY_NUMBER => tls_cache_size: i64 = 20_480;
    "tls-session-cache-timeout", Inert, ANY_NUMBER => tls_cache_timeout: i64 = 300;
    "zset-max-listpack-entries" | "zset-max-ziplist-entries", Inert, ANY_NUMBER => zset_entries: i64 = 128;
    "zset-max-listpack-value" | "zset-max-ziplist-value", Inert, Memory(0) => zset_value: usize = 64;
}
