//! Measures the data by visiting every key, when a figure is wanted and the last is old.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use hotkv_core::AnyStore;
use parking_lot::Mutex;

use super::Usage;
use crate::server::Shared;

/// A figure stands for this many times as long as it took to measure.
const REST_FACTOR: u32 = 20;

/// More keys than this take too long to visit while a client waits.
const MAX_KEYS_INLINE: usize = 20_000;

pub(crate) struct Survey(Mutex<State>);

struct State {
    last: Option<Usage>,
    /// When the last figure is old. There is no such time while the next is being measured.
    old_at: Option<Instant>,
}

impl Default for Survey {
    fn default() -> Self {
        Self(Mutex::new(State { last: None, old_at: Some(Instant::now()) }))
    }
}

pub(super) fn usage(server: &Arc<Shared>, store: &AnyStore) -> Usage {
    let survey = &server.survey;
    let (last, is_old) = {
        let mut state = survey.0.lock();
        (state.last, state.old_at.take_if(|old_at| *old_at <= Instant::now()).is_some())
    };
    match last {
        Some(last) if !is_old || (has_many_keys(store) && renew_in_background(server)) => last,
        _ => survey.renew(store),
    }
}

fn has_many_keys(store: &AnyStore) -> bool {
    let databases = store.stats().map(|stats| stats.databases).unwrap_or_default();
    databases.iter().map(|database| database.keys).sum::<usize>() > MAX_KEYS_INLINE
}

/// Returns whether a thread could be started.
fn renew_in_background(server: &Arc<Shared>) -> bool {
    let server = Arc::clone(server);
    let renew = move || server.survey.renew(&server.db.unsynced().as_any());
    thread::Builder::new().name("hotkv-survey".into()).spawn(renew).is_ok()
}

impl Survey {
    fn renew(&self, store: &AnyStore) -> Usage {
        let started = Instant::now();
        // A closed database holds nothing.
        let used = store.footprint().unwrap_or(0);
        let mut state = self.0.lock();
        state.old_at = Some(started + started.elapsed() * REST_FACTOR);
        let peak = state.last.map_or(used, |last| last.peak.max(used));
        *state.last.insert(Usage { used, peak })
    }
}
