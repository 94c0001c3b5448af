//! Times steps through the Rust API, by the CPU time of this process.

use std::time::Duration;

use anyhow::{Context, Result};
use hotkv_core::{Db, SyncMode, Unsynced};
use nix::time::ClockId;
use tempfile::TempDir;

use super::Shape;
use super::calls::{self, Call};
use super::commands::Family;
use super::step::{Items, MOST_BYTES, MOST_STEPS, parse};
use crate::options::scratch_folder;
use crate::served::process::Storage;

pub struct Embedded {
    /// Like a server's connection, it does not wait for the disk after each call.
    db: Unsynced,
    items: Items,
    _folder: TempDir,
}

impl Embedded {
    /// `None` if the family needs a server.
    pub fn filled(shape: &Shape, family: &Family) -> Result<Option<Self>> {
        let folder = scratch_folder()?;
        let db = match shape.storage {
            Storage::Memory => Db::in_memory(),
            Storage::Log(_) => Db::builder().sync_mode(SyncMode::EverySecond).open(&folder)?,
        };
        let items = Items::new(shape.count(family), shape.value_bytes);
        let mut this = Self { db: db.unsynced(), items, _folder: folder };
        for &(step, most) in family.fill {
            let step = parse(step);
            let Some(calls) = find_calls(&step) else { return Ok(None) };
            for index in 0..this.items.count.min(most) {
                let commands = this.items.words_of(&step, index);
                calls.iter().zip(&commands).try_for_each(|(call, words)| call(&this.db, words))?;
            }
        }
        Ok(Some(this))
    }

    /// Nanoseconds for each step, or `None` if one of its commands has no call.
    pub fn time(&mut self, text: &str, least: Duration) -> Result<Option<f64>> {
        let step = parse(text);
        let Some(calls) = find_calls(&step) else { return Ok(None) };
        let most = (MOST_BYTES / self.items.value_bytes).clamp(1, MOST_STEPS);
        let (mut spent, mut steps) = (Duration::ZERO, 0);
        while spent < least {
            let depth = (steps + 1).min(most);
            let indexes: Vec<_> = (0..depth).map(|_| self.items.pick()).collect();
            let commands: Vec<_> =
                indexes.into_iter().flat_map(|index| self.items.words_of(&step, index)).collect();
            let start = cpu_time()?;
            for (call, words) in calls.iter().cycle().zip(&commands) {
                call(&self.db, words).with_context(|| format!("{text} failed in process"))?;
            }
            spent += cpu_time()? - start;
            steps += depth;
        }
        Ok(Some(spent.as_secs_f64() * 1e9 / steps as f64))
    }
}

fn find_calls(step: &[Vec<&str>]) -> Option<Vec<Call>> {
    step.iter().map(|command| calls::find(command)).collect()
}

fn cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}
