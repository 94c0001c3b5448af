//! A disk in memory that keeps written and synced data apart, and shows what a power cut leaves.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Disk, File};

/// Far smaller than a real sector, so that even short frames are torn.
const SECTOR: usize = 16;

/// A call that changes the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Create,
    Rename,
    Remove,
    SyncFolder,
    Write,
    Truncate,
    SyncFile,
}

/// Runs before each step. It may block, look at the disk or make the step fail.
type Hook = Arc<dyn Fn(Step, &SimulatedDisk) -> io::Result<()> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct SimulatedDisk {
    state: Arc<Mutex<State>>,
    hook: Option<Hook>,
}

#[derive(Clone, Default)]
struct State {
    files: Vec<Content>,
    names: Names,
    synced_names: Names,
    unsynced_renames: Vec<Rename>,
}

type Names = BTreeMap<String, usize>;

/// A creation has no old name, and a removal no new one.
#[derive(Clone)]
struct Rename {
    file: usize,
    from: Option<String>,
    to: Option<String>,
}

impl Rename {
    fn apply(&self, names: &mut Names) {
        names.retain(|name, file| Some(name) != self.from.as_ref() || *file != self.file);
        names.extend(self.to.clone().map(|name| (name, self.file)));
    }
}

#[derive(Clone, Default)]
struct Content {
    cached: Vec<u8>,
    synced: Vec<u8>,
    unsynced: Vec<Change>,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, content: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => {
                let end = offset + bytes.len();
                content.resize(end.max(content.len()), 0);
                content[*offset..end].copy_from_slice(bytes);
            }
            Self::Resize(size) => content.resize(*size, 0),
        }
    }

    /// Applies the change wholly, in part or not at all.
    fn tear(&self, content: &mut Vec<u8>, random: &mut fastrand::Rng) {
        match (self, random.u8(..4)) {
            (_, 0) => {}
            (Self::Write(offset, bytes), 1) => {
                for (index, sector) in bytes.chunks(SECTOR).enumerate() {
                    if random.bool() {
                        Self::Write(offset + index * SECTOR, sector.to_vec()).apply(content);
                    }
                }
            }
            _ => self.apply(content),
        }
    }
}

impl SimulatedDisk {
    pub(crate) fn holding(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let mut state = State::default();
        for (name, bytes) in files {
            state.names.insert(name, state.files.len());
            state.files.push(Content { cached: bytes.clone(), synced: bytes, unsynced: vec![] });
        }
        state.synced_names = state.names.clone();
        Self { state: Arc::new(Mutex::new(state)), hook: None }
    }

    /// What a reader sees now.
    pub(crate) fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let state = self.state.lock();
        let content = |file: usize| state.files[file].cached.clone();
        state.names.iter().map(|(name, &file)| (name.clone(), content(file))).collect()
    }

    pub(crate) fn with_hook(
        self,
        hook: impl Fn(Step, &Self) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { hook: Some(Arc::new(hook)), ..self }
    }

    /// A copy of the disk as the next process finds it, if this one is killed now.
    pub(crate) fn after_kill(&self) -> Self {
        Self { state: Arc::new(Mutex::new(self.state.lock().clone())), hook: None }
    }

    /// One of the disks that a power cut may leave now. Seed 0 keeps nothing that is unsynced.
    pub(crate) fn after_power_cut(&self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let state = self.state.lock();
        let mut names = state.synced_names.clone();
        for rename in state.unsynced_renames.iter().filter(|_| seed != 0 && random.bool()) {
            rename.apply(&mut names);
        }
        Self::holding(names.into_iter().map(|(name, file)| {
            let mut bytes = state.files[file].synced.clone();
            for change in state.files[file].unsynced.iter().filter(|_| seed != 0) {
                change.tear(&mut bytes, &mut random);
            }
            (name, bytes)
        }))
    }

    fn begin(&self, step: Step) -> io::Result<()> {
        self.hook.as_ref().map_or(Ok(()), |hook| hook(step, self))
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.state.lock().names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn relink(&self, file: usize, from: Option<&str>, to: Option<&str>) {
        let rename = Rename { file, from: from.map(str::to_owned), to: to.map(str::to_owned) };
        let mut state = self.state.lock();
        rename.apply(&mut state.names);
        state.unsynced_renames.push(rename);
    }
}

impl Disk for SimulatedDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.state.lock().names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.begin(Step::Create)?;
        if self.find(name).is_ok() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let file = {
            let mut state = self.state.lock();
            state.files.push(Content::default());
            state.files.len() - 1
        };
        self.relink(file, None, Some(name));
        self.open(name, true)
    }

    fn open(&self, name: &str, _writable: bool) -> io::Result<Box<dyn File>> {
        Ok(Box::new(SimulatedFile { disk: self.clone(), file: self.find(name)? }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.begin(Step::Rename)?;
        self.relink(self.find(from)?, Some(from), Some(to));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.begin(Step::Remove)?;
        self.relink(self.find(name)?, Some(name), None);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        self.begin(Step::SyncFolder)?;
        let mut state = self.state.lock();
        state.synced_names = state.names.clone();
        state.unsynced_renames.clear();
        Ok(())
    }

    fn release(&self) {}
}

struct SimulatedFile {
    disk: SimulatedDisk,
    file: usize,
}

impl SimulatedFile {
    fn content<R>(&self, visit: impl FnOnce(&mut Content) -> R) -> R {
        visit(&mut self.disk.state.lock().files[self.file])
    }

    fn change(&self, change: Change) {
        self.content(|content| {
            change.apply(&mut content.cached);
            content.unsynced.push(change);
        });
    }
}

impl File for SimulatedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.content(|content| content.cached.len() as u64))
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.content(|content| {
            let rest = content.cached.get(offset as usize..).unwrap_or_default();
            io::Read::read_exact(&mut &*rest, buffer)
        })
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let outcome = self.disk.begin(Step::Write);
        let written = if outcome.is_ok() { bytes.len() } else { bytes.len() / 2 };
        self.change(Change::Write(offset as usize, bytes[..written].to_vec()));
        outcome
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.disk.begin(Step::Truncate)?;
        self.change(Change::Resize(size as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        // A sync does not cover what is written while it runs.
        let covered = self.content(|content| content.unsynced.len());
        let outcome = self.disk.begin(Step::SyncFile);
        self.content(|content| {
            for change in content.unsynced.drain(..covered) {
                // Like Linux, a failed sync forgets its writes, though readers still see them.
                if outcome.is_ok() || matches!(change, Change::Resize(_)) {
                    change.apply(&mut content.synced);
                }
            }
        });
        outcome
    }
}
