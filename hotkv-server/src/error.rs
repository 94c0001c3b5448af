use std::fmt::Display;
use std::io;
use std::path::PathBuf;

/// Why a server could not be configured or started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no setting of this name.
    #[error("unknown setting {0:?}")]
    UnknownSetting(String),
    /// A value does not suit its setting.
    #[error("bad value for {name}: {reason}")]
    BadSetting {
        /// The setting.
        name: &'static str,
        /// What is wrong with the value.
        reason: String,
    },
    /// A line of a configuration file cannot be used.
    #[error("{}, line {line}: {reason}", file.display())]
    BadLine {
        /// The file.
        file: PathBuf,
        /// The line's number, counted from 1.
        line: usize,
        /// What is wrong with the line.
        reason: String,
    },
    /// A file saved by Redis cannot be imported. Nothing has been written.
    #[error("cannot import {}: {reason}", file.display())]
    Import {
        /// The file.
        file: PathBuf,
        /// What is wrong, and with which key.
        reason: String,
    },
    /// The server would have started empty, where Redis has data.
    #[error(
        "{} is Redis's data, and hotkv has none here yet. To bring it over, have Redis SAVE and \
         start with --import and the saved file. To start empty, move it away or choose another --dir",
        .0.display()
    )]
    RedisData(PathBuf),
    /// The settings give neither a TCP address nor a Unix socket.
    #[error("nothing to listen on: set port, tls-port or unixsocket")]
    NoListener,
    /// The settings for TLS do not fit together, or one of their files cannot be used.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done.
        action: String,
        /// The system's error.
        cause: io::Error,
    },
    /// The engine refused something.
    #[error(transparent)]
    Engine(#[from] hotkv_core::Error),
}

impl Error {
    /// For `map_err`: says what was being done, and to what, when an I/O error came.
    pub(crate) fn doing(verb: &str, object: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action: format!("{verb} {object}"), cause }
    }
}
