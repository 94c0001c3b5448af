//! What can go wrong with a data folder.

use std::io;
use std::path::{Path, PathBuf};

pub(crate) type Result<T> = std::result::Result<T, StorageError>;

/// A failure to read or write a data folder.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StorageError {
    /// The operating system reported an error.
    #[error("cannot {action} {}: {message}", path.display())]
    Io {
        /// What was being done, as a verb.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The kind of error, such as [`io::ErrorKind::StorageFull`].
        kind: io::ErrorKind,
        /// The operating system's description.
        message: String,
    },
    /// Another database, in this process or another, has the folder open.
    #[error("{} is in use by another hotkv database", path.display())]
    InUse {
        /// The folder.
        path: PathBuf,
    },
    /// Data that had been synced is no longer what was written.
    #[error(transparent)]
    Damaged(Damage),
    /// A newer release wrote the folder.
    #[error("{} has format version {version} (at offset 8), which needs a newer hotkv", path.display())]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// The version that it declares.
        version: u32,
    },
    /// A backup would have overwritten a database.
    #[error("{} holds a database that is not an untouched backup", path.display())]
    NotABackup {
        /// The folder.
        path: PathBuf,
    },
    /// An import would have overwritten a database.
    #[error("{} already holds a database", path.display())]
    NotEmpty {
        /// The folder.
        path: PathBuf,
    },
    /// The database was closed before the work was done.
    #[error("the database was closed")]
    Closed,
}

impl StorageError {
    /// For `map_err`: says what was being done, and to which file.
    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io {
            action,
            path: path.to_owned(),
            kind: error.kind(),
            message: error.to_string(),
        }
    }
}

/// A part of a file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is damaged at offset {offset}: {reason}", path.display())]
#[non_exhaustive]
pub struct Damage {
    /// The file.
    pub path: PathBuf,
    /// Where the unusable part starts.
    pub offset: u64,
    /// The size of the unusable part in bytes, as far as it is known.
    pub length: u64,
    /// What is wrong.
    pub reason: String,
}
