//! An open data folder, with its log and its background threads.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{io, mem};

use parking_lot::Mutex;

use super::commit::Log;
use super::compaction::{Compactions, Source};
use super::error::{Result, StorageError};
use super::folder::Folder;
use super::mode::SyncMode;
use super::recovery::{self, OnDamage, Replay};

pub(crate) struct Storage {
    pub(crate) log: Log,
    /// The size of the tail that recovery dropped.
    pub(crate) torn_bytes: u64,
    pub(super) folder: Folder,
    pub(super) compactions: Mutex<Compactions>,
    /// Held by whoever adds files to the folder or removes them.
    pub(super) maintenance: Mutex<()>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Storage {
    /// Replays the folder's content and prepares it for writing.
    pub(crate) fn open(folder: Folder, mode: SyncMode, replay: Replay<'_>) -> Result<Arc<Self>> {
        let recovered = recovery::read(&folder, OnDamage::Stop, replay)?;
        let file = recovered.resume(&folder)?;
        if let Some(tail) = recovered.report.describe_torn_tail() {
            tracing::warn!("dropped {tail}");
        }
        let size = recovered.logs_size();
        Ok(Arc::new(Self {
            log: Log::new(file, recovered.mark, size, mode),
            torn_bytes: recovered.report.torn_bytes,
            folder,
            compactions: Mutex::new(Compactions::after_snapshot_of(recovered.snapshot_size)),
            maintenance: Mutex::new(()),
            threads: Mutex::default(),
        }))
    }

    /// Starts the background threads, which run until [`Self::close`].
    pub(crate) fn start(
        self: &Arc<Self>,
        source: Arc<impl Source + Send + Sync + 'static>,
    ) -> Result<()> {
        self.spawn("hotkv-write", |storage| storage.log.run_writer())?;
        self.spawn("hotkv-sync", |storage| storage.log.run_syncer())?;
        self.spawn("hotkv-compact", move |storage| storage.run_compactor(&*source))
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The bytes in the snapshot and the logs.
    pub(crate) fn size(&self) -> u64 {
        self.compactions.lock().snapshot_size + self.log.size()
    }

    /// Abandons a compaction, syncs and seals the log, and unlocks the folder.
    pub(crate) fn close(&self) -> Result<()> {
        self.log.begin_closing();
        let threads = mem::take(&mut *self.threads.lock());
        let mut is_own_thread = false;
        for thread in threads {
            if thread.thread().id() == thread::current().id() {
                is_own_thread = true;
            } else {
                // `spawn` has dealt with a panic.
                let _ = thread.join();
            }
        }
        // A waker may close the database from inside a compaction, which ends at its next step.
        let _alone = (!is_own_thread).then(|| self.maintenance.lock());
        let outcome = self.log.close();
        self.folder.release();
        outcome.or_else(|error| if error == StorageError::Closed { Ok(()) } else { Err(error) })
    }

    fn spawn(self: &Arc<Self>, name: &str, run: impl FnOnce(&Self) + Send + 'static) -> Result<()> {
        let storage = Arc::clone(self);
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            // If this thread panics, those who wait for it must not wait forever.
            if panic::catch_unwind(AssertUnwindSafe(|| run(&storage))).is_err() {
                let panic = io::Error::other("a background thread has panicked");
                storage.log.fail(&StorageError::io("write", storage.folder.path())(panic));
            }
        });
        let thread = thread.map_err(StorageError::io("start a thread for", self.folder.path()))?;
        self.threads.lock().push(thread);
        Ok(())
    }
}
