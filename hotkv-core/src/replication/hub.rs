//! What writers, feeds and the waits for replicas share.
//!
//! Its lock comes after the shards' and a waiter's, and before the log's. No waker is called or
//! dropped under it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Poll, Waker};

use bytes::Bytes;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::backlog::Backlog;
use super::{Limits, Progress, Update};
use crate::engine::reentry;
use crate::journal::Position;
use crate::{Error, Result};

const LAGGED: Error = Error::Replication("it has fallen too far behind");

type Wakers = SmallVec<[Waker; 4]>;

/// What a replica can confirm of a record.
#[derive(Clone, Copy)]
pub(crate) enum Confirmation {
    Applied,
    Synced,
}

#[derive(Default)]
pub(crate) struct Hub {
    /// Whether it gets the records. Changes only while every shard is locked.
    is_on: AtomicBool,
    /// The end of the backlog.
    end: AtomicU64,
    /// Whether a reader sleeps although there is news for it.
    must_wake: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    backlog: Backlog,
    limits: Limits,
    readers: BTreeMap<u64, Reader>,
    /// For each [`Confirmation`], the waits by their position and a serial number.
    waits: [BTreeMap<(Position, u64), Waker>; 2],
    has_sleepers: bool,
    serial: u64,
    /// The serial number when waits were last revoked, and the error that they got.
    revoked: Option<(u64, Error)>,
}

struct Reader {
    cursor: Position,
    /// What goes out once the cursor has reached its position.
    notes: VecDeque<(Position, Update)>,
    note_bytes: u64,
    /// The position of the last [`Update::Sync`] among them.
    sync_asked: Option<Position>,
    is_replica: bool,
    /// Whether a wait for replicas has begun since it last asked.
    is_urged: bool,
    /// For each [`Confirmation`], how far.
    confirmed: [Option<Position>; 2],
    failure: Option<Error>,
    waker: Option<Waker>,
}

impl Hub {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(crate) fn end(&self) -> Position {
        self.end.load(Acquire)
    }

    /// Forgets the records, and says where the next will start and whether it gets them.
    pub(crate) fn reset(&self, position: Position, is_on: bool) {
        self.state.lock().backlog = Backlog::starting_at(position);
        self.end.store(position, Release);
        self.is_on.store(is_on, Relaxed);
    }

    pub(crate) fn set_limits(&self, limits: Limits) {
        let mut state = self.state.lock();
        state.limits = limits;
        state.trim();
    }

    /// Runs `log` under the lock, so that both see the records in the same order.
    #[inline]
    pub(crate) fn append(&self, records: &[u8], log: impl FnOnce()) -> Position {
        let mut state = self.state.lock();
        log();
        if state.backlog.push(records) {
            state.trim();
        }
        self.end.store(state.backlog.end(), Release);
        self.announce(&mut state);
        state.backlog.end()
    }

    /// Has every feed pass `message` on, after the records so far.
    pub(crate) fn relay(&self, message: &Bytes) {
        let mut state = self.state.lock();
        let end = state.backlog.end();
        for reader in state.replicas_mut() {
            reader.push_note(end, Update::Message(message.clone()));
        }
        state.trim();
        self.announce(&mut state);
        drop(state);
        self.wake_readers();
    }

    #[inline]
    fn announce(&self, state: &mut State) {
        if std::mem::take(&mut state.has_sleepers) {
            self.must_wake.store(true, Relaxed);
        }
    }

    /// Tells the readers of what was announced. Every operation calls it once it has unlocked.
    #[inline]
    pub(crate) fn wake_readers(&self) {
        if self.must_wake.load(Relaxed) {
            self.wake_sleepers();
        }
    }

    #[inline(never)]
    fn wake_sleepers(&self) {
        let mut state = self.state.lock();
        self.must_wake.store(false, Relaxed);
        let wakers: Wakers =
            state.readers.values_mut().filter_map(|reader| reader.waker.take()).collect();
        drop(state);
        wakers.into_iter().for_each(reentry::wake);
    }

