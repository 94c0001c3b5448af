//! Replacing old logs by a snapshot, so that disk use follows the live data.

use std::time::{Duration, Instant};

use super::error::{Result, StorageError};
use super::format::{FILE_HEADER, FileKind, Mark};
use super::snapshot::Image;
use super::storage::Storage;

/// A folder smaller than this is left alone.
const SMALL_FOLDER: u64 = 4 << 20;
/// The same, just after a compaction, so that a fast queue does not spend its time on them.
const SMALL_BUSY_FOLDER: u64 = 64 << 20;
const BUSY_FOR: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// Measuring the live data takes at most one part in this many of the time.
const REST_FACTOR: u32 = 50;

/// The data that the log describes.
pub(crate) trait Source {
    type Image: Image;

    /// The data, and the log's mark, at one and the same moment.
    fn capture(&self) -> Result<(Mark, Self::Image)>;

    /// Roughly the size of the data. It may take a pass over all the keys.
    fn live_bytes(&self) -> u64;
}

/// What compaction has done and is doing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Compactions {
    /// By how many percent the folder may outgrow the live data. With 0 there is no limit.
    threshold: u32,
    pub(crate) is_requested: bool,
    pub(crate) is_running: bool,
    pub(crate) completed: u64,
    pub(crate) last_error: Option<StorageError>,
    pub(crate) snapshot_size: u64,
    /// The live bytes when the snapshot was taken, if this process took it.
    live_at_snapshot: Option<u64>,
    last_end: Option<Instant>,
}

impl Compactions {
    pub(super) fn after_snapshot_of(snapshot_size: u64) -> Self {
        Self { threshold: 100, snapshot_size, ..Self::default() }
    }

    /// When to compact if nothing changes.
    fn due(&self, logs_size: u64, live_bytes: impl FnOnce() -> u64) -> Option<Instant> {
        let size = self.snapshot_size + logs_size;
        if self.is_requested {
            return Some(Instant::now());
        }
        if logs_size <= FILE_HEADER as u64 {
            return None;
        }
        let allowed = |live| self.size_on_disk(live) * (1.0 + f64::from(self.threshold) / 100.0);
        if self.threshold == 0 || size < SMALL_FOLDER || size as f64 <= allowed(live_bytes()) {
            return None;
        }
        let pause = match self.last_error {
            Some(_) => RETRY_AFTER,
            None if size < SMALL_BUSY_FOLDER => BUSY_FOR,
            None => Duration::ZERO,
        };
        Some(self.last_end.map_or_else(Instant::now, |end| end + pause))
    }

    /// Data has one size in memory and another on disk. Going by the last snapshot's ratio keeps
    /// data that is far larger on disk from being compacted again and again.
    fn size_on_disk(&self, live_bytes: u64) -> f64 {
        // Keeps a tiny snapshot from setting a wild ratio.
        const DAMPING: u64 = 1 << 20;
        let live_then = self.live_at_snapshot.unwrap_or(self.snapshot_size);
        let ratio = (self.snapshot_size + DAMPING) as f64 / (live_then + DAMPING) as f64;
        live_bytes as f64 * ratio
    }
}

impl Storage {
    pub(crate) fn compactions(&self) -> Compactions {
        self.compactions.lock().clone()
    }

    pub(crate) fn set_compaction_threshold(&self, percent: u32) {
        self.compactions.lock().threshold = percent;
        self.log.compactor_bell.ring();
    }

    /// Has the background thread compact. Returns false if a compaction is under way already.
    pub(crate) fn request_compaction(&self) -> bool {
        let mut compactions = self.compactions.lock();
        let is_idle = !compactions.is_requested && !compactions.is_running;
        compactions.is_requested |= is_idle;
        self.log.compactor_bell.ring();
        is_idle
    }

    pub(super) fn run_compactor(&self, source: &impl Source) {
        let mut rested = Instant::now();
        while !self.log.is_closing() {
            let (compactions, now) = (self.compactions(), Instant::now());
            if now < rested && !compactions.is_requested {
                self.log.compactor_bell.wait(Some(rested));
                continue;
            }
            let due = compactions.due(self.log.size(), || source.live_bytes());
            rested = now + now.elapsed() * REST_FACTOR;
            match due {
                Some(due) if due <= Instant::now() => match self.compact(source) {
                    Ok(()) | Err(StorageError::Closed) => {}
                    Err(error) => tracing::warn!("compaction has failed: {error}"),
                },
                _ => self.log.compactor_bell.wait(due.filter(|_| self.log.failure().is_none())),
            }
        }
    }

    /// Compacts on this thread. A failure leaves the log working, unless it was the log's own.
    pub(crate) fn compact(&self, source: &impl Source) -> Result<()> {
        let _alone = self.maintenance.lock();
        {
            let mut compactions = self.compactions.lock();
            (compactions.is_requested, compactions.is_running) = (false, true);
        }
        let outcome = self.replace_old_logs(source);
        let mut compactions = self.compactions.lock();
        compactions.is_running = false;
        compactions.completed += u64::from(outcome.is_ok());
        compactions.last_error = outcome.clone().err();
        compactions.last_end = Some(Instant::now());
        outcome
    }

    /// The switch comes before the capture, so that no lock of the data is held for it. The new
    /// log may therefore start with records that the snapshot covers, and recovery skips those.
    fn replace_old_logs(&self, source: &impl Source) -> Result<()> {
        self.keep_going()?;
        let number = self.log.number() + 1;
        self.folder.prune(0)?;
        let old_size = self.log.switch_to(self.folder.create_log(number)?);
        let live_bytes = source.live_bytes();
        let (mark, image) = source.capture()?;
        self.log.sync_all()?;
        let keep_going = || self.keep_going();
        let size =
            self.folder.write_snapshot(FileKind::Snapshot, number, &mark, image, keep_going)?;
        self.log.forget(old_size);
        {
            let mut compactions = self.compactions.lock();
            (compactions.snapshot_size, compactions.live_at_snapshot) = (size, Some(live_bytes));
        }
        self.folder.prune(number)
    }

    /// Replaces the folder's whole content, atomically, by data from another history. The log
    /// continues from `mark`; records appended in the meantime are dropped with the old history.
    pub(crate) fn replace(&self, mark: Mark, image: impl Image) -> Result<()> {
        let _alone = self.maintenance.lock();
        self.keep_going()?;
        let number = self.log.number() + 1;
        self.folder.prune(0)?;
        let file = self.folder.create_log(number)?;
        let keep_going = || self.keep_going();
        let size = self.folder.write_snapshot(FileKind::Snapshot, number, &mark, image, keep_going);
        let size = size.inspect_err(|cause| {
            // If the snapshot got its name, nobody knows which history a crash would leave.
            if !self.folder.list().is_ok_and(|listing| listing.snapshot != Some(number)) {
                self.log.fail(cause);
            }
        })?;
        self.log.restart(file, mark);
        {
            let mut compactions = self.compactions.lock();
            (compactions.snapshot_size, compactions.live_at_snapshot) = (size, None);
        }
        if let Err(error) = self.folder.prune(number) {
            tracing::warn!("old files stay until the next compaction: {error}");
        }
        Ok(())
    }

    fn keep_going(&self) -> Result<()> {
        if self.log.is_closing() { Err(StorageError::Closed) } else { self.log.check() }
    }
}
