//! The way of a record from memory to the kernel to the disk.
//!
//! Appending only copies into a buffer. A thread that needs its record written or synced does
//! that itself, for all who appended before it. A task leaves the work to a background thread.

mod crowd;
mod output;
mod threads;

use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crossbeam_utils::atomic::AtomicCell;
use parking_lot::Mutex;

use self::crowd::Crowd;
use self::output::Output;
use super::Position;
use super::bell::Bell;
use super::error::{Result, StorageError};
use super::file::FrameWriter;
use super::format::{FrameBuffer, Mark};
use super::mode::{Level, SyncMode};
use super::stage::{Enlistment, Stage, Turn};
use crate::histogram::Meter;

/// How long after a write the log is flushed, and its size looked at, if nobody asks sooner.
const TICK: Duration = Duration::from_secs(1);
/// A buffer this large is written without waiting for anybody to ask.
const FULL_BUFFER: usize = 256 << 10;
/// The compactor is told each time the log has grown by this much.
const GROWTH_STEP: u64 = 1 << 20;
/// Beyond this size a frame's sync is dominated by its bytes, and writing zeros first is a loss.
const LARGE_FRAME: usize = 32 << 10;

pub(crate) struct Log {
    mode: AtomicCell<SyncMode>,
    pending: Mutex<Pending>,
    /// Changed only under the lock of `pending`.
    appended: AtomicU64,
    /// The empty buffer that takes the place of the pending one.
    spare: Mutex<FrameBuffer>,
    output: Mutex<Output>,
    /// A copy of what `output` knows, because its lock is held during writes.
    history: Mutex<Vec<u8>>,
    written: Arc<Stage>,
    synced: Arc<Stage>,
    crowd: Crowd,
    /// The first failure. Nothing is written after it, because what is on the disk is unknown.
    failure: OnceLock<StorageError>,
    is_closing: AtomicBool,
    /// A copy too: the bytes in all the logs that follow the snapshot.
    size: AtomicU64,
    writer_bell: Bell,
    syncer_bell: Bell,
    /// Set with a ring of `syncer_bell` that asks for a sync, and not only for a look at the tick.
    is_sync_wanted: AtomicBool,
    pub(super) compactor_bell: Bell,
    pub(crate) sync_times: Meter,
}

#[derive(Default)]
struct Pending {
    records: FrameBuffer,
    next_tick: Option<Instant>,
}

impl Log {
    /// Continues a log in which everything up to `mark` is synced.
    pub(super) fn new(file: FrameWriter, mark: Mark, size: u64, mode: SyncMode) -> Self {
        let earlier_size = size.saturating_sub(file.end());
        let output = Output::new(file, mark.clone(), earlier_size);
        Self {
            mode: AtomicCell::new(mode),
            pending: Mutex::default(),
            appended: AtomicU64::new(mark.position),
            spare: Mutex::default(),
            size: AtomicU64::new(output.size()),
            output: Mutex::new(output),
            history: Mutex::new(mark.history),
            written: Arc::new(Stage::new(mark.position)),
            synced: Arc::new(Stage::new(mark.position)),
            crowd: Crowd::default(),
            failure: OnceLock::new(),
            is_closing: AtomicBool::new(false),
            writer_bell: Bell::default(),
            syncer_bell: Bell::default(),
            is_sync_wanted: AtomicBool::new(false),
            compactor_bell: Bell::default(),
            sync_times: Meter::default(),
        }
    }

    #[inline]
    pub(crate) fn mode(&self) -> SyncMode {
        self.mode.load()
    }

    pub(crate) fn set_mode(&self, mode: SyncMode) {
        self.mode.store(mode);
        self.request(mode.promise());
    }