    /// Adds a reader at `position`, if the backlog holds that.
    pub(super) fn add_reader(&self, position: Position, is_replica: bool) -> Option<u64> {
        let state = &mut *self.state.lock();
        let end = state.backlog.end();
        if !(state.backlog.start()..=end).contains(&position) {
            return None;
        }
        let mut reader = Reader {
            cursor: position,
            notes: VecDeque::new(),
            note_bytes: 0,
            sync_asked: None,
            is_replica,
            is_urged: false,
            confirmed: [None; 2],
            failure: None,
            waker: None,
        };
        if is_replica && !state.waits[Confirmation::Synced as usize].is_empty() {
            reader.ask_for_sync(end, end);
        }
        state.serial += 1;
        state.readers.insert(state.serial, reader);
        Some(state.serial)
    }

    pub(super) fn remove_reader(&self, id: u64) {
        let mut state = self.state.lock();
        let _reader = state.readers.remove(&id);
        state.trim();
        drop(state);
    }

    pub(super) fn has_readers(&self) -> bool {
        self.state.lock().readers.values().any(|reader| reader.failure.is_none())
    }

    /// For each replica, the bytes of records that it has yet to confirm as applied.
    pub(crate) fn replica_lags(&self) -> Vec<u64> {
        let mut state = self.state.lock();
        let end = state.backlog.end();
        let applied =
            |it: &Reader| it.confirmed[Confirmation::Applied as usize].unwrap_or(it.cursor);
        state.replicas_mut().map(|reader| end.saturating_sub(applied(reader))).collect()
    }

    pub(crate) fn fail_readers(&self, error: &Error) {
        let mut state = self.state.lock();
        state.readers.values_mut().for_each(|reader| reader.fail(error));
        self.announce(&mut state);
    }

    /// A reader's cursor, and the bytes that it has yet to read.
    pub(super) fn reader_status(&self, id: u64) -> Result<(Position, u64)> {
        let mut state = self.state.lock();
        let end = state.backlog.end();
        live(&mut state.readers, id).map(|reader| (reader.cursor, reader.lag(end)))
    }

    pub(super) fn poll_read(&self, id: u64, waker: &Waker) -> Poll<Result<Update>> {
        let mut waker = Some(waker.clone());
        let state = &mut *self.state.lock();
        let reader = live(&mut state.readers, id)?;
        if let Some((_, note)) = reader.notes.pop_front_if(|(at, _)| *at <= reader.cursor) {
            reader.note_bytes -= footprint(&note);
            return Poll::Ready(Ok(note));
        }
        if reader.cursor == state.backlog.end() {
            std::mem::swap(&mut reader.waker, &mut waker);
            state.has_sleepers = true;
            return Poll::Pending;
        }
        let records = state.backlog.read(reader.cursor);
        reader.cursor += records.len() as u64;
        state.trim();
        Poll::Ready(Ok(Update::Records(records)))
    }

    pub(super) fn poll_urged(&self, id: u64, waker: &Waker) -> Poll<Result<()>> {
        let mut waker = Some(waker.clone());
        let state = &mut *self.state.lock();
        let reader = live(&mut state.readers, id)?;
        if std::mem::take(&mut reader.is_urged) {
            return Poll::Ready(Ok(()));
        }
        std::mem::swap(&mut reader.waker, &mut waker);
        Poll::Pending
    }

    /// Wakes only the waits whose positions this replica has just passed.
    pub(super) fn confirm(&self, id: u64, progress: Progress) -> Result<()> {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let reader = live(&mut state.readers, id)?;
        let news = [Some(progress.applied), progress.synced];
        if news.iter().any(|position| *position > Some(reader.cursor)) {
            return Err(Error::Replication("it has confirmed more than it was sent"));
        }
        let mut wakers = Wakers::new();
        for ((new, confirmed), waits) in
            news.into_iter().zip(&mut reader.confirmed).zip(&state.waits)
        {
            let Some(new) = new.filter(|_| new > *confirmed) else { continue };
            let first = confirmed.replace(new).map_or(0, |old| old + 1);
            wakers.extend(waits.range((first, 0)..(new + 1, 0)).map(|(_, waker)| waker.clone()));
        }
        drop(guard);
        wakers.into_iter().for_each(reentry::wake);
        Ok(())
    }

    /// Ends with `error` every wait for replicas that has begun.
    pub(crate) fn revoke_waits(&self, error: &Error) {
        let mut state = self.state.lock();
        state.revoked = Some((state.serial, error.clone()));
        let waits = std::mem::take(&mut state.waits);
        drop(state);
        waits.into_iter().flat_map(BTreeMap::into_values).for_each(reentry::wake);
    }
}

