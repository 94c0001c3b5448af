//! Why a file is refused.

use std::{fmt, io};

use bytes::Bytes;

pub(super) type Result<T> = std::result::Result<T, Flaw>;

/// Why a file could not be imported, and where.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub struct ImportError {
    /// How much of the file had been read.
    pub offset: u64,
    /// The database and the key, if the flaw is in a key.
    pub key: Option<(u64, Bytes)>,
    /// What is wrong.
    pub flaw: Flaw,
}

impl fmt::Display for ImportError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 256;
        write!(formatter, "at offset {}", self.offset)?;
        if let Some((database, key)) = &self.key {
            let name = key[..key.len().min(SHOWN)].escape_ascii();
            let rest = if key.len() > SHOWN { "..." } else { "" };
            write!(formatter, ", in key \"{name}\"{rest} of database {database}")?;
        }
        write!(formatter, ": {}", self.flaw)
    }
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Flaw {
    /// It cannot be read.
    #[error(transparent)]
    Io(io::Error),
    /// It is not what Redis wrote.
    #[error("the file is damaged: {0}")]
    Damaged(&'static str),
    /// It is of another kind or version, or has something that hotkv cannot hold.
    #[error("{0}")]
    Unsupported(String),
    /// The engine refused the data.
    #[error(transparent)]
    Engine(#[from] crate::Error),
}

pub(super) const CUT_SHORT: Flaw = Flaw::Damaged("it ends too early");

impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { CUT_SHORT } else { Self::Io(error) }
    }
}

#[inline]
pub(super) fn ensure(is_sound: bool, otherwise: &'static str) -> Result<()> {
    if is_sound { Ok(()) } else { Err(Flaw::Damaged(otherwise)) }
}
