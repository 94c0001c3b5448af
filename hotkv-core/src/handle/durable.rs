//! Opening a database on disk, and looking after its folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Access, Builder, Db, Store};
use crate::engine::{Engine, reentry};
use crate::log::disk::RealDisk;
use crate::log::{Folder, Level, Storage};
use crate::{Error, Report, Result, StorageError, SyncMode};

/// The state of a durable database's folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogStatus {
    /// The data folder.
    pub path: PathBuf,
    /// What results promise.
    pub sync_mode: SyncMode,
    /// The size of the snapshot and the logs together.
    pub disk_bytes: u64,
    /// The size of the snapshot.
    pub snapshot_bytes: u64,
    /// The size of the records that have not been handed to the kernel yet.
    pub unwritten_bytes: u64,
    /// The size of the records that have not been synced yet.
    pub unsynced_bytes: u64,
    /// The size of the torn tail that was dropped when the folder was opened.
    pub torn_bytes: u64,
    /// Whether a compaction is running or about to.
    pub is_compacting: bool,
    /// How many compactions have succeeded since the folder was opened.
    pub compactions: u64,
    /// Why the last compaction failed, if it did. Writes go on regardless.
    pub compaction_error: Option<StorageError>,
    /// Why writes are refused, if they are.
    pub failure: Option<StorageError>,
}

impl Builder {
    /// Sets what results promise about a database on disk: [`SyncMode::Always`] by default.
    pub fn sync_mode(mut self, mode: SyncMode) -> Self {
        self.sync_mode = mode;
        self
    }

    /// Like [`Db::open`], with these options.
    pub fn open(self, folder: impl AsRef<Path>) -> Result<Db> {
        Ok(Db::new(Engine::open(&self, Folder::create_and_lock(folder.as_ref())?)?))
    }
}

impl Db {
    /// Opens the database in `folder`, creating it if need be. Every result waits until the writes
    /// behind it are synced to the disk, so async code should write through [`Db::unsynced`].
    ///
    /// A tail that a crash left unfinished is dropped, with a warning through `tracing`.
    ///
    /// ```
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let folder = temporary.path();
    /// use hotkv_core::Db;
    ///
    /// Db::open(folder)?.rpush("jobs", ["resize:img-881"])?;
    /// assert_eq!(Db::open(folder)?.llen("jobs")?, 1);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Storage`] if the folder is in use, is damaged, has a newer format or cannot be
    /// read or written. The first three leave it unchanged.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::builder().open(folder)
    }

    /// Whether `folder` holds a database, damaged or not, rather than being missing or unused.
    ///
    /// # Errors
    ///
    /// [`Error::Storage`] if the folder is in use or cannot be read.
    pub fn exists_in(folder: impl AsRef<Path>) -> Result<bool> {
        let path = folder.as_ref();
        match RealDisk::lock(path) {
            Err(StorageError::Io { kind: ErrorKind::NotFound, .. }) => Ok(false),
            disk => Ok(Folder::new(disk?, path).is_used()?),
        }
    }

    /// Reads all of a folder that is not open, and reports on it. Changes nothing.
    ///
    /// # Errors
    ///
    /// Damage is part of the report. [`Error::Storage`] means that the folder is in use, holds no
    /// database, has a newer format or cannot be read.
    pub fn check(folder: impl AsRef<Path>) -> Result<Report> {
        Engine::inspect(folder.as_ref(), false)
    }

    /// Makes a damaged folder usable again, and reports what that lost. The original files are
    /// kept in a subfolder. An intact folder is left as it is.
    ///
    /// # Errors
    ///
    /// Those of [`Db::check`], and [`Error::Storage`] if the folder cannot be written.
    pub fn repair(folder: impl AsRef<Path>) -> Result<Report> {
        Engine::inspect(folder.as_ref(), true)
    }

    /// Writes a copy of the data as it is now to `folder`, and returns when the copy is synced.
    /// Other threads go on working. To restore the copy, [open](Db::open) it.
    ///
    /// It works on a database in memory too. An earlier backup in `folder` is replaced atomically.
    ///
    /// # Errors
    ///
    /// [`Error::Storage`] if `folder` cannot be written, is in use, or holds a database that is
    /// not a backup or has been written to since.
    pub fn backup(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = Folder::create_and_lock(folder.as_ref())?;
        let (snapshot, mark) =
            self.run_any(|locked| Ok((locked.snapshot(), locked.engine().journal.mark())))?;
        Ok(folder.write_backup(&mark, snapshot)?)
    }

    /// Rewrites the folder to hold only the live data, and returns when that is done. Other
    /// threads go on working. This also happens by itself.
    ///
    /// # Errors
    ///
    /// [`Error::NotDurable`], or [`Error::Storage`], after which the old files still hold the data.
    pub fn compact(&self) -> Result<()> {
        reentry::refuse(self.engine())?;
        Ok(self.storage()?.compact(self.engine())?)
    }
}

impl<A: Access> Store<A> {
    /// Starts a [compaction](Db::compact) in the background, as `BGREWRITEAOF` does. Returns false
    /// if one is under way already.
    ///
    /// # Errors
    ///
    /// [`Error::NotDurable`] or [`Error::LogFailed`].
    pub fn start_compaction(&self) -> Result<bool> {
        Ok(self.storage()?.request_compaction())
    }

    /// Has the folder compacted whenever it is `percent` percent larger than the live data, or
    /// only on request if that is 0. The default is 100.
    ///
    /// # Errors
    ///
    /// [`Error::NotDurable`] or [`Error::LogFailed`].
    pub fn set_compaction_threshold(&self, percent: u32) -> Result<()> {
        self.storage().map(|storage| storage.set_compaction_threshold(percent))
    }

    /// Changes what results promise from now on, for every handle.
    ///
    /// # Errors
    ///
    /// [`Error::NotDurable`] or [`Error::LogFailed`].
    pub fn set_sync_mode(&self, mode: SyncMode) -> Result<()> {
        self.storage().map(|storage| storage.log.set_mode(mode))
    }

    /// Whether the database has a data folder.
    #[inline]
    pub fn is_durable(&self) -> bool {
        self.engine().journal.is_durable()
    }

    /// The state of the data folder, or `None` for a database in memory. It never blocks.
    pub fn log_status(&self) -> Option<LogStatus> {
        let storage = self.engine().journal.storage()?;
        let (log, compactions) = (&storage.log, storage.compactions());
        let short_of = |level| log.appended().saturating_sub(log.reached(level));
        Some(LogStatus {
            path: storage.path().to_owned(),
            sync_mode: log.mode(),
            disk_bytes: storage.size(),
            snapshot_bytes: compactions.snapshot_size,
            unwritten_bytes: short_of(Level::Written),
            unsynced_bytes: short_of(Level::Synced),
            torn_bytes: storage.torn_bytes,
            is_compacting: compactions.is_requested || compactions.is_running,
            compactions: compactions.completed,
            compaction_error: compactions.last_error,
            failure: log.failure().cloned(),
        })
    }

    fn storage(&self) -> Result<&Storage> {
        let storage = self.engine().journal.storage().ok_or(Error::NotDurable)?;
        storage.log.check().map_err(|cause| Error::unless_closed(cause, Error::LogFailed))?;
        Ok(storage)
    }
}