fn live(readers: &mut BTreeMap<u64, Reader>, id: u64) -> Result<&mut Reader> {
    let reader = readers.get_mut(&id).ok_or(Error::Closed)?;
    reader.failure.clone().map_or(Ok(reader), Err)
}

fn footprint(note: &Update) -> u64 {
    let bytes = if let Update::Message(message) = note { message.len() } else { 0 };
    (size_of::<(Position, Update)>() + bytes) as u64
}

impl State {
    fn replicas_mut(&mut self) -> impl Iterator<Item = &mut Reader> {
        self.readers.values_mut().filter(|reader| reader.is_replica && reader.failure.is_none())
    }

    /// Gives up on the readers that lag too far, and drops the records that nobody needs.
    fn trim(&mut self) {
        let (end, Limits { backlog, lag }) = (self.backlog.end(), self.limits);
        let mut needed = end.saturating_sub(backlog);
        for reader in self.readers.values_mut().filter(|reader| reader.failure.is_none()) {
            if reader.lag(end) > lag.max(backlog) {
                reader.fail(&LAGGED);
            } else {
                needed = needed.min(reader.cursor);
            }
        }
        self.backlog.forget_until(needed);
    }
}

impl Reader {
    fn lag(&self, end: Position) -> u64 {
        end - self.cursor + self.note_bytes
    }

    fn push_note(&mut self, position: Position, note: Update) {
        self.note_bytes += footprint(&note);
        self.notes.push_back((position, note));
    }

    fn ask_for_sync(&mut self, position: Position, end: Position) {
        if self.sync_asked < Some(position) {
            self.sync_asked = Some(end);
            self.push_note(end, Update::Sync);
        }
    }

    fn fail(&mut self, error: &Error) {
        self.failure.get_or_insert_with(|| error.clone());
        self.notes = VecDeque::new();
    }
}

/// One wait's count of the replicas that have confirmed a position.
pub(crate) struct Tally {
    hub: Arc<Hub>,
    of: Confirmation,
    /// Its position and serial number.
    place: (Position, u64),
    /// The most so far. A replica that leaves afterwards has still confirmed.
    count: usize,
}

impl Tally {
    /// `None` if there are no replicas.
    pub(crate) fn begin(hub: &Arc<Hub>, of: Confirmation, position: Position) -> Option<Self> {
        let mut state = hub.state.lock();
        state.replicas_mut().next()?;
        for reader in
            state.replicas_mut().filter(|reader| reader.confirmed[of as usize] < Some(position))
        {
            reader.is_urged = true;
            hub.must_wake.store(true, Relaxed);
        }
        state.serial += 1;
        Some(Self { hub: Arc::clone(hub), of, place: (position, state.serial), count: 0 })
    }

    pub(crate) fn count(&self) -> usize {
        self.count_in(&mut self.hub.state.lock()).unwrap_or(self.count)
    }

    /// Waits for `wanted` replicas, and asks them to sync if that is what they must confirm.
    pub(crate) fn poll(&mut self, wanted: usize, waker: &Waker) -> Poll<Result<()>> {
        let waker = waker.clone();
        let mut state = self.hub.state.lock();
        self.count = self.count_in(&mut state)?;
        if self.count >= wanted {
            return Poll::Ready(Ok(()));
        }
        let _stale = state.waits[self.of as usize].insert(self.place, waker);
        if matches!(self.of, Confirmation::Synced) {
            let end = state.backlog.end();
            state.replicas_mut().for_each(|reader| reader.ask_for_sync(self.place.0, end));
            self.hub.announce(&mut state);
        }
        drop(state);
        self.hub.wake_readers();
        Poll::Pending
    }

    fn count_in(&self, state: &mut State) -> Result<usize> {
        let (position, serial) = self.place;
        if let Some((_, error)) = state.revoked.as_ref().filter(|(last, _)| serial <= *last) {
            return Err(error.clone());
        }
        let has_it = |reader: &&mut Reader| reader.confirmed[self.of as usize] >= Some(position);
        Ok(state.replicas_mut().filter(has_it).count().max(self.count))
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        // Named, so that it is dropped after the lock.
        let _waker = self.hub.state.lock().waits[self.of as usize].remove(&self.place);
    }
}
