//! Settings: one table, read from flags, a file or CONFIG SET.

mod file;
mod foreign;
mod settings;
mod syntax;

use std::fmt;
use std::time::Duration;

use hotkv_core::Db;
#[cfg(feature = "tls")]
pub(crate) use settings::ClientCertificates;
pub use settings::Config;
pub(crate) use settings::{SETTINGS, Scope, Setting};
pub(crate) use syntax::{Interface, OutputLimit};

use crate::Error;
use crate::clients::Kind;

impl Config {
    /// Sets one setting to a value spelled as in `redis.conf`, without quotes.
    ///
    /// # Errors
    ///
    /// If there is no such setting or the value does not suit it. Nothing is changed then.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self, Error> {
        let setting = Setting::named(name).ok_or_else(|| Error::UnknownSetting(name.into()))?;
        (setting.set)(self, value)
            .map_err(|reason| Error::BadSetting { name: setting.name(), reason })?;
        if setting.scope == Scope::Inert {
            self.ignored.insert(name.to_ascii_lowercase());
        }
        Ok(self)
    }

    /// The value of a setting as CONFIG GET reports it, or `None` if there is no such setting.
    pub fn get(&self, name: &str) -> Option<String> {
        Setting::named(name).map(|setting| (setting.get)(self))
    }

    pub(crate) fn has_password(&self) -> bool {
        !self.requirepass.is_empty()
    }

    /// The password to give to other servers. The nodes of a cluster usually share one.
    pub(crate) fn peer_password(&self) -> &str {
        let is_shared = self.cluster_enabled && self.masterauth.is_empty();
        if is_shared { &self.requirepass } else { &self.masterauth }
    }

    /// As INFO and HELLO spell it.
    pub(crate) fn mode(&self) -> &'static str {
        if self.cluster_enabled { "cluster" } else { "standalone" }
    }

    pub(crate) fn output_limit(&self, kind: Kind) -> OutputLimit {
        self.client_output_buffer_limit.get(kind as usize).copied().unwrap_or_default()
    }

    /// How long another server may take to answer.
    pub(crate) fn link_timeout(&self) -> Duration {
        Duration::from_secs(self.repl_timeout.into())
    }

    /// Whether the links that this server opens to others use TLS.
    pub(crate) fn links_use_tls(&self) -> bool {
        self.tls_replication || self.tls_cluster
    }

    /// The port at which other servers reach this one.
    pub(crate) fn link_port(&self) -> u16 {
        if self.links_use_tls() { self.tls_port } else { self.port }
    }

    /// How long a command must run to enter the slow log.
    #[inline]
    pub(crate) fn slow_threshold(&self) -> Duration {
        u64::try_from(self.slowlog_micros).map_or(Duration::MAX, Duration::from_micros)
    }

    /// Tells the log of the settings that differ from `before`.
    pub(crate) fn apply_to_log(&self, before: &Self, db: &Db) {
        // These fail only where there is no working log to tell.
        if self.appendfsync != before.appendfsync {
            let _ = db.set_sync_mode(self.appendfsync);
        }
        if self.compaction_threshold != before.compaction_threshold {
            let _ = db.set_compaction_threshold(self.compaction_threshold);
        }
    }

    pub(crate) fn worker_threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        if self.io_threads > 0 { self.io_threads } else { (cores() / 2).clamp(1, 8) }
    }
}

/// Leaves out the passwords.
impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = SETTINGS.iter().filter(|setting| !setting.is_secret());
        let entries = shown.map(|setting| (setting.name(), (setting.get)(self)));
        formatter.debug_map().entries(entries).finish()
    }
}

impl Setting {
    /// Whether the value must stay out of logs.
    pub(crate) fn is_secret(&self) -> bool {
        matches!(self.name(), "requirepass" | "masterauth")
    }
}

#[cfg(test)]
mod tests;
