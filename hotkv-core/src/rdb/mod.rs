//! Bringing data from Redis 7.0 to 8.8 and Valkey 7.2 to 9.1, out of the file that they save.
//!
//! ```no_run
//! let file = std::fs::File::open("dump.rdb")?;
//! let db = hotkv_core::Db::builder().import(file)?.open("data")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod file;
mod input;
mod libraries;
mod listpack;
mod lzf;
mod stream;
mod value;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

pub use self::error::{Flaw, ImportError};
pub use self::libraries::{dump_libraries, parse_libraries};
use crate::engine::Engine;
use crate::log::Folder;
use crate::{Builder, Db, Result, SyncMode};

/// The whole content of a file, checked and in memory. Nothing has been written yet.
#[must_use = "the data is lost when this is dropped"]
pub struct Import {
    db: Db,
    engine: Arc<Engine>,
    sync_mode: SyncMode,
    summary: Summary,
}

/// What a file held.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// How many keys were taken.
    pub keys: u64,
    /// How many were left out, because their time had passed or they held nothing.
    pub expired_keys: u64,
    /// The Unix second at which the file was saved, if it says.
    pub saved_at: Option<u64>,
    /// The sources of its function libraries. Only the server can run them, so it stores them.
    pub libraries: Vec<Vec<u8>>,
    /// The modules that saved state of their own beside the keys. It was left out.
    pub modules: Vec<String>,
}

impl Builder {
    /// Reads a file saved by Redis or Valkey, a piece at a time. `file` needs no buffer.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, or has something that hotkv cannot hold.
    pub fn import(self, mut file: impl Read) -> Result<Import, ImportError> {
        let engine = Engine::new(&self);
        let db = Db::new(Arc::clone(&engine));
        let summary = file::load(&mut file, &engine)?;
        Ok(Import { db, engine, sync_mode: self.sync_mode, summary })
    }
}

impl Import {
    /// What the file held.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The data, for changes that must be part of the import.
    pub fn db(&self) -> &Db {
        &self.db
    }

    /// Keeps nothing on disk.
    pub fn in_memory(self) -> Db {
        self.db
    }

    /// Writes the data to `folder`, and goes on as if [`Db::open`] had found it there.
    ///
    /// # Errors
    ///
    /// [`Error::Storage`](crate::Error::Storage) if the folder is in use, [holds a
    /// database](Db::exists_in) or cannot be written. No part of the data is left in it then.
    pub fn open(self, folder: impl AsRef<Path>) -> Result<Db> {
        self.engine.move_into(Folder::create_and_lock(folder.as_ref())?, self.sync_mode)?;
        Ok(self.db)
    }
}
