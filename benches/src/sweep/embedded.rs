//! Times steps through a library, by the CPU time of the process that calls it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use hotkv_core::{Db, SyncMode, Unsynced};
use nix::time::ClockId;
use tempfile::TempDir;

use super::commands::Family;
use super::step::{Items, MOST_BYTES, MOST_STEPS, Words, parse};
use super::{Shape, calls};
use crate::options::scratch_folder;
use crate::served::process::Storage;

/// A way to call hotkv in process. Like a server's connection, it does not wait for the disk.
pub trait Library: Sized {
    /// A database in memory, or with a log in `folder` that is synced every second.
    fn open(folder: Option<&Path>) -> Result<Self>;

    fn adapt_fill(step: &str) -> String {
        step.to_owned()
    }

    /// The time that `commands` take, which repeat `step`. `None` if one of them has no call.
    fn run(&mut self, step: &[Vec<&str>], commands: &[Words]) -> Result<Option<Duration>>;
}

impl Library for Unsynced {
    fn open(folder: Option<&Path>) -> Result<Self> {
        let open = |folder| Db::builder().sync_mode(SyncMode::EverySecond).open(folder);
        Ok(folder.map(open).transpose()?.unwrap_or_else(Db::in_memory).unsynced())
    }

    fn run(&mut self, step: &[Vec<&str>], commands: &[Words]) -> Result<Option<Duration>> {
        let calls: Option<Vec<_>> = step.iter().map(|command| calls::find(command)).collect();
        let Some(calls) = calls else { return Ok(None) };
        let start = cpu_time()?;
        calls.iter().cycle().zip(commands).try_for_each(|(call, words)| call(self, words))?;
        Ok(Some(cpu_time()? - start))
    }
}

pub struct Embedded<L> {
    library: L,
    items: Items,
    _folder: TempDir,
}

impl<L: Library> Embedded<L> {
    /// `None` if the library lacks what the family needs.
    pub fn filled(shape: &Shape, family: &Family) -> Result<Option<Self>> {
        let folder = scratch_folder()?;
        let library = L::open(matches!(shape.storage, Storage::Log(_)).then(|| folder.path()))?;
        let items = Items::new(shape.count(family), shape.value_bytes);
        let mut this = Self { library, items, _folder: folder };
        let depth = (MOST_BYTES / shape.value_bytes).clamp(1, MOST_STEPS);
        for &(text, most) in family.fill {
            let (text, count) = (L::adapt_fill(text), this.items.count.min(most));
            let step = parse(&text);
            for start in (0..count).step_by(depth) {
                let commands = this.items.words_of(&step, start..count.min(start + depth));
                if this.library.run(&step, &commands)?.is_none() {
                    return Ok(None);
                }
            }
        }
        Ok(Some(this))
    }

    /// Nanoseconds for each step, or `None` if one of its commands has no call.
    pub fn time(&mut self, text: &str, least: Duration) -> Result<Option<f64>> {
        let step = parse(text);
        let (mut spent, mut steps, mut depth) = (Duration::ZERO, 0, 1);
        while spent < least {
            let indexes: Vec<_> = (0..depth).map(|_| self.items.pick()).collect();
            let commands = self.items.words_of(&step, indexes);
            let time = self.library.run(&step, &commands);
            let Some(time) = time.with_context(|| format!("{text} failed in process"))? else {
                return Ok(None);
            };
            spent += time;
            steps += depth;
            let bytes: usize = commands.iter().flatten().map(Vec::len).sum();
            depth = (depth * MOST_BYTES / bytes).clamp(1, MOST_STEPS.min(depth * 2));
        }
        Ok(Some(spent.as_secs_f64() * 1e9 / steps as f64))
    }
}

fn cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}