    /// The position after the last record.
    #[inline]
    pub(crate) fn appended(&self) -> Position {
        self.appended.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn reached(&self, level: Level) -> Position {
        self.stage(level).reached()
    }

    /// Why the log takes no more records, if it does not.
    #[inline]
    pub(crate) fn failure(&self) -> Option<&StorageError> {
        self.failure.get()
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.failure().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    pub(crate) fn history(&self) -> Vec<u8> {
        self.history.lock().clone()
    }

    pub(super) fn size(&self) -> u64 {
        self.size.load(Ordering::Relaxed)
    }

    /// Adds a record and returns the position after it. Never touches the disk.
    pub(crate) fn append(&self, record: &[u8]) -> Position {
        let mut pending = self.pending.lock();
        let before = pending.records.body().len();
        pending.records.push(record);
        let position = self.appended.load(Ordering::Relaxed) + record.len() as u64;
        self.appended.store(position, Ordering::Release);
        let starts_tick = pending.next_tick.is_none();
        pending.next_tick.get_or_insert_with(|| Instant::now() + TICK);
        drop(pending);
        if starts_tick {
            self.syncer_bell.ring();
        }
        if before < FULL_BUFFER && before + record.len() >= FULL_BUFFER {
            self.writer_bell.ring();
        }
        position
    }

    /// Blocks until the records up to `position` have come as far as `level`.
    pub(crate) fn reach(&self, level: Level, position: Position) -> Result<()> {
        let position = self.within_history(position);
        if self.reached(level) >= position {
            return Ok(());
        }
        if let Some(turn) = self.written.turn_to_reach(position) {
            self.finish(turn, Self::write_pending)?;
        }
        if level == Level::Synced {
            self.crowd.arrive();
            self.sync_up_to(position)?;
        }
        Ok(())
    }

    /// The records up to `position` must be written.
    fn sync_up_to(&self, position: Position) -> Result<()> {
        let Some(turn) = self.synced.turn_to_reach(position) else { return Ok(()) };
        self.crowd.gather();
        self.finish(turn, |log| log.crowd.serve(|| log.sync_written()))
    }

    /// Like [`Self::reach`], but has a background thread do the work and wake `waker`.
    pub(crate) fn poll_reach(
        &self,
        level: Level,
        position: Position,
        enlistment: &mut Enlistment,
        waker: Option<&Waker>,
    ) -> Poll<Result<()>> {
        let (stage, position) = (self.stage(level), self.within_history(position));
        if stage.reached() < position && self.failure().is_none() {
            match waker.map(|waker| stage.enlist(position, waker)) {
                Some(Some(place)) => {
                    *enlistment = place;
                    if level == Level::Synced {
                        self.crowd.arrive();
                    }
                }
                // The stage has moved on, or ended, since we looked.
                Some(None) => return self.poll_reach(level, position, enlistment, waker),
                None => {}
            }
            self.request(level);
            return Poll::Pending;
        }
        Poll::Ready(if stage.reached() >= position { Ok(()) } else { self.check() })
    }

    pub(crate) fn request_sync(&self) {
        self.is_sync_wanted.store(true, Ordering::Release);
        self.syncer_bell.ring();
    }

    /// Has a background thread bring everything appended so far to `level`.
    fn request(&self, level: Level) {
        match level {
            Level::Written => self.writer_bell.ring(),
            Level::Synced => self.request_sync(),
        }
    }

    /// Stores a new name for the history, and blocks until that is synced.
    pub(crate) fn set_history(&self, history: Vec<u8>) -> Result<()> {
        self.with_turn(Level::Written, |log| {
            let position = log.write_pending()?;
            log.change_output(|output| output.write_history(history.clone()))?;
            *log.history.lock() = history;
            Ok(position)
        })?;
        self.with_turn(Level::Synced, Self::sync_written)
    }

    /// The number of the log that is being written.
    pub(super) fn number(&self) -> u64 {
        self.output.lock().file.number()
    }

    /// Sends all further frames to `file`. Returns the size of the logs before it.
    pub(super) fn switch_to(&self, file: FrameWriter) -> u64 {
        self.change_output(|output| {
            output.switch_to(file);
            output.earlier_size
        })
    }

    /// Syncs all that is appended, and lets go of the retired logs.
    pub(super) fn sync_all(&self) -> Result<()> {
        self.reach(Level::Written, Position::MAX)?;
        self.with_turn(Level::Synced, Self::sync_written)
    }

    pub(super) fn forget(&self, size: u64) {
        self.change_output(|output| output.earlier_size -= size);
    }

    /// Abandons the history so far, and continues in `file` from the snapshot taken at `mark`.
    pub(super) fn restart(&self, file: FrameWriter, mark: Mark) {
        let turns = [self.synced.turn(), self.written.turn()];
        self.change_output(|output| *output = Output::new(file, mark.clone(), 0));
        let mut pending = self.pending.lock();
        pending.records.clear();
        *self.history.lock() = mark.history;
        self.appended.store(mark.position, Ordering::Release);
        turns.iter().flatten().for_each(|turn| turn.set_reached(mark.position));
        drop(pending);
        drop(turns);
        self.wake_all(false);
    }

    /// Refuses all further work, with this cause.
    pub(super) fn fail(&self, cause: &StorageError) {
        self.record_failure(cause);
        self.wake_all(true);
    }

    fn record_failure(&self, cause: &StorageError) {
        if self.failure.set(cause.clone()).is_ok() && *cause != StorageError::Closed {
            tracing::error!("the log has failed, and writes are refused from now on: {cause}");
        }
    }

    /// Tells the background threads to end.
    pub(super) fn begin_closing(&self) {
        self.is_closing.store(true, Ordering::Release);
        [&self.writer_bell, &self.syncer_bell, &self.compactor_bell]
            .into_iter()
            .for_each(Bell::ring);
    }

    pub(super) fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Acquire)
    }

