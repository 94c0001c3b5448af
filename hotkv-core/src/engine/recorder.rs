//! Gathers what an operation does, as it does it.

use std::cell::Cell;

use super::Engine;
use crate::effect::{Change, Effect};
use crate::keyspace::Key;

/// A buffer larger than this is not kept for the thread's next record.
const KEPT_CAPACITY: usize = 64 * 1024;

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// The record of one operation, and the time at which it all happens.
pub(super) struct Recorder<'e> {
    pub(super) engine: &'e Engine,
    record: Vec<u8>,
    now: Option<i64>,
    /// Replayed effects are already in a record, and include every expiry that took place.
    pub(super) replaying: bool,
}

impl<'e> Recorder<'e> {
    #[inline]
    pub(super) fn new(engine: &'e Engine) -> Self {
        Self { engine, record: Vec::new(), now: None, replaying: false }
    }

    #[inline]
    pub(super) fn now(&mut self) -> i64 {
        *self.now.get_or_insert_with(|| self.engine.clock.unix_millis())
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.engine.journal.is_recording() && !self.replaying
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.record.is_empty()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, effect: Effect<'_>) {
        if self.is_on() {
            self.encode(&effect);
        }
    }

    #[inline(always)]
    pub(super) fn push_on(&mut self, key: Key<'_>, effect: Effect<'_>) {
        self.push(Effect::Select { database: key.database, key: key.bytes });
        self.push(effect);
    }

    /// Adds effects that are encoded already.
    pub(super) fn extend(&mut self, effects: &[u8]) {
        if self.is_on() {
            self.buffer().extend_from_slice(effects);
        }
    }

    fn encode(&mut self, effect: &Effect<'_>) {
        effect.encode(self.buffer());
    }

    #[inline]
    fn buffer(&mut self) -> &mut Vec<u8> {
        if self.record.capacity() == 0 {
            self.record = SPARE.try_with(Cell::take).unwrap_or_default();
        }
        &mut self.record
    }

    /// Hands the record to the journal, and returns its position, or 0 if there is none.
    #[inline]
    pub(super) fn commit(&mut self) -> crate::journal::Position {
        if self.record.is_empty() {
            return 0;
        }
        let mut record = std::mem::take(&mut self.record);
        let position = self.engine.journal.append(&record);
        if record.capacity() <= KEPT_CAPACITY {
            record.clear();
            _ = SPARE.try_with(|spare| spare.set(record));
        }
        position
    }
}

/// Who must hear of the changes to a key.
#[derive(Clone, Copy, Default)]
pub(super) struct Impact {
    pub(super) changed: bool,
    pub(super) breaks_watches: bool,
    pub(super) may_wake: bool,
}

impl Impact {
    /// The key appeared, vanished or was replaced.
    pub(super) const TOTAL: Self = Self { changed: true, breaks_watches: true, may_wake: true };
}

/// Where an operation reports each change that it makes to one value.
pub(crate) struct Changes<'a, 'e> {
    pub(super) recorder: &'a mut Recorder<'e>,
    pub(super) key: &'a Key<'a>,
    pub(super) expiry: Option<i64>,
    pub(super) impact: Impact,
}

impl Changes<'_, '_> {
    #[inline(always)]
    pub(crate) fn record<'c>(&mut self, change: impl Change<'c>) {
        self.impact.breaks_watches |= change.breaks_watches();
        self.impact.may_wake |= change.may_wake();
        let is_first = !std::mem::replace(&mut self.impact.changed, true);
        if self.recorder.is_on() {
            if is_first {
                let Key { database, bytes: key, .. } = *self.key;
                self.recorder.encode(&Effect::Select { database, key });
            }
            self.recorder.encode(&change.into_effect());
        }
    }

    /// The Unix millisecond of the operation. It stands still in a transaction.
    #[inline]
    pub(crate) fn now(&mut self) -> i64 {
        self.recorder.now()
    }

    /// Has the key count as modified to those who watch it, even if nothing is recorded.
    pub(crate) fn break_watches(&mut self) {
        self.impact.breaks_watches = true;
    }

    /// Has the key's waiters attempted again, whatever the recorded changes say.
    pub(crate) fn wake(&mut self) {
        self.impact.may_wake = true;
    }

    /// Like [`Locked::discard`](super::Locked::discard).
    pub(crate) fn discard(&self, garbage: impl Send + 'static, footprint: usize) {
        self.recorder.engine.reaper.discard(garbage, footprint);
    }

    /// The expiry of the key being changed.
    #[inline]
    pub(crate) fn expiry(&self) -> Option<i64> {
        self.expiry
    }
}
