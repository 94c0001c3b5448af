//! Loading an engine from a data folder, and showing its data to the log.

use std::path::Path;
use std::sync::Arc;

use super::{Census, Engine, Snapshot};
use crate::log::{Folder, Image, Inspection, Mark, Replay, Report, Source, Storage, StorageError};
use crate::{Builder, Error, Result, SyncMode};

const TOO_FEW_DATABASES: Error =
    Error::InvalidArgument("the data folder uses more numbered databases than are configured");

impl Engine {
    pub(crate) fn open(options: &Builder, folder: Folder) -> Result<Arc<Self>> {
        let engine = Self::new(options);
        let opened = engine.load(|replay| {
            engine.attach(folder, options.sync_mode, replay)?;
            // A replica may have records that this folder lost, so its own must not pass for them.
            Ok(if options.is_replica { Ok(()) } else { engine.journal.fork_history() })
        });
        opened.flatten().inspect_err(|_| _ = engine.close())?;
        Ok(engine)
    }

    /// Makes an engine in memory durable, in a folder that holds no database.
    pub(crate) fn move_into(self: &Arc<Self>, folder: Folder, mode: SyncMode) -> Result<()> {
        let mut locked = self.lock_any()?;
        let written = folder.write_first(&self.journal.mark(), locked.snapshot());
        // Opening reads the snapshot back, which checks it. Its records are in memory already.
        let moved = written.and_then(|()| self.attach(folder, mode, &mut |_| Ok(())));
        locked.finish();
        Ok(moved?)
    }

    /// Every shard must be locked.
    fn attach(
        self: &Arc<Self>,
        folder: Folder,
        mode: SyncMode,
        replay: Replay<'_>,
    ) -> Result<(), StorageError> {
        let storage = Storage::open(folder, mode, replay)?;
        self.journal.attach(Arc::clone(&storage));
        storage.start(Arc::clone(self))
    }

    /// Loads what can be salvaged from a folder, and with `repair` stores it in place of the rest.
    pub(crate) fn inspect(path: &Path, repair: bool) -> Result<Report> {
        let mut options = Builder::default();
        loop {
            let engine = Self::new(&options);
            let report = engine.inspect_into(path, repair);
            engine.close()?;
            if report != Err(TOO_FEW_DATABASES) || options.databases == u16::MAX {
                return report;
            }
            options.databases = options.databases.saturating_mul(4);
        }
    }

    fn inspect_into(&self, path: &Path, repair: bool) -> Result<Report> {
        let mut inspection = self.load(|replay| Inspection::of(path, replay))?;
        let (_, snapshot) = self.capture()?;
        inspection.report.keys = snapshot.keys();
        if repair && !inspection.report.is_intact() {
            return Ok(inspection.repair(snapshot)?);
        }
        Ok(inspection.report)
    }

    /// Keeps every shard locked throughout, so that no key expires before the log can hear of it.
    fn load<R>(&self, read: impl FnOnce(Replay<'_>) -> Result<R, StorageError>) -> Result<R> {
        let mut locked = self.lock_any()?;
        locked.all_shards().for_each(drop);
        let mut lacks_databases = false;
        let outcome = read(&mut |records| {
            locked.replay(records).map_err(|error| {
                lacks_databases |= error == Error::NoSuchDatabase;
                error.to_string()
            })
        });
        locked.finish();
        if lacks_databases { Err(TOO_FEW_DATABASES) } else { Ok(outcome?) }
    }
}

impl Source for Engine {
    type Image = Snapshot;

    fn capture(&self) -> Result<(Mark, Snapshot), StorageError> {
        let mut locked = self.lock_any().map_err(|_| StorageError::Closed)?;
        let snapshot = locked.snapshot();
        let mark = self.journal.mark();
        locked.finish();
        Ok((mark, snapshot))
    }

    /// Adding it up now and then spares every operation from keeping count.
    fn live_bytes(&self) -> u64 {
        let mut census = Census::new(self.databases);
        while let Some(shard) = census.next_shard() {
            self.with_shard(shard, |shard| census.step(shard));
        }
        census.bytes as u64
    }
}

impl Image for Snapshot {
    fn records(
        self,
        sink: &mut dyn FnMut(&[u8]) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        self.into_records(sink)
    }
}