    /// Syncs everything, and then the seal that says so: from then on, any flaw is damage.
    pub(super) fn close(&self) -> Result<()> {
        let outcome = self
            .sync_all()
            .and_then(|()| self.output.lock().file.drop_prepared_space())
            .and_then(|()| self.sync_all());
        self.fail(&StorageError::Closed);
        outcome
    }

    #[inline]
    fn stage(&self, level: Level) -> &Arc<Stage> {
        match level {
            Level::Written => &self.written,
            Level::Synced => &self.synced,
        }
    }

    /// A position from before a restart may lie beyond the end of the present history.
    fn within_history(&self, position: Position) -> Position {
        position.min(self.appended())
    }

    fn with_turn(&self, level: Level, step: impl FnOnce(&Self) -> Result<Position>) -> Result<()> {
        self.stage(level).turn().map_or(Ok(()), |turn| self.finish(turn, step))
    }

    fn finish(&self, turn: Turn<'_>, step: impl FnOnce(&Self) -> Result<Position>) -> Result<()> {
        match self.check().and_then(|()| step(self)) {
            Ok(position) => {
                turn.set_reached(position);
                Ok(())
            }
            Err(cause) => {
                self.record_failure(&cause);
                drop(turn);
                self.wake_all(true);
                Err(cause)
            }
        }
    }

    fn wake_all(&self, has_ended: bool) {
        self.written.wake_all(has_ended);
        self.synced.wake_all(has_ended);
    }

    /// Needs the turn to write.
    fn write_pending(&self) -> Result<Position> {
        let records = &mut *self.spare.lock();
        mem::swap(&mut self.pending.lock().records, records);
        let length = records.body().len();
        self.change_output(|output| {
            if length > 0 {
                output.write_records(records)?;
                if self.mode() == SyncMode::Always && length < LARGE_FRAME {
                    output.file.prepare_space();
                }
            }
            Ok(output.mark.position)
        })
    }

    /// Needs the turn to sync.
    fn sync_written(&self) -> Result<Position> {
        let position = self.written.reached();
        let flush = self.output.lock().begin_flush();
        let started = Instant::now();
        flush.run()?;
        self.sync_times.record(started.elapsed());
        self.change_output(|output| output.end_flush(&flush, self.appended()))?;
        Ok(position)
    }

    fn change_output<R>(&self, change: impl FnOnce(&mut Output) -> R) -> R {
        let mut output = self.output.lock();
        let before = output.size();
        let result = change(&mut output);
        self.size.store(output.size(), Ordering::Relaxed);
        if before / GROWTH_STEP < output.size() / GROWTH_STEP {
            self.compactor_bell.ring();
        }
        result
    }
}
