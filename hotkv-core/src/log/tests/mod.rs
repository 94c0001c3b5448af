//! The log on a simulated disk. Most tests put a [`Tape`] on it in place of the engine: data that
//! is nothing but its records laid end to end.

mod commit;
mod crash;
mod damage;
mod database;
mod sample;

use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::simulated::SimulatedDisk;
use super::error::Result;
use super::harness::folder;
use super::{Image, Level, Mark, Position, Source, Storage, SyncMode};

impl Image for Vec<u8> {
    fn records(self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.chunks(1000).try_for_each(sink)
    }
}

#[derive(Clone)]
struct Tape {
    storage: Arc<Storage>,
    data: Arc<Mutex<Vec<u8>>>,
}

impl Source for Tape {
    type Image = Vec<u8>;

    fn capture(&self) -> Result<(Mark, Vec<u8>)> {
        let (data, log) = (self.data.lock(), &self.storage.log);
        Ok((Mark { position: log.appended(), history: log.history() }, data.clone()))
    }

    fn live_bytes(&self) -> u64 {
        self.data.lock().len() as u64
    }
}

impl Tape {
    /// Starts no threads, so the steps on the disk are the same in every run.
    fn open(disk: &SimulatedDisk, mode: SyncMode) -> Result<Self> {
        let mut data = Vec::new();
        let storage = Storage::open(folder(disk), mode, &mut |records| {
            data.extend_from_slice(records);
            Ok(())
        })?;
        Ok(Self { storage, data: Arc::new(Mutex::new(data)) })
    }

    fn start(disk: &SimulatedDisk, mode: SyncMode) -> Self {
        let tape = Self::open(disk, mode).unwrap();
        tape.storage.start(Arc::new(tape.clone())).unwrap();
        tape
    }

    fn append(&self, record: &[u8]) -> Position {
        let mut data = self.data.lock();
        data.extend_from_slice(record);
        self.storage.log.append(record)
    }

    fn write(&self, level: Level, record: &[u8]) -> Result<Position> {
        let position = self.append(record);
        self.storage.log.reach(level, position).map(|()| position)
    }

    fn data(&self) -> Vec<u8> {
        self.data.lock().clone()
    }
}

fn load(disk: &SimulatedDisk) -> Result<Vec<u8>> {
    Tape::open(disk, SyncMode::Always).map(|tape| tape.data())
}
